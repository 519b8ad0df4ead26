import shlex
import subprocess
import sys

import pytest
from support.shop import BUNDLED, REPOSITORY, Shop


class User(Shop):
    """Someone at a shell, who does what `status` and `doctor` say."""

    def move(self, name):
        """Rename the project."""
        self.root = self.root.rename(self.root.with_name(name))
        self.mailbox = self.root / "_briefs"

    def troubles(self, folder, *words, **more):
        services = self.ok(folder, "status", *words, **more).json["services"]
        return [service["text"] for service in services if not service["ok"]]

    def problems(self, folder, *words, **more):
        return self.run(folder, "doctor", *words, **more).json["problems"]

    def type(self, folder, line):
        path = {"PATH": f"{BUNDLED.parent}:{self.environment['PATH']}"}
        ran = self.execute(["/bin/sh", "-c", line], folder, path)
        assert ran.code == 0, ran
        return ran.out

    def follow(self, folder, advice):
        """Run the command with which a line ends."""
        return self.type(folder, "postbox " + advice.rpartition(": postbox ")[2])

    def installed(self, folder, *words, days_ahead=0):
        """The command with every extra, and optionally a wrong clock."""
        program = (
            "import time; now = time.time_ns; "
            f"time.time_ns = lambda: now() + {days_ahead} * 86_400 * 10**9; "
            "from postbox.entry import main; main()"
        )
        source = {"PYTHONPATH": str(REPOSITORY / "src")}
        ran = self.execute([sys.executable, "-c", program, *words], folder, source)
        assert ran.code == 0, (shlex.join(map(str, words)), ran)
        return ran

    def start(self, folder, *words):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            [BUNDLED, *words], cwd=self.root / folder, env=self.environment, **pipes
        )


@pytest.fixture
def newcomer(tmp_path):
    """The folders api and lead, not yet wired."""
    user = User(tmp_path.resolve())
    for name in ("api", "lead"):
        (user.root / name).mkdir()
    return user


@pytest.fixture
def user(newcomer):
    newcomer.ok(".", "wire", "--all", ".", "--mailbox", "_briefs", "--apply")
    return newcomer
