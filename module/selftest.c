// SPDX-License-Identifier: GPL-2.0
/*
 * Prove that a fault in a redirected thread is contained, before any program
 * depends on it.
 *
 * That takes a thread in user mode, so the one that loaded the module is
 * redirected to an unmapped address as it returns.  If that thread is not one
 * that can be redirected, the next to open the device is tried.  No event is
 * adopted until a test has passed.
 */
#include <linux/cred.h>

#include "task.h"

enum { UNTESTED, PASSED, FAILED };

static atomic_t state;

void vu_selftest_request(void)
{
	struct vu_user *user;

	if ((current->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER)) ||
	    atomic_read(&state) != UNTESTED)
		return;
	user = vu_user_of(current_cred());
	mutex_lock(&vu_mutex);
	if (user && !vu_activate())
		vu_hold_selftest(user);
	mutex_unlock(&vu_mutex);
}

/* Called in the tested thread, once it has its registers back or cannot be tested. */
void vu_selftest_report(int verdict)
{
	if (verdict == VUNWIND_TRUNCATED_FAULT) {
		atomic_cmpxchg(&state, UNTESTED, PASSED);
	} else if (sigismember(&current->pending.signal, SIGSEGV) &&
		   current->thread.cr2 == TASK_SIZE_MAX &&
		   /* Anyone can arrange to look like that. */
		   ns_capable_noaudit(&init_user_ns, CAP_SYS_MODULE)) {
		pr_err("self-test failed: a fault became a signal, so no event will be adopted\n");
		atomic_set(&state, FAILED);
	}
	vu_reaper_kick();
}

bool vu_selftest_passed(void)
{
	return atomic_read(&state) == PASSED;
}
