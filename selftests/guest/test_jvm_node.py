# SPDX-License-Identifier: GPL-2.0
"""OpenJDK and node reach their roots with no flags, and perf maps name their functions."""

import os
import re
import shutil
import subprocess
from collections import Counter

import pytest
from guest import TOP
from recording import assert_share, need_samples
from test_stacks_stock import reaches_root

JAVA = "$TOP/.build/jdk17/bin/java {} -cp $TOP/.build/bin Phases {}"
PHASES = "recursion json garbage"
RECURSION = "main;outer;inner;recursion(;descend){41}(;fibonacci){1,18}"
# Every chain of known functions that the recursion can have
TREE = "(main(;outer(;inner(;recursion((;descend){0,41}|(;descend){41}(;fibonacci){1,18}))?)?)?)?"
KNOWN = "main|outer|inner|recursion|descend|fibonacci"


def node(flags, arguments):
    if not shutil.which("node"):
        pytest.skip("there is no node on the path")
    return f"{os.path.realpath(shutil.which('node'))} {flags} $TOP/selftests/jvm-node/phases.js {arguments}"


def is_generated(frame):
    return frame.file.startswith(("/tmp/perf-", "//anon")) or frame.symbol.startswith("Builtins_")


@pytest.mark.parametrize("runtime", ["java", "node"])
def test_every_thread_reaches_its_root_with_no_flags(guest, runtime):
    arguments = f"1500 {PHASES}"
    command = JAVA.format("", arguments) if runtime == "java" else node("", arguments)
    recording = guest.record(command, "-F 199")
    samples = recording.of()
    print(dict(recording.verdicts))
    assert_share(samples, lambda s: s.verdict in ("complete", "guessed") and reaches_root(s), 0.95)
    # The start-up is mostly native, and must not make up for the rest.
    generated = [s for s in samples if any(map(is_generated, s.user))]
    assert_share(generated, lambda s: s.verdict == "complete" and reaches_root(s), 0.95)
    # The recursion is 41 calls deep, and HotSpot inlines every other one.
    deep = [s for s in generated if sum(map(is_generated, s.user)) > 20]
    print(f"{len(deep)} of them are deep")
    assert len(deep) >= 10
    assert any(re.search("(VM|GC) Thread|CollectGarbage", s.comm + s.chain) for s in samples)


def known_chains(guest, command, function):
    """Count the chains of the workload's own functions, as `vunwind report` names them."""
    guest.run("rm -f /tmp/perf-*.map")
    recording = guest.record(command, "-F 199")
    name = guest.run(f"cp /tmp/perf-*.map {guest.share}; cd /tmp; ls perf-*.map").out.strip()
    pid = re.search(r"\d+", name)[0]
    folded = subprocess.run([TOP / "vunwind", "report", "-i", recording.path, "--folded",
                             "--no-inline", "--perf-map", f"{pid}={guest.share / name}"],
                            capture_output=True, text=True, check=True).stdout
    chains = Counter()
    for line in folded.splitlines():
        stack, count = line.rsplit(" ", 1)
        if "[truncated" not in stack:
            chains[";".join(re.findall(function, stack))] += int(count)
    del chains[""]
    return chains


def assert_in_order(chains):
    total = sum(chains.values())
    wrong = {chain: n for chain, n in chains.items() if not re.fullmatch(TREE, chain)}
    deepest = sum(n for chain, n in chains.items() if re.fullmatch(RECURSION, chain))
    print(f"{total - sum(wrong.values())} of {total} are in order, {deepest} have every function")
    assert sum(wrong.values()) <= total / 100, wrong
    need_samples(total, 50)
    assert deepest >= 50, chains


def test_javas_perf_map_names_methods_in_order(guest):
    # The map has only methods that are compiled, and have a frame of their own.
    flags = ("-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -Xcomp -XX:CompileCommand=quiet "
             "'-XX:CompileCommand=compileonly,Phases::*' '-XX:CompileCommand=dontinline,Phases::*'")
    assert_in_order(known_chains(guest, JAVA.format(flags, "2000 recursion"),
                                 rf" Phases\.({KNOWN})\("))


def test_nodes_perf_map_names_functions_in_order(guest):
    flags = "--perf-basic-prof --interpreted-frames-native-stack --no-turbo-inlining"
    assert_in_order(known_chains(guest, node(flags, "2000 recursion"),
                                 rf":\W?({KNOWN}) [^;]*phases\.js"))
