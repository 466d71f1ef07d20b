/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The image sends each name once for a token.  So a token has to change unless all that
 * was made with it has gone to one ring, in order.  It stands for one thread, one event,
 * and a run of walks whose results all arrived.  It also changes with time, so that a
 * reader need not keep names for ever.
 */
#ifndef VU_NAMES_H
#define VU_NAMES_H

#include <linux/hash.h>
#include <linux/jiffies.h>
#include <linux/sched.h>
#include <linux/timekeeping.h>

#define VU_NAMES_LIFETIME (4 * HZ)

/* It belongs to the holder of the thread's claim. */
struct vu_sent_names {
	u64 event; /* the id of the only event that may have the last walk's names, or 0 */
	u64 serial; /* changes with each walk whose result has not arrived */
	bool arrived; /* the last walk's has */
	bool in_use; /* some walk has had logical frames; other threads pay nothing for keys */
};

/* Begin a walk, which is for the event with this id alone unless that is 0. */
static inline u64 vu_names_token(struct vu_sent_names *names, u64 event)
{
	u64 token;

	names->event = names->in_use ? event : 0;
	if (!names->event)
		return 0;
	/* A thread whose state has been dropped must not come back to an old token. */
	if (unlikely(!names->serial))
		names->serial = (ktime_get_mono_fast_ns() * GOLDEN_RATIO_64) ^ current->pid;
	names->serial += !names->arrived;
	names->arrived = false;
	token = (names->serial * GOLDEN_RATIO_64 + event) * GOLDEN_RATIO_64;
	return (token ^ token >> 32) + jiffies / VU_NAMES_LIFETIME;
}

/* A sample has had the walk's logical frames. */
static inline void vu_names_sent(struct vu_sent_names *names, bool arrived)
{
	names->in_use = true;
	names->arrived |= names->event && arrived;
}

/* The walk that was begun will not run, so it has sent nothing that could be lost. */
static inline void vu_names_unused(struct vu_sent_names *names)
{
	names->arrived |= !!names->event;
}

#endif /* VU_NAMES_H */
