/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Where the versions of CPython keep what a walk reads. */
#ifndef VU_CPYTHON_H
#define VU_CPYTHON_H

#include "runtimes/runtime.h"

/* The members whose offsets differ between versions, each after its structure */
enum vu_py_field {
	VU_PY_RUNTIME_INTERPRETERS,
	VU_PY_INTERPRETER_NEXT,
	VU_PY_INTERPRETER_THREADS,
	VU_PY_THREAD_NEXT,
	VU_PY_THREAD_ID,
	VU_PY_THREAD_FRAME, /* the innermost frame, or the _PyCFrame that points to it */
	VU_PY_FRAME_PREVIOUS,
	VU_PY_FRAME_CODE,
	VU_PY_FRAME_INSTRUCTION,
	VU_PY_FRAME_OWNER, /* or before 3.11, the state */
	VU_PY_CODE_FILE,
	VU_PY_CODE_NAME,
	VU_PY_CODE_LINES,
	VU_PY_CODE_FIRST_LINE,
	VU_PY_CODE_INSTRUCTIONS, /* or before 3.11, a pointer to their bytes */
	VU_PY_ASCII_DATA,
	VU_PY_NR_FIELDS,
};

/* How the frames of one call of the evaluation loop are told from the next call's */
enum vu_py_scheme {
	VU_PY_UNSUPPORTED,
	VU_PY_FRAME_OBJECTS, /* each frame that is executing has a call of its own */
	VU_PY_CFRAMES, /* each call has a _PyCFrame on its stack, with its innermost frame */
	VU_PY_CFRAME_AND_ENTRIES, /* the innermost of those leads to frames like the following */
	VU_PY_ENTRIES, /* each call puts a frame that is on its own stack into the list */
};

/**
 * struct vu_py_extras - offsets that only the names of threads and of tasks' callers need
 * @locals: of a frame's variables
 * @coroutine_frame: of a coroutine's frame, or before 3.11 of a pointer to it
 * @cached_keys: of the keys that a class's instances share
 */
struct vu_py_extras {
	u16 locals;
	u16 coroutine_frame;
	u16 cached_keys;
};

enum vu_py_type { VU_PY_CODE, VU_PY_STRING, VU_PY_BYTES, VU_PY_NR_TYPES };

/**
 * struct vu_cpython - one loaded CPython
 * @runtime: the address of _PyRuntime
 * @loop: the evaluation loop
 * @cold: the part of it that the compiler has put aside, if that has been looked for
 * @types: the addresses of the types, as far as they have been met
 * @version: the major, minor and micro version, a byte each
 * @scheme: enum vu_py_scheme
 * @wider: by how many bytes the header of each object is longer, in a free-threaded build
 * @offset: by enum vu_py_field
 * @extras: more offsets, without @wider
 * @unused: pads this to whole words
 */
struct vu_cpython {
	u64 runtime;
	struct vu_extent loop;
	struct vu_extent cold;
	u64 types[VU_PY_NR_TYPES];
	u32 version;
	u16 scheme;
	u16 wider;
	u16 offset[VU_PY_NR_FIELDS];
	struct vu_py_extras extras;
	u16 unused;
};

static inline u8 vu_py_minor(const struct vu_cpython *py)
{
	return py->version >> 8;
}

#define VU_PY_THREAD_BITS 8
#define VU_PY_LINE_BITS 8

/**
 * struct vu_cpython_space - its part of the cache
 * @threads: by thread pointer, where an interpreter may have that thread's state
 * @lines: lines, each with how many bytes of a table led to it; see vu_cpython_line()
 */
struct vu_cpython_space {
	u64 threads[BIT(VU_PY_THREAD_BITS)];
	struct vu_cached_line {
		u64 check;
		u32 line;
		u32 size;
	} lines[BIT(VU_PY_LINE_BITS)];
};

#define VU_PY_SPACE(w) VU_SPACE(w, cpython, struct vu_cpython_space)

bool vu_cpython_describe(struct vu_walk *w, const struct vu_runtime *rt, struct vu_cpython *py);
u32 vu_cpython_line(struct vu_walk *w, struct vu_cursor table, u32 first_line, u32 instruction,
		    u32 *used);
u32 vu_cpython_old_line(struct vu_cursor table, u32 line, u32 offset, bool has_ranges);

#endif /* VU_CPYTHON_H */
