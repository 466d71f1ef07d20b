/* SPDX-License-Identifier: GPL-2.0 */
/* What the benchmark's programs share; the tests use its stacks too. */
#ifndef BENCH_H
#define BENCH_H

#define NR_FUNCTIONS 4096

#ifndef __ASSEMBLER__
#include <x86intrin.h>

#include "base.h"

#define MAX_FRAMES 2048

/* NOTHING measures the measuring.  native.py has the same order. */
enum { NOTHING, VUNWIND, LIBUNWIND, GLIBC, FRAME_POINTERS, NR_WALKERS };

typedef int (*walker)(void **buffer, int size);

/* See shapes.S. */
typedef void (*step)(const void *path);

extern const step plain_functions[NR_FUNCTIONS], framed_functions[NR_FUNCTIONS];

walker load_walker(int which);
double ticks_per_ns(void);

static inline uint64_t ticks(void)
{
	uint64_t now;

	_mm_lfence();
	now = __rdtsc();
	_mm_lfence();
	return now;
}
#endif

#endif /* BENCH_H */
