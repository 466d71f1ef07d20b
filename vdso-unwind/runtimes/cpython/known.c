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

/* An allocation is a multiple of this, so the bytes that fill it up stay as they are. */
#define BLOCK 16

/* What most strings and tables fit in is checked with the least work. */
static __always_inline bool can_read(struct vu_walk *w, u64 object, u64 size)
{
	return (likely(size <= VU_SPAN_REACH) && vu_is_in_span(w, object, VU_SPAN_REACH)) ||
	       vu_can_read_heap(w, object, size);
}

/* Return 0 unless it is compact, ASCII and short, and so has all its characters there. */
static __always_inline u64 add_string(const struct vu_py_reader *r, struct vu_walk *w, u64 hash,
				      u64 string)
{
	const bool is_near = vu_is_in_span(w, string, VU_SPAN_REACH);
	const u64 data = r->py.offset[VU_PY_ASCII_DATA], from = data & -BLOCK;
	u64 length;

	if (!is_near && !vu_can_read_elsewhere(w, string, VU_PY_STRING_STATE + 1))
		return 0;
	length = vu_load(string + VU_PY_LENGTH, 8);
	if ((~vu_load(string + VU_PY_STRING_STATE, 1) & (VU_PY_COMPACT | VU_PY_ASCII)) ||
	    length > VU_SPAN_REACH || data + length > VU_SPAN_REACH - BLOCK ||
	    (!is_near && !vu_can_read_elsewhere(w, string, data + length + BLOCK)))
		return 0;
	return vu_hash_bytes(hash + length * FILE_SEED, string + from, data - from + length);
}

/* Return the proof of a frame in @code, which has been checked, or 0 if it can have none. */
static __always_inline u64 prove(struct vu_py_reader *r, struct vu_walk *w, u64 hash, u64 code,
				 u64 used)
{
	const u64 file = vu_py_load(r, code, VU_PY_CODE_FILE);
	u64 table;

	if (file != r->file) {
		r->file = file;
		r->file_hash = add_string(r, w, FILE_SEED, file);
	}
	if (!r->file_hash)
		return 0;
	hash = vu_hash_pair(hash, r->file_hash, (u32)vu_py_load(r, code, VU_PY_CODE_FIRST_LINE));
	hash = add_string(r, w, hash, vu_py_load(r, code, VU_PY_CODE_NAME));
	table = vu_py_load(r, code, VU_PY_CODE_LINES);
	if (!hash || !can_read(w, table, VU_PY_BYTES_DATA + used + BLOCK) ||
	    vu_load(table + VU_PY_LENGTH, 8) < used)
		return 0;
	return vu_hash_bytes(hash, table + VU_PY_BYTES_DATA, used);
}

/* The rest of vu_py_add_frame() */
bool vu_py_add_new_frame(struct vu_py_reader *r, u64 frame, u64 code, u64 place)
{
	struct vu_merge *m = r->m;
	struct vu_walk *w = m->w;
	const u64 hash = vu_known_hash(m, place);
	struct vu_known_frame known;
	const u64 check = vu_known_copy(vu_known_slot(m, hash), &known);

	if (r->may_know && (u16)(known.line >> TAG_SHIFT) == (u16)hash && vu_may_know(m) &&
	    can_read(w, code, r->code_size)) {
		const u32 used = known.line >> USED_SHIFT & (BIT(USED_BITS) - 1);
		const u64 wanted = check - vu_known_check(0, &known);

		w->fuel -= (s32)(used / 8);
		if (w->fuel >= 0 && wanted && prove(r, w, hash, code, used) == wanted) {
			vu_known_put(m, &known);
			vu_merge_note(m, place);
			return true;
		}
	}
	return vu_py_read_frame(r, frame, code, place);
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
	proof = prove(r, m->w, hash, code, used);
	if (proof)
		vu_known_set(vu_known_slot(m, hash), proof, &known);
}
