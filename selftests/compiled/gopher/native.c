// SPDX-License-Identifier: GPL-2.0
//go:build cgo

/* The C that the Go workload calls, and is called by. */
#include <pthread.h>
#include <stdlib.h>

#include "native.h"

#define FRAME __attribute__((__noinline__))
#define stay() __asm__ volatile("" ::: "memory")

static FRAME void c_burn(long rounds)
{
	while (rounds--)
		stay();
}

FRAME void c_outer(long rounds)
{
	c_burn(rounds);
	stay();
}

/* The array makes this frame depend on %rbp, which Go must be seen to have saved. */
FRAME void c_relay(int level)
{
	char array[16 * level];

	goRelay(level);
	__asm__ volatile("" : : "r"(array) : "memory");
}

static void *c_thread(void *calls)
{
	for (long i = 0; i < *(long *)calls; i++)
		c_relay(2);
	return NULL;
}

void c_spawn(long calls)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, c_thread, &calls) || pthread_join(thread, NULL))
		abort();
}
