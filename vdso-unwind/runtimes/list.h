/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The runtimes.  Each is the folder of its name, and a line here:
 *
 *   X(NAME, its hooks, the bytes of its VU_SPACE(), its marker)
 *
 * runtime.h explains the hooks.  The marker is a symbol that its object exports,
 * or the type of a note of the hook protocol.  Of two runtimes that would step a
 * frame, the earlier does.
 */
#ifndef VU_LIST_H
#define VU_LIST_H

/* clang-format off */
#define VU_RUNTIMES(X)								\
	X(code_heap, VU_STEPS, 0, .note = 1)					\
	X(interpreter, VU_FRAMES, 0, .note = 2)					\
	X(gdb_jit, VU_STEPS, 512, .symbol = "__jit_debug_descriptor")		\
	X(hotspot, VU_STEPS | VU_FRAMES, 0, .symbol = "gHotSpotVMStructs")	\
	X(v8, VU_STEPS | VU_FRAMES, 30720, .symbol = "_ZN2v82V810GetVersionEv")	\
	X(cpython, VU_FRAMES, 6144, .symbol = "_PyEval_EvalFrameDefault")	\
	X(perl, VU_FRAMES, 0, .symbol = "perl_run")				\
	X(php, VU_STEPS | VU_FRAMES, 0, .symbol = "execute_ex")			\
	X(ruby, VU_STEPS | VU_FRAMES, 0, .symbol = "rb_iseq_eval")		\
	X(luajit, VU_RULES | VU_STEPS, 0, .symbol = "luaJIT_setmode")		\
	X(greenlet, VU_RULES, 0, .symbol = "PyInit__greenlet")			\
	X(go, VU_ROWS | VU_STEPS, 0, .symbol = "")
/* clang-format on */

#endif /* VU_LIST_H */
