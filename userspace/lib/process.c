// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The stacks that a process has now.  A thread that is off its CPU is walked
 * from outside.  One that is on it gets a timer, and walks its own.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "device.h"
#include "event.h"
#include "remote.h"
#include "symbols.h"

#define TIMER_NS 250000
#define RETRY_MS 5
#define PATIENCE_NS (5 * NSEC_PER_SEC)

/**
 * struct vunwind_process - a process whose stacks can be looked at
 * @remote: for walks from outside, and for its mappings and files
 * @tids: a pid_t for each thread, when they were last listed
 * @next_tid: the index of the one to report next
 * @supplied: the module has the tables that its own walks may need
 */
struct vunwind_process {
	struct vu_remote remote;
	struct vu_buf tids;
	size_t next_tid;
	bool supplied;
};

int vunwind_process_open(struct vunwind_process **result, struct vunwind *vu, pid_t pid)
{
	struct vunwind_process *process = calloc(1, sizeof(*process));
	int err;

	*result = NULL;
	if (!process)
		return vu_no_memory();
	process->remote.vu = vu;
	process->remote.space.pid = pid;
	err = vu_space_read(&process->remote.space);
	if (err)
		vunwind_process_close(process);
	else
		*result = process;
	return err;
}

bool vunwind_process_next_thread(struct vunwind_process *process, struct vunwind_thread *result)
{
	struct vunwind_thread thread = {};

	if (!result->tid) {
		vu_buf_free(&process->tids);
		vu_proc_threads(process->remote.space.pid, &process->tids);
		process->next_tid = 0;
	}
	while (process->next_tid < vu_buf_count(&process->tids, pid_t)) {
		thread.tid = ((const pid_t *)process->tids.data)[process->next_tid++];
		thread.state = vu_proc_state(thread.tid);
		if (thread.state && !vu_proc_comm(thread.tid, thread.name)) {
			vu_copy_result(result, &thread, sizeof(thread));
			return true;
		}
	}
	return false;
}

static void supply_tables(struct vunwind_process *process)
{
	struct vu_address_space *space = &process->remote.space;
	const struct vu_mapping *map;

	if (process->supplied)
		return;
	process->supplied = true;
	vu_buf_for_each(map, &space->maps) {
		const struct vu_compiled *table;

		table = map->prot & PROT_EXEC ? vu_space_table(space, map) : NULL;
		if (table && vu_supply_compiled(process->remote.vu, table, map->name, 0))
			vu_warn("%s", vunwind_error());
	}
}

/* Make a thread walk its stack whenever it has run for a moment.  Returns a descriptor. */
static int start_timer(struct vunwind *vu, pid_t tid, u32 max_frames)
{
	struct vunwind_adopt_opts opts = { sizeof(opts), VUNWIND_ADOPT_NO_OUTPUT, max_frames };
	struct vu_event event = {};
	int fd = vu_event_parse(&event, "cpu-clock"), err;

	event.attr.size = sizeof(event.attr);
	event.attr.sample_period = TIMER_NS;
	event.attr.sample_type = PERF_SAMPLE_CALLCHAIN;
	fd = fd ?: vu_event_open(&event, tid, -1, 0);
	free(event.name);
	err = fd < 0 ? 0 : vunwind_adopt(vu, fd, &opts);
	if (err)
		close(fd);
	return err ?: fd;
}

/* The thread may fall asleep before the timer fires, so both ways are tried in turn. */
static int await_stack(struct vunwind_process *process, struct vunwind_watcher *watcher, pid_t tid,
		       struct vunwind_stack *stack)
{
	u64 deadline = vu_now(CLOCK_MONOTONIC) + PATIENCE_NS;

	do {
		int ret = vunwind_watcher_next(watcher, stack, RETRY_MS);

		if (ret > 0 && stack->nr)
			return 0;
		if (ret < 0 && ret != -EINTR)
			return ret;
		ret = vu_remote_walk(&process->remote, tid, stack);
		if (ret != -EAGAIN)
			return ret;
	} while (vu_now(CLOCK_MONOTONIC) < deadline);
	return vu_fail(ETIMEDOUT, "thread %d neither sleeps nor walks its stack: %s", tid,
		       "it may be busy in the kernel; try again");
}

static int ask_thread(struct vunwind_process *process, pid_t tid, struct vunwind_stack *stack)
{
	struct vunwind *vu = process->remote.vu;
	struct vunwind_watcher *watcher;
	int timer, err;

	supply_tables(process);
	err = vunwind_watcher_open(&watcher, vu, tid, stack->max_frames);
	if (err)
		return err;
	timer = start_timer(vu, tid, stack->max_frames);
	err = timer < 0 ? timer : await_stack(process, watcher, tid, stack);
	if (timer >= 0)
		close(timer);
	vunwind_watcher_close(watcher);
	return err;
}

int vunwind_process_stack(struct vunwind_process *process, pid_t tid, struct vunwind_stack *result)
{
	pid_t pid = process->remote.space.pid;
	struct vunwind_stack stack;
	int err = vu_copy_stack(&stack, result);

	if (err)
		return err;
	if (vu_proc_tgid(tid) != vu_proc_tgid(pid))
		return vu_fail(ESRCH, "process %d has no thread %d", pid, tid);
	err = vu_remote_walk(&process->remote, tid, &stack);
	if (err == -EAGAIN)
		err = ask_thread(process, tid, &stack);
	if (!err)
		vu_copy_result(result, &stack, sizeof(stack));
	return err;
}

static void describe(struct vu_address_space *space, u64 address, struct vunwind_symbol *symbol)
{
	const struct vu_mapping *map = vu_space_find(space, address);
	struct vu_mapped_file *file = vu_space_file(space, map);
	u64 within;

	if (!map || !map->name[0])
		return;
	symbol->file = map->name;
	symbol->offset = address - map->start + map->offset;
	if (!file)
		return;
	if (!file->symbols_read)
		file->symbols = vu_symbols_open(file->fd, file->name);
	file->symbols_read = true;
	if (file->symbols)
		symbol->name = vu_symbols_name(file->symbols, symbol->offset, &within);
	if (symbol->name)
		symbol->offset = within;
}

void vunwind_process_symbol(struct vunwind_process *process, uint64_t address,
			    struct vunwind_symbol *result)
{
	struct vunwind_symbol symbol = {};

	describe(&process->remote.space, address, &symbol);
	vu_copy_result(result, &symbol, sizeof(symbol));
}

void vunwind_process_close(struct vunwind_process *process)
{
	if (!process)
		return;
	vu_remote_free(&process->remote);
	vu_buf_free(&process->tids);
	free(process);
}
