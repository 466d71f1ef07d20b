// SPDX-License-Identifier: GPL-2.0
/* Run the tests of vunwind_backtrace(), against glibc's backtrace().  CK_RUN_CASE picks one. */
#include <errno.h>
#include <execinfo.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

#include "test.h"

__thread struct chain judged, plain;
static const char *directory;

/* The plain walk is second, so that it finds the other's guesses in the cache. */
noinline void walk(void)
{
	errno = EDOM;
	judged.nr = vunwind_backtrace_from(NULL, judged.frames, MAX_FRAMES, &judged.verdict);
	plain.nr = vunwind_backtrace(plain.frames, MAX_FRAMES);
	if (errno != EDOM)
		ck_abort_msg("errno has changed");
}

/* Chains that one function took differ in their first frame. */
bool same_callers(const struct chain *a, const struct chain *b)
{
	return a->nr == b->nr &&
	       !memcmp(a->frames + 1, b->frames + 1, (a->nr - 1) * sizeof(void *));
}

noinline void walk_and_compare(void)
{
	static __thread struct chain truth;

	truth.nr = backtrace(truth.frames, MAX_FRAMES);
	judged.nr = vunwind_backtrace_from(NULL, judged.frames, MAX_FRAMES, &judged.verdict);
	plain.nr = vunwind_backtrace(plain.frames, MAX_FRAMES);
	if (judged.verdict != VUNWIND_COMPLETE || !same_callers(&judged, &truth) ||
	    !same_callers(&plain, &truth))
		ck_abort_msg("verdict %d with %d frames, and %d plain, are not glibc's %d",
			     judged.verdict, judged.nr, plain.nr, truth.nr);
}

/* Call @leaf below a random path of frames of all kinds, with some recursion. */
noinline void descend(int depth, uint64_t seed, void (*leaf)(void))
{
	step path[depth + 1];

	for (int i = 0; i < depth; i++) {
		seed = seed * 6364136223846793005UL + 1442695040888963407UL;
		path[i] = (seed >> 61 ? plain_functions :
					framed_functions)[(seed >> 40) % NR_FUNCTIONS];
		if (i && (seed >> 32) % 4 == 0)
			path[i] = path[i - 1];
	}
	path[depth] = (step)leaf;
	path[0](path + 1);
	no_tail_call();
}

/* Map pages between two that may not be touched. */
void *map_pages(size_t nr, int protection)
{
	char *all = mmap(NULL, (nr + 2) * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ck_assert(all != MAP_FAILED && !mprotect(all + PAGE, nr * PAGE, protection));
	return all + PAGE;
}

void run_on_fiber(void *stack, size_t size, void (*function)(void))
{
	ucontext_t fiber, back;

	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = size };
	fiber.uc_link = &back;
	makecontext(&fiber, function, 0);
	ck_assert(!swapcontext(&back, &fiber));
}

const char *beside_tests(const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	return path;
}

int main(int argc, char **argv)
{
	directory = argc ? dirname(argv[0]) : ".";
	return run_cases(NULL);
}
