"""Real `postbox work --land` workers, on a real repository beside the stormy disk."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from races.storm.crew import CODE, Scene, SteppedClock

from postbox import entry
from postbox.store.clock import Clock

BRANCH = "night"
# It logs the tree of the files that it saw, whatever commit the worker meant it to see.
_CHECK = 'git add --all && git write-tree >> "$HOME/passed"'
_AGENT = 'cat > /dev/null; echo work >> "$POSTBOX_TASK"'
# The lease outlasts the clock's small steps, which come faster than a landing takes.
_FLAGS = f"--land {BRANCH} --identities {CODE} --ttl 5h --backoff 1s --breaker 1000000"


class Project:
    def __init__(self, home: Path) -> None:
        self._home, self._folder = home, home / "project"

    def create(self) -> None:
        self._folder.mkdir()
        (self._home / ".gitconfig").write_text("[user]\nname = storm\nemail = storm@example.com\n")
        (self._home / "passed").touch()
        (self._folder / ".postbox.toml").write_text("max_attempts = 1000\n")
        self._git("init", "-q", "-b", "main")
        self._git("commit", "-q", "--allow-empty", "-m", "Begin")
        self._git("branch", BRANCH)

    def land(self, scene: Scene) -> None:
        """Become a worker that shares the crew's clock. It never returns."""
        clock = SteppedClock(scene.board)
        Clock.now_ms = lambda _: clock.now_ms()
        os.chdir(self._folder)
        os.environ["POSTBOX_DIR"] = str(scene.mailbox)
        log = os.open(self._home / "landers.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(log, 1)
        os.dup2(log, 2)
        sys.argv[1:] = ["work", *_FLAGS.split(), "--check", _CHECK, "--", "sh", "-c", _AGENT]
        entry.main()

    def commits(self) -> list[dict]:
        """What is on the branch, in the form of a ledger's entries."""
        columns = "%H %T %(trailers:key=Postbox-Task,valueonly,separator=%x2C)"
        log = self._git("log", "--first-parent", f"--format={columns}", f"main..{BRANCH}")
        passed = set((self._home / "passed").read_text().split())
        return [
            {"event": "landed", "id": task_id, "commit": commit, "passed": tree in passed}
            for commit, tree, task_id in (line.split(" ") for line in log.splitlines())
        ]

    def crashes(self) -> list[str]:
        log = (self._home / "landers.log").read_text(errors="replace")
        return [f"a lander crashed: {text[:2000]}" for text in log.split("Traceback")[1:]]

    def _git(self, *words: str) -> str:
        return subprocess.check_output(["git", *words], cwd=self._folder, text=True)
