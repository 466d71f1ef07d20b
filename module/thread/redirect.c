// SPDX-License-Identifier: GPL-2.0
/*
 * Step 4: send the thread into the image.
 *
 * The architecture calls back once signals, system call restart and rseq are
 * settled.  But its means may belong to a CPU, not to a thread.  So an armed
 * thread also watches for leaving its CPU: it then disarms and queues step 3
 * again.  Hence no sleeping thread is ever armed, and no stranger is redirected.
 *
 * The watch goes on while the image runs, to count only time spent on a CPU.
 */
#include <linux/sched/task_stack.h>

#include "base/inject.h"
#include "arena/mapping.h"
#include "task.h"

DEFINE_PER_CPU(struct vu_task *, vu_watched);

/* Stop watching current, with preemption off. */
void vu_unwatch(struct vu_task *t)
{
	/* The scheduler may be walking this list, so the link must stay intact. */
	hlist_del_rcu(&t->redirect.notifier.link);
	t->redirect.watched = false;
	__this_cpu_write(vu_watched, NULL);
}

/* With interrupts off.  The caller sees to it that the work is noticed. */
static void back_to_step_3(struct vu_task *t)
{
	vu_arch_disarm();
	vu_unwatch(t);
	/* The thread may not run for a long time, and more samples may have come by then. */
	if (!t->restore.suspended && t->round.slot.nr >= 0) {
		vu_names_unused(&t->round.names);
		vu_give_slot_back(t);
	}
	WRITE_ONCE(t->redirect.phase, VU_PROGRAM);
	vu_task_work_add(&t->prepare.work);
}

/* Go back from VU_ARMED to step 3. */
void vu_disarm(struct vu_task *t)
{
	unsigned long flags;

	local_irq_save(flags);
	if (t->redirect.phase == VU_ARMED) {
		back_to_step_3(t);
		set_thread_flag(TIF_NOTIFY_RESUME);
	}
	local_irq_restore(flags);
}

/* Likewise for whichever thread has this CPU.  Interrupts are off. */
void vu_disarm_current(void)
{
	struct vu_task *t = __this_cpu_read(vu_watched);

	if (t)
		vu_disarm(t);
}

static void sched_out(struct preempt_notifier *notifier, struct task_struct *next)
{
	struct vu_task *t = container_of(notifier, struct vu_task, redirect.notifier);

	if (t->redirect.phase == VU_ARMED) {
		vu_disarm(t);
		return;
	}
	t->budget.spent += max_t(s64, sched_clock() - t->budget.since, 0);
	vu_unwatch(t);
	set_thread_flag(TIF_NOTIFY_RESUME);
}

static void sched_in(struct preempt_notifier *notifier, int cpu)
{
}

static struct preempt_ops preempt_ops = { .sched_in = sched_in, .sched_out = sched_out };

/* The end of step 3, with interrupts off.  Afterwards @t is no longer the caller's. */
void __vu_arm(struct vu_task *t)
{
	t->redirect.notifier.ops = &preempt_ops;
	preempt_notifier_register(&t->redirect.notifier);
	vu_arch_arm();
	__this_cpu_write(vu_watched, t);
	t->redirect.watched = true;
	vu_leave_rseq();
	WRITE_ONCE(t->redirect.phase, VU_ARMED);
	WRITE_ONCE(t->prepare.working, false);
	vu_inject(VU_AT_ARMED);
}

/* Likewise in task work. */
void vu_arm(struct vu_task *t)
{
	vu_end_stretch(&t->budget);
	local_irq_disable();
	__vu_arm(t);
	local_irq_enable();
}

/*
 * Is the thread about to run just one instruction, and come straight back?
 *
 * One such is a system call that is being restarted.  A signal that came
 * during a walk would be handled before the call instead of interrupting it.
 */
static bool must_wait(struct vu_task *t, struct pt_regs *regs)
{
	if (vu_arch_is_restarting(regs, t->redirect.restart_ip, t->round.origin.key_ip)) {
		t->redirect.restart_ip = instruction_pointer(regs);
		return true;
	}
	t->redirect.restart_ip = 0;
	return vu_in_uprobe_step();
}

/* Whatever step 3 checked may have changed since.  With no slot, the image will not run. */
static bool still_safe(struct vu_task *t, const struct pt_regs *regs)
{
	return !vu_has_execed(&t->round.origin) && !vu_unsafe_to_redirect(regs) &&
	       (t->round.slot.nr < 0 ||
		(!vu_arch_has_shadow_stack() && vu_arena_is_whole(t->round.slot.arena)));
}

/* Current is armed, with interrupts off.  Whatever work comes after this runs the guard first. */
void vu_redirect(void)
{
	struct vu_task *t = __this_cpu_read(vu_watched);
	struct pt_regs *regs = task_pt_regs(current);

	if (unlikely(!still_safe(t, regs))) {
		/* The program may run before step 3 does, so this round cannot be walked. */
		t->round.verdict = vu_unsafe_to_redirect(regs) ?: VUNWIND_TRUNCATED_MOVED;
		vu_disarm(t);
		vu_force_kernel_entry();
		return;
	}
	if (unlikely(must_wait(t, regs))) {
		/* The system call may sleep for ever. */
		vu_give_slot_back(t);
		vu_arch_wait(&t->redirect.wait);
		back_to_step_3(t);
		return;
	}

	vu_arch_disarm();
	vu_arch_save_regs(&t->redirect.program, regs);
	vu_arch_save_fault(&t->redirect.fault);
	/* An armed thread can do much else first, such as poll for io_uring. */
	vu_start_stretch(&t->budget);
	barrier();
	WRITE_ONCE(t->redirect.phase, VU_IMAGE);
	barrier();
	vu_task_work_add(&t->restore.guard);
	if (t->restore.suspended)
		vu_arch_load_regs(regs, &t->restore.image);
	else
		vu_arch_start(regs, t->round.slot.arena->base + vu_image_entry,
			      vu_slot_address(&t->round.slot));
	vu_inject(VU_AT_REDIRECT);
}

static void interrupt_walk(void *unused)
{
	if (__this_cpu_read(vu_watched))
		set_thread_flag(TIF_NOTIFY_RESUME);
}

/*
 * On return, no thread on @cpus runs another instruction of the image without
 * going through the guard.  Those that are off their CPUs never do.
 */
void vu_interrupt_walks(const struct cpumask *cpus)
{
	on_each_cpu_mask(cpus, interrupt_walk, NULL, true);
}

static bool is_watching(int cpu, void *unused)
{
	return READ_ONCE(per_cpu(vu_watched, cpu));
}

/* Task work also runs in calls that then spin for ever, and only queued work can be cancelled. */
static void review_walk(void *unused)
{
	interrupt_walk(NULL);
	vu_disarm_current();
}

/* Enforce the time bound on walks that nothing else interrupts, and disarm stragglers. */
void vu_interrupt_long_walks(void)
{
	on_each_cpu_cond(is_watching, review_walk, NULL, true);
}
