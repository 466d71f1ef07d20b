/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * libvunwind: complete call stacks for perf events.  See docs/library.rst.
 *
 * A function that fails returns a negative errno and leaves one line for
 * vunwind_error().  Structures start with their size and grow only at the end;
 * a member that is zero has its default.  Use an object from one thread at a
 * time.
 */
#ifndef VUNWIND_H
#define VUNWIND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "vunwind/uapi.h"

#ifdef __cplusplus
extern "C" {
#endif

#define VUNWIND_API __attribute__((visibility("default")))

VUNWIND_API const char *vunwind_version(void);

/**
 * vunwind_error() - explain this thread's last failure
 *
 * Return: the cause and, where there is one, the remedy.  Names in it are not
 * escaped.  It is valid until the thread next calls the library.
 */
VUNWIND_API const char *vunwind_error(void);

/**
 * vunwind_set_warn() - hear of trouble that does not make a call fail
 * @warn: gets each message, perhaps on a thread of the library's; or NULL
 */
VUNWIND_API void vunwind_set_warn(void (*warn)(const char *message));

/**
 * vunwind_verdict_name() - name a verdict
 * @verdict: an enum vunwind_verdict
 *
 * Return: "complete", "guessed", the reason for a truncation, or NULL.
 */
VUNWIND_API const char *vunwind_verdict_name(unsigned int verdict);

/* A connection to the module, with counters of its own */
struct vunwind;

VUNWIND_API int vunwind_open(struct vunwind **vu);
VUNWIND_API void vunwind_close(struct vunwind *vu);

/**
 * struct vunwind_adopt_opts - how to adopt an event
 * @size: the size of this structure
 * @flags: VUNWIND_ADOPT_*
 * @max_frames: the most user frames; by default the event's own limit holds
 */
struct vunwind_adopt_opts {
	size_t size;
	uint32_t flags;
	uint32_t max_frames;
};

/**
 * vunwind_adopt() - give the caller's perf event complete user call chains
 * @vu: the connection
 * @perf_fd: an event that samples PERF_SAMPLE_CALLCHAIN
 * @opts: options, or NULL
 *
 * Return: 0, or one of the errors of struct vunwind_adopt.
 */
VUNWIND_API int vunwind_adopt(struct vunwind *vu, int perf_fd,
			      const struct vunwind_adopt_opts *opts);

/* Deliver the samples that threads still hold.  Disable the events first. */
VUNWIND_API int vunwind_drain(struct vunwind *vu);

/* Count what became of the adopted events' samples.  Set @stats->size first. */
VUNWIND_API int vunwind_get_stats(struct vunwind *vu, struct vunwind_stats *stats);

#define VUNWIND_DEFAULT_FREQUENCY 999
#define VUNWIND_DEFAULT_FRAMES 1024

/**
 * struct vunwind_record_opts - what to record, and where
 * @size: the size of this structure
 * @path: the perf.data file to write
 * @events: lists of events in perf's syntax, then NULL; by default cycles, or
 *	cpu-clock where there is no PMU
 * @frequency: samples a second
 * @period: or else, events a sample
 * @pids: processes to follow, with the threads and children that they start
 * @nr_pids: their number
 * @tids: single threads to follow
 * @nr_tids: their number
 * @cpus: sample only on these, such as "0,2-3"
 * @cgroup: sample only this cgroup, named from the root of its hierarchy
 * @clock: the clock of the timestamps, such as "monotonic"; by default perf's
 * @command_line: what to put in the file's header, then NULL
 * @max_frames: the most user frames in a chain
 * @ring_pages: the size of each CPU's ring, a power of two
 * @on_exec: if not 0, @pids are about to call exec; begin when they do
 *
 * With no @pids and no @tids, every task is recorded.
 */
struct vunwind_record_opts {
	size_t size;
	const char *path;
	const char *const *events;
	uint64_t frequency;
	uint64_t period;
	const pid_t *pids;
	size_t nr_pids;
	const pid_t *tids;
	size_t nr_tids;
	const char *cpus;
	const char *cgroup;
	const char *clock;
	const char *const *command_line;
	uint32_t max_frames;
	uint32_t ring_pages;
	uint64_t on_exec;
};

/**
 * struct vunwind_summary - what a recording came to
 * @size: the size of this structure
 * @samples: the samples in the file
 * @bytes: the size of the file
 * @lost: records that found their ring full, and samples that found no ring
 * @throttles: how often the kernel stopped an event for coming too fast
 * @cpu_ns: the CPU time that was watched
 * @stats: the module's counters
 */
struct vunwind_summary {
	size_t size;
	uint64_t samples;
	uint64_t bytes;
	uint64_t lost;
	uint64_t throttles;
	uint64_t cpu_ns;
	struct vunwind_stats stats;
};

struct vunwind_recorder;

/**
 * vunwind_recorder_open() - open and adopt the events, which stay disabled
 * @rec: receives the recorder
 * @opts: what to record; not used after the call
 *
 * Return: 0 or a negative errno.
 */
VUNWIND_API int vunwind_recorder_open(struct vunwind_recorder **rec,
				      const struct vunwind_record_opts *opts);

/* Enable the events, and describe the processes that already run. */
VUNWIND_API int vunwind_recorder_start(struct vunwind_recorder *rec);

/* A descriptor that polls readable when vunwind_recorder_read() is due. */
VUNWIND_API int vunwind_recorder_fd(const struct vunwind_recorder *rec);

/**
 * vunwind_recorder_read() - move what has been sampled to the file
 * @rec: the recorder
 *
 * The first call gives the file its name, and keeps an older one as FILE.old.
 * After each call, even one that fails, the file can be read.
 *
 * Return: 1; 0 once all tasks that were followed have ended; or a negative errno.
 */
VUNWIND_API int vunwind_recorder_read(struct vunwind_recorder *rec);

/**
 * vunwind_recorder_finish() - stop, and complete the file
 * @rec: the recorder, which can only be closed afterwards
 * @summary: with its size set; filled in even on failure
 *
 * Return: 0, or a negative errno if the file lacks something, now or from an
 * earlier failure.
 */
VUNWIND_API int vunwind_recorder_finish(struct vunwind_recorder *rec,
					struct vunwind_summary *summary);

/* Free a recorder.  One that was neither read nor finished leaves no file. */
VUNWIND_API void vunwind_recorder_close(struct vunwind_recorder *rec);

#ifdef __cplusplus
}
#endif

#endif /* VUNWIND_H */
