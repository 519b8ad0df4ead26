"""Waking and the teams bridge under a pause, as real processes."""

import json
from contextlib import ExitStack

import pytest
from support.waiting import eventually
from support.watchers import start_watcher

SPAWNED = {"status": "teammate_spawned", "name": "reviewer", "team_name": "crew"}


@pytest.fixture
def start(shop):
    shop.ok("api", "wire", "--wake", "--teams", "--apply")
    with ExitStack() as stack:

        def started(*words, **fields):
            process = start_watcher(shop, "api", "one", *words, **fields)
            stack.callback(process.wait, 60)
            stack.callback(process.stderr.close)
            return process

        yield started


def let_it_look(shop):
    """Each look sweeps a lapsed claim. Once it has swept two in turn, one whole look is over."""
    for _ in range(2):
        shop.ok("web", "claim", shop.send("lead", "web", "Lapses", "--no-dedupe"))
        [path] = shop.files("claimed")
        path.rename(path.with_name(f"{path.stem.rpartition('.')[0]}.1.md"))
        eventually(lambda: not shop.files("claimed"), 30)


def rung(watcher):
    assert watcher.wait(60) == 2
    return watcher.stderr.read().decode()


@pytest.mark.parametrize("target", [["api"], []])
def test_a_session_is_woken_only_after_the_resume_for_what_came_meanwhile(shop, start, target):
    shop.ok("lead", "pause", *target)
    watcher = start()
    task = shop.send("lead", "api", "Held")
    message = shop.ok("lead", "tell", "api", "Hello").json["id"]

    let_it_look(shop)
    assert watcher.poll() is None
    shop.ok("lead", "resume", *target)

    bell = rung(watcher)
    assert task[-8:] in bell and message[-8:] in bell


def test_a_pause_of_a_shared_address_holds_only_what_is_for_it(shop, start):
    config = shop.root / "api/.postbox.toml"
    config.write_text(config.read_text().replace('"session:api"', '"backend"'))
    held = shop.send("api", "backend", "Held", "--force", "--session", "other")
    shop.ok("lead", "pause", "backend")
    free = shop.send("lead", "api", "Free")

    bell = rung(start())

    assert free[-8:] in bell and held[-8:] not in bell


def test_a_wake_up_that_a_pause_overtook_is_made_again(shop, start):
    task = shop.send("lead", "api", "Overtaken")
    rung(start())
    shop.ok("lead", "pause", "api")
    watcher = start()
    let_it_look(shop)

    shop.ok("lead", "resume")

    assert task[-8:] in rung(watcher)


@pytest.mark.parametrize("target", ["api", "api.reviewer"])
def test_a_teammate_is_fed_only_after_the_resume(shop, start, target):
    inbox = shop.home / ".claude/teams/crew/inboxes/reviewer.json"
    inbox.parent.mkdir(parents=True)
    inbox.write_text("[]")
    (inbox.parents[1] / "config.json").write_text(json.dumps({"members": [{"name": "reviewer"}]}))
    start("PostToolUse", tool_response=SPAWNED)
    eventually(lambda: "api.reviewer" in shop.ok("lead", "who").out)
    shop.ok("lead", "pause", target)
    let_it_look(shop)
    shop.send("lead", "api.reviewer", "Review the migration")

    let_it_look(shop)
    assert inbox.read_text() == "[]"
    shop.ok("lead", "resume")

    eventually(lambda: "Review the migration" in inbox.read_text())
