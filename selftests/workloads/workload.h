/* SPDX-License-Identifier: GPL-2.0 */
/* What programs that are sampled in the guest have in common. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))

/* A function that keeps its name and its frame */
#ifdef __clang__
#define FRAME __attribute__((__noinline__, __unused__)) static
#else
#define FRAME __attribute__((__noipa__, __unused__)) static
#endif

/* After a call, keeps it from becoming a jump. */
#define stay() __asm__ volatile("" ::: "memory")

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)

static inline void check(int holds, const char *text, const char *file, int line)
{
	if (holds)
		return;
	dprintf(STDERR_FILENO, "%s:%d: not so: %s (errno %d)\n", file, line, text, errno);
	_exit(1);
}

static inline double now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

#define FOR_SECONDS(s) for (double deadline = now() + (s); now() < deadline;)

FRAME void burn(long rounds)
{
	while (rounds--)
		stay();
}

FRAME void work(double seconds)
{
	FOR_SECONDS(seconds)
		burn(200000);
}

/* Call work() below @depth frames of this function. */
FRAME void descend(long depth, double seconds)
{
	if (depth > 1)
		descend(depth - 1, seconds);
	else
		work(seconds);
	stay();
}

/* One of a program's ways to run, chosen by its first argument */
struct mode {
	const char *name;
	void (*run)(void);
};

static inline const struct mode *find_mode(const struct mode *modes, size_t nr, const char *name)
{
	for (size_t i = 0; name && i < nr; i++)
		if (!strcmp(modes[i].name, name))
			return &modes[i];
	fprintf(stderr, "%s: unknown mode\n", program_invocation_short_name);
	exit(2);
}

#define RUN_MODE(modes, name) find_mode(modes, ARRAY_SIZE(modes), name)->run()

#endif /* WORKLOAD_H */
