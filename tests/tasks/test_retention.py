import pytest

from postbox import NoSuchTask, UsageError


@pytest.fixture
def finish(lead, box):
    def finished(body="Fix the login page", outcome="fixed", **more):
        task = lead.send("web", body, **more)
        box.claim(task.id, session="worker")
        return box.report(task.id, outcome, session="worker")

    return finished


def test_old_work_moves_to_an_archive_that_show_and_search_read(lead, finish, clock, mailbox):
    old = finish()
    lead.inbox()
    clock.advance("31d")
    recent = finish("Something newer")

    counts = lead.cleanup()

    assert (counts.archived, counts.deletable, counts.deleted) == (1, 1, 0)
    assert [path.stem for path in (mailbox / "done").iterdir()] == [recent.id]
    assert lead.show(old.id[-8:]).outcome == "fixed"
    assert [task.id for task in lead.search("LOGIN fixed")] == [old.id]


def test_an_outcome_that_its_sender_has_not_seen_is_never_deleted(lead, box, finish, clock):
    task = finish()
    clock.advance("400d")
    box.show(task.id)

    counts = box.cleanup(delete=True)

    assert (counts.archived, counts.deleted, counts.unseen) == (0, 0, 1)
    assert [done.id for done in lead.inbox().done] == [task.id]
    assert box.cleanup(delete=True).deleted == 1


def test_deleting_frees_the_key_and_leaves_nothing_of_the_task(lead, finish, clock, mailbox):
    task = finish(key="nightly")
    lead.inbox(mark=True)
    clock.advance("31d")
    lead.cleanup()
    assert lead.send("web", "Fix the login page", key="nightly").id == task.id

    lead.cleanup(delete=True)

    assert not list(mailbox.rglob(f"{task.id}*"))
    with pytest.raises(NoSuchTask):
        lead.show(task.id)
    assert lead.send("web", "again", key="nightly").id != task.id


def test_a_blocker_outlives_retention_while_a_task_waits_for_it(lead, box, finish, clock):
    first = finish()
    last = lead.send("web", "last", after=[first.id])
    lead.inbox()
    clock.advance("31d")

    assert lead.cleanup(delete=True).deleted == 0
    assert [blocker.outcome for blocker in box.claim(last.id).blockers] == ["fixed"]


def test_an_archived_dead_task_can_be_retried(lead, clock, mailbox):
    task = lead.cancel(lead.send("web", "text").id)
    clock.advance("31d")
    assert lead.cleanup().archived == 1

    assert lead.retry(task.id).state == "ready"
    assert len(list(mailbox.rglob(f"{task.id}.md"))) == 1


def test_search_filters_by_address_state_and_time(lead, box, finish, clock):
    done = finish("Café menu")
    clock.advance("3d")
    waiting = box.send("api", "Other words", source="product:ops")

    def found(text="", **filters):
        return [task.id for task in box.search(text, **filters)]

    assert found() == [waiting.id, done.id]
    assert found("cafe\u0301") == found(source="lead") == found(until="2d") == [done.id]
    assert found(target="API") == found(state="ready") == found(since="2d") == [waiting.id]
    assert found("menu words") == []
    with pytest.raises(UsageError, match="not a state"):
        box.search(state="finished")


def test_a_look_from_another_folder_is_not_the_senders(open_box, finish, clock):
    finish()
    clock.advance("31d")

    assert len(open_box("web").inbox(as_source="lead").done) == 1
    assert open_box("web").cleanup(delete=True).unseen == 1


def test_a_blocker_stays_while_the_dead_task_behind_it_can_be_retried(lead, box, finish, clock):
    second = lead.send("web", "second", after=[finish().id])
    lead.send("web", "third", after=[second.id])
    box.fail(box.claim(second.id).task_id)
    lead.inbox()
    clock.advance("31d")

    lead.cleanup(delete=True)

    lead.retry(second.id)
    assert box.claim(second.id).blockers[0].outcome == "fixed"


def test_a_dead_task_is_archived_only_with_the_last_of_its_group(lead, web, clock):
    failed, late = (lead.send("web", text, group="night").id for text in ("One", "Two"))
    web.fail(web.claim(failed).task_id, "No")
    lead.inbox()
    clock.advance("31d")

    assert lead.cleanup().archived == 0
    web.report(web.claim(late).task_id, "Done")
    assert [task.state for task in lead.wait(group="night")] == ["dead", "done"]
    clock.advance("31d")
    assert lead.cleanup().archived == 2
