/* SPDX-License-Identifier: GPL-2.0 */
/* A copy of a perf sample. */
#ifndef VU_SAMPLE_H
#define VU_SAMPLE_H

#include <linux/llist.h>

#include "arch/arch.h"
#include "base/pool.h"
#include "adopt.h"

#define VU_SAMPLE_WORDS 224

/**
 * struct vu_sample - a sample that waits for its user chain
 * @node: in vu_held::incoming
 * @link: in vu_held::list
 * @event: its event
 * @user: who pays for this object
 * @denied: its event may not redirect this thread
 * @in_user: it was taken in user mode
 * @user_ip: where the thread was in user mode
 * @user_sp: its stack pointer there, or 0 if that was not known yet
 * @switches: the thread's context switches so far
 * @regs: where it was taken
 * @sample_flags: which of the members below are set, as PERF_SAMPLE_*
 * @raw_size: the length of the raw data, which follows the kernel chain
 * @nr_kernel: the length of that chain with its context; with @words it is a
 *	struct perf_callchain_entry
 * @words: the kernel chain and the raw data
 */
struct vu_sample {
	union {
		struct llist_node node;
		struct list_head link;
	};
	struct vu_event *event;
	struct vu_user *user;
	bool denied;
	bool in_user;
	u64 user_ip;
	u64 user_sp;
	unsigned long switches;

	struct vu_arch_sampled regs;
	u64 sample_flags;
	/* private: as in struct perf_sample_data */
	u32 pid;
	u32 tid;
	u32 cpu;
	/* public: */
	u32 raw_size;
	/* private: likewise */
	u64 time;
	u64 stream_id;
	u64 period;
	u64 addr;
	u64 weight;
	u64 data_src;
	u64 txn;
	u64 cgroup;
	/* public: */
	u64 nr_kernel;
	u64 words[VU_SAMPLE_WORDS];
};

extern struct vu_pool vu_sample_pool;

void vu_sample_copy(struct vu_sample *s, struct vu_event *ev, struct perf_event *event,
		    struct perf_sample_data *data, struct pt_regs *regs);
bool vu_sample_copy_raw(struct vu_sample *s, const struct perf_sample_data *data);
bool vu_sample_output(struct vu_sample *s, struct perf_event *event,
		      struct perf_callchain_entry *chain, struct perf_raw_record *raw,
		      enum vunwind_verdict verdict);
void vu_sample_pass(struct vu_event *ev, struct perf_event *event, struct perf_sample_data *data,
		    struct pt_regs *regs);
void vu_sample_repair(struct perf_sample_data *data);

static inline unsigned long vu_context_switches(const struct task_struct *task)
{
	return READ_ONCE(task->nvcsw) + READ_ONCE(task->nivcsw);
}

#endif /* VU_SAMPLE_H */
