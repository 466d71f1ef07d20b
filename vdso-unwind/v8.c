// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Step the frames of V8, the JavaScript engine of node.
 *
 * Each is linked through %rbp, whatever made it.  What takes care is to see
 * whether the code has a frame at all, and that depends on the kind of code:
 *
 * - Functions and regular expressions are compiled into anonymous memory.  They
 *   lack a frame only for a few instructions at either end.
 * - Builtins, the interpreter among them, are one block in V8's own text, of
 *   which there can be a copy near the functions.  Many have no frame, or have
 *   one on slow paths only, and some even make calls without one.  They never
 *   change, so what is learnt about them is kept.
 */
#include "v8.h"
#include "idiom.h"
#include "path.h"

#define FUNCTION_STEPS 32
#define BUILTIN_STEPS 1500

/* A copy of the builtins has a mapping that is at most this much larger. */
#define MAX_COPY_SLACK (256 * 1024UL)

/* It points to the data of the engine that is running. */
#define ROOT_REGISTER VU_R13

#define NO_MARKER (~0UL)

/**
 * struct v8 - what is known about the engine
 * @builtins: the address of their block
 * @size: its size
 * @regexp: the marker of a regular expression's frame, which is in the word below %rbp
 * @exits: those of the frames from which builtins call C++
 */
struct v8 {
	u64 builtins;
	u64 size;
	u64 regexp;
	u64 exits[2];
};

enum code { NATIVE, BUILTIN, FUNCTION };

/**
 * struct stepper - one run of V8's frames
 * @walk: the walk
 * @v8: the engine
 * @copy: the address of a copy of the builtins that has been met, or of the original
 * @functions: the start of the mapping of the last function
 * @functions_size: its size
 */
struct stepper {
	struct vu_walk *walk;
	struct v8 v8;
	u64 copy;
	u64 functions;
	u64 functions_size;
};

/* Where a frame's return address is: above %rbp, or else this many words above %rsp, plus one */
#define FRAMED 0
/* The answers of follow() that are not kept */
#define STEPPED (-1)
#define UNSURE (-2)

/* V8 exports not the bounds of its builtins, but functions that load them into %rax. */
static u64 result_of(struct vu_walk *w, u64 function)
{
	struct vu_insn insn = { .next = function };
	u64 value = 0;

	for (int i = 0; i < 8 && vu_insn_decode(w, insn.next, &insn); i++) {
		u64 addr = insn.base == VU_RIP ? insn.next + insn.disp : value;

		if (insn.flow == VU_FLOW_RETURN)
			return value;
		if (insn.writes != BIT(VU_RAX))
			continue;
		if (insn.opcode == 0xb8 || insn.opcode == 0xc7)
			value = insn.imm;
		else if (insn.opcode == 0x8d)
			value = addr;
		else if (insn.opcode != 0x8b || !vu_read(w, addr, insn.wide ? 8 : 4, &value))
			break;
	}
	return 0;
}

static u64 marker(struct vu_walk *w, const struct vu_exports *table, const char *name)
{
	u64 type;

	return vu_read(w, vu_export(w, table, name, NULL), 4, &type) ? type << 1 : NO_MARKER;
}

static noinline bool learn(struct vu_walk *w, const struct vu_runtime *rt, struct v8 *v8)
{
	struct vu_exports table;
	u64 code, size;

	if (!vu_runtime_open(w, rt))
		return false;
	vu_exports_open(w, &w->object, &table);
	code = vu_export(w, &table, "_ZN2v88internal23DefaultEmbeddedBlobCodeEv", NULL);
	size = vu_export(w, &table, "_ZN2v88internal27DefaultEmbeddedBlobCodeSizeEv", NULL);
	v8->builtins = result_of(w, code);
	v8->size = result_of(w, size);
	v8->regexp = marker(w, &table, "v8dbg_frametype_IrregexpFrame");
	v8->exits[0] = marker(w, &table, "v8dbg_frametype_ExitFrame");
	v8->exits[1] = marker(w, &table, "v8dbg_frametype_BuiltinExitFrame");
	if (!v8->size || !vu_code_region(w, v8->builtins))
		return false;
	vu_state_put(w, rt, v8, sizeof(*v8));
	return true;
}

static bool is_copy(struct stepper *s, const struct vu_region *text)
{
	u64 ours, theirs;

	if (text->end - text->start - s->v8.size > MAX_COPY_SLACK)
		return false;
	for (int at = 0; at < 32; at += 8)
		if (!vu_read(s->walk, s->v8.builtins + at, 8, &ours) ||
		    !vu_read(s->walk, text->start + at, 8, &theirs) || ours != theirs)
			return false;
	return true;
}

static noinline enum code classify_mapping(struct stepper *s, u64 pc)
{
	const struct vu_region *found = vu_code_region(s->walk, pc);
	struct vu_region text;

	if (!found)
		return NATIVE;
	text = *found;
	if (is_copy(s, &text)) {
		s->copy = text.start;
		return BUILTIN;
	}
	if ((text.flags & (VU_REGION_FILE | VU_REGION_PROBES)) || !vu_object_open(s->walk, pc))
		return NATIVE;
	/* A host that describes memory by the page does not show a copy for what it is. */
	if (text.end - text.start == VU_PAGE_SIZE)
		s->walk->guessed = true;
	s->functions = text.start;
	s->functions_size = text.end - text.start;
	return FUNCTION;
}

static __always_inline enum code classify(struct stepper *s, u64 pc)
{
	if (pc - s->functions < s->functions_size)
		return FUNCTION;
	if (pc - s->copy < s->v8.size || pc - s->v8.builtins < s->v8.size)
		return BUILTIN;
	return classify_mapping(s, pc);
}

/* The path has the return address on top of its stack. */
static int take_return(struct vu_path *p)
{
	struct vu_regs *regs = &p->walk->regs;

	if (!vu_path_return(p) || !vu_path_knows(p, VU_RBP))
		return UNSURE;
	if (vu_path_is_plain(p) && p->regs.r[VU_RSP] - regs->r[VU_RSP] < VU_PAGE_SIZE)
		return (int)((p->regs.r[VU_RSP] - regs->r[VU_RSP]) / 8);
	*regs = p->regs;
	return STEPPED;
}

static bool begins_frame(struct vu_path *p)
{
	if (!vu_insn_moves(&p->insn, VU_RSP, VU_RBP))
		return false;
	vu_path_pop(p, VU_RBP);
	return true;
}

/* Baseline code has a builtin make its frame, and gives it the bytecode in %r12. */
static bool calls_prologue(struct vu_walk *w, u64 call)
{
	struct vu_insn load;

	return vu_insn_decode(w, call - 10, &load) && load.next == call && load.opcode == 0xbc &&
	       load.reg == VU_R12;
}

/* Return true if p->insn shows that a function's frame is whole. */
static bool is_in_body(struct vu_path *p)
{
	const struct vu_insn *insn = &p->insn;

	/* A regular expression backtracks through %rbx. */
	return insn->base == VU_RBP || insn->flow == VU_FLOW_CALL ||
	       (vu_insn_jumps_indirectly(insn) && insn->rm == VU_RBX);
}

/* Without a frame, a builtin calls only the write barrier and C, and then tidies up. */
static bool may_end_frameless_call(const struct vu_insn *insn)
{
	return vu_insn_pops(insn) || (insn->writes & BIT(VU_RSP)) || insn->flow == VU_FLOW_JUMP;
}

/* Is the return address on top of the stack, once this has popped what it may? */
static bool is_frameless(struct vu_path *p, enum code code)
{
	const struct vu_insn *insn = &p->insn;

	if (insn->flow == VU_FLOW_CALL)
		return code == FUNCTION && calls_prologue(p->walk, p->regs.r[VU_RIP]);
	/* A jump with an index is a switch, and any other a tail call. */
	if (vu_insn_jumps_indirectly(insn))
		return insn->rm == VU_NO_REG ? insn->plain : code == BUILTIN || insn->rm != VU_RBX;
	return insn->flow == VU_FLOW_RETURN || begins_frame(p);
}

/* An exception takes the stack from its handler's frame, and goes there through %rdi. */
static bool throws(const struct vu_insn *insn)
{
	return (insn->opcode == 0x8b && insn->reg == VU_RSP && insn->base == ROOT_REGISTER) ||
	       (vu_insn_jumps_indirectly(insn) && insn->rm == VU_RDI);
}

static noinline int follow(struct stepper *s, enum code code)
{
	struct vu_path p;

	vu_path_start(&p, s->walk, code == FUNCTION ? FUNCTION_STEPS : BUILTIN_STEPS);
	while (vu_path_peek(&p)) {
		int where;

		if (vu_path_leaves_frame(&p) || throws(&p.insn) ||
		    (p.returned && !may_end_frameless_call(&p.insn)))
			return FRAMED;
		if (is_frameless(&p, code)) {
			where = take_return(&p);
			if (where != UNSURE)
				return where;
			vu_path_turn_back(&p);
		} else if (code == FUNCTION && is_in_body(&p)) {
			return FRAMED;
		} else {
			vu_path_advance(&p);
		}
	}
	return code == FUNCTION ? FRAMED : UNSURE;
}

static int find_return(struct stepper *s, enum code code)
{
	struct vu_walk *w = s->walk;
	u64 ip = w->regs.r[VU_RIP];
	int where;

	if (code == FUNCTION)
		return w->regs.interrupted ? follow(s, code) : FRAMED;
	if (ip - s->copy <= s->v8.size)
		ip += s->v8.builtins - s->copy;
	if (vu_finding_get(w, ip, &where))
		return where;
	where = follow(s, code);
	if (where >= 0)
		vu_finding_put(w, ip, where);
	return where;
}

static int step_frame(struct stepper *s, enum code code)
{
	struct vu_walk *w = s->walk;
	struct vu_regs *regs = &w->regs;
	u64 sp = regs->r[VU_RSP], fp = regs->r[VU_RBP];
	int where = find_return(s, code);

	if (where == STEPPED)
		return 0;
	w->guessed |= where == UNSURE;
	if (where > 0) {
		sp += 8UL * where;
		if (!vu_read(w, sp - 8, 8, &regs->r[VU_RIP]))
			return VUNWIND_TRUNCATED_BAD_STACK;
	} else {
		if (!(regs->known & BIT(VU_RBP)))
			return VUNWIND_TRUNCATED_LOST_REGISTER;
		if (fp < sp || fp % 8 || !vu_can_read(w, fp, 16))
			return VUNWIND_TRUNCATED_BAD_STACK;
		sp = fp + 16;
		regs->r[VU_RBP] = vu_load(fp, 8);
		regs->r[VU_RIP] = vu_load(fp + 8, 8);
	}
	regs->r[VU_RSP] = sp;
	regs->known &= BIT(VU_RIP) | BIT(VU_RSP) | BIT(VU_RBP);
	regs->interrupted = false;
	return 0;
}

static u64 frame_marker(struct vu_walk *w, u64 sp, u64 fp)
{
	u64 word;

	return fp > sp && vu_read(w, fp - 8, 8, &word) ? word : 0;
}

/*
 * Another compiler's code is in anonymous memory too.  That is called from C++,
 * as of V8's only regular expressions are, and its %rbp may be a builtin's.
 */
static bool is_foreign(struct stepper *s, const struct vu_regs *callee, enum code caller)
{
	u64 found;

	if (s->walk->regs.r[VU_RSP] != callee->r[VU_RBP] + 16)
		return caller == NATIVE;
	found = frame_marker(s->walk, callee->r[VU_RSP], callee->r[VU_RBP]);
	if (caller == NATIVE)
		return found != s->v8.regexp;
	return found == s->v8.exits[0] || found == s->v8.exits[1];
}

/**
 * vu_v8_step() - step a run of V8's frames
 * @w: the walk
 * @rt: the engine
 *
 * Return: as for vu_runtime_step().
 */
int vu_v8_step(struct vu_walk *w, const struct vu_runtime *rt)
{
	struct stepper s = { .walk = w };
	const struct vu_regs first = w->regs;
	const bool guessed = w->guessed;
	enum code code, caller;
	int err;

	if (!vu_state_get(w, rt, &s.v8, sizeof(s.v8)) && !learn(w, rt, &s.v8))
		return VU_NOT_MINE;
	s.copy = s.v8.builtins;
	code = classify(&s, vu_frame_pc(first.r[VU_RIP], first.interrupted));
	if (code == NATIVE)
		return VU_NOT_MINE;

	err = step_frame(&s, code);
	caller = err ? NATIVE : classify(&s, w->regs.r[VU_RIP] - 1);
	if (code == FUNCTION && (err || is_foreign(&s, &first, caller))) {
		w->regs = first;
		w->guessed = guessed;
		return VU_NOT_MINE;
	}
	while (!err && caller != NATIVE) {
		u64 sp = w->regs.r[VU_RSP];

		code = caller;
		err = vu_record(w, w->regs.r[VU_RIP], sp) ?: step_frame(&s, code);
		if (!err && w->regs.r[VU_RSP] <= sp)
			return VUNWIND_TRUNCATED_LOOP;
		caller = classify(&s, w->regs.r[VU_RIP] - 1);
		w->guessed |= code == FUNCTION && caller == NATIVE;
	}
	if (!err && !vu_may_return_to(w, w->regs.r[VU_RIP]))
		return VUNWIND_TRUNCATED_BAD_ADDRESS;
	return err;
}
