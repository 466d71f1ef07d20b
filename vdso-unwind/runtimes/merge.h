/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Logical frames, which are found after the native ones.
 *
 * 1. An interpreter's reader follows the thread's list from its innermost frame,
 *    and adds each frame together with its names.
 * 2. A run is the frames that one native frame executes.  The reader ends each
 *    by giving it its place: with an address in that native frame, or with the
 *    frame's number.  vu_merge_carried() finds those that carry a word for it.
 * 3. A run that has no place is taken back, and the result is marked as lost.
 *
 * Each walk reads each name anew, so an address that is used again cannot bring an
 * old one back; unless its reader has more than an address to go by, see known.h.
 */
#ifndef VU_MERGE_H
#define VU_MERGE_H

#include "runtimes/runtime.h"

#define VU_MERGE_RECENT_BITS 4
#define VU_MERGE_TEXT_BITS 6
/* With this many, the table of texts starts again, so it always has free slots. */
#define VU_MERGE_MAX_TEXTS 48
/* Lists can be circular. */
#define VU_MERGE_MAX_LINKS 32768

/* How far a merge has got */
struct vu_merge_mark {
	u32 words;
	u32 frames;
};

/**
 * struct vu_merge - the logical frames of one walk
 * @w: the walk, which has ended, with its stack pointers
 * @regs: those with which it began
 * @thread_pointer: the thread's
 * @token: see vu_merge_with_spans()
 * @words: room for VUNWIND_LOGICAL_MAX_WORDS
 * @nr_native: how many frames the walk has; at least 1, whatever another thread writes to the slot
 * @max_frames: the walk's
 * @known: the frames of known.h
 * @salt: stands for @token in those
 * @now: what has been added
 * @placed: what had been when the last run ended
 * @language: of the list that is being followed
 * @last_frame: the last entry that vu_merge_frame() has made
 * @last_file: the last entry for a file that vu_known_put() has made, or 0
 * @in_last_file: its index, as the entry of a frame has that
 * @native: the innermost native frame that its next run can have
 * @next_carried: how many of w->carried have been passed
 * @links: how many more pointers of lists may be followed
 * @full: a frame did not fit, so none that is further out may be added
 * @lost: a frame is missing for another reason
 * @draft: the text that is being put together; see text.c
 * @nr_texts: how many slots of @texts are in use
 * @used_texts: a bit for each of those; nothing from here on need be cleared
 * @recent: the entries of the last few frames, by the reader's key, for a recursion
 * @texts: texts that have been added: the reader's key, then 16 bits of index
 */
struct vu_merge {
	struct vu_walk *w;
	const u64 *regs;
	u64 thread_pointer;
	u64 token;
	u64 *words;
	u32 nr_native;
	u32 max_frames;
	struct vu_known_frame *known;
	u64 salt;
	struct vu_merge_mark now;
	struct vu_merge_mark placed;
	u64 language;
	u64 last_frame;
	u64 last_file;
	u64 in_last_file;
	u32 native;
	u32 next_carried;
	s32 links;
	bool full;
	bool lost;
	struct {
		u16 size;
		u16 room;
		bool bad;
	} draft;
	u8 nr_texts;
	u64 used_texts;
	struct vu_recent_frames {
		u64 key;
		u64 only; /* the entry of the frame, if there is just one */
		struct vu_merge_mark from;
		u32 end;
	} recent[BIT(VU_MERGE_RECENT_BITS)];
	u64 texts[BIT(VU_MERGE_TEXT_BITS)];
};

/* merge.c */
u32 vu_merge(struct vu_walk *w, const u64 *regs, u64 thread_pointer, u64 token, u64 *words);
u32 vu_merge_with_spans(struct vu_walk *w, const u64 *regs, u64 thread_pointer, u64 token,
			u64 *words);
void vu_merge_begin(struct vu_merge *m, u64 language);
void vu_merge_again(struct vu_merge *m, const struct vu_recent_frames *recent);
bool vu_merge_place(struct vu_merge *m, u64 addr);
bool vu_merge_carried(struct vu_merge *m, const struct vu_runtime *rt, struct vu_carried *next);
void vu_merge_rewind(struct vu_merge *m, struct vu_merge_mark to);
void vu_merge_unsupported(struct vu_merge *m, u64 language, u32 version);

/* text.c */
u16 vu_merge_text(struct vu_merge *m, u64 key, u64 addr, u64 size, unsigned int encoding);
u16 vu_merge_literal(struct vu_merge *m, const char *text);
void vu_text_begin(struct vu_merge *m);
void vu_text_bytes(struct vu_merge *m, u64 addr, u64 size);
void vu_text_characters(struct vu_merge *m, u64 addr, u64 length, unsigned int width);
void vu_text_string(struct vu_merge *m, u64 addr);
void vu_text_literal(struct vu_merge *m, const char *text);
void vu_text_number(struct vu_merge *m, u32 number);
u16 vu_text_end(struct vu_merge *m, u64 key);

/* vu_mix() would let a change in a word's last byte be undone by one in the next word. */
static __always_inline u64 vu_hash_word(u64 hash, u64 word)
{
	return vu_fold(hash ^ word, VU_HASH_FACTOR);
}

/* Add the bytes up to @end, which have been checked, and what follows up to a multiple of 16. */
static __always_inline u64 vu_hash_bytes(u64 hash, u64 addr, u64 end)
{
	s64 at = (s64)(addr - end);

	do {
		hash = vu_hash_pair(hash, vu_load(end + at, 8), vu_load(end + at + 8, 8));
		at += 16;
	} while (at < 0);
	return hash;
}

#define VU_EACH_BYTE 0x0101010101010101UL

/* The top bit of each of the characters of @bits in @word that is 0.  @each has 1 in every one. */
static __always_inline u64 vu_zeros_in(u64 word, u64 each, unsigned int bits)
{
	const u64 low = each * (BIT(bits - 1) - 1);

	return ~(((word & low) + low) | word | low);
}

/* The bytes of the draft, which a reader may edit or shorten */
static inline u8 *vu_text_draft(struct vu_merge *m)
{
	return (u8 *)(m->words + m->now.words + 1);
}

/* The length in words of the entry that starts with @word */
static inline u32 vu_entry_words(u64 word)
{
	if (VUNWIND_ENTRY_TYPE(word) == VUNWIND_ENTRY_TEXT)
		return 1 + (VUNWIND_ENTRY_A(word) + 7) / 8;
	return 1 + (VUNWIND_ENTRY_TYPE(word) == VUNWIND_ENTRY_PLACE ||
		    VUNWIND_ENTRY_TYPE(word) == VUNWIND_ENTRY_UNSUPPORTED);
}

/* The arguments are as for vu_merge_with_spans(). */
static __always_inline void vu_merge_init(struct vu_merge *m, struct vu_walk *w, u64 token,
					  u64 *words)
{
	const u32 nr = READ_ONCE(*w->nr);

	__builtin_memset(&m->now, 0, (void *)m->recent - (void *)&m->now);
	m->w = w;
	m->token = token;
	m->words = words;
	m->max_frames = w->max_frames;
	m->nr_native = nr - 1 < m->max_frames ? nr : 1;
	m->known = vu_spaces(w)->known;
	m->salt = token * VU_HASH_FACTOR;
	m->links = VU_MERGE_MAX_LINKS;
}

static inline u32 vu_merge_nr_native(const struct vu_merge *m)
{
	return m->nr_native;
}

/* End a run, which native frame number @native executes; false if that is out of order. */
static inline bool vu_merge_place_at(struct vu_merge *m, u32 native)
{
	const u32 at = m->now.words, frames = m->now.frames;
	u64 *const out = m->words + at;

	if (frames == m->placed.frames)
		return true;
	if (native < m->native || native >= m->nr_native)
		return false;
	m->native = native;
	m->now.words = at + 2;
	m->placed.words = at + 2;
	m->placed.frames = frames;
	out[0] = VUNWIND_ENTRY(VUNWIND_ENTRY_PLACE, native, 0, 0);
	out[1] = m->language;
	return true;
}

static inline bool vu_merge_follow(struct vu_merge *m)
{
	return --m->links >= 0;
}

/* Is there room for @words more, and then for the end of the run? */
static inline bool vu_merge_has_room(struct vu_merge *m, u32 words)
{
	if (unlikely(m->now.words + words + 2 > VUNWIND_LOGICAL_MAX_WORDS))
		m->full = true;
	return !m->full;
}

/* How many frames of one word each could vu_merge_entry() add? */
static inline u32 vu_merge_room(const struct vu_merge *m)
{
	const s64 words = VUNWIND_LOGICAL_MAX_WORDS - 2L - m->now.words;
	const s64 frames = (s64)m->max_frames - m->now.frames;

	return m->full || words < 0 || frames < 0 ? 0 : words < frames ? words : frames;
}

static __always_inline void vu_merge_entry(struct vu_merge *m, u64 frame)
{
	if (unlikely(m->now.frames >= m->max_frames))
		m->full = true;
	if (!vu_merge_has_room(m, 1))
		return;
	m->now.frames++;
	m->words[m->now.words++] = frame;
}

static inline void vu_merge_frame(struct vu_merge *m, u16 name, u16 file, u64 line)
{
	m->last_frame = VUNWIND_ENTRY(VUNWIND_ENTRY_FRAME, name, file,
				      line < VUNWIND_LOGICAL_LINES ? line : 0);
	vu_merge_entry(m, m->last_frame);
}

static inline struct vu_recent_frames *vu_merge_recent(struct vu_merge *m, u64 key)
{
	return &m->recent[key * VU_HASH_FACTOR >> (64 - VU_MERGE_RECENT_BITS)];
}

/*
 * Add again the frames that were added for @key, which is not 0.  If those are not
 * known, return false: the reader then adds them, and calls vu_merge_note().
 */
static __always_inline bool vu_merge_repeat(struct vu_merge *m, u64 key)
{
	struct vu_recent_frames *recent = vu_merge_recent(m, key);

	if (recent->key != key || !key) {
		recent->key = 0;
		recent->from = m->now;
		return false;
	}
	if (recent->only)
		vu_merge_entry(m, recent->only);
	else
		vu_merge_again(m, recent);
	return true;
}

static __always_inline void vu_merge_note(struct vu_merge *m, u64 key)
{
	struct vu_recent_frames *recent = vu_merge_recent(m, key);
	const bool is_one = m->now.frames == recent->from.frames + 1 && !m->full;

	recent->key = key;
	recent->end = m->now.words;
	recent->only = is_one ? m->last_frame : 0;
}

/* Likewise, if it is sure that just one frame has been added. */
static __always_inline void vu_merge_note_last(struct vu_merge *m, u64 key)
{
	struct vu_recent_frames *recent = vu_merge_recent(m, key);

	recent->key = key;
	recent->only = m->last_frame;
}

static inline void vu_forget_texts(struct vu_merge *m)
{
	m->nr_texts = 0;
	m->used_texts = 0;
}

/* Find the slot that has @key; or return false, with the free one where it belongs. */
static inline bool vu_merge_text_slot(const struct vu_merge *m, u64 key, u64 *slot)
{
	*slot = key * VU_HASH_FACTOR >> (64 - VU_MERGE_TEXT_BITS);
	for (; m->used_texts & BIT(*slot); *slot = (*slot + 1) % ARRAY_SIZE(m->texts))
		if (m->texts[*slot] >> 16 == key)
			return true;
	return false;
}

/* Find the text that was added for @key, an address. */
static inline bool vu_merge_recall(struct vu_merge *m, u64 key, u16 *index)
{
	u64 slot;

	if (!vu_merge_text_slot(m, key, &slot))
		return false;
	*index = m->texts[slot];
	return true;
}

#endif /* VU_MERGE_H */
