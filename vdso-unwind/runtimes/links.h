/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Frames that are linked through the frame pointer, as many runtimes' are. */
#ifndef VU_LINKS_H
#define VU_LINKS_H

#include "core/access.h"

/* The part of a stack's mapping where two words can be read, once asked about */
struct vu_links {
	u64 start;
	u64 count;
};

/* May a saved frame pointer and a return address be loaded from @addr? */
static __always_inline bool vu_links_hold(struct vu_walk *w, struct vu_links *links, u64 addr)
{
	const struct vu_region *stack;

	if (likely(addr - links->start < links->count) || addr % 8)
		return addr % 8 == 0;
	stack = vu_region_of(w, addr);
	if (stack && (stack->flags & VU_REGION_READ) && stack->end - stack->start >= 16)
		*links = (struct vu_links){ stack->start, stack->end - stack->start - 15 };
	return vu_can_read(w, addr, 16);
}

/* Likewise without asking, and so only in the mapping that was asked about last */
static __always_inline bool vu_links_have(struct vu_links links, u64 addr)
{
	return addr % 8 == 0 && addr - links.start < links.count;
}

/* For a loop that would call vu_record(), and nothing else.  Its frames count once it ends. */
struct vu_sink {
	u64 *frames;
	u64 *stack_pointers;
	u64 nr;
	u64 limit;
};

static __always_inline struct vu_sink vu_sink_begin(const struct vu_walk *w)
{
	return (struct vu_sink){ w->frames, vu_stack_pointers(w), READ_ONCE(*w->nr),
				 w->guessed && w->exact ? 0 : w->max_frames };
}

/* False if vu_record() would fail */
static __always_inline bool vu_sink_add(struct vu_sink *sink, u64 ip, u64 sp)
{
	if (sink->nr >= sink->limit)
		return false;
	sink->frames[sink->nr] = ip;
	if (sink->stack_pointers)
		sink->stack_pointers[sink->nr] = sp;
	sink->nr++;
	return true;
}

static __always_inline void vu_sink_end(struct vu_walk *w, const struct vu_sink *sink)
{
	barrier();
	WRITE_ONCE(*w->nr, sink->nr);
}

/* Make @regs those of a caller, about which no more than its frame pointer stays known. */
static inline void vu_return_to(struct vu_regs *regs, u64 ip, u64 sp)
{
	regs->r[VU_IP] = ip & VU_ADDRESS_MASK;
	regs->r[VU_SP] = sp;
	regs->known &= BIT(VU_IP) | BIT(VU_SP) | BIT(VU_FP);
	regs->interrupted = false;
}

/* Go to the caller of a frame whose saved frame pointer and return address are at @link. */
static inline int vu_follow_link(struct vu_walk *w, struct vu_links *links, u64 link)
{
	if (link < w->regs.r[VU_SP] || !vu_links_hold(w, links, link))
		return VUNWIND_TRUNCATED_BAD_STACK;
	w->regs.r[VU_FP] = vu_load(link, 8);
	w->regs.known |= BIT(VU_FP);
	vu_return_to(&w->regs, vu_load(link + 8, 8), link + 16);
	return 0;
}

static inline int vu_follow_fp(struct vu_walk *w, struct vu_links *links)
{
	if (!(w->regs.known & BIT(VU_FP)))
		return VUNWIND_TRUNCATED_LOST_REGISTER;
	return vu_follow_link(w, links, w->regs.r[VU_FP]);
}

#endif /* VU_LINKS_H */
