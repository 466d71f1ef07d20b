// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Read the .eh_frame that compilers and linkers write, much faster than any
 * .eh_frame can be.  This gives up at anything else, and eh_frame.c and cfi.c then
 * start again.  So all errors are theirs to report, and this must never disagree with them.
 */
#include "core/cache.h"
#include "formats/cfa_ops.h"
#include "formats/dwarf.h"
#include "formats/object.h"
#include "formats/source.h"
#include "formats/usual_table.h"

#define USUAL_ENCODING (VU_PE_PCREL | VU_PE_SDATA4)
#define USUAL_DATA_ALIGN 0x78 /* -8 */

/* A CIE's id and version, then its augmentation */
#define CIE_ZR 0x00527a0100000000UL
#define CIE_ZPL 0x4c507a0100000000UL

/* Of an FDE: its length, the way to its CIE, its range, and the length of its augmentation */
#define FDE_CIE 4
#define FDE_START 8
#define FDE_SIZE 12
#define FDE_AUGMENTATION 16

/* Fields are loaded before it is known that the entry has them. */
#define SLACK 8
#define LEAST_CIE 20

/* Open a cursor on the whole entry at @addr.  What follows that may be read too. */
static __always_inline struct vu_cursor open_entry(struct vu_walk *w, u64 addr)
{
	const u64 end = w->briefs.entries_end;
	const bool is_near = likely(addr > w->briefs.entries && addr < end - LEAST_CIE);
	const u64 size = 4 + (is_near ? vu_load(addr, 4) : vu_peek_elsewhere(w, addr, 4));

	if (size < LEAST_CIE || (s64)size > w->fuel ||
	    (unlikely(!is_near || size + SLACK > end - addr) &&
	     !vu_can_read_elsewhere(w, addr, size + SLACK)))
		return (struct vu_cursor){ .bad = true };
	w->fuel -= (s32)(size / 2);
	return (struct vu_cursor){ addr, addr + size, false };
}

/* Move @c from the start of a CIE to its instructions.  Return the unit of code, or 0. */
static __always_inline u32 read_cie(struct vu_cursor *c)
{
	u64 at = c->pos + 12, augmentation = 1;
	u32 fields;

	if (vu_load(c->pos + 4, 8) == CIE_ZPL && vu_load(at, 2) == 'R') {
		const u8 personality = vu_load(at + 6, 1);

		if ((personality & VU_PE_FORMAT & ~VU_PE_SIGNED) != VU_PE_UDATA4 ||
		    (personality & VU_PE_BASE) > VU_PE_PCREL)
			return 0;
		at += 2;
		augmentation = 7;
	} else if (vu_load(c->pos + 4, 8) != CIE_ZR) {
		return 0;
	}
	fields = vu_load(at, 4);
	c->pos = at + 4 + augmentation;
	if ((fields & ~0x7f) !=
		    (USUAL_DATA_ALIGN << 8 | VU_RETURN_COLUMN << 16 | augmentation << 24) ||
	    c->pos > c->end || vu_load(c->pos - 1, 1) != USUAL_ENCODING)
		return 0;
	return fields & 0x7f;
}

/* Take an operand of up to three bytes from the low end of @bytes.  Return its length, or 0. */
static __always_inline u32 take_uleb(u32 bytes, u32 *value)
{
	*value = bytes & 0x7f;
	if (likely(!(bytes & 0x80)))
		return 1;
	*value |= bytes >> 1 & 0x3f80;
	if (!(bytes & 0x8000))
		return 2;
	*value |= bytes >> 2 & 0x1fc000;
	return bytes & 0x800000 ? 0 : 3;
}

/* Run the instruction that starts @bytes, if it is one of the rarer.  Return its length, or 0. */
static noinline __hot u32 run_rare_op(struct vu_brief *now, u32 bytes)
{
	const u8 op = bytes, reg = bytes >> 8;
	u32 length;

	if (op == DW_CFA_AARCH64_negate_ra_state && !(VU_ADDRESS_MASK >> 63))
		return 1;
	if (op == DW_CFA_GNU_args_size)
		return reg < 0x80 ? 2 : 0;
	if (op == DW_CFA_undefined && reg == VU_RETURN_COLUMN) {
		now->words[reg] = VU_BRIEF_LOST;
		return 2;
	}
	if ((op != DW_CFA_def_cfa && op != DW_CFA_def_cfa_register) || reg >= VU_NR_REGS)
		return 0;
	now->cfa_reg = reg;
	if (op == DW_CFA_def_cfa_register)
		return 2;
	length = take_uleb(bytes >> 16 | 0x800000, &now->cfa_offset);
	return length ? 2 + length : 0;
}

/* Each push and each pop has a short advance and a small offset of the CFA. */
static __always_inline bool is_step(u32 bytes)
{
	return (bytes & 0x80ffc0) == (DW_CFA_def_cfa_offset << 8 | DW_CFA_advance_loc);
}

/* A push has the place of its register as well. */
static __always_inline bool is_push(u64 bytes)
{
	return (bytes & 0x80f080ffc0) ==
	       ((u64)DW_CFA_offset << 24 | DW_CFA_def_cfa_offset << 8 | DW_CFA_advance_loc);
}

/* Run the pushes that start a function, as far as *@left reaches. */
static __always_inline void run_prologue(struct vu_brief *now, u64 *at, u64 end, s64 *left)
{
	for (; *at + 5 <= end && is_push(vu_load(*at, 8)); *at += 5) {
		const s64 after = *left + DW_CFA_advance_loc - (s64)vu_load(*at, 1);
		const u8 words = vu_load(*at + 4, 1);

		if (after < 0 || !words)
			break;
		*left = after;
		now->cfa_offset = vu_load(*at + 2, 1);
		now->words[(vu_load(*at + 3, 1) - DW_CFA_offset) % 16] = words;
	}
}

/*
 * An epilogue in the middle of a function is between a state that is remembered, at *@at,
 * and its return.  Pass it, if it has only pops and *@left reaches beyond it.
 */
static __always_inline bool skip_epilogue(u64 *at, u64 end, s64 *left)
{
	const u32 first = vu_load(*at, 4);
	u64 pos = *at + (first & BIT(23) ? 4 : 3), bytes;
	s64 after = *left;

	if ((u8)(first >> 8) != DW_CFA_def_cfa_offset || (first & 0x80800000) == 0x80800000)
		return false;
	for (;; pos += 3) {
		if (pos >= end)
			return false;
		bytes = vu_load(pos, 4);
		after -= (s64)(bytes & 0x3f);
		if (!is_step(bytes))
			break;
	}
	if ((bytes & 0xffc0) != (DW_CFA_restore_state << 8 | DW_CFA_advance_loc) || after < 0)
		return false;
	*at = pos + 2;
	*left = after;
	return true;
}

/*
 * Run the instructions from @at to @end, until they advance by more than @left units of code.
 * For a CIE that is -1.  Each kind has its own end, since this is most of what a new address costs.
 */
static __always_inline bool run(const struct vu_brief *initial, struct vu_brief *now, u64 at,
				u64 end, s64 left)
{
	const bool in_fde = left >= 0;
	struct vu_brief remembered;
	bool has_remembered = false;

	if (VU_CALL_PUSHES && in_fde)
		run_prologue(now, &at, end, &left);
	while (likely(at < end)) {
		const u32 bytes = vu_load(at, 4);
		const u8 op = bytes;
		u32 length;

		if (likely(is_step(bytes))) {
			left -= bytes & 0x3f;
			if (unlikely(left < 0))
				return in_fde;
			now->cfa_offset = vu_load(at + 2, 1);
			at += 3;
		} else if ((u32)op - DW_CFA_offset < VU_NR_REGS) {
			if (unlikely((s8)(bytes >> 8) <= 0))
				return false;
			now->words[op - DW_CFA_offset] = bytes >> 8;
			at += 2;
		} else if ((s8)op >= DW_CFA_advance_loc) {
			left -= bytes & 0x3f;
			if (left < 0)
				return in_fde;
			at++;
		} else if (op == DW_CFA_def_cfa_offset) {
			length = take_uleb(bytes >> 8, &now->cfa_offset);
			if (unlikely(!length))
				return false;
			at += 1 + length;
		} else if (op == DW_CFA_advance_loc1 || op == DW_CFA_advance_loc2) {
			left -= op == DW_CFA_advance_loc1 ? (u8)(bytes >> 8) : (u16)(bytes >> 8);
			at += op;
			if (left < 0)
				return in_fde && at <= end;
		} else if (op == DW_CFA_remember_state && in_fde && !has_remembered) {
			if (VU_CALL_PUSHES && skip_epilogue(&at, end, &left))
				continue;
			remembered = *now;
			has_remembered = true;
			at++;
		} else if (op == DW_CFA_restore_state && has_remembered) {
			*now = remembered;
			has_remembered = false;
			at++;
		} else if (op == DW_CFA_nop) {
			at++;
		} else if ((u32)op - DW_CFA_restore < VU_NR_REGS) {
			now->words[op - DW_CFA_restore] = initial->words[op - DW_CFA_restore];
			at++;
		} else {
			length = run_rare_op(now, bytes);
			if (!length)
				return false;
			at += length;
		}
	}
	return at == end;
}

/* Nearly every object has the same short CIE.  The object that @known is from may have gone. */
static __always_inline bool is_same_cie(struct vu_cursor entry, const struct vu_brief_cie *known)
{
	return known->addr && entry.end - entry.pos == sizeof(known->text) &&
	       vu_load(entry.pos, 8) == known->text[0] &&
	       vu_load(entry.pos + 8, 8) == known->text[1] &&
	       vu_load(entry.pos + 16, 8) == known->text[2];
}

/* Make w->briefs.cie the one at @addr.  An object has only a few. */
static noinline __hot bool open_cie(struct vu_walk *w, u64 addr)
{
	struct vu_cursor program = open_entry(w, addr);
	const struct vu_brief empty = { .cfa_reg = VU_CFA_NONE };
	struct vu_brief_cie *cie = &w->briefs.cie;

	if (is_same_cie(program, cie)) {
		cie->addr = addr;
		return true;
	}
	cie->addr = 0;
	if (program.bad)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(cie->text); i++)
		cie->text[i] = vu_load(addr + 8 * i, 8);
	cie->unit = read_cie(&program);
	cie->row = empty;
	if (!cie->unit || !run(&empty, &cie->row, program.pos, program.end, -1))
		return false;
	cie->addr = addr;
	return true;
}

/* The rest of vu_has_briefs().  w->object is replaced. */
__hot bool vu_briefs_open(struct vu_walk *w, u64 pc)
{
	struct vu_brief_source *source = &w->briefs;
	const struct vu_region *text;

	source->code_size = 0;
	if (vu_object_open(w, pc) || !vu_usual_open(w, &w->object, &source->table))
		return false;
	source->header = w->object.header;
	source->entries = w->read_start;
	source->entries_end = w->read_end;
	text = vu_region_of(w, pc);
	if (!text || source->entries_end < LEAST_CIE)
		return false;
	source->code = text->start > w->object.start ? text->start : w->object.start;
	source->code_size = (text->end < w->object.end ? text->end : w->object.end) - source->code;
	return true;
}

/* After vu_has_briefs(), find what vu_eh_frame_row() would.  False if that has to be asked. */
__hot bool vu_eh_frame_brief(struct vu_walk *w, u64 pc, struct vu_brief *brief)
{
	const struct vu_cursor fde =
		open_entry(w, vu_usual_fde(w->briefs.table, pc, vu_search_hint(w, pc)));
	const struct vu_brief_cie *known = &w->briefs.cie;
	u64 offset, cie;
	u8 augmentation;

	if (fde.bad)
		return false;
	offset = pc - (fde.pos + FDE_START + (s32)vu_load(fde.pos + FDE_START, 4));
	augmentation = vu_load(fde.pos + FDE_AUGMENTATION, 1);
	cie = fde.pos + FDE_CIE - vu_load(fde.pos + FDE_CIE, 4);
	if (offset >> 31 || (s64)offset >= (s32)vu_load(fde.pos + FDE_SIZE, 4) ||
	    augmentation >= 0x80 || !cie || (cie != known->addr && !open_cie(w, cie)))
		return false;

	*brief = known->row;
	return run(&known->row, brief, fde.pos + FDE_AUGMENTATION + 1 + augmentation, fde.end,
		   (s64)(known->unit > 1 ? offset / known->unit : offset));
}
