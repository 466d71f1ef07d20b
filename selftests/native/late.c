// SPDX-License-Identifier: GPL-2.0
/* Succeed if the library in argv[1] works when it is loaded with dlopen(). */
#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char **argv)
{
	void *library = argc > 1 ? dlopen(argv[1], RTLD_LAZY) : NULL, *frames[16];
	int (*walk)(void **, int) = library ? dlsym(library, "vunwind_backtrace") : NULL;

	return !walk || walk(frames, 16) < 3 || frames[1] != __builtin_return_address(0);
}
