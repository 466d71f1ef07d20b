// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: hits COUNT
 * Call hit(), and so getppid(), once a millisecond: from even() and odd() in
 * turn, and from a child as well as its parent.
 */
#include <sys/wait.h>

#include "workload.h"

FRAME void hit(void)
{
	getppid();
	stay();
}

FRAME void even(void)
{
	hit();
	stay();
}

FRAME void odd(void)
{
	hit();
	stay();
}

FRAME void run(long count)
{
	double start = now();

	for (long i = 0; i < count; i++) {
		while (now() < start + (double)i / 1000)
			burn(1000);
		if (i % 2)
			odd();
		else
			even();
	}
}

int main(int argc, char **argv)
{
	int status = 0;
	pid_t child;

	CHECK(argc == 2);
	child = fork();
	CHECK(child >= 0);
	CHECK(!child || wait(&status) == child);
	run(strtol(argv[1], NULL, 10) / 2);
	return status;
}
