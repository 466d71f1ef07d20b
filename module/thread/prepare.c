// SPDX-License-Identifier: GPL-2.0
/*
 * Step 3, and what follows step 6: decide in task work what a thread does next.
 *
 * A round is one walk and the samples that it serves.  It starts from the
 * registers at the first sample: whatever the kernel does to a thread in one
 * entry, short of exec, it leaves the stack above those intact.  If the thread
 * was sampled again after a signal frame was pushed or popped, a second round
 * starts from the present registers.
 */
#include <linux/sched/task_stack.h>

#include "base/inject.h"
#include "arena/mapping.h"
#include "task.h"

/* For the holder of the claim, in any context.  The walk can start again from its origin. */
void vu_give_slot_back(struct vu_task *t)
{
	vu_slot_put(&t->round.slot);
	t->restore.suspended = false;
	t->restore.trapped = false;
}

/* End the round, for the holder of the claim.  The thread is not armed. */
void vu_walk_drop(struct vu_task *t)
{
	vu_give_slot_back(t);
	t->round.origin.kind = VU_ORIGIN_NONE;
	t->round.verdict = VU_UNDECIDED;
	t->redirect.restart_ip = 0;
	t->budget.spent = 0;
}

/*
 * A sample in the kernel may have caught sigreturn or signal delivery between
 * setting one register and the next, or a uprobe before the instruction pointer
 * was moved back over its breakpoint.  Unless both that and the stack pointer
 * have changed since, the present registers are the safer start.
 */
static void settle_origin(struct vu_origin *origin, struct pt_regs *regs)
{
	bool same_ip = instruction_pointer(regs) == origin->key_ip;
	bool same_sp = user_stack_pointer(regs) == origin->key_sp;

	if (origin->kind == VU_ORIGIN_NONE)
		vu_origin_set(origin, regs, VU_ORIGIN_LAST);
	else if (origin->kind != VU_ORIGIN_EXACT && (same_ip || same_sp))
		origin->regs = *regs;
	instruction_pointer_set(&origin->regs, vu_original_ip(instruction_pointer(&origin->regs)));
}

static void fill_request(struct vu_task *t, u32 depth)
{
	struct vu_slot_ref *slot = &t->round.slot;
	struct vu_slot *req = slot->request;

	slot->max_frames = depth;
	req->version = VU_ABI_VERSION;
	req->max_frames = slot->max_frames;
	req->table = vu_arena_address(slot->arena, VU_TABLE_PAGE);
	req->cache = vu_arena_address(slot->arena, VU_CACHE_PAGE);
	req->generation = READ_ONCE(slot->arena->generation);
	req->start_stack = current->mm->start_stack;
	req->thread_pointer = vu_arch_thread_pointer(current);
	vu_arch_regs_to_dwarf(req->regs, &t->round.origin.regs);
	req->vector_size = vu_arch_vector_size();
	t->round.has_logical = t->prepare.wants_logical;
	req->wants_logical = t->round.has_logical;
	req->names_token = vu_names_token(&t->round.names, t->prepare.keys_for);
	req->logical = 0;
	req->verdict = VUNWIND_TRUNCATED_BAD_RESULT;
	req->nr = 0;
}

static void note_logical(struct vu_preparation *prepare, const struct vu_event *ev)
{
	if (!(ev->flags & VUNWIND_ADOPT_LOGICAL))
		return;
	if (!prepare->wants_logical && (ev->flags & VUNWIND_ADOPT_NAME_KEYS))
		prepare->keys_for = ev->id;
	else if (prepare->keys_for != ev->id)
		prepare->keys_for = 0;
	prepare->wants_logical = true;
}

/*
 * Return how deep a walk the held samples want, 0 if none may have one, or -1
 * if there are none.  Permission is checked again each time the walk resumes.
 */
static noinline int review_samples(struct vu_task *t)
{
	struct vu_sample *s;
	int depth = -1;

	t->prepare.wants_logical = false;
	t->prepare.keys_for = 0;
	raw_spin_lock(&t->held.lock);
	vu_held_collect(&t->held);
	list_for_each_entry(s, &t->held.list, link) {
		s->denied |= current->mm && !vu_may_redirect(&s->event->rights);
		depth = max_t(int, depth, s->denied ? 0 : s->event->max_user);
		if (!s->denied) {
			t->prepare.sponsor = s->event;
			note_logical(&t->prepare, s->event);
		}
	}
	raw_spin_unlock(&t->held.lock);
	return depth;
}

/* The arena goes when this event does.  A held sample keeps the event alive. */
static void tie_arena_to_event(struct vu_task *t)
{
	struct vu_sample *s;

	raw_spin_lock(&t->held.lock);
	list_for_each_entry(s, &t->held.list, link)
		if (!s->denied)
			WRITE_ONCE(t->round.slot.arena->event, s->event);
	raw_spin_unlock(&t->held.lock);
}

static int start_walk(struct vu_task *t, u32 depth)
{
	int reason = vu_arena_get(&t->round.slot.arena);

	if (t->round.slot.arena && READ_ONCE(t->round.slot.arena->event) != t->prepare.sponsor)
		tie_arena_to_event(t);
	reason = reason ?: vu_slot_get(&t->round.slot);
	if (reason)
		return reason;
	vu_table_foresee(t->round.slot.arena, &t->round.origin.regs);
	fill_request(t, depth);
	return VU_UNDECIDED;
}

/**
 * vu_prepare_at_once() - do step 3 without task work, if nothing has to be waited for
 * @t: current, which the caller has just claimed for its only sample
 * @ev: the event of that
 *
 * Context: an interrupt from user mode, so current holds no lock and changes nothing.
 * Return: true if the thread is armed.  Otherwise the work is to be queued.
 */
bool vu_prepare_at_once(struct vu_task *t, const struct vu_event *ev)
{
	struct vu_arena *a = t->round.slot.arena;

	if (!a || !vu_arena_is_ready(a) || READ_ONCE(a->event) != ev || vu_in_uprobe_step() ||
	    vu_arch_has_shadow_stack() || vu_inject_is_due(VU_AT_PREPARE) ||
	    vu_unsafe_to_redirect(&t->round.origin.regs) || !vu_may_redirect(&ev->rights) ||
	    !vu_slot_try(&t->round.slot))
		return false;
	t->prepare.wants_logical = false;
	t->prepare.keys_for = 0;
	t->prepare.sponsor = ev;
	note_logical(&t->prepare, ev);
	fill_request(t, ev->max_user);
	__vu_arm(t);
	return true;
}

/*
 * KVM runs task work before each entry into a guest, and may never return to
 * user mode.  Only there has a thread a preempt notifier that is not ours.
 */
static bool is_running_a_guest(struct pt_regs *regs)
{
	return syscall_get_nr(current, regs) == __NR_ioctl &&
	       !hlist_empty(&current->preempt_notifiers);
}

/* Return the round's verdict, or VU_UNDECIDED if the thread is to run the image. */
int vu_decide(struct vu_task *t, u32 depth, unsigned int max_ms)
{
	struct pt_regs *regs = task_pt_regs(current);
	int reason;

	if (t->round.slot.nr < 0)
		settle_origin(&t->round.origin, regs);
	if (t->round.verdict != VU_UNDECIDED)
		return t->round.verdict;
	if (current->flags & PF_EXITING)
		return VUNWIND_TRUNCATED_EXIT;
	if (!depth)
		return VUNWIND_TRUNCATED_PERMISSION;
	if (is_running_a_guest(regs))
		return VUNWIND_TRUNCATED_VCPU;
	reason = vu_unsafe_to_redirect(regs);
	if (reason)
		return reason;
	if (vu_arch_has_shadow_stack())
		return VU_READ_SHADOW_STACK;

	/* Another consumer's end has taken the arena away, or a deeper sample has come. */
	if (t->round.slot.nr >= 0 &&
	    (READ_ONCE(t->round.slot.arena->retired) || depth > t->round.slot.max_frames))
		vu_give_slot_back(t);
	if (t->round.slot.nr < 0)
		return start_walk(t, depth);
	if (t->budget.spent > max_ms * NSEC_PER_MSEC)
		return VUNWIND_TRUNCATED_TIMEOUT;
	return READ_ONCE(t->round.slot.arena->refusal) ?: VU_UNDECIDED;
}

/* Put the cost of a round down to the consumer of @s, which asked first and may be NULL. */
static __always_inline void count_round(struct vu_task *t, const struct vu_sample *s)
{
	vu_end_stretch(&t->budget);
	vu_pay(&t->budget);
	if (s) {
		vu_count_add(s->event->consumer, VUNWIND_COUNT_WALK_NS, t->budget.spent);
		vu_count_add(s->event->consumer, VUNWIND_COUNT_WALKS, t->round.slot.nr >= 0);
	}
	if (likely(!t->restore.suspensions && !t->restore.calls))
		return;
	if (s) {
		vu_count_add(s->event->consumer, VUNWIND_COUNT_SUSPENDED, t->restore.suspensions);
		vu_count_add(s->event->consumer, VUNWIND_COUNT_CALLS, t->restore.calls);
	}
	t->restore.suspensions = 0;
	t->restore.calls = 0;
}

static void finish_round(struct vu_task *t, int verdict)
{
	LIST_HEAD(done);

	vu_inject(VU_AT_EMIT);
	vu_emit_round(&t->held, &t->round, verdict, &done);
	if (vu_watches_exist())
		vu_watch_publish(&t->round, verdict);
	count_round(t, list_first_entry_or_null(&done, struct vu_sample, link));
	vu_put_samples(&t->held, &done);
	vu_walk_drop(t);
}

/**
 * vu_finish_at_once() - do step 7 without task work if that is simple, or else queue the work
 * @t: current, claimed and in VU_PROGRAM, with the result of its walk in its slot
 *
 * Context: a trap from user mode, with interrupts off.  @t may be gone on return.
 */
void vu_finish_at_once(struct vu_task *t)
{
	struct vu_sample *s = vu_watches_exist() ? NULL : vu_emit_only(&t->held, &t->round);

	if (s) {
		count_round(t, s);
		vu_put_sample(&t->held, s);
		vu_walk_drop(t);
	} else {
		vu_end_stretch(&t->budget);
	}
	WRITE_ONCE(t->prepare.working, false);
	if (!s || !vu_task_release(t))
		vu_task_queue(t);
}

/**
 * vu_advance() - arm the thread, or finish its rounds and give the claim up
 * @t: current, claimed and in VU_PROGRAM, after vu_begin_work() or vu_restore()
 *
 * Context: task work.  @t may be gone on return, and so may the module as soon
 * as the thread sleeps.
 */
void vu_advance(struct vu_task *t)
{
	for (;;) {
		int depth, verdict;
		bool is_finished;

		/* The samples from before the exec were flushed by it. */
		if (t->round.origin.kind != VU_ORIGIN_NONE && vu_has_execed(&t->round.origin))
			vu_walk_drop(t);

		/* A finished walk needs no review: each sample is checked as it is written. */
		is_finished = t->round.slot.nr >= 0 && t->round.verdict != VU_UNDECIDED;
		depth = is_finished ? 0 : review_samples(t);
		if (depth >= 0) {
			verdict = is_finished ? t->round.verdict :
						vu_decide(t, depth, READ_ONCE(vu_max_walk_ms));
			if (verdict == VU_UNDECIDED)
				break;
			finish_round(t, verdict);
			if (atomic_read(&t->held.nr))
				continue;
		} else {
			vu_walk_drop(t);
		}

		vu_inject(VU_AT_RELEASE);
		WRITE_ONCE(t->prepare.working, false);
		if (vu_task_release(t))
			return;
		WRITE_ONCE(t->prepare.working, true);
	}
	vu_arm(t);
}

/* For the prepare work, before anything else */
void vu_begin_work(struct vu_task *t)
{
	WRITE_ONCE(t->prepare.working, true);
	vu_arch_end_wait(current, &t->redirect.wait);
	vu_start_stretch(&t->budget);
	vu_inject(VU_AT_PREPARE);
}

void vu_prepare(struct callback_head *work)
{
	struct vu_task *t = container_of(work, struct vu_task, prepare.work);

	vu_begin_work(t);
	vu_advance(t);
}
