// SPDX-License-Identifier: GPL-2.0
/* A user of the installed library, which is also something to profile. */
#include <stdio.h>
#include <time.h>
#include <vunwind.h>

static __attribute__((__noinline__)) int busy_leaf(void)
{
	clock_t end = clock() + CLOCKS_PER_SEC;
	void *frames[16];

	/* Enough time for a fast machine, and enough work for one that is starved */
	for (int round = 0; round < 200 || clock() < end; round++)
		for (volatile int i = 0; i < 1000000; i++)
			;
	return vunwind_backtrace(frames, 16) > 2 && frames[1] == __builtin_return_address(0);
}

int main(void)
{
	int walked = busy_leaf();

	printf("%s %s\n", vunwind_version(), walked ? "walked" : "lost");
	return 0;
}
