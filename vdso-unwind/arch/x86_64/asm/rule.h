/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What x86-64 keeps in a rule of VU_KIND_FRAME.  The return address is at a
 * register plus a constant, and the callee-saved registers are in the words below.
 *
 *   bit   0     the base register is %rbp
 *   bits  8-15  how many words below the return address %rbp is; 0 if unsaved
 *   bits 16-35  likewise for %rbx and %r12 to %r15, four bits each; 15 if lost
 *   bits 36-39  the base register
 *   bits 40-63  the offset of the return address from the base register
 */
#ifndef VU_ASM_RULE_H
#define VU_ASM_RULE_H

#include "base.h"

#define VU_RULE_FP BIT(0)
#define VU_RULE_BASE_SHIFT 36
#define VU_RULE_OFFSET_SHIFT 40

static inline u64 vu_rule_offset(u64 rule)
{
	return rule >> VU_RULE_OFFSET_SHIFT;
}

static inline u64 vu_rule_fp_words(u64 rule)
{
	return (u8)(rule >> 8);
}

/*
 * The cache and the step loop keep a rule turned, so that its low half is the
 * offset plus a word, with the flags and the kind above it.  For a plain rule
 * that is the distance from one return address to the next, and for any other
 * it is more than VU_TURNED_FLAGS.
 */
#define VU_TURN (64 - VU_RULE_OFFSET_SHIFT)
#define VU_TURNED_FLAGS BIT(VU_TURN)
#define VU_TURNED_SAVES_FP (0xff00UL << VU_TURN)

static inline u64 vu_rule_turn(u64 rule)
{
	return (rule << VU_TURN | rule >> (64 - VU_TURN)) + 8;
}

static inline u64 vu_rule_unturn(u64 turned)
{
	return (turned - 8) >> VU_TURN | (turned - 8) << (64 - VU_TURN);
}

struct vu_brief;
struct vu_walk;

u64 vu_rule_pack_brief(const struct vu_brief *brief);
bool vu_step_in_full(struct vu_walk *w, u64 rule);
bool vu_step_all_in_full(struct vu_walk *w, u32 first, u32 last);

#define VU_STEP_TAKES_HINTS 1

#endif /* VU_ASM_RULE_H */
