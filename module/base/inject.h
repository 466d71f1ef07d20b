/* SPDX-License-Identifier: GPL-2.0 */
/* Places at which the test build can force a race.  They cost nothing otherwise. */
#ifndef VU_INJECT_H
#define VU_INJECT_H

#include <linux/types.h>

enum vu_point {
	VU_AT_HOLD,
	VU_AT_PREPARE,
	VU_AT_MAP,
	VU_AT_ARMED,
	VU_AT_REDIRECT,
	VU_AT_TRAP,
	VU_AT_GUARD,
	VU_AT_FIND,
	VU_AT_EMIT,
	VU_AT_RELEASE,
	VU_AT_SHORTCUT,
	VU_NR_POINTS,
};

/* Machines that the guest cannot be, as bits of the parameter "pretend" */
enum vu_pretence {
	VU_PRETEND_NO_ARENA,
	VU_PRETEND_FRED,
	VU_PRETEND_UNTESTED,
	VU_PRETEND_GUARDED,
};

#ifdef VUNWIND_TEST
void vu_inject(enum vu_point point);
bool vu_inject_is_due(enum vu_point point);
bool vu_inject_no_memory(void);
bool vu_pretends(enum vu_pretence what);
int vu_inject_init(void);
void vu_inject_exit(void);
/* The architecture's controls */
struct dentry;
int vu_arch_inject_init(struct dentry *directory);
void vu_arch_inject_exit(void);
#else
#define vu_inject_init NULL
#define vu_inject_exit NULL

static inline void vu_inject(enum vu_point point)
{
}

static inline bool vu_inject_is_due(enum vu_point point)
{
	return false;
}

static inline bool vu_inject_no_memory(void)
{
	return false;
}

static inline bool vu_pretends(enum vu_pretence what)
{
	return false;
}
#endif

/* Is a point due that vu_end_in_trap() would go round? */
static inline bool vu_inject_needs_guard(void)
{
	return vu_inject_is_due(VU_AT_TRAP) || vu_inject_is_due(VU_AT_GUARD) ||
	       vu_inject_is_due(VU_AT_EMIT) || vu_inject_is_due(VU_AT_RELEASE);
}

#endif /* VU_INJECT_H */
