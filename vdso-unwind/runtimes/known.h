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
	return vu_hash_word(m->salt, id);
}

static __always_inline struct vu_known_frame *vu_known_slot(const struct vu_merge *m, u64 hash)
{
	return &m->known[hash >> (64 - VU_KNOWN_BITS)];
}

/* Where a frame goes that is pushed out of its slot, so that two of one stack can both stay */
static __always_inline struct vu_known_frame *vu_known_spare(const struct vu_merge *m, u64 hash)
{
	return vu_known_slot(m, hash ^ BIT(64 - VU_KNOWN_BITS));
}

/* The keys are hashes, so a sum tells a torn write. */
static __always_inline u64 vu_known_check(u64 hash, const struct vu_known_frame *frame)
{
	return hash + frame->name + 2 * frame->file + frame->line;
}

/* Copy @kept; false unless it is whole, and was set with @hash. */
static __always_inline bool vu_known_is(const struct vu_known_frame *kept, u64 hash,
					struct vu_known_frame *frame)
{
	frame->name = READ_ONCE(kept->name);
	frame->file = READ_ONCE(kept->file);
	frame->line = READ_ONCE(kept->line);
	return READ_ONCE(kept->check) == vu_known_check(hash, frame);
}

static __always_inline bool vu_known_get(const struct vu_merge *m, u64 hash,
					 struct vu_known_frame *frame)
{
	return likely(vu_known_is(vu_known_slot(m, hash), hash, frame)) ||
	       vu_known_is(vu_known_spare(m, hash), hash, frame);
}

/* There is room for this, below VU_KNOWN_MAX_WORDS and m->max_frames. */
static __always_inline void vu_known_put(struct vu_merge *m, const struct vu_known_frame *frame)
{
	const u64 name = m->now.words;
	u64 *const words = m->words;
	u64 next = name + 1, entry;

	m->now.frames++;
	if (frame->file != m->last_file) {
		m->last_file = frame->file;
		m->in_last_file = VUNWIND_ENTRY(0, 0, next, 0);
		words[next++] = frame->file;
	}
	entry = m->in_last_file | VUNWIND_ENTRY(VUNWIND_ENTRY_FRAME, name, 0, frame->line);
	m->last_frame = entry;
	m->now.words = next + 1;
	words[name] = frame->name;
	words[next] = entry;
}

static __always_inline bool vu_may_know(const struct vu_merge *m)
{
	return m->token && m->now.words < VU_KNOWN_MAX_WORDS && m->now.frames < m->max_frames &&
	       !m->full;
}

static inline bool vu_may_keep(const struct vu_merge *m)
{
	return m->token && !m->full && m->w->fuel >= 0;
}

void vu_known_set(const struct vu_merge *m, u64 hash, u64 proof,
		  const struct vu_known_frame *frame);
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
