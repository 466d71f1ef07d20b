// SPDX-License-Identifier: GPL-2.0
/* The quick reader of .eh_frame, against the one that reads all of it. */
#include "fake.h"
#include "arch/idiom.h"
#include "formats/usual_table.h"

#define PERSONALITY_CIE "\x01zPLR\0\x01\x78\x10\x07\x9b....\x1b\x1b" CIE_PROGRAM

/* What compilers write, and what is nearly that */
static const struct bytes ops[] = {
	BYTES("\x41\x0e\x10"),
	BYTES("\x42\x0e\x10\x8f\x02"),
	BYTES("\x41\x0e\x18\x83\x03"),
	BYTES("\x0a\x0e\x18\x41\x0e\x10\x42\x0e\x08\x45\x0b"),
	BYTES("\x0a\x0e\x90\x01\x47\x0e\x08\x43\x0b"),
	BYTES("\x42\x0e\x18"),
	BYTES("\x44\x0e\x90\x02"),
	BYTES("\x0e\x88\x80\x01"),
	BYTES("\x0e\x08"),
	BYTES("\x86\x02"),
	BYTES("\x83\x03"),
	BYTES("\x8c\x0f"),
	BYTES("\xc6"),
	BYTES("\x0d\x06"),
	BYTES("\x0c\x07\x08"),
	BYTES("\x0a\x0e\x08\x41\x0b"),
	BYTES("\x02\x09"),
	BYTES("\x03\x11\0"),
	BYTES("\x2e\x10"),
	BYTES("\0"),
	BYTES("\x41\x0e\x10\x86\x00"),
	BYTES("\x0a\x0e\x88\x80\x41\x0b"),
	BYTES("\x0a\x0e\x10\x41\x0e\x08\xc3\x42\x0b"),
	BYTES("\x0a"),
	BYTES("\x0b"),
	BYTES("\x8d\x10"),
	BYTES("\x83\x01"),
	BYTES("\x07\x10"),
	BYTES("\xd0"),
	BYTES("\x80\x04"),
	BYTES("\x0e\x88\x80\x80\x08"),
};

#define USUAL_OPS 20

static void add_random_fde(void)
{
	u8 program[128];
	size_t size = 0;

	for (u64 left = random_below(12); left; left--) {
		const struct bytes op =
			ops[random_below(random_below(4) ? USUAL_OPS : ARRAY_SIZE(ops))];

		memcpy(program + size, op.data, op.size);
		size += op.size;
	}
	fake_fde(FN(0), (struct bytes){ program, size });
}

TEST(quick_rule_is_the_full_one_or_none)
{
	int answered = 0;

	for (int round = 0; round < 1500; round++) {
		fake_init();
		if (round % 2)
			fake_cie(B(PERSONALITY_CIE));
		add_random_fde();
		if (round % 3 == 0)
			fake_put(EH_FRAME + random_below(fake.end - EH_FRAME), random_below(256),
				 1);

		for (u64 ip = FN(0) - 1; ip <= FN(1); ip += 1 + random_below(9)) {
			struct vu_row row;
			struct vu_walk w;
			u64 rule;

			host_begin(&w);
			rule = vu_quick_rule(&w, ip, true);
			if (rule == VU_RULE_ROW)
				continue;
			ck_assert_int_eq(fake_row(ip, &row), 0);
			ck_assert_uint_eq(rule, vu_checked_rule(&w, ip, true, &row));
			answered++;
		}
	}
	ck_assert_int_gt(answered, 15000);
}

/* The first is the usual one, and the others have its length. */
TEST(a_cie_stands_for_the_next_only_if_they_are_alike)
{
	static const struct bytes cies[] = {
		BYTES("\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0"),
		BYTES("\x01zR\0\x02\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0"),
		BYTES("\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x18\x90\x01\0\0"),
		BYTES("\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\x86\x02"),
	};
	const u64 nr = 2 * ARRAY_SIZE(cies);
	struct vu_walk w;

	fake_init();
	for (u64 i = 0; i < nr; i++) {
		fake_cie(cies[i / 2]);
		fake_fde(FN(i), B("\x42\x0e\x20"));
	}
	host_begin(&w);
	for (int round = 0; round < 300; round++) {
		const u64 ip = FN(random_below(nr)) + random_below(6);
		struct vu_row row;

		ck_assert_int_eq(fake_row(ip, &row), 0);
		ck_assert_uint_eq(vu_quick_rule(&w, ip, true), vu_rule_pack(&row));
	}
}

/* That one may be in an object which another thread is unmapping. */
TEST(the_last_cie_is_not_read_again)
{
	struct vu_walk w;

	fake_init();
	fake_cie(B(PLAIN_CIE "\0\0"));
	fake_fde(FN(0), B("\x42\x0e\x20"));
	host_begin(&w);
	ck_assert_uint_ne(vu_quick_rule(&w, FN(0) + 4, true), VU_RULE_ROW);
	w.briefs.cie.addr = VU_MIN_PAGE_SIZE;
	ck_assert_uint_eq(vu_rule_offset(vu_quick_rule(&w, FN(0) + 4, true)), 0x18);
}

TEST(a_brief_packs_as_its_row_does)
{
	static const u8 saved[] = { VU_CALLEE_SAVED_LIST }, words[] = { 1, 2, 15, 16, 17, 254 };
	int packed = 0;

	for (int round = 0; round < 20000; round++) {
		struct vu_brief brief = { .cfa_offset = random_below(BIT(random_below(26))),
					  .cfa_reg = random_below(2) ? VU_SP : VU_FP };
		struct vu_row row;
		u64 rule;

		brief.words[VU_IP] = 1;
		for (u64 left = random_below(7); left; left--)
			brief.words[random_below(20) ? saved[random_below(ARRAY_SIZE(saved))] :
						       random_below(VU_NR_REGS)] =
				random_below(8) ? random_below(16) :
						  words[random_below(ARRAY_SIZE(words))];
		vu_row_of_brief(&row, &brief);
		rule = vu_rule_pack_brief(&brief);
		ck_assert_uint_eq(rule, vu_rule_pack(&row));
		packed += rule != VU_RULE_ROW;
	}
	ck_assert_int_gt(packed, 5000);
}

/* Entry number i is for the code from 16 * i + 16 on, and its FDE is at i + 1. */
static struct vu_usual_table make_table(u64 nr)
{
	for (u64 i = 0; i < nr; i++)
		fake_put(EH_FRAME_HDR + VU_USUAL_ENTRIES + 8 * i, (i + 1) << 32 | (16 * i + 16), 8);
	return (struct vu_usual_table){ EH_FRAME_HDR, nr };
}

TEST(a_search_finds_its_entry_whatever_its_hint_is)
{
	static const u64 sizes[] = { 1, 2, 63, 64, 65, 66, 127, 128, 129, 1000, 5000 };
	struct vu_walk w;

	fake_init();
	host_begin(&w);
	ck_assert(vu_can_read(&w, EH_FRAME_HDR, EH_FRAME - EH_FRAME_HDR));
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		const struct vu_usual_table table = make_table(sizes[i]);
		u16 hint = 0;

		for (u64 at = 0; at < 16 * table.nr + 64; at += 1 + random_below(15)) {
			const u64 fde = at / 16 < table.nr ? at / 16 : table.nr;
			const u64 expected = fde ? table.base + fde : 0;
			u16 wild = random_below(random_below(4) ? table.nr / 4 + 8 : BIT(16));

			ck_assert_uint_eq(vu_usual_fde(table, table.base + at, NULL), expected);
			ck_assert_uint_eq(vu_usual_fde(table, table.base + at, &hint), expected);
			ck_assert_uint_eq(vu_usual_fde(table, table.base + at, &wild), expected);
			if (fde > 32 && fde + 40 < table.nr)
				ck_assert(vu_usual_guess(table, (s32)at, wild));
		}
	}
}
