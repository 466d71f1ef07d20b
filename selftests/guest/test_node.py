# SPDX-License-Identifier: GPL-2.0
"""JavaScript by name, with no flag."""

import pytest
from languages import (LANGUAGES, assert_churn_is_named, assert_known, backtraces, guest_has, has_inlined,
                       is_native, need, while_working)

# Without this, a function that has never been optimised or in a backtrace has only its first line.
ALL_LINES = "--no-enable-lazy-source-positions"
# Maglev gives the calls in a loop that it has peeled the loop's own line.
PEELING = {20: "", 22: "--no-maglev-loop-peeling", 24: "--no-maglev-loop-peeling"}
TIERS = {
    "all": ALL_LINES,
    "interpreter": f"{ALL_LINES} --no-opt --no-maglev --no-sparkplug",
    "baseline": f"{ALL_LINES} --no-opt --no-maglev --always-sparkplug",
    "maglev": f"{ALL_LINES} --maglev --no-turbofan",
    "collector": f"{ALL_LINES} --compact-on-every-full-gc --max-semi-space-size=1",
}


def node(release, flags=""):
    return f"{need(f'node{release}')}/bin/node {flags} {LANGUAGES}/tree.js"


def comparable(frames, lines=True):
    """Optimised code resumes a generator by itself, and then has no frame for the builtin."""
    return tuple((name, line * lines) for name, line in frames if name != "js::next:[internal]")


def assert_matches(guest, release, flags, lines):
    seconds = 0.6 if is_native(guest) else 1
    samples = while_working(guest, guest.record(f"{node(release, flags)} {seconds}", "-F 499").of())
    assert_known(samples, {comparable(stack, lines) for stack in backtraces("js", node(release))}, 0.95,
                 frames_of=lambda sample: comparable(sample.logical, lines), in_spin=0.8)
    return samples


@pytest.mark.parametrize("release", guest_has([20, 22, 24], 22))
def test_names_match_the_runtimes_backtrace_with_no_flag(guest, release):
    samples = assert_matches(guest, release, "", lines=False)
    assert all(line for s in samples for name, line in s.logical if name.endswith("tree.js"))
    assert has_inlined(samples) or not is_native(guest)


@pytest.mark.native
@pytest.mark.parametrize("release, tier", [
    (release, tier) for release in (20, 22, 24) for tier in TIERS if (release, tier) != (20, "maglev")])
def test_lines_match_in_every_tier(guest, release, tier):
    assert_matches(guest, release, f"{TIERS[tier]} {PEELING[release]}", lines=True)


@pytest.mark.native
@pytest.mark.parametrize("release", [20, 24])
def test_a_function_does_not_get_the_names_of_one_that_had_its_addresses(guest, release):
    command = f"{need(f'node{release}')}/bin/node --expose-gc --no-compilation-cache {LANGUAGES}/churn.js 60"
    assert_churn_is_named(guest.record(command, "-F 1999").of(), 60)
