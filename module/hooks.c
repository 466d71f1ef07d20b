// SPDX-License-Identifier: GPL-2.0
/*
 * Hooks on kernel functions that offer none, registered only while something
 * is being recorded.
 *
 * They use ftrace directly.  A kprobe can be disarmed from debugfs and a
 * kretprobe can be missed, and either would let a fault in the image reach the
 * program; a permanent ftrace_ops can be neither.
 */
#include <linux/ftrace.h>

#include "task.h"

/* These run in place of a hooked function, and return to its caller. */
static notrace bool fault_was_fixed(void)
{
	return true;
}

static notrace vm_fault_t fault_is_refused(void)
{
	return VM_FAULT_SIGBUS;
}

/*
 * Every user-mode exception that is about to become a signal comes here first.
 * Taking the signal away later would be too late: by then a blocked handler has
 * been reset, and a segfault logged.
 */
static void on_fixup_vdso_exception(struct pt_regs *regs)
{
	if (vu_contain_fault(VUNWIND_TRUNCATED_FAULT))
		regs->ip = (unsigned long)fault_was_fixed;
}

/*
 * The monitor would learn of a read that the program never made, and may be
 * waiting for a lock that this thread holds.  A range can be registered at any
 * time and without notice, so the object table cannot know.
 */
static void on_handle_userfault(struct pt_regs *regs)
{
	if (vu_contain_page_fault((struct vm_fault *)regs->di, VUNWIND_TRUNCATED_UNSAFE_MEMORY))
		regs->ip = (unsigned long)fault_is_refused;
}

static void on_perf_event_exit_task(struct pt_regs *regs)
{
	if (regs->di == (unsigned long)current)
		vu_flush_current(VUNWIND_TRUNCATED_EXIT);
}

static void on_perf_event_exec(struct pt_regs *regs)
{
	vu_flush_current(VUNWIND_TRUNCATED_EXEC);
}

static void on_output_id_sample(struct pt_regs *regs)
{
	vu_sample_repair((struct perf_sample_data *)regs->dx);
}

static struct hook {
	const char *function;
	void (*handler)(struct pt_regs *regs);
	unsigned long flags;
	struct ftrace_ops ops;
} hooks[] = {
	{ "fixup_vdso_exception", on_fixup_vdso_exception, FTRACE_OPS_FL_IPMODIFY },
	{ IS_ENABLED(CONFIG_USERFAULTFD) ? "handle_userfault" : NULL, on_handle_userfault,
	  FTRACE_OPS_FL_IPMODIFY },
	{ "perf_event_exit_task", on_perf_event_exit_task },
	{ "perf_event_exec", on_perf_event_exec },
	{ "perf_event__output_id_sample", on_output_id_sample },
};

#define for_each_hook(hook) for ((hook) = hooks; (hook) < hooks + ARRAY_SIZE(hooks); (hook)++)

static void notrace call_hook(unsigned long ip, unsigned long parent_ip, struct ftrace_ops *ops,
			      struct ftrace_regs *fregs)
{
	container_of(ops, struct hook, ops)->handler(ftrace_get_regs(fregs));
}

void vu_hooks_unregister(void)
{
	struct hook *hook;

	for_each_hook(hook)
		if (hook->ops.flags & FTRACE_OPS_FL_ENABLED)
			unregister_ftrace_function(&hook->ops);
}

/* Call vu_hooks_unregister() even if this fails. */
int vu_hooks_register(void)
{
	struct hook *hook;

	for_each_hook(hook) {
		int err = hook->function ? register_ftrace_function(&hook->ops) : 0;

		if (err) {
			pr_err_ratelimited(
				"cannot hook %s (%d): kernel.ftrace_enabled is 0, or it is live-patched\n",
				hook->function, err);
			return -EIO;
		}
	}
	return 0;
}

void vu_hooks_exit(void)
{
	struct hook *hook;

	for_each_hook(hook)
		ftrace_free_filter(&hook->ops);
}

/* Aim @ops at @function alone.  Undone by ftrace_free_filter(). */
int vu_hook_function(struct ftrace_ops *ops, const char *function)
{
	char name[32];

	strscpy(name, function, sizeof(name));
	if (!ftrace_set_filter(ops, name, strlen(name), 0))
		return 0;
	pr_err("this kernel has no function %s that ftrace can hook\n", function);
	return -ENOENT;
}

int vu_hooks_init(void)
{
	struct hook *hook;

	for_each_hook(hook) {
		if (!hook->function)
			continue;
		hook->ops.func = call_hook;
		hook->ops.flags = hook->flags | FTRACE_OPS_FL_SAVE_REGS | FTRACE_OPS_FL_PERMANENT;
		if (vu_hook_function(&hook->ops, hook->function)) {
			vu_hooks_exit();
			return -ENOENT;
		}
	}
	return 0;
}
