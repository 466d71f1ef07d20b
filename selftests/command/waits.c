// SPDX-License-Identifier: GPL-2.0
/*
 * Threads that sleep and wait for a lock, and print for how long each function
 * has been off its CPU, in seconds: the time that passed, less the CPU time.
 */
#include <pthread.h>
#include <semaphore.h>

#include "workload.h"

#define ROUNDS 12

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t taken, released;
static double napped, held, blocked;

static double idle_time(void)
{
	struct timespec cpu;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
	return now() - (double)cpu.tv_sec - (double)cpu.tv_nsec / 1e9;
}

FRAME void nap(void)
{
	napped -= idle_time();
	usleep(30000);
	napped += idle_time();
}

FRAME void hold_lock(void)
{
	held -= idle_time();
	usleep(60000);
	held += idle_time();
}

FRAME void wait_for_lock(void)
{
	blocked -= idle_time();
	pthread_mutex_lock(&lock);
	blocked += idle_time();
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
	printf("nap %f\nhold_lock %f\nwait_for_lock %f\n", napped, held, blocked);
	return 0;
}
