"""What a session is doing, as `who`, `status`, the desktop and webhooks give it."""

import os
import signal

import pytest
from support.desktop import desktop
from support.receiver import Receiver
from support.sessions import OpenSession
from support.waiting import eventually
from support.watching import piped


def state(shop):
    found = shop.ok("lead", "status").json["sessions"]
    return found[0]["state"] if found else None


def needs(shop):
    return [notice["kind"] for notice in shop.ok("lead", "status").json["attention"]]


def test_the_hooks_alone_give_each_state_also_when_they_are_skipped(shop, api):
    events = {
        "UserPromptSubmit": "working",
        "PermissionRequest": "dialog",
        "PostToolUseFailure": "working",
        "Stop": "idle",
    }
    assert state(shop) == "idle"

    for event, expected in [*events.items()] * 3:
        api.hook(event)
        assert state(shop) == expected
    for event in ("UserPromptSubmit", "Stop") * 3:
        api.hook(event)
        assert state(shop) == events[event]


def test_a_dialog_needs_you_and_says_where_and_since_when(shop, api):
    task = shop.send("lead", "api", "Add GET /health")[-8:]
    api.slash("/postbox:claim")
    assert "api has been working for" in shop.terminal("lead", "status")

    api.hook("PermissionRequest")

    status, place = shop.terminal("lead", "status"), f"in {shop.root}/api, tmux pane %7"
    assert "WAITING api has been at a dialog since" in status and "Nothing needs" not in status
    assert f'{place}, holding {task}: "Add GET /health"' in status
    assert f"{place}, at a dialog for" in shop.terminal("lead", "who")
    agents = {agent["name"]: agent for agent in shop.ok("lead", "who").json["agents"]}
    (session,) = agents["api"]["sessions"]
    assert (session["state"], session["pane"]) == ("dialog", "%7") and session["stateSince"]


def test_an_idle_session_needs_you_only_while_it_holds_a_task(shop, api):
    api.stop()
    assert needs(shop) == []

    shop.send("lead", "api", "Add GET /health")
    api.slash("/postbox:claim")
    assert needs(shop) == []
    api.stop()
    assert needs(shop) == ["idle"]
    assert api.run("status").json["attention"] == []

    api.slash("/postbox:report Added")
    assert needs(shop) == []


@pytest.mark.parametrize(
    ("status", "more", "expected"),
    [
        ("busy", {}, "working"),
        ("idle", {}, "idle"),
        ("shell", {}, "idle"),
        ("waiting", {"waitingFor": "dialog open"}, "idle"),
        ("a new word", {}, "dialog"),
        ("busy", {"pid": 1}, "dialog"),
        ("busy", {"statusUpdatedAt": None}, "dialog"),
        ("busy", {"statusUpdatedAt": float("inf")}, "dialog"),
    ],
)
def test_the_clients_own_file_ends_a_dialog_if_it_can_be_understood(
    shop, api, status, more, expected
):
    api.hook("PermissionRequest")

    api.says(status, **more)

    assert state(shop) == expected


@pytest.mark.parametrize("content", ["", "[]", "{", "[" * 60_000, None])
def test_a_broken_file_of_the_clients_leaves_it_to_the_hooks(shop, api, content):
    api.hook("PermissionRequest")
    api.status_file.parent.mkdir(parents=True)
    os.mkfifo(api.status_file) if content is None else api.status_file.write_text(content)

    assert state(shop) == "dialog"


def test_a_suspended_session_is_idle_and_a_killed_one_is_gone(shop, api):
    api.hook("UserPromptSubmit")
    api.process.send_signal(signal.SIGSTOP)
    eventually(lambda: state(shop) == "idle", seconds=30)

    api.hook("PermissionRequest")
    api.kill()

    assert state(shop) is None and needs(shop) == []
    assert "session:" not in shop.terminal("lead", "who")


def test_a_session_that_nobody_types_into_has_no_state(shop):
    with OpenSession(shop, "api", "s", CLAUDE_CODE_SESSION_ATTENDED="0") as headless:
        headless.hook("PermissionRequest")

        assert state(shop) is None


def test_the_place_stays_text(shop):
    (shop.root / "api" / "a\x1b[2Jb").mkdir()
    with OpenSession(shop, "api/a\x1b[2Jb", "s", TMUX_PANE="%1\x1b[2J\nforged") as session:
        session.hook("PermissionRequest")

        status = shop.terminal("lead", "status")

    assert "at a dialog" in status and "\x1b" not in status and "\nforged" not in status


def test_the_desktop_is_told_of_each_dialog(shop, api):
    with desktop() as (bus, shown), piped(shop, "--notify", DBUS_SESSION_BUS_ADDRESS=bus) as until:
        until()
        for number in (1, 2):
            api.says("waiting")
            eventually(lambda number=number: len(shown) == number)
            api.says("busy")
            until(lambda line: line["sessions"][0]["state"] == "working")

    assert all("api has been at a dialog since" in body for _, body in shown)


def test_a_webhook_is_told_of_a_dialog_and_an_idle_claim_but_not_of_every_turn(shop, api):
    task, receiver = shop.send("lead", "api", "Add GET /health"), Receiver().start()
    shop.ok("lead", "link", "add", "webhook", receiver.url, "--event", "dialog,idle,working")
    api.hook("UserPromptSubmit")
    api.stop()
    api.slash("/postbox:claim")

    for event in ("PostToolUse", "PermissionRequest", "PostToolUse", "PostToolUse"):
        api.hook(event)
    api.stop()

    eventually(lambda: len(receiver.posts) >= 3, seconds=60)
    receiver.close()
    posts = [post.json for post in receiver.posts]
    assert [post["type"].rpartition(".")[2] for post in posts] == ["dialog", "working", "idle"]
    expected = {"id": task, "folder": str(shop.root / "api"), "pane": "%7", "session": "s"}
    assert all(expected.items() <= post["data"].items() for post in posts)
