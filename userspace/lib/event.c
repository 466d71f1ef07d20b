// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Decide what each event of a recording samples, and how often. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "event.h"

static int parse_clock(const char *name, struct perf_event_attr *attr)
{
	static const struct {
		const char *name;
		clockid_t id;
	} clocks[] = {
		{ "monotonic", CLOCK_MONOTONIC },
		{ "mono", CLOCK_MONOTONIC },
		{ "monotonic_raw", CLOCK_MONOTONIC_RAW },
		{ "raw", CLOCK_MONOTONIC_RAW },
		{ "realtime", CLOCK_REALTIME },
		{ "real", CLOCK_REALTIME },
		{ "boottime", CLOCK_BOOTTIME },
		{ "boot", CLOCK_BOOTTIME },
		{ "tai", CLOCK_TAI },
	};
	const char *bare = strncasecmp(name, "CLOCK_", 6) ? name : name + 6;

	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++) {
		char number[16];

		snprintf(number, sizeof(number), "%d", clocks[i].id);
		if (!strcasecmp(bare, clocks[i].name) || !strcmp(name, number)) {
			attr->use_clockid = 1;
			attr->clockid = clocks[i].id;
			return 0;
		}
	}
	return vu_fail(EINVAL, "unknown clock '%s': use %s", name,
		       "monotonic, monotonic_raw, realtime, boottime or tai");
}

static int set_rate(struct perf_event_attr *attr, const struct vunwind_record_opts *opts)
{
	u64 limit = vu_sysctl("perf_event_max_sample_rate", INT_MAX);

	if (opts->frequency && opts->period)
		return vu_fail(EINVAL, "a frequency and a period exclude each other: give one");
	if (opts->period > INT64_MAX)
		return vu_fail(ERANGE, "the period is too long: keep it below 2^63");
	if (opts->frequency > limit)
		return vu_fail(ERANGE, "%" PRIu64 " Hz is over the limit of %" PRIu64 ": %s",
			       opts->frequency, limit,
			       "lower the rate, or raise kernel.perf_event_max_sample_rate");
	if (opts->period) {
		attr->sample_period = opts->period;
	} else if (opts->frequency || !attr->sample_period) {
		attr->freq = 1;
		attr->sample_freq = opts->frequency ?: VUNWIND_DEFAULT_FREQUENCY;
		if (attr->sample_freq > limit) {
			attr->sample_freq = limit;
			vu_warn("kernel.perf_event_max_sample_rate allows only %" PRIu64 " Hz",
				limit);
		}
	}
	return 0;
}

static int add_event(struct vu_buf *events, const char *name)
{
	struct vu_event *event = vu_buf_add(events, NULL, sizeof(*event));

	return event ? vu_event_parse(event, name) : vu_no_memory();
}

static int add_list(struct vu_buf *events, const char *list)
{
	char *copy = strdup(list), *rest = copy;
	int err = copy ? 0 : vu_no_memory();

	while (!err && rest)
		err = add_event(events, strsep(&rest, ","));
	free(copy);
	return err;
}

static int add_dummy(struct vu_buf *events)
{
	struct vu_event *event = vu_buf_add(events, NULL, sizeof(*event));

	if (!event)
		return vu_no_memory();
	event->attr = (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_period = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	event->name = strdup("dummy:u");
	return event->name ? 0 : vu_no_memory();
}

static int configure(struct vu_event *event, const struct vunwind_record_opts *opts,
		     const struct vu_target *target, bool several)
{
	struct perf_event_attr *attr = &event->attr;
	int err = opts->clock ? parse_clock(opts->clock, attr) : 0;

	attr->size = sizeof(*attr);
	attr->disabled = 1;
	attr->enable_on_exec = target->on_exec;
	attr->exclude_guest = 1;
	attr->sample_id_all = 1;
	attr->read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID;
	/* perf wants the fields that follow side-band records to be the same for all. */
	attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			     PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
	if (target->all_tasks || opts->cpus)
		attr->sample_type |= PERF_SAMPLE_CPU;
	if (several)
		attr->sample_type |= PERF_SAMPLE_IDENTIFIER;
	if (err || vu_event_is_dummy(event))
		return err;

	err = set_rate(attr, opts);
	/* Asked for its period, a software event takes a sample at every hit. */
	if (!attr->freq && attr->sample_period > 1)
		attr->sample_type &= ~PERF_SAMPLE_PERIOD;
	return err;
}

static void track_side_band(struct perf_event_attr *attr)
{
	attr->mmap = 1;
	attr->mmap2 = 1;
	attr->comm = 1;
	attr->comm_exec = 1;
	attr->task = 1;
}

/**
 * vu_events_init() - list the events of a recording
 * @events: empty; receives struct vu_event, for vu_events_free() in any case
 * @opts: the recording's options
 * @target: what it watches
 *
 * Exactly one of the events has attr.task set, and is for all of the target's CPUs.
 *
 * Return: 0 or a negative errno.
 */
int vu_events_init(struct vu_buf *events, const struct vunwind_record_opts *opts,
		   const struct vu_target *target)
{
	struct vu_event *event;
	size_t nr;
	int err = 0;

	for (size_t i = 0; !err && opts->events && opts->events[i]; i++)
		err = add_list(events, opts->events[i]);
	if (!err && !events->size) {
		err = add_event(events, "cycles");
		vu_buf_for_each(event, events)
			event->is_default = true;
	}
	/* What a task maps on another CPU, or before it joins the cgroup, matters too. */
	if (!err && target->partial)
		err = add_dummy(events);
	if (err)
		return err;

	nr = vu_buf_count(events, *event);
	vu_buf_for_each(event, events) {
		err = configure(event, opts, target, nr > 1);
		if (err)
			return err;
		if (target->partial ? vu_event_is_dummy(event) : event == events->data)
			track_side_band(&event->attr);
	}
	return 0;
}

static bool rename_event(struct vu_event *event, const char *base)
{
	const char *suffix = "";
	char *name;

	if (event->attr.exclude_kernel)
		suffix = strchr(base, ':') ? "u" : ":u";
	if (asprintf(&name, "%s%s", base, suffix) < 0)
		return false;
	free(event->name);
	event->name = name;
	return true;
}

/**
 * vu_event_fall_back() - ask for less after the kernel has refused an event
 * @event: the event, which is not open anywhere
 * @errnum: the error of perf_event_open()
 *
 * Return: true if it is worth another try.
 */
bool vu_event_fall_back(struct vu_event *event, int errnum)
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

/* Close the descriptors; the name, the attributes and the ids stay. */
void vu_event_close(struct vu_event *event)
{
	int *fd;

	vu_buf_for_each(fd, &event->fds)
		close(*fd);
	vu_buf_free(&event->fds);
}

void vu_events_free(struct vu_buf *events)
{
	struct vu_event *event;

	vu_buf_for_each(event, events) {
		vu_event_close(event);
		vu_buf_free(&event->ids);
		free(event->name);
	}
	vu_buf_free(events);
}
