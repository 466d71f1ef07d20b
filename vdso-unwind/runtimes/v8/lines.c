// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The line of a position in a script.  V8 finds the ends of lines only when it is asked
 * for a backtrace, so they are counted here.  A script can have megabytes: each walk
 * counts some, and leaves the numbers of lines in each block for the next.
 */
#include "runtimes/v8/heap.h"

#define SCRIPT_FIRST_LINE 24

/* In characters */
#define PART 2048U
#define BLOCK (8 * PART)

/* In place of the number of lines in a part */
#define MANY 0xff

#define EACH_PAIR 0x0001000100010001UL

static struct vu_v8_string source_of(const struct vu_v8_reader *r, u64 script)
{
	return vu_v8_string(r, vu_v8_field(r, script, VU_V8_SCRIPT_SOURCE));
}

/* An engine never gives an id twice, but each worker thread has an engine. */
void vu_v8_open_script(struct vu_v8_reader *r, u64 script)
{
	r->script = script;
	r->script_key = vu_mix(vu_mix(vu_mix(0, script), vu_v8_number(r, script, VU_V8_SCRIPT_ID)),
			       source_of(r, script).length);
}

/* Marks each character in @word that may end a line: the lowest, and all from U+2028 or U+8E on. */
static __always_inline u64 may_end_line(u64 word, unsigned int width)
{
	if (width == 1)
		return (word - ('\r' + 1) * VU_EACH_BYTE) & 0x80 * VU_EACH_BYTE;
	return (word - ('\r' + 1) * EACH_PAIR) & 0xe000 * EACH_PAIR;
}

static __always_inline bool ends_line(struct vu_walk *w, u64 addr, unsigned int width)
{
	const u32 c = vu_load(addr, width);

	return c == '\n' || (c | 1) == 0x2029 ||
	       (c == '\r' && vu_peek(w, addr + width, width) != '\n');
}

static __always_inline u32 count_word(struct vu_walk *w, u64 addr, unsigned int width)
{
	u32 lines = 0;

	for (u64 left = may_end_line(vu_load(addr, 8), width); unlikely(left);) {
		const u64 index = __builtin_ctzl(left) / (8 * width);

		lines += ends_line(w, addr + index * width, width);
		left &= -BIT(8 * width) << 8 * width * index;
	}
	return lines;
}

static __always_inline u32 count_range(struct vu_walk *w, u64 addr, u64 end, unsigned int width)
{
	u32 lines = 0;

	for (const u64 last = end - (end - addr) % 64; addr != last; addr += 64) {
#pragma GCC unroll 8
		for (u64 at = 0; at < 64; at += 8)
			lines += count_word(w, addr + at, width);
	}
	for (; end - addr >= 8; addr += 8)
		lines += count_word(w, addr, width);
	for (; addr < end; addr += width)
		lines += ends_line(w, addr, width);
	return lines;
}

/* How many lines end in the characters from @from to @to?  See also has_failed(). */
static u32 count(struct vu_v8_reader *r, struct vu_v8_string source, u32 from, u32 to)
{
	const u64 addr = source.start + (u64)from * source.width;
	const u64 size = (u64)(to - from) * source.width;

	r->to_count -= (s64)size;
	r->is_miscounted |= r->to_count < 0 || (size && !vu_can_read(r->w, addr, size));
	if (r->is_miscounted)
		return 0;
	return source.width == 1 ? count_range(r->w, addr, addr + size, 1) :
				   count_range(r->w, addr, addr + size, 2);
}

/* The collector may move a text while it is being counted. */
static bool has_failed(struct vu_v8_reader *r, u64 script, struct vu_v8_string source)
{
	return r->is_miscounted || source_of(r, script).start != source.start;
}

static struct vu_v8_block *block_memo(const struct vu_v8_reader *r, u64 key, u32 block)
{
	struct vu_v8_memos *memos = VU_SPACE(r->w, v8, struct vu_v8_memos);

	return &memos->blocks[((key >> 48) + block) % ARRAY_SIZE(memos->blocks)];
}

/* Get the lines before @block, and those in the parts of the one before; the check covers both. */
static bool recall_block(const struct vu_v8_reader *r, u64 key, u32 block, u32 *lines, u64 *parts)
{
	const struct vu_v8_block *memo = block_memo(r, key, block);

	*parts = READ_ONCE(memo->parts);
	return vu_v8_recall(&memo->before, vu_hash_word(vu_mix(key, block), *parts), lines);
}

/* Add the lines of @block, which is a whole one, to *@lines, and get those of its @parts. */
static bool count_block(struct vu_v8_reader *r, u64 script, struct vu_v8_string source, u32 block,
			u32 *lines, u64 *parts)
{
	const u64 key = vu_v8_script_key(r, script);
	struct vu_v8_block *memo = block_memo(r, key, block + 1);

	*parts = 0;
	for (u32 i = 0, from = block * BLOCK; i < BLOCK / PART; i++, from += PART) {
		const u64 found = count(r, source, from, from + PART);

		*parts |= (found < MANY ? found : MANY) << 8 * i;
		*lines += found;
	}
	if (has_failed(r, script, source))
		return false;
	WRITE_ONCE(memo->parts, *parts);
	vu_v8_note(r, &memo->before, vu_hash_word(vu_mix(key, block + 1), *parts), *lines);
	return true;
}

/* The lines from the start of its block to @position.  Of a part, the nearer half is counted. */
static u32 count_within(struct vu_v8_reader *r, struct vu_v8_string source, u64 parts, u32 position)
{
	u32 from = position - position % BLOCK, lines = 0;

	for (; (u8)parts != MANY && from + PART / 2 < position; parts >>= 8, from += PART)
		lines += (u8)parts;
	return from <= position ? lines + count(r, source, from, position) :
				  lines - count(r, source, position, from);
}

static u32 find_line(struct vu_v8_reader *r, u64 script, u32 position)
{
	const struct vu_v8_string source = source_of(r, script);
	const u64 key = vu_v8_script_key(r, script);
	u32 block = position / BLOCK, lines = 0, after;
	u64 parts;

	r->is_miscounted = false;
	if (!source.width || position > source.length)
		return 0;
	while (block && vu_spend(r->w) && !recall_block(r, key, block, &lines, &parts))
		block--;
	if (r->w->fuel < 0)
		return 0;
	for (lines = block ? lines : 0; block < position / BLOCK; block++)
		if (!count_block(r, script, source, block, &lines, &parts))
			return 0;
	after = lines;
	if (source.length - block * BLOCK < BLOCK ||
	    (!recall_block(r, key, block + 1, &(u32){ 0 }, &parts) &&
	     !count_block(r, script, source, block, &after, &parts)))
		parts = MANY;
	lines += count_within(r, source, parts, position);
	if (has_failed(r, script, source))
		return 0;
	return lines + 1 + vu_v8_number(r, script, SCRIPT_FIRST_LINE);
}

/* Return 0 if it is not known yet. */
u32 vu_v8_line(struct vu_v8_reader *r, u64 script, u32 position)
{
	const u64 key = vu_mix(~vu_v8_script_key(r, script), position);
	u32 line;

	if (vu_v8_recall(vu_v8_answer(r, key), key, &line))
		return line;
	line = find_line(r, script, position);
	if (line)
		vu_v8_note(r, vu_v8_answer(r, key), key, line);
	r->lacks_lines |= !line;
	return line;
}
