/* SPDX-License-Identifier: GPL-2.0 */
/* What every unit test file needs. */
#ifndef UNIT_H
#define UNIT_H

#include <string.h>

#include "../cases.h"
#include "host.h"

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
