// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Open an event, or the nearest one that is allowed, or say why not. */
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "event.h"

static bool rename_event(struct vu_event *event, const char *base)
{
	const char *suffix = "";
	char *name;

	if (event->attr.exclude_kernel)
		suffix = strpbrk(base, ":/") ? "u" : ":u";
	if (asprintf(&name, "%s%s", base, suffix) < 0)
		return false;
	free(event->name);
	event->name = name;
	return true;
}

/* Ask for less after a refusal.  Returns true if that is worth another try. */
static bool fall_back(struct vu_event *event, int errnum)
{
	struct perf_event_attr *attr = &event->attr;

	if (errnum == EACCES || errnum == EPERM) {
		/* Tracepoints and probes would then never fire. */
		if (attr->exclude_kernel || event->levels_chosen ||
		    attr->type == PERF_TYPE_TRACEPOINT)
			return false;
		attr->exclude_kernel = 1;
		attr->exclude_hv = 1;
		return rename_event(event, event->name);
	}
	if (!event->is_default || attr->type != PERF_TYPE_HARDWARE || errnum == ESRCH)
		return false;
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_CPU_CLOCK;
	return rename_event(event, "cpu-clock");
}

static int open_failed(const struct vu_event *event, bool all_tasks, int errnum)
{
	const char *name = event->name;

	switch (errnum) {
	case EACCES:
	case EPERM:
		return vu_fail(errnum,
			       "no permission to record %s of %s: run as root, or %s (now %ld)",
			       name, all_tasks ? "all tasks" : "this task",
			       all_tasks ? "set kernel.perf_event_paranoid to 0" :
					   "own the task and lower kernel.perf_event_paranoid",
			       vu_sysctl("perf_event_paranoid", 2));
	case ENOENT:
	case ENODEV:
	case ENXIO:
	case EOPNOTSUPP:
		return vu_fail(errnum, "this machine cannot sample %s: try cpu-clock", name);
	case ESRCH:
		return vu_fail(errnum, "cannot record %s: the task has ended", name);
	case EMFILE:
		return vu_fail(errnum, "too many open files: %s",
			       "each thread takes one per event and CPU; raise 'ulimit -n'");
	case EINVAL:
		if (event->attr.precise_ip)
			return vu_fail(errnum, "the kernel refuses %s: try it with fewer p's",
				       name);
		if (event->attr.use_clockid && event->attr.type != PERF_TYPE_SOFTWARE)
			return vu_fail(errnum,
				       "the kernel refuses %s with this clock: try monotonic",
				       name);
	}
	return vu_fail(errnum, "the kernel refuses %s: %s: try another event", name,
		       strerror(errnum));
}

/**
 * vu_event_open() - perf_event_open(), settling for less where the user left the choice
 * @event: the event, whose attributes and name change if it is not open anywhere yet
 * @pid: as for perf_event_open()
 * @cpu: likewise
 * @flags: 0 or PERF_FLAG_PID_CGROUP
 *
 * Return: a descriptor or a negative errno.
 */
int vu_event_open(struct vu_event *event, int pid, int cpu, unsigned long flags)
{
	int fd, errnum;

	do {
		/* Kernel frames take the same privilege as kernel samples. */
		event->attr.exclude_callchain_kernel |= event->attr.exclude_kernel;
		fd = syscall(SYS_perf_event_open, &event->attr, pid, cpu, -1,
			     flags | PERF_FLAG_FD_CLOEXEC);
		errnum = errno;
	} while (fd < 0 && !event->fds.size && fall_back(event, errnum));
	/* The cgroup has no perf_event controller until the root has handed one down. */
	if (fd < 0 && errnum == ENOENT && flags && event->attr.type == PERF_TYPE_SOFTWARE)
		return vu_fail(errnum, "the cgroup cannot be sampled yet: %s",
			       "enable any controller in the root's cgroup.subtree_control");
	return fd < 0 ? open_failed(event, pid < 0 || flags, errnum) : fd;
}
