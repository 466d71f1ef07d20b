/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The only way in which the walker reads the process's memory: first ask
 * whether a range may be read, then load from it.
 */
#ifndef VU_ACCESS_H
#define VU_ACCESS_H

#include "core/walk.h"

const struct vu_region *vu_region_of(struct vu_walk *w, u64 addr);
bool vu_can_read_elsewhere(struct vu_walk *w, u64 addr, u64 size);
const struct vu_region *vu_code_region(struct vu_walk *w, u64 addr);
u64 vu_probe_page(struct vu_walk *w, u64 addr);
bool vu_read_elsewhere(struct vu_walk *w, u64 addr, unsigned int size, u64 *value);
u64 vu_peek_elsewhere(struct vu_walk *w, u64 addr, unsigned int size);

/* Load 1, 2, 4 or 8 bytes from a range that has been checked. */
static __always_inline u64 vu_load(u64 addr, unsigned int size)
{
	u64 value = 0;

	if (VU_HOST_HAS(LOADS))
		return vu_host_load(VU_UNTAGGED(addr), size);
	__builtin_memcpy(&value, (const void *)addr, size);
	return value;
}

/* Most reads are from the region that the last one was from. */
static __always_inline bool vu_is_near(const struct vu_walk *w, u64 addr, u64 size)
{
	return likely(addr < w->read_end && addr >= w->read_start && size <= w->read_end - addr);
}

/* May vu_load() be used on the whole range? */
static __always_inline bool vu_can_read(struct vu_walk *w, u64 addr, u64 size)
{
	return vu_is_near(w, addr, size) || vu_can_read_elsewhere(w, addr, size);
}

/* Check and load up to 8 bytes. */
static __always_inline bool vu_read(struct vu_walk *w, u64 addr, unsigned int size, u64 *value)
{
	if (!__builtin_constant_p(size) || (size & (size - 1)) || !vu_is_near(w, addr, size))
		return vu_read_elsewhere(w, addr, size, value);
	*value = vu_load(addr, size);
	return true;
}

/* Load 1, 2, 4 or 8 bytes, or give 0, which as a pointer leads to nothing either. */
static __always_inline u64 vu_peek(struct vu_walk *w, u64 addr, unsigned int size)
{
	if (!__builtin_constant_p(size) || !vu_is_near(w, addr, size))
		return vu_peek_elsewhere(w, addr, size);
	return vu_load(addr, size);
}

static __always_inline struct vu_readable *vu_span_of(const struct vu_walk *w, u64 addr)
{
	return &w->spans[(addr >> VU_SPAN_SHIFT) % VU_SPANS];
}

static __always_inline bool vu_is_in_span(const struct vu_walk *w, u64 addr, u64 size)
{
	const struct vu_readable *span = vu_span_of(w, addr);
	const u64 offset = addr - span->start;

	return likely(offset < span->count &&
		      (size <= VU_SPAN_REACH || size - VU_SPAN_REACH < span->count - offset));
}

static inline void vu_use_spans(struct vu_walk *w, struct vu_readable *spans)
{
#pragma GCC unroll 16
	for (int i = 0; i < VU_SPANS; i++)
		WRITE_ONCE(spans[i].count, 0);
	w->spans = spans;
}

/* These three are for readers of logical frames, whose objects are in one region after another. */
static __always_inline bool vu_can_read_heap(struct vu_walk *w, u64 addr, u64 size)
{
	return vu_is_in_span(w, addr, size) || vu_can_read_elsewhere(w, addr, size);
}

static __always_inline u64 vu_peek_heap(struct vu_walk *w, u64 addr, unsigned int size)
{
	return vu_can_read_heap(w, addr, size) ? vu_load(addr, size) : 0;
}

static __always_inline bool vu_read_heap(struct vu_walk *w, u64 addr, u64 *value)
{
	if (!vu_can_read_heap(w, addr, 8))
		return false;
	*value = vu_load(addr, 8);
	return true;
}

#define VU_CACHE_LINE 64

/* Start to fetch any address into the CPU's cache.  This never faults. */
static __always_inline void vu_prefetch(u64 addr)
{
	if (!VU_HOST_HAS(LOADS))
		__builtin_prefetch((const void *)addr);
}

/**
 * struct vu_cursor - a position in a range that has been checked
 * @pos: the next address to read
 * @end: the end of the range
 * @bad: a read has failed; it and all later ones gave 0
 */
struct vu_cursor {
	u64 pos;
	u64 end;
	bool bad;
};

u64 vu_get_long_uleb(struct vu_cursor *c);
s64 vu_get_sleb(struct vu_cursor *c);

/* Open a cursor, which is bad from the start if the range may not be read. */
static inline struct vu_cursor vu_cursor(struct vu_walk *w, u64 tagged, u64 size)
{
	const u64 addr = VU_UNTAGGED(tagged);

	if (!vu_can_read(w, addr, size))
		return (struct vu_cursor){ .bad = true };
	return (struct vu_cursor){ addr, addr + size, false };
}

static inline void vu_cursor_fail(struct vu_cursor *c)
{
	c->pos = c->end;
	c->bad = true;
}

static __always_inline bool vu_skip(struct vu_cursor *c, u64 size)
{
	if (unlikely(c->end - c->pos < size)) {
		vu_cursor_fail(c);
		return false;
	}
	c->pos += size;
	return true;
}

static __always_inline u64 vu_get(struct vu_cursor *c, unsigned int size)
{
	return vu_skip(c, size) ? vu_load(c->pos - size, size) : 0;
}

/* Get a byte of data whose size is not known.  The cursor comes from vu_cursor_at(). */
static __always_inline u8 vu_get_onward(struct vu_walk *w, struct vu_cursor *c)
{
	if (likely(c->pos != c->end))
		return vu_load(c->pos++, 1);
	if (!c->bad && vu_can_read(w, c->pos, 1))
		c->end = w->read_end + (c->pos - VU_UNTAGGED(c->pos));
	return vu_get(c, 1);
}

static inline struct vu_cursor vu_cursor_at(u64 addr)
{
	return (struct vu_cursor){ addr, addr, false };
}

static inline u64 vu_get_uleb(struct vu_cursor *c)
{
	if (likely(c->pos < c->end)) {
		u64 byte = vu_load(c->pos, 1);

		if (likely(byte < 0x80)) {
			c->pos++;
			return byte;
		}
	}
	return vu_get_long_uleb(c);
}

/* Split the next @size bytes off as a cursor of their own. */
static inline struct vu_cursor vu_get_block(struct vu_cursor *c, u64 size)
{
	u64 start = c->pos;

	if (!vu_skip(c, size))
		return *c;
	return (struct vu_cursor){ start, c->pos, c->bad };
}

#endif /* VU_ACCESS_H */
