// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Find the runtimes of a process, and keep their state. */
#include "formats/elf64.h"
#include "runtimes/runtime.h"

/* How far above the first stack pointer the auxiliary vector is looked for */
#define MAX_START_WORDS 65536
#define MAX_LISTED_OBJECTS 8192

/* In the loader's struct r_debug and struct link_map */
#define R_MAP 8
#define L_ADDR 0
#define L_DYNAMIC 16
#define L_NEXT 24

#define MARKER(name, hooks, space, ...) { __VA_ARGS__ },

static const struct {
	char symbol[47];
	u8 note;
} markers[] = { VU_RUNTIMES(MARKER) };

static u64 find_marker(struct vu_walk *w, const struct vu_exports *table, enum vu_runtime_kind kind)
{
	const u8 type = markers[kind].note;
	struct vu_cursor note;

	if (markers[kind].symbol[0])
		return vu_export(w, table, markers[kind].symbol, NULL);
	return type && vu_object_note(w, &w->object, VU_NOTE_VUNWIND, type, &note) ? note.pos : 0;
}

/**
 * vu_runtime_open() - make w->object describe a runtime's object
 * @w: the walk
 * @rt: the runtime, which is forgotten if it has been unloaded
 *
 * Return: the address of its marker, which for a note is the descriptor, or 0.
 */
u64 vu_runtime_open(struct vu_walk *w, const struct vu_runtime *rt)
{
	struct vu_runtimes *all = &w->cache->runtimes;
	u64 marker = 0, old = rt->header | rt->kind, check;
	struct vu_exports table;

	if (rt->kind < VU_NR_RUNTIME_KINDS && vu_object_open_header(w, rt->header)) {
		vu_exports_open(w, &w->object, &table);
		marker = find_marker(w, &table, rt->kind);
	}
	if (marker || w->fuel < 0)
		return marker;

	/* If it is there after all, it is found again. */
	__atomic_compare_exchange_n(&all->found[rt->slot], &old, 0, false, __ATOMIC_RELAXED,
				    __ATOMIC_RELAXED);
	WRITE_ONCE(*vu_examined_slot(w, rt->header, &check), 0);
	WRITE_ONCE(all->link_check, 0);
	WRITE_ONCE(all->rest_check, 0);
	return 0;
}

static bool claim_slot(struct vu_runtimes *all, u64 found)
{
	__atomic_fetch_or(&all->kinds, BIT(found % 64), __ATOMIC_SEQ_CST);
	for (int slot = 0; slot < VU_CACHE_RUNTIMES; slot++)
		if (READ_ONCE(all->found[slot]) == found)
			return true;
	for (int slot = 0; slot < VU_CACHE_RUNTIMES; slot++) {
		u64 old = 0;

		if (__atomic_compare_exchange_n(&all->found[slot], &old, found, false,
						__ATOMIC_RELAXED, __ATOMIC_RELAXED) ||
		    old == found)
			return true;
	}
	return false;
}

static noinline void add_runtime(struct vu_walk *w, enum vu_runtime_kind kind)
{
	const struct vu_object obj = w->object;
	struct vu_runtime rt;

	if (claim_slot(&w->cache->runtimes, obj.header | kind))
		return;
	/* Those that have been unloaded make room. */
	for (int slot = 0; slot < VU_CACHE_RUNTIMES; slot++)
		if (vu_runtime_at(w, slot, &rt))
			vu_runtime_open(w, &rt);
	w->object = obj;
	claim_slot(&w->cache->runtimes, obj.header | kind);
}

#define CANDIDATE(name, ...) | (u64)may_have(w, table, VU_RUNTIME_##name) << VU_RUNTIME_##name

static __always_inline bool may_have(struct vu_walk *w, const struct vu_exports *table, int kind)
{
	return markers[kind].symbol[0] ?
		       vu_may_export(w, table, vu_gnu_hash(markers[kind].symbol)) :
		       markers[kind].note;
}

/* A bit for each kind whose marker the object may have.  Every process asks this of its libc. */
static noinline u64 candidates(struct vu_walk *w, const struct vu_exports *table)
{
	return 0 VU_RUNTIMES(CANDIDATE);
}

/* Look for markers in w->object, unless that has been done in this generation. */
void vu_examine(struct vu_walk *w)
{
	const bool refused = w->refused;
	u64 check, *examined = vu_examined_slot(w, w->object.header, &check);
	struct vu_exports table;

	if (READ_ONCE(*examined) == check || w->object.header % VU_MIN_PAGE_SIZE)
		return;
	vu_exports_open(w, &w->object, &table);
	for (u64 kinds = candidates(w, &table); kinds; kinds &= kinds - 1)
		if (find_marker(w, &table, __builtin_ctzl(kinds)))
			add_runtime(w, __builtin_ctzl(kinds));
	if (w->fuel >= 0)
		WRITE_ONCE(*examined, check);
	w->refused = refused;
}

/*
 * The address of the program's ELF header, or 0.  Programs edit their arguments
 * and environment in place, so the auxiliary vector is known by what it holds.
 */
static u64 find_program(struct vu_walk *w)
{
	const struct vu_region *stack = vu_region_of(w, w->start_stack);
	u64 at = w->start_stack, end;

	if (!stack || !(stack->flags & VU_REGION_READ))
		return 0;
	end = stack->end;
	for (int i = 0; i < MAX_START_WORDS && vu_spend(w); i++, at += 8) {
		if ((at > end || end - at < 32) && !vu_can_read(w, at, 32))
			break;
		if (vu_load(at, 8) == VU_AT_PHDR && vu_load(at + 16, 8) == VU_AT_PHENT &&
		    vu_load(at + 24, 8) == sizeof(struct vu_phdr))
			return vu_load(at + 8, 8) & -VU_MIN_PAGE_SIZE;
	}
	return 0;
}

/* Examine the program.  Return the address of the pointer to the first link_map, or 0. */
static u64 start_list(struct vu_walk *w)
{
	u64 debug;

	if (!vu_object_open_header(w, find_program(w)))
		return 0;
	vu_examine(w);
	debug = vu_dynamic_value(w, &w->object, VU_DT_DEBUG);
	return debug ? debug + R_MAP : 0;
}

/* Even the shortest walks get to the end of the list, because each goes on from here. */
static void save_link(struct vu_walk *w, u64 link)
{
	if (w->fuel < 0)
		return;
	WRITE_ONCE(w->cache->runtimes.link, link);
	WRITE_ONCE(w->cache->runtimes.link_check, vu_mix(vu_salt(w, VU_SALT_RUNTIMES), link));
}

/* It is far cheaper to see that the rest of the list is the same, than to open its objects. */
static u64 sum_rest(struct vu_walk *w, u64 link)
{
	u64 sum = vu_salt(w, VU_SALT_RUNTIMES), map;

	for (int i = 0; i < MAX_LISTED_OBJECTS && vu_spend(w); i++, link = map + L_NEXT) {
		map = vu_peek(w, link, 8);
		if (!map)
			break;
		sum = vu_mix(vu_mix(sum, vu_peek(w, map + L_ADDR, 8)),
			     vu_peek(w, map + L_DYNAMIC, 8));
	}
	return sum | 1;
}

/**
 * vu_examine_all() - examine the objects that have been loaded since the last call
 * @w: the walk; w->object is replaced
 *
 * The loader appends to its list.  It frees a member only with its object,
 * which has been opened here, so that the generation changes.
 */
void vu_examine_all(struct vu_walk *w)
{
	struct vu_runtimes *all = &w->cache->runtimes;
	const bool refused = w->refused;
	u64 link = READ_ONCE(all->link), map, header, rest;

	if (READ_ONCE(all->link_check) != vu_mix(vu_salt(w, VU_SALT_RUNTIMES), link)) {
		link = start_list(w);
		save_link(w, link);
	}
	rest = VU_HOST_HAS(TAGS) ? sum_rest(w, link) : 0;
	if (rest && rest == READ_ONCE(all->rest_check))
		link = 0;
	for (int i = 0; link && i < MAX_LISTED_OBJECTS && vu_spend(w); i++) {
		if (!vu_read(w, link, 8, &map) || !vu_read(w, map + L_ADDR, 8, &header))
			break;
		link = map + L_NEXT;
		if (!vu_object_open_header(w, header))
			continue;
		vu_examine(w);
		/* A host that has no generation must not come back to what may be freed. */
		if (!vu_tag_of(w, header))
			save_link(w, link);
	}
	if (rest && link && w->fuel >= 0)
		WRITE_ONCE(all->rest_check, rest);
	w->refused = refused;
}

/* Copy a state into or out of the cache.  Its checksum covers all that it was found by. */
static u64 copy_state(struct vu_walk *w, const struct vu_runtime *rt, u64 *to, const u64 *from,
		      size_t size)
{
	u64 sum = vu_mix(vu_salt(w, VU_SALT_RUNTIMES) + size,
			 (rt->header | rt->kind) + vu_tag_of(w, rt->header));
	const size_t words = size / 8 < VU_STATE_WORDS ? size / 8 : VU_STATE_WORDS;
	u64 pair[2];

#pragma GCC unroll 2
	for (size_t left = words / 2; left; left--, from += 2, to += 2) {
		pair[0] = READ_ONCE(from[0]);
		pair[1] = READ_ONCE(from[1]);
		__builtin_memcpy(to, &pair[0], 8);
		__builtin_memcpy(to + 1, &pair[1], 8);
		sum = vu_hash_pair(sum, pair[0], pair[1]);
	}
	if (words % 2) {
		pair[0] = READ_ONCE(*from);
		__builtin_memcpy(to, pair, 8);
		sum = vu_mix(sum, pair[0]);
	}
	return sum;
}

/**
 * vu_state_get() - recall what vu_state_put() was told in this generation
 * @w: the walk
 * @rt: the runtime
 * @state: receives it, and must be aligned as a u64
 * @size: its size, a multiple of 8, of at most VU_STATE_WORDS words
 *
 * The process can forge a state, so no value in it may be trusted with memory.
 *
 * Return: false, with garbage in @state, if it has been lost.
 */
bool vu_state_get(struct vu_walk *w, const struct vu_runtime *rt, void *state, size_t size)
{
	const struct vu_state *kept = &w->cache->states[rt->slot];
	u64 sum = copy_state(w, rt, state, kept->word, size);

	barrier();
	return sum == READ_ONCE(kept->check);
}

void vu_state_put(struct vu_walk *w, const struct vu_runtime *rt, const void *state, size_t size)
{
	struct vu_state *kept = &w->cache->states[rt->slot];

	barrier();
	if (w->fuel >= 0 && vu_tag_of(w, rt->header) != VU_TAG_UNKNOWN)
		WRITE_ONCE(kept->check, copy_state(w, rt, kept->word, state, size));
}

/*
 * The address that a runtime's note points to, which becomes its state, or 0 if
 * it has gone.  The note has the distance from itself, which needs no relocation.
 */
u64 vu_runtime_noted(struct vu_walk *w, const struct vu_runtime *rt)
{
	u64 addr, note;

	if (vu_state_get(w, rt, &addr, sizeof(addr)))
		return addr;
	note = vu_runtime_open(w, rt);
	if (!note || !vu_read(w, note, 8, &addr))
		return 0;
	addr += note;
	vu_state_put(w, rt, &addr, sizeof(addr));
	return addr;
}
