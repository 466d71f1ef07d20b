# SPDX-License-Identifier: GPL-2.0
#
#   make [KDIR=...]   vunwind.ko and vunwind; installs and downloads nothing
#   make demo         profile a stock program in a guest
#   make shell        open a guest that has the module built
#   make test         the unit tests, and the guest tests on both kernels
#   make lint         the linters and the type checkers
#   make bench        what a sample costs, beside perf's own ways
#
# docs/testing.rst has the rest.

KDIR ?= /lib/modules/$(shell uname -r)/build
CFLAGS ?= -O2 -g
B := .build

include vdso-unwind/image.mk

# What every C file outside the module and the image is built with
vu-cflags = -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -MMD -MP -iquote vdso-unwind \
	    $(if $(WERROR),-Werror) $(CPPFLAGS) $(CFLAGS)

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all module clean FORCE

all: vunwind module

# $(call build-module,KDIR,DIRECTORY,MORE ARGUMENTS)
# kbuild writes beside the sources, so each kernel gets a tree of links to them.
define build-module
	@mkdir -p $(2) && find $(2) -xtype l -delete
	@cp -rsf $(addprefix $(CURDIR)/,Kbuild module vdso-unwind) $(2)
	+$(MAKE) -s -C $(1) M=$(abspath $(2)) $(if $(WERROR),KCFLAGS=-Werror) $(3) modules
endef

module: vunwind
	@test -e $(KDIR)/Makefile || { echo "No kernel headers in $(KDIR):" \
		"install linux-headers-$$(uname -r), or set KDIR." \
		"'make demo' and 'make shell' need none." >&2; exit 1; }
	$(call build-module,$(KDIR),$(B)/module)
	cp $(B)/module/vunwind.ko .

# Unpacked kernels stay: they take long to fetch and to build.
clean:
	rm -rf vunwind vunwind.ko $(filter-out $(B)/kernels,$(wildcard $(B)/*))

include $(wildcard userspace/build.mk selftests/build.mk selftests/*/build.mk)
-include $(shell find $(B)/obj -name '*.d' 2>/dev/null)
