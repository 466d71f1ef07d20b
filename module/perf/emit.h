/* SPDX-License-Identifier: GPL-2.0 */
/* Step 7: chains go to rings, to the tracepoint and to watchers. */
#ifndef VU_EMIT_H
#define VU_EMIT_H

#include "arena/slot.h"
#include "hold.h"
#include "names.h"

/* In place of a verdict, while there is none */
#define VU_UNDECIDED (-1)
/* In place of a verdict that each sample gets from vu_arch_shadow_walk() */
#define VU_READ_SHADOW_STACK (-2)

/* One walk, for the samples that it serves.  It belongs to the holder of the thread's claim. */
struct vu_round {
	struct vu_origin origin;
	struct vu_slot_ref slot;
	struct vu_sent_names names;
	bool has_logical; /* the walk was asked for logical frames */
	int verdict; /* why the walk has ended or cannot run, or VU_UNDECIDED */
};

/* emit.c */
void vu_emit_now(struct vu_sample *s, struct perf_event *event, struct perf_sample_data *data,
		 enum vunwind_verdict verdict);
u32 vu_fetch_frames(const struct vu_round *round, u64 *frames, u32 room, int *verdict);
void vu_emit_round(struct vu_held *held, struct vu_round *round, int verdict,
		   struct list_head *done);
struct vu_sample *vu_emit_only(struct vu_held *held, struct vu_round *round);
void vu_emit_unwalked(struct vu_held *held, struct list_head *samples,
		      enum vunwind_verdict verdict);
void vu_put_samples(struct vu_held *held, struct list_head *samples);
int vu_emit_create(void);
void vu_emit_destroy(void);

/* Dispose of a sample that has left @held and has been counted. */
static inline void vu_put_sample(struct vu_held *held, struct vu_sample *s)
{
	atomic_dec_return_release(&s->event->nr_held);
	atomic_dec(&held->nr);
	if (cmpxchg(&held->spare, NULL, s))
		vu_pool_free(&vu_sample_pool, s, s->user);
}

/* marker.c and trace.c */
u64 vu_marker(enum vunwind_verdict verdict, bool fixed);
void vu_trace_chain(const struct vu_slot_ref *slot, const struct vu_sample *s, const u64 *frames,
		    u32 nr, enum vunwind_verdict verdict);

/* watch.c */
int vu_watch(const struct vunwind_watch *req);
void vu_watch_publish(const struct vu_round *round, int verdict);
void vu_watch_revoke(void);
extern unsigned long vu_nr_watches;

static inline bool vu_watches_exist(void)
{
	return READ_ONCE(vu_nr_watches);
}

#endif /* VU_EMIT_H */
