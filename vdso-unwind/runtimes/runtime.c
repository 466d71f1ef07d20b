// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Put the walker's questions to each runtime.  The calls are direct, because the
 * image has no relocations, and its stack use is bounded by following calls.
 */
#include "runtimes/runtime.h"

#define IF_ROWS(name, hooks, ...) | (u64) !!((hooks)&VU_ROWS) << VU_RUNTIME_##name
#define IF_STEPS(name, hooks, ...) | (u64) !!((hooks)&VU_STEPS) << VU_RUNTIME_##name
#define KINDS(condition) (0 VU_RUNTIMES(condition))

/* Each is a link of one expression. */
#define IS(name, hooks, hook) (((hooks) & (hook)) && rt->kind == VU_RUNTIME_##name)
#define ROW(name, hooks, ...) \
	err = ((hooks)&VU_ROWS) && err == VU_NOT_MINE ? vu_##name##_row(w, pc, row) : err,
#define RULE(name, hooks, ...) \
	IS(name, hooks, VU_RULES) ? vu_##name##_rule(w, ip, interrupted, rule) : (void)0,
#define STEP(name, hooks, ...) err = IS(name, hooks, VU_STEPS) ? vu_##name##_step(w, rt) : err,
#define FRAMES(name, hooks, ...) all = IS(name, hooks, VU_FRAMES) ? vu_##name##_frames(m, rt) : all,

/* Find the row for an instruction in w->object.  Return VU_NOT_MINE if it is no runtime's. */
int vu_runtime_row(struct vu_walk *w, u64 pc, struct vu_row *row)
{
	int err = VU_NOT_MINE;

	return VU_RUNTIMES(ROW) err;
}

/* Examine w->object, which holds a frame's code, and let its runtimes correct @rule. */
void vu_runtime_rule(struct vu_walk *w, u64 ip, bool interrupted, u64 *rule)
{
	struct vu_runtime found, *rt = &found;

	vu_examine(w);
	if (!vu_has_found(w, KINDS(VU_KIND_IF_RULES)))
		return;
	for (int slot = 0; slot < VU_CACHE_RUNTIMES; slot++) {
		const struct vu_object obj = w->object;
		bool own = vu_runtime_at(w, slot, rt) && rt->header == obj.header &&
			   (BIT(rt->kind % 64) & KINDS(VU_KIND_IF_RULES)) && vu_runtime_open(w, rt);

		w->object = obj;
		if (own)
			VU_RUNTIMES(RULE)(void) 0;
	}
}

bool vu_runtime_frames(struct vu_merge *m, const struct vu_runtime *rt)
{
	bool all = true;

	return VU_RUNTIMES(FRAMES) all;
}

static int offer(struct vu_walk *w, const struct vu_runtime *rt)
{
	int err = VU_NOT_MINE;

	return VU_RUNTIMES(STEP) err;
}

/* Return true if the frame is in an object, which w->object then describes. */
static bool discover(struct vu_walk *w)
{
	if (!vu_object_open(w, vu_frame_pc(w->regs.r[VU_IP], w->regs.interrupted))) {
		vu_examine(w);
		return true;
	}
	if (!w->listed)
		vu_examine_all(w);
	w->listed = true;
	return false;
}

/**
 * vu_runtime_step() - offer the runtimes a frame that no unwind data covers
 * @w: the walk; w->regs are those of the frame, which has been recorded
 * @rule: its rule
 *
 * The one that knows the frame moves w->regs to its caller, and sets w->guessed
 * unless it is sure.  While that caller is its own too, it may vu_record() it
 * and go on, which is far faster than to return.  It may also correct the last
 * frame that was recorded.  The answer is never cached.
 *
 * Return: 0 if w->regs are those of a frame that has yet to be recorded,
 * VU_NOT_MINE, VU_ROOT, or the reason why the chain ends.
 */
int vu_runtime_step(struct vu_walk *w, u64 rule)
{
	const bool refused = w->refused;
	/* With VU_RULE_GUESS, the frame has been here before. */
	u64 kinds = !(rule & VU_RULE_GUESS) && discover(w) ? KINDS(IF_ROWS) : 0;
	struct vu_runtime rt;
	int err;

	for (; kinds; kinds &= kinds - 1) {
		err = offer(w, &(struct vu_runtime){ w->object.header, __builtin_ctzl(kinds), 0 });
		if (err != VU_NOT_MINE)
			return err;
	}
	kinds = READ_ONCE(w->cache->runtimes.kinds) & KINDS(IF_STEPS) & ~KINDS(IF_ROWS);
	for (; kinds; kinds &= kinds - 1) {
		for (int slot = 0; slot < VU_CACHE_RUNTIMES; slot++) {
			if (!vu_runtime_at(w, slot, &rt) || (int)rt.kind != __builtin_ctzl(kinds))
				continue;
			err = offer(w, &rt);
			if (err != VU_NOT_MINE)
				return err;
			w->refused = refused;
		}
	}
	return w->fuel < 0 ? VUNWIND_TRUNCATED_STEPS : VU_NOT_MINE;
}

/* Make a byte each of the three numbers in a text such as "8.2.32". */
u32 vu_version_at(struct vu_walk *w, u64 text)
{
	u32 version = 0;

	for (int part = 0; part < 3; part++) {
		u8 number = 0;

		for (int i = 0; i < 4; i++) {
			const u8 digit = vu_peek(w, text++, 1) - '0';

			if (digit > 9)
				break;
			number = 10 * number + digit;
		}
		version = version << 8 | number;
	}
	return version;
}
