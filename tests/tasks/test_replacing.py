"""A replacement takes its task's place."""

import pytest

from postbox import Blocked, UsageError


@pytest.fixture
def chain(box):
    first = box.send("api", "First", group="g")
    typo = box.send("api", "Secnod", group="g", after=[first.id])
    return first, typo, box.send("api", "Third", group="g", after=[typo.id])


def drain(box):
    subjects = []
    while claim := box.claim_next():
        subjects.append(box.report(claim.task_id, "Done").subject)
    return subjects


def test_it_takes_the_blockers_the_group_and_the_dependents(box, chain):
    first, typo, third = chain

    new = box.send("api", "Second", supersedes=[typo.id], priority="high")

    assert (new.blocked_by, new.group) == ([first.id], "g")
    assert box.show(third.id).blocked_by == [new.id]
    with pytest.raises(Blocked):
        box.claim(new.id)
    assert box.status("g").attention == []
    assert drain(box) == ["First", "Second", "Third"]
    assert [task.state for task in box.wait(group="g", timeout=0)] == ["done"] * 3


def test_a_failed_task_can_be_replaced_and_a_dead_dependent_follows(box, chain):
    first, typo, _ = chain
    box.fail(box.claim(first.id).task_id, "No")
    box.cancel(typo.id)

    box.send("api", "Another first", supersedes=[first.id])
    box.retry(typo.id)

    assert box.show(first.id).dead_reason == "superseded"
    assert drain(box) == ["Another first", "Secnod", "Third"]


def test_a_later_task_that_names_the_old_one_waits_for_the_new(box, chain):
    new = box.send("api", "Second", supersedes=[chain[1].id])

    assert box.send("api", "Late", after=[chain[1].id]).blocked_by == [new.id]
    assert chain[1].id not in box.send("api", "Last", after=["g"]).blocked_by


def test_a_second_replacement_of_one_task_is_told_of_the_first(box, chain, warnings):
    first, again = (box.send("api", "Second", supersedes=[chain[1].id]) for _ in range(2))
    assert (again.id, warnings) == (first.id, [])

    other = box.send("api", "Its other half", supersedes=[chain[1].id])

    assert f"postbox cancel {first.id[-8:]}" in warnings[0]
    assert box.show(chain[2].id).blocked_by == [first.id, other.id]
    box.retry(chain[1].id)
    assert f"{first.id[-8:]} had replaced" in warnings[1]


def test_dependents_wait_for_each_of_several_replacements(box, chain):
    new = box.send_each("api,web", "Second", supersedes=[chain[1].id])

    assert box.show(chain[2].id).blocked_by == [task.id for task in new]
    assert {task.group for task in new} == {"g"}


def test_what_is_given_adds_to_the_blockers_and_overrides_the_group(box, chain):
    other = box.send("web", "Other")

    new = box.send("api", "Second", supersedes=[chain[1].id], after=[other.id], group="h")

    assert (new.blocked_by, new.group) == ([chain[0].id, other.id], "h")


def test_a_replacement_that_would_make_a_cycle_is_refused(box, chain):
    first, typo, third = chain

    for options in ({"supersedes": [first.id, third.id]}, {"after": [third.id]}):
        with pytest.raises(UsageError, match="cycle"):
            box.send("api", "New", **{"supersedes": [typo.id], **options})
    assert box.status().counts["ready"] == 3


def test_the_way_past_a_withdrawn_blocker_is_not_to_retry_it(box, chain):
    box.cancel(chain[1].id)

    (notice,) = box.status("g").attention

    assert f"postbox edit {chain[2].id[-8:]} --after {chain[0].id[-8:]}," in notice.text
    assert "retry" not in notice.text


def test_a_groups_retry_and_wait_leave_a_superseded_task_out(shop):
    old = shop.send("lead", "api", "Drop the table", "--group", "g")
    new = shop.send("lead", "api", "Archive the table", "--supersedes", old)
    shop.ok("lead", "cancel", new)

    assert [task["id"] for task in shop.ok("lead", "retry", "--group", "g").json["tasks"]] == [new]

    shop.ok("api", "work", "--until", "g", "--", "echo", "Archived")
    assert [task["id"] for task in shop.ok("lead", "wait", "--group", "g").json["tasks"]] == [new]
    assert [path.stem for path in shop.files("dead")] == [old]
