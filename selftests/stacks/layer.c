// SPDX-License-Identifier: GPL-2.0
/* A library whose builds have the same code addresses, but frames of different sizes. */
#include "../workloads/workload.h"

#ifndef FRAME_SIZE
#define FRAME_SIZE 8
#endif

void layer(void (*function)(void));

void layer(void (*function)(void))
{
	char frame[FRAME_SIZE];

	__asm__ volatile("" ::"r"(frame));
	function();
	stay();
}
