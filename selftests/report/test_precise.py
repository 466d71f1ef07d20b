# SPDX-License-Identifier: GPL-2.0
"""Samples whose ip is the processor's own record, and not where their chain starts."""

import gzip
from pathlib import Path

import pytest
from perfdata import KERNEL, MISC_EXACT_IP, MISC_KERNEL, MISC_USER, USER, marker
from reporting import Report

IN_KERNEL = 0xFFFFFFFF81000000


def test_every_output_has_the_ip_as_the_leaf(recording, subject, fold):
    recording.precision = 2
    recording.sample(subject.at("recurse"), subject.at("main"), ip=(MISC_USER, subject.at("leaf")))
    assert fold(recording).stacks == {"job;main;leaf": 1}
    Report("--flamegraph", "graph.svg")
    Report("--pprof", "profile.gz")
    for text in (Report().out.encode(), Path("graph.svg").read_bytes(),
                 gzip.decompress(Path("profile.gz").read_bytes())):
        assert b"leaf" in text and b"recurse" not in text


@pytest.mark.parametrize("flag, leaf", [(0, "recurse"), (MISC_EXACT_IP, "leaf")])
def test_an_event_that_did_not_ask_for_precision(recording, subject, fold, flag, leaf):
    recording.sample(subject.at("recurse"), subject.at("main"),
                     ip=(MISC_USER | flag, subject.at("leaf")))
    assert fold(recording).stacks == {f"job;main;{leaf}": 1}


def test_the_interrupt_came_in_the_other_mode(recording, subject, fold):
    recording.precision = 1
    leaf, recurse, main = map(subject.at, ("leaf", "recurse", "main"))
    recording.sample(KERNEL, IN_KERNEL, IN_KERNEL + 8, USER, recurse, main, ip=(MISC_USER, leaf))
    recording.sample(recurse, main, ip=(MISC_KERNEL, IN_KERNEL))
    recording.sample(KERNEL, IN_KERNEL, *marker(49), ip=(MISC_USER, leaf))
    stacks = sorted(fold(recording).stacks)
    assert stacks[:2] == ["job;leaf [truncated: busy]", "job;main;leaf"]
    assert stacks[2].split(";")[:-1] == ["job", "main", "recurse"] and "kernel" in stacks[2]


def test_batched_and_busy_samples_are_explained(recording, subject, fold):
    recording.precision = 2
    recording.sample(subject.at("leaf"), *marker(50))
    recording.sample(subject.at("main"), *marker(49))
    assert fold(recording).stacks == {"job;leaf [truncated: batched]": 1,
                                      "job;main [truncated: busy]": 1}
    out = Report().out
    assert "without precision" in out and "waited for a lock" in out
