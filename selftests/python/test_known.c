// SPDX-License-Identifier: GPL-2.0
/* The frames that an earlier walk has sent. */
#include "runtimes/known.h"
#include "thread.h"

static u64 words[VUNWIND_LOGICAL_MAX_WORDS];
static struct vu_walk w;
static struct vu_merge m;

static void begin(u64 token)
{
	static struct vu_readable spans[VU_SPANS];
	static u32 nr = NR_NATIVE;

	host_begin(&w);
	w.nr = &nr;
	vu_use_spans(&w, spans);
	vu_merge_init(&m, &w, token, words);
	vu_merge_begin(&m, 'x');
}

static const char *end(void)
{
	ck_assert(vu_merge_place_at(&m, 0));
	return show_entries(words, m.now.words);
}

/* Add and keep a frame for each letter. */
static void send(u64 id, const char *names)
{
	const u32 first = m.now.words;

	for (u32 line = 1; *names; names++, line++) {
		const u16 name = vu_merge_text(&m, 0, heap_copy(names, 1), 1, 1);

		vu_merge_frame(&m, name, vu_merge_literal(&m, line < 3 ? "f" : "g"), line);
	}
	vu_known_keep(&m, id, first);
}

TEST(known_frames_come_again_for_their_id_and_token_only)
{
	const char *const shown = "1 x::a:f:1 x::b:f:2 x::c:g:3 x::d:f:1 2 3 4 5";

	begin(11);
	send(1, "abc");
	send(2, "d");
	ck_assert_str_eq(end(), shown);
	begin(11);
	ck_assert(!vu_known_add(&m, 3) && vu_known_add(&m, 1) && vu_known_add(&m, 2));
	ck_assert_str_eq(end(), shown);
	for (u64 token = 0; token < 20; token++) {
		begin(token);
		ck_assert_int_eq(vu_known_add(&m, 2), token == 11);
	}
}

TEST(known_frames_come_whole_or_not_at_all)
{
	struct vu_spaces *spaces;
	int refused = 0;

	begin(12);
	send(1, "abc");
	spaces = (struct vu_spaces *)w.cache->spaces;
	for (u64 *word = (u64 *)spaces->known; word < (u64 *)(&spaces->known + 1); word++) {
		begin(12);
		*word ^= 0x100;
		refused += !vu_known_add(&m, 1);
		ck_assert(m.now.frames == 3 || !m.now.words);
		*word ^= 0x100;
	}
	ck_assert_int_eq(refused, 3 * sizeof(struct vu_known_frame) / sizeof(u64));
}

TEST(two_frames_with_one_slot_are_both_known)
{
	u64 other = 2;

	begin(15);
	while (vu_known_slot(&m, vu_known_hash(&m, other)) !=
	       vu_known_slot(&m, vu_known_hash(&m, 1)))
		other++;
	send(1, "a");
	send(other, "b");
	end();
	begin(15);
	ck_assert(vu_known_add(&m, other) && vu_known_add(&m, 1));
	ck_assert_str_eq(end(), "1 x::b:f:1 x::a:f:1 2 3 4 5");
}

/* The process can forge one, and the merge relies on what it has added. */
TEST(a_known_frame_of_zeros_is_a_frame)
{
	begin(16);
	vu_known_set(&m, vu_known_hash(&m, 1), vu_known_hash(&m, 1), &(struct vu_known_frame){ 0 });
	ck_assert(vu_known_add(&m, 1));
	ck_assert_uint_eq(VUNWIND_ENTRY_TYPE(m.last_frame), VUNWIND_ENTRY_FRAME);
}

TEST(known_frames_keep_to_the_limit_on_frames)
{
	begin(13);
	send(1, "abc");
	for (u32 limit = 1; limit < 5; limit++) {
		begin(13);
		m.max_frames = limit;
		ck_assert_int_eq(vu_known_add(&m, 1), limit >= 3);
	}
}

TEST(a_frame_whose_name_could_not_be_read_is_not_kept)
{
	begin(14);
	vu_merge_frame(&m, VUNWIND_NO_TEXT, vu_merge_literal(&m, "f"), 1);
	vu_known_keep(&m, 1, 0);
	begin(14);
	ck_assert(!vu_known_add(&m, 1));
}
