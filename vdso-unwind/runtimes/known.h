/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Logical frames that an earlier walk has sent, which are added again without a look
 * at their names.
 *
 * A reader knows them by an id: a hash of what is quick to read, and is never the same
 * for other frames.  An address alone is not, since it can be used again.  They are
 * kept only for the merge's token, and so for one thread and a few seconds.
 */
#ifndef VU_KNOWN_H
#define VU_KNOWN_H

#include "runtimes/merge.h"

/* In a line: the frame into which this one was inlined has the next id. */
#define VU_KNOWN_MORE BIT(32)

/* A deeper stack needs its room more: here each name takes a word each time. */
#define VU_KNOWN_MAX_WORDS (VUNWIND_LOGICAL_MAX_WORDS / 4)

static __always_inline u64 vu_known_hash(const struct vu_merge *m, u64 id)
{
	return vu_hash_word(m->token * VU_HASH_FACTOR, id);
}

static __always_inline struct vu_known_frame *vu_known_slot(const struct vu_merge *m, u64 hash)
{
	struct vu_spaces *spaces = vu_spaces(m->w);

	return &spaces->known[(hash >> 48) % ARRAY_SIZE(spaces->known)];
}

/* The keys are hashes, so a sum tells a torn write. */
static __always_inline u64 vu_known_check(u64 hash, const struct vu_known_frame *frame)
{
	return hash + frame->name + 2 * frame->file + frame->line;
}

/* Return the check, for which the copy is to be tested. */
static __always_inline u64 vu_known_copy(const struct vu_known_frame *kept,
					 struct vu_known_frame *frame)
{
	frame->name = READ_ONCE(kept->name);
	frame->file = READ_ONCE(kept->file);
	frame->line = READ_ONCE(kept->line);
	return READ_ONCE(kept->check);
}

static __always_inline bool vu_known_get(const struct vu_merge *m, u64 hash,
					 struct vu_known_frame *frame)
{
	const u64 check = vu_known_copy(vu_known_slot(m, hash), frame);

	return check == vu_known_check(hash, frame);
}

static inline void vu_known_set(struct vu_known_frame *kept, u64 hash,
				const struct vu_known_frame *frame)
{
	WRITE_ONCE(kept->name, frame->name);
	WRITE_ONCE(kept->file, frame->file);
	WRITE_ONCE(kept->line, frame->line);
	WRITE_ONCE(kept->check, vu_known_check(hash, frame));
}

/* There is room for this, below VU_KNOWN_MAX_WORDS and w->max_frames. */
static __always_inline void vu_known_put(struct vu_merge *m, const struct vu_known_frame *frame)
{
	const u64 name = m->now.words;
	u64 *const words = m->words;
	u64 next = name + 1;

	words[name] = frame->name;
	if (frame->file != m->last_file) {
		m->last_file = frame->file;
		m->last_file_at = next;
		words[next++] = frame->file;
	}
	m->last_frame = VUNWIND_ENTRY(VUNWIND_ENTRY_FRAME, name, m->last_file_at, frame->line);
	words[next] = m->last_frame;
	m->now.words = next + 1;
	m->now.frames++;
}

static __always_inline bool vu_may_know(const struct vu_merge *m)
{
	return m->token && m->now.words < VU_KNOWN_MAX_WORDS && m->now.frames < m->w->max_frames &&
	       !m->full;
}

static inline bool vu_may_keep(const struct vu_merge *m)
{
	return m->token && !m->full && m->w->fuel >= 0;
}

bool vu_known_describe(const struct vu_merge *m, u64 entry, struct vu_known_frame *frame);
bool vu_known_add_inlined(struct vu_merge *m, u64 hash);
void vu_known_keep(struct vu_merge *m, u64 id, u32 first);

/*
 * Add the frames that have @id.  If those are not known, return false: the reader then adds
 * them, and if it is sure of them calls vu_known_keep() with what m->now.words had been.
 */
static __always_inline bool vu_known_add(struct vu_merge *m, u64 id)
{
	const u64 hash = vu_known_hash(m, id);
	struct vu_known_frame frame;

	if (!vu_may_know(m) || !vu_known_get(m, hash, &frame))
		return false;
	if (frame.line & VU_KNOWN_MORE)
		return vu_known_add_inlined(m, hash);
	vu_known_put(m, &frame);
	return true;
}

#endif /* VU_KNOWN_H */
