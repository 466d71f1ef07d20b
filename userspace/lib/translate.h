/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Turn the logical frames of a ring's samples into those of a file. */
#ifndef VU_LIB_TRANSLATE_H
#define VU_LIB_TRANSLATE_H

#include "entries.h"
#include "event.h"
#include "ring.h"

/**
 * struct vu_translator - zero it, then call vu_translator_init()
 * @functions: those that the file has names for; forget them when a new one begins
 * @out: the records of the last translation
 * @chain_offset: where each sample has its chain, unless there are @offsets
 * @offsets: the same by event id, sorted, if the events differ
 * @runs: those of one sample
 * @sample: its new form
 * @scratch: for a record that wraps around
 */
struct vu_translator {
	struct vu_functions functions;
	struct vu_synth out;
	size_t chain_offset;
	struct vu_buf offsets;
	struct vu_runs runs;
	u64 sample[VU_MAX_RECORD / sizeof(u64)];
	u64 scratch[VU_MAX_RECORD / sizeof(u64)];
};

int vu_translator_init(struct vu_translator *t, const struct vu_buf *events);
int vu_translate(struct vu_translator *t, struct vu_records *records);
void vu_translator_free(struct vu_translator *t);

#endif /* VU_LIB_TRANSLATE_H */
