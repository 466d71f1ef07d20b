// SPDX-License-Identifier: GPL-2.0
/* CPython's structures, whole and damaged.  The guest tests have the real ones. */
#include "runtimes/cpython/cpython.h"
#include "thread.h"

#define NR_SCHEMES 3
#define WHOLE "1 2 py::leaf:a.py:11 py::middle:a.py:20 3 4 py::<module>:b.py:2 5"

/* Those of 3.11, which serve as well as any for the other schemes */
static struct vu_cpython py = {
	.offset = { 40, 0, 16, 8, 152, 56, 48, 32, 56, 69, 112, 128, 136, 72, 184, 48 },
};

static u64 interpreter, thread, leaf, middle, module, leaf_code;

static void set(u64 object, enum vu_py_field field, u64 value)
{
	poke(object + py.offset[field], value, field == VU_PY_FRAME_OWNER ? 1 : 8);
}

static u64 new_object(const char *type_name, u64 length, size_t size)
{
	u64 type = heap_alloc(32), object;

	poke(type + 24, heap_copy(type_name, strlen(type_name) + 1), 8);
	object = heap_alloc(size);
	poke(object + 8, type, 8);
	poke(object + 16, length, 8);
	return object;
}

static u64 new_string(const char *text)
{
	u64 string = new_object("str", strlen(text), py.offset[VU_PY_ASCII_DATA]);

	poke(string + 32, 0x64, 4);
	heap_copy(text, strlen(text));
	return string;
}

/* It has two instructions, on its first line and the next. */
static u64 new_code(const char *name, const char *file, u32 line)
{
	u64 lines = new_object("bytes", 5, 32), code;

	heap_copy("\x80\x00\xd8\x00\x00", 5);
	code = new_object("code", 2, py.offset[VU_PY_CODE_INSTRUCTIONS] + 4);
	set(code, VU_PY_CODE_NAME, new_string(name));
	set(code, VU_PY_CODE_FILE, new_string(file));
	set(code, VU_PY_CODE_LINES, lines);
	set(code, VU_PY_CODE_FIRST_LINE, line);
	return code;
}

static u64 new_frame(u64 code, u64 instruction, u64 previous)
{
	u64 frame = heap_alloc(80);

	set(frame, VU_PY_FRAME_CODE, code);
	set(frame, VU_PY_FRAME_INSTRUCTION,
	    code + py.offset[VU_PY_CODE_INSTRUCTIONS] + 2 * instruction);
	set(frame, VU_PY_FRAME_PREVIOUS, previous);
	return frame;
}

/* Return what the first frame of a call of the loop has before it. */
static u64 enter(u64 on_stack, u64 previous)
{
	if (py.scheme == VU_PY_CFRAMES)
		return previous;
	set(on_stack, VU_PY_FRAME_OWNER, 3);
	set(on_stack, VU_PY_FRAME_PREVIOUS, previous);
	return on_stack;
}

static void set_innermost(u64 frame)
{
	u64 cframe = IN_NATIVE(1) + 0x80;

	poke(py.scheme == VU_PY_CFRAMES ? cframe + 8 : cframe, frame, 8);
	set(thread, VU_PY_THREAD_FRAME, py.scheme == VU_PY_ENTRIES ? frame : cframe);
}

/* The loop is in the second and the fourth native frame.  Another thread is listed first. */
static void build(int scheme)
{
	u64 other = heap_alloc(160);

	py.scheme = VU_PY_CFRAMES + scheme;
	py.runtime = heap_alloc(48);
	py.loop = (struct vu_extent){ 3, 1 };
	interpreter = heap_alloc(24);
	thread = heap_alloc(160);
	set(py.runtime, VU_PY_RUNTIME_INTERPRETERS, interpreter);
	set(interpreter, VU_PY_INTERPRETER_THREADS, other);
	set(other, VU_PY_THREAD_NEXT, thread);
	set(other, VU_PY_THREAD_FRAME, 1);
	set(thread, VU_PY_THREAD_ID, THREAD_POINTER);

	leaf_code = new_code("leaf", "a.py", 10);
	module = new_frame(new_code("<module>", "b.py", 1), 1, enter(IN_NATIVE(3), 0));
	middle = new_frame(new_code("middle", "a.py", 20), 0, enter(IN_NATIVE(1), module));
	leaf = new_frame(leaf_code, 1, middle);
	set_innermost(leaf);
	poke(IN_NATIVE(1) + 0x80 + 16, IN_NATIVE(3) + 0x80, 8);
	poke(IN_NATIVE(3) + 0x80 + 8, module, 8);
	poke(IN_NATIVE(3) + 0x80 + 16, heap_alloc(24), 8);
	add_runtime(VU_RUNTIME_cpython, &py, sizeof(py));
}

TEST_EACH(python_frames_follow_the_native_ones_that_run_them, NR_SCHEMES)
{
	build(_i);
	ck_assert_str_eq(show_thread(), WHOLE);
	/* The second walk does not need the list of threads. */
	set(interpreter, VU_PY_INTERPRETER_THREADS, 1);
	ck_assert_str_eq(show_thread(), WHOLE);
}

TEST_EACH(a_thread_that_is_in_the_loop_but_not_listed_has_lost_frames, NR_SCHEMES)
{
	build(_i);
	show_thread();
	set(thread, VU_PY_THREAD_ID, THREAD_POINTER + 64);
	ck_assert_str_eq(show_thread(), "1 2 3 4 5 lost");
}

TEST_EACH(an_address_that_is_used_again_gets_its_new_name, NR_SCHEMES)
{
	build(_i);
	show_thread();
	poke(vu_host_load(leaf_code + py.offset[VU_PY_CODE_NAME], 8) + 48, 'd', 1);
	ck_assert_ptr_nonnull(strstr(show_thread(), " py::deaf:a.py:11 "));
	set(leaf_code, VU_PY_CODE_NAME, leaf_code);
	ck_assert_ptr_nonnull(strstr(show_thread(), " py::[unknown]:a.py:11 "));
}

static u64 member(u64 object, enum vu_py_field field)
{
	return vu_host_load(object + py.offset[field], 8);
}

/* With a token, the second walk adds the frames that it knows.  Without one, it reads them all. */
static void assert_known_are_as_read(void)
{
	char *read;

	names_token = 0;
	read = strdup(show_thread());
	names_token = 7;
	ck_assert_str_eq(show_thread(), read);
	ck_assert_str_eq(show_thread(), read);
	free(read);
}

TEST_EACH(a_known_frame_outlives_no_byte_that_it_came_from, NR_SCHEMES)
{
	u64 name, file, lines;

	build(_i);
	name = new_string("a_name_of_more_than_one_block");
	file = new_string("/a/path/that/is/longer/than/two/blocks.py");
	lines = member(leaf_code, VU_PY_CODE_LINES);
	set(leaf_code, VU_PY_CODE_NAME, name);
	set(leaf_code, VU_PY_CODE_FILE, file);
	for (int i = 0; i < 600; i++) {
		const u64 string = random_below(2) ? name : file, size = string == name ? 29 : 41;

		switch (random_below(6)) {
		case 0:
			poke(string + 48 + random_below(size), 'a' + random_below(26), 1);
			break;
		case 1:
			poke(string + 16, size - random_below(3), 8);
			break;
		case 2:
			set(leaf_code, VU_PY_CODE_FIRST_LINE, 1 + random_below(4));
			break;
		case 3:
			poke(lines + 32 + 2, 0xd0 + 8 * random_below(3), 1);
			break;
		case 4:
			poke(lines + 16, random_below(3) ? 5 : 2, 8);
			break;
		default:
			poke(string + 32, random_below(4) ? 0x64 : 0x24, 4);
		}
		assert_known_are_as_read();
	}
}

/* That the frames above are known at all shows in one whose name has lost its type. */
TEST_EACH(a_known_frame_is_not_read_again, NR_SCHEMES)
{
	build(_i);
	assert_known_are_as_read();
	poke(member(leaf_code, VU_PY_CODE_NAME) + 8, 0, 8);
	ck_assert_str_eq(show_thread(), WHOLE);
	names_token++;
	ck_assert_ptr_nonnull(strstr(show_thread(), " py::[unknown]:a.py:11 "));
}

TEST_EACH(a_recursion_ends_where_its_place_or_its_call_does, NR_SCHEMES)
{
	u64 outer = 0;

	build(_i);
	for (int i = 0; i < 3; i++)
		outer = new_frame(leaf_code, 1, i ? outer : enter(IN_NATIVE(3), 0));
	poke(IN_NATIVE(3) + 0x80 + 8, outer, 8);
	leaf = enter(IN_NATIVE(1), outer);
	for (int i = 0; i < 7; i++)
		leaf = new_frame(leaf_code, i != 3, leaf);
	set_innermost(leaf);
#define THRICE " py::leaf:a.py:11 py::leaf:a.py:11 py::leaf:a.py:11"
	ck_assert_str_eq(show_thread(), "1 2" THRICE " py::leaf:a.py:10" THRICE " 3 4" THRICE " 5");
	assert_known_are_as_read();
}

/* The deeper stack has more frames than may be known. */
TEST_EACH(known_frames_end_at_the_limit_as_others_do, NR_SCHEMES)
{
	static const u32 limits[] = { 5, 6, 7, 30, 127, 1000, VUNWIND_MAX_FRAMES };

	build(_i);
	for (int i = 0; i < 1500; i++)
		leaf = new_frame(leaf_code, random_below(2), leaf);
	set_innermost(leaf);
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		host.max_frames = limits[i];
		assert_known_are_as_read();
	}
}

TEST_EACH(a_damaged_call_loses_its_frames_and_those_further_out, NR_SCHEMES)
{
	build(_i);
	set(module, VU_PY_FRAME_INSTRUCTION, leaf_code);
	ck_assert_str_eq(show_thread(), "1 2 py::leaf:a.py:11 py::middle:a.py:20 3 4 5 lost");
	set(middle, VU_PY_FRAME_CODE, new_string("no code"));
	ck_assert_str_eq(show_thread(), "1 2 3 4 5 lost");
}

TEST_EACH(circular_lists_end, NR_SCHEMES)
{
	build(_i);
	set(middle, VU_PY_FRAME_PREVIOUS, leaf);
	ck_assert_str_eq(show_thread(), "1 2 3 4 5 lost");
	set(thread, VU_PY_THREAD_ID, 0);
	set(thread, VU_PY_THREAD_NEXT, thread);
	ck_assert_str_eq(show_thread(), "1 2 3 4 5 lost");
}

TEST_EACH(a_stack_that_does_not_fit_keeps_its_innermost_frames, NR_SCHEMES)
{
	const char *shown;

	build(_i);
	for (int i = 0; i < 5000; i++)
		leaf = new_frame(leaf_code, i == 4999 ? 0 : 1, leaf);
	set_innermost(leaf);
	shown = show_thread();
	ck_assert(!strncmp(shown, "1 2 py::leaf:a.py:10 py::leaf:a.py:11 ", 38));
	ck_assert_uint_gt(strlen(shown), 4000 * strlen(" py::leaf:a.py:11"));
	ck_assert_str_eq(strrchr(shown, ':'), ":11 3 4 5 lost");
}

/* The host aborts at any read that was not checked first. */
TEST_EACH(garbage_in_python_is_never_followed_blindly, NR_SCHEMES)
{
	int lost = 0;

	build(_i);
	for (int i = 0; i < 1500; i++) {
		const char *shown;

		names_token = i / 100 % 2 ? i / 100 : 0;
		damage();
		shown = show_thread();
		lost += !!strstr(shown, " lost");
		ck_assert(strstr(shown, " lost") || strstr(shown, "py::"));
	}
	ck_assert_int_gt(lost, 100);
}

TEST(offsets_that_the_process_has_forged_are_harmless)
{
	const struct vu_runtime rt = { VU_MIN_PAGE_SIZE, VU_RUNTIME_cpython, 0 };
	struct vu_walk w;

	build(2);
	for (int i = 0; i < 1000; i++) {
		struct vu_cpython forged = py;

		names_token = i % 2;
		forged.scheme = random_below(5);
		forged.offset[random_below(VU_PY_NR_FIELDS)] = random_below(BIT(1 + i % 16));
		host_begin(&w);
		vu_state_put(&w, &rt, &forged, sizeof(forged));
		ck_assert(!strncmp(show_thread(), "1 ", 2));
	}
}

/* Each form of entry, with the lines that co_lines() gives; the first is 100. */
TEST(lines_of_every_form)
{
	static const u8 table[] = "\xf8"
				  "\x81\x00"
				  "\xe0\x04\x08"
				  "\xe8\x07"
				  "\xf8"
				  "\xf0\x48\x03\x00\x01\x41\x02"
				  "\xd0\x00\x00"
				  "\xe8\x48";
	static const u16 lines[] = { 100, 100, 100, 102, 99, 0, 199, 199, 0, 0 };
	u64 addr = heap_copy(table, sizeof(table) - 1);
	struct vu_walk w;

	host_begin(&w);
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		ck_assert_uint_eq(vu_cpython_line(&w, vu_cursor(&w, addr, sizeof(table) - 1), 100,
						  i, &(u32){ 0 }),
				  lines[i]);
}

TEST(a_cached_line_does_not_outlast_its_table)
{
	u8 table[300];
	struct vu_walk w;
	u64 addr, cold;

	/* Each entry has one instruction, on the next line. */
	for (size_t i = 0; i < sizeof(table); i++)
		table[i] = i % 3 ? 0 : 0xd8;
	addr = heap_copy(table, sizeof(table));
	host_begin(&w);
	ck_assert_uint_eq(
		vu_cpython_line(&w, vu_cursor(&w, addr, sizeof(table)), 1, 99, &(u32){ 0 }), 101);
	cold = host.loads;
	ck_assert_uint_eq(
		vu_cpython_line(&w, vu_cursor(&w, addr, sizeof(table)), 1, 99, &(u32){ 0 }), 101);
	ck_assert_uint_lt(host.loads - cold, cold / 4);

	ck_assert_uint_eq(vu_cpython_line(&w, vu_cursor(&w, addr, 100), 1, 99, &(u32){ 0 }), 0);
	for (u32 i = 0; i < 100; i++) {
		poke(addr + 3UL * i, 0xe0, 1);
		ck_assert_uint_eq(
			vu_cpython_line(&w, vu_cursor(&w, addr, sizeof(table)), 1, 99, &(u32){ 0 }),
			102 + i);
	}
}

/* What the stack holds from before is a frame, of a call that has returned. */
TEST_EACH(a_call_that_is_half_linked_has_not_begun, 2)
{
	const u64 cframe = IN_NATIVE(0) + 0x80;
	u64 stale;

	build(_i);
	stale = new_frame(leaf_code, 0, 0);
	set(stale, VU_PY_FRAME_PREVIOUS, _i ? enter(IN_NATIVE(0), stale) : 0);
	poke(cframe + (_i ? 0 : 8), stale, 8);
	poke(cframe + (_i ? 8 : 16), IN_NATIVE(1) + 0x80, 8);
	set(thread, VU_PY_THREAD_FRAME, cframe);
	ck_assert_str_eq(show_thread(), WHOLE);
}
