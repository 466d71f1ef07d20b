# SPDX-License-Identifier: GPL-2.0
"""The soak: stress-ng under system-wide sampling, with CPU hotplug and many reloads.

`make test` gives it a few seconds; with --soak it runs until it has met its quotas.
"""

import re
import time
from collections import Counter

import pytest
from machine import AS_USER, HOTPLUG_MESSAGES, WAIT_UNTIL_IDLE
from recording import assert_counted

STRESSORS = {
    "signal": "", "fork": "", "mmap": "", "futex": "", "ptrace": "", "pthread": "",
    "exec": AS_USER, "rseq": "env GLIBC_TUNABLES=glibc.pthread.rseq=0",
}
LIMITS = "--mmap-bytes 8m --pthread-max 64 --exec-max 4"
HOTPLUG = "sleep 1; for state in 0 1; do echo $state >/sys/devices/system/cpu/cpu1/online; done"
SHOW_MEMORY = "grep -E '^(SUnreclaim|VmallocUsed|Percpu):' /proc/meminfo"


def stress(guest, names, seconds):
    """Run some stressors together, and see that none has failed or been skipped."""
    jobs = "".join(f"({STRESSORS[name]} stress-ng --{name} 1 {LIMITS} --verify --metrics-brief "
                   f"-t {seconds} 2>&1; echo status $?) >{name}.log &\n" for name in names)
    # The second consumer asks for a walk at every system call, as far as max_share allows.
    counts = guest.count("vunwind record --no-names -a -F 2000 -o /dev/null -- "
                         "vunwind arm -a -e raw_syscalls:sys_enter -c 1 -- "
                         f"sh -c '{jobs}{HOTPLUG}; wait'", timeout=1200)
    for name in names:
        log = guest.run(f"cat {name}.log").out
        operations = re.search(rf"\] {name} +(\d+) ", log)
        assert "status 0" in log and not re.search("skip|fail|error", log, re.I), log
        assert operations and int(operations[1]) > 0, log
    return counts


def reload(guest, cycles):
    guest.unload()
    guest.run(f"""
        for i in $(seq {cycles}); do
            insmod "$MODULE"
            vunwind record --no-names -a -F 4000 -o /dev/null -- chains plain 0.02 2>summary
            grep -q ' [1-9][0-9]* complete' summary
            {WAIT_UNTIL_IDLE}
            rmmod vunwind
        done""", timeout=60 + 30 * cycles)


def kernel_kib(guest):
    out = guest.run(f"echo 3 >/proc/sys/vm/drop_caches; sleep 2; {SHOW_MEMORY}").out
    return sum(map(int, re.findall(r"\d+", out)))


@pytest.fixture
def soak(request):
    return request.config.getoption("soak")


def test_stress_ng_under_sampling(guest, soak):
    guest.expect_message(HOTPLUG_MESSAGES)
    # The rseq stressor registers a wrong signature on purpose, sampled or not.
    guest.expect_message(r"rseq signature \w+, expecting 0xbadc0de")
    names, total, began = list(STRESSORS), Counter(), time.monotonic()
    while not total or soak and total["walks"] < 1_000_000:
        for group in names[:4], names[4:]:
            total += stress(guest, group, 30 if soak else 2)
        assert time.monotonic() - began < 7200
    print(dict(total))
    guest.run("sleep 0.5")
    assert guest.counters()["memory_bytes"] == 0
    assert_counted(total, "walks", 1000)


def test_load_record_unload(guest, soak):
    guest.expect_message("drop_caches")
    guest.run("chains server 100000 >/dev/null 2>&1 &")
    reload(guest, 3)
    if soak:
        before = kernel_kib(guest)
        for done in range(10, 201, 10):
            reload(guest, 10)
            print(f"{done} cycles", flush=True)
        grown = kernel_kib(guest) - before
        print(f"the kernel's memory grew by {grown} KiB")
        # A page for each cycle.  kmemleak, on the debug kernel, finds what is smaller.
        assert grown < 800 or guest.kernel == "debug"
