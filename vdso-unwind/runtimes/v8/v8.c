// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Step the frames of V8, the JavaScript engine of node.
 *
 * Each is linked through the frame pointer.  What takes care is to see whether
 * the code has a frame at all, and that depends on the kind of code:
 *
 * - Functions and regular expressions are compiled into anonymous memory.  They
 *   lack a frame only for a few instructions at either end.
 * - Builtins, the interpreter among them, are one block in V8's own text, of
 *   which there can be a copy near the functions.  Many have no frame, or have
 *   one on slow paths only, and some even make calls without one.  They never
 *   change, so what is learnt about them is kept.
 */
#include "runtimes/v8/v8.h"
#include "arch/idiom.h"
#include "guess/emulate.h"
#include "guess/guess.h"

enum vu_v8_code vu_v8_classify_mapping(struct vu_v8_stepper *s, u64 pc)
{
	const struct vu_region *found = vu_code_region(s->walk, pc);
	struct vu_region text;

	if (!found)
		return NATIVE;
	text = *found;
	if (vu_v8_is_copy(s->walk, s->runtime, &s->v8, &text)) {
		s->copy = text.start;
		return BUILTIN;
	}
	if ((text.flags & (VU_REGION_FILE | VU_REGION_PROBES)) || !vu_object_open(s->walk, pc))
		return NATIVE;
	/* A copy is known by its size. */
	s->walk->guessed |= text.flags & VU_REGION_PART;
	s->functions = text.start;
	s->functions_size = text.end - text.start;
	return FUNCTION;
}

static int find_return(struct vu_v8_stepper *s, enum vu_v8_code code)
{
	struct vu_walk *w = s->walk;
	u64 key = w->regs.r[VU_IP];
	int where;

	if (code == FUNCTION && !w->regs.interrupted)
		return FRAMED;
	if (code == FUNCTION)
		key = vu_code_key(w, key);
	else if (key - s->copy <= s->v8.size)
		key += s->v8.builtins - s->copy;
	if (key && vu_finding_get(w, key, &where))
		return where;
	where = vu_v8_find_frame(s, code);
	if (key && where >= 0)
		vu_finding_put(w, key, where);
	return where;
}

static int step_frame(struct vu_v8_stepper *s, enum vu_v8_code code)
{
	struct vu_walk *w = s->walk;
	u64 ip = w->regs.r[VU_IP], sp = w->regs.r[VU_SP];
	int where = find_return(s, code);

	s->above = where == STEPPED || where > 0 ? sp + 8 : 0;
	if (where == STEPPED)
		return 0;
	if (where == LOST)
		return VUNWIND_TRUNCATED_NO_INFO;
	w->guessed |= where == UNSURE;
	if (where <= 0) {
		if (code == BUILTIN && !w->regs.interrupted)
			s->framed = ip;
		return vu_follow_fp(w, &s->links);
	}
	sp += 8UL * (where % IN_LINK);
	if (where & IN_LINK)
		ip = vu_value(&w->regs, VU_LINK_REG);
	else if (!vu_read(w, sp - 8, 8, &ip))
		return VUNWIND_TRUNCATED_BAD_STACK;
	vu_return_to(&w->regs, ip, sp);
	return 0;
}

/* Record and step the frames that need no thought, but leave the last to step_frame(). */
static noinline void follow_links(struct vu_v8_stepper *s)
{
	struct vu_walk *w = s->walk;
	struct vu_regs *regs = &w->regs;
	u64 ip = regs->r[VU_IP], sp = regs->r[VU_SP], fp = regs->r[VU_FP], above = s->above;
	const u64 after = s->functions + 1, size = s->functions_size, framed = s->framed;
	const struct vu_links links = s->links;
	struct vu_sink sink = vu_sink_begin(w);

	if (!(regs->known & BIT(VU_FP)) || (ip - after >= size && ip != framed))
		return;
	while (fp >= sp && vu_links_have(links, fp)) {
		u64 caller = vu_load(fp + 8, 8);

		if ((caller - after >= size && (caller != framed || !framed)) ||
		    !vu_sink_add(&sink, ip, above ?: sp))
			break;
		above = 0;
		ip = caller;
		sp = fp + 16;
		fp = vu_load(fp, 8);
	}
	vu_sink_end(w, &sink);
	regs->r[VU_IP] = ip;
	regs->r[VU_SP] = sp;
	regs->r[VU_FP] = fp;
	s->above = above;
}

static u64 frame_marker(struct vu_walk *w, u64 sp, u64 fp)
{
	u64 word;

	return fp > sp && vu_read(w, fp - 8, 8, &word) ? word : 0;
}

/*
 * Another compiler's code is in anonymous memory too.  That is called from C++,
 * as of V8's only regular expressions are, and its frame pointer may be a builtin's.
 */
static bool is_foreign(struct vu_v8_stepper *s, const struct vu_regs *callee,
		       enum vu_v8_code caller)
{
	u64 found;

	if (s->walk->regs.r[VU_SP] != callee->r[VU_FP] + 16)
		return caller == NATIVE;
	found = frame_marker(s->walk, callee->r[VU_SP], callee->r[VU_FP]);
	if (caller == NATIVE)
		return found != s->v8.regexp;
	return found < 128 && found % 2 == 0 && (s->v8.exits & BIT(found / 2));
}

/* Step a run of V8's frames.  Return as for vu_runtime_step(). */
int vu_v8_step(struct vu_walk *w, const struct vu_runtime *rt)
{
	struct vu_v8_stepper s = { .walk = w, .runtime = rt };
	const struct vu_regs first = w->regs;
	const u32 first_nr = *w->nr - 1;
	const bool guessed = w->guessed;
	enum vu_v8_code code, caller;
	int err;

	if (!vu_v8_describe(w, rt, &s.v8) || !s.v8.size)
		return VU_NOT_MINE;
	s.copy = s.v8.builtins;
	code = vu_v8_classify(&s, vu_frame_pc(first.r[VU_IP], first.interrupted));
	if (code == NATIVE)
		return VU_NOT_MINE;

	err = step_frame(&s, code);
	caller = err ? NATIVE : vu_v8_classify(&s, w->regs.r[VU_IP] - 1);
	if (code == FUNCTION && (err || is_foreign(&s, &first, caller))) {
		w->regs = first;
		w->guessed = guessed;
		return VU_NOT_MINE;
	}
	while (!err && caller != NATIVE) {
		u64 sp;

		follow_links(&s);
		sp = w->regs.r[VU_SP];
		code = vu_v8_classify(&s, w->regs.r[VU_IP] - 1);
		err = vu_record(w, w->regs.r[VU_IP], s.above ?: sp) ?: step_frame(&s, code);
		if (!err && w->regs.r[VU_SP] <= sp)
			err = VUNWIND_TRUNCATED_LOOP;
		caller = vu_v8_classify(&s, w->regs.r[VU_IP] - 1);
		w->guessed |= code == FUNCTION && caller == NATIVE;
	}
	vu_carry(w, rt, VU_V8_RUN(first_nr, s.copy));
	if (!err && !vu_may_return_to(w, w->regs.r[VU_IP]))
		return VUNWIND_TRUNCATED_BAD_ADDRESS;
	return err;
}
