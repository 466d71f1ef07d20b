// SPDX-License-Identifier: GPL-2.0
/* Hand slots out, and read results from them without trusting a word. */
#include "slot.h"

static_assert(PAGE_SIZE >= VU_MIN_PAGE_SIZE && PAGE_SIZE <= VU_MAX_PAGE_SIZE);
static_assert(VU_SLOT_LOGICAL % PAGE_SIZE == 0 && VU_SLOT_SIZE % PAGE_SIZE == 0);
static_assert(VU_SLOT_OFFSET % PAGE_SIZE + sizeof(struct vu_slot) <= PAGE_SIZE);

#define FRAMES_IN_FIRST_PAGE \
	((PAGE_SIZE - VU_SLOT_OFFSET % PAGE_SIZE - offsetof(struct vu_slot, frames)) / sizeof(u64))

static pgoff_t request_page(int slot)
{
	return VU_SLOTS_PAGE + slot * VU_SLOT_PAGES + VU_REQUEST_PAGE;
}

/* For the holder of the slot */
static struct vu_slot *request_of(struct vu_arena *a, unsigned int slot)
{
	bool is_kept = slot < ARRAY_SIZE(a->requests);
	struct vu_slot *request = is_kept ? a->requests[slot] : NULL;
	struct page *page;

	if (likely(request))
		return request;
	page = vu_arena_page(a, request_page(slot));
	if (page)
		request = page_address(page) + offset_in_page(VU_SLOT_OFFSET);
	if (is_kept)
		WRITE_ONCE(a->requests[slot], request);
	return request;
}

/**
 * vu_slot_get() - take the lowest free slot, so that few are ever touched
 * @slot: has current's arena, and receives the slot
 *
 * Context: task work.
 * Return: 0 or the reason why there is none.
 */
int vu_slot_get(struct vu_slot_ref *slot)
{
	struct vu_arena *a = slot->arena;
	unsigned int free;

	for (;;) {
		/* Pairs with the release in set_up(). */
		unsigned int nr = smp_load_acquire(&a->nr_slots);
		int reason;

		free = find_first_zero_bit(a->busy_slots, nr);
		if (free < nr) {
			if (!test_and_set_bit(free, a->busy_slots))
				break;
			continue;
		}
		reason = vu_arena_grow(a, nr);
		if (reason)
			return reason;
	}

	slot->nr = free;
	slot->request = request_of(a, free);
	if (slot->request)
		return 0;
	vu_slot_put(slot);
	return VUNWIND_TRUNCATED_NO_MEMORY;
}

/* It is the copy that is checked, since the process can change the original. */
static __always_inline bool copy_frames(u64 *to, const u64 *from, size_t nr)
{
	const u64 *at = to, *end = to + nr;
	u64 bits = 0;

	memcpy(to, from, nr * sizeof(*to));
	/* The compiler must not take the check's values from the original. */
	barrier();
	for (size_t left = nr / 16; left; left--, at += 16)
		bits |= at[0] | at[1] | at[2] | at[3] | at[4] | at[5] | at[6] | at[7] | at[8] |
			at[9] | at[10] | at[11] | at[12] | at[13] | at[14] | at[15];
	for (size_t left = nr % 16 / 4; left; left--, at += 4)
		bits |= at[0] | at[1] | at[2] | at[3];
	while (at < end)
		bits |= *at++;
	if (likely(bits < TASK_SIZE_MAX))
		return true;
	for (at = to; at < end; at++)
		if (*at >= TASK_SIZE_MAX)
			return false;
	return true;
}

/* The rest of vu_slot_read() */
static noinline bool read_pages(const struct vu_slot_ref *slot, u64 *frames, u32 nr)
{
	const u64 *from = slot->request->frames;
	pgoff_t index = request_page(slot->nr);

	for (;;) {
		size_t part = min_t(size_t, nr, (PAGE_SIZE - offset_in_page(from)) / sizeof(u64));
		struct page *page;

		if (!copy_frames(frames, from, part))
			return false;
		frames += part;
		nr -= part;
		if (!nr)
			return true;
		page = xa_load(&slot->arena->pages, ++index);
		if (!page)
			return false;
		from = page_address(page);
	}
}

/**
 * vu_slot_read() - copy a walk's frames
 * @slot: the walk's slot
 * @frames: where to
 * @nr: how many, at most VUNWIND_MAX_FRAMES
 *
 * Return: false unless all are user addresses.  Anything else could pass for a
 * kernel frame, a marker or a change of context.
 */
bool vu_slot_read(const struct vu_slot_ref *slot, u64 *frames, u32 nr)
{
	if (unlikely(nr > FRAMES_IN_FIRST_PAGE))
		return read_pages(slot, frames, nr);
	return copy_frames(frames, slot->request->frames, nr);
}

/**
 * vu_slot_read_logical() - copy a walk's logical frames, which the module never looks at
 * @slot: the walk's slot
 * @words: where to
 * @nr: how many, at most VUNWIND_LOGICAL_MAX_WORDS
 */
void vu_slot_read_logical(const struct vu_slot_ref *slot, u64 *words, u32 nr)
{
	pgoff_t index = VU_SLOTS_PAGE + slot->nr * VU_SLOT_PAGES + VU_SLOT_LOGICAL / PAGE_SIZE;

	while (nr) {
		size_t part = min_t(size_t, nr, PAGE_SIZE / sizeof(u64));
		struct page *page = xa_load(&slot->arena->pages, index++);

		/* What the buffer holds is from another process's chain. */
		if (page)
			memcpy(words, page_address(page), part * sizeof(u64));
		else
			memset(words, 0, part * sizeof(u64));
		words += part;
		nr -= part;
	}
}
