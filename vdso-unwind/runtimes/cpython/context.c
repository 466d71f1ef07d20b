// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The callers that are on no stack: the coroutines that await a task, and a thread's name. */
#include "runtimes/cpython/reader.h"

#define TYPE_BASE 256
#define MAX_BASES 4

#define BOUND_SELF 24
#define PARTIAL_ARGUMENTS 24
#define HANDLE_CALLBACK 24
#define LIST_ITEMS 24

#define FUTURE_CALLBACK 24
#define FUTURE_CALLBACKS 40
/* The members between these and a task's coroutine change from one update to the next. */
#define TASK_FIRST 72
#define TASK_LAST 168

/* Of a frame: the top of its stack, in a form that depends on the version */
#define FRAME_STACK 64

#define MAX_CALLBACKS 4
#define MAX_CELLS 8
#define MAX_WAITERS 64
#define MAX_COROUTINES 64

static bool is_a(const struct vu_py_reader *r, u64 object, const char *type)
{
	return object % 8 == 0 && vu_py_is_named(r, vu_py_member(r, object, VU_PY_TYPE), type);
}

static u64 if_future(const struct vu_py_reader *r, u64 object)
{
	u64 type = vu_py_member(r, object, VU_PY_TYPE);

	for (int i = 0; i < MAX_BASES; i++, type = vu_py_member(r, type, TYPE_BASE))
		if (vu_py_is_named(r, type, "_asyncio.Future"))
			return object;
	return 0;
}

static u64 item(const struct vu_py_reader *r, u64 tuple, u64 index)
{
	if (index >= vu_py_member(r, tuple, VU_PY_LENGTH))
		return 0;
	return vu_py_member(r, tuple, (vu_py_minor(&r->py) < 14 ? 24 : 32) + 8 * index);
}

/* Return "self" of a method's frame, which has been opened, if it has one of these names. */
static __always_inline u64 self_of(struct vu_py_reader *r, u64 frame, const char *qualified,
				   u32 class_length)
{
	const u64 code = vu_py_load(r, frame, VU_PY_FRAME_CODE) & ~VU_PY_REFERENCE_TAG;
	const u64 name = vu_peek_heap(r->m->w, code + r->py.offset[VU_PY_CODE_NAME], 8);
	const u32 skipped = r->py.scheme == VU_PY_FRAME_OBJECTS ? class_length + 1 : 0;

	if (likely(vu_py_member(r, name, VU_PY_LENGTH) != __builtin_strlen(qualified) - skipped) ||
	    !vu_py_equals(r, name, qualified + skipped))
		return 0;
	return vu_peek(r->m->w, frame + r->py.extras.locals, 8) & ~VU_PY_REFERENCE_TAG;
}

/* The task that @callback would run, or 0 */
static u64 task_of(const struct vu_py_reader *r, u64 callback)
{
	const u64 first = vu_py_member(r, callback, VU_PY_BODY);

	if (is_a(r, callback, "builtin_function_or_method"))
		return vu_string_is(r->m->w, vu_peek(r->m->w, first, 8), "task_wakeup") ?
			       if_future(r, vu_py_member(r, callback, BOUND_SELF)) :
			       0;
	if (is_a(r, callback, "_asyncio.TaskStepMethWrapper") ||
	    is_a(r, callback, "TaskStepMethWrapper") || is_a(r, callback, "TaskWakeupMethWrapper"))
		return if_future(r, first);
	return 0;
}

static bool is_function(struct vu_py_reader *r, u64 object, const char *name)
{
	return is_a(r, object, "function") &&
	       vu_py_equals(r, vu_py_member(r, object, vu_py_minor(&r->py) < 10 ? 64 : 32), name);
}

/* The future that is completed, or the task that is woken, by a callback of @done; or 0 */
static u64 woken_by(struct vu_py_reader *r, u64 done, u64 callback)
{
	const u64 first = vu_py_member(r, callback, VU_PY_BODY);
	u64 cells;

	/* TaskGroup */
	if (is_a(r, callback, "method") && is_function(r, first, "_on_task_done"))
		return if_future(r, vu_py_attribute(r, vu_py_member(r, callback, BOUND_SELF),
						    "_parent_task"));
	/* wait_for() */
	if (is_a(r, callback, "functools.partial") && is_function(r, first, "_release_waiter"))
		return if_future(r, item(r, vu_py_member(r, callback, PARTIAL_ARGUMENTS), 0));
	/* gather(), shield() and wait() */
	if (!is_function(r, callback, "_done_callback") &&
	    !is_function(r, callback, "_inner_done_callback") &&
	    !is_function(r, callback, "_on_completion"))
		return task_of(r, callback);
	cells = vu_py_member(r, callback, vu_py_minor(&r->py) < 10 ? 48 : 72);
	for (u64 i = 0; i < MAX_CELLS; i++) {
		const u64 future = if_future(r, vu_py_member(r, item(r, cells, i), VU_PY_BODY));

		/* From 3.14 on they also keep the task that is waiting, which is as good. */
		if (future && future != done)
			return future;
	}
	return 0;
}

/* Of several that wait for a future, this gives the first. */
static u64 waiter_of(struct vu_py_reader *r, u64 future)
{
	const u64 list = vu_py_member(r, future, FUTURE_CALLBACKS);
	u64 waiter = woken_by(r, future, vu_py_member(r, future, FUTURE_CALLBACK));

	for (u64 i = 0; !waiter && i < MAX_CALLBACKS && i < vu_py_member(r, list, VU_PY_LENGTH);
	     i++)
		waiter = woken_by(
			r, future,
			item(r, vu_peek(r->m->w, vu_py_member(r, list, LIST_ITEMS) + 8 * i, 8), 0));
	return waiter;
}

/* Return 0 for a future that is no task.  Words that are no pointers are small, or odd. */
static u64 coroutine_of(const struct vu_py_reader *r, u64 task)
{
	if (!is_a(r, task, "_asyncio.Task"))
		return 0;
	for (u64 at = TASK_FIRST; at <= TASK_LAST; at += 8) {
		const u64 word = vu_py_member(r, task, at);

		if (word >> 16 && !(word >> VU_ADDRESS_BITS) && is_a(r, word, "coroutine"))
			return word;
	}
	return 0;
}

/* What a suspended frame awaits is on top of its stack; in 3.15, below one more word. */
static u64 awaited_by(const struct vu_py_reader *r, u64 frame)
{
	struct vu_walk *w = r->m->w;
	const u8 minor = vu_py_minor(&r->py);
	u64 top = vu_peek(w, frame + FRAME_STACK + (minor < 10 ? 8 : 0), 8);

	if (minor == 10)
		top += 8 * vu_peek(w, frame + FRAME_STACK + 16, 4);
	else if (minor > 10 && minor < 14)
		top = frame + r->py.extras.locals + 8UL * (u32)top;
	top = vu_peek(w, top - (minor < 15 ? 8 : 16), 8) & ~VU_PY_REFERENCE_TAG;
	return is_a(r, top, "coroutine") ? top : 0;
}

static noinline void add_coroutines(struct vu_py_reader *r, u64 coroutine)
{
	u64 frames[MAX_COROUTINES];
	u32 nr = 0;

	for (; coroutine && nr < MAX_COROUTINES; coroutine = awaited_by(r, frames[nr++])) {
		frames[nr] = coroutine + r->py.wider + r->py.extras.coroutine_frame;
		if (r->py.scheme == VU_PY_FRAME_OBJECTS)
			frames[nr] = vu_peek(r->m->w, frames[nr], 8);
	}
	r->m->lost |= coroutine != 0;
	while (nr--)
		r->m->lost |= !vu_py_open_frame(r, frames[nr]) || !vu_py_add_frame(r, frames[nr]);
}

/* If @frame is the one in which asyncio's loop runs a task, add those that wait for that. */
void vu_py_add_awaiters(struct vu_py_reader *r, u64 frame)
{
	const u64 handle = self_of(r, frame, "Handle._run", sizeof("Handle") - 1);
	u64 future;

	if (likely(!handle) || !is_a(r, handle, "Handle"))
		return;
	future = task_of(r, vu_py_member(r, handle, HANDLE_CALLBACK));
	for (int i = 0; future && !r->m->full; i++) {
		future = waiter_of(r, future);
		if (future && i == MAX_WAITERS) {
			r->m->lost = true;
			break;
		}
		add_coroutines(r, coroutine_of(r, future));
	}
}

/* The name that threading makes up is "Thread-" and a number.  That would only split profiles. */
static bool is_made_up(struct vu_walk *w, u64 data, u64 length, u32 width)
{
	const u64 start = length >= 8 && width == 1 ? vu_peek(w, data, 8) : 0;

	return start << 8 == 0x2d64616572685400 && (u8)((start >> 56) - '0') < 10;
}

/* If @frame is the one in which a threading.Thread begins, add a frame that has its name. */
void vu_py_add_thread_name(struct vu_py_reader *r, u64 frame)
{
	const u64 thread = self_of(r, frame, "Thread._bootstrap", sizeof("Thread") - 1);
	struct vu_merge *m = r->m;
	u64 data, length;
	u32 width;
	u16 name;

	if (!thread)
		return;
	data = vu_py_characters(r, vu_py_attribute(r, thread, "_name"), &length, &width);
	if (!data || is_made_up(m->w, data, length, width))
		return;
	vu_text_begin(m);
	vu_text_literal(m, "[thread ");
	vu_text_characters(m, data, length, width);
	vu_text_literal(m, "]");
	name = vu_text_end(m, 0);
	vu_merge_frame(m, name, vu_merge_literal(m, "[internal]"), 0);
}
