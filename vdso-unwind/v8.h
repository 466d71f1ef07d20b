/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef VU_V8_H
#define VU_V8_H

#include "runtime.h"

int vu_v8_step(struct vu_walk *w, const struct vu_runtime *rt);

#endif /* VU_V8_H */
