/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The sources of exact unwind data.  Each returns 0 and the row for the
 * instruction that holds @pc, VUNWIND_TRUNCATED_NO_INFO if it does not cover
 * that, or another reason.
 */
#ifndef VU_SOURCE_H
#define VU_SOURCE_H

#include "core/row.h"

int vu_eh_frame_row(struct vu_walk *w, const struct vu_object *obj, u64 pc, struct vu_row *row);
int vu_sframe_row(struct vu_walk *w, const struct vu_object *obj, u64 pc, struct vu_row *row);
int vu_supplied_row(struct vu_walk *w, const struct vu_object *obj, u64 pc, struct vu_row *row);

bool vu_briefs_open(struct vu_walk *w, u64 pc);
bool vu_eh_frame_brief(struct vu_walk *w, u64 pc, struct vu_brief *brief);

/* Is w->briefs ready for vu_eh_frame_brief() at @pc?  If not, this tries to make it so. */
static __always_inline bool vu_has_briefs(struct vu_walk *w, u64 pc)
{
	return likely(pc - w->briefs.code < w->briefs.code_size) || vu_briefs_open(w, pc);
}

#endif /* VU_SOURCE_H */
