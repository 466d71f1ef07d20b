// SPDX-License-Identifier: GPL-2.0
/*
 * The per-task page for consumers.  A slot itself is never shown to them: it is
 * torn, the target's to write, and would outlive their right to read it.  Each
 * watcher gets a copy of its own, which only the watched thread writes.
 */
#include <linux/anon_inodes.h>
#include <linux/hashtable.h>
#include <linux/irq_work.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "top.h"
#include "emit.h"

/* The watched thread does the copying, so there is a limit to it. */
#define MAX_WATCHERS 16

/**
 * struct watch - one consumer's view of one thread
 * @hash: in the table, by @task
 * @task: the thread, with a reference
 * @exec_id: its self_exec_id before @rights were granted
 * @rights: checked again at each result
 * @user: who pays
 * @max_frames: the room in @page
 * @seen: the sequence count that read() last returned
 * @page: what the consumer maps
 * @wait: where it polls
 * @hang_up: wakes that, from a hook that may not take its lock
 */
struct watch {
	struct hlist_node hash;
	struct task_struct *task;
	u64 exec_id;
	struct vu_rights rights;
	struct vu_user *user;
	u32 max_frames;
	u32 seen;
	struct vunwind_page *page;
	wait_queue_head_t wait;
	struct irq_work hang_up;
};

/* Changed under vu_mutex, and read under RCU */
static DEFINE_HASHTABLE(watches, 8);
unsigned long vu_nr_watches;

#define for_each_watch(w, of)                                             \
	hash_for_each_possible_rcu(watches, w, hash, (unsigned long)(of), \
				   lockdep_is_held(&vu_mutex))

static size_t page_size_of(const struct watch *w)
{
	return PAGE_ALIGN(struct_size(w->page, frames, w->max_frames));
}

static void publish(struct watch *w, const struct vu_round *round, int verdict)
{
	struct vunwind_page *page = w->page;

	WRITE_ONCE(page->seq, page->seq + 1);
	/* Nothing else changes while the count looks even. */
	smp_wmb();
	page->nr = vu_fetch_frames(round, page->frames, w->max_frames, &verdict);
	page->verdict = verdict;
	page->time = ktime_get_ns();
	/* Pairs with the consumer's acquire.  The count wraps around, but not to 0. */
	smp_store_release(&page->seq, page->seq + 1 ?: 2);
	wake_up_interruptible_poll(&w->wait, EPOLLIN);
}

/* Show current's watchers the round that it has finished.  Context: task work. */
void vu_watch_publish(const struct vu_round *round, int verdict)
{
	struct watch *w;

	rcu_read_lock();
	for_each_watch(w, current)
		if (w->task == current && w->exec_id == current->self_exec_id && current->mm &&
		    !(w->page->flags & VUNWIND_PAGE_REVOKED) && vu_may_redirect(&w->rights))
			publish(w, round, verdict);
	rcu_read_unlock();
}

static void hang_up(struct irq_work *work)
{
	wake_up_interruptible_poll(&container_of(work, struct watch, hang_up)->wait, EPOLLHUP);
}

static void revoke(struct watch *w)
{
	WRITE_ONCE(w->page->flags, VUNWIND_PAGE_REVOKED);
	irq_work_queue(&w->hang_up);
}

/* Current is in exec or exit.  Context: under RCU. */
void vu_watch_revoke(void)
{
	struct watch *w;

	for_each_watch(w, current)
		if (w->task == current)
			revoke(w);
}

static ssize_t watch_read(struct file *file, char __user *buffer, size_t size, loff_t *pos)
{
	struct watch *w = file->private_data;
	u32 seq = READ_ONCE(w->page->seq) & ~1;

	if (size < sizeof(seq))
		return -EINVAL;
	WRITE_ONCE(w->seen, seq);
	return put_user(seq, (u32 __user *)buffer) ?: sizeof(seq);
}

static __poll_t watch_poll(struct file *file, poll_table *table)
{
	struct watch *w = file->private_data;
	__poll_t events = 0;

	poll_wait(file, &w->wait, table);
	if ((READ_ONCE(w->page->seq) & ~1) != READ_ONCE(w->seen))
		events |= EPOLLIN | EPOLLRDNORM;
	if (READ_ONCE(w->page->flags) & VUNWIND_PAGE_REVOKED)
		events |= EPOLLHUP;
	return events;
}

/* The file is not open for writing, so no shared mapping of it can become writable. */
static int watch_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct watch *w = file->private_data;

	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	return remap_vmalloc_range(vma, w->page, vma->vm_pgoff);
}

static void watch_free(struct watch *w)
{
	if (w->user)
		vu_uncharge(w->user, page_size_of(w));
	vfree(w->page);
	vu_rights_put(&w->rights);
	put_task_struct(w->task);
	kfree(w);
}

static void watch_remove(struct watch *w)
{
	mutex_lock(&vu_mutex);
	hash_del_rcu(&w->hash);
	WRITE_ONCE(vu_nr_watches, vu_nr_watches - 1);
	vu_reaper_kick();
	mutex_unlock(&vu_mutex);
	synchronize_rcu_expedited();
	irq_work_sync(&w->hang_up);
	watch_free(w);
}

static int watch_release(struct inode *inode, struct file *file)
{
	watch_remove(file->private_data);
	return 0;
}

static const struct file_operations watch_fops = {
	.owner = THIS_MODULE,
	.read = watch_read,
	.poll = watch_poll,
	.mmap = watch_mmap,
	.release = watch_release,
};

/* The hooks that revoke a page are there only while the machinery is on. */
static int watch_add(struct watch *w)
{
	struct watch *other;
	int err, nr = 0;

	mutex_lock(&vu_mutex);
	for_each_watch(other, w->task)
		nr += other->task == w->task;
	err = nr < MAX_WATCHERS ? vu_activate(false) : -EBUSY;
	if (!err) {
		hash_add_rcu(watches, &w->hash, (unsigned long)w->task);
		WRITE_ONCE(vu_nr_watches, vu_nr_watches + 1);
	}
	mutex_unlock(&vu_mutex);
	return err;
}

static int watch_init(struct watch *w)
{
	struct vu_user *user = vu_user_of(current_cred(), GFP_KERNEL);
	int err;

	init_waitqueue_head(&w->wait);
	init_irq_work(&w->hang_up, hang_up);
	w->exec_id = READ_ONCE(w->task->self_exec_id);
	err = user ? vu_rights_get(&w->rights, w->task) : -ENOMEM;
	if (err)
		return err;
	if (!vu_charge(user, page_size_of(w)))
		return -EDQUOT;
	w->user = user;
	w->page = vmalloc_user(page_size_of(w));
	if (!w->page)
		return -ENOMEM;
	w->page->size = offsetof(struct vunwind_page, frames);
	return watch_add(w);
}

/* VUNWIND_IOC_WATCH.  Return a file descriptor or a negative errno; see struct vunwind_watch. */
int vu_watch(const struct vunwind_watch *req)
{
	struct watch *w;
	int ret;

	if (req->flags || !req->max_frames || req->max_frames > VUNWIND_MAX_FRAMES)
		return -EINVAL;
	w = kzalloc(sizeof(*w), GFP_KERNEL_ACCOUNT);
	if (!w)
		return -ENOMEM;
	w->max_frames = req->max_frames;
	w->task = vu_get_task(req->tid);
	if (!w->task) {
		kfree(w);
		return -ESRCH;
	}
	ret = watch_init(w);
	if (ret) {
		watch_free(w);
		return ret;
	}

	/* Either the hook finds the watch, or this sees that the hook has gone by. */
	smp_mb();
	if ((READ_ONCE(w->task->flags) & PF_EXITING) ||
	    READ_ONCE(w->task->self_exec_id) != w->exec_id)
		revoke(w);
	ret = anon_inode_getfd("[vunwind-page]", &watch_fops, w, O_RDONLY | O_CLOEXEC);
	if (ret < 0)
		watch_remove(w);
	return ret;
}
