// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Walk a stack.
 *
 * Almost every frame can be stepped knowing only the stack and frame pointers,
 * and step_simple_frames() does just that.  When it meets a frame that needs more,
 * a second pass gets the other registers from the frames that it passed.  Neither
 * pass parses anything once the cache is warm.
 */
#include "arch/idiom.h"
#include "guess/guess.h"
#include "runtimes/runtime.h"
#include "walk/cached.h"
#include "walk/lookup.h"

/* Signal stacks and fibers make the stack pointer jump down, but not this often. */
#define MAX_STACK_SWITCHES 64

/* Get the bounds of the stack that @f is on, unless it has them. */
static __always_inline bool find_stack(struct vu_walk *w, struct vu_simple_frame *f)
{
	const struct vu_region *stack;

	if (is_on_stack(f))
		return true;
	stack = vu_region_of(w, f->sp);
	/* Near the top of the address space, adding an offset could wrap. */
	if (!stack || !(stack->flags & VU_REGION_READ) || stack->end - f->sp < 8 ||
	    (s64)stack->end < 0)
		return false;
	f->first_word = stack->start;
	f->last_word = stack->end - 8;
	return true;
}

/*
 * Record as many frames as have simple rules, from w->regs on, which stay where
 * they were.  On return, @f is the first frame that has not been recorded.
 */
static __always_inline int step_simple_frames(struct vu_walk *w, struct vu_simple_frame *f)
{
	struct vu_cache_view view = vu_cache_view(w, 0);
	bool is_return = !w->regs.interrupted;
	int err;

	f->out = w->frames + *w->nr;
	if (!vu_start_steps(w, f, view)) {
		u64 found;

		err = vu_rule_find(w, f->ip, !is_return, &found);
		if (err)
			return err;
		f->rule = found;
	}
	if (!find_stack(w, f))
		return vu_rule_allowed(w, f->rule);

	for (;; is_return = true) {
		bool cached = vu_step_while_cached(w, f, view, is_return);
		u64 tag, found;

		WRITE_ONCE(*w->nr, f->out - w->frames);
		if (cached)
			return vu_rule_allowed(w, f->rule);
		/* The loader's entry point has no unwind data, and each source would be asked. */
		if (f->sp == w->start_stack && vu_code_region(w, f->ip - 1)) {
			f->rule = VU_RULE_NO_INFO;
			return 0;
		}
		/* Frames come in runs from one object, and the miss may be the end of one. */
		tag = vu_tag_of(w, vu_frame_pc(f->ip, false));
		err = vu_rule_find(w, f->ip, false, &found);
		if (err)
			return err;
		f->rule = found;
		view = vu_cache_view(w, tag);
	}
}

/* Move w->regs, whose rule is @rule, to its caller. */
static noinline int step(struct vu_walk *w, u64 rule)
{
	struct vu_row row;
	int err = vu_row_get(w, &rule, &row);

	if (err)
		return err;
	if (vu_rule_kind(rule) == VU_KIND_FRAME || vu_rule_kind(rule) == VU_KIND_ROW) {
		w->guessed |= rule & VU_RULE_GUESS;
	} else if (vu_rule_kind(rule) == VU_KIND_STALE) {
		return VUNWIND_TRUNCATED_BAD_STACK;
	} else if (!vu_sigreturn_row(w, &row)) {
		err = vu_runtime_step(w, rule);
		if (err != VU_NOT_MINE) {
			w->vouched = w->regs.r[VU_IP];
			return err;
		}
		if (w->exact)
			return VUNWIND_TRUNCATED_NO_INFO;
		err = vu_guess(w, rule, &row);
		if (err)
			return err;
		w->guessed = true;
	}
	return vu_row_apply(w, &row, &w->regs);
}

/* Bring w->regs past the last @count frames, which have been recorded, to @ip and @sp. */
static int catch_up(struct vu_walk *w, u32 count, u64 ip, u64 sp)
{
	while (count--) {
		u64 rule;
		int err = vu_rule_get(w, w->regs.r[VU_IP], w->regs.interrupted, &rule);

		if (!err && !vu_step_in_full(w, rule))
			err = step(w, rule);
		if (err)
			return err < 0 ? VUNWIND_TRUNCATED_BAD_STACK : err;
	}
	/* A guess that has left the cache can come out otherwise the second time. */
	if (w->regs.r[VU_IP] != ip || w->regs.r[VU_SP] != sp)
		return VUNWIND_TRUNCATED_BAD_STACK;
	return 0;
}

/* Likewise up to @f, which has been recorded too. */
static __always_inline int catch_up_with(struct vu_walk *w, u32 count,
					 const struct vu_simple_frame *f)
{
	const u32 last = f->out - w->frames;

	if (vu_stack_pointers(w) && count - 1 < last && vu_step_all_in_full(w, last - count, last))
		return 0;
	return catch_up(w, count, f->ip, f->sp);
}

static bool is_root(struct vu_walk *w, const struct vu_simple_frame *f)
{
	if (vu_rule_kind(f->rule) == VU_KIND_ROOT) {
		w->guessed |= f->rule & VU_RULE_GUESS;
		return true;
	}
	/* Only the entry point has nothing on its stack; or a leaf, if calls push nothing. */
	return vu_rule_kind(f->rule) == VU_KIND_NO_INFO && w->start_stack &&
	       f->sp == w->start_stack && (VU_CALL_PUSHES || *w->nr > 1);
}

/* How does a walk end whose next frame would have @sp, and an @ip that is not code? */
static noinline int end_before(struct vu_walk *w, u64 ip, u64 sp)
{
	/* That is argc, so the last frame is an entry point whose CFI does not say so, or not yet. */
	if (VU_CALL_PUSHES && w->start_stack && sp == w->start_stack + 8)
		return 0;
	return !ip && vu_may_end_fiber(w, sp) ? VU_GUESSED_ROOT : VUNWIND_TRUNCATED_BAD_ADDRESS;
}

/* Return 0 once the outermost frame has been recorded. */
static int walk_frames(struct vu_walk *w)
{
	/* No address of this may escape, or it would not stay in registers. */
	struct vu_simple_frame f = { .first_word = 1 };
	int switches = 0;

	if (w->stack_end) {
		f.first_word = w->stack_start;
		f.last_word = w->stack_end - 8;
	}
	for (;;) {
		u32 first = *w->nr;
		int err = step_simple_frames(w, &f);
		u32 passed = *w->nr - first;

		if (err && vu_probe_page(w, f.ip)) {
			err = catch_up(w, passed, f.ip, f.sp) ?: vu_leave_probe(w);
			if (err)
				return err;
			continue;
		}
		if (!err && w->guessed && f.rule == VU_RULE_PLANTED && f.ip != w->vouched)
			return VUNWIND_TRUNCATED_BAD_ADDRESS;
		/* A return address that is not code is no frame; the sampled one is a fact. */
		if (err == VUNWIND_TRUNCATED_BAD_ADDRESS && *w->nr)
			return end_before(w, f.ip, f.sp);
		err = vu_record(w, f.ip, f.sp) ?: err;
		if (err || is_root(w, &f))
			return err;

		if (is_at_signal_frame(&f))
			vu_load_ucontext(&w->regs, f.sp + VU_SIGNAL_UCONTEXT);
		else
			err = catch_up_with(w, passed, &f) ?: step(w, f.rule);
		if (err)
			return err;
		if (w->regs.r[VU_SP] == f.sp && w->regs.r[VU_IP] == f.ip)
			return VUNWIND_TRUNCATED_LOOP;
		if (w->regs.r[VU_SP] <= f.sp && ++switches > MAX_STACK_SWITCHES)
			return VUNWIND_TRUNCATED_LOOP;
	}
}

static __always_inline void restart(struct vu_walk *w)
{
	w->fuel = VU_WALK_FUEL;
	w->refused = false;
	w->guessed = false;
	w->whole = false;
	w->listed = false;
	w->nr_carried = 0;
	w->vouched = 0;
	w->switched_at = 0;
	w->nr_kept = 0;
}

/* Reset the members of a walk that are not the host's. */
void vu_walk_init(struct vu_walk *w)
{
	restart(w);
	vu_forget_mappings(w);
}

/**
 * vu_walk_again() - find the call chain that leads to w->regs
 * @w: the walk, with the host's members set, and knowing of no mapping that has
 *	changed since; w->regs is used up
 *
 * Takes no lock, allocates nothing and may be abandoned at any instruction.
 *
 * Return: the verdict on the *w->nr frames, of which there is at least one.
 */
__hot enum vunwind_verdict vu_walk_again(struct vu_walk *w)
{
	int end;

	restart(w);
	WRITE_ONCE(*w->nr, 0);
	end = walk_frames(w);
	w->whole = end <= 0;
	if (end <= 0)
		return end == VU_GUESSED_ROOT || w->guessed ? VUNWIND_GUESSED : VUNWIND_COMPLETE;
	if (w->refused && end < VUNWIND_TRUNCATED_UNSAFE_MEMORY)
		return VUNWIND_TRUNCATED_UNSAFE_MEMORY;
	return end;
}
