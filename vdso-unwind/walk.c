// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Walk a stack.
 *
 * Almost every frame can be stepped knowing only %rsp and %rbp, and sprint()
 * does just that.  When it meets a frame that needs more, the frames that it
 * passed are stepped again with every register.  No frame is stepped more than
 * twice, and neither pass parses anything once the cache is warm.
 */
#include "guess.h"
#include "runtime.h"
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
 * @rule: its rule
 * @saver: the turned rule of the last frame to save %rbp
 * @saver_at: where that frame's return address is, or 0 if %rbp is still in w->regs
 * @first_word: the lowest address at which this stack has a word to read
 * @last_word: the highest
 * @out: where its @ip is to be recorded
 */
struct runner {
	u64 ip;
	u64 sp;
	u64 rule;
	u64 saver;
	u64 saver_at;
	u64 first_word;
	u64 last_word;
	u64 *out;
};

/* Record a frame and go to its caller, but for the rule; false if that is not simple. */
static __always_inline bool advance(struct vu_walk *w, struct runner *r)
{
	u64 base = r->sp, ra_at;

	if (r->rule & VU_RULE_SLOW)
		return false;
	if (unlikely(r->rule & VU_RULE_GUESS)) {
		if (vu_host_exact(w))
			return false;
		w->guessed = true;
	}
	if ((r->rule & VU_RULE_RBP) && r->saver_at) {
		u64 rbp_at = r->saver_at - 8 * vu_rule_rbp_words(vu_rule_unturn(r->saver));

		if (rbp_at < r->first_word || rbp_at > r->last_word)
			return false;
		base = vu_load(rbp_at, 8);
	} else if (r->rule & VU_RULE_RBP) {
		if (!(w->regs.known & BIT(VU_RBP)))
			return false;
		base = w->regs.r[VU_RBP];
	}
	ra_at = base + vu_rule_offset(r->rule);
	if (ra_at < r->sp || ra_at > r->last_word)
		return false;

	if (vu_stack_pointers(w))
		w->stack_pointers[r->out - w->frames] = r->sp;
	*r->out++ = r->ip;
	if (vu_rule_rbp_words(r->rule)) {
		r->saver = vu_rule_turn(r->rule);
		r->saver_at = ra_at;
	}
	r->sp = ra_at + 8;
	r->ip = vu_load(ra_at, 8);
	return true;
}

#ifdef VU_HOST_LOADS
static bool dash(struct runner *r __maybe_unused, struct vu_cache_view view __maybe_unused,
		 u64 *full __maybe_unused)
{
	return true;
}
#else
/*
 * Repeat advance() and vu_cache_get(), for as long as the rule is exact and in
 * the first two probes.  r->ip must be a return address, with room at r->out.
 * Return false if r->rule is not that of r->ip.
 *
 * A frame costs the latency from one return address to the next: two loads and
 * a mask.  gcc puts other work on that path, and runs out of registers.
 */
static __always_inline bool dash(struct runner *r, struct vu_cache_view view, u64 *full)
{
	static const u64 factor = VU_HASH_FACTOR, saves_rbp = VU_TURNED_SAVES_RBP;
	u64 at = r->sp - 8, turned = vu_rule_turn(r->rule), first = r->first_word, t;
	/* No rule with a flag fits in this, so that one subtraction checks for both. */
	u64 room = r->last_word - at < VU_TURNED_FLAGS ? r->last_word - at : VU_TURNED_FLAGS - 1;
	u64 last = at + room, ip = r->ip, saver = r->saver, saver_at = r->saver_at;
	long slot = r->out - full;

	/* clang-format off */
	__asm__ volatile(
		"	mov	%[ip], (%[full], %[slot], 8)\n"
		"	.p2align 4\n"
		"1:	mov	%k[turned], %k[t]\n"
		"	sub	%[t], %[room]\n"
		"	jb	3f\n"
		"	mov	(%[at], %[t]), %[ip]\n"
		"	add	%[t], %[at]\n"
		"2:	test	%[turned], %[saves_rbp]\n"
		"	cmovnz	%[turned], %[saver]\n"
		"	cmovnz	%[at], %[saver_at]\n"
		"	inc	%[slot]\n"
		"	jz	5f\n"
		"	mov	%[ip], (%[full], %[slot], 8)\n"
		/* In a recursion, the next load need not wait for a lookup. */
		"	cmp	%[ip], -8(%[full], %[slot], 8)\n"
		"	je	1b\n"
		"	mov	%k[ip], %k[t]\n"
		"	and	%[mask], %[t]\n"
		"	mov	8(%[entries], %[t]), %[turned]\n"
		"	add	%[salt], %[ip]\n"
		"	imul	%[factor], %[ip]\n"
		"	xor	%[turned], %[ip]\n"
		"	cmp	%[ip], (%[entries], %[t])\n"
		"	je	1b\n"
		/* The first entry of the overflow */
		"	xor	%[turned], %[ip]\n"
		"	mov	%[ip], %[t]\n"
		"	shr	%[overflow], %[t]\n"
		"	and	%[mask], %[t]\n"
		"	mov	8(%[entries], %[t]), %[turned]\n"
		"	xor	%[turned], %[ip]\n"
		"	cmp	%[ip], (%[entries], %[t])\n"
		"	je	1b\n"
		"	xor	%k[t], %k[t]\n"
		"	jmp	4f\n"
		/*
		 * Is VU_RULE_RBP the only flag?  Then load %rbp.  It was saved below a word
		 * that has been read, so only the stack's start needs a check, which a
		 * saver_at of 0 fails too.
		 */
		"3:	sub	%[rbp_flag] + 8, %[t]\n"
		"	cmp	%[rbp_flag], %[t]\n"
		"	jae	6f\n"
		"	mov	%[saver], %[ip]\n"
		"	shr	$32, %[ip]\n"
		"	movzbl	%b[ip], %k[ip]\n"
		"	neg	%[ip]\n"
		"	lea	(%[saver_at], %[ip], 8), %[ip]\n"
		"	cmp	%[first], %[ip]\n"
		"	jl	6f\n"
		"	add	(%[ip]), %[t]\n"
		"	lea	8(%[at]), %[ip]\n"
		"	cmp	%[ip], %[t]\n"
		"	jb	6f\n"
		"	mov	%[last], %[room]\n"
		"	sub	%[t], %[room]\n"
		"	jb	6f\n"
		"	mov	(%[t]), %[ip]\n"
		"	mov	%[t], %[at]\n"
		"	jmp	2b\n"
		"6:	mov	$1, %k[t]\n"
		"4:	mov	(%[full], %[slot], 8), %[ip]\n"
		"5:"
		: [ip] "+&r"(ip), [at] "+&r"(at), [room] "+&r"(room), [turned] "+&r"(turned),
		  [saver] "+&r"(saver), [saver_at] "+&r"(saver_at), [slot] "+&r"(slot), [t] "=&r"(t)
		: [full] "r"(full), [entries] "r"(view.entries), [mask] "r"(view.mask),
		  [salt] "m"(view.salt), [factor] "m"(factor), [saves_rbp] "m"(saves_rbp),
		  [first] "m"(first), [last] "m"(last), [rbp_flag] "i"(VU_RULE_RBP << VU_TURN),
		  [overflow] "i"(VU_CACHE_OVERFLOW_SHIFT)
		: "cc", "memory");
	/* clang-format on */
	r->ip = ip;
	r->sp = at + 8;
	r->rule = vu_rule_unturn(turned);
	r->saver = saver;
	r->saver_at = saver_at;
	r->out = full + slot;
	return slot && t;
}
#endif

/*
 * Record and step frames for as long as their rules are simple, and cached under
 * @tag.  Return false if r->rule is not that of r->ip, because it was not cached.
 */
static __always_inline bool run(struct vu_walk *w, struct runner *r, u64 tag)
{
	const struct vu_cache_view view = vu_cache_view(w, tag);
	u64 *full = w->frames + w->max_frames;
	/* The first rule may be for an interrupted instruction, which dash() cannot take. */
	bool is_return = !w->regs.interrupted;
	u64 turned;

	for (; r->out < full; is_return = true) {
		if ((!is_return || vu_stack_pointers(w) || dash(r, view, full)) && !advance(w, r))
			break;
		if (!vu_cache_get(view, r->ip, &turned))
			return false;
		r->rule = vu_rule_unturn(turned);
	}
	return true;
}

/*
 * Record as many frames as %rsp and %rbp allow, from @r on, which starts as
 * w->regs.  w->regs stays where it was.  On return, @r is the first frame that
 * has not been recorded.
 */
static int sprint(struct vu_walk *w, struct runner *r)
{
	const struct vu_region *stack = vu_region_of(w, r->sp);
	u64 tag = 0;
	int err;

	/* Near the top of the address space, adding an offset could wrap. */
	if (!stack || !(stack->flags & VU_REGION_READ) || stack->end - r->sp < 8 ||
	    (s64)stack->end < 0)
		return 0;
	r->first_word = stack->start;
	r->last_word = stack->end - 8;

	for (;;) {
		bool cached = run(w, r, tag);

		WRITE_ONCE(*w->nr, r->out - w->frames);
		if (cached)
			return vu_rule_allowed(w, r->rule);
		/* Frames come in runs from one object, and the miss may be the end of one. */
		tag = vu_host_tag(w, vu_frame_pc(r->ip, false));
		err = vu_rule_get(w, r->ip, false, &r->rule);
		if (err)
			return err;
	}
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
		err = vu_runtime_step(w, rule);
		if (err != VU_NOT_MINE) {
			w->vouched = w->regs.r[VU_RIP];
			return err;
		}
		if (vu_host_exact(w))
			return VUNWIND_TRUNCATED_NO_INFO;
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
			return err < 0 ? VUNWIND_TRUNCATED_BAD_STACK : err;
	}
	/* A guess that has left the cache can come out otherwise the second time. */
	if (w->regs.r[VU_RIP] != r->ip || w->regs.r[VU_RSP] != r->sp)
		return VUNWIND_TRUNCATED_BAD_STACK;
	return 0;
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

	if (w->regs.interrupted && vu_record(w, ip, w->regs.r[VU_RSP]))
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
		if (!err && w->guessed && r.rule == VU_RULE_PLANTED && r.ip != w->vouched)
			return VUNWIND_TRUNCATED_BAD_ADDRESS;
		/* A return address that is not code is no frame; the sampled one is a fact. */
		if (err == VUNWIND_TRUNCATED_BAD_ADDRESS && *w->nr)
			return !r.ip && vu_may_end_fiber(w, r.sp) ? VU_GUESSED_ROOT : err;
		err = vu_record(w, r.ip, r.sp) ?: err;
		if (err || is_root(w, &r))
			return err;

		if (r.rule != VU_RULE_SIGNAL || !vu_leave_signal(w, r.sp))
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
	w->listed = false;
	w->vouched = 0;
	w->go_passed = 0;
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
	if (end <= 0)
		return end == VU_GUESSED_ROOT || w->guessed ? VUNWIND_GUESSED : VUNWIND_COMPLETE;
	if (w->refused && end < VUNWIND_TRUNCATED_UNSAFE_MEMORY)
		return VUNWIND_TRUNCATED_UNSAFE_MEMORY;
	return end;
}
