/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Read the frames of CPython.
 *
 * cpython.c finds the thread's state, and calls.c follows its frames and places them.
 * objects.c reads one frame, and other objects, and known.c knows a frame again.
 * context.c adds what is on no stack.
 *
 * Only the sampled thread changes its own frames, and they keep their code and
 * names alive, so the GIL does not matter.  The list of threads can change
 * under a walk, and a frame can be caught in the instructions that link it.
 */
#ifndef VU_PY_READER_H
#define VU_PY_READER_H

#include "runtimes/cpython/cpython.h"
#include "runtimes/merge.h"

#define VU_PY_LANGUAGE ('p' | 'y' << 8)

/* What all the versions have in common; see vu_py_member(). */
#define VU_PY_TYPE 8
#define VU_PY_BODY 16
#define VU_PY_LENGTH 16
#define VU_PY_BYTES_DATA 32
#define VU_PY_STRING_STATE 32
#define VU_PY_COMPACT BIT(5)
#define VU_PY_ASCII BIT(6)
#define VU_PY_REFERENCE_TAG 3UL
/* Of an ASCII string, in a build with the GIL */
#define VU_PY_MAX_HEADER 48

/* With this owner or a higher one, a frame runs no code, and is on the C stack. */
#define VU_PY_OWNER_ENTRY 3

/**
 * struct vu_py_reader - one walk's view of one CPython
 * @m: the merge
 * @py: the CPython
 * @file: the last string that known.c has taken for the name of a file, or 0
 * @file_hash: its hash
 * @frame_size: how much of a frame is read
 * @code_size: likewise of a code object
 * @calls: how many calls of the evaluation loop have been accounted for
 * @may_know: frames may be kept and known again
 * @past_native: a call is further out than the native frames reach
 * @is_switching: the list lacks entries, which are to be looked for on the stack
 * @has_learnt: @py has a type that the cache lacks
 */
struct vu_py_reader {
	struct vu_merge *m;
	struct vu_cpython py;
	u64 file;
	u64 file_hash;
	u32 frame_size;
	u32 code_size;
	u32 calls;
	bool may_know;
	bool past_native;
	bool is_switching;
	bool has_learnt;
};

/* From a frame or a code object that has been checked */
static __always_inline u64 vu_py_load(const struct vu_py_reader *r, u64 object,
				      enum vu_py_field field)
{
	return vu_load(object + r->py.offset[field], 8);
}

/* A word of an object that has not been checked, by its offset in a build with the GIL */
static inline u64 vu_py_member(const struct vu_py_reader *r, u64 object, u64 offset)
{
	return object ? vu_peek_heap(r->m->w, object + r->py.wider + offset, 8) : 0;
}

static inline bool vu_py_follow(struct vu_py_reader *r, u64 object, enum vu_py_field field,
				u64 *value)
{
	return vu_merge_follow(r->m) && vu_read_heap(r->m->w, object + r->py.offset[field], value);
}

static inline bool vu_py_open_frame(struct vu_py_reader *r, u64 frame)
{
	return vu_merge_follow(r->m) && vu_can_read_heap(r->m->w, frame, r->frame_size);
}

static __always_inline bool vu_py_is_entry(const struct vu_py_reader *r, u64 frame)
{
	return vu_load(frame + r->py.offset[VU_PY_FRAME_OWNER], 1) >= VU_PY_OWNER_ENTRY;
}

/* Get the code of @frame, and return a key for its place in that. */
static __always_inline u64 vu_py_place(const struct vu_py_reader *r, u64 frame, u64 *code)
{
	*code = vu_py_load(r, frame, VU_PY_FRAME_CODE) & ~VU_PY_REFERENCE_TAG;
	return (*code * VU_HASH_FACTOR + vu_py_load(r, frame, VU_PY_FRAME_INSTRUCTION)) * 2 + 1;
}

/* known.c */
u64 vu_py_add_recursion(struct vu_py_reader *r, u64 frame, u64 end);
u64 vu_py_add_familiar(struct vu_py_reader *r, u64 frame, u64 end);
bool vu_py_add_new_frame(struct vu_py_reader *r, u64 frame, u64 code, u64 place);
void vu_py_keep_frame(struct vu_py_reader *r, u64 code, u64 place, u32 used);

/* objects.c */
bool vu_py_read_frame(struct vu_py_reader *r, u64 frame, u64 code, u64 place);
bool vu_py_is_named(const struct vu_py_reader *r, u64 type, const char *name);
u64 vu_py_characters(struct vu_py_reader *r, u64 string, u64 *length, u32 *width);
bool vu_py_equals(struct vu_py_reader *r, u64 string, const char *text);
u64 vu_py_attribute(struct vu_py_reader *r, u64 object, const char *name);

/* Add @frame, which has been opened; false if it is none. */
static __always_inline bool vu_py_add_frame(struct vu_py_reader *r, u64 frame)
{
	u64 code;
	const u64 place = vu_py_place(r, frame, &code);

	return vu_merge_repeat(r->m, place) || vu_py_add_new_frame(r, frame, code, place);
}

/* context.c */
void vu_py_add_awaiters(struct vu_py_reader *r, u64 frame);
void vu_py_add_thread_name(struct vu_py_reader *r, u64 frame);

/* calls.c */
bool vu_py_add_thread(struct vu_py_reader *r, u64 thread);

#endif /* VU_PY_READER_H */
