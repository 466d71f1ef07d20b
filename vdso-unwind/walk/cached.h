/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Step the frames whose rules are cached, and need only the stack and frame pointers. */
#ifndef VU_CACHED_H
#define VU_CACHED_H

#include "arch/signal.h"
#include "asm/step_loop.h"

static __always_inline bool is_on_stack(const struct vu_simple_frame *f)
{
	return f->sp >= f->first_word && f->sp <= f->last_word;
}

/* Is the frame a signal restorer's, with the registers that it restores on the stack? */
static __always_inline bool is_at_signal_frame(const struct vu_simple_frame *f)
{
	return f->rule == VU_RULE_SIGNAL && is_on_stack(f) &&
	       f->last_word - f->sp >= VU_SIGNAL_FRAME_SIZE;
}

/* Put @f at w->regs.  Return false if it has no rule, because that was not cached. */
static __always_inline bool vu_start_steps(struct vu_walk *w, struct vu_simple_frame *f,
					   struct vu_cache_view view)
{
	u64 turned;

	vu_step_from(f, &w->regs);
	if (w->regs.interrupted ? !vu_leaf_get(w, f->ip, &turned) :
				  !vu_cache_get(view, f->ip, &turned))
		return false;
	f->rule = vu_rule_unturn(turned);
	return true;
}

/*
 * Record and step frames for as long as their rules are simple, and in
 * @view.  Return false if f->rule is not that of f->ip, because it was not cached.
 * Unless @is_return, the first is an interrupted one, which vu_step_loop() cannot take.
 */
static __always_inline bool vu_step_while_cached(struct vu_walk *w, struct vu_simple_frame *f,
						 struct vu_cache_view view, bool is_return)
{
	u64 *full = w->frames + w->max_frames;
	u64 turned;

	for (; f->out < full; is_return = true) {
		bool has_rule = true;

		if (is_return && vu_stack_pointers(w))
			has_rule = vu_step_loop_keeping(w, f, view, full);
		else if (is_return)
			has_rule = vu_has_hints(view) ? vu_step_loop(f, view, full, true) :
							vu_step_loop(f, view, full, false);
		if (has_rule && !vu_step_simply(w, f))
			break;
		if (!vu_cache_get(view, f->ip, &turned))
			return false;
		f->rule = vu_rule_unturn(turned);
	}
	return true;
}

#endif /* VU_CACHED_H */
