"""A long history is not read again, and what is skipped changes no answer."""

import random
import shutil
import time

import pytest

from postbox import AmbiguousId, Mailbox
from postbox.desk import Desk
from postbox.model.summary import Summary
from postbox.news.digest import HookRun
from postbox.store import audit, bookmarks, disk, finding, index, journal


class CountingDisk(disk.Disk):
    listed = opened = 0

    def versions(self, directory, *, edited):
        self.listed += directory.endswith("mailbox/done")
        return super().versions(directory, edited=edited)

    def names(self, directory):
        self.listed += directory.endswith("mailbox/done")
        return super().names(directory)

    def read(self, path, limit):
        self.opened += path.endswith(".md")
        return super().read(path, limit)


@pytest.fixture(autouse=True)
def _a_few_are_many(monkeypatch):
    monkeypatch.setattr(index, "_WORTH_A_JOURNAL", 16)
    monkeypatch.setattr(finding, "_WORTH_AN_INDEX", 0)
    monkeypatch.setattr(bookmarks, "_WORTH_SAVING", 1)
    monkeypatch.setattr(disk, "_CHUNK", 512)
    monkeypatch.setattr(audit, "ROTATE_AT", 5000)


@pytest.fixture
def lead(open_box):
    return open_box("lead")


@pytest.fixture
def finish(open_box):
    lead, web = open_box("lead"), open_box("web")

    def finished(text, **options):
        task = lead.send("web", text, session="sender", **options)
        return web.report(web.claim(task.id).task_id, f"Did {text}")

    return finished


@pytest.fixture
def prompt(mailbox, clock):
    def notices(counting=None):
        desk = Desk(mailbox, identities=["lead"], _clock=clock, _disk=counting, durability="fast")
        return HookRun(desk.context, "sender").prompt().notices

    return notices


@pytest.fixture
def history(finish, lead, prompt, clock):
    """Sixty outcomes that were seen long ago, and every cache warm."""
    tasks = [finish(f"old {number}") for number in range(60)]
    while prompt():
        pass
    clock.advance("2d")
    for _ in range(2):
        prompt(), lead.status(), lead.inbox(), list(lead.search("old"))
        list(lead.log(tasks[0].id[-8:]))
    return tasks


def test_one_new_outcome_costs_no_listing_and_no_look_at_the_old(
    history, finish, prompt, open_box, monkeypatch
):
    new, counting, made = finish("new"), CountingDisk(), []
    monkeypatch.setattr(
        "postbox.store.catalog.Summary", lambda *parts: made.append(1) or Summary(*parts)
    )
    lead = open_box("lead", _disk=counting)

    assert [notice.task.id for notice in prompt(counting)] == [new.id]
    assert [task.id for task in lead.inbox().done] == [new.id]
    assert lead.status().counts["done"] == 61
    assert [task.id for task in lead.search("did NEW")] == [new.id]
    events = lead.log(history[30].id[-8:])
    assert [event["event"] for event in events] == ["send", "claim", "report"]

    assert counting.listed == 0 and len(made) < 15 and counting.opened < 20


@pytest.mark.parametrize("accident", ["another tool", "killed writer", "unpacked backup"])
def test_an_outcome_that_the_journal_lacks_is_found(
    history, finish, prompt, lead, mailbox, tmp_path, monkeypatch, accident
):
    shutil.copytree(mailbox, tmp_path / "backup")
    with monkeypatch.context() as patch:
        if accident != "unpacked backup":
            patch.setattr(journal.JournalLine, "write", lambda *_: None)
        if accident == "another tool":
            patch.setattr("postbox.store.stamps.Change.announce", lambda *_: None)
        missed = finish("missed")
    if accident == "unpacked backup":
        shutil.copytree(tmp_path / "backup", mailbox, dirs_exist_ok=True)
    logged = finish("logged")

    assert {notice.task.id for notice in prompt()} == {missed.id, logged.id}
    assert lead.status().counts["done"] == 62


def test_an_arrival_that_another_hid_is_found_within_an_hour(
    history, finish, lead, mailbox, clock, tmp_path, monkeypatch
):
    elsewhere = Mailbox(tmp_path / "elsewhere", durability="fast")
    hidden = elsewhere.report(elsewhere.claim(elsewhere.send("web", "text").id).task_id)
    rename = disk.Disk.rename

    def rename_with_company(self, source, destination):
        rename(self, source, destination)
        if "/done/" in destination:
            shutil.copy(hidden.path, mailbox / "done")

    with monkeypatch.context() as patch:
        patch.setattr(disk.Disk, "rename", rename_with_company)
        finish("logged")
    lead.status()
    clock.advance("61m")

    assert lead.status().counts["done"] == 62


def test_a_group_that_began_before_the_bookmark_is_told_of_once(history, finish, lead, prompt):
    last = lead.send("web", "last", group="night", session="sender")
    for number in range(11):
        finish(f"early {number}", group="night")
    while prompt():
        pass
    assert prompt() == []
    lead.report(lead.claim(last.id, force=True).task_id, "Done")

    assert [n.text[:27] for n in prompt() if n.kind == "group"] == ["GROUP has finished: 12 done"]
    assert prompt() == prompt() == []


def test_an_ending_that_two_old_ids_share_is_still_ambiguous(history, lead):
    endings = [task.id[-1] for task in history]

    with pytest.raises(AmbiguousId):
        lead.show(max(endings, key=endings.count))


def test_no_index_keeps_the_text_of_a_deleted_task(history, lead, clock, mailbox):
    clock.advance("400d")
    assert lead.cleanup(delete=True).deleted == 60

    assert not any(b"did old" in cache.read_bytes() for cache in (mailbox / ".cache").iterdir())
    assert list(lead.search("old")) == []


@pytest.mark.parametrize("seed", range(4))
def test_whatever_befalls_the_caches_each_outcome_is_told_once_and_counted(
    history, finish, lead, prompt, mailbox, clock, seed
):
    dice, untold, done = random.Random(seed), set(), {task.id: task.body for task in history}
    for step in range(80):
        caches = sorted((mailbox / ".cache").iterdir())
        action = dice.choice(["finish"] * 4 + ["prompt", "look"] * 2 + ["delete", "cut", "archive"])
        if action == "finish":
            task = finish(f"new {step}")
            untold.add(task.id)
            done[task.id] = task.body
        elif action == "prompt":
            assert sorted(notice.task.id for notice in prompt()) == sorted(untold)
            untold.clear()
        elif action == "look":
            status = lead.status()
            assert status.counts["done"] == len(list((mailbox / "done").iterdir()))
            assert {task.id for task in lead.search("new")} == {i for i in done if "new" in done[i]}
            assert lead.show((some := dice.choice(sorted(done)))[-10:]).id == some
        elif action == "archive":
            old = sorted((mailbox / "done").iterdir())[0]
            (mailbox / "archive" / "done").mkdir(parents=True, exist_ok=True)
            old.rename(mailbox / "archive" / "done" / old.name)
            time.sleep(0.01)  # The fake clock would take a change in the same tick for settled.
        elif caches and (cache := dice.choice(caches)):
            data = cache.read_bytes()
            cache.unlink()
            if action == "cut":
                cache.write_bytes(data[: dice.randrange(len(data) + 1)])
        clock.advance("1m")


def test_a_journal_that_came_with_a_clone_moves_no_file(lead, open_box, mailbox, tmp_path, clock):
    lead.send("web", "It makes the mailbox")
    for number in range(20):
        lead.tell("web", f"Message {number}", force=True)
    (mailbox / "messages" / "a").mkdir()
    (outside := tmp_path / "notes.md").write_text("Mine")
    clock.advance("1m")
    web = open_box("web")
    web.inbox()
    (mailbox / ".cache" / "messages.journal").write_text("x x a/../../../notes.md\n")

    assert len(web.inbox().messages) == 20
    assert outside.exists() and not (mailbox / "quarantine").exists()


@pytest.mark.parametrize("past_a_line", range(-3, 3))
def test_a_cache_that_is_cut_near_the_end_of_a_line_keeps_no_task_that_has_gone(
    history, lead, mailbox, past_a_line
):
    (cache,) = (mailbox / ".cache").glob("done.summaries.*")
    data = cache.read_bytes()
    cache.write_bytes(data[: data.rindex(b"\t.\n") + 3 + past_a_line])
    (mailbox / "done" / f"{history[0].id}.md").unlink()

    assert [lead.status().counts["done"] for _ in range(3)] == [59] * 3


def test_an_index_is_begun_even_in_a_mailbox_that_is_never_at_rest(
    history, finish, open_box, mailbox, monkeypatch
):
    monkeypatch.setattr(index, "settled", lambda *_: index.UNSETTLED)
    next((mailbox / ".cache").glob("done.names.*")).unlink()
    counting = CountingDisk()

    for number in range(3):
        task = finish(f"new {number}")
        assert open_box(_disk=counting).show(task.id[-8:]).id == task.id

    assert counting.listed == 1
