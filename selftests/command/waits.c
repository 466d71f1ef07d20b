// SPDX-License-Identifier: GPL-2.0
/*
 * Threads that sleep and wait for a lock, and print for how long each function
 * has been off its CPU, in seconds: at least the time that passed less the CPU
 * time, and at most the time that passed.  The scheduler charges a thread from
 * the moment that it is woken, so what a virtual CPU takes to come out of idle
 * is both CPU time and time off the CPU.
 */
#include <pthread.h>
#include <semaphore.h>

#include "workload.h"

#define ROUNDS 12

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t taken, released;
static struct wait {
	double least, most;
} napped, held, blocked;

/* @sign is -1 before the wait, and 1 after it. */
static void read_clocks(struct wait *wait, int sign)
{
	struct timespec cpu;
	double time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
	time = now();
	wait->least += sign * (time - (double)cpu.tv_sec - (double)cpu.tv_nsec / 1e9);
	wait->most += sign * time;
}

FRAME void nap(void)
{
	read_clocks(&napped, -1);
	usleep(30000);
	read_clocks(&napped, 1);
}

FRAME void hold_lock(void)
{
	read_clocks(&held, -1);
	usleep(60000);
	read_clocks(&held, 1);
}

FRAME void wait_for_lock(void)
{
	read_clocks(&blocked, -1);
	pthread_mutex_lock(&lock);
	read_clocks(&blocked, 1);
}

FRAME void *contend(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		sem_wait(&taken);
		wait_for_lock();
		pthread_mutex_unlock(&lock);
		sem_post(&released);
	}
	return unused;
}

int main(void)
{
	pthread_t thread;

	sem_init(&taken, 0, 0);
	sem_init(&released, 0, 0);
	CHECK(!pthread_create(&thread, NULL, contend, NULL));
	for (int i = 0; i < ROUNDS; i++) {
		pthread_mutex_lock(&lock);
		sem_post(&taken);
		hold_lock();
		pthread_mutex_unlock(&lock);
		sem_wait(&released);
		nap();
		work(0.01);
	}
	CHECK(!pthread_join(thread, NULL));
	printf("nap %f %f\n", napped.least, napped.most);
	printf("hold_lock %f %f\n", held.least, held.most);
	printf("wait_for_lock %f %f\n", blocked.least, blocked.most);
	return 0;
}
