// SPDX-License-Identifier: GPL-2.0
/* Export what CPython 3.99.1 would, with nonsense in it, and stay busy for a while. */
#include <string.h>
#include <time.h>

const unsigned long Py_Version = 0x036301f0;
char _PyRuntime[4096];

void _PyEval_EvalFrameDefault(void);

__attribute__((__noinline__)) void _PyEval_EvalFrameDefault(void)
{
	while (clock() < CLOCKS_PER_SEC / 2)
		for (volatile int i = 0; i < 100000; i++)
			;
}

int main(void)
{
	memset(_PyRuntime, 'x', sizeof(_PyRuntime));
	_PyEval_EvalFrameDefault();
	return 0;
}
