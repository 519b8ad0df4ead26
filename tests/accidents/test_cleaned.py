"""`git clean -fdx` in a repository that holds the mailbox."""

import pytest
from support.parts import require

WIRE = ("wire", "lead", "api", "--mailbox", "_briefs", "--apply")


@pytest.fixture
def git(newcomer):
    require("git")
    newcomer.type(".", "git init -q")
    return lambda line: newcomer.type(".", f"git -c user.name=S -c user.email=s@example.org {line}")


@pytest.mark.parametrize("words", [WIRE, ("init", "--mailbox", "api/[mail] box")])
def test_wiring_warns_and_after_its_fix_the_tasks_survive(newcomer, git, words):
    warning = newcomer.ok(".", *words).err
    (problem,) = newcomer.problems(".")
    assert "git clean -fdx" in warning and warning.strip().endswith(problem["fix"])

    newcomer.type(".", problem["fix"])
    git("add -A")
    git("commit -qm Wire")
    task = newcomer.send(".", "shop", "Fix the login page")
    git("clean -fdx")

    assert newcomer.ok(".", "show", task).json["status"] == "ready"
    assert (newcomer.problems("."), git("status --short")) == ([], "")
    assert newcomer.ok(".", *words).err == ""


def test_a_mailbox_that_was_lost_and_made_anew_shows_in_status(newcomer, git):
    newcomer.ok(".", *WIRE)
    git("add -A")
    git("commit -qm Wire")
    git("clean -fdx")
    newcomer.send("lead", "api", "Fix the login page")

    (advice,) = newcomer.troubles("api")

    assert "made anew" in advice and newcomer.troubles("api") == [advice]
    assert any("made anew" in problem["problem"] for problem in newcomer.problems("api"))
    newcomer.follow("api", advice)
    assert newcomer.troubles("api") == []


def test_a_backup_puts_an_end_to_that(user):
    user.type(".", "tar cf b.tar _briefs && rm -r _briefs")
    user.send("lead", "api", "Fix the login page")
    assert user.troubles("api")

    user.type(".", "tar xf b.tar")

    assert user.troubles("api") == []
