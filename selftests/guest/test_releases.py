# SPDX-License-Identifier: GPL-2.0
"""Each release's command and programs, with today's module.  selftests/releases has the rest."""

import re
import shlex

import pytest
from command import busy, is_plain, summary_of, until
from guest import BUILD
from recording import assert_share, is_complete, need_samples
from release import MODULE_INTERFACE, RELEASES

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=str)

TRACING = "/sys/kernel/tracing"
RUNNING = until('[ $(cut -d" " -f14 /proc/$target/stat) -gt 10 ]')
PLAIN = r"\bwork inner outer main \S+ \S+ _start"


def run(guest, release, script):
    """Only the release's command and programs are on the path, and they get today's library."""
    tree = shlex.quote(str(release.tree))
    return guest.run(f"PATH={tree}:{tree}/.build/bin:/usr/sbin:/usr/bin\n"
                     f"export LD_LIBRARY_PATH={shlex.quote(str(BUILD))}\n{script}")


def record(guest, release, arguments):
    return guest.fetch(result=run(guest, release, f"vunwind record {arguments}"))


def test_parameters_counters_and_the_tracepoint_are_there(guest, release):
    kept = release.kept()
    then, parameters = kept["interface"].decode(), kept["parameters"].decode().splitlines()
    assert all(word in then for word in ("parameters/max_share", "counters/taken", "u32 verdict"))
    guest.load(shlex.join(parameters))
    assert set(then.splitlines()) - set(guest.run(MODULE_INTERFACE).out.splitlines()) == set()
    values = guest.run("cd /sys/module/vunwind/parameters; grep -H '' * | sed 's/:/=/'").out
    assert set(parameters) - set(values.splitlines()) == set()


def test_record(guest, release):
    recording = record(guest, release, "--max-stack 24 --off-cpu -- sh -ec '"
                       "chains plain 0.4; chains deep 0.4 40; sleep 0.1'")
    assert summary_of(recording.result)["samples"] > 0
    samples = [s for s in busy(recording) if s.event == "cpu-clock"]
    assert_share([s for s in samples if "descend" not in s.chain], is_plain, 0.95)
    assert_share([s for s in samples if "descend" in s.chain],
                 lambda s: s.verdict == "truncated_depth" and len(s.user) == 24, 0.95)
    assert any(s.event == "offcpu-time" and is_complete(s) and s.kernel
               for s in recording.of("sleep"))


def test_record_of_python(guest, release):
    recording = record(guest, release, "-F 499 python3 -Sc 'def spin():\n"
                       "    for i in range(10**6): i * i\nspin()'")
    samples = [s for s in recording.samples if any("::spin:" in name for name, _ in s.logical)]
    assert_share(samples, lambda s: is_complete(s) and s.logical == [
        ("py::spin:<string>", 2), ("py::<module>:<string>", 3)], 0.9, at_least=5)


def test_stack_of_a_running_and_of_a_stopped_thread(guest, release):
    stacks = run(guest, release, f"chains plain 100 & target=$!\n{RUNNING}"
                 "vunwind stack $target; echo =; kill -STOP $target\n" +
                 until("grep -q stopped /proc/$target/status") + "vunwind stack $target").out
    running, stopped = stacks.split("=\n")
    for text in running, stopped:
        assert text.splitlines()[0].endswith(": complete")
        assert re.search(PLAIN, " ".join(re.findall(r"#\d+ +0x\w+ ([^+ ]+)", text)))


def test_doctor(guest, release):
    assert run(guest, release, "vunwind doctor").out.endswith("\nRecording works.\n")


def test_arm_fires_the_tracepoint(guest, release):
    guest.set(f"{TRACING}/events/vunwind/stack/enable", 1)
    result = run(guest, release, f": >{TRACING}/trace; vunwind arm -F 499 chains plain 0.3\n"
                 f"grep ' stack: ' {TRACING}/trace")
    summary = summary_of(result)
    verdicts = re.findall(r"event_id=\d+ ip=.* period=\d+ verdict=(\d+) frames=\d+", result.out)
    need_samples(summary["samples"], 30)
    assert verdicts.count("0") == summary["complete"] > summary["samples"] / 2


def test_a_table_that_the_release_supplies_is_walked(guest, release):
    """perf supplies none of its own, and without one no chain is complete."""
    guest.unload()
    guest.load("adopt_perf=1")

    def samples():
        run(guest, release, "perf record -qNBg --no-bpf-event -e cpu-clock -F 999 "
            "unmapped plain 0.4")
        return busy(guest.fetch())

    assert_share(samples(), lambda s: not is_complete(s), 1)
    run(guest, release, "vunwind prime $(command -v unmapped)")
    assert_share(samples(), is_plain, 0.95)


def test_its_programs_get_todays_library(guest, release):
    found = run(guest, release, "for name in client library-calls example-adopt example-watch; do\n"
                "LD_TRACE_LOADED_OBJECTS=1 $name; done").out
    assert re.findall(r"libvunwind\S* => (.*) \(", found) == [f"{BUILD}/libvunwind.so.0"] * 4


# Not "sizes", which expects the library and the module to know no member that is newer.
@pytest.mark.parametrize("mode", ["bad_events", "watcher", "unread_recorder"])
def test_library_calls(guest, release, mode):
    assert run(guest, release, f"library-calls {mode}; ls").out == ""


def test_a_user_of_the_device_and_of_processes(guest, release):
    assert run(guest, release, "client device").out == "ok\n"
    assert re.search(r" halt start_child process main \S+ \S+ _start ok$",
                     run(guest, release, "client process").out)


def test_a_user_of_the_recorder(guest, release):
    count = int(run(guest, release, "client recorder").out.split()[0])
    recording = guest.fetch()
    assert len(recording.samples) == count
    assert_share(busy(recording), lambda s: is_complete(s) and
                 s.chain.endswith(";main;recorder;start_child;work;burn"), 0.95, at_least=50)


def test_example_adopt(guest, release):
    chains = [line.split() for line in run(guest, release, "example-adopt").out.splitlines()]
    need_samples(len(chains), 45)
    # work, main, two in libc, _start; and no marker
    assert sum(len(chain) == 5 and chain[-1].startswith("0x") for chain in chains) >= 0.9 * len(chains)


def test_example_watch(guest, release):
    stacks = run(guest, release, f"chains plain 100 & target=$!\n{RUNNING}"
                 "example-watch $target >stacks & watcher=$!\n"
                 "vunwind arm -F 200 -t $target &\n" +
                 until("[ -s stacks ] || ! kill -0 $watcher") +
                 "kill $target; wait $watcher; cat stacks").out.splitlines()
    need_samples(len(stacks), 21)
    assert sum(bool(re.fullmatch(f"complete: .*{PLAIN}", s)) for s in stacks) >= 0.9 * len(stacks)


def test_example_jit(guest, release):
    samples = record(guest, release, "-F 1999 example-jit 6000").of("example-jit")
    assert_share([s for s in samples if s.user and s.user[0].symbol == "sink"],
                 lambda s: is_complete(s) and
                 re.fullmatch(r"libc;libc;work;run;([^;]+;){8}sink", s.chain), 0.95, at_least=20)


def test_example_interpreter(guest, release):
    guest.run("printf '%s\\n' ': square dup * ;' ': work 3 square drop ;' "
              "': main 900000000 times work ;' >p")
    recording = record(guest, release, "-- sh -c 'prlimit --cpu=1 example-interpreter p; true'")
    samples = [s for s in recording.of("example-interpr") if "run;repeat" in s.chain]
    assert_share(samples, lambda s: is_complete(s) and s.logical[-1:] == [("words::main:p", 3)], 0.95)
    assert {frame for s in samples for frame in s.logical} == {
        ("words::square:p", 1), ("words::work:p", 2), ("words::main:p", 3)}
