// SPDX-License-Identifier: GPL-2.0
/* Keep the true call stack. */
#include <err.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "truth.h"

/* A return that moves the stack pointer further than this goes to another stack. */
#define FAR 65536

enum kind { OTHER, CALL, RETURN, INDIRECT_JUMP, SYSCALL };

static unsigned long peek(const struct truth *t, unsigned long addr)
{
	return ptrace(PTRACE_PEEKDATA, t->tid, addr, 0);
}

static bool is_prefix(unsigned char byte)
{
	return (byte & 0xf0) == 0x40 || byte == 0x66 || byte == 0x67 || byte == 0xf2 ||
	       byte == 0xf3 || byte == 0x2e || byte == 0x3e || byte == 0x64;
}

static enum kind kind_of(unsigned long code)
{
	while (is_prefix(code))
		code >>= 8;
	if ((code & 0xff) == 0xe8 || (code & 0x38ff) == 0x10ff)
		return CALL;
	if ((code & 0xfe) == 0xc2)
		return RETURN;
	if ((code & 0x38ff) == 0x20ff)
		return INDIRECT_JUMP;
	return (code & 0xffff) == 0x050f ? SYSCALL : OTHER;
}

static void fetch(struct truth *t)
{
	/* Another thread's exit can kill this one at any time; wait() tells of that. */
	if (!ptrace(PTRACE_GETREGS, t->tid, 0, &t->regs))
		t->code = peek(t, t->regs.rip);
}

static void push(struct true_stack *s, unsigned long ip, unsigned long sp)
{
	if (s->depth == MAX_TRUE_DEPTH)
		errx(2, "the stack is deeper than %d frames", MAX_TRUE_DEPTH);
	s->frame[s->depth++] = (struct true_frame){ ip, sp };
}

static void push_word_at_sp(struct truth *t)
{
	push(&t->stack, peek(t, t->regs.rsp), t->regs.rsp + 8);
}

/* A longjmp(), an exception or a return leaves the frames that are now below the stack. */
static void drop_dead_frames(struct truth *t)
{
	struct true_stack *s = &t->stack;

	while (s->depth && t->regs.rsp - s->frame[s->depth - 1].sp < FAR)
		s->depth--;
}

/* libffi does that, and so stays above where it was called. */
static bool has_moved_its_return_address(const struct truth *t)
{
	return t->stack.depth && peek(t, t->regs.rsp) == t->stack.frame[t->stack.depth - 1].ip;
}

/* swapcontext() ends in a return, to where the other stack left off or to a new function. */
static void switch_stacks(struct truth *t)
{
	struct true_stack other = t->parked;

	t->parked = t->stack;
	t->stack = other;
	if (other.depth && other.frame[other.depth - 1].ip == t->regs.rip) {
		t->stack.depth--;
	} else {
		t->stack.depth = 0;
		push_word_at_sp(t);
	}
}

static bool has_left_its_stack(const struct truth *t)
{
	return t->stack.depth &&
	       t->regs.rsp - t->stack.frame[t->stack.depth - 1].sp + FAR > 2UL * FAR;
}

static void jumped(struct truth *t)
{
	/* The start of a fiber */
	if (has_left_its_stack(t) && !peek(t, t->regs.rsp))
		t->stack.depth = 0;
	else if (!has_moved_its_return_address(t))
		drop_dead_frames(t);
}

static void returned(struct truth *t)
{
	struct true_stack *s = &t->stack;

	if (s->depth && s->frame[s->depth - 1].ip == t->regs.rip)
		s->depth--;
	else if (has_left_its_stack(t))
		switch_stacks(t);
	else
		drop_dead_frames(t);
}

/* Begin with a thread that is stopped at its first instruction. */
void truth_start(struct truth *t, pid_t tid, bool is_main)
{
	t->tid = tid;
	t->stack.depth = 0;
	t->parked.depth = 0;
	fetch(t);
	t->first_sp = is_main ? t->regs.rsp : 0;
}

/* The thread has run one instruction. */
void truth_stepped(struct truth *t)
{
	const struct user_regs_struct before = t->regs;
	enum kind kind = kind_of(t->code);

	fetch(t);
	/* A new thread first reports the end of the clone() that made it. */
	if (t->regs.rip == before.rip && t->regs.rsp == before.rsp)
		return;
	/* musl's loader throws its frames away before it jumps to the program. */
	if (t->regs.rsp == t->first_sp)
		t->stack.depth = 0;
	else if (kind == CALL)
		push_word_at_sp(t);
	else if (kind == RETURN)
		returned(t);
	else if (kind == INDIRECT_JUMP)
		jumped(t);
	else if (kind == SYSCALL && before.rax == SYS_rt_sigreturn && t->stack.depth)
		t->stack.depth--;
}

/* The thread has run no instruction, but has entered a signal handler. */
void truth_signalled(struct truth *t)
{
	push(&t->stack, t->regs.rip, t->regs.rsp);
	fetch(t);
	push_word_at_sp(t);
}

bool truth_at_syscall(const struct truth *t)
{
	return kind_of(t->code) == SYSCALL;
}
