/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Loaded ELF objects. */
#ifndef VU_OBJECT_H
#define VU_OBJECT_H

#include "walk.h"

int vu_object_open(struct vu_walk *w, u64 pc);

#endif /* VU_OBJECT_H */
