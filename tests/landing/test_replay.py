"""Two workers of two slots each rebuild a project's history from one task for each commit."""

import itertools
import random
import shlex
import signal
import time

import pytest
from support import replay
from support.repositories import Repo
from support.waiting import eventually

from postbox import Mailbox, load_config
from postbox.model.history import LAPSED, records

GROUP = "replay"


class Replay:
    def __init__(self, repo):
        self.repo, self.out = repo, repo.shop.home / "replay"
        self.out.mkdir()
        self.tree = replay.make(repo, self.out)
        (self.out / "check").write_text(replay.CHECK)
        self.check = ["sh", str(self.out / "check")]
        self.use_agent(repo)
        self.box = Mailbox(load_config(repo.shop.root / "lead"))
        self.plan = self.out / f"{GROUP}.md"
        with self.plan.open("w") as plan:
            for number, blockers in enumerate(replay.blockers(), 1):
                after = "".join(f" (after T{blocker})" for blocker in blockers)
                print(f"- [ ] T{number} Step{after}\n  Apply patch number {number}.", file=plan)
        repo.shop.folder("lead", "max_attempts = 100")  # Each kill spends an attempt.
        sent = repo.shop.ok("lead", "plan", self.plan, "--to", "api", "--parallel", "--apply")
        self.ids = [task["id"] for task in sent.json["tasks"]]

    def use_agent(self, repo):
        words = ["python3", "-I", "-S", replay.__file__, str(self.out)]
        repo.agent.write_text(f"#!/bin/sh\nexec {shlex.join(words)}\n")

    def start(self, repo, *flags):
        landing = ("--land", "night", "--check", shlex.join(self.check))
        return repo.start(*landing, "--concurrency", "2", "--until", GROUP, *flags)

    def count(self, state):
        return len(self.repo.shop.files(state))

    def runs(self):
        return sum(len(path.read_text().split()) for path in self.out.glob("*.ran"))

    def assert_rebuilt(self, workers, origin):
        said = [worker.stdout.read() for worker in workers]
        assert [worker.wait() for worker in workers] == [0, 0], said
        repo, tasks = self.repo, self.box.group(GROUP)
        judged = repo.shop.root / "judged"
        repo.git("clone", "-q", "--branch", "night", origin, judged)
        assert repo.git("rev-parse", "HEAD^{tree}", cwd=judged) == self.tree
        columns = "--format=%(trailers:key=Postbox-Task,valueonly,separator=%x2C) %H"
        log = repo.git("log", "--first-parent", columns, "origin/main..night", cwd=judged)
        assert sorted(log.split("\n")) == sorted(f"{t.id} {t.landed_commit}" for t in tasks)
        for task in tasks:
            repo.git("checkout", "-q", task.landed_commit, cwd=judged)
            assert repo.shop.execute(self.check, judged).code == 0, task.subject
        assert repo.git("status", "--porcelain", "--branch") == "## main"
        summary = repo.shop.ok("lead", "status", GROUP).json
        assert summary["progress"]["landed"] == len(replay.HISTORY)
        rows = [f"{task['id']} {task['commit']}" for task in summary["tasks"]]
        assert sorted(rows) == sorted(log.split("\n"))
        assert repo.shop.ok("lead", "plan", self.plan, "--tick").json["unticked"] == 0


@pytest.fixture
def night(repo):
    yield Replay(repo)
    # A night that stalls is rare, so pytest's report of it must show where it stood.
    print("In mid-move:", [path.name for path in repo.shop.mailbox.glob(".moving/*")])
    print(repo.status())


# Every fifth task fails the check once.
CALM_RUNS = len(replay.HISTORY) + len(replay.HISTORY) // 5


def test_a_calm_night_ends_at_the_real_tree(night, repo):
    workers = [night.start(repo), night.start(repo)]

    night.assert_rebuilt(workers, repo.path)
    assert night.runs() == CALM_RUNS


def test_so_does_a_night_of_kills_and_pauses(night, repo):
    chance, flags = random.Random(1), ("--ttl", "2s")
    workers = [night.start(repo, *flags), night.start(repo, *flags)]

    # There is one blow for each task that ends, so a slow machine gets through as well.
    for blows, sign in enumerate(itertools.cycle([signal.SIGKILL, signal.SIGSTOP, signal.SIGKILL])):
        eventually(lambda n=blows: night.count("done") >= n or night.count("dead"))
        if blows == len(night.ids):
            break
        time.sleep(chance.uniform(0, 0.5))
        which = chance.randrange(2)
        workers[which].send_signal(sign)
        if sign == signal.SIGKILL:
            workers[which].wait()
            workers[which] = night.start(repo, *flags)
        else:
            time.sleep(chance.uniform(1.5, 3))  # Its leases may lapse, or may just survive.
            workers[which].send_signal(signal.SIGCONT)

    night.assert_rebuilt(workers, repo.path)
    assert LAPSED in [record.reason for task in night.box.group(GROUP) for record in records(task)]


def test_so_do_two_clones_that_push_to_one_remote(night, repo):
    shop, remote = repo.shop, repo.shop.home / "remote.git"
    repo.git("clone", "-q", "--bare", ".", remote)
    repo.git("remote", "add", "origin", remote)
    repo.git("clone", "-q", remote, shop.root / "clone")
    shop.folder("clone")
    with Repo(shop, "clone") as clone:
        night.use_agent(clone)
        flags = ("--push", "origin", "--identities", "product:api")
        workers = [night.start(repo, *flags), night.start(clone, *flags)]

        night.assert_rebuilt(workers, remote)

    assert night.runs() == CALM_RUNS
    homes = {task.envelope.fields["change"]["repository"] for task in night.box.group(GROUP)}
    assert len(homes) == 2
