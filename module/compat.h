/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that differs between kernels.  Distributions backport too much for
 * version numbers to mean anything, so Kbuild probes the headers for VU_HAVE_*.
 */
#ifndef VU_COMPAT_H
#define VU_COMPAT_H

#include <linux/mm.h>
#include <linux/perf_event.h>
#include <linux/sched.h>
#include <linux/task_work.h>

#ifndef CONFIG_X86_64
#error "vunwind needs CONFIG_X86_64"
#endif
#ifndef CONFIG_PERF_EVENTS
#error "vunwind needs CONFIG_PERF_EVENTS"
#endif
#ifndef CONFIG_USER_RETURN_NOTIFIER
#error "vunwind needs CONFIG_USER_RETURN_NOTIFIER, which CONFIG_KVM selects"
#endif
#ifndef CONFIG_PREEMPT_NOTIFIERS
#error "vunwind needs CONFIG_PREEMPT_NOTIFIERS, which CONFIG_KVM selects"
#endif
#ifndef CONFIG_MMU_NOTIFIER
#error "vunwind needs CONFIG_MMU_NOTIFIER, which CONFIG_KVM selects"
#endif
#ifndef CONFIG_DYNAMIC_FTRACE_WITH_REGS
#error "vunwind needs CONFIG_DYNAMIC_FTRACE_WITH_REGS, which CONFIG_FUNCTION_TRACER offers"
#endif
#ifndef CONFIG_PROC_FS
#error "vunwind needs CONFIG_PROC_FS"
#endif
#ifdef CONFIG_X86_FRED
/* FRED keeps event state in pt_regs::ss, which a redirection would carry along. */
#define vu_fred_enabled() cpu_feature_enabled(X86_FEATURE_FRED)
#else
#define vu_fred_enabled() false
#endif

#ifndef PF_USER_WORKER
#define PF_USER_WORKER 0
#endif
#ifndef VM_SEALED
#define VM_SEALED 0
#endif

#ifndef VU_HAVE_VM_FLAGS_MOD
static inline void vm_flags_mod(struct vm_area_struct *vma, unsigned long set, unsigned long clear)
{
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
}
#endif

#ifdef VU_HAVE_DYN_SIZE
/* Whoever fills a field of variable length in also accounts for it. */
static inline void vu_sample_grow(struct perf_sample_data *data, size_t size)
{
	data->dyn_size += size;
}

#define VU_SAMPLE_ALWAYS_RECOMPUTED 0
#else
static inline void vu_sample_grow(struct perf_sample_data *data, size_t size)
{
}

/* perf_prepare_sample() takes this from current, whatever was filled in. */
#define VU_SAMPLE_ALWAYS_RECOMPUTED PERF_SAMPLE_CGROUP
#endif

static inline bool vu_event_has_bpf(const struct perf_event *event)
{
#if defined(CONFIG_BPF_SYSCALL) && defined(CONFIG_EVENT_TRACING)
	return READ_ONCE(event->prog);
#else
	return false;
#endif
}

#ifdef CONFIG_X86_USER_SHADOW_STACK
#include <asm/prctl.h>

static inline bool vu_has_shadow_stack(void)
{
	return current->thread.features & ARCH_SHSTK_SHSTK;
}
#else
static inline bool vu_has_shadow_stack(void)
{
	return false;
}
#endif

#ifdef CONFIG_UPROBES
/* Is current about to single-step a copy of a probed instruction? */
static inline bool vu_in_uprobe_step(void)
{
	return current->utask && current->utask->active_uprobe;
}

/* If @ip is that copy, which no unwind data covers, return where it came from. */
static inline unsigned long vu_original_ip(unsigned long ip)
{
	return vu_in_uprobe_step() && ip == current->utask->xol_vaddr ? current->utask->vaddr : ip;
}

/* The return address that a uretprobe has replaced at @addr on current's stack, or 0 */
static inline unsigned long vu_replaced_return(unsigned long addr)
{
	struct return_instance *ri = current->utask ? current->utask->return_instances : NULL;

	while (ri && ri->stack != addr)
		ri = ri->next;
	return ri ? ri->orig_ret_vaddr : 0;
}
#else
static inline unsigned long vu_replaced_return(unsigned long addr)
{
	return 0;
}

static inline unsigned long vu_original_ip(unsigned long ip)
{
	return ip;
}

static inline bool vu_in_uprobe_step(void)
{
	return false;
}
#endif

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
 * vu_task_work_cancel() - task_work_cancel(), which no kernel exports
 * @task: the task
 * @work: the work
 *
 * pi_lock keeps task_work_run() and other cancellers off the entries; only the
 * head of the list can change meanwhile.
 *
 * Return: true if @work was queued and now will not run.
 */
static inline bool vu_task_work_cancel(struct task_struct *task, struct callback_head *work)
{
	struct callback_head **link = &task->task_works, *entry;
	unsigned long flags;

	raw_spin_lock_irqsave(&task->pi_lock, flags);
	while ((entry = READ_ONCE(*link))) {
		if (entry != work)
			link = &entry->next;
		else if (cmpxchg(link, work, work->next) == work)
			break;
	}
	raw_spin_unlock_irqrestore(&task->pi_lock, flags);
	return entry;
}

#endif /* VU_COMPAT_H */
