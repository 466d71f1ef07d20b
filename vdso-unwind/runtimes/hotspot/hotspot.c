// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Step HotSpot's frames as it does itself.  Compiled code has frames of the size
 * that its blob gives, and uses the frame pointer like any register.  The
 * interpreter's are linked through that.  It takes its arguments in words that it
 * adds to its caller's frame, and so keeps the stack pointer that the caller had.
 */
#include "runtimes/hotspot/hotspot.h"
#include "arch/idiom.h"
#include "runtimes/links.h"

#define MAX_SCRATCH 40

static int step_interpreted(struct vu_walk *w, struct vu_links *links, const struct vu_blob *blob)
{
	u64 fp = w->regs.r[VU_FP], sp;
	int err = vu_follow_fp(w, links);

	if (err)
		return err;
	sp = vu_peek(w, fp + VU_INTERPRETED_CALLER_SP, 8);
	/* Where its operands have a pointer of their own, a callee takes the room that they left. */
	if (!VU_CALL_PUSHES && fp - sp < VU_HOTSPOT_MAX_FRAME &&
	    w->regs.r[VU_IP] - blob->start < blob->size)
		sp = fp + 16;
	if (sp % 8 || sp <= fp || sp - fp > VU_HOTSPOT_MAX_FRAME)
		return VUNWIND_TRUNCATED_BAD_STACK;
	w->regs.r[VU_SP] = sp;
	return 0;
}

static int step_whole(struct vu_walk *w, struct vu_links *links, const struct vu_blob *blob)
{
	u64 link = w->regs.r[VU_SP] + blob->frame_size - 16;

	if (blob->kind == VU_BLOB_INTERPRETER)
		return step_interpreted(w, links, blob);
	/* The stubs that deoptimise align the stack pointer below a frame of the stated size. */
	if (!blob->frame_size || (blob->kind == VU_BLOB_STUB && w->regs.r[VU_FP] == link + 8))
		return vu_follow_fp(w, links);
	return vu_follow_link(w, links, link);
}

/* Some operations on strings keep a few words below the frame, for the length of a loop. */
static void skip_scratch(struct vu_walk *w, const struct vu_hotspot *vm, const struct vu_blob *blob)
{
	u64 sp = w->regs.r[VU_SP], word;

	for (u64 skip = sp % 16; skip <= MAX_SCRATCH; skip += 16) {
		if (vu_read(w, sp + skip + blob->frame_size - 8, 8, &word) &&
		    vu_hotspot_heap(vm, word)) {
			w->regs.r[VU_SP] += skip;
			w->guessed |= skip;
			return;
		}
	}
}

/*
 * Java is called only from whole frames.  So are the stubs that may block, but
 * a frame that has been interrupted, or that calls anything else, needs a look.
 *
 * If the caller's stack pointer is not the one to record, *@above receives that.
 */
static int step_blob(struct vu_walk *w, const struct vu_hotspot *vm, const struct vu_blob *blob,
		     struct vu_links *links, bool calls_java, u64 *above)
{
	bool stated = blob->kind == VU_BLOB_STUB && blob->frame_size && !w->regs.interrupted;
	const u64 sp = w->regs.r[VU_SP];
	enum vu_edge edge = VU_EDGE_WHOLE;

	if (!w->regs.interrupted && w->regs.r[VU_IP] == vm->call_stub)
		return vu_follow_fp(w, links);
	if (!stated && (!calls_java || blob->kind == VU_BLOB_STUB))
		edge = vu_hotspot_edge(w, vm, blob);
	if (blob->kind == VU_BLOB_INTERPRETER)
		*above = edge == VU_EDGE_STEPPED ? sp + 8 : w->regs.r[VU_FP] + 16;
	if (edge == VU_EDGE_STEPPED)
		return 0;
	if (edge == VU_EDGE_LOST)
		return VUNWIND_TRUNCATED_NO_INFO;
	if (edge == VU_EDGE_LINKED)
		return vu_follow_fp(w, links);
	w->guessed |= edge == VU_EDGE_UNKNOWN;
	if (w->regs.interrupted && blob->kind == VU_BLOB_METHOD)
		skip_scratch(w, vm, blob);
	return step_whole(w, links, blob);
}

/*
 * Step and record the frames that the same code has called, as in a recursion or
 * in the interpreter.  Each is whole, and leaves nothing to look up.
 */
static noinline void step_within(struct vu_walk *w, const struct vu_hotspot *vm,
				 const struct vu_blob *blob, const struct vu_links links)
{
	struct vu_regs *regs = &w->regs;
	const bool interpreted = blob->kind == VU_BLOB_INTERPRETER;
	const u64 after = blob->start + 1, to_link = blob->frame_size - 16;
	u64 ip = regs->r[VU_IP], sp = regs->r[VU_SP], fp = regs->r[VU_FP], size = blob->size;
	struct vu_sink sink = vu_sink_begin(w);

	if (!(regs->known & BIT(VU_FP)) || (!interpreted && !blob->frame_size))
		return;
	/* Return addresses that deoptimisation has replaced are among the handlers. */
	if (!interpreted)
		size = vu_blob_address(vm, blob, VU_METHOD_DEOPT) - after;
	if (size > blob->size)
		return;
	for (;;) {
		u64 link = interpreted ? fp : sp + to_link, caller;

		if (link < sp || !vu_links_have(links, link))
			break;
		caller = vu_load(link + 8, 8);
		if (caller - after >= size || !vu_sink_add(&sink, caller, link + 16))
			break;
		ip = caller;
		fp = vu_load(link, 8);
		sp = link + 16;
	}
	vu_sink_end(w, &sink);
	regs->r[VU_IP] = ip;
	regs->r[VU_SP] = sp;
	regs->r[VU_FP] = fp;
}

/* Step a run of HotSpot's frames.  Return as for vu_runtime_step(). */
int vu_hotspot_step(struct vu_walk *w, const struct vu_runtime *rt)
{
	struct vu_regs *regs = &w->regs;
	u64 pc = vu_frame_pc(regs->r[VU_IP], regs->interrupted);
	const u32 first = *w->nr - 1;
	struct vu_blob blob = { 0 };
	struct vu_links links = { 0 };
	bool calls_java = false;
	struct vu_hotspot vm;

	if (vu_object_holds(w, pc) || !vu_hotspot_describe(w, rt, &vm) || !vu_hotspot_heap(&vm, pc))
		return VU_NOT_MINE;
	if (!vu_blob_find(w, &vm, pc, &blob))
		return VUNWIND_TRUNCATED_NO_INFO;
	w->guessed |= !vu_hotspot_is_known(&vm);

	for (;;) {
		const bool from_stub = blob.kind == VU_BLOB_STUB;
		const u64 lowest = regs->r[VU_SP] + !regs->interrupted;
		const bool frozen =
			from_stub && *w->nr - 1 != first && vu_blob_thaws(w, &vm, &blob);
		u64 above = 0;
		int err = frozen ? vu_step_frozen(w, rt, &vm, first, &above) :
				   step_blob(w, &vm, &blob, &links, calls_java, &above);

		if (err || regs->r[VU_SP] < lowest)
			return err ?: VUNWIND_TRUNCATED_BAD_STACK;
		/* C++ calls stubs only, the call stub among them. */
		if (!vu_hotspot_heap(&vm, regs->r[VU_IP]))
			return from_stub && vu_may_return_to(w, regs->r[VU_IP]) ?
				       0 :
				       VUNWIND_TRUNCATED_BAD_ADDRESS;
		calls_java = !from_stub || frozen;
		if (!vu_blob_find(w, &vm, regs->r[VU_IP] - 1, &blob))
			return VUNWIND_TRUNCATED_BAD_ADDRESS;
		regs->r[VU_IP] = vu_blob_original_ip(w, &vm, &blob, regs->r[VU_IP], regs->r[VU_SP]);
		err = vu_record(w, regs->r[VU_IP], above ?: regs->r[VU_SP]);
		if (err)
			return err;
		if (calls_java && blob.kind != VU_BLOB_STUB)
			step_within(w, &vm, &blob, links);
	}
}
