from pathlib import Path

import pytest

from postbox import (
    AlreadyClaimed,
    Blocked,
    LeaseNotOwned,
    NotSender,
    TaskChanged,
    WaitTimeout,
    WrongState,
)
from postbox.desk import Desk


@pytest.fixture
def boss(open_box):
    return open_box("boss")


@pytest.fixture
def reported(lead, web):
    task = lead.send("web", "Fix it", review=True, group="release")
    web.claim(task.id, session="w")
    return web.report(task.id, "first try", session="w")


def news(box, session):
    return list(box.watch(session=session, timeout=0))


def kinds(box, session):
    return [notice.kind for notice in news(box, session)]


def test_a_report_waits_for_its_senders_verdict(lead, web, reported, mailbox):
    assert (reported.lane, reported.outcome, reported.body) == ("review", "first try", "Fix it")
    assert reported.path == f"{mailbox}/review/{reported.id}.md"
    (notice,) = news(lead, "s")
    assert notice.kind == "review" and f"postbox review accept {reported.id[-8:]}" in notice.text
    with pytest.raises(AlreadyClaimed, match="waits for lead to review it"):
        web.claim(reported.id, session="other")

    done = lead.accept(reported.id, "Well done", session="s")

    assert (done.state, done.outcome, done.body) == ("done", "first try", "Fix it")
    assert news(lead, "s") == []
    (notice,) = news(web, "w")
    assert notice.text.startswith("ACCEPTED") and notice.text.endswith("note: Well done")
    assert news(web, "w") == []


def test_a_rejection_returns_with_its_feedback_and_the_next_report_is_shown(lead, web, reported):
    news(lead, "s")
    back = lead.reject(reported.id, "Add a test", session="s")

    assert (back.state, back.lane, back.attempts) == ("ready", "doing", 0)
    assert (back.outcome, back.envelope.body) == (None, "Fix it")
    (notice,) = news(web, "w")
    assert "lead rejected it" in notice.text and notice.text.endswith("feedback: Add a test")
    assert web.claim_next(session="w").task.feedback == "Add a test"

    again = web.report(reported.id, "first try", session="w")

    assert not again.repeated and again.envelope.body.count("## Outcome") == 1
    assert kinds(lead, "s") == ["review"]


def test_a_rejected_worker_may_report_anew_unclaimed_but_not_repeat_itself(lead, web, reported):
    lead.reject(reported.id, "Add a test")

    with pytest.raises(LeaseNotOwned, match="was rejected by lead"):
        web.report(reported.id, "first try", session="w")
    assert web.report(reported.id, "second try", session="w").state == "review"


def test_a_claimer_whose_child_reported_does_not_answer_the_rejection_unawares(lead, web, open_box):
    task = lead.send("web", "Fix it", review=True)
    web.claim(task.id, session="w")
    open_box("web").report(task.id, "first try", session="w")
    lead.reject(task.id, "Add a test")

    with pytest.raises(LeaseNotOwned, match="was rejected"):
        web.report(task.id, "what the child printed", session="w")


def test_a_rejection_lets_in_no_holder_whom_another_has_followed(lead, web, clock):
    task = lead.send("web", "Fix it", review=True)
    web.claim(task.id, session="slow", ttl="1m")
    clock.advance("2m")
    web.claim(task.id, session="w")
    web.report(task.id, "first try", session="w")
    lead.reject(task.id, "Add a test")

    with pytest.raises(LeaseNotOwned, match="lapsed"):
        web.report(task.id, "late", session="slow")


def test_a_rejection_reaches_a_worker_who_took_anothers_task(lead, open_box):
    api, task = open_box("api"), lead.send("web", "Fix it", review=True)
    api.claim(task.id, session="a", force=True)
    api.report(task.id, "first try", session="a")
    lead.reject(task.id, "Add a test")

    assert "Add a test" in news(api, "a")[0].text
    assert api.claim(task.id, session="a").task.holder == "a"


def test_notes_from_before_a_rejection_do_not_call_the_work_finished(lead, web):
    task = lead.send("web", "Fix it", review=True)
    web.claim(task.id)
    web.note(task.id, "All there", kind="outcome")
    assert web.report(task.id, "first try").resume == "skip"

    assert lead.reject(task.id, "Add a test").resume == "process"


def test_only_its_sender_or_the_boss_gives_the_verdict_unless_forced(web, boss, reported):
    for verdict in (web.accept, lambda i: web.reject(i, "No"), lambda i: web.move(i, "done")):
        with pytest.raises(NotSender, match="lead sent"):
            verdict(reported.id)

    boss.reject(reported.id, "No")
    web.report(reported.id, "second try", session="w")
    assert web.accept(reported.id, force=True).state == "done"


def test_a_report_takes_one_verdict_and_a_repeat_changes_nothing(lead, web, boss, reported):
    assert web.report(reported.id, "first try", session="w").repeated
    lead.accept(reported.id, "Good")

    assert lead.accept(reported.id, "Good").repeated
    assert web.report(reported.id, "first try", session="w").repeated
    for verdict in (boss.accept, lambda i: lead.reject(i, "No")):
        with pytest.raises(WrongState, match="lead has already accepted it"):
            verdict(reported.id)


def test_a_sender_hears_when_someone_else_accepts(lead, boss, reported):
    news(lead, "s")
    boss.accept(reported.id)

    assert "by web, in 0s, accepted by boss" in news(lead, "s")[0].text


def test_a_worker_that_took_its_lapsed_task_back_is_never_told_that_it_is_lost(lead, web, clock):
    task = lead.send("web", "Fix it", review=True)
    web.claim(task.id, session="w", ttl="1m")
    clock.advance("2m")
    web.sweep()
    web.claim(task.id, session="w")
    web.report(task.id, "fixed", session="w")
    lead.accept(task.id)

    assert kinds(web, "w") == ["moved"]


def test_a_verdict_on_a_report_that_was_since_replaced_is_refused(lead, web, boss, reported):
    boss.reject(reported.id, "No")
    web.report(reported.id, "second try", session="w")

    with pytest.raises(TaskChanged, match="web reported it"):
        lead.accept(reported.id, revision=reported.revision)


def test_only_accepted_work_frees_what_waits_for_it(lead, web, reported):
    later = lead.send("web", "Ship it", after="release")
    with pytest.raises(Blocked, match="which is in review"):
        web.claim(later.id)
    assert news(web, "other") == []

    lead.accept(reported.id)

    assert [task.outcome for task in web.claim(later.id).blockers] == ["first try"]


def test_a_review_ends_its_senders_wait_and_nobody_elses(lead, open_box, reported):
    assert [task.state for task in lead.wait(reported.id, timeout=0)] == ["review"]
    with pytest.raises(WaitTimeout):
        open_box("api").wait(reported.id, timeout=0)


def test_a_sender_does_not_wait_behind_its_own_verdict(lead, open_box, reported):
    second = open_box("api").send("web", "Ship it", after=reported.id)
    third = lead.send("web", "Announce it", after=second.id)

    assert [task.id for task in lead.wait(third.id, timeout=0)] == [reported.id]
    assert [task.id for task in lead.wait(reported.id, third.id, timeout=0)] == [reported.id]


def test_a_review_stays_before_its_sender_however_old_and_often_seen(lead, web, reported, clock):
    lead.inbox()
    clock.advance("400d")
    lead.cleanup(delete=True)

    assert [task.id for task in lead.inbox().review] == [reported.id]
    assert [notice.kind for notice in lead.status().attention] == ["review"]
    assert lead.status("release").counts["review"] == 1
    assert (web.inbox().review, web.status().attention) == ([], [])


def test_the_senders_own_verdict_counts_as_seeing_the_outcome(lead, reported, clock):
    lead.accept(reported.id)
    clock.advance("400d")

    assert lead.cleanup().archived == 1


def test_cleanup_keeps_the_blocker_of_a_task_that_may_yet_be_rejected(lead, web, clock):
    first = lead.send("web", "Plan it")
    second = lead.send("web", "Do it", after=first.id, review=True)
    for task in (first, second):
        web.report(web.claim(task.id).task_id)
    lead.wait(first.id)
    clock.advance("400d")

    assert lead.cleanup(delete=True).deleted == 0


@pytest.mark.parametrize("how", ["cancelled", "superseded"])
def test_work_in_review_can_be_withdrawn_and_its_worker_is_told(lead, web, reported, how):
    if how == "cancelled":
        lead.cancel(reported.id)
    else:
        lead.send("api", "Fix it there", supersedes=reported.id)

    assert lead.show(reported.id).dead_reason == how
    assert f"lead {how} it" in news(web, "w")[0].text
    again = lead.retry(reported.id)
    assert (again.lane, again.body, again.needs_review) == ("todo", "Fix it", True)


def test_a_task_in_review_is_open_to_a_repeated_send(lead, reported):
    assert lead.send("web", "Fix it", review=True, group="release").id == reported.id
    assert lead.send("web", "Fix it", group="release").id != reported.id


def test_search_and_the_log_know_of_reviews(lead, web, reported):
    assert [task.id for task in lead.search(state="review")] == [reported.id]
    lead.reject(reported.id, "Add a test")
    assert [task.id for task in lead.search("first try add")] == [reported.id]
    lead.move(reported.id, "review")
    lead.accept(reported.id)

    events = [event["event"] for event in lead.log(reported.id)]
    assert events == ["send", "claim", "report", "reject", "move", "accept"]


def test_a_restored_copy_in_review_cannot_replace_an_accepted_outcome(lead, reported, mailbox):
    copy = mailbox / "review" / f"{reported.id}.md"
    backup = copy.read_bytes()
    lead.accept(reported.id, "Good")
    copy.write_bytes(backup)

    assert any("earlier copies" in p.problem for p in Desk(mailbox).health().problems([]))
    with pytest.raises(WrongState, match="already accepted"):
        lead.reject(reported.id, "No")
    assert lead.show(reported.id).history[-1]["note"] == "Good"


@pytest.mark.parametrize(
    ("line", "state"),
    [("Review: Yes", "review"), ('review: "TRUE"', "review"), ("review: no", "done")],
)
def test_review_can_be_asked_for_in_an_editor(lead, web, mailbox, line, state):
    task = lead.send("web", "Fix it")
    file = mailbox / "ready" / f"{task.id}.md"
    file.write_text(file.read_text().replace("---\n", f"---\n{line}\n", 1))

    assert web.report(web.claim(task.id).task_id).state == state


def test_a_rejection_takes_the_outcome_off_a_body_whose_line_ends_were_edited(lead, reported):
    file = Path(reported.path)
    file.write_text(file.read_text().replace("## Outcome\n", "## Outcome  \n"))

    assert lead.reject(reported.id, "Add a test").envelope.body == "Fix it"
