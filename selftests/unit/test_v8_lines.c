// SPDX-License-Identifier: GPL-2.0
/* The lines of V8's scripts, which the walker counts itself. */
#include "fake.h"
#include "runtimes/v8/heap.h"

#define MAP (BASE + 0x20000)
#define SCRIPT (MAP + 0x100)
#define STRING (MAP + 0x200)
#define LENGTH 50000

TEST_EACH(line_is_one_more_than_the_line_ends_before_a_position, 4)
{
	static const u16 rare[] = { '\n', '\n',	  '\n',	  '\r',	  '\t',	  0x0e, 0x8a,
				    0xff, 0xffff, 0x2028, 0x2029, 0x200a, 0xa00 };
	static u16 text[LENGTH + 1];
	static u32 lines[LENGTH + 1];
	struct vu_readable spans[VU_SPANS] = { 0 };
	struct vu_walk w;
	struct vu_v8_reader r = { .w = &w };
	const u64 width = 1 + _i % 2;
	/* In the dense texts, a part has more lines than its memo can say. */
	const u64 sparseness = _i < 2 ? 3 : 30;

	fake_init();
	fake_put(MAP + 12, width == 1 ? 8 : 0, 2);
	fake_put(SCRIPT + 8, STRING + 1, 8);
	fake_put(STRING, MAP + 1, 8);
	fake_put(STRING + 12, LENGTH, 4);
	for (u64 i = 0; i < LENGTH; i++) {
		text[i] = random_below(sparseness) ?
				  'a' :
				  rare[random_below(width == 1 ? 8 : ARRAY_SIZE(rare))];
		fake_put(STRING + 16 + width * i, text[i], width);
	}
	for (u64 i = 0; i < LENGTH; i++)
		lines[i + 1] = lines[i] + (text[i] == '\n' || (text[i] | 1) == 0x2029 ||
					   (text[i] == '\r' && text[i + 1] != '\n'));

	for (int round = 0; round < 300; round++) {
		const u32 position = random_below(LENGTH + 1);

		host_begin(&w);
		w.spans = spans;
		r.to_count = 2L * LENGTH;
		ck_assert_uint_eq(vu_v8_line(&r, SCRIPT, position), 1 + lines[position]);
	}
}
