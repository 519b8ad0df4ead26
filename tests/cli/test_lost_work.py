"""`inbox` tells a worker what others did to its work, also where no hook runs."""

import pytest
from support.clock import FakeClock

from postbox import Mailbox


@pytest.fixture
def held(shop):
    task = shop.send("lead", "api", "Add GET /health")
    shop.ok("api", "claim", task)
    return task


def notices(shop, *flags, folder="api"):
    listed = shop.ok(folder, "inbox", "--json", *flags).json["notices"]
    return [(notice["kind"], notice["id"]) for notice in listed]


def test_a_cancelled_claim_is_one_row_with_its_reason(shop, held):
    shop.ok("lead", "cancel", held, "Not needed\nany more")

    [row] = shop.ok("api", "inbox").out.splitlines()

    assert row.startswith(f"CANCELLED {held}  by lead; you no longer hold it")
    assert row.endswith("reason: Not needed any more")
    assert notices(shop) == [("lost", held)]
    assert "1 lost or moved task" in shop.ok("api", "inbox", "--format", "pointer").out
    assert notices(shop, folder="web") == notices(shop, folder="lead") == []


def test_a_reassigned_claim_is_told_wherever_the_task_has_got_to(shop, held):
    shop.ok("lead", "move", held, "--to", "web")
    assert notices(shop) == [("lost", held)]
    shop.ok("web", "claim", held)
    assert notices(shop) == [("lost", held)]
    shop.ok("web", "report", held, "Added")
    assert notices(shop) == [("lost", held)]
    assert "web" in shop.ok("api", "inbox").out


def test_an_unclaimed_task_that_was_reassigned_is_told_to_its_address(shop):
    task = shop.send("lead", "api", "Add GET /health")
    shop.ok("lead", "move", task, "--to", "web")

    assert notices(shop) == [("moved", task)]
    assert notices(shop, "--identities", "api", folder="web") == [("moved", task)]


def test_what_the_worker_did_itself_is_no_news(shop, held):
    shop.ok("api", "release", held)

    assert notices(shop) == []


def test_a_loss_is_no_longer_told_once_the_worker_has_the_task_again(shop, held):
    shop.ok("lead", "cancel", held)
    shop.ok("lead", "retry", held)
    shop.ok("api", "claim", held)

    assert notices(shop) == []


def test_a_session_that_marks_its_inbox_is_told_once_and_its_hook_does_not_repeat_it(shop):
    task = shop.send("lead", "api", "Add GET /health")
    shop.ok("api", "claim", task, "--session", "s")
    shop.ok("lead", "cancel", task)
    flags = ("--session", "s", "--mark-processed")

    assert notices(shop, *flags) == [("lost", task)]
    assert notices(shop, *flags) == []
    assert "CANCELLED" not in shop.prompt("api", "s").model


def test_a_notice_stays_until_it_was_seen_and_for_a_day_in_a_large_mailbox(shop):
    clock = FakeClock()
    lead, api = (
        Mailbox(shop.mailbox, identities=[name], durability="fast", _clock=clock)
        for name in ("lead", "api")
    )
    for number in range(20):
        lead.cancel(lead.send("web", f"Other {number}", force=True).id, session="l")
    task = lead.send("api", "Add GET /health", force=True)
    api.claim(task.id, session="a")
    lead.cancel(task.id, session="l")

    clock.advance("3d")

    assert [notice.task.id for notice in api.inbox(session="a").notices] == [task.id]
    assert api.inbox(session="a").notices == []
