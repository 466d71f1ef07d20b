/* SPDX-License-Identifier: GPL-2.0 */
/*
 * void hop(void (*f)(void)) calls f.  Libraries with another FRAME have the same
 * code at the same offsets, but for that number: a stale rule fits, and is wrong.
 */
	.text
	.globl	hop
	.type	hop, @function
hop:
	.cfi_startproc
	sub	$FRAME, %rsp
	.cfi_adjust_cfa_offset FRAME
	movq	$0, 8(%rsp)
	call	*%rdi
	add	$FRAME, %rsp
	.cfi_adjust_cfa_offset -FRAME
	ret
	.cfi_endproc
	.size	hop, . - hop

	.section .note.GNU-stack, "", @progbits
