// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Walk the calling thread's stack. */
#include "backtrace.h"
#include "access.h"

/*
 * execve() maps this much stack.  A walk that runs within it need not ask the
 * kernel which stack it is on.
 */
#define FIRST_STACK_SIZE (32 * VU_PAGE_SIZE)

/*
 * Not aligned to a page: in the shared library, the table at its first size then
 * fits in the rest of the page of .data, which the loader has written to already.
 */
static _Alignas(VU_CACHE_LINE) struct vu_cache cache;

static noinline bool find_elsewhere(struct vu_self *self, u64 addr, struct vu_region *region)
{
	return vu_self_stack(self, addr, region) || vu_self_segment(addr, region) ||
	       vu_self_page(self, addr, region);
}

/* From the first stack, this is nearly always code.  To rule out a stack takes system calls. */
static noinline bool find_off_first_stack(struct vu_self *self, u64 addr, struct vu_region *region)
{
	return vu_self_segment(addr, region) || vu_self_stack(self, addr, region) ||
	       vu_self_page(self, addr, region);
}

bool vu_host_find(struct vu_walk *w, u64 addr, struct vu_region *region)
{
	u64 start = vu_host_head(w).stack_start, end = vu_host_head(w).stack_end;

	if (!end)
		return find_elsewhere(w->host, addr, region);
	if (addr < start || addr >= end)
		return find_off_first_stack(w->host, addr, region);
	*region = (struct vu_region){ .start = start, .end = end, .flags = VU_REGION_READ };
	return true;
}

/* Tables are supplied to the module, and only the kernel knows what a uretprobe replaced. */
u64 vu_host_table(struct vu_walk *w __maybe_unused, u64 pc __maybe_unused,
		  u64 build_id __maybe_unused, unsigned int size __maybe_unused)
{
	return 0;
}

u64 vu_host_return(struct vu_walk *w __maybe_unused, u64 addr __maybe_unused)
{
	return 0;
}

static void start_at_context(struct vu_regs *regs, const ucontext_t *context)
{
	static const u8 greg[VU_NR_REGS] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
					     REG_RBP, REG_RSP, REG_R8,	REG_R9,	 REG_R10, REG_R11,
					     REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP };

#pragma GCC unroll 17
	for (int reg = 0; reg < VU_NR_REGS; reg++)
		regs->r[reg] = context->uc_mcontext.gregs[greg[reg]];
	regs->known = VU_ALL_REGS;
	regs->interrupted = true;
}

static void start_at_caller(struct vu_regs *regs, const struct vu_caller *caller)
{
	regs->r[VU_RBX] = caller->rbx;
	regs->r[VU_RBP] = caller->rbp;
	regs->r[VU_R12] = caller->r12;
	regs->r[VU_R13] = caller->r13;
	regs->r[VU_R14] = caller->r14;
	regs->r[VU_R15] = caller->r15;
	regs->r[VU_RIP] = caller->rip;
	regs->r[VU_RSP] = (u64)(caller + 1);
	regs->known = VU_CALLEE_SAVED | BIT(VU_RIP) | BIT(VU_RSP);
	regs->interrupted = false;
}

/* Get ready for the first walk.  Nothing but its speed depends on this. */
static noinline void prepare(void)
{
	/* Otherwise the code comes from memory one line at a time, as it is reached. */
	for (const char *at = vu_common_text; at < vu_common_text_end; at += VU_CACHE_LINE)
		__builtin_prefetch(at, 0, 2);
	/* To read a page first would be one fault for zeros, and another for a copy. */
	WRITE_ONCE(cache.fill, 0);
	__atomic_fetch_or(&cache.returns[BIT(VU_CACHE_MIN_BITS)].check, 0, __ATOMIC_RELAXED);
}

/**
 * vu_backtrace() - the body of vunwind_backtrace_from()
 * @context: where to start, or NULL
 * @buffer: receives the frames
 * @size: how many it has room for
 * @verdict: receives the verdict, or is NULL
 * @caller: where to start if there is no @context
 *
 * Return: the number of frames.
 */
int vu_backtrace(const ucontext_t *context, void **buffer, int size, enum vunwind_verdict *verdict,
		 const struct vu_caller *caller)
{
	static bool first = true;
	struct vu_self self;
	struct vu_walk *w = &self.walk;
	enum vunwind_verdict end;
	u32 nr;

	if (size <= 0) {
		if (verdict)
			*verdict = VUNWIND_TRUNCATED_DEPTH;
		return 0;
	}
	if (unlikely(READ_ONCE(first))) {
		prepare();
		WRITE_ONCE(first, false);
	}
	self.head.exact = !verdict;
	self.head.stack_start = vu_page_down((u64)w);
	self.head.stack_end = vu_page_up((u64)__libc_stack_end + 1);
	if (self.head.stack_end - self.head.stack_start > FIRST_STACK_SIZE)
		self.head.stack_end = 0;
	self.tags.nr = 0;
	self.code.nr = 0;
	w->host = &self;
	w->cache = &cache;
	w->generation = 0;
	w->start_stack = (u64)__libc_stack_end;
	w->frames = (u64 *)buffer;
	w->max_frames = size;
	w->nr = &nr;
	if (context)
		start_at_context(&w->regs, context);
	else
		start_at_caller(&w->regs, caller);

	end = vu_walk(w);
	if (verdict)
		*verdict = end;
	return nr;
}
