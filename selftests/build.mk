# SPDX-License-Identifier: GPL-2.0
# The targets that need a guest.  Each installs what it needs, then starts make
# again: some rules ask programs that may have been missing the first time.

KERNELS ?= 6.1 6.12 6.12-rt newest
KERNEL ?= 6.12
# Debian's, which has Debian's pytest
PYTHON ?= /usr/bin/python3

kernels := $(abspath $(or $(VUNWIND_KERNELS),$(B)/kernels))
vu-python = PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=selftests/vm $(PYTHON)
vu-pytest = $(vu-python) -m pytest -c selftests/kernel/pytest.ini $(PYTEST_ARGS)
vu-make = $(MAKE) $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc))

# BTF is of no use here, and takes a vmlinux that the headers may lack.
guest-kbuild-flags := CONFIG_DEBUG_INFO_BTF_MODULES=

guest-packages := userspace/packages selftests/vm/packages
test-packages := $(guest-packages) $(wildcard $(addprefix selftests/,$(addsuffix /packages, \
	command compiled kernel native oracle report stacks unit)))

.PHONY: test test-guest test-debug stress test-hardware test-local demo shell guest-programs

test:
	@selftests/vm/setup.sh $(test-packages)
	+@$(vu-make) -s test-unit test-native test-oracle test-report
	+@$(MAKE) -s test-guest quick=1

# These test user space far more than the kernel.  For "test", one kernel is enough.
left-to-6.1 := python record_continuous stacks vms
left-to-6.12 := compiled record report stacks_stock
left-to-others = $(if $(quick),$(foreach other,$(filter-out $(1),$(KERNELS)),$(left-to-$(other))))

test-guest:
	+@$(vu-make) -s guest-programs $(addprefix module-,$(KERNELS)) \
		$(addprefix test-module-,$(KERNELS))
	+@$(vu-make) -s -k $(if $(word 2,$(KERNELS)),--output-sync) $(addprefix test-on-,$(KERNELS))

# Most tests keep one CPU busy, so the kernels are tested side by side.
test-on-%: FORCE
	@echo "Guest tests on Linux $*"
	@$(vu-pytest) --kernels=$* $(or $(TESTS),selftests/kernel) \
		$(patsubst %,--ignore=selftests/kernel/test_%.py,$(call left-to-others,$*))

test-debug:
	@selftests/vm/setup.sh $(test-packages) selftests/vm/debug-packages
	+@$(MAKE) -s test-guest KERNELS=debug

stress:
	@selftests/vm/setup.sh $(test-packages)
	+@$(MAKE) -s test-guest KERNELS=$(KERNEL) PYTEST_ARGS='--soak -s -k "stress or sleepers"'

test-hardware:
	+@selftests/vm/set-aside.sh $(MAKE) -s test-local

test-local:
	@selftests/vm/setup.sh $(test-packages)
	+@$(vu-make) -s guest-programs
	$(call build-module,$(KDIR),$(B)/module-local,$(guest-kbuild-flags))
	$(call build-module,$(KDIR),$(B)/module-local-test,$(guest-kbuild-flags) VUNWIND_TEST=1)
	@$(vu-pytest) --kernels=local --ignore=selftests/kernel/test_build.py \
		$(or $(TESTS),selftests/kernel) selftests/kernel/hardware.py

demo shell:
	@selftests/vm/setup.sh $(guest-packages)
	+@$(vu-make) -s vunwind module-$(KERNEL)
	@$(vu-python) selftests/vm/$@.py $(KERNEL)

# Other makefiles add what they put in $(B)/bin, which is on the guest's PATH.
guest-programs: vunwind

$(patsubst %,$(kernels)/%/ready,6.1 6.12 6.12-rt newest): $(kernels)/%/ready:
	selftests/vm/fetch-kernel.sh $*

$(kernels)/debug/ready: selftests/vm/debug.config
	selftests/vm/build-debug-kernel.sh && touch $@

$(B)/guest-%/stale_int3.ko: selftests/vm/stale_int3.c $(kernels)/%/ready
	@mkdir -p $(@D) && ln -sf $(abspath $<) $(@D) && echo 'obj-m := stale_int3.o' >$(@D)/Kbuild
	+$(MAKE) -s -C $(kernels)/$*/build M=$(abspath $(@D)) $(guest-kbuild-flags) modules

module-%: $(B)/guest-%/stale_int3.ko FORCE
	$(call build-module,$(kernels)/$*/build,$(B)/module-$*,$(guest-kbuild-flags))

test-module-%: $(kernels)/%/ready FORCE
	$(call build-module,$(kernels)/$*/build,$(B)/module-$*-test,$(guest-kbuild-flags) VUNWIND_TEST=1)
