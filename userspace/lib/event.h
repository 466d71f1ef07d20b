/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The events of a recording, from their names to their attributes. */
#ifndef VU_LIB_EVENT_H
#define VU_LIB_EVENT_H

#include <linux/perf_event.h>

#include "target.h"

/**
 * struct vu_event - one event, which is opened for each thread and CPU
 * @name: what perf calls it
 * @attr: what to open
 * @adopt_flags: VUNWIND_ADOPT_*
 * @is_default: nobody chose it, so another may stand in
 * @levels_chosen: its name says whether to sample the kernel
 * @system: for a tracepoint, the system that it belongs to
 * @format: for a tracepoint, the description of its fields
 * @probe: the probe that was made for it, or NULL
 * @fds: an int for each time that it was opened
 * @ids: a u64 for each of those
 */
struct vu_event {
	char *name;
	struct perf_event_attr attr;
	u32 adopt_flags;
	bool is_default;
	bool levels_chosen;
	char *system;
	char *format;
	struct tracefs_dynevent *probe;
	struct vu_buf fds;
	struct vu_buf ids;
};

/* One that takes no samples, but records mappings, names, forks and exits */
static inline bool vu_event_is_dummy(const struct vu_event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

#define VU_OFF_CPU_EVENT "offcpu-time"

int vu_event_parse(struct vu_event *event, const char *name);
int vu_pmu_parse(struct vu_event *event, char *spec);

int vu_events_init(struct vu_buf *events, struct vu_buf *off_cpu,
		   const struct vunwind_record_opts *opts, const struct vu_target *target);
int vu_events_init_mappings(struct vu_buf *events, const struct vu_target *target);
int vu_event_open(struct vu_event *event, int pid, int cpu, unsigned long flags);
void vu_events_free(struct vu_buf *events);

#endif /* VU_LIB_EVENT_H */
