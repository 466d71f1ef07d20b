// SPDX-License-Identifier: GPL-2.0
/*
 * The object table: the mappings that walks have asked about.
 *
 * It is filled on demand, so its size follows what the stacks pass through and
 * not what the process has mapped.  An MMU notifier takes entries out as their
 * mappings go.  The process can only read these pages, so the module relies on
 * them.
 */
#include "arena.h"

#define PER_PAGE (PAGE_SIZE / sizeof(struct vu_region))

/* The header takes the place of one region. */
static_assert(offsetof(struct vu_table, region) == sizeof(struct vu_region));

static struct vu_table *header_of(struct vu_arena *a)
{
	return a->table[0];
}

static struct vu_region *entry(struct vu_arena *a, u32 index)
{
	return (struct vu_region *)a->table[(index + 1) / PER_PAGE] + (index + 1) % PER_PAGE;
}

/* The first entry that ends above @addr */
static u32 first_after(struct vu_arena *a, unsigned long addr)
{
	u32 low = 0, high = header_of(a)->nr;

	while (low < high) {
		u32 mid = low + (high - low) / 2;

		if (entry(a, mid)->end <= addr)
			low = mid + 1;
		else
			high = mid;
	}
	return low;
}

/* Called in pairs around a change.  The image retries if it sees one go by. */
static void bump_sequence(struct vu_arena *a)
{
	/* The entries must not change while the count looks even and unchanged. */
	smp_wmb();
	WRITE_ONCE(header_of(a)->seq, header_of(a)->seq + 1);
	/* Likewise. */
	smp_wmb();
}

/* The image caches rules only for the code of ELF objects. */
static bool may_have_rules(const struct vu_region *region)
{
	return region->header;
}

/*
 * Remove the entries that overlap a range.  Nothing would tell us when the code
 * of a removed entry goes, so its rules go with it.
 */
static void remove_range(struct vu_arena *a, unsigned long start, unsigned long end, bool keep_code)
{
	u32 nr = header_of(a)->nr, from = first_after(a, start), to = from;

	if (from == nr || entry(a, from)->start >= end)
		return;

	bump_sequence(a);
	for (; from < nr; from++) {
		const struct vu_region *region = entry(a, from);

		if (region->start >= end || (keep_code && may_have_rules(region)))
			*entry(a, to++) = *region;
		else if (may_have_rules(region))
			WRITE_ONCE(a->generation, a->generation + 1);
	}
	WRITE_ONCE(header_of(a)->nr, to);
	bump_sequence(a);
}

static void insert(struct vu_arena *a, const struct vu_region *region)
{
	struct vu_table *table = header_of(a);
	u32 at = first_after(a, region->start), i;

	if (at < table->nr && !memcmp(entry(a, at), region, sizeof(*region)))
		return;
	remove_range(a, region->start, region->end, false);
	if (table->nr == VU_TABLE_REGIONS)
		remove_range(a, 0, ULONG_MAX, true);
	if (table->nr == VU_TABLE_REGIONS)
		remove_range(a, 0, ULONG_MAX, false);

	at = first_after(a, region->start);
	bump_sequence(a);
	for (i = table->nr; i > at; i--)
		*entry(a, i) = *entry(a, i - 1);
	*entry(a, at) = *region;
	WRITE_ONCE(table->nr, table->nr + 1);
	bump_sequence(a);
}

/* With @a->mutex held, so that the table can only shrink meanwhile. */
static bool make_room(struct vu_arena *a)
{
	u32 last = min_t(u32, READ_ONCE(header_of(a)->nr) + VU_MAX_NEIGHBOURS, VU_TABLE_REGIONS);
	u32 index = last / PER_PAGE;
	struct page *page;

	if (a->table[index])
		return true;
	page = vu_arena_page(a, VU_TABLE_PAGE + index);
	if (page)
		a->table[index] = page_address(page);
	return page;
}

/**
 * vu_table_find() - VU_CALL_FIND
 * @a: current's arena
 * @addr: any value at all
 *
 * Context: task work.
 * Return: 0 if the mapping at @addr has been added, or a negative errno.
 */
int vu_table_find(struct vu_arena *a, unsigned long addr)
{
	struct vu_region regions[VU_MAX_NEIGHBOURS];
	int err, i, nr;

	if (mutex_lock_killable(&a->mutex))
		return -EINTR;
	err = make_room(a) ? mmap_read_lock_killable(a->mm) : -ENOMEM;
	if (!err) {
		/* Whatever is found now is unmapped later, and the notifier is told then. */
		nr = vu_describe_mappings(a->mm, addr, regions);
		spin_lock(&a->table_lock);
		for (i = 0; i < nr; i++)
			insert(a, &regions[i]);
		spin_unlock(&a->table_lock);
		mmap_read_unlock(a->mm);
		err = nr ? 0 : -ENOENT;
	}
	mutex_unlock(&a->mutex);
	return err;
}

static int on_invalidate(struct mmu_notifier *notifier, const struct mmu_notifier_range *range)
{
	struct vu_arena *a = container_of(notifier, struct vu_arena, notifier);

	/* mprotect() can turn data into code, but leaves an object's rules as they are. */
	if (range->event != MMU_NOTIFY_UNMAP && range->event != MMU_NOTIFY_PROTECTION_VMA)
		return 0;
	spin_lock(&a->table_lock);
	remove_range(a, range->start, range->end, range->event != MMU_NOTIFY_UNMAP);
	spin_unlock(&a->table_lock);
	return 0;
}

static void on_free(struct mmu_notifier *notifier)
{
	vu_arena_put(container_of(notifier, struct vu_arena, notifier));
}

static const struct mmu_notifier_ops notifier_ops = {
	.invalidate_range_start = on_invalidate,
	.free_notifier = on_free,
};

/* With @a->mutex held.  Fails with -EINTR if a signal is pending. */
int vu_table_subscribe(struct vu_arena *a)
{
	int err;

	a->notifier.ops = &notifier_ops;
	err = mmu_notifier_register(&a->notifier, a->mm);
	if (err)
		return err;
	kref_get(&a->ref);
	a->subscribed = true;
	return 0;
}
