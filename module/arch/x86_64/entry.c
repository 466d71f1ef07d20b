// SPDX-License-Identifier: GPL-2.0
/*
 * Into the image through a user-return notifier, and out of it through the die
 * chain or a hook on the way to a signal.  Also the kernel's part of a chain.
 */
#include <linux/kdebug.h>
#include <linux/moduleparam.h>
#include <linux/uaccess.h>
#include <linux/user-return-notifier.h>
#include <asm/debugreg.h>
#include <asm/pkru.h>
#include <asm/unwind.h>
#include <asm/vdso.h>

#include "kernel/hooks.h"
#include "base/inject.h"
#include "thread/redirect.h"
#include "thread/restore.h"

#define SYSCALL_INSN 0x050f

static bool allow_fred;
module_param(allow_fred, bool, 0444);
MODULE_PARM_DESC(allow_fred, "Load although the processor uses FRED, which has never been tested");

static DEFINE_PER_CPU(struct user_return_notifier, user_return);

static void on_user_return(struct user_return_notifier *urn)
{
	vu_redirect();
}

/* Interrupts must be off: KVM changes the same per-CPU list from interrupts. */
void vu_arch_arm(void)
{
	/* The loader does not relocate the initial values of a module's per-CPU data. */
	__this_cpu_write(user_return.on_user_return, on_user_return);
	user_return_notifier_register(this_cpu_ptr(&user_return));
}

void vu_arch_disarm(void)
{
	user_return_notifier_unregister(this_cpu_ptr(&user_return));
}

static bool is_being_debugged(const struct pt_regs *regs)
{
	/* A uprobe's step is not a debugger's; see must_wait() in thread/redirect.c. */
	if ((regs->flags & X86_EFLAGS_TF) && !vu_in_uprobe_step())
		return true;
	/* Reading the stack would set watchpoints off. */
	return test_thread_flag(TIF_SINGLESTEP) || test_thread_flag(TIF_BLOCKSTEP) ||
	       (this_cpu_read(cpu_dr7) & DR_GLOBAL_ENABLE_MASK);
}

int vu_arch_unsafe_to_redirect(const struct pt_regs *regs)
{
	if (!vu_arch_is_64bit(regs) || (u16)regs->ss != __USER_DS || test_thread_flag(TIF_ADDR32) ||
	    in_ia32_syscall())
		return VUNWIND_TRUNCATED_COMPAT;
	if (is_being_debugged(regs))
		return VUNWIND_TRUNCATED_DEBUGGER;
	/* The arena has key 0, and PKRU is not ours to widen. */
	return read_pkru() & (PKRU_AD_BIT | PKRU_WD_BIT) ? VUNWIND_TRUNCATED_PKEY : 0;
}

/*
 * The kernel restarts a call by putting its number back and stepping back over
 * SYSCALL.  %rcx cannot tell, since with FRED that instruction leaves it alone.
 * If the instruction is not in memory, a signal could come before it anyway.
 */
bool vu_arch_is_restarting(const struct pt_regs *regs, unsigned long known_ip, u64 sampled_ip)
{
	u16 insn;

	if ((long)regs->orig_ax < 0)
		return regs->ip == known_ip;
	return (regs->ax == regs->orig_ax || regs->ax == __NR_restart_syscall) &&
	       !copy_from_user_nofault(&insn, (const void __user *)regs->ip, sizeof(insn)) &&
	       insn == SYSCALL_INSN;
}

u64 *vu_arch_unwind_kernel(u64 *out, const u64 *end, struct pt_regs *regs)
{
	struct unwind_state state;

	/* Tracepoints pass made-up registers, with flags that no CPU has. */
	if (regs->flags & X86_EFLAGS_FIXED) {
		*out++ = regs->ip;
		unwind_start(&state, current, regs, NULL);
	} else {
		unwind_start(&state, current, NULL, (unsigned long *)regs->sp);
	}
	for (; out < end && !unwind_done(&state); unwind_next_frame(&state)) {
		*out = unwind_get_return_address(&state);
		if (!*out)
			break;
		out++;
	}
	return out;
}

static int on_die(struct notifier_block *block, unsigned long what, void *data)
{
	struct pt_regs *regs = ((struct die_args *)data)->regs;

	if (what != DIE_INT3 || !regs || !user_mode(regs))
		return NOTIFY_DONE;
	return vu_end_in_trap(regs) || vu_take_trap(regs->ip) ? NOTIFY_STOP : NOTIFY_DONE;
}

/* The uprobes notifier claims every int3 in a probed process, so ours goes first. */
static struct notifier_block trap_notifier = { .notifier_call = on_die, .priority = INT_MAX };

int vu_arch_trap_register(void)
{
	return register_die_notifier(&trap_notifier);
}

void vu_arch_trap_unregister(void)
{
	unregister_die_notifier(&trap_notifier);
}

VU_EXPECT(fixup_vdso_exception, bool(struct pt_regs *, int, unsigned long, unsigned long));

static notrace bool return_true(void)
{
	return true;
}

/*
 * Every user-mode exception that is about to become a signal comes here first.
 * Taking the signal away later would be too late: by then a blocked handler has
 * been reset, and a segfault logged.
 */
static void *on_fixup_vdso_exception(struct ftrace_regs *args, unsigned long caller)
{
	return vu_contain_fault(VUNWIND_TRUNCATED_FAULT) ? return_true : NULL;
}

static struct vu_hook hooks[] = {
	{ "fixup_vdso_exception", on_fixup_vdso_exception, .replaces = true },
};

int vu_arch_init(void)
{
	bool fred = vu_pretends(VU_PRETEND_FRED);

#ifdef CONFIG_X86_FRED
	fred |= cpu_feature_enabled(X86_FEATURE_FRED);
#endif
	if (fred && !allow_fred) {
		pr_err("support for FRED has never been run; set allow_fred=1, or boot with fred=off\n");
		return -ENODEV;
	}
	if (IS_ENABLED(CONFIG_X86_USER_SHADOW_STACK))
		vu_shadow_init();
	return vu_hooks_add(hooks, ARRAY_SIZE(hooks));
}
