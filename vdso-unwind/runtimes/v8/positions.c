// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * From an instruction or a bytecode to a position in a script.
 *
 * Bytecode gets a table of positions only once it is optimised or is in a backtrace.
 * TurboFan's code has one because node asks for that, for the sake of its own profiler.
 */
#include "runtimes/v8/heap.h"

#define CODE_ALIGNMENT 32
#define MAX_CODE_SIZE (1UL << 20)
#define STREAM_CODE 8

#define INLINED_CALL_SIZE 16
#define INLINED_CALL_FUNCTION 8
#define MAX_INLINING 256

/* These two bytecodes widen the next, and so do the two that a debugger puts in their place. */
#define NR_PREFIXES 4

static bool may_be_pointer(u64 word)
{
	return word % 8 == 1 && word >> VU_ADDRESS_BITS == 0 && word >> 16;
}

/* The Code whose instructions are at @start and include @pc, or 0 */
static u64 code_at(const struct vu_v8_reader *r, u64 start, u64 pc)
{
	const u64 stream = start - r->release->stream_header;
	u64 code = vu_v8_field(r, stream, STREAM_CODE);

	if (!may_be_pointer(code) || !may_be_pointer(vu_v8_field(r, stream, 0)))
		return 0;
	code = vu_v8_cast(r, code, VU_V8_CODE);
	if (!code || vu_v8_field(r, code, VU_V8_CODE_START) != start)
		return 0;
	return pc - start < vu_peek_heap(r->w, code + r->release->code_size, 4) ? code : 0;
}

/* A function's own pointer to its code may be to another tier, so look back for a header. */
u64 vu_v8_find_code(const struct vu_v8_reader *r, u64 pc, u64 *start)
{
	const u64 first = pc & -CODE_ALIGNMENT, key = vu_mix(1, first / 256);
	const u64 header = r->release->stream_header;
	u64 code;
	u32 low;

	*start = first;
	if (vu_v8_recall(vu_v8_answer(r, key), key, &low)) {
		*start = first - (u32)(first - low);
		code = first - *start < MAX_CODE_SIZE ? code_at(r, *start, pc) : 0;
		if (code)
			return code;
	}
	for (u64 at = first; first - at < MAX_CODE_SIZE && vu_spend(r->w) &&
			     vu_can_read_heap(r->w, at - CODE_ALIGNMENT, CODE_ALIGNMENT);
	     at -= CODE_ALIGNMENT) {
		code = may_be_pointer(vu_load(at - header, 8)) ? code_at(r, at, pc) : 0;
		if (code) {
			*start = at;
			vu_v8_note(r, vu_v8_answer(r, key), key, at);
			return code;
		}
	}
	return 0;
}

/* The bytes of an array, which are read one at a time because it can span many mappings */
struct bytes {
	struct vu_cursor c;
	u64 end;
};

static struct bytes bytes_of(const struct vu_v8_reader *r, u64 tagged)
{
	u32 type;
	const u64 array = vu_v8_object(r, tagged, &type);

	return (struct bytes){ vu_cursor_at(array + VU_V8_ELEMENTS),
			       array + VU_V8_ELEMENTS + (array ? vu_v8_nr_bytes(r, array) : 0) };
}

static __always_inline bool has_more(const struct vu_v8_reader *r, const struct bytes *b)
{
	return b->c.pos < b->end && !b->c.bad && vu_spend(r->w);
}

static __always_inline u64 get_unsigned(const struct vu_v8_reader *r, struct bytes *b)
{
	u64 value = vu_get_onward(r->w, &b->c), byte = value;

	for (int shift = 7; unlikely(byte >= 0x80) && shift < 64; shift += 7) {
		byte = vu_get_onward(r->w, &b->c);
		/* This also takes off the bit that announced the byte. */
		value += (byte - 1) << shift;
	}
	return value;
}

static __always_inline u64 get_signed(const struct vu_v8_reader *r, struct bytes *b)
{
	const u64 folded = get_unsigned(r, b);

	return folded >> 1 ^ -(folded & 1);
}

/* Both parts are stored plus 1.  The lowest bit marks a position in V8's own source. */
static struct vu_v8_position unpack(u64 bits)
{
	return (struct vu_v8_position){ bits & 1 ? VU_V8_NO_POSITION :
						   (bits >> 1 & (BIT(30) - 1)) - 1,
					bits >> 31 & 0xffff };
}

/* The position of the last entry that is not after @offset */
static struct vu_v8_position look_up(const struct vu_v8_reader *r, u64 table, u32 offset)
{
	struct bytes b = bytes_of(r, table);
	u64 at = -1, bits = 0;

	while (has_more(r, &b)) {
		/* The sign tells a statement from an expression. */
		at += get_unsigned(r, &b) >> 1;
		if ((s64)at > offset)
			break;
		bits += get_signed(r, &b);
	}
	return unpack(b.c.bad || r->w->fuel < 0 ? 0 : bits);
}

static u64 key_in(struct vu_v8_reader *r, const struct vu_v8_function *function, u64 what,
		  u32 offset)
{
	return vu_mix(vu_mix(vu_mix(vu_v8_script_key(r, function->script), what), function->start),
		      offset);
}

static u32 remember(const struct vu_v8_reader *r, u64 key, u32 position)
{
	if (position != VU_V8_NO_POSITION)
		vu_v8_note(r, vu_v8_answer(r, key), key, position);
	return position;
}

static u64 positions_of(const struct vu_v8_reader *r, u64 bytecodes)
{
	return vu_v8_field(r, bytecodes, r->release->bytecode_positions);
}

/* @offset is from the tagged address of @bytecodes. */
u32 vu_v8_interpreted_position(struct vu_v8_reader *r, const struct vu_v8_function *function,
			       u64 bytecodes, u64 offset)
{
	const u64 key = key_in(r, function, 1, offset);
	u32 position;

	offset -= r->release->bytecode_start - 1;
	/* A function that has been compiled again has no positions, whatever is remembered. */
	if (offset >= vu_v8_number(r, bytecodes, VU_V8_LENGTH) ||
	    vu_v8_is_empty(r, positions_of(r, bytecodes)))
		return VU_V8_NO_POSITION;
	if (vu_v8_recall(vu_v8_answer(r, key), key, &position))
		return position;
	return remember(r, key, look_up(r, positions_of(r, bytecodes), offset).offset);
}

/* Return 0 for what is no bytecode. */
static u32 bytecode_size(const struct vu_v8_reader *r, u64 addr)
{
	const u8 first = vu_peek_heap(r->w, addr, 1);
	const u8 code = first < NR_PREFIXES ? vu_peek_heap(r->w, addr + 1, 1) : first;

	if (code >= VU_V8_MAX_BYTECODES || !r->release->sizes[code])
		return 0;
	return r->release->sizes[code] - '0' +
	       (first < NR_PREFIXES ? 1 + (r->release->scalable[code] - '0') * (first % 2 ? 3 : 1) :
				      0);
}

/* Baseline code has a table with the size of its prologue, and then of the code of each bytecode. */
u32 vu_v8_baseline_position(struct vu_v8_reader *r, const struct vu_v8_function *function,
			    u64 bytecodes, u64 code, u32 offset)
{
	const u64 key = key_in(r, function, code, offset), table = positions_of(r, bytecodes);
	u32 position, index = 0, size = 0;
	struct bytes b;

	if (vu_v8_is_empty(r, table))
		return VU_V8_NO_POSITION;
	if (vu_v8_recall(vu_v8_answer(r, key), key, &position))
		return position;
	b = bytes_of(r, vu_v8_field(r, code, r->release->code_data + 8));
	for (u64 end = get_unsigned(r, &b); end <= offset; end += get_unsigned(r, &b)) {
		index += size;
		size = bytecode_size(r, bytecodes + r->release->bytecode_start + index);
		if (!size || !has_more(r, &b))
			return VU_V8_NO_POSITION;
	}
	return size ? remember(r, key, look_up(r, table, index).offset) : VU_V8_NO_POSITION;
}

/* Element number @index of the array that @tagged points to, or 0 */
static u64 element(const struct vu_v8_reader *r, u64 tagged, u32 index)
{
	u32 type;
	const u64 array = vu_v8_object(r, tagged, &type);

	if (!array || index >= vu_v8_number(r, array, VU_V8_LENGTH))
		return 0;
	return vu_v8_field(r, array, VU_V8_ELEMENTS + 8UL * index);
}

static struct vu_v8_position optimised_position(const struct vu_v8_reader *r, u64 code, u64 key,
						u32 offset, bool interrupted)
{
	const u64 other_key = vu_mix(key, 1);
	struct vu_v8_position position;

	if (vu_v8_recall(vu_v8_answer(r, key), key, &position.offset) &&
	    vu_v8_recall(vu_v8_answer(r, other_key), other_key, &position.inlining))
		return position;
	position = look_up(r, vu_v8_field(r, code, r->release->code_data + 8), offset);
	if (position.offset == VU_V8_NO_POSITION && r->release->exit_mode &&
	    vu_v8_kind(r, code) == r->release->baseline + 1U)
		position = vu_maglev_position(r, code, offset, interrupted);
	if (remember(r, key, position.offset) != VU_V8_NO_POSITION)
		remember(r, other_key, position.inlining);
	return position;
}

/* Since node 22, a wrapper may stand for the function that was compiled. */
static bool compiled_function(const struct vu_v8_reader *r, u64 tagged,
			      struct vu_v8_function *function)
{
	u32 type;

	return vu_v8_function(r, tagged, function) ||
	       vu_v8_function(r, vu_v8_field(r, vu_v8_object(r, tagged, &type), 8), function);
}

static noinline bool add_inlined(struct vu_v8_reader *r, u64 data, struct vu_v8_position position)
{
	const u32 serial = r->release->serial;
	struct vu_v8_function function;

	for (int depth = 0; position.inlining; depth++) {
		const struct bytes calls = bytes_of(r, element(r, data, serial + 2));
		const u64 call = calls.c.pos + (position.inlining - 1UL) * INLINED_CALL_SIZE;
		const u32 index = vu_peek_heap(r->w, call + INLINED_CALL_FUNCTION, 4);

		if (call >= calls.end || depth == MAX_INLINING)
			return false;
		/* A function that is inlined into itself has -1. */
		if (!compiled_function(
			    r,
			    index == ~0U ?
				    element(r, data, serial + 1) :
				    element(r, element(r, data, r->release->literals), index),
			    &function) ||
		    !vu_v8_add(r, &function, position.offset))
			return false;
		position = unpack(vu_peek_heap(r->w, call, 8));
	}
	return compiled_function(r, element(r, data, serial + 1), &function) &&
	       vu_v8_add(r, &function, position.offset);
}

/* Add the frames of optimised code, with those that were inlined into it. */
bool vu_v8_add_optimised(struct vu_v8_reader *r, u64 code, u32 offset, bool interrupted)
{
	const u64 data = vu_v8_field(r, code, r->release->code_data);
	const u64 serial = element(r, data, r->release->serial) >> 32;
	const u64 id = vu_mix(vu_mix(vu_mix(2 + interrupted, code), serial), offset);
	const u32 first = r->m->now.words;

	if (vu_known_add(r->m, id))
		return true;
	if (!add_inlined(r, data, optimised_position(r, code, id, offset, interrupted)))
		return false;
	if (!r->lacks_lines)
		vu_known_keep(r->m, id, first);
	return true;
}
