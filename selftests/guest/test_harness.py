# SPDX-License-Identifier: GPL-2.0
"""The harness hides no failure and leaves out no test.  These need no guest."""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
from guest import HARMLESS, TOP
from recording import TooFewSamples, assert_counted, assert_share, assert_walked

HERE = Path(__file__).resolve().parent

# Each try raises the next of FAILURES.
FLAKY = """
import pytest
from guest import CommandFailed
from recording import TooFewSamples

FAILURES = [{}]

class Guest:
    def start_again(self):
        {}

@pytest.fixture
def guest():
    return Guest()

def test_it(guest):
    with open("tries", "a") as tries:
        tries.write("x")
    if FAILURES:
        raise FAILURES.pop(0)
"""


def run_pytest(directory, *arguments):
    """On the tests in a directory, with this one's configuration."""
    return subprocess.run(
        [sys.executable, "-B", "-m", "pytest", "-c", HERE / "pytest.ini", "--rootdir=.",
         "--noconftest", "-p", "conftest", *arguments, "."], cwd=directory, text=True,
        env=os.environ | {"PYTHONPATH": f"{HERE}:{TOP}/selftests/harness"}, capture_output=True)


@pytest.mark.parametrize("failures, between, tries, status", [
    ("AssertionError", "pass", 1, 1),
    ("CommandFailed", "pass", 1, 1),
    ("TooFewSamples", "pass", 2, 0),
    ("TooFewSamples, TooFewSamples", "pass", 2, 1),
    ("TooFewSamples", "assert False", 1, 1),
])
def test_only_too_few_samples_get_a_second_try(tmp_path, failures, between, tries, status):
    (tmp_path / "test_flaky.py").write_text(FLAKY.format(failures, between))
    result = run_pytest(tmp_path)
    assert (len((tmp_path / "tries").read_text()), result.returncode) == (tries, status)
    assert status or "needed a second try" in result.stdout


@pytest.mark.parametrize("right, wrong, failure", [
    (0, 0, TooFewSamples), (10, 5, TooFewSamples), (10, 6, AssertionError),
    (94, 6, AssertionError), (940, 60, AssertionError)])
def test_too_few_samples_do_not_excuse_wrong_ones(right, wrong, failure):
    samples = [SimpleNamespace(verdict=v, chain="") for v in ["right"] * right + ["wrong"] * wrong]
    with pytest.raises(failure):
        assert_share(samples, lambda s: s.verdict == "right", 0.95)
    with pytest.raises(failure):
        assert_walked(Counter(delivered=right + wrong, complete=right))


@pytest.mark.parametrize("taken, failure", [(10, TooFewSamples), (11, AssertionError)])
def test_a_counter_that_falls_short_of_enough_samples_is_a_failure(taken, failure):
    with pytest.raises(failure):
        assert_counted(Counter(taken=taken, complete=10), "complete", 10)


@pytest.mark.parametrize("line, harmless", [
    ("[  432.355508] nmi_check_duration: 2 callbacks suppressed", True),
    ("[   12.000001] __report_access: 31 callbacks suppressed", True),
    ("[   12.000002] BUG: scheduling while atomic: sort/71/0x00000002", False)])
def test_a_rate_limit_is_no_complaint_of_its_own(line, harmless):
    assert bool(HARMLESS.search(line)) == harmless


SCATTERED = {
    "races": "def test_a(kernel): pass\n@pytest.mark.parallel\ndef test_b(kernel): pass\n"
             "def test_c(): pass",
    "python": "def test_d(kernel): pass",
    "that_is_new": "def test_e(kernel): pass\ndef test_f(): pass",
}


def test_the_parts_add_up_to_the_plan(tmp_path):
    for name, text in SCATTERED.items():
        (tmp_path / f"test_{name}.py").write_text(f"import pytest\n{text}\n")

    def ran(kernels, part, *more):
        result = run_pytest(tmp_path, "-rp", f"--kernels={kernels}", f"--part={part}", *more)
        assert result.returncode == 0, result.stdout
        return sorted(re.findall(r"PASSED .*::test_(.*)", result.stdout))

    spread = "--spread=6.1 newest"
    assert ran("6.1", "core", spread) == ["a[6.1]", "c"]
    assert ran("6.1", "rest", spread) == ["d[6.1]", "e[6.1]", "f"]
    assert ran("newest", "core", spread) == ["a[newest]"]
    assert ran("newest", "rest", spread) == []
    assert ran("newest", "parallel", spread) == ["b[newest]"]
    assert ran("newest", "rest") == ["d[newest]", "e[newest]", "f"]
    assert run_pytest(tmp_path, "--part=core", "-k", "misspelt").returncode
