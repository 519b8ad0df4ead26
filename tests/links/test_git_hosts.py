"""Remotes that refuse a push or use another hash, and reading what has crossed."""

import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from support.machines import Machine
from support.parts import require
from support.sites import World

from postbox.config.links import write_links
from postbox.setup.doctor.checkup import Checkup
from postbox.sites.parcels import watching
from postbox.sites.parcels.carrier import LinkRefused

# As GitHub words it.
RULES = """#!/bin/sh
echo push >> pushes
echo "error: GH013: Repository rule violations found for refs/heads/postbox/laptop."
echo "Review all repository rules at https://github.com/shop/mail/rules?ref=refs%2Fheads"
echo
echo "- Commits must have verified signatures."
exit 1
"""


@pytest.fixture
def world(tmp_path, monkeypatch):
    remote = tmp_path / "mail.git"
    subprocess.run([require("git"), "init", "-q", "--bare", remote], check=True)
    # An older git ignores this setting.
    (tmp_path / "gitconfig").write_text("[init]\ndefaultObjectFormat = sha256\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    return World.of(["laptop", "cloud"], tmp_path, monkeypatch, "git", str(remote))


class Pauses(list):
    """Stands in for a watch's `stop` event, and notes how long it is waited on."""

    wait = list.append

    def is_set(self):
        return len(self) == 3


def test_a_refusal_is_shown_with_its_reason_and_is_not_hammered(world, tmp_path):
    laptop, hook = world.sites["laptop"], tmp_path / "mail.git/hooks/pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(RULES)
    hook.chmod(0o755)
    laptop.lead.send("web@cloud", "Hello")
    laptop.clock.advance("1s")

    assert isinstance(laptop.try_to_sync().error, LinkRefused)

    [shown] = laptop.lead.services()
    assert "must have verified signatures" in shown.text and shown.text.endswith("postbox/**.")
    assert (tmp_path / "mail.git/pushes").read_text() == "push\n" * 2
    assert not laptop.route().has_news()
    laptop.clock.advance("61s")
    assert laptop.route().has_news()
    write_links(str(laptop.directory), {"git": laptop.link})
    list(watching._passes(laptop.route(), threading.Event(), pauses := Pauses()))
    assert pauses == [30, 60, 120]


def test_the_log_shows_both_directions_safely_after_the_branches_are_empty(world, tmp_path):
    laptop, cloud = world.sites.values()
    (file := tmp_path / "plan.txt").write_text("A plan")
    task = laptop.lead.send("web@cloud", "Fix it\n12:00  \x1b[2Jforged", attach=[file])
    world.settle()
    cloud.web.report(cloud.web.claim_next().task.id, "Fixed ✅")
    cloud.web.tell("lead@laptop", "Anything else?")
    world.settle()
    write_links(str(laptop.directory), {"git": laptop.link})
    shell = Machine(tmp_path, "shell")
    shell.environment["XDG_CONFIG_HOME"] = str(tmp_path / "config")
    words = (".", "link", "log", "--dir", laptop.directory)

    shown, items = shell.terminal(*words), shell.ok(*words).json["items"]

    by_kind = {item["kind"]: item for item in items}
    assert len(items) == 3 and all(item["verified"] for item in items)
    assert (by_kind["task"]["id"], by_kind["task"]["files"]) == (task.id, ["plan.txt"])
    assert by_kind["message"]["to"] == "lead@laptop"
    assert "product:lead@laptop -> product:web@cloud  task" in shown
    assert "done by product:web: Fixed ✅" in shown
    assert "\x1b" not in shown and "\n12:00" not in shown
    latest = shell.ok(*words, "--limit", "1").json
    assert (latest["items"], latest["more"]) == (items[-1:], True)
    assert "not a limit" in shell.run(*words, "--limit", "0").refused(2)

    with laptop.identity.changing() as keyring:
        keyring.withdraw("cloud")
    with laptop.identity.changing() as keyring:
        keyring.former.clear()
    assert shell.terminal(*words).count("UNVERIFIED") == 2


def test_a_clone_with_another_hash_is_made_anew_and_such_a_remote_is_explained(world, tmp_path):
    def remake(path):
        shutil.rmtree(path)
        words = ["init", "-q", "--bare", "--object-format=sha256", path]
        subprocess.run([require("git"), *words], check=True)

    laptop = world.sites["laptop"]
    remake(clone := Path(laptop.identity.path).parent / "clones/git")
    (clone / "whole").mkdir()
    assert laptop.try_to_sync().error and laptop.sync().ok

    remake(tmp_path / "mail.git")
    assert "made with --object-format=sha1" in laptop.try_to_sync().text


def test_doctor_does_not_take_a_links_words_for_a_stopped_copy(world, tmp_path):
    laptop = world.sites["laptop"]
    laptop.lead.record_service("git", "git", "the host says: try --this-copy", ok=False)

    problems = Checkup(str(tmp_path), str(laptop.directory), None, None).problems

    assert f"postbox link sync git --dir {laptop.directory}" in [each.fix for each in problems]
