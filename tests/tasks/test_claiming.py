import itertools
import shutil

import pytest

from postbox import AlreadyClaimed, AmbiguousId, Blocked, NoSuchTask, NotAddressed, UsageError
from postbox.store.disk import Disk


def drain(box):
    return [claim.task.body for claim in iter(box.claim_next, None)]


def test_the_lease_is_in_the_file_name(box, clock, mailbox):
    task = box.send("web", "text")

    claim = box.claim(task.id, session="api.v1.2", ttl="10m")

    assert claim.expires_ms == clock.now_ms() + 600_000
    names = [path.name for path in (mailbox / "claimed").iterdir()]
    assert names == [f"{task.id}.api.v1.2.{claim.expires_ms}.md"]


def test_a_second_session_is_refused(box, clock):
    task = box.send("web", "text")
    box.claim(task.id, session="first")
    clock.advance("3m")

    with pytest.raises(AlreadyClaimed, match=r"\(first\) has held \w{8} for 3m"):
        box.claim(task.id, session="second")


def test_a_repeated_claim_changes_nothing(box):
    task = box.send("web", "text")
    first = box.claim(task.id, session="s")

    again = box.claim(task.id, session="s")

    assert again.task.repeated and again.expires_ms == first.expires_ms
    assert (len(again.task.history), again.task.attempts) == (1, 0)


def test_a_lapsed_claim_can_be_taken_with_no_sweep(box, clock):
    task = box.send("web", "text")
    box.claim(task.id, session="first", ttl="1m")
    clock.advance("2m")

    assert box.claim(task.id, session="second").task.attempts == 1


@pytest.mark.parametrize("typed", ["0badc0de", "../../etc/passwd", "", "*", "0" * 300])
def test_an_unknown_id_is_no_such_task(box, typed):
    box.send("web", "text")

    with pytest.raises(NoSuchTask):
        box.claim(typed)


@pytest.mark.parametrize("session", ["../up", "a/b", "..", "", "x" * 129, "a\nb"])
def test_a_session_cannot_leave_the_mailbox(box, session):
    task = box.send("web", "text")

    with pytest.raises(UsageError):
        box.claim(task.id, session=session)
    assert box.show(task.id).state == "ready"


def test_tasks_sent_together_have_short_ids_that_all_work(box):
    ids = [box.send("web", str(number)).id for number in range(20)]

    assert [box.show(task_id[-8:].upper()).id for task_id in ids] == ids
    shared = next(d for d in "0123456789abcdef" if sum(i.endswith(d) for i in ids) > 1)
    with pytest.raises(AmbiguousId) as refusal:
        box.show(shared)
    assert refusal.value.details["candidates"] == [i for i in ids if i.endswith(shared)]


def test_someone_elses_task_needs_force(open_box):
    task = open_box("lead").send("product:web", "text")
    api = open_box("api")

    assert api.claim_next() is None
    with pytest.raises(NotAddressed, match="is for web, and you are api"):
        api.claim(task.id)
    assert api.claim(task.id, force=True).task.state == "claimed"


def test_the_next_task_is_the_most_urgent_then_the_oldest(box):
    for body, priority in enumerate(["low", "normal", "high", "normal", "high"]):
        box.send("web", str(body), priority=priority)

    assert drain(box) == ["2", "4", "1", "3", "0"]


def test_an_urgent_task_passes_a_long_queue_that_is_being_drained(box, open_box):
    for number in range(300):
        box.send("web", str(number))
    assert box.claim_next().task.body == "0"

    open_box().send("web", "urgent", priority="high")

    assert drain(box) == ["urgent", *map(str, range(1, 300))]


def test_a_task_waits_for_its_blockers_and_gets_their_outcomes(box):
    first, second = box.send("api", "first"), box.send("api", "second")
    last = box.send("web", "last", after=[first.id, second.id])
    box.claim(first.id)
    box.report(first.id, "one")
    box.claim(second.id)

    assert box.claim_next() is None
    assert [task.id for task in box.inbox().waiting] == [last.id]
    with pytest.raises(Blocked, match=f"waits for {second.id[-8:]}"):
        box.claim(last.id, force=True)

    box.report(second.id, "two")
    assert [blocker.outcome for blocker in box.claim_next().blockers] == ["one", "two"]


def test_a_dead_blocker_is_reported_and_a_retry_mends_it(box):
    first = box.send("api", "first")
    last = box.send("web", "last", after=[first.id])
    box.cancel(first.id)

    with pytest.raises(Blocked, match=f"which was cancelled.*postbox retry {first.id[-8:]}"):
        box.claim(last.id)
    assert [notice.kind for notice in box.status().attention] == ["stuck"]

    box.retry(first.id)
    box.claim(first.id)
    box.report(first.id)
    assert box.claim(last.id).task_id == last.id


def test_a_blocker_that_cannot_be_found_never_counts_as_done(box, mailbox):
    first = box.send("api", "first")
    last = box.send("web", "last", after=[first.id])
    (mailbox / "ready" / f"{first.id}.md").unlink()

    with pytest.raises(Blocked, match="cannot be found"):
        box.claim(last.id)
    assert "cannot be found" in box.status().attention[0].text


def test_a_task_waits_for_its_time(box, clock):
    task = box.send("web", "text", not_before="1h")

    with pytest.raises(Blocked, match="waits until"):
        box.claim(task.id)
    clock.advance("1h")
    assert drain(box) == ["text"]


def test_a_finished_task_that_a_backup_brought_back_is_not_done_twice(box, tmp_path):
    task = box.send("web", "text")
    shutil.copy(task.path, tmp_path / "backup")
    box.claim(task.id)
    box.report(task.id, "the one outcome")
    shutil.copy(tmp_path / "backup", task.path)

    assert box.claim_next() is None
    assert box.show(task.id).outcome == "the one outcome"


def test_a_long_chain_is_drained_in_order_without_a_listing_for_each_link(open_box, clock):
    class CountingDisk(Disk):
        listings = 0

        def versions(self, directory, *, edited):
            self.listings += 1
            return super().versions(directory, edited=edited)

    ticks, disk = itertools.count(), CountingDisk()
    clock.elapsed = lambda: next(ticks) ** 0.01
    box, ids = open_box(_disk=disk), []
    for number in range(200):
        ids.append(box.send("web", str(number), after=ids[-1:]).id)

    assert [box.report(claim.task_id).id for claim in iter(box.claim_next, None)] == ids
    assert disk.listings < 10
