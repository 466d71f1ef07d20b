# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# How the image is built.  Kbuild and the user-space Makefile both include this.

vu-version := 0.1.0

# The walker, which also links into programs
vu-walker := access.c cache.c cfi.c eh_frame.c eh_frame_hdr.c eh_frame_index.c \
	     emulate.c expr.c guess.c idiom.c insn.c leaving.c object.c row.c rule.c \
	     sections.c sframe.c source.c supplied.c trace.c walk.c
vu-walker += hotspot.c hotspot_edge.c hotspot_layout.c path.c v8.c v8_layout.c
vu-walker += discover.c export.c gdb_jit.c go.c go_table.c greenlet.c registered.c runtime.c

# Logical frames, of which a program's own backtrace has none
vu-logical := cpython.c cpython_layout.c cpython_line.c interpreter.c merge.c

vu-image-sources := entry.S image.c $(vu-walker) $(vu-logical)

# The image runs with the program's vector registers and TLS, on a small stack.
vu-image-flags := -std=gnu11 -O2 -m64 -fPIC -fvisibility=hidden -ffreestanding \
	-mgeneral-regs-only -fno-stack-protector -fcf-protection=none \
	-fno-asynchronous-unwind-tables -fno-strict-aliasing -U_FORTIFY_SOURCE \
	-Wall -Wextra -Wframe-larger-than=8192 -nostdlib -shared \
	-Wl,--no-undefined,--hash-style=sysv,--build-id,-soname,vunwind-image.so \
	-Wl,-z,noexecstack,-z,max-page-size=4096

# $(call vu-link-image,SOURCE DIRECTORY,OUTPUT)
vu-link-image = $(CC) $(vu-image-flags) -Wl,-T,$(1)/image.lds -o $(2) \
	$(addprefix $(1)/,$(vu-image-sources)) && sh $(1)/check-image.sh $(2)
