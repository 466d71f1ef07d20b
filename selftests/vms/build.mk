# SPDX-License-Identifier: GPL-2.0
# Tests of the walker in HotSpot and V8.  See docs/jvm-node.rst.

# Any node will do, and Debian's might replace the one that is there.
node-packages := $(if $(shell command -v node),,selftests/vms/node-packages)
test-packages += $(node-packages)

$(B)/bin/Phases.class: selftests/vms/Phases.java
	/usr/bin/javac -d $(@D) $<

$(B)/oracle/burst: $(call oracle-objects,selftests/vms/burst.c)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -o $@ $^

.PHONY: test-vms oracle-vms

test-vms: $(B)/oracle/burst $(B)/bin/Phases.class
	selftests/vms/run.sh $(B) quick

oracle-vms:
	@selftests/vm/setup.sh selftests/kernel/packages $(node-packages)
	+@$(MAKE) -s $(B)/oracle/burst $(B)/bin/Phases.class
	selftests/vms/run.sh $(B) full

test-oracle: test-vms
guest-programs: $(B)/bin/Phases.class
