// SPDX-License-Identifier: GPL-2.0
/*
 * Step 6: get the thread out of the image.
 *
 * A trap, a fault or a time-out only notes what happened and asks for task
 * work to run.  The guard restores the registers, and always does.  There is one
 * shortcut: the trap that ends a walk may take the guard's place.
 */
#include <linux/nospec.h>
#include <linux/sched/task_stack.h>

#include "base/inject.h"
#include "arena/mapping.h"
#include "task.h"

static bool is_images_trap(const struct vu_task *t, unsigned long ip)
{
	return t->round.slot.nr >= 0 &&
	       ip == t->round.slot.arena->base + vu_image_entry + VU_TRAP_OFFSET;
}

/* Current has trapped, and would go on at @ip.  Return false if that is the program's own trap. */
bool vu_take_trap(unsigned long ip)
{
	struct vu_task *t = vu_redirected_task();

	if (!t)
		return false;
	if (is_images_trap(t, ip))
		t->restore.trapped = true;
	else
		t->round.verdict = VUNWIND_TRUNCATED_FAULT;
	set_thread_flag(TIF_NOTIFY_RESUME);
	vu_inject(VU_AT_TRAP);
	return true;
}

/* Answer the call that the image has made.  May sleep. */
static void serve_call(struct vu_task *t)
{
	struct pt_regs *regs = &t->restore.image;
	unsigned long addr = regs_get_kernel_argument(regs, 1),
		      more = regs_get_kernel_argument(regs, 2);
	long answer = -EINVAL;

	t->restore.trapped = false;
	t->restore.calls++;
	/* A fatal signal may have taken the address space since the trap. */
	if (current->flags & PF_EXITING)
		return;
	switch (regs_get_kernel_argument(regs, 0)) {
	case VU_CALL_FIND:
		vu_inject(VU_AT_FIND);
		answer = vu_table_find(t->round.slot.arena, addr);
		break;
	case VU_CALL_READ_FILE:
		answer = vu_read_mapped_file(t->round.slot.arena, addr, more,
					     t->round.slot.request->io);
		break;
	case VU_CALL_TABLE:
		answer = vu_loan_get(t->round.slot.arena, t->round.slot.request->io, more);
		break;
	case VU_CALL_RETURN:
		answer = vu_replaced_return(addr);
		break;
	}
	regs_set_return_value(regs, answer);
	/* The image would take this for the absence of what it asked for, and remember that. */
	t->round.verdict = vu_reason_to_stop(answer) ?: VU_UNDECIDED;
}

/* The image may claim any verdict that a walk can reach, and no other. */
static int read_verdict(const struct vu_task *t)
{
	u32 verdict = READ_ONCE(t->round.slot.request->verdict);

	if (verdict == VUNWIND_COMPLETE)
		return verdict;
	if (verdict >= VUNWIND_FIRST_SKIP)
		return VUNWIND_TRUNCATED_BAD_RESULT;
	verdict = array_index_nospec(verdict, VUNWIND_FIRST_SKIP);
	return vu_marker(verdict, true) ? verdict : VUNWIND_TRUNCATED_BAD_RESULT;
}

/* For the guard, before anything else: give current its own registers back.  May sleep. */
void vu_restore(struct vu_task *t)
{
	struct pt_regs *regs = task_pt_regs(current);
	bool done = t->restore.trapped && regs_get_kernel_argument(regs, 0) == VU_CALL_DONE;

	WRITE_ONCE(t->prepare.working, true);
	preempt_disable();
	if (t->redirect.watched) {
		vu_unwatch(t);
		/* The stretch of a finished walk goes on, which saves reading the clock. */
		if (!done)
			vu_end_stretch(&t->budget);
	} else {
		vu_start_stretch(&t->budget);
	}
	preempt_enable();

	if (unlikely(vu_has_execed(&t->round.origin))) {
		/*
		 * The program took the image over and ran execve(), or exited.
		 * The saved registers must not reach what may be a setuid program.
		 */
		vu_walk_drop(t);
	} else {
		if (done) {
			t->round.verdict = read_verdict(t);
		} else if (t->round.verdict == VU_UNDECIDED) {
			vu_arch_save_regs(&t->restore.image, regs);
			t->restore.suspended = true;
			t->restore.suspensions += !t->restore.trapped;
		}
		vu_arch_load_regs(regs, &t->redirect.program);
	}
	barrier();
	WRITE_ONCE(t->redirect.phase, VU_PROGRAM);
	vu_inject(VU_AT_GUARD);
	if (t->restore.trapped && t->round.verdict == VU_UNDECIDED)
		serve_call(t);
}

void vu_guard(struct callback_head *work)
{
	struct vu_task *t = container_of(work, struct vu_task, restore.guard);

	vu_restore(t);
	vu_advance(t);
}

/**
 * vu_end_in_trap() - do steps 6 and 7 in the trap that ends a walk, without task work
 * @regs: current's user registers, with the instruction pointer after the trap
 *
 * Whatever the kernel has to do for the thread comes after this, as it would have
 * come after the guard.
 *
 * Context: a trap from user mode, with interrupts off ever since.
 * Return: false if nothing has been done, and the trap is for vu_take_trap().
 */
bool vu_end_in_trap(struct pt_regs *regs)
{
	struct vu_task *t = __this_cpu_read(vu_watched);

	lockdep_assert_irqs_disabled();
	if (!t || t->redirect.phase != VU_IMAGE || !is_images_trap(t, instruction_pointer(regs)) ||
	    regs_get_kernel_argument(regs, 0) != VU_CALL_DONE || t->round.verdict != VU_UNDECIDED ||
	    vu_has_execed(&t->round.origin) || t->restore.guard.func != vu_guard ||
	    vu_inject_needs_guard() || !vu_task_work_take_newest(&t->restore.guard))
		return false;

	WRITE_ONCE(t->prepare.working, true);
	vu_unwatch(t);
	t->round.verdict = read_verdict(t);
	vu_arch_load_regs(regs, &t->redirect.program);
	barrier();
	WRITE_ONCE(t->redirect.phase, VU_PROGRAM);
	vu_inject(VU_AT_SHORTCUT);
	vu_finish_at_once(t);
	return true;
}
