// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The functions that V8's native frames are executing. */
#include "runtimes/v8/heap.h"

#define LANGUAGE 0x736a /* "js" */

/* How many bytes of scripts one walk may search for the ends of lines */
#define MAX_COUNTED (1L << 20)

/* From a frame's link.  One that is not a function's has an even marker in place of a context. */
#define FRAME_CONTEXT (-8)
#define FRAME_FUNCTION (-16)
#define FRAME_BYTECODES (-32)
#define FRAME_OFFSET (-40)
#define EXIT_FRAME_FUNCTION 24

/* From a SharedFunctionInfo's script to its number in that */
#define SCRIPT_TO_LITERAL 20

/**
 * struct frame - one native frame
 * @is_live: it is the innermost that has a link, so its bytecode's handler runs without one
 * @offset: of its instruction in @code
 * @link: where its link is, if it has one
 * @size: the bytes that it has below that, or less than 0; slot() may load them
 * @code: its Code, or 0 for a builtin
 * @kind: the vu_v8_kind() of that
 */
struct frame {
	bool is_live;
	u32 offset;
	u64 link;
	s64 size;
	u64 code;
	u32 kind;
};

/* A word of a frame, or 0 if that has not grown so far */
static __always_inline u64 slot(const struct frame *frame, int offset)
{
	return frame->size >= -offset ? vu_load(frame->link + offset, 8) : 0;
}

static __always_inline u64 bytecode_offset(const struct vu_v8_reader *r, const struct frame *frame)
{
	const u64 offset = slot(frame, FRAME_OFFSET);

	if ((u32)offset)
		return VU_V8_NO_POSITION;
	return frame->is_live ? vu_v8_live_offset(r->m->regs, slot(frame, FRAME_BYTECODES)) :
				offset >> 32;
}

static __always_inline bool is_baseline(const struct vu_v8_reader *r, const struct frame *frame)
{
	return frame->kind == r->release->baseline;
}

static u32 position_in(struct vu_v8_reader *r, const struct frame *frame,
		       const struct vu_v8_function *function)
{
	const u64 tagged = slot(frame, FRAME_BYTECODES);
	const u64 bytecodes = function->script ? vu_v8_cast(r, tagged, VU_V8_BYTECODE) : 0;

	if (!bytecodes)
		return VU_V8_NO_POSITION;
	if (is_baseline(r, frame))
		return vu_v8_baseline_position(r, function, bytecodes, frame->code, frame->offset);
	return vu_v8_interpreted_position(r, function, bytecodes, bytecode_offset(r, frame));
}

/* The id of the function @shared, or 0.  A script numbers its functions. */
static __always_inline u64 function_id(struct vu_v8_reader *r, u64 shared)
{
	const u64 at = shared - 1 + r->release->shared_script;
	u64 script, length;

	if (!vu_can_read_heap(r->w, at, SCRIPT_TO_LITERAL + 4))
		return 0;
	script = vu_load(at, 8) - 1;
	if (!vu_can_read_heap(r->w, script, VU_V8_SCRIPT_ID + 8))
		return 0;
	/* These are what vu_v8_open_script() goes by. */
	length = vu_peek_heap(
		r->w, vu_load(script + VU_V8_SCRIPT_SOURCE, 8) - 1 + VU_V8_STRING_LENGTH, 4);
	return vu_hash_pair((shared * VU_HASH_FACTOR + script) * VU_HASH_FACTOR, length,
			    vu_load(script + VU_V8_SCRIPT_ID, 8) +
				    vu_load(at + SCRIPT_TO_LITERAL, 4));
}

/*
 * The id of a frame that runs the bytecode of @shared, or its baseline code; or 0.
 * Until a function has positions, all its frames have one line.  Without @looks at
 * those, this is quicker, but may give an id that no frame has.
 */
static __always_inline u64 id_of(struct vu_v8_reader *r, const struct frame *frame, u64 shared,
				 const bool looks)
{
	const u64 bytecodes = slot(frame, FRAME_BYTECODES);
	u64 function, positions;

	if (!r->m->token || shared % 8 != 1 || bytecodes % 8 != 1)
		return 0;
	function = function_id(r, shared);
	if (!function)
		return 0;
	positions = vu_v8_field(r, bytecodes - 1, r->release->bytecode_positions);
	if (looks ? vu_v8_is_empty(r, positions) : positions == r->empty)
		return function;
	return vu_hash_pair(function, positions, frame->code) +
	       (is_baseline(r, frame) ? frame->offset : bytecode_offset(r, frame));
}

static noinline bool add_new_function(struct vu_v8_reader *r, const struct frame *frame, u64 tagged,
				      u64 id)
{
	const u32 first = r->m->now.words;
	struct vu_v8_function function;
	u32 type;
	const u64 object = vu_v8_object(r, tagged, &type);

	if (!vu_v8_function(r, vu_v8_field(r, object, r->release->function_shared), &function) ||
	    !vu_v8_add(r, &function, position_in(r, frame, &function)))
		return false;
	/* The id may have been made of another script, or of something that stands for it. */
	if (id && function.script && !r->lacks_lines &&
	    vu_v8_field(r, function.shared, r->release->shared_script) == function.script + 1 &&
	    id == id_of(r, frame, function.shared + 1, true))
		vu_known_keep(r->m, id, first);
	return true;
}

static noinline bool add_otherwise(struct vu_v8_reader *r, struct frame frame, u64 shared)
{
	const u64 id = id_of(r, &frame, shared, true);

	return (id && vu_known_add(r->m, id)) ||
	       add_new_function(r, &frame, slot(&frame, FRAME_FUNCTION), id);
}

static __always_inline bool add_function(struct vu_v8_reader *r, const struct frame *frame)
{
	const u64 tagged = slot(frame, FRAME_FUNCTION);
	const u64 shared =
		tagged % 8 == 1 ? vu_v8_field(r, tagged - 1, r->release->function_shared) : 0;
	const u64 id = id_of(r, frame, shared, false);

	return (id && vu_known_add(r->m, id)) || add_otherwise(r, *frame, shared);
}

/* In a recursion, the same function calls from the same place again.  Compiled code's is @pc. */
static __always_inline u64 repeat_key(const struct frame *frame, u64 pc, bool is_builtin)
{
	if (frame->is_live || frame->size < -FRAME_FUNCTION)
		return 0;
	return vu_hash_pair(pc * VU_HASH_FACTOR, is_builtin ? slot(frame, FRAME_OFFSET) : 0,
			    slot(frame, FRAME_FUNCTION));
}

static noinline bool add_exit(struct vu_v8_reader *r, struct frame frame)
{
	return add_new_function(r, &frame, vu_v8_field(r, frame.link, EXIT_FRAME_FUNCTION), 0);
}

/* Add frame number @number, of which @frame has what the stack pointers tell. */
static __always_inline bool add_frame(struct vu_v8_reader *r, struct frame frame, u32 number,
				      u64 copy)
{
	const u64 pc = vu_frame_pc(r->w->frames[number], !number);
	const bool is_builtin = pc - copy < r->v8.size || pc - r->v8.builtins < r->v8.size;
	u64 context, key, start;

	if (frame.size > 0 && !vu_can_read_heap(r->w, frame.link - frame.size, frame.size))
		return false;
	context = slot(&frame, FRAME_CONTEXT);
	if (context == r->v8.builtin_exit && is_builtin && frame.size >= 0)
		return add_exit(r, frame);
	if (context % 2 == 0 && (is_builtin || context))
		return true;
	key = repeat_key(&frame, pc, is_builtin);
	if (key && vu_merge_repeat(r->m, key))
		return true;
	if (!is_builtin) {
		frame.code = vu_v8_find_code(r, pc, &start);
		frame.kind = vu_v8_kind(r, frame.code);
		frame.offset = pc - start;
	}
	/* Optimised code knows its function, even where it has no frame. */
	if (frame.kind > r->release->baseline) {
		if (!vu_v8_add_optimised(r, frame.code, frame.offset, !number))
			return false;
	} else if (frame.size >= -FRAME_FUNCTION && context % 2) {
		if ((!is_builtin && !frame.code) || !add_function(r, &frame))
			return false;
	}
	/* Other code may be a copy of the interpreter's entry. */
	if (key && (is_builtin || frame.kind >= r->release->baseline))
		vu_merge_note(r->m, key);
	return true;
}

static noinline bool add_unusual(struct vu_v8_reader *r, u32 number, u64 copy)
{
	const u64 *sp = r->w->stack_pointers, link = sp[number + 1] - 16;
	const s64 size = (s64)(link - sp[number]);
	const struct frame frame = { !number || (number == 1 && sp[1] == sp[0] + 8), .link = link,
				     .size = size > -FRAME_OFFSET ? -FRAME_OFFSET : size };

	return add_frame(r, frame, number, copy);
}

/* Add the frames from number @first, short of @end.  Nearly all are whole, and have called. */
static noinline bool add_run(struct vu_v8_reader *r, u32 first, u32 end, u64 copy)
{
	const u64 *sp = r->w->stack_pointers;

	for (u64 i = first; i < end; i++) {
		const struct frame whole = { .link = sp[i + 1] - 16, .size = -FRAME_OFFSET };
		const bool is_usual = i > 1 && (s64)(whole.link - sp[i]) >= whole.size;

		if (!(is_usual ? add_frame(r, whole, i, copy) : add_unusual(r, i, copy)) ||
		    !vu_merge_place_at(r->m, i))
			return false;
	}
	return true;
}

bool vu_v8_frames(struct vu_merge *m, const struct vu_runtime *rt)
{
	struct vu_v8_reader r = { .m = m, .w = m->w, .to_count = MAX_COUNTED };
	const u32 nr = vu_merge_nr_native(m);
	struct vu_carried run;

	if (!vu_v8_describe(m->w, rt, &r.v8))
		return true;
	r.release = vu_v8_release(&r.v8);
	if (!r.release) {
		vu_merge_unsupported(m, LANGUAGE, r.v8.version);
		return true;
	}
	vu_merge_begin(m, LANGUAGE);
	/* The last frame of a run is the builtin through which C++ has called. */
	while (vu_merge_carried(m, rt, &run))
		if (!add_run(&r, run.word >> 48, run.frame < nr ? run.frame : nr - 1,
			     run.word & (BIT(48) - 1)))
			return false;
	return true;
}
