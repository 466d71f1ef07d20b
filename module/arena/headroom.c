// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel counts an arena against its process's limits, so it must give way.
 *
 * It is not mapped close to a limit.  And a system call that it might make fail
 * is held up where it takes mmap_lock, just before the kernel checks, while the
 * calling thread removes the arena.
 */
#include <linux/compat.h>
#include <linux/mman.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>

#include "mapping.h"

/*
 * What is left alone below RLIMIT_AS, in arenas, and below the default
 * vm.max_map_count.  An arena goes once half of that has been used, since a
 * stack grows without a system call.
 */
#define SPARE_ARENAS 16
#define SPARE_MAP_COUNT 1024

/* Another thread can map a new arena whenever the lock is dropped. */
#define MAX_REMOVALS 4

static bool is_near_map_limit(const struct mm_struct *mm, int margin)
{
	int spare = DEFAULT_MAX_MAP_COUNT - READ_ONCE(mm->map_count);

	return spare >= 0 && spare < margin;
}

static bool exceeds_address_limit(const struct mm_struct *mm, unsigned long more_pages)
{
	return READ_ONCE(mm->total_vm) + more_pages > rlimit(RLIMIT_AS) >> PAGE_SHIFT;
}

/* Would @pages more bring current close to a limit that it might then hit? */
bool vu_is_short_of_room(unsigned long pages)
{
	return exceeds_address_limit(current->mm, pages * SPARE_ARENAS) ||
	       is_near_map_limit(current->mm, SPARE_MAP_COUNT);
}

static noinline unsigned long argument(struct pt_regs *regs, int nr)
{
	unsigned long args[6];

	syscall_get_arguments(current, regs, args);
	return args[nr];
}

static bool is_locking_all(struct pt_regs *regs)
{
	return syscall_get_nr(current, regs) == __NR_mlockall && (argument(regs, 0) & MCL_CURRENT);
}

/* Is this a call that adds to the address space, and may it come close to a limit? */
static bool is_growing_to_a_limit(const struct mm_struct *mm, struct pt_regs *regs)
{
	const bool is_near = is_near_map_limit(mm, SPARE_MAP_COUNT / 2);
	unsigned long bytes = 0;

	if (likely(!is_near && rlimit(RLIMIT_AS) == RLIM_INFINITY))
		return false;
	switch (syscall_get_nr(current, regs)) {
	case __NR_mmap:
		bytes = argument(regs, 1);
		break;
	case __NR_mremap:
		bytes = argument(regs, 2);
		break;
	case __NR_brk:
		bytes = argument(regs, 0) - min(argument(regs, 0), READ_ONCE(mm->brk));
		break;
	case __NR_shmat:
		/* Only the segment knows. */
		bytes = TASK_SIZE_MAX;
		break;
	/* These can split a mapping. */
	case __NR_madvise:
	case __NR_mprotect:
	case __NR_munmap:
		break;
	default:
		return false;
	}
	return is_near || (rlimit(RLIMIT_AS) != RLIM_INFINITY &&
			   exceeds_address_limit(mm, (bytes >> PAGE_SHIFT) +
							     VU_LEAST_PAGES * SPARE_ARENAS / 2));
}

/* mlockall() compares the whole address space with its limit, whatever can be locked. */
static bool arenas_are_in_the_way(struct mm_struct *mm, struct pt_regs *regs)
{
	unsigned long ours = vu_arenas_mapped_pages(mm);
	unsigned long lockable = rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT;

	if (is_locking_all(regs))
		return mm->total_vm > lockable && mm->total_vm - ours <= lockable;
	return ours && is_growing_to_a_limit(mm, regs);
}

/**
 * vu_headroom_is_at_stake() - might an arena make current's system call fail?
 *
 * Context: the hook on down_write_killable(), for current's mmap_lock.
 * Return: true if vu_lock_with_headroom() has to be called instead, with a reference to the module.
 */
bool vu_headroom_is_at_stake(void)
{
	struct pt_regs *regs = task_pt_regs(current);

	if (vu_is_worker(current) || in_compat_syscall())
		return false;
	return is_locking_all(regs) ||
	       (is_growing_to_a_limit(current->mm, regs) && vu_arenas_mapped_pages(current->mm));
}

/* In place of down_write_killable().  The program has chosen to wait for this lock. */
int vu_lock_with_headroom(struct rw_semaphore *mmap_lock)
{
	int err, removals = 0;

	while (!(err = down_write_killable(mmap_lock)) && removals++ < MAX_REMOVALS &&
	       arenas_are_in_the_way(current->mm, task_pt_regs(current))) {
		up_write(mmap_lock);
		vu_arena_remove_one();
	}
	/* Unloading waits for this thread to get out; see vu_reaper_exit(). */
	module_put(THIS_MODULE);
	return err;
}
