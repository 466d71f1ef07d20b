// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Each CPU's ring is read in turn, so a sample can come before the record of the
 * mapping that it is in.  Records wait for a round, and are taken in order of time.
 * Without memory a point is left out, and a report looks for its name in the file.
 */
#include <search.h>
#include <signal.h>

#include "perfdata/chain.h"
#include "perfdata/names.h"
#include "record/collector.h"
#include "symbols/address_space.h"

/* For a round that cannot end */
#define MAX_ROUND_SIZE (64UL << 20)

/* @offset is in the records of @round. */
struct waiting {
	u64 time;
	u64 round;
	size_t offset;
};

static size_t chain_offset(const struct vu_collector *c, const struct perf_event_header *header)
{
	return vu_chain_offset(c->layout, *(const u64 *)(header + 1));
}

static u64 word_at(const struct perf_event_header *header, size_t offset)
{
	return *(const u64 *)((const void *)header + offset);
}

/* A runtime's files are looked for at once, while its process is there. */
static void note_generator(struct vu_collector *c, const struct vu_mmap2_record *record)
{
	const struct vu_mapping map = vu_mapping_of_record(record);

	if (vu_is_jitdump(map.name))
		vu_generators_note_dump(&c->generators, record->pid, &map, c->round);
	else if (vu_is_anonymous(map.name))
		vu_generators_meet(&c->generators, record->pid, c->round);
}

static const u64 *count_of(const struct vu_collector *c, const struct perf_event_header *sample)
{
	return (const void *)sample + chain_offset(c, sample);
}

/* Do two chains differ at most in the sampled instruction?  Each starts with its count. */
static bool has_same_callers(const u64 *a, const u64 *b)
{
	return *a == *b && *a >= 2 && a[1] == b[1] && !memcmp(a + 3, b + 3, (*a - 2) * sizeof(u64));
}

/* How many words at the root two such chains have in common */
static size_t common_words(const u64 *a, const u64 *b)
{
	const u64 *at = a + 1 + *a, *other = b + 1 + *b, *const end = at;
	const u64 *const limit = end - (*a < *b ? *a : *b);

	while (at - limit >= 4 && !((at[-1] ^ other[-1]) | (at[-2] ^ other[-2]) |
				    (at[-3] ^ other[-3]) | (at[-4] ^ other[-4]))) {
		at -= 4;
		other -= 4;
	}
	while (at > limit && at[-1] == other[-1]) {
		at--;
		other--;
	}
	return end - at;
}

/* Return the copy of the first @size bytes of a record, or NULL. */
static void *enqueue(struct vu_collector *c, const struct perf_event_header *header, size_t size,
		     u64 time)
{
	struct vu_buf *records = &c->records[c->round % 2];
	struct waiting waiting;
	void *copy;

	if (records->size > MAX_ROUND_SIZE) {
		vu_collector_end_round(c);
		records = &c->records[c->round % 2];
	}
	waiting = (struct waiting){ time, c->round, records->size };
	copy = vu_buf_add(records, header, size);
	if (copy)
		vu_buf_add(&c->queue, &waiting, sizeof(waiting));
	if (time > c->newest)
		c->newest = time;
	return copy;
}

/* A loop is sampled at the same few instructions.  Has one been taken in this streak of samples? */
static bool is_recent_leaf(struct vu_collector *c, const u64 *count, u64 ip)
{
	struct vu_known *leaf = &c->leaves[ip % ARRAY_SIZE(c->leaves)];
	const bool is_known = leaf->address == ip && leaf->digest == c->streak;

	if (*count < 2 || count[1] != PERF_CONTEXT_USER || count[2] != ip)
		return false;
	*leaf = (struct vu_known){ ip, c->streak };
	return is_known;
}

/*
 * Take a sample that is being written.  @before is the record just before it in its
 * ring, if that is a sample; the callers that they share need not wait twice.
 */
void vu_collector_add_sample(struct vu_collector *c, const struct perf_event_header *sample,
			     const struct perf_event_header *before)
{
	const size_t ids = c->layout->pid_offset, ip = ids - sizeof(u64);
	const u64 *count = count_of(c, sample);
	const size_t offset = (const void *)count - (const void *)sample;
	size_t nr = *count;
	void *copy;

	if (before && (u32)word_at(before, ids) == (u32)word_at(sample, ids)) {
		const u64 *old_count = count_of(c, before);
		const bool is_alike = has_same_callers(count, old_count);
		size_t common;

		if (is_alike &&
		    ((count[2] == old_count[2] && word_at(before, ip) == word_at(sample, ip)) ||
		     is_recent_leaf(c, count, word_at(sample, ip))))
			return;
		common = is_alike ? nr - 2 : common_words(count, old_count);
		/* The first of them may be a return address in only one. */
		nr -= common - !!common;
	} else {
		c->streak++;
	}
	copy = enqueue(c, sample, offset + (1 + nr) * sizeof(u64),
		       word_at(sample, ids + sizeof(u64)));
	if (copy)
		*(u64 *)(copy + offset) = nr;
}

/* Likewise any other record. */
void vu_collector_add(struct vu_collector *c, const struct perf_event_header *header)
{
	switch (header->type) {
	case PERF_RECORD_MMAP2:
		note_generator(c, (const void *)header);
		fallthrough;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		break;
	case VU_RECORD_OWN:
		if (!memcmp(header + 1, VU_EDITION_MAGIC, sizeof(u64)))
			break;
		fallthrough;
	default:
		return;
	}
	enqueue(c, header, header->size, vu_side_band_time(header, c->layout->out.sample_type));
}

static void place_in_process(struct vu_collector *c, const struct vu_copied_process *process,
			     u64 address, bool is_return)
{
	const struct vu_code *code = vu_code_at(process, address - is_return);
	struct vu_generator *generator;
	struct vu_file *file;

	/* A sample inside execve() can still have the old program's registers. */
	if (!code && process->entering) {
		const struct vu_copied_process *old =
			vu_processes_find(&c->before_exec, process->pid);

		code = old ? vu_code_at(old, address - is_return) : NULL;
	}
	if (!code)
		return;
	file = (struct vu_file *)code->identity;
	if (file)
		vu_points_add(
			&file->sampled->points,
			vu_point_key(address - code->map.start + code->map.offset, is_return));
	else if (vu_is_vdso(&code->map))
		vu_points_add(&c->vdso, vu_point_key(address - code->map.start, is_return));
	/* Only a memfd can be both. */
	if ((file && !file->is_anonymous) || !vu_is_anonymous(code->map.name))
		return;
	generator = vu_generators_meet(&c->generators, process->pid, c->round);
	if (generator)
		vu_points_add(&generator->points, address - is_return);
}

/* @digest is even, and stands for the meaning of all addresses in @context. */
static __always_inline void place(struct vu_collector *c, const struct vu_copied_process *process,
				  u64 context, u64 digest, u64 address, bool is_return)
{
	struct vu_known *known =
		&c->known[(address ^ digest) * 0x9e3779b97f4a7c15 >> (64 - VU_KNOWN_BITS)];

	if (likely(known->address == address && known->digest == (digest | is_return)))
		return;
	*known = (struct vu_known){ address, digest | is_return };
	if (context == PERF_CONTEXT_KERNEL)
		vu_points_add(&c->kernel, vu_point_key(address, is_return));
	else if (context == PERF_CONTEXT_USER && process)
		place_in_process(c, process, address, is_return);
}

static void take_sample(struct vu_collector *c, const struct perf_event_header *header)
{
	const u64 *count = count_of(c, header), *words = count + 1;
	const u64 ids = word_at(header, c->layout->pid_offset);
	struct vu_copied_process *process = vu_processes_find(&c->processes, (pid_t)ids);
	const bool in_user =
		(header->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
	const u64 kernel = vu_digest(c->epoch, 1) << 1;
	u64 user = 0, context = in_user ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL, framed = 0;
	size_t nr = *count;

	if (process) {
		user = vu_digest(vu_digest(kernel, process->program), process->serial) << 1;
		process->entering &= !in_user;
		process->ended &= ids >> 32 == (u32)ids;
	}
	/* That of a precise event is not in its chain. */
	place(c, process, context, in_user ? user : kernel,
	      word_at(header, c->layout->pid_offset - sizeof(u64)), false);
	vu_take_marker(words, &nr);
	for (size_t i = 0; i < nr; i++) {
		if (words[i] >= PERF_CONTEXT_MAX) {
			context = words[i];
		} else if (!VUNWIND_IS_LOGICAL(words[i])) {
			place(c, process, context, context == PERF_CONTEXT_USER ? user : kernel,
			      words[i], framed == context);
			framed = context;
		}
	}
}

static void take_mapping(struct vu_collector *c, const struct vu_mmap2_record *record)
{
	struct vu_mapping map = vu_mapping_of_record(record);
	struct vu_file *file = vu_files_find(c->files, &map);
	struct vu_code *code;

	map.pid = record->pid;
	if (!vu_processes_replace(&c->processes, &map))
		return;
	code = vu_code_at(vu_processes_find(&c->processes, map.pid), map.start);
	if (code)
		code->identity = (uintptr_t)file;
}

static void take_exec(struct vu_collector *c, pid_t pid)
{
	struct vu_copied_process *process = vu_processes_find(&c->processes, pid);
	struct vu_copied_process *old = process ? vu_processes_get(&c->before_exec, pid) : NULL;

	if (old) {
		struct vu_codes *older = old->codes;

		old->codes = process->codes;
		old->ended = false;
		process->codes = older;
	}
	vu_processes_exec(&c->processes, pid);
}

static void take_exit(struct vu_collector *c, pid_t pid)
{
	vu_processes_exit(&c->processes, pid);
	vu_processes_exit(&c->before_exec, pid);
}

static void take_edition(struct vu_collector *c, const struct vu_edition_record *record)
{
	const struct vu_mapping map = { .major = record->major,
					.minor = record->minor,
					.inode = record->inode,
					.name = record->name };
	struct vu_file *file = vu_files_find(c->files, &map);

	if (file)
		vu_file_advance(file, record->edition);
	c->epoch++;
}

static void take_record(struct vu_collector *c, const struct perf_event_header *header)
{
	const struct vu_task_record *task = (const void *)header;

	if (header->type == PERF_RECORD_SAMPLE)
		take_sample(c, header);
	else if (header->type == PERF_RECORD_MMAP2)
		take_mapping(c, (const void *)header);
	else if (header->type == VU_RECORD_OWN)
		take_edition(c, (const void *)header);
	else if (header->type == PERF_RECORD_COMM && (header->misc & PERF_RECORD_MISC_COMM_EXEC))
		take_exec(c, task->pid);
	else if (header->type == PERF_RECORD_FORK && task->pid == task->tid)
		vu_processes_fork(&c->processes, task->pid, task->parent_pid);
	else if (header->type == PERF_RECORD_EXIT && task->pid == task->tid)
		take_exit(c, task->pid);
}

static int compare_waiting(const void *left, const void *right)
{
	const struct waiting *a = left, *b = right;

	if (a->time != b->time)
		return vu_compare(a->time, b->time);
	return vu_compare(a->round, b->round) ?: vu_compare(a->offset, b->offset);
}

/* Take all that the last round had, and whatever of this one's is as old. */
void vu_collector_end_round(struct vu_collector *c)
{
	const size_t nr = vu_buf_count(&c->queue, struct waiting);
	struct waiting *queue = c->queue.data;
	size_t done = 0, sorted = 1;

	while (sorted < nr && queue[sorted - 1].time < queue[sorted].time)
		sorted++;
	if (sorted < nr)
		qsort(queue, nr, sizeof(*queue), compare_waiting);
	for (; done < nr && queue[done].time <= c->settled; done++)
		take_record(c, c->records[queue[done].round % 2].data + queue[done].offset);
	c->queue.size -= done * sizeof(*queue);
	if (done)
		memmove(queue, queue + done, c->queue.size);
	c->settled = c->newest;
	c->records[++c->round % 2].size = 0;
}

static bool is_gone(pid_t pid)
{
	return kill(pid, 0) && errno == ESRCH;
}

static void mark_process(const void *node, VISIT visit, void *arg)
{
	const struct vu_copied_process *process = *(struct vu_copied_process *const *)node;
	struct vu_collector *c = arg;
	const struct vu_code *code;

	if ((visit != postorder && visit != leaf) || process->ended)
		return;
	if (c->gone_round == c->round && is_gone(process->pid))
		vu_buf_add(&c->gone, &process->pid, sizeof(process->pid));
	if (process->codes)
		vu_buf_for_each(code, &process->codes->list)
			if (code->identity)
				((struct vu_file *)code->identity)->used_round = c->round;
}

/*
 * Give each file that a live process has this round as its @used_round.  No record tells
 * of a process's end on CPU timers, or if its first thread is not its last.
 */
void vu_collector_mark_used(struct vu_collector *c)
{
	const pid_t *pid;

	if (!c->gone.size || c->round - c->gone_round >= VU_COLLECTOR_LAG) {
		vu_buf_for_each(pid, &c->gone)
			if (vu_collector_has_process(c, *pid) && is_gone(*pid))
				take_exit(c, *pid);
		vu_buf_free(&c->gone);
		c->gone_round = c->round;
	}
	twalk_r(c->processes.tree, mark_process, c);
}

bool vu_collector_has_process(struct vu_collector *c, pid_t pid)
{
	const struct vu_copied_process *process = vu_processes_find(&c->processes, pid);

	return process && !process->ended;
}

static void forget_processes(struct vu_collector *c)
{
	vu_processes_free(&c->processes);
	vu_processes_free(&c->before_exec);
	c->processes = (struct vu_processes){};
	c->before_exec = (struct vu_processes){};
	c->epoch++;
}

/* Take all that waits.  The next file will describe its processes anew. */
void vu_collector_end_file(struct vu_collector *c)
{
	c->settled = c->newest;
	vu_collector_end_round(c);
	forget_processes(c);
}

/* Destroy the jobs first. */
void vu_collector_free(struct vu_collector *c)
{
	forget_processes(c);
	while (c->generators.first)
		vu_generators_drop(&c->generators, &c->generators.first);
	for (size_t i = 0; i < ARRAY_SIZE(c->records); i++)
		vu_buf_free(&c->records[i]);
	vu_buf_free(&c->queue);
	vu_buf_free(&c->gone);
	vu_buf_free(&c->kernel.keys);
	vu_buf_free(&c->vdso.keys);
}
