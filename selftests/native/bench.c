// SPDX-License-Identifier: GPL-2.0
/*
 * Measure walks of made-up stacks, for native.py.
 *
 *   bench clock                     time stamp ticks per nanosecond
 *   bench warm SHAPE FRAMES         a line per round: each walker's ticks per walk
 *   bench cold SHAPE FRAMES WALKER  the ticks of the process's first walk
 *   bench count SHAPE FRAMES        a line per walker: its walks, then the PMU's
 *                                   instructions and cycles if there is a PMU;
 *                                   under callgrind, a dump per walker
 */
#include <err.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#include "bench.h"

#define ROUNDS 21
#define FRAMES_PER_ROUND 32768
#define MAX_WALKS 512
#define COUNTED_WALKS 64
/* Enough to meet every function several times */
#define WARMING_FRAMES (24 * NR_FUNCTIONS)

static walker walkers[NR_WALKERS], current;
static bool mixed;
static int depth, made_up;
static void *frames[MAX_FRAMES];
static int nr_frames;
static uint64_t elapsed;
static int counters[2] = { -1, -1 };

static void timed_leaf(const void *path)
{
	uint64_t start = ticks();

	(void)path;
	nr_frames = current(frames, MAX_FRAMES);
	elapsed = ticks() - start;
}

static void counted_leaf(const void *path)
{
	(void)path;
	ioctl(counters[0], PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP);
	CALLGRIND_TOGGLE_COLLECT;
	nr_frames = current(frames, MAX_FRAMES);
	CALLGRIND_TOGGLE_COLLECT;
	ioctl(counters[0], PERF_EVENT_IOC_DISABLE, PERF_IOC_FLAG_GROUP);
}

/* The chain of frame pointers is cut here: the C library's frames are not on it. */
static noinline void descend(int which, uint64_t seed, step leaf)
{
	const step *functions = which == FRAME_POINTERS ? framed_functions : plain_functions;
	void **frame = __builtin_frame_address(0);
	/* Frame pointers have no use for the frames below this one, and get as many others. */
	int nr = which == FRAME_POINTERS ? depth - 3 : made_up;
	static step path[MAX_FRAMES];
	void *saved = *frame;

	for (int i = 0; i < nr; i++) {
		seed = seed * 6364136223846793005UL + 1442695040888963407UL;
		path[i] = functions[mixed ? (seed >> 40) % NR_FUNCTIONS : 0];
	}
	path[nr] = leaf;
	current = walkers[which];
	if (which == FRAME_POINTERS)
		WRITE_ONCE(*frame, NULL);
	path[0](path + 1);
	WRITE_ONCE(*frame, saved);
}

static void check_depth(int which)
{
	if (which != NOTHING && nr_frames != depth)
		errx(1, "walker %d found %d frames of %d", which, nr_frames, depth);
}

/*
 * The callers of descend() are inlined into main(), so that all stacks have as
 * many frames at their root.  READ_ONCE() keeps a loop to one call site.
 */

/* Fill the caches, and check on the way that the walkers agree. */
static __always_inline void warm_up(void)
{
	static void *ours[MAX_FRAMES];

	for (int which = 0; which < NR_WALKERS; which++)
		walkers[which] = load_walker(which);
	for (int i = 0; i < (mixed ? WARMING_FRAMES / made_up : 8); i++) {
		/* glibc has nothing to warm, and is slow. */
		for (int which = VUNWIND; READ_ONCE(which) <= (i % 16 ? LIBUNWIND : GLIBC);
		     which++) {
			descend(which, i, timed_leaf);
			check_depth(which);
			if (which == VUNWIND)
				memcpy(ours, frames, depth * sizeof(*ours));
			else if (memcmp(ours, frames, depth * sizeof(*ours)) != 0)
				errx(1, "walker %d disagrees with vunwind", which);
		}
	}
}

static int compare(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* The mean of the middle half: no preempted walk, and finer than the clock's steps */
static double midmean(uint64_t *values, int nr)
{
	int from = nr / 4, to = nr - from;
	double sum = 0;

	qsort(values, nr, sizeof(*values), compare);
	for (int i = from; i < to; i++)
		sum += (double)values[i];
	return sum / (to - from);
}

static __always_inline void warm(void)
{
	int walks = FRAMES_PER_ROUND / depth < MAX_WALKS ? FRAMES_PER_ROUND / depth : MAX_WALKS;
	uint64_t times[MAX_WALKS], seed = WARMING_FRAMES;

	warm_up();
	for (int round = 0; round < ROUNDS; round++) {
		for (int which = 0; which < NR_WALKERS; which++) {
			int nr = which == GLIBC ? walks / 8 : walks;

			/* The first half brings this walker's data back into the CPU's caches. */
			for (int i = 0; i < 2 * nr; i++) {
				descend(which, seed++, timed_leaf);
				check_depth(which);
				times[i % nr] = elapsed;
			}
			printf("%.1f ", midmean(times, nr));
		}
		printf("\n");
	}
}

static __always_inline void cold(int which)
{
	walkers[NOTHING] = load_walker(NOTHING);
	walkers[which] = load_walker(which);
	/* The faults on the buffer are not the walker's. */
	memset(frames, 1, sizeof(frames));
	descend(NOTHING, 0, timed_leaf);
	descend(which, 0, timed_leaf);
	check_depth(which);
	printf("%lu\n", elapsed);
}

static int open_counter(uint64_t config, int group)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_HARDWARE,
					.size = sizeof(attr),
					.config = config,
					.disabled = group < 0,
					.exclude_kernel = 1,
					.exclude_hv = 1 };

	return (int)syscall(SYS_perf_event_open, &attr, 0, -1, group, 0);
}

static __always_inline void count(void)
{
	uint64_t seed = WARMING_FRAMES, value;

	counters[0] = open_counter(PERF_COUNT_HW_INSTRUCTIONS, -1);
	if (counters[0] >= 0)
		counters[1] = open_counter(PERF_COUNT_HW_CPU_CYCLES, counters[0]);
	warm_up();
	for (int which = 0; which < NR_WALKERS; which++) {
		for (int i = -1; READ_ONCE(i) < COUNTED_WALKS; i++) {
			descend(which, seed++, counted_leaf);
			check_depth(which);
			/* The first walk met this call site and the leaf for the first time. */
			if (i < 0) {
				ioctl(counters[0], PERF_EVENT_IOC_RESET, PERF_IOC_FLAG_GROUP);
				CALLGRIND_ZERO_STATS;
			}
		}
		CALLGRIND_DUMP_STATS;
		printf("%d", COUNTED_WALKS);
		for (int i = 0; i < 2; i++)
			if (read(counters[i], &value, sizeof(value)) == sizeof(value))
				printf(" %lu", value);
		printf("\n");
	}
}

/* The leaf, descend(), main(), and glibc's two and _start(); check_depth() would object. */
#define REAL_FRAMES 6

int main(int argc, char **argv)
{
	int which = argc > 4 ? (int)strtol(argv[4], NULL, 10) : NOTHING;

	if (argc == 2 && !strcmp(argv[1], "clock"))
		return printf("%f\n", ticks_per_ns()) < 0;
	depth = argc > 3 ? (int)strtol(argv[3], NULL, 10) : 0;
	made_up = depth - REAL_FRAMES;
	if (made_up < 1 || depth >= MAX_FRAMES || which < 0 || which >= NR_WALKERS)
		errx(2, "usage: bench clock | warm|cold|count same|mixed FRAMES [WALKER]");
	mixed = !strcmp(argv[2], "mixed");

	if (!strcmp(argv[1], "warm"))
		warm();
	else if (!strcmp(argv[1], "cold"))
		cold(which);
	else
		count();
	return 0;
}
