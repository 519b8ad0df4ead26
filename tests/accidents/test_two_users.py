"""Two Unix users, or root and a user, run postbox on one mailbox."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.parts import missing, require
from support.shop import REPOSITORY, Ran

ANN, BOB, ROOT = 60001, 60002, 0


@pytest.fixture
def run():
    """Run a shell line as a user. Its `sudo` works, though no such program need be installed."""
    if os.geteuid():
        missing("only root can become other users")
    setpriv = require("setpriv")
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        top = Path(name)
        for part in ("bin", "hooks", "src"):
            shutil.copytree(REPOSITORY / part, top / part)
        for folder in ("shop", f"home{ANN}", f"home{BOB}"):
            (top / folder).mkdir()
        subprocess.run(["chmod", "-R", "a+rwX", top], check=True)
        os.chown(top / "shop", ANN, ANN)

        def run(user, line):
            if line.startswith("sudo -Hu "):
                _, _, name, line = line.split(" ", 3)
                user = int(name.strip("'#"))
            elif line.startswith("sudo "):
                user, line = ROOT, line.removeprefix("sudo ")
            become = [setpriv, f"--reuid={user}", f"--regid={user}", "--clear-groups"]
            environment = {"HOME": f"{top}/home{user}", "PATH": f"{top}/bin:/usr/bin:/bin"}
            where = {"cwd": top / "shop", "env": environment}
            done = subprocess.run(
                [*become, "sh", "-c", line], capture_output=True, text=True, **where
            )
            assert "Traceback" not in done.stderr, done.stderr
            return Ran(done.returncode, done.stdout, done.stderr)

        yield run


def command_in(text):
    return "sudo " + text.strip().rpartition(": sudo ")[2]


@pytest.mark.parametrize("opened", ["true", "find _briefs -type d -exec chmod 2777 {} +"])
def test_a_second_user_is_told_whose_mailbox_it_is_and_how_to_use_it(run, opened):
    run(ANN, f"postbox init && {opened}")
    task = run(ANN, "postbox send shop 'Fix the login page'").json["id"]

    refusal = run(BOB, f"postbox claim {task}").refused(1)
    (problem,) = run(BOB, "postbox doctor").json["problems"]
    status = run(BOB, "postbox status")

    assert f"belongs to #{ANN}" in refusal and "--allow" not in refusal
    assert problem["fix"] == command_in(refusal) and problem["fix"] in status.out
    assert run(BOB, problem["fix"]).json["counts"]["ready"] == 1


def test_what_root_wrote_is_named_and_can_be_taken_back(run):
    run(ANN, "postbox init")
    task = run(ANN, "postbox send shop 'Fix the login page'").json["id"]
    assert f"belongs to #{ANN}" in run(ROOT, "postbox status").out
    run(ROOT, f"postbox claim {task} && postbox report {task} Fixed")

    refusal = run(ANN, f"postbox wait {task}").refused(1)
    doctor = run(ANN, "postbox doctor")

    assert "belongs to root" in refusal
    assert (doctor.code, doctor.json["problems"][0]["fix"]) == (1, command_in(refusal))
    assert command_in(refusal) in run(ANN, "postbox status").out
    run(ANN, command_in(refusal))
    assert "Fixed" in run(ANN, f"postbox wait {task}").out
    assert run(ANN, "postbox doctor").json["problems"] == []


def test_a_volume_that_root_provides_is_the_users_all_the_same(run):
    run(ROOT, "mkdir -p volume/lost+found && chmod 777 volume")

    assert run(ANN, "postbox status --dir volume").json["services"] == []
    run(ANN, "postbox send api Hello --dir volume")
    assert run(ANN, "postbox doctor --dir volume").code == 0


def test_a_link_to_a_directory_of_roots_is_not_to_be_handed_over(run):
    run(ROOT, "mkdir ../system && chmod 755 ../system && ln -s ../system _briefs")

    assert "chown" not in run(ANN, "postbox send api Hello").refused(1)
    assert "chown" not in run(ANN, "postbox doctor").out


def test_a_mailbox_that_root_made_in_a_users_project_can_be_handed_over(run):
    run(ROOT, "postbox init")

    run(ANN, command_in(run(ANN, "postbox send shop Hello").refused(1)))

    assert run(ANN, "postbox send shop Hello").code == 0
