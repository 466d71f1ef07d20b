/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Language runtimes, which know about frames what no ELF object says.
 *
 * 1. A runtime is an object that has a marker: an exported symbol or a note.
 *    An object is examined when a walk first meets it.  When a walk meets code
 *    that is in no object, so is everything on the loader's list.
 * 2. Each runtime has a slot in the cache, where it can keep what took long to
 *    learn.  That can be lost at any time, and is then learnt again.  An object
 *    may be found before it has been relocated or initialised.
 * 3. It defines vu_NAME_row() and so on for the hooks that list.h gives it.
 *
 * All that a runtime reads may be in the middle of an update, or garbage.
 */
#ifndef VU_RUNTIME_H
#define VU_RUNTIME_H

#include "core/cache.h"
#include "formats/object.h"
#include "runtimes/list.h"

/* "vunwind", the owner of the notes of the hook protocol */
#define VU_NOTE_VUNWIND 0x646e69776e7576UL

/*
 * vu_NAME_row() is a source of exact rows, as in formats/source.h, but returns
 * VU_NOT_MINE for other code.  Such a runtime has no marker, slot or state.  It is
 * asked about each object, which w->object describes, and keeps vu_memo_put()s.
 */
#define VU_ROWS BIT(0)
/* vu_NAME_rule() may correct the rule of a frame in its object, before that is cached. */
#define VU_RULES BIT(1)
/* vu_NAME_step() is offered each frame that has no rule.  See vu_runtime_step(). */
#define VU_STEPS BIT(2)
/* vu_NAME_frames() adds logical frames, and returns false if it has missed one.  See merge.h. */
#define VU_FRAMES BIT(3)

#define VU_KIND_NAME(name, ...) VU_RUNTIME_##name,
#define VU_KIND_SPACE(name, hooks, space, ...) u64 name[(space) / 8];
#define VU_KIND_IF_FRAMES(name, hooks, ...) | (u64) !!((hooks)&VU_FRAMES) << VU_RUNTIME_##name
#define VU_KIND_IF_RULES(name, hooks, ...) | (u64) !!((hooks)&VU_RULES) << VU_RUNTIME_##name

enum vu_runtime_kind { VU_RUNTIMES(VU_KIND_NAME) VU_NR_RUNTIME_KINDS };

/* See known.h.  The name and the file are entries of VUNWIND_ENTRY_KNOWN. */
struct vu_known_frame {
	u64 check;
	u64 name;
	u64 file;
	u64 line;
};

#define VU_KNOWN_BITS 9

struct vu_spaces {
	u32 sent[2048]; /* see text.c */
	struct vu_known_frame known[BIT(VU_KNOWN_BITS)];

	VU_RUNTIMES(VU_KIND_SPACE)
};

_Static_assert(VU_NR_RUNTIME_KINDS <= 64 && sizeof(struct vu_spaces) <= 8UL * VU_CACHE_SPACE_WORDS,
	       "the kinds fit a word, and their spaces the cache");

static __always_inline struct vu_spaces *vu_spaces(const struct vu_walk *w)
{
	return (struct vu_spaces *)w->cache->spaces;
}

/* The cache's part for one kind of runtime.  It starts as zeros, and any thread can write it. */
#define VU_SPACE(w, name, type)                                                           \
	({                                                                                \
		_Static_assert(sizeof(type) <= sizeof(vu_spaces(w)->name), "see list.h"); \
		(type *)vu_spaces(w)->name;                                               \
	})

/**
 * struct vu_runtime - a runtime that has been found
 * @header: the address of its object's ELF header
 * @kind: what it is
 * @slot: where the cache has it
 */
struct vu_runtime {
	u64 header;
	enum vu_runtime_kind kind;
	unsigned int slot;
};

struct vu_merge;

#define VU_KIND_HOOKS(name, ...)                                                       \
	int vu_##name##_row(struct vu_walk *w, u64 pc, struct vu_row *row);            \
	void vu_##name##_rule(struct vu_walk *w, u64 ip, bool interrupted, u64 *rule); \
	int vu_##name##_step(struct vu_walk *w, const struct vu_runtime *rt);          \
	bool vu_##name##_frames(struct vu_merge *m, const struct vu_runtime *rt);

VU_RUNTIMES(VU_KIND_HOOKS)

/* discover.c */
void vu_examine(struct vu_walk *w);
void vu_examine_all(struct vu_walk *w);
u64 vu_runtime_open(struct vu_walk *w, const struct vu_runtime *rt);
u64 vu_runtime_noted(struct vu_walk *w, const struct vu_runtime *rt);
bool vu_state_get(struct vu_walk *w, const struct vu_runtime *rt, void *state, size_t size);
void vu_state_put(struct vu_walk *w, const struct vu_runtime *rt, const void *state, size_t size);

/* Describe the runtime in @slot; false if there is none. */
static inline bool vu_runtime_at(struct vu_walk *w, unsigned int slot, struct vu_runtime *rt)
{
	u64 found = READ_ONCE(w->cache->runtimes.found[slot]);

	*rt = (struct vu_runtime){ found & -VU_MIN_PAGE_SIZE, found % VU_MIN_PAGE_SIZE, slot };
	return found;
}

/* Has a runtime been found that is of one of @kinds, which has a bit for each? */
static __always_inline bool vu_has_found(struct vu_walk *w, u64 kinds)
{
	const struct vu_runtimes *all = &w->cache->runtimes;

	if (likely(!(READ_ONCE(all->kinds) & kinds)))
		return false;
	for (int slot = 0; slot < VU_CACHE_RUNTIMES; slot++) {
		const u64 found = READ_ONCE(all->found[slot]);

		if (found && (kinds >> found % 64 & 1))
			return true;
	}
	return false;
}

static __always_inline u64 *vu_examined_slot(struct vu_walk *w, u64 header, u64 *check)
{
	*check = vu_mix(vu_salt(w, VU_SALT_RUNTIMES), header + vu_tag_of(w, header));
	return &w->cache->runtimes.examined[*check >> (64 - VU_CACHE_EXAMINED_BITS)];
}

/* Is it known that vu_runtime_rule() would do nothing for the object at @header? */
static __always_inline bool vu_needs_no_runtime(struct vu_walk *w, u64 header)
{
	u64 check;
	const u64 *examined = vu_examined_slot(w, header, &check);

	return READ_ONCE(*examined) == check && !vu_has_found(w, 0 VU_RUNTIMES(VU_KIND_IF_RULES));
}

/* Has a walk of this process met a runtime that has logical frames? */
static __always_inline bool vu_has_interpreter(struct vu_walk *w)
{
	return vu_has_found(w, 0 VU_RUNTIMES(VU_KIND_IF_FRAMES));
}

/* In vu_NAME_step(): have the last recorded frame carry @word to vu_NAME_frames(). */
static inline void vu_carry(struct vu_walk *w, const struct vu_runtime *rt, u64 word)
{
	if (vu_stack_pointers(w) && w->nr_carried++ < VU_MAX_CARRIED)
		w->carried[w->nr_carried - 1] = (struct vu_carried){ word, *w->nr - 1, rt->kind };
}

/* runtime.c */
u32 vu_version_at(struct vu_walk *w, u64 text);
int vu_runtime_row(struct vu_walk *w, u64 pc, struct vu_row *row);
void vu_runtime_rule(struct vu_walk *w, u64 ip, bool interrupted, u64 *rule);
int vu_runtime_step(struct vu_walk *w, u64 rule);
bool vu_runtime_frames(struct vu_merge *m, const struct vu_runtime *rt);

#endif /* VU_RUNTIME_H */
