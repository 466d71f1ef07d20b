# SPDX-License-Identifier: GPL-2.0
"""The test build of the module: forced races, failed allocations and real NMIs."""

from recording import assert_walked

LOAD = {"test_build": True}


def test_every_action_at_every_point(guest):
    plan, *results = guest.run("check-races sweep", timeout=1500).out.splitlines()
    assert plan == f"1..{len(results)}" and len(results) >= 90
    assert all(line.startswith("ok ") for line in results)


def test_a_trap_waits_for_no_lock_whose_holder_waits_for_it(guest):
    guest.run("check-races drain")


def test_each_allocation_may_fail(guest):
    guest.run("check-races allocations")


def test_samples_from_nmis(guest):
    assert_walked(guest.count("check-races nmi"), at_least=500)


def test_time_spent_armed_is_not_the_walks(guest):
    guest.run("check-races armed")
