# SPDX-License-Identifier: GPL-2.0
"""The test build of the module: forced races, failed allocations and real NMIs."""

import pytest
from recording import assert_walked


@pytest.fixture
def rigged(guest):
    guest.load(test_build=True)
    return guest


def test_every_action_at_every_point(rigged):
    plan, *results = rigged.run("check-races sweep", timeout=1500).out.splitlines()
    assert plan == f"1..{len(results)}" and len(results) >= 90
    assert all(line.startswith("ok ") for line in results)


def test_each_allocation_may_fail(rigged):
    rigged.run("check-races allocations")


def test_samples_from_nmis(rigged):
    assert_walked(rigged.count("check-races nmi"), at_least=500)


def test_time_spent_armed_is_not_the_walks(rigged):
    rigged.run("check-races armed")
