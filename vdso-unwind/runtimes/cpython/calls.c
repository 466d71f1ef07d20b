// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Follow a thread's frames, and share them out among its calls of the evaluation loop. */
#include "runtimes/cpython/reader.h"
#include "runtimes/loops.h"

#define OWNER_LAST 4

/* _PyCFrame in 3.11; 3.12's starts with its frame. */
#define CFRAME_FRAME 8
#define CFRAME_PREVIOUS 16

/* No call of the loop has more than this on the stack, nor has a switch of greenlets. */
#define MAX_CALL_SIZE 4096

static u64 previous(const struct vu_py_reader *r, u64 frame)
{
	return vu_py_load(r, frame, VU_PY_FRAME_PREVIOUS);
}

/* Only a frame that has called C, and not the innermost, runs a task. */
static __always_inline void add_context(struct vu_py_reader *r, u64 frame)
{
	if (r->calls && r->m->now.frames == r->m->placed.frames && !r->m->full)
		vu_py_add_awaiters(r, frame);
}

static __always_inline bool add_frame(struct vu_py_reader *r, u64 frame)
{
	return r->m->full || vu_py_add_frame(r, frame);
}

/* Add *@frame with its context, and perhaps callers short of @end.  It moves to the last. */
static __always_inline bool add_frames(struct vu_py_reader *r, u64 *frame, u64 end)
{
	struct vu_merge *m = r->m;
	u64 last;
	u32 at;

	add_context(r, *frame);
	last = r->may_know && !r->is_switching && !m->full ? vu_py_add_familiar(r, *frame, end) : 0;
	if (last) {
		*frame = last;
		return true;
	}
	at = m->now.words;
	if (!add_frame(r, *frame))
		return false;
	if (m->now.words == at + 1 && at && m->words[at] == m->words[at - 1] &&
	    r->frame_size <= VU_SPAN_REACH && !r->is_switching)
		*frame = vu_py_add_recursion(r, *frame, end);
	return true;
}

static bool is_executing(const struct vu_py_reader *r, u64 frame)
{
	return (u8)vu_py_load(r, frame, VU_PY_FRAME_OWNER) == (vu_py_minor(&r->py) < 10);
}

/* The others are about to start, have ended, or are generators that pass on an exception. */
static noinline bool follow_objects(struct vu_py_reader *r, u64 first)
{
	struct vu_merge *m = r->m;
	struct vu_loops loops;
	u32 runs = 0;

	if (!first)
		return true;
	vu_loops_find(m, &loops, r->py.loop);
	for (u32 i = 0; r->py.cold.size && i < vu_merge_nr_native(m); i++)
		if (vu_frame_is_in(m, i, r->py.cold))
			vu_loops_mark(&loops, i, true);
	for (u64 frame = first; frame; frame = previous(r, frame)) {
		if (!vu_py_open_frame(r, frame))
			return false;
		runs += is_executing(r, frame);
	}
	if (!vu_loops_pair(m, &loops, runs))
		return false;
	r->calls += loops.next != 0;
	for (u64 frame = first; frame; frame = previous(r, frame)) {
		if (!vu_py_open_frame(r, frame))
			return false;
		add_context(r, frame);
		if (!add_frame(r, frame))
			return false;
		if (!previous(r, frame))
			vu_py_add_thread_name(r, frame);
		if (is_executing(r, frame) && !vu_loops_end_run(m, &loops))
			return false;
		r->calls += is_executing(r, frame);
	}
	return vu_loops_end(m, &loops);
}

static bool end_call(struct vu_py_reader *r, u64 on_its_stack)
{
	struct vu_merge *m = r->m;
	const bool has_frames = m->now.frames != m->placed.frames;

	r->calls++;
	if (!vu_merge_place(m, on_its_stack)) {
		r->past_native = on_its_stack >= m->w->stack_pointers[vu_merge_nr_native(m) - 1];
		return false;
	}
	/* No two calls share a native frame, which ends a list that goes round. */
	m->native += has_frames;
	return !m->full;
}

/* A generator that is being thrown into keeps its is_entry, so that cannot end a call's frames. */
static bool follow_cframes(struct vu_py_reader *r, u64 cframe)
{
	struct vu_walk *w = r->m->w;
	u64 frame, outer, end;

	if (!vu_read_heap(w, cframe + CFRAME_FRAME, &frame))
		return false;
	for (; vu_merge_follow(r->m) && vu_read_heap(w, cframe + CFRAME_PREVIOUS, &outer);
	     cframe = outer) {
		if (!outer)
			return !frame;
		if (!vu_read_heap(w, outer + CFRAME_FRAME, &end))
			break;
		for (; frame != end; frame = previous(r, frame)) {
			if (!vu_py_open_frame(r, frame) || !add_frames(r, &frame, end))
				return false;
			if (!previous(r, frame))
				vu_py_add_thread_name(r, frame);
		}
		if (!end_call(r, cframe))
			break;
	}
	return false;
}

static u32 next_call(const struct vu_py_reader *r)
{
	const u32 nr = vu_merge_nr_native(r->m);
	u32 native = r->m->native;

	while (native < nr && !vu_frame_is_in(r->m, native, r->py.loop))
		native++;
	return native;
}

/* The first word from @from up to the end of native frame @native that is @value, or 0 */
static u64 find_word(const struct vu_py_reader *r, u64 from, u32 native, u64 value)
{
	struct vu_walk *w = r->m->w;
	const u64 end = native + 1 < vu_merge_nr_native(r->m) ? w->stack_pointers[native + 1] : 0;

	for (; from < end && end - from <= MAX_CALL_SIZE && vu_spend(w); from += 8)
		if (vu_peek(w, from, 8) == value)
			return from;
	return 0;
}

/*
 * For a switch, greenlet takes the entries out of the list, since it will move them.
 * Until it does they are on the stack.  Return the one that comes before @next, or @next.
 */
static u64 entry_before(const struct vu_py_reader *r, u64 next)
{
	const u32 native = next_call(r);
	const u16 *offset = r->py.offset;
	u64 at = native < vu_merge_nr_native(r->m) ? r->m->w->stack_pointers[native] : 0;

	for (; (at = find_word(r, at, native, next)); at += 8) {
		const u64 entry = at - offset[VU_PY_FRAME_PREVIOUS];
		const u8 owner = vu_peek(r->m->w, entry + offset[VU_PY_FRAME_OWNER], 1);

		if (owner >= VU_PY_OWNER_ENTRY && owner <= OWNER_LAST &&
		    entry >= r->m->w->stack_pointers[native])
			return entry;
	}
	return next;
}

static bool follow_entries(struct vu_py_reader *r, u64 frame, u64 thread)
{
	for (u64 last = 0, next; frame; frame = next) {
		if (!vu_py_open_frame(r, frame))
			return false;
		if (!vu_py_is_entry(r, frame)) {
			if (!add_frames(r, &frame, 0))
				return false;
			last = frame;
			next = previous(r, frame);
			next = unlikely(r->is_switching) ? entry_before(r, next) : next;
			continue;
		}
		next = previous(r, frame);
		/* Since 3.15 the list ends in an entry that is part of the thread's state. */
		if (frame - thread < VU_MIN_PAGE_SIZE)
			continue;
		if (last && (!next || next - thread < VU_MIN_PAGE_SIZE))
			vu_py_add_thread_name(r, last);
		if (!end_call(r, frame))
			return false;
	}
	return r->m->now.frames == r->m->placed.frames;
}

/* @start is what VU_PY_THREAD_FRAME holds. */
static bool follow_calls(struct vu_py_reader *r, u64 start, u64 thread)
{
	vu_merge_begin(r->m, VU_PY_LANGUAGE);
	if (r->py.scheme == VU_PY_FRAME_OBJECTS)
		return follow_objects(r, start);
	if (r->py.scheme == VU_PY_CFRAMES)
		return follow_cframes(r, start);
	if (r->py.scheme == VU_PY_CFRAME_AND_ENTRIES && !vu_read(r->m->w, start, 8, &start))
		return false;
	/* At the end of a switch, the list is still that of the greenlet which has been left. */
	if (r->is_switching && !find_word(r, r->m->w->stack_pointers[0], next_call(r), start))
		return false;
	return follow_entries(r, start, thread);
}

/* Add the frames of one of the thread's states. */
bool vu_py_add_thread(struct vu_py_reader *r, u64 thread)
{
	const u64 *sp = r->m->w->stack_pointers;
	const struct vu_merge_mark before = r->m->now;
	const u32 calls = r->calls;
	u64 start;

	if (!vu_py_follow(r, thread, VU_PY_THREAD_FRAME, &start))
		return false;
	if (follow_calls(r, start, thread))
		return true;
	if (r->py.scheme == VU_PY_ENTRIES || r->py.scheme == VU_PY_FRAME_OBJECTS || r->m->full ||
	    r->past_native || vu_merge_nr_native(r->m) < 2 || start < sp[0] || start >= sp[1])
		return false;

	/* The loop links its _PyCFrame before it fills it in.  Then that call has not begun. */
	vu_merge_rewind(r->m, before);
	r->calls = calls;
	start += r->py.scheme == VU_PY_CFRAMES ? CFRAME_PREVIOUS : CFRAME_PREVIOUS - CFRAME_FRAME;
	return vu_read(r->m->w, start, 8, &start) && follow_calls(r, start, thread);
}
