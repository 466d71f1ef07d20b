// SPDX-License-Identifier: GPL-2.0
/* Succeed if a static program, which has no PT_GNU_EH_FRAME, can walk to its root. */
#include <stddef.h>
#include <vunwind/backtrace.h>

int main(void)
{
	enum vunwind_verdict verdict;
	void *frames[16];
	int nr = vunwind_backtrace_from(NULL, frames, 16, &verdict);

	return nr < 3 || verdict != VUNWIND_COMPLETE || frames[1] != __builtin_return_address(0);
}
