// SPDX-License-Identifier: GPL-2.0
/* Generated code stays exact at every instruction of changes to the registry. */
#include <signal.h>
#include <sys/mman.h>
#include <vunwind/runtime.h>
#include <x86intrin.h>

#include "test.h"

#define TRAP_FLAG 0x100
#define SHIFT 6

/* sub $24, %rsp; call *%rdi; add $24, %rsp; ret */
static const char caller[] = "\x48\x83\xec\x18\xff\xd7\x48\x83\xc4\x18\xc3";
#define CALLER_RETURN 6

static struct {
	uint32_t cie_length, cie_id;
	uint8_t cie[16];
	uint32_t length, to_cie;
	uint64_t start, size;
	uint8_t program[8];
} data = { .cie_length = 20,
	   .cie = { 1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1 },
	   .length = 28,
	   .to_cie = 28,
	   .size = sizeof(caller) - 1,
	   .program = { 0x44, 0x0e, 32, 0x46, 0x0e, 8 } };

static const void *maps[2][VUNWIND_CODE_MAP_LENGTH(PAGE, SHIFT)];
static struct vunwind_code_heap *other, *heap;
static int steps, exact;
static bool changing;
static char *code;

static void on_step(int signal, siginfo_t *info, void *context)
{
	enum vunwind_verdict verdict;
	void *frames[64];
	int nr = vunwind_backtrace_from(context, frames, 64, &verdict);

	(void)signal;
	(void)info;
	/* The compiler writes no CFI for the pushes that change the flags. */
	if (!READ_ONCE(changing))
		return;
	steps++;
	exact += verdict == VUNWIND_COMPLETE && nr == judged.nr - 1 &&
		 frames[1] == code + CALLER_RETURN &&
		 !memcmp(frames + 1, judged.frames + 2, (nr - 1) * sizeof(*frames));
}

/* The other heap comes first, and for a moment it is the same memory with an empty map. */
static __attribute__((flatten)) void change_the_registry(void)
{
	walk();
	__writeeflags(__readeflags() | TRAP_FLAG);
	WRITE_ONCE(changing, true);
	vunwind_code_register(heap, code + 256, 256, &data.length);
	vunwind_code_withdraw(heap, code + 256, 256);
	vunwind_code_heap_remove(other);
	other = vunwind_code_heap_add(code, PAGE, SHIFT, maps[0]);
	vunwind_code_heap_remove(other);
	WRITE_ONCE(changing, false);
	__writeeflags(__readeflags() & ~TRAP_FLAG);
}

TEST(registered_code_is_exact_while_the_registry_changes)
{
	const struct sigaction action = { .sa_sigaction = on_step, .sa_flags = SA_SIGINFO };

	code = map_pages(1, PROT_READ | PROT_WRITE | PROT_EXEC);
	memcpy(code, caller, sizeof(caller));
	data.start = (uintptr_t)code;
	other = vunwind_code_heap_add(maps, 1, 0, maps[0]);
	heap = vunwind_code_heap_add(code, PAGE, SHIFT, maps[1]);
	ck_assert(!vunwind_code_register(heap, code, data.size, &data.length));
	ck_assert(!sigaction(SIGTRAP, &action, NULL));

	((void (*)(void (*)(void)))code)(change_the_registry);
	ck_assert_int_gt(steps, 50);
	ck_assert_int_eq(exact, steps);
	ck_assert_int_eq(plain.nr, judged.nr);
}
END_TEST
