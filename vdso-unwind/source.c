// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Choose among the sources of exact unwind data. */
#include "access.h"
#include "dwarf.h"
#include "object.h"

/**
 * vu_row_find() - find the row for an instruction, without the cache
 * @w: the walk
 * @pc: an address inside the instruction
 * @row: receives the row
 *
 * Return: 0, or VUNWIND_TRUNCATED_NO_INFO if no source covers @pc, or another
 * reason.
 */
int vu_row_find(struct vu_walk *w, u64 pc, struct vu_row *row)
{
	int err = vu_object_open(w, pc);

	if (err)
		return err;
	return vu_eh_frame_row(w, &w->object, pc, row);
}
