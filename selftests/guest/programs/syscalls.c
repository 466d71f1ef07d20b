// SPDX-License-Identifier: GPL-2.0
/* To be recorded: system calls give the results that they always would. */
#include <linux/seccomp.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "uring.h"

#define SECONDS 0.8
#define MIN_TURNS 21

static atomic_int handled;

static void on_any(int sig, siginfo_t *info, void *context)
{
	check_context(context);
	CHECK(sig == info->si_signo);
	handled++;
}

/* Waits of about a walk's length end by time, and a temporary signal mask is undone. */
static void waits(void)
{
	const double deadline = now() + SECONDS;
	int epoll = epoll_create1(0);
	struct epoll_event event;
	sigset_t blocked, none;

	on_signal(SIGUSR1, on_any, 0);
	sigemptyset(&none);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	for (int turn = 1; turn <= MIN_TURNS || now() < deadline; turn++) {
		const struct timespec brief = { 0, 1000L * (handled % 200) };

		CHECK(epoll_pwait2(epoll, &event, 1, &brief, NULL) == 0);
		CHECK(clock_nanosleep(CLOCK_MONOTONIC, 0, &brief, NULL) == 0);
		raise(SIGUSR1);
		FAILS_WITH(EINTR, pselect(0, NULL, NULL, NULL, NULL, &none));
		sigprocmask(SIG_BLOCK, NULL, &blocked);
		CHECK(sigismember(&blocked, SIGUSR1) && handled == turn);
	}
}

/* Count in @met the reads that a signal has interrupted or, with SA_RESTART, has come in. */
static void read_sequence(int fd, int flags, atomic_int *met)
{
	const struct itimerval timer = paced_timer(900);
	unsigned char expected = 0, byte;
	ssize_t got;

	on_signal(SIGALRM, on_any, flags);
	CHECK(!setitimer(ITIMER_REAL, &timer, NULL));
	for (int before = handled; (got = read(fd, &byte, 1)); before = handled) {
		if (got == 1)
			CHECK(byte == expected++);
		else
			CHECK(!flags && got == -1 && errno == EINTR && handled > before);
		*met += flags ? handled > before : got == -1;
	}
	_exit(0);
}

static void stop_and_feed(pid_t reader, int fd, unsigned char byte, useconds_t pause)
{
	CHECK(!kill(reader, SIGSTOP) && !usleep(200));
	CHECK(!kill(reader, SIGCONT) && !usleep(pause));
	CHECK(write(fd, &byte, 1) == 1);
}

/* A read that meets stops and signals is restarted, or interrupted, exactly as asked. */
static void restart(void)
{
	for (int i = 0; i < 2; i++) {
		atomic_int *met = map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, -1);
		unsigned char next = 0;
		int fds[2];
		pid_t reader;

		CHECK(!pipe(fds));
		reader = fork();
		if (!reader) {
			close(fds[1]);
			read_sequence(fds[0], i ? SA_RESTART : 0, met);
		}
		FOR_SECONDS(SECONDS)
			stop_and_feed(reader, fds[1], next++, 200);
		/* A slow reader may have found a byte each time, and never waited. */
		UNTIL(*met >= MIN_TURNS)
			stop_and_feed(reader, fds[1], next++, 20000);
		close(fds[1]);
		CHECK(reap(reader) == 0);
	}
}

/* From here on, nearly any system call would be fatal. */
static void seccomp(void)
{
	double start = now();
	long rounds;

	burn(20000000);
	rounds = (long)(20000000 / (now() - start));
	CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
	burn(rounds);
	syscall(SYS_exit, 0);
}

#ifdef __x86_64__
/* A 32-bit system call from a 64-bit program */
static void int80(void)
{
	const long pid = getpid();

	FOR_SECONDS(SECONDS) {
		long result = 20;

		asm volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
		CHECK(result == pid);
	}
}
#endif

/* Its polling thread and its workers are the process's, but never run in user mode. */
static void io_uring(void)
{
	struct uring ring = uring_open(IORING_SETUP_SQPOLL);
	int zero = open("/dev/zero", O_RDONLY), n = 0;
	static char buffer[1 << 16];

	FOR_SECONDS(SECONDS) {
		buffer[100] = 1;
		uring_read(&ring, zero, buffer, sizeof(buffer), n++ % 2 ? IOSQE_ASYNC : 0);
		/* /dev/zero cuts a read short when the CPU is wanted. */
		CHECK(uring_result(&ring) >= (int)PAGE && !buffer[100]);
	}
}

/* Whatever it unmaps stays free for it, although the arena is mapped meanwhile. */
static void holes(void)
{
	const size_t size = 64 << 20;
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
	char *hole = map(size, PROT_NONE, MAP_PRIVATE, -1);

	FOR_SECONDS(SECONDS) {
		pid_t child = fork();

		if (!child) {
			UNTIL(find_arena(NULL, 0))
				for (int i = 0; i < 20; i++)
					CHECK(!munmap(hole, size) &&
					      mmap(hole, size, PROT_NONE, flags, -1, 0) == hole);
			_exit(0);
		}
		CHECK(reap(child) == 0);
	}
}

static const struct mode modes[] = {
	{ "waits", waits },	  { "restart", restart }, { "seccomp", seccomp },
	{ "io_uring", io_uring }, { "holes", holes },
#ifdef __x86_64__
	{ "int80", int80 },
#endif
};

MAIN(modes)
