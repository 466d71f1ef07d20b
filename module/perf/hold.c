// SPDX-License-Identifier: GPL-2.0
/*
 * Step 2: the overflow handler.  It runs in any context, NMI included and
 * perhaps under a runqueue lock, so it takes no lock and wakes nobody.
 */
#include <linux/irq_work.h>
#include <linux/sched/task_stack.h>

#include "base/inject.h"
#include "thread/task.h"

/* Task, softirq, hardirq and NMI, or a probe on something that the handler calls */
#define MAX_NESTING 4

struct handler_state {
	int depth;
	struct vu_sample scratch[MAX_NESTING];
};

static struct handler_state __percpu *handler_state;

static void do_nothing(struct irq_work *work)
{
}

static DEFINE_PER_CPU(struct irq_work, entry_work);

/*
 * Make current enter the kernel, and so run its task work, as soon as it has
 * interrupts on.  For callers that are past the last check for such work.
 */
void vu_force_kernel_entry(void)
{
	irq_work_queue(this_cpu_ptr(&entry_work));
}

int vu_hold_create(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		per_cpu(entry_work, cpu) = IRQ_WORK_INIT_HARD(do_nothing);
	handler_state = alloc_percpu(struct handler_state);
	return handler_state ? 0 : -ENOMEM;
}

void vu_hold_destroy(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		irq_work_sync(per_cpu_ptr(&entry_work, cpu));
	free_percpu(handler_state);
	handler_state = NULL;
}

/* Is this a sample of a user thread's own doing, on the host? */
static bool has_user_chain(const struct perf_event *event)
{
	const struct task_struct *owner = READ_ONCE(event->ctx->task);

	if (vu_is_worker(current) || (current->flags & PF_VCPU))
		return false;
	/* Some tracepoints also report to the events of the task that they are about. */
	if (owner && owner != current)
		return false;
	return current->mm || (current->flags & PF_EXITING);
}

/*
 * An NMI can land in entry code, before task_pt_regs() is filled in.  One from
 * user mode runs no task work as it returns, so the thread may go on for an
 * instruction or two; and with PEBS its registers are made up.
 */
static bool user_regs_are_settled(struct pt_regs *regs)
{
	if (!in_nmi())
		return true;
	if (user_mode(regs))
		return false;
	return kernel_stack_pointer(regs) >= (unsigned long)task_stack_page(current) &&
	       kernel_stack_pointer(regs) < (unsigned long)task_pt_regs(current);
}

static __always_inline void note_user_context(struct vu_sample *s, struct vu_task *t,
					      struct pt_regs *regs)
{
	struct pt_regs *user = task_pt_regs(current);

	if (t && READ_ONCE(t->redirect.phase) == VU_IMAGE) {
		s->user_ip = instruction_pointer(&t->redirect.program);
		s->user_sp = user_stack_pointer(&t->redirect.program);
	} else if (user_regs_are_settled(regs)) {
		s->user_ip = instruction_pointer(user);
		s->user_sp = user_stack_pointer(user);
	} else {
		s->user_ip = instruction_pointer(user_mode(regs) ? regs : user);
		s->user_sp = 0;
	}
}

/* Why is there no point in holding a sample for current? */
static int reason_to_skip(struct vu_task *t, const struct vu_event *ev, struct pt_regs *regs)
{
	int held;

	if (current->flags & PF_EXITING)
		return VUNWIND_TRUNCATED_EXIT;
	if (current->in_execve)
		return VUNWIND_TRUNCATED_EXEC;
	/* perf looks such a code segment up as it writes the record, which cannot wait. */
	if (vu_arch_is_compat(regs))
		return VUNWIND_TRUNCATED_COMPAT;
	if (!t)
		return 0;

	WRITE_ONCE(t->idle_passes, 0);
	if (READ_ONCE(t->prepare.working) && ev->kind != VU_EVENT_SWITCH)
		return VUNWIND_TRUNCATED_NESTED;
	if (vu_is_throttled(&t->budget))
		return VUNWIND_TRUNCATED_THROTTLED;
	held = atomic_read(&t->held.nr);
	if (held >= VU_FEW_HELD && (held >= VU_MAX_HELD || vu_is_half_spent(ev->user)))
		return VUNWIND_TRUNCATED_BACKLOG;
	return 0;
}

static bool claim(struct vu_task *t)
{
	return atomic_cmpxchg(&t->claim, VU_IDLE, VU_BUSY) == VU_IDLE;
}

static void add_sample(struct vu_task *t, struct vu_sample *s, struct pt_regs *regs)
{
	const bool in_user = s->in_user, settled = s->user_sp;
	/* A timer's interrupt, or a PMU's that is no NMI, has stopped the thread's own code. */
	const bool is_at_rest =
		in_user && regs == task_pt_regs(current) && in_hardirq() && !in_nmi();
	struct vu_event *ev = s->event;
	/* Some tracepoints come after the last check for task work, with interrupts off. */
	bool may_be_late = ev->kind == VU_EVENT_TRACE && !in_user, is_alone;

	atomic_inc(&ev->nr_held);
	is_alone = atomic_inc_return(&t->held.nr) == 1;
	/* If the reaper has just killed @t, it finds the sample when it frees it. */
	llist_add(&s->node, &t->held.incoming);
	if (claim(t)) {
		if (settled)
			vu_origin_set(&t->round.origin, task_pt_regs(current),
				      in_user ? VU_ORIGIN_EXACT : VU_ORIGIN_IN_KERNEL);
		if (!is_at_rest || !settled || !is_alone || !vu_prepare_at_once(t, ev))
			vu_task_queue(t);
	} else {
		may_be_late = false;
		/* Another event of the same interrupt may want more than the walk has been asked for. */
		if (is_at_rest)
			vu_disarm(t);
	}
	if (in_nmi() || may_be_late)
		vu_force_kernel_entry();
}

static int hold(struct vu_task *t, struct vu_event *ev, struct perf_event *event,
		struct perf_sample_data *data, struct pt_regs *regs)
{
	struct vu_sample *s;

	t = t ?: vu_task_create(ev->user);
	if (!t)
		return VUNWIND_TRUNCATED_NO_MEMORY;
	s = xchg(&t->held.spare, NULL);
	if (!s) {
		s = vu_pool_take(&vu_sample_pool, ev->user);
		if (!s)
			return VUNWIND_TRUNCATED_NO_MEMORY;
		s->user = ev->user;
	}

	vu_sample_copy(s, ev, event, data, regs);
	if (unlikely(data->sample_flags & PERF_SAMPLE_RAW) && !vu_sample_copy_raw(s, data)) {
		if (cmpxchg(&t->held.spare, NULL, s))
			vu_pool_return(&vu_sample_pool, s, s->user);
		return VUNWIND_TRUNCATED_NO_MEMORY;
	}
	note_user_context(s, t, regs);
	add_sample(t, s, regs);
	vu_inject(VU_AT_HOLD);
	return 0;
}

static void handle(struct vu_event *ev, int depth, struct perf_event *event,
		   struct perf_sample_data *data, struct pt_regs *regs)
{
	struct vu_task *t = vu_task_of(current);
	struct vu_sample *s;
	int reason;

	/* A walk has no timer of its own; the guard will see whether it is overdue. */
	if (t && READ_ONCE(t->redirect.phase) == VU_IMAGE &&
	    vu_walk_is_overdue(&t->budget, sched_clock()))
		set_thread_flag(TIF_NOTIFY_RESUME);
	/* Charging the program for a walk would make deep stacks look hot. */
	if (t && ev->kind == VU_EVENT_COST &&
	    (READ_ONCE(t->redirect.phase) == VU_IMAGE || READ_ONCE(t->prepare.working))) {
		vu_count(ev->consumer, VUNWIND_COUNT_LOST_OWN);
		return;
	}

	reason = depth ? VUNWIND_TRUNCATED_NESTED : reason_to_skip(t, ev, regs);
	reason = reason ?: hold(t, ev, event, data, regs);
	if (!reason)
		return;
	s = &this_cpu_ptr(handler_state)->scratch[depth];
	vu_sample_copy(s, ev, event, data, regs);
	note_user_context(s, t, regs);
	vu_emit_now(s, event->parent ?: event, data, reason);
}

/* The thread has run on since, so only the sampled instruction is known. */
static void handle_batched(struct vu_event *ev, int depth, struct perf_event *event,
			   struct perf_sample_data *data, struct pt_regs *regs)
{
	struct vu_sample *s = &this_cpu_ptr(handler_state)->scratch[depth];

	vu_sample_copy(s, ev, event, data, regs);
	s->nr_kernel = 0;
	s->user_ip = user_mode(regs) ? instruction_pointer(regs) : TASK_SIZE_MAX;
	if (!user_mode(regs) && ev->max_kernel) {
		s->words[s->nr_kernel++] = PERF_CONTEXT_KERNEL;
		s->words[s->nr_kernel++] = instruction_pointer(regs);
	}
	vu_emit_now(s, event->parent ?: event, data, VUNWIND_TRUNCATED_BATCHED);
}

static __always_inline void take(struct perf_event *event, struct perf_sample_data *data,
				 struct pt_regs *regs, bool batched)
{
	int depth = this_cpu_inc_return(handler_state->depth) - 1;
	struct vu_event *ev;

	rcu_read_lock();
	ev = vu_event_of(event);
	if (likely(ev)) {
		vu_count(ev->consumer, VUNWIND_COUNT_TAKEN);
		if (depth < MAX_NESTING && batched)
			handle_batched(ev, depth, event, data, regs);
		else if (depth < MAX_NESTING && has_user_chain(event))
			handle(ev, depth, event, data, regs);
		else
			vu_sample_pass(ev, event, data, regs);
	}
	rcu_read_unlock();
	this_cpu_dec(handler_state->depth);
}

/**
 * vu_overflow() - the overflow handler of every adopted event
 * @event: the event, or a child of it
 * @data: the sample so far
 * @regs: where it was taken
 *
 * Context: any, with preemption off.
 */
void vu_overflow(struct perf_event *event, struct perf_sample_data *data, struct pt_regs *regs)
{
	take(event, data, regs, false);
}

/* In place of perf_event_output(), for an adopted precise event; otherwise like vu_overflow() */
int vu_output_batched(struct perf_event *event, struct perf_sample_data *data, struct pt_regs *regs)
{
	take(event, data, regs, true);
	return 0;
}

/* Claim current without a sample, and make @func the work of steps 3 and 6.  False if busy. */
bool vu_hold_thread(struct vu_user *user, task_work_func_t func)
{
	struct vu_task *t;
	bool claimed;

	preempt_disable();
	this_cpu_inc(handler_state->depth);
	rcu_read_lock();
	t = vu_task_of(current) ?: vu_task_create(user);
	claimed = t && claim(t);
	if (claimed) {
		vu_task_set_work(t, func, func);
		vu_task_queue(t);
	}
	rcu_read_unlock();
	this_cpu_dec(handler_state->depth);
	preempt_enable();
	return claimed;
}
