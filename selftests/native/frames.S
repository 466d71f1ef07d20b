/* SPDX-License-Identifier: GPL-2.0 */
/* Frames that no compiler makes.  Each is void NAME(void (*f)(void), u64 value), and calls f. */

.macro	function name
	.globl	\name
	.type	\name, @function
\name:
.endm

	.text
function without_cfi
	sub	$24, %rsp
	call	*%rdi
	add	$24, %rsp
	ret
	.globl	without_cfi_end
without_cfi_end:

/* The CFA is said to follow from a register, which is given @value. */
.macro	based_on name, reg
function \name
	.cfi_startproc
	push	%\reg
	.cfi_def_cfa \reg, 16
	mov	%rsi, %\reg
	call	*%rdi
	pop	%\reg
	.cfi_def_cfa rsp, 8
	ret
	.cfi_endproc
.endm

	based_on wild_rbp, rbp
	based_on wild_rbx, rbx

/* The return address is said to be where @value is. */
function wild_return
	.cfi_startproc
	push	%rsi
	call	*%rdi
	pop	%rsi
	ret
	.cfi_endproc

/* The frame is said to be far larger than what is left of the stack. */
function wild_size
	.cfi_startproc
	push	%rsi
	.cfi_adjust_cfa_offset 0xf00000
	call	*%rdi
	pop	%rsi
	.cfi_adjust_cfa_offset -0xf00000
	ret
	.cfi_endproc

/* Nothing is wrong with this one, but it takes %rbx to step. */
function based_on_rbx
	.cfi_startproc
	push	%rbx
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset rbx, 0
	mov	%rsp, %rbx
	.cfi_def_cfa_register rbx
	sub	$64, %rsp
	call	*%rdi
	mov	%rbx, %rsp
	pop	%rbx
	.cfi_def_cfa rsp, 8
	ret
	.cfi_endproc

/* Two calls that share a hint, with frames of different sizes */
	.p2align 5
function two_sizes
	.cfi_startproc
	push	%rdi
	.cfi_adjust_cfa_offset 8
	call	*%rdi
	sub	$16, %rsp
	.cfi_adjust_cfa_offset 16
	call	*16(%rsp)
	add	$24, %rsp
	.cfi_adjust_cfa_offset -24
	ret
	.cfi_endproc

	.section .note.GNU-stack, "", @progbits
