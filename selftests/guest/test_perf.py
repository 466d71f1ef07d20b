# SPDX-License-Identifier: GPL-2.0
"""With adopt_perf, Debian's unchanged perf and bpftrace get whole stacks."""

import re

import pytest
from command import probes_in_chains
from machine import AS_USER, PARAMETERS
from recording import assert_counted, assert_share, is_complete
from shapes import LONG_SECONDS, MAIN, SHAPES, STUBS, WORK, assert_known_chains

PERF = "perf record -N -B --no-bpf-event -e cpu-clock -F 999 -g"
PARANOID = "/proc/sys/kernel/perf_event_paranoid"


@pytest.fixture
def adopting(guest):
    guest.set(f"{PARAMETERS}/adopt_perf", 1)
    return guest


def perf_record(guest, arguments, prefix=""):
    said = guest.run(f"{prefix} {PERF} {arguments}").err
    recording = guest.fetch()
    assert not re.search("lost|order|warning", said + recording.script().stderr, re.I)
    return recording


@pytest.mark.parametrize("scope", ["", "-a"], ids=["task", "all"])
def test_perf_record_on_every_shape(adopting, scope):
    """One recording, in which each workload has a name of its own."""
    shapes = {f"w{i}": shape for i, shape in enumerate(SHAPES) if shape != "deep"}
    script = "PATH=$PWD:$PATH"
    for name, shape in shapes.items():
        program, arguments = SHAPES[shape][0].format(LONG_SECONDS.get(shape, 0.6)).split(" ", 1)
        script += f"; ln -s $TOP/.build/bin/{program} {name}; {name} {arguments}"
    recording = perf_record(adopting, f"{scope} -- sh -ec '{script}'")
    for name, shape in shapes.items():
        assert_known_chains(recording.of(name), shape)


@pytest.mark.parametrize("scope", ["", "-a"], ids=["task", "all"])
def test_perf_record_of_static_and_primed_programs(guest, scope):
    guest.load("adopt_perf=1")
    guest.run("ln -s $TOP/.build/unmapped/compressed/chains primed; vunwind prime primed")
    recording = perf_record(guest, f"{scope} -- sh -ec 'chains-static plain 1; ./primed plain 1'")
    right = re.compile(r"_start;\w+;\w+;main;outer;inner;work(;burn|(;\w*clock_gettime|;libc|;vdso"
                       r"|;[\w.]*@plt|;_init|;\[unknown\])*)")
    # The C library's start-up and exit, whose stubs have no unwind data; and main()'s argument
    aside = {"complete": r"(?!.*;main;).*|.*;main;(libc|\w*strtod\w*)(;.*)?",
             "guessed": f"(?!.*;main;)(_start|ld);.*{STUBS}(;.*)?"}
    for name in "chains-static", "primed":
        inside = [s for s in recording.of(name) if not re.fullmatch(aside.get(s.verdict, "(?!)"), s.chain)]
        assert_share(inside, lambda s: is_complete(s) and right.fullmatch(s.chain), 0.99)


def test_perf_record_of_a_cgroup(adopting):
    adopting.run("mkdir -p /sys/fs/cgroup/some")
    recording = perf_record(adopting, """-a -G some -- sh -c '
        chains callback 0.5 & echo 0 >/sys/fs/cgroup/some/cgroup.procs; exec chains plain 0.5'""")
    assert_known_chains(recording.of("chains"), "plain")


def test_depth_follows_the_events_limit_and_the_marker_fits_in_it(adopting):
    samples = perf_record(adopting, "-- chains deep 0.4 200").of("chains")
    assert_share([s for s in samples if s.user[0].symbol == "burn"],
                 lambda s: s.verdict == "truncated_depth" and len(s.kernel + s.user) == 126, 0.99)


def test_several_recorders_at_once(adopting):
    adopting.run(f"{PERF} -o 1.data -- {PERF} -o 2.data -- "
                 "vunwind record -o 3.data -- chains plain 0.8")
    for name in "1.data", "2.data", "3.data":
        assert_known_chains(adopting.fetch(name).of("chains"), "plain")


def test_two_events_of_one_interrupt_each_get_their_depth(adopting):
    """Their timers start together, and so mostly end in the same interrupt."""
    shallow = "-e cpu-clock/period=1000000,max-stack=3/"
    adopting.run(f"perf record -q -B -N --no-bpf-event -g {shallow} "
                 f"-e task-clock/period=1000000,max-stack=60/ {shallow} -- chains plain 0.8")
    deep = [s for s in adopting.fetch().of("chains") if s.event.startswith("task-clock")]
    assert_known_chains(deep, "plain")


def test_perf_top_and_perf_trace(adopting):
    top = adopting.run("""
        chains plain 100 & sleep 0.3
        mkfifo keys
        perf top --stdio -g -e cpu-clock -F 499 -d 1 -p $! <>keys >top &
        for i in $(seq 100); do grep -qw _start top && break; sleep 0.3; done; cat top""").out
    assert re.search(r"\b_start\b", top) and re.search(r"\bouter\b", top)
    # It reads one CPU's ring after another, and so could meet the event before the exec's mappings.
    trace = adopting.run("taskset 1 perf trace --no-syscalls -e syscalls:sys_enter_socketpair "
                         "--call-graph fp -- chains server 0.01").err
    assert re.search(r"server \(.*\n\s+main \(.*\n.*\n.*\n\s+_start \(", trace), trace


def test_what_cannot_be_adopted_keeps_the_kernels_chain_and_is_counted(adopting):
    adopting.set(PARANOID, 0)
    for script in (f"{PERF} --user-regs=sp -- chains plain 0.3",
                   f"rm perf.data; {AS_USER} {PERF} -a -m 16 -- chains plain 0.3"):
        counts = adopting.count(script)
        assert counts["events_refused"] >= 2 and not counts["taken"]
        samples = adopting.fetch().of("chains")
        assert_share(samples, lambda s: is_complete(s) and not s.chain.startswith(MAIN), 1, 50)


def test_the_parameter_works_at_load_and_can_be_turned_off(guest):
    guest.load("adopt_perf=1")
    counts = guest.count(f"{PERF} -- chains plain 0.2")
    assert counts["taken"]
    assert_counted(counts, "complete", 50)
    guest.set(f"{PARAMETERS}/adopt_perf", 0)
    assert not guest.count(f"{PERF} -- chains plain 0.2")


def test_walks_go_through_nested_uretprobes(guest):
    with probes_in_chains(guest, "r", "outer inner work burn"):
        samples = guest.record("./chains plain 0.7").of("chains")
    assert_share([s for s in samples if s.user[0].symbol == "burn" and not s.kernel],
                 lambda s: is_complete(s) and re.fullmatch(f"{MAIN};outer;inner;{WORK}", s.chain),
                 0.99)
