"""Most pairs and some triples. every_triple.py runs the rest."""

from __future__ import annotations

import pytest
from races.checker import Checker
from races.scenarios import (
    LANDING_STARTS,
    OPEN_STARTS,
    RESTORED_STARTS,
    STARTS,
    landing_races,
    pairs,
    renewal_races,
    restored_races,
    review_races,
    scenario,
)

TAKE_OVER_RIVALS = (
    *("take-over", "claim", "claim-next", "renew", "report", "fail-retry", "hand-to-person"),
    *("release", "cancel", "retry", "late:sweep", "recover"),
)
TRIPLES = [
    scenario("no-mailbox", "send-key", "send-key", "claim-next"),
    scenario("empty", "send-key", "send-key", "late:sweep"),
    scenario("key-taken", "send-key", "send-key", "claim"),
    scenario("ready", "claim", "claim-next", "recover"),
    scenario("ready", "claim", "reclaim", "release"),
    scenario("claimed", "report", "report", "recover"),
    scenario("claimed", "report", "late:sweep", "late:claim"),
    scenario("claimed", "report", "late:renew", "late:sweep"),
    scenario("claimed", "late:claim", "reclaim", "late:renew"),
    scenario("claimed", "fail", "cancel", "retry"),
    scenario("report-taken", "recover", "recover", "report"),
    scenario("dead", "retry", "retry", "claim"),
    scenario("in-review", "accept", "reject", "recover"),
    scenario("in-review", "accept-as-read", "reject", "report"),
    scenario("to-report", "report", "drag-review", "accept"),
    scenario("to-report", "report", "reassign", "late:sweep"),
    scenario("to-land", "record-landing", "cancel", "late:sweep"),
    scenario("to-land", "record-landing", "take-over", "recover"),
    scenario("while-open", "report", "late:sure:sweep", "late:sweep"),
    scenario("while-open", "take-over", "late:sure:sweep", "late:sure:sweep"),
]


@pytest.mark.parametrize("start", STARTS)
def test_no_race_or_crash_of_two_actors_breaks_a_promise(start):
    checker = Checker(attempts=2)
    for race in pairs(start):
        checker.check(race)


@pytest.mark.parametrize("start", ["started", "to-report", "in-review", "accept-committed"])
def test_no_race_or_crash_of_two_verdicts_or_moves_breaks_a_promise(start):
    checker = Checker(attempts=2)
    for race in review_races(start, 2):
        checker.check(race)


@pytest.mark.parametrize("start", ["ready", "claimed", "dead", "report-committed"])
def test_no_race_or_crash_of_a_take_over_breaks_a_promise(start):
    checker = Checker(attempts=2)
    for rival in TAKE_OVER_RIVALS:
        checker.check(scenario(start, "take-over+take-over", rival))


@pytest.mark.parametrize("start", LANDING_STARTS)
def test_no_race_or_crash_stops_a_recorded_landing_or_lets_a_stopped_one_be_recorded(start):
    checker = Checker(attempts=2)
    for race in landing_races(start):
        checker.check(race)


@pytest.mark.parametrize("start", ["claimed", *OPEN_STARTS])
def test_no_race_or_crash_of_a_sweep_that_renews_breaks_a_promise(start):
    checker = Checker(attempts=2)
    for race in renewal_races(start):
        checker.check(race)


@pytest.mark.parametrize("start", RESTORED_STARTS)
def test_no_race_or_crash_after_a_restore_loses_the_copy_that_has_come_furthest(start):
    """One try at a move keeps this quick. every_triple.py gives each two."""
    checker = Checker(attempts=1)
    for race in restored_races(start):
        checker.check(race)


@pytest.mark.parametrize("race", TRIPLES, ids=str)
def test_no_race_or_crash_of_three_actors_breaks_a_promise(race):
    Checker(attempts=2).check(race)


@pytest.mark.parametrize(
    "roles",
    [
        ("send-twin", "send-twin"),
        ("send-twin", "send-twin", "claim-next"),
        ("send-twin", "send-twin", "late:sweep"),
    ],
    ids=" | ".join,
)
def test_no_race_or_crash_of_identical_sends_loses_or_doubles_a_task(roles):
    Checker(attempts=3).check(scenario("empty", *roles))
