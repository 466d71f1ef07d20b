// SPDX-License-Identifier: GPL-2.0
/*
 * Take a perf sample apart, and put it together again later.
 *
 * perf fills most fields in as it writes the record, from current and from the
 * clock.  So they are all noted at the time of the sample and marked as given.
 */
#include <linux/cgroup.h>

#include "sample.h"

struct vu_pool vu_sample_pool = {
	.name = "vunwind_sample",
	.size = sizeof(struct vu_sample),
	.depth = 32,
};

#define FROM_PMU                                                             \
	(PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC | \
	 PERF_SAMPLE_TRANSACTION)

static_assert(1 + PERF_MAX_STACK_DEPTH + VU_UNWIND_SLACK <= VU_SAMPLE_WORDS);

static void copy_kernel_chain(struct vu_sample *s, const struct perf_sample_data *data,
			      struct pt_regs *regs)
{
	u64 *out = s->words, *end = out + 1 + s->event->max_kernel;
	u64 i;

	if (!s->event->max_kernel) {
		/* The event does not want one. */
	} else if (data->sample_flags & PERF_SAMPLE_CALLCHAIN) {
		/* PEBS and IBS have unwound already, from better registers than @regs. */
		for (i = 0; i < data->callchain->nr && out < end; i++) {
			if (data->callchain->ip[i] == PERF_CONTEXT_USER)
				break;
			*out++ = data->callchain->ip[i];
		}
	} else if (!user_mode(regs)) {
		*out++ = PERF_CONTEXT_KERNEL;
		out = vu_arch_unwind_kernel(out, end, regs);
	}
	s->nr_kernel = out - s->words;
}

static u64 current_cgroup_id(void)
{
#ifdef CONFIG_CGROUP_PERF
	return cgroup_id(task_css(current, perf_event_cgrp_id)->cgroup);
#else
	return 0;
#endif
}

/**
 * vu_sample_copy() - note everything about a sample but its raw data
 * @s: where to
 * @ev: the adopted event
 * @event: the event that overflowed
 * @data: as given to the overflow handler
 * @regs: likewise
 *
 * Context: the overflow handler, under RCU.
 */
void vu_sample_copy(struct vu_sample *s, struct vu_event *ev, struct perf_event *event,
		    struct perf_sample_data *data, struct pt_regs *regs)
{
	u64 type = event->attr.sample_type, given = data->sample_flags;
	struct pid_namespace *ns = (event->parent ?: event)->ns;

	s->event = ev;
	s->denied = false;
	s->raw_size = 0;
	s->switches = vu_context_switches(current);
	s->in_user = user_mode(regs);
	vu_arch_copy_sampled(&s->regs, regs);
	s->pid = pid_nr_ns(task_tgid(current), ns);
	s->tid = pid_nr_ns(task_pid(current), ns);
	if (!s->tid && !pid_alive(current)) {
		s->pid = -1;
		s->tid = -1;
	}
	s->cpu = smp_processor_id();
	s->time = given & PERF_SAMPLE_TIME ? data->time : event->clock();
	s->stream_id = event->id;
	s->period = data->period;
	s->sample_flags = given & type & FROM_PMU;
	if (s->sample_flags) {
		s->addr = data->addr;
		s->weight = data->weight.full;
		s->data_src = data->data_src.val;
		s->txn = data->txn;
	}
	if (type & PERF_SAMPLE_CGROUP)
		s->cgroup = current_cgroup_id();
	copy_kernel_chain(s, data, regs);
}

/* Copy the raw data, if there is any.  False if it does not fit. */
bool vu_sample_copy_raw(struct vu_sample *s, const struct perf_sample_data *data)
{
	size_t room = (VU_SAMPLE_WORDS - s->nr_kernel) * sizeof(u64);
	const struct perf_raw_frag *frag;

	if (!(data->sample_flags & s->event->perf->attr.sample_type & PERF_SAMPLE_RAW) ||
	    !data->raw)
		return true;
	frag = &data->raw->frag;
	if (!perf_raw_frag_last(frag) || frag->copy || frag->size > room)
		return false;
	memcpy(s->words + s->nr_kernel, frag->data, frag->size);
	s->raw_size = frag->size;
	return true;
}

struct output {
	struct perf_sample_data data;
	const struct vu_sample *sample;
};

/* The innermost vu_sample_output() on this CPU */
static DEFINE_PER_CPU(struct output *, in_progress);

static void set_identity(struct perf_sample_data *data, const struct vu_sample *s)
{
	data->tid_entry.pid = s->pid;
	data->tid_entry.tid = s->tid;
	data->time = s->time;
	data->stream_id = s->stream_id;
	data->cpu_entry.cpu = s->cpu;
	data->cpu_entry.reserved = 0;
}

/**
 * vu_sample_repair() - undo what a pending PERF_RECORD_LOST does to a sample
 * @data: what perf is about to take a record's trailing ids from
 *
 * perf writes the LOST record just before the sample, and borrows the sample's
 * data to hold the present time and current's ids, which are a stranger's if
 * the sample was sent to another CPU.
 *
 * Context: the hook on perf_event__output_id_sample().
 */
void vu_sample_repair(struct perf_sample_data *data)
{
	struct output *out = this_cpu_read(in_progress);

	if (out && data == &out->data)
		set_identity(data, out->sample);
}

static void set_raw(struct perf_sample_data *data, struct perf_raw_record *raw)
{
	struct perf_raw_frag *frag = &raw->frag;
	u32 size = frag->size;

	while (!perf_raw_frag_last(frag)) {
		frag = frag->next;
		size += frag->size;
	}
	/* The length is written first, and the whole is padded to eight bytes. */
	raw->size = round_up(size + sizeof(u32), sizeof(u64)) - sizeof(u32);
	frag->pad = raw->size - size;
	data->raw = raw;
	data->sample_flags |= PERF_SAMPLE_RAW;
	vu_sample_grow(data, raw->size + sizeof(u32));
}

/* As for a sample of a kernel thread */
static void leave_regs_out(struct perf_sample_data *data)
{
	data->regs_user = (struct perf_regs){ .abi = PERF_SAMPLE_REGS_ABI_NONE };
	data->sample_flags |= PERF_SAMPLE_REGS_USER;
	vu_sample_grow(data, sizeof(u64));
}

/* Call the original handler, and count the sample under @counter and return true if it arrives. */
static __always_inline bool pass(struct vu_event *ev, struct perf_event *event,
				 struct perf_sample_data *data, struct pt_regs *regs,
				 unsigned int counter)
{
	struct perf_event *parent = event->parent ?: event;
	s64 lost = atomic64_read(&parent->lost_samples);

	if (!(ev->flags & VUNWIND_ADOPT_NO_OUTPUT)) {
		ev->original.overflow(event, data, regs);
		if (atomic64_read(&parent->lost_samples) != lost || !READ_ONCE(parent->rb)) {
			vu_count(ev->consumer, VUNWIND_COUNT_LOST_RING);
			return false;
		}
	}
	vu_count(ev->consumer, VUNWIND_COUNT_DELIVERED);
	vu_count(ev->consumer, counter);
	return true;
}

/* Give a sample that is not ours to the original handler, as it is. */
void vu_sample_pass(struct vu_event *ev, struct perf_event *event, struct perf_sample_data *data,
		    struct pt_regs *regs)
{
	pass(ev, event, data, regs, VUNWIND_COUNT_UNTOUCHED);
}

/**
 * vu_sample_output() - write a sample to its ring, and count it
 * @s: the sample
 * @event: the parent event, kept alive by the caller
 * @chain: its whole call chain
 * @raw: its raw data, or NULL
 * @verdict: the verdict on @chain
 *
 * Context: any with preemption off, on a CPU or in a task that may write to
 * the ring.
 *
 * Return: true if it has arrived.
 */
bool vu_sample_output(struct vu_sample *s, struct perf_event *event,
		      struct perf_callchain_entry *chain, struct perf_raw_record *raw,
		      enum vunwind_verdict verdict)
{
	/* perf reads only those members of its data that the flags name. */
	struct output out __uninitialized, *outer = this_cpu_read(in_progress);
	struct perf_sample_data *data = &out.data;
	struct pt_regs regs;
	bool arrived;

	out.sample = s;
	perf_sample_data_init(data, 0, s->period);
	data->sample_flags |= s->sample_flags | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			      PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_STREAM_ID |
			      PERF_SAMPLE_CPU | PERF_SAMPLE_CGROUP | PERF_SAMPLE_CALLCHAIN;
	set_identity(data, s);
	data->id = event->id;
	if (unlikely(s->sample_flags)) {
		data->addr = s->addr;
		data->weight.full = s->weight;
		data->data_src.val = s->data_src;
		data->txn = s->txn;
	}
	data->cgroup = s->cgroup;
	data->callchain = chain;
	vu_sample_grow(data, (1 + chain->nr) * sizeof(u64));
	if (raw)
		set_raw(data, raw);
	if (VU_ARCH_NEEDLESS_REGS && (event->attr.sample_type & PERF_SAMPLE_REGS_USER))
		leave_regs_out(data);

	/* Events that would read any other register are not adopted. */
	vu_arch_copy_sampled(&regs, &s->regs);

	this_cpu_write(in_progress, &out);
	arrived = pass(s->event, event, data, &regs, VU_COUNT_VERDICT(verdict));
	this_cpu_write(in_progress, outer);
	return arrived;
}
