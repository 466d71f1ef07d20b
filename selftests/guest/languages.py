# SPDX-License-Identifier: GPL-2.0
"""Compare the logical frames of a recording with the runtime's own backtraces.

Each selftests/languages/tree.* spends nearly all its time in spin(), by many ways.  Given a
number of seconds, it runs.  Given "describe", it prints the backtrace of each call of spin().
"""

import functools
import itertools
import re
import subprocess
from collections import Counter

import pytest
from guest import TOP
from native import Native
from recording import assert_share, is_share, need_samples

LANGUAGES = TOP / "selftests/languages"


def need(name):
    """One of the runtimes that come from conda-forge"""
    if not (TOP / ".build" / name).exists():
        pytest.skip(f"{name} needs micromamba")
    return f"$TOP/.build/{name}"


def guest_has(values, *wanted):
    """Parameters, of which only `wanted` run in a guest"""
    return [pytest.param(*value if isinstance(value, tuple) else [value],
                         marks=[] if value in wanted else pytest.mark.native) for value in values]


def logical_frames(sample):
    """(LANGUAGE::NAME:FILE, line), innermost first"""
    return tuple(sample.logical)


def parse_backtraces(language, text):
    return {tuple((f"{language}::{name}:{file}", int(line))
                  for name, file, line in (frame.split("|") for frame in stack.split(";")))
            for stack in text.splitlines() if "|" in stack}


@functools.cache
def backtraces(language, command):
    return parse_backtraces(language, subprocess.check_output(
        f"{command} describe", shell=True, text=True, env={"TOP": TOP, "PATH": "/usr/bin:/bin"}))


def is_spin(frame):
    return re.search(r"\bspin:", frame[0])


def is_unlisted(frame):
    return re.search(r":[\[<]internal", frame[0])


def once_for_each_stay(samples):
    """A page fault can take a busy host 20 ms.  From its 17th tick the signal source has only copies,
    which have no logical frames.  Those of one stay in the kernel count as one."""
    last, kept = {}, []
    for sample in samples:
        stay = sample.user if sample.kernel and not sample.logical else None
        if not stay or stay != last.get(sample.tid):
            kept.append(sample)
        last[sample.tid] = stay
    return kept


def while_working(guest, samples):
    """Every sample of each thread, from its first to its last in spin().  Emulation makes all else
    slow, and there is no backtrace to hold that against: there, only its verdict is judged."""
    spinning = {}
    for sample in samples:
        if sample.logical and is_spin(sample.logical[0]):
            spinning.setdefault(sample.tid, []).append(sample.time)
    samples = [s for s in samples if s.tid in spinning and spinning[s.tid][0] <= s.time <= spinning[s.tid][-1]]
    if is_native(guest):
        return once_for_each_stay(samples)
    assert_share(samples, lambda s: s.verdict in ("complete", "guessed"), 0.95)
    return [s for s in samples if s.logical and is_spin(s.logical[0])]


def is_native(guest):
    return isinstance(guest, Native)


def has_inlined(samples):
    """Has a native frame more than one logical frame?"""
    return any(a.line is not None and b.line is not None for s in samples for a, b in zip(s.merged, s.merged[1:]))


def assert_known(samples, known, share, frames_of=logical_frames, at_least=300, in_spin=0.9):
    """A sample is right if its callers are, with their lines, those of a backtrace.  Its own
    function may be at any line, and be in functions of the runtime, where no backtrace was taken."""
    prefixes = {(stack[i][0], *stack[i + 1:]) for stack in known for i in range(len(stack))}

    def is_right(sample):
        frames = frames_of(sample)
        while frames and (frames[0][0], *frames[1:]) not in prefixes and is_unlisted(frames[0]):
            frames = frames[1:]
        return sample.verdict in ("complete", "guessed") and frames and (frames[0][0], *frames[1:]) in prefixes

    assert samples, "no sample is in spin()"
    wrong = Counter(f"{s.verdict}: {frames_of(s)[:5]} in {s.chain[-120:]}" for s in samples if not is_right(s))
    right = len(samples) - sum(wrong.values())
    print(f"{right} of {len(samples)} samples are right; {dict(Counter(s.verdict for s in samples))}")
    print(*(f"{n} {what}" for what, n in wrong.most_common(6)), sep="\n")
    assert is_share(right, len(samples), share, at_least)
    need_samples(len(samples), at_least)

    # Frames that are missing from the top would still leave a right chain.
    listed = (tuple(itertools.dropwhile(is_unlisted, frames_of(s))) for s in samples)
    seen = Counter(frames[1:] for frames in listed if frames and is_spin(frames[0]))
    print(f"{sum(seen.values())} are in spin()")
    assert sum(seen.values()) >= in_spin * len(samples)
    assert len({stack[1:] for stack in known} - set(seen)) <= len(known) // 10, (
        {stack[1:] for stack in known} - set(seen))


def assert_churn_is_named(samples, count):
    """The program runs `count` functions or classes, F1000 and up, in turn and for 4 ms each."""
    numbers = [int(found[1]) for s in sorted(samples, key=lambda s: s.time) for name, _ in s.logical
               if (found := re.search(r"[:$]F(1\d{3})[:.]", name))]
    assert numbers == sorted(numbers)
    need_samples(len(numbers), 2 * count)
    assert len(set(numbers)) >= 0.75 * count
