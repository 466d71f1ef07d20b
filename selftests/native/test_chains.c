// SPDX-License-Identifier: GPL-2.0
/* Sound stacks give the right chains, wherever the walk is made from. */
#include <dlfcn.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test.h"

#define THREADS 4

static void *walk_many_paths(void *seed)
{
	for (int i = 0; i < 300; i++)
		descend(1 + i, (uint64_t)seed + i, walk_and_compare);
	return NULL;
}

TEST(a_wrong_hint_changes_no_chain)
{
	walk_many_paths(NULL);
	for (int i = 0; i < 4; i++)
		two_sizes(walk_and_compare, 0);
}

TEST(chains_are_glibcs_while_the_cache_grows)
{
	walk_many_paths(NULL);
	ck_assert_int_gt(judged.nr, 300);
}
END_TEST

TEST(threads_share_the_cache)
{
	pthread_t threads[THREADS];

	for (long i = 0; i < THREADS; i++)
		ck_assert(!pthread_create(&threads[i], NULL, walk_many_paths, (void *)(i << 20)));
	for (int i = 0; i < THREADS; i++)
		ck_assert(!pthread_join(threads[i], NULL));
}
END_TEST

TEST(the_first_frame_is_the_call)
{
	walk();
	ck_assert_uint_lt((uint64_t)plain.frames[0] - (uint64_t)walk, 256);
	ck_assert_ptr_eq(plain.frames[2], __builtin_return_address(0));
}
END_TEST

static noinline void walk_with_every_size(void)
{
	static struct chain part;

	walk();
	for (int size = -1; size <= judged.nr; size++) {
		int room = size < 0 ? 0 : size;

		memset(&part, 0, sizeof(part));
		part.nr = vunwind_backtrace_from(NULL, part.frames, size, &part.verdict);
		ck_assert_int_eq(part.nr, room < judged.nr ? room : judged.nr - 1);
		ck_assert_int_eq(part.verdict,
				 size < judged.nr - 1 ? VUNWIND_TRUNCATED_DEPTH : VUNWIND_COMPLETE);
		ck_assert_ptr_null(part.frames[room]);
		for (int i = 1; i < part.nr; i++)
			ck_assert_ptr_eq(part.frames[i], judged.frames[i + 1]);
	}
}

TEST(a_small_buffer_is_filled_and_no_more)
{
	descend(40, 1, walk_with_every_size);
}
END_TEST

static void descend_and_compare(void)
{
	descend(200, 2, walk_and_compare);
	descend(200, 2, walk_and_compare);
}

TEST(a_frame_may_need_any_register)
{
	based_on_rbx(descend_and_compare, 0);
	ck_assert_int_gt(judged.nr, 200);
}
END_TEST

static struct chain from_context;

static void on_signal(int signal, siginfo_t *info, void *context)
{
	(void)signal;
	(void)info;
	descend_and_compare();
	from_context.nr = vunwind_backtrace_from(context, from_context.frames, MAX_FRAMES,
						 &from_context.verdict);
	ck_assert_uint_eq((uint64_t)from_context.frames[0],
			  ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP]);
}

static void raise_signal(void)
{
	raise(SIGUSR1);
}

static void descend_and_raise(void)
{
	descend(200, 3, raise_signal);
}

/* On the same stack or another, and below a frame that needs %rbx or only simple ones */
TEST_EACH(a_handler_sees_what_it_interrupted, 4)
{
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | (_i % 2 ? SA_ONSTACK : 0) };
	stack_t stack = { map_pages(32, PROT_READ | PROT_WRITE), 0, 32 * PAGE };

	ck_assert(!sigaltstack(&stack, NULL) && !sigaction(SIGUSR1, &action, NULL));
	(_i / 2 ? based_on_rbx : two_sizes)(descend_and_raise, 0);
	ck_assert_int_eq(from_context.verdict, VUNWIND_COMPLETE);
	ck_assert_int_gt(from_context.nr, 200);
	ck_assert_mem_eq(from_context.frames, judged.frames + judged.nr - from_context.nr,
			 from_context.nr * sizeof(void *));
}
END_TEST

static int steps, incomplete;

static void on_step(int signal)
{
	static struct chain chain;

	(void)signal;
	vunwind_backtrace_from(NULL, chain.frames, MAX_FRAMES, &chain.verdict);
	incomplete += chain.verdict != VUNWIND_COMPLETE;
	steps++;
}

/* Not inlined, so that the push does not land in a red zone */
static noinline void toggle_trap_flag(void)
{
	__asm__ volatile("pushf; .cfi_adjust_cfa_offset 8; xorq $0x100, (%%rsp);"
			 "popf; .cfi_adjust_cfa_offset -8" ::
				 : "memory");
}

TEST(a_first_walk_can_be_interrupted_by_another_at_every_instruction)
{
	sigaction(SIGTRAP, &(struct sigaction){ .sa_handler = on_step }, NULL);
	toggle_trap_flag();
	descend(10, 4, walk);
	toggle_trap_flag();
	ck_assert_int_gt(steps, 1000);
	ck_assert_int_eq(incomplete, 0);
	ck_assert_int_eq(judged.verdict, VUNWIND_COMPLETE);
	ck_assert(same_callers(&judged, &plain));
}
END_TEST

TEST_EACH(a_warm_walk_makes_no_system_call, 2)
{
	/* The second time, the walks are beyond the part of the stack that is taken on trust. */
	char padding[1 + (_i << 20)];
	pid_t child = fork();
	int status;

	WRITE_ONCE(padding[0], 0);
	if (!child) {
		descend(100, 5, walk);
		if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT))
			_exit(2);
		descend(50, 6, walk);
		syscall(SYS_exit, READ_ONCE(padding[0]) || judged.verdict != VUNWIND_COMPLETE);
	}
	ck_assert(waitpid(child, &status, 0) == child);
	ck_assert_int_eq(status, 0);
}
END_TEST

TEST(the_first_walk_of_a_process_makes_no_system_call)
{
	pid_t child = fork();
	int status;

	if (!child) {
		if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT))
			_exit(2);
		descend(50, 6, walk);
		syscall(SYS_exit, judged.verdict != VUNWIND_COMPLETE);
	}
	ck_assert(waitpid(child, &status, 0) == child);
	ck_assert_int_eq(status, 0);
}
END_TEST

static void descend_and_walk(void)
{
	descend(300, 7, walk);
	no_tail_call();
}

TEST(a_fiber_is_walked_to_its_own_root)
{
	run_on_fiber(map_pages(32, PROT_READ | PROT_WRITE), 32 * PAGE, descend_and_walk);
	ck_assert_int_eq(judged.verdict, VUNWIND_COMPLETE);
	/* walk(), the path, descend(), descend_and_walk() and what makecontext() planted */
	ck_assert_int_eq(judged.nr, 1 + 300 + 3);
}
END_TEST

TEST_EACH(a_guess_is_returned_only_with_a_verdict, 2)
{
	size_t size = without_cfi_end - (const char *)without_cfi;
	odd_frame *function = without_cfi;

	if (_i)
		function = memcpy(map_pages(1, PROT_READ | PROT_WRITE | PROT_EXEC), function, size);
	for (int i = 0; i < 2; i++) {
		function(walk, 0);
		ck_assert_int_eq(judged.verdict, VUNWIND_GUESSED);
		ck_assert_ptr_eq(judged.frames[3], __builtin_return_address(0));
		ck_assert_int_eq(plain.nr, 2);
		ck_assert_uint_lt((uint64_t)plain.frames[1] - (uint64_t)function, size);
	}
}
END_TEST

static void through_one_library_after_another(bool without_id,
					      void (*call)(void (*hop)(void (*)(void))))
{
	static const char *const names[2][2] = { { "hop-24.so", "hop-56.so" },
						 { "hop-24-no-id.so", "hop-56-no-id.so" } };
	void (*first)(void (*)(void)) = NULL;

	/* glibc's first walk loads a library too. */
	walk_and_compare();
	for (int i = 0; i < 4; i++) {
		void *library = dlopen(beside_tests(names[without_id][i % 2]), RTLD_NOW);
		void (*hop)(void (*)(void)) = library ? dlsym(library, "hop") : NULL;

		first = first ?: hop;
		if (!hop || hop != first)
			ck_abort_msg("the library is not where the last one was");
		else
			call(hop);
		ck_assert(!dlclose(library));
	}
}

static void hop_and_compare(void (*hop)(void (*)(void)))
{
	hop(walk_and_compare);
}

TEST_EACH(another_library_at_the_same_address_is_noticed, 2)
{
	through_one_library_after_another(_i, hop_and_compare);
}
END_TEST

static void compare_on_step(int signal)
{
	(void)signal;
	walk_and_compare();
	steps++;
}

static void use_libc(void)
{
	char text[32];

	snprintf(text, sizeof(text), "%d %s", steps, "steps");
}

static void step_through(void (*hop)(void (*)(void)))
{
	toggle_trap_flag();
	descend(20, steps, use_libc);
	hop(use_libc);
	toggle_trap_flag();
}

/* Such walks start with what earlier ones have learnt about the program and about libc. */
TEST_EACH(new_instructions_are_walked_with_a_grown_cache, 2)
{
	walk_many_paths(NULL);
	use_libc();
	sigaction(SIGTRAP, &(struct sigaction){ .sa_handler = compare_on_step }, NULL);
	through_one_library_after_another(_i, step_through);
	ck_assert_int_gt(steps, 1000);
}
END_TEST

TEST_EACH(code_can_be_in_the_first_page_of_a_library, 2)
{
	void *library = dlopen(beside_tests(_i ? "small-mold.so" : "small-lld.so"), RTLD_NOW);
	void (*hop)(void (*)(void)) = library ? dlsym(library, "hop") : NULL;

	if (!hop)
		ck_abort_msg("%s", dlerror());
	else
		hop(walk_and_compare);
}
END_TEST

TEST_EACH(the_library_can_be_static_or_loaded_late, 2)
{
	char *library = strdup(beside_tests("../libvunwind-backtrace.so"));
	const char *program = beside_tests(_i ? "late" : "static");
	pid_t child = fork();
	int status;

	if (!child)
		_exit(execl(program, program, library, NULL));
	free(library);
	ck_assert(waitpid(child, &status, 0) == child);
	ck_assert_int_eq(status, 0);
}
END_TEST

TEST(library_needs_only_libc)
{
	char command[4200], needed[256] = "";
	FILE *pipe;

	snprintf(command, sizeof(command), "objdump -p '%s' | awk '$1 == \"NEEDED\" { print $2 }'",
		 beside_tests("../libvunwind-backtrace.so"));
	pipe = popen(command, "r");
	ck_assert(pipe && fread(needed, 1, sizeof(needed) - 1, pipe) && !pclose(pipe));
	ck_assert_str_eq(needed, "libc.so.6\nld-linux-x86-64.so.2\n");
}
