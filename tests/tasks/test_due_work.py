"""A job gets its turn when it is due, and keeps it through a failure."""

import errno
import sys
from types import SimpleNamespace

import pytest

from postbox import due
from postbox.desk import Desk
from postbox.pulse import Pulse
from postbox.runtime import files

JOB = ("chore", "Name.with dots")


@pytest.fixture
def desk(mailbox, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    desk = Desk(mailbox, durability="fast")
    desk.create()
    desk.context.starts_due_work = False
    return desk


@pytest.fixture
def chore(monkeypatch):
    part = SimpleNamespace(turns=[], during=lambda: None)

    def take_turn(box, name, asked):
        part.turns.append(name)
        return part.during()

    part.take_turn = take_turn
    monkeypatch.setitem(sys.modules, "chore", part)
    monkeypatch.setitem(due.PARTS, "chore", "chore")
    return part


def test_a_job_has_one_turn_once_it_is_due(desk, chore):
    desk.agenda.plan(JOB, desk.now_ms() + 60_000)
    due.run_here(desk)
    assert chore.turns == []

    desk.agenda.plan(JOB, desk.now_ms())
    due.run_here(desk)
    due.run_here(desk)

    assert chore.turns == [JOB[1]]


def test_a_pulse_wakes_at_the_moment_that_a_turn_gave(desk, chore):
    later = desk.now_ms() + 60_000
    chore.during = lambda: later
    desk.agenda.plan(JOB, 0)
    due.run_here(desk)

    desk.agenda.start_if_due(pulse := Pulse(desk.now_ms()), start=False)

    assert pulse.wake_ms == later


@pytest.mark.parametrize("how", ["event", "plan"])
def test_work_that_comes_during_a_turn_stays_due(desk, chore, how):
    def during():
        desk.send("web", "second") if how == "event" else desk.agenda.plan(JOB, 0)

    chore.during = during
    desk.agenda.follow_log(JOB)
    assert desk.agenda.due() == set()
    desk.send("web", "first")

    due.run_here(desk)

    assert (len(chore.turns), desk.agenda.due()) == (1, {JOB})


def test_a_turn_that_raises_is_shown_and_planned_again(desk, chore):
    chore.during = lambda: 1 / 0
    desk.agenda.plan(JOB, 0)

    due.run_here(desk)

    assert ["ZeroDivisionError" in service.text for service in desk.services()] == [True]
    assert [note.value > desk.now_ms() for note in desk.agenda.entries()] == [True]
    chore.during = lambda: None
    due.run_here(desk, [JOB])
    assert desk.services() == desk.agenda.entries() == []


def test_notes_that_cannot_be_written_are_an_error_and_the_job_stays_due(desk, chore, monkeypatch):
    def full(*arguments, **more):
        raise OSError(errno.ENOSPC, "No space left on device")

    chore.during = lambda: desk.now_ms() + 60_000
    desk.agenda.plan(JOB, 0)
    monkeypatch.setattr(files, "create", full)

    with pytest.raises(OSError, match="No space"):
        due.run_here(desk)

    assert desk.agenda.due() == {JOB}


def test_those_who_plan_nothing_get_no_private_files(shop):
    shop.send("lead", "api", "text")
    shop.prompt("api", "s")
    shop.ok("lead", "sweep")
    shop.ok("lead", "link", "list")

    assert not (shop.home / ".config").exists()
