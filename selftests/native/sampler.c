// SPDX-License-Identifier: GPL-2.0
/*
 * Preload this to time the walkers on the stacks of a real, single-threaded
 * program.  SAMPLE=malloc samples allocations and SAMPLE=timer CPU time.
 *
 * Each sample is a line on standard output: the number of frames, whether the
 * walkers agreed, and for each the ticks of its first walk and of a repeated one.
 */
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "bench.h"

#define MAX_SAMPLES 16384
#define MALLOC_PERIOD 61
#define TIMER_PERIOD_NS 1000000
#define REPEATS 8
#define PEERS (GLIBC + 1)

void *__libc_malloc(size_t size);

static struct sample {
	int frames;
	bool agreed;
	uint64_t first[PEERS];
	uint64_t repeated[PEERS];
} samples[MAX_SAMPLES];

static walker walkers[PEERS];
static int nr_samples;
static bool on_malloc, busy;
static timer_t timer;

/* One call site for all, so that the chains are equal; READ_ONCE() keeps its caller to one too. */
static noinline uint64_t walk(int which, void **frames, int *nr)
{
	uint64_t start = ticks();

	*nr = walkers[which](frames, MAX_FRAMES);
	return ticks() - start;
}

static void sample(void)
{
	static void *frames[PEERS][MAX_FRAMES];
	struct sample *s = &samples[nr_samples];
	int nr[PEERS] = { 0 };

	if (busy || nr_samples == MAX_SAMPLES)
		return;
	busy = true;
	for (int i = 0; READ_ONCE(i) < PEERS; i++) {
		/* Whoever is first brings the stack into the CPU's cache, so take turns. */
		int which = (i + nr_samples) % PEERS, repeats = which == GLIBC ? 1 : REPEATS;
		uint64_t times[1 + REPEATS] = { 0 };

		for (int j = 0; READ_ONCE(j) <= repeats; j++)
			times[j] = walk(which, frames[which], &nr[which]);
		s->first[which] = times[0];
		for (int j = 1; j <= repeats; j++)
			s->repeated[which] += times[j];
		s->repeated[which] /= repeats;
	}
	s->frames = nr[VUNWIND];
	s->agreed = nr[GLIBC] == s->frames && nr[LIBUNWIND] >= s->frames;
	for (int which = LIBUNWIND; which < PEERS; which++)
		s->agreed &= !memcmp(frames[which], frames[VUNWIND], s->frames * sizeof(void *));
	/* libunwind guesses its way on from code without CFI, which is no fair race. */
	if (!s->agreed || nr[LIBUNWIND] == s->frames)
		nr_samples++;
	else
		*s = (struct sample){ 0 };
	busy = false;
}

void *malloc(size_t size)
{
	static unsigned int calls;

	if (on_malloc && ++calls % MALLOC_PERIOD == 0)
		sample();
	return __libc_malloc(size);
}

static void on_timer(int signal)
{
	(void)signal;
	sample();
}

static __attribute__((constructor)) void start(void)
{
	const struct itimerspec period = { { 0, TIMER_PERIOD_NS }, { 0, TIMER_PERIOD_NS } };
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF };
	struct sigaction action = { .sa_handler = on_timer, .sa_flags = SA_RESTART };
	void *frames[MAX_FRAMES];
	int nr;

	/* The peers allocate in their first call. */
	for (int which = 0; which < PEERS; which++) {
		walkers[which] = load_walker(which);
		walk(which, frames, &nr);
	}
	on_malloc = !strcmp(getenv("SAMPLE") ?: "", "malloc");
	if (!on_malloc && (sigaction(SIGPROF, &action, NULL) ||
			   timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) ||
			   timer_settime(timer, 0, &period, NULL)))
		err(1, "cannot start the timer");
}

static __attribute__((destructor)) void report(void)
{
	busy = true;
	for (const struct sample *s = samples; s < samples + nr_samples; s++) {
		printf("%d %d", s->frames, s->agreed);
		for (int which = 0; which < PEERS; which++)
			printf(" %lu %lu", s->first[which], s->repeated[which]);
		printf("\n");
	}
	fflush(stdout);
}
