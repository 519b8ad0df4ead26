"""The cache may be deleted, damaged or stale, and listings still say what the directories hold."""

import os
import random
import shutil
from pathlib import Path

import pytest

from postbox.store.disk import Disk


class CountingDisk(Disk):
    opened = 0

    def read(self, path, limit):
        self.opened += path.endswith(".md")
        return super().read(path, limit)


@pytest.fixture
def filled(box, clock):
    """40 tasks for others that are ready and 40 that are done, all in the cache."""
    for number in range(80):
        task = box.send("other", str(number), source="boss")
        if number % 2:
            box.report(box.claim(task.id).task_id)
    clock.advance("1h")
    box.status()


def listing(box):
    inbox = box.inbox(identities=["web"], as_source="lead")
    return [task.body for task in inbox.ready], [task.body for task in inbox.done]


def test_a_listing_opens_only_the_files_that_it_shows(filled, box, open_box):
    box.send("web", "mine")
    disk = CountingDisk()

    assert listing(open_box(_disk=disk)) == (["mine"], [])
    assert disk.opened == 2


def test_a_task_that_is_edited_in_place_is_listed_for_its_new_target(filled, box, mailbox):
    path = sorted((mailbox / "ready").iterdir())[0]
    before = path.stat()
    path.write_text(path.read_text().replace("target: other", "target: web  "))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert listing(box) == (["0"], [])


def test_files_that_another_tool_adds_and_removes_are_seen(filled, box, mailbox, tmp_path):
    elsewhere = type(box)(tmp_path / "elsewhere", durability="fast")
    task = elsewhere.send("web", "carried over", source="lead")
    done = elsewhere.report(elsewhere.claim(task.id).task_id)
    assert listing(box) == ([], [])

    copy = shutil.copy(done.path, mailbox / "done")
    assert listing(box) == listing(box) == ([], ["carried over"])
    Path(copy).unlink()
    assert box.status().counts["done"] == 40


@pytest.mark.parametrize("damage", ["delete", "cut", "noise", "directory"])
def test_a_damaged_cache_changes_no_answer(filled, box, mailbox, damage):
    box.send("web", "mine")
    box.report(box.claim(box.send("other", "sent", source="lead").id).task_id)
    assert listing(box) == (["mine"], ["sent"])

    for cache in (mailbox / ".cache").iterdir():
        data = cache.read_bytes()
        cache.unlink()
        if damage == "directory":
            cache.mkdir()
        elif damage != "delete":
            cache.write_bytes(data[:-90] if damage == "cut" else random.Random(1).randbytes(9000))

    assert listing(box) == listing(box) == (["mine"], ["sent"])
    assert box.status().counts == {"ready": 41, "claimed": 0, "review": 0, "done": 41, "dead": 0}


def test_the_cache_does_not_grow_with_work_that_has_passed_through(box, mailbox):
    for _ in range(10):
        for number in range(50):
            box.send("web", str(number))
        for task in box.inbox().ready:
            box.cancel(task.id)

    (cache,) = (mailbox / ".cache").glob("ready.summaries*")
    assert cache.read_text().count("\n") < 200
