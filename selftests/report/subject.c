// SPDX-License-Identifier: GPL-2.0
/* Functions to be named, and a program that keeps frame pointers for perf to follow. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPAQUE __attribute__((noinline))

static volatile long sink;

OPAQUE void leaf(long turns)
{
	while (turns--)
		sink += turns % 4096 ? turns : getppid();
}

static inline void inlined_inner(long turns)
{
	leaf(turns);
	sink++;
}

static inline void inlined_outer(long turns)
{
	inlined_inner(turns);
	sink++;
}

OPAQUE void middle(long turns)
{
	inlined_outer(turns);
	sink++;
}

/* Its return address is not in it. */
OPAQUE void ends_in_a_call(void)
{
	exit(0);
}

OPAQUE void recurse(int depth, long turns)
{
	if (depth)
		recurse(depth - 1, turns);
	else
		middle(turns);
	sink++;
}

int main(int argc, char **argv)
{
	pid_t child = fork();

	if (!child && argc > 1)
		execl(argv[0], argv[0], NULL);
	for (int depth = 0; depth < 40; depth++)
		recurse(depth, 200000);
	while (wait(NULL) > 0)
		;
	ends_in_a_call();
}
