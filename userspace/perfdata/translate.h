/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Turn the logical frames of a ring's samples into those of a file. */
#ifndef VU_TRANSLATE_H
#define VU_TRANSLATE_H

#include "perfdata/entries.h"
#include "events/event.h"
#include "perfdata/ring.h"

#define VU_RECENT_BITS 10

/* A function, whose pointers mean something only for as long as this serial number does */
struct vu_recent_function {
	struct vu_function function;
	u64 serial;
	u32 number;
};

/**
 * struct vu_translator - zero it, then call vu_translator_init()
 * @functions: those that the file has names for
 * @texts: those that have keys
 * @debt: by pid, the bytes of names that time has not yet paid for
 * @paid_at: when time last did, by CLOCK_MONOTONIC
 * @allowance: that of the present sample
 * @serial: its serial number
 * @recent: functions that have been looked up
 * @pid_offset: where each sample has its pid
 * @out: the records of the last translation
 * @chain_offset: where each sample has its chain, unless there are @offsets
 * @offsets: the same by event id, sorted, if the events differ
 * @runs: those of one sample
 * @sample: its new form
 * @scratch: for a record that wraps around
 */
struct vu_translator {
	struct vu_functions functions;
	struct vu_texts texts;
	long debt[VU_ACCOUNTS];
	u64 paid_at;
	struct vu_allowance allowance;
	u64 serial;
	struct vu_recent_function recent[BIT(VU_RECENT_BITS)];
	size_t pid_offset;
	struct vu_synth out;
	size_t chain_offset;
	struct vu_buf offsets;
	struct vu_runs runs;
	u64 sample[VU_MAX_RECORD / sizeof(u64)];
	u64 scratch[VU_MAX_RECORD / sizeof(u64)];
};

int vu_translator_init(struct vu_translator *t, const struct vu_buf *events);
size_t vu_search_chain_offset(const struct vu_translator *t, u64 id);
int vu_translate(struct vu_translator *t, struct vu_records *records);
void vu_translator_restart(struct vu_translator *t);
void vu_translator_free(struct vu_translator *t);

/* Where a sample has the length of its chain.  @id is its first word. */
static inline size_t vu_chain_offset(const struct vu_translator *t, u64 id)
{
	return likely(!t->offsets.size) ? t->chain_offset : vu_search_chain_offset(t, id);
}

#endif /* VU_TRANSLATE_H */
