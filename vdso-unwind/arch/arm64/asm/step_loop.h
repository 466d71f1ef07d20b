/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* With this many registers, the compiler's loop around vu_step_simply() needs no help. */
#ifndef VU_ASM_STEP_LOOP_H
#define VU_ASM_STEP_LOOP_H

#include "asm/step.h"
#include "core/cache.h"

#define vu_step_loop(f, view, full, hinted) true
#define vu_step_loop_keeping(w, f, view, full) true

#endif /* VU_ASM_STEP_LOOP_H */
