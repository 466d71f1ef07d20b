# SPDX-License-Identifier: GPL-2.0
"""Compare vunwind_backtrace() with its peers on this machine.

usage: native.py DIRECTORY [warm] [real] [count] [cold]
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

# As in bench.h
NOTHING, VUNWIND, LIBUNWIND, GLIBC, FRAME_POINTERS = range(5)
PEERS = {LIBUNWIND: "unw_backtrace", GLIBC: "glibc", FRAME_POINTERS: "frame pointers"}
SHAPES = ("same", "mixed")
DEPTHS = (8, 64, 1024)
COLD_RUNS = 21
COMPILER_RUNS = 5
# Real stacks have the depth that they have; these count as 64 frames.
ABOUT_64 = range(48, 81)
SOURCE = """
#include <regex>
bool f(const std::string &s) { return std::regex_match(s, std::regex("a+")); }
bool g(const std::wstring &s) { return std::regex_search(s, std::wregex(L"a+")); }
"""

# What each walker took, in ticks, in one round or on one stack
Times = Sequence[float]


def run(*command: object, env: dict[str, str] | None = None) -> list[list[float]]:
    output = subprocess.check_output([str(word) for word in command], env=env, text=True)
    return [[float(word) for word in line.split()] for line in output.splitlines()]


def row(name: str, *cells: str) -> None:
    print(f"{name:34}" + "".join(f"{cell:>22}" for cell in cells), flush=True)


def heading(title: str, unit: str) -> None:
    print(f"\n{title}")
    row("", f"vunwind, {unit}", *PEERS.values())


def spread(values: Sequence[float]) -> str:
    low, median, high = statistics.quantiles(values, n=4)
    digits = 0 if median >= 100 else 1 if median >= 10 else 2 if median >= 0.1 else 3
    return f"{median:.{digits}f} ({low:.{digits}f}-{high:.{digits}f})"


def compare(name: str, rounds: Sequence[Times], ours: Sequence[float]) -> None:
    ratios = [[r[peer] / r[VUNWIND] for r in rounds] for peer in PEERS if peer < len(rounds[0])]
    row(name, spread(ours), *map(spread, ratios))


def net(times: Times, overhead: float) -> Times:
    return [max(time - overhead, 1) for time in times]


def warm(bench: Path, ticks_per_ns: float) -> None:
    heading("Warm walks", "ns/frame")
    for shape in SHAPES:
        for depth in DEPTHS:
            rounds = [net(r, r[NOTHING]) for r in run(bench, "warm", shape, depth)]
            compare(f"{shape}, {depth} frames", rounds,
                    [r[VUNWIND] / ticks_per_ns / depth for r in rounds])


def sample_compiler(sampler: Path, mode: str) -> list[list[float]]:
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory, "source.ii")
        subprocess.run(["g++", "-E", "-xc++", "-o", source, "-"], input=SOURCE, text=True,
                       check=True)
        compiler = subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True)
        work = ["-fsyntax-only"] if mode == "malloc" else ["-O1"]
        return run(compiler.strip(), "-quiet", "-fpreprocessed", *work, source, "-o", os.devnull,
                   env={**os.environ, "LD_PRELOAD": str(sampler), "SAMPLE": mode})


def real(bench: Path, ticks_per_ns: float) -> None:
    heading("Stacks of cc1plus, sampled in malloc() and in a timer's signal handler", "ns/frame")
    for mode in ("malloc", "timer"):
        samples = [sample for _ in range(COMPILER_RUNS)
                   for sample in sample_compiler(bench.with_name("sampler.so"), mode)]
        wrong = sum(not sample[1] for sample in samples)
        if wrong:
            sys.exit(f"the walkers disagree on {wrong} of {len(samples)} stacks")
        for depths, chosen in (("48-80", [s for s in samples if s[0] in ABOUT_64]),
                               ("all", samples)):
            for walk, column in (("warm", 3), ("in passing", 2)):
                if len(chosen) < 2:
                    continue
                overhead = statistics.median(s[column] for s in chosen)
                times = [net(s[column::2], overhead) for s in chosen]
                compare(f"{mode}, {depths} ({len(chosen)}), {walk}", times,
                        [t[VUNWIND] / ticks_per_ns / s[0] for t, s in zip(times, chosen)])


def callgrind(bench: Path, shape: str, depth: int) -> list[list[float]]:
    with tempfile.TemporaryDirectory() as directory:
        lines = run("valgrind", "-q", "--tool=callgrind", "--collect-atstart=no",
                    f"--callgrind-out-file={directory}/out", bench, "count", shape, depth)
        dumps = [Path(directory, f"out.{i + 1}").read_text() for i in range(len(lines))]
    return [[line[0], float(re.findall(r"^totals: (\d+)", dump, re.M)[0])]
            for line, dump in zip(lines, dumps)]


def count(bench: Path, _: float) -> None:
    has_pmu = len(run(bench, "count", "same", 64)[0]) > 1
    print(f"\nCounts per frame of a warm walk, from {'the PMU' if has_pmu else 'callgrind'}")
    row("", "vunwind", *PEERS.values())
    for shape in SHAPES:
        for depth in DEPTHS if has_pmu else (64,):
            lines = run(bench, "count", shape, depth) if has_pmu else callgrind(bench, shape, depth)
            for column, unit in zip(range(1, len(lines[0])), ("instructions", "cycles")):
                counts = [(line[column] - lines[NOTHING][column]) / line[0] / depth
                          for line in lines[VUNWIND:]]
                row(f"{shape}, {depth} frames, {unit}", *(f"{n:.1f}" for n in counts))


def cold(bench: Path, ticks_per_ns: float) -> None:
    heading("The first walk of a process", "microseconds")
    for shape in SHAPES:
        for depth in DEPTHS:
            rounds = [[0, *(run(bench, "cold", shape, depth, walker)[0][0]
                            for walker in (VUNWIND, *PEERS))] for _ in range(COLD_RUNS)]
            compare(f"{shape}, {depth} frames", rounds,
                    [r[VUNWIND] / ticks_per_ns / 1000 for r in rounds])


def main() -> None:
    parts = {part.__name__: part for part in (warm, real, count, cold)}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(parts):
        sys.exit(__doc__)
    bench = Path(sys.argv[1], "bench").resolve()
    ticks_per_ns = run(bench, "clock")[0][0]
    print("Under each peer: its time divided by vunwind's.  Medians, with the quartiles.")
    for name in sys.argv[2:] or parts:
        parts[name](bench, ticks_per_ns)


if __name__ == "__main__":
    main()
