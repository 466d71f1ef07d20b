// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Add the names of logical frames.  One that the process has in one piece is copied
 * as it is.  Any other is drafted in place, as UTF-8, with nothing else added meanwhile.
 *
 * With a token, a text has a key, which is a hash of its bytes.  If it has been sent with
 * that token before, the key is sent in its place.
 */
#include "runtimes/merge.h"

#define IS_SURROGATE(c, half) ((c) >> 10 == 0x36 + (half))

/* Find where the cache would have *@mark, if the text with this key had been sent. */
static u32 *mark_of(const struct vu_merge *m, u64 key, u32 *mark)
{
	struct vu_spaces *spaces = vu_spaces(m->w);
	const u64 hash = vu_mix(m->token, key);

	*mark = (u32)(hash ^ hash >> 32) | 1;
	return &spaces->sent[(hash >> 48) % ARRAY_SIZE(spaces->sent)];
}

/*
 * Make an entry of the text that starts with @first, and whose other words follow the next
 * and have @hash.  If it has been sent, its key takes its place; otherwise it is given that.
 */
static __always_inline u16 finish(struct vu_merge *m, u64 key, u64 first, u64 hash)
{
	const u32 index = m->now.words;
	u32 end = index + 1 + (VUNWIND_ENTRY_A(first) + 7) / 8, mark;
	u32 *slot = mark_of(m, hash >> 8, &mark);
	u64 *words = m->words, place;

	words[index] = first;
	if (m->token && READ_ONCE(*slot) == mark) {
		words[index] = (hash & ~0xffUL) | VUNWIND_ENTRY_KNOWN;
		end = index + 1;
	} else if (m->token && end + 3 <= VUNWIND_LOGICAL_MAX_WORDS) {
		words[end++] = (hash & ~0xffUL) | VUNWIND_ENTRY_KEY;
		WRITE_ONCE(*slot, mark);
	}
	m->now.words = end;
	if (!key || key >= BIT(48))
		return index;
	if (m->nr_texts == VU_MERGE_MAX_TEXTS)
		vu_forget_texts(m);
	m->nr_texts++;
	vu_merge_text_slot(m, key, &place);
	m->used_texts |= BIT(place);
	m->texts[place] = key << 16 | index;
	return index;
}

/**
 * vu_merge_text() - add a name
 * @m: the merge
 * @key: an address that stands for this text only, for vu_merge_recall(), or 0
 * @addr: where the text is, which has not been checked
 * @size: its length in bytes
 * @encoding: as for VUNWIND_ENTRY_TEXT
 *
 * Return: its index, or VUNWIND_NO_TEXT.
 */
u16 vu_merge_text(struct vu_merge *m, u64 key, u64 addr, u64 size, unsigned int encoding)
{
	const u64 kept = size > VUNWIND_MAX_TEXT ? VUNWIND_MAX_TEXT : size, rest = kept % 8;
	const u64 first = VUNWIND_ENTRY(VUNWIND_ENTRY_TEXT, kept, encoding, kept != size);
	u64 *out = m->words + m->now.words + 1, hash = vu_hash_word(0, first), word = 0;

	if (!vu_merge_has_room(m, 1 + (kept + 7) / 8) ||
	    (kept && !vu_can_read_heap(m->w, addr, kept)))
		return VUNWIND_NO_TEXT;
	for (const u64 end = addr + kept - rest; addr < end; addr += 8) {
		*out++ = word = vu_load(addr, 8);
		hash = vu_hash_word(hash, word);
	}
	if (!rest)
		return finish(m, key, first, hash);

	/* If one byte of a page may be read, so may all. */
	if (addr % VU_MIN_PAGE_SIZE <= VU_MIN_PAGE_SIZE - 8 && !VU_HOST_HAS(LOADS)) {
		word = vu_load(addr, 8) & (BIT(8 * rest) - 1);
	} else {
		word = 0;
		for (u64 i = rest; i;)
			word = word << 8 | vu_load(addr + --i, 1);
	}
	*out = word;
	return finish(m, key, first, vu_hash_word(hash, word));
}

/* Add a name of the reader's own. */
u16 vu_merge_literal(struct vu_merge *m, const char *text)
{
	u16 index;

	if (vu_merge_recall(m, (u64)text, &index))
		return index;
	vu_text_begin(m);
	vu_text_literal(m, text);
	return vu_text_end(m, (u64)text);
}

/* A draft has room for one byte too many, which shows that it was cut. */
void vu_text_begin(struct vu_merge *m)
{
	const u32 room =
		vu_merge_has_room(m, 2) ? 8 * (VUNWIND_LOGICAL_MAX_WORDS - m->now.words - 3) : 0;

	m->draft.size = 0;
	m->draft.room = room > VUNWIND_MAX_TEXT ? VUNWIND_MAX_TEXT + 1 : room;
	m->draft.bad = false;
}

static void put(struct vu_merge *m, u8 byte)
{
	if (m->draft.size < m->draft.room)
		vu_text_draft(m)[m->draft.size++] = byte;
}

/* How many of @length units of @width bytes at @addr are to be read? */
static u32 open_units(struct vu_merge *m, u64 addr, u64 length, unsigned int width)
{
	const u32 left = m->draft.room - m->draft.size, nr = length < left ? length : left;

	m->draft.bad |= nr && !vu_can_read(m->w, addr, (u64)nr * width);
	return m->draft.bad ? 0 : nr;
}

void vu_text_bytes(struct vu_merge *m, u64 addr, u64 size)
{
	const u32 nr = open_units(m, addr, size, 1);
	u8 *out = vu_text_draft(m) + m->draft.size;
	u32 i = 0;

	for (; i + 8 <= nr; i += 8) {
		const u64 word = vu_load(addr + i, 8);

		__builtin_memcpy(out + i, &word, 8);
	}
	if (nr > 8) {
		const u64 word = vu_load(addr + nr - 8, 8);

		__builtin_memcpy(out + nr - 8, &word, 8);
		i = nr;
	}
	for (; i < nr; i++)
		WRITE_ONCE(out[i], vu_load(addr + i, 1));
	m->draft.size += nr;
}

/* With a @width of 1, 2 or 4, the text is Latin-1, UTF-16 or UTF-32. */
void vu_text_characters(struct vu_merge *m, u64 addr, u64 length, unsigned int width)
{
	const u32 nr = open_units(m, addr, length, width);

	for (u64 i = 0; i < nr; i++) {
		u32 c = width == 1 ? vu_load(addr + i, 1) :
			width == 2 ? vu_load(addr + 2 * i, 2) :
				     vu_load(addr + 4 * i, 4);
		int more;

		if (IS_SURROGATE(c, 0) && i + 1 < nr && width == 2 &&
		    IS_SURROGATE(vu_load(addr + 2 * i + 2, 2), 1))
			c = 0x10000 + (c % 1024 << 10) + vu_load(addr + 2 * ++i, 2) % 1024;
		more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
		put(m, more ? 0xff80 >> more | c >> 6 * more : c);
		while (more--)
			put(m, 0x80 | (c >> 6 * more & 0x3f));
	}
}

/* Add the bytes up to a zero. */
void vu_text_string(struct vu_merge *m, u64 addr)
{
	while (open_units(m, addr, 1, 1)) {
		for (const u64 end = m->w->read_end; addr < end && m->draft.size < m->draft.room;) {
			const u8 byte = vu_load(addr++, 1);

			if (!byte)
				return;
			put(m, byte);
		}
	}
}

void vu_text_literal(struct vu_merge *m, const char *text)
{
	while (*text)
		put(m, *text++);
}

void vu_text_number(struct vu_merge *m, u32 number)
{
	u32 unit = 1;

	while (number / unit >= 10)
		unit *= 10;
	for (; unit; unit /= 10)
		put(m, '0' + number / unit % 10);
}

/* Add the draft.  @key and the result are as for vu_merge_text(). */
u16 vu_text_end(struct vu_merge *m, u64 key)
{
	const bool cut = m->draft.size > VUNWIND_MAX_TEXT;
	const u32 size = m->draft.size - cut;
	const u64 first = VUNWIND_ENTRY(VUNWIND_ENTRY_TEXT, size, VUNWIND_TEXT_UTF8, cut);
	u64 *text = m->words + m->now.words + 1, hash = vu_hash_word(0, first);

	m->full |= !cut && size == m->draft.room;
	if (m->full || m->draft.bad)
		return VUNWIND_NO_TEXT;
	if (size % 8)
		text[size / 8] &= BIT(size % 8 * 8) - 1;
	for (u32 i = 0; m->token && i < (size + 7) / 8; i++)
		hash = vu_hash_word(hash, text[i]);
	return finish(m, key, first, hash);
}
