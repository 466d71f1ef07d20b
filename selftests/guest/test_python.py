# SPDX-License-Identifier: GPL-2.0
"""Logical frames, from CPython and the example interpreter to Debian's perf."""

import ast
import functools
import itertools
import os
import re
import subprocess

import pytest
from guest import CHECKOUT as TOP
from languages import guest_has
from machine import AS_USER, PARAMETERS
from recording import assert_share, is_complete

TREE, CHURN = TOP / "selftests/python/tree.py", TOP / "selftests/python/churn.py"
TASKS = TOP / "selftests/python/tasks.py"
DEBIAN = "/usr/bin/python3 -I -S"
VERSIONS = ["debian", *os.environ.get("PYTHONS", "3.8 3.9 3.10 3.12 3.13 3.13t 3.14 3.14t 3.15").split()]


def command_for(version):
    path = TOP / f".build/python/{version}/bin/python3"
    if version != "debian" and not path.exists():
        pytest.skip(f"Python {version} comes from conda-forge, and micromamba is missing")
    return DEBIAN if version == "debian" else f"{path} -I -S"


@functools.cache
def tracebacks(python):
    """Each stack that tree.py can have, by the interpreter's own account."""
    out = subprocess.check_output([*python.split(), "-B", TREE, "describe"], text=True)
    return {tuple((f"py::{name}:{file}", line or 0) for name, file, line in stack[callees:])
            for stack in ast.literal_eval(out) for callees in range(len(stack))}


def functions(sample):
    return [symbol.split(":")[2] for symbol, _ in sample.logical]


def between(sample, inner, outer):
    """The native frames that are between two functions."""
    names = [f.symbol.split(":")[2] if f.line is not None else None for f in sample.merged]
    return sample.merged[names.index(inner) + 1:names.index(outer)]


def runs_are_in_the_loop(sample):
    """Debian's python3 has no symbol for the cold part of the loop."""
    return all(callee.symbol.startswith(("_PyEval_EvalFrameDefault", "[unknown]"))
               for callee, caller in itertools.pairwise(sample.merged)
               if callee.line is None and caller.line is not None)


@pytest.mark.parametrize("version", guest_has(VERSIONS, "debian"))
def test_frames_match_the_interpreters_traceback(guest, version):
    python = command_for(version)
    known = tracebacks(python)
    recording = guest.record(f"{python} {TREE} 1.6")
    samples = recording.of("tree")
    if version == "3.9":
        # It leaves the callers out of its own list while an exception goes through "yield from".
        assert not any(is_complete(s) for s in samples if re.search("_gen_throw;_gen_throw;gen_send.*Default;", s.chain))
        samples = [s for s in samples if "_gen_throw;_gen_throw" not in s.chain]
    assert_share(samples, lambda s: s.verdict in ("complete", "guessed")
                 and tuple(s.logical) in known and runs_are_in_the_loop(s), 0.99, 200)

    assert not recording.script().stderr
    folded = subprocess.check_output([TOP / "vunwind", "report", "-i", recording.path, "--folded"],
                                     text=True, stderr=subprocess.DEVNULL)
    if version in ("3.8", "3.9", "3.10"):
        folded = re.sub(r";(?!py::)[^;\n]*(?=;)", "", folded)
    assert f";py::one_round:{TREE};{f'py::recurse:{TREE};' * 21}py::spin:{TREE};" in folded
    # Before 3.11, a name is not qualified.
    def spelt(name):
        return name.split(".")[-1] if version in ("3.8", "3.9", "3.10") else name

    assert {name for s in samples for name in functions(s)} >= set(map(spelt, {
        "Worker.run", "recurse", "numbers", "inner", *["catcher"] * (version != "3.9"), "Größe.__init__", "Größe.大小",
        "sort_in_python.<locals>.<lambda>", "sort_in_libc.<locals>.compare"}))
    compare = spelt("sort_in_libc.<locals>.compare")
    called_back = [s for s in samples if compare in functions(s)]
    assert_share(called_back, lambda s: re.search("libffi.*libc.so.*libffi", " ".join(
        f.file for f in between(s, compare, "sort_in_libc"))), 0.95, 5)


def assert_functions_name_themselves(samples, at_least):
    """A function's name, file and line each say which it is.  Its process goes through them once."""
    latest = {}
    named = [(s, symbol, line) for s in samples for symbol, line in s.logical if "::f_" in symbol]
    for sample, symbol, line in named:
        n = int(re.fullmatch(rf"py::f_{sample.pid}_(\d+):<{sample.pid} \1>", symbol)[1])
        assert line in (n + 1, n + 2) and n >= latest.get(sample.pid, 0)
        latest[sample.pid] = n
    assert len({symbol for _, symbol, _ in named}) >= at_least
    assert not any("[unknown]" in symbol for s in samples for symbol, _ in s.logical)


def test_names_outlast_their_addresses_and_processes_in_each_switched_file(guest):
    guest.run(f"vunwind record -F 499 --switch-output 400ms -- {DEBIAN} {CHURN} 6 25")
    files = [guest.fetch(name).samples for name in guest.run("ls perf.data.*").out.split()]
    assert sum(any(f"py::<module>:{CHURN}" in dict(s.logical) for s in f) for f in files) >= 2
    assert_functions_name_themselves([s for samples in files for s in samples], 75)


def test_names_outlast_lost_records(guest):
    """While the recorder is stopped, the first samples of many functions are lost."""
    guest.run(f"""cat >lossy.py <<'END'
import os, signal, sys, time
def run(n):
    end = time.thread_time() + float(sys.argv[1])
    while time.thread_time() < end: functions[n]()
functions = []
for n in range(8):
    exec(f"def f{{n}}(): sum(range(9999))\\nfunctions.append(f{{n}})")
for n in range(8):
    os.kill(os.getppid(), signal.SIGSTOP) if n == 1 else run(n)
os.kill(os.getppid(), signal.SIGCONT)
for n in range(8): run(n)
END""")
    recording = guest.record(f"{DEBIAN} lossy.py 0.15", "-F 999 -m 16")
    assert re.search(r"[1-9]\d* lost", recording.result.err)
    names = {name for s in recording.of() for name in functions(s)}
    assert names >= {f"f{n}" for n in range(8)} and "[unknown]" not in names


def test_names_reach_a_pipe_for_an_ordinary_user(guest):
    guest.set("/proc/sys/kernel/perf_event_paranoid", 2)
    stream = guest.share / "stream.data"
    guest.run(f"{AS_USER} vunwind record -F 499 -o - -- {DEBIAN} {CHURN} 1 30 | cat >{stream}")
    perf = subprocess.run("perf script -i - -F ip,sym".split(), input=stream.read_bytes(),
                          capture_output=True, check=True)
    assert not perf.stderr
    assert len(set(re.findall(rb"py::f_(\d+)_(\d+):<\1 \2>", perf.stdout))) >= 15


def test_a_later_recorder_gets_names_and_stock_perf_gets_none(guest):
    guest.set(f"{PARAMETERS}/adopt_perf", 1)
    guest.run(f"""
        {DEBIAN} {TREE} 1000 & target=$!
        until grep -q tree /proc/$target/comm; do sleep 0.1; done
        vunwind record -F 199 -o first.data -p $target -- sh -c "sleep 0.3
            perf record -q -N -B --no-bpf-event -e cpu-clock -F 199 -g -o stock.data -p $target -- \\
                vunwind record -F 199 -o later.data -p $target -- sleep 1"
        kill $target""")
    known = tracebacks(DEBIAN)
    for name in ("first.data", "later.data"):
        walked = list(filter(is_complete, guest.fetch(name).of()))
        assert_share(walked, lambda s: tuple(s.logical) in known, 0.9, 20)
    stock = guest.fetch("stock.data").of()
    assert_share(stock, is_complete, 0.9, 20)
    assert all(not s.logical and all(f.file != "[unknown]" for f in s.kernel + s.user)
               for s in stock)


def test_a_second_recorder_whose_samples_fall_into_walks_gets_names(guest):
    """The first has keys.  The second's event is the first's timer, which also ticks during a walk."""
    guest.run(f"""
        {DEBIAN} {TREE} 1000 & target=$!
        until grep -q tree /proc/$target/comm; do sleep 0.1; done
        vunwind record -F 499 -o first.data -p $target -- \\
            vunwind record -e timer:hrtimer_start -c 1 -o second.data -p $target -- sleep 1.5
        kill $target""")
    known = tracebacks(DEBIAN)
    for name in ("first.data", "second.data"):
        samples = guest.fetch(name).of()
        # A tick in the module's own work gets no walk, and a busy host makes that work long.
        walked = [s for s in samples if s.verdict != "truncated_nested"]
        assert len(walked) > len(samples) / 2
        assert_share(walked, lambda s: tuple(s.logical) in known, 0.95)


def test_deep_stacks_odd_names_and_waits(guest):
    guest.run(f"""cat >odd.py <<'END'
import sys, time
sys.setrecursionlimit(9000)
def burn():
    end = time.thread_time() + 0.3
    while time.thread_time() < end: sum(range(999))
def down(n): return down(n - 1) if n else burn()
def odd(): burn()
def nap(): time.sleep(0.2)
down(5000)
odd.__code__ = odd.__code__.replace(co_qualname="a\\nb\\0" + "x" * 5000, co_filename="\\udcff.py")
odd()
nap()
END""")
    recording = guest.record(f"{DEBIAN} odd.py", "-c 4000000 --off-cpu --max-stack 500")
    assert not recording.script().stderr
    burning = [s for s in recording.of() if functions(s)[:1] == ["burn"]]
    deep = [s for s in burning if functions(s).count("down") == 499]
    assert len(deep) >= 5 and all(len(s.logical) == 500 and s.user[-1].symbol == "_start"
                                  and s.verdict == "truncated_interpreter" for s in deep)
    odd = ("py::a\\x0ab\\x00" + "x" * 1020 + "...:\\xff.py", 7)
    assert sum(is_complete(s) and s.logical[1] == odd for s in burning) >= 5
    # A busy host can stop the guest between setting the timer and going to sleep.
    assert sum(s.period for s in recording.samples if s.event == "offcpu-time"
               and functions(s) == ["nap", "<module>"]) >= 0.1e9


@pytest.mark.parametrize("version", ["debian", "3.15"])
def test_threads_that_are_running_or_asleep_already(guest, version):
    out = guest.run(f"""cat >s.py <<'END'
import _thread, time
def sleeper(): open("asleep", "w"); time.sleep(1000)
def runner():
    while True: pass
_thread.start_new_thread(sleeper, ())
runner()
END
        {command_for(version)} s.py & target=$!
        until [ -e asleep ] && grep -q nanosleep /proc/$target/task/*/wchan; do sleep 0.1; done
        vunwind stack $target; vunwind record -F 49 --off-cpu -p $target -- true
        kill $target""").out
    assert re.findall(r": (\w+)\n", out) == ["complete"] * 2
    assert [re.findall(r"^ +py (.*)", thread, re.M) for thread in out.split("\n\n")] == [
        ["runner (/run/work/s.py:4)", "<module> (/run/work/s.py:6)"], ["sleeper (/run/work/s.py:2)"]]
    assert re.search(r"_PyEval_EvalFrameDefault.*\n( +at .*\n)? +py sleeper", out)
    assert any(is_complete(s) and s.logical == [("py::sleeper:/run/work/s.py", 2)]
               for s in guest.fetch().samples)


def test_an_unknown_version_gets_native_frames_and_one_notice(guest):
    recording = guest.record("python-future")
    assert recording.result.err.count("Python 3.99.1 gets native frames only") == 1
    samples = [s for s in recording.samples if "_PyEval_EvalFrameDefault" in s.chain]
    assert_share(samples, lambda s: is_complete(s) and not s.logical, 0.99)


def test_the_example_interpreter(guest):
    guest.run("""printf '%s\\n' ': square dup * ;' ': twice square' 'square ;' \\
        ': work 3 twice drop ;' ': batch 1000 times work ;' ': main 900000000 times batch ;' >p""")
    recording = guest.record("prlimit --cpu=1 example-interpreter p", "-F 1999", check=False)

    def merged(sample):
        return ";".join(f.name if f.line is None else f"{f.symbol.split(':')[2]}:{f.line}"
                        for f in reversed(sample.merged))

    # A run() that is being entered or left has no words yet, or no more.
    shape = re.compile(r"_start;libc;libc;main;main:6;run;repeat;batch:5;run"
                       r"(;repeat(;(work:4;(twice:[23];(square:1;)?)?)?run(;\w+)?)?)?")
    samples = [s for s in recording.of("example-interpr") if "repeat;run;repeat" in s.chain]
    assert_share(samples, lambda s: is_complete(s) and shape.fullmatch(merged(s)), 1)
    assert {line for s in samples for line in s.logical} == {
        (f"words::{name}:p", line) for name, line in (
            ("square", 1), ("twice", 2), ("twice", 3), ("work", 4), ("batch", 5), ("main", 6))}


@pytest.mark.parametrize("version", guest_has(VERSIONS, "debian"))
def test_a_task_has_those_that_await_it_and_a_thread_its_name(guest, version):
    samples = guest.record(f"{command_for(version)} {TASKS} 0.6").of()
    chains = [[(symbol.split(":")[2].split(".")[-1], line) for symbol, line in reversed(s.logical)
               if symbol.endswith(("tasks.py", "[internal]")) and "/asyncio/" not in symbol]
              for s in samples if functions(s)[:1] == ["burn"] and is_complete(s)]
    ways = ["directly", "gathered", "gathered directly", "waited", "limited", "shielded"]
    ways += ["grouped"] * (version not in ("3.8", "3.9", "3.10"))
    assert {" ".join(name for name, _ in chain) for chain in chains} == {
        *(f"[thread größe 大] main {way} leaf burn" for way in ways),
        "[thread größe 大] leaf burn", "[thread renamed] run burn"}
    source = TASKS.read_text().splitlines()
    assert all(re.search("await|async with", source[line - 1])
               for chain in chains if len(chain) > 3 for _, line in chain[1:-2])
    assert len(chains) >= 0.99 * sum(functions(s)[:1] == ["burn"] for s in samples)


@pytest.mark.native
def test_a_function_appears_once_with_the_interpreters_own_perf_map(guest):
    recording = guest.record(f"{command_for('3.13')} -X perf {TREE} 0.5")
    assert any("[unknown]" in s.chain or "py::" in s.chain for s in recording.of("tree"))
    folded = subprocess.check_output([TOP / "vunwind", "report", "-i", recording.path, "--folded"], text=True)
    depths = {line.count("py::recurse:") for line in folded.splitlines() if "py::spin:" in line}
    assert max(depths) == 21
    assert not re.search(r"py::one_round:.*py::one_round:", folded)
