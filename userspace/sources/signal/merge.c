// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Let each moment of each thread be sampled once, by its agent or by a copy.
 *
 * The recorder's own event samples everything, so that no process can be missed.
 * Its samples are dropped while an agent has claimed the thread.  If that agent
 * falls silent, as in a long system call or with its signal blocked, the copies
 * are used until it speaks again.
 */
#include <search.h>

#include "asm/user.h"
#include "sources/signal/signal.h"

/* An agent's ring holds more ticks than this. */
#define SILENT_TICKS 16
/* With no event, nothing tells of a thread's end. */
#define MAX_THREADS 65536
#define MAX_MAPPINGS (1U << 20)

/**
 * struct thread - who samples a thread
 * @tid: the thread
 * @is_claimed: its agent does
 * @has_kernel: in the kernel too
 * @dropped: how many copies have been dropped since the agent's last sample
 * @owed: how many ticks before @copied_from it has yet to send
 * @copied_from: the time from which copies were last used
 * @copied_to: and until which
 * @comm: the name that its samples have had, if there is no event
 */
struct thread {
	pid_t tid;
	bool is_claimed;
	bool has_kernel;
	u32 dropped;
	u32 owed;
	u64 copied_from;
	u64 copied_to;
	char comm[VU_COMM_SIZE];
};

static int compare_tids(const void *left, const void *right)
{
	return vu_compare(*(const pid_t *)left, *(const pid_t *)right);
}

static struct thread *find(struct vu_signal_source *signal, pid_t tid)
{
	struct thread **node = tfind(&tid, &signal->threads, compare_tids);

	return node ? *node : NULL;
}

static void forget_all(struct vu_signal_source *signal)
{
	struct vu_processes *processes = &signal->copy.copied.processes;

	tdestroy(signal->threads, free);
	signal->threads = NULL;
	signal->nr_threads = 0;
	signal->nr_mappings = 0;
	if (signal->copy.source.is_eventless) {
		vu_processes_free(processes);
		*processes = (struct vu_processes){};
	}
}

static struct thread *get(struct vu_signal_source *signal, pid_t tid)
{
	struct thread *thread = find(signal, tid);

	if (thread)
		return thread;
	if (signal->nr_threads == MAX_THREADS)
		forget_all(signal);
	thread = calloc(1, sizeof(*thread));
	if (!thread)
		return NULL;
	thread->tid = tid;
	if (!tsearch(thread, &signal->threads, compare_tids)) {
		free(thread);
		return NULL;
	}
	signal->nr_threads++;
	return thread;
}

static void forget(struct vu_signal_source *signal, pid_t tid)
{
	struct thread *thread = find(signal, tid);

	if (!thread)
		return;
	tdelete(thread, &signal->threads, compare_tids);
	free(thread);
	signal->nr_threads--;
}

static bool is_in_agent(struct vu_signal_source *signal, const struct vu_copy *copy)
{
	const struct vu_copied_process *process =
		vu_processes_find(&signal->copy.copied.processes, copy->pid);
	const struct vu_code *code =
		process ? vu_code_at(process, vu_copy_regs(copy).regs[VU_IP]) : NULL;

	return code && !strcmp(code->map.name, signal->agent_path);
}

static bool is_wanted(struct vu_signal_source *signal, const struct vu_raw_sample *sample, u64 time)
{
	struct thread *thread = find(signal, sample->tid);

	/* One that has lost its stack is ending, and will take no signal. */
	if (!thread || !thread->is_claimed ||
	    (sample->copy.in_kernel && !sample->copy.size &&
	     vu_is_in_syscall(vu_copy_regs(&sample->copy).regs)))
		return true;
	if (sample->copy.in_kernel && !thread->has_kernel)
		return !is_in_agent(signal, &sample->copy);
	if (thread->dropped < SILENT_TICKS) {
		thread->dropped++;
		return false;
	}
	/* However long a walk takes, that is not the program's time. */
	if (is_in_agent(signal, &sample->copy))
		return false;
	if (thread->dropped == SILENT_TICKS) {
		thread->dropped++;
		thread->copied_from = time;
		thread->owed = SILENT_TICKS;
		signal->silent += SILENT_TICKS;
	}
	thread->copied_to = time;
	return true;
}

static void claim(struct thread *thread, enum vu_clock_kind kind, u64 time)
{
	thread->is_claimed = true;
	thread->has_kernel = kind == VU_CLOCK_ALL;
	thread->dropped = 0;
	if (thread->copied_to == UINT64_MAX)
		thread->copied_to = time;
}

static void take_sample(struct vu_signal_source *signal, struct vu_sampler *sampler,
			struct thread *thread, const struct vu_sample_message *sample)
{
	if (!vu_sample_is_sound(sample)) {
		signal->inbox.damaged = true;
		return;
	}
	/* Its claim may have found no room. */
	if (!thread->is_claimed && sample->taken > thread->copied_from)
		claim(thread, signal->inbox.terms.kind, sample->taken - 1);
	thread->dropped = 0;
	/* It sends all that it owes, which by its own clock may be a tick fewer. */
	signal->silent -= thread->owed;
	thread->owed = 0;
	if (sample->taken < thread->copied_from || sample->taken > thread->copied_to)
		vu_take_agent_sample(signal, sampler, sample, thread->comm);
	else if (sampler->texts)
		vu_texts_learn(sampler->texts, sample->header.pid,
			       sample->words + sample->nr_kernel + sample->nr_user,
			       sample->nr_logical);
}

static void take_message(struct vu_signal_source *signal, struct vu_sampler *sampler,
			 const struct vu_message *message)
{
	struct thread *thread;

	if (message->type == VU_MESSAGE_NOTICE) {
		vu_take_notice(signal, message);
		return;
	}
	if (signal->nr_mappings > MAX_MAPPINGS)
		forget_all(signal);
	thread = get(signal, message->tid);
	if (!thread)
		return;
	if (message->type == VU_MESSAGE_SAMPLE) {
		take_sample(signal, sampler, thread, (const void *)message);
	} else if (message->type == VU_MESSAGE_RELEASE) {
		thread->is_claimed = false;
		thread->owed = 0;
		thread->copied_from = message->time;
		thread->copied_to = UINT64_MAX;
	} else {
		claim(thread, message->detail, message->time);
	}
}

static void take_record(struct vu_signal_source *signal, struct vu_sampler *sampler,
			const struct vu_batch_item *item)
{
	const struct perf_event_header *header =
		vu_record_whole(item->records, item->offset, signal->copy.scratch);
	struct vu_raw_sample sample;

	if (vu_copy_parse(&signal->copy, sampler, header, &sample)) {
		if (is_wanted(signal, &sample, item->time))
			vu_copy_take_sample(&signal->copy, sampler, &sample);
		return;
	}
	if (header->type == PERF_RECORD_EXIT)
		forget(signal, ((const struct vu_task_record *)header)->tid);
	if (header->type == PERF_RECORD_COMM && (header->misc & PERF_RECORD_MISC_COMM_EXEC))
		forget(signal, ((const struct vu_task_record *)header)->pid);
	vu_copy_take_side_band(&signal->copy, sampler, header);
}

static int compare_messages(const void *left, const void *right)
{
	const struct vu_message *a = *(void *const *)left, *b = *(void *const *)right;

	return vu_compare(a->time, b->time) ?: vu_compare(a, b);
}

/* Pointers to the messages, oldest first */
static struct vu_buf sort_messages(const struct vu_buf *messages)
{
	const struct vu_message *message;
	struct vu_buf order = {};

	for (size_t pos = 0; pos < messages->size; pos += message->size) {
		message = messages->data + pos;
		vu_buf_add(&order, &message, sizeof(void *));
	}
	if (order.size)
		qsort(order.data, vu_buf_count(&order, void *), sizeof(void *), compare_messages);
	return order;
}

/* Take the batch and the messages by their times.  Return how many of those came before its end. */
static size_t merge(struct vu_signal_source *signal, struct vu_sampler *sampler,
		    struct vu_batch *batch, const struct vu_buf *order)
{
	const struct vu_message *const *messages = order->data;
	const size_t nr = vu_buf_count(order, void *);
	const struct vu_batch_item *item;
	size_t next = 0;

	vu_buf_for_each(item, &batch->items) {
		while (next < nr && messages[next]->time <= item->time)
			take_message(signal, sampler, messages[next++]);
		take_record(signal, sampler, item);
		vu_batch_release(batch, item, &sampler->rings);
	}
	return next;
}

/*
 * A message needs the mappings that came before it, and a copy the messages, or its agent would
 * seem silent.  The recorder can lose its CPU at any point, so it reads the messages on both sides
 * of the rings.  Those of the second reading that are newer than the batch wait for the next.
 */
void vu_signal_convert(struct vu_source *source, struct vu_sampler *sampler)
{
	struct vu_signal_source *signal = (struct vu_signal_source *)source;
	struct vu_buf *messages = &signal->messages, order, waiting = {};
	struct vu_batch batch;
	size_t early;

	vu_inbox_read(&signal->inbox, messages);
	early = messages->size;
	batch = vu_copy_collect(sampler);
	vu_inbox_read(&signal->inbox, messages);
	order = sort_messages(messages);
	for (size_t i = merge(signal, sampler, &batch, &order); i < vu_buf_count(&order, void *);
	     i++) {
		const struct vu_message *message = ((void **)order.data)[i];

		if ((const void *)message < messages->data + early)
			take_message(signal, sampler, message);
		else
			vu_buf_add(&waiting, message, message->size);
	}
	messages->size = 0;
	vu_buf_add(messages, waiting.data, waiting.size);
	vu_copy_end_batch(&signal->copy, sampler, &batch);
	vu_buf_free(&waiting);
	vu_buf_free(&order);
}
