// SPDX-License-Identifier: GPL-2.0
/*
 * Spend 70% of the time on a shallow stack and 30% on one that is 1,000 frames
 * deep.  Usage: uneven clock|work SECONDS
 *
 * By the clock, a slow walk cannot change the shares.  By work it can: the same
 * loop runs 7 and 3 times, however long that takes.
 */
#include <stdbool.h>

#include "workload.h"

#define ROUNDS_PER_PART 500000
/* Long enough that a pause of the whole guest adds little to either part */
#define PARTS_PER_SECOND 100

static bool by_clock;

FRAME void spend(int parts)
{
	if (!by_clock) {
		burn((long)parts * ROUNDS_PER_PART);
		stay();
		return;
	}
	FOR_SECONDS((double)parts / PARTS_PER_SECOND)
		burn(10000);
}

FRAME void shallow(void)
{
	spend(7);
	stay();
}

FRAME void deep(int depth)
{
	if (depth > 1)
		deep(depth - 1);
	else
		spend(3);
	stay();
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	by_clock = !strcmp(argv[1], "clock");
	FOR_SECONDS(strtod(argv[2], NULL)) {
		shallow();
		deep(1000);
	}
	return 0;
}
