/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What arm64 keeps in a rule of VU_KIND_FRAME.  Compilers save registers side by side and
 * in order, but anywhere in the frame.  So their places count from an anchor, which is
 * the return address if that has been saved.  All distances are in words.
 *
 *   bit   0     the base register is x29, and not sp
 *   bit   7     the return address is still in x30
 *   bits  8-23  from the base register to the CFA
 *   bits 24-39  from there to the anchor
 *   bits 40-44  from the anchor to x29, with a sign; 0 if unsaved
 *   bits 45-54  which of x19 to x28 are saved
 *   bits 55-60  from the anchor to where x19 is or would be, with a sign
 *   bit  61     the others are below that, and not above
 *   bit  62     they are lost, and not saved
 */
#ifndef VU_ASM_RULE_H
#define VU_ASM_RULE_H

#include "base.h"

#define VU_RULE_FP BIT(0)
#define VU_RULE_LINK BIT(7)
#define VU_RULE_CFA_SHIFT 8
#define VU_RULE_ANCHOR_SHIFT 24
#define VU_RULE_FP_SHIFT 40
#define VU_RULE_FP_BITS 5
#define VU_RULE_SAVED_SHIFT 45
#define VU_RULE_FIRST_SHIFT 55
#define VU_RULE_FIRST_BITS 6
#define VU_RULE_DOWN BIT(61)
#define VU_RULE_LOST BIT(62)

/* These four are in bytes. */
static inline u64 vu_rule_cfa(u64 rule)
{
	return 8UL * (u16)(rule >> VU_RULE_CFA_SHIFT);
}

static inline u64 vu_rule_anchor(u64 rule)
{
	return 8UL * (u16)(rule >> VU_RULE_ANCHOR_SHIFT);
}

static inline s64 vu_rule_fp(u64 rule)
{
	return 8 *
	       ((s64)(rule << (64 - VU_RULE_FP_SHIFT - VU_RULE_FP_BITS)) >> (64 - VU_RULE_FP_BITS));
}

static inline s64 vu_rule_first(u64 rule)
{
	return 8 * ((s64)(rule << (64 - VU_RULE_FIRST_SHIFT - VU_RULE_FIRST_BITS)) >>
		    (64 - VU_RULE_FIRST_BITS));
}

/* The cache keeps a rule as it is, and no step looks at hints. */
#define vu_rule_turn(rule) (rule)
#define vu_rule_unturn(turned) (turned)
#define VU_STEP_TAKES_HINTS 0

/* A step with every register always goes by the row. */
#define vu_step_in_full(w, rule) false
#define vu_step_all_in_full(w, first, last) ((void)(first), (void)(last), false)

#endif /* VU_ASM_RULE_H */
