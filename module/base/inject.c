// SPDX-License-Identifier: GPL-2.0
/*
 * The test build's controls, in /sys/kernel/debug/vunwind.
 *
 * A test writes a thread's id to "tid", an enum vu_point to "point" and ARMED to
 * "state".  When the thread next gets there, the state becomes STALLED and the
 * thread spins.  The test writes SEEN, does its worst from another CPU, and writes
 * IDLE.  If that has to wait for the thread, the stall soon ends by itself.
 *
 * "fail_at" counts the thread's allocations down, and fails the last.
 */
#include <linux/debugfs.h>
#include <linux/moduleparam.h>
#include <linux/sched/clock.h>

#include "inject.h"

#define MAX_STALLED_MS 200
#define MAX_SEEN_MS 10

enum { IDLE, ARMED, STALLED, SEEN };

static struct dentry *directory;
static atomic_t state, fail_at;
static u32 target_tid, target_point;

static bool may_sleep_at(enum vu_point point)
{
	return point != VU_AT_HOLD && point != VU_AT_ARMED && point != VU_AT_REDIRECT &&
	       point != VU_AT_TRAP && point != VU_AT_SHORTCUT;
}

static void spin_while(int value, unsigned int ms, enum vu_point point)
{
	u64 deadline = sched_clock() + ms * NSEC_PER_MSEC;

	while (atomic_read(&state) == value && (s64)(sched_clock() - deadline) < 0) {
		if (may_sleep_at(point))
			cond_resched();
		cpu_relax();
	}
	atomic_cmpxchg(&state, value, IDLE);
}

/* A short cut past @point is not to be taken then. */
bool vu_inject_is_due(enum vu_point point)
{
	return point == READ_ONCE(target_point) && current->pid == READ_ONCE(target_tid);
}

void vu_inject(enum vu_point point)
{
	if (!vu_inject_is_due(point) || atomic_cmpxchg(&state, ARMED, STALLED) != ARMED)
		return;
	spin_while(STALLED, MAX_STALLED_MS, point);
	spin_while(SEEN, MAX_SEEN_MS, point);
}

bool vu_inject_no_memory(void)
{
	return current->pid == READ_ONCE(target_tid) && !atomic_dec_if_positive(&fail_at);
}

static unsigned int pretend;
module_param(pretend, uint, 0644);
MODULE_PARM_DESC(pretend, "A mask of enum vu_pretence");

bool vu_pretends(enum vu_pretence what)
{
	return READ_ONCE(pretend) & BIT(what);
}

int vu_inject_init(void)
{
	int err;

	directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_u32("tid", 0600, directory, &target_tid);
	debugfs_create_u32("point", 0600, directory, &target_point);
	debugfs_create_atomic_t("state", 0600, directory, &state);
	debugfs_create_atomic_t("fail_at", 0600, directory, &fail_at);
	err = vu_arch_inject_init(directory);
	if (err)
		debugfs_remove(directory);
	return err;
}

void vu_inject_exit(void)
{
	debugfs_remove(directory);
	vu_arch_inject_exit();
}
