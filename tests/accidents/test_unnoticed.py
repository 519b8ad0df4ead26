"""Trouble that `doctor`, `wire` or `link` once passed over in silence."""

import errno
import os

import pytest
from support.parts import require
from support.receiver import Receiver

from postbox.setup import file_systems
from postbox.setup.doctor.checkup import Checkup


def test_a_link_from_the_parent_folder_is_there_in_each_wired_folder(user):
    user.execute([require("git"), "init", "-q", "--bare", "hub.git"], ".")
    user.installed(".", "link", "add", "git", "hub.git", "--site", "laptop")

    for action in ("list", "sync", "verify"):
        assert [link["name"] for link in user.installed("lead", "link", action).json["links"]] == [
            "git"
        ]
    assert user.installed("lead", "link", "remove", "git").json["removed"] == "git"


def test_another_tenants_link_is_hidden_with_a_word_on_how_to_reach_it(user):
    receiver = Receiver()
    user.ok("lead", "link", "add", "webhook", receiver.url, "--tenant", "acme")

    listed = user.ok("lead", "link", "list")

    assert listed.json["links"] == [] and "--tenant acme" in listed.err
    for words in (["remove", "webhook"], ["add", "webhook", receiver.url]):
        assert "--tenant acme" in user.run("lead", "link", *words).refused(2)
    receiver.close()


def test_doctor_names_a_link_that_is_down_until_it_is_up(user):
    user.installed("lead", "link", "add", "git", user.root / "hub.git", "--site", "laptop")
    user.installed("lead", "sweep")

    ran = user.run("lead", "doctor")

    (problem,) = ran.json["problems"]
    assert ran.code == 1 and "hub.git" in problem["problem"]
    user.execute([require("git"), "init", "-q", "--bare", "hub.git"], ".")
    user.installed("lead", *problem["fix"].split()[1:])
    assert user.problems("lead") == []


def test_a_pause_is_no_problem_for_doctor(user):
    user.ok("lead", "pause")

    assert user.troubles("lead") and user.problems("lead") == []


def test_doctor_checks_the_roster_that_it_is_given(user):
    (user.root / "lead/agents.toml").write_text("[agents.writer]\nmodle = 'x'\n")

    assert user.problems("lead") == []
    assert "modle" in user.problems("lead", "--roster", "agents.toml")[0]["problem"]
    assert "cannot be read" in user.problems("lead", "--roster", "none.toml")[0]["problem"]


@pytest.mark.parametrize("words", [("init",), ("wire", "api", "--apply"), ("wire", "api")])
def test_wiring_warns_of_a_synced_folder_with_a_fix_that_works(newcomer, words):
    (newcomer.root / ".stfolder").mkdir()

    warning = newcomer.ok(".", *words).err

    assert "synced by Syncthing" in warning
    newcomer.type(".", warning.partition("To prevent that: ")[2])
    assert newcomer.ok(".", "wire", "api", "--apply").err == ""
    assert newcomer.troubles("api") == newcomer.problems("api") == []


@pytest.mark.parametrize("kind", ["fakeowner", "virtiofs", "fuse.grpcfuse"])
def test_a_folder_that_docker_desktop_shares_is_unsafe(kind):
    assert kind in file_systems.danger("/work/_briefs", {"/": "overlay", "/work": kind})


def test_doctor_syncs_as_a_send_does(user, monkeypatch):
    def refuse(descriptor):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    monkeypatch.setenv("HOME", str(user.home))
    monkeypatch.setattr("postbox.runtime.macos.os.fsync", refuse)

    (problem,) = Checkup(str(user.root / "api"), None, None, None).problems

    assert (problem.level, "refuses to sync" in problem.problem) == ("error", True)
    assert os.listdir(user.mailbox / ".tmp") == []


def test_a_fix_stays_on_one_line_whatever_a_file_is_called(user):
    task = user.send("lead", "api", "Fix the login page")
    stray = user.mailbox / "ready" / f"{task} it's\nrm -rf 100%\x1b[2J\\n.md"
    stray.write_text("a copy")

    _, _, fix, _ = user.terminal("lead", "doctor").splitlines()
    user.type("lead", fix.removeprefix("  fix: "))

    assert not stray.exists()
