// SPDX-License-Identifier: GPL-2.0
/*
 * A program, and with -DLIBRARY a library, so small that its code can start in
 * the first page of its file.  The program calls through each library that it is
 * given, and then spins until it is killed.
 */
#include <dlfcn.h>
#include <sys/mman.h>

#include "../workloads/workload.h"

void pass(void (*function)(char **), char **argument);

#ifdef LIBRARY
void pass(void (*function)(char **), char **argument)
{
	function(argument);
	stay();
}
#else
FRAME void spin(void)
{
	for (;;)
		stay();
}

#ifdef STATIC
__asm__(".globl _start; .type _start, @function; _start: .cfi_startproc; .cfi_undefined rip;"
	"call main; hlt; .cfi_endproc; .size _start, . - _start");

#endif

#ifdef MOVED
/* The same is done to put code on huge pages. */
static __attribute__((__constructor__)) void move_code_to_anonymous_memory(void)
{
	const size_t size = getpagesize();
	void *code = (void *)((size_t)spin & -size);
	void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (copy == MAP_FAILED || mprotect(memcpy(copy, code, size), size, PROT_READ | PROT_EXEC) ||
	    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, code) != code)
		abort();
}
#endif

FRAME void enter(char **libraries __attribute__((__unused__)))
{
#ifndef STATIC
	/* A namespace of its own gives a library that is loaded already a second address. */
	void *library = *libraries ? dlmopen(LM_ID_NEWLM, *libraries, RTLD_NOW) : NULL;

	if (library)
		((__typeof__(&pass))dlsym(library, "pass"))(enter, libraries + 1);
#endif
	spin();
	stay();
}

int main(int argc __attribute__((__unused__)), char **argv)
{
	enter(argv + 1);
	return 0;
}
#endif
