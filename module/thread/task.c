// SPDX-License-Identifier: GPL-2.0
/*
 * The table of sampled threads.
 *
 * It is keyed by task_struct, because exec can change a thread's id.  A thread
 * adds itself, perhaps from an NMI, by pushing onto a bucket.  Only the reaper
 * removes, and readers use RCU.
 */
#include <linux/hash.h>
#include <linux/sched/task.h>

#include "task.h"

#define TASK_HASH_BITS 10

static struct vu_task *buckets[BIT(TASK_HASH_BITS)];
static atomic_t nr_tasks;

struct vu_pool vu_task_pool = {
	.name = "vunwind_task",
	.size = sizeof(struct vu_task),
	.depth = 16,
};

static struct vu_task **bucket_of(const struct task_struct *task)
{
	return &buckets[hash_ptr(task, TASK_HASH_BITS)];
}

/* Any context, under RCU.  NULL if @task was not sampled lately. */
struct vu_task *vu_task_of(const struct task_struct *task)
{
	struct vu_task *t;

	for (t = READ_ONCE(*bucket_of(task)); t; t = READ_ONCE(t->next))
		if (t->held.task == task && atomic_read(&t->claim) != VU_DEAD)
			break;
	return t;
}

/* Add current to the table.  The context is that of vu_pool_take(), under RCU. */
struct vu_task *vu_task_create(struct vu_user *user)
{
	struct vu_task *t = vu_pool_take(&vu_task_pool, user);
	struct vu_task **bucket = bucket_of(current), *head;

	if (!t)
		return NULL;
	memset(t, 0, sizeof(*t));
	t->held.task = get_task_struct(current);
	t->user = user;
	t->round.slot.nr = -1;
	t->round.verdict = VU_UNDECIDED;
	raw_spin_lock_init(&t->held.lock);
	INIT_LIST_HEAD(&t->held.list);
	vu_task_set_work(t, vu_prepare, vu_guard);
	atomic_inc(&nr_tasks);

	head = READ_ONCE(*bucket);
	do {
		t->next = head;
	} while (!try_cmpxchg(bucket, &head, t));
	return t;
}

/*
 * Have current run step 3 before it next returns to user mode.  Unlike
 * TIF_NOTIFY_SIGNAL, this flag interrupts no system call.
 */
void vu_task_queue(struct vu_task *t)
{
	vu_task_work_add(&t->prepare.work);
	set_thread_flag(TIF_NOTIFY_RESUME);
}

/* Another task's flush can move a new sample to @t->held.list and leave it there. */
static bool may_have_samples(struct vu_task *t)
{
	bool any;

	if (likely(!atomic_read(&t->held.nr)))
		return false;
	/* The lock's holder has interrupts on, and can take long.  Task work will have a look. */
	if (irqs_disabled())
		return true;
	raw_spin_lock(&t->held.lock);
	any = !llist_empty(&t->held.incoming) || !list_empty(&t->held.list);
	raw_spin_unlock(&t->held.lock);
	return any;
}

/**
 * vu_task_release() - give the claim up
 * @t: a thread with no walk in progress
 *
 * A handler that found @t busy relies on the holder to see its sample.
 *
 * Return: true if @t is out of the caller's hands, false if a sample may have come
 * and the caller has the claim again.
 */
bool vu_task_release(struct vu_task *t)
{
	bool again;

	rcu_read_lock();
	atomic_xchg(&t->claim, VU_IDLE);
	again = may_have_samples(t) && atomic_cmpxchg(&t->claim, VU_IDLE, VU_BUSY) == VU_IDLE;
	rcu_read_unlock();
	return !again;
}

/* Call @fn, under RCU, for each thread in the table.  May sleep. */
void vu_tasks_for_each(void (*fn)(struct vu_task *t, void *arg), void *arg)
{
	struct vu_task *t;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(buckets); i++) {
		if (!READ_ONCE(buckets[i]))
			continue;
		rcu_read_lock();
		for (t = READ_ONCE(buckets[i]); t; t = READ_ONCE(t->next))
			fn(t, arg);
		rcu_read_unlock();
		cond_resched();
	}
}

/**
 * vu_task_unhash() - take a thread out of the table, unless it is busy
 * @t: the thread
 *
 * A thread that has exited runs no more work, whatever its claim says.
 *
 * Context: the reaper.
 * Return: true if @t is to be given to vu_task_free() after a grace period.
 */
bool vu_task_unhash(struct vu_task *t)
{
	struct vu_task **link = bucket_of(t->held.task);

	if (READ_ONCE(t->held.task->exit_state))
		atomic_set(&t->claim, VU_DEAD);
	else if (atomic_cmpxchg(&t->claim, VU_IDLE, VU_DEAD) != VU_IDLE)
		return false;

	while (cmpxchg(link, t, t->next) != t)
		link = &READ_ONCE(*link)->next;
	return true;
}

void vu_task_free(struct vu_task *t)
{
	vu_flush_all(t, VUNWIND_TRUNCATED_MOVED);
	vu_walk_drop(t);
	if (t->round.slot.arena)
		vu_arena_put(t->round.slot.arena);
	if (t->held.spare)
		vu_pool_free(&vu_sample_pool, t->held.spare, t->held.spare->user);
	put_task_struct(t->held.task);
	vu_pool_free(&vu_task_pool, t, t->user);
	atomic_dec(&nr_tasks);
}

bool vu_tasks_exist(void)
{
	return atomic_read(&nr_tasks);
}
