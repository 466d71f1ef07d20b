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
#include "guess.h"
#include "source.h"

/* Signal stacks and fibers make the stack pointer jump down, but not this often. */
#define MAX_STACK_SWITCHES 64

/* The room that a uretprobe's trampoline has, and the most words that it pushes */
#define PROBE_SIZE 128
#define PROBE_PUSHES 3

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

		if (rule & (VU_RULE_RBP | VU_RULE_SLOW | VU_RULE_GUESS)) {
			u64 base = sp;

			if (rule & VU_RULE_SLOW)
				break;
			if (unlikely(rule & VU_RULE_GUESS))
				w->guessed = true;
			if ((rule & VU_RULE_RBP) &&
			    !runner_rbp(w, rbp_at, stack_start, last_word, &base))
				break;
			ra_at = base + vu_rule_offset(rule);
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
 * Record as many frames as %rsp and %rbp allow, from @r on, which starts as
 * w->regs.  w->regs stays where it was.  On return, @r is the first frame that
 * has not been recorded.
 */
static int sprint(struct vu_walk *w, struct runner *r)
{
	const struct vu_region *stack = vu_region_of(w, r->sp);
	u64 stack_start;
	bool cached;
	int err = 0;

	if (!stack || !(stack->flags & VU_REGION_READ) || stack->end - r->sp < 8)
		return 0;
	stack_start = stack->start;
	r->last_word = stack->end - 8;

	do {
		cached = run(w, r, stack_start);
		WRITE_ONCE(*w->nr, r->out - w->frames);
		if (!cached)
			err = vu_rule_get(w, r->ip, false, &r->rule);
	} while (!cached && !err);
	return err;
}

/* Move w->regs, whose rule is @rule, to its caller. */
static noinline int step(struct vu_walk *w, u64 rule)
{
	struct vu_row row;
	int err = vu_row_get(w, &rule, &row);

	if (err)
		return err;
	if (vu_rule_kind(rule) == VU_KIND_FRAME || vu_rule_kind(rule) == VU_KIND_ROW) {
		w->guessed |= rule & VU_RULE_GUESS;
	} else if (!vu_sigreturn_row(w, &row)) {
		err = vu_guess(w, rule, &row);
		if (err)
			return err;
		w->guessed = true;
	}
	return vu_row_apply(w, &row, &w->regs);
}

static int get_rule(struct vu_walk *w, u64 *rule)
{
	return vu_rule_get(w, w->regs.r[VU_RIP], w->regs.interrupted, rule);
}

/* Bring w->regs past the last @count frames, which sprint() has recorded, to @r. */
static int catch_up(struct vu_walk *w, u32 count, const struct runner *r)
{
	while (count--) {
		u64 rule;
		int err = get_rule(w, &rule) ?: step(w, rule);

		if (err)
			return err == VU_GUESSED_ROOT ? VUNWIND_TRUNCATED_BAD_STACK : err;
	}
	/* A guess that has left the cache can come out otherwise the second time. */
	if (w->regs.r[VU_RIP] != r->ip || w->regs.r[VU_RSP] != r->sp)
		return VUNWIND_TRUNCATED_BAD_STACK;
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

/*
 * Go on from the return address that a uretprobe replaced with its trampoline.
 * Past the trampoline, the page has copies of probed instructions, and nothing
 * says where those came from.
 */
static noinline int leave_probe(struct vu_walk *w)
{
	u64 ip = w->regs.r[VU_RIP], at = w->regs.r[VU_RSP] - 8;
	int tries = w->regs.interrupted ? 1 + PROBE_PUSHES : 1;

	if (w->regs.interrupted && !record(w, ip))
		return VUNWIND_TRUNCATED_DEPTH;
	if (ip - vu_probe_page(w, ip) >= PROBE_SIZE)
		return VUNWIND_TRUNCATED_NO_INFO;
	for (; tries; tries--, at += 8) {
		u64 original = vu_host_return(w, at);

		if (original && !vu_probe_page(w, original)) {
			w->regs.r[VU_RIP] = original;
			w->regs.r[VU_RSP] = at + 8;
			w->regs.interrupted = false;
			return 0;
		}
	}
	return VUNWIND_TRUNCATED_NO_INFO;
}

static bool is_root(struct vu_walk *w, const struct runner *r)
{
	if (vu_rule_kind(r->rule) == VU_KIND_ROOT) {
		w->guessed |= r->rule & VU_RULE_GUESS;
		return true;
	}
	/* Only the process's entry point runs with nothing on its stack. */
	return vu_rule_kind(r->rule) == VU_KIND_NO_INFO && w->start_stack &&
	       r->sp == w->start_stack;
}

/* Return 0 once the outermost frame has been recorded. */
static int walk_frames(struct vu_walk *w)
{
	int switches = 0;

	for (;;) {
		u32 first = *w->nr;
		struct runner r = { w->regs.r[VU_RIP], w->regs.r[VU_RSP],
				    .out = w->frames + first };
		int err = get_rule(w, &r.rule) ?: sprint(w, &r);
		u32 sprinted = *w->nr - first;

		if (err && vu_probe_page(w, r.ip)) {
			err = catch_up(w, sprinted, &r) ?: leave_probe(w);
			if (err)
				return err;
			continue;
		}
		if (!err && w->guessed && r.rule == VU_RULE_PLANTED)
			return VUNWIND_TRUNCATED_BAD_ADDRESS;
		/* A return address that is not code is no frame; the sampled one is a fact. */
		if (err == VUNWIND_TRUNCATED_BAD_ADDRESS && *w->nr)
			return !r.ip && vu_may_end_fiber(w, r.sp) ? VU_GUESSED_ROOT : err;
		if (!record(w, r.ip))
			return VUNWIND_TRUNCATED_DEPTH;
		if (err || is_root(w, &r))
			return err;

		err = catch_up(w, sprinted, &r) ?: step(w, r.rule);
		if (err)
			return err;
		if (w->regs.r[VU_RSP] == r.sp && w->regs.r[VU_RIP] == r.ip)
			return VUNWIND_TRUNCATED_LOOP;
		if (w->regs.r[VU_RSP] <= r.sp && ++switches > MAX_STACK_SWITCHES)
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
	if (!end || end == VU_GUESSED_ROOT)
		return end || w->guessed ? VUNWIND_GUESSED : VUNWIND_COMPLETE;
	if (w->refused && end < VUNWIND_TRUNCATED_UNSAFE_MEMORY)
		return VUNWIND_TRUNCATED_UNSAFE_MEMORY;
	return end;
}
