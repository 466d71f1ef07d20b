# SPDX-License-Identifier: GPL-2.0
"""Read a perf.data file back, with Debian's perf and with a strict parser of its framing."""

import re
import struct
import subprocess
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property

from guest import IS_ARM64, KERNELS, symbol_root

# This machine's may be older than the arm64 guest's, and could not read its files.
PERF = KERNELS / "newest/perf" if IS_ARM64 else "perf"
FRAME = re.compile(r"\s+([0-9a-f]+) (.*) \((.*?)(?:\+0x([0-9a-f]+))?\)$")
# Its file is its name again, which may have brackets.
LOGICAL_FRAME = re.compile(r"\s+(fe[0-9a-f]{14}) (.*) \(\2(?:\+0x[0-9a-f]+)?\)$")
HEADER = re.compile(r"(.*?) +(-?\d+)/(-?\d+) +(\d+\.\d+): +(?:(\d+) +)?(\S+):\s*$")
RECORD_LOST, RECORD_SAMPLE = 2, 9
# Such samples have no user stack to find.
STACKLESS = ("truncated_exec", "truncated_exit")
# The share of samples that may find their process's mappings locked
MAX_BUSY = 0.05
THIN = 2
# Each (count, need) of the present test that had less than THIN times the samples that it needed
thin_margins = []


@dataclass
class Frame:
    address: int
    symbol: str
    file: str

    @property
    def name(self):
        """The symbol; or for system libraries, whose symbols depend on what is installed,
        the library."""
        # The agent stands in front of some of the C library.
        match = re.search(r"(?:^\[|/|/perf-)(libc|ld|libstdc\+\+|vdso)[-.\]]",
                          self.file.replace("libvunwind-agent", "libc"))
        return match[1] if match else self.symbol

    @property
    def line(self):
        """For a logical frame; else None."""
        return self.address & 0xffffff if self.address >> 56 == 0xfe else None


@dataclass
class Sample:
    comm: str
    pid: int
    tid: int
    time: float
    period: int
    event: str
    kernel: list
    user: list
    verdict: str
    # The user frames together with the logical ones
    merged: list

    @property
    def logical(self):
        return [(frame.symbol, frame.line) for frame in self.merged if frame.line is not None]

    @property
    def chain(self):
        """The user frames, root first."""
        return ";".join(frame.name for frame in reversed(self.user))


@cache
def frame_fields():
    """Debian 12's perf gives a user frame's offset in its file as the ip.  Debian 13's has a
    field for that."""
    old = subprocess.check_output([PERF, "--version"], text=True).startswith("perf version 6.1.")
    return "ip,sym,dso" if old else "ip,sym,dso,dsoff"


def parse_frame(line):
    if logical := LOGICAL_FRAME.match(line):
        return Frame(int(logical[1], 16), logical[2], logical[2])
    ip, symbol, file, offset = FRAME.match(line).groups()
    if IS_ARM64:
        # That perf shows C++'s parameters.
        symbol = re.sub(r"\(.*\)$", "", symbol)
    return Frame(int(offset if offset and not int(ip, 16) >> 63 else ip, 16), symbol, file)


@cache
def markers_in(kallsyms):
    """By address.  perf 6.1 cannot tell modules apart where a later kernel packs their code."""
    found = re.findall(r"(?m)^(\w+) t (vunwind_(?:guessed|truncated_\w+))\t", kallsyms.read_text())
    return {int(address, 16) + 1: name for address, name in found}


def parse_sample(text, markers={}):
    header, *lines = text.splitlines()
    comm, pid, tid, time, period, event = HEADER.match(header).groups()
    frames = [parse_frame(line) for line in lines]
    verdict = "complete"
    if frames and frames[-1].symbol == "[unknown]":
        frames[-1].symbol = markers.get(frames[-1].address, "[unknown]")
    if frames and frames[-1].symbol.startswith(("vunwind_guessed", "vunwind_truncated_")):
        verdict = frames.pop().symbol.removeprefix("vunwind_")
    return Sample(comm.strip(), int(pid), int(tid), float(time), int(period or 0), event,
                  [f for f in frames if f.address >> 63 and f.line is None],
                  [f for f in frames if not f.address >> 63], verdict,
                  [f for f in frames if not f.address >> 63 or f.line is not None])


class Recording:
    """A file that was copied out of the guest.  `result` is that of the recorder."""

    def __init__(self, path, kallsyms, result=None):
        self.path, self.kallsyms, self.result = path, kallsyms, result

    @cached_property
    def records(self):
        """(type, misc, body) of each record.  They must fill the data section exactly."""
        data = self.path.read_bytes()
        assert data[:8] == b"PERFILE2"
        offset, size = struct.unpack_from("<QQ", data, 40)
        records, end = [], offset + size
        while offset < end:
            kind, misc, length = struct.unpack_from("<IHH", data, offset)
            assert length >= 8 and (kind != RECORD_SAMPLE or length % 8 == 0)
            assert 0 < kind < 32 or 64 <= kind < 96
            records.append((kind, misc, data[offset + 8:offset + length]))
            offset += length
        assert offset == end <= len(data)
        return records

    @property
    def symfs(self):
        """The options that lead a reader on this machine to the guest's files"""
        return ["--symfs", symbol_root(self.path.parent)] if IS_ARM64 else []

    def script(self):
        """Run perf outside the guest, where it is fast.  It sees the same files."""
        return subprocess.run(
            [PERF, "--buildid-dir", self.path.parent / "build-ids", "script", "--force",
             "-i", self.path, "--kallsyms", self.kallsyms, "--max-stack", "9000", "--no-inline",
             *self.symfs, "--ns", "-F", f"comm,pid,tid,time,period,event,{frame_fields()}"],
            capture_output=True, text=True, errors="replace", check=True)

    @cached_property
    def samples(self):
        samples = [parse_sample(s, markers_in(self.kallsyms))
                   for s in self.script().stdout.split("\n\n") if s.strip()]
        assert len(samples) == sum(kind == RECORD_SAMPLE for kind, _, _ in self.records)
        return samples

    def of(self, comm=None):
        """The samples of one command, or of all, but for those inside exec and exit."""
        return [s for s in self.samples if comm in (None, s.comm) and s.verdict not in STACKLESS]

    @property
    def verdicts(self):
        return Counter(s.verdict for s in self.samples)


class TooFewSamples(Exception):
    """A busy host has starved a recording.  Nothing else earns a test a second try."""


def need_samples(count, at_least):
    """`count` is of samples, right or wrong.  What they show is for an assertion to judge."""
    if count < THIN * at_least:
        thin_margins.append((count, at_least))
    if count < at_least:
        raise TooFewSamples(f"{count} samples, of {at_least} that are needed")


def is_share(right, total, share, at_least):
    """Too few samples are no excuse if they would fall short even with the missing ones right."""
    missing = max(at_least - total, 0)
    return right + missing >= share * (total + missing)


def but_for_busy(samples, verdict_of=lambda s: s.verdict, at_least=0):
    """A walk never waits for whoever holds the mappings' lock, and a busy host can stop that
    one's whole CPU.  Leaves such samples out, if they are few."""
    walked = [s for s in samples if not verdict_of(s).endswith("truncated_busy")]
    busy = len(samples) - len(walked)
    assert busy <= MAX_BUSY * max(len(samples), at_least), f"{busy} of {len(samples)} are busy"
    return walked


def assert_share(samples, is_right, share, at_least=100):
    """Of at least `at_least` samples, `share` must be right.  Shows the others if not.
    Busy ones are counted apart, unless all must be right."""
    if share < 1:
        samples = but_for_busy(samples, at_least=at_least)
    wrong = Counter(f"{s.verdict}: {s.chain[:150]}...{s.chain[150:][-150:]}"
                    for s in samples if not is_right(s))
    right = len(samples) - sum(wrong.values())
    print(f"{right} of {len(samples)} samples are right")
    assert is_share(right, len(samples), share, at_least), "\n".join(
        f"{n} {c}" for c, n in wrong.most_common(12))
    need_samples(len(samples), at_least)


def is_complete(sample):
    return sample.verdict == "complete"


def assert_walked(counts, share=0.95, at_least=100):
    """By the module's counters, the image ran to its own end for `share` of the samples."""
    samples = counts["delivered"] - sum(counts[name] for name in (*STACKLESS, "untouched"))
    walked = counts["complete"] + counts["guessed"] + sum(
        counts[f"truncated_{reason}"] for reason in (
            "no_info", "bad_info", "bad_stack", "bad_address", "lost_register", "unsafe_memory",
            "depth", "steps", "loop", "interpreter"))
    print(f"{walked} of {samples} samples were walked: {dict(counts)}")
    assert is_share(walked, samples, share, at_least), counts
    need_samples(samples, at_least)


def assert_counted(counts, name, more_than):
    """One of the module's counters has moved that far, given as many samples."""
    need_samples(counts["taken"], more_than + 1)
    assert counts[name] > more_than, counts
