// SPDX-License-Identifier: GPL-2.0
/* A library with one frame to offer, for the "libraries" mode of cost.c. */

void hop(void **rest);

void hop(void **rest)
{
	((void (*)(void **))rest[0])(rest + 1);
	__asm__ volatile("");
}
