// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Print a thread's latest stack whenever there is a new one, until the thread
 * ends.  Something must be sampling it, such as: vunwind arm -F 10 -t TID
 */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <vunwind.h>

#define MAX_FRAMES 256

static void print_stack(struct vunwind_process *process, const struct vunwind_stack *stack)
{
	printf("%s:", vunwind_verdict_name(stack->verdict));
	for (uint32_t i = 0; i < stack->nr; i++) {
		struct vunwind_symbol symbol = { .size = sizeof(symbol) };

		vunwind_process_symbol(process, stack->frames[i] - (i > 0), &symbol);
		printf(" %s", symbol.name ? symbol.name : "??");
	}
	putchar('\n');
}

int main(int argc, char **argv)
{
	uint64_t frames[MAX_FRAMES];
	struct vunwind_stack stack = {
		.size = sizeof(stack),
		.frames = frames,
		.max_frames = MAX_FRAMES,
	};
	pid_t tid = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
	struct vunwind_process *process;
	struct vunwind_watcher *watcher;
	struct vunwind *vu;
	int ret;

	if (tid <= 0)
		errx(EXIT_FAILURE, "give the number of a thread");
	if (vunwind_open(&vu) || vunwind_process_open(&process, vu, tid) ||
	    vunwind_watcher_open(&watcher, vu, tid, MAX_FRAMES))
		errx(EXIT_FAILURE, "%s", vunwind_error());

	while ((ret = vunwind_watcher_next(watcher, &stack, -1)) > 0)
		print_stack(process, &stack);
	if (ret != -ESRCH)
		errx(EXIT_FAILURE, "%s", vunwind_error());

	vunwind_watcher_close(watcher);
	vunwind_process_close(process);
	vunwind_close(vu);
	return 0;
}
