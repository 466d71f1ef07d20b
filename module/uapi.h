/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The interface of /dev/vunwind.
 *
 * Every structure starts with its size and grows only at its end.  The module
 * accepts a longer one than it knows if the rest is zero, and fails with E2BIG
 * otherwise.  The ioctl numbers do not encode the size.
 */
#ifndef VUNWIND_UAPI_H
#define VUNWIND_UAPI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#include "verdict.h"

#define VUNWIND_DEVICE "/dev/vunwind"

/* Goes up when something is added. */
#define VUNWIND_UAPI_VERSION 1

/*
 * A chain that is not complete ends in PERF_CONTEXT_KERNEL and a marker: the
 * address of a module symbol that names the verdict, or this fixed address,
 * which lies in a hole of the kernel's address space.  Events that may not see
 * kernel addresses always get the fixed one.
 */
#define VUNWIND_MARKER_SIZE 16
#define VUNWIND_MARKER(verdict) (0xffffffff00000000ULL + (__u64)(verdict)*VUNWIND_MARKER_SIZE)

#define VUNWIND_ADOPT_FIXED_MARKERS (1U << 0)

/**
 * struct vunwind_adopt - give a perf event complete user call chains
 * @size: the size of this structure
 * @flags: VUNWIND_ADOPT_*
 * @fd: the event, which samples PERF_SAMPLE_CALLCHAIN
 * @max_frames: the most user frames, up to VUNWIND_MAX_FRAMES; 0 to keep the
 *	whole chain within the event's own sample_max_stack
 *
 * The event and all that inherit from it stay adopted until it is closed.
 *
 * Errors: EBADF, @fd is not a perf event; EINVAL, it has no user call chains
 * or a field is out of range; EOPNOTSUPP, its samples cannot be deferred;
 * EBUSY, it is adopted already or has a BPF program; EPERM, the caller could
 * not ptrace its task; ESRCH, the task is gone; EIO, the module's self-test
 * has not passed.
 */
struct vunwind_adopt {
	__u32 size;
	__u32 flags;
	__s32 fd;
	__u32 max_frames;
};

/* docs/counters.rst explains each.  New ones go at the end. */
/* clang-format off */
#define VUNWIND_COUNTERS(X)			\
	X(TAKEN, taken)				\
	X(DELIVERED, delivered)			\
	X(LOST_RING, lost_ring)			\
	X(LOST_CLOSED, lost_closed)		\
	X(LOST_CPU, lost_cpu)			\
	X(LOST_OWN, lost_own)			\
	X(UNTOUCHED, untouched)			\
	X(RETIMED, retimed)			\
	X(WALKS, walks)				\
	X(SUSPENDED, suspended)			\
	X(WALK_NS, walk_ns)

#define VUNWIND_COUNTER_ENUM(NAME, name) VUNWIND_COUNT_##NAME,

enum vunwind_counter {
	VUNWIND_COUNTERS(VUNWIND_COUNTER_ENUM)
	VUNWIND_COUNTER_LIMIT = 32,
};

/* clang-format on */

/**
 * struct vunwind_stats - what became of the events adopted through this file
 * @size: the size of this structure
 * @version: receives VUNWIND_UAPI_VERSION
 * @count: receives the counters, by enum vunwind_counter
 * @verdicts: receives the delivered samples, by enum vunwind_verdict
 */
struct vunwind_stats {
	__u32 size;
	__u32 version;
	__u64 count[VUNWIND_COUNTER_LIMIT];
	__u64 verdicts[VUNWIND_VERDICT_LIMIT];
};

#define VUNWIND_IOC_TYPE 0xba

#define VUNWIND_IOC_ADOPT _IO(VUNWIND_IOC_TYPE, 0x80) /* struct vunwind_adopt */
#define VUNWIND_IOC_STATS _IO(VUNWIND_IOC_TYPE, 0x81) /* struct vunwind_stats */
/*
 * Deliver the samples that threads still hold for this file's events.  Those
 * of sleeping threads go without their stacks.  Disable the events first.
 * Samples of an event that is not bound to a CPU wait for their thread.
 */
#define VUNWIND_IOC_DRAIN _IO(VUNWIND_IOC_TYPE, 0x82)

#endif /* VUNWIND_UAPI_H */
