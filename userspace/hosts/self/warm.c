// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Bring what a walk will need into the CPU's caches.
 *
 * A sampled instruction that is new is a sign that the program has run since the
 * last walk, and has pushed all that out.  A walk would wait for one line after
 * another, so ask for them all at once.  Nothing but speed depends on this file.
 */
#include "self.h"
#include "formats/usual_table.h"

#define SCANNED 2048
#define NEAR_CODE (32UL << 20)
#define RECENT_BITS 6
#define MAX_NOTED 256

/* The low halves of the return addresses that such walks have met lately, by their hash */
static _Alignas(VU_CACHE_LINE) u32 recent[BIT(RECENT_BITS)];

static __always_inline void fetch(const void *start, const void *end)
{
	for (; start < end; start += VU_CACHE_LINE)
		__builtin_prefetch(start, 0, 2);
}

static __always_inline void fetch_rule(const struct vu_cache *cache, u64 mask, u64 ra)
{
	__builtin_prefetch((const void *)cache->returns + (ra & mask));
	if (VU_HINTS)
		__builtin_prefetch(&cache->hints[ra >> VU_HINT_SHIFT & (VU_HINTS - 1)]);
}

/*
 * For a walk from @ip and @sp.  Its outer frames are likely to be those of the last
 * walks.  The inner ones are among the words on the stack that are close to @ip.
 * Return false if the cache is too small to be worth it.
 */
__hot bool vu_self_warm_up(const struct vu_cache *cache, u64 ip, u64 sp, u64 stack_end)
{
	const u64 mask = READ_ONCE(cache->grown) & VU_CACHE_MASK(VU_CACHE_MAX_BITS);
	const u64 end = stack_end - sp < SCANNED ? stack_end : sp + SCANNED;
	const u16 *hint = &cache->search_hints[vu_search_hint_index(ip)];
	const struct vu_brief_source *briefs;

	if (!mask)
		return false;
	__builtin_prefetch(hint);
	vu_prefetch(ip);
	fetch(recent, recent + ARRAY_SIZE(recent));
	fetch(&vu_segments, &vu_segments.region[7]);
	fetch(vu_common_text, vu_quick_text_end);
	briefs = vu_self_briefs(ip);
	if (briefs)
		vu_usual_fetch(vu_usual_window(briefs->table, READ_ONCE(*hint)));
	for (size_t i = 0; i < ARRAY_SIZE(recent); i++)
		fetch_rule(cache, mask, READ_ONCE(recent[i]));
	for (; sp + 8 <= end; sp += 8) {
		const u64 word = vu_load(sp, 8);

		if (word - ip + NEAR_CODE < 2 * NEAR_CODE)
			fetch_rule(cache, mask, word);
	}
	return true;
}

/* Take note of what the walk that was warmed up for has found. */
__hot void vu_self_note_frames(const u64 *frames, int nr)
{
	for (int i = 0; i < nr && i < MAX_NOTED; i++)
		WRITE_ONCE(recent[frames[i] * VU_HASH_FACTOR >> (64 - RECENT_BITS)],
			   (u32)frames[i]);
}
