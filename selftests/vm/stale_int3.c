// SPDX-License-Identifier: GPL-2.0
/*
 * Work around a race in QEMU's multi-threaded emulation.  For guests only.
 *
 * QEMU discards translated code just before it performs a write to it, so
 * another CPU can translate the old bytes again in between.  When the kernel
 * patches itself, as it does for every first perf event, that CPU then runs an
 * int3 that is no longer there, and the kernel dies.  A real processor cannot
 * do this.  Writing to the byte once more makes QEMU look again.
 */
#include <linux/kdebug.h>
#include <linux/module.h>
#include <asm/text-patching.h>

static int on_die(struct notifier_block *block, unsigned long what, void *data)
{
	struct pt_regs *regs = ((struct die_args *)data)->regs;
	unsigned long cr0;
	u8 *insn;

	if (what != DIE_INT3 || user_mode(regs))
		return NOTIFY_DONE;
	insn = (u8 *)regs->ip - INT3_INSN_SIZE;
	if (READ_ONCE(*insn) == INT3_INSN_OPCODE)
		return NOTIFY_DONE;

	cr0 = read_cr0();
	asm volatile("mov %1, %%cr0; lock orb $0, %0; mov %2, %%cr0"
		     : "+m"(*insn)
		     : "r"(cr0 & ~X86_CR0_WP), "r"(cr0));
	regs->ip -= INT3_INSN_SIZE;
	return NOTIFY_STOP;
}

static struct notifier_block notifier = { .notifier_call = on_die, .priority = INT_MIN };

static int __init stale_int3_init(void)
{
	return register_die_notifier(&notifier);
}

module_init(stale_int3_init);

MODULE_DESCRIPTION("Survive breakpoints that only QEMU still sees");
MODULE_LICENSE("GPL");
