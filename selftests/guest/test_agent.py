# SPDX-License-Identifier: GPL-2.0
"""The signal source: a program notices nothing of the agent, and is sampled all the same."""

import re

import pytest
from command import summary_of, until
from native import need_root
from recording import assert_share, is_complete, need_samples
from shapes import MAIN, assert_known_chains

# How each kind of clock is come by: (what runs the recorder, its options)
CLOCKS = {"all": ("", ""), "user": ("", "-e cpu-clock:u"), "timer": ("hazard-processes without_perf", "")}
COPIED = "it and what it starts are sampled by copies"


@pytest.fixture(params=CLOCKS)
def record(guest, request):
    prefix, options = CLOCKS[request.param]

    def run(command, rate=4000, more=""):
        return guest.record(command, f"--source signal -F {rate} {options} {more}", prefix)
    run.has_events = request.param != "timer"
    return run


def in_compute(recording, comm=None):
    return [s for s in recording.of(comm) if re.search("compute(;burn)?$", s.chain)]


def assert_agent_walked(samples, at_least=10):
    """No copy could have got past that frame."""
    assert_share(samples, lambda s: is_complete(s) and ";beyond_copies;" in s.chain, 0.95, at_least)


@pytest.mark.parametrize("case", [
    "state registers", "state signals", "state rseq", "syscalls waits", "syscalls restart"])
def test_unharmed_at_4_khz(record, case):
    # A handler that ends a wait with a mask of its own runs with the agent's signal blocked.
    verdicts = ["complete", "guessed", *["truncated_moved"] * (case == "syscalls waits")]
    assert_share(record(f"check-{case}").of(), lambda s: s.verdict in verdicts, 0.95, 1)


@pytest.mark.parametrize("case", ["signals masks", "signals masked_handler", "signals own_handlers",
                                  "processes descriptors"])
def test_still_sampled_by_the_agent(record, case):
    recording = record(f"hazard-{case}")
    assert_agent_walked(in_compute(recording))
    assert "warning" not in recording.result.err


@pytest.mark.parametrize("case", [
    "signals waited_for", "signals default_actions", "signals interrupted", "signals restored_mask",
    "signals handled_and_blocked", "signals exec_with_tick", "signals exec_on_small_stack",
    "processes first_stack", "processes new_threads", "processes many_mappings"])
def test_the_program_sees_what_it_would_have(record, case):
    record(f"hazard-{case}")


def in_agent_amid(samples, is_working, at_least):
    """Those in the agent's code, between the first and the last that are in the program's work"""
    times = [s.time for s in samples if is_working(s)]
    need_samples(len(times), at_least)
    first, last = min(times), max(times)
    return [s for s in samples if first < s.time < last and s.user and "libvunwind-agent" in s.user[0].file]


def test_no_copy_shows_a_walk_however_long_it_takes(guest):
    """Only a copy can be too short."""
    samples = guest.record("hazard-processes many_mappings", "--source signal -F 10000").of()
    own = in_agent_amid(samples, lambda s: s.user and re.search(r"/perf-\d+\.map|//anon", s.user[0].file), 10)
    assert not [s.chain for s in own if s.verdict == "truncated_short_copy"]


@pytest.mark.parametrize("clock", ["all", "user"])
def test_the_agent_does_not_sample_its_own_handler(guest, clock):
    samples = guest.record("chains plain 1", f"--source signal -F 20000 {CLOCKS[clock][1]}").of()
    own = in_agent_amid(samples, lambda s: s.chain.endswith("work;burn"), 1000)
    assert not [f"{s.verdict}: {s.user[0].symbol}" for s in own]


@pytest.mark.parametrize("case", ["small_stacks", "small_signal_stack"])
def test_a_stack_with_no_room_for_a_signal(record, case):
    samples = [s for s in record(f"hazard-signals {case}").of() if "fiber_main" in s.chain]
    assert_share(samples, is_complete, 0.95, 5)


def test_every_way_to_start_a_program_with_a_cleared_environment(record):
    recording = record("hazard-processes children")
    for way in ("execve execl execle execlp execvp vfork fexecve execveat spawn spawnp system "
                "popen preload").split():
        assert_agent_walked(in_compute(recording, way), 4)
    assert "warning" not in recording.result.err


def test_the_commands_environment_is_as_it_was(guest):
    plain, recorded = (guest.run(f"LD_PRELOAD=libm.so.6 {prefix} env").out
                       for prefix in ("", "vunwind record --source signal --"))
    assert recorded == plain


@pytest.mark.parametrize("case, why", [
    ("hazard-processes filtered", "filters its system calls"),
    ("hazard-processes filtered_clone", "filters its system calls"),
    ("hazard-processes faults", "handles page faults"),
    ("hazard-processes traced", "traces or is traced"),
    ("hazard-signals raw_action", "takes the agent's signal")])
def test_the_agent_leaves_before_it_could_do_harm(record, case, why):
    recording = record(case)
    assert re.search(f"{why}.*: {COPIED if record.has_events else 'it and what it starts are not sampled'}",
                     recording.result.err)
    if record.has_events:
        assert_share([s for s in recording.of() if s.user and s.user[0].symbol == "burn"],
                     is_complete, 0.99)


def test_strict_seccomp(guest):
    recording = guest.record("check-syscalls seccomp", "--source signal -F 4000")
    assert "filters its system calls" in recording.result.err
    assert_share(recording.of(), is_complete, 0.99, 500)


def test_copies_take_over_from_an_agent_that_cannot_be_heard(guest):
    recording = guest.record("hazard-signals raw_mask", "--source signal -F 999")
    assert_share([s for s in in_compute(recording) if ";raw_mask;compute" in s.chain], is_complete, 1)
    assert_agent_walked([s for s in in_compute(recording) if "beyond_copies" in s.chain])
    # Its own samples of that time came too late for their stacks, and say so.
    assert recording.verdicts["truncated_moved"] + summary_of(recording.result)["lost"] <= 20
    assert sum(s.period for s in recording.samples) <= 0.5e9


def test_a_recorder_that_is_held_up_takes_no_agent_for_silent(guest):
    """It sorts at each step of a batch, and there it now loses its CPU for 40 ticks."""
    guest.run("""cat >slow.c <<'END'
        #define _GNU_SOURCE
        #include <stdlib.h>
        #include <unistd.h>
        void qsort(void *base, size_t nr, size_t size, int (*compare)(const void *, const void *))
        {
            usleep(10000);
            qsort_r(base, nr, size, (void *)compare, NULL);
        }\nEND
        gcc -shared -fPIC -o slow.so slow.c""")
    recording = guest.record("hazard-processes deep", "--source signal -F 4000", "LD_PRELOAD=$PWD/slow.so")
    assert_agent_walked(in_compute(recording), 100)
    assert "blocked the agent's signal" not in recording.result.err


@pytest.mark.parametrize("program, why", [
    ("chains-static", "is statically linked"), ("kinds-musl", "does not use this system's C library"),
    ("chains-32", "is not a 64-bit program"), ("chains-asan", "uses a sanitizer")])
def test_a_program_that_cannot_be_entered_is_named_and_copied(guest, program, why):
    command = f"{program} plain 0.3"
    recording = guest.record(f"sh -c '{command}; {command}'", "--source signal")
    assert len(re.findall(f"'[^']*{program}' {why}.*{COPIED}", recording.result.err)) == 1
    verdicts = ["truncated_compat"] if program == "chains-32" else ["complete", "guessed"]
    assert_share(recording.of(program), lambda s: s.verdict in verdicts, 0.95)
    refusal = guest.run(f"vunwind record --source signal -- {command}", check=False)
    assert refusal.status == 1 and re.fullmatch(f"vunwind: .*{why}.*copy\n", refusal.err)


def test_a_setuid_program_runs_as_it_would(guest):
    need_root()
    guest.run("cp /usr/bin/env /usr/bin/id .; chown 1000 env id; chmod u+s env id")
    line = "sh -c './id -u; ./env'"
    result = guest.run(f"vunwind record --source signal -- {line}")
    assert result.out == guest.run(line).out
    assert "'./id' gains privileges when it starts" in result.err


@pytest.mark.parametrize("shape", ["plain", "threads", "children", "plugin"])
def test_cpu_timers_where_events_are_denied(guest, shape):
    recording = guest.record(f"chains {shape} 2", "--source signal", CLOCKS["timer"][0])
    assert_known_chains(recording.of(), shape, 50)
    assert {s.comm for s in recording.samples} == {"chains"}
    assert recording.script().stderr == ""


@pytest.mark.parametrize("kind", ["cgo", "pure"])
def test_go_which_has_its_own_use_for_the_signal(guest, kind):
    """One that is pure is static, and so is copied."""
    recording = guest.record(f"sh -c 'gopher-debian-{kind} 1 {'out back' if kind == 'cgo' else 'calls'}'",
                             "--source signal")
    assert_share(recording.of(), lambda s: s.verdict in ("complete", "guessed"), 0.9)


def test_a_timers_samples_weigh_the_time_that_was_used(guest):
    recording = guest.record("hazard-processes deep", "--source signal", CLOCKS["timer"][0])
    assert sum(s.period for s in in_compute(recording)) == pytest.approx(0.3e9, rel=0.15)


def test_kernel_frames_are_in_the_agents_chains(guest):
    need_root()
    samples = guest.record("dd if=/dev/urandom of=/dev/null bs=64K count=2000", "--source signal").of()
    assert_share([s for s in samples if any(f.symbol == "vfs_read" for f in s.kernel)],
                 lambda s: is_complete(s) and s.user[0].name == "libc" and len(s.user) > 3, 0.99, 30)


def test_a_long_system_call_is_counted_once(guest):
    need_root()
    recording = guest.record("sh -c 'dd if=/dev/urandom of=/dev/null bs=32M count=4; times'",
                             "--source signal")
    used = sum(map(float, re.findall(r"m([\d.]+)s", recording.result.out)))
    assert sum(s.period for s in recording.samples) / 1e9 <= 1.15 * used + 0.03
    assert_share(recording.of("dd"), is_complete, 0.95, 30)
    assert summary_of(recording.result)["lost"] == 0


@pytest.mark.parametrize("how", ["KILL", "STOP"])
def test_the_program_outlives_its_recorder(guest, how):
    """A recorder that is stopped lets the rings and the lanes fill."""
    result = guest.run(f"""
        vunwind record --source signal -F 4000 -m 8 -- sh -c 'hazard-processes outlive; echo $? >status' &
        recorder=$!
        {until("[ -e ready ]")}
        kill -{how} $recorder; sleep 1; touch stop
        {until("[ -s status ]")}
        kill -CONT $recorder 2>/dev/null || true; wait; cat status""")
    assert result.out == "0\n"
    if how == "STOP":
        assert summary_of(result)["lost"] > 100 and "the recorder fell behind" in result.err


def test_a_stray_write_to_the_shared_memory_spoils_no_recording(guest):
    recording = guest.record("hazard-processes scribble", "--source signal -F 4000")
    assert "a program wrote to the agent's memory" in recording.result.err
    assert recording.records and guest.run("vunwind report --folded").out


def test_an_ordinary_user_and_a_prefix_that_the_loader_cannot_be_told(guest):
    need_root()
    guest.run("mkdir -p 'a b:c/bin' 'a b:c/lib/vunwind'; cp $TOP/vunwind 'a b:c/bin'\n"
              "cp $TOP/.build/libvunwind-agent.so 'a b:c/lib/vunwind'\n"
              "cp $TOP/.build/bin/hazard-processes $TOP/.build/bin/chains .")
    result = guest.run("setpriv --reuid 1000 --regid 1000 --clear-groups 'a b:c/bin/vunwind' record "
                       "--source signal -- sh -c './hazard-processes deep; ./chains plain 0.3'")
    recording = guest.fetch()
    assert result.err.count("\n") == 1
    assert_agent_walked(in_compute(recording))
    assert_share(recording.of("chains"), lambda s: is_complete(s) and s.chain.startswith(MAIN), 0.9, 10)


def test_a_table_reaches_the_agent(guest):
    """A sample has the program's whole stack only if the agent had the table."""
    guest.run("echo 'int main(void) { char a[100000]; for (volatile long i = 0; i < 4e8; i++) a[i % 2] = 0;"
              "asm(\"\" :: \"r\"(a) : \"memory\"); }' >big.c\n"
              "gcc -O2 -g -fno-asynchronous-unwind-tables -o big big.c")
    samples = [s for s in guest.record("./big", "--source signal").of() if s.chain.endswith("main")]
    assert_share(samples, lambda s: is_complete(s) and s.chain == MAIN, 0.99, 30)
