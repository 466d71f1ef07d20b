# SPDX-License-Identifier: GPL-2.0
"""Which hardware events are opened where, on machines that open-events.c makes up."""

import os
import subprocess
from pathlib import Path

import pytest

PROGRAM = os.environ.get("OPEN_EVENTS", Path(__file__).resolve().parents[2] / ".build/bin/open-events")
HARDWARE, SOFTWARE, CACHE, RAW, ATOM, IBS, UNCORE = 0, 1, 3, 4, 10, 11, 12
PMUS = {
    "amd": {"cpu/type": RAW, "ibs_op/type": IBS},
    "hybrid": {"cpu_core/type": RAW, "cpu_core/cpus": "0-1", "cpu_atom/type": ATOM,
               "cpu_atom/cpus": "2-3", "uncore/type": UNCORE, "uncore/cpumask": "0,2"},
}


class Opened:
    def __init__(self, result):
        self.status, self.err = result.returncode, result.stderr
        lines = [{name: int(value, 0) for name, value in (word.split("=") for word in line.split())}
                 for line in result.stdout.splitlines()]
        self.sampled = [line for line in lines if (line["type"], line["config"]) != (SOFTWARE, 9)]
        self.tracked_cpus = [line["cpu"] for line in lines if line["mmap"]]

    def each(self, *names):
        assert self.status == 0, self.err
        assert self.tracked_cpus == [0, 1, 2, 3], "mappings are made on every CPU"
        return [tuple(line[name] for name in names) for line in self.sampled]


@pytest.fixture
def record(tmp_path):
    def run(machine, *events, cpus="all"):
        files = {f"bus/event_source/devices/{name}": text for name, text in PMUS[machine].items()}
        for name, text in {**files, "devices/system/cpu/online": "0-3"}.items():
            (tmp_path / "sys" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "sys" / name).write_text(f"{text}\n")
        return Opened(subprocess.run([PROGRAM, machine, cpus, *events], cwd=tmp_path, text=True,
                                     capture_output=True, check=False))
    return run


@pytest.mark.parametrize("event, precision, without_guests", [
    ("cycles", 0, 1), ("cycles:p", 1, 0), ("cycles:pp", 2, 0), ("ibs_op/config=0/", 0, 0),
    ("cycles:P", 2, 0), ("cycles:uP", 0, 1), ("instructions:P", 0, 1)])
def test_amd(record, event, precision, without_guests):
    assert record("amd", event).each("precise_ip", "exclude_guest") == [(precision, without_guests)] * 4


@pytest.mark.parametrize("event, words", [
    ("cycles:ppp", "cannot sample"), ("cycles:pH", "refuses"), ("cycles:up", "without u or k")])
def test_what_was_asked_for_is_not_given_up(record, event, words):
    opened = record("amd", event)
    assert (opened.status, opened.sampled) == (1, []) and words in opened.err


@pytest.mark.parametrize("event, kind, cpus", [
    ("r01c2", RAW, [0, 1]), ("cpu_core/config=1/", RAW, [0, 1]), ("cpu_atom/config=1/u", ATOM, [2, 3]),
    ("uncore/config=1/", UNCORE, [0, 2])])
def test_an_event_opens_on_its_pmus_cpus(record, event, kind, cpus):
    opened = record("hybrid", event)
    assert opened.each("type", "cpu") == [(kind, cpu) for cpu in cpus]
    assert ("only on the CPUs of cpu_core (0-1)" in opened.err) == (event == "r01c2")


@pytest.mark.parametrize("events, precisions", [((), [0] * 4), (("cycles:P",), [3, 3, 2, 2])])
def test_a_generic_event_opens_on_each_kind_of_core(record, events, precisions):
    opened = record("hybrid", *events)
    assert opened.each("type", "config") == [(HARDWARE, RAW << 32)] * 2 + [(HARDWARE, ATOM << 32)] * 2
    assert opened.each("precise_ip") == [(p,) for p in precisions] and not opened.err


def test_a_kind_of_core_that_cannot_count_it_is_named(record):
    opened = record("hybrid", "LLC-loads")
    assert opened.each("type", "cpu") == [(CACHE, 0), (CACHE, 1)]
    assert opened.err == "cpu_atom cannot sample LLC-loads: CPUs 2-3 are left out\n"


@pytest.mark.parametrize("event, words", [
    ("cpu_core/config=1/", "none of the chosen CPUs can sample cpu_core/config=1/: cpu_core has CPUs '0-1'"),
    ("LLC-loads", "cannot sample LLC-loads")])
def test_no_cpu_is_left(record, event, words):
    opened = record("hybrid", event, cpus="2-3")
    assert opened.status == 1 and words in opened.err


@pytest.mark.parametrize("event, bits", [
    ("cycles:uh", "kernel guest"), ("cs:kD", "user hv guest pinned"), ("cycles:G", "host"),
    ("r01c2:GH", ""), ("cpu/config=1/:k", "user hv guest"), ("cpu/config=1/Hu", "kernel hv guest")])
def test_modifiers(record, event, bits):
    names = "exclude_user exclude_kernel exclude_hv exclude_guest exclude_host pinned".split()
    expected = tuple(name.removeprefix("exclude_") in bits.split() for name in names)
    assert record("amd", event).each(*names) == [expected] * 4


@pytest.mark.parametrize("event, words", [
    ("cycles:S", "unsupported modifier 'S'"), ("cycles:uz", "unknown modifier 'z'"),
    ("cpu/config=1/x", "unknown modifier 'x'"), ("sched:sched_switch:W", "unsupported modifier 'W'")])
def test_a_bad_modifier_is_not_taken_for_a_tracepoint(record, event, words):
    opened = record("amd", event)
    assert opened.status == 1 and f"{words} in '{event}'" in opened.err
