# SPDX-License-Identifier: GPL-2.0
"""Records, their order, filters, and files that are not whole."""

import random
import re
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from perfdata import BASE, KERNEL, LOST, PID, SAMPLE, USER, Recording, marker, record
from reporting import Report, perf_addresses, report_addresses

SECOND = 10**9


def perf_record(subject, *options, **how):
    if subprocess.run("perf record -N -q -e cpu-clock -o probe.data true".split(),
                      capture_output=True, check=False).returncode:
        pytest.skip("perf may not record here; the guest tests cover its files")
    return subprocess.run(["perf", "record", "-N", "-q", "-g", "-F", "2999", *options, subject.path,
                           "exec"], check=True, **how)


@pytest.mark.parametrize("options", ["", "-z", "--buildid-mmap -s --sample-cpu -d", "-o -"])
def test_perfs_files_have_the_addresses_and_counts_of_perf_script(subject, tmp_path, options):
    piped = perf_record(subject, "-e", "cpu-clock", *options.split(), stdout=subprocess.PIPE).stdout
    if piped:
        Path("perf.data").write_bytes(piped)
    report = Report("-i", "-" if piped else "perf.data", "--folded", "--addresses", stdin=piped)
    ours = report_addresses(report.out)
    assert ours == perf_addresses(tmp_path / "perf.data") and len(ours) > 20
    assert any(";main;recurse;recurse;" in stack for stack in Report("--folded").stacks)


def test_several_events_from_perf(subject, tmp_path):
    perf_record(subject, "-e", "cpu-clock,page-faults/period=1/")
    ours = [report_addresses(Report("--folded", "--addresses", "-e", event).out)
            for event in ("cpu-clock", "page-faults")]
    assert all(ours) and sum(ours, Counter()) == perf_addresses(tmp_path / "perf.data")


def test_build_ids_that_are_not_aligned_are_read(recording, subject, fold):
    """vunwind 0.1.0 wrote them so.  The second says that the file is another build."""
    recording.builds.clear()
    recording.build("/elsewhere", "11" * 20)
    recording.build(subject.path, "22" * 20)
    recording.sample(subject.at("leaf"))
    assert all(len(build) % 8 == 4 for build in recording.builds)
    for data in recording.file(), recording.pipe():
        assert re.fullmatch(r"job;.*subject.* 1\n", fold(data).out)


def test_a_file_a_pipe_and_a_file_through_a_pipe_agree(recording, subject, fold):
    for _ in range(3000):
        recording.sample(subject.at("leaf"), *[subject.at("main")] * 20)
    expected = {"job;" + "main;" * 20 + "leaf": 3000}
    assert fold(recording).stacks == fold(recording.pipe()).stacks == expected
    for data in recording.file(), recording.pipe():
        assert Report("-i", "-", "--folded", stdin=data).stacks == expected


def test_the_deepest_chain(recording, subject, fold):
    recording.sample(*[subject.at("recurse")] * 8000, *marker(8))
    assert fold(recording).stacks == {"job" + ";recurse" * 8000 + " [truncated: depth]": 1}


def test_records_count_in_order_of_time_across_rounds(fold):
    made = Recording()
    made.mmap("/first", time=10)
    made.sample(BASE + 1, time=50)
    made.sample(BASE + 1, time=70)
    made.end_round()
    made.mmap("/second", time=40)
    made.comm("late", time=60)
    made.sample(BASE + 1, time=30)
    made.end_round()
    assert fold(made, "--addresses").stacks == {
        f":{PID};/first+0x1": 1, f":{PID};/second+0x1": 1, "late;/second+0x1": 1}


@pytest.mark.parametrize("seed", range(3))
def test_address_spaces_follow_a_model(fold, seed):
    """Pages are mapped over one another, and processes fork, exec and use a pid again."""
    rng, made, expected = random.Random(seed), Recording(), Counter()
    spaces = {pid: {} for pid in range(PID, PID + 4)}
    made.comm("job")
    for pid in list(spaces)[1:]:
        made.fork(pid, pid)
    for step in range(3000):
        (pid, other), page, choice = rng.sample(list(spaces), 2), rng.randrange(24), rng.random()
        if choice < 0.2:
            pages, offset = rng.randint(1, 8), rng.randrange(9)
            made.mmap(f"/file{step}", BASE + 4096 * page, 4096 * pages, 4096 * offset, pid)
            spaces[pid] |= {page + i: f"/file{step}+{4096 * (offset + i):#x}" for i in range(pages)}
        elif choice < 0.23:
            made.fork(pid, pid, other)
            spaces[pid] = dict(spaces[other])
        elif choice < 0.24:
            made.comm("job", pid, is_exec=True)
            spaces[pid] = {}
        else:
            made.sample(BASE + 4096 * page, pid=pid)
            expected["job;" + spaces[pid].get(page, f"[unknown]+{BASE + 4096 * page:#x}")] += 1
    # Two CPUs, of which the second is read a round late.
    records, made.records, late = made.records, [], []
    for start in range(0, len(records), 100):
        batch = [(rng.random() < 0.5 or i == 99, r) for i, r in enumerate(records[start:start + 100])]
        made.records += [r for first, r in batch if first] + late
        late = [r for first, r in batch if not first]
        made.end_round()
    made.records += late
    assert fold(made, "--addresses").stacks == expected


def test_a_sample_inside_execve_has_the_old_programs_frames(recording, subject, fold):
    recording.comm("next", is_exec=True)
    recording.sample(KERNEL, 0xFFFFFFFF81000000, USER, subject.at("main"))
    assert fold(recording).stacks == {"next;main;[kernel.unknown]": 1}


@pytest.fixture
def mixed(subject):
    made = Recording(["cpu-clock", "page-faults:u"])
    made.comm("job")
    made.load(subject)
    made.fork(PID, PID + 1)
    made.comm("pool, 1", tid=PID + 1)
    made.fork(PID + 2, PID + 2)
    for second, (count, end, how) in enumerate([
            (1, [], {}), (2, marker(1), {"tid": PID + 1}), (4, marker(2), {"pid": PID + 2}),
            (8, marker(8), {"event": 1})]):
        for _ in range(count):
            made.sample(subject.at("leaf"), subject.at("main"), *end, period=10,
                        time=(100 + second) * SECOND, **how)
    return made


def test_markers_are_marks_and_events_are_roots(mixed, fold):
    assert fold(mixed).stacks == {
        "cpu-clock;job;main;leaf": 1, "cpu-clock;pool, 1;main;leaf [guessed]": 2,
        "cpu-clock;job;main;leaf [truncated: no_info]": 4,
        "page-faults:u;job;main;leaf [truncated: depth]": 8}


@pytest.mark.parametrize("options, total", [
    (f"-p|{PID}", 11), (f"-p|{PID + 2},1", 4), (f"-t|{PID + 1}", 2), ("-c|pool, 1", 2),
    ("-c|job|-c|pool, 1", 15), ("-c|jo", 0), ("-e|cpu-clock", 7), ("-e|page-faults", 8),
    ("--time|1,3", 6), ("--time|0,1s", 1), ("--time|,1500ms", 3), ("--time|2s,", 12),
    ("--verdict|complete", 1), ("--verdict|truncated", 12), ("--verdict|guessed,no_info", 6),
    (f"-p|{PID + 2}|--time|2,3", 4), ("--weight", 150)])
def test_filters(mixed, fold, options, total):
    assert fold(mixed, *options.split("|")).stacks.total() == total


@pytest.mark.parametrize("options, status, message", [
    ("-e page", 1, "no event 'page': it has cpu-clock page-faults:u"),
    ("--time 5", 2, "bad time"), ("--time 5,2", 2, "bad time"), ("--time x,", 2, "bad duration"),
    ("--verdict fine", 2, "unknown verdict 'fine'"), ("--symfs nowhere", 2, "No such file"),
    ("--symfs perf.data", 2, "not a directory"), ("--perf-map x", 2, "PID=FILE"),
    ("perf.data", 2, "with -i"), ("-i .", 1, "is a directory"), ("-i none", 1, "No such file"),
    ("-o /dev/full", 1, "No space left")])
def test_bad_requests_name_their_cause(mixed, fold, options, status, message):
    report = fold(mixed, *options.split(), status=status)
    assert message in report.err and not report.out


def test_waits_are_weighed_beside_cpu_time(subject, fold):
    for events, expected in ((["cpu-clock", "offcpu-time"], 7000), (["offcpu-time"], 2)):
        made = Recording(events)
        made.load(subject)
        for period in 3000, 4000:
            made.sample(subject.at("main"), event=len(events) - 1, period=period)
        report = fold(made)
        assert report.stacks == {f":{PID};main": expected}
        assert ("--weight" in report.err) == (expected == 2)


def test_lost_records_are_reported(recording, fold):
    recording.add(LOST, 0, struct.pack("<QQ", 1, 37))
    assert "lost 37 records" in fold(recording).err


@pytest.mark.parametrize("data, message", [
    (b"", "offset 0: the file is empty"), (b"\x7fELF" + bytes(200), "offset 0: this is not a perf.data"),
    (b"2ELIFREP" + bytes(200), "big-endian"), (b"PERF", "offset 4: the file ends in its header"),
    (b"PERFILE2" + bytes(200), "offset 0: the list of events is damaged"),
    (b"PERFILE2\x10" + bytes(7), "ends before it describes any event")], ids=range(6))
def test_what_is_no_recording(fold, data, message):
    report = fold(data, status=1)
    assert message in report.err and report.err.count("\n") == 1 and not report.out


@pytest.fixture
def ten(recording, subject):
    for _ in range(10):
        recording.sample(subject.at("leaf"), subject.at("main"))
    return recording


def test_a_file_cut_anywhere_gives_its_whole_samples_and_the_offset(ten, fold):
    data, size = ten.file(), len(ten.records[-1])
    first = data.index(ten.records[2])
    for cut in (*range(1, len(data), 13), first + size, first + 10 * size, len(data) - 1):
        report = fold(data[:cut], "--addresses", status=1)
        whole = max(0, min(10, (cut - first) // size))
        assert report.stacks.total() == whole and re.search(r"offset \d+: \w", report.err), cut
        if 0 < whole < 10:
            assert f"offset {first + whole * size}: the file is cut off" in report.err


@pytest.mark.parametrize("bad, left, message", [
    (bytes(16), 4, "impossible type or size"),
    (record(SAMPLE, 2, struct.pack("<6Q", 1, 0, 0, 0, 0, 2**61)), 10, "shorter than its contents"),
    (record(10, 2, bytes(40)), 10, "shorter than its contents"),
    (record(81, 0, b"not zstd"), 4, "cannot decompress")], ids=range(4))
def test_damage_in_the_middle(ten, fold, bad, left, message):
    ten.records.insert(6, bad)
    data = ten.file()
    report = fold(data, status=1)
    assert report.stacks == {"job;main;leaf": left}
    assert re.search(f"offset {data.index(ten.records[5]) + len(ten.records[5])}: .*{message}", report.err)


@pytest.mark.parametrize("size, features", [(0, None), (0, 0), ("stale", 0)])
def test_the_file_of_a_killed_recorder(ten, fold, size, features):
    """perf has not yet given the size; vunwind has, but not the latest, and claims no features."""
    ten.events = ["probe:own_name"]
    data = bytearray(ten.file())
    struct.pack_into("<Q", data, 48, size and sum(map(len, ten.records[:5])))
    if features is None:
        del data[data.index(ten.records[-1]) + len(ten.records[-1]):]
    else:
        struct.pack_into("<Q", data, 72, features)
    report = fold(bytes(data), "-e", "probe:own_name")
    assert report.stacks == {"job;main;leaf": 10} and "did not finish the file" in report.err


def test_a_recording_with_no_records(fold):
    assert fold(Recording()).err == "vunwind: perf.data has no samples, or none that the filters keep\n"


def test_random_damage_never_crashes(ten, fold):
    rng = random.Random(1)
    for _ in range(60):
        data = bytearray(rng.choice([ten.file, ten.pipe])())
        for _ in range(rng.randint(1, 6)):
            data[rng.randrange(len(data))] = rng.choice([0, 1, 0x80, 0xFF, rng.randrange(256)])
        report = fold(bytes(data), status=None)
        assert report.status == 0 or (report.status == 1 and report.err.startswith("vunwind: "))
