"""`link sync --watch` as a service: it follows the list of links, and prints its own unit."""

import os
import shlex
import subprocess

from support.machines import Machine
from support.parts import require
from support.shop import REPOSITORY
from support.waiting import eventually


def remote(path):
    subprocess.run([require("git"), "init", "-q", "--bare", path], check=True)
    return path


def has_roster(path):
    return (path / "refs/heads/postbox/laptop").exists()


def test_a_watch_takes_up_a_new_link_and_outlives_a_removed_one(tmp_path, fleet):
    laptop, (one, two, three) = Machine(tmp_path, "laptop"), (remote(tmp_path / n) for n in "123")
    laptop.link("git", one, "--name", "one")
    every = fleet.watch(laptop)
    eventually(lambda: has_roster(one))

    laptop.link("git", two, "--name", "two")
    eventually(lambda: has_roster(two))
    laptop.ok("lead", "link", "remove", "one")
    laptop.link("git", three, "--name", "one")

    eventually(lambda: has_roster(three))
    assert every.poll() is None
    for name in ("one", "two"):
        laptop.ok("lead", "link", "remove", name)
    assert every.wait(60) == 1


def test_the_printed_unit_runs_the_watch(tmp_path, fleet):
    laptop = Machine(tmp_path, "laptop")
    laptop.link("git", remote(tmp_path / "mail.git"))

    unit = laptop.ok("lead", "link", "sync", "git", "--watch", "--print-unit").out

    assert "Description=postbox-sync-shop-git" in unit and not has_roster(tmp_path / "mail.git")
    [line] = (line for line in unit.splitlines() if line.startswith("ExecStart="))
    words = shlex.split(line.removeprefix("ExecStart="))
    environment = {**laptop.environment, "PYTHONPATH": str(REPOSITORY / "src")}
    options = {"env": environment, "cwd": os.sep, "stdout": subprocess.DEVNULL}
    fleet.processes.append(subprocess.Popen(words, start_new_session=True, **options))
    eventually(lambda: has_roster(tmp_path / "mail.git"))
