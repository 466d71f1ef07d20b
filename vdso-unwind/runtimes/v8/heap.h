/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The objects that tell what a frame of V8's is executing.
 *
 * frames.c finds a frame's function, positions.c where in its script it is, and through
 * which inlined calls, lines.c the line of that, and names.c the texts.  A collector may
 * be moving any object, so each is checked by its type.
 */
#ifndef VU_V8_HEAP_H
#define VU_V8_HEAP_H

#include "runtimes/known.h"
#include "runtimes/v8/v8.h"

#define VU_V8_MAX_BYTECODES 212

/* Where every array has its length and its elements */
#define VU_V8_LENGTH 8
#define VU_V8_ELEMENTS 16

#define VU_V8_CODE_START 40
#define VU_V8_STRING_LENGTH 12
#define VU_V8_SCRIPT_SOURCE 8
#define VU_V8_SCRIPT_ID 64

#define VU_V8_NO_POSITION 0xffffffffU

/**
 * struct vu_v8_release - what differs between versions; each u8 without a remark is an offset
 * @version: the first two numbers
 * @function_shared: of a JSFunction's SharedFunctionInfo
 * @shared_name: of that one's name or ScopeInfo
 * @shared_script: of its Script
 * @scope_flags: of a ScopeInfo's flags
 * @scope_position: of its start in the script, or 0 if that follows the names
 * @module_scope: the type of scope that has one more word before its names, or 0xff
 * @bytecode_positions: of a BytecodeArray's table of positions
 * @bytecode_start: of its first bytecode
 * @stream_header: the size of what an InstructionStream has before its code
 * @code_data: of a Code's deoptimisation data; its table of positions follows
 * @code_flags: of its flags
 * @code_size: of the size of its instructions
 * @baseline: the kind of Code that Sparkplug makes; the optimising compilers' are higher
 * @literals: the index, in deoptimisation data, of the array that has inlined functions
 * @serial: that of the number of the compilation; the function and the inlined calls follow
 * @safepoints: of the length in Maglev's table of safepoints
 * @exit_mode: the kind of relocation that has a position, or 0 if there is no Maglev
 * @sizes: the size of each bytecode, as a digit
 * @scalable: how many of its operands a prefix widens
 */
struct vu_v8_release {
	u16 version;
	u8 function_shared;
	u8 shared_name;
	u8 shared_script;
	u8 scope_flags;
	u8 scope_position;
	u8 module_scope;
	u8 bytecode_positions;
	u8 bytecode_start;
	u8 stream_header;
	u8 code_data;
	u8 code_flags;
	u8 code_size;
	u8 baseline;
	u8 literals;
	u8 serial;
	u8 safepoints;
	u8 exit_mode;
	char sizes[VU_V8_MAX_BYTECODES];
	char scalable[VU_V8_MAX_BYTECODES];
};

/**
 * struct vu_v8_reader - the frames of one walk
 * @m: the merge
 * @w: its walk
 * @v8: the engine
 * @release: its layout
 * @to_count: how many more bytes of scripts may be searched for the ends of lines
 * @is_miscounted: some text before the line that is being looked for could not be counted
 * @lacks_lines: a line has not been found, which a later walk may find
 * @empty: the last object that was found to be no table of positions, or an empty one
 * @script: the last Script whose key was asked for
 * @script_key: stands for that script in memos
 */
struct vu_v8_reader {
	struct vu_merge *m;
	struct vu_walk *w;
	struct vu_v8 v8;
	const struct vu_v8_release *release;
	s64 to_count;
	bool is_miscounted;
	bool lacks_lines;
	u64 empty;
	u64 script;
	u64 script_key;
};

/**
 * struct vu_v8_function - a SharedFunctionInfo
 * @shared: its address
 * @script: that of its Script, or 0 for a builtin
 * @name: its name or ScopeInfo, tagged
 * @inferred: the name that was made up from an assignment, tagged, or 0
 * @start: its position in the script
 */
struct vu_v8_function {
	u64 shared;
	u64 script;
	u64 name;
	u64 inferred;
	u32 start;
};

/* Characters of 1 or 2 bytes; the width is 0 for what is no string in one piece. */
struct vu_v8_string {
	u64 start;
	u32 length;
	u32 width;
};

/* A place in a script, and 1 plus the number of the inlined call that it is in, or 0 */
struct vu_v8_position {
	u32 offset;
	u32 inlining;
};

/**
 * struct vu_v8_memos - what takes long to work out; an entry is a check and a value
 * @blocks: how many lines a script has before each block, and in the eight parts of the one before
 * @answers: the line of a position, and the position of an instruction
 */
struct vu_v8_memos {
	struct vu_v8_block {
		u64 before;
		u64 parts;
	} blocks[896];
	u64 answers[2048];
};

static inline u64 *vu_v8_answer(const struct vu_v8_reader *r, u64 key)
{
	struct vu_v8_memos *memos = VU_SPACE(r->w, v8, struct vu_v8_memos);

	return &memos->answers[(u32)key >> 16 & (ARRAY_SIZE(memos->answers) - 1)];
}

static inline bool vu_v8_recall(const u64 *entry, u64 key, u32 *value)
{
	const u64 kept = READ_ONCE(*entry);

	*value = kept;
	return kept >> 32 == (key >> 32 | 1);
}

/* After a read has failed for want of fuel, or by a fault, an answer may be wrong. */
static inline void vu_v8_note(const struct vu_v8_reader *r, u64 *entry, u64 key, u32 value)
{
	if (r->w->fuel >= 0)
		WRITE_ONCE(*entry, (key >> 32 | 1) << 32 | value);
}

static inline u64 vu_v8_field(const struct vu_v8_reader *r, u64 object, u64 offset)
{
	return vu_peek_heap(r->w, object + offset, 8);
}

static inline u32 vu_v8_number(const struct vu_v8_reader *r, u64 object, u64 offset)
{
	return vu_peek_heap(r->w, object + offset + 4, 4);
}

/* The length of an array of bytes.  "undefined" has a floating-point number in its place. */
static inline u32 vu_v8_nr_bytes(const struct vu_v8_reader *r, u64 array)
{
	const u64 length = vu_v8_field(r, array, VU_V8_LENGTH);

	return (u32)length || length >> 60 ? 0 : length >> 32;
}

/* Is @tagged no array of bytes, or one with none? */
static inline bool vu_v8_is_empty(struct vu_v8_reader *r, u64 tagged)
{
	if (tagged != r->empty && tagged % 2 && vu_v8_nr_bytes(r, tagged & ~3UL))
		return false;
	r->empty = tagged;
	return true;
}

/* Which compiler has made @code?  0 stands for none. */
static inline u32 vu_v8_kind(const struct vu_v8_reader *r, u64 code)
{
	return code ? vu_peek_heap(r->w, code + r->release->code_flags, 1) % 16 : 0;
}

/* releases.c */
const struct vu_v8_release *vu_v8_release(const struct vu_v8 *v8);

/* names.c */
u64 vu_v8_object(const struct vu_v8_reader *r, u64 tagged, u32 *type);
u64 vu_v8_cast(const struct vu_v8_reader *r, u64 tagged, enum vu_v8_type type);
struct vu_v8_string vu_v8_string(const struct vu_v8_reader *r, u64 tagged);
bool vu_v8_function(const struct vu_v8_reader *r, u64 shared, struct vu_v8_function *function);
bool vu_v8_add(struct vu_v8_reader *r, const struct vu_v8_function *function, u32 position);

/* lines.c */
void vu_v8_open_script(struct vu_v8_reader *r, u64 script);
u32 vu_v8_line(struct vu_v8_reader *r, u64 script, u32 position);

static inline u64 vu_v8_script_key(struct vu_v8_reader *r, u64 script)
{
	if (script != r->script)
		vu_v8_open_script(r, script);
	return r->script_key;
}

/* maglev.c */
struct vu_v8_position vu_maglev_position(const struct vu_v8_reader *r, u64 code, u32 offset,
					 bool interrupted);

/* positions.c */
u64 vu_v8_find_code(const struct vu_v8_reader *r, u64 pc, u64 *start);
u32 vu_v8_interpreted_position(struct vu_v8_reader *r, const struct vu_v8_function *function,
			       u64 bytecodes, u64 offset);
u32 vu_v8_baseline_position(struct vu_v8_reader *r, const struct vu_v8_function *function,
			    u64 bytecodes, u64 code, u32 offset);
bool vu_v8_add_optimised(struct vu_v8_reader *r, u64 code, u32 offset, bool interrupted);

#endif /* VU_V8_HEAP_H */
