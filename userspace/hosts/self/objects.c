// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Find loaded objects without the loader's lock.
 *
 * dlclose() leaves no trace that can be read without that lock, and the next
 * library often gets the same address and the same link map.  So the cache is
 * never emptied.  Instead, the rules of an object that can be unloaded are
 * filed under its build id, which each walk that enters the object reads again.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include "self.h"

#define FIRST_MAP_BITS 4
#define KNOWN_MAP_BITS 7
#define PERMANENT 1UL

#define ELF_MAGIC 0x464c457f /* "\177ELF" */
#define NOTE_GNU 0x554e47 /* "GNU" */

/*
 * The program's link map, and the first few others, each with a PERMANENT bit.
 * Faults are most of a first walk, so one bit is set to keep this out of .bss,
 * in a page that the loader has written to already.
 */
static struct {
	const struct link_map *program;
	u64 first[BIT(FIRST_MAP_BITS)];
} maps = { .first = { PERMANENT } };

/* The latest of those that found their slot in maps.first taken */
static u64 known_maps[BIT(KNOWN_MAP_BITS)];

/*
 * Segments of objects that are never unloaded.  Each is written once, and its end last.
 * To ask the loader takes a walk through a dozen pages that the program has no use for.
 */
struct vu_segments vu_segments;

/* For each of those, what it took to open its briefs.  Whoever claims one writes it, once. */
static struct kept_briefs {
	_Alignas(VU_CACHE_LINE) bool is_claimed;
	bool is_ready;
	struct vu_brief_source source;
} kept_briefs[VU_SELF_SEGMENTS];

struct object {
	struct dl_find_object found;
	const Elf64_Phdr *phdr;
	const Elf64_Phdr *phdr_end;
	u64 bias;
};

static const struct link_map *map_at(u64 addr)
{
	struct dl_find_object found;

	return _dl_find_object((void *)addr, &found) ? NULL : found.dlfo_link_map;
}

/* getauxval() sets errno only for what is absent, and Linux gives every process these. */
static const struct link_map *program_map(void)
{
	if (!READ_ONCE(maps.program))
		WRITE_ONCE(maps.program, map_at(getauxval(AT_ENTRY)));
	return READ_ONCE(maps.program);
}

/*
 * dlopen() appends to the list of objects.  So those before the loader itself
 * came with the program: they stay, and so do the links between them.
 */
static bool came_with_program(const struct link_map *map)
{
	for (const struct link_map *m = map_at(getauxval(AT_BASE)); m; m = m->l_prev)
		if (m == map)
			return true;
	return false;
}

/* Permanent maps exist from the start, so the answer for an address never changes. */
static bool is_permanent(const struct link_map *map)
{
	u64 hash = (u64)map * VU_HASH_FACTOR, *slot = &maps.first[hash >> (64 - FIRST_MAP_BITS)];
	u64 word = READ_ONCE(*slot);

	if (word > PERMANENT && (word & ~PERMANENT) != (u64)map) {
		slot = &known_maps[hash >> (64 - KNOWN_MAP_BITS)];
		word = READ_ONCE(*slot);
	}
	if ((word & ~PERMANENT) != (u64)map) {
		word = (u64)map | (came_with_program(map) ? PERMANENT : 0);
		WRITE_ONCE(*slot, word);
	}
	return word & PERMANENT;
}

static bool find_headers(struct object *obj)
{
	const Elf64_Ehdr *ehdr = obj->found.dlfo_map_start;

	obj->bias = obj->found.dlfo_link_map->l_addr;
	/* If the program's segments have gaps, the loader reports each by itself. */
	if (obj->found.dlfo_link_map == program_map()) {
		obj->phdr = (const Elf64_Phdr *)getauxval(AT_PHDR);
		obj->phdr_end = obj->phdr + getauxval(AT_PHNUM);
		return true;
	}
	if ((u64)ehdr % VU_MIN_PAGE_SIZE || *(const u32 *)ehdr != ELF_MAGIC ||
	    ehdr->e_phoff > VU_MIN_PAGE_SIZE ||
	    ehdr->e_phnum * sizeof(Elf64_Phdr) > VU_MIN_PAGE_SIZE - ehdr->e_phoff)
		return false;
	obj->phdr = (const void *)ehdr + ehdr->e_phoff;
	obj->phdr_end = obj->phdr + ehdr->e_phnum;
	return true;
}

static bool describe(const struct object *obj, u64 addr, struct vu_region *region)
{
	u64 header = 0;

	for (const Elf64_Phdr *ph = obj->phdr; ph < obj->phdr_end; ph++) {
		u64 start = vu_page_down(obj->bias + ph->p_vaddr);
		u64 end = vu_page_up(obj->bias + ph->p_vaddr + ph->p_filesz);

		if (ph->p_type != PT_LOAD)
			continue;
		if (!header && ph->p_offset < vu_page_size())
			header = start;
		/* Programs keep stacks in their data, and put guard pages there. */
		if (addr < start || addr >= end || (ph->p_flags & (PF_W | PF_X)) == PF_W)
			continue;
		*region = (struct vu_region){ start, end, header,
					      vu_page_down(ph->p_offset) / VU_MIN_PAGE_SIZE,
					      ph->p_flags & PF_R ? VU_REGION_READ : 0 };
		if (ph->p_flags & PF_X)
			region->flags |= VU_REGION_EXEC | VU_REGION_FILE;
		return true;
	}
	return false;
}

static bool stays(const struct object *obj)
{
	return obj->found.dlfo_link_map == program_map() || is_permanent(obj->found.dlfo_link_map);
}

static __always_inline const struct vu_region *kept_segment(u64 addr)
{
	const u32 nr = READ_ONCE(vu_segments.nr);

	for (const struct vu_region *r = vu_segments.region;
	     r < vu_segments.region + nr && r < vu_segments.region + VU_SELF_SEGMENTS; r++)
		if (addr < __atomic_load_n(&r->end, __ATOMIC_ACQUIRE) && addr >= r->start)
			return r;
	return NULL;
}

/* A short-lived process is spared the page. */
static const struct vu_region *recall(const struct vu_walk *w, u64 addr)
{
	return vu_cache_has_grown(w) ? kept_segment(addr) : NULL;
}

static void keep(const struct vu_region *region)
{
	const u32 index = __atomic_fetch_add(&vu_segments.nr, 1, __ATOMIC_RELAXED);
	struct vu_region *kept = vu_segments.region + index;

	if (index >= VU_SELF_SEGMENTS)
		return;
	kept->start = region->start;
	kept->header = region->header;
	kept->pgoff = region->pgoff;
	kept->flags = region->flags;
	__atomic_store_n(&kept->end, region->end, __ATOMIC_RELEASE);
}

static noinline bool ask_loader(const struct vu_walk *w, u64 addr, struct vu_region *region)
{
	struct object obj;

	if (_dl_find_object((void *)addr, &obj.found) || !find_headers(&obj) ||
	    !describe(&obj, addr, region))
		return false;
	if (vu_cache_has_grown(w) && READ_ONCE(vu_segments.nr) < VU_SELF_SEGMENTS && stays(&obj))
		keep(region);
	return true;
}

/* Describe the code or the constants of a loaded object; false if @addr is in neither. */
__hot bool vu_self_segment(const struct vu_walk *w, u64 addr, struct vu_region *region)
{
	const struct vu_region *known = recall(w, addr);

	if (known)
		*region = *known;
	return known || ask_loader(w, addr, region);
}

/* What a walk may start with as its briefs if it will need that of @pc, or NULL */
__hot const struct vu_brief_source *vu_self_briefs(u64 pc)
{
	const struct vu_region *text = kept_segment(pc);
	const struct kept_briefs *kept = text ? &kept_briefs[text - vu_segments.region] : NULL;

	return kept && __atomic_load_n(&kept->is_ready, __ATOMIC_ACQUIRE) ? &kept->source : NULL;
}

/* Keep w->briefs, if none of the memory that it tells of can go. */
void vu_self_keep_briefs(const struct vu_walk *w)
{
	const struct vu_brief_source *source = &w->briefs;
	const struct vu_region *text = source->code_size ? kept_segment(source->code) : NULL;
	const struct vu_region *entries = text ? kept_segment(source->entries) : NULL;
	struct kept_briefs *kept;

	if (!entries || source->entries_end > entries->end || source->cie.addr < source->entries ||
	    source->cie.addr >= source->entries_end)
		return;
	kept = &kept_briefs[text - vu_segments.region];
	if (READ_ONCE(kept->is_claimed) ||
	    __atomic_exchange_n(&kept->is_claimed, true, __ATOMIC_RELAXED))
		return;
	kept->source = *source;
	__atomic_store_n(&kept->is_ready, true, __ATOMIC_RELEASE);
}

static u64 hash_build_id(u64 hash, const u8 *id, u64 size)
{
	u64 i = 0;

	for (; i + 4 <= size; i += 4)
		hash = (hash ^ hash >> 32 ^ *(const u32 *)(id + i)) * VU_HASH_FACTOR;
	for (; i < size; i++)
		hash = (hash ^ hash >> 32 ^ id[i]) * VU_HASH_FACTOR;
	return hash;
}

static u64 tag_from_notes(const struct object *obj, const Elf64_Phdr *ph)
{
	u64 at = obj->bias + ph->p_vaddr, end = at + ph->p_filesz;
	u64 align = ph->p_align == 8 ? 8 : 4;
	struct vu_region region;

	if (!describe(obj, at, &region) || !(region.flags & VU_REGION_READ) ||
	    ph->p_filesz > region.end - at)
		return VU_TAG_UNKNOWN;
	while (at + sizeof(Elf64_Nhdr) <= end) {
		const Elf64_Nhdr *note = (const Elf64_Nhdr *)at;
		u64 id = ((u64)(note + 1) + note->n_namesz + align - 1) & -align;

		if (id + note->n_descsz > end)
			break;
		if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && note->n_descsz &&
		    *(const u32 *)(note + 1) == NOTE_GNU)
			return vu_tag(hash_build_id(obj->bias, (const u8 *)id, note->n_descsz));
		at = (id + note->n_descsz + align - 1) & -align;
	}
	return VU_TAG_UNKNOWN;
}

static u64 find_tag(struct object *obj)
{
	u64 tag = VU_TAG_UNKNOWN;

	if (stays(obj))
		return 0;
	if (!find_headers(obj))
		return tag;
	for (const Elf64_Phdr *ph = obj->phdr; ph < obj->phdr_end && tag == VU_TAG_UNKNOWN; ph++)
		if (ph->p_type == PT_NOTE)
			tag = tag_from_notes(obj, ph);
	return tag;
}

static noinline u64 learn_tag(struct vu_self *self, u64 addr)
{
	struct vu_fact fact;
	struct object obj;

	if (_dl_find_object((void *)addr, &obj.found))
		return VU_TAG_UNKNOWN;
	fact.start = (u64)obj.found.dlfo_map_start;
	fact.end = (u64)obj.found.dlfo_map_end;
	fact.value = find_tag(&obj);
	return vu_fact_add(&self->tags, fact)->value;
}

__hot u64 vu_host_tag(struct vu_walk *w, u64 addr)
{
	struct vu_self *self = w->host;
	const struct vu_fact *known = vu_fact_find(&self->tags, addr);
	const struct vu_region *segment;

	if (known)
		return known->value;
	segment = recall(w, addr);
	if (segment)
		return vu_fact_add(&self->tags, (struct vu_fact){ segment->start, segment->end, 0 })
			->value;
	return learn_tag(self, addr);
}

/* A library's path may name another file by now; only the program's is certain. */
long vu_host_read_file(struct vu_walk *w, u64 addr, u64 offset, u64 *data)
{
	struct vu_self *self = w->host;
	long fd, size;

	if (map_at(addr) != program_map())
		return -ENOENT;
	fd = vu_syscall(SYS_openat, AT_FDCWD, (u64) "/proc/self/exe", O_RDONLY | O_CLOEXEC, 0);
	if (fd < 0)
		return fd;
	*data = (u64)self->io;
	size = vu_syscall(SYS_pread64, fd, *data, sizeof(self->io), offset);
	vu_syscall(SYS_close, fd, 0, 0, 0);
	return size;
}
