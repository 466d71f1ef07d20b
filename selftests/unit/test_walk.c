// SPDX-License-Identifier: GPL-2.0
/* Walks over made-up stacks: verdicts, limits and the cache. */
#include "core/cache.h"
#include "fake.h"
#include "formats/object.h"

enum { ROOT, LEAF, PUSHES_RBX, ON_RBX, ON_RBP, LOSES_RBX, SIGNAL, STILL, NR_FUNCTIONS };

#define IN(fn) (FN(fn) + 16)

static void make_functions(void)
{
	fake_init();
	fake_fde(FN(ROOT), B(ROOT_PROGRAM));
	fake_fde(FN(LEAF), B(""));
	fake_fde(FN(PUSHES_RBX), B("\x0e\x10\x83\x02"));
	fake_fde(FN(ON_RBX), B("\x0c\x03\x08"));
	fake_fde(FN(ON_RBP), B("\x0c\x06\x10\x86\x02"));
	fake_fde(FN(LOSES_RBX), B("\x07\x03"));
	/* The interrupted %rip and %rsp are in the first two words. */
	fake_cie(B(SIGNAL_CIE));
	fake_fde(FN(SIGNAL), B("\x0f\x03\x77\x08\x06\x10\x10\x02\x77\0"));
	fake_fde(FN(STILL), B("\x0c\x07\0\x09\x10\x10"));
	fake_cie(B(PLAIN_CIE));
}

TEST(register_saved_by_a_callee_is_recovered)
{
	make_functions();
	fake.stack[0] = STACK + 80;
	fake.stack[1] = IN(LEAF);
	fake.stack[2] = IN(ON_RBX);
	fake.stack[10] = IN(ROOT);
	assert_chain(fake_walk(IN(PUSHES_RBX)), VUNWIND_COMPLETE, IN(PUSHES_RBX), IN(LEAF),
		     IN(ON_RBX), IN(ROOT));
}

TEST(lost_register_ends_the_walk_where_it_is_needed)
{
	make_functions();
	fake.regs[VU_RBX] = STACK + 80;
	fake.stack[0] = IN(ON_RBX);
	fake.stack[10] = IN(ROOT);
	assert_chain(fake_walk(IN(LOSES_RBX)), VUNWIND_TRUNCATED_LOST_REGISTER, IN(LOSES_RBX),
		     IN(ON_RBX));
}

TEST(call_at_the_end_of_a_function_belongs_to_it)
{
	make_functions();
	fake.stack[0] = FN(ROOT + 1);
	assert_chain(fake_walk(IN(LEAF)), VUNWIND_COMPLETE, IN(LEAF), FN(ROOT + 1));
}

TEST(interrupted_first_instruction_belongs_to_its_function)
{
	make_functions();
	fake.stack[0] = FN(LEAF);
	fake.stack[1] = STACK + 80;
	fake.stack[10] = IN(ROOT);
	assert_chain(fake_walk(IN(SIGNAL)), VUNWIND_COMPLETE, IN(SIGNAL), FN(LEAF), IN(ROOT));
}

TEST(return_address_that_is_not_code_is_not_shown)
{
	make_functions();
	fake.stack[0] = STACK;
	assert_chain(fake_walk(IN(LEAF)), VUNWIND_TRUNCATED_BAD_ADDRESS, IN(LEAF));
}

TEST(zero_is_not_a_root_on_the_main_stack)
{
	make_functions();
	assert_chain(fake_walk(IN(LEAF)), VUNWIND_TRUNCATED_BAD_ADDRESS, IN(LEAF));
}

/* With CET, glibc's _start says that it has no caller only after its first instruction. */
TEST_EACH(argc_is_no_return_address, 3)
{
	const size_t top = 4;

	make_functions();
	host.start_stack = STACK + 8 * top;
	fake.stack[top] = _i;
	fake.regs[VU_SP] = host.start_stack;
	assert_chain(fake_walk(FN(LEAF)), VUNWIND_COMPLETE, FN(LEAF));

	fake.regs[VU_SP] -= 8;
	fake.stack[top - 1] = IN(LEAF);
	assert_chain(fake_walk(FN(LEAF)), VUNWIND_COMPLETE, FN(LEAF), IN(LEAF));
	fake.stack[top - 1] = _i;
	assert_chain(fake_walk(FN(LEAF)), VUNWIND_TRUNCATED_BAD_ADDRESS, FN(LEAF));
}

static const u64 wild[] = { 0, STACK - 16, STACK + STACK_SIZE - 7, -8UL, -1UL, 1UL << 63 };

TEST_EACH(wild_pointer_is_bad_stack, ARRAY_SIZE(wild))
{
	make_functions();
	fake.regs[VU_FP] = wild[_i] - 8;
	assert_chain(fake_walk(IN(ON_RBP)), VUNWIND_TRUNCATED_BAD_STACK, IN(ON_RBP));
	fake.regs[VU_SP] = wild[_i];
	assert_chain(fake_walk(IN(LEAF)), VUNWIND_TRUNCATED_BAD_STACK, IN(LEAF));
}

TEST(device_memory_is_never_read)
{
	make_functions();
	host_map(0x1000, 0x1000, 0, "");
	fake.regs[VU_FP] = 0x1000;
	assert_chain(fake_walk(IN(ON_RBP)), VUNWIND_TRUNCATED_UNSAFE_MEMORY, IN(ON_RBP));
}

#define PROBES 0x7fffffffe000UL

static void probe_word(u64 word)
{
	make_functions();
	host_map(PROBES, VU_MIN_PAGE_SIZE, VU_REGION_EXEC | VU_REGION_PROBES, "");
	fake.stack[word] = PROBES;
	fake.stack[word + 1] = IN(ROOT);
	host.probed_word = STACK + 8 * word;
	host.probed_return = IN(LEAF) + 1;
}

TEST(uretprobe_gives_its_return_address_back)
{
	probe_word(1);
	fake.stack[0] = IN(LEAF);
	assert_chain(fake_walk(FN(LEAF)), VUNWIND_COMPLETE, FN(LEAF), IN(LEAF), IN(LEAF) + 1,
		     IN(ROOT));
	host.probed_return = 0;
	assert_chain(fake_walk(FN(LEAF)), VUNWIND_TRUNCATED_NO_INFO, FN(LEAF), IN(LEAF));
}

TEST_EACH(uretprobe_trampoline_is_left_but_a_copied_instruction_is_not, 4)
{
	probe_word(4);
	fake.regs[VU_SP] = STACK + 8UL * (5 - _i);
	assert_chain(fake_walk(PROBES + _i), VUNWIND_COMPLETE, PROBES + _i, IN(LEAF) + 1, IN(ROOT));
	assert_chain(fake_walk(PROBES + 128), VUNWIND_TRUNCATED_NO_INFO, PROBES + 128);
}

TEST(cycles_end)
{
	make_functions();
	assert_chain(fake_walk(IN(STILL)), VUNWIND_TRUNCATED_LOOP, IN(STILL));

	fake.regs[VU_FP] = STACK;
	fake.stack[0] = STACK + 16;
	fake.stack[2] = STACK;
	fake.stack[1] = IN(ON_RBP);
	fake.stack[3] = IN(ON_RBP);
	assert_verdict(fake_walk(IN(ON_RBP))->verdict, VUNWIND_TRUNCATED_LOOP);
}

TEST(depth_limit_is_exact)
{
	make_functions();
	for (int i = 0; i < VUNWIND_MAX_FRAMES - 2; i++)
		fake.stack[i] = IN(LEAF);
	fake.stack[VUNWIND_MAX_FRAMES - 2] = IN(ROOT);
	assert_verdict(fake_walk(IN(LEAF))->verdict, VUNWIND_COMPLETE);
	ck_assert_uint_eq(fake.chain.nr, VUNWIND_MAX_FRAMES);

	host.max_frames--;
	assert_verdict(fake_walk(IN(LEAF))->verdict, VUNWIND_TRUNCATED_DEPTH);
	ck_assert_uint_eq(fake.chain.nr, host.max_frames);
	host.max_frames = 1;
	assert_chain(fake_walk(IN(LEAF)), VUNWIND_TRUNCATED_DEPTH, IN(LEAF));
}

TEST(fuel_bounds_a_walk)
{
	static const u8 nops[60000];
	u64 pc = FN(NR_FUNCTIONS);

	make_functions();
	fake_fde(pc, (struct bytes){ nops, sizeof(nops) });
	for (int i = 0; i < 100; i++)
		fake.stack[i] = pc + 8 + i;
	fake.regs[VU_IP] = pc;
	host_walk(fake.regs, &fake.chain);
	assert_verdict(fake.chain.verdict, VUNWIND_TRUNCATED_STEPS);
}

TEST(new_generation_forgets_rules)
{
	u64 pc = IN(NR_FUNCTIONS), fde;

	make_functions();
	fde = fake_fde(FN(NR_FUNCTIONS), B("\x0e\x08"));
	fake.stack[0] = pc;
	fake.stack[1] = IN(ROOT);
	assert_chain(fake_walk(pc), VUNWIND_COMPLETE, pc, pc, IN(ROOT));
	fake_poke(fde + 17, B("\x0e\x10"));
	assert_chain(fake_walk(pc), VUNWIND_COMPLETE, pc, pc, IN(ROOT));
	host.generation++;
	assert_chain(fake_walk(pc), VUNWIND_COMPLETE, pc, IN(ROOT));
}

#define RANDOM_FUNCTIONS 1500

/* Give functions frames of random sizes, and return each one's size in words. */
static const u8 *make_random_functions(void)
{
	static u8 words[RANDOM_FUNCTIONS];

	fake_init();
	fake_fde(FN(ROOT), B(ROOT_PROGRAM));
	for (int fn = 1; fn < RANDOM_FUNCTIONS; fn++) {
		u8 program[] = { 0x0e, 8 * (1 + random_below(15)) };

		words[fn] = program[1] / 8;
		fake_fde(FN(fn), (struct bytes){ program, sizeof(program) });
	}
	return words;
}

static void walk_random_stack(const u8 *words, u32 depth)
{
	static u64 truth[VUNWIND_MAX_FRAMES];
	u64 *sp = fake.stack;

	for (u32 i = 0; i < depth; i++) {
		u64 fn = i == depth - 1 ? ROOT : 1 + random_below(RANDOM_FUNCTIONS - 1);

		truth[i] = FN(fn) + 8 + random_below(16);
		if (i)
			sp[-1] = truth[i];
		sp += words[fn];
	}
	check_chain(fake_walk(truth[0]), VUNWIND_COMPLETE, truth, depth);
}

TEST(random_stacks_survive_growth_and_eviction)
{
	const u8 *words = make_random_functions();

	for (int i = 0; i < 60; i++)
		walk_random_stack(words, 1 + random_below(1000));
}

TEST(one_deep_walk_leaves_the_cache_small)
{
	const u8 *words = make_random_functions();
	struct vu_cache *cache = host.cache;

	walk_random_stack(words, 1000);
	memset(cache, 0, sizeof(*cache));
	host_walk(fake.regs, &fake.chain);
	ck_assert(fake.chain.nr == 1000 && !cache->grown);
	host_walk(fake.regs, &fake.chain);
	ck_assert(cache->grown);
}

TEST(rules_outlast_the_growth_of_the_cache)
{
	const u64 nr = BIT(VU_CACHE_MAX_BITS) / 3;
	struct vu_walk w;
	u64 found = 0, rule;

	fake_init();
	for (u64 i = 0; i < nr; i++) {
		host_begin(&w);
		vu_rule_keep(&w, BASE + 37 * i, 0, false, i << VU_RULE_OFFSET_SHIFT);
	}
	for (u64 i = 0; i < nr; i++) {
		if (!vu_rule_recall(&w, BASE + 37 * i, 0, false, &rule))
			continue;
		ck_assert_uint_eq(rule, i << VU_RULE_OFFSET_SHIFT);
		found++;
	}
	ck_assert_uint_eq(w.cache->grown, VU_CACHE_MASK(VU_CACHE_MAX_BITS));
	ck_assert_uint_gt(found, nr * 8 / 10);
}

TEST(any_rule_steps_in_full_as_its_row_does)
{
	int stepped = 0;

	fake_init();
	for (size_t i = 0; i < 600; i++)
		fake.stack[i] = random_below(~0UL);
	for (int i = 0; i < 20000; i++) {
		const u64 base = random_below(2) ? VU_SP : VU_FP;
		const u64 rule = (base == VU_FP) | random_below(BIT(28)) << 8 |
				 base << VU_RULE_BASE_SHIFT |
				 8 * random_below(100) << VU_RULE_OFFSET_SHIFT;
		struct vu_regs regs = { .known = random_below(VU_ALL_REGS + 1),
					.interrupted = i % 2 };
		struct vu_walk w;
		struct vu_row row;

		host_begin(&w);
		for (int reg = 0; reg < VU_NR_REGS; reg++)
			regs.r[reg] = STACK + 8 * random_below(500);
		w.regs = regs;
		vu_rule_unpack(rule, &row);
		if (vu_step_in_full(&w, rule)) {
			ck_assert_int_eq(vu_row_apply(&w, &row, &regs), 0);
			stepped++;
		}
		ck_assert(!memcmp(w.regs.r, regs.r, sizeof(regs.r)) && w.regs.known == regs.known &&
			  w.regs.interrupted == regs.interrupted);
	}
	ck_assert_int_gt(stepped, 5000);
}

TEST(new_generation_forgets_objects)
{
	const u8 *words = make_random_functions();
	struct vu_walk w;

	walk_random_stack(words, 1000);
	walk_random_stack(words, 1000);
	fake.phdr[PH_EH_FRAME].p_vaddr += 8;
	for (u64 generation = 0; generation < 2; generation++) {
		host.generation = generation;
		host_begin(&w);
		ck_assert_int_eq(vu_object_open(&w, FN(1)), 0);
		ck_assert_uint_eq(w.object.eh_frame_hdr, EH_FRAME_HDR + 8 * generation);
	}
}

TEST(warm_walk_loads_only_return_addresses)
{
	const u8 *words = make_random_functions();

	walk_random_stack(words, 40);
	host.loads = 0;
	host_walk(fake.regs, &fake.chain);
	ck_assert_uint_eq(host.loads, 39);
}

/* An abandoned writer leaves half an entry; the program may write anything. */
TEST(damaged_cache_never_changes_a_chain)
{
	const u8 *words = make_random_functions();
	u64 *cache = host.cache;

	for (int i = 0; i < 100; i++) {
		walk_random_stack(words, 50);
		for (size_t at = random_below(7); at < VU_CACHE_SIZE / 8; at += 7)
			cache[at] ^= random_below(1UL << 40) * BIT(random_below(24));
	}
}

TEST(packed_rule_unpacks_to_its_row)
{
	static const u8 saved[] = { VU_RBX, VU_FP, VU_R12, VU_R13, VU_R14, VU_R15, VU_RDI };
	int packed = 0;

	for (int i = 0; i < 20000; i++) {
		struct vu_row row = { .cfa_reg = random_below(VU_NR_REGS) }, back;
		u64 rule;

		row.cfa_arg = random_below(1UL << random_below(34));
		vu_row_set(&row, VU_IP, VU_AT_CFA, -8UL);
		for (int n = random_below(4); n; n--)
			vu_row_set(&row, saved[random_below(sizeof(saved))], VU_AT_CFA,
				   -4 * random_below(40));
		rule = vu_rule_pack(&row);
		if (rule == VU_RULE_ROW)
			continue;
		vu_rule_unpack(rule, &back);
		ck_assert_int_eq(memcmp(&row, &back, sizeof(row)), 0);
		packed++;
	}
	ck_assert_int_gt(packed, 2000);
}
