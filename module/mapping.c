// SPDX-License-Identifier: GPL-2.0
/*
 * Put an arena into an address space, defend it there, and take it out again.
 *
 * It is a file on a private filesystem: /dev may be mounted noexec, and so are
 * anonymous inodes in later kernels.
 */
#include <linux/file.h>
#include <linux/fs_context.h>
#include <linux/mman.h>
#include <linux/module.h>
#include <linux/mount.h>
#include <linux/pseudo_fs.h>
#include <linux/random.h>
#include <linux/sched/signal.h>

#include "arena.h"
#include "task.h"

#define ARENA_FS_MAGIC 0x76756e77
/* Not "[vunwind]": perf would take that for the module's code, and corrupt its own heap. */
#define ARENA_NAME "[vunwind-arena]"

/*
 * Just below where position-independent programs are loaded.  The kernel never
 * picks these addresses before the space above is used up, so the arena does
 * not land in a hole that the program has made.  ASan, MSan and TSan all count
 * them as the application's.
 */
#define ARENA_ZONE_START 0x550000000000UL
#define ARENA_ZONE_SIZE 0x005000000000UL

/* The arena takes at most this fraction of what RLIMIT_AS has left. */
#define HEADROOM_FACTOR 16
/* It leaves this many mappings below the default vm.max_map_count alone. */
#define SPARE_MAP_COUNT 1024

static struct vfsmount *arena_mount;
static struct inode *arena_inode;

unsigned int vu_slots_in_parts(unsigned int nr_parts)
{
	return nr_parts > VU_PART_DATA ? 2U << 2 * (nr_parts - VU_PART_DATA - 1) : 0;
}

struct part {
	pgoff_t first;
	unsigned long pages;
	unsigned long prot;
};

static struct part part_of(unsigned int nr)
{
	pgoff_t first = VU_SLOTS_PAGE + vu_slots_in_parts(nr) * VU_SLOT_PAGES;
	pgoff_t end = VU_SLOTS_PAGE + vu_slots_in_parts(nr + 1) * VU_SLOT_PAGES;

	if (nr == VU_PART_IMAGE)
		return (struct part){ VU_IMAGE_PAGE, vu_image_nr_pages, PROT_READ | PROT_EXEC };
	if (nr == VU_PART_TABLE)
		return (struct part){ VU_TABLE_PAGE, VU_TABLE_PAGES, PROT_READ };
	if (nr == VU_PART_DATA)
		first = VU_CACHE_PAGE;
	return (struct part){ first, end - first, PROT_READ | PROT_WRITE };
}

static bool is_guard_page(pgoff_t index)
{
	return index >= VU_SLOTS_PAGE && index < VU_LOANS_PAGE &&
	       (index - VU_SLOTS_PAGE) % VU_SLOT_PAGES == 0;
}

/* On return, no walk runs in this arena again. */
static void stop_walks(struct vu_arena *a, enum vunwind_verdict reason)
{
	if (!READ_ONCE(a->retired))
		WRITE_ONCE(a->refusal, reason);
	/* Either a new walk sees that the arena is not whole, or its slot is seen here. */
	smp_mb();
	if (!bitmap_empty(a->busy_slots, VU_MAX_SLOTS))
		vu_interrupt_walks(cpu_online_mask);
}

/*
 * A walk that can have no page is abandoned.  But a program that reads all its
 * mappings, as garbage collectors do, must not get a signal, so it is shown a
 * page of the same arena, with the same protection, a second time.
 */
static vm_fault_t arena_fault(struct vm_fault *vmf)
{
	struct vu_arena *a = vmf->vma->vm_private_data;
	pgoff_t index = vmf->pgoff;
	bool guard = is_guard_page(index);
	struct page *page = NULL;

	if (index < VU_TABLE_PAGE)
		page = vu_image_page(index);
	else if (index >= VU_LOANS_PAGE)
		page = vu_loan_page(a, index);
	else if (!guard)
		page = vu_arena_page(a, index);
	if (!page) {
		if (vu_contain_page_fault(vmf, guard ? VUNWIND_TRUNCATED_FAULT :
						       VUNWIND_TRUNCATED_NO_MEMORY))
			return VM_FAULT_SIGBUS;
		if (!guard)
			stop_walks(a, VUNWIND_TRUNCATED_NO_MEMORY);
		page = xa_load(&a->pages, index < VU_CACHE_PAGE ? VU_TABLE_PAGE : VU_CACHE_PAGE);
	}
	get_page(page);
	vmf->page = page;
	return 0;
}

/*
 * Unmapping cannot be refused.  But this runs before anything else can appear
 * at these addresses, so walks are stopped before they could write to that.
 */
static void arena_close(struct vm_area_struct *vma)
{
	stop_walks(vma->vm_private_data, VUNWIND_TRUNCATED_OPTED_OUT);
}

static int arena_may_split(struct vm_area_struct *vma, unsigned long addr)
{
	return -EINVAL;
}

static int arena_mremap(struct vm_area_struct *vma)
{
	return -EINVAL;
}

static int arena_mprotect(struct vm_area_struct *vma, unsigned long start, unsigned long end,
			  unsigned long flags)
{
	return -EACCES;
}

static const struct vm_operations_struct arena_vm_ops = {
	.fault = arena_fault,
	.close = arena_close,
	.may_split = arena_may_split,
	.mremap = arena_mremap,
	.mprotect = arena_mprotect,
};

bool vu_is_loan(const struct vm_area_struct *vma)
{
	return vma->vm_ops == &arena_vm_ops && vma->vm_pgoff >= VU_LOANS_PAGE;
}

/*
 * This is called with mmap_lock held for writing, before anything is changed.
 * mremap() and remap_file_pages() come here too, and are refused.
 */
static unsigned long arena_get_unmapped_area(struct file *file, unsigned long addr,
					     unsigned long len, unsigned long pgoff,
					     unsigned long flags)
{
	struct vu_arena *a = file->private_data;
	struct vm_area_struct *vma;

	if (READ_ONCE(a->mapper) != current)
		return -EPERM;
	if (!a->unmapping)
		return addr;

	vma = vma_lookup(current->mm, addr);
	if (!vma || vma->vm_file != file || vma->vm_start != addr || vma->vm_end != addr + len)
		return -ENOENT;
	vm_flags_mod(vma, 0, VM_SEALED);
	return addr;
}

static int arena_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct vu_arena *a = file->private_data;
	unsigned long forbidden = VM_EXEC | VM_MAYEXEC;

	if (READ_ONCE(a->mapper) != current || a->unmapping)
		return -ECANCELED;

	/* READ_IMPLIES_EXEC would have made the data executable. */
	if (vma->vm_pgoff == VU_IMAGE_PAGE)
		forbidden = 0;
	if (!(vma->vm_flags & VM_WRITE))
		forbidden |= VM_MAYWRITE;
	/* VM_IO keeps ptrace and /proc/PID/mem out, and MADV_DOFORK from undoing VM_DONTCOPY. */
	vm_flags_mod(vma, VM_IO | VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP, forbidden);
	vma->vm_page_prot = vm_get_page_prot(vma->vm_flags);
	vma->vm_ops = &arena_vm_ops;
	vma->vm_private_data = a;
	return 0;
}

static int arena_release(struct inode *inode, struct file *file)
{
	vu_arena_put(file->private_data);
	return 0;
}

static const struct file_operations arena_fops = {
	.owner = THIS_MODULE,
	.get_unmapped_area = arena_get_unmapped_area,
	.mmap = arena_mmap,
	.release = arena_release,
};

static int create_file(struct vu_arena *a)
{
	struct file *file;

	ihold(arena_inode);
	file = alloc_file_pseudo(arena_inode, arena_mount, ARENA_NAME, O_RDWR, &arena_fops);
	if (IS_ERR(file)) {
		iput(arena_inode);
		return PTR_ERR(file);
	}
	/* fput() drops this. */
	__module_get(THIS_MODULE);
	kref_get(&a->ref);
	file->private_data = a;
	a->file = file;
	return 0;
}

/* Would @pages more bring the program close to a limit that it might then hit? */
static bool is_short_of_room(const struct mm_struct *mm, unsigned long pages)
{
	unsigned long total = READ_ONCE(mm->total_vm), lockable = rlimit(RLIMIT_MEMLOCK);
	int spare_maps = DEFAULT_MAX_MAP_COUNT - READ_ONCE(mm->map_count);

	if (total + pages * HEADROOM_FACTOR > rlimit(RLIMIT_AS) >> PAGE_SHIFT)
		return true;
	if (spare_maps >= 0 && spare_maps < SPARE_MAP_COUNT)
		return true;
	/* mlockall() compares the whole address space, so mind those that may call it. */
	if (lockable == MLOCK_LIMIT && !READ_ONCE(mm->locked_vm))
		return false;
	return total <= lockable >> PAGE_SHIFT && total + pages > lockable >> PAGE_SHIFT;
}

static long call_mmap_as_owner(struct vu_arena *a, struct part part, unsigned long flags)
{
	unsigned long addr;

	WRITE_ONCE(a->mapper, current);
	addr = vm_mmap(a->file, vu_arena_address(a, part.first), part.pages * PAGE_SIZE, part.prot,
		       MAP_SHARED | flags, part.first * PAGE_SIZE);
	WRITE_ONCE(a->mapper, NULL);
	return IS_ERR_VALUE(addr) ? (long)addr : 0;
}

/* A process that has turned randomisation off gets a fixed address, unless that has failed. */
static unsigned long choose_base(const struct vu_arena *a)
{
	if (!(current->flags & PF_RANDOMIZE) && !a->base)
		return ARENA_ZONE_START;
	return ARENA_ZONE_START + (get_random_u64() % ARENA_ZONE_SIZE & PAGE_MASK);
}

/* Map one more part into current's address space, with @a->mutex held. */
int vu_map_next_part(struct vu_arena *a)
{
	struct part part = part_of(a->nr_parts), data = part_of(VU_PART_DATA);
	int err;

	if (is_short_of_room(a->mm, a->nr_parts ? part.pages : data.first + data.pages))
		return -ENOSPC;
	err = a->file ? 0 : create_file(a);
	if (err)
		return err;
	/* A retired arena may still be at the fixed address. */
	for (int tries = a->nr_parts ? 1 : 2; tries; tries--) {
		if (!a->nr_parts)
			a->base = choose_base(a);
		err = call_mmap_as_owner(a, part, MAP_FIXED_NOREPLACE);
		if (err != -EEXIST)
			break;
	}
	if (!err)
		a->nr_parts++;
	return err;
}

static struct part part_of_loan(const struct vu_loan *loan)
{
	return (struct part){ loan->first, loan->nr_pages, PROT_READ };
}

/* Like vu_map_next_part(). */
int vu_map_loan(struct vu_arena *a, const struct vu_loan *loan)
{
	if (is_short_of_room(a->mm, loan->nr_pages))
		return -ENOSPC;
	return call_mmap_as_owner(a, part_of_loan(loan), MAP_FIXED_NOREPLACE);
}

static bool is_still_mapped(struct vu_arena *a, unsigned long addr)
{
	struct vm_area_struct *vma;
	bool mapped;

	mmap_read_lock(a->mm);
	vma = vma_lookup(a->mm, addr);
	mapped = vma && vma->vm_file == a->file;
	mmap_read_unlock(a->mm);
	return mapped;
}

static void unmap_part(struct vu_arena *a, struct part part)
{
	unsigned long addr = vu_arena_address(a, part.first);

	part.prot = PROT_NONE;
	call_mmap_as_owner(a, part, MAP_FIXED);
	/* At vm.max_map_count the kernel refuses any mmap(), so take the risk. */
	if (is_still_mapped(a, addr))
		vm_munmap(addr, part.pages * PAGE_SIZE);
}

/**
 * vu_unmap_all() - take a retired arena out of its address space
 * @a: the arena, whose mutex is held and whose mm the caller is using
 *
 * vm_munmap() takes mmap_lock itself, so the program could replace a part
 * between our check and the call, and lose what it put there.  Instead a part
 * is mapped over with MAP_FIXED: arena_get_unmapped_area() checks under the
 * lock, the kernel removes the old mapping, and arena_mmap() refuses the new.
 */
void vu_unmap_all(struct vu_arena *a)
{
	const struct vu_loan *loan;

	a->unmapping = true;
	for (loan = a->loans; loan; loan = loan->next)
		unmap_part(a, part_of_loan(loan));
	while (a->nr_parts)
		unmap_part(a, part_of(--a->nr_parts));
}

static char *arena_dname(struct dentry *dentry, char *buffer, int size)
{
	if (size < (int)sizeof(ARENA_NAME))
		return ERR_PTR(-ENAMETOOLONG);
	return memcpy(buffer + size - sizeof(ARENA_NAME), ARENA_NAME, sizeof(ARENA_NAME));
}

static const struct dentry_operations arena_dentry_ops = { .d_dname = arena_dname };

static int arena_init_fs_context(struct fs_context *fc)
{
	struct pseudo_fs_context *ctx = init_pseudo(fc, ARENA_FS_MAGIC);

	if (!ctx)
		return -ENOMEM;
	ctx->dops = &arena_dentry_ops;
	/* Later kernels' default, which would keep the image from running */
	fc->s_iflags &= ~SB_I_NOEXEC;
	return 0;
}

/* It has no owner, or its mount would pin the module for good. */
static struct file_system_type arena_fs = {
	.name = KBUILD_MODNAME,
	.init_fs_context = arena_init_fs_context,
	.kill_sb = kill_anon_super,
};

int vu_mapping_init(void)
{
	arena_mount = kern_mount(&arena_fs);
	if (IS_ERR(arena_mount))
		return PTR_ERR(arena_mount);
	arena_inode = alloc_anon_inode(arena_mount->mnt_sb);
	if (!IS_ERR(arena_inode)) {
		arena_inode->i_flags &= ~S_ANON_INODE;
		return 0;
	}
	kern_unmount(arena_mount);
	return PTR_ERR(arena_inode);
}

void vu_mapping_exit(void)
{
	iput(arena_inode);
	kern_unmount(arena_mount);
}
