"""How well checks run side by side, and what a landing costs beside the plain git commands."""

import subprocess
import time

from measure import Figure, in_turn, ratio, timed_process
from scenes import BUNDLED

AGENT = 'echo done > "$POSTBOX_TASK.txt"'
TASKS, SLOTS, AGENT_S, CHECK_S = 24, 4, 1, 2


class Project:
    def __init__(self, bench, name, files):
        self.scene, self.env = bench.scene(name), bench.env
        self.folder = self.scene.folder
        for number in range(files):
            path = self.folder / f"part{number // 100}" / f"file{number}.txt"
            path.parent.mkdir(exist_ok=True)
            path.write_text(f"File {number}\n" * 50)
        self.git("init", "-q", "-b", "main")
        for setting in (("user.name", "bench"), ("user.email", "b@example.com"), ("gc.auto", "0")):
            self.git("config", *setting)
        self.git("add", "part*")
        self.git("commit", "-qm", "Begin")
        self.git("branch", "plain")
        self.git("branch", "night")

    def git(self, *words, folder=None):
        return timed_process(["git", *words], folder or self.folder, self.env)[1]

    def work(self, tasks, agent, check, slots=1):
        """The seconds that a worker takes to land that many tasks, from its start to its exit."""
        before = self.commits()
        for _ in range(tasks):
            self.scene.send("product:me")
        flags = ["--once", "--land", "night", "--check", check, "--concurrency", str(slots)]
        words = [BUNDLED, "work", *flags, "--", "sh", "-c", agent]
        seconds = timed_process(words, self.folder, self.env)[0]
        assert self.commits() == before + tasks
        return seconds

    def commits(self):
        return int(self.git("rev-list", "--count", "night"))

    def by_hand(self, tasks, *, reuses):
        """What a script does for each task: a worktree, a commit, a rebase and a fast-forward."""
        name = "reused" if reuses else "new"
        worktree = self.folder.parent / name
        if reuses and not worktree.exists():
            self.git("worktree", "add", "-q", "--detach", worktree)
        started = time.perf_counter()
        for _ in range(tasks):
            env = {**self.env, "POSTBOX_TASK": str(time.time_ns())}
            if reuses:
                self.git("checkout", "-qfB", name, "plain", folder=worktree)
                self.git("clean", "-qfdx", folder=worktree)
            else:
                self.git("worktree", "add", "-q", "-b", name, worktree, "plain")
            subprocess.run(["sh", "-c", AGENT], cwd=worktree, env=env, check=True)
            self.git("add", "-A", folder=worktree)
            self.git("commit", "-qm", "A task", folder=worktree)
            self.git("rebase", "-q", "plain", folder=worktree)
            subprocess.run(["sh", "-c", "true"], cwd=worktree, env=env, check=True)
            self.git("update-ref", "refs/heads/plain", name)
            if not reuses:
                self.git("worktree", "remove", worktree)
                self.git("branch", "-qD", name)
        return time.perf_counter() - started


def side_by_side(bench):
    project = Project(bench, "checking", 100)
    agent, check = f"sleep {AGENT_S}; {AGENT}", f"sleep {CHECK_S}"
    taken = in_turn({"ours": lambda: project.work(TASKS, agent, check, SLOTS)}, 3, warm_up=0)[
        "ours"
    ]
    ideal = TASKS / SLOTS * (AGENT_S + CHECK_S)
    work = f"{TASKS} tasks landed in {SLOTS} slots, against the ideal"
    yield Figure(work, taken / ideal, "times", f"{taken:.1f} s against {ideal:.0f} s", at_most=1.4)


def overhead(bench):
    for files, tasks in ((100, 30), (20_000, 5)):
        project = Project(bench, f"landing-{files}", files)
        contenders = {
            "ours": lambda p=project, n=tasks: p.work(n, AGENT, "true") / n,
            "plain": lambda p=project, n=tasks: p.by_hand(n, reuses=False) / n,
            "reusing": lambda p=project, n=tasks: p.by_hand(n, reuses=True) / n,
        }
        medians = in_turn(contenders, max(3, bench.rounds // 8), warm_up=1)
        work = f"a landed task among {files:,} files, against plain git"
        yield ratio(work, medians, "ours", "plain", at_most=1.5)
        yield ratio(
            "the same, against plain git in one reused worktree", medians, "ours", "reusing"
        )
