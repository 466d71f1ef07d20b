// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The methods that HotSpot's native frames are executing.
 *
 * Compiled code has a sorted table of places, its PcDescs: one for each call of Java
 * or of the machine, and for each safepoint.  A place has a list of scopes, from the
 * innermost inlined method out.  Between two places, only what both have is shown,
 * but a loop's safepoint speaks for the whole loop.
 */
#include "runtimes/hotspot/hotspot.h"
#include "arch/insn.h"

#define LANGUAGE 0x6176616a /* "java" */

#define KEY_SEED 0xc2b2ae3d27d4eb4fUL

#define PLACE_SIZE 16
#define PLACE_SCOPE 4

#define MAX_INLINING 256
#define MAX_LOOP_STEPS 400

/* That of Continuation.enterSpecial(), which has no frame while its callee is frozen */
#define ENTRY_FRAME_SIZE 80

/**
 * struct debug_data - what a compiled method says of itself
 * @places: its table
 * @nr: how many there are
 * @scopes: what their offsets start from
 * @methods: an array that the scopes refer to
 */
struct debug_data {
	u64 places;
	u64 nr;
	u64 scopes;
	u64 methods;
};

/**
 * struct scope - one method at a place
 * @caller: the offset of the scope into which it was inlined, or 0
 * @method: its Method, or 0 if there is no such scope
 * @index: its bytecode
 */
struct scope {
	u32 caller;
	u32 index;
	u64 method;
};

static struct debug_data debug_data(const struct vu_hotspot *vm, const struct vu_blob *blob)
{
	const u64 from = vu_blob_member(vm, blob, VU_METHOD_PLACES, 4);
	const u64 to = vu_blob_member(vm, blob, VU_METHOD_PLACES_END, 4);
	const u64 data = vu_blob_member(vm, blob, VU_METHOD_SCOPES, 8);
	const u64 nr = to > from ? (to - from) / PLACE_SIZE : 0;

	if (!(vm->relative & BIT(VU_METHOD_SCOPES)))
		return (struct debug_data){ blob->header + from, nr, data,
					    blob->header + vu_blob_member(vm, blob,
									  VU_METHOD_METADATA, 4) };
	return (struct debug_data){ data + from, nr, data + to,
				    vu_blob_member(vm, blob, VU_METHOD_METADATA, 8) +
					    vu_blob_member(vm, blob, VU_BLOB_RELOCATIONS, 4) };
}

static struct scope scope_at(struct vu_walk *w, const struct vu_hotspot *vm,
			     const struct debug_data *data, u32 offset)
{
	struct vu_cursor c;
	struct scope scope;
	u32 number;

	if (!offset || !vu_spend(w))
		return (struct scope){ 0 };
	c = vu_cursor_at(data->scopes + offset);
	scope.caller = vu_java_number(w, vm, &c);
	number = vu_java_number(w, vm, &c);
	/* The entry of a synchronized method has -1. */
	scope.index = vu_java_number(w, vm, &c);
	scope.index -= scope.index != 0;
	scope.method = number && !c.bad ? vu_peek(w, data->methods + 8UL * (number - 1), 8) : 0;
	return scope;
}

static int depth_of(struct vu_walk *w, const struct vu_hotspot *vm, const struct debug_data *data,
		    u32 offset)
{
	int depth = 0;

	for (; offset && depth < MAX_INLINING; depth++)
		offset = scope_at(w, vm, data, offset).caller;
	return depth;
}

/* Move two lists on, to the innermost scope whose callers they share.  At its end both are 0. */
static void find_shared(struct vu_walk *w, const struct vu_hotspot *vm,
			const struct debug_data *data, u32 *before, u32 *after)
{
	int extra = depth_of(w, vm, data, *before) - depth_of(w, vm, data, *after);

	for (; extra > 0; extra--)
		*before = scope_at(w, vm, data, *before).caller;
	for (; extra < 0; extra++)
		*after = scope_at(w, vm, data, *after).caller;
	for (u32 i = 0, left = *before, right = *after; left != right && i < MAX_INLINING; i++) {
		const struct scope a = scope_at(w, vm, data, left),
				   b = scope_at(w, vm, data, right);

		if (a.method != b.method || a.index != b.index) {
			*before = a.method == b.method ? left : a.caller;
			*after = a.method == b.method ? right : b.caller;
		}
		left = a.caller;
		right = b.caller;
	}
}

static s64 place_offset(struct vu_walk *w, const struct debug_data *data, u64 index)
{
	return index < data->nr ? (s32)vu_peek(w, data->places + index * PLACE_SIZE, 4) : -1;
}

static u32 place_scope(struct vu_walk *w, const struct debug_data *data, u64 index)
{
	return index < data->nr ? vu_peek(w, data->places + index * PLACE_SIZE + PLACE_SCOPE, 4) :
				  0;
}

/* Return the index of the first place that is not before @offset. */
static u64 next_place(struct vu_walk *w, const struct debug_data *data, s64 offset)
{
	u64 low = 0, high = data->nr;

	while (low < high) {
		const u64 middle = (low + high) / 2;

		if (place_offset(w, data, middle) < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Return the scope of a loop around @offset whose only place is its safepoint, or else 0. */
static u32 loop_scope(struct vu_walk *w, const struct debug_data *data, u64 code, s64 offset,
		      u64 next)
{
	const s64 earlier = place_offset(w, data, next - 2),
		  before = place_offset(w, data, next - 1);
	const s64 after = place_offset(w, data, next), later = place_offset(w, data, next + 1);
	struct vu_insn insn = { .next = code + offset };

	for (int i = 0; i < MAX_LOOP_STEPS && vu_spend(w) && vu_insn_decode(w, insn.next, &insn);
	     i++) {
		const s64 end = (s64)(insn.next - code);
		s64 start;

		if (insn.flow > VU_FLOW_JUMP || end > later)
			break;
		if (insn.flow == VU_FLOW_NEXT)
			continue;
		start = (s64)(vu_insn_target(w, &insn) - code);
		if (start < 0 || start > offset || (start > before && end <= after))
			continue;
		if (start > before && vu_hotspot_is_poll(w, code + after))
			return place_scope(w, data, next);
		if (start > earlier && end <= after && vu_hotspot_is_poll(w, code + before))
			return place_scope(w, data, next - 1);
		break;
	}
	return 0;
}

static noinline bool add_compiled(struct vu_merge *m, const struct vu_hotspot *vm,
				  const struct vu_blob *blob, u32 native)
{
	struct vu_walk *w = m->w;
	const struct debug_data data = debug_data(vm, blob);
	const u64 method = vu_blob_member(vm, blob, VU_METHOD_SOURCE, 8);
	/* With a place for each instruction, that describes the one which ends there. */
	const s64 offset = (s64)(w->frames[native] - blob->start) + (!native && vm->dense);
	const u64 next = next_place(w, &data, offset);
	u32 after = next ? place_scope(w, &data, next) : 0, before = after, loop = 0, line;
	struct scope scope;

	if (!data.nr && blob->frame_size == ENTRY_FRAME_SIZE &&
	    vu_java_method_is(w, vm, method, "enterSpecial"))
		return true;
	if (!vm->dense && place_offset(w, &data, next) != offset) {
		before = place_scope(w, &data, next - 1);
		loop = native ? 0 : loop_scope(w, &data, blob->start, offset, next);
	}
	if (loop)
		after = loop;
	else if (before != after)
		find_shared(w, vm, &data, &before, &after);
	if (!after)
		return vu_java_add(m, vm, method, 0);

	scope = scope_at(w, vm, &data, after);
	line = vu_java_line(w, vm, scope.method, scope.index);
	if (loop || (before != after && line != vu_java_line(w, vm, scope.method,
							     scope_at(w, vm, &data, before).index)))
		line = 0;
	while (vu_java_add(m, vm, scope.method, line)) {
		if (!scope.caller)
			return scope.method == method;
		scope = scope_at(w, vm, &data, scope.caller);
		line = vu_java_line(w, vm, scope.method, scope.index);
	}
	return false;
}

/* What ids start from, or 0 if there can be none */
static u64 epoch_of(struct vu_walk *w, const struct vu_hotspot *vm)
{
	if (!vm->collections || !vu_can_read_heap(w, vm->collections, 4))
		return 0;
	return vu_hash_word(VU_HASH_FACTOR, vu_load(vm->collections, 4));
}

/*
 * The id of the interpreted frame at @link, which has @key.  Between its method and its
 * variables, a frame has its class's object and constants.  Another class can only get their
 * addresses by a collection that has not begun while this one was on a stack.
 */
static __always_inline u64 id_of(u64 epoch, u64 link, u64 key)
{
	u64 id = vu_hash_pair(key, epoch, vu_load(link + VU_INTERPRETED_METHOD - 8, 8));

#pragma GCC unroll 8
	for (s64 at = VU_INTERPRETED_METHOD - 16; at > VU_INTERPRETED_LOCALS; at -= 16)
		id = vu_hash_pair(id, vu_load(link + at, 8),
				  at - 8 > VU_INTERPRETED_LOCALS ? vu_load(link + at - 8, 8) : 0);
	return id;
}

/* A frame has stored its bytecode if it has called.  The innermost is at @bytecode by now. */
static noinline bool add_bytecode(struct vu_merge *m, const struct vu_hotspot *vm, u64 link,
				  u64 bytecode, u64 id)
{
	const u64 method = vu_load(link + VU_INTERPRETED_METHOD, 8);
	const u64 stored = vu_load(link + VU_INTERPRETED_BYTECODE, 8);
	const struct vu_extent code = vu_java_bytecodes(m->w, vm, method);
	const bool is_placed = vu_extent_holds(code, bytecode);
	const u32 first = m->now.words;

	if ((code.size && !vu_extent_holds(code, stored)) ||
	    !vu_java_add(m, vm, method,
			 is_placed ? vu_java_line(m->w, vm, method, bytecode - code.start) : 0))
		return false;
	if (id && (is_placed || !code.size))
		vu_known_keep(m, id, first);
	return true;
}

/* A frame that is not whole yet, or any more, shows only its caller. */
static __always_inline bool add_interpreted(struct vu_merge *m, const struct vu_hotspot *vm,
					    u64 epoch, u32 native)
{
	struct vu_walk *w = m->w;
	const u64 *sp = w->stack_pointers + native, link = sp[1] - 16;
	u64 bytecode, key, id;

	if (link + 16 - sp[0] < 16 - VU_INTERPRETED_BYTECODE)
		return true;
	if (!vu_can_read_heap(w, link + VU_INTERPRETED_BYTECODE, -VU_INTERPRETED_BYTECODE))
		return false;
	bytecode =
		native ? vu_load(link + VU_INTERPRETED_BYTECODE, 8) : vu_hotspot_bytecode(m->regs);
	/* A native method has no bytecodes, so the method is in the key too. */
	key = vu_hash_pair(KEY_SEED, bytecode, vu_load(link + VU_INTERPRETED_METHOD, 8));
	if (native && vu_merge_repeat(m, key))
		return true;
	id = id_of(epoch, link, key);
	if (!(epoch && vu_known_add(m, id)) && !add_bytecode(m, vm, link, bytecode, epoch ? id : 0))
		return false;
	if (native)
		vu_merge_note(m, key);
	return true;
}

static bool add_method(struct vu_merge *m, const struct vu_hotspot *vm, const struct vu_blob *blob,
		       u32 native)
{
	/* The machine numbers its compilations. */
	const u32 serial =
		vm->offset[VU_METHOD_SERIAL] ? vu_blob_member(vm, blob, VU_METHOD_SERIAL, 4) : 0;
	const u64 id = vu_hash_word(vu_hash_word(0, serial), m->w->frames[native]) + !native;
	const u32 first = m->now.words;

	if (serial && vu_known_add(m, id))
		return true;
	if (!add_compiled(m, vm, blob, native))
		return false;
	if (serial)
		vu_known_keep(m, id, first);
	return true;
}

static noinline bool add_blob(struct vu_merge *m, const struct vu_hotspot *vm, struct vu_blob *blob,
			      u32 native, u64 pc)
{
	if (!vu_blob_find(m->w, vm, pc, blob) ||
	    (blob->kind == VU_BLOB_METHOD && !add_method(m, vm, blob, native)))
		return false;
	if (native)
		vu_merge_note(m, pc);
	return true;
}

static __always_inline bool add_frame(struct vu_merge *m, const struct vu_hotspot *vm,
				      struct vu_blob *blob, u64 epoch, u32 native, u64 ip)
{
	const u64 pc = vu_frame_pc(ip, !native);

	if (pc - vm->interpreter < vm->interpreter_size)
		return native + 1 == vu_merge_nr_native(m) || add_interpreted(m, vm, epoch, native);
	return !vu_hotspot_heap(vm, pc) || (native && vu_merge_repeat(m, pc)) ||
	       add_blob(m, vm, blob, native, pc);
}

/* A range that holds the address of each frame in the code cache */
static struct vu_extent code_cache(const struct vu_hotspot *vm)
{
	u64 start = vm->interpreter, end = start + vm->interpreter_size;

	for (const struct vu_blob_heap *heap = vm->heaps; heap < vm->heaps + VU_HOTSPOT_HEAPS;
	     heap++) {
		if (heap->size && heap->start < start)
			start = heap->start;
		if (heap->start + heap->size > end)
			end = heap->start + heap->size;
	}
	return (struct vu_extent){ start, end - start + 1 };
}

bool vu_hotspot_frames(struct vu_merge *m, const struct vu_runtime *rt)
{
	const u32 nr = vu_merge_nr_native(m);
	const u64 *frames = m->w->frames;
	struct vu_blob blob = { 0 };
	struct vu_extent code;
	struct vu_hotspot vm;
	u64 epoch;

	if (!vu_hotspot_describe(m->w, rt, &vm))
		return true;
	if (!vm.named) {
		vu_merge_unsupported(m, LANGUAGE, vm.version);
		return true;
	}
	vu_merge_begin(m, LANGUAGE);
	code = code_cache(&vm);
	epoch = epoch_of(m->w, &vm);
	for (u32 native = 0; native < nr; native++)
		if (vu_extent_holds(code, frames[native]) &&
		    !(add_frame(m, &vm, &blob, epoch, native, frames[native]) &&
		      vu_merge_place_at(m, native)))
			return false;
	return true;
}
