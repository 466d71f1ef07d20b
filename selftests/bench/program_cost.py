# SPDX-License-Identifier: GPL-2.0
"""What a sample takes from the thread of a real program.

This is the program's own CPU time, with and without a recorder.  So it leaves out the
recorder's work, and the unwinding that dwarf's copies need later.
"""

import os
from dataclasses import dataclass

from figure import PERF, REPEATS, Figure, numbers
from guest import Guest

PERIOD_NS = 500_000
OPTIONS = f"-e cpu-clock -c {PERIOD_NS} -m 1024"
DWARF = f"{PERF} {OPTIONS} --call-graph dwarf --"
VUNWIND = f"vunwind record {OPTIONS} --"
COUNTERS = "cd /sys/class/misc/vunwind/counters; cat walks calls"
# dwarf's copy ends with the stack.  A user's has an environment and a random gap, unlike a guest's.
PADDING = "export PADDING=$(printf %6000s)"

INPUTS = """
for i in $(seq 120); do
    echo "long f$i(long *a, int n) { long s = 0; while (n--) s += a[n] * $i ^ s >> 3; return s; }"
done >loops.c
seq 1000 | rev >lines
"""
HERE = "$TOP/selftests/bench"
PROGRAMS = {
    "gcc": "gcc -O2 -S loops.c",
    "python3": f"env PYTHONHASHSEED=0 python3 -S {HERE}/programs/parse.py",
    "sort": "sh -c 'for i in $(seq 200); do sort lines; done'",
    "javac": f"/usr/bin/javac -d . {HERE}/runtimes/Work.java",
    "tsc": f"/usr/bin/tsc --noEmit --lib es5 --typeRoots . {HERE}/programs/queue.ts",
}


@dataclass
class Run:
    instructions: float
    faults: float
    traps: float = 0

    @property
    def samples(self) -> float:
        return self.instructions / PERIOD_NS


def run(guest: Guest, recorder: str, command: str) -> Run:
    # The kernel may still be freeing what the last run left.
    found = numbers(guest, f"{PADDING}; sleep 30; ({COUNTERS}); {recorder} cpu-time {command}\n"
                           f"{COUNTERS}")
    return Run(found[2], found[3], sum(found[4:]) - sum(found[:2]))


def programs(guest: Guest) -> None:
    # Whether a fault gets a huge page is luck, and to clear one costs as much as 300 samples.
    guest.run(f"echo never >/sys/kernel/mm/transparent_hugepage/enabled; {INPUTS}")
    print(f"Taken from the thread{'dwarf':>16}{'vunwind':>18}   {'ratio':21}traps  faults")
    for name in os.environ.get("PROGRAMS", " ".join(PROGRAMS)).split():
        # The first run brings the files into memory.
        run(guest, "", PROGRAMS[name])
        bare, dwarf, ours = ([run(guest, recorder, PROGRAMS[name]) for _ in range(REPEATS)]
                             for recorder in ("", DWARF, VUNWIND))
        usual = Run(Figure([r.instructions for r in bare]).value,
                    Figure([r.faults for r in bare]).value)
        peer, cost = (Figure([(r.instructions - usual.instructions) / r.samples for r in runs])
                      for runs in (dwarf, ours))
        traps = Figure([r.traps / r.samples for r in ours])
        faults = Figure([(r.faults - usual.faults) / r.samples for r in ours])
        print(f"  {name:17}{peer!s:>18}{cost!s:>18}   {cost.ratio(peer):21}"
              f"{traps.value:5.2f}{faults.value:8.2f}", flush=True)
    guest.run("echo always >/sys/kernel/mm/transparent_hugepage/enabled")
