// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Turn the logical frames of a ring's samples into those of a file; logical.h
 * has both forms.
 */
#include "perfdata/translate.h"
#include "perfdata/chain.h"

/*
 * Frames share texts and records do not, so a small sample can ask for much.
 * Each account may have this many bytes of new names at once, and per second.
 */
#define NAME_BURST (2L << 20)
#define NAME_RATE (512L << 10)
/* The words of text that may be looked up for each word of a sample's entries */
#define LOOKUP_FACTOR 32

struct id_offset {
	u64 id;
	size_t offset;
};

static int compare_ids(const void *left, const void *right)
{
	const struct id_offset *a = left, *b = right;

	return vu_compare(a->id, b->id);
}

static size_t offset_for(const struct vu_evsel *event, u64 fields)
{
	return sizeof(struct perf_event_header) + vu_field_bytes(event->attr.sample_type & fields);
}

/* @events are those of the file, opened.  If there are several, samples start with an id. */
int vu_translator_init(struct vu_translator *t, const struct vu_buf *events)
{
	const struct vu_evsel *event = events->data;
	const u64 *id;

	t->out.sample_type = event->attr.sample_type;
	t->chain_offset = offset_for(event, VU_LEADING_FIELDS);
	t->pid_offset = offset_for(event, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP);
	vu_buf_for_each(event, events) {
		if (offset_for(event, VU_LEADING_FIELDS) == t->chain_offset)
			continue;
		vu_buf_for_each(id, &event->ids)
			vu_buf_add(&t->offsets,
				   &(struct id_offset){ *id, offset_for(event, VU_LEADING_FIELDS) },
				   sizeof(struct id_offset));
	}
	if (t->offsets.size)
		qsort(t->offsets.data, vu_buf_count(&t->offsets, struct id_offset),
		      sizeof(struct id_offset), compare_ids);
	return t->offsets.failed ? vu_no_memory() : 0;
}

static u64 word_at(const struct vu_records *records, size_t pos)
{
	return *(const u64 *)vu_record_at(records, pos);
}

/* The rest of vu_chain_offset() */
size_t vu_search_chain_offset(const struct vu_translator *t, u64 id)
{
	const struct id_offset key = { .id = id };
	const struct id_offset *found = bsearch(
		&key, t->offsets.data, vu_buf_count(&t->offsets, key), sizeof(key), compare_ids);

	return found ? found->offset : t->chain_offset;
}

/* Where in the record at @pos is a chain that has logical frames?  0 if there is none. */
static __always_inline size_t find_chain(const struct vu_translator *t,
					 const struct vu_records *records, size_t pos)
{
	const struct perf_event_header *header = vu_record_at(records, pos);
	size_t offset;

	if (header->type != PERF_RECORD_SAMPLE)
		return 0;
	offset = vu_chain_offset(t, word_at(records, pos + sizeof(*header)));
	if (offset + 2 * sizeof(u64) > header->size ||
	    !VUNWIND_LOGICAL_SKIP(word_at(records, pos + offset + sizeof(u64))))
		return 0;
	return word_at(records, pos + offset) ? offset : 0;
}

static bool is_in_sample(const u64 *text, const u64 *entries)
{
	return (uintptr_t)text - (uintptr_t)entries < VUNWIND_LOGICAL_MAX_WORDS * sizeof(u64);
}

/* Texts that are kept stay where they are, so most functions need not be hashed again. */
static u32 number_of(struct vu_translator *t, const struct vu_function *function,
		     const u64 *entries)
{
	const u64 hash =
		((uintptr_t)function->name + (uintptr_t)function->file) * 0x9e3779b97f4a7c15;
	struct vu_recent_function *recent = &t->recent[hash >> (64 - VU_RECENT_BITS)];
	const bool lasts =
		!is_in_sample(function->name, entries) && !is_in_sample(function->file, entries);
	const u64 serial = lasts ? ~t->texts.moves : t->serial;

	if (recent->serial != serial || recent->number == VU_UNKNOWN_FUNCTION ||
	    memcmp(&recent->function, function, sizeof(*function)) != 0) {
		recent->function = *function;
		recent->serial = serial;
		recent->number =
			vu_function_number(&t->functions, function, &t->allowance, &t->out);
	}
	return recent->number;
}

/* A run is no longer afterwards: the two contexts take the room of its place. */
static u64 *add_run(struct vu_translator *t, u64 *out, const u64 *entries, struct vu_run run)
{
	struct vu_function function;
	u32 line;

	*out++ = PERF_CONTEXT_KERNEL;
	while (vu_run_next(&t->runs, &run, entries, &function, &line)) {
		const u64 frame = VUNWIND_LOGICAL_FRAME(number_of(t, &function, entries), line);

		*out++ = frame;
		/* A recursion repeats one entry. */
		for (const u64 entry = entries[run.first - 1];
		     run.first < run.place && entries[run.first] == entry; run.first++)
			*out++ = frame;
	}
	*out++ = PERF_CONTEXT_USER;
	return out;
}

static u64 *copy_words(u64 *out, const u64 *from, const u64 *end)
{
	return mempcpy(out, from, (end - from) * sizeof(u64));
}

/* Write the ordinary chain from @chain to @end, with the runs between its user frames. */
static u64 *merge_chain(struct vu_translator *t, u64 *out, const u64 *entries, const u64 *chain,
			const u64 *end)
{
	const struct vu_chain parts = vu_chain_split(chain, end - chain);
	const u64 *user = parts.user + 1;
	const struct vu_run *run;

	vu_buf_for_each(run, &t->runs.list) {
		if (run->native + 1 >= parts.end - user || t->runs.list.failed)
			break;
		out = copy_words(out, chain, user + run->native + 1);
		chain = user + run->native + 1;
		out = add_run(t, out, entries, *run);
	}
	return copy_words(out, chain, end);
}

/* The lengths of the record, of its chain and of the entries are the kernel's word. */
static void add_sample(struct vu_translator *t, const struct perf_event_header *header,
		       size_t offset)
{
	const u64 *start = (const u64 *)header, *count = start + offset / sizeof(u64);
	const u64 *entries = count + 2, *chain = count + 1 + VUNWIND_LOGICAL_SKIP(count[1]);
	const u64 *end = count + 1 + *count;
	u64 *new_count = copy_words(t->sample, start, count), *out;
	struct perf_event_header new_header = *header;
	const u32 pid = start[t->pid_offset / sizeof(u64)];
	long *debt = &t->debt[pid % VU_ACCOUNTS];

	t->serial++;
	t->allowance =
		(struct vu_allowance){ NAME_BURST - *debt, LOOKUP_FACTOR * (chain - entries) };
	vu_texts_learn(&t->texts, pid, entries, chain - entries);
	t->runs.texts = &t->texts;
	t->runs.pid = pid;
	vu_runs_read(&t->runs, entries, chain - entries);
	out = merge_chain(t, new_count + 1, entries, chain, end);
	*debt = NAME_BURST - t->allowance.bytes;
	*new_count = out - (new_count + 1);
	out = copy_words(out, end, start + header->size / sizeof(u64));
	new_header.size = (out - t->sample) * sizeof(u64);
	memcpy(t->sample, &new_header, sizeof(new_header));
	vu_buf_add(&t->out.records, t->sample, new_header.size);
}

static void pay_debts(struct vu_translator *t)
{
	const u64 ms = (vu_now(CLOCK_MONOTONIC) - t->paid_at) / NSEC_PER_MSEC;
	const long paid = (long)ms * (NAME_RATE / 1000);

	t->paid_at += ms * NSEC_PER_MSEC;
	for (int i = 0; i < VU_ACCOUNTS; i++)
		t->debt[i] = t->debt[i] > paid ? t->debt[i] - paid : 0;
}

static bool has_logical_frames(const struct vu_translator *t, const struct vu_records *records)
{
	for (size_t pos = 0; pos < records->size; pos += vu_record_at(records, pos)->size)
		if (unlikely(find_chain(t, records, pos)))
			return true;
	return false;
}

/**
 * vu_translate() - make records fit for a file
 * @t: the translator
 * @records: the records; if any has logical frames, they are replaced by others,
 *	which last until the next call
 *
 * Return: 0, or -ENOMEM with no records.
 */
int vu_translate(struct vu_translator *t, struct vu_records *records)
{
	const struct perf_event_header *header;

	if (!has_logical_frames(t, records))
		return 0;
	pay_debts(t);
	t->out.records.size = 0;
	for (size_t pos = 0; pos < records->size; pos += header->size) {
		size_t offset = find_chain(t, records, pos);

		header = vu_record_whole(records, pos, t->scratch);
		if (offset)
			add_sample(t, header, offset);
		else
			vu_buf_add(&t->out.records, header, header->size);
	}
	*records = vu_records_of(&t->out.records);
	if (!t->out.records.failed && !t->runs.list.failed)
		return 0;
	*records = (struct vu_records){};
	return vu_no_memory();
}

/* A new file begins, which has no names yet. */
void vu_translator_restart(struct vu_translator *t)
{
	vu_functions_forget(&t->functions);
	t->functions.last = VU_UNKNOWN_FUNCTION;
	t->texts.moves++;
}

void vu_translator_free(struct vu_translator *t)
{
	vu_functions_forget(&t->functions);
	vu_texts_free(&t->texts);
	vu_buf_free(&t->out.records);
	vu_buf_free(&t->offsets);
	vu_buf_free(&t->runs.list);
}
