/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Programs with awkward stacks.  Each takes a mode and a number of seconds.
 * With 0 seconds it does everything once and briefly, for the oracle to step.
 */
#ifndef STACKS_H
#define STACKS_H

#include "../workloads/workload.h"

static double seconds, stop_time;

/* The clock starts after a mode's first round.  Inlined, so that it is no frame. */
static inline __attribute__((__always_inline__)) int goes_on(void)
{
	const double time = now();

	stop_time = stop_time ?: time + seconds;
	return time < stop_time;
}

FRAME void spin(void)
{
	burn(seconds ? 300000 : 2);
	stay();
}

/* Inlined, so that main() calls the mode itself. */
static inline __attribute__((__always_inline__)) int run_mode(const struct mode *modes, size_t nr,
							      int argc, char **argv)
{
	CHECK(argc >= 3);
	seconds = strtod(argv[2], NULL);
	for (char *name = strtok(argv[1], ","); name; name = strtok(NULL, ",")) {
		stop_time = 0;
		find_mode(modes, nr, name)->run();
	}
	return 0;
}

#endif /* STACKS_H */
