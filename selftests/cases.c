// SPDX-License-Identifier: GPL-2.0
/* Collect and run the tests that TEST() defines. */
#include <errno.h>
#include <stdbool.h>

#include "cases.h"

/* Only a hang takes this long. */
#define TIMEOUT_SECONDS 300

static Suite *suite;
static void (*chosen_set_up)(void);

static void set_up_case(void)
{
	if (chosen_set_up)
		chosen_set_up();
}

void register_case(const TTest *test, int runs)
{
	TCase *tcase = tcase_create(test->name);

	suite = suite ?: suite_create(program_invocation_short_name);
	tcase_set_timeout(tcase, TIMEOUT_SECONDS);
	tcase_add_checked_fixture(tcase, set_up_case, NULL);
	tcase_add_loop_test(tcase, test, 0, runs);
	suite_add_tcase(suite, tcase);
}

int run_cases(void (*set_up)(void))
{
	SRunner *runner = srunner_create(suite);
	bool passed;

	chosen_set_up = set_up;
	srunner_run_all(runner, CK_ENV);
	passed = srunner_ntests_run(runner) && !srunner_ntests_failed(runner);
	srunner_free(runner);
	return !passed;
}
