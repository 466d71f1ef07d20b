/* SPDX-License-Identifier: GPL-2.0 */
/* What makes the made-up process look like a virtual machine: exports and generated code. */
#ifndef FAKE_VM_H
#define FAKE_VM_H

#include "fake.h"

/* Generated code, and data in the object */
#define JIT 0x10000000UL
#define JIT_SIZE 0x10000UL
#define DATA (BASE + 0x30000)

/* Where the outermost function, which has CFI, calls the machine */
#define ROOT (FN(0) + 16)
/* A function with CFI that has no frame */
#define LEAF FN(1)

#define WORD(n) (STACK + 8UL * (n))

/* What is at JIT */
extern u8 fake_jit[JIT_SIZE];
/* The end of what fake_data() has put at DATA */
extern u64 fake_data_end;

void fake_vm_init(void);
u64 fake_data(const void *bytes, size_t size);
void fake_export(const char *name, u64 value);
void fake_vm_start(void);
u64 fake_code(u64 addr, struct bytes code);
void fake_scramble(void *bytes, size_t size);
void fake_walk_anyhow(u64 pc);

#endif /* FAKE_VM_H */
