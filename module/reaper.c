// SPDX-License-Identifier: GPL-2.0
/*
 * Switch the machinery on for the first event, and take everything back after
 * the last.  While it is off the module costs nothing and can be unloaded.
 */
#include <linux/module.h>
#include <linux/workqueue.h>

#include "arena.h"
#include "task.h"

#define PERIOD (HZ / 4)
/* While closed events wait for their samples, or the last arenas to be unmapped */
#define SHORT_PERIOD (HZ / 50)
/* A thread is forgotten after this many passes without a sample. */
#define MAX_IDLE_PASSES 8

static void reap(struct work_struct *work);

/* Protects active, and makes adoption and switching off exclude each other. */
DEFINE_MUTEX(vu_mutex);
static bool active;

/* Teardowns can block for as long as their processes like, so they have their own queue. */
struct workqueue_struct *vu_teardown_queue;
static struct workqueue_struct *reaper_queue;
static DECLARE_DELAYED_WORK(reaper, reap);

static void switch_off(void)
{
	vu_hooks_unregister();
	vu_trap_unregister();
	preempt_notifier_dec();
	vu_emit_destroy();
	vu_hold_destroy();
	vu_pool_destroy(&vu_sample_pool);
	vu_pool_destroy(&vu_task_pool);
}

/**
 * vu_activate() - switch the machinery on, unless it is
 *
 * Context: with vu_mutex held, which the caller keeps until it has added its
 * event or thread.
 * Return: 0 or a negative errno.
 */
int vu_activate(void)
{
	int err;

	lockdep_assert_held(&vu_mutex);
	if (active)
		return 0;

	preempt_notifier_inc();
	err = vu_trap_register() ?: vu_pool_create(&vu_task_pool);
	err = err ?: vu_pool_create(&vu_sample_pool);
	err = err ?: vu_hold_create();
	err = err ?: vu_emit_create();
	err = err ?: vu_hooks_register();
	if (err) {
		switch_off();
		return err;
	}
	active = true;
	__module_get(THIS_MODULE);
	queue_delayed_work(reaper_queue, &reaper, PERIOD);
	return 0;
}

/* Return true if the machinery is off. */
static bool deactivate_if_unused(void)
{
	bool off;

	mutex_lock(&vu_mutex);
	if (active && !vu_events_exist() && !vu_tasks_exist() && !vu_arenas_exist() &&
	    !vu_watches_exist()) {
		active = false;
		/* Unloading waits for this work, so it need not be refused meanwhile. */
		module_put(THIS_MODULE);
		switch_off();
	}
	off = !active;
	mutex_unlock(&vu_mutex);
	return off;
}

/* Any context that may wake a worker. */
void vu_reaper_kick(void)
{
	mod_delayed_work(reaper_queue, &reaper, 0);
}

struct pass {
	bool closing;
	struct list_head tasks;
};

static void visit_task(struct vu_task *t, void *arg)
{
	struct pass *pass = arg;
	unsigned int idle = READ_ONCE(t->idle_passes);

	WRITE_ONCE(t->idle_passes, idle + 1);
	if (pass->closing && atomic_read(&t->claim) == VU_BUSY)
		vu_flush_closed(t);
	if ((pass->closing || idle >= MAX_IDLE_PASSES || READ_ONCE(t->task->exit_state)) &&
	    vu_task_unhash(t))
		list_add(&t->reaped, &pass->tasks);
}

static bool has_leftovers(void)
{
	return vu_events_closing() || vu_tasks_exist() || vu_arenas_exist();
}

static void reap(struct work_struct *work)
{
	struct pass pass = { .closing = vu_events_closing() || !vu_events_exist() };
	struct vu_task *t, *next;
	LIST_HEAD(events);

	INIT_LIST_HEAD(&pass.tasks);
	vu_interrupt_long_walks();
	vu_tasks_for_each(visit_task, &pass);
	vu_events_collect(&events);
	vu_arenas_retire(!vu_events_exist());

	if (!list_empty(&events) || !list_empty(&pass.tasks))
		synchronize_rcu();
	list_for_each_entry_safe(t, next, &pass.tasks, reaped)
		vu_task_free(t);
	vu_events_free(&events);

	if (!deactivate_if_unused())
		queue_delayed_work(reaper_queue, &reaper,
				   pass.closing && has_leftovers() ? SHORT_PERIOD : PERIOD);
}

int vu_reaper_init(void)
{
	reaper_queue = alloc_ordered_workqueue(KBUILD_MODNAME, 0);
	if (!reaper_queue)
		return -ENOMEM;
	vu_teardown_queue = alloc_workqueue(KBUILD_MODNAME "_arena", WQ_UNBOUND, WQ_MAX_ACTIVE);
	if (vu_teardown_queue)
		return 0;
	destroy_workqueue(reaper_queue);
	return -ENOMEM;
}

void vu_reaper_exit(void)
{
	/* Threads may still be on their way out of our task work, hooks and destructor. */
	synchronize_rcu_tasks();
	cancel_delayed_work_sync(&reaper);
	destroy_workqueue(reaper_queue);
	destroy_workqueue(vu_teardown_queue);
	vu_arenas_exit();
}
