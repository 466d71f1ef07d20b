/* SPDX-License-Identifier: GPL-2.0 */
/* Step 3. */
#ifndef VU_PREPARE_H
#define VU_PREPARE_H

#include "perf/emit.h"

struct vu_task;

/* It belongs to the holder of the claim. */
struct vu_preparation {
	struct callback_head work; /* runs step 3 */
	bool working; /* the thread is in that work or the guard; the overflow handler looks */
	bool wants_logical; /* the event of a sample that may have a walk takes logical frames */
	u64 keys_for; /* the id of that event if there is only one and it takes keys, or 0 */
	const struct vu_event *sponsor; /* the event of the last such sample; only ever compared */
};

void vu_prepare(struct callback_head *work);
bool vu_prepare_at_once(struct vu_task *t, const struct vu_event *ev);
void vu_finish_at_once(struct vu_task *t);
int vu_decide(struct vu_task *t, u32 depth, unsigned int max_ms);
void vu_begin_work(struct vu_task *t);
void vu_advance(struct vu_task *t);
void vu_give_slot_back(struct vu_task *t);
void vu_walk_drop(struct vu_task *t);

#endif /* VU_PREPARE_H */
