/* SPDX-License-Identifier: GPL-2.0 */
/* Step 4. */
#ifndef VU_REDIRECT_H
#define VU_REDIRECT_H

#include <linux/preempt.h>

#include "arch/arch.h"

struct vu_task;

enum vu_phase {
	VU_PROGRAM, /* the user registers are the program's */
	VU_ARMED, /* likewise, but it will be redirected if it keeps this CPU */
	VU_IMAGE, /* they are the image's, and the guard is queued */
};

/* It belongs to the holder of the claim.  Others read @phase, and in VU_IMAGE @program. */
struct vu_redirection {
	enum vu_phase phase;
	bool watched; /* @notifier is registered */
	struct preempt_notifier notifier; /* tells when the thread leaves its CPU */
	unsigned long restart_ip; /* a system call is about to be restarted from here, or 0 */
	struct vu_arch_wait wait; /* for that, or for a uprobe's step */
	struct pt_regs program; /* the program's registers, in VU_IMAGE */
	struct vu_arch_fault fault; /* and the kernel's note of its last fault */
};

/* Current, if it is armed or has been in the image since it last got this CPU */
DECLARE_PER_CPU(struct vu_task *, vu_watched);

void __vu_arm(struct vu_task *t);
void vu_arm(struct vu_task *t);
void vu_disarm(struct vu_task *t);
void vu_disarm_current(void);
void vu_unwatch(struct vu_task *t);
void vu_redirect(void);
void vu_interrupt_walks(const struct cpumask *cpus);
void vu_interrupt_long_walks(void);

/* Why must current, which has these user registers, not run the image? */
static inline int vu_unsafe_to_redirect(const struct pt_regs *regs)
{
	int reason = vu_arch_unsafe_to_redirect(regs);

	return !reason && vu_in_robust_unlock(regs) ? VUNWIND_TRUNCATED_BUSY : reason;
}

#endif /* VU_REDIRECT_H */
