// SPDX-License-Identifier: GPL-2.0
/* The walkers that are compared, and the clock. */
#include <dlfcn.h>
#include <err.h>
#include <time.h>
#include <vunwind/backtrace.h>

#include "bench.h"

#define CALIBRATION_NS 20000000

static int nothing(void **buffer, int size)
{
	(void)buffer;
	(void)size;
	return 0;
}

/* It checks nothing, and relies on the outermost frame pointer being null. */
static int frame_pointers(void **buffer, int size)
{
	int nr = 0;

	for (void **frame = __builtin_frame_address(0); frame && nr < size; frame = frame[0])
		buffer[nr++] = frame[1];
	return nr;
}

/* Linking libunwind would replace glibc's backtrace(), and the unwinder behind it. */
static walker look_up(const char *library, const char *name)
{
	void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
	void *symbol = handle ? dlsym(handle, name) : NULL;

	if (!symbol)
		errx(1, "%s", dlerror());
	return (walker)symbol;
}

walker load_walker(int which)
{
	switch (which) {
	case VUNWIND:
		return vunwind_backtrace;
	case LIBUNWIND:
		return look_up("libunwind.so.8", "unw_backtrace");
	case GLIBC:
		return look_up("libc.so.6", "backtrace");
	case FRAME_POINTERS:
		return frame_pointers;
	}
	return nothing;
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_RAW, &now);
	return now.tv_sec * 1000000000UL + now.tv_nsec;
}

/* Read both clocks at one moment: the try that took least was not preempted. */
static void read_clocks(uint64_t *ns, uint64_t *tsc)
{
	uint64_t least = UINT64_MAX;

	for (int i = 0; i < 8; i++) {
		uint64_t before = ticks(), now = now_ns(), after = ticks();

		if (after - before < least) {
			least = after - before;
			*ns = now;
			*tsc = after;
		}
	}
}

double ticks_per_ns(void)
{
	uint64_t ns[2] = { 0 }, tsc[2] = { 0 };

	read_clocks(&ns[0], &tsc[0]);
	nanosleep(&(struct timespec){ .tv_nsec = CALIBRATION_NS }, NULL);
	read_clocks(&ns[1], &tsc[1]);
	return (double)(tsc[1] - tsc[0]) / (double)(ns[1] - ns[0]);
}
