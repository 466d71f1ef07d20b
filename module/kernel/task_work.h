/* SPDX-License-Identifier: GPL-2.0 */
/* A task's list of work, which the kernel keeps to itself: newest first, and closed by a mark. */
#ifndef VU_TASK_WORK_H
#define VU_TASK_WORK_H

#include <linux/task_work.h>

/**
 * vu_task_work_add() - task_work_add(current, @work, TWA_NONE)
 * @work: the work
 *
 * Only Debian exports task_work_add().  Even there it cannot be called under a
 * runqueue lock or from an NMI, because with KASAN it records a stack trace.
 *
 * Context: any.  After exit_task_work() it does nothing.
 */
static inline void vu_task_work_add(struct callback_head *work)
{
	struct callback_head *head = READ_ONCE(current->task_works);

	do {
		/* Only the kernel's mark for a closed list has no function. */
		if (unlikely(head && !head->func))
			return;
		work->next = head;
	} while (!try_cmpxchg(&current->task_works, &head, work));
}

/**
 * vu_task_work_cancel() - task_work_cancel_func(), which no kernel exports
 * @task: the task
 * @func: the work's function
 * @keep: the work is left if this holds, under the lock
 *
 * pi_lock keeps task_work_run() and other cancellers off the entries; only the
 * head of the list can change meanwhile.
 *
 * Return: true if such work was queued and now will not run.
 */
static inline bool vu_task_work_cancel(struct task_struct *task, task_work_func_t func,
				       bool (*keep)(struct task_struct *task))
{
	struct callback_head **link = &task->task_works, *entry = NULL;
	unsigned long flags;

	raw_spin_lock_irqsave(&task->pi_lock, flags);
	for (bool wanted = !keep(task); wanted && (entry = READ_ONCE(*link));) {
		if (entry->func != func)
			link = &entry->next;
		else if (cmpxchg(link, entry, entry->next) == entry)
			break;
	}
	raw_spin_unlock_irqrestore(&task->pi_lock, flags);
	return entry;
}

/* Take @work off current's list if nothing has been added since.  Interrupts are off. */
static inline bool vu_task_work_take_newest(struct callback_head *work)
{
	bool taken;

	/* A canceller may be changing @work->next. */
	raw_spin_lock(&current->pi_lock);
	taken = cmpxchg(&current->task_works, work, READ_ONCE(work->next)) == work;
	raw_spin_unlock(&current->pi_lock);
	return taken;
}

/* Is @work on current's list?  It is not while the kernel runs the entries that were. */
static inline bool vu_task_work_is_queued(const struct callback_head *work)
{
	const struct callback_head *entry;
	unsigned long flags;

	raw_spin_lock_irqsave(&current->pi_lock, flags);
	for (entry = READ_ONCE(current->task_works); entry && entry != work;)
		entry = READ_ONCE(entry->next);
	raw_spin_unlock_irqrestore(&current->pi_lock, flags);
	return entry;
}

#endif /* VU_TASK_WORK_H */
