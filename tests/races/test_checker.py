"""The checker can be trusted: it catches wrong protocols, and its reductions hide nothing."""

from __future__ import annotations

from unittest.mock import patch

import pytest
from races import promises
from races.actors import instrumented
from races.checker import Checker
from races.scenarios import Scenario, scenario
from races.shortcuts import Protocol

from postbox.model import lifecycle
from postbox.store import commit, copies
from postbox.tasks import changes, leases, moves

SHORTCUTS = {
    "write in place": (scenario("empty", "send"), "not whole"),
    "move, then rewrite": (scenario("claimed", "report"), "its last record says claimed"),
    "check, then replace": (scenario("claimed", "report", "late:sweep"), "its last record says"),
    "stage after taking": (scenario("claimed", "report", "recover"), "its last record says done"),
    "no fence": (scenario("claimed", "report", "recover"), "its last record says done"),
    "read before the fence": (scenario("claimed", "report", "recover"), "last record says done"),
    "skip the comparison": (scenario("ready", "claim", "claim+release-own"), "not in the history"),
    "trust a missing staged file": (scenario("claimed", "report", "recover"), "says claimed"),
    "refuse when published by another": (
        scenario("claimed", "fail-retry", "late:claim"),
        "a refused move of fail-retry.0 is in the history",
    ),
    "empty a directory where it lies": (scenario("empty", "send-key", "late:sweep"), "is lost"),
}


def use(protocol: Protocol, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(commit, "send", protocol.send)
    monkeypatch.setattr(commit, "move", protocol.move)
    monkeypatch.setattr(commit, "recover", protocol.recover)
    monkeypatch.setattr(commit, "discard_directory", protocol.discard_directory)


@pytest.mark.parametrize("shortcut", SHORTCUTS)
def test_a_wrong_shortcut_is_caught(shortcut, monkeypatch):
    race, problem = SHORTCUTS[shortcut]
    use(Protocol(None), monkeypatch)
    Checker(attempts=2).check(race)

    use(Protocol(shortcut), monkeypatch)
    with pytest.raises(promises.Broken, match=problem):
        Checker(attempts=2).check(race)


@pytest.mark.parametrize(
    ("shortcut", "race"),
    [
        ("check, then replace", scenario("in-review", "accept", "reject")),
        ("no fence", scenario("in-review", "accept", "recover")),
        ("skip the comparison", scenario("in-review", "accept-as-read", "reject+report")),
    ],
    ids=str,
)
def test_a_verdict_that_takes_a_shortcut_is_caught(shortcut, race, monkeypatch):
    Checker(attempts=2).check(race)

    use(Protocol(shortcut), monkeypatch)
    with pytest.raises(promises.Broken):
        Checker(attempts=2).check(race)


@pytest.mark.parametrize("rival", ["cancel", "supersede", "reassign", "take-over", "late:sweep"])
def test_a_move_that_overlooks_a_landing_is_caught(rival, monkeypatch):
    monkeypatch.setattr(lifecycle, "is_landing", lambda _: False)

    with pytest.raises(promises.Broken, match=r"a landing task (was|died)"):
        Checker(attempts=2).check(scenario("to-land", "record-landing", rival))


def test_a_landing_that_a_former_holder_records_is_caught(monkeypatch):
    def record(context, task_id, owner, fields):
        def plan(task):
            with patch.object(lifecycle, "require_holder"):
                return lifecycle.record_change(task, context.actor(owner), fields, [])

        return moves.change(context, task_id, plan)

    monkeypatch.setattr(changes, "record", record)

    with pytest.raises(promises.Broken, match="a former holder recorded a landing"):
        Checker(attempts=2).check(scenario("to-land", "record-landing", "cancel"))


def test_a_move_that_lists_the_other_moves_only_once_is_caught(monkeypatch):
    def is_elsewhere(store, entry):
        task_id = entry.source.task_id
        return bool(commit.entries(store, task_id)[1:] or copies.places(store, task_id))

    monkeypatch.setattr(commit, "_is_elsewhere", is_elsewhere)

    with pytest.raises(promises.Broken, match="not in the history"):
        Checker(attempts=1).check(scenario("claimed-over-ready", "late:sweep", "claim"))


def plain_search(race: Scenario, attempts: int) -> set:
    """One call at a time, each actor known by every result that it has seen."""
    with instrumented(attempts, fold=False):
        disk, _, actors = Checker(attempts).set_up(race)
        waiting = [(disk, tuple(actor.first(disk) for actor in actors))]
        seen = set(waiting)
        while waiting:
            disk, points = waiting.pop()
            for i, actor in enumerate(actors):
                if points[i].call:
                    point, after = actor.step(points[i], disk)
                    state = after, (*points[:i], point, *points[i + 1 :])
                    if state not in seen:
                        seen.add(state)
                        waiting.append(state)
    told = {(disk, tuple(point.testimony for point in points)) for disk, points in seen}
    return {(promises.evidence(disk.inodes), testimonies) for disk, testimonies in told}


@pytest.mark.parametrize(
    ("race", "attempts"),
    [
        (scenario("claimed", "report", "cancel"), 1),
        (scenario("claimed", "renew", "late:claim"), 2),
        (scenario("empty", "send-key", "send-key"), 2),
        (scenario("claimed", "report", "late:sweep", "recover"), 1),
    ],
    ids=str,
)
def test_the_reductions_lose_no_outcome(race, attempts):
    exact, merged = Checker(attempts), Checker(attempts)
    exact.search(race, merge=False)
    merged.search(race, merge=True)

    assert plain_search(race, attempts) == exact.endings <= merged.endings


def outcomes(race: Scenario, attempts: int) -> set:
    """Without the tokens, which count the attempts."""
    checker = Checker(attempts)
    checker.check(race)
    return {told for _, told in checker.endings}


@pytest.mark.parametrize(
    "race",
    [scenario("claimed", "report", "late:sweep"), scenario("ready", "claim", "cancel")],
    ids=str,
)
def test_all_ten_attempts_bring_no_answer_that_two_do_not(race):
    assert outcomes(race, commit.ATTEMPTS) <= outcomes(race, 2)


@pytest.mark.parametrize(
    ("start", "is_kept", "problem"),
    [("while-open", False, "known to run"), ("claimed", True, "was to expire")],
)
def test_a_sweep_that_misjudges_a_claim_is_caught(start, is_kept, problem, monkeypatch):
    monkeypatch.setattr(leases, "is_kept_by_client", lambda *_: is_kept)

    with pytest.raises(promises.Broken, match=problem):
        Checker(attempts=2).check(scenario(start, "late:sure:sweep"))
