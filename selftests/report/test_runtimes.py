# SPDX-License-Identifier: GPL-2.0
"""Names for generated code, and an interpreter's frames."""

from pathlib import Path

import pytest
from perfdata import KERNEL, PID, USER, JitDump, Recording, marker

CODE = 0x7F00000A0000
CLEAN = "7f00000a0000 100 JS:*inner /app/a b.js:1:2\n7f00000a0100 ab0 outer\n"
NAMED = {"job;outer;JS:*inner /app/a b.js:1:2": 1}


def write(path, data):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data if isinstance(data, bytes) else data.encode())


def generating(monotonic=False):
    made = Recording(monotonic=monotonic)
    made.comm("job")
    made.mmap("//anon", CODE, offset=CODE)
    return made


@pytest.fixture
def with_map(fold):
    def run(text):
        made = generating()
        # The return address is the first byte after its function.
        made.sample(CODE + 0xFF, CODE + 0xBB0)
        write(f"root/tmp/perf-{PID}.map", text)
        return fold(made, "--symfs", "root")
    return run


@pytest.mark.parametrize("text", [
    CLEAN, CLEAN.replace("7f", "0x00007f").replace(" 100", " 0x100").replace(" ab0", " 0xab0"),
    CLEAN.replace("7f00000a", "0X7F00000A").replace("ab0", "AB0"), CLEAN.replace("\n", "\r\n"),
    "\n\n" + CLEAN.replace("\n", "\n \r\n"), CLEAN.replace("0 ", "0 \t "), CLEAN[:-1],
    "\ufeff" + CLEAN, CLEAN + CLEAN, CLEAN + "7f00000a0010 0 empty\n",
    "".join(reversed(CLEAN.splitlines(True)))], ids=range(11))
def test_maps_as_runtimes_write_them(with_map, text):
    report = with_map(text)
    assert report.stacks == NAMED and not report.err


@pytest.mark.parametrize("tail", ["7", "7f00000a0000", "7f00000a0000 1", "7f00000a0000 100 "])
def test_a_half_written_last_line(with_map, tail):
    report = with_map(CLEAN + tail)
    assert report.stacks == NAMED
    assert f"root/tmp/perf-{PID}.map:3: the last line is half written" in report.err


def test_a_half_written_name_does_not_replace_a_whole_one(with_map):
    assert with_map(CLEAN + "7f00000a0100 ab0 out").stacks == NAMED


@pytest.mark.parametrize("line", [
    "start size name", "7f00000a0000 100", "7f00000a0000 -1 x", "7f00000a0000 10g x", "0x 0x x",
    "ffffffffffffffff 2 wraps", "17f00000a0000000000 100 x", "\0\0\0", "1 1 a\r2 1 b"])
def test_a_bad_line_is_reported_by_file_and_number(with_map, line):
    report = with_map(CLEAN.replace("\n", f"\n\n{line}\n", 1))
    assert report.stacks == NAMED and f"root/tmp/perf-{PID}.map:3: not 'START" in report.err


def test_an_address_used_again_gets_its_last_name_and_a_notice(with_map):
    report = with_map("7f00000a0000 1000 dead\n" + CLEAN)
    assert report.stacks == NAMED and "2 addresses of generated code had several names" in report.err


def test_an_empty_map_is_reported_like_none(with_map):
    assert "no names for the generated code" in with_map("").err


def test_each_process_has_its_own_map(fold):
    made = generating()
    made.fork(PID + 1, PID + 1)
    made.sample(CODE)
    made.sample(CODE, pid=PID + 1)
    write(f"root/tmp/perf-{PID}.map", f"{CODE:x} 10 parent\n")
    write("root/tmp/perf-1.map", f"{CODE:x} 10 child\n")
    report = fold(made, "--symfs", "root")
    assert report.stacks == {"job;parent": 1, "job;[generated]": 1}
    assert f"no names for the generated code of process {PID + 1}" in report.err
    assert fold(made, "--symfs", "root", "--perf-map", f"{PID + 1}=root/tmp/perf-1.map").stacks == {
        "job;parent": 1, "job;child": 1}


def with_dump(monotonic=True, flags=0):
    """In a container, where the process is number 7."""
    made, dump = generating(monotonic), JitDump(flags)
    made.mmap("/app/jit-7.dump", 0x1000, 0x1000)
    dump.load(2000, CODE, 0x2000, "first")
    dump.add(2, 2500, bytes(40))
    dump.move(3000, CODE, CODE + 0x4000, 0x2000)
    dump.load(4000, CODE, 0x80, "second")
    for time, offset in (2100, 8), (2200, 8), (3100, 0x4008), (4100, 8), (4200, 0x9000):
        made.sample(CODE + offset, time=time)
    write("root/app/jit-7.dump", dump.data)
    write("root/tmp/perf-7.map", f"{CODE + 0x9000:x} 10 mapped\n")
    return made, dump


def test_a_jitdump_names_code_as_it_was_at_the_time(fold):
    report = fold(with_dump()[0], "--symfs", "root")
    assert report.stacks == {"job;first": 3, "job;second": 1, "job;mapped": 1} and not report.err


@pytest.mark.parametrize("monotonic, flags", [(False, 0), (True, 1)])
def test_a_jitdump_on_another_clock_gives_last_names_and_a_notice(fold, monotonic, flags):
    report = fold(with_dump(monotonic, flags)[0], "--symfs", "root")
    assert report.stacks == {"job;first": 1, "job;second": 3, "job;mapped": 1}
    assert "-k monotonic" in report.err


def test_a_damaged_jitdump(fold):
    made, dump = with_dump()
    for data, named, message in [
            (dump.data + dump.data[40:90], 5, f"offset {len(dump.data)}: the last record is half"),
            (dump.data + bytes(16), 5, f"offset {len(dump.data)}: a record has an impossible size"),
            (b"text" * 20, 1, "offset 0: this is not a jitdump")]:
        write("root/app/jit-7.dump", data)
        report = fold(made, "--symfs", "root")
        assert 5 - report.stacks["job;[generated]"] == named
        assert report.err.count(f"jit-7.dump: {message}") == 1


def test_logical_frames_are_merged_in_order(recording, subject, fold):
    def word(function, line=0):
        return 0xFE << 56 | function << 24 | line

    for number, name in (1, "f"), (2, "Job.run"), (3, "f"):
        recording.ksymbol(word(number), 1 << 24, f"py::{name}:/a.py\0{name}\0/a.py")
    after_call = subject.at("recurse") - 1
    for f, line in (1, 7), (3, 8):
        recording.sample(subject.at("leaf"), KERNEL, word(f, line), word(9), USER, subject.at("main"),
                         KERNEL, word(2, 30), USER, *marker(1))
    assert fold(recording).stacks == {
        "job;py::Job.run:/a.py;main;[unknown];py::f:/a.py;leaf [guessed]": 2}
    lines = sorted(fold(recording, "--lines").stacks)
    assert ";py::Job.run:/a.py:30;" in lines[0] and ";py::f:/a.py:8;" in lines[1]

    # The native frame after a logical one is a return address like any other.
    recording.records = recording.records[:-2]
    recording.sample(subject.at("leaf"), KERNEL, word(1), USER, after_call)
    assert ";recurse;" not in next(iter(fold(recording).stacks))
