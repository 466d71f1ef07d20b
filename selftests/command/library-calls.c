// SPDX-License-Identifier: GPL-2.0
/* What libvunwind does with callers that are older, newer or wrong. */
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <vunwind.h>

#include "workload.h"

#define FAILS(call, errnum, words) CHECK((call) == -(errnum) && strstr(vunwind_error(), words))

static struct vunwind *vu;

static int open_event(__u64 sample_type)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 1000000,
		.sample_type = sample_type,
		.disabled = 1,
	};
	int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

	CHECK(fd >= 0);
	return fd;
}

static void bad_events(void)
{
	int fd = open_event(PERF_SAMPLE_CALLCHAIN);

	FAILS(vunwind_adopt(vu, STDIN_FILENO, NULL), EBADF, "not a perf event");
	FAILS(vunwind_adopt(vu, open_event(PERF_SAMPLE_IP), NULL), EINVAL, "user call chains");
	FAILS(vunwind_adopt(vu, open_event(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_READ), NULL),
	      EOPNOTSUPP, "cannot be deferred");
	CHECK(!vunwind_adopt(vu, fd, NULL));
	FAILS(vunwind_adopt(vu, fd, NULL), EBUSY, "adopted already");
}

static void sizes(void)
{
	struct {
		struct vunwind_adopt_opts opts;
		long unknown;
	} newer = { .opts.size = sizeof(newer), .unknown = 1 };
	struct vunwind_adopt_opts older = { offsetof(struct vunwind_adopt_opts, max_frames), 0,
					    -1 };
	struct {
		struct vunwind_stats stats;
		long unknown;
	} stats = { .stats.size = sizeof(stats), .unknown = 1 };
	int fd = open_event(PERF_SAMPLE_CALLCHAIN);

	FAILS(vunwind_adopt(vu, fd, &(struct vunwind_adopt_opts){}), EINVAL, "no size");
	FAILS(vunwind_adopt(vu, fd, &newer.opts), E2BIG, "newer than libvunwind");
	FAILS(vunwind_get_stats(vu, &stats.stats), E2BIG, "module is older");
	newer.unknown = 0;
	CHECK(!vunwind_adopt(vu, fd, &newer.opts));
	CHECK(!vunwind_adopt(vu, open_event(PERF_SAMPLE_CALLCHAIN), &older));
}

static void watcher(void)
{
	uint64_t frames[2];
	struct vunwind_stack stack = { .size = sizeof(stack), .frames = frames, .max_frames = 2 };
	struct vunwind_record_opts arm = { .size = sizeof(arm), .flags = VUNWIND_RECORD_ARM };
	struct vunwind_recorder *rec;
	struct vunwind_watcher *w;
	pid_t child = fork();
	uint64_t time;

	if (!child)
		work(1000);
	FAILS(vunwind_watcher_open(&w, vu, child, 0), EINVAL, "frames");
	CHECK(!vunwind_watcher_open(&w, vu, child, 64));
	CHECK(vunwind_watcher_next(w, &stack, 10) == 0);

	arm.pids = &child;
	arm.nr_pids = 1;
	CHECK(!vunwind_recorder_open(&rec, &arm) && !vunwind_recorder_start(rec));
	CHECK(vunwind_watcher_next(w, &stack, -1) == 1);
	CHECK(stack.nr == 2 && stack.verdict == VUNWIND_TRUNCATED_DEPTH);
	time = stack.time;
	CHECK(vunwind_watcher_next(w, &stack, -1) == 1 && stack.time > time);
	vunwind_recorder_close(rec);

	CHECK(!kill(child, SIGKILL) && wait(NULL) == child);
	vunwind_watcher_next(w, &stack, -1);
	FAILS(vunwind_watcher_next(w, &stack, -1), ESRCH, "has ended");
	vunwind_watcher_close(w);
	FAILS(vunwind_watcher_open(&w, vu, child, 64), ESRCH, "no process");
}

static void unread_recorder(void)
{
	struct vunwind_record_opts opts = { .size = sizeof(opts), .path = "unread.data" };
	struct vunwind_recorder *rec;

	CHECK(!vunwind_recorder_open(&rec, &opts));
	vunwind_recorder_close(rec);
	opts.flags = 1ULL << 63;
	FAILS(vunwind_recorder_open(&rec, &opts), EINVAL, "newer");
	CHECK(!rec);
}

static const struct mode modes[] = {
	{ "bad_events", bad_events },
	{ "sizes", sizes },
	{ "watcher", watcher },
	{ "unread_recorder", unread_recorder },
};

int main(int argc, char **argv)
{
	CHECK(argc == 2 && !vunwind_open(&vu));
	RUN_MODE(modes, argv[1]);
	vunwind_close(vu);
	return 0;
}
