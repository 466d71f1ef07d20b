/* SPDX-License-Identifier: GPL-2.0 */
/* What the tests of vunwind_backtrace() share. */
#ifndef TEST_H
#define TEST_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <vunwind/backtrace.h>

#include "../cases.h"
#include "bench.h"

#define PAGE 4096UL
#define no_tail_call() barrier()

struct chain {
	int nr;
	enum vunwind_verdict verdict;
	void *frames[MAX_FRAMES];
};

/* What walk() found last in this thread: with a verdict, and without */
extern __thread struct chain judged, plain;

void walk(void);
void walk_and_compare(void);
bool same_callers(const struct chain *a, const struct chain *b);
void descend(int depth, uint64_t seed, void (*leaf)(void));
void *map_pages(size_t nr, int protection);
void run_on_fiber(void *stack, size_t size, void (*function)(void));
const char *beside_tests(const char *name);

/* See frames.S. */
typedef void odd_frame(void (*f)(void), uint64_t value);
odd_frame without_cfi, wild_rbp, wild_rbx, wild_return, wild_size, based_on_rbx, two_sizes;
extern const char without_cfi_end[];

#endif /* TEST_H */
