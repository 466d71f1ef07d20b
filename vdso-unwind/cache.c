// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fill the rule cache, and look in it before parsing anything. */
#include "cache.h"
#include "access.h"

/* VU_HASH_FACTOR * HASH_INVERSE is 1 modulo 2^64. */
#define HASH_INVERSE 0xf1de83e19937733dUL

#define SALT_LEAVES 3
#define SALT_ROWS 4

_Static_assert(VU_HASH_FACTOR *HASH_INVERSE == 1, "a hash can be undone");

static void entry_put(struct vu_cache_entry *e, u64 salted, u64 rule)
{
	WRITE_ONCE(e->rule, rule);
	WRITE_ONCE(e->check, salted ^ rule);
}

/* Under another salt an entry decodes to noise, and not to a user address. */
static bool entry_is_live(const struct vu_cache_entry *e, u64 salt)
{
	u64 check = READ_ONCE(e->check);

	return check && ((check ^ READ_ONCE(e->rule) ^ salt) * HASH_INVERSE) >> 47 == 0;
}

/* Count an insertion, and grow a table that is half full.  Races only miscount. */
static void count_fill(struct vu_cache *cache, struct vu_cache_view view)
{
	unsigned int bits = 64 - view.shift;
	u32 fill = READ_ONCE(cache->fill_salt) == view.salt ? READ_ONCE(cache->fill) + 1 : 1;

	WRITE_ONCE(cache->fill_salt, view.salt);
	WRITE_ONCE(cache->fill, fill);
	if (bits < VU_CACHE_MAX_BITS && fill > BIT(bits - 1))
		WRITE_ONCE(cache->level, READ_ONCE(cache->level) + 1);
}

static void put_return(struct vu_walk *w, u64 ra, u64 rule)
{
	struct vu_cache_view view = vu_cache_view(w);
	u64 hash = ra * VU_HASH_FACTOR;
	struct vu_cache_entry *e = &view.entries[hash >> view.shift];
	unsigned int i = 0;

	while (i < VU_CACHE_PROBES && entry_is_live(e + i, view.salt))
		i++;
	/* A victim that varies keeps two addresses from evicting each other forever. */
	if (i == VU_CACHE_PROBES)
		i = READ_ONCE(w->cache->fill) % VU_CACHE_PROBES;
	entry_put(e + i, hash ^ view.salt, rule);
	count_fill(w->cache, view);
}

static struct vu_cached_row *row_slot(struct vu_walk *w, u64 pc)
{
	return &w->cache->rows[pc * VU_HASH_FACTOR >> (64 - VU_CACHE_ROW_BITS)];
}

/* Copy a row into or out of the cache, and return its checksum. */
static u64 copy_row(struct vu_walk *w, u64 pc, union vu_row_words *to,
		    const union vu_row_words *from)
{
	u64 sum = pc ^ vu_salt(w, SALT_ROWS);

	for (size_t i = 0; i < ARRAY_SIZE(to->word); i++) {
		u64 word = READ_ONCE(from->word[i]);

		WRITE_ONCE(to->word[i], word);
		sum = (sum ^ sum >> 32 ^ word) * VU_HASH_FACTOR;
	}
	return sum;
}

static int parse_row(struct vu_walk *w, u64 pc, union vu_row_words *found, u64 *rule)
{
	struct vu_cached_row *slot = row_slot(w, pc);
	int err = vu_row_find(w, pc, &found->row);

	if (err)
		return err;
	*rule = vu_rule_pack(&found->row);
	if (*rule == VU_RULE_ROW)
		WRITE_ONCE(slot->check, copy_row(w, pc, &slot->copy, found));
	return 0;
}

static noinline int parse_rule(struct vu_walk *w, u64 pc, u64 *rule)
{
	union vu_row_words found;
	int err = parse_row(w, pc, &found, rule);

	if (err != VUNWIND_TRUNCATED_NO_INFO)
		return err;
	*rule = VU_RULE_NO_INFO;
	return 0;
}

/* The generation changes when an object's code goes, but not when generated code does. */
static bool is_cacheable(struct vu_walk *w, u64 pc)
{
	const struct vu_region *region = vu_region_of(w, pc);

	return region && region->header;
}

/**
 * vu_rule_get() - get the rule for a frame, from the cache if it is there
 * @w: the walk
 * @ip: the frame's instruction pointer
 * @interrupted: @ip is not a return address
 * @rule: receives the rule
 *
 * Return: 0, VUNWIND_TRUNCATED_BAD_ADDRESS if @ip is not code, or another reason.
 */
int vu_rule_get(struct vu_walk *w, u64 ip, bool interrupted, u64 *rule)
{
	struct vu_cache_entry *leaf;
	u64 hash;
	int err;

	if (!interrupted) {
		if (vu_cache_get(vu_cache_view(w), ip, rule))
			return 0;
		/* A call that never returns can be the last thing in its function. */
		err = parse_rule(w, ip - 1, rule);
		if (!err && is_cacheable(w, ip - 1))
			put_return(w, ip, *rule);
		return err;
	}

	hash = ip * VU_HASH_FACTOR;
	leaf = &w->cache->leaves[hash >> (64 - VU_CACHE_LEAF_BITS)];
	hash ^= vu_salt(w, SALT_LEAVES);
	if (vu_entry_get(leaf, hash, rule))
		return 0;
	err = parse_rule(w, ip, rule);
	if (!err && is_cacheable(w, ip))
		entry_put(leaf, hash, *rule);
	return err;
}

/**
 * vu_row_get() - get the whole row behind a rule
 * @w: the walk
 * @pc: the frame's vu_frame_pc()
 * @rule: its rule, of VU_KIND_FRAME or VU_KIND_ROW
 * @row: receives the row
 *
 * Return: 0, or the reason why a row that had left the cache was not found again.
 */
int vu_row_get(struct vu_walk *w, u64 pc, u64 rule, struct vu_row *row)
{
	struct vu_cached_row *slot = row_slot(w, pc);
	union vu_row_words found;
	int err;

	if (rule != VU_RULE_ROW) {
		vu_rule_unpack(rule, row);
		return 0;
	}
	if (copy_row(w, pc, &found, &slot->copy) != READ_ONCE(slot->check)) {
		err = parse_row(w, pc, &found, &rule);
		if (err)
			return err;
	}
	*row = found.row;
	return 0;
}
