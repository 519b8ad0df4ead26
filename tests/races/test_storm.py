"""The short form of benchmarks/storm.py."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path

import pytest
from races.storm.audit import Audit
from races.storm.crew import CODE, EDIT, WEB, body_of
from races.storm.launch import isolated, storm
from races.storm.weather import ACCIDENTS
from support.parts import missing, require

from postbox import parse_envelope, serialize_envelope


def test_a_storm_loses_no_task_and_finishes_none_twice():
    unshare = require("unshare")
    if subprocess.run([*isolated(unshare), "true"], capture_output=True).returncode:
        missing("this user may not make namespaces")

    result = storm(unshare, tasks=3000, seed=1)

    assert result["faults"] == []
    hardships = ["SIGKILL", "SIGSTOP", "clock forward", "clock back", "disk-full", "lapsed"]
    hardships += [f"accident: {kind}" for kind in ACCIDENTS]
    for hardship in (*hardships, "undone", "rejected", "edited", "landed"):
        assert result["figures"].get(hardship), f"the storm had no {hardship}"


class Calm:
    """One finished task, and a ledger that agrees with it. There has been one backup."""

    def __init__(self, box, mailbox, target=WEB, session="worker"):
        self.box, self.mailbox, self.home = box, mailbox, mailbox.parent
        self.id = box.send(target, body_of(0), force=True).id
        self.when_ready = (mailbox / f"ready/{self.id}.md").read_text()
        box.claim(self.id, session=session, force=True)
        self.path = Path(box.report(self.id, f"{session} turn 1", session=session).path)
        self.entries = []
        self.tell("sent", number=0, backups=0)
        self.tell("reported", text=f"{session} turn 1")

    def tell(self, event, **details):
        self.entries.append({"event": event, "id": self.id, "backups": 1, **details})

    def undo(self, text):
        self.entries.append({"event": "undone", "backups": 1, "name": "done/it", "text": text})

    def rewrite(self, old, new):
        self.path.write_text(self.path.read_text().replace(old, new))

    def faults(self, *old_places):
        audit = Audit(self.mailbox, self.home, old_places).of_original(self.entries, tasks=1)
        return "\n".join(audit.faults)


@pytest.fixture
def calm(box, mailbox):
    calm = Calm(box, mailbox)
    assert calm.faults() == ""
    return calm


@pytest.mark.parametrize(
    ("event", "details", "fault"),
    [
        ("sent", {"id": "another", "number": 0}, "lost"),
        ("reported", {"text": "worker turn 1"}, "finished twice"),
        ("reported", {"text": "rival turn 1"}, "outcome is not the one stored"),
        ("refused", {"text": "worker turn 1"}, "a refused move was stored"),
        ("refused", {"text": "rival turn 1", "is_report": True}, "refused report was dropped"),
        ("moved", {"index": 0, "record": {"by": "rival"}}, "not in its history"),
    ],
)
def test_the_audit_finds_an_answer_that_was_not_kept(calm, event, details, fault):
    calm.tell(event, **details)

    assert fault in calm.faults()


def test_the_audit_finds_half_an_edit(calm):
    calm.tell("moved", index=0, record=calm.box.show(calm.id).history[0], edits=["nobody"])
    assert "neither the old text nor the new" in calm.faults()

    calm.rewrite(body_of(0), f"{body_of(0)}{EDIT}nobody")
    assert "differ in their edits" in calm.faults()


def test_the_audit_finds_a_double_that_an_unpacked_backup_left(calm):
    (calm.mailbox / f"ready/{calm.id}.md").write_text(calm.when_ready)

    assert "left behind" in calm.faults()


def test_the_audit_excuses_only_what_came_after_a_backup_and_was_destroyed_by_its_restore(calm):
    finished = calm.path.read_text()
    calm.rewrite("turn 1", "turn 2")
    calm.undo(calm.when_ready)
    assert "outcome is not the one stored" in calm.faults()

    calm.undo(finished)
    assert calm.faults() == ""

    calm.path.unlink()
    assert "lost, though {'event': 'sent'" in calm.faults()
    calm.entries[0]["backups"] = 1
    assert calm.faults() == ""


def test_the_audit_wants_each_task_in_one_of_a_moved_mailboxs_places(calm):
    old = shutil.copytree(calm.mailbox, calm.home / "old")
    assert "in two mailboxes" in calm.faults(old)

    calm.path.unlink()
    assert calm.faults(old) == ""
    assert "lost" in calm.faults()


def test_the_audit_finds_a_copys_work_in_the_original(box, mailbox):
    assert "the work of a copy" in Calm(box, mailbox, session="copy1-7").faults()


def test_the_audit_holds_a_copy_to_what_came_before_it(calm):
    copy = shutil.copytree(calm.mailbox, calm.home / "copy2")

    def faults():
        return "\n".join(Audit(copy, calm.home).of_copy([], calm.entries, backups=2).faults)

    assert faults() == ""
    calm.tell("reported", id="later", text="worker turn 2", backups=2)
    assert faults() == ""
    calm.tell("reported", text="worker turn 1", backups=2)
    assert "the original's work is in the copy" in faults()
    (copy / "done" / calm.path.name).unlink()
    assert "lost" in faults()


def test_the_audit_wants_one_checked_commit_for_each_change(box, mailbox):
    calm = Calm(box, mailbox, CODE)
    calm.rewrite("    outcome_ref:", "    landed: abc\n    outcome_ref:")
    assert "has not landed" in calm.faults()

    calm.tell("landed", commit="abc", passed=True)
    assert calm.faults() == ""
    calm.rewrite("\nstatus:", "\nreview: true\nstatus:")
    calm.tell("landed", commit="bcd", passed=False)
    calm.tell("landed", id="another", commit="cde", passed=True)
    for fault in ("landed twice", "unchecked", "unreviewed", "has landed, and is not done"):
        assert fault in calm.faults()


@pytest.mark.parametrize(
    ("verdict", "holder", "is_excused"),
    [
        ("accepted", "worker", True),
        ("rejected", "worker", False),
        ("accepted", "rival", False),
        ("accepted", None, False),
    ],
)
def test_the_audit_excuses_a_lost_verdict_only_if_the_worker_that_held_the_task_knew_it(
    box, mailbox, verdict, holder, is_excused
):
    calm = Calm(box, mailbox, CODE)
    calm.rewrite("\nstatus:", "\nreview: true\nstatus:")
    history = [{"to": "ready", "by": "boss", "reason": verdict}]
    history += [{"to": "claimed", "by": holder}] if holder else []

    destroyed = parse_envelope(calm.when_ready).updated({"status_history": history})
    calm.undo(serialize_envelope(destroyed))

    assert ("unreviewed" not in calm.faults()) == is_excused
