// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: sleepers SLEEPING RUNNING
 * Threads that stay where they are until they are killed.  Each sleeper has a
 * depth of its own.  The file "ready" appears once all are in place.  SIGUSR1
 * moves the main thread from first_wait() to second_wait().
 */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

#include "workload.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t arrived;
static int pipe_fds[2];

FRAME void block(long way)
{
	char byte;

	sem_post(&arrived);
	if (way == 0)
		sleep(100000);
	else if (way == 1)
		pthread_mutex_lock(&lock);
	else if (way == 2)
		CHECK(read(pipe_fds[0], &byte, 1) == 1);
	else
		poll(NULL, 0, -1);
	stay();
}

FRAME void sink(long depth, long way)
{
	if (depth)
		sink(depth - 1, way);
	else
		block(way);
	stay();
}

FRAME void *sleeper(void *number)
{
	pthread_setname_np(pthread_self(), "sleeper");
	sink((long)number, (long)number % 4);
	return NULL;
}

FRAME void spin(void)
{
	for (;;)
		burn(100000);
}

FRAME void *runner(void *unused)
{
	pthread_setname_np(pthread_self(), "runner");
	/* The tests' own commands come first. */
	CHECK(nice(19) == 19);
	sem_post(&arrived);
	spin();
	return unused;
}

FRAME void first_wait(const sigset_t *signals)
{
	sigwaitinfo(signals, NULL);
	stay();
}

FRAME void second_wait(void)
{
	pause();
	stay();
}

int main(int argc, char **argv)
{
	long sleeping, total;
	sigset_t signals;
	pthread_t thread;

	CHECK(argc == 3);
	sleeping = strtol(argv[1], NULL, 10);
	total = sleeping + strtol(argv[2], NULL, 10);
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	CHECK(!sigprocmask(SIG_BLOCK, &signals, NULL) && !pipe(pipe_fds));
	sem_init(&arrived, 0, 0);
	pthread_mutex_lock(&lock);
	for (long i = 0; i < total; i++) {
		CHECK(!pthread_create(&thread, NULL, i < sleeping ? sleeper : runner, (void *)i));
		sem_wait(&arrived);
	}
	CHECK(creat("ready", 0666) >= 0);
	first_wait(&signals);
	second_wait();
	return 0;
}
