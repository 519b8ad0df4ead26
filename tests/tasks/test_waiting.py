import threading
from contextlib import contextmanager

import pytest

from postbox import WaitTimeout
from postbox.desk import Desk
from postbox.news.watching import next_news

PATIENT = "30s"


@contextmanager
def meanwhile(action):
    timer = threading.Timer(0.1, action)
    timer.start()
    yield
    timer.join()


def finish(box, task, outcome):
    box.claim(task.id, session="worker")
    box.report(task.id, outcome, session="worker")


def test_wait_gives_outcomes_in_the_order_asked(box, open_box):
    first, second = box.send("web", "1"), box.send("web", "2")
    finish(box, second, "two")

    with meanwhile(lambda: finish(open_box(), first, "one")):
        ended = box.wait(first.id, second.id, timeout=PATIENT)

    assert [task.outcome for task in ended] == ["one", "two"]


def test_wait_for_any_gives_what_has_ended_even_if_it_died(box):
    first, second = box.send("web", "1"), box.send("web", "2")
    box.cancel(second.id)

    assert [task.state for task in box.wait(first.id, second.id, any=True)] == ["dead"]


def test_more_outcomes_than_one_wait_shows_come_with_the_next_ones(mailbox, box, clock):
    desk = Desk(mailbox, durability="fast", _clock=clock)
    tasks = [desk.send("web", f"task {number}", session="asker") for number in range(230)]
    for task in tasks:
        finish(box, task, "done")

    waits = [next_news(desk.context, desk.reader("asker"), 0) for _ in range(3)]

    assert [len(news) for news in waits] == [100, 100, 30]
    assert len({notice.text for news in waits for notice in news}) == 230
    with pytest.raises(WaitTimeout):
        next_news(desk.context, desk.reader("asker"), 0)


def test_a_time_out_names_what_is_pending(box):
    task = box.send("web", "text")

    with pytest.raises(WaitTimeout) as timeout:
        box.wait(task.id, timeout="50ms")
    assert timeout.value.details["pending"] == [task.id]


def test_a_waiting_worker_gets_a_task_that_is_sent_later(open_box):
    lead, web = open_box("lead"), open_box("web")
    lead.send("api", "not for web")

    with meanwhile(lambda: lead.send("web", "for web")):
        assert web.claim_next(timeout=PATIENT).task.body == "for web"


@pytest.mark.parametrize("obstacle", ["blocker", "time", "lease"])
def test_a_waiting_worker_gets_a_task_that_comes_free(open_box, clock, obstacle):
    lead, web = open_box("lead"), open_box("web")
    blocker = lead.send("api", "first")
    waits = {"blocker": {"after": [blocker.id]}, "time": {"not_before": "1m"}, "lease": {}}
    task = lead.send("web", "text", **waits[obstacle])
    if obstacle == "lease":
        web.claim(task.id, session="gone", ttl="1m")

    def free():
        return finish(open_box(), blocker, "") if obstacle == "blocker" else clock.advance("1m")

    with meanwhile(free):
        assert web.claim_next(timeout=PATIENT).task_id == task.id


def test_watch_gives_what_is_there_and_then_each_new_thing_once(open_box):
    lead, web = open_box("lead"), open_box("web")
    sent = lead.send("web", "first")
    lead.send("lead", "for myself")
    news = lead.watch(timeout=PATIENT)
    assert next(news).task.body == "for myself"

    with meanwhile(lambda: finish(web, sent, "fixed")):
        notice = next(news)

    assert (notice.kind, notice.task.outcome) == ("done", "fixed")
    news.close()


def test_a_named_session_goes_on_from_where_it_stopped(open_box):
    web = open_box("web")
    web.send("web", "first")
    assert len(list(web.watch(session="s", timeout=0))) == 1

    web.send("web", "second")

    assert [notice.task.body for notice in web.watch(session="s", timeout=0)] == ["second"]
    assert len(list(web.watch(timeout=0))) == 2
