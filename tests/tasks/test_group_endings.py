"""A group that has finished, or cannot: the wait for it, and its sender's notice."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from postbox import WaitTimeout


@pytest.fixture
def chain(lead):
    tasks = []
    for text in ("First", "Second", "Third"):
        tasks.append(lead.send("api", text, group="night", after=[t.id for t in tasks[-1:]]))
    return tasks


def told(box, session="lead"):
    return [n.text for n in box.watch(session=session, timeout=0) if n.kind == "group"]


def finish(api, number=1):
    for _ in range(number):
        api.report(api.claim_next().task_id, "Done")


def test_the_sender_is_told_once_when_the_last_task_has_ended(lead, api, chain, clock):
    finish(api, 2)
    assert told(lead) == []
    finish(api)
    clock.advance("9h")

    assert told(lead) == ["GROUP has finished: 3 done. For the summary: postbox status night"]
    assert told(lead) == told(lead, "another") == told(api, "api") == []


def test_and_once_when_it_cannot_finish_and_again_after_a_retry(lead, api, chain, clock):
    api.fail(api.claim_next().task_id, "No")

    (text,) = told(lead)
    assert "cannot finish without you: 2 blocked, 1 failed" in text
    clock.advance("1s")
    lead.cancel(chain[2].id)
    assert told(lead) == []

    lead.retry(chain[0].id)
    clock.advance("1s")
    finish(api, 2)
    assert "has finished: 2 done, 1 cancelled" in told(lead)[0]


def test_a_group_that_is_wholly_stuck_behind_another_task_cannot_finish(lead, api):
    outside = lead.send("api", "Outside")
    for text in ("One", "Two"):
        lead.send("api", text, group="night", after=[outside.id])
    api.fail(api.claim_next().task_id, "No")

    assert "cannot finish without you: 2 blocked" in told(lead)[0]
    assert told(lead) == []


def test_nothing_is_told_while_any_task_can_still_move(lead, api, open_box, chain):
    outside = open_box("web").send("web", "Outside")
    lead.send("api", "Waits", group="night", after=[outside.id])
    api.fail(api.claim_next().task_id, "No")

    assert told(lead) == []
    with pytest.raises(WaitTimeout):
        lead.wait(group="night", timeout=0)


def test_a_sender_is_not_told_of_a_group_that_it_cancelled_or_has_waited_for(lead, api, chain):
    finish(api, 3)
    lead.wait(group="night", session="lead")
    for text in ("One", "Two"):
        lead.cancel(lead.send("api", text, group="dropped", session="lead").id, session="lead")

    assert told(lead) == []


def test_a_group_whose_outcomes_were_seen_long_ago_is_no_news(lead, api, chain, clock):
    finish(api, 3)
    lead.wait(*(task.id for task in chain))
    clock.advance("2d")

    assert told(lead) == []


def test_a_wait_follows_a_replacement_that_is_sent_meanwhile(lead, api, open_box, chain):
    waiter, is_waiting = open_box("lead"), Event()
    waiter._context.ends_waits = is_waiting.set
    with ThreadPoolExecutor() as threads:
        waited = threads.submit(waiter.wait, group="night", timeout="1m")
        assert is_waiting.wait(60)
        new = lead.send("api", "Better", supersedes=[chain[2].id])
        finish(api, 3)

        assert [task.id for task in waited.result()] == [chain[0].id, chain[1].id, new.id]


def test_the_verb_exits_1_once_the_group_cannot_go_on(shop):
    first = shop.send("lead", "api", "First", "--group", "g")
    second = shop.send("lead", "api", "Second", "--group", "g", "--after", first)
    outer = shop.send("lead", "api", "Outer", "--group", "h", "--after", second)
    shop.ok("api", "claim", first)
    shop.ok("api", "fail", first, "No")

    for group, reason, pending in (("g", "dead", second), ("h", "stuck", outer)):
        ran = shop.run("lead", "wait", "--group", group, "--timeout", "1m")

        assert (ran.code, ran.err) == (1, "")
        assert (ran.json["reason"], ran.json["pending"]) == (reason, [pending])
