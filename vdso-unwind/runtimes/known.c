// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* See known.h. */
#include "runtimes/known.h"

/* The most frames that one id stands for */
#define MAX_INLINED 16

/* The rest of vu_known_add().  Any one of the frames may have been forgotten. */
bool vu_known_add_inlined(struct vu_merge *m, u64 hash)
{
	struct vu_known_frame frames[MAX_INLINED];
	u32 nr = 0;

	do {
		if (nr == MAX_INLINED || m->now.frames + nr == m->max_frames ||
		    !vu_known_get(m, hash, &frames[nr]))
			return false;
		hash = vu_hash_word(hash, 1);
	} while (frames[nr++].line & VU_KNOWN_MORE);
	for (u32 i = 0; i < nr; i++)
		vu_known_put(m, &frames[i]);
	return true;
}

static void store(struct vu_known_frame *kept, const struct vu_known_frame *frame, u64 check)
{
	WRITE_ONCE(kept->name, frame->name);
	WRITE_ONCE(kept->file, frame->file);
	WRITE_ONCE(kept->line, frame->line);
	WRITE_ONCE(kept->check, check);
}

/* Keep @frame in the slot of @hash, for a vu_known_is() with @proof. */
void vu_known_set(const struct vu_merge *m, u64 hash, u64 proof, const struct vu_known_frame *frame)
{
	struct vu_known_frame *slot = vu_known_slot(m, hash), old = *slot;

	if (old.check)
		store(vu_known_spare(m, hash), &old, old.check);
	store(slot, frame, vu_known_check(proof, frame));
}

/* The entry that stands for the text at @index, or 0 if that has no key */
static u64 known_text(const struct vu_merge *m, u32 index)
{
	u64 entry = index < m->now.words ? READ_ONCE(m->words[index]) : 0;

	if (VUNWIND_ENTRY_TYPE(entry) != VUNWIND_ENTRY_TEXT)
		return VUNWIND_ENTRY_TYPE(entry) == VUNWIND_ENTRY_KNOWN ? entry : 0;
	index += vu_entry_words(entry);
	entry = index < m->now.words ? READ_ONCE(m->words[index]) : 0;
	if (VUNWIND_ENTRY_TYPE(entry) != VUNWIND_ENTRY_KEY)
		return 0;
	return entry - VUNWIND_ENTRY_KEY + VUNWIND_ENTRY_KNOWN;
}

/* Describe the frame of @entry.  False unless both its texts have keys. */
bool vu_known_describe(const struct vu_merge *m, u64 entry, struct vu_known_frame *frame)
{
	frame->name = known_text(m, VUNWIND_ENTRY_A(entry));
	frame->file = known_text(m, VUNWIND_ENTRY_B(entry));
	frame->line = VUNWIND_ENTRY_C(entry);
	return frame->name && frame->file;
}

/* Keep for @id the frames that have been added from word @first on.  No run has ended since. */
void vu_known_keep(struct vu_merge *m, u64 id, u32 first)
{
	u64 hash = vu_known_hash(m, id), entry;

	if (!vu_may_keep(m))
		return;
	for (u32 i = first; i < m->now.words; i += vu_entry_words(entry)) {
		struct vu_known_frame frame;

		entry = READ_ONCE(m->words[i]);
		if (VUNWIND_ENTRY_TYPE(entry) != VUNWIND_ENTRY_FRAME)
			continue;
		if (!vu_known_describe(m, entry, &frame))
			return;
		frame.line |= i + 1 < m->now.words ? VU_KNOWN_MORE : 0;
		vu_known_set(m, hash, hash, &frame);
		hash = vu_hash_word(hash, 1);
	}
}
