# SPDX-License-Identifier: GPL-2.0
"""A greenlet's chain ends at its base, with selftests/python/greenlets.py."""

import re
import subprocess

import pytest
from command import until
from guest import BUILD
from languages import guest_has, is_native
from machine import PARAMETERS
from recording import assert_share, is_complete
from test_perf import perf_record
from test_python import functions

SCRIPT = BUILD.parent / "selftests/python/greenlets.py"


@pytest.fixture(params=guest_has(["2", "3", "3-on-3.9", "3-on-3.12", "3-on-3.13"], "2", "3"))
def python(request):
    return python_with(request.param)


def python_with(version):
    path = BUILD / f"greenlet/{version}/bin/python3"
    if version == "2":
        return "/usr/bin/python3 -I"
    if not path.exists():
        pytest.skip(f"greenlet {version} comes from conda-forge, and micromamba is missing")
    return f"{path} -I"


def ends_at_base(sample):
    return "inner_bootstrap" in sample.user[-1].symbol


def passes_base(sample):
    return any("inner_bootstrap" in frame.symbol for frame in sample.user[:-1])


def starts_process(sample):
    return sample.user[-1].symbol == "_start"


def test_a_resumed_greenlet_and_the_main_one(guest, python):
    samples = guest.record(f"{python} {SCRIPT} resumed 1").of()
    assert not any(map(passes_base, samples))
    assert_share([s for s in samples if "in_child" in functions(s)],
                 lambda s: is_complete(s) and ends_at_base(s)
                 and functions(s) in (["burn", "in_child"], ["in_child"]), 0.99, 50)
    assert_share([s for s in samples if "in_main" in functions(s)],
                 lambda s: is_complete(s) and starts_process(s)
                 and functions(s)[-3:] == ["in_main", "resumed", "<module>"], 0.99, 50)


def test_no_chain_is_taken_from_a_stack_that_is_being_copied_back(guest, python):
    samples = guest.record(f"{python} {SCRIPT} switching 1", "-F 7999" if is_native(guest) else "-F 2999").of()
    assert not any(map(passes_base, samples))
    for sample in filter(is_complete, samples):
        assert (functions(sample)[-1:] == ["descend"]) <= ends_at_base(sample), sample.chain
        assert ("switching" in functions(sample)) <= starts_process(sample), sample.chain
    # At a few instructions, so is the chain of an exception that is about to land.
    copying = [s for s in samples if s.verdict == "truncated_bad_stack" and not s.user[0].symbol.startswith("_Unwind_")]
    # The copy is freed there, which is six frames in libc when the heap shrinks.
    assert_share(copying, lambda s: "_greenlet" in s.user[-1].file and not functions(s)
                 and sum(frame.name != "libc" for frame in s.user) < 8, 1, 10)

    # From 3.13 on, the interpreter still has the frames of the greenlet that was left while that runs.
    assert_share([s for s in samples if s.verdict != "truncated_bad_stack" and "unexpose_frames" not in s.chain],
                 is_complete, 0.95)


def test_a_signal_during_a_switch_gets_no_frames_of_the_greenlet_that_was_left(guest):
    interval, rate = (0.00005, 7999) if is_native(guest) else (0.005, 2999)
    samples = guest.record(f"{python_with('2')} {SCRIPT} interrupted 1 {interval}", f"-F {rate}").of()
    assert_share([s for s in samples if s.verdict == "truncated_bad_stack" and "_greenlet" in s.user[-1].file],
                 lambda s: not functions(s), 1, 10)


def test_gevent(guest, python):
    samples = guest.record(f"{python} {SCRIPT} served 1", "-F 499").of()
    assert not any(map(passes_base, samples))
    assert_share([s for s in samples if functions(s)[:1] == ["burn"]],
                 lambda s: is_complete(s) and ends_at_base(s)
                 and functions(s) == ["burn", "served.<locals>." * ("3.9" not in python) + "in_child"], 0.99)
    assert_share(samples, lambda s: s.verdict in ("complete", "guessed"), 0.97)


def test_unchanged_perf(guest):
    guest.set(f"{PARAMETERS}/adopt_perf", 1)
    samples = perf_record(guest, f"{python_with('2')} {SCRIPT} resumed 0.5").of()
    assert_share([s for s in samples if "inner_bootstrap" in s.chain],
                 lambda s: is_complete(s) and ends_at_base(s), 0.99, 50)


def test_stack(guest, python):
    out = guest.run(f"{python} {SCRIPT} sleeping 0 & target=$!\n" +
                    until("[ -e ready ] && grep -q sleeping /proc/$target/status") +
                    "vunwind stack $target").out
    header, *frames = (line for line in out.strip().splitlines() if not re.match(" +at ", line))
    assert header.endswith(": complete") and "inner_bootstrap" in frames[-1], out
    assert re.findall(r"(?m)^ +py (\S+)", out) == ["asleep"]


def test_a_programs_own_backtrace(python):
    out = subprocess.check_output([*python.split(), SCRIPT, "own_backtrace", "0",
                                   BUILD / "libvunwind.so"], text=True)
    assert re.fullmatch(r"0 \w+inner_bootstrap\w+\n0 (_start|python3)\n", out)


def test_a_greenlet_whose_base_is_unknown_is_not_complete(guest):
    """Version 1 exports nothing to know it by."""
    samples = guest.record(f"{python_with('1')} {SCRIPT} resumed 1").of()
    children = [s for s in samples if any("_greenlet" in frame.file for frame in s.user[1:])]
    assert_share(children, lambda s: s.verdict == "truncated_bad_stack"
                 and "_greenlet" in s.user[-1].file, 1, 50)
    assert_share([s for s in samples if s not in children
                  and any(frame.symbol == "_PyEval_EvalFrameDefault" for frame in s.user)],
                 lambda s: s.verdict in ("complete", "guessed") and starts_process(s), 0.99, 50)
