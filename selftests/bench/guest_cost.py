# SPDX-License-Identifier: GPL-2.0
"""What sampling costs in a guest that counts instructions.

Usage: guest_cost.py KERNEL [programs|sample|second|first|bystander|scale|memory|runtimes]...
"""

import re
import shlex
import shutil
import sys

from figure import OPTIONS, PERF, PERIOD_NS, REPEATS, VUNWIND, Figure, numbers
from guest import IS_ARM64, Guest
from program_cost import INPUTS, PROGRAMS, programs
from runtime_cost import runtimes

MEMORY = "/sys/class/misc/vunwind/counters/memory_bytes"


def per_sample(guest: Guest, recorder: str, work: str) -> Figure:
    """The extra instructions, over the periods that the program was running for."""
    # The kernel may still be freeing what the last run left.
    bare = numbers(guest, f"sleep 30; {work}")[0]
    totals = [numbers(guest, f"sleep 30; {recorder} -- {work}")[0] for _ in range(REPEATS)]
    return Figure([(total - bare) / (total / PERIOD_NS) for total in totals])


def bytes_per_sample(guest: Guest) -> Figure:
    stats = guest.run("perf report --stats").out
    samples = re.search(r"SAMPLE events: +(\d+)", stats)
    assert samples and "LOST events" not in stats, stats
    return Figure([numbers(guest, "stat -c %s perf.data")[0] / int(samples[1])])


def sample(guest: Guest) -> None:
    print("One sample at 64 frames, recorder included      instructions    bytes")
    ways = {
        "no call chain": (f"{PERF} {OPTIONS}", "cost"),
        "perf record -g, frame-pointer build": (f"{PERF} {OPTIONS} -g", "cost-fp"),
        "perf record --call-graph dwarf": (f"{PERF} {OPTIONS} -m 1024 --call-graph dwarf", "cost"),
        "vunwind record": (VUNWIND, "cost"),
    }
    found = {}
    for name, (recorder, program) in ways.items():
        found[name] = per_sample(guest, recorder, f"{program} depth 64"), bytes_per_sample(guest)
        print(f"  {name:42}{found[name][0]!s:>16} {found[name][1].value:8,.0f}", flush=True)
    cost, size = found.pop("vunwind record")
    for name, (peer_cost, peer_size) in list(found.items())[1:]:
        print(f"  vunwind / {name}: instructions {cost.ratio(peer_cost)}, "
              f"bytes {size.value / peer_size.value:.3f}")


def second(guest: Guest) -> None:
    def run(recorder: str, program: str) -> Figure:
        bare = numbers(guest, f"sleep 30; {program} second 64")[0]
        script = f"sleep 30; {recorder} -e cpu-clock -c 1000000 -- {program} second 64"
        return Figure([numbers(guest, script)[0] - bare for _ in range(REPEATS)])

    peer, ours = run(f"{PERF} -g", "cost-fp"), run("vunwind record", "cost")
    print(f"One second at 1 kHz, from the program's start: {ours} instructions, and {peer} for "
          f"perf record -g; {ours.ratio(peer)}", flush=True)


def first(guest: Guest) -> None:
    def run(recorder: str, program: str) -> Figure:
        script = f"{recorder} -e cpu-clock -c 1000000 -- {program} children 100"
        return Figure([numbers(guest, script)[0] / 100 for _ in range(REPEATS)])

    peer, ours = run(f"{PERF} -g", "cost-fp"), run("vunwind record", "cost")
    more = Figure([total - peer.value for total in ours.runs])
    print(f"A process that is sampled once: {more} more instructions than under perf record -g; "
          f"its whole life, {ours.ratio(peer)}")


def bystander(guest: Guest) -> None:
    def run(recorder: str = "") -> Figure:
        # The target sleeps, so that its own samples are not counted.
        start = f"{recorder} -- sh -c 'cost children 5 >ready; exec sleep 1000' &"
        wait = "until [ -s ready ]; do sleep 0.1; done"
        return Figure(numbers(guest, "\n".join([
            "rm -f ready", *([start, wait] if recorder else []), "sleep 3",
            *["cost switches 20000"] * REPEATS, "kill -TERM -1 || true; wait; sleep 3"])))

    print("System calls and context switches in a task that is not profiled")
    ours, peer = run(VUNWIND), run(f"{PERF} {OPTIONS} -g")
    print(f"  while vunwind records another / while perf does: {ours.ratio(peer, 4)}")
    loaded = run()
    guest.run("rmmod vunwind")
    print(f"  while nothing records / without the module: {loaded.ratio(run(), 4)}")
    guest.run('insmod "$MODULE"')


def scale(guest: Guest) -> None:
    guest.run("for i in $(seq 1000); do set -- $@ $i.so; done\n"
              "tee $@ <$TOP/.build/bin/libhop.so >/dev/null; sleep 30")
    # Among 1,000 busy threads the recorder hardly runs, so the ring holds everything.
    recorder = f"{VUNWIND} -m 16384"
    print("Ten times as many: instructions per sample, without writing the file")
    for mode, usual in ("depth", 64), ("threads", 100), ("libraries", 100), ("processes", 100):
        few, many = (per_sample(guest, recorder, f"cost {mode} {n}") for n in (usual, 10 * usual))
        ratio = (f"{many.value / few.value / 10:.2f} per frame" if mode == "depth"
                 else many.ratio(few))
        print(f"  {mode} {usual} to {10 * usual}: {few} to {many}, {ratio}", flush=True)


def memory(guest: Guest) -> None:
    def held(work: str) -> Figure:
        return Figure([numbers(guest, f"sleep 30; {VUNWIND} -- {work}")[-1] / 1024
                       for _ in range(REPEATS)])

    print("Memory that the module holds, arenas included")
    for mode in "processes", "threads":
        one = held(f"cost {mode} 1").value
        for n in 100, 1000:
            each = Figure([(total - one) / (n - 1) for total in held(f"cost {mode} {n}").runs])
            print(f"  each of {n:,} {mode}: {each:.1f} KiB")
    show = f"console.log(require('fs').readFileSync('{MEMORY}', 'ascii'))"
    busy = "for (let i = 0; i < 3e4; i++) JSON.parse(JSON.stringify({i, a: [/x/.test(i)]}))"
    print(f"  cat, as small as a program gets: {held(f'cat {MEMORY}')} KiB")
    if node := shutil.which("node"):
        print(f"  node, with all its threads: {held(shlex.join([node, '-e', f'{busy}; {show}']))} KiB")
    else:
        print("  node: skipped, since there is none on the path")
    guest.run(INPUTS)
    for name in "gcc", "javac", "tsc":
        script = (f"sleep 30; vunwind record -F 1999 -- {PROGRAMS[name]} >/dev/null &\n"
                  f"while kill -0 $! 2>/dev/null; do cat {MEMORY}; sleep 0.1; done")
        most = Figure([max(numbers(guest, script)) / 1024 for _ in range(REPEATS)])
        print(f"  {name}, at most: {most} KiB; the largest, {max(most.runs):.0f}", flush=True)


def main(kernel: str, *names: str) -> None:
    parts = {part.__name__: part
             for part in (programs, sample, second, first, bystander, scale, memory, runtimes)}
    print(f"Linux {kernel} under emulation, counting instructions: a trap counts as one"
          + ("." if IS_ARM64 else ", and `rep movsb` as one a byte."))
    with Guest(kernel, icount=True) as guest:
        guest.run('insmod "$MODULE"; sleep 20')
        for name in names or parts:
            parts[name](guest)
        guest.check_console()


if __name__ == "__main__":
    main(*sys.argv[1:])
