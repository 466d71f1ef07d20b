// SPDX-License-Identifier: GPL-2.0
/*
 * Forced races, for the test build of the module; see module/base/inject.c.
 *
 * A victim checks its registers on CPU 1.  This process, on CPU 0, stalls it at
 * each point in turn and does each thing to it there.
 */
#include <semaphore.h>
#include <stdatomic.h>

#include "registers.h"

#define VUNWIND_TEST
#include "base/inject.h"

#define MAX_TRIES 200
#define EXEC_STATUS 42
#define PIPE_BYTES (1 << 20)

enum { IDLE, ARMED, STALLED, SEEN };

static const char *const point_names[] = {
	"hold",	 "prepare", "map",  "armed",   "redirect", "trap",
	"guard", "find",    "emit", "release", "shortcut",
};

/* On arm64 each walk ends through the guard. */
#ifdef __aarch64__
#define NR_POINTS VU_AT_SHORTCUT
#define LAST_IN_TRAP VU_AT_TRAP
#else
#define NR_POINTS VU_NR_POINTS
#define LAST_IN_TRAP VU_AT_SHORTCUT
#endif

_Static_assert(ARRAY_SIZE(point_names) == VU_NR_POINTS, "every point is visited");

struct shared {
	atomic_int rounds, signals, finished;
	sem_t ready, to_sibling;
	void (*sibling_task)(void);
};

static struct shared *shared;
static pid_t victim;
static int event;

static void put(const char *control, int value)
{
	int fd = open(control, O_WRONLY);

	CHECK(dprintf(fd, "%d", value) > 0 && !close(fd));
}

static int get(const char *control)
{
	int fd = open(control, O_RDONLY);
	char text[16] = "";

	CHECK(read(fd, text, sizeof(text) - 1) > 0 && !close(fd));
	return (int)strtol(text, NULL, 10);
}

static void on_usr1(int sig, siginfo_t *info, void *context)
{
	check_context(context);
	CHECK(sig == info->si_signo);
	shared->signals++;
}

static void *sibling(void *unused)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	pin(0, 0);
	sem_post(&shared->ready);
	while (sem_wait(&shared->to_sibling))
		CHECK(errno == EINTR);
	shared->sibling_task();
	return unused;
}

static void start_victim(bool with_syscalls)
{
	uint64_t seed = 1;

	memset(shared, 0, sizeof(*shared));
	CHECK(!sem_init(&shared->ready, 1, 0) && !sem_init(&shared->to_sibling, 1, 0));
	victim = fork();
	if (victim) {
		CHECK(!sem_wait(&shared->ready));
		return;
	}
	if (event > 0)
		close(event);
	on_signal(SIGUSR1, on_usr1, 0);
	pin(0, 1);
	start_thread(sibling, NULL);
	for (pid_t self = getpid(); !shared->finished; shared->rounds++) {
		check_registers(&seed, USER_FLAGS & ~FLAG_ALIGNMENT_CHECK);
		for (int i = 0; with_syscalls && i < 500; i++)
			CHECK(getpid() == self);
	}
	_exit(0);
}

static void do_signal(void)
{
	CHECK(!syscall(SYS_tgkill, victim, victim, SIGUSR1));
}

static sem_t to_intruder;

/* A real-time thread that takes the victim's CPU whenever it is told to */
static void *intruder(void *unused)
{
	pin(0, 1);
	CHECK(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	while (!sem_wait(&to_intruder))
		burn(100000);
	return unused;
}

static void do_preempt(void)
{
	sem_post(&to_intruder);
}

static void do_migrate(void)
{
	pin(victim, 0);
}

static void do_stop(void)
{
	CHECK(!syscall(SYS_tgkill, victim, victim, SIGSTOP));
}

static void do_kill(void)
{
	CHECK(!kill(victim, SIGKILL));
}

static void exec_self(void)
{
	execl("/proc/self/exe", "check-races", "after_exec", NULL);
}

static void after_exec(void)
{
	_exit(EXEC_STATUS);
}

static void unmap_arena(void)
{
	struct range parts[3];

	for (int i = find_arena(parts, 3); i > 0 && i <= 3; i--)
		CHECK(!munmap(parts[i - 1].start, parts[i - 1].size));
}

static void ask_sibling(void (*task)(void))
{
	shared->sibling_task = task;
	sem_post(&shared->to_sibling);
	/* Let it have this CPU for the whole stall. */
	usleep(12000);
}

static void do_exec(void)
{
	ask_sibling(exec_self);
}

static void do_unmap(void)
{
	ask_sibling(unmap_arena);
}

static void do_close(void)
{
	close(event);
	event = -1;
	usleep(12000);
}

static void do_fail_allocation(void)
{
	put("fail_at", 1);
}

static const struct mode actions[] = {
	{ "signal", do_signal }, { "preempt", do_preempt }, { "migrate", do_migrate },
	{ "stop", do_stop },	 { "kill", do_kill },	    { "exec", do_exec },
	{ "unmap", do_unmap },	 { "close", do_close },	    { "no memory", do_fail_allocation },
};

/* See that the action had its usual effect and no other, and that walks go on. */
static void finish_victim(void (*action)(void))
{
	uint64_t complete = stats().verdicts[VUNWIND_COMPLETE];
	int status, rounds = shared->rounds;

	if (action == do_kill || action == do_exec) {
		CHECK(reap(victim) == (action == do_kill ? SIGKILL : EXEC_STATUS << 8));
	} else {
		if (action == do_stop) {
			CHECK(waitpid(victim, &status, WUNTRACED) == victim && WIFSTOPPED(status));
			CHECK(!kill(victim, SIGCONT));
		}
		UNTIL(shared->rounds > rounds + 1 &&
		      (action == do_close || action == do_unmap ||
		       stats().verdicts[VUNWIND_COMPLETE] > complete))
			usleep(1000);
		shared->finished = 1;
		CHECK(reap(victim) == 0 && shared->signals == (action == do_signal));
	}
	if (event > 0)
		close(event);
	event = -1;
}

static void set_up(void)
{
	shared = map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, -1);
	CHECK(!chdir("/sys/kernel/debug/vunwind"));
	pin(0, 0);
	/* This keeps the module switched on between victims. */
	CHECK(!adopt(open_event(clock_event(-1U), 0, 0), VUNWIND_ADOPT_NO_OUTPUT));
}

/* Bound to no CPU if @cpu is -1; else its samples may have to be sent back. */
static void sample_victim(int cpu)
{
	struct perf_event_attr attr = clock_event(2000);

	attr.disabled = 1;
	event = open_event(attr, victim, cpu);
	CHECK(!adopt(event, VUNWIND_ADOPT_NO_OUTPUT) && !ioctl(event, PERF_EVENT_IOC_ENABLE, 0));
}

/* False if the stall was over before this process saw it. */
static bool force(enum vu_point where, void (*action)(void))
{
	int seen;

	start_victim(false);
	put("tid", victim);
	put("point", where);
	put("state", ARMED);
	sample_victim(action == do_migrate || where % 2 ? -1 : 1);
	UNTIL((seen = get("state")) != ARMED)
		usleep(1000);
	if (seen == STALLED) {
		put("state", SEEN);
		action();
	}
	put("state", IDLE);
	finish_victim(seen == STALLED ? action : NULL);
	put("fail_at", 0);
	return seen == STALLED;
}

static void sweep(void)
{
	int nr = 0;

	set_up();
	CHECK(!sem_init(&to_intruder, 0, 0));
	start_thread(intruder, NULL);
	printf("1..%zu\n", NR_POINTS * ARRAY_SIZE(actions));
	for (int where = 0; where < NR_POINTS; where++) {
		for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
			fflush(stdout);
			for (int tries = 0; !force(where, actions[i].run); tries++)
				CHECK(tries < MAX_TRIES);
			printf("ok %d %s at %s\n", ++nr, actions[i].name, point_names[where]);
		}
	}
}

/* Be sampled on CPU 1 in a system call, and then sleep in it. */
static void *fill_pipe(void *fd)
{
	static char bytes[2 * PIPE_BYTES];

	pin(0, 1);
	CHECK(write(*(int *)fd, bytes, sizeof(bytes)) < (long)sizeof(bytes));
	return NULL;
}

/* False if the sleeper had no sample, or the stall was over too soon. */
static bool drain_during_trap(void)
{
	const uint64_t before = stats().verdicts[VUNWIND_TRUNCATED_ASLEEP];
	int fds[2], queued = 0, seen;
	pthread_t sleeper;

	CHECK(!pipe(fds) && fcntl(fds[1], F_SETPIPE_SZ, PIPE_BYTES) == PIPE_BYTES);
	sleeper = start_thread(fill_pipe, &fds[1]);
	UNTIL(!ioctl(fds[0], FIONREAD, &queued) && queued == PIPE_BYTES)
		usleep(1000);
	usleep(20000);
	put("state", ARMED);
	UNTIL((seen = get("state")) != ARMED)
		usleep(1000);
	put("state", seen == STALLED ? SEEN : IDLE);
	CHECK(!ioctl(device(), VUNWIND_IOC_DRAIN, 0));
	put("state", IDLE);
	CHECK(!close(fds[0]) && !pthread_join(sleeper, NULL) && !close(fds[1]));
	return seen == STALLED && stats().verdicts[VUNWIND_TRUNCATED_ASLEEP] > before;
}

/* A sleeper's samples go to their CPU under their event's lock, while the victim needs that too. */
static void drain(void)
{
	set_up();
	signal(SIGPIPE, SIG_IGN);
	start_victim(false);
	put("tid", victim);
	put("point", LAST_IN_TRAP);
	event = open_event(clock_event(2000), -1, 1);
	CHECK(!adopt(event, VUNWIND_ADOPT_NO_OUTPUT));
	for (int tries = 0, met = 0; met < 5; tries++) {
		CHECK(tries < MAX_TRIES);
		met += drain_during_trap();
	}
	finish_victim(NULL);
}

/* Fail each of a process's first allocations in turn. */
static void allocations(void)
{
	set_up();
	for (int nth = 1; nth <= 8; nth++) {
		start_victim(false);
		put("tid", victim);
		put("fail_at", nth);
		sample_victim(-1);
		UNTIL(!get("fail_at"))
			usleep(1000);
		finish_victim(NULL);
	}
	CHECK(stats().verdicts[VUNWIND_TRUNCATED_NO_MEMORY] >= 5);
}

/* They land in user code, in entry code, in system calls and in the module itself. */
static void nmi(void)
{
	struct perf_event_attr attr = clock_event(1);
	struct vunwind_stats s;

	set_up();
	start_victim(true);
	attr.config = PERF_COUNT_SW_DUMMY;
	event = open_event(attr, -1, 1);
	/* Read-only, so that it is overwritten and never full */
	map(65 * PAGE, PROT_READ, MAP_SHARED, event);
	CHECK(!adopt(event, 0) && dprintf(open("nmi", O_WRONLY), "%d 1500", event) > 0);
	finish_victim(do_close);

	CHECK(!ioctl(device(), VUNWIND_IOC_DRAIN, 0));
	s = stats();
	CHECK(s.count[VUNWIND_COUNT_TAKEN] == 1500);
}

/* Stay armed for the 200 ms of a whole stall, and say whether that was charged to the walk. */
static bool is_charged_while_armed(void)
{
	uint64_t before = stats().count[VUNWIND_COUNT_WALK_NS];

	put("state", ARMED);
	UNTIL(get("state") == IDLE)
		busy();
	expect(VUNWIND_COMPLETE, busy);
	return stats().count[VUNWIND_COUNT_WALK_NS] - before >= 200000000;
}

static void armed(void)
{
	set_up();
	put("tid", getpid());
	put("point", VU_AT_ARMED);
	sample_thread(0);
	UNTIL(!is_charged_while_armed())
		;
}

static const struct mode modes[] = {
	{ "sweep", sweep }, { "after_exec", after_exec }, { "allocations", allocations },
	{ "nmi", nmi },	    { "armed", armed },		  { "drain", drain },
};

MAIN(modes)
