/* SPDX-License-Identifier: GPL-2.0 */
/* What the tests of vunwind_backtrace() share. */
#ifndef TEST_H
#define TEST_H

#include <check.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <vunwind/backtrace.h>

#include "bench.h"

#define PAGE 4096UL
#define no_tail_call() barrier()

void test_register(const TTest *test, int runs);

/* Define a test that runs @runs times, with _i counting, each in a new process. */
#define TEST_EACH(name, runs)                                          \
	static const TTest *name;                                      \
	static __attribute__((constructor)) void register_##name(void) \
	{                                                              \
		test_register(name, runs);                             \
	}                                                              \
	START_TEST(name)

#define TEST(name) TEST_EACH(name, 1)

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
odd_frame without_cfi, wild_rbp, wild_rbx, wild_return, wild_size, based_on_rbx;
extern const char without_cfi_end[];

#endif /* TEST_H */
