/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * DWARF call frame information (DWARF 5, section 6.4) in its .eh_frame form
 * (Linux Standard Base Core 5.0, section 10.6).
 */
#ifndef VU_DWARF_H
#define VU_DWARF_H

#include "core/pointer.h"
#include "core/row.h"

/* Past this, a row is bad_info. */
#define VU_MAX_REMEMBERED 8

/**
 * struct vu_cie - what a group of FDEs has in common
 * @addr: where it was read from, or 0
 * @code_align: the unit of instruction addresses
 * @data_align: the unit of stack offsets
 * @ra_reg: the column that holds the return address
 * @program: its initial instructions
 * @encoding: the pointer encoding of code addresses
 * @augmented: its FDEs have augmentation data
 * @signal: its FDEs describe signal frames
 */
struct vu_cie {
	u64 addr;
	u64 code_align;
	u64 data_align;
	u64 ra_reg;
	struct vu_cursor program;
	u8 encoding;
	bool augmented;
	bool signal;
};

/**
 * struct vu_fde - the description of one range of code
 * @start: the first address that it covers
 * @size: how many it covers; 0 if the entry was a CIE
 * @program: its instructions
 * @next: the address of the following entry, or 0 after the last
 * @cie: its CIE, which is not parsed again if it is here already
 */
struct vu_fde {
	u64 start;
	u64 size;
	struct vu_cursor program;
	u64 next;
	struct vu_cie cie;
};

int vu_fde_parse_with_text(struct vu_walk *w, u64 addr, u64 text, struct vu_fde *fde);
int vu_cfi_run(struct vu_walk *w, const struct vu_fde *fde, u64 pc, struct vu_row *row);
int vu_fde_search(struct vu_walk *w, const struct vu_object *obj, u64 eh_frame, u64 size, u64 pc,
		  struct vu_fde *fde);
int vu_fde_step(struct vu_walk *w, const struct vu_fde *fde);

static inline int vu_fde_parse(struct vu_walk *w, u64 addr, struct vu_fde *fde)
{
	return vu_fde_parse_with_text(w, addr, 0, fde);
}

#endif /* VU_DWARF_H */
