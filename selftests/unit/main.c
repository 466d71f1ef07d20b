// SPDX-License-Identifier: GPL-2.0
/* Run the unit tests.  CK_RUN_CASE=NAME picks one; SEED=N changes the random ones. */
#include <stdlib.h>

#include "unit.h"

/* Only a hang takes this long. */
#define TIMEOUT_SECONDS 300

static Suite *suite;
static u64 random_state;

static void set_up(void)
{
	random_state = strtoul(getenv("SEED") ?: "1", NULL, 0);
	host_reset();
}

void unit_register(const TTest *test, int runs)
{
	TCase *tcase = tcase_create(test->name);

	suite = suite ?: suite_create("walker");
	tcase_set_timeout(tcase, TIMEOUT_SECONDS);
	tcase_add_checked_fixture(tcase, set_up, NULL);
	tcase_add_loop_test(tcase, test, 0, runs);
	suite_add_tcase(suite, tcase);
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
	SRunner *runner = srunner_create(suite);
	bool passed;

	srunner_run_all(runner, CK_ENV);
	passed = srunner_ntests_run(runner) && !srunner_ntests_failed(runner);
	srunner_free(runner);
	return !passed;
}
