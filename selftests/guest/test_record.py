# SPDX-License-Identifier: GPL-2.0
"""vunwind record: its options, its file, and what it does to the command."""

import re
import subprocess

import pytest
from command import (PARANOID, assert_refused, attributes, busy, is_plain, perf, summary_of,
                     until)
from guest import BUILD
from machine import AS_USER
from recording import RECORD_LOST, assert_share, but_for_busy, need_samples

# The recorder, in the background, has written some samples.
HAS_SAMPLES = until('[ "$(stat -c %s perf.data 2>/dev/null || echo 0)" -gt 30000 ]')
IS_CHAINS = until('[ "$(cat /proc/$target/comm)" = chains ]')


def test_defaults_and_summary(guest):
    recording = guest.fetch(result=guest.run("vunwind record -- chains plain 1"))
    summary, verdicts = summary_of(recording.result), recording.verdicts
    assert len(recording.result.err.splitlines()) == 1
    assert attributes(recording) in ([(1, 0, 999)], [(0, 0, 999)])
    assert_share(busy(recording), is_plain, 0.99)
    assert summary["samples"] == len(recording.samples)
    assert (summary["complete"], summary["guessed"]) == (verdicts["complete"], verdicts["guessed"])
    assert {f"truncated_{name}": int(n) for name, n in re.findall(
        r"(\w+) (\d+)", summary["reasons"] or "")} == {
            name: n for name, n in verdicts.items() if name.startswith("truncated")}
    assert summary["lost"] == 0 < summary["share"] < 100
    assert recording.script().stderr == ""

    notes = subprocess.check_output(["readelf", "-n", BUILD / "bin/chains"], text=True)
    build_ids = perf(recording, "buildid-list")
    assert f"{re.search('Build ID: (.*)', notes)[1]} {BUILD}/bin/chains" in build_ids
    assert "[kernel.kallsyms]" in build_ids and "[vdso]" in build_ids
    assert "cmdline : vunwind record -- chains plain 1" in perf(recording, "report",
                                                                 "--header-only")


def test_rate_clock_depth_and_output(guest):
    clock = "python3 -Sc 'import time; print(time.clock_gettime(time.CLOCK_REALTIME))'"
    result = guest.run(f"{clock}; vunwind record -g -F 250 -k realtime --max-stack 2 -e cpu-clock "
                       f"-o 'a b.data' chains plain 0.6; {clock}; ls")
    start, end, listing = result.out.splitlines()
    recording = guest.fetch("'a b.data'")
    assert listing == "a b.data"
    assert all(float(start) < s.time < float(end) and s.period == 4000000
               for s in recording.samples)
    assert_share(busy(recording), lambda s: (s.chain, s.verdict) == (
        "work;burn", "truncated_depth"), 0.99, 20)


def test_a_small_ring_wraps_around_and_its_losses_are_counted(guest):
    result = guest.run(
        "vunwind record -m 3 -c 500000 -- chains plain 100 & recorder=$!\n" + HAS_SAMPLES +
        "kill -STOP $recorder; sleep 0.3; kill -CONT $recorder; sleep 0.1\n"
        "cat /proc/$recorder/maps; kill $recorder; wait $recorder || true")
    recording = guest.fetch()
    sizes = [int(end, 16) - int(start, 16)
             for start, end in re.findall(r"(\w+)-(\w+) .*perf_event", result.out)]
    assert sizes.count(5 * 4096) == 2
    lost = sum(int.from_bytes(body[8:16], "little")
               for kind, _, body in recording.records if kind == RECORD_LOST)
    assert summary_of(result)["lost"] >= lost > 0
    assert_share(busy(recording), is_plain, 0.99)


def test_a_running_process_with_its_threads(guest):
    result = guest.run("chains threads 100 & target=$!\n" +
                       until("[ $(ls /proc/$target/task | wc -l) = 5 ]") +
                       "vunwind record -p $target,$target --duration 1000ms; kill -0 $target")
    recording = guest.fetch()
    assert len(attributes(recording)) == 1 and summary_of(result)["lost"] == 0
    assert len({s.tid for s in recording.of("chains")}) == 4
    assert_share(busy(recording), lambda s: s.chain.startswith("libc;libc;thread_main;"), 0.99)
    # One event for each thread and CPU, though the process was named twice
    assert perf(recording, "report", "--header-only").split("id = {")[1].split("}")[0].count(
        ",") == 5 * 2 - 1


def test_one_thread(guest):
    tid = guest.run("chains threads 100 & target=$!\n" +
                    until("[ $(ls /proc/$target/task | wc -l) = 5 ]") +
                    "tid=$(ls /proc/$target/task | sort -n | tail -1); echo $tid\n"
                    "vunwind record -t $tid -- sleep 0.3").out
    assert {(s.comm, s.tid) for s in guest.fetch().samples} == {("chains", int(tid))}


def test_recording_ends_with_its_process(guest):
    guest.run("chains plain 100 & target=$!\n" + IS_CHAINS +
              "vunwind record -p $target & recorder=$!\n" + HAS_SAMPLES +
              "kill $target; wait $recorder")
    assert_share(busy(guest.fetch()), is_plain, 0.99, 50)


def test_every_task_old_and_new(guest):
    result = guest.run("chains plain 100 & target=$!\n" + IS_CHAINS +
                       "vunwind record -a -- chains-fp plain 0.8")
    recording = guest.fetch()
    for comm in "chains", "chains-fp":
        assert_share([s for s in busy(recording) if s.comm == comm], is_plain, 0.99, 30)
    summary = summary_of(result)
    assert summary["samples"] == sum(summary[kind] for kind in (
        "complete", "guessed", "truncated", "kernel"))
    assert recording.script().stderr == ""


def test_one_cpu_has_the_mappings_made_on_another(guest):
    guest.run("taskset 1 chains-fp plain 100 &\n"
              "vunwind record -C 1 -- taskset 1 sh -c 'chains plain 100 & target=$!\n" +
              until("grep -q libc /proc/$target/maps && grep -q chains /proc/$target/comm") +
              "taskset -p 2 $target; sleep 0.8'")
    recording = guest.fetch()
    assert not recording.of("chains-fp")
    assert_share(busy(recording), is_plain, 0.99, 50)


def test_one_cgroup(guest):
    group = "/sys/fs/cgroup/recorded"
    guest.run(f"echo +pids >/sys/fs/cgroup/cgroup.subtree_control; mkdir {group}\n"
              "chains-fp plain 100 &\n"
              "vunwind record -G recorded -- sh -c "
              f"'echo $$ >{group}/cgroup.procs; exec chains plain 0.8'; rmdir {group}")
    recording = guest.fetch()
    assert not recording.of("chains-fp")
    assert_share(busy(recording), is_plain, 0.99, 50)


def test_an_ordinary_user_gets_named_markers(guest):
    guest.set(PARANOID, 2)
    result = guest.run(f"""{AS_USER} sh -ec 'ulimit -l 0
        vunwind record --max-stack 3 -- chains plain 0.6
        perf script -F event,ip,sym; perf report --stdio >/dev/null'""")
    assert len(result.err.splitlines()) == 1
    samples = [s.split() for s in result.out.split("\n\n") if " burn" in s]
    need_samples(len(samples), 51)
    assert {(s[0].split(":")[1], *s[2::2]) for s in but_for_busy(samples, lambda s: s[-1])} == {
        ("u", "burn", "work", "inner", "vunwind_truncated_depth")}
    assert {s.verdict for s in but_for_busy(busy(guest.fetch()))} == {"truncated_depth"}


def test_root_gets_named_markers_where_the_kernel_is_not_sampled(guest):
    result = guest.run("vunwind record -e cpu-clock:u,cpu-clock:k --max-stack 3 chains plain 0.3\n"
                       "perf script -F ip,sym")
    roots = [s.split()[-1] for s in result.out.split("\n\n") if " burn" in s]
    assert set(but_for_busy(roots, str)) == {"vunwind_truncated_depth"} and " do_syscall_64" in result.out
    assert len(result.err.splitlines()) == 1


def test_markers_keep_their_names_without_the_module(guest):
    guest.run("vunwind record --max-stack 3 chains plain 0.3")
    guest.unload()
    assert {s.verdict for s in but_for_busy(busy(guest.fetch()))} == {"truncated_depth"}


def test_the_exit_status_is_the_commands(guest):
    result = guest.run("""set +e
        vunwind record sh -c 'exit 42'; echo $?
        vunwind record sh -c 'kill -USR1 $$'; echo $?
        env --ignore-signal=CHLD vunwind record sh -c 'exit 7'; echo $?
        vunwind record --duration 0.1 sleep 100; echo $?""")
    assert result.out.split() == ["42", "138", "7", "143"]


def test_the_command_gets_the_signals_limits_and_files_that_we_got(guest):
    show = "sh -c 'grep -E \"^Sig(Blk|Ign)\" /proc/self/status; ulimit -n; ls /proc/$$/fd; cat'"
    result = guest.run(f"ulimit -Sn 99; echo in | {show}; echo; echo in | vunwind record {show}")
    alone, recorded = result.out.split("\n\n")
    assert recorded.strip() == alone and "99" in alone


@pytest.mark.parametrize("signal, status", [("INT", 130), ("TERM", 143), ("HUP", 129)])
def test_a_signal_reaches_the_command_and_leaves_a_whole_file(guest, signal, status):
    result = guest.run("env --default-signal vunwind record -m 8 chains plain 100 & recorder=$!\n" +
                       HAS_SAMPLES + f"kill -{signal} $recorder; wait $recorder", check=False)
    recording = guest.fetch()
    assert result.status == status
    assert summary_of(result)["samples"] == len(recording.samples)
    need_samples(len(recording.samples), 51)
    assert "bin/chains" in perf(recording, "buildid-list")


@pytest.mark.parametrize("target, status", [("-a", 0), ("chains plain 100", 143)])
def test_sigint_ends_a_background_job(guest, target, status):
    result = guest.run(f"vunwind record -m 8 {target} & recorder=$!\n" + HAS_SAMPLES +
                       "kill -INT $recorder; wait $recorder", check=False)
    assert result.status == status
    assert summary_of(result)["samples"] == len(guest.fetch().samples)


def test_a_killed_recorder_leaves_a_readable_file_and_a_running_command(guest):
    guest.run("vunwind record -m 8 chains plain 100 & recorder=$!\n" + HAS_SAMPLES +
              "kill -KILL $recorder; wait $recorder || true; grep -qx chains /proc/*/comm")
    recording = guest.fetch()
    assert_share(busy(recording), is_plain, 0.99, 20)
    assert recording.script().stderr == ""


@pytest.mark.parametrize("limit", ["disk", "ulimit"])
def test_a_full_disk_leaves_whole_records_and_lets_the_command_finish(guest, limit):
    prepare = "mount -t tmpfs -o size=24k none small" if limit == "disk" else "ulimit -f 47"
    result = guest.run(f"""mkdir small; unshare -m sh -c '{prepare}
        vunwind record -m 8 -o small/perf.data sh -c "chains plain 1 && echo finished"
        echo $?; cp small/perf.data .'""")
    recording = guest.fetch()
    complaint, _ = result.err.splitlines()
    assert result.out.split() == ["finished", "1"]
    assert re.search(f"small/perf.data.*(No space|too large).* {len(recording.samples)} samples",
                     complaint)
    assert len(recording.samples) > 20 and recording.script().stderr == ""


def test_the_last_file_is_kept(guest):
    result = guest.run("""echo first >perf.data; vunwind record true; cat perf.data.old
        : >perf.data; vunwind record true; cat perf.data.old
        ln -s perf.data link; vunwind record -o link true; readlink link; head -c8 perf.data.old
        echo; vunwind record -o /dev/null true; test -c /dev/null; stat -c %a perf.data; ls""")
    assert result.out.split() == ["first", "first", "perf.data", "PERFILE2", "600", "link",
                                  "perf.data", "perf.data.old"]


def test_both_files_stay_if_the_last_cannot_be_set_aside(guest):
    result = guest.run("echo first >perf.data; mkdir perf.data.old; vunwind record true\n"
                       "cat perf.data; head -c8 perf.data.??????")
    assert result.out.split() == ["first", "PERFILE2"]
    assert re.search(r"the new recording is in 'perf\.data\.\w{6}'", result.err)


def test_bad_input(guest):
    run = "touch ran"
    guest.run("mkfifo pipe; touch text")
    assert_refused(guest, [
        (f"record -F 99999999 {run}", 1, "perf_event_max_sample_rate"),
        (f"record -F 9 -c 9 {run}", 1, "give one"),
        (f"record -k sundial {run}", 1, "unknown clock.*monotonic"),
        (f"record -e nonsense {run}", 1, "unknown event 'nonsense'.*perf list"),
        (f"record -p 999999 {run}", 1, "no process or thread 999999"),
        (f"record -t 999999 {run}", 1, "no process or thread 999999"),
        (f"record -C 1-0 {run}", 1, "not a list of CPUs"),
        (f"record -C 0,9 {run}", 1, "CPU 9 is not online.*0-1"),
        (f"record -G nowhere {run}", 1, "cgroup 'nowhere'.*/sys/fs/cgroup"),
        (f"record -o no/file {run}", 1, "cannot create 'no/file'"),
        (f"record -o . {run}", 1, "Is a directory"),
        (f"record -o pipe {run}", 1, "not a regular file"),
        (f"record -o /dev/full {run}", 1, "No space"),
        ("record ./text", 126, "cannot run './text'"),
        ("record \"$(printf 'a\\033[2J\\nb\\377é')\"", 127, r"'a\\x1b\[2J\\x0ab\\xffé'.*PATH"),
    ], "LC_ALL=C.UTF-8")


def test_no_permission(guest):
    guest.set(PARANOID, 2)
    assert_refused(guest, [
        ("record -o new -a true", 1, "no permission.*perf_event_paranoid to 0"),
        ("record -o new -p 1", 1, "no permission.*root"),
        ("record -o new -e cpu-clock:k true", 1, "no permission"),
        ("record -o new -e sched:sched_switch true", 1, "root"),
        ("record -o new -m 1G true", 1, "perf_event_mlock_kb"),
        ("record -o /new true", 1, "cannot create '/new'"),
    ], AS_USER)


def test_no_module(guest):
    guest.unload()
    assert_refused(guest, [(arguments, 1, "not loaded.*insmod") for arguments in (
        "record touch ran", "arm touch ran", "stack 1", "prime /bin/sh")])
