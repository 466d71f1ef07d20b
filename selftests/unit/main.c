// SPDX-License-Identifier: GPL-2.0
/* Run the unit tests.  CK_RUN_CASE=NAME picks one; SEED=N changes the random ones. */
#include <stdlib.h>

#include "unit.h"

static u64 random_state;

static void set_up(void)
{
	random_state = strtoul(getenv("SEED") ?: "1", NULL, 0);
	host_reset();
}

/* A linear congruential generator, whose high bits are good enough. */
u64 random_below(u64 limit)
{
	random_state = random_state * 6364136223846793005UL + 1442695040888963407UL;
	return (random_state >> 24) % limit;
}

void check_chain(const struct chain *chain, int verdict, const u64 *frames, size_t nr)
{
	for (size_t i = 0; i < nr && i < chain->nr; i++)
		ck_assert_msg(chain->frames[i] == frames[i], "frame %zu is %#lx, not %#lx", i,
			      chain->frames[i], frames[i]);
	assert_verdict(chain->verdict, verdict);
	ck_assert_uint_eq(chain->nr, nr);
}

int main(void)
{
	return run_cases(set_up);
}
