// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Walk a stack.
 *
 * Almost every frame can be stepped knowing only %rsp and %rbp, and sprint()
 * does just that.  When it meets a frame that needs more, the frames that it
 * passed are stepped again with every register.  No frame is stepped more than
 * twice, and neither pass parses anything once the cache is warm.
 */
#include "access.h"
#include "cache.h"

/* Signal stacks and fibers make the stack pointer jump down, but not this often. */
#define MAX_STACK_SWITCHES 64

/* Returned in place of a reason once the outermost frame has been recorded */
#define REACHED_ROOT (-1)

/**
 * struct runner - the little that sprint() knows about a frame
 * @ip: its instruction pointer
 * @sp: its stack pointer
 * @rbp_at: where its %rbp is saved, or 0 if that is still in w->regs
 * @rule: its rule
 * @last_word: the highest address at which this stack has a word to read
 * @out: where its @ip is to be recorded
 */
struct runner {
	u64 ip;
	u64 sp;
	u64 rbp_at;
	u64 rule;
	u64 last_word;
	u64 *out;
};

static bool runner_rbp(struct vu_walk *w, u64 rbp_at, u64 sp_low, u64 last_word, u64 *rbp)
{
	if (!rbp_at) {
		*rbp = w->regs.r[VU_RBP];
		return w->regs.known & BIT(VU_RBP);
	}
	if (rbp_at < sp_low || rbp_at > last_word)
		return false;
	*rbp = vu_load(rbp_at, 8);
	return true;
}

/*
 * Record and step frames for as long as their rules are cached and simple.
 * Return false if r->rule is not that of r->ip, because it was not cached.
 */
static noinline bool run(struct vu_walk *w, struct runner *r, u64 stack_start)
{
	u64 ip = r->ip, sp = r->sp, rbp_at = r->rbp_at, rule = r->rule;
	u64 *out = r->out, *full = w->frames + w->max_frames;
	const struct vu_cache_view view = vu_cache_view(w);
	const u64 last_word = r->last_word;
	bool cached = true;

	while (out < full) {
		u64 ra_at = sp + vu_rule_offset(rule), words;

		if (rule & (VU_RULE_RBP | VU_RULE_SLOW)) {
			u64 rbp;

			if ((rule & VU_RULE_SLOW) ||
			    !runner_rbp(w, rbp_at, stack_start, last_word, &rbp))
				break;
			ra_at = rbp + vu_rule_offset(rule);
			if (ra_at < sp)
				break;
		}
		if (unlikely(ra_at > last_word))
			break;

		*out++ = ip;
		words = vu_rule_rbp_words(rule);
		rbp_at = words ? ra_at - 8 * words : rbp_at;
		sp = ra_at + 8;
		ip = vu_load(ra_at, 8);
		if (unlikely(!vu_cache_get(view, ip, &rule))) {
			cached = false;
			break;
		}
	}
	*r = (struct runner){ ip, sp, rbp_at, rule, last_word, out };
	return cached;
}

/*
 * Record as many frames as %rsp and %rbp allow, from w->regs on, whose rule is
 * *@rule.  w->regs stays where it was.  On return, *@ip and *@rule belong to the
 * first frame that has not been recorded.
 */
static int sprint(struct vu_walk *w, u64 *ip, u64 *rule)
{
	struct runner r = { *ip, w->regs.r[VU_RSP], 0, *rule, 0, w->frames + *w->nr };
	const struct vu_region *stack = vu_region_of(w, r.sp);
	u64 stack_start;
	bool cached;
	int err = 0;

	if (!stack || !(stack->flags & VU_REGION_READ) || stack->end - r.sp < 8)
		return 0;
	stack_start = stack->start;
	r.last_word = stack->end - 8;

	do {
		cached = run(w, &r, stack_start);
		WRITE_ONCE(*w->nr, r.out - w->frames);
		if (!cached)
			err = vu_rule_get(w, r.ip, false, &r.rule);
	} while (!cached && !err);

	*ip = r.ip;
	*rule = r.rule;
	return err;
}

/* Move w->regs, whose rule is @rule, to its caller. */
static noinline int step(struct vu_walk *w, u64 rule)
{
	struct vu_row row;
	int err;

	/* Only the process's entry point runs with nothing on its stack. */
	if (rule == VU_RULE_NO_INFO)
		return w->regs.r[VU_RSP] == w->start_stack ? REACHED_ROOT :
							     VUNWIND_TRUNCATED_NO_INFO;
	err = vu_row_get(w, vu_frame_pc(&w->regs), rule, &row);
	return err ?: vu_row_apply(w, &row, &w->regs);
}

static int get_rule(struct vu_walk *w, u64 *rule)
{
	return vu_rule_get(w, w->regs.r[VU_RIP], w->regs.interrupted, rule);
}

/* Bring w->regs past the last @count frames, which sprint() has recorded. */
static int catch_up(struct vu_walk *w, u32 count)
{
	while (count--) {
		u64 rule;
		int err = get_rule(w, &rule) ?: step(w, rule);

		if (err)
			return err;
	}
	return 0;
}

static bool record(struct vu_walk *w, u64 ip)
{
	u32 nr = *w->nr;

	if (nr >= w->max_frames)
		return false;
	w->frames[nr] = ip;
	barrier();
	WRITE_ONCE(*w->nr, nr + 1);
	return true;
}

static int walk_frames(struct vu_walk *w)
{
	int switches = 0;

	for (;;) {
		u64 ip = w->regs.r[VU_RIP], rule, sp;
		u32 first = *w->nr;
		int err = get_rule(w, &rule) ?: sprint(w, &ip, &rule);
		u32 sprinted = *w->nr - first;

		/* A return address that is not code is no frame; the sampled one is a fact. */
		if (err == VUNWIND_TRUNCATED_BAD_ADDRESS && *w->nr)
			return err;
		if (!record(w, ip))
			return VUNWIND_TRUNCATED_DEPTH;
		if (err)
			return err;
		if (rule == VU_RULE_ROOT)
			return REACHED_ROOT;

		err = catch_up(w, sprinted);
		if (err)
			return err;
		sp = w->regs.r[VU_RSP];
		err = step(w, rule);
		if (err)
			return err;
		if (w->regs.r[VU_RSP] == sp && w->regs.r[VU_RIP] == ip)
			return VUNWIND_TRUNCATED_LOOP;
		if (w->regs.r[VU_RSP] <= sp && ++switches > MAX_STACK_SWITCHES)
			return VUNWIND_TRUNCATED_LOOP;
	}
}

/* Reset the members of a walk that are not the host's. */
void vu_walk_init(struct vu_walk *w)
{
	w->fuel = VU_WALK_FUEL;
	w->refused = false;
	w->guessed = false;
	w->next_recent = 0;
	for (size_t i = 0; i < ARRAY_SIZE(w->recent); i++)
		w->recent[i].end = 0;
	w->object.end = 0;
}

/**
 * vu_walk() - find the call chain that leads to w->regs
 * @w: the walk, with the host's members set; w->regs is used up
 *
 * Takes no lock, allocates nothing and may be abandoned at any instruction.
 *
 * Return: the verdict on the *w->nr frames, of which there is at least one.
 */
enum vunwind_verdict vu_walk(struct vu_walk *w)
{
	int end;

	vu_walk_init(w);
	WRITE_ONCE(*w->nr, 0);
	end = walk_frames(w);
	if (end == REACHED_ROOT)
		return w->guessed ? VUNWIND_GUESSED : VUNWIND_COMPLETE;
	if (w->refused && end < VUNWIND_TRUNCATED_UNSAFE_MEMORY)
		return VUNWIND_TRUNCATED_UNSAFE_MEMORY;
	return end;
}
