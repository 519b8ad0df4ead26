"""A backup is unpacked over a live mailbox, or the mailbox loses a task that someone works on."""

import itertools
import shutil
import subprocess
from pathlib import Path

import pytest
from support.disks import InterruptedDisk

from postbox import ConfigError, LeaseNotOwned, Mailbox, NotClaimable, PostboxError


def back_up(shop):
    assert shop.execute(["tar", "cf", "backup.tar", "_briefs"], ".").code == 0


def unpack(shop):
    assert shop.execute(["tar", "xf", "backup.tar"], ".").code == 0


def test_a_second_report_is_refused_and_kept(shop):
    task_id = shop.send("lead", "api", "Add GET /health")
    shop.ok("api", "claim", task_id)
    back_up(shop)
    shop.ok("api", "report", task_id, "FIRST")
    unpack(shop)

    second = shop.run("api", "report", task_id, "SECOND")

    assert second.code == 4 and "SECOND" in Path(second.json["kept"]).read_text()
    assert shop.ok("lead", "show", task_id).json["outcome_ref"] == "FIRST"
    assert shop.files("claimed") == []


def test_status_names_all_outdated_copies_in_one_line_with_the_command_that_clears_them(shop):
    ids = [shop.send("lead", "api", f"Task {number}") for number in range(3)]
    back_up(shop)
    for task_id in ids:
        shop.ok("lead", "cancel", task_id)
    unpack(shop)

    status = shop.ok("lead", "status").json

    assert (status["counts"]["ready"], status["counts"]["dead"]) == (0, 3)
    (notice,) = status["attention"]
    subprocess.run(notice["text"].rpartition("to clear it: ")[2][:-1], shell=True, check=True)
    assert shop.ok("lead", "status").json["attention"] == []


@pytest.mark.parametrize("loss", ["task", "mailbox"])
def test_a_report_on_what_is_gone_keeps_its_text(shop, loss):
    task_id = shop.send("lead", "api", "Add GET /health")
    shop.ok("api", "claim", task_id)
    shutil.rmtree(shop.mailbox / "claimed" if loss == "task" else shop.mailbox)

    ran = shop.run("api", "report", task_id[-8:], "An hour of work")

    assert ran.json["kept"] in ran.refused(6 if loss == "task" else 1)
    assert "An hour of work" in Path(ran.json["kept"]).read_text()
    assert shop.mailbox.exists() == (loss == "task")


def life(box, clock, task_id):
    """Each step leaves the task in another place, or further on in the same one."""
    yield
    for step in (
        lambda: box.claim(task_id, session="one"),
        lambda: box.note(task_id, "Half done", session="one"),
        lambda: box.renew(task_id, session="one", ttl="90d"),
        lambda: box.release(task_id, session="one"),
        lambda: box.cancel(task_id, session="lead"),
        lambda: (clock.advance("60d"), box.cleanup()),
        lambda: box.retry(task_id),
        lambda: box.claim(task_id, session="two"),
        lambda: box.report(task_id, "The outcome", session="two"),
        lambda: box.accept(task_id, session="lead"),
        lambda: (box.inbox(session="lead"), clock.advance("60d"), box.cleanup()),
    ):
        step()
        yield


@pytest.mark.parametrize("first_call", ["status", "claim", "claim_next", "report"])
def test_whichever_two_moments_meet_the_later_holds(box, open_box, clock, mailbox, first_call):
    task_id = box.send("web", "text", review=True, session="lead").id
    moments = []
    for _ in life(box, clock, task_id):
        path = Path(box.show(task_id).path)
        moments.append((path, path.read_bytes(), box.show(task_id), clock.now_ms()))
    assert {path.parent.parent.name for path, *_ in moments} == {"mailbox", "archive"}

    for (old_path, old, *_), (path, data, task, now_ms) in itertools.combinations(moments, 2):
        if old_path == path or old == data:
            continue
        for file in mailbox.rglob(f"{task_id}*.md"):
            file.unlink()
        old_path.write_bytes(old)
        path.write_bytes(data)
        clock._now_ms, caller = now_ms, open_box()

        assert caller.show(task_id).history == task.history
        try:
            if first_call == "status":
                assert sum(caller.status().counts.values()) == (path.parent.parent == mailbox)
            elif first_call == "claim":
                assert caller.claim(task_id, session="three") and task.state == "ready"
            elif first_call == "claim_next":
                assert bool(caller.claim_next(session="three")) == (task.state == "ready")
            else:
                assert caller.report(task_id, "Other", session="one") and task.holder == "one"
        except NotClaimable:
            assert task.state != "ready"
        except LeaseNotOwned:
            assert task.holder != "one"
        after = caller.show(task_id)
        assert after.history[: len(task.history)] == task.history and after.notes == task.notes


@pytest.fixture
def caught_half_way(open_box, mailbox, tmp_path):
    """A caller whose move is backed up to `moving/`, once committed and before it is published."""

    def copy():
        shutil.copytree(mailbox / ".moving", tmp_path / "moving")

    return open_box(_disk=InterruptedDisk(copy, out_of=".moving"))


def test_a_move_that_the_backup_caught_half_way_does_not_replace_what_came_after(
    box, caught_half_way, clock, mailbox, tmp_path
):
    task_id = box.send("web", "text", review=True).id
    box.claim(task_id)
    caught_half_way.report(task_id, "Rejected work")
    box.reject(task_id, "No")
    box.report(box.claim(task_id).task_id, "Good work")
    shutil.copytree(tmp_path / "moving", mailbox / ".moving", dirs_exist_ok=True)
    clock.advance("1m")

    box.sweep()

    assert box.show(task_id).outcome == "Good work"


@pytest.mark.parametrize("damaged", [False, True])
def test_a_move_under_way_replaces_an_earlier_copy_unless_its_own_file_is_damaged(
    box, caught_half_way, mailbox, tmp_path, damaged
):
    ready = Path(box.send("web", "text").path)
    as_sent = ready.read_bytes()
    caught_half_way.edit(ready.stem, "edited")
    (entry,) = (tmp_path / "moving").iterdir()
    (mailbox / ".moving" / entry.name).write_bytes(b"half" if damaged else entry.read_bytes())
    ready.write_bytes(as_sent)

    box.sweep()

    (set_aside,) = (mailbox / "quarantine").rglob(f"{ready.stem}*")
    expected = ("text", b"half") if damaged else ("edited", as_sent)
    assert (box.show(ready.stem).body, set_aside.read_bytes()) == expected


def test_a_report_that_a_backup_caught_half_way_never_replaces_the_one_in_done(
    box, caught_half_way, mailbox, tmp_path
):
    task = box.send("web", "text")
    as_sent = Path(task.path).read_bytes()
    box.release(box.claim(task.id).task_id)
    box.claim(task.id)
    done = caught_half_way.report(task.id, "Undone work")
    Path(done.path).unlink()
    Path(task.path).write_bytes(as_sent)
    box.report(box.claim(task.id).task_id, "Accepted work")
    shutil.copytree(tmp_path / "moving", mailbox / ".moving", dirs_exist_ok=True)

    box.sweep()

    (kept,) = (mailbox / "refused" / task.id).iterdir()
    assert box.show(task.id).outcome == "Accepted work" and "Undone work" in kept.read_text()


def test_of_two_copies_that_are_reported_at_once_one_outcome_is_accepted(box, open_box, mailbox):
    task_id = box.send("web", "text").id
    earlier = Path(box.claim(task_id, session="one").task.path)
    backup = earlier.read_bytes()
    box.release(task_id, session="one")
    box.claim(task_id, session="two")
    accepted, restores = [], [earlier]

    def report(caller, session):
        try:
            accepted.append(caller.report(task_id, f"By {session}", session=session).outcome)
        except PostboxError as refusal:
            assert f"By {session}" in Path(refusal.details["kept"]).read_text()

    def restore_and_report():
        if restores:
            restores.pop().write_bytes(backup)
            report(open_box(), "one")

    report(open_box(_disk=InterruptedDisk(restore_and_report, out_of=".tmp")), "two")

    assert accepted == [box.show(task_id).outcome] == ["By two"]


def test_a_backup_without_staged_files_cannot_let_a_frozen_report_replace_an_outcome(
    box, open_box, clock, mailbox, tmp_path
):
    def freeze():
        shutil.copytree(mailbox, tmp_path / "backup", ignore=shutil.ignore_patterns(".tmp"))
        clock.advance("2h")
        box.report(box.claim(task_id, session="two").task_id, "By two", session="two")
        shutil.copytree(tmp_path / "backup", mailbox, dirs_exist_ok=True)

    task_id = box.claim(box.send("web", "text").id, session="one").task_id
    pending = [freeze]
    disk = InterruptedDisk(lambda: pending and pending.pop()(), out_of=".tmp")

    with pytest.raises(LeaseNotOwned):
        open_box(_disk=disk).report(task_id, "By one", session="one")

    assert box.show(task_id).outcome == "By two"


def test_a_program_that_outlives_a_rename_of_its_project_makes_no_new_mailbox(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    box = Mailbox(tmp_path / "shop" / "_briefs")
    task_id = box.claim(box.send("web", "Before").id).task_id
    (tmp_path / "shop").rename(tmp_path / "store")

    for call in (box.inbox, lambda: box.send("web", "After"), lambda: box.tell("web", "After")):
        with pytest.raises(ConfigError, match="moved or deleted"):
            call()
    with pytest.raises(ConfigError) as refusal:
        box.report(task_id, "An hour of work")

    assert Path(refusal.value.details["kept"]).read_text() == "An hour of work\n"
    assert not (tmp_path / "shop").exists()


def test_a_report_that_only_the_outdated_copy_has_is_kept(box, mailbox):
    task = box.send("web", "text", review=True)
    as_sent = Path(task.path).read_bytes()
    for _ in range(2):
        box.release(box.claim(task.id).task_id)
    further = Path(box.claim(task.id, session="other").task.path)
    backup = further.read_bytes()
    further.unlink()
    Path(task.path).write_bytes(as_sent)
    box.report(box.claim(task.id).task_id, "An hour of work")
    further.write_bytes(backup)

    assert box.status().counts["review"] == 0
    (kept,) = (mailbox / "refused" / task.id).iterdir()
    assert "An hour of work" in kept.read_text()
