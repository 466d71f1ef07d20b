// SPDX-License-Identifier: GPL-2.0
/* Step 7: join a sample to its user chain, and send it where it may be written. */
#include <linux/slab.h>
#include <linux/smp.h>

#include "emit.h"
#include "tracepoint.h"

/*
 * perf sorts records by time, but only among those that it has read lately.  A
 * sample that was held for longer than this, or across a context switch, is
 * given the present time.
 */
#define MAX_DELAY_NS NSEC_PER_MSEC

/* PERF_CONTEXT_USER, then PERF_CONTEXT_KERNEL and the marker */
#define EXTRA_WORDS 3
/* A longer result is not written with interrupts off. */
#define MAX_WORDS_AT_ONCE 512
/* No record has room for more. */
#define CHAIN_WORDS (U16_MAX / sizeof(u64))
/* More than all the fields of fixed size that an adopted event can ask for */
#define FIXED_RECORD_BYTES 160

static_assert(1 + PERF_MAX_STACK_DEPTH + 1 + EXTRA_WORDS <= VU_SAMPLE_WORDS);
static_assert(offsetof(struct vu_sample, words) - offsetof(struct vu_sample, nr_kernel) ==
	      offsetof(struct perf_callchain_entry, ip));

/* For task context with preemption off, and the image's trap */
static DEFINE_PER_CPU(struct perf_callchain_entry *, chain_buffer);

/* Call vu_emit_destroy() even if this fails. */
int vu_emit_create(void)
{
	struct perf_callchain_entry *chain;
	int cpu;

	for_each_possible_cpu(cpu) {
		chain = kvmalloc_node(struct_size(chain, ip, CHAIN_WORDS), GFP_KERNEL,
				      cpu_to_node(cpu));
		if (!chain)
			return -ENOMEM;
		per_cpu(chain_buffer, cpu) = chain;
	}
	return 0;
}

void vu_emit_destroy(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		kvfree(per_cpu(chain_buffer, cpu));
		per_cpu(chain_buffer, cpu) = NULL;
	}
}

/* End a chain whose @nr user frames are in place; with none, the sampled ip stands in. */
static __always_inline void close_chain(struct perf_callchain_entry *chain,
					const struct vu_sample *s, u32 nr,
					enum vunwind_verdict verdict)
{
	u64 *out = chain->ip + s->nr_kernel;

	*out++ = PERF_CONTEXT_USER;
	if (nr)
		out += nr;
	else if (s->user_ip < TASK_SIZE_MAX)
		*out++ = s->user_ip;
	if (verdict != VUNWIND_COMPLETE) {
		*out++ = PERF_CONTEXT_KERNEL;
		*out++ = vu_marker(verdict, s->event->flags & VUNWIND_ADOPT_FIXED_MARKERS);
	}
	chain->nr = out - chain->ip;
}

/**
 * vu_emit_now() - write a sample that gets no walk, from the overflow handler
 * @s: a copy of the sample, which is used up
 * @event: the parent event
 * @data: the original, for its raw data
 * @verdict: why it gets no walk
 */
void vu_emit_now(struct vu_sample *s, struct perf_event *event, struct perf_sample_data *data,
		 enum vunwind_verdict verdict)
{
	struct perf_callchain_entry *chain = (void *)s + offsetof(struct vu_sample, nr_kernel);
	bool has_raw = data->sample_flags & event->attr.sample_type & PERF_SAMPLE_RAW;

	close_chain(chain, s, 0, verdict);
	vu_sample_output(s, event, chain, has_raw ? data->raw : NULL, verdict);
}

struct delivery {
	struct vu_sample *sample;
	struct perf_callchain_entry *chain;
	enum vunwind_verdict verdict;
	bool late;
	bool done;
	bool arrived;
};

static __always_inline void deliver_here(struct delivery *d)
{
	struct vu_sample *s = d->sample;
	struct perf_event *event = s->event->perf;
	struct perf_raw_record raw = {
		.frag = { .data = s->words + s->nr_kernel, .size = s->raw_size },
	};
	u64 now = event->clock();

	/* perf would take it for a sample of the guest that this interrupt stopped. */
	if (current->flags & PF_VCPU)
		return;

	d->late |= (s64)(now - s->time) > MAX_DELAY_NS;
	if (d->late && !(s->event->flags & VUNWIND_ADOPT_KEEP_TIME)) {
		s->time = now;
		vu_count(s->event->consumer, VUNWIND_COUNT_RETIMED);
	}
	d->arrived = vu_sample_output(s, event, d->chain, s->raw_size ? &raw : NULL, d->verdict);
	d->done = true;
}

static void deliver(void *d)
{
	deliver_here(d);
}

/* A ring has one writer: its event's CPU, or else its event's task. */
static bool may_write_here(const struct vu_event *ev, const struct task_struct *task)
{
	return ev->cpu < 0 ? task == current : ev->cpu == smp_processor_id();
}

static bool is_late(const struct vu_sample *s, const struct task_struct *task)
{
	return s->switches != vu_context_switches(task) || s->event->kind == VU_EVENT_SWITCH;
}

static void send(const struct task_struct *task, struct delivery *d)
{
	struct vu_event *ev = d->sample->event;

	d->done = false;
	d->arrived = false;
	d->late |= is_late(d->sample, task);

	raw_spin_lock(&ev->lock);
	if (!ev->perf) {
		vu_count(ev->consumer, VUNWIND_COUNT_LOST_CLOSED);
	} else {
		if (may_write_here(ev, task))
			deliver(d);
		else if (ev->cpu >= 0)
			smp_call_function_single(ev->cpu, deliver, d, true);
		if (!d->done)
			vu_count(ev->consumer, VUNWIND_COUNT_LOST_CPU);
	}
	raw_spin_unlock(&ev->lock);
}

static u32 kernel_frames(const struct vu_sample *s)
{
	return s->nr_kernel ? s->nr_kernel - 1 : 0;
}

/* How many words does the record of @s have left for its user frames, of both kinds? */
static u32 free_words(const struct vu_sample *s)
{
	u32 words = (U16_MAX - FIXED_RECORD_BYTES - s->raw_size) / sizeof(u64);

	return words - s->nr_kernel - EXTRA_WORDS;
}

/* How many user frames may @s have, by its event's limits and the record's? */
static u32 room_for(const struct vu_sample *s)
{
	const struct vu_event *ev = s->event;

	return max(min3(ev->max_user, ev->max_total - kernel_frames(s), free_words(s)), 1U);
}

/* How many of its frames does the result in @slot have for @room?  Corrects the verdict. */
static __always_inline u32 count_frames(const struct vu_slot_ref *slot, u32 room, int *verdict)
{
	u32 nr = READ_ONCE(slot->request->nr);

	if (nr > slot->max_frames || (!nr && *verdict < VUNWIND_FIRST_SKIP)) {
		*verdict = VUNWIND_TRUNCATED_BAD_RESULT;
		return 0;
	}
	if (nr <= room)
		return nr;
	*verdict = VUNWIND_TRUNCATED_DEPTH;
	return room;
}

/* Copy those, and return @nr; or 0 if they are no user addresses. */
static __always_inline u32 read_frames(const struct vu_slot_ref *slot, u64 *frames, u32 nr,
				       int *verdict)
{
	if (vu_slot_read(slot, frames, nr))
		return nr;
	*verdict = VUNWIND_TRUNCATED_BAD_RESULT;
	return 0;
}

/* Copy the frames of current's finished round; return how many, and correct the verdict. */
u32 vu_fetch_frames(const struct vu_round *round, u64 *frames, u32 room, int *verdict)
{
	const struct vu_slot_ref *slot = &round->slot;
	u32 nr = 0;

	if (*verdict == VU_READ_SHADOW_STACK)
		*verdict = vu_arch_shadow_walk(&round->origin.regs, frames, room, &nr);
	else if (slot->nr >= 0)
		nr = read_frames(slot, frames, count_frames(slot, room, verdict), verdict);
	return nr;
}

/* A sample that came during the walk may be for a ring that has not had the keys. */
static bool lacks_names(const struct vu_round *round, const struct vu_sample *s)
{
	return unlikely(round->names.event) && round->names.event != s->event->id &&
	       round->slot.nr >= 0 && (s->event->flags & VUNWIND_ADOPT_LOGICAL) && !s->denied;
}

/* How many words of logical frames go with the @nr frames of @s?  Corrects the verdict. */
static __always_inline u32 count_logical(const struct vu_round *round, const struct vu_sample *s,
					 u32 nr, int *verdict)
{
	u32 words = nr ? READ_ONCE(round->slot.request->logical) : 0;
	bool lost = words & VU_LOGICAL_LOST;

	if (likely(!words) || !(s->event->flags & VUNWIND_ADOPT_LOGICAL))
		return 0;
	words &= ~VU_LOGICAL_LOST;
	if (words > VUNWIND_LOGICAL_MAX_WORDS || nr + 1 + words > free_words(s) ||
	    lacks_names(round, s)) {
		words = 0;
		lost = true;
	}
	if (lost && *verdict <= VUNWIND_GUESSED)
		*verdict = VUNWIND_TRUNCATED_INTERPRETER;
	return words;
}

/* They go first, where no word of the process's can be mistaken for their count. */
static struct perf_callchain_entry *prepend_logical(const struct vu_slot_ref *slot,
						    struct perf_callchain_entry *rest, u32 words)
{
	struct perf_callchain_entry *chain = (void *)rest - (1 + words) * sizeof(u64);

	chain->nr = 1 + words + rest->nr;
	chain->ip[0] = VUNWIND_LOGICAL_PREFIX + words;
	vu_slot_read_logical(slot, chain->ip + 1, words);
	return chain;
}

/*
 * Make the chain of @d->sample in this CPU's buffer.  With no @round, it gets no stack.
 * Return true if it has logical frames.
 */
static __always_inline bool make_chain(struct delivery *d, int verdict,
				       const struct vu_round *round, bool may_trace)
{
	const bool has_slot = round && round->slot.nr >= 0 && verdict != VU_READ_SHADOW_STACK;
	const struct vu_sample *s = d->sample;
	struct perf_callchain_entry *chain = __this_cpu_read(chain_buffer);
	u32 nr = has_slot ? count_frames(&round->slot, room_for(s), &verdict) : 0, logical = 0;
	int native = verdict;
	u64 *frames;

	if (has_slot)
		logical = count_logical(round, s, nr, &verdict);
	if (unlikely(logical))
		chain = (void *)chain + (1 + logical) * sizeof(u64);
	for (u32 i = 0; i < s->nr_kernel; i++)
		chain->ip[i] = s->words[i];
	frames = chain->ip + s->nr_kernel + 1;
	if (has_slot)
		nr = read_frames(&round->slot, frames, nr, &native);
	else if (round)
		nr = vu_fetch_frames(round, frames, room_for(s), &native);
	if (round && may_trace)
		vu_trace_chain(&round->slot, s, frames, nr, native);
	if (!has_slot || !nr) {
		verdict = native;
		logical = 0;
	}

	/* perf shows no more frames than the event's limit, and the marker is one. */
	if (verdict != VUNWIND_COMPLETE && nr > 1 && kernel_frames(s) + nr >= s->event->max_total) {
		verdict = VUNWIND_TRUNCATED_DEPTH;
		nr--;
	}
	close_chain(chain, s, nr, verdict);
	d->chain = unlikely(logical) ? prepend_logical(&round->slot, chain, logical) : chain;
	d->verdict = verdict;
	return logical;
}

static void emit(const struct task_struct *task, struct delivery *d, int verdict,
		 struct vu_round *round)
{
	bool has_logical;

	preempt_disable();
	has_logical = make_chain(d, verdict, round, true);
	send(task, d);
	if (round && unlikely(has_logical))
		vu_names_sent(&round->names, d->arrived);
	preempt_enable();
}

/* Does @origin describe the user context in which @s was taken? */
static __always_inline bool serves(const struct vu_origin *origin, const struct vu_sample *s)
{
	bool same_sp = s->user_sp == origin->key_sp, same_ip = s->user_ip == origin->key_ip;

	/* As in settle_origin(), the present registers serve a change that was half made. */
	if (origin->kind == VU_ORIGIN_LAST && !s->in_user)
		return !s->user_sp || same_sp || same_ip;
	return !s->user_sp || (same_sp && same_ip);
}

/* A sample that came after the request was made may want more than the walk was asked for. */
static bool wants_more(const struct vu_round *round, const struct vu_sample *s)
{
	return round->slot.nr >= 0 && !s->denied &&
	       (s->event->max_user > round->slot.max_frames ||
		(!round->has_logical && (s->event->flags & VUNWIND_ADOPT_LOGICAL)));
}

static __always_inline bool is_done_by(const struct vu_round *round, const struct vu_sample *s)
{
	return serves(&round->origin, s) && !wants_more(round, s) && !lacks_names(round, s);
}

/**
 * vu_emit_round() - write the samples that a round has served
 * @held: current's samples
 * @round: the round
 * @verdict: the round's verdict, or VU_READ_SHADOW_STACK
 * @done: receives the samples, for vu_put_samples()
 *
 * Context: task work.
 */
void vu_emit_round(struct vu_held *held, struct vu_round *round, int verdict,
		   struct list_head *done)
{
	struct delivery d = { .late = false };
	struct vu_sample *s;

	raw_spin_lock(&held->lock);
	vu_held_collect(held);
	/* What is left gets a round of its own. */
	list_for_each_entry(s, &held->list, link)
		if (round->origin.kind != VU_ORIGIN_LAST && !is_done_by(round, s))
			break;
	list_cut_before(done, &held->list, &s->link);
	raw_spin_unlock(&held->lock);

	list_for_each_entry(s, done, link) {
		d.sample = s;
		/* A sample that came during the walk has not been reviewed yet. */
		if (s->denied || (current->mm && !vu_may_redirect(&s->event->rights)))
			emit(held->task, &d, VUNWIND_TRUNCATED_PERMISSION, NULL);
		else if (!serves(&round->origin, s))
			emit(held->task, &d, VUNWIND_TRUNCATED_MOVED, NULL);
		else
			emit(held->task, &d, verdict, round);
	}
}

/* Current's only sample, if that can be written at once; or NULL */
static __always_inline struct vu_sample *only_sample(struct vu_held *held,
						     const struct vu_round *round)
{
	struct vu_sample *s;

	vu_held_collect(held);
	if (!list_is_singular(&held->list))
		return NULL;
	s = list_first_entry(&held->list, struct vu_sample, link);
	if (s->denied || !is_done_by(round, s) || !may_write_here(s->event, current))
		return NULL;
	return vu_may_redirect(&s->event->rights) ? s : NULL;
}

/* With interrupts off, a timer cannot tell that the time is ours.  A false count costs only that. */
static bool is_short(const struct vu_slot *result)
{
	const u64 logical = READ_ONCE(result->logical) & ~VU_LOGICAL_LOST;

	return logical + READ_ONCE(result->nr) <= MAX_WORDS_AT_ONCE;
}

/**
 * vu_emit_only() - do what vu_emit_round() would, if there is just one sample
 * @held: current's samples
 * @round: a round whose walk has ended, and that has its slot
 *
 * No lock is waited for.  Their other holders have interrupts on, and may be waiting
 * for this CPU to take one.
 *
 * Context: a trap from user mode, with interrupts off.
 * Return: the sample, for vu_put_sample(); or NULL if nothing has been done.
 */
struct vu_sample *vu_emit_only(struct vu_held *held, struct vu_round *round)
{
	struct delivery d = { .arrived = false };
	bool has_logical;

	/* The tracepoint's programs are promised task context. */
	if (trace_stack_enabled() || !is_short(round->slot.request) ||
	    !raw_spin_trylock(&held->lock))
		return NULL;
	d.sample = only_sample(held, round);
	if (!d.sample || !raw_spin_trylock(&d.sample->event->lock)) {
		raw_spin_unlock(&held->lock);
		return NULL;
	}
	INIT_LIST_HEAD(&held->list);
	raw_spin_unlock(&held->lock);

	has_logical = make_chain(&d, round->verdict, round, false);
	d.late = is_late(d.sample, current);
	if (likely(d.sample->event->perf))
		deliver_here(&d);
	else
		vu_count(d.sample->event->consumer, VUNWIND_COUNT_LOST_CLOSED);
	raw_spin_unlock(&d.sample->event->lock);
	if (unlikely(has_logical))
		vu_names_sent(&round->names, d.arrived);
	return d.sample;
}

void vu_put_samples(struct vu_held *held, struct list_head *samples)
{
	struct vu_sample *s, *next;

	list_for_each_entry_safe(s, next, samples, link)
		vu_put_sample(held, s);
}

/**
 * vu_emit_unwalked() - write samples without their stacks, and free them
 * @held: their thread's
 * @samples: samples taken from there
 * @verdict: why
 *
 * Context: any task, with interrupts on.
 */
void vu_emit_unwalked(struct vu_held *held, struct list_head *samples, enum vunwind_verdict verdict)
{
	struct delivery d = { .late = false };

	list_for_each_entry(d.sample, samples, link)
		emit(held->task, &d, verdict, NULL);
	vu_put_samples(held, samples);
}
