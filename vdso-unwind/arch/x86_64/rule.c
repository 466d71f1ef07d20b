// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Convert between rows and compact rules. */
#include "core/rule.h"
#include "core/access.h"
#include "core/cache.h"

/*
 * Where a rule keeps each register; one that has no mask does not fit.  A field
 * of all ones means that it is lost, which the step loop cannot handle for %rbp.
 */
static const struct {
	u8 shift;
	u8 mask;
} fields[VU_IP] = {
	[VU_FP] = { 8, 0xff },	[VU_RBX] = { 16, 0xf }, [VU_R12] = { 20, 0xf },
	[VU_R13] = { 24, 0xf }, [VU_R14] = { 28, 0xf }, [VU_R15] = { 32, 0xf },
};

/* Return a rule that unpacks to the same row, VU_RULE_ROOT or VU_RULE_ROW. */
u64 vu_rule_pack(const struct vu_row *row)
{
	u64 offset = row->cfa_arg - 8, rule;

	if (row->how[VU_IP] == VU_UNDEFINED)
		return VU_RULE_ROOT;
	if (row->signal || row->cfa_loaded || row->cfa_reg >= VU_IP ||
	    offset > vu_rule_offset(~0UL) || row->how[VU_IP] != VU_AT_CFA ||
	    row->arg[VU_IP] != -8UL)
		return VU_RULE_ROW;

	rule = offset << VU_RULE_OFFSET_SHIFT | (u64)row->cfa_reg << VU_RULE_BASE_SHIFT;
	if (row->cfa_reg == VU_FP)
		rule |= VU_RULE_FP;
	else if (row->cfa_reg != VU_SP)
		rule |= VU_RULE_SLOW;

#pragma GCC unroll 16
	for (int reg = 0; reg < VU_IP; reg++) {
		u64 below = -row->arg[reg] - 8;

		if (row->how[reg] == VU_SAME)
			continue;
		if (row->how[reg] == VU_UNDEFINED && fields[reg].mask && reg != VU_FP)
			rule |= (u64)fields[reg].mask << fields[reg].shift;
		else if (row->how[reg] == VU_AT_CFA && below && below % 8 == 0 &&
			 below / 8 < fields[reg].mask)
			rule |= below / 8 << fields[reg].shift;
		else
			return VU_RULE_ROW;
	}
	return rule;
}

#define EACH_OF_FIVE 0x0101010101UL

/* A 1 in each of five bytes that is not 0.  None is over 15. */
static __always_inline u64 in_use(u64 bytes)
{
	return (bytes + 15 * EACH_OF_FIVE) >> 4 & EACH_OF_FIVE;
}

static __always_inline u64 eight_from(const struct vu_brief *brief, enum vu_reg first)
{
	u64 words;

	__builtin_memcpy(&words, &brief->words[first], sizeof(words));
	return words;
}

/* Likewise for a brief whose base is %rsp or %rbp, and that is no root. */
__hot u64 vu_rule_pack_brief(const struct vu_brief *brief)
{
	const u64 offset = brief->cfa_offset - 8UL, fp = brief->words[VU_FP];
	const u64 low = eight_from(brief, VU_RAX), high = eight_from(brief, VU_R8);
	/* %rbx and %r12 to %r15, a byte each */
	u64 five = high >> 32 << 8 | brief->words[VU_RBX];
	const u64 saved = in_use(five);

	if ((low & ~(0xffUL << 8 * VU_RBX | 0xffUL << 8 * VU_FP)) || (u32)high ||
	    brief->words[VU_IP] != 1 || (five & 0xf0 * EACH_OF_FIVE) || fp == 1 ||
	    offset > vu_rule_offset(~0UL))
		return VU_RULE_ROW;
	/* Count from the return address, in whose place none may be. */
	five -= saved;
	if (in_use(five) != saved)
		return VU_RULE_ROW;
	five = (five | five >> 4) & 0xff00ff00ffUL;
	five = (u16)(five | five >> 8) | five >> 32 << 16;

	return offset << VU_RULE_OFFSET_SHIFT | (u64)brief->cfa_reg << VU_RULE_BASE_SHIFT |
	       five << fields[VU_RBX].shift | (fp - !!fp) << fields[VU_FP].shift |
	       (brief->cfa_reg == VU_FP ? VU_RULE_FP : 0);
}

/* Make the row for a rule of VU_KIND_FRAME.  Any bits give a row that is safe to apply. */
void vu_rule_unpack(u64 rule, struct vu_row *row)
{
	*row = (struct vu_row){ .cfa_reg = rule >> VU_RULE_BASE_SHIFT & 0xf,
				.cfa_arg = vu_rule_offset(rule) + 8 };
	vu_row_set(row, VU_IP, VU_AT_CFA, -8UL);
#pragma GCC unroll 16
	for (int reg = 0; reg < VU_IP; reg++) {
		u64 words = rule >> fields[reg].shift & fields[reg].mask;

		if (words && words == fields[reg].mask)
			vu_row_set(row, reg, VU_UNDEFINED, 0);
		else if (words)
			vu_row_set(row, reg, VU_AT_CFA, -8 * (words + 1));
	}
}

/* Do to w->regs what the row of @rule would, if the rule is plain and all is on one stack. */
bool vu_step_in_full(struct vu_walk *w, u64 rule)
{
	struct vu_regs *regs = &w->regs;
	const int base = rule & VU_RULE_FP ? VU_FP : VU_SP;
	const u64 ra_at = regs->r[base] + vu_rule_offset(rule);
	const u64 below = 8 * (vu_rule_fp_words(rule) | fields[VU_RBX].mask);
	vu_reg_set known = regs->known;

	if ((rule & (VU_RULE_SLOW | VU_RULE_GUESS)) || !(known & BIT(base)) ||
	    vu_rule_fp_words(rule) == fields[VU_FP].mask || !vu_can_read(w, ra_at, 8) ||
	    !vu_is_near(w, ra_at - below, below + 8))
		return false;
#pragma GCC unroll 16
	for (int reg = 0; reg < VU_IP; reg++) {
		const u64 words = rule >> fields[reg].shift & fields[reg].mask;

		if (words && words == fields[reg].mask) {
			known &= ~BIT(reg);
		} else if (words) {
			regs->r[reg] = vu_load(ra_at - 8 * words, 8);
			known |= BIT(reg);
		}
	}
	regs->r[VU_IP] = vu_load(ra_at, 8);
	regs->r[VU_SP] = ra_at + 8;
	regs->known = known | BIT(VU_IP);
	regs->interrupted = false;
	return true;
}

#define ALL_FIELDS 0xfffffff00UL

/**
 * vu_step_all_in_full() - do what vu_step_in_full() would for one frame after another
 * @w: a walk that keeps stack pointers
 * @first: the number of the frame that w->regs are at
 * @last: that of the frame to bring them to; those before it have had simple steps
 *
 * Only the last frame to save a register counts, so this goes backwards and can end early.
 *
 * Return: false, with w->regs as they were, if a rule that it needs is not plain and cached,
 * or a register cannot be read.
 */
bool vu_step_all_in_full(struct vu_walk *w, u32 first, u32 last)
{
	struct vu_regs *regs = &w->regs;
	u64 wanted = ALL_FIELDS, values[VU_IP];
	vu_reg_set saved = 0, lost = 0;

	for (u32 i = last; i > first && wanted; i--) {
		const bool interrupted = i - 1 == first && regs->interrupted;
		u64 rule, ra_at;

		if (!vu_rule_recall(w, w->frames[i - 1], 0, interrupted, &rule) ||
		    (rule & (VU_RULE_SLOW | VU_RULE_GUESS)))
			return false;
		rule &= wanted;
		if (!rule)
			continue;
		ra_at = w->stack_pointers[i] - 8;
#pragma GCC unroll 16
		for (int reg = 0; reg < VU_IP; reg++) {
			const u64 words = rule >> fields[reg].shift & fields[reg].mask;

			if (!words)
				continue;
			wanted &= ~((u64)fields[reg].mask << fields[reg].shift);
			if (words == fields[reg].mask)
				lost |= BIT(reg);
			else if (vu_read(w, ra_at - 8 * words, 8, &values[reg]))
				saved |= BIT(reg);
			else
				return false;
		}
	}
#pragma GCC unroll 16
	for (int reg = 0; reg < VU_IP; reg++)
		if (fields[reg].mask && (saved & BIT(reg)))
			regs->r[reg] = values[reg];
	regs->r[VU_IP] = w->frames[last];
	regs->r[VU_SP] = w->stack_pointers[last];
	regs->known = (regs->known & ~lost) | saved | BIT(VU_IP);
	regs->interrupted = false;
	return true;
}
