# SPDX-License-Identifier: GPL-2.0
"""How long recording holds a program up, in a guest that has two CPUs and a real clock.

Usage: stall_cost.py KERNEL

It prints the table of docs/performance.rst.
"""

import sys
from statistics import median

from figure import PERF, REPEATS
from guest import Guest

RECORDERS = {"``perf record -g``": f"{PERF} -g -F 999", "``vunwind record``": "vunwind record -F 999"}


def measure(guest: Guest, obstacle: str, target: str, recorder: str, name: str) -> list[float]:
    """The milliseconds that check-blocking prints as `name`, over all its recordings."""
    out = guest.run(f"cd $(mktemp -d); check-blocking {obstacle} {target * REPEATS} '{recorder}'",
                    timeout=900).out
    return [1000 * float(word) for line in out.splitlines() if line.startswith(name)
            for word in line.split()[1:]]


def row(title: str, peer: list[float], ours: list[float]) -> list[str]:
    return [title, *(f"{median(runs):.1f} ({max(runs):.1f})" for runs in (peer, ours)),
            f"{median(ours) / median(peer):.2f}"]


def print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    rule = ["=" * width for width in widths]
    for cells in rule, rows[0], rule, *rows[1:], rule:
        print("  ".join(map(str.ljust, cells, widths)).rstrip())


def main(kernel: str) -> None:
    rows = [["Milliseconds: median (worst)", *RECORDERS, "Ratio"]]
    with Guest(kernel) as guest:
        guest.run('insmod "$MODULE" exclude_comm=check-blocking')
        for title, obstacle in (("in an ordinary program", "none"),
                                ("beside a thread stuck in a fault", "stalled"),
                                ("beside one that holds mmap_lock", "mmap_lock")):
            rows.append(row(f"Longest stall {title}", *(
                measure(guest, obstacle, "p", recorder, "stall")
                for recorder in RECORDERS.values())))
        # perf moves itself to each CPU that it records, and would wait for the spinner there.
        for title, obstacle in ("", "none"), (" with a real-time spinner", "spinner"):
            rows.append(row(f"Time to exit{title}", *(
                measure(guest, obstacle, "a", f"{recorder} -C 1", "exits")
                for recorder in RECORDERS.values())))
        guest.check_console()
    print(f"Linux {kernel}, by the guest's clock")
    print_table(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
