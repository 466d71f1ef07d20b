// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fill the rule cache. */
#include "core/cache.h"

/* VU_HASH_FACTOR * HASH_INVERSE is 1 modulo 2^64. */
#define HASH_INVERSE 0xf1de83e19937733dUL

/* The table's first growth is by this much.  Later ones double it, unless memory is no object. */
#define GROWTH_BITS ((VU_CACHE_MAX_BITS - VU_CACHE_MIN_BITS + 1) / 2)

_Static_assert((VU_HASH_FACTOR * HASH_INVERSE) == 1, "a hash can be undone");

/* Under another salt an entry decodes to noise, and not to a key. */
static u64 key_of(u64 check, u64 turned, u64 salt)
{
	return (check ^ turned) * HASH_INVERSE - salt;
}

/* A guess replaces the entry that said there was no information. */
static __always_inline bool may_replace(const struct vu_cache_entry *e, u64 salt, u64 salted)
{
	const u64 check = READ_ONCE(e->check), turned = READ_ONCE(e->turned);

	return !check || key_of(check, turned, salt) >> VU_KEY_BITS || (check ^ turned) == salted;
}

static __always_inline void insert(struct vu_walk *w, struct vu_cache_view view, u64 ra, u64 tag,
				   u64 rule)
{
	struct vu_cache_entry *e = vu_cache_at(view, vu_cache_home(view, ra));
	u64 salted = (ra + tag + view.salt) * VU_HASH_FACTOR;

	if (!may_replace(e, view.salt, salted)) {
		unsigned int i = 0;

		e = vu_cache_at(view, vu_cache_overflow(view, salted));
		while (i < VU_CACHE_PROBES && !may_replace(e + i, view.salt, salted))
			i++;
		/* A victim that varies keeps two addresses from evicting each other forever. */
		e += i < VU_CACHE_PROBES ? i : READ_ONCE(w->cache->fill) % VU_CACHE_PROBES;
	}
	vu_entry_put(e, salted, rule);
	if (vu_has_hints(view))
		WRITE_ONCE(w->cache->hints[ra >> VU_HINT_SHIFT & (VU_HINTS - 1)],
			   (u8)(vu_rule_turn(rule) / 8));
}

/*
 * To move a rule is far cheaper than to find it again.  A few are overwritten before their
 * turn, and one that has a tag no longer tells where its home is.
 */
static noinline void grow(struct vu_walk *w, struct vu_cache_view old)
{
	const int bits = vu_cache_has_grown(w) && !VU_HOST_HAS(BIG_CACHE) ? 1 : GROWTH_BITS;
	struct vu_cache_entry *const end = vu_cache_at(old, old.mask) + VU_CACHE_PROBES;
	struct vu_cache_view view;
	u32 fill = 0;

	WRITE_ONCE(w->cache->grown, old.mask << bits | old.mask);
	view = vu_cache_view(w, 0);
	for (struct vu_cache_entry *e = old.entries; e < end; e++) {
		const u64 check = READ_ONCE(e->check), turned = READ_ONCE(e->turned);
		const u64 key = key_of(check, turned, old.salt);

		if (!check || key >> VU_ADDRESS_BITS)
			continue;
		WRITE_ONCE(e->check, 0);
		insert(w, view, key, 0, vu_rule_unturn(turned));
		fill++;
	}
	WRITE_ONCE(w->cache->fill_salt, view.salt);
	WRITE_ONCE(w->cache->fill, fill);
}

/*
 * Count an insertion, and grow a table that is too full.  Races only miscount.
 * Return false if @view has gone, or is far too full for another entry to be of use.
 */
static __always_inline bool count_fill(struct vu_walk *w, struct vu_cache_view view)
{
	struct vu_cache *cache = w->cache;
	u64 size = view.mask / sizeof(*view.entries) + 1;
	/* For a short-lived process, a second page is dearer than collisions. */
	u64 limit = size == BIT(VU_CACHE_MIN_BITS) ? BIT(VU_CACHE_MIN_BITS - 1) :
						     size / VU_CACHE_SPARSENESS;
	u32 fill = READ_ONCE(cache->fill_salt) == view.salt ? READ_ONCE(cache->fill) + 1 : 1;

	WRITE_ONCE(cache->fill_salt, view.salt);
	WRITE_ONCE(cache->fill, fill);
	w->nr_kept++;
	/* The readers of logical frames have a use for the memory of the last step. */
	if (likely(fill <= limit) || size >= BIT(VU_CACHE_MAX_BITS - !!vu_stack_pointers(w)))
		return true;
	/* Pages are dear, and one deep stack is no sign that there will be another walk. */
	if (fill <= w->nr_kept)
		return fill <= size;
	grow(w, view);
	return false;
}

__hot void vu_return_keep(struct vu_walk *w, u64 key, u64 tag, u64 rule)
{
	const struct vu_cache_view view = vu_cache_view(w, 0);

	if (count_fill(w, view))
		insert(w, view, key, tag, rule);
}

/* Leaves count towards the first growth, which gives them their own table too. */
void vu_count_leaf(struct vu_walk *w)
{
	count_fill(w, vu_cache_view(w, 0));
}

static struct vu_cached_row *row_slot(struct vu_walk *w, u64 ip)
{
	if (!vu_cache_has_grown(w))
		return &w->cache->first.rows[ip * VU_HASH_FACTOR >> (64 - VU_CACHE_FIRST_ROW_BITS)];
	return &w->cache->rows[ip * VU_HASH_FACTOR >> (64 - VU_CACHE_ROW_BITS)];
}

/* Copy a row into or out of the cache.  Its checksum covers all that it was found by. */
static u64 copy_row(struct vu_walk *w, u64 key, bool interrupted, u64 rule, union vu_row_words *to,
		    const union vu_row_words *from)
{
	u64 sum = vu_mix(vu_mix(vu_salt(w, VU_SALT_ROWS), key << 1 | interrupted), rule);

	for (size_t i = 0; i < ARRAY_SIZE(to->word); i++) {
		u64 word = READ_ONCE(from->word[i]);

		WRITE_ONCE(to->word[i], word);
		sum = vu_mix(sum, word);
	}
	return sum;
}

/* Keep the rule of a frame in an object, and its row if the rule is of VU_KIND_ROW. */
void vu_frame_keep(struct vu_walk *w, u64 ip, bool interrupted, u64 rule, const struct vu_row *row)
{
	u64 tag = vu_tag_of(w, vu_frame_pc(ip, interrupted));

	if (tag == VU_TAG_UNKNOWN)
		return;
	vu_rule_keep(w, ip, tag, interrupted, rule);
	if (vu_rule_kind(rule) == VU_KIND_ROW) {
		const union vu_row_words words = { *row };
		struct vu_cached_row *slot = row_slot(w, ip);

		WRITE_ONCE(slot->check,
			   copy_row(w, ip + tag, interrupted, rule, &slot->copy, &words));
	}
}

/* Find the row behind @rule, which is of VU_KIND_ROW and that of w->regs; false if it has gone. */
bool vu_row_recall(struct vu_walk *w, u64 rule, struct vu_row *row)
{
	const bool interrupted = w->regs.interrupted;
	u64 ip = w->regs.r[VU_IP], key = ip + vu_tag_of(w, vu_frame_pc(ip, interrupted));
	struct vu_cached_row *slot = row_slot(w, ip);

	return copy_row(w, key, interrupted, rule, (union vu_row_words *)row, &slot->copy) ==
	       READ_ONCE(slot->check);
}

static struct vu_cached_object *object_slot(struct vu_walk *w, u64 text)
{
	return &w->cache->objects[text * VU_HASH_FACTOR >> (64 - VU_CACHE_OBJECT_BITS)];
}

static __always_inline u64 copy_object(struct vu_walk *w, u64 key, union vu_object_words *to,
				       const union vu_object_words *from)
{
	u64 sum = vu_mix(vu_salt(w, VU_SALT_OBJECTS), key);

#pragma GCC unroll 16
	for (size_t i = 0; i < ARRAY_SIZE(to->word); i++) {
		u64 word = READ_ONCE(from->word[i]);

		WRITE_ONCE(to->word[i], word);
		sum = vu_mix(sum, word);
	}
	return sum;
}

/* Keep w->object, whose code is in the mapping that starts at @text. */
void vu_object_keep(struct vu_walk *w, u64 text)
{
	const u64 tag = vu_cache_has_grown(w) ? vu_tag_of(w, w->object.start) : VU_TAG_UNKNOWN;
	struct vu_cached_object *slot = object_slot(w, text);

	if (tag != VU_TAG_UNKNOWN)
		WRITE_ONCE(slot->check, copy_object(w, text + tag, &slot->copy,
						    (union vu_object_words *)&w->object));
}

/* Return false, with garbage in @obj, if that has been forgotten. */
__hot bool vu_object_recall(struct vu_walk *w, u64 text, struct vu_object *obj)
{
	const struct vu_cached_object *slot = object_slot(w, text);

	return vu_cache_has_grown(w) &&
	       copy_object(w, text + vu_tag_of(w, text), (union vu_object_words *)obj,
			   &slot->copy) == READ_ONCE(slot->check);
}

static struct vu_memo *memo_slot(struct vu_walk *w, u64 header, enum vu_salt kind, u64 *sum)
{
	*sum = vu_mix(vu_salt(w, kind), header + vu_tag_of(w, header));
	if (!vu_cache_has_grown(w))
		return &w->cache->first.memos[*sum >> (64 - VU_CACHE_FIRST_MEMO_BITS)];
	return &w->cache->memos[*sum >> (64 - VU_CACHE_MEMO_BITS)];
}

/*
 * Recall what vu_memo_put() was told in this generation about the object whose ELF
 * header is at @header.  Return false if it has been forgotten.
 */
bool vu_memo_get(struct vu_walk *w, u64 header, enum vu_salt kind, u64 *a, u64 *b)
{
	u64 sum;
	const struct vu_memo *memo = memo_slot(w, header, kind, &sum);

	*a = READ_ONCE(memo->word[0]);
	*b = READ_ONCE(memo->word[1]);
	return READ_ONCE(memo->check) == vu_mix(vu_mix(sum, *a), *b);
}

void vu_memo_put(struct vu_walk *w, u64 header, enum vu_salt kind, u64 a, u64 b)
{
	u64 sum;
	struct vu_memo *memo = memo_slot(w, header, kind, &sum);

	if (vu_tag_of(w, header) == VU_TAG_UNKNOWN)
		return;
	WRITE_ONCE(memo->word[0], a);
	WRITE_ONCE(memo->word[1], b);
	WRITE_ONCE(memo->check, vu_mix(vu_mix(sum, a), b));
}
