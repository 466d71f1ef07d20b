# SPDX-License-Identifier: GPL-2.0
"""Go, Rust, C++ and the example JIT, from selftests/compiled and userspace/examples."""

import bisect
import functools
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from recording import assert_share, need_samples
from test_stacks import BIN
from test_stacks_stock import contents, file_offset, reaches_root


@functools.cache
def functions(path):
    """The offsets in the file at which functions start, and their names."""
    listing = subprocess.run(["nm", "-nCS", path], capture_output=True, text=True, check=True).stdout
    found = re.findall(r"^(\w+) \w+ [tTwW] (.*)$", listing, re.M)
    return ([file_offset(contents(path), int(start, 16)) for start, _ in found],
            [re.sub(r"\.abi0$|(?<!\.)\(.*", "", name) for _, name in found])


def named(samples, program, symbols=None):
    """Name the program's frames.  perf does not look a return address up one byte earlier.
    Go has padding after its calls, and its signals interrupt functions at their entry."""
    starts, names = functions(BIN / (symbols or program))
    for sample in samples:
        for depth, frame in enumerate(sample.user):
            if Path(frame.file).name == program:
                address = frame.address - (depth > 0 and not program.startswith("gopher"))
                frame.symbol = names[bisect.bisect(starts, address) - 1]
    return samples


def own_chain(sample, own):
    """The frames that match `own`, root first, each followed by a semicolon."""
    return "".join(f"{frame.symbol};" for frame in reversed(sample.user)
                   if re.fullmatch(own, frame.symbol))


def nested(*names):
    """Any start of a chain of these patterns."""
    return f"(?:{names[0]};{nested(*names[1:]) if names[1:] else ''})?"


def record(guest, program, wanted, at_least, symbols=None):
    """Run the modes that `wanted` has.  A busy guest misses timer ticks, so a mode whose chains
    have not all been seen runs again for longer.  No sample is thrown away."""
    samples, modes = [], list(wanted)
    for seconds in 0.25, 0.75, 2:
        recording = guest.record(f"{program} {seconds} {' '.join(modes)}")
        samples += named(recording.of(program[:15]), program, symbols)
        chains = {s.chain for s in samples if s.verdict == "complete"}
        missing = {mode: pattern for mode in wanted for pattern in wanted[mode]
                   if not any(re.search(pattern, chain) for chain in chains)}
        modes = list(wanted if len(samples) < at_least else missing)
        if not modes:
            break
    print(Counter(s.verdict for s in samples))
    assert not missing
    return samples


GO_OWN = r"main\.[a-zA-Z]+|c_[a-z]+"
# Where a goroutine starts, a thread starts, or a thread that has no goroutine looks for one
GO_ROOTS = r"runtime\.(goexit|mstart|rt0_go|clone|mcall|morestack)|_rt0_a[mr][dm]64\w*"
INNERMOST = nested("main.goRelay") + "|main.goRelay;(" + "|".join([
    "(main.descend;){1,3}", "(main.descend;){3}main.burn;", nested("c_outer", "c_burn")]) + ")"
RELAY = "c_relay;main.goRelay;"


def relays(levels):
    return f"({RELAY}){{0,{levels - 1}}}(c_relay;)?|({RELAY}){{{levels - 1}}}c_relay;({INNERMOST})"


GO_MODES = "|".join([
    "main.calls;((main.descend;){0,20}|(main.descend;){20}main.burn;)",
    "main.(growth|garbage|channels|clock|signals);",
    f"main.panics;{nested('main.fault', 'main.rescue', 'main.burn')}",
    f"main.out;{nested('c_outer', 'c_burn')}", f"main.back;({relays(3)})",
    f"main.foreign;{nested('c_spawn')}"])
GO_CHAINS = re.compile("|".join([
    nested("main.main", "main.repeat"), f"main.main;main.repeat;({GO_MODES})", "main.(init|receive);",
    "main.grow;((main.descend;){0,500}|(main.descend;){500}main.burn;)", f"c_thread;({relays(2)})"]))

SIGNALS = [r"^runtime.goexit;.*main.signals;.*;runtime.sigtramp;"]
# For each kind of program, its modes and the chains that must be among their samples
GOPHERS = {
    "pure": {
        "calls": [r"^runtime.goexit;runtime.main;main.main;main.repeat;main.calls(;main.descend){20};"],
        "growth": [r"^runtime.goexit;.*main.descend;runtime.morestack;runtime.newstack;runtime.copy"],
        "garbage": [r"^runtime.goexit;.*;runtime.systemstack;"],
        "channels": [r"^runtime.mcall;.*runtime.schedule"],
        "clock": [r"^runtime.goexit;.*main.clock;.*time.now;(runtime.\w+;)*vdso"],
        "signals": SIGNALS,
        "panics": [r"^runtime.goexit;.*main.fault;runtime.sigpanic;.*main.rescue"]},
    "cgo": {
        "out": [r"^runtime.goexit;.*main.out;.*runtime.asmcgocall;.*c_outer;c_burn"],
        "back": [rf"^runtime.goexit;.*main.back(;.*?;c_relay;.*?;main.goRelay){{3}};.*{leaf}"
                 for leaf in ("main.burn", "c_burn")],
        "foreign": [r"^libc;libc;c_thread(;.*?c_relay;.*?;main.goRelay){2};"],
        "signals": SIGNALS},
}


def reaches_go_root(sample):
    """Only the C library, at the end of clone3(), may need a guess."""
    if sample.verdict != "complete" and (sample.verdict, sample.user[0].name) != ("guessed", "libc"):
        return False
    return re.fullmatch(GO_ROOTS, sample.user[-1].symbol) or reaches_root(sample)


@pytest.mark.parametrize("kind", GOPHERS)
@pytest.mark.parametrize("toolchain", ["debian", "conda"])
def test_stripped_go_reaches_its_roots(guest, toolchain, kind):
    program = f"gopher-{toolchain}-{kind}"
    if not (BIN / program).exists():
        pytest.skip("conda-forge's Go needs micromamba")
    assert_share(record(guest, program, GOPHERS[kind], 700, f"{program}.full"),
                 lambda s: reaches_go_root(s) and GO_CHAINS.fullmatch(own_chain(s, GO_OWN)), 0.99, 700)


def assert_program(guest, program, own, chains, wanted):
    assert_share(record(guest, program, wanted, 300),
                 lambda s: s.verdict in ("complete", "guessed") and reaches_root(s) and
                 re.fullmatch(chains, own_chain(s, own)), 0.99, 300)


def test_rust_with_threads_and_panics(guest):
    descents = "(crab::descend;){0,20}|(crab::descend;){20}crab::burn;"
    assert_program(
        guest, "crab", "crab::[a-z]+",
        f"(crab::main;)?|crab::repeat;((crab::recursing;)?({descents})|crab::sorting;|"
        f"{nested('crab::panicking', 'crab::fail', 'crab::burn')})",
        {"recursing": ["^libc;libc;.*(;crab::descend){20};crab::burn"],
         "sorting": ["^libc;libc;.*crab::sorting"],
         "panicking": ["^libc;libc;.*crab::fail;.*rust_panic;.*_Unwind_RaiseException",
                       "^libc;libc;.*crab::fail;.*crab::burn"]})


def test_cxx_with_coroutines_and_exceptions_in_flight(guest):
    """The function that starts a coroutine calls its body, which has the same name."""
    assert_program(
        guest, "coroutines", "main|resuming|throwing|filter|producer|failing|thrower|burn",
        f"{nested('main', 'resuming', '(filter;)?filter', '(producer;)?producer', 'burn')}|"
        "main;throwing;(burn;|(failing;){1,2}((thrower;){1,3}(burn;)?)?)?",
        {"resume": ["main;resuming;advance;filter;advance;producer;burn"],
         "throw": ["throwing;advance;failing(;thrower){3};libstdc.*_Unwind_RaiseException",
                   "failing(;thrower)+;burn", "throwing;advance;libstdc.*_Unwind_RaiseException"]})


STAGES = 8
STAGE_SIZE = 128
# Where in its granule a stage's call returns to
STAGE_RETURN = 23


def record_stages(guest):
    """Each stage has its own place in a heap, so an address tells which one it is."""
    samples = named(guest.record("example-jit 4000", "-F 4000").of("example-jit"), "example-jit")
    for sample in samples:
        for depth, frame in enumerate(sample.user):
            if re.search(r"/perf-\d+\.map|//anon", frame.file):
                assert not depth or frame.address % (STAGE_SIZE // 2) == STAGE_RETURN
                frame.symbol = f"stage{frame.address % 4096 // STAGE_SIZE}"
    return samples


def test_example_jit_has_no_wrong_frame_at_4_khz(guest):
    samples, generated = [], []
    while len(samples) < 3000 or len(generated) < 1500:
        more = record_stages(guest)
        need_samples(len(more), 30)
        # On a busy host the module may stop a walk for taking too long, or skip it.
        in_stages = [s for s in more if re.search("stage|sink", s.chain)
                     and s.verdict not in ("truncated_timeout", "truncated_busy")]
        assert in_stages
        samples += more
        generated += in_stages
    pipeline = nested(*(f"stage{i}" for i in range(STAGES)), "sink")
    assert_share(generated, lambda s: s.verdict == "complete" and
                 re.fullmatch(f"libc;libc;work;run;{pipeline}", f"{s.chain};"), 1)
    assert_share(samples, reaches_root, 0.99)
    leaves = {s.user[0].symbol for s in samples}
    assert leaves >= {"sink", *(f"stage{i}" for i in range(STAGES))}
