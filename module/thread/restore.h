/* SPDX-License-Identifier: GPL-2.0 */
/* Step 6, and the faults that lead to it. */
#ifndef VU_RESTORE_H
#define VU_RESTORE_H

#include <linux/mm.h>
#include <vunwind/uapi.h>

struct vu_task;

/* It belongs to the holder of the claim. */
struct vu_restoration {
	struct callback_head guard; /* runs step 6 */
	bool trapped; /* the image has made a call */
	bool suspended; /* the walk is to go on from @image */
	unsigned int suspensions; /* how often it has been interrupted */
	unsigned int calls; /* and how often it has trapped to ask something */
	struct pt_regs image; /* the image's registers, if @suspended */
};

/* restore.c */
void vu_guard(struct callback_head *work);
void vu_restore(struct vu_task *t);
bool vu_end_in_trap(struct pt_regs *regs);
bool vu_take_trap(unsigned long ip);

/* fault.c */
bool vu_contain_fault(enum vunwind_verdict verdict);
bool vu_is_walking(void);
struct vm_area_struct *vu_find_vma_for_walk(struct mm_struct *mm, unsigned long addr,
					    struct pt_regs *regs);
bool vu_give_up_for_memory(void);

/* Work that was queued during a walk runs before the guard, and its faults are the program's. */
static inline bool vu_contain_page_fault(const struct vm_fault *vmf, enum vunwind_verdict verdict)
{
	return (vmf->flags & FAULT_FLAG_USER) && vu_contain_fault(verdict);
}

#endif /* VU_RESTORE_H */
