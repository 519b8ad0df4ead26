"""A wired folder that is a real git repository, with a scripted agent that works in it."""

import json
import re
import subprocess
import threading
from contextlib import ExitStack

from support.shop import BUNDLED

# Each task's text is a shell script, which this agent runs. `$RUN` counts the task's runs from 1,
# and `$BRIEF` is a file with all that the agent was told.
AGENT = r"""#!/bin/sh
RUN=$(( $(ls "$HOME/runs" | grep -c "^$POSTBOX_TASK") + 1 ))
BRIEF="$HOME/runs/$POSTBOX_TASK.$RUN"
export RUN BRIEF
cat > "$BRIEF"
sed -n 's/^run: //p' "$BRIEF" | head -1 > "$HOME/script.$$"
exec sh -e "$HOME/script.$$"
"""


class Repo:
    """`shop`'s folder api, on the branch main, with `a.txt` and a `.gitignore` committed."""

    def __init__(self, shop, name="api"):
        self.shop, self.name, self.path = shop, name, shop.root / name
        self.agent, self.runs = shop.home / "agent", shop.home / "runs"
        self.runs.mkdir(exist_ok=True)
        self.agent.write_text(AGENT)
        self.agent.chmod(0o755)
        (shop.home / ".gitconfig").write_text("[user]\nname = tester\nemail = tester@example.com\n")
        shop.environment["GIT_CONFIG_NOSYSTEM"] = "1"
        self._stack = ExitStack()
        if not (self.path / ".git").exists():
            self.git("init", "-q", "-b", "main")
            self.commit({"a.txt": "a\n", ".gitignore": ".postbox.toml\n*.ignored\n"})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def git(self, *words, cwd=None):
        ran = self.shop.execute(["git", *words], cwd or self.path)
        assert ran.code == 0, ran
        return ran.out.removesuffix("\n")

    def write(self, files, executable=False):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
            (self.path / name).chmod(0o755 if executable else 0o644)

    def commit(self, files, message="By hand"):
        self.write(files)
        self.git("add", "--force", *files)
        self.git("commit", "-q", "--no-verify", "--no-gpg-sign", "-m", message)
        return self.git("rev-parse", "HEAD")

    def send(self, script, *flags, subject="A task"):
        """A task that the agent does by running this line."""
        return self.shop.send("lead", self.name, f"{subject}\nrun: {script}", *flags)

    def work(self, *flags, code=None, env=None):
        """The events of a worker that exits when no task is ready."""
        ran = self.shop.run(self.name, "work", "--once", *flags, "--", self.agent, env=env)
        assert ran.code in ((0, 1) if code is None else (code,)), ran
        return [json.loads(line) for line in ran.out.splitlines()]

    def start(self, *flags, env=None):
        """A worker in the background. It is ended with the test."""
        words = [BUNDLED, "work", *flags, "--", self.agent]
        environment = {**self.shop.environment, **(env or {})}
        process = subprocess.Popen(
            words, cwd=self.path, env=environment, stdout=subprocess.PIPE, text=True
        )
        timer = threading.Timer(120, process.kill)
        timer.start()
        self._stack.enter_context(process)
        self._stack.callback(timer.cancel)
        self._stack.callback(process.kill)
        return process

    def show(self, task):
        return self.shop.ok("lead", "show", task).json

    def status(self):
        return self.shop.terminal("lead", "status")

    def briefs(self, task):
        """What the agent was told in each run of the task."""
        return [path.read_text() for path in sorted(self.runs.glob(f"{task}.*"))]

    def files(self, commit="night"):
        return self.git("ls-tree", "-r", "--name-only", commit).split("\n")

    def landed(self, branch="night"):
        """The id in each trailer on the branch's first-parent line, the oldest first."""
        log = self.git("log", "--first-parent", "--reverse", "--format=%B", branch)
        return re.findall(r"^Postbox-Task: (\S+)", log, re.MULTILINE)


def until(process, event):
    """A background worker's next event of this kind."""
    return next(said for said in map(json.loads, process.stdout) if said["event"] == event)


def events(said, *kinds):
    return [each["text"] for each in said if each["event"] in kinds]
