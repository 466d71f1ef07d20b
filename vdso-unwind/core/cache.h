/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The rule cache, which all threads of a process share without a lock.
 *
 * An entry is two words that are written separately, and a writer can be
 * abandoned between them.  So the first holds hash(address + salt) ^ rule: it
 * matches only if both come from one write, and only under the same salt.
 * Changing the salt therefore empties the cache without touching it.
 *
 * The tables start small and grow, so that a short-lived process touches one
 * page of the cache.  Interrupted instructions have a table of their own: there
 * are far more of them than return addresses, which they would push out.
 *
 * At its full size, a big cache's table no longer fits in the CPU's first-level
 * cache.  It then has hints beside it: for each 32 bytes of code, the size of
 * the last frame that was seen there.  A wrong hint costs nothing but time.
 */
#ifndef VU_CACHE_H
#define VU_CACHE_H

#include "asm/fold.h"
#include "core/rule.h"

#define VU_CACHE_MIN_BITS 7
#define VU_CACHE_MAX_BITS (VU_HOST_HAS(BIG_CACHE) ? 15 : 13)
/* A sparser table has fewer collisions. */
#define VU_CACHE_SPARSENESS (VU_HOST_HAS(BIG_CACHE) ? 8 : 2)
#define VU_CACHE_OVERFLOW_SHIFT (64 - VU_CACHE_MAX_BITS - 4)
#define VU_CACHE_PROBES 16
#define VU_HINT_SHIFT 5
#define VU_HINTS (VU_HOST_HAS(BIG_CACHE) && VU_STEP_TAKES_HINTS ? BIT(24 - VU_HINT_SHIFT) : 0)
#define VU_SEARCH_HINT_SHIFT 13
#define VU_SEARCH_HINTS 2048
#define VU_CACHE_LEAF_BITS 9
#define VU_CACHE_ROW_BITS (sizeof(struct vu_row) > 256 ? 4 : 5)
#define VU_CACHE_MEMO_BITS 6
#define VU_CACHE_FIRST_LEAF_BITS 5
#define VU_CACHE_FIRST_MEMO_BITS 3
#define VU_CACHE_FIRST_ROW_BITS 1
#define VU_CACHE_OBJECT_BITS 4
#define VU_CACHE_INDEXES 4
#define VU_CACHE_RUNTIMES 8
#define VU_CACHE_EXAMINED_BITS 6
#define VU_CACHE_SPACE_WORDS 8832
#define VU_STATE_WORDS 63
#define VU_INDEX_BUCKETS 1024

/* Each kind of entry has a salt of its own. */
enum vu_salt {
	VU_SALT_RETURNS,
	VU_SALT_LEAVES,
	VU_SALT_ROWS,
	VU_SALT_EH_FRAME,
	VU_SALT_SUPPLIED,
	VU_SALT_INDEX,
	VU_SALT_RUNTIMES,
	VU_SALT_RUNTIME_MEMOS,
	VU_SALT_OBJECTS,
};

/* 2^64 divided by the golden ratio; being odd, it maps no two addresses alike */
#define VU_HASH_FACTOR 0x9e3779b97f4a7c15UL

/* Add a word to a checksum. */
static inline u64 vu_mix(u64 sum, u64 word)
{
	return (sum ^ sum >> 32 ^ word) * VU_HASH_FACTOR;
}

/* Add two words at the cost of one.  @hash is to look random from the start. */
static __always_inline u64 vu_hash_pair(u64 hash, u64 a, u64 b)
{
	return vu_fold(hash ^ a, b ^ VU_HASH_FACTOR);
}

/* An address plus its tag has this many bits. */
#define VU_KEY_BITS (VU_ADDRESS_BITS + 2)
#define VU_TAG_UNKNOWN 1

/* Make a tag that no address can be mistaken for. */
static inline u64 vu_tag(u64 hash)
{
	return hash >> (66 - VU_KEY_BITS) | BIT(VU_KEY_BITS - 2);
}

static inline u64 vu_tag_of(struct vu_walk *w, u64 addr)
{
	return VU_HOST_HAS(TAGS) ? vu_host_tag(w, addr) : 0;
}

struct vu_cache_entry {
	u64 check;
	u64 turned;
};

#define VU_CACHE_MASK(bits) ((BIT(bits) - 1) * sizeof(struct vu_cache_entry))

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

union vu_object_words {
	struct vu_object object;
	u64 word[sizeof(struct vu_object) / 8];
};

struct vu_cached_object {
	u64 check;
	union vu_object_words copy;
};

/* What stands in for the larger tables until that of return addresses has grown */
struct vu_first_tables {
	struct vu_cache_entry leaves[BIT(VU_CACHE_FIRST_LEAF_BITS)];
	struct vu_memo memos[BIT(VU_CACHE_FIRST_MEMO_BITS)];
	struct vu_cached_row rows[BIT(VU_CACHE_FIRST_ROW_BITS)];
};

/* See eh_frame_index.c. */
struct vu_index {
	u64 check;
	u64 builds;
	u64 bucket[VU_INDEX_BUCKETS];
};

/**
 * struct vu_runtimes - what discover.c has found
 * @kinds: a bit for each kind that @found has ever had
 * @found: for each runtime, the address of its ELF header plus its kind
 * @link: the pointer at which the loader's list will go on
 * @link_check: its checksum
 * @rest_check: with tags, a checksum of the members after @link that have been examined
 * @examined: the checksums of objects that have been searched for markers
 */
struct vu_runtimes {
	u64 kinds;
	u64 found[VU_CACHE_RUNTIMES];
	u64 link;
	u64 link_check;
	u64 rest_check;
	u64 examined[BIT(VU_CACHE_EXAMINED_BITS)];
};

/* What one runtime keeps */
struct vu_state {
	u64 check;
	u64 word[VU_STATE_WORDS];
};

/**
 * struct vu_cache - the layout of the VU_CACHE_SIZE bytes
 * @grown: the mask of the table of return addresses, or 0 until it has grown
 * @fill: roughly how many rules it has been given since
 * @fill_salt: the salt under which @fill was counted
 * @runtimes: in the first page, unless walks of native code have no use for it
 * @first: the small tables
 * @returns: rules by return address; see vu_cache_get()
 * @leaves: rules by interrupted instruction
 * @search_hints: by the address of code, where in its .eh_frame_hdr a search has ended
 * @objects: what the headers of objects say, once the table has grown
 * @rows: the rows behind VU_RULE_ROW
 * @memos: what the host has said about objects
 * @indexes: for objects whose .eh_frame has no search table
 * @states: one for each of the runtimes
 * @spaces: shared out among the kinds of runtime; see VU_SPACE()
 * @hints: the sizes of frames in words, by the low 24 bits of the address
 */
struct vu_cache {
	u32 grown;
	u32 fill;
	u64 fill_salt;
#if VU_HOST_HAS(LOGICAL)
	struct vu_runtimes runtimes;
#endif
	struct vu_first_tables first;
	struct vu_cache_entry returns[BIT(VU_CACHE_MAX_BITS) + VU_CACHE_PROBES];
	struct vu_cache_entry leaves[BIT(VU_CACHE_LEAF_BITS)];
	u16 search_hints[VU_SEARCH_HINTS];
	struct vu_cached_object objects[BIT(VU_CACHE_OBJECT_BITS)];
	struct vu_cached_row rows[BIT(VU_CACHE_ROW_BITS)];
	struct vu_memo memos[BIT(VU_CACHE_MEMO_BITS)];
	struct vu_index indexes[VU_CACHE_INDEXES];
#if !VU_HOST_HAS(LOGICAL)
	struct vu_runtimes runtimes;
#endif
	struct vu_state states[VU_CACHE_RUNTIMES];
	u64 spaces[VU_CACHE_SPACE_WORDS];
	u8 hints[VU_HINTS];
};

#define VU_HINTS_OFFSET \
	(__builtin_offsetof(struct vu_cache, hints) - __builtin_offsetof(struct vu_cache, returns))

_Static_assert(VU_HOST_HAS(BIG_CACHE) || sizeof(struct vu_cache) <= VU_CACHE_SIZE,
	       "the cache fits its mapping");

/**
 * struct vu_cache_view - the table of return addresses at one size
 * @entries: the table
 * @salt: the salt of its entries
 * @mask: the offset of its last entry that an address can hash to
 */
struct vu_cache_view {
	struct vu_cache_entry *entries;
	u64 salt;
	u64 mask;
};

static inline u64 vu_salt(const struct vu_walk *w, u64 variant)
{
	return ((w->generation << 4 | variant) + 1) * 0xc2b2ae3d27d4eb4fUL;
}

/* Each size has a salt of its own.  A tag is part of it, and so costs a lookup nothing. */
static inline struct vu_cache_view vu_cache_view(const struct vu_walk *w, u64 tag)
{
	u64 mask = (READ_ONCE(w->cache->grown) | VU_CACHE_MASK(VU_CACHE_MIN_BITS)) &
		   VU_CACHE_MASK(VU_CACHE_MAX_BITS);

	return (struct vu_cache_view){ w->cache->returns,
				       vu_salt(w, VU_SALT_RETURNS) + (mask << (VU_KEY_BITS - 6)) +
					       tag,
				       mask };
}

static inline bool vu_has_hints(struct vu_cache_view view)
{
	return VU_HINTS > 0 && view.mask == VU_CACHE_MASK(VU_CACHE_MAX_BITS);
}

static __always_inline bool vu_entry_get(const struct vu_cache_entry *e, u64 salted, u64 *turned)
{
	*turned = READ_ONCE(e->turned);
	return (READ_ONCE(e->check) ^ *turned) == salted;
}

static __always_inline void vu_entry_put(struct vu_cache_entry *e, u64 salted, u64 rule)
{
	WRITE_ONCE(e->turned, vu_rule_turn(rule));
	WRITE_ONCE(e->check, salted ^ vu_rule_turn(rule));
}

/*
 * Where a return address is looked for first.  A multiplication here would be
 * a third of a frame's cost.  Calls that share these bits go to the overflow.
 */
static __always_inline u64 vu_cache_home(struct vu_cache_view view, u64 ra)
{
	return ra & view.mask;
}

/* Where its other VU_CACHE_PROBES entries start; @salted is good at any stride. */
static __always_inline u64 vu_cache_overflow(struct vu_cache_view view, u64 salted)
{
	return salted >> VU_CACHE_OVERFLOW_SHIFT & view.mask;
}

static __always_inline struct vu_cache_entry *vu_cache_at(struct vu_cache_view view, u64 offset)
{
	return (void *)view.entries + offset;
}

/* Look a return address up.  vu_step_loop() has the first two probes in assembly. */
static __always_inline bool vu_cache_get(struct vu_cache_view view, u64 ra, u64 *turned)
{
	u64 at = vu_cache_home(view, ra), salted = (ra + view.salt) * VU_HASH_FACTOR;

	if (likely(vu_entry_get(vu_cache_at(view, at), salted, turned)))
		return true;
	/* While the home has never been used nothing overflows, and that line is seldom at hand. */
	if (!*turned)
		return false;
	at = vu_cache_overflow(view, salted);
	for (int i = 0; i < VU_CACHE_PROBES; i++) {
		if (vu_entry_get(vu_cache_at(view, at) + i, salted, turned))
			return true;
		/* Nothing is put beyond an entry that has never been used. */
		if (!READ_ONCE(vu_cache_at(view, at)[i].check))
			break;
	}
	return false;
}

static inline bool vu_cache_has_grown(const struct vu_walk *w)
{
	return READ_ONCE(w->cache->grown);
}

static __always_inline size_t vu_search_hint_index(u64 pc)
{
	return (pc >> VU_SEARCH_HINT_SHIFT) % VU_SEARCH_HINTS;
}

/* For a short-lived process the page would be dearer than the searches, and this is NULL. */
static __always_inline u16 *vu_search_hint(const struct vu_walk *w, u64 pc)
{
	if (!vu_cache_has_grown(w))
		return NULL;
	return &w->cache->search_hints[vu_search_hint_index(pc)];
}

static inline struct vu_cache_entry *vu_leaf_entry(struct vu_walk *w, u64 key, u64 *salted)
{
	u64 hash = key * VU_HASH_FACTOR;

	*salted = hash ^ vu_salt(w, VU_SALT_LEAVES);
	if (!vu_cache_has_grown(w))
		return &w->cache->first.leaves[hash >> (64 - VU_CACHE_FIRST_LEAF_BITS)];
	return &w->cache->leaves[hash >> (64 - VU_CACHE_LEAF_BITS)];
}

/* Look an interrupted instruction up. */
static __always_inline bool vu_leaf_get(struct vu_walk *w, u64 key, u64 *turned)
{
	u64 salted;
	const struct vu_cache_entry *leaf = vu_leaf_entry(w, key, &salted);

	return vu_entry_get(leaf, salted, turned);
}

/* Look a frame up under @key, which is its instruction pointer or stands for that. */
static __always_inline bool vu_rule_recall(struct vu_walk *w, u64 key, u64 tag, bool interrupted,
					   u64 *rule)
{
	u64 turned;
	bool found = interrupted ? vu_leaf_get(w, key + tag, &turned) :
				   vu_cache_get(vu_cache_view(w, tag), key, &turned);

	*rule = vu_rule_unturn(turned);
	return found;
}

void vu_return_keep(struct vu_walk *w, u64 key, u64 tag, u64 rule);
void vu_count_leaf(struct vu_walk *w);

static __always_inline void vu_rule_keep(struct vu_walk *w, u64 key, u64 tag, bool interrupted,
					 u64 rule)
{
	struct vu_cache_entry *leaf;
	u64 salted;

	if (!interrupted) {
		vu_return_keep(w, key, tag, rule);
		return;
	}
	if (unlikely(!vu_cache_has_grown(w)))
		vu_count_leaf(w);
	leaf = vu_leaf_entry(w, key + tag, &salted);
	vu_entry_put(leaf, salted, rule);
}

void vu_frame_keep(struct vu_walk *w, u64 ip, bool interrupted, u64 rule, const struct vu_row *row);
bool vu_row_recall(struct vu_walk *w, u64 rule, struct vu_row *row);
void vu_object_keep(struct vu_walk *w, u64 text);
bool vu_object_recall(struct vu_walk *w, u64 text, struct vu_object *obj);
bool vu_memo_get(struct vu_walk *w, u64 header, enum vu_salt kind, u64 *a, u64 *b);
void vu_memo_put(struct vu_walk *w, u64 header, enum vu_salt kind, u64 a, u64 b);

#endif /* VU_CACHE_H */
