/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The functions that the benchmark's stacks are made of, with and without frame
 * pointers.  Each is void f(const step *path), and calls path[0](path + 1).
 * They look like a compiler's, which would take far longer to make so many.
 */
#include "bench.h"

.macro	save reg
	push	%\reg
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset \reg, 0
.endm

.macro	restore reg
	pop	%\reg
	.cfi_adjust_cfa_offset -8
	.cfi_restore \reg
.endm

.macro	call_next
	mov	(%rdi), %rax
	add	$8, %rdi
	call	*%rax
.endm

.macro	with_frame_pointer size
	save	rbp
	mov	%rsp, %rbp
	.cfi_def_cfa_register rbp
	sub	$\size, %rsp
	call_next
	leave
	.cfi_def_cfa rsp, 8
.endm

.macro	without_frame_pointer size, first, second
	save	\first
	save	\second
	sub	$\size + 8, %rsp
	.cfi_adjust_cfa_offset \size + 8
	call_next
	add	$\size + 8, %rsp
	.cfi_adjust_cfa_offset -(\size + 8)
	restore	\second
	restore	\first
.endm

/* One in 16 needs a frame pointer anyway, as if for alloca(); half of the rest save %rbp. */
.macro	function always
	.text
	.p2align 4
1:	.cfi_startproc
	.set	random, (random * 1103515245 + 12345) & 0x7fffffff
	.set	size, 16 * ((random >> 8) % 8)
	.if	\always || (random >> 16) % 16 == 0
	with_frame_pointer size
	.elseif	(random >> 20) % 2
	without_frame_pointer size, rbp, rbx
	.else
	without_frame_pointer size, r12, rbx
	.endif
	ret
	.skip	1 + (random >> 22) % 64, 0xcc
	.cfi_endproc
	.section .data.rel.ro
	.quad	1b
.endm

.macro	functions table, always
	.section .data.rel.ro
	.p2align 3
	.globl	\table
\table:
	.set	random, 1
	.rept	NR_FUNCTIONS
	function \always
	.endr
.endm

	functions plain_functions, 0
	functions framed_functions, 1

	.section .note.GNU-stack, "", @progbits
