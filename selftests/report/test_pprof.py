# SPDX-License-Identifier: GPL-2.0
"""--pprof as go tool pprof reads it, and the unit that uploads it."""

import gzip
import os
import random
import re
import shlex
import subprocess
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from perfdata import BASE, KERNEL, PID, USER, Recording, marker
from reporting import HERE, MARK, VUNWIND

UNIT = HERE.parents[1] / "userspace/systemd/vunwind-upload.service"


def pprof(*arguments):
    """It must not complain."""
    result = subprocess.run(["go", "tool", "pprof", *arguments], capture_output=True, text=True,
                            check=True, env={**os.environ, "GOCACHE": str(Path("go").resolve())})
    assert result.stderr == ""
    return result.stdout


def top(*arguments):
    """The total, and (flat, cumulative) by function."""
    text = pprof("-top", "-nodefraction=0", *arguments)
    rows = re.findall(r"(?m)^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*?)(?: \((?:partial-)?inline\))?$",
                      text)
    return (int(re.search(r"of (\d+)\w* total", text)[1]),
            {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows})


def top_of(stacks):
    flat, cumulative = Counter(), Counter()
    for stack, count in stacks.items():
        _, *frames = MARK.sub("", stack).split(";")
        flat[frames[-1]] += count
        cumulative.update(dict.fromkeys(frames, count))
    return sum(stacks.values()), {name: (flat[name], n) for name, n in cumulative.items()}


def test_pprof_has_the_same_totals(recording, subject, fold):
    rng, calls = random.Random(1), [BASE + address for address in subject.returns()]
    for _ in range(5000):
        recording.sample(*rng.choices(calls, k=rng.randint(1, 30)),
                         *rng.choice([[], marker(1), marker(2)]), period=rng.randint(1, 10**6))
    counted = top_of(fold(recording, "--pprof", "p.gz").stacks)
    assert counted[0] == 5000 and "inlined_inner" in counted[1]
    assert len(gzip.decompress(Path("p.gz").read_bytes())) > 2 * 65536
    assert top("-sample_index=samples", "p.gz") == counted
    assert top("-unit=ns", "p.gz") == top_of(fold(recording, "--weight").stacks)
    assert top("-sample_index=samples", "-tagfocus=verdict=guessed", "p.gz")[1] == top_of(
        fold(recording, "--verdict", "guessed").stacks)[1]


def test_mappings_lines_and_labels(recording, subject, fold):
    call = min(address for address in subject.returns() if address > subject.symbols["middle"])
    word = 0xFE << 56 | 1 << 24
    recording.ksymbol(word, 1 << 24, "py::f:/a.py\0f\0/a.py")
    recording.comm(b"<\"\n\xff", tid=PID + 1)
    recording.sample(subject.at("leaf"), BASE + call, KERNEL, word | 7, USER, *marker(1),
                     tid=PID + 1, period=5)
    fold(recording, "--pprof", "p.gz")
    raw = pprof("-raw", "p.gz")
    source = (HERE / "subject.c").read_text().split("\n")
    assert re.search(rf"{subject.path} {subject.build_id} \[FN\]\[FL\]\[LN\]\[IN\]", raw)
    assert "samples/count cpu/nanoseconds[dflt]" in raw and re.search(r" 1 +5: \d \d \d \n", raw)
    for label in ('comm:[<"\\x0a\\xff]', "event:[cpu-clock]", "verdict:[guessed]", f"pid:[{PID}]",
                  f"tid:[{PID + 1}]"):
        assert label in raw
    inlined = re.search(rf"{call - 1:#x} M=\d+ (.*\n.*\n.*)", raw)[1]
    assert [(name, source[int(line) - 1].strip()) for name, line in re.findall(
        r"(\w+) \S+/subject.c:(\d+)", inlined)] == [
            ("inlined_inner", "leaf(turns);"), ("inlined_outer", "inlined_inner(turns);"),
            ("middle", "inlined_outer(turns);")]
    assert re.search(r" /a\.py:7(:0)? ", raw)


def test_files_merge_though_an_event_has_no_samples_in_one(subject, fold):
    for name, events in ("a.gz", [0]), ("b.gz", [0, 1, 1]):
        made = Recording(["cpu-clock", "page-faults", "dummy:u"])
        made.load(subject)
        for event in events:
            made.sample(subject.at("leaf"), event=event, period=10 + event)
        fold(made, "--pprof", name)
    assert "samples/count cpu/nanoseconds[dflt] page-faults/count\n" in pprof("-raw", "a.gz")
    assert top("-unit=ns", "a.gz", "b.gz") == (20, {"leaf": (20, 20)})
    assert top("-sample_index=page-faults", "a.gz", "b.gz") == (22, {"leaf": (22, 22)})


class Store(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.answer)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def store():
    with HTTPServer(("127.0.0.1", 0), Store) as server:
        server.posts, server.answer = [], 200
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def run_unit(**settings):
    """Do what systemd would with the unit's commands.  Return whether it has succeeded."""
    text = UNIT.read_text().replace("\\\n", " ").replace("/usr/bin/vunwind", str(VUNWIND))
    defaults = dict(pair.split("=") for pair in re.search("(?m)^Environment=(.*)", text)[1].split())
    env = {"PATH": os.environ["PATH"], **defaults, **settings}
    return all(subprocess.run(
        [re.sub(r"\$(\$)|%(%)|\$\{(\w+)\}", lambda m: m[1] or m[2] or env[m[3]], word)
         for word in shlex.split(command)], env=env, cwd="spool", check=False).returncode == 0
               for command in re.findall("(?m)^ExecStart=(.*)", text))


def test_the_unit_removes_only_what_the_store_has_taken(recording, subject, store):
    def spool():
        return sorted(os.listdir("spool"))

    recording.sample(subject.at("leaf"))
    now, good = int(time.time()), recording.file()
    os.mkdir("spool")
    for name, data, age in [("perf.data", good, 0), ("perf.data.old", good, 20),
                            ("perf.data.2030010100000000", good, 10),
                            ("perf.data.2030010100010000", good[:-99], 5),
                            ("perf.data.2020010100000000", good, 2 * 86400)]:
        Path("spool", name).write_bytes(data)
        os.utime(Path("spool", name), (now - age, now - age))
    rest = ["perf.data", "perf.data.2030010100010000.failed"]
    waiting = [f"{now - age}.000000000.pb.gz" for age in (20, 10)] + rest
    url = f"http://127.0.0.1:{store.server_port}/ingest?format=pprof&name=web{{host=a}}"

    assert run_unit() and spool() == waiting and not store.posts
    store.answer = 503
    assert not run_unit(VUNWIND_URL=url) and spool() == waiting
    store.posts, store.answer = [], 200
    assert run_unit(VUNWIND_URL=url) and spool() == rest
    assert [path for path, _ in store.posts] == [
        f"/ingest?format=pprof&name=web{{host=a}}&from={now - age - 60}&until={now - age}"
        for age in (20, 10)]
    Path("posted").write_bytes(store.posts[0][1])
    assert top("-sample_index=samples", "posted") == (1, {"leaf": (1, 1)})
