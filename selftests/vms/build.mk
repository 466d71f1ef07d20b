# SPDX-License-Identifier: GPL-2.0
# Tests of the walker in HotSpot and V8.  See docs/jvm-node.rst.

$(B)/bin/Phases.class: selftests/vms/Phases.java
	/usr/bin/javac -d $(@D) $<

$(B)/oracle/burst: $(call oracle-objects,selftests/vms/burst.c)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -o $@ $^

guest-programs: $(B)/bin/Phases.class
