/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The rule cache, which all threads of a process share without a lock.
 *
 * An entry is two words that are written separately, and a writer can be
 * abandoned between them.  So the first holds hash ^ rule ^ salt: it matches
 * only if both come from one write, and only under the same salt.  Changing
 * the salt therefore empties the cache without touching it.
 *
 * The table starts small and grows, so that a short-lived process touches one
 * page of it.  Interrupted instructions have a table of their own: there are
 * far more of them than return addresses, which they would push out.
 */
#ifndef VU_CACHE_H
#define VU_CACHE_H

#include "rule.h"

#define VU_CACHE_MAX_BITS 13
#define VU_CACHE_PROBES 16
#define VU_CACHE_LEAF_BITS 9
#define VU_CACHE_ROW_BITS 5
#define VU_CACHE_MEMO_BITS 6
#define VU_CACHE_INDEXES 4
#define VU_INDEX_BUCKETS 1024

/* Each kind of entry has a salt of its own; those below these are the levels'. */
enum vu_salt {
	VU_SALT_LEAVES = 3,
	VU_SALT_ROWS,
	VU_SALT_EH_FRAME,
	VU_SALT_SUPPLIED,
	VU_SALT_INDEX,
};

/* 2^64 divided by the golden ratio; being odd, it maps no two addresses alike */
#define VU_HASH_FACTOR 0x9e3779b97f4a7c15UL

struct vu_cache_entry {
	u64 check;
	u64 rule;
};

union vu_row_words {
	struct vu_row row;
	u64 word[sizeof(struct vu_row) / 8];
};

struct vu_cached_row {
	u64 check;
	union vu_row_words copy;
};

/* Two words that are known about an object, and that it took the host to learn */
struct vu_memo {
	u64 check;
	u64 word[2];
};

/* See eh_frame_index.c. */
struct vu_index {
	u64 check;
	u64 builds;
	u64 bucket[VU_INDEX_BUCKETS];
};

/**
 * struct vu_cache - the layout of the VU_CACHE_SIZE bytes
 * @level: how many times the table of return addresses has grown
 * @fill: roughly how many rules it has been given since
 * @fill_salt: the salt under which @fill was counted
 * @returns: rules by return address, with linear probing
 * @leaves: rules by interrupted instruction
 * @rows: the rows behind VU_RULE_ROW
 * @memos: what the host has said about objects
 * @indexes: for objects whose .eh_frame has no search table
 */
struct vu_cache {
	u32 level;
	u32 fill;
	u64 fill_salt;
	struct vu_cache_entry returns[BIT(VU_CACHE_MAX_BITS) + VU_CACHE_PROBES];
	struct vu_cache_entry leaves[BIT(VU_CACHE_LEAF_BITS)];
	struct vu_cached_row rows[BIT(VU_CACHE_ROW_BITS)];
	struct vu_memo memos[BIT(VU_CACHE_MEMO_BITS)];
	struct vu_index indexes[VU_CACHE_INDEXES];
};

_Static_assert(sizeof(struct vu_cache) <= VU_CACHE_SIZE, "the cache fits its mapping");

/**
 * struct vu_cache_view - the table of return addresses at one level
 * @entries: the table
 * @salt: the salt of its entries
 * @shift: what turns a hash into an index
 */
struct vu_cache_view {
	struct vu_cache_entry *entries;
	u64 salt;
	unsigned int shift;
};

static inline u64 vu_salt(const struct vu_walk *w, u64 variant)
{
	return ((w->generation << 3 | variant) + 1) * 0xc2b2ae3d27d4eb4fUL;
}

/* The levels have 128, 1,024 and 8,192 entries. */
static inline struct vu_cache_view vu_cache_view(const struct vu_walk *w)
{
	u32 level = READ_ONCE(w->cache->level);

	if (level > 2)
		level = 2;
	return (struct vu_cache_view){ w->cache->returns, vu_salt(w, level),
				       64 - VU_CACHE_MAX_BITS + 3 * (2 - level) };
}

static __always_inline bool vu_entry_get(const struct vu_cache_entry *e, u64 salted, u64 *rule)
{
	*rule = READ_ONCE(e->rule);
	return (READ_ONCE(e->check) ^ *rule) == salted;
}

/* Look a return address up.  This is the inner loop of a warm walk. */
static __always_inline bool vu_cache_get(struct vu_cache_view view, u64 ra, u64 *rule)
{
	u64 hash = ra * VU_HASH_FACTOR;
	const struct vu_cache_entry *e = &view.entries[hash >> view.shift];

	hash ^= view.salt;
	if (likely(vu_entry_get(e, hash, rule)))
		return true;
	for (int i = 1; i < VU_CACHE_PROBES; i++)
		if (vu_entry_get(e + i, hash, rule))
			return true;
	return false;
}

int vu_rule_get(struct vu_walk *w, u64 ip, bool interrupted, u64 *rule);
int vu_row_get(struct vu_walk *w, u64 *rule, struct vu_row *row);
void vu_guess_put(struct vu_walk *w, u64 rule, const struct vu_row *row);
bool vu_memo_get(struct vu_walk *w, u64 header, enum vu_salt kind, u64 *a, u64 *b);
void vu_memo_put(struct vu_walk *w, u64 header, enum vu_salt kind, u64 a, u64 b);

#endif /* VU_CACHE_H */
