"""The promises of a landing hold when its worker is killed or paused at any git command.

By default only the plain landing is killed at every command, and the rest are struck at their most
telling ones. POSTBOX_EVERY_COMMAND=1 strikes at all of them, which takes some twenty minutes.
"""

import itertools
import json
import os
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pytest
from support.interruptions import (
    KILL_AFTER,
    KILL_BEFORE,
    PAUSE_AFTER,
    PAUSE_BEFORE,
    GitShim,
    let_time_pass,
)
from support.repositories import Repo
from support.shop import Shop
from support.waiting import eventually

from postbox import Mailbox, WrongState, load_config
from postbox.model.change import change_of

KILLS, PAUSES = (KILL_BEFORE, KILL_AFTER), (PAUSE_BEFORE, PAUSE_AFTER)
EVERY_COMMAND = bool(os.environ.get("POSTBOX_EVERY_COMMAND"))
MOVES_BRANCH = ("update-ref -m postbox refs/heads/night ", "merge ", "push ")
FILLS_TASK_WORKTREE = "checkout --quiet --force --no-track "
FREES_TASK_WORKTREE = "update-ref --stdin"
TAKES_SNAPSHOT, ANY = "write-tree", ""

# It logs the tree of the files that it saw, whatever commit the worker meant it to see.
CHECK = """#!/bin/sh -e
test ! -e "$HOME/during-check" || . "$HOME/during-check"
test ! -e BROKEN
git add --all
git write-tree >> "$HOME/passed"
"""
# The person commits a file to night, which they have not checked out.
BY_HAND = """#!/bin/sh -e
export GIT_INDEX_FILE="$HOME/index"
git read-tree night
git update-index --add --cacheinfo "100644,$(echo theirs | git hash-object -w --stdin),$1"
git update-ref refs/heads/night "$(git commit-tree -p night -m 'By hand' "$(git write-tree)")"
"""
WORK = "echo 1 > committed; git add committed; git commit -qnm Half; echo 1 > loose"
WORK_FILES = {"committed": "1", "loose": "1"}


@dataclass(frozen=True)
class Scenario:
    runs: tuple = (WORK,)
    """What the agent does in each run. There must be no further one."""
    files: dict = field(default_factory=lambda: WORK_FILES)
    """What the branch must hold in the end."""
    checked_out: bool = False
    pushes: bool = False
    review: bool = False
    during_check: str = ""
    setup: str = ""
    commit_hook: str = ""
    telling: tuple = (MOVES_BRANCH,)
    """How the commands begin that are struck at by default."""


SCENARIOS = {
    "plain": Scenario(telling=(MOVES_BRANCH, TAKES_SNAPSHOT, FREES_TASK_WORKTREE)),
    "checked-out": Scenario(checked_out=True),
    "pushed": Scenario(pushes=True, checked_out=True),
    # The first run ends in a conflict and the second in a failed check, each on a tip that has
    # moved. The tip moves once more while the third run's change is being checked.
    "troubled": Scenario(
        runs=(
            f"{WORK}; echo ours > a.txt; ~/by-hand a.txt",
            "grep ours a.txt; grep theirs a.txt; echo both > a.txt; touch BROKEN; ~/by-hand b",
            "test -e b; rm BROKEN; echo 3 > third",
        ),
        during_check="if test -e third && test ! -e c; then ~/by-hand c; fi",
        files={**WORK_FILES, "a.txt": "both", "third": "3", "b": "theirs", "c": "theirs"},
        telling=(MOVES_BRANCH, FILLS_TASK_WORKTREE),
    ),
    "reviewed": Scenario(
        runs=(f"{WORK}; ~/by-hand b",), review=True, files={**WORK_FILES, "b": "theirs"}
    ),
    # What the set-up makes must not land, and what the hook adds must.
    "prepared": Scenario(
        setup="echo made > made; echo edited > a.txt",
        commit_hook="echo 1 > hooked; git add hooked",
        # The check's log is of the commit's files, so it undoes the set-up first.
        during_check="rm made; git checkout -q HEAD a.txt",
        files={**WORK_FILES, "hooked": "1"},
        telling=(FILLS_TASK_WORKTREE,),
    ),
}


class Night:
    """One task on its way to the branch night, in a repository and a mailbox of its own."""

    def __init__(self, repo, scenario, shim, max_attempts):
        self.repo, self.scenario, self.shim, self.home = repo, scenario, shim, repo.shop.home
        for name, script in (("check", CHECK), ("by-hand", BY_HAND)):
            (self.home / name).write_text(script)
            (self.home / name).chmod(0o755)
        (self.home / "passed").touch()
        (self.home / "elsewhere").touch()
        (self.home / "during-check").write_text(scenario.during_check)
        self.flags = ["--land", "night", "--check", str(self.home / "check")]
        if scenario.setup:
            self.flags += ["--setup", scenario.setup]
        if scenario.commit_hook:
            hook = f"#!/bin/sh\n{scenario.commit_hook}\n"
            repo.write({".git/hooks/pre-commit": hook}, executable=True)
        repo.git(*(("switch", "-qc") if scenario.checked_out else ("branch",)), "night")
        repo.write({"notes": "The person's own\n"})
        # The repository whose branch counts.
        self.origin = repo.path
        if scenario.pushes:
            self.origin = self.home / "remote.git"
            repo.git("clone", "-q", "--bare", ".", self.origin)
            repo.git("remote", "add", "origin", self.origin)
            self.flags += ["--push", "origin"]
        config = load_config(repo.shop.folder("lead"))
        self.box = Mailbox(config, durability="fast", max_attempts=max_attempts)
        runs = "".join(f"{n}) {line};; " for n, line in enumerate(scenario.runs, 1))
        self.task = self.send(f"case $RUN in {runs}*) . ~/elsewhere;; esac", review=scenario.review)
        self.accepted = ""

    def send(self, script, **terms):
        return self.box.send("product:api", f"A task\nrun: {script}", force=True, **terms).id

    def send_dependent(self, name, blocker):
        return self.send(f"test -e committed; test -e loose; touch {name}", after=[blocker])

    def git(self, *words):
        return self.repo.git(*words, cwd=self.origin)

    def state(self, task=None):
        return self.box.show(task or self.task).state

    def start(self):
        """A worker that has the shim. Its commits differ from another's made in the same second."""
        dated = {"GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z"}
        return self.repo.start("--once", *self.flags, env={**self.shim.environment, **dated})

    def until_struck(self):
        """The worker that was struck, or None if the task has ended first."""
        while not self.shim.strikes(worker := self.start()):
            if not self.accept():
                return None
        self.assert_safe()
        return worker

    def accept(self):
        if self.state() != "review":
            return False
        assert not self.accepted, "it is in review a second time"
        assert self.landed() == []
        self.accepted = change_of(self.box.show(self.task)).commit
        self.box.accept(self.task)
        return True

    def finish(self):
        self.repo.work(*self.flags, code=0)
        if self.accept():
            self.repo.work(*self.flags, code=0)

    def landed(self):
        """The id, the commit and the tree of each task on the branch, the oldest first."""
        columns = "%(trailers:key=Postbox-Task,valueonly,separator=%x2C) %H %T"
        log = self.git("log", "--first-parent", "--reverse", f"--format={columns}", "night")
        return [tuple(row.split()) for row in log.split("\n") if not row.startswith(" ")]

    def assert_safe(self):
        """What must hold at every moment."""
        task, landed = self.box.show(self.task), self.landed()
        ids = [task_id for task_id, _, _ in landed]
        assert len(ids) == len(set(ids)), "a task has landed twice"
        assert {tree for _, _, tree in landed} <= set((self.home / "passed").read_text().split())
        if task.state == "done":
            assert (task.id, task.landed_commit) in [row[:2] for row in landed]
        if task.id in ids:
            assert task.state != "dead"
            assert self.accepted or not self.scenario.review
        elif self.repo.briefs(task.id):
            folder = Path(change_of(task).text("folder"))
            assert {name: (folder / name).read_text().strip() for name in WORK_FILES} == WORK_FILES
        branch = "night" if self.scenario.checked_out else "main"
        assert self.repo.git("status", "--porcelain", "--branch") == f"## {branch}\n?? notes"

    def assert_landed(self, *dependents):
        self.assert_safe()
        tasks, landed = [self.box.show(task) for task in (self.task, *dependents)], self.landed()
        assert [task.state for task in tasks] == ["done"] * len(tasks)
        assert [row[:2] for row in landed] == [(task.id, task.landed_commit) for task in tasks]
        runs = [len(self.repo.briefs(task.id)) for task in tasks]
        assert runs == [len(self.scenario.runs), *[1] * len(dependents)]
        commit = landed[0][1]
        rows = self.git("grep", "", commit, "--", ":!.gitignore").split("\n")
        assert dict(row.split(":")[1:] for row in rows) == {"a.txt": "a", **self.scenario.files}
        if self.scenario.review:
            shown = self.git("diff", f"{self.accepted}^", self.accepted)
            assert self.git("diff", f"{commit}^", commit) == shown
        # The person's own branch follows the remote's.
        assert self.repo.git("rev-parse", "night") == landed[-1][1]

    def assert_stopped(self, dependent):
        self.assert_safe()
        assert (self.state(), self.landed(), self.repo.briefs(dependent)) == ("dead", [], [])

    def cancel(self):
        """Whether the cancel stopped the task."""
        try:
            self.box.cancel(self.task)
        except WrongState as refusal:
            assert "is landing" in str(refusal)
            return False
        return True


@contextmanager
def a_night(name, how="", index=-1, max_attempts=3):
    with ExitStack() as stack:
        # A killed worker's watchdog may still be sweeping the mailbox when this is removed.
        root = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        shop = Shop(Path(root).resolve())
        shop.folder("api")
        shim = stack.enter_context(closing(GitShim(shop, how, index)))
        yield Night(stack.enter_context(Repo(shop)), SCENARIOS[name], shim, max_attempts)


@cache
def commands_of(name):
    """The worker's git commands when nothing goes wrong."""
    with a_night(name) as night:
        assert not night.until_struck()
        night.assert_landed()
        return night.shim.commands


def indexes(name, *kinds):
    """A kind is how a command begins, or a tuple of the ways in which it may."""
    commands = commands_of(name)
    found = [[n for n, each in enumerate(commands) if each.startswith(kind)] for kind in kinds]
    assert all(found), f"the worker no longer runs each of {kinds}"
    return sorted(itertools.chain(*found))


def sweep(story, name, hows, kinds, **settings):
    """Tell the story for each command and each way to strike. Returns each story's result."""

    def tell(how, index):
        with a_night(name, how, index, **settings) as night:
            dependent = night.send_dependent("second", night.task)
            worker = night.until_struck()
            assert worker, "the worker never came to this command"
            assert night.shim.commands[index].split()[0] == commands_of(name)[index].split()[0]
            return story(night, worker, dependent)

    chosen = list(itertools.product(hows, indexes(name, *([ANY] if EVERY_COMMAND else kinds))))
    # A second worker waits some seconds for a paused one to let go, so more of those overlap.
    with ThreadPoolExecutor(6 if hows == PAUSES else 2) as pool:
        told = {strike: pool.submit(tell, *strike) for strike in chosen}
    if errors := {strike: each.exception() for strike, each in told.items() if each.exception()}:
        lines = (
            f"{how} {index} (git {commands_of(name)[index]:.50}): {error!r:.300}"
            for (how, index), error in errors.items()
        )
        raise AssertionError("\n".join(lines)) from next(iter(errors.values()))
    return [each.result() for each in told.values()]


def bury(night, worker):
    assert worker.wait() == -signal.SIGKILL
    let_time_pass(night.repo)


def wake(night, worker):
    """Returns the worker's events, once it has exited."""
    night.shim.wake(worker)
    said = [json.loads(line) for line in worker.stdout]
    assert worker.wait() == 0, said
    return said


@pytest.mark.parametrize("how", KILLS)
@pytest.mark.parametrize("name", SCENARIOS)
def test_after_a_kill_the_next_worker_lands_the_task_once(name, how):
    def story(night, worker, dependent):
        bury(night, worker)
        night.finish()
        night.assert_landed(dependent)

    sweep(story, name, [how], [ANY] if name == "plain" else SCENARIOS[name].telling)


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_worker_that_wakes_after_another_has_finished_harms_nothing(name):
    def story(night, worker, dependent):
        let_time_pass(night.repo)
        night.finish()
        night.assert_landed(dependent)
        # The woken worker lands this one, in worktrees that the other has used meanwhile.
        last, history = night.send_dependent("last", dependent), night.box.show(night.task).history
        wake(night, worker)
        night.assert_landed(dependent, last)
        assert night.box.show(night.task).history == history

    sweep(story, name, PAUSES, SCENARIOS[name].telling)


@pytest.mark.parametrize("hows", [KILLS, PAUSES], ids=["kills", "pauses"])
@pytest.mark.parametrize("name", ["plain", "pushed"])
def test_a_cancel_stops_the_landing_or_is_told_that_it_is_too_late(name, hows):
    def story(night, worker, dependent):
        if hows == KILLS:
            bury(night, worker)
            night.box.sweep()
        is_stopped = night.cancel()
        if hows == KILLS:
            night.finish()
        else:
            wake(night, worker)
        (night.assert_stopped if is_stopped else night.assert_landed)(dependent)
        return is_stopped

    assert set(sweep(story, name, hows, (MOVES_BRANCH, TAKES_SNAPSHOT))) == {True, False}


def test_a_kill_in_the_last_attempt_leaves_no_dead_task_on_the_branch():
    def story(night, worker, dependent):
        bury(night, worker)
        night.finish()
        if night.state() == "dead":
            night.assert_stopped(dependent)
            night.box.retry(night.task)
            night.finish()
        night.assert_landed(dependent)

    sweep(story, "plain", KILLS, (MOVES_BRANCH, TAKES_SNAPSHOT), max_attempts=1)


@contextmanager
def a_recorded_landing(name, **settings):
    """Yields the night, and a worker whose lease lapsed just as it was to move the branch."""
    with a_night(name, PAUSE_BEFORE, indexes(name, MOVES_BRANCH)[0], **settings) as night:
        worker = night.until_struck()
        let_time_pass(night.repo)
        yield night, worker


@contextmanager
def a_second_clone(night, script):
    """Yields a worker whose agent runs this line, as its clone lacks the first run's work."""
    shop = night.repo.shop
    night.repo.git("clone", "-q", night.origin, shop.root / "clone")
    shop.folder("clone")
    (night.home / "elsewhere").write_text(script)
    with Repo(shop, "clone") as clone:
        yield clone.start("--once", "--identities", "product:api", *night.flags)


def wait_for_go(then):
    return f"touch ~/waiting; while test -e ~/waiting; do sleep 0.05; done; {then}"


def land_meanwhile(night, first, second):
    """Wake the first worker while the second is in `wait_for_go`, and then let that go on."""
    eventually((night.home / "waiting").exists)
    (recorded,) = change_of(night.box.show(night.task)).landing

    said = wake(night, first)
    assert [commit for _, commit, _ in night.landed()] == [recorded]
    assert "reported" not in [each["event"] for each in said]
    (night.home / "waiting").unlink()

    assert second.wait() == 0
    assert night.box.show(night.task).landed_commit == recorded
    night.assert_safe()


@pytest.mark.parametrize(("name", "verdict"), [("plain", "true"), ("checked-out", "false")])
def test_a_woken_worker_may_land_its_commit_while_the_next_is_checking(name, verdict):
    with a_recorded_landing(name) as (night, first):
        # Without the repository's note of that commit, the next worker has to check for itself.
        (note,) = night.repo.path.glob(f".git/postbox/**/*{night.task}*")
        note.unlink()
        (night.home / "during-check").write_text(wait_for_go(verdict))

        land_meanwhile(night, first, night.repo.start("--once", *night.flags))

        night.assert_landed()


@pytest.mark.parametrize("when", ["run", "check"])
def test_work_in_a_second_clone_is_kept_if_a_woken_worker_lands_first(when):
    with a_recorded_landing("pushed") as (night, first):
        if when == "check":
            (night.home / "during-check").write_text(wait_for_go("true"))
        work = "echo 2 > later"
        with a_second_clone(night, wait_for_go(work) if when == "run" else work) as second:
            land_meanwhile(night, first, second)

        task = night.box.show(night.task)
        folder = change_of(task).text("folder")
        assert Path(folder, "later").read_text() == "2\n"
        assert folder in task.outcome


def test_a_recorded_commit_lands_even_if_the_check_would_now_fail():
    """Were the task to die of that check, its paused worker could still land it."""
    with a_recorded_landing("plain", max_attempts=1) as (night, first):
        (night.home / "during-check").write_text("test ! -e committed")
        night.finish()
        wake(night, first)

        night.assert_landed()


def test_the_local_branch_follows_a_push_whose_worker_was_killed():
    with a_night("pushed", KILL_AFTER, indexes("pushed", "push ")[0]) as night:
        bury(night, night.until_struck())
        night.finish()

        night.assert_landed()


def test_a_lock_that_a_killed_git_left_does_not_keep_a_landed_task_from_being_done():
    with a_night("plain", KILL_BEFORE, indexes("plain", FREES_TASK_WORKTREE)[0]) as night:
        bury(night, night.until_struck())
        (night.repo.path / ".git" / "packed-refs.lock").touch()
        night.finish()

        night.assert_landed()
