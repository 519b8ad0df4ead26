"""A claim gets wholly the old task or wholly the new, and no acknowledged edit is lost."""

from __future__ import annotations

import pytest
from races import promises
from races.checker import Checker
from races.scenarios import EDIT_STARTS, scenario
from races.shortcuts import Protocol

from postbox.model import edits
from postbox.model.lifecycle import Move
from postbox.model.task import location_of
from postbox.store import commit
from postbox.tasks import editing, moves

RIVALS = (
    *("claim", "late:claim", "claim-next", "claim+release-own", "cancel", "cancel+retry"),
    *("edit", "edit-as-read", "edit-priority", "reassign", "report", "late:sweep", "recover"),
)


@pytest.mark.parametrize("start", ["ready", "claim-taken", "claimed", "rejected", *EDIT_STARTS])
def test_no_race_or_crash_of_an_edit_breaks_a_promise(start):
    checker = Checker(attempts=2)
    for edit in ("edit", "edit-as-read"):
        for rival in RIVALS:
            checker.check(scenario(start, edit, rival))


@pytest.mark.parametrize(
    "rivals",
    [("claim", "recover"), ("claim-next", "cancel"), ("edit-priority", "claim")],
    ids=" | ".join,
)
def test_no_race_or_crash_of_an_edit_and_two_others_breaks_a_promise(rivals):
    Checker(attempts=2).check(scenario("ready", "edit", *rivals))


@pytest.mark.parametrize("rival", ["claim", "claim-next", "edit-priority"])
def test_a_move_that_overwrites_an_edit_is_caught(rival, monkeypatch):
    """An edit leaves the file's name as it was, so only the comparison can reveal one."""
    monkeypatch.setattr(commit, "move", Protocol("skip the comparison").move)

    with pytest.raises(promises.Broken, match="is not in the history"):
        Checker(attempts=2).check(scenario("ready", "edit", rival))


def test_an_edit_in_two_steps_is_caught(monkeypatch):
    whole = editing.commit

    def in_two_steps(context, task_id, owner, fields, body, revision):
        whole(context, task_id, owner, fields, None, revision)
        return moves.change(
            context, task_id, lambda t: Move(location_of(t), t.envelope.updated({}, body))
        )

    monkeypatch.setattr(editing, "commit", in_two_steps)

    with pytest.raises(promises.Broken, match="does not say what the edits"):
        Checker(attempts=2).check(scenario("ready", "edit", "claim"))


def test_an_edit_that_ignores_its_revision_is_caught(monkeypatch):
    monkeypatch.setattr(moves, "require_revision", lambda *_: None)

    with pytest.raises(promises.Broken, match="does not say what the edits"):
        Checker(attempts=2).check(scenario("ready", "edit-as-read", "edit-as-read"))


def test_an_edit_that_overlooks_a_claim_is_caught(monkeypatch):
    monkeypatch.setattr(edits, "can_be_edited", lambda _: True)

    with pytest.raises(promises.Broken, match=r"ended the claim|while it did not wait"):
        Checker(attempts=2).check(scenario("ready", "edit", "claim"))
