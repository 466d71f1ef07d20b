# SPDX-License-Identifier: GPL-2.0

$(B)/bin/cost $(B)/bin/cost-fp: selftests/bench/cost.c selftests/workloads/workload.h
	@mkdir -p $(@D)
	$(CC) $(workload-flags) -iquote selftests/workloads \
		$(if $(filter %-fp,$@),-fno-omit-frame-pointer) -o $@ $<

$(B)/bin/libhop.so: selftests/bench/hop.c
	@mkdir -p $(@D)
	$(CC) $(workload-flags) -fPIC -shared -o $@ $<

.PHONY: bench bench-guest
bench:
	@selftests/vm/setup.sh $(guest-packages)
	+@$(MAKE) -s bench-native
	+@$(MAKE) -s bench-guest
	+@$(MAKE) -s bench-report

bench-guest:
	+@$(vu-make) -s vunwind module-$(KERNEL) $(addprefix $(B)/bin/,cost cost-fp libhop.so)
	@$(vu-python) selftests/bench/guest_cost.py $(KERNEL) $(PARTS)
