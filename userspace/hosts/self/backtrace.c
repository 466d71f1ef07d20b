// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Walk the calling thread's stack. */
#include "self.h"
#include "walk/cached.h"

/*
 * execve() maps this much stack.  A walk that runs within it need not ask the
 * kernel which stack it is on.
 */
#define FIRST_STACK_SIZE (128UL << 10)

/*
 * Not aligned to a page: in the shared library, the table at its first size then
 * fits in the rest of the page of .data, which the loader has written to already.
 */
static _Alignas(VU_CACHE_LINE) struct vu_cache cache;
static bool is_first = true;

static noinline bool find_elsewhere(struct vu_self *self, u64 addr, struct vu_region *region)
{
	return vu_self_stack(self, addr, region) || vu_self_segment(&self->walk, addr, region) ||
	       vu_self_page(self, addr, region);
}

/* From a known stack, this is nearly always code.  To rule out a stack takes system calls. */
static noinline __hot bool find_off_known_stack(struct vu_self *self, u64 addr,
						struct vu_region *region)
{
	return vu_self_segment(&self->walk, addr, region) || vu_self_stack(self, addr, region) ||
	       vu_self_page(self, addr, region);
}

__hot bool vu_host_find(struct vu_walk *w, u64 addr, struct vu_region *region)
{
	u64 start = w->stack_start, end = w->stack_end;

	if (!end)
		return find_elsewhere(w->host, addr, region);
	if (addr < start || addr >= end)
		return find_off_known_stack(w->host, addr, region);
	*region = (struct vu_region){ .start = start, .end = end, .flags = VU_REGION_READ };
	return true;
}

static __always_inline void start_at(struct vu_regs *regs, const ucontext_t *context,
				     const struct vu_caller *caller)
{
	if (context)
		vu_load_ucontext(regs, (u64)context);
	else
		vu_load_caller(regs, caller);
}

/* Tell @w what is known of the stack that has @local on it, without a system call. */
static __always_inline void set_stack(struct vu_walk *w, const void *local)
{
	u64 start = vu_page_down((u64)local), end = vu_page_up((u64)__libc_stack_end + 1);

	if (end - start > FIRST_STACK_SIZE)
		end = vu_stack_holds(start) ? vu_stack.top : 0;
	w->stack_start = start;
	w->stack_end = end;
}

/* Get ready for the first walk.  Nothing but its speed depends on this. */
static noinline void prepare(void)
{
	/* Otherwise the code comes from memory one line at a time, as it is reached. */
	for (const char *at = vu_common_text; at < vu_common_text_end; at += VU_CACHE_LINE)
		__builtin_prefetch(at, 0, 2);
	/* To read a page first would be one fault for zeros, and another for a copy. */
	WRITE_ONCE(cache.fill, 0);
	__atomic_fetch_or(&cache.returns[BIT(VU_CACHE_MIN_BITS)].check, 0, __ATOMIC_RELAXED);
}

/* @stopped_at is the address that walk_simply() could not pass, or 0. */
static noinline __hot int walk_in_full(const ucontext_t *context, void **buffer, int size,
				       enum vunwind_verdict *verdict,
				       const struct vu_caller *caller, u64 stopped_at)
{
	struct vu_self self;
	struct vu_walk *w = &self.walk;
	const struct vu_brief_source *briefs;
	enum vunwind_verdict end;
	u32 nr;

	if (unlikely(READ_ONCE(is_first))) {
		prepare();
		WRITE_ONCE(is_first, false);
	}
	self.tags.nr = 0;
	self.code.nr = 0;
	set_stack(w, w);
	w->exact = !verdict;
	w->host = &self;
	w->cache = &cache;
	w->generation = 0;
	w->start_stack = (u64)__libc_stack_end;
	w->frames = (u64 *)buffer;
	w->max_frames = size;
	w->nr = &nr;
	start_at(&w->regs, context, caller);

	vu_forget_mappings(w);
	briefs = vu_cache_has_grown(w) ? vu_self_briefs(stopped_at) : NULL;
	if (briefs)
		w->briefs = *briefs;
	end = vu_walk_again(w);
	if (!briefs && vu_cache_has_grown(w))
		vu_self_keep_briefs(w);
	if (verdict)
		*verdict = end;
	return nr;
}

/*
 * Most warm walks meet only simple frames and signal frames, on one stack.  For
 * those this does what vu_walk() would, with its state in registers: no address
 * of @w or @r may escape.  Return false at anything else.  *@is_cold is set
 * if that looks like the first walk after the program has run.
 */
static __always_inline bool walk_simply(struct vu_walk *w, struct vu_simple_frame *r,
					enum vunwind_verdict *end, bool *is_cold)
{
	struct vu_cache_view view = vu_cache_view(w, 0);

	for (;;) {
		if (unlikely(!vu_start_steps(w, r, view))) {
			if (w->regs.interrupted && is_on_stack(r))
				*is_cold = vu_self_warm_up(&cache, r->ip, r->sp, w->stack_end);
			break;
		}
		if (!is_on_stack(r) || !vu_step_while_cached(w, r, view, !w->regs.interrupted))
			break;
		*end = VUNWIND_TRUNCATED_DEPTH;
		if (r->out == w->frames + w->max_frames)
			return true;
		*r->out++ = r->ip;
		*end = VUNWIND_COMPLETE;
		if (r->rule == VU_RULE_ROOT)
			return true;
		if (!is_at_signal_frame(r))
			break;
		vu_load_ucontext(&w->regs, r->sp + VU_SIGNAL_UCONTEXT);
		if (w->regs.r[VU_SP] <= r->sp)
			break;
	}
	return false;
}

/**
 * vu_backtrace() - the body of vunwind_backtrace_from()
 * @context: where to start, or NULL
 * @buffer: receives the frames
 * @size: how many it has room for
 * @verdict: receives the verdict, or is NULL
 * @caller: where to start if there is no @context
 *
 * Return: the number of frames.
 */
__hot int vu_backtrace(const ucontext_t *context, void **buffer, int size,
		       enum vunwind_verdict *verdict, const struct vu_caller *caller)
{
	struct vu_walk w = {
		.cache = &cache, .exact = true, .frames = (u64 *)buffer, .max_frames = size
	};
	struct vu_simple_frame r = { .out = w.frames };
	enum vunwind_verdict end = VUNWIND_TRUNCATED_DEPTH;
	bool is_cold = false;

	set_stack(&w, caller);
	r.first_word = w.stack_start;
	r.last_word = w.stack_end - 8;
	start_at(&w.regs, context, caller);
	if (size > 0 &&
	    (READ_ONCE(is_first) || !w.stack_end || !walk_simply(&w, &r, &end, &is_cold))) {
		const int nr = walk_in_full(context, buffer, size, verdict, caller, r.ip);

		if (is_cold)
			vu_self_note_frames(w.frames, nr);
		return nr;
	}
	if (verdict)
		*verdict = end;
	return (int)(r.out - w.frames);
}
