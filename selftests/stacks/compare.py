# SPDX-License-Identifier: GPL-2.0
"""Print the share of samples that reach the root, for vunwind and for perf's own ways.

Usage: compare.py KERNEL
"""

import sys
from collections import Counter

from machine import Machine
from test_stacks_stock import PROGRAMS, reaches_root, samples_of

PERF = "perf record -q -N -e cpu-clock -m 1024"
RECORDERS = {
    "vunwind": "vunwind record",
    "perf -g": f"{PERF} -g",
    "perf dwarf": f"{PERF} --call-graph dwarf",
}
WIDTHS = [21, 7, 7, 7, 7, 10]


def percent(samples, holds):
    return f"{100 * sum(map(holds, samples)) / len(samples):.1f}%"


def is_stackless(sample):
    """vunwind's own verdicts say so; perf's samples have to be told by their kernel frames."""
    return any(frame.symbol in ("do_exit", "load_elf_binary") for frame in sample.kernel)


def measure(guest, program):
    prepare, command, _ = PROGRAMS[program]
    runs = []
    for recorder in RECORDERS.values():
        guest.run(f"rm -rf ./* .git\n{prepare}\n{recorder} -F 499 -o perf.data -- {command}")
        runs.append([s for s in samples_of(guest.fetch(), program) if not is_stackless(s)])
    missed = Counter(s.verdict for s in runs[0] if not reaches_root(s))
    if missed:
        print(f"{program}: vunwind missed {dict(missed)}", file=sys.stderr)
    return [program, len(runs[0]), percent(runs[0], reaches_root),
            percent(runs[0], lambda s: s.verdict == "guessed"),
            *(percent(samples, reaches_root) for samples in runs[1:])]


def show(name, *cells):
    print(name.ljust(WIDTHS[0]), *(str(c).rjust(w) for c, w in zip(cells, WIDTHS[1:])), sep="  ",
          flush=True)


def main(kernel):
    rule = ["=" * width for width in WIDTHS]
    with Machine(kernel) as guest:
        guest.load()
        show(*rule)
        show("Program", "Samples", "vunwind", "Guessed", *list(RECORDERS)[1:])
        show(*rule)
        for program in PROGRAMS:
            show(*measure(guest, program))
        show(*rule)
        guest.check_console()


if __name__ == "__main__":
    main(sys.argv[1])
