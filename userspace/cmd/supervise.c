// SPDX-License-Identifier: GPL-2.0
/* Run a recorder and its command, until one of them, a signal or the clock ends it. */
#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#include "cmd.h"

/* At most this much is missing from the file if we are killed. */
#define FLUSH_MS 1000

struct run {
	struct vunwind_recorder *rec;
	struct child child;
	int signal_fd;
	bool done;
};

static bool is_ignored(int signo)
{
	struct sigaction action;

	return !sigaction(signo, NULL, &action) && action.sa_handler == SIG_IGN;
}

static int catch_signals(struct run *run)
{
	sigset_t set;

	/* Failed writes are reported where they happen. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	if (!is_ignored(SIGHUP))
		sigaddset(&set, SIGHUP);
	sigprocmask(SIG_BLOCK, &set, NULL);
	run->signal_fd = signalfd(-1, &set, SFD_CLOEXEC);
	if (run->signal_fd < 0)
		say("cannot catch signals: %m");
	return run->signal_fd < 0 ? EXIT_FAILURE : 0;
}

/* Wait for a signal.  With a command, it is the command's end that ends the recording. */
static void take_signal(struct run *run)
{
	struct child *child = &run->child;
	struct signalfd_siginfo info;

	if (read(run->signal_fd, &info, sizeof(info)) != sizeof(info))
		return;
	if (info.ssi_signo == SIGCHLD) {
		child_reap(child);
		run->done |= child->name && !child->pid;
	} else if (!child->pid) {
		run->done = true;
	} else if (info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL &&
		   getpgid(child->pid) == getpgrp()) {
		/* The terminal has sent it one too. */
	} else {
		/* A script's background job ignores SIGINT, and so does its command. */
		child_signal(child, is_ignored(info.ssi_signo) ? SIGTERM : info.ssi_signo);
	}
}

static s64 now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Return true if the time ran out. */
static bool follow(struct run *run, u64 duration_ns)
{
	s64 deadline = duration_ns ? now_ms() + 1 + (s64)(duration_ns / 1000000) : INT64_MAX;
	struct pollfd fds[] = {
		{ .fd = run->signal_fd, .events = POLLIN },
		{ .fd = vunwind_recorder_fd(run->rec), .events = POLLIN },
	};

	while (!run->done && vunwind_recorder_read(run->rec) > 0) {
		s64 left = deadline - now_ms();

		if (left <= 0)
			return true;
		if (poll(fds, ARRAY_SIZE(fds), left < FLUSH_MS ? left : FLUSH_MS) > 0 &&
		    fds[0].revents)
			take_signal(run);
	}
	return false;
}

static int record(struct run *run, u64 duration_ns)
{
	struct vunwind_summary summary = { .size = sizeof(summary) };
	bool timed_out = follow(run, duration_ns);
	int status = vunwind_recorder_finish(run->rec, &summary) ? library_error() : 0;

	vunwind_recorder_close(run->rec);
	if (timed_out)
		child_signal(&run->child, SIGTERM);
	/* Our own trouble, such as a full disk, is no reason to stop the command. */
	while (run->child.pid)
		take_signal(run);
	print_summary(&summary);
	return run->child.status ?: status;
}

/* There are descriptors for each thread, CPU and event. */
static void raise_file_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int start(struct run *run, const struct request *request)
{
	char *executable = request->command ? find_executable(request->command[0]) : NULL;
	struct vunwind_record_opts opts = request->opts;
	int err;

	opts.executable = executable;
	if (!request->has_target) {
		opts.pids = &run->child.pid;
		opts.nr_pids = 1;
		opts.flags |= VUNWIND_RECORD_ON_EXEC;
	}
	raise_file_limit();
	err = vunwind_recorder_open(&run->rec, &opts) ?: vunwind_recorder_start(run->rec);
	free(executable);
	return err ? library_error() : child_release(&run->child);
}

/* Make a recording from start to end, and return the exit status. */
int supervise(const struct request *request)
{
	struct run run = {};
	int status = request->command ? child_prepare(&run.child, request->command) : 0;

	status = status ?: catch_signals(&run) ?: start(&run, request);
	if (!status)
		return record(&run, request->duration_ns);

	child_abandon(&run.child);
	vunwind_recorder_close(run.rec);
	return status;
}
