"""macOS leaves `.DS_Store` in folders that Finder shows, and on some disks `._NAME` files."""

import sys

import pytest
from support.shop import REPOSITORY

POSTBOX = (sys.executable, "-m", "postbox")


def litter(mailbox):
    for path in [mailbox, *mailbox.rglob("*")]:
        if path.is_dir():
            (path / ".DS_Store").write_bytes(b"\0\0\0\1Bud1\xff")
        if path != mailbox and not path.name.startswith(("._", ".DS_Store")):
            path.with_name(f"._{path.name}").write_bytes(b"\0\5\x16\7\xff")


@pytest.fixture
def run(shop):
    """Runs a command in a mailbox that Finder has just been all through."""

    def run(folder, *words, code=0):
        litter(shop.mailbox)
        ran = shop.execute([*POSTBOX, *words, "--json"], folder, {"PYTHONPATH": REPOSITORY / "src"})
        assert (ran.code, ran.err * (not code)) == (code, ""), ran
        assert ".DS_Store" not in ran.out + ran.err and "._" not in ran.out + ran.err, ran
        return ran.json if ran.out else None

    return run


def test_a_lock_is_listed_kept_and_passed_on(run):
    run("api", "lock", "acquire")

    assert len(run("web", "lock", "list")["locks"]) == 1
    run("web", "lock", "acquire", code=3)
    run("api", "lock", "release")
    run("web", "lock", "acquire")


def test_tasks_are_sent_finished_and_deleted(shop, run):
    shop.folder("lead", 'retention = "1ms"')
    (shop.root / "lead/plan.md").write_text("- [ ] Add the page @web\n")
    send = ("lead", "send", "api", "Fix it", "--key", "k", "--attach", "plan.md")
    task = run(*send)["id"]
    run("lead", "plan", "plan.md", "--apply")
    run("api", "claim", task)
    run("web", "report", task, "Not mine", code=4)
    run("api", "report", task, "Fixed")
    run("lead", "inbox")

    assert run(*send)["id"] == task
    for words in (("show", task), ("log", task), ("status",), ("plan", "plan.md"), ("who",)):
        run("lead", *words)
    run("lead", "cleanup", "--yes")
    run("lead", "cleanup", "--yes")
    assert run("lead", "doctor")["problems"] == []


def test_sites_are_synced_and_left(shop, run):
    shop.execute(["git", "init", "-q", "--bare", remote := shop.home / "remote.git"], "lead")
    run("lead", "link", "add", "git", remote, "--site", "laptop")

    for words in (("sync",), ("list",), ("verify",), ("remove", "git")):
        run("lead", "link", *words)
