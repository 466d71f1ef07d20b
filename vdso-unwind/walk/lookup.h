/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The rule for a frame, wherever it comes from. */
#ifndef VU_LOOKUP_H
#define VU_LOOKUP_H

#include "core/rule.h"

int vu_row_find(struct vu_walk *w, u64 pc, struct vu_row *row);
u64 vu_quick_rule(struct vu_walk *w, u64 ip, bool interrupted);
int vu_rule_find(struct vu_walk *w, u64 ip, bool interrupted, u64 *rule);
int vu_rule_get(struct vu_walk *w, u64 ip, bool interrupted, u64 *rule);
int vu_row_get(struct vu_walk *w, u64 *rule, struct vu_row *row);

/* Return the reason why a walk must end at a frame that has @rule, or 0. */
static inline int vu_rule_allowed(struct vu_walk *w, u64 rule)
{
	if (unlikely(rule & VU_RULE_GUESS) && w->exact)
		return VUNWIND_TRUNCATED_NO_INFO;
	return 0;
}

#endif /* VU_LOOKUP_H */
