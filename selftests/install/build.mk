# SPDX-License-Identifier: GPL-2.0
# Tests of installing, and what those of vunwind doctor need.

$(B)/bin/old-abi.so: selftests/install/old-abi.c module/uapi.h
	@mkdir -p $(@D)
	$(CC) $(filter-out -MMD -MP,$(vu-cflags)) -Iuserspace/include -shared -fPIC -o $@ $<

guest-programs: $(B)/bin/old-abi.so
