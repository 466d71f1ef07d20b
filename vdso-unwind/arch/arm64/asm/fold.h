/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The step of a hash. */
#ifndef VU_ASM_FOLD_H
#define VU_ASM_FOLD_H

#include "base.h"

/* The two halves of a product, xored */
static __always_inline u64 vu_fold(u64 a, u64 b)
{
	return a * b ^ (u64)((__uint128_t)a * b >> 64);
}

#endif /* VU_ASM_FOLD_H */
