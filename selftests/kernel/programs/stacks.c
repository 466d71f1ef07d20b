// SPDX-License-Identifier: GPL-2.0
/*
 * Unwind data and stacks that lead a walk astray.  The program samples itself,
 * and sees that it gets the right verdict and nothing else.
 */
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/timerfd.h>

#include "fuse.h"
#include "uring.h"

/* These spin while their unwind data says something absurd. */
void frame_at(const void *addr);
void endless_expression(void);
void own_caller(void);
/* This spins with its stack pointer at @addr. */
void stack_at(void *addr);

/* clang-format off */
asm(".macro spinning name, before, after\n"
	"\\name:	.cfi_startproc\n"
	"	mov $500000, %ecx\n"
	"	\\before\n"
	"1:	loop 1b\n"
	"	\\after\n"
	"	.cfi_def_cfa %rsp, 8\n"
	"	.cfi_offset %rip, -8\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".endm\n"
	".text\n"
	"spinning frame_at, \".cfi_def_cfa %rdi, 8\"\n"
	/* DW_CFA_def_cfa_expression: DW_OP_lit1, then DW_OP_bra back to it */
	"spinning endless_expression, \".cfi_escape 0x0f, 4, 0x31, 0x28, 0xfc, 0xff\"\n"
	"spinning own_caller, \"mov %rbx, %rax; lea 1f(%rip), %rbx; "
	".cfi_def_cfa_offset 0; .cfi_register %rip, %rbx\", \"mov %rax, %rbx\"\n"
	"spinning stack_at, \"xchg %rdi, %rsp\", \"xchg %rdi, %rsp\"\n");
/* clang-format on */

static char *target;

static void frame_at_target(void)
{
	frame_at(target);
}

static void stack_at_target(void)
{
	stack_at(target);
}

static void unexpected(int sig, siginfo_t *info, void *context)
{
	CHECK(!sig && !info && !context);
}

static void wild(void)
{
	const uintptr_t places[] = { 0, 0x1000, 1UL << 47, 1UL << 63, -PAGE, -8UL };

	sample_thread(0);
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		target = (char *)places[i];
		expect(VUNWIND_TRUNCATED_BAD_STACK, frame_at_target);
	}
}

static void looping(void)
{
	sample_thread(0);
	expect(VUNWIND_TRUNCATED_STEPS, endless_expression);
	expect(VUNWIND_TRUNCATED_LOOP, own_caller);
}

/* The bounds checks pass, and the read faults: the page is past the end of its file. */
static void fault(void)
{
	const int signals[] = { SIGBUS, SIGSEGV, SIGTRAP };
	struct sigaction action;
	sigset_t set;

	target = map(PAGE, PROT_READ, MAP_SHARED, memfd_create("empty", 0));
	sample_thread(0);
	expect(VUNWIND_TRUNCATED_FAULT, frame_at_target);

	signal(SIGBUS, SIG_IGN);
	expect(VUNWIND_TRUNCATED_FAULT, frame_at_target);
	CHECK(signal(SIGBUS, SIG_DFL) == SIG_IGN);

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		on_signal(signals[i], unexpected, 0);
		sigaddset(&set, signals[i]);
	}
	expect(VUNWIND_TRUNCATED_FAULT, frame_at_target);
	sigprocmask(SIG_BLOCK, &set, NULL);
	expect(VUNWIND_TRUNCATED_FAULT, frame_at_target);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		CHECK(!sigpending(&set) && !sigismember(&set, signals[i]));
		CHECK(!sigprocmask(SIG_BLOCK, NULL, &set) && sigismember(&set, signals[i]));
		CHECK(!sigaction(signals[i], NULL, &action) && action.sa_sigaction == unexpected);
	}
}

/* The walk needs none of the program's stack, and writes nothing there. */
static void no_stack(void)
{
	char *pages = map(2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);

	CHECK(!munmap(pages, PAGE));
	sample_thread(0);
	target = pages + PAGE / 2;
	expect(VUNWIND_TRUNCATED_BAD_STACK, stack_at_target);
	target = pages + PAGE + 16;
	expect(VUNWIND_TRUNCATED_BAD_ADDRESS, stack_at_target);
	for (size_t i = 0; i < PAGE; i++)
		CHECK(!pages[PAGE + i]);
}

static bool is_present(const void *addr)
{
	int pagemap = open("/proc/self/pagemap", O_RDONLY);
	uint64_t entry;

	CHECK(pread(pagemap, &entry, 8, (off_t)((uintptr_t)addr / PAGE * 8)) == 8);
	close(pagemap);
	return entry >> 63;
}

/* Neither a driver's mapping nor the room below a stack is touched. */
static void side_effects(void)
{
	target = map(PAGE, PROT_READ, MAP_SHARED, sample_thread(0));
	CHECK(!madvise(target, PAGE, MADV_DONTNEED) || errno == EINVAL);
	expect(VUNWIND_TRUNCATED_UNSAFE_MEMORY, frame_at_target);

	target = (char *)__builtin_frame_address(0) - (4 << 20);
	expect(VUNWIND_TRUNCATED_BAD_STACK, frame_at_target);
	CHECK(!is_present(target));
}

static void check_silent(int fd)
{
	CHECK(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) == 0);
}

/* Nobody serves the range, and it is registered after walks have come to trust it. */
static void userfault(void)
{
	int fd = (int)syscall(SYS_userfaultfd, O_NONBLOCK);
	struct uffdio_register range = { .mode = UFFDIO_REGISTER_MODE_MISSING };

	target = map(PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
	sample_thread(0);
	expect(VUNWIND_TRUNCATED_BAD_ADDRESS, frame_at_target);

	range.range = (struct uffdio_range){ (uintptr_t)target, PAGE };
	CHECK(!ioctl(fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	CHECK(!ioctl(fd, UFFDIO_REGISTER, &range) && !madvise(target, PAGE, MADV_DONTNEED));
	expect(VUNWIND_TRUNCATED_UNSAFE_MEMORY, frame_at_target);
	check_silent(fd);
}

static int uffd;

static void *serve_faults(void *unused)
{
	struct uffd_msg msg;

	while (read(uffd, &msg, sizeof(msg)) == sizeof(msg)) {
		struct uffdio_zeropage zero = { .range = { msg.arg.pagefault.address, PAGE } };

		ioctl(uffd, UFFDIO_ZEROPAGE, &zero);
	}
	return unused;
}

FRAME void await_below(int depth, const struct uring *ring)
{
	if (depth)
		await_below(depth - 1, ring);
	else
		while (!uring_is_done(ring))
			stay();
	stay();
}

/* io_uring finishes a read in task work, often in mid-walk.  That fault is the program's own. */
static void userfault_in_task_work(void)
{
	struct uffdio_register range = { .mode = UFFDIO_REGISTER_MODE_MISSING };
	struct uring ring = uring_open(0);
	int timer = timerfd_create(CLOCK_MONOTONIC, 0);

	uffd = (int)syscall(SYS_userfaultfd, 0);
	target = map(PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
	range.range = (struct uffdio_range){ (uintptr_t)target, PAGE };
	CHECK(!ioctl(uffd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	CHECK(!ioctl(uffd, UFFDIO_REGISTER, &range));
	start_thread(serve_faults, NULL);
	sample_thread(0);
	UNTIL(stats().count[VUNWIND_COUNT_SUSPENDED] > 10) {
		CHECK(!madvise(target, PAGE, MADV_DONTNEED));
		CHECK(!timerfd_settime(timer, 0, &(struct itimerspec){ { 0 }, { 0, 3000000 } },
				       NULL));
		uring_read(&ring, timer, target, 8, 0);
		await_below(7000, &ring);
		CHECK(uring_result(&ring) == 8);
	}
}

static void *serve_until_open(void *fd)
{
	while (fuse_serve(*(int *)fd, NULL) != FUSE_OPEN)
		;
	return NULL;
}

static void stalled_server(void)
{
	pthread_t server;
	int fd;

	CHECK(!unshare(CLONE_NEWNS));
	fd = fuse_mount("file");
	server = start_thread(serve_until_open, &fd);
	/* Until FUSE knows the file's size, a fault would not ask the server. */
	CHECK(!stat("file", &(struct stat){ 0 }));
	target = map(PAGE, PROT_READ, MAP_PRIVATE, open("file", O_RDONLY));
	CHECK(!pthread_join(server, NULL));

	sample_thread(0);
	expect(VUNWIND_TRUNCATED_UNSAFE_MEMORY, frame_at_target);
	check_silent(fd);
	close(fd);
}

/* To be run with a small max_share */
static void deep_walk(void)
{
	descend(7900, 0.01);
}

static void throttled(void)
{
	sample_thread(0);
	expect(VUNWIND_TRUNCATED_THROTTLED, deep_walk);
	expect(VUNWIND_COMPLETE, deep_walk);
}

static const struct mode modes[] = {
	{ "wild", wild },
	{ "looping", looping },
	{ "fault", fault },
	{ "no_stack", no_stack },
	{ "side_effects", side_effects },
	{ "userfault", userfault },
	{ "userfault_in_task_work", userfault_in_task_work },
	{ "stalled_server", stalled_server },
	{ "throttled", throttled },
};

MAIN(modes)
