/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The contract between the image and the module.
 *
 * 1. The module fills in the request of a slot and starts the thread at the
 *    image's entry point, with its stack pointer and first argument at that
 *    struct vu_slot.
 * 2. The image walks.  It reads only what the object table allows.
 * 3. The image traps to the module with the instruction that ends VU_TRAP_OFFSET
 *    bytes after the entry point.  The registers are those of a call of
 *    vu_image_trap(): an enum vu_call and three arguments.  Unless that is
 *    VU_CALL_DONE, the thread resumes after the trap with the answer as its result.
 *
 * A walk can be suspended or abandoned at any instruction, so the image never
 * holds a lock.  Slots and the cache are writable by the whole process: the
 * module trusts nothing in them.
 */
#ifndef VU_ABI_H
#define VU_ABI_H

#include <vunwind/logical.h>
#include <vunwind/verdict.h>

#include "asm/machine.h"
#include "asm/regs.h"
#include "base.h"

#define VU_ABI_VERSION 8

#define VU_ALL_REGS (BIT(VU_NR_REGS) - 1)
/* In place of a register */
#define VU_NO_REG 0xff
/* The link register, as a set */
#define VU_LINK_BIT (VU_CALL_PUSHES ? 0 : BIT(VU_LINK_REG % VU_NR_REGS))

/* The arena is laid out for the largest page, and so suits each smaller one. */
#define VU_WHOLE_PAGES(size) (((size) + VU_MAX_PAGE_SIZE - 1) & -VU_MAX_PAGE_SIZE)

enum vu_call {
	VU_CALL_DONE,
	/* (address): add its mapping to the table; 0 if there is one */
	VU_CALL_FIND,
	/*
	 * (address in a file mapping, offset in the file): read up to VU_IO_SIZE
	 * bytes of that file into vu_slot::io; their number, or a negative errno
	 */
	VU_CALL_READ_FILE,
	/*
	 * (address of code, length of the build id in vu_slot::io): the address of
	 * the read-only table that was supplied for that build id, or at most 0 if
	 * there is none.  The generation changes when one arrives later.
	 */
	VU_CALL_TABLE,
	/*
	 * (the stack pointer with which a call began): the return address that a
	 * uretprobe replaced in that call, or at most 0 if none did
	 */
	VU_CALL_RETURN,
};

/* The start of the image has all that most walks run; see image.mk. */
#define VU_IMAGE_COMMON_SIZE (72UL << 10)

#define VU_IO_SIZE 512
#define VU_MAX_BUILD_ID 32
#define VU_MAX_SUPPLIED_SIZE (64UL << 20)

#define VU_REGION_READ BIT(0) /* reading it has no side effect */
#define VU_REGION_EXEC BIT(1)
#define VU_REGION_FILE BIT(2) /* code from a file, or the vDSO */
#define VU_REGION_PROBES BIT(3) /* the kernel's page for uprobes */
#define VU_REGION_PART BIT(4) /* the host does not know where the mapping starts and ends */

/**
 * struct vu_region - one mapping of the process
 * @start: its first address
 * @end: the address after its last
 * @header: for code, where the ELF header of its object would be mapped, or 0
 * @pgoff: the offset of @start in the file, in units of VU_MIN_PAGE_SIZE
 * @flags: VU_REGION_*
 */
struct vu_region {
	u64 start;
	u64 end;
	u64 header;
	u32 pgoff;
	u32 flags;
};

#define VU_TABLE_REGIONS 4095

/**
 * struct vu_table - the object table, which the process can only read
 * @seq: odd while the module changes the table
 * @nr: the number of regions
 * @reserved: keeps regions from straddling pages
 * @region: the mappings that walks have asked about, sorted and disjoint
 */
struct vu_table {
	u32 seq;
	u32 nr;
	u64 reserved[3];
	struct vu_region region[VU_TABLE_REGIONS];
};

/* Zeroed memory that the image lays out for itself. */
#define VU_CACHE_SIZE (256UL << 10)
#define VU_OWN_WORDS (VU_NR_REGS + VU_NR_REGS / 8 + 81)

/**
 * struct vu_slot - the request and the result of one walk
 * @version: VU_ABI_VERSION
 * @max_frames: the depth limit, from 1 to VUNWIND_MAX_FRAMES
 * @table: the address of the struct vu_table
 * @cache: the address of the cache
 * @generation: changes whenever a cached rule may have become wrong
 * @start_stack: the stack pointer with which the process began
 * @thread_pointer: the thread's, from which its thread-local variables are found
 * @names_token: 0, or a number whose earlier results have all reached this one's ring
 * @regs: the sampled thread's registers
 * @vector_size: that of the thread's scalable vectors in bytes, or 0
 * @wants_logical: a consumer has asked for logical frames
 * @logical: how many words of them are at VU_SLOT_LOGICAL, plus VU_LOGICAL_LOST
 * @own: zero at first, and then as the image has left it
 * @io: the data of a call
 * @verdict: an enum vunwind_verdict
 * @nr: the number of frames; valid even if the walk is abandoned
 * @frames: the sampled instruction, then the return addresses
 */
struct vu_slot {
	u32 version;
	u32 max_frames;
	u64 table;
	u64 cache;
	u64 generation;
	u64 start_stack;
	u64 thread_pointer;
	u64 names_token;
	u64 regs[VU_NR_REGS];
	u16 vector_size;
	u16 wants_logical;
	u32 logical;

	u64 own[VU_OWN_WORDS];
	u8 io[VU_IO_SIZE];
	u32 verdict;
	u32 nr;
	u64 frames[];
};

/* The thread has logical frames that are not in the result. */
#define VU_LOGICAL_LOST (1U << 31)

/* A word that a runtime has attached to a native frame; see vu_carry(). */
struct vu_carried {
	u64 word;
	u32 frame;
	u32 kind;
};

#define VU_MAX_CARRIED 1024

/*
 * A slot's memory is a guard page, the image's stack and the struct vu_slot.
 * The last two meet in the middle of a page, the only one most walks touch.
 * Then come the entries of logical.h, the mappings that they were read from, the
 * stack pointer of each native frame, and what those carry; only a process that
 * has an interpreter touches them.
 */
#define VU_SLOT_OFFSET (VU_MAX_PAGE_SIZE + VU_SLOT_STACK_SIZE)
#define VU_SLOT_LOGICAL \
	VU_WHOLE_PAGES(VU_SLOT_OFFSET + sizeof(struct vu_slot) + VUNWIND_MAX_FRAMES * sizeof(u64))
#define VU_SLOT_SPANS (VU_SLOT_LOGICAL + VUNWIND_LOGICAL_MAX_WORDS * sizeof(u64))
#define VU_SLOT_STACK_POINTERS (VU_SLOT_SPANS + 2048)
#define VU_SLOT_CARRIED (VU_SLOT_STACK_POINTERS + VUNWIND_MAX_FRAMES * sizeof(u64))
#define VU_SLOT_SIZE VU_WHOLE_PAGES(VU_SLOT_CARRIED + VU_MAX_CARRIED * sizeof(struct vu_carried))

_Static_assert((sizeof(struct vu_table) | VU_CACHE_SIZE) % VU_MAX_PAGE_SIZE == 0,
	       "the table and the cache fill their pages");

#endif /* VU_ABI_H */
