// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Open each event for each thread and CPU, have the module adopt it, and send
 * all of a CPU's records to one ring.
 */
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "abi.h"
#include "proc.h"
#include "sampler.h"

#define DEFAULT_RING_PAGES 512
#define MIN_RING_PAGES 8

/* One descriptor, and where it is open */
struct instance {
	int fd;
	size_t cpu;
	bool polled;
};

static int open_failed(const struct vu_sampler *sampler, const struct vu_event *event, int errnum)
{
	const char *name = event->name;

	switch (errnum) {
	case EACCES:
	case EPERM:
		return vu_fail(errnum,
			       "no permission to record %s of %s: run as root, or %s (now %ld)",
			       name, sampler->target->all_tasks ? "all tasks" : "this task",
			       sampler->target->all_tasks ?
				       "set kernel.perf_event_paranoid to 0" :
				       "own the task and lower kernel.perf_event_paranoid",
			       vu_sysctl("perf_event_paranoid", 2));
	case ENOENT:
	case ENODEV:
	case ENXIO:
	case EOPNOTSUPP:
		return vu_fail(errnum, "this machine cannot sample %s: try cpu-clock", name);
	case EMFILE:
		return vu_fail(errnum, "too many open files: %s",
			       "each thread takes one per event and CPU; raise 'ulimit -n'");
	case EINVAL:
		if (event->attr.use_clockid && event->attr.type != PERF_TYPE_SOFTWARE)
			return vu_fail(errnum,
				       "the kernel refuses %s with this clock: try monotonic",
				       name);
	}
	return vu_fail(errnum, "the kernel refuses %s: %s: try another event", name,
		       strerror(errnum));
}

static int open_fd(struct vu_sampler *sampler, struct vu_event *event,
		   const struct vu_thread *thread, int cpu)
{
	bool in_cgroup = sampler->target->cgroup_fd >= 0 && !vu_event_is_dummy(event);
	unsigned long flags = PERF_FLAG_FD_CLOEXEC | (in_cgroup ? PERF_FLAG_PID_CGROUP : 0);
	int pid = in_cgroup ? sampler->target->cgroup_fd : thread->tid;
	int fd, errnum;

	event->attr.inherit = thread->inherit;
	/* Without these the kernel wakes us when a ring is half full. */
	event->attr.watermark = sampler->eager;
	event->attr.wakeup_watermark = sampler->eager;
	do {
		/* Kernel frames take the same privilege as kernel samples. */
		event->attr.exclude_callchain_kernel = event->attr.exclude_kernel;
		fd = syscall(SYS_perf_event_open, &event->attr, pid, cpu, -1, flags);
		errnum = errno;
	} while (fd < 0 && !event->fds.size && vu_event_fall_back(event, errnum));
	return fd < 0 ? open_failed(sampler, event, errnum) : fd;
}

static int open_instance(struct vu_sampler *sampler, struct vu_event *event,
			 const struct vu_thread *thread, int cpu)
{
	struct vunwind_adopt_opts opts = { sizeof(opts), event->adopt_flags, sampler->max_frames };
	int fd = open_fd(sampler, event, thread, cpu), err = 0;
	u64 id = 0;

	if (fd < 0)
		return fd;
	if (!vu_event_is_dummy(event))
		err = vunwind_adopt(sampler->vu, fd, &opts);
	if (!err && ioctl(fd, PERF_EVENT_IOC_ID, &id))
		err = open_failed(sampler, event, errno);
	if (!err &&
	    !(vu_buf_add(&event->ids, &id, sizeof(id)) && vu_buf_add(&event->fds, &fd, sizeof(fd))))
		err = vu_no_memory();
	if (err)
		close(fd);
	return err ?: fd;
}

static int open_event(struct vu_sampler *sampler, struct vu_event *event, struct vu_buf *instances)
{
	const struct vu_target *target = sampler->target;
	const struct vu_cpu *cpu, *cpus = target->cpus.data;
	const struct vu_thread *thread;
	pid_t ended = 0;

	vu_buf_for_each(thread, &target->threads) {
		vu_buf_for_each(cpu, &target->cpus) {
			struct instance new = { .cpu = cpu - cpus, .polled = event->attr.task };

			if (!cpu->sampled && !vu_event_is_dummy(event))
				continue;
			new.fd = open_instance(sampler, event, thread, cpu->nr);
			if (new.fd == -ESRCH) {
				ended = thread->tid;
				break;
			}
			if (new.fd < 0)
				return new.fd;
			vu_buf_add(instances, &new, sizeof(new));
		}
	}
	if (instances->failed)
		return vu_no_memory();
	return event->fds.size ? 0 : vu_no_such_task(ended);
}

static void unmap_rings(struct vu_sampler *sampler)
{
	struct vu_ring *ring;

	vu_buf_for_each(ring, &sampler->rings)
		vu_ring_unmap(ring);
}

static int map_rings_of(struct vu_sampler *sampler, const struct vu_buf *instances, u32 pages)
{
	struct vu_ring *rings = sampler->rings.data;
	const struct instance *it;
	int err = 0;

	vu_buf_for_each(it, instances)
		if (!err && !rings[it->cpu].page)
			err = vu_ring_map(&rings[it->cpu], it->fd, pages * VU_PAGE_SIZE);
	if (err)
		unmap_rings(sampler);
	return err;
}

static int map_rings(struct vu_sampler *sampler, const struct vu_buf *instances)
{
	u32 pages = sampler->ring_pages ?: DEFAULT_RING_PAGES;
	int err;

	while ((err = map_rings_of(sampler, instances, pages))) {
		if ((err != -EPERM && err != -ENOMEM) || sampler->ring_pages ||
		    pages == MIN_RING_PAGES)
			return vu_fail(-err, "cannot map rings of %u pages: %s: %s", pages,
				       strerror(-err),
				       "ask for fewer, or raise kernel.perf_event_mlock_kb");
		pages /= 2;
	}
	return 0;
}

/*
 * A ring wakes every event that writes to it.  Polling one event of each
 * thread tells of its end too, and keeps the ring polled until the last has.
 */
static int connect_rings(struct vu_sampler *sampler, const struct vu_buf *instances)
{
	const struct vu_ring *rings = sampler->rings.data;
	const struct instance *it;

	vu_buf_for_each(it, instances) {
		struct epoll_event poll = { EPOLLIN, { .fd = it->fd } };
		int owner = rings[it->cpu].fd;

		if (it->fd != owner && ioctl(it->fd, PERF_EVENT_IOC_SET_OUTPUT, owner))
			return vu_fail(errno, "cannot share a ring between events: %m");
		if (it->polled && epoll_ctl(sampler->epoll_fd, EPOLL_CTL_ADD, it->fd, &poll))
			return vu_fail(errno, "cannot poll an event: %m");
		sampler->nr_polled += it->polled;
	}
	return 0;
}

/* Open the events, disabled.  Call vu_sampler_close() even if this fails. */
int vu_sampler_open(struct vu_sampler *sampler)
{
	size_t nr_cpus = vu_buf_count(&sampler->target->cpus, struct vu_cpu);
	struct vu_buf instances = {};
	struct vu_event *event;
	int err = 0;

	if (!vu_buf_add(&sampler->rings, NULL, nr_cpus * sizeof(struct vu_ring)))
		return vu_no_memory();
	vu_buf_for_each(event, &sampler->events)
		err = err ?: open_event(sampler, event, &instances);
	err = err ?: map_rings(sampler, &instances) ?: connect_rings(sampler, &instances);
	vu_buf_free(&instances);
	return err;
}

int vu_sampler_enable(struct vu_sampler *sampler, bool enable)
{
	struct vu_event *event;
	int *fd;

	vu_buf_for_each(event, &sampler->events)
		vu_buf_for_each(fd, &event->fds)
			if (ioctl(*fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0))
				return vu_fail(errno, "cannot switch %s: %m", event->name);
	return 0;
}

/* For how many nanoseconds, over all CPUs, has the first event been counting? */
u64 vu_sampler_cpu_time(const struct vu_sampler *sampler)
{
	const struct vu_event *event = sampler->events.data;
	struct {
		u64 count, running, id;
	} value;
	u64 total = 0;
	int *fd;

	vu_buf_for_each(fd, &event->fds)
		if (read(*fd, &value, sizeof(value)) == sizeof(value))
			total += value.running;
	return total;
}

void vu_sampler_close(struct vu_sampler *sampler)
{
	unmap_rings(sampler);
	vu_buf_free(&sampler->rings);
	vu_events_free(&sampler->events);
}
