// SPDX-License-Identifier: GPL-2.0
/*
 * Work around a race in QEMU's multi-threaded emulation.  For guests only.
 *
 * QEMU discards translated code just before it performs a write to it, so
 * another CPU can translate the old bytes again in between.  When the kernel
 * patches itself, as it does for every first perf event, that CPU then runs an
 * int3 that is no longer there, and the kernel dies.  A real processor cannot
 * do this.  Writing to the byte once more usually makes QEMU look again; since
 * it may not, the instruction that is really there is also emulated.
 */
#include <linux/kdebug.h>
#include <linux/module.h>
#include <asm/text-patching.h>

/* The kernel patches in nothing but these.  Anything else is simply tried again. */
static void emulate(struct pt_regs *regs, u8 *insn)
{
	unsigned long at = (unsigned long)insn;

	if (*insn == JMP8_INSN_OPCODE)
		regs->ip = at + JMP8_INSN_SIZE + (s8)insn[1];
	else if (*insn == JMP32_INSN_OPCODE)
		regs->ip = at + JMP32_INSN_SIZE + *(s32 *)(insn + 1);
	else if (*insn == CALL_INSN_OPCODE)
		int3_emulate_call(regs, at + CALL_INSN_SIZE + *(s32 *)(insn + 1));
	else if (!memcmp(insn, "\x0f\x1f\x44\x00\x00", JMP32_INSN_SIZE))
		regs->ip = at + JMP32_INSN_SIZE;
	else if (!memcmp(insn, "\x66\x90", JMP8_INSN_SIZE))
		regs->ip = at + JMP8_INSN_SIZE;
	else
		regs->ip = at;
}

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
	emulate(regs, insn);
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
