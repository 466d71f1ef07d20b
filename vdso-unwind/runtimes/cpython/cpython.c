// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Find the sampled thread's states in CPython. */
#include "runtimes/cpython/reader.h"
#include "arch/idiom.h"

static __always_inline u32 size_of(const struct vu_cpython *py, enum vu_py_field first,
				   enum vu_py_field last)
{
	u32 offset = VU_PY_LENGTH;

#pragma GCC unroll 4
	for (; first <= last; first++)
		offset = py->offset[first] > offset ? py->offset[first] : offset;
	return offset + 8;
}

/* The id is pthread_self(), which glibc and musl keep at the thread pointer or just below. */
static bool is_sampled(struct vu_py_reader *r, u64 thread)
{
	u64 id;

	return vu_py_follow(r, thread, VU_PY_THREAD_ID, &id) &&
	       r->m->thread_pointer - id <= VU_MAX_THREAD_OFFSET;
}

static u64 *hint_of(const struct vu_merge *m)
{
	u64 hash = m->thread_pointer * VU_HASH_FACTOR;

	return &VU_PY_SPACE(m->w)->threads[hash >> (64 - VU_PY_THREAD_BITS)];
}

/* A thread has a state in each interpreter that it has entered. */
static bool search_threads(struct vu_py_reader *r, u64 interpreter)
{
	u64 thread;

	while (interpreter) {
		if (!vu_py_follow(r, interpreter, VU_PY_INTERPRETER_THREADS, &thread))
			return false;
		while (thread) {
			const u32 calls = r->calls;

			if (is_sampled(r, thread) && !vu_py_add_thread(r, thread))
				return false;
			if (r->calls != calls)
				WRITE_ONCE(*hint_of(r->m), thread);
			if (!vu_py_follow(r, thread, VU_PY_THREAD_NEXT, &thread))
				return false;
		}
		if (!vu_py_follow(r, interpreter, VU_PY_INTERPRETER_NEXT, &interpreter))
			return false;
	}
	return true;
}

/* The least number of calls that must be found.  The innermost frame may not have begun. */
static u32 count_calls(const struct vu_merge *m, const struct vu_cpython *py)
{
	const struct vu_extent returns = { py->loop.start + 1, py->loop.size };
	const u64 *frames = m->w->frames, nr = vu_merge_nr_native(m);
	u64 calls = 0;

#pragma GCC unroll 4
	for (u64 i = 1; i < nr; i++)
		calls += vu_extent_holds(returns, frames[i]);
	return calls;
}

static bool add_threads(struct vu_py_reader *r)
{
	const u32 calls = count_calls(r->m, &r->py);
	const struct vu_merge_mark start = r->m->now;
	const u64 hint = READ_ONCE(*hint_of(r->m));
	u64 first, second;

	if (!vu_py_follow(r, r->py.runtime, VU_PY_RUNTIME_INTERPRETERS, &first))
		return false;
	/* A state that has been freed has no frames. */
	if (first && vu_py_follow(r, first, VU_PY_INTERPRETER_NEXT, &second) && !second &&
	    is_sampled(r, hint)) {
		if (vu_py_add_thread(r, hint) && r->calls && r->calls >= calls)
			return true;
		if (r->m->full)
			return false;
		vu_merge_rewind(r->m, start);
		r->calls = 0;
	}
	return search_threads(r, first) && r->calls >= calls;
}

/* The thread's calls are then those of the greenlet that was left, where other frames may be now. */
static bool has_left_greenlet(const struct vu_merge *m)
{
	return !m->w->whole && vu_has_found(m->w, BIT(VU_RUNTIME_greenlet)) &&
	       vu_in_greenlet_switch(m->w, m->w->frames[vu_merge_nr_native(m) - 1]);
}

bool vu_cpython_frames(struct vu_merge *m, const struct vu_runtime *rt)
{
	const struct vu_merge_mark start = m->now;
	struct vu_py_reader r = { .m = m };

	if (!vu_cpython_describe(m->w, rt, &r.py))
		return true;
	if (r.py.scheme == VU_PY_UNSUPPORTED) {
		vu_merge_unsupported(m, VU_PY_LANGUAGE, r.py.version);
		return true;
	}
	if (has_left_greenlet(m))
		return false;
	r.frame_size = size_of(&r.py, VU_PY_FRAME_PREVIOUS, VU_PY_FRAME_OWNER);
	r.code_size = size_of(&r.py, VU_PY_CODE_FILE, VU_PY_CODE_FIRST_LINE);
	r.may_know = m->token && !r.py.wider && r.py.scheme != VU_PY_FRAME_OBJECTS &&
		     r.code_size <= VU_SPAN_REACH && r.frame_size <= VU_SPAN_REACH &&
		     r.py.offset[VU_PY_ASCII_DATA] <= VU_PY_MAX_HEADER;
	if (m->full || add_threads(&r)) {
		if (r.has_learnt)
			vu_state_put(m->w, rt, &r.py, sizeof(r.py));
		return !m->full;
	}
	if (m->full || r.past_native || r.py.scheme < VU_PY_CFRAME_AND_ENTRIES ||
	    !vu_has_found(m->w, BIT(VU_RUNTIME_greenlet)))
		return false;

	vu_merge_rewind(m, start);
	r.calls = 0;
	r.is_switching = true;
	return add_threads(&r);
}
