/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Search the table of .eh_frame_hdr in the one form that linkers give it. */
#ifndef VU_USUAL_TABLE_H
#define VU_USUAL_TABLE_H

#include "core/access.h"
#include "core/pointer.h"

/* Version 1, then the encodings of .eh_frame, the count and the table */
#define VU_USUAL_HEADER                                               \
	(1 | (VU_PE_PCREL | VU_PE_SDATA4) << 8 | VU_PE_UDATA4 << 16 | \
	 (VU_PE_DATAREL | VU_PE_SDATA4) << 24)
#define VU_USUAL_COUNT 8
#define VU_USUAL_ENTRIES 12
#define VU_USUAL_ENTRY_SIZE 8UL

/* The bytes of entries that are fetched at once */
#define VU_USUAL_WINDOW 512UL
/* A hint is where a window starts, in these */
#define VU_USUAL_HINT_UNIT 32UL

/* False if @obj has no such table. */
static __always_inline bool vu_usual_open(struct vu_walk *w, const struct vu_object *obj,
					  struct vu_usual_table *table)
{
	const u64 base = obj->eh_frame_hdr, size = obj->eh_frame_hdr_size;

	if (size < VU_USUAL_ENTRIES || !vu_can_read(w, base, size) ||
	    vu_load(base, 4) != VU_USUAL_HEADER)
		return false;
	*table = (struct vu_usual_table){ base, vu_load(base + VU_USUAL_COUNT, 4) };
	return table->nr - 1 < (size - VU_USUAL_ENTRIES) / VU_USUAL_ENTRY_SIZE;
}

/* Of two entries, the later unless @target is before it; with no branch to miss. */
static __always_inline u64 vu_usual_choose(u64 low, u64 mid, s32 target)
{
	return (s32)vu_load(mid, 4) <= target ? mid : low;
}

/* Narrow @left bytes at @low, a power of two, down to a window. */
static __always_inline u64 vu_usual_narrow(u64 low, u64 left, s32 target)
{
	for (u64 half = left / 2; half >= VU_USUAL_WINDOW;) {
		const u64 mid = low + half;

		/* Whichever half is next, its middle is then on the way from memory. */
		half /= 2;
		vu_prefetch(low + half);
		vu_prefetch(mid + half);
		low = vu_usual_choose(low, mid, target);
	}
	return low;
}

/* Few searches share their last steps, so each would wait for memory in turn. */
static __always_inline void vu_usual_fetch(u64 window)
{
#pragma GCC unroll 16
	for (u64 at = 0; at <= VU_USUAL_WINDOW; at += VU_CACHE_LINE)
		vu_prefetch(window + at);
}

/* Where the window that @hint stands for would begin */
static __always_inline u64 vu_usual_window(struct vu_usual_table table, u64 hint)
{
	return table.base + VU_USUAL_ENTRIES + hint * VU_USUAL_HINT_UNIT;
}

/* That window, if @target is in it; or else 0 */
static __always_inline u64 vu_usual_guess(struct vu_usual_table table, s32 target, u64 hint)
{
	const u64 offset = hint * VU_USUAL_HINT_UNIT, low = vu_usual_window(table, hint);

	if (offset + VU_USUAL_WINDOW >= table.nr * VU_USUAL_ENTRY_SIZE)
		return 0;
	vu_usual_fetch(low);
	return (s32)vu_load(low, 4) <= target && (s32)vu_load(low + VU_USUAL_WINDOW, 4) > target ?
		       low :
		       0;
}

/* The only FDE that can cover @pc, or 0.  *@hint may be anything, and is improved; or it is NULL. */
static __always_inline u64 vu_usual_fde(struct vu_usual_table table, u64 pc, u16 *hint)
{
	const u64 first = table.base + VU_USUAL_ENTRIES, size = table.nr * VU_USUAL_ENTRY_SIZE;
	const s32 target = (s32)(pc - table.base);
	u64 low = hint ? vu_usual_guess(table, target, READ_ONCE(*hint)) : 0;
	const bool was_guessed = low;

	if (table.base + target != pc)
		return 0;
	if (!was_guessed) {
		u64 left = BIT(63 - __builtin_clzl(size));

		/* After one uneven step, the bytes that are left are a power of two. */
		low = vu_usual_narrow(vu_usual_choose(first, first + size - left, target), left,
				      target);
		if (unlikely(left < VU_USUAL_WINDOW)) {
			while ((left /= 2) >= VU_USUAL_ENTRY_SIZE)
				low = vu_usual_choose(low, low + left, target);
			goto found;
		}
		vu_usual_fetch(low);
	}
#pragma GCC unroll 8
	for (u64 half = VU_USUAL_WINDOW / 2; half >= VU_USUAL_ENTRY_SIZE; half /= 2)
		low = vu_usual_choose(low, low + half, target);
	if (hint && !was_guessed && low - first >= VU_USUAL_WINDOW / 2)
		WRITE_ONCE(*hint, (low - first - VU_USUAL_WINDOW / 2) / VU_USUAL_HINT_UNIT);
found:
	return (s32)vu_load(low, 4) <= target ? table.base + (s32)vu_load(low + 4, 4) : 0;
}

#endif /* VU_USUAL_TABLE_H */
