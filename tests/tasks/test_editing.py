import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.shop import REPOSITORY

from postbox import (
    Blocked,
    LeaseNotOwned,
    TaskChanged,
    TooLarge,
    UsageError,
    WrongState,
)
from postbox.model.change import FINISHED, WORKING, change_of
from postbox.store.memory import Memory
from postbox.tasks import changes, editing


@pytest.fixture
def task(lead):
    return lead.send("web", "Fix the logn page", session="lead").id


@pytest.fixture
def rejected(lead, web):
    task = lead.send("web", "Fix the logn page", session="lead", review=True).id
    web.claim(task, session="worker")
    web.report(task, "Fixed", session="worker")
    return lead.reject(task, "It still fails", session="lead").id


def news(box, session):
    return "\n".join(notice.text for notice in box.watch(session=session, timeout=0))


def reassign(box, task, target):
    return editing.commit(box._context, task, "lead", {"target": target}, None, None)


def test_an_edit_changes_what_was_given_and_records_it(lead, web, task):
    lead.edit(task, "Fix the login page\r\n", priority="High", due="2h", session="lead")

    claimed = web.claim_next().task
    assert (claimed.body, claimed.priority) == ("Fix the login page", "high")
    assert claimed.due_ms
    record = claimed.history[0]
    assert (record["reason"], record["by"]) == ("edited", "lead")
    assert record["changed"] == "text, priority, due"


def test_an_edit_that_changes_nothing_leaves_no_record(lead, task):
    same = lead.edit(task, "Fix the logn page\n", priority="NORMAL", after=[], due="", subject="")

    assert same.repeated and same.history == []


def test_empty_values_clear(lead, task):
    options = {"subject": "Docs", "priority": "low", "not_before": "1h", "due": "2h"}
    later = lead.send("web", "Write the docs", after=[task], **options).id

    cleared = lead.edit(later, **dict.fromkeys((*options, "after"), ""))

    assert lead.show(later).revision == cleared.revision
    assert (cleared.subject, cleared.priority) == ("Write the docs", "normal")
    assert (cleared.blocked_by, cleared.not_before_ms, cleared.due_ms) == ([], None, None)


def test_a_time_of_zero_is_now(lead, task, clock):
    assert lead.edit(task, due=0).due_ms == clock.now_ms()


def test_a_subject_that_was_given_outlasts_the_text(lead, task):
    assert lead.edit(task, "First", subject="Login").subject == "Login"
    assert lead.edit(task, "Second").subject == "Login"


def test_a_task_cannot_be_due_before_it_may_start(lead, task):
    lead.edit(task, not_before="2h", due="3h")

    for times in ({"due": "1h"}, {"not_before": "4h"}, {"not_before": "9h", "due": "8h"}):
        with pytest.raises(UsageError, match="before it may start"):
            lead.edit(task, **times)
    assert lead.edit(task, not_before="", due="1h").due_ms


def test_a_task_cannot_be_left_with_no_text(lead, task):
    with pytest.raises(UsageError, match="no text"):
        lead.edit(task, " \n")
    lead.edit(task, "", subject="Only a subject")
    with pytest.raises(UsageError, match="no text"):
        lead.edit(task, subject="")


def test_the_whole_envelope_must_fit_but_its_history_is_free(lead, task):
    lead._context.config.max_envelope_bytes = 2000

    with pytest.raises(TooLarge):
        lead.edit(task, "x" * 1900)
    for letter in "abcdefghijklmnop":
        lead.edit(task, letter * 1200)
    with pytest.raises(TooLarge):
        lead.edit(task, subject="y" * 900)


@pytest.mark.parametrize(
    "wrong",
    [{"body": b"x"}, {"subject": 0}, {"priority": 1}, {"after": [1]}, {"after": 1}],
    ids=str,
)
def test_a_value_of_the_wrong_type_is_a_type_error(lead, task, wrong):
    with pytest.raises(TypeError):
        lead.edit(task, **wrong)


def test_only_a_waiting_task_can_be_edited(lead, web, task):
    web.claim(task, session="worker")
    with pytest.raises(WrongState, match=r"worker holds it.*--supersedes"):
        lead.edit(task, "New")
    lead.cancel(task)
    with pytest.raises(WrongState, match="postbox retry"):
        lead.edit(task, "New")


def test_an_edit_of_an_older_revision_is_refused(lead, task):
    read = lead.show(task).revision
    lead.edit(task, priority="low")

    with pytest.raises(TaskChanged, match="lead edited its priority"):
        lead.edit(task, "New", revision=read)


def test_a_stray_copy_of_a_done_task_is_not_edited(lead, web, task, tmp_path):
    path = Path(lead.show(task).path)
    shutil.copy(path, tmp_path / "backup")
    web.report(web.claim(task).task_id, "Fixed")
    shutil.copy(tmp_path / "backup", path)

    with pytest.raises(WrongState, match="web finished it"):
        lead.edit(task, "New")
    lead.status()  # A listing sets the copy aside.
    assert not path.exists() and lead.show(task).outcome == "Fixed"


def test_a_new_blocker_holds_the_task_back(lead, web, task, warnings):
    first = lead.send("web", "First").id
    lead.cancel(first)

    lead.edit(task, after=[first[-8:]])

    assert f"postbox retry {first[-8:]}" in warnings[-1]
    with pytest.raises(Blocked):
        web.claim(task)


def test_a_cycle_is_refused(lead, task):
    second = lead.send("web", "Second", after=[task]).id
    third = lead.send("web", "Third", after=[second]).id

    for blockers in ([third], [task], [task, lead.send("web", "Other").id]):
        with pytest.raises(UsageError, match="cycle"):
            lead.edit(task, "New", after=blockers)
    assert lead.show(task).history == []


def test_its_own_group_stands_for_the_other_members(lead):
    last = lead.send("web", "Release", group="night").id
    with pytest.raises(UsageError, match="wait for itself"):
        lead.edit(last, after="night")
    others = [lead.send("web", text, group="night").id for text in ("One", "Two")]

    assert lead.edit(last, after="Night").blocked_by == sorted(others)


_RACER = """
import sys, time
from postbox import Mailbox, UsageError
from postbox.tasks import editing

commit = editing.commit

def slow_commit(*arguments):
    time.sleep(0.05)  # Long enough for the other's search for a cycle, if nothing kept it out.
    return commit(*arguments)

editing.commit = slow_commit
box = Mailbox(sys.argv[1], durability="fast")
for line in sys.stdin:
    task, blocker = line.split()
    try:
        print(box.edit(task, after=[blocker]).state, flush=True)
    except UsageError as error:
        print(error.cause.partition(":")[0], flush=True)
"""


def test_of_two_processes_that_would_make_a_cycle_together_one_is_refused(lead, mailbox):
    command = [sys.executable, "-c", _RACER, mailbox]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    pipes["env"] = {"PYTHONPATH": str(REPOSITORY / "src"), "HOME": str(mailbox.parent)}
    with subprocess.Popen(command, **pipes) as one, subprocess.Popen(command, **pipes) as two:
        for turn in range(10):
            a, b = (lead.send("web", f"{name} {turn}").id for name in "ab")
            print(a, b, file=one.stdin)
            print(b, a, file=two.stdin)

            answers = sorted(racer.stdout.readline().strip() for racer in (one, two))

            assert answers == ["ready", "that would make a cycle"]
            assert len(lead.show(a).blocked_by + lead.show(b).blocked_by) == 1


def test_the_old_text_can_be_sent_again_after_an_edit(lead, task):
    lead.edit(task, "Something else")

    again = lead.send("web", "Fix the logn page", session="lead")

    assert again.id != task and not again.repeated
    assert lead.send("web", "Fix the logn page", session="lead").id == again.id


def test_a_key_still_stands_for_an_edited_task(lead, warnings):
    task = lead.send("web", "Old", key="once").id
    lead.edit(task, "New")
    warnings.clear()

    assert lead.send("web", "Old", key="once").body == "New"
    assert not [warning for warning in warnings if "key" in warning]


def test_the_target_is_told_again_and_the_editor_is_not(lead, web, task):
    assert "logn" in news(web, "worker")

    lead.edit(task, "Fix the login page", session="lead")
    assert 'lead edited its text: "Fix the login page"' in news(web, "worker")
    assert news(lead, "lead") == ""

    web.edit(task, priority="low", session="worker")
    assert news(web, "worker") == ""
    assert "web edited its priority" in news(web, "colleague")


def test_an_editor_that_puts_a_task_off_is_told_when_its_time_comes(web, task, clock):
    web.edit(task, not_before="1h", session="worker")
    assert news(web, "worker") == ""

    clock.advance("2h")

    assert "TASK" in news(web, "worker")


def test_the_former_target_is_told_as_of_a_reassignment(open_box, lead, web, task):
    reassign(lead, task, "api")
    lead.edit(task, priority="low", session="lead")

    assert "lead reassigned it to api" in news(web, "worker")
    assert "TASK" in news(open_box("api"), "other")


def test_another_spelling_of_the_target_is_no_change(lead, task):
    assert reassign(lead, task, "product:web").repeated


def test_an_edit_does_not_hide_that_a_task_came_back(lead, web, task):
    web.claim(task, session="worker")
    web.release(task, "No time", session="worker")
    web.edit(task, priority="high", session="worker")

    assert "RETURNED" in news(lead, "lead")
    assert web.release(task, "No time", session="worker").repeated


def test_a_retry_can_be_repeated_after_an_edit(lead, task):
    lead.cancel(task)
    lead.retry(task)
    lead.edit(task, "New")

    assert lead.retry(task).repeated


def test_a_rejected_task_still_returns_to_its_worker(open_box, lead, rejected):
    edited = lead.edit(rejected, priority="high")
    assert (edited.lane, edited.feedback) == ("doing", "It still fails")

    assert open_box("api").claim(rejected, session="worker").task_id == rejected


def test_a_rejected_task_can_be_reported_unclaimed_after_a_new_priority(lead, web, rejected):
    lead.edit(rejected, priority="high")

    assert web.report(rejected, "Fixed again", session="worker").state == "review"


def test_a_new_text_must_be_claimed_before_it_is_reported(lead, web, rejected):
    lead.edit(rejected, "Remove the login page")

    with pytest.raises(LeaseNotOwned, match=r"edited since.*postbox claim"):
        web.report(rejected, "Fixed again", session="worker")
    web.claim(rejected, session="worker")
    assert web.report(rejected, "Removed", session="worker").state == "review"


def test_work_that_was_finished_for_the_old_text_is_begun_anew(lead, web, task):
    def progress():
        seen = lead.show(task)
        return seen.resume, change_of(seen).stage, Memory(lead._context.store, seen, "web").round

    web.claim(task, session="worker")
    web.note(task, "Fixed", kind="outcome", session="worker")
    changes.record(web._context, task, "worker", {"stage": FINISHED})
    web.release(task, session="worker")

    lead.edit(task, priority="high")
    assert progress() == ("finalize", FINISHED, 0)
    lead.edit(task, "Remove the login page")
    assert progress() == ("replay", WORKING, 1)
