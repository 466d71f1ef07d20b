// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Find the rule for a frame: in the cache, or else among the sources of exact unwind data. */
#include "arch/idiom.h"
#include "arch/signal.h"
#include "formats/source.h"
#include "guess/guess.h"
#include "runtimes/runtime.h"
#include "walk/lookup.h"

/*
 * Where the vDSO has no CFI, its code says as much.  It is a few small functions from a
 * compiler, with no switch and no call that does not return, so every path is a real one.
 */
static bool vdso_row(struct vu_walk *w, u64 ip, struct vu_row *row)
{
	struct vu_exports table;

	if (VU_VDSO_HAS_CFI || w->object.eh_frame_hdr || vu_follows_sigreturn(w, ip))
		return false;
	vu_exports_open(w, &w->object, &table);
	return vu_export(w, &table, "__kernel_rt_sigreturn", NULL) && vu_search_code(w, ip, row);
}

/*
 * Find the row for the instruction that holds @pc, without the cache.  Return 0,
 * VUNWIND_TRUNCATED_NO_INFO if no source covers it, or another reason.
 */
int vu_row_find(struct vu_walk *w, u64 pc, struct vu_row *row)
{
	int err = vu_object_open(w, pc);

	if (err)
		return err;
	err = vu_eh_frame_row(w, &w->object, pc, row);
	if (err == VUNWIND_TRUNCATED_NO_INFO)
		err = vu_sframe_row(w, &w->object, pc, row);
	if (err != VUNWIND_TRUNCATED_NO_INFO)
		return err;
	/* A runtime knows better: Go's .debug_frame is wrong wherever its own tables are. */
	err = vu_runtime_row(w, pc, row);
	return err == VU_NOT_MINE ? vu_supplied_row(w, &w->object, pc, row) : err;
}

/*
 * No call precedes this return address, so the row that precedes it may well
 * be another function's.  Only one that expects this can be believed.
 */
static u64 planted_rule(struct vu_walk *w, u64 ip, bool found, struct vu_row *row)
{
	if (vu_is_sigreturn(w, ip)) {
		vu_signal_row(row);
		return VU_RULE_SIGNAL;
	}
	if (vu_is_context_root(w, ip))
		return VU_RULE_ROOT;
	if (found && (row->signal || row->how[VU_IP] == VU_UNDEFINED))
		return vu_rule_pack(row);
	return VU_RULE_PLANTED;
}

/* @row is set if *@rule is of VU_KIND_FRAME or VU_KIND_ROW. */
static noinline int parse_rule(struct vu_walk *w, u64 ip, bool interrupted, u64 *rule,
			       struct vu_row *row)
{
	int err = vu_row_find(w, vu_frame_pc(ip, interrupted), row);

	if (err && err != VUNWIND_TRUNCATED_NO_INFO)
		return err;
	if (!interrupted && !vu_follows_call(w, ip)) {
		*rule = planted_rule(w, ip, !err, row);
	} else if (!err) {
		*rule = vu_checked_rule(w, ip, interrupted, row);
	} else if (interrupted && vu_in_sigreturn(w, ip)) {
		vu_signal_row(row);
		*rule = VU_RULE_ROW;
	} else if (vu_object_holds(w, vu_frame_pc(ip, interrupted)) &&
		   ((interrupted && vu_stub_row(w, ip, row)) || vdso_row(w, ip, row))) {
		*rule = vu_rule_pack(row);
	} else {
		*rule = VU_RULE_NO_INFO;
	}
	return 0;
}

static __always_inline u64 quick_rule(struct vu_walk *w, u64 ip, bool interrupted)
{
	const u64 pc = vu_frame_pc(ip, interrupted);
	struct vu_brief brief;

	/* The instruction is looked at last, and is seldom in the data cache. */
	vu_prefetch(pc);
	if (!vu_has_briefs(w, pc) || !vu_eh_frame_brief(w, pc, &brief) ||
	    (!interrupted && !vu_follows_call(w, ip)))
		return VU_RULE_ROW;
	return vu_checked_brief(w, ip, interrupted, &brief);
}

/* What parse_rule() would find for ordinary code, or else VU_RULE_ROW */
u64 vu_quick_rule(struct vu_walk *w, u64 ip, bool interrupted)
{
	return quick_rule(w, ip, interrupted);
}

/*
 * Some runtimes have only ordinary frames, so nothing else would notice them.  Without
 * logical frames that matters only for their rules, and those runtimes come by dlopen().
 */
static __always_inline bool may_meet_runtime(u64 tag)
{
	return VU_HOST_HAS(LOGICAL) || tag;
}

/* The rest of vu_rule_find().  *@rule is the quick one. */
static noinline int find_slowly(struct vu_walk *w, u64 ip, bool interrupted, u64 tag, u64 *rule)
{
	const u64 pc = vu_frame_pc(ip, interrupted);
	struct vu_row row;
	int err = vu_rule_kind(*rule) == VU_KIND_ROW ? parse_rule(w, ip, interrupted, rule, &row) :
						       vu_object_open(w, pc);

	if (err || !vu_object_holds(w, pc))
		return err;
	if (may_meet_runtime(tag)) {
		vu_runtime_rule(w, ip, interrupted, rule);
		if (w->fuel < 0)
			return VUNWIND_TRUNCATED_STEPS;
	}
	vu_frame_keep(w, ip, interrupted, *rule, &row);
	return vu_rule_allowed(w, *rule);
}

/* vu_rule_get(), for a frame that has just been looked for in vain, with or without a tag */
__hot int vu_rule_find(struct vu_walk *w, u64 ip, bool interrupted, u64 *rule)
{
	const u64 tag = vu_tag_of(w, vu_frame_pc(ip, interrupted));

	if (VU_HOST_HAS(TAGS) && tag != VU_TAG_UNKNOWN &&
	    vu_rule_recall(w, ip, tag, interrupted, rule))
		return vu_rule_allowed(w, *rule);
	*rule = quick_rule(w, ip, interrupted);
	if (unlikely(vu_rule_kind(*rule) == VU_KIND_ROW || tag == VU_TAG_UNKNOWN ||
		     (may_meet_runtime(tag) && !vu_needs_no_runtime(w, w->briefs.header))))
		return find_slowly(w, ip, interrupted, tag, rule);
	vu_rule_keep(w, ip, tag, interrupted, *rule);
	return vu_rule_allowed(w, *rule);
}

/*
 * Get the rule for a frame, from the cache if it is there.  Return 0,
 * VUNWIND_TRUNCATED_BAD_ADDRESS if @ip is not code, or another reason.
 */
int vu_rule_get(struct vu_walk *w, u64 ip, bool interrupted, u64 *rule)
{
	if (vu_rule_recall(w, ip, 0, interrupted, rule))
		return vu_rule_allowed(w, *rule);
	return vu_rule_find(w, ip, interrupted, rule);
}

/**
 * vu_row_get() - get the whole row behind the rule of w->regs
 * @w: the walk
 * @rule: the rule; replaced if its row has left the cache
 * @row: receives the row, if *@rule ends up of VU_KIND_FRAME or VU_KIND_ROW
 *
 * Return: 0, or the reason why a row that had left the cache was not found again.
 */
int vu_row_get(struct vu_walk *w, u64 *rule, struct vu_row *row)
{
	bool interrupted = w->regs.interrupted;
	u64 ip = w->regs.r[VU_IP];
	int err;

	if (vu_rule_kind(*rule) != VU_KIND_ROW) {
		vu_rule_unpack(*rule, row);
		return 0;
	}
	if (vu_row_recall(w, *rule, row))
		return 0;
	err = parse_rule(w, ip, interrupted, rule, row);
	if (!err && vu_object_holds(w, vu_frame_pc(ip, interrupted)))
		vu_frame_keep(w, ip, interrupted, *rule, row);
	return err;
}
