"""The teams bridge, beside a team's files as the client keeps them."""

import json
import os

import pytest
from support.waiting import eventually
from support.watchers import start_watcher

SPAWNED = {"status": "teammate_spawned", "name": "reviewer", "team_name": "crew"}
NATIVE = {"from": "team-lead", "text": "Zoë says hello", "read": False, "msgV": 1}


@pytest.fixture
def inbox(shop):
    path = shop.home / ".claude/teams/crew/inboxes/reviewer.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps([NATIVE]))
    (path.parents[1] / "config.json").write_text(json.dumps({"members": [{"name": "reviewer"}]}))
    return path


@pytest.fixture
def bridge(shop, inbox):
    shop.ok("api", "wire", "--teams", "--apply")
    process = start_watcher(shop, "api", "one", "PostToolUse", tool_response=SPAWNED)
    eventually(lambda: "api.reviewer" in shop.ok("lead", "who").out)
    yield process
    process.stderr.close()
    process.wait(60)


def entries(inbox, number):
    eventually(lambda: len(json.loads(inbox.read_text())) == number)
    return json.loads(inbox.read_text())


def test_leave_to_wake_is_no_leave_for_the_bridge(shop, inbox):
    shop.ok("api", "wire", "--wake", "--apply")

    assert start_watcher(shop, "api", "one", "PostToolUse", tool_response=SPAWNED).wait(60) == 0
    assert "reviewer" not in shop.ok("lead", "who").out


def test_a_teammate_gets_its_own_tasks_after_what_was_there_and_can_claim(shop, inbox, bridge):
    shop.send("lead", "api", "For the folder")
    task = shop.send("lead", "api.reviewer", "Review the migration")

    kept, ours = entries(inbox, 2)

    assert kept == NATIVE and (ours["from"], ours["read"]) == ("postbox", False)
    assert "Review the migration" in ours["text"] and "For the folder" not in ours["text"]
    shop.ok("api", "claim", task, "--session", "reviewer@crew")


def test_the_clients_lock_is_respected_until_it_is_stale(shop, inbox, bridge):
    lock = inbox.with_name("reviewer.json.lock")
    lock.mkdir()
    os.utime(lock, (2**31, 2**31))
    message = shop.ok("lead", "tell", "api.reviewer", "Hello").json["id"]
    eventually(lambda: list(shop.mailbox.glob(f".read/*/{message}")))
    inbox.write_text(json.dumps([NATIVE, NATIVE]))

    os.utime(lock, (0, 0))

    assert "Hello" in entries(inbox, 3)[2]["text"]
    eventually(lambda: os.listdir(inbox.parent) == ["reviewer.json"])


def test_an_inbox_that_makes_no_sense_is_named_and_left_and_the_mail_is_kept(shop, inbox, bridge):
    inbox.write_text('{"version": 2}')
    shop.ok("lead", "tell", "api.reviewer", "Hello")

    assert bridge.wait(60) == 0
    assert inbox.read_text() == '{"version": 2}'
    assert f"{inbox} is not a JSON list" in shop.prompt("api", "one").person
    shop.ok("api", "register", "api.reviewer", "--session", "next")
    assert "Hello" in shop.prompt("api", "next").model


def test_the_bridge_and_the_address_go_with_the_teammate(shop, inbox, bridge):
    (inbox.parents[1] / "config.json").write_text(json.dumps({"members": []}))

    assert bridge.wait(60) == 0
    assert "reviewer" not in shop.ok("lead", "who").out
