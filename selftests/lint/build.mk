# SPDX-License-Identifier: GPL-2.0
# Linters run on all code, and type checkers on all but the tests.

# $(call tracked,PATTERN...): what git knows, or would, but for links
tracked = $(shell git -C $(dir $(realpath Makefile)) ls-files -co --exclude-standard \
	$(foreach p,$(1),'$(p)') | \
	while read -r f; do [ -L "$$f" ] || [ ! -e "$$f" ] || echo "$$f"; done)

# What only arm64 has is checked in the cross tree, along with the whole module.
arm64-c = $(call tracked,*/arm64/*.c)
ifdef CROSS_COMPILE
own-c = $(filter $(arm64-c),$(call tracked,$(1)))
lint-kernel := arm64
tidy-target := --target=aarch64-linux-gnu --sysroot=$(cross)/root
else
own-c = $(filter-out $(arm64-c),$(call tracked,$(1)))
lint-kernel := 6.12
endif
kernel-c = $(call own-c,module/*.c selftests/harness/stale_int3.c)
hosted-c = $(filter-out $(kernel-c),$(call own-c,*.c))
lint-kdir := $(kernels)/$(lint-kernel)/build
lint-module := $(B)/lint-module
lints := $(addprefix lint-,format layout checkpatch tidy shell types arm64 python docs)

.PHONY: lint $(lints)
lint:
	@selftests/harness/setup.sh $(guest-packages) $(wildcard selftests/*/packages)
	+@$(vu-make) -s -k $(lints)
	@echo "The linters found nothing."

lint-format:
	clang-format --dry-run -Werror $(call tracked,*.c *.h *.cc)

lint-layout:
	$(PYTHON) selftests/lint/layout.py
	@$(vu-pytest) --rootdir=selftests/lint --confcutdir=selftests/lint selftests/lint

checkpatch = $(kernels)/selftests/scripts/checkpatch.pl --no-tree --terse --no-summary \
	--show-types --typedefsfile selftests/lint/typedefs \
	--ignore $$(sed -n '/^$(1):/,/^$$/s/^\t\([A-Z_]*\).*/\1/p' \
	selftests/lint/checkpatch-ignore | paste -sd,) -f

lint-checkpatch: $(kernels)/selftests/ready
	$(call checkpatch,kernel) $(call tracked,module/*.[ch]) selftests/harness/stale_int3.c
	$(call checkpatch,\(kernel\|user\)) \
		$(filter-out module/% selftests/harness/%,$(call tracked,*.c *.h))

# Sparse and the compiler, on the module with its test hooks, the image and user space
lint-types: $(kernels)/$(lint-kernel)/ready $(vu-generated)
	$(call build-module,$(lint-kdir),$(lint-module),$(guest-kbuild-flags) VUNWIND_TEST=1 \
		KCFLAGS=-Werror W=1 C=2 CF=-Wsparse-error)
	$(CC) $(filter-out -MMD -MP,$(vu-user-cflags)) -Werror -fsyntax-only \
		$(call own-c,vdso-unwind/*.c userspace/*.c)

tidy-hosted-flags = -std=gnu11 -D_GNU_SOURCE -DVU_VERSION='""' -DIMAGE='""' -DFRAME_SIZE=8 \
	$(call vu-includes,) -isystem $(B)/gen $(jni-includes) \
	$(addprefix -iquote ,module selftests/jvm-node selftests/guest/programs selftests/unit \
		selftests/workloads userspace userspace/arch/$(vu-arch)) \
	$(shell pkg-config --cflags libtracefs 2>/dev/null)
# kbuild's paths and macros, without its options for gcc
tidy-kernel-flags = -nostdinc -w $$(head -n1 $(abspath $(lint-module))/module/.main.o.cmd | \
	grep -oE -- ' (-I|-include |-iquote )[^ ]+| -D[A-Z_]+ ') -D__KERNEL__ -DMODULE -DCC_USING_FENTRY \
	-DKBUILD_MODNAME='"m"' -DKBUILD_MODFILE='"m"' -DVUNWIND_VERSION='""' -DVUNWIND_TEST \
	$$(head -n1 $(abspath $(lint-module))/module/.main.o.cmd | grep -oE -- '-DVU_HAVE_\w+')
# These two object to the kernel's own paravirt and GFP macros.
tidy-kernel-checks := -clang-analyzer-core.uninitialized.Assign,-misc-redundant-expression
# Without carets, the compiler does not say how many warnings have been filtered out.
tidy = xargs -P$$(nproc) -I{} clang-tidy --quiet $(2) {} -- -fno-caret-diagnostics \
	$(tidy-target) $(1) 2>&1 | awk '{ print; found = 1 } END { exit found }'

lint-tidy: lint-types $(B)/seams/runtimes/list.h
	printf '%s\n' $(filter-out selftests/seams/%,$(hosted-c)) | $(call tidy,$(tidy-hosted-flags))
ifndef CROSS_COMPILE
	printf '%s\n' $(filter selftests/seams/%,$(hosted-c)) | \
		$(call tidy,-iquote $(B)/seams $(tidy-hosted-flags))
	printf '%s\n' $(call tracked,*.cc) | $(call tidy,-std=c++20)
endif
	cd $(lint-kdir) && printf '%s\n' $(abspath $(kernel-c)) | \
		$(call tidy,$(tidy-kernel-flags),--checks=$(tidy-kernel-checks))

lint-arm64: cross-tree $(kernels)/arm64/ready
	+@$(cross-make) lint-tidy

lint-shell:
	shellcheck -x $(call tracked,*.sh) selftests/harness/init .ci/run

lint-python:
	MYPYPATH=selftests/harness $(PYTHON) -m mypy --strict --cache-dir $(B)/mypy --no-error-summary \
		$(call tracked,selftests/harness/*.py selftests/bench/*.py selftests/native/*.py \
			$(addprefix selftests/releases/,headers.py keep.py substance.py) \
			selftests/lint/layout.py userspace/*.py \
			$(addprefix selftests/report/,perfdata.py pyroscope.py reporting.py seeds.py store.py))

lint-docs:
	for page in $(call tracked,*.rst); do /usr/bin/rst2html --halt=warning $$page >/dev/null || exit; done
