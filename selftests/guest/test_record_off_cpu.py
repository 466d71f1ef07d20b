# SPDX-License-Identifier: GPL-2.0
"""vunwind record --off-cpu"""

import re

import pytest
from command import PARANOID, assert_refused, busy, summary_of, until
from machine import AS_USER
from recording import is_complete
from shapes import MAIN, THREAD

# function: (the chain that waits in it, a kernel function that it waits in)
WAITS = {
    "nap": (f"{MAIN};nap", "do_nanosleep"),
    "hold_lock": (f"{MAIN};hold_lock", "do_nanosleep"),
    "wait_for_lock": (f"{THREAD};contend;wait_for_lock", "futex_wait"),
}
ALL_ASLEEP = until("[ -e ready ] && ! grep -q running /proc/$target/task/*/status")


def waits_of(recording):
    return [s for s in recording.samples if s.event == "offcpu-time"]


@pytest.mark.parametrize("options", ["--off-cpu", "-a -e offcpu-time"])
def test_waits_fall_on_their_stacks_and_add_up(guest, options):
    recording = guest.record("waits", options)
    measured = {name: (float(least), float(most))
                for name, least, most in map(str.split, recording.result.out.splitlines())}
    assert measured.keys() == WAITS.keys()
    for function, (chain, in_kernel) in WAITS.items():
        total = sum(s.period for s in waits_of(recording)
                    if is_complete(s) and re.fullmatch(f"{chain}(;libc)+", s.chain)
                    and any(frame.symbol == in_kernel for frame in s.kernel)) / 1e9
        least, most = measured[function]
        print(f"{function}: {total:.4f} s recorded, {least} to {most} s measured")
        assert 0.95 * least <= total <= 1.02 * most
    assert bool(busy(recording)) == (options == "--off-cpu")
    summary = summary_of(recording.result)
    assert summary["samples"] == len(recording.samples) == sum(
        summary[kind] for kind in ("complete", "guessed", "truncated", "kernel"))
    assert recording.script().stderr == ""


def test_being_preempted_is_not_waiting(guest):
    recording = guest.record("taskset 1 chains threads 0.4", "--off-cpu")
    assert len({s.tid for s in busy(recording)}) == 4
    # They are preempted every few milliseconds.  If that is with a lock, a sibling does sleep: in a
    # fault, in the module's nap between two tries, or on a spinlock of PREEMPT_RT.
    sleeps = {"exc_page_fault", "do_page_fault", "usleep_range_state", "schedule_rtlock"}
    waits = [[f.symbol for f in s.kernel] for s in waits_of(recording)
             if s.user and s.user[0].symbol == "burn"]
    assert not [chain for chain in waits if sleeps.isdisjoint(chain)]
    assert any(s.chain.startswith(f"{MAIN};threads") for s in waits_of(recording))


def test_threads_that_are_asleep_at_the_start_or_at_the_end(guest):
    guest.run("sleepers 4 0 & target=$!\n" + ALL_ASLEEP +
              "vunwind record -e offcpu-time -p $target -- "
              'sh -c "sleep 0.2; kill -USR1 $target; sleep 0.3"')
    recording = guest.fetch()
    waits = {re.sub("(;libc)+$", "", s.chain): s for s in recording.samples if is_complete(s)}
    first, second = waits[f"{MAIN};first_wait"], waits[f"{MAIN};second_wait"]
    sleepers = [waits[f"{THREAD};sleeper{';sink' * depth};block"] for depth in range(1, 5)]
    assert first.period >= 0.2e9 and second.period >= 0.25e9
    assert any(frame.symbol.endswith(("sys_pause", "sys_ppoll")) for frame in second.kernel)
    assert len({s.period for s in sleepers}) == 1
    assert sleepers[0].period >= first.period + second.period
    assert recording.script().stderr == ""


def test_a_sleepers_chain_that_is_cut_says_so(guest):
    guest.run("sleepers 1 0 & target=$!\n" + ALL_ASLEEP +
              "vunwind record -e offcpu-time --max-stack 3 -p $target --duration 10ms")
    assert [(len(s.user), s.verdict) for s in guest.fetch().samples] == [(3, "truncated_depth")] * 2


def test_it_takes_the_right_to_see_the_kernel(guest):
    guest.set(PARANOID, 2)
    assert_refused(guest, [("record -o new --off-cpu true", 1, "no permission.*offcpu-time")],
                   AS_USER)
