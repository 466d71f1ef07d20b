/* SPDX-License-Identifier: GPL-2.0 */
/* What every unit test file needs. */
#ifndef UNIT_H
#define UNIT_H

#include <check.h>
#include <string.h>

#include "host.h"

void unit_register(const TTest *test, int runs);

/* Define a test that runs @runs times, with _i counting, each in a new process. */
#define TEST_EACH(name, runs)                                          \
	static const TTest *name;                                      \
	static __attribute__((constructor)) void register_##name(void) \
	{                                                              \
		unit_register(name, runs);                             \
	}                                                              \
	START_TEST(name)

#define TEST(name) TEST_EACH(name, 1)

struct bytes {
	const u8 *data;
	size_t size;
};

/* clang-format off */
#define BYTES(string) { (const u8 *)(string), sizeof(string) - 1 }
/* clang-format on */
#define B(string) ((struct bytes)BYTES(string))

#define assert_verdict(got, want) ck_assert_str_eq(verdict_name(got), verdict_name(want))

#define assert_chain(chain, verdict, ...)                         \
	check_chain(chain, verdict, (const u64[]){ __VA_ARGS__ }, \
		    sizeof((const u64[]){ __VA_ARGS__ }) / sizeof(u64))

void check_chain(const struct chain *chain, int verdict, const u64 *frames, size_t nr);
u64 random_below(u64 limit);

#endif /* UNIT_H */
