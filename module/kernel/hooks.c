// SPDX-License-Identifier: GPL-2.0
/*
 * Hooks on kernel functions that offer none, registered only while something
 * is being recorded.
 *
 * They use ftrace directly.  A kprobe can be disarmed from debugfs and a
 * kretprobe can be missed, and either would let a fault in the image reach the
 * program; a permanent ftrace_ops can be neither.
 *
 * A handler may run with preemption off, so it takes only raw spinlocks.  One
 * that has more to do names a function to run in place of the hooked one, which
 * gets the same arguments and returns to the same caller.
 */
#include <linux/memcontrol.h>
#include <linux/module.h>
#include <linux/oom.h>
#include <linux/userfaultfd_k.h>

#include "arena/mapping.h"
#include "thread/task.h"
#include "hooks.h"

VU_EXPECT(handle_userfault, vm_fault_t(struct vm_fault *, unsigned long));
VU_EXPECT(lock_mm_and_find_vma, typeof(vu_find_vma_for_walk));
VU_EXPECT(down_write_killable, typeof(vu_lock_for_change));
VU_EXPECT(down_write_killable, typeof(vu_lock_with_headroom));
VU_EXPECT(out_of_memory, bool(struct oom_control *));
VU_EXPECT(pagefault_out_of_memory, void(void));
VU_EXPECT(perf_event_mmap, void(struct vm_area_struct *));
VU_EXPECT(vm_area_free, void(struct vm_area_struct *));
VU_EXPECT(perf_event_exit_task, void(struct task_struct *));
VU_EXPECT(perf_event_exec, void(void));
/* clang-format off */
VU_EXPECT(perf_event__output_id_sample,
	void(struct perf_event *, struct perf_output_handle *, struct perf_sample_data *));
/* clang-format on */
VU_EXPECT(perf_event_output, typeof(vu_output_batched));

/* In place of a function that has no result */
notrace void vu_do_nothing(void)
{
}

static notrace bool return_false(void)
{
	return false;
}

static notrace vm_fault_t return_sigbus(void)
{
	return VM_FAULT_SIGBUS;
}

/*
 * The monitor would learn of a read that the program never made, and may be
 * waiting for a lock that this thread holds.  A range can be registered at any
 * time and without notice, so the object table cannot know.
 */
static void *on_handle_userfault(struct ftrace_regs *args, unsigned long caller)
{
	const struct vm_fault *vmf = vu_arch_hook_arg(args, 0);

	return vu_contain_page_fault(vmf, VUNWIND_TRUNCATED_UNSAFE_MEMORY) ? return_sigbus : NULL;
}

/* A page fault would queue here for mmap_lock. */
static void *on_lock_mm_and_find_vma(struct ftrace_regs *args, unsigned long caller)
{
	struct pt_regs *fault = vu_arch_hook_arg(args, 2);

	return fault && user_mode(fault) && vu_is_walking() ? vu_find_vma_for_walk : NULL;
}

/* vm_mmap() and vm_munmap() would queue here, and modules have no other way to map. */
static void *on_down_write_killable(struct ftrace_regs *args, unsigned long caller)
{
	struct mm_struct *mm = current->mm;

	if (!mm || vu_arch_hook_arg(args, 0) != &mm->mmap_lock)
		return NULL;
	/* Every process comes here, and within_module() is the slowest of these tests. */
	if (vu_arena_being_changed())
		return within_module(caller, THIS_MODULE) ? NULL : vu_lock_for_change;
	if (!vu_headroom_is_at_stake() || within_module(caller, THIS_MODULE))
		return NULL;
	return try_module_get(THIS_MODULE) ? vu_lock_with_headroom : NULL;
}

/* Nobody is killed to make room for a walk; the allocation fails instead. */
static void *on_out_of_memory(struct ftrace_regs *args, unsigned long caller)
{
	const struct oom_control *oc = vu_arch_hook_arg(args, 0);

	return !(oc->gfp_mask & __GFP_NOFAIL) && vu_give_up_for_memory() ? return_false : NULL;
}

/* This would warn that the fault has failed although nobody was killed. */
static void *on_pagefault_out_of_memory(struct ftrace_regs *args, unsigned long caller)
{
	return vu_give_up_for_memory() && !task_in_memcg_oom(current) ? return_false : NULL;
}

/*
 * These two do the job of an MMU notifier.  Registering one of those takes a
 * global mutex and waits for every lock of the process's mappings, and then
 * makes its exit wait for an SRCU grace period.
 */
static void *on_vm_area_free(struct ftrace_regs *args, unsigned long caller)
{
	vu_arenas_notice(vu_arch_hook_arg(args, 0), true);
	return NULL;
}

static void *on_perf_event_mmap(struct ftrace_regs *args, unsigned long caller)
{
	vu_arenas_notice(vu_arch_hook_arg(args, 0), false);
	return NULL;
}

static void *on_perf_event_exit_task(struct ftrace_regs *args, unsigned long caller)
{
	if (vu_arch_hook_arg(args, 0) == current)
		vu_flush_current(VUNWIND_TRUNCATED_EXIT);
	return NULL;
}

static void *on_perf_event_exec(struct ftrace_regs *args, unsigned long caller)
{
	vu_flush_current(VUNWIND_TRUNCATED_EXEC);
	return NULL;
}

static void *on_output_id_sample(struct ftrace_regs *args, unsigned long caller)
{
	vu_sample_repair(vu_arch_hook_arg(args, 2));
	return NULL;
}

/* PEBS writes all but the last record of a batch without the overflow handler. */
static void *on_perf_event_output(struct ftrace_regs *args, unsigned long caller)
{
	struct perf_event *event = vu_arch_hook_arg(args, 0);

	if (event->attr.precise_ip && READ_ONCE(event->overflow_handler) == vu_overflow)
		return vu_output_batched;
	return NULL;
}

static struct vu_hook common_hooks[] = {
	{ IS_ENABLED(CONFIG_USERFAULTFD) ? "handle_userfault" : NULL, on_handle_userfault,
	  .replaces = true },
	{ "lock_mm_and_find_vma", on_lock_mm_and_find_vma, .replaces = true },
	{ "down_write_killable", on_down_write_killable, .replaces = true },
	{ "out_of_memory", on_out_of_memory, .replaces = true },
	{ "pagefault_out_of_memory", on_pagefault_out_of_memory, .replaces = true },
	{ "vm_area_free", on_vm_area_free },
	{ "perf_event_mmap", on_perf_event_mmap },
	{ "perf_event_exit_task", on_perf_event_exit_task },
	{ "perf_event_exec", on_perf_event_exec },
	{ "perf_event__output_id_sample", on_output_id_sample },
	/* BPF programs call this one often. */
	{ "perf_event_output", on_perf_event_output, .replaces = true, .only_if_precise = true },
};

/* The architecture's and those above.  It changes only while the module is being loaded. */
static LIST_HEAD(hooks);

static void notrace call_hook(unsigned long ip, unsigned long parent_ip, struct ftrace_ops *ops,
			      struct ftrace_regs *fregs)
{
	void *instead = container_of(ops, struct vu_hook, ops)->handler(fregs, parent_ip);

	if (instead)
		vu_arch_hook_divert(fregs, instead);
}

static bool is_registered(const struct vu_hook *hook)
{
	return hook->ops.flags & FTRACE_OPS_FL_ENABLED;
}

/* Return false if there was none left. */
bool vu_hooks_unregister_one(void)
{
	struct vu_hook *hook;

	list_for_each_entry(hook, &hooks, link)
		if (is_registered(hook))
			return !unregister_ftrace_function(&hook->ops);
	return false;
}

/**
 * vu_hooks_register() - register the hooks that are not registered yet
 * @precise: also those that only precise events need
 *
 * Context: with vu_mutex held.  If this fails, some may be registered.
 * Return: 0 or a negative errno.
 */
int vu_hooks_register(bool precise)
{
	struct vu_hook *hook;

	list_for_each_entry(hook, &hooks, link) {
		int err;

		if (is_registered(hook) || (hook->only_if_precise && !precise))
			continue;
		err = register_ftrace_function(&hook->ops);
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
	struct vu_hook *hook;

	list_for_each_entry(hook, &hooks, link)
		ftrace_free_filter(&hook->ops);
}

/* Aim @ops at @functions alone, which blanks part.  Undone by ftrace_free_filter(). */
int vu_hook_function(struct ftrace_ops *ops, const char *functions)
{
	char name[32];

	for (size_t len; *functions; functions = skip_spaces(functions + len)) {
		len = strcspn(functions, " ");
		strscpy(name, functions, min(len + 1, sizeof(name)));
		if (ftrace_set_filter(ops, name, strlen(name), 0)) {
			pr_err("this kernel has no function %.*s that ftrace can hook\n", (int)len,
			       functions);
			return -ENOENT;
		}
	}
	return 0;
}

/* Make @nr hooks ready for vu_hooks_register().  Call vu_hooks_exit() even if this fails. */
int vu_hooks_add(struct vu_hook *hook, size_t nr)
{
	for (; nr; nr--, hook++) {
		if (!hook->function)
			continue;
		hook->ops.func = call_hook;
		hook->ops.flags = VU_ARCH_HOOK_FLAGS | FTRACE_OPS_FL_PERMANENT |
				  (hook->replaces ? FTRACE_OPS_FL_IPMODIFY : 0);
		list_add_tail(&hook->link, &hooks);
		if (vu_hook_function(&hook->ops, hook->function))
			return -ENOENT;
	}
	return 0;
}

int vu_hooks_init(void)
{
	return vu_hooks_add(common_hooks, ARRAY_SIZE(common_hooks));
}
