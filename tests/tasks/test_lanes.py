from itertools import permutations

import pytest

from postbox import (
    AlreadyClaimed,
    Blocked,
    LeaseNotOwned,
    NotAddressed,
    TaskChanged,
    UsageError,
    WrongState,
)

LANES = ("todo", "doing", "review", "done")


@pytest.fixture
def boss(open_box):
    return open_box("boss")


@pytest.fixture
def task(lead):
    return lead.send("web", "Fix it")


def news(box, session):
    return [notice.text for notice in box.watch(session=session, timeout=0)]


@pytest.mark.parametrize(("start", "end"), list(permutations(LANES, 2)))
def test_a_move_skips_a_lane_only_by_force_and_done_is_final(boss, task, start, end):
    boss.move(task.id, start, force=True)
    if start == "done":
        with pytest.raises(WrongState, match="done is final"):
            boss.move(task.id, end, force=True)
        return
    skips = abs(LANES.index(start) - LANES.index(end)) > 1
    if skips:
        with pytest.raises(WrongState, match="would skip"):
            boss.move(task.id, end)

    moved = boss.move(task.id, end, force=skips)

    assert (moved.lane, moved.body, boss.show(task.id).revision) == (end, "Fix it", moved.revision)
    assert boss.move(task.id, end.upper()).repeated


def test_a_task_moved_to_doing_stays_there_until_its_assignee_claims_it(boss, web, task, clock):
    news(web, "w")
    boss.move(task.id, "doing")
    clock.advance("30d")

    assert "boss moved it to doing" in news(web, "w")[0]
    assert (boss.sweep(), boss.show(task.id).lane) == ([], "doing")
    assert web.claim_next(session="w").task.lane == "doing"
    assert web.release(task.id, session="w").lane == "todo"


def test_only_its_assignee_may_report_it_without_a_claim(boss, web, api, task):
    with pytest.raises(LeaseNotOwned):
        web.report(task.id, "fixed")
    boss.move(task.id, "doing")

    with pytest.raises(LeaseNotOwned):
        api.report(task.id, "fixed")
    assert web.report(task.id, "fixed").state == "done"


def test_an_agent_that_starts_its_own_task_claims_it(web, task):
    assert web.move(task.id, "doing", session="w").holder == "w"
    with pytest.raises(AlreadyClaimed):
        web.move(task.id, "doing", session="other")


def test_the_bosss_own_task_gets_no_lease_that_could_lapse(lead, boss):
    assert boss.move(lead.send("boss", "Sign it").id, "doing").expires_ms is None


@pytest.mark.parametrize("lane", ["todo", "review"])
def test_a_holder_whose_task_is_moved_is_told_and_its_late_text_is_kept(boss, web, task, lane):
    web.claim(task.id, session="w")
    boss.move(task.id, lane)

    (told,) = news(web, "w")
    assert f"by boss, who moved it to {lane}; you no longer hold it" in told
    with pytest.raises(LeaseNotOwned, match=f"boss moved it to {lane}. Your text is kept"):
        web.report(task.id, "fixed", session="w")


def test_nobody_is_told_of_their_own_move(lead, web, task):
    web.claim(task.id, session="w")
    web.move(task.id, "todo", session="w")
    assert news(web, "w") == [] and "web moved it to todo" in news(lead, "s")[0]

    web.claim(task.id, session="w")
    lead.move(task.id, "todo", session="s")
    assert news(lead, "s") == []


def test_an_assignee_that_never_claimed_is_told_and_later_sessions_are_not(boss, web, task, clock):
    boss.move(task.id, "done", force=True)
    clock.advance("20d")

    assert "boss moved it to done" in news(web, "first")[0]
    assert news(web, "second") == []


def test_a_task_moved_to_review_is_reviewed_again_after_a_rejection(boss, web, task):
    boss.move(task.id, "review", force=True)
    boss.move(task.id, "doing")

    assert web.report(task.id, "fixed").state == "review"


def test_a_reassignment_tells_both_even_after_the_task_has_moved_on(lead, web, api, task):
    assert lead.move(task.id, to="api").lane == "todo"

    assert "lead reassigned it to api" in news(api, "a")[0]
    with pytest.raises(NotAddressed):
        web.claim(task.id)
    api.report(api.claim(task.id).task_id)
    assert "lead reassigned it to api" in news(web, "w")[0]


def test_a_reassignment_is_found_through_the_cache(lead, web, task):
    for number in range(20):
        lead.send("api", f"Task {number}")
    lead.move(task.id, to="api")
    lead.status()

    assert "reassigned" in news(web, "w")[0]


def test_reassigning_a_claim_ends_it_and_keeps_the_lane(lead, web, api, task):
    web.claim(task.id, session="w")

    moved = lead.move(task.id, to="api")

    assert (moved.lane, moved.holder, moved.attempts) == ("doing", None, 0)
    assert len(news(web, "w")) == 1
    with pytest.raises(LeaseNotOwned, match="reassigned it to api"):
        web.report(task.id, "fixed", session="w")
    assert lead.reply(task.id, "Start with the tests").recipients == ["api"]


def test_a_reassigned_task_is_no_repeat_of_a_send_to_its_first_target(lead, task, warnings):
    keyed = lead.send("web", "Once", key="k")
    for sent in (task, keyed):
        lead.move(sent.id, to="api")

    assert not lead.send("web", "Fix it").repeated
    assert lead.send("web", "Once", key="k").repeated and warnings == []


def test_reported_work_is_reassigned_only_by_sending_it_back(lead, web, task):
    web.claim(task.id, session="w")
    web.move(task.id, "review", session="w")
    with pytest.raises(WrongState, match="doing --to"):
        lead.move(task.id, to="api")

    assert lead.move(task.id, "doing", to="api").target == "api"
    with pytest.raises(NotAddressed):
        web.claim(task.id, session="w")


def test_dead_work_comes_back_by_way_of_todo(lead, web, task):
    web.fail(web.claim(task.id).task_id)
    with pytest.raises(WrongState, match="would skip todo"):
        lead.move(task.id, "doing")

    back = lead.move(task.id, "todo", to="api")

    assert (back.lane, back.target, back.attempts, back.dead_reason) == ("todo", "api", 0, None)


def test_a_blocked_task_starts_only_by_force_and_can_then_be_claimed(lead, web, task):
    later = lead.send("web", "Ship it", after=task.id, not_before="2h")
    for mover in (lead, web):
        with pytest.raises(Blocked, match="--force"):
            mover.move(later.id, "doing")

    lead.move(later.id, "doing", force=True)

    assert web.claim(later.id).task.envelope.fields["related"] == [task.id]


def test_an_assignee_that_forces_its_blocked_task_to_start_holds_it(lead, web, task):
    later = lead.send("web", "Ship it", after=task.id)

    moved = web.move(later.id, "doing", force=True, session="w")

    assert (moved.holder, moved.blocked_by) == ("w", [])


def test_a_move_is_refused_if_the_task_changed_but_a_renewal_is_no_change(boss, web, task):
    held = web.claim(task.id).task
    with pytest.raises(TaskChanged, match="web claimed it"):
        boss.move(task.id, "doing", revision=task.revision)
    noted = web.note(task.id, "Half way")
    with pytest.raises(TaskChanged, match="note"):
        boss.move(task.id, "review", revision=held.revision)

    web.renew(task.id, ttl="9h")

    assert boss.move(task.id, "review", revision=noted.revision).lane == "review"


def test_an_edit_by_hand_is_a_change(boss, task, mailbox):
    assert boss.show(task.id).revision == task.revision
    file = mailbox / "ready" / f"{task.id}.md"
    file.write_text(file.read_text().replace("Fix it", "Drop it"))

    with pytest.raises(TaskChanged, match="edited"):
        boss.move(task.id, "doing", revision=task.revision)


@pytest.mark.parametrize(
    "terms",
    [{}, {"lane": "dead"}, {"lane": ""}, {"to": ""}, {"to": "#ops"}, {"to": "api,web"}],
    ids=str,
)
def test_a_move_to_nowhere_is_refused(lead, task, terms):
    with pytest.raises(UsageError):
        lead.move(task.id, **terms)
    assert lead.show(task.id).history == []
