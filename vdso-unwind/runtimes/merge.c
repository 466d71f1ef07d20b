// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Write the entries of logical.h, and place logical frames among native ones. */
#include "runtimes/merge.h"

/* The rest of vu_merge_repeat() */
void vu_merge_again(struct vu_merge *m, const struct vu_recent_frames *recent)
{
	for (u32 i = recent->from.words; i < recent->end;) {
		const u64 entry = READ_ONCE(m->words[i]);

		if (VUNWIND_ENTRY_TYPE(entry) == VUNWIND_ENTRY_FRAME)
			vu_merge_entry(m, entry);
		i += vu_entry_words(entry);
	}
}

static void forget_frames(struct vu_merge *m)
{
#pragma GCC unroll 16
	for (size_t i = 0; i < ARRAY_SIZE(m->recent); i++)
		m->recent[i].key = 0;
}

/* Start on a list of frames. */
void vu_merge_begin(struct vu_merge *m, u64 language)
{
	m->language = language;
	m->native = 0;
	m->next_carried = 0;
	forget_frames(m);
}

/* Get the next word, from the innermost frame out, that vu_carry() was given for @rt's kind. */
bool vu_merge_carried(struct vu_merge *m, const struct vu_runtime *rt, struct vu_carried *next)
{
	m->lost |= m->w->nr_carried > VU_MAX_CARRIED;
	while (m->next_carried < m->w->nr_carried && m->next_carried < VU_MAX_CARRIED) {
		*next = m->w->carried[m->next_carried++];
		if (next->kind == rt->kind)
			return true;
	}
	return false;
}

/* End a run, which is executed by the native frame that holds @addr; false if none does. */
bool vu_merge_place(struct vu_merge *m, u64 addr)
{
	const u64 *sp = m->w->stack_pointers;
	const u32 nr = vu_merge_nr_native(m);
	const u32 i = m->native;

	if (m->now.frames == m->placed.frames)
		return true;
	if (!i && nr > 1 && addr < sp[1] && addr >= sp[0] - VU_RED_ZONE)
		return vu_merge_place_at(m, 0);
	for (const u64 *end = sp + i + !i + 1; end < sp + nr; end++)
		if (addr < end[0] && addr >= end[-1])
			return vu_merge_place_at(m, end - sp - 1);
	return false;
}

/* Of the entries from word @first on, leave the texts that have keys.  Return where they end. */
static u32 keep_keyed_texts(struct vu_merge *m, u32 first)
{
	u32 end = first;

	for (u32 i = first, last = first; i < m->now.words;) {
		const u64 entry = READ_ONCE(m->words[i]);

		for (; VUNWIND_ENTRY_TYPE(entry) == VUNWIND_ENTRY_KEY && last <= i; last++)
			WRITE_ONCE(m->words[end++], m->words[last]);
		last = last > i ? last : i;
		i += vu_entry_words(entry);
	}
	return end;
}

/* Take back the frames since the end of some run.  A text with a key counts as sent, and stays. */
void vu_merge_rewind(struct vu_merge *m, struct vu_merge_mark to)
{
	if (m->now.words == to.words)
		return;
	to.words = keep_keyed_texts(m, to.words);
	m->now = to;
	m->placed = to;
	m->last_file = 0;
	vu_forget_texts(m);
	forget_frames(m);
}

/* Tell the consumer of an interpreter that cannot be read.  @version has three bytes. */
void vu_merge_unsupported(struct vu_merge *m, u64 language, u32 version)
{
	if (!vu_merge_has_room(m, 0))
		return;
	m->words[m->now.words++] = VUNWIND_ENTRY(VUNWIND_ENTRY_UNSUPPORTED, version >> 16 & 0xff,
						 version >> 8 & 0xff, version & 0xff);
	m->words[m->now.words++] = language;
	m->placed = m->now;
}

static noinline void add_runtime(struct vu_merge *m, int slot)
{
	struct vu_runtime rt;

	if (!vu_runtime_at(m->w, slot, &rt))
		return;
	if (!vu_runtime_frames(m, &rt) || m->now.frames != m->placed.frames)
		m->lost = true;
	vu_merge_rewind(m, m->placed);
}

/**
 * vu_merge_with_spans() - find the logical frames of a thread
 * @w: a walk of its stack that has ended, and has kept its stack pointers; see
 *	vu_use_spans()
 * @regs: the registers from which that began
 * @thread_pointer: its thread pointer
 * @token: 0, or a number whose earlier results have all gone where this one will
 * @words: receives up to VUNWIND_LOGICAL_MAX_WORDS words of entries
 *
 * Return: how many there are, plus VU_LOGICAL_LOST if a frame is missing.
 */
noinline u32 vu_merge_with_spans(struct vu_walk *w, const u64 *regs, u64 thread_pointer, u64 token,
				 u64 *words)
{
	const u64 *found = w->cache->runtimes.found;
	struct vu_merge m;

	vu_merge_init(&m, w, token, words);
	m.regs = regs;
	m.thread_pointer = thread_pointer;
	w->fuel = VU_WALK_FUEL;
#pragma GCC unroll 8
	for (int slot = 0; slot < VU_CACHE_RUNTIMES; slot++)
		if (unlikely(READ_ONCE(found[slot])))
			add_runtime(&m, slot);
	return m.now.words | (m.lost || m.full ? VU_LOGICAL_LOST : 0);
}

/* Likewise, for a host that keeps no spans. */
u32 vu_merge(struct vu_walk *w, const u64 *regs, u64 thread_pointer, u64 token, u64 *words)
{
	struct vu_readable spans[VU_SPANS];
	u32 result;

	vu_use_spans(w, spans);
	result = vu_merge_with_spans(w, regs, thread_pointer, token, words);
	w->spans = NULL;
	return result;
}
