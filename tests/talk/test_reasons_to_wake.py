"""Who is woken for what, and what counts as progress."""

import pytest

from postbox import load_config
from postbox.desk import Desk
from postbox.news.digest import HookRun
from postbox.news.waking import NOTHING, TALK, WORK, WakeCheck
from postbox.pulse import Pulse


class Session:
    def __init__(self, box, name):
        self.box, self.name, self.reasons = box, name, []
        self.prompt()

    def __getattr__(self, verb):
        return lambda *words, **more: getattr(self.box, verb)(*words, session=self.name, **more)

    def prompt(self):
        return HookRun(self.box.context, self.name).prompt()

    def woken(self):
        wake_check = self._vigil()
        if taken := wake_check.take(wake_check.reasons()):
            self.reasons = taken
        return [reason.item for reason in taken]

    def stops(self):
        return self._vigil().conclude(self.reasons)

    def _vigil(self):
        return WakeCheck(self.box.context, self.name, Pulse(self.box.now_ms()))


@pytest.fixture
def session(shop, clock):
    def opened(folder, name):
        box = Desk(load_config(shop.root / folder), durability="fast", _clock=clock)
        return Session(box, name)

    return opened


@pytest.fixture
def lead(session):
    return session("lead", "boss")


@pytest.fixture
def one(session):
    return session("api", "one")


@pytest.fixture
def two(session):
    return session("api", "two")


def test_a_task_wakes_one_session_and_the_next_once_that_one_has_left_it(lead, one, two):
    task = lead.send("api", "Add GET /health").id

    assert (one.woken(), two.woken()) == ([task], [])
    assert one.stops() == NOTHING
    assert (one.woken(), two.woken()) == ([], [task])


def test_the_turn_of_a_session_that_never_stops_runs_out(lead, one, two, clock):
    task = lead.send("api", "Add GET /health").id
    one.woken()

    clock.advance("50s")
    assert two.woken() == []
    clock.advance("40s")
    assert two.woken() == [task]


def test_two_tasks_wake_two_of_three_sessions(lead, one, two, session):
    tasks = [lead.send("api", text).id for text in ("First", "Second")]

    assert one.woken() == tasks
    assert two.woken() == tasks[1:]
    assert session("api", "three").woken() == []


def test_a_session_that_did_one_task_is_woken_for_the_rest_but_not_if_it_did_none(lead, one):
    first, second = (lead.send("api", text).id for text in ("First", "Second"))
    one.woken()
    one.claim(first)
    one.report(first, "Done")

    assert (one.stops(), one.woken()) == (WORK, [second])
    assert (one.stops(), one.woken()) == (NOTHING, [])


def test_a_task_that_was_shown_still_wakes_and_a_blocked_one_only_once_free(lead, one, session):
    first = lead.send("web", "First").id
    second = lead.send("api", "Second", after=first).id
    assert one.woken() == []

    web = session("web", "w")
    web.claim(first)
    web.report(first, "Done")
    one.prompt()

    assert one.woken() == [second]


@pytest.mark.parametrize("verb", ["release", "fail"])
def test_claiming_and_giving_up_is_no_progress(lead, one, verb):
    task = lead.send("api", "Add GET /health").id
    one.woken()
    one.claim(task)
    getattr(one, verb)(task, "No")

    assert one.stops() == NOTHING
    assert lead.woken() == ([task] if verb == "fail" else [])


def test_an_outcome_wakes_its_sender_or_if_that_has_closed_one_neighbour(lead, one, two, session):
    tasks = [one.send("lead", text).id for text in ("First", "Second")]
    for task in tasks:
        lead.claim(task)

    lead.report(tasks[0], "Done")
    assert (two.woken(), one.woken()) == ([], tasks[:1])
    one.prompt()
    assert one.stops() == WORK

    three = session("api", "three")
    HookRun(one.box.context, "one").end(None)
    lead.report(tasks[1], "Done")
    assert (two.woken(), three.woken()) == (tasks[1:], [])


def test_a_message_wakes_one_session_at_each_address(lead, one, two, session):
    web = session("web", "w")
    message = lead.tell("all", "Rebase, please").id

    assert (one.woken(), two.woken(), web.woken(), lead.woken()) == ([message], [], [message], [])
    one.prompt()
    assert (one.stops(), two.woken()) == (NOTHING, [])


def test_a_reply_wakes_the_session_that_asked_or_that_holds_the_task(lead, one, two):
    answer = lead.reply(two.tell("lead", "Which port?").id, "8080").id
    assert (one.woken(), two.woken()) == ([], [answer])

    task = two.claim(lead.send("api", "Add GET /health").id).task.id
    hint = lead.reply(task, "Use the router").id
    assert (one.woken(), two.woken()) == ([], [hint])


def test_an_acknowledgement_wakes_nobody(lead, one, two):
    message = lead.tell("api", "It is merged").id
    one.woken()
    one.prompt()

    one.ack(message)

    assert one.stops() == TALK
    assert (lead.woken(), one.woken(), two.woken()) == ([], [], [])


def test_a_watcher_frees_a_dead_neighbours_task_but_never_its_own_sessions(lead, one, two, clock):
    task = one.claim(lead.send("api", "Add GET /health").id).task.id
    clock.advance("2h")

    assert (one.woken(), lead.box.show(task).state) == ([], "claimed")
    assert two.woken() == [task]
    assert one.woken() == []
