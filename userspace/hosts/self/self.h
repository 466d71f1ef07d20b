/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The walker's host for a program's own stack.  Everything here may run in a
 * signal handler, and may be interrupted by itself.
 */
#ifndef VU_SELF_H
#define VU_SELF_H

#include <ucontext.h>

#include "asm/self.h"
#include "core/access.h"
#include "core/cache.h"
#include "util/page.h"

#define VU_SELF_FACTS 4

/* Addresses from @start up to @end, and one fact that holds for them all */
struct vu_fact {
	u64 start;
	u64 end;
	u64 value;
};

/* The last few facts that a walk has learnt, out of @nr */
struct vu_facts {
	unsigned int nr;
	struct vu_fact fact[VU_SELF_FACTS];
};

/**
 * struct vu_self - what one walk has learnt; none of it need be true for the next
 * @walk: the walk
 * @tags: the answers of vu_host_tag()
 * @code: whether memory outside all objects is executable
 * @io: the data of vu_host_read_file()
 */
struct vu_self {
	struct vu_walk walk;
	struct vu_facts tags;
	struct vu_facts code;
	u8 io[VU_IO_SIZE];
};

#define VU_SELF_SEGMENTS 15

struct vu_segments {
	_Alignas(VU_CACHE_LINE) u32 nr;
	struct vu_region region[VU_SELF_SEGMENTS];
};

extern struct vu_segments vu_segments __attribute__((visibility("hidden")));

/* Any other model may allocate on first use. */
#define VU_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* The thread's own stack has been seen to be readable from @low up to @top. */
struct vu_stack {
	u64 low;
	u64 top;
};

extern VU_THREAD_LOCAL struct vu_stack vu_stack;

/* The stack pointer with which the process began, or a little less if it is static */
extern void *__libc_stack_end;

/* From self.lds */
extern const char vu_common_text[] __attribute__((visibility("hidden")));
extern const char vu_quick_text_end[] __attribute__((visibility("hidden")));
extern const char vu_common_text_end[] __attribute__((visibility("hidden")));

int vu_backtrace(const ucontext_t *context, void **buffer, int size, enum vunwind_verdict *verdict,
		 const struct vu_caller *caller);
bool vu_self_stack(struct vu_self *self, u64 addr, struct vu_region *region);
bool vu_self_segment(const struct vu_walk *w, u64 addr, struct vu_region *region);
const struct vu_brief_source *vu_self_briefs(u64 pc);
void vu_self_keep_briefs(const struct vu_walk *w);
bool vu_self_page(struct vu_self *self, u64 addr, struct vu_region *region);
bool vu_self_warm_up(const struct vu_cache *cache, u64 ip, u64 sp, u64 stack_end);
void vu_self_note_frames(const u64 *frames, int nr);

static inline bool vu_stack_holds(u64 page)
{
	return page < READ_ONCE(vu_stack.top) && page >= READ_ONCE(vu_stack.low);
}

static inline const struct vu_fact *vu_fact_find(const struct vu_facts *facts, u64 addr)
{
	for (unsigned int i = 0; i < facts->nr && i < VU_SELF_FACTS; i++)
		if (addr >= facts->fact[i].start && addr < facts->fact[i].end)
			return &facts->fact[i];
	return NULL;
}

static inline const struct vu_fact *vu_fact_add(struct vu_facts *facts, struct vu_fact fact)
{
	struct vu_fact *slot = &facts->fact[facts->nr++ % VU_SELF_FACTS];

	*slot = fact;
	return slot;
}

static inline u64 vu_page_down(u64 addr)
{
	return addr & -vu_page_size();
}

static inline u64 vu_page_up(u64 addr)
{
	return vu_page_down(addr + vu_page_size() - 1);
}

#endif /* VU_SELF_H */
