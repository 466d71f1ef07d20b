/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A program's own call stack, without the module.  See docs/backtrace.rst.
 *
 * Both functions are thread-safe and async-signal-safe from the first call on.
 * They allocate nothing, take no lock and leave errno alone.
 */
#ifndef VUNWIND_BACKTRACE_H
#define VUNWIND_BACKTRACE_H

#include <ucontext.h>

#include "verdict.h"

#ifdef __cplusplus
extern "C" {
#endif

/**
 * vunwind_backtrace() - list the calls that are in progress, as backtrace(3) does
 * @buffer: receives the return addresses, starting with that of this call
 * @size: how many it has room for
 *
 * There is no verdict to mark a guess with, so the list ends where exact
 * unwind data does.
 *
 * Return: the number of addresses.
 */
int vunwind_backtrace(void **buffer, int size);

/**
 * vunwind_backtrace_from() - walk from a context, and say how well that went
 * @context: a signal handler's third argument, or what getcontext() saved in a
 *	     function that has not returned; NULL to start at the caller
 * @buffer: receives the context's instruction pointer, then the return addresses
 * @size: how many it has room for
 * @verdict: receives the verdict; if it is NULL, no guessed frame is returned
 *
 * Return: the number of addresses, which is at least 1 if @size is.
 */
int vunwind_backtrace_from(const ucontext_t *context, void **buffer, int size,
			   enum vunwind_verdict *verdict);

#ifdef __cplusplus
}
#endif

#endif /* VUNWIND_BACKTRACE_H */
