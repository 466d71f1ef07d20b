// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* CPython's frames, strings and instances. */
#include "runtimes/cpython/reader.h"

#define TYPE_NAME 24
#define TYPE_SIZE 32
#define TYPE_FLAGS 168
#define TYPE_DICT_OFFSET 288
#define INLINE_VALUES BIT(2)
#define MANAGED_DICT BIT(4)

#define STRING_WIDTH(state) ((state) >> 2 & 7)
/* From 3.14 on, a free-threaded build has a whole byte before the bits of the state. */
#define STRING_STATE_SHIFT 6
/* Between the ASCII header and other compact data; before 3.12 there is one word more. */
#define STRING_UTF8_MEMBERS 16

#define CODE_UNIT 2
/* In such a build, a thread may run a copy of the bytecode. */
#define FRAME_COPY 72

#define DICT_KEYS 32
#define DICT_VALUES 40
#define MAX_ATTRIBUTES 64

/* A copy relocation moves a type away from its symbol, so it is known by its name. */
bool vu_py_is_named(const struct vu_py_reader *r, u64 type, const char *name)
{
	return type && vu_string_is(r->m->w, vu_py_member(r, type, TYPE_NAME), name);
}

static noinline bool learn_type(struct vu_py_reader *r, u64 type, enum vu_py_type wanted)
{
	static const char names[VU_PY_NR_TYPES][8] = { "code", "str", "bytes" };

	if (!vu_py_is_named(r, type, names[wanted]))
		return false;
	r->py.types[wanted] = type;
	r->has_learnt = true;
	return true;
}

/* Is there an object of this type, with @size bytes to read and those of a wider header? */
static __always_inline bool is_a(struct vu_py_reader *r, u64 object, enum vu_py_type wanted,
				 u32 size)
{
	u64 type;

	if (!vu_can_read_heap(r->m->w, object, size + r->py.wider))
		return false;
	type = vu_load(object + r->py.wider + VU_PY_TYPE, 8);
	return (type && type == r->py.types[wanted]) || learn_type(r, type, wanted);
}

static __always_inline u64 length_of(const struct vu_py_reader *r, u64 object)
{
	return vu_load(object + r->py.wider + VU_PY_LENGTH, 8);
}

static __always_inline bool has_copies(const struct vu_py_reader *r)
{
	return r->py.wider && vu_py_minor(&r->py) >= 14;
}

/* Return the address of a string's characters, or 0. */
static __always_inline u64 characters(struct vu_py_reader *r, u64 string, u64 *length, u32 *width)
{
	const u64 data = string + r->py.offset[VU_PY_ASCII_DATA];
	u32 state;

	if (!is_a(r, string, VU_PY_STRING, VU_PY_STRING_STATE + 4))
		return 0;
	state = vu_load(string + r->py.wider + VU_PY_STRING_STATE, 4) >>
		(has_copies(r) ? STRING_STATE_SHIFT : 0);
	*length = length_of(r, string);
	*width = STRING_WIDTH(state);
	if (!(state & VU_PY_COMPACT) || (*width != 1 && *width != 2 && *width != 4) ||
	    *length >> 32)
		return 0;
	if (state & VU_PY_ASCII)
		return data;
	return data + STRING_UTF8_MEMBERS + (r->py.scheme <= VU_PY_CFRAMES ? 8 : 0);
}

u64 vu_py_characters(struct vu_py_reader *r, u64 string, u64 *length, u32 *width)
{
	return characters(r, string, length, width);
}

bool vu_py_equals(struct vu_py_reader *r, u64 string, const char *text)
{
	u64 length;
	u32 width;
	const u64 data = vu_py_characters(r, string, &length, &width);

	return data && width == 1 && vu_string_is(r->m->w, data, text);
}

static noinline u16 add_new_string(struct vu_py_reader *r, u64 string)
{
	u64 length;
	u32 width;
	const u64 data = characters(r, string, &length, &width);

	return data ? vu_merge_text(r->m, string, data, length * width, width) : VUNWIND_NO_TEXT;
}

static __always_inline u16 add_string(struct vu_py_reader *r, u64 string)
{
	u16 index;

	return vu_merge_recall(r->m, string, &index) ? index : add_new_string(r, string);
}

/* *@used is set for a table of the present format; see vu_cpython_line(). */
static u64 find_line(struct vu_py_reader *r, u64 code, u64 first_line, s64 index, u32 *used)
{
	const u64 table = vu_py_load(r, code, VU_PY_CODE_LINES);
	struct vu_walk *w = r->m->w;
	struct vu_cursor c;

	/* Before 3.13, a frame that has not begun points before its code. */
	if (index < 0)
		return first_line;
	if (!is_a(r, table, VU_PY_BYTES, VU_PY_BYTES_DATA))
		return 0;
	c = vu_cursor_at(table + r->py.wider + VU_PY_BYTES_DATA);
	if (!vu_can_read_heap(w, c.pos, length_of(r, table)))
		return 0;
	c.end += length_of(r, table);
	if (r->py.scheme != VU_PY_FRAME_OBJECTS)
		return vu_cpython_line(w, c, first_line, index, used);
	if (w->fuel < 0 || c.end - c.pos > (u64)w->fuel)
		return 0;
	w->fuel -= (s32)(c.end - c.pos) / 2;
	return vu_cpython_old_line(c, first_line, index * CODE_UNIT, vu_py_minor(&r->py) == 10);
}

/* The number of the code unit that @frame is at, which is below -1 if @code has no such unit */
static __always_inline s64 index_in(struct vu_py_reader *r, u64 frame, u64 code)
{
	const u64 instruction = vu_py_load(r, frame, VU_PY_FRAME_INSTRUCTION);
	u64 start = code + r->py.offset[VU_PY_CODE_INSTRUCTIONS], length = length_of(r, code);
	s64 index;

	if (unlikely(has_copies(r))) {
		const u64 copy = vu_peek(r->m->w, frame + FRAME_COPY, 4);

		start = vu_peek(r->m->w, vu_peek(r->m->w, start - 8, 8) + 8 + 8 * copy, 8);
	}
	index = (s64)(instruction - start) / CODE_UNIT;
	if (unlikely(r->py.scheme == VU_PY_FRAME_OBJECTS)) {
		index = (s32)instruction;
		index /= index > 0 && vu_py_minor(&r->py) < 10 ? CODE_UNIT : 1;
		length = vu_py_member(r, vu_peek(r->m->w, start, 8), VU_PY_LENGTH) / CODE_UNIT;
	}
	return index > (s64)length ? -2 : index;
}

/* The rest of vu_py_add_new_frame() */
bool vu_py_read_frame(struct vu_py_reader *r, u64 frame, u64 code, u64 place)
{
	u64 name, file, first_line, line;
	u16 name_index;
	u32 used = 0;
	s64 index;

	if (!is_a(r, code, VU_PY_CODE, r->code_size))
		return false;
	index = index_in(r, frame, code);
	if (index < -1)
		return false;
	name = vu_py_load(r, code, VU_PY_CODE_NAME);
	file = vu_py_load(r, code, VU_PY_CODE_FILE);
	first_line = (u32)vu_py_load(r, code, VU_PY_CODE_FIRST_LINE);
	/* Since 3.13, a frame that checks the result of __init__() can stand between two others. */
	if (!first_line && name == file)
		return true;

	name_index = add_string(r, name);
	line = find_line(r, code, first_line, index, &used);
	vu_merge_frame(r->m, name_index, add_string(r, file), line);
	vu_merge_note(r->m, place);
	if (r->may_know && line && used)
		vu_py_keep_frame(r, code, place, used);
	return true;
}

/* Find an instance's keys, and its array of values unless the keys' entries have those. */
static u64 keys_of(struct vu_py_reader *r, u64 object, u64 *values)
{
	struct vu_walk *w = r->m->w;
	const u64 type = vu_py_member(r, object, VU_PY_TYPE);
	const u64 flags = vu_py_member(r, type, TYPE_FLAGS);
	const u8 minor = vu_py_minor(&r->py);
	u64 dict;

	*values = 0;
	if (minor < 11) {
		dict = vu_py_member(r, object, vu_py_member(r, type, TYPE_DICT_OFFSET));
	} else if (flags & MANAGED_DICT) {
		dict = vu_peek(w, object - (r->py.wider ? 8 : 24), 8);
		if (minor == 11)
			*values = vu_peek(w, object - 32, 8);
		else if (minor == 12 && dict % 2)
			*values = dict + 1;
		else if (minor > 12 && (flags & INLINE_VALUES))
			*values = object + vu_py_member(r, type, TYPE_SIZE);
	} else {
		return 0;
	}
	if (!dict || dict % 2)
		return *values ? vu_py_member(r, type, r->py.extras.cached_keys) : 0;
	*values = vu_py_member(r, dict, DICT_VALUES);
	return vu_py_member(r, dict, DICT_KEYS);
}

/* An attribute of an instance of an ordinary class, or 0 */
u64 vu_py_attribute(struct vu_py_reader *r, u64 object, const char *name)
{
	struct vu_walk *w = r->m->w;
	const u8 minor = vu_py_minor(&r->py);
	u64 values, entry, nr, size = 24;
	const u64 keys = keys_of(r, object, &values);

	if (!keys)
		return 0;
	/* The entries follow the hash table, and end in a key and a value. */
	if (minor < 11) {
		nr = vu_peek(w, keys + 32, 8);
		entry = keys + 40 + vu_peek(w, keys + 8, 8);
	} else {
		nr = vu_peek(w, keys + 24, 8);
		entry = keys + 32 + BIT(vu_peek(w, keys + 9, 1) % 32);
		size = vu_peek(w, keys + 10, 1) ? 16 : 24;
	}
	for (u64 i = 0; i < nr && nr <= MAX_ATTRIBUTES; i++, entry += size)
		if (vu_py_equals(r, vu_peek(w, entry + size - 16, 8), name))
			return vu_peek(
				w, values ? values + 8 * (i + (minor > 12)) : entry + size - 8, 8);
	return 0;
}
