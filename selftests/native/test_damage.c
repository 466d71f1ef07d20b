// SPDX-License-Identifier: GPL-2.0
/* Bad stacks and bad unwind data truncate a chain, and do not fault. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "test.h"

#define BAD_ADDRESSES 7

static uint64_t bad_address(int which)
{
	static _Alignas(PAGE) char data[3 * PAGE];
	char *page = map_pages(1, PROT_NONE);

	switch (which) {
	case 0:
		return (uint64_t)page;
	case 1:
		ck_assert(!munmap(page, PAGE));
		return (uint64_t)page;
	case 2:
		/* Past the end of a file: SIGBUS */
		return (uint64_t)mmap(page, PAGE, PROT_READ, MAP_SHARED | MAP_FIXED,
				      memfd_create("empty", 0), 0);
	case 3:
		ck_assert(!mprotect(data + PAGE, PAGE, PROT_NONE));
		return (uint64_t)data + PAGE;
	case 4:
		return 1UL << 47;
	case 5:
		return -16UL;
	}
	/* Below the stack, which must not grow to there */
	return (uint64_t)&page - (4 << 20);
}

static bool is_mapped(uint64_t addr)
{
	return !msync((void *)(addr & -PAGE), PAGE, MS_ASYNC);
}

TEST_EACH(a_wild_frame_ends_the_chain, 4 * BAD_ADDRESSES)
{
	void (*const functions[])(void (*)(void), uint64_t) = { wild_rbp, wild_rbx, wild_return,
								wild_size };
	uint64_t addr = bad_address(_i / 4);
	bool was_mapped = is_mapped(addr);

	/* The second time, the rules are cached and the fast path meets them. */
	for (int i = 0; i < 2; i++) {
		functions[_i % 4](walk, addr);
		ck_assert_int_gt(judged.verdict, VUNWIND_GUESSED);
		ck_assert_int_eq(judged.nr, 2);
		ck_assert_int_eq(plain.nr, 2);
	}
	ck_assert(is_mapped(addr) == was_mapped);
}
END_TEST

static void walk_context(ucontext_t *context)
{
	judged.nr = vunwind_backtrace_from(context, judged.frames, MAX_FRAMES, &judged.verdict);
}

TEST_EACH(a_wild_context_gives_one_frame, 2 * BAD_ADDRESSES)
{
	uint64_t addr = bad_address(_i / 2);
	bool was_mapped = is_mapped(addr);
	ucontext_t context;

	getcontext(&context);
	walk_context(&context);
	ck_assert_int_eq(judged.verdict, VUNWIND_COMPLETE);
	context.uc_mcontext.gregs[_i % 2 ? REG_RIP : REG_RSP] = (greg_t)addr;
	context.uc_mcontext.gregs[REG_RBP] = (greg_t)addr;
	walk_context(&context);
	ck_assert_int_gt(judged.verdict, VUNWIND_GUESSED);
	ck_assert_int_eq(judged.nr, 1);
	ck_assert(is_mapped(addr) == was_mapped);
}
END_TEST

/* A restorer's rule has a path of its own, for which the registers must all be there. */
static void cut_signal_frame(int signal)
{
	uint64_t *end = map_pages(1, PROT_READ | PROT_WRITE) + PAGE;
	ucontext_t context = { 0 };

	(void)signal;
	for (int words = 1; words <= 1 + 5 + 16; words++) {
		end[-words] = (uint64_t)__builtin_return_address(0);
		context.uc_mcontext.gregs[REG_RIP] = (greg_t)cut_signal_frame;
		context.uc_mcontext.gregs[REG_RSP] = (greg_t)(end - words);
		walk_context(&context);
		ck_assert_int_eq(judged.verdict, VUNWIND_TRUNCATED_BAD_STACK);
		ck_assert_int_eq(judged.nr, 2);
	}
}

TEST(a_signal_frame_may_be_cut_short)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = cut_signal_frame }, NULL);
	raise(SIGUSR1);
	ck_assert_int_eq(judged.nr, 2);
}
END_TEST

/* Walk a signal frame, on the thread's own stack, that claims to have interrupted itself. */
static void loop_signal_frame(int signal)
{
	struct {
		void *restorer;
		ucontext_t context;
	} frame = { .restorer = __builtin_return_address(0) };

	(void)signal;
	frame.context.uc_mcontext.gregs[REG_RIP] = (greg_t)loop_signal_frame;
	frame.context.uc_mcontext.gregs[REG_RSP] = (greg_t)&frame;
	for (int i = 0; i < 2; i++) {
		walk_context(&frame.context);
		ck_assert_int_eq(judged.verdict, VUNWIND_TRUNCATED_LOOP);
	}
}

TEST(a_signal_frame_may_lead_to_itself)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = loop_signal_frame }, NULL);
	raise(SIGUSR1);
	ck_assert_int_gt(judged.nr, 2);
}
END_TEST

static ucontext_t saved;

static void save_and_walk(void)
{
	getcontext(&saved);
	walk_context(&saved);
	no_tail_call();
}

TEST(a_stack_that_has_been_unmapped_is_not_read_again)
{
	void *stack = map_pages(16, PROT_READ | PROT_WRITE);

	run_on_fiber(stack, 16 * PAGE, save_and_walk);
	ck_assert_int_eq(judged.verdict, VUNWIND_COMPLETE);
	ck_assert(!munmap(stack, 16 * PAGE));
	walk_context(&saved);
	ck_assert_int_eq(judged.verdict, VUNWIND_TRUNCATED_BAD_STACK);
}
END_TEST

/* Real return addresses and pointers into the stack, in no order, lead the walker far. */
TEST(a_shuffled_stack_is_survived)
{
	enum { WORDS = PAGE / sizeof(uint64_t) };
	uint64_t *stack = map_pages(1, PROT_READ | PROT_WRITE), seed = 1;
	ucontext_t context = { 0 };
	int longest = 0;

	descend(200, 8, walk);
	for (int i = 0; i < 3000; i++) {
		for (int j = 0; j < WORDS; j++) {
			seed = seed * 6364136223846793005UL + 1442695040888963407UL;
			stack[j] = seed >> 61 ?
					   (uint64_t)plain.frames[(seed >> 32) % 200] :
					   (uint64_t)stack + (seed >> 32) % (2 * PAGE) - PAGE / 2;
		}
		context.uc_mcontext.gregs[REG_RIP] = (greg_t)plain.frames[1 + i % 199];
		context.uc_mcontext.gregs[REG_RSP] = (greg_t)&stack[i % WORDS];
		context.uc_mcontext.gregs[REG_RBP] = (greg_t)stack[0];
		walk_context(&context);
		ck_assert_int_gt(judged.verdict, VUNWIND_GUESSED);
		longest = judged.nr > longest ? judged.nr : longest;
	}
	ck_assert_int_gt(longest, 10);
}
END_TEST
