// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The signal handler: walk the thread, and send the recorder a sample for each tick. */
#include <string.h>

#include "agent/agent.h"
#include "agent/memory.h"
#include "asm/handler.h"
#include "core/cache.h"

#define MAX_WORKSPACES 256
#define WALK_STACK_SIZE (64UL << 10)
/* The handler takes less than this below the signal's context, before it changes stacks. */
#define HANDLER_STACK_SIZE 1024

/* The linker puts the agent's code between these. */
extern const char __ehdr_start[] __attribute__((__visibility__("hidden")));
extern const char __etext[] __attribute__((__visibility__("hidden")));

/* All that one sample needs.  Pages are allocated as they are touched. */
struct workspace {
	u8 stack[WALK_STACK_SIZE];
	struct vu_memory memory;
	const siginfo_t *info;
	ucontext_t *context;
	union {
		struct vu_sample_message sample;
		u8 bytes[VU_MAX_MESSAGE];
	} out;
};

_Static_assert(sizeof(struct vu_sample_message) +
			       (VU_MAX_KERNEL_FRAMES + VUNWIND_MAX_FRAMES) * sizeof(u64) <
		       VU_MAX_MESSAGE,
	       "a sample fits a message");

/* They belong to samples and not to threads, so there are as many as have overlapped. */
static struct {
	bool is_taken;
	struct workspace *space;
} places[MAX_WORKSPACES];

static int take_workspace(void)
{
	for (int i = 0; i < MAX_WORKSPACES; i++) {
		if (READ_ONCE(places[i].is_taken) ||
		    __atomic_exchange_n(&places[i].is_taken, true, __ATOMIC_ACQUIRE))
			continue;
		places[i].space = places[i].space ?: vu_map_stack(sizeof(struct workspace));
		if (places[i].space)
			return i;
		__atomic_store_n(&places[i].is_taken, false, __ATOMIC_RELEASE);
		break;
	}
	return -1;
}

/* After a fork.  One that another thread was using is in no known state. */
void vu_free_workspaces(void)
{
	for (int i = 0; i < MAX_WORKSPACES && (places[i].space || places[i].is_taken); i++) {
		if (places[i].is_taken)
			places[i].space = NULL;
		places[i].is_taken = false;
	}
}

/*
 * Has the thread got the same stack with both sets of registers?  The kernel itself
 * moves a thread, to restart a call or a restartable sequence.
 */
static bool is_same_stack(const u64 *a, const u64 *b)
{
	for (int reg = 0; reg < VU_IP; reg++)
		if (a[reg] != b[reg] && reg != VU_SYSCALL_RESULT)
			return false;
	return true;
}

/*
 * Is this a tick of the handler's way in, before it read the time?  Where an interrupt
 * takes as long as a period, they come by the dozen.  The kernel may have set only the
 * instruction pointer yet.  The program's own handlers may have had the same place on
 * the stack, but not the same code.
 */
static bool is_in_handler(const struct workspace *space, const u64 *regs)
{
	return regs[VU_IP] == (u64)vu_handle_signal ||
	       regs[VU_SP] - (u64)space->stack <= sizeof(space->stack) ||
	       ((u64)space->context - regs[VU_SP] < HANDLER_STACK_SIZE &&
		regs[VU_IP] >= (u64)__ehdr_start && regs[VU_IP] < (u64)__etext);
}

/* A token lasts while each walk of the thread gets its names to the recorder, up to 4 seconds. */
static void walk(struct workspace *space, struct vu_start *start, u64 now)
{
	vu_self->names_serial =
		vu_self->names_arrived ? vu_self->names_serial : vu_self->names_serial + now;
	vu_self->names_arrived = false;
	space->memory.view.names_token =
		vu_mix(vu_mix(vu_mix(0, vu_self->names_serial), vu_self->tid), now >> 32);
	vu_memory_walk(&space->memory, start);
}

/* The kernel frames are in the message already. */
static void post_sample(struct workspace *space, const struct vu_tick *tick, bool is_walked,
			u64 began)
{
	struct vu_sample_message *sample = &space->out.sample;
	const struct vu_view *view = &space->memory.view;
	const u64 now = vu_clock_now();
	u64 *at = sample->words + tick->nr_kernel;

	*sample = (struct vu_sample_message){
		.header = { 0, VU_MESSAGE_SAMPLE, VUNWIND_TRUNCATED_MOVED, 0, vu_self->tid, now },
		.taken = tick->time,
		.period = tick->period,
		.walk_ns = began ? now - began : 0,
		.nr_kernel = tick->nr_kernel,
		.nr_user = 1,
	};
	if (is_walked) {
		sample->header.detail = view->verdict;
		sample->nr_user = view->nr;
		sample->nr_logical = view->nr_logical ? view->nr_logical - 1 : 0;
		memcpy(at, view->frames, view->nr * sizeof(u64));
		memcpy(at + view->nr, view->logical + 1, sample->nr_logical * sizeof(u64));
	}
	*at = tick->regs[VU_IP];
	at += sample->nr_user + sample->nr_logical;
	if (vu_agent.kind == VU_CLOCK_TIMER) {
		vu_syscall(SYS_prctl, PR_GET_NAME, sample->comm);
		at = vu_add_mappings(&space->memory, at, space->out.bytes + sizeof(space->out));
	}
	sample->header.size = (u8 *)at - space->out.bytes;
	if (!vu_post(&sample->header))
		__atomic_fetch_add(&vu_agent.channel->lost_samples, 1, __ATOMIC_RELAXED);
	else if (sample->nr_logical && view->names_token)
		vu_self->names_arrived = true;
}

static void take_timer_sample(struct workspace *space, struct vu_start *start, u64 entered)
{
	const struct vu_tick tick = { entered,
				      (1 + (u64)space->info->si_overrun) * vu_agent.terms.period_ns,
				      .regs[VU_IP] = start->regs[VU_IP] };

	walk(space, start, entered);
	post_sample(space, &tick, true, entered);
	/* Or else walks that outlast the period would leave the program no time at all. */
	if (vu_take_back_tick())
		__atomic_fetch_add(&vu_agent.channel->own_samples, 1, __ATOMIC_RELAXED);
}

/* All ticks of one stay in the kernel share one walk. */
static void take_event_samples(struct workspace *space, const u64 *regs, u64 entered)
{
	struct vu_start start = { .known = VU_ALL_REGS };
	const bool has_run = memcmp(regs, vu_self->last_regs, sizeof(start.regs));
	struct vu_tick tick;

	memcpy(vu_self->last_regs, regs, sizeof(start.regs));
	while (vu_clock_next(vu_self, &tick, space->out.sample.words)) {
		/* If the thread has not run since, the kernel may only have begun or ended a handler. */
		const bool is_current = is_same_stack(tick.regs, regs) ||
					(tick.is_last && vu_clock_was_prompt(space->info));
		const bool walks = is_current && (!is_same_stack(tick.regs, start.regs) ||
						  tick.regs[VU_IP] != start.regs[VU_IP]);

		/* Charging our time to the program would make deep stacks look hot. */
		if (tick.time > entered || is_in_handler(space, tick.regs) ||
		    (!has_run && !is_same_stack(tick.regs, regs))) {
			__atomic_fetch_add(&vu_agent.channel->own_samples, 1, __ATOMIC_RELAXED);
			continue;
		}
		if (walks) {
			memcpy(start.regs, tick.regs, sizeof(start.regs));
			walk(space, &start, entered);
		}
		post_sample(space, &tick, is_current, walks ? entered : 0);
	}
}

static void take_samples(void *arg)
{
	struct workspace *space = arg;
	struct vu_start start = { .known = VU_ALL_REGS };

	vu_from_context(start.regs, space->context);
	space->memory.view.tid = vu_self->tid;
	if (vu_agent.kind == VU_CLOCK_TIMER)
		take_timer_sample(space, &start, vu_clock_now());
	else
		take_event_samples(space, start.regs, vu_clock_now());
}

static void sample(const siginfo_t *info, ucontext_t *context)
{
	int state = VU_TICKING, place;

	if (!vu_self || !__atomic_compare_exchange_n(&vu_self->state, &state, VU_IN_USE, false,
						     __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
		return;
	place = take_workspace();
	if (place >= 0) {
		struct workspace *space = places[place].space;

		space->info = info;
		space->context = context;
		vu_call_on_stack(space, take_samples, space->stack + sizeof(space->stack));
		__atomic_store_n(&places[place].is_taken, false, __ATOMIC_RELEASE);
	} else if (vu_agent.kind == VU_CLOCK_TIMER) {
		__atomic_fetch_add(&vu_agent.channel->lost_samples, 1, __ATOMIC_RELAXED);
	}
	if (vu_agent.kind != VU_CLOCK_USER)
		vu_mend_restart(context);
	__atomic_store_n(&vu_self->state, VU_TICKING, __ATOMIC_RELEASE);
	if (READ_ONCE(vu_agent.channel->is_closed))
		vu_pause(vu_self);
}

/* Every signal is blocked.  The stack may be a small one of the program's. */
void vu_handle_signal(int signo, siginfo_t *info, void *context)
{
	const bool is_ours = vu_clock_sent(info);

	vu_enter_handler();
	if (is_ours)
		sample(info, context);
	/* Go preempts with SIGURG, and one of those may have been merged with ours. */
	if (!is_ours || vu_agent.is_go)
		vu_pass_on(signo, info, context);
}
