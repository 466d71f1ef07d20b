/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The state of a walk.  A host fills in a struct vu_walk, and calls vu_walk().
 *
 * Functions that return int return 0 or the VUNWIND_TRUNCATED_* reason.
 */
#ifndef VU_WALK_H
#define VU_WALK_H

#include "core/host.h"

/* How many CFI instructions, expression operators and so on a walk may run. */
#define VU_WALK_FUEL 2000000

/* Returned in place of a reason */
#define VU_GUESSED_ROOT (-1) /* the frame seems to be the outermost */
#define VU_NOT_MINE (-2) /* the frame is not this runtime's, and w->regs are as they were */
#define VU_ROOT (-3) /* the frame is known to be the outermost */

struct vu_cache;

/**
 * struct vu_regs - the registers of one frame
 * @r: their values
 * @known: a bit for each one that has a value
 * @interrupted: VU_IP is the next instruction to run, not a return address
 */
struct vu_regs {
	u64 r[VU_NR_REGS];
	vu_reg_set known;
	bool interrupted;
};

/**
 * struct vu_object - where a loaded ELF object keeps its unwind data
 * @start: the start of the executable segment that was asked about
 * @end: its end
 * @header: the address of the ELF header
 * @bias: what to add to the file's virtual addresses
 * @eh_frame_hdr: the address of PT_GNU_EH_FRAME, or 0
 * @eh_frame_hdr_size: its size
 * @sframe: the address of PT_GNU_SFRAME, or 0
 * @sframe_size: its size
 * @in_file: an address at which its file is mapped
 */
struct vu_object {
	u64 start;
	u64 end;
	u64 header;
	u64 bias;
	u64 eh_frame_hdr;
	u64 eh_frame_hdr_size;
	u64 sframe;
	u64 sframe_size;
	u64 in_file;
};

/**
 * struct vu_brief - a row of the kind that compilers make
 * @cfa_offset: from @cfa_reg to the CFA
 * @cfa_reg: the CFA's base
 * @words: how far below the CFA each register is saved, 0 if it keeps its value, or VU_BRIEF_LOST
 */
struct vu_brief {
	u32 cfa_offset;
	u8 cfa_reg;
	u8 words[VU_NR_REGS];
};

#define VU_BRIEF_LOST 0xff

/* The CIE at @addr, unless that is 0, starts with @text, and has this @unit and first @row. */
struct vu_brief_cie {
	u64 addr;
	u64 text[3];
	u64 unit;
	struct vu_brief row;
};

/**
 * struct vu_usual_table - an .eh_frame_hdr as linkers write it, all of which may be read
 * @base: its address
 * @nr: how many entries it has, at least one
 */
struct vu_usual_table {
	u64 base;
	u64 nr;
};

/**
 * struct vu_brief_source - all that has been checked for reading the briefs of some code
 * @code: the start of that, which is in one mapping and in one segment of an object
 * @code_size: its size, or 0 if there is none
 * @header: the address of the object's ELF header
 * @table: its search table
 * @entries: the start of the mapping that has the table, and as a rule the FDEs too
 * @entries_end: its end
 * @cie: the CIE that was used last
 */
struct vu_brief_source {
	u64 code;
	u64 code_size;
	u64 header;
	struct vu_usual_table table;
	u64 entries;
	u64 entries_end;
	struct vu_brief_cie cie;
};

/* VU_SPAN_REACH bytes may be read at @start, and at each of the next @count - 1 addresses. */
struct vu_readable {
	u64 start;
	u64 count;
};

#define VU_SPAN_REACH 256
#define VU_SPANS 128
/* The size of a page of V8's heap, each of which can be a mapping */
#define VU_SPAN_SHIFT 18

/**
 * struct vu_walk - one walk; the host sets the members up to @nr
 * @host: for the host's own use
 * @cache: VU_CACHE_SIZE bytes, zeroed once and shared by a process's threads
 * @generation: rules that were cached under another value are ignored
 * @start_stack: the process's first stack pointer, or 0
 * @stack_start: the start of a stack that is known, without asking, to be readable
 * @stack_end: its end, which is 0 if there is none
 * @exact: the walk is to end at the first frame that needs a guess
 * @regs: where to start
 * @frames: room for @max_frames addresses
 * @stack_pointers: room for the VU_SP of each of them, or NULL, which is faster
 * @carried: room for VU_MAX_CARRIED, if there are @stack_pointers
 * @max_frames: at least 1
 * @nr: where to keep the number of frames found so far
 * @fuel: what is left of VU_WALK_FUEL
 * @refused: a read was refused because it might have had side effects
 * @guessed: a heuristic has been used
 * @whole: the walk has ended, at the thread's root
 * @listed: the loader's list has been looked at
 * @nr_kept: how many rules of return addresses this walk has found
 * @nr_carried: how many words have been given to vu_carry()
 * @vouched: the last instruction pointer that a runtime stepped to
 * @switched_at: the stack pointer of the last frame in which a runtime left its own stack, or 0
 * @searched_start: the start of the code that the analysis of this frame has followed
 * @searched_end: its end
 * @nr_asked: how many regions have been put in @recent, in turn.  From here on, members
 *	are good for as long as the mappings stay as they are.
 * @read_start: the start of the last region that was found to be readable
 * @read_end: its end
 * @spans: NULL, or VU_SPANS of those by address; see vu_can_read_heap()
 * @recent: regions that were used lately; one whose end is 0 is none
 * @object: the object that was used last
 * @briefs: where the last brief came from
 */
struct vu_walk {
	void *host;
	struct vu_cache *cache;
	u64 generation;
	u64 start_stack;
	u64 stack_start;
	u64 stack_end;
	bool exact;
	struct vu_regs regs;
	u64 *frames;
	u64 *stack_pointers;
	struct vu_carried *carried;
	u32 max_frames;
	u32 *nr;

	s32 fuel;
	bool refused;
	bool guessed;
	bool whole;
	bool listed;
	u32 nr_kept;
	u32 nr_carried;
	u64 vouched;
	u64 switched_at;
	u64 searched_start;
	u64 searched_end;

	u64 nr_asked;
	u64 read_start;
	u64 read_end;
	struct vu_readable *spans;
	struct vu_region recent[8];
	struct vu_object object;
	struct vu_brief_source briefs;
};

enum vunwind_verdict vu_walk_again(struct vu_walk *w);
void vu_walk_init(struct vu_walk *w);

static inline void vu_forget_mappings(struct vu_walk *w)
{
	w->nr_asked = 0;
#pragma GCC unroll 8
	for (size_t i = 0; i < ARRAY_SIZE(w->recent); i++)
		w->recent[i].end = 0;
	w->read_end = 0;
	w->spans = NULL;
	w->object.end = 0;
	w->briefs.code_size = 0;
	w->briefs.cie.addr = 0;
}

/* vu_walk_again(), for a @w that is new or whose mappings may have changed */
static inline enum vunwind_verdict vu_walk(struct vu_walk *w)
{
	vu_forget_mappings(w);
	return vu_walk_again(w);
}

/* Pay for one step of parsing; false once the walk has had its share. */
static inline bool vu_spend(struct vu_walk *w)
{
	return --w->fuel >= 0;
}

/* An address inside the instruction that a frame is executing. */
static inline u64 vu_frame_pc(u64 ip, bool interrupted)
{
	/* A call that never returns can be the last thing in its function. */
	return ip - !interrupted;
}

static inline u64 *vu_stack_pointers(const struct vu_walk *w)
{
	return VU_HOST_HAS(LOGICAL) ? w->stack_pointers : NULL;
}

/* Add a frame to the chain.  Return 0, or the reason why the walk must end. */
static inline int vu_record(struct vu_walk *w, u64 ip, u64 sp)
{
	u32 nr = *w->nr;

	if (nr >= w->max_frames)
		return VUNWIND_TRUNCATED_DEPTH;
	if (unlikely(w->guessed) && w->exact)
		return VUNWIND_TRUNCATED_NO_INFO;
	w->frames[nr] = ip;
	if (vu_stack_pointers(w))
		w->stack_pointers[nr] = sp;
	barrier();
	WRITE_ONCE(*w->nr, nr + 1);
	return 0;
}

#endif /* VU_WALK_H */
