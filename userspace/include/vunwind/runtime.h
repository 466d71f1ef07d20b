/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Tell vunwind how to unwind generated code.  This header is all that it takes:
 * there is no library, no callback and no system call.
 *
 * 1. Add the memory in which code is generated, as a heap.  A heap is divided
 *    into granules, and has a map with a pointer for each.
 * 2. Before a function first runs, register its FDE, in the format of .eh_frame.
 * 3. Once no thread has the function on its stack, withdraw it.  Its code, FDE
 *    and CIE may be freed or used again at once.
 *
 * A thread may be sampled at any instruction of this.  It then reads only about
 * the code on its own stack, whose pointers no step changes, and it remembers
 * nothing.  Calls for different functions or heaps need no lock.
 */
#ifndef VUNWIND_RUNTIME_H
#define VUNWIND_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define VUNWIND_CODE_VERSION 1

/* For each executable or shared library */
#define VUNWIND_MAX_CODE_HEAPS 64

/* How many pointers the map of a heap has */
#define VUNWIND_CODE_MAP_LENGTH(size, shift) ((((size_t)(size)-1) >> (shift)) + 1)

/**
 * struct vunwind_code_heap - memory that holds generated code
 * @size: its length; 0 until the other members are valid, and once they are not
 * @start: its address
 * @map: for each granule, the FDE of the function that is in it, or NULL
 * @shift: a granule has 2 to the power of this many bytes
 */
struct vunwind_code_heap {
	uint64_t size;
	uint64_t start;
	const void **map;
	uint64_t shift;
};

/**
 * struct vunwind_code_registry - the heaps of one executable or shared library
 * @version: VUNWIND_CODE_VERSION, or 0 while there has been no heap
 * @nr_heaps: no later member of @heaps has ever been used
 * @heaps: one whose map is NULL is free
 */
struct vunwind_code_registry {
	uint32_t version;
	uint32_t nr_heaps;
	struct vunwind_code_heap heaps[VUNWIND_MAX_CODE_HEAPS];
};

/* The linker keeps one for all the files that include this. */
__attribute__((__weak__, __used__,
	       __visibility__("hidden"))) struct vunwind_code_registry vunwind_code_registry;

/* It is found by a note of type 1, which holds its distance, and which strip leaves. */
__asm__(".ifndef .Lvunwind_code_note\n"
	".pushsection .note.vunwind.code, \"a\", @note\n"
	".balign 4\n"
	".Lvunwind_code_note:\n"
	".long 8, 8, 1\n"
	".asciz \"vunwind\"\n"
	".quad vunwind_code_registry - .\n"
	".popsection\n"
	".endif");

/**
 * vunwind_code_heap_add() - announce memory in which code will be generated
 * @start: its address
 * @size: its length, which is not 0
 * @shift: no two functions will share an aligned 2^@shift bytes, counted from @start
 * @map: VUNWIND_CODE_MAP_LENGTH(@size, @shift) null pointers, to stay as long as the heap
 *
 * Return: the heap, or NULL if there are VUNWIND_MAX_CODE_HEAPS already.
 */
static inline struct vunwind_code_heap *vunwind_code_heap_add(const void *start, size_t size,
							      unsigned int shift, const void **map)
{
	struct vunwind_code_registry *all = &vunwind_code_registry;

	for (uint32_t i = 0; i < VUNWIND_MAX_CODE_HEAPS; i++) {
		struct vunwind_code_heap *heap = &all->heaps[i];
		const void **none = NULL;
		uint32_t nr = i;

		/* This raises the count past each heap that is tried, and never lowers it. */
		__atomic_compare_exchange_n(&all->nr_heaps, &nr, i + 1, 0, __ATOMIC_RELAXED,
					    __ATOMIC_RELAXED);
		if (!__atomic_compare_exchange_n(&heap->map, &none, map, 0, __ATOMIC_ACQUIRE,
						 __ATOMIC_RELAXED))
			continue;
		heap->start = (uintptr_t)start;
		heap->shift = shift;
		__atomic_store_n(&all->version, VUNWIND_CODE_VERSION, __ATOMIC_RELAXED);
		__atomic_store_n(&heap->size, size, __ATOMIC_RELEASE);
		return heap;
	}
	return NULL;
}

/* Forget a heap, none of whose code is on any stack.  Its map may then be freed. */
static inline void vunwind_code_heap_remove(struct vunwind_code_heap *heap)
{
	__atomic_store_n(&heap->size, 0, __ATOMIC_RELAXED);
	__atomic_store_n(&heap->map, (const void **)NULL, __ATOMIC_RELEASE);
}

/**
 * vunwind_code_register() - publish the unwind data of a function
 * @heap: the heap that holds it
 * @code: its first instruction
 * @size: its length
 * @fde: its FDE, from the length on, which like its CIE must stay as it is
 *
 * Return: 0, or -1 if the function is empty or is not within @heap.
 */
static inline int vunwind_code_register(struct vunwind_code_heap *heap, const void *code,
					size_t size, const void *fde)
{
	uint64_t offset = (uintptr_t)code - heap->start;

	if (offset >= heap->size || !size || size > heap->size - offset)
		return -1;
	for (uint64_t i = offset >> heap->shift; i <= (offset + size - 1) >> heap->shift; i++)
		__atomic_store_n(&heap->map[i], fde, __ATOMIC_RELEASE);
	return 0;
}

/* Undo vunwind_code_register(), for a function that is on no stack. */
static inline int vunwind_code_withdraw(struct vunwind_code_heap *heap, const void *code,
					size_t size)
{
	return vunwind_code_register(heap, code, size, NULL);
}

#ifdef __cplusplus
}
#endif

#endif /* VUNWIND_RUNTIME_H */
