// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Find an FDE through the search table of .eh_frame_hdr, if there is one. */
#include "formats/dwarf.h"
#include "formats/object.h"
#include "formats/source.h"
#include "formats/usual_table.h"

static unsigned int pointer_size(u8 encoding)
{
	switch (encoding & VU_PE_FORMAT & ~VU_PE_SIGNED) {
	case VU_PE_UDATA2:
		return 2;
	case VU_PE_UDATA4:
		return 4;
	case VU_PE_ABSPTR:
	case VU_PE_UDATA8:
		return 8;
	}
	return 0;
}

/* The table is pairs of a code address and the address of its FDE. */
struct table {
	struct vu_cursor all;
	u64 base;
	unsigned int size;
	u8 encoding;
};

static u64 table_word(struct vu_walk *w, struct table *t, u64 index)
{
	struct vu_cursor c = t->all;
	u64 value;

	c.pos += index * t->size;
	value = vu_get_pointer(w, &c, t->encoding, t->base);
	t->all.bad |= c.bad;
	return value;
}

/* Without a search table, only the start of .eh_frame is known; it has a terminator. */
static int search_unsized(struct vu_walk *w, const struct vu_object *obj, u64 eh_frame, u64 pc,
			  struct vu_fde *fde)
{
	const struct vu_region *region = vu_region_of(w, eh_frame);

	if (!region)
		return VUNWIND_TRUNCATED_BAD_INFO;
	return vu_fde_search(w, obj, eh_frame, region->end - eh_frame, pc, fde);
}

static int search_section(struct vu_walk *w, const struct vu_object *obj, u64 pc,
			  struct vu_fde *fde)
{
	u64 eh_frame, size;

	return vu_find_eh_frame(w, obj, &eh_frame, &size) ?:
		       vu_fde_search(w, obj, eh_frame, size, pc, fde);
}

static int search(struct vu_walk *w, const struct vu_object *obj, u64 pc, struct vu_fde *fde)
{
	struct vu_cursor c = vu_cursor(w, obj->eh_frame_hdr, obj->eh_frame_hdr_size);
	struct table t = { .base = obj->eh_frame_hdr };
	u8 frame_encoding, count_encoding;
	u64 low = 0, high, eh_frame;

	if (vu_get(&c, 1) != 1)
		return VUNWIND_TRUNCATED_BAD_INFO;
	frame_encoding = vu_get(&c, 1);
	count_encoding = vu_get(&c, 1);
	t.encoding = vu_get(&c, 1);
	t.size = pointer_size(t.encoding);
	eh_frame = vu_get_pointer(w, &c, frame_encoding, t.base);
	if (c.bad)
		return VUNWIND_TRUNCATED_BAD_INFO;
	if (count_encoding == VU_PE_OMIT || !t.size)
		return search_unsized(w, obj, eh_frame, pc, fde);

	high = vu_get_pointer(w, &c, count_encoding, t.base);
	if (c.bad || high > (c.end - c.pos) / t.size / 2)
		return VUNWIND_TRUNCATED_BAD_INFO;
	t.all = c;

	while (low < high) {
		u64 mid = low + (high - low) / 2;

		if (table_word(w, &t, 2 * mid) <= pc)
			low = mid + 1;
		else
			high = mid;
	}
	if (t.all.bad)
		return VUNWIND_TRUNCATED_BAD_INFO;
	if (!low)
		return VUNWIND_TRUNCATED_NO_INFO;
	return vu_fde_parse(w, table_word(w, &t, 2 * low - 1), fde);
}

static int find_fde(struct vu_walk *w, const struct vu_object *obj, u64 pc, struct vu_fde *fde)
{
	struct vu_usual_table table;
	const u64 usual = vu_usual_open(w, obj, &table) ? vu_usual_fde(table, pc, NULL) : 0;
	int err;

	fde->cie.addr = 0;
	if (usual)
		err = vu_fde_parse(w, usual, fde);
	else
		err = obj->eh_frame_hdr ? search(w, obj, pc, fde) : search_section(w, obj, pc, fde);
	return err ?: pc - fde->start < fde->size ? 0 : VUNWIND_TRUNCATED_NO_INFO;
}

/* See source.h. */
int vu_eh_frame_row(struct vu_walk *w, const struct vu_object *obj, u64 pc, struct vu_row *row)
{
	struct vu_fde fde;

	return find_fde(w, obj, pc, &fde) ?: vu_cfi_run(w, &fde, pc, row);
}

/* The function that holds @pc, by its FDE, or an empty range.  w->object is replaced. */
struct vu_extent vu_function_at(struct vu_walk *w, u64 pc)
{
	struct vu_fde fde;

	if (vu_object_open(w, pc) || find_fde(w, &w->object, pc, &fde))
		return (struct vu_extent){ 0 };
	return (struct vu_extent){ fde.start, fde.size };
}
