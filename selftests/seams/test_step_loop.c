// SPDX-License-Identifier: GPL-2.0
/*
 * vu_step_loop(), vu_step_loop_keeping() and vu_step_all_in_full(), against the single steps
 * that they stand for, on random rules and stacks.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "../cases.h"
#include "walk/cached.h"

#define ROUNDS 40000
#define STACK_WORDS 1024UL
#define MAX_FRAMES 96
#define MAX_SITES 6000

/* A return address, and its rule */
static struct site {
	u64 ip;
	u64 rule;
} sites[MAX_SITES];

static u64 nr_sites, *stack;
static struct vu_cache cache;

struct result {
	bool cached;
	struct vu_walk w;
	struct vu_simple_frame f;
	u64 frames[MAX_FRAMES + 1];
	u64 stack_pointers[MAX_FRAMES + 1];
};

enum way { SINGLY, ASSEMBLY, KEEPING };

static u64 below(u64 limit)
{
	static u64 state = 0x5eed;

	state = state * 6364136223846793005UL + 1442695040888963407UL;
	return limit ? (state >> 24) % limit : 0;
}

static u64 random_rule(void)
{
	static const u64 rare[] = { VU_RULE_ROOT, VU_RULE_SIGNAL, VU_RULE_NO_INFO, VU_RULE_STALE };
	static const u64 sizes[] = { 2040, 2048, 2056, 13, BIT(24) - 8, BIT(24), BIT(24) + 7 };
	static const u8 saved[] = { VU_RBX, VU_R12, VU_R13, VU_R14, VU_R15 };
	const u8 base = below(4) ? VU_SP : below(40) ? VU_FP : VU_RBX;
	u64 size = below(60) ? 8 + 8 * below(12) : sizes[below(ARRAY_SIZE(sizes))];
	struct vu_row row;

	if (!below(100))
		return rare[below(ARRAY_SIZE(rare))];
	vu_row_init(&row, base, base == VU_FP && below(8) ? 16 : size);
	vu_row_set(&row, VU_FP, below(2) ? VU_SAME : VU_AT_CFA,
		   -16 - 8 * (below(20) ? 0 : below(250)));
	for (size_t i = 0; i < ARRAY_SIZE(saved); i++)
		if (!below(3))
			vu_row_set(&row, saved[i], below(8) ? VU_AT_CFA : VU_UNDEFINED,
				   -16 - 8 * below(8));
	return vu_rule_pack(&row) | (below(50) ? 0 : VU_RULE_GUESS);
}

/* Addresses that are close together collide, in the table and in the hints. */
static void fill_cache(u64 nr, u64 span)
{
	struct vu_walk w = { .cache = &cache };

	for (nr_sites = 0; nr_sites < nr; nr_sites++)
		sites[nr_sites] =
			(struct site){ 0x400000 + nr_sites * span + below(span), random_rule() };
	/* The table grows once in a walk, and then starts empty. */
	for (int pass = 0; pass < 4; pass++, w.nr_kept = 0)
		for (u64 i = 0; i < nr; i++)
			if (i % 97 != 96)
				vu_rule_keep(&w, sites[i].ip, 0, false, sites[i].rule);
}

static u64 random_word(void)
{
	if (below(2))
		return sites[below(nr_sites)].ip;
	if (below(8))
		return (u64)stack + 8 * below(STACK_WORDS + 8) - 32;
	return below(2) ? -below(64) : below(BIT(32)) << below(33);
}

/* Lay frames out from @at as their rules expect, so that walks get far.  Return the first. */
static const struct site *lay_out(u64 at, u64 *fp)
{
	const struct site *first = &sites[below(nr_sites)], *site = first;

	while (!(site->rule & VU_RULE_SLOW)) {
		u64 base = at + (site->rule & VU_RULE_FP ? below(6) : 0);
		u64 saved = vu_rule_fp_words(site->rule);

		at = base + vu_rule_offset(site->rule) / 8;
		if (at >= STACK_WORDS)
			break;
		if (site->rule & VU_RULE_FP)
			*fp = (u64)&stack[base];
		if (saved && saved <= at)
			fp = &stack[at - saved];
		site = below(4) ? &sites[below(nr_sites)] : site;
		stack[at++] = site->ip;
	}
	return first;
}

static bool step_singly(struct result *r, struct vu_cache_view view)
{
	u64 turned;

	while (r->f.out < r->frames + r->w.max_frames && vu_step_simply(&r->w, &r->f)) {
		if (!vu_cache_get(view, r->f.ip, &turned))
			return false;
		r->f.rule = vu_rule_unturn(turned);
	}
	return true;
}

static void step(struct result *r, const struct vu_walk *start, enum way way)
{
	struct vu_cache_view view = vu_cache_view(start, 0);

	memset(r, 0, sizeof(*r));
	r->w = *start;
	r->w.frames = r->frames;
	r->w.stack_pointers = way == ASSEMBLY ? NULL : r->stack_pointers;
	r->f.first_word = (u64)stack;
	r->f.last_word = (u64)&stack[STACK_WORDS - 1];
	r->f.out = r->frames;
	r->cached = vu_start_steps(&r->w, &r->f, view) &&
		    (way == SINGLY ?
			     step_singly(r, view) :
			     vu_step_while_cached(&r->w, &r->f, view, !start->regs.interrupted));
}

static bool agree(const struct result *a, const struct result *b)
{
	const size_t nr = a->f.out - a->frames;

	return a->cached == b->cached && a->w.guessed == b->w.guessed && a->f.ip == b->f.ip &&
	       a->f.sp == b->f.sp && (!a->cached || a->f.rule == b->f.rule) &&
	       a->f.saver_at == b->f.saver_at && (!a->f.saver_at || a->f.saver == b->f.saver) &&
	       b->f.out == b->frames + nr && !memcmp(a->frames, b->frames, nr * sizeof(u64)) &&
	       !b->frames[a->w.max_frames];
}

/* How many frames the assembly takes by itself */
static u64 frames_in_assembly(struct vu_walk *w)
{
	struct vu_cache_view view = vu_cache_view(w, 0);
	u64 frames[MAX_FRAMES];
	struct vu_simple_frame f = { .first_word = (u64)stack,
				     .last_word = (u64)&stack[STACK_WORDS - 1],
				     .out = frames };

	if (!w->regs.interrupted && vu_start_steps(w, &f, view))
		vu_step_loop(&f, view, frames + w->max_frames, false);
	return f.out - frames;
}

static const struct {
	u64 sites;
	u64 span;
} programs[] = { { 40, 4 }, { 40, 512 }, { 400, 64 }, { MAX_SITES, 6 }, { MAX_SITES, 300 } };

/* A load beyond either end faults. */
static void map_stack(void)
{
	const size_t size = STACK_WORDS * sizeof(u64);

	stack = mmap(NULL, 3 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + size;
	ck_assert(!mprotect(stack, size, PROT_READ | PROT_WRITE));
}

static void start_at_random(struct vu_walk *w)
{
	const u64 at = below(4) ? below(STACK_WORDS) : below(2) * (STACK_WORDS - 4) + below(4);
	const struct site *first;

	w->regs.r[VU_FP] = random_word();
	first = lay_out(at, &w->regs.r[VU_FP]);
	w->regs.r[VU_IP] = first->ip;
	w->regs.r[VU_SP] = (u64)&stack[at];
	w->regs.known = below(10) ? VU_ALL_REGS : BIT(VU_IP) | BIT(VU_SP);
	/* An interrupted instruction need not have the rule of a call that returns to it. */
	w->regs.interrupted = !below(4);
	if (w->regs.interrupted)
		vu_rule_keep(w, first->ip, 0, true, below(2) ? first->rule : random_rule());
	w->max_frames = 1 + below(below(4) ? MAX_FRAMES : 4);
	w->exact = below(2);
	for (u64 left = below(24); left; left--)
		stack[below(STACK_WORDS)] = random_word();
}

TEST_EACH(assembly_steps_as_c_does, ARRAY_SIZE(programs))
{
	u64 stepped = 0, in_assembly = 0;
	static struct result c, assembly, keeping;
	struct vu_walk w = { .cache = &cache };

	map_stack();
	fill_cache(programs[_i].sites, programs[_i].span);
	ck_assert_int_eq(vu_has_hints(vu_cache_view(&w, 0)),
			 VU_HOST_HAS(BIG_CACHE) && nr_sites > 100);

	for (int round = 0; round < ROUNDS; round++) {
		start_at_random(&w);
		step(&c, &w, SINGLY);
		step(&assembly, &w, ASSEMBLY);
		step(&keeping, &w, KEEPING);
		if (!agree(&c, &assembly) || !agree(&c, &keeping) ||
		    memcmp(c.stack_pointers, keeping.stack_pointers,
			   (c.f.out - c.frames) * sizeof(u64)) != 0 ||
		    keeping.stack_pointers[w.max_frames])
			ck_abort_msg("they differ in round %d", round);
		stepped += c.f.out - c.frames;
		in_assembly += frames_in_assembly(&w);
	}
	ck_assert_uint_gt(stepped, 4UL * ROUNDS);
	ck_assert_uint_gt(in_assembly, ROUNDS);
}

/* Nothing but the stack may be read. */
bool vu_can_read_elsewhere(struct vu_walk *w __maybe_unused, u64 addr __maybe_unused,
			   u64 size __maybe_unused)
{
	return false;
}

bool vu_read_elsewhere(struct vu_walk *w __maybe_unused, u64 addr __maybe_unused,
		       unsigned int size __maybe_unused, u64 *value __maybe_unused)
{
	return false;
}

static bool step_forwards(struct vu_walk *w, u32 count)
{
	u64 rule;

	while (count--)
		if (!vu_rule_recall(w, w->regs.r[VU_IP], 0, w->regs.interrupted, &rule) ||
		    !vu_step_in_full(w, rule))
			return false;
	return true;
}

TEST(a_step_over_many_frames_gives_the_registers_of_single_ones)
{
	struct vu_walk w = { .cache = &cache };
	static struct result r;
	int compared = 0;

	map_stack();
	w.read_start = (u64)stack;
	w.read_end = (u64)&stack[STACK_WORDS];
	fill_cache(40, 512);
	for (int round = 0; round < ROUNDS; round++) {
		struct vu_walk forwards;
		u32 last;

		start_at_random(&w);
		forwards = w;
		step(&r, &w, KEEPING);
		last = r.f.out - r.frames;
		r.frames[last] = r.f.ip;
		r.stack_pointers[last] = r.f.sp;
		if (!last || !step_forwards(&forwards, last))
			continue;
		ck_assert(vu_step_all_in_full(&r.w, 0, last));
		ck_assert_uint_eq(r.w.regs.known, forwards.regs.known);
		ck_assert(!r.w.regs.interrupted);
		for (int reg = 0; reg < VU_NR_REGS; reg++)
			if (r.w.regs.known & BIT(reg) && r.w.regs.r[reg] != forwards.regs.r[reg])
				ck_abort_msg("register %d differs in round %d", reg, round);
		compared++;
	}
	ck_assert_int_gt(compared, ROUNDS / 2);
}

int main(void)
{
	return run_cases(NULL);
}
