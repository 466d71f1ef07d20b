// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Know a frame again that an earlier walk has sent; see runtimes/known.h.
 *
 * A code object has no number of its own, and its address is soon used again.  So a frame is
 * looked up by its place, and then proved by a hash of all that its name, its file and its
 * line came from.  That spares it the checks of types, the copies and the decoding.
 */
#include "runtimes/cpython/reader.h"
#include "runtimes/known.h"

/* Above its line, a frame has how many bytes of its table led to that, and a part of its hash. */
#define USED_SHIFT 33
#define USED_BITS 15
#define TAG_SHIFT 48

#define FILE_SEED 0xc2b2ae3d27d4eb4fUL
#define LENGTH_FACTOR 0x7feb352dUL

/* An allocation is a multiple of this, so the bytes that fill it up stay as they are. */
#define BLOCK 16

#define MAX_LENGTH (VU_SPAN_REACH - VU_PY_MAX_HEADER - BLOCK)

/* Without @may_ask, only what is in a span may be read.  That spares a function its calls. */
static __always_inline bool can_read(struct vu_walk *w, u64 object, u64 size, const bool may_ask)
{
	return may_ask ? vu_can_read_heap(w, object, size) : vu_is_in_span(w, object, size);
}

/* Add a string to *@hash, if it is compact, ASCII and short, and so has all its characters there. */
static __always_inline bool add_string(const struct vu_py_reader *r, struct vu_walk *w, u64 *hash,
				       u64 string, const bool may_ask)
{
	const u64 data = r->py.offset[VU_PY_ASCII_DATA];
	u64 length, end;

	if (!can_read(w, string, VU_PY_STRING_STATE + 1, may_ask))
		return false;
	length = vu_load(string + VU_PY_LENGTH, 8);
	end = string + data + length;
	if ((~vu_load(string + VU_PY_STRING_STATE, 1) & (VU_PY_COMPACT | VU_PY_ASCII)) ||
	    length > MAX_LENGTH || (may_ask && !vu_can_read_heap(w, string, end - string + BLOCK)))
		return false;
	*hash = vu_hash_bytes(*hash + length * LENGTH_FACTOR, string + (data & -BLOCK), end);
	return true;
}

/* Return the proof of a frame in @code, which has been checked, or 0 if it can have none. */
static __always_inline u64 prove(struct vu_py_reader *r, struct vu_walk *w, u64 hash, u64 code,
				 u64 used, const bool may_ask)
{
	const u64 file = vu_py_load(r, code, VU_PY_CODE_FILE);
	const u64 table = vu_py_load(r, code, VU_PY_CODE_LINES), lines = table + VU_PY_BYTES_DATA;

	if (file != r->file) {
		u64 file_hash = FILE_SEED;

		if (!add_string(r, w, &file_hash, file, may_ask))
			return 0;
		r->file = file;
		r->file_hash = file_hash;
	}
	if (!can_read(w, table, VU_PY_BYTES_DATA + used + BLOCK, may_ask) ||
	    vu_load(table + VU_PY_LENGTH, 8) < used)
		return 0;
	if (unlikely(VU_PY_BYTES_DATA + used + BLOCK > VU_SPAN_REACH)) {
		w->fuel -= (s32)(used / 8);
		if (w->fuel < 0)
			return 0;
	}
	hash = vu_hash_pair(hash, r->file_hash, (u32)vu_py_load(r, code, VU_PY_CODE_FIRST_LINE));
	hash = vu_hash_bytes(hash, lines, lines + used);
	return add_string(r, w, &hash, vu_py_load(r, code, VU_PY_CODE_NAME), may_ask) ? hash : 0;
}

static __always_inline bool has_tag(const struct vu_known_frame *kept, u64 hash)
{
	return (u16)(READ_ONCE(kept->line) >> TAG_SHIFT) == (u16)hash;
}

/* After vu_may_know(), add a frame if it is known. */
static __always_inline bool add_known(struct vu_py_reader *r, struct vu_merge *m, struct vu_walk *w,
				      u64 code, u64 place, const bool may_ask)
{
	const u64 hash = vu_known_hash(m, place);
	const struct vu_known_frame *kept = vu_known_slot(m, hash);
	struct vu_known_frame known;
	u64 proof, used;

	if (unlikely(!has_tag(kept, hash))) {
		kept = vu_known_spare(m, hash);
		if (!has_tag(kept, hash))
			return false;
	}
	used = READ_ONCE(kept->line) >> USED_SHIFT & (BIT(USED_BITS) - 1);
	if (!can_read(w, code, may_ask ? r->code_size : VU_SPAN_REACH, may_ask))
		return false;
	proof = prove(r, w, hash, code, used, may_ask);
	if (!proof || !vu_known_is(kept, proof, &known))
		return false;
	vu_known_put(m, &known);
	vu_merge_note_last(m, place);
	return true;
}

/* The rest of vu_py_add_frame() */
bool vu_py_add_new_frame(struct vu_py_reader *r, u64 frame, u64 code, u64 place)
{
	struct vu_merge *m = r->m;

	return (r->may_know && vu_may_know(m) && add_known(r, m, m->w, code, place, true)) ||
	       vu_py_read_frame(r, frame, code, place);
}

/* Add the callers of @frame, short of @end, that are in the same place as it.  Return the last. */
noinline u64 vu_py_add_recursion(struct vu_py_reader *r, u64 frame, u64 end)
{
	struct vu_merge *m = r->m;
	const u64 to_code = r->py.offset[VU_PY_FRAME_CODE], code = vu_load(frame + to_code, 8);
	const u64 to_unit = r->py.offset[VU_PY_FRAME_INSTRUCTION];
	const u64 unit = vu_load(frame + to_unit, 8), link = r->py.offset[VU_PY_FRAME_PREVIOUS];
	const struct vu_readable span = *vu_span_of(m->w, frame);
	u64 *const out = m->words + m->now.words;
	const u64 entry = out[-1], room = vu_merge_room(m);
	u64 nr;

	for (nr = 0; nr != room; nr++) {
		const u64 next = vu_load(frame + link, 8);

		if (next == end || next - span.start >= span.count ||
		    vu_load(next + to_unit, 8) != unit || vu_load(next + to_code, 8) != code)
			break;
		out[nr] = entry;
		frame = next;
	}
	m->now.words += nr;
	m->now.frames += nr;
	return frame;
}

/**
 * vu_py_add_familiar() - add frames for as long as this walk or an earlier one has had them
 * @r: the reader, which may know frames, and whose merge is not full
 * @frame: the first, which has not been checked
 * @end: the one before which to stop
 *
 * This also stops before an entry.
 *
 * Return: the last that has been added, or 0.
 */
u64 vu_py_add_familiar(struct vu_py_reader *r, u64 frame, u64 end)
{
	struct vu_merge *m = r->m;
	struct vu_walk *w = m->w;
	u64 last = 0;

	while (m->now.words < VU_KNOWN_MAX_WORDS && m->now.frames < m->max_frames) {
		const struct vu_recent_frames *recent;
		u64 code, place;

		if (frame == end || !vu_merge_follow(m) ||
		    !vu_is_in_span(w, frame, VU_SPAN_REACH) || vu_py_is_entry(r, frame))
			break;
		place = vu_py_place(r, frame, &code);
		recent = vu_merge_recent(m, place);
		if (recent->key == place && recent->only) {
			u64 *const out = m->words + m->now.words++;

			m->now.frames++;
			*out = recent->only;
			if (out > m->words && out[0] == out[-1])
				frame = vu_py_add_recursion(r, frame, end);
		} else if (!add_known(r, m, w, code, place, false)) {
			break;
		}
		last = frame;
		frame = vu_py_load(r, frame, VU_PY_FRAME_PREVIOUS);
	}
	return last;
}

/* Keep the frame that has just been added.  @used bytes of its table have led to its line. */
void vu_py_keep_frame(struct vu_py_reader *r, u64 code, u64 place, u32 used)
{
	struct vu_merge *m = r->m;
	const u64 hash = vu_known_hash(m, place);
	struct vu_known_frame known;
	u64 proof;

	if (used >> USED_BITS || !vu_may_keep(m) || !vu_known_describe(m, m->last_frame, &known))
		return;
	known.line |= (u64)used << USED_SHIFT | hash << TAG_SHIFT;
	proof = prove(r, m->w, hash, code, used, true);
	if (proof)
		vu_known_set(m, hash, proof, &known);
}
