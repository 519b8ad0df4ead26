"""Whatever the carrier does to the parcels, and wherever a sync is killed."""

import errno
import random
import shutil
from contextlib import suppress
from itertools import count

import pytest
from support.disks import InterruptedDisk

from postbox import NoSuchTask, PostboxError
from postbox.links import bridged
from postbox.store.disk import Disk

STATES = ("ready", "claimed", "review", "done", "dead")


class Killed(BaseException):
    pass


class DyingDisk(Disk):
    """From its nth change on, it makes none: no clean-up outlives a kill."""

    def __init__(self, changes):
        self.left = changes

    def _spend(self):
        self.left -= 1
        if self.left < 0:
            raise Killed

    def _write(self, path, mode, data, sync):
        if self.left == 0:
            super()._write(path, mode, data[: len(data) // 2], sync)
        self._spend()
        return super()._write(path, mode, data, sync)

    def rename(self, source, destination):
        self._spend()
        super().rename(source, destination)

    def unlink(self, path):
        self._spend()
        super().unlink(path)


def tasks_at(site):
    return [site.lead.show(path.name[:36]) for path in site.files(*STATES)]


def picture(site):
    tasks = tasks_at(site)
    return (
        [
            (t.id, t.state, t.outcome, len(t.history), len(t.notes), len(t.attachments))
            for t in tasks
        ],
        [(path.stem, site.lead.receipts(path.stem)) for path in site.files("messages")],
        site.set_aside(),
        list(site.directory.glob(".bridge/outbox/*")),
    )


def test_a_sync_killed_at_any_step_loses_and_doubles_nothing(world, laptop, cloud, tmp_path):
    del world.sites["runner"]
    (tmp_path / "file").write_text("attached")
    reported, cancelled = (laptop.lead.send("web@cloud", text).id for text in ("One", "Two"))
    theirs, asked = (
        cloud.lead.send("web@laptop", "Three").id,
        cloud.lead.tell("web@laptop", "Well?"),
    )
    world.settle()
    # So that the cloud's next sync has something of every kind to take in and to hand over.
    cloud.web.report(cloud.web.claim(reported).task_id, "Done", attach=tmp_path / "file")
    cloud.lead.send("web@laptop", "Four")
    laptop.lead.cancel(cancelled)
    laptop.lead.send("web@cloud", "Five", attach=tmp_path / "file")
    laptop.web.report(laptop.web.claim(theirs).task_id, "Done too")
    laptop.web.reply(asked.id, "Yes")
    laptop.sync()
    coming, pictures = list(cloud.coming), []
    for site in (laptop, cloud):
        shutil.copytree(site.directory, tmp_path / f"{site.name}.before")

    for changes in count():
        for site in (laptop, cloud):
            shutil.rmtree(site.directory)
            shutil.copytree(tmp_path / f"{site.name}.before", site.directory)
        laptop.coming[:], cloud.coming[:] = [], coming
        try:
            cloud.sync(_disk=DyingDisk(changes))
            is_last = True
        except Killed:
            is_last = False
        cloud.clock.advance("31s")  # A move that was cut short is recovered without a wait.
        world.settle()
        pictures.append((picture(laptop), picture(cloud)))
        if is_last:
            break

    assert len(pictures) > 30
    assert [n for n, seen in enumerate(pictures) if seen != pictures[-1]] == []
    assert sorted(task[1] for task in pictures[-1][1][0]) == [
        "dead",
        "done",
        "done",
        "ready",
        "ready",
    ]


def test_a_report_killed_at_any_step_reaches_home_if_it_was_made(world, laptop, cloud):
    for changes in count():
        task = laptop.lead.send("web@cloud", f"Task {changes}").id
        world.settle()
        cloud.web.claim(task, session="worker", ttl="1d")
        world.settle()
        try:
            cloud.desk(_disk=DyingDisk(changes)).report(task, "Done", session="worker")
            break
        except Killed:
            cloud.sync()
        cloud.clock.advance("31s")
        cloud.web.sweep()
        world.settle()
        assert laptop.lead.show(task).state == cloud.web.show(task).state
    assert len(laptop.files("done")) >= 1 and len(laptop.files("claimed")) >= 2


def test_a_sync_in_the_middle_of_a_report_does_not_miss_it(world, laptop, cloud):
    task = laptop.lead.send("web@cloud", "Fix it").id
    world.settle()
    cloud.web.claim(task, session="worker")
    cloud.desk(_disk=InterruptedDisk(cloud.sync)).report(task, "Done", session="worker")
    world.settle()

    assert laptop.lead.show(task).outcome == "Done"


def test_a_full_disk_fails_the_sync_and_loses_nothing(world, laptop, cloud):
    class FullDisk(Disk):
        def _write(self, path, mode, data, sync):
            raise OSError(errno.ENOSPC, "No space left on device")

    task = laptop.lead.send("web@cloud", "Fix it").id
    laptop.sync()
    assert "no room to write" in cloud.route(_disk=FullDisk()).sync().text
    world.settle()

    assert cloud.web.claim_next().task_id == task


def test_a_disk_that_was_full_under_a_watch_is_not_taken_for_a_restore(world, laptop, cloud):
    class FillingDisk(Disk):
        is_full = True

        def rename(self, source, destination):
            if self.is_full and destination.endswith("/serials"):
                raise OSError(errno.ENOSPC, "No space left on device")
            super().rename(source, destination)

    token, route = laptop.token(), laptop.route(_disk=(disk := FillingDisk()))
    laptop.lead.send("web@cloud", "Fix it")
    assert route.sync().error
    disk.is_full = False

    assert route.sync().sent == 1 and laptop.token() == token


@pytest.mark.parametrize("seed", range(6))
def test_loss_repeats_and_disorder_end_in_agreement(world, laptop, cloud, runner, seed):
    dice, sites, tasks, accepted = random.Random(seed), [laptop, cloud, runner], [], {}
    for turn in range(250):
        site, task = dice.choice(sites[1:]), dice.choice(tasks[-4:] or [""])
        verb, *words = dice.choice(
            [(laptop.lead.cancel,), (laptop.lead.retry,), (laptop.lead.note, f"Also {turn}")]
            + [(lambda task, to=f"web@{site.name}": laptop.lead.move(task, to=to),)]
            + [(site.web.claim,), (site.web.report, f"Outcome {turn}")] * 6
            + [(site.web.release,), (site.web.fail,), (site.web.note, f"At {turn}")]
        )
        try:
            verb(task, *words)
        except PostboxError:
            pass
        if turn % 20 == 0:
            tasks.append(laptop.lead.send(f"web@{site.name}", f"Task {turn}").id)
        site = dice.choice(sites)
        parcels = [*site.coming, *dice.sample(site.ever_sent, 2)]
        site.coming[:] = dice.sample(parcels, len(parcels) * 3 // 4)
        site.clock.advance("20s")
        site.sync()
        for done in laptop.files("done"):
            assert accepted.setdefault(done.stem, done.read_bytes()) == done.read_bytes()
    for site in sites:
        site.clock.advance("2m")
    world.settle()

    assert accepted and not any(site.set_aside() for site in sites)
    for task in map(laptop.lead.show, tasks):
        for site in sites[1:]:
            copies = [site.web.show(task.id) for p in site.files(*STATES) if task.id in p.name]
            if task.target.endswith(site.name) and task.dead_reason != "cancelled":
                assert [(c.state, c.outcome) for c in copies] == [(task.state, task.outcome)]
            else:
                assert [copy.state for copy in copies] in ([], ["dead"], ["done"])


@pytest.mark.parametrize("seed", range(6))
def test_whatever_is_edited_an_accepted_outcome_answers_the_last_text(
    world, laptop, cloud, runner, seed
):
    dice, sites, tasks, given = random.Random(seed), [laptop, cloud, runner], [], {}

    def claim(site, task):
        given[site.name, task] = site.web.claim(task).task.body

    def report(site, task):
        site.web.report(task, f"For: {given.get((site.name, task))}")

    at_home = [
        lambda _, task: laptop.lead.edit(task, f"Text {dice.random()}"),
        lambda _, task: laptop.lead.edit(task, f"Text {dice.random()}", not_before="1m"),
        lambda _, task: laptop.lead.edit(task, priority=dice.choice(["low", "normal", "high"])),
        lambda site, task: laptop.lead.move(task, "todo", to=f"web@{site.name}"),
    ]
    for turn in range(250):
        if turn % 20 == 0:
            tasks.append(laptop.lead.send(f"web@{dice.choice(sites[1:]).name}", f"Task {turn}").id)
        with suppress(PostboxError):
            verb = dice.choice([*at_home, *[claim, report] * 6])
            verb(dice.choice(sites[1:]), dice.choice(tasks[-3:]))
        site = dice.choice(sites)
        parcels = [*site.coming, *dice.sample(site.ever_sent, 2)]
        site.coming[:] = dice.sample(parcels, len(parcels) * 3 // 4)
        site.clock.advance("20s")
        site.sync()
    for _ in range(2):
        for site in sites:
            site.clock.advance("2m")
        world.settle()

    assert laptop.files("done") and not any(site.set_aside() for site in sites)
    for task in map(laptop.lead.show, tasks):
        assert task.outcome in (None, f"For: {task.body}")
        copy = world.sites[task.target.partition("@")[2]].web.show(task.id)
        assert (copy.state, copy.body, copy.priority) == (task.state, task.body, task.priority)


@pytest.mark.parametrize("seed", range(4))
def test_restores_copies_and_moves_lose_no_report_and_end_in_agreement(world, seed):
    del world.sites["runner"]
    dice, tasks, accepted, reports = random.Random(seed), [], {}, set()
    sites = dict(world.sites)
    backups = {name: [site.back_up()] for name, site in sites.items()}

    def report(task):
        with suppress(PostboxError):
            sites["cloud"].web.claim(task)
        body = sites["cloud"].web.show(task).body
        sites["cloud"].web.report(task, text := f"Outcome {turn} for: {body}")
        reports.add(text)

    def befall(name, accident):
        site = sites[name]
        if accident == "back up":
            backups[name].append(site.back_up())
        elif accident == "move":
            site.move()
        elif accident == "copy":
            # Both act as the site for a while, and then the user keeps one of them.
            pair = [site, site.copied()]
            for each in dice.choices([*pair, *sites.values()], k=8):
                each.lead.tell(f"web@{'cloud' if each.name == 'laptop' else 'laptop'}", "Hello")
                each.try_to_sync()
            sites[name] = dice.choice(pair)
            world.sites = dict(sites)
        else:
            site.restore(dice.choice(backups[name][-2:]), accident)
        if accident not in ("back up", "move"):
            # Only what the cloud still has as an outcome can be sent again.
            there = {task.outcome for task in tasks_at(sites["cloud"])}
            reports.intersection_update(there)
            if name == "laptop":
                accepted.clear()

    def sync(site):
        if site.try_to_sync().error:
            bridged.keep_this_copy(site.lead)

    for turn in range(120):
        laptop, cloud = sites.values()
        if turn % 6 == 0:
            tasks.append(laptop.lead.send("web@cloud", f"Task {turn}").id)
        verb, *words = dice.choice(
            [(laptop.lead.cancel,), (laptop.lead.retry,), (laptop.lead.edit, f"Text {turn}")]
            + [(cloud.web.claim,), (report,), (cloud.web.release,), (cloud.web.fail,)] * 2
        )
        with suppress(PostboxError):
            verb(dice.choice(tasks[-4:]), *words)
        if turn % 8 == 7:
            accidents = [*["back up"] * 4, "replaced", "unpacked", "elsewhere", "move", "copy"]
            befall(dice.choice(list(sites)), dice.choice(accidents))
        site = dice.choice(list(sites.values()))
        parcels = [*site.coming, *dice.sample(site.ever_sent, 2)]
        site.coming[:] = dice.sample(parcels, len(parcels) * 7 // 8)
        for each in sites.values():
            each.clock.advance("20s")
        sync(site)
        for done in sites["laptop"].files("done"):
            assert accepted.setdefault(done.stem, done.read_bytes()) == done.read_bytes()
    for site in [*sites.values()] * 4:
        site.clock.advance("2m")
        site.coming += world.rosters.values()
        sync(site)
    world.settle()

    laptop, cloud = sites.values()
    at_home = [*laptop.files(*STATES), *laptop.directory.glob("refused/*/*")]
    texts = "".join(path.read_text() for path in at_home)
    assert reports and [text for text in reports if text not in texts] == []
    assert not [path for site in sites.values() for path in site.directory.glob("quarantine/*+*")]
    for task in tasks_at(laptop):
        assert task.outcome is None or task.outcome.endswith(f"for: {task.body}")
        if task.state in ("ready", "claimed"):
            copy = cloud.web.show(task.id)
            assert (copy.state, copy.body) == (task.state, task.body)
        elif task.dead_reason != "failed":  # The site where it failed may always try again.
            with suppress(NoSuchTask):
                assert cloud.web.show(task.id).state in ("done", "dead")


def test_a_sync_reads_nothing_old(world, laptop, cloud):
    class CountingDisk(Disk):
        reads = 0

        def read(self, path, limit):
            self.reads += 1
            return super().read(path, limit)

    def cost():
        disk = CountingDisk()
        laptop.sync(_disk=disk)
        return disk.reads

    empty = cost()
    for number in range(50):
        laptop.lead.send("web@cloud", f"Task {number}")
    assert laptop.sync().sent == 50 and len(cloud.coming) == 1
    world.settle()

    assert cost() == empty


def test_the_outcomes_in_a_parcel_share_their_syncs_and_have_them_before_the_receipt(
    world, laptop, cloud
):
    class NotingDisk(Disk):
        def sync_directory(self, path):
            synced.append((path.rpartition("/")[2], len(laptop.files("done")), len(cloud.coming)))

    tasks = [laptop.lead.send("web@cloud", f"Task {number}").id for number in range(20)]
    world.settle()
    for task in tasks:
        cloud.web.report(cloud.web.claim(task).task_id, "Done")
    cloud.sync()
    synced = []
    laptop.sync(_disk=NotingDisk(), durability="full")

    assert [each for each in synced if each[0] in STATES] == [("done", 20, 0), ("ready", 20, 0)]


def test_a_task_put_there_by_hand_leaves_within_a_day(world, laptop, cloud):
    task = "0190a1b2-0000-7000-8000-00000000beef"
    (laptop.directory / "ready" / f"{task}.md").write_text(
        "---\ntarget: web@cloud\n---\n\nBy hand\n"
    )
    laptop.clock.advance("25h")
    world.settle()

    assert cloud.web.claim_next().task_id == task
