// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Read the ELF and program headers of a loaded object. */
#include "object.h"
#include "access.h"
#include "elf64.h"

#define MAX_PROGRAM_HEADERS 256

/* Open a cursor on the program headers; it is bad unless this is x86-64 ELF. */
static struct vu_cursor program_headers(struct vu_walk *w, u64 header)
{
	const struct vu_cursor bad = { .bad = true };
	u64 nr;

	if (!vu_can_read(w, header, sizeof(struct vu_ehdr)) ||
	    (VU_FIELD(header, vu_ehdr, ident) & VU_ELF_IDENT_MASK) != VU_ELF_IDENT ||
	    VU_FIELD(header, vu_ehdr, machine) != VU_EM_X86_64 ||
	    VU_FIELD(header, vu_ehdr, phentsize) != sizeof(struct vu_phdr))
		return bad;
	nr = VU_FIELD(header, vu_ehdr, phnum);
	if (nr > MAX_PROGRAM_HEADERS)
		return bad;
	return vu_cursor(w, header + VU_FIELD(header, vu_ehdr, phoff), nr * sizeof(struct vu_phdr));
}

/* If the segment at @ph is the one that maps @pc, learn the load bias from it. */
static void try_segment(struct vu_object *obj, u64 ph, const struct vu_region *text, u64 pc)
{
	u64 offset = text->pgoff * VU_PAGE_SIZE + (pc - text->start);
	u64 into = offset - VU_FIELD(ph, vu_phdr, offset);
	u64 size = VU_FIELD(ph, vu_phdr, filesz);

	if (!(VU_FIELD(ph, vu_phdr, flags) & VU_PF_X) || into >= size)
		return;
	obj->start = pc - into;
	obj->end = obj->start + size;
	obj->bias = obj->start - VU_FIELD(ph, vu_phdr, vaddr);
}

/**
 * vu_object_open() - make w->object describe the object that holds some code
 * @w: the walk
 * @pc: the address of the code
 *
 * Return: 0, VUNWIND_TRUNCATED_BAD_ADDRESS if @pc is not executable, or
 * VUNWIND_TRUNCATED_NO_INFO if it is not part of an ELF object.
 */
int vu_object_open(struct vu_walk *w, u64 pc)
{
	const struct vu_region *found = vu_region_of(w, pc);
	struct vu_object obj = { 0 };
	struct vu_region text;
	struct vu_cursor c;

	if (!found || !(found->flags & VU_REGION_EXEC))
		return VUNWIND_TRUNCATED_BAD_ADDRESS;
	if (pc < w->object.end && pc >= w->object.start)
		return 0;
	text = *found;
	if (!(text.flags & VU_REGION_READ))
		return VUNWIND_TRUNCATED_UNSAFE_MEMORY;
	if (!text.header)
		return VUNWIND_TRUNCATED_NO_INFO;

	obj.header = text.header;
	c = program_headers(w, obj.header);
	for (u64 ph = c.pos; ph < c.end; ph += sizeof(struct vu_phdr)) {
		switch (VU_FIELD(ph, vu_phdr, type)) {
		case VU_PT_LOAD:
			try_segment(&obj, ph, &text, pc);
			break;
		case VU_PT_GNU_EH_FRAME:
			obj.eh_frame_hdr = VU_FIELD(ph, vu_phdr, vaddr);
			obj.eh_frame_hdr_size = VU_FIELD(ph, vu_phdr, memsz);
			break;
		}
	}
	if (!obj.end)
		return VUNWIND_TRUNCATED_NO_INFO;
	if (obj.eh_frame_hdr)
		obj.eh_frame_hdr += obj.bias;
	w->object = obj;
	return 0;
}
