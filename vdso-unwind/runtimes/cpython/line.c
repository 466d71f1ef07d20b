// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Read the tables of lines.  co_linetable has had its present format since 3.11. */
#include "runtimes/cpython/cpython.h"

/* An entry's first byte has this bit, four bits of form, and three of length less one. */
#define ENTRY_START 0x80
#define ENTRY_STARTS 0x8080808080808080UL

enum form {
	FORM_NEAR_LINE = 10, /* those before stay on the line; this and two more add 0 to 2 */
	FORM_NO_COLUMNS = 13,
	FORM_LONG,
	FORM_NO_LINE,
};

/* Six bits at a time, the lowest first; the lowest of all is the sign. */
static s64 get_delta(struct vu_cursor *c)
{
	u64 byte = vu_get(c, 1), value = byte & 0x3f;

	for (unsigned int shift = 6; unlikely(byte & BIT(6)) && shift < 36; shift += 6) {
		byte = vu_get(c, 1);
		value |= (byte & 0x3f) << shift;
	}
	return value & 1 ? -(s64)(value >> 1) : (s64)(value >> 1);
}

/* Go to the next entry, or nearer to it. */
static __always_inline void skip_columns(struct vu_cursor *c)
{
	if (likely(c->end - c->pos >= 8))
		c->pos += __builtin_ctzl((vu_load(c->pos, 8) | BIT(63)) & ENTRY_STARTS) / 8;
}

/* Move @table past all that decides the line of an instruction. */
static u32 decode(struct vu_cursor *table, u32 line, s64 instruction)
{
	bool begun = false;

	while (table->pos < table->end) {
		u8 first = vu_load(table->pos++, 1), form = first >> 3 & 15;

		if (!(first & ENTRY_START))
			continue;
		if (form >= FORM_NEAR_LINE && form < FORM_NO_COLUMNS)
			line += form - FORM_NEAR_LINE;
		else if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += get_delta(table);
		begun |= form != FORM_NO_LINE;
		instruction -= (first & 7) + 1;
		if (instruction < 0)
			return (form == FORM_NO_LINE && begun) || table->bad ? 0 : line;
		skip_columns(table);
	}
	return 0;
}

/* @size is at least a word. */
static __always_inline u64 checksum(u64 table, u32 size, u32 line, u64 question)
{
	u64 sum = vu_mix(vu_mix(1, question), (u64)size << 32 | line);

#pragma GCC unroll 4
	for (u64 at = table; at < table + size - 8; at += 8)
		sum = vu_mix(sum, vu_load(at, 8));
	return vu_mix(sum, vu_load(table + size - 8, 8));
}

/**
 * vu_cpython_line() - find the line of an instruction
 * @w: the walk
 * @table: the code's co_linetable
 * @first_line: its co_firstlineno
 * @instruction: the index of a code unit
 * @used: receives how many bytes of the table have led to a line
 *
 * A table can only be decoded from its start, and summing it is much faster.
 * So an answer is cached with a sum of all that it came from, which makes it
 * safe from another table at the same address, and from a torn write.
 *
 * Return: the line, or 0 if it has none.  The instructions that set a frame up
 * count as the first line.
 */
u32 vu_cpython_line(struct vu_walk *w, struct vu_cursor table, u32 first_line, u32 instruction,
		    u32 *used)
{
	const u64 start = table.pos, question = (u64)first_line << 32 | instruction;
	struct vu_cached_line *kept =
		&VU_PY_SPACE(w)->lines[vu_mix(start << 16, question) >> (64 - VU_PY_LINE_BITS)];
	u32 line = READ_ONCE(kept->line), size = READ_ONCE(kept->size);

	if (w->fuel < 0)
		return 0;
	if (table.end - start > (u64)w->fuel)
		table.end = start + w->fuel;
	if (size >= 8 && size <= table.end - start) {
		w->fuel -= size / 8;
		*used = size;
		if (READ_ONCE(kept->check) == checksum(start, size, line, question))
			return line;
	}

	line = decode(&table, first_line, instruction);
	size = table.pos - start;
	w->fuel -= size;
	*used = size;
	/* An answer of 0 can come from where the table ends, which the sum does not cover. */
	if (line && size >= 8) {
		WRITE_ONCE(kept->line, line);
		WRITE_ONCE(kept->size, size);
		WRITE_ONCE(kept->check, checksum(start, size, line, question));
	}
	return line;
}

/*
 * Before 3.11, a table has pairs of steps, in bytes of code and in lines.  In 3.10, which
 * @has_ranges, the line is that of the bytes that the pair covers, and not of those after.
 */
u32 vu_cpython_old_line(struct vu_cursor table, u32 line, u32 offset, bool has_ranges)
{
	for (u32 end = 0; table.end - table.pos >= 2; table.pos += 2) {
		const s8 step = (s8)vu_load(table.pos + 1, 1);
		const bool has_line = !has_ranges || step != -128;

		end += vu_load(table.pos, 1);
		if (end > offset)
			return !has_ranges ? line : has_line ? line + step : 0;
		line += has_line ? step : 0;
	}
	return has_ranges || table.bad ? 0 : line;
}
