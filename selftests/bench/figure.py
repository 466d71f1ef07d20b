# SPDX-License-Identifier: GPL-2.0
"""What the guest's benchmarks share."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from guest import Guest

REPEATS = int(os.environ.get("REPEATS", 5))
PERIOD_NS = 200_000
OPTIONS = f"-e cpu-clock -c {PERIOD_NS} -m 128"
PERF = "perf record -B -N --no-bpf-event"
VUNWIND = f"vunwind record {OPTIONS}"


@dataclass
class Figure:
    """The runs of one measurement."""

    runs: Sequence[float]

    @property
    def value(self) -> float:
        return median(self.runs)

    def __format__(self, form: str) -> str:
        form = form or ",.0f"
        return f"{self.value:{form}} ±{(max(self.runs) - min(self.runs)) / 2:{form}}"

    def __str__(self) -> str:
        return format(self)

    def ratio(self, peer: "Figure", digits: int = 2) -> str:
        low, high = min(self.runs) / max(peer.runs), max(self.runs) / min(peer.runs)
        return f"{self.value / peer.value:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def numbers(guest: Guest, script: str) -> list[int]:
    result = guest.run(script, timeout=900)
    # A sample that was skipped or lost would be a cheap one.
    if summary := re.search(r"(\d+) samples: (\d+) complete.*; (\d+) lost", result.err):
        samples, complete, lost = map(int, summary.groups())
        if lost or samples > 1000 and complete < 0.8 * samples:
            print(f"  Doubtful: {result.err.strip()}")
    return [int(word) for word in result.out.split()]
