// SPDX-License-Identifier: GPL-2.0
/* The life of an arena, from a process's first sample to its consumer's end. */
#include <linux/file.h>
#include <linux/hashtable.h>
#include <linux/kthread.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "arena.h"
#include "event.h"
#include "inject.h"

/* By mm, so that vfork children and other CLONE_VM tasks share their parent's. */
static DEFINE_HASHTABLE(arenas, 8);
static DEFINE_MUTEX(arenas_mutex);
/* Those in the table, and those that are being torn down */
static atomic_t nr_arenas;

/* Runs from an SRCU callback if the notifier was the last to go. */
static void arena_free(struct kref *ref)
{
	struct vu_arena *a = container_of(ref, struct vu_arena, ref);
	struct page *page;
	unsigned long index;

	xa_for_each(&a->pages, index, page) {
		put_page(page);
		vu_uncharge(a->user, PAGE_SIZE);
	}
	xa_destroy(&a->pages);
	vu_loans_free(a);
	vu_uncharge(a->user, sizeof(*a));
	mmdrop(a->mm);
	kfree(a);
}

void vu_arena_put(struct vu_arena *a)
{
	kref_put(&a->ref, arena_free);
}

/**
 * vu_arena_page() - get a page of the table, the cache or the slots
 * @a: the arena
 * @index: which
 *
 * Context: may sleep.
 * Return: the page, which lasts as long as @a, or NULL if it cannot be had.
 */
struct page *vu_arena_page(struct vu_arena *a, pgoff_t index)
{
	struct page *page = xa_load(&a->pages, index), *old;

	if (page)
		return page;
	if (vu_inject_no_memory() || !vu_charge(a->user, PAGE_SIZE))
		return NULL;
	page = alloc_page(VU_GFP | __GFP_ZERO);
	old = page ? xa_cmpxchg(&a->pages, index, NULL, page, VU_GFP) : NULL;
	if (page && !old)
		return page;

	if (page)
		put_page(page);
	vu_uncharge(a->user, PAGE_SIZE);
	return xa_is_err(old) ? NULL : old;
}

/* A process can hold its mmap_lock for long, so each has a work item of its own. */
static void teardown(struct work_struct *work)
{
	struct vu_arena *a = container_of(work, struct vu_arena, teardown);

	mutex_lock(&a->mutex);
	if (a->nr_parts && mmget_not_zero(a->mm)) {
		kthread_use_mm(a->mm);
		vu_unmap_all(a);
		kthread_unuse_mm(a->mm);
		mmput(a->mm);
	}
	if (a->file)
		fput(a->file);
	a->file = NULL;
	if (a->subscribed)
		mmu_notifier_put(&a->notifier);
	mutex_unlock(&a->mutex);

	vu_arena_put(a);
	atomic_dec(&nr_arenas);
}

static struct vu_arena *arena_create(void)
{
	struct vu_user *user = vu_user_of(current_real_cred());
	char comm[TASK_COMM_LEN];
	struct vu_arena *a;

	if (!user || vu_inject_no_memory() || !vu_charge(user, sizeof(*a)))
		return NULL;
	a = kzalloc(sizeof(*a), VU_GFP);
	if (!a) {
		vu_uncharge(user, sizeof(*a));
		return NULL;
	}
	kref_init(&a->ref);
	mutex_init(&a->mutex);
	spin_lock_init(&a->table_lock);
	xa_init(&a->pages);
	INIT_WORK(&a->teardown, teardown);
	a->user = user;
	a->retry_at = jiffies;
	a->mm = current->mm;
	mmgrab(a->mm);
	if (vu_comm_is_excluded(get_task_comm(comm, current->group_leader)))
		a->refusal = VUNWIND_TRUNCATED_OPTED_OUT;

	hash_add(arenas, &a->hash, (unsigned long)a->mm);
	atomic_inc(&nr_arenas);
	return a;
}

static struct vu_arena *find_or_create(void)
{
	struct vu_arena *a;

	mutex_lock(&arenas_mutex);
	hash_for_each_possible(arenas, a, hash, (unsigned long)current->mm)
		if (a->mm == current->mm)
			break;
	a = a ?: arena_create();
	if (a)
		kref_get(&a->ref);
	mutex_unlock(&arenas_mutex);
	return a;
}

/* Each step is done once, so that a signal only puts the rest off. */
static int set_up(struct vu_arena *a, unsigned int nr_slots)
{
	int err = 0;

	vu_inject(VU_AT_MAP);
	/* A fault gets one of these two pages if it can have no other. */
	if (!a->table[0]) {
		struct page *page = vu_arena_page(a, VU_TABLE_PAGE);

		if (!page || !vu_arena_page(a, VU_CACHE_PAGE))
			return -ENOMEM;
		a->table[0] = page_address(page);
	}
	while (!err && vu_slots_in_parts(a->nr_parts) <= nr_slots)
		err = vu_map_next_part(a);
	if (!err && !a->subscribed)
		err = vu_table_subscribe(a);
	if (!err)
		/* Pairs with the acquire in vu_slot_get(). */
		smp_store_release(&a->nr_slots, vu_slots_in_parts(a->nr_parts));
	return err;
}

/**
 * vu_arena_grow() - make more slots ready, setting the arena up if it has none
 * @a: current's arena
 * @nr_slots: how many the caller found
 *
 * Return: 0 or the reason why there are no more.
 */
int vu_arena_grow(struct vu_arena *a, unsigned int nr_slots)
{
	int err = 0;

	if (nr_slots == VU_MAX_SLOTS)
		return VUNWIND_TRUNCATED_BACKLOG;
	if (mutex_lock_killable(&a->mutex))
		return VUNWIND_TRUNCATED_EXIT;
	if (!vu_arena_is_whole(a) || time_before(jiffies, a->retry_at))
		err = -EINTR;
	else if (a->nr_slots == nr_slots)
		err = set_up(a, nr_slots);

	/* A security policy will say the same again, and audit it again. */
	if (err == -EACCES || err == -EPERM)
		WRITE_ONCE(a->refusal, VUNWIND_TRUNCATED_NO_ARENA);
	else if (err && err != -EINTR && err != -ENOMEM)
		a->retry_at = jiffies + HZ;
	mutex_unlock(&a->mutex);

	if (err == -ENOMEM)
		return VUNWIND_TRUNCATED_NO_MEMORY;
	return err ? VUNWIND_TRUNCATED_NO_ARENA : 0;
}

/**
 * vu_arena_get() - find current's arena, which may have nothing mapped yet
 * @cached: NULL or a reference to some arena; replaced if it is not the one
 *
 * Context: task work.
 * Return: 0 or the reason why the thread cannot use an arena.
 */
int vu_arena_get(struct vu_arena **cached)
{
	struct vu_arena *a = *cached;

	if (unlikely(!a || a->mm != current->mm || READ_ONCE(a->retired))) {
		if (a)
			vu_arena_put(a);
		a = find_or_create();
		*cached = a;
		if (!a)
			return VUNWIND_TRUNCATED_NO_MEMORY;
	}
	return READ_ONCE(a->refusal);
}

/**
 * vu_arenas_retire() - start taking back the arenas that nobody needs
 * @all: no event is left
 *
 * Context: the reaper, before it frees the events that it has marked.
 */
void vu_arenas_retire(bool all)
{
	struct hlist_node *next;
	struct vu_arena *a;
	int bucket;

	mutex_lock(&arenas_mutex);
	hash_for_each_safe(arenas, bucket, next, a, hash) {
		const struct vu_event *ev = READ_ONCE(a->event);

		if (!all && !(ev && ev->reaped) && atomic_read(&a->mm->mm_users))
			continue;
		hash_del(&a->hash);
		WRITE_ONCE(a->retired, true);
		queue_work(vu_teardown_queue, &a->teardown);
	}
	mutex_unlock(&arenas_mutex);
}

/* A table has come for @user, or for all if that is NULL: earlier guesses are out of date. */
void vu_arenas_forget_rules(const struct vu_user *user)
{
	struct vu_arena *a;
	int bucket;

	mutex_lock(&arenas_mutex);
	hash_for_each(arenas, bucket, a, hash) {
		if (!READ_ONCE(a->wants_tables) || (user && a->user != user))
			continue;
		spin_lock(&a->table_lock);
		WRITE_ONCE(a->generation, a->generation + 1);
		spin_unlock(&a->table_lock);
	}
	mutex_unlock(&arenas_mutex);
}

bool vu_arenas_exist(void)
{
	return atomic_read(&nr_arenas);
}

/* Wait for the last arenas to be freed.  Only their notifiers can still hold them. */
void vu_arenas_exit(void)
{
	mmu_notifier_synchronize();
}
