/* SPDX-License-Identifier: GPL-2.0 */
/* Check tests that register themselves.  CK_RUN_CASE=NAME picks one. */
#ifndef CASES_H
#define CASES_H

#include <check.h>

void register_case(const TTest *test, int runs);

/* Define a test that runs @runs times, with _i counting, each in a new process. */
#define TEST_EACH(name, runs)                                          \
	static const TTest *name;                                      \
	static __attribute__((constructor)) void register_##name(void) \
	{                                                              \
		register_case(name, runs);                             \
	}                                                              \
	START_TEST(name)

#define TEST(name) TEST_EACH(name, 1)

/* Run them, each after @set_up unless that is NULL.  Return the exit status. */
int run_cases(void (*set_up)(void));

#endif /* CASES_H */
