/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The innermost loop of a walk, in assembly. */
#ifndef VU_ASM_STEP_LOOP_H
#define VU_ASM_STEP_LOOP_H

#include "asm/step.h"
#include "core/cache.h"

/* A walk can do without it.  Only an optimising compiler finds the operands below constant. */
#if VU_HOST_HAS(LOADS) || !defined(__OPTIMIZE__)
static inline bool vu_step_loop(struct vu_simple_frame *f __maybe_unused,
				struct vu_cache_view view __maybe_unused, u64 *full __maybe_unused,
				bool hinted __maybe_unused)
{
	return true;
}

/* The loop below, for a walk that keeps stack pointers, and for rules that are based on %rsp */
static __always_inline bool vu_step_loop_keeping(struct vu_walk *w, struct vu_simple_frame *f,
						 struct vu_cache_view view, u64 *full)
{
	const u64 last = f->last_word;
	u64 *const sps = w->stack_pointers + (full - w->frames);
	u64 at = f->sp - 8, ip = f->ip, turned = vu_rule_turn(f->rule);
	u64 saver = f->saver, saver_at = f->saver_at;
	long slot = f->out - full;
	bool found = true;

	while (found && (u32)turned < VU_TURNED_FLAGS && at + (u32)turned <= last && slot < -1) {
		sps[slot] = at + 8;
		full[slot++] = ip;
		at += (u32)turned;
		if (turned & VU_TURNED_SAVES_FP) {
			saver = turned;
			saver_at = at;
		}
		ip = vu_load(at, 8);
		found = vu_cache_get(view, ip, &turned);
	}
	f->ip = ip;
	f->sp = at + 8;
	f->rule = vu_rule_unturn(turned);
	f->saver = saver;
	f->saver_at = saver_at;
	f->out = full + slot;
	return found;
}
#else
/* clang-format off */
#define VU_ASM_RECORD						\
	"	mov	%[ip], (%[full], %[slot], 8)\n"	\
	".if %c[keeping]\n"				\
	"	lea	8(%[at]), %[x]\n"		\
	"	mov	%[x], (%[sps], %[slot], 8)\n"	\
	".endif\n"
/* clang-format on */

/*
 * Repeat vu_step_simply() and vu_cache_get(), for as long as the rule is exact and in
 * the first two probes.  f->ip must be a return address, with room at f->out.
 * Return false if f->rule is not that of f->ip.
 *
 * A frame costs the latency from one return address to the next: two loads and
 * a mask.  gcc puts other work on that path, and runs out of registers.
 *
 * If @keeping, stack pointers go below @sps, as the frames do below @full.
 *
 * Or if @hinted, the distance to the next one comes from the table of hints, and
 * is only compared with the rule's.  So the CPU runs on while it waits for that.
 *
 * On AMD's CPUs a load takes a cycle longer if it has a scale, or both an index
 * and a displacement.  So the base registers are biased to suit the two that count.
 * A misaligned load takes that cycle anyway, so the hint's scale is free.
 */
static __always_inline bool vu_step_in_assembly(struct vu_simple_frame *f,
						struct vu_cache_view view, u64 *full, u64 *sps,
						const bool hinted, const bool keeping)
{
	static const u64 factor = VU_HASH_FACTOR, saves_rbp = VU_TURNED_SAVES_FP;
	u64 at = f->sp - 8, turned = vu_rule_turn(f->rule), first = f->first_word, t, x;
	/* No rule with a flag fits in this, so that one subtraction checks for both. */
	u64 room = f->last_word - at < VU_TURNED_FLAGS ? f->last_word - at : VU_TURNED_FLAGS - 1;
	u64 last = at + room, ip = f->ip, saver = f->saver, saver_at = f->saver_at;
	u64 mask = hinted ? VU_CACHE_MASK(VU_CACHE_MAX_BITS) : view.mask;
	long slot = f->out - full, bias = hinted ? VU_HINTS_OFFSET : 8;

	_Static_assert(VU_HINT_SHIFT == 5, "gcc allows no further operand");

	/* Its loads that are one byte early would be below the stack. */
	if (hinted && f->sp == first)
		return true;
	at -= hinted;
	saver_at -= hinted;
	/* clang-format off */
	__asm__ volatile(
		VU_ASM_RECORD
		"	.p2align 4\n"
		"1:	mov	%k[turned], %k[t]\n"
		"	sub	%[t], %[room]\n"
		"	jb	3f\n"
		"	mov	%c[hinted](%[at], %[t]), %[ip]\n"
		/* Loaded one byte early, an address needs a shift but no mask. */
		".if %c[hinted]\n"
		"	mov	(%[at], %[t]), %k[x]\n"
		"	add	%[t], %[at]\n"
		"	jmp	2f\n"
		/* The hint was right; it is in words in t, and in bytes in ip. */
		"	.p2align 4\n"
		"7:	sub	%[ip], %[room]\n"
		"	jb	6f\n"
		"	mov	(%[at], %[t], 8), %k[x]\n"
		"	add	%[ip], %[at]\n"
		"	mov	1(%[at]), %[ip]\n"
		".else\n"
		"	add	%[t], %[at]\n"
		".endif\n"
		"2:	test	%[turned], %[saves_rbp]\n"
		"	cmovnz	%[turned], %[saver]\n"
		"	cmovnz	%[at], %[saver_at]\n"
		"	inc	%[slot]\n"
		"	jz	5f\n"
		VU_ASM_RECORD
		".if %c[hinted]\n"
		"	shr	$8 + 5, %k[x]\n"
		"	movzbl	(%[table], %[x]), %k[t]\n"
		".else\n"
		/* In a recursion, the next load need not wait for a lookup. */
		"	cmp	%[ip], -8(%[full], %[slot], 8)\n"
		"	je	10f\n"
		".endif\n"
		"	lea	(%[ip], %[salt]), %[x]\n"
		"	and	%[mask], %[ip]\n"
		"	mov	8 - %c[bias](%[table], %[ip]), %[turned]\n"
		"	imul	%[factor], %[x]\n"
		"	xor	%[turned], %[x]\n"
		"	cmp	%[x], -%c[bias](%[table], %[ip])\n"
		".if %c[hinted]\n"
		"	jne	9f\n"
		"8:	lea	(, %[t], 8), %k[ip]\n"
		"	cmp	%k[turned], %k[ip]\n"
		"	je	7b\n"
		"	jmp	1b\n"
		".else\n"
		"	je	1b\n"
		".endif\n"
		/* The first entry of the overflow, unless the home has never been used */
		"9:	test	%[turned], %[turned]\n"
		"	jz	14f\n"
		"	xor	%[turned], %[x]\n"
		"	mov	%[x], %[ip]\n"
		"	shr	%[overflow], %[ip]\n"
		"	and	%[mask], %[ip]\n"
		"	mov	8 - %c[bias](%[table], %[ip]), %[turned]\n"
		"	xor	%[turned], %[x]\n"
		"	cmp	%[x], -%c[bias](%[table], %[ip])\n"
		".if %c[hinted]\n"
		"	je	8b\n"
		".else\n"
		"	je	1b\n"
		".endif\n"
		"14:	xor	%k[t], %k[t]\n"
		"	jmp	4f\n"
		/*
		 * Is VU_RULE_FP the only flag?  Then load %rbp.  It was saved below a word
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
		"	lea	%c[hinted](%[saver_at], %[ip], 8), %[ip]\n"
		"	cmp	%[first], %[ip]\n"
		"	jl	6f\n"
		"	add	(%[ip]), %[t]\n"
		"	lea	8 + %c[hinted](%[at]), %[ip]\n"
		"	cmp	%[ip], %[t]\n"
		"	jb	6f\n"
		"	mov	%[last], %[room]\n"
		"	sub	%[t], %[room]\n"
		"	jb	6f\n"
		"	mov	(%[t]), %[ip]\n"
		".if %c[hinted]\n"
		"	mov	-1(%[t]), %k[x]\n"
		".endif\n"
		"	lea	-%c[hinted](%[t]), %[at]\n"
		"	jmp	2b\n"
		".if !%c[hinted]\n"
		/* Only the last frame of a recursion need become the saver. */
		"10:	mov	%k[turned], %k[t]\n"
		"	sub	%[t], %[room]\n"
		"	jb	3b\n"
		"	.p2align 4\n"
		"11:	add	%[t], %[at]\n"
		"	cmp	(%[at]), %[ip]\n"
		"	jne	13f\n"
		"	inc	%[slot]\n"
		"	jz	12f\n"
		VU_ASM_RECORD
		"	sub	%[t], %[room]\n"
		"	jae	11b\n"
		"	test	%[turned], %[saves_rbp]\n"
		"	cmovnz	%[turned], %[saver]\n"
		"	cmovnz	%[at], %[saver_at]\n"
		"	jmp	6f\n"
		"12:	dec	%[slot]\n"
		"13:	mov	(%[at]), %[ip]\n"
		"	jmp	2b\n"
		".endif\n"
		"6:	mov	$1, %k[t]\n"
		"4:	mov	(%[full], %[slot], 8), %[ip]\n"
		"5:"
		: [ip] "+&r"(ip), [at] "+&r"(at), [room] "+&r"(room), [turned] "+&r"(turned),
		  [saver] "+&r"(saver), [saver_at] "+&r"(saver_at), [slot] "+&r"(slot),
		  [t] "=&r"(t), [x] "=&r"(x)
		: [full] "r"(full), [table] "r"((void *)view.entries + bias), [mask] "rme"(mask),
		  [salt] "r"(view.salt), [factor] "m"(factor), [saves_rbp] "m"(saves_rbp),
		  [first] "m"(first), [last] "m"(last), [rbp_flag] "i"(VU_RULE_FP << VU_TURN),
		  [overflow] "i"(VU_CACHE_OVERFLOW_SHIFT), [hinted] "i"(hinted),
		  [bias] "i"(hinted ? VU_HINTS_OFFSET : 8),
		  [sps] "r"(sps), [keeping] "i"(keeping)
		: "cc", "memory");
	/* clang-format on */
	f->ip = ip;
	f->sp = at + hinted + 8;
	f->rule = vu_rule_unturn(turned);
	f->saver = saver;
	f->saver_at = saver_at + hinted;
	f->out = full + slot;
	return slot && t;
}

static __always_inline bool vu_step_loop(struct vu_simple_frame *f, struct vu_cache_view view,
					 u64 *full, const bool hinted)
{
	return vu_step_in_assembly(f, view, full, full, hinted, false);
}

/* Likewise for a walk that keeps stack pointers */
static __always_inline bool vu_step_loop_keeping(struct vu_walk *w, struct vu_simple_frame *f,
						 struct vu_cache_view view, u64 *full)
{
	return vu_step_in_assembly(f, view, full, w->stack_pointers + (full - w->frames), false,
				   true);
}
#endif

#endif /* VU_ASM_STEP_LOOP_H */
