# SPDX-License-Identifier: GPL-2.0
"""Tables for unwind data that is not mapped, from vunwind record and vunwind prime."""

import re

import pytest
from command import PARANOID, assert_refused, busy, is_plain, summary_of, until
from guest import BUILD
from machine import AS_USER
from recording import assert_share, but_for_busy, is_complete, need_samples

UNMAPPED = BUILD / "unmapped"
PLAIN = UNMAPPED / "plain/chains"
IS_CHAINS = until('grep -q libc /proc/$target/maps && grep -q chains /proc/$target/comm')
LIBC = "$(ldd /bin/sleep | grep -o '/.*/libc.so.6')"
AS_OTHER = AS_USER.replace("1000", "1001")


@pytest.fixture
def primed(guest):
    """A guest whose tables go when the test ends."""
    guest.set(PARANOID, 2)
    yield guest
    guest.kill_leftovers()
    guest.unload()


def has_table(guest, prefix=""):
    """Does the module have a table for PLAIN, for this user?  The recorder would supply one
    itself, so it gets a copy that has lost its .debug_frame."""
    result = guest.run(f"[ -e bare ] || objcopy --strip-debug {PLAIN} bare\n"
                       f"{prefix} vunwind arm -e cpu-clock:u ./bare plain 0.5")
    summary = summary_of(result)
    need_samples(summary["samples"], 41)
    return summary["complete"] > summary["samples"] / 2


def test_the_first_files_are_searched_for_tables_once(guest):
    """On the guest's overlay, stat() and perf's records have different numbers for a file."""
    build_id = re.search(r"ID: \w\w(\w+)", guest.run(f"readelf -n {LIBC}").out)[1]
    guest.run("strace -f -e trace=openat -o calls vunwind record --no-names sleep 1")
    calls = guest.run("cat calls").out
    assert len(re.findall(rf"/usr/lib/debug/\.build-id/\w\w/{build_id}", calls)) == 1


@pytest.mark.parametrize("kind", ["plain", "compressed", "mini", "debuglink", "build_id"])
def test_the_commands_table_is_there_from_the_start(guest, kind):
    detached = f"/usr/lib/debug/.build-id/7e/57{4:036}.debug"
    if kind == "build_id":
        guest.expect_message("evm: overlay not supported")
        guest.run(f"install -D {UNMAPPED}/build_id/detached {detached}")
    recording = guest.record(f"{UNMAPPED}/{kind}/chains plain 0.6")
    assert_share(but_for_busy(busy(recording)), is_plain, 1, 50)
    assert len(recording.result.err.splitlines()) == 1


def test_later_processes_get_the_table_too(guest):
    recording = guest.record(f"sh -c '{PLAIN} plain 0.5; "
                             f"for i in 1 2 3 4; do {PLAIN} plain 0.1; done'")
    first = busy(recording)[0].pid
    assert is_plain([s for s in busy(recording) if s.pid == first][-1])
    later = [s for s in busy(recording) if s.pid != first]
    assert len({s.pid for s in later}) == 4
    assert_share(later, is_complete, 0.99, 20)


@pytest.mark.parametrize("start", [
    f"cp {PLAIN} chains; ./chains plain 100 & target=$!\n{IS_CHAINS}rm chains; cp /bin/true chains",
    f"mkdir own; unshare -m sh -c 'mount -t tmpfs none own; cp {PLAIN} own; "
    f"exec own/chains plain 100' & target=$!\n{IS_CHAINS}",
], ids=["replaced", "namespace"])
def test_a_file_that_has_no_path_here(guest, start):
    summary = summary_of(guest.run(f"{start}\nvunwind record -p $target --duration 0.6"))
    assert summary["complete"] >= 0.99 * summary["samples"]
    need_samples(summary["samples"], 41)


@pytest.mark.parametrize("kind, name", [("damaged", "chains"), ("mismatched", "chains.debug")])
def test_a_bad_file_gets_one_warning_and_no_false_claim(guest, kind, name):
    program = f"{UNMAPPED}/{kind}/chains plain 0.3"
    recording = guest.record(f"sh -c '{program}; {program}'")
    warning, _ = recording.result.err.splitlines()
    assert warning.startswith("vunwind: warning: ") and f"{UNMAPPED}/{kind}/{name}" in warning
    assert_share(busy(recording), lambda s: not is_complete(s), 1, 40)


def test_a_table_serves_only_its_user_unless_root_supplied_it(primed):
    primed.run(f"vunwind record {PLAIN} plain 0")
    assert not has_table(primed, AS_USER)
    assert "tables supplied: 1 " in primed.run(f"{AS_USER} vunwind prime {PLAIN} /bin/true").out
    assert has_table(primed, AS_USER)
    assert not has_table(primed, AS_OTHER) and not has_table(primed)
    primed.run(f"vunwind prime {PLAIN}")
    assert has_table(primed, AS_OTHER)


def test_priming_a_process_supplies_its_tables_and_maps_its_unwind_data(primed):
    rss = "grep -A4 'r--p.*libc.so' /proc/$target/smaps | awk '/^Rss/ {n += $2} END {print n}'"
    result = primed.run(f"{PLAIN} plain 100 & target=$!\n{IS_CHAINS}kill -STOP $target\n"
                        f"{rss}; vunwind prime -p $target; {rss}")
    before, report, after = result.out.splitlines()
    assert re.match(r"files: 3, tables supplied: 1 ", report) and result.err == ""
    assert int(after) >= int(before) + 64
    assert has_table(primed)


def test_bad_input(guest):
    guest.run("mkfifo pipe")
    assert_refused(guest, [
        ("prime missing", 1, "cannot open 'missing'"),
        ("prime /etc/passwd", 1, "not an ELF file"),
        ("prime pipe", 1, "not an ELF file"),
        ("prime .", 1, "not an ELF file"),
        ("prime -p 999999", 1, "no process"),
        ("prime -p 2", 1, "kernel thread"),
    ])
    result = guest.run(f"vunwind prime {UNMAPPED}/damaged/chains /bin/true", check=False)
    assert result.status == 1 and result.out.startswith("files: 2, tables supplied: 0 ")
    assert result.err.count("\n") == 1 and "damaged/chains" in result.err
