"""An interactive session's claim lasts while its process lives. Every other claim expires."""

import json
import signal
import time

import pytest
from support.sessions import OpenSession, expire_claim
from support.shop import BUNDLED
from support.waiting import eventually

from postbox import Mailbox


@pytest.fixture
def task(shop):
    return shop.send("lead", "api", "Add GET /health")


def after_expiry(shop, task):
    """The task's state once its lease has run out and somebody else has swept."""
    expire_claim(shop)
    shop.ok("web", "sweep")
    return shop.ok("lead", "show", task).json["state"]


def edit_record(shop, key, value):
    record = shop.mailbox / ".clients" / "s"
    lines = record.read_text().splitlines()
    edited = [f'{key}: "{value}"' if line.startswith(f"{key}:") else line for line in lines]
    assert edited != lines
    record.write_text("\n".join(edited) + "\n")


@pytest.mark.parametrize("how", ["slash", "shell", "move"])
def test_a_sweep_renews_it_for_one_more_lease(shop, api, task, how):
    if how == "slash":
        assert "while this session is open" in api.slash("/postbox:claim").person
    else:
        api.run(*(["claim", task] if how == "shell" else ["move", task, "doing"]))

    assert after_expiry(shop, task) == "claimed"

    (claim,) = shop.files("claimed")
    assert 59 * 60 < int(claim.name.split(".")[-2]) / 1000 - time.time() <= 60 * 60
    assert "while its session is open" in shop.terminal("lead", "status")
    assert api.run("report", task, "Added").json["status"] == "done"


def test_a_stopped_process_keeps_it_and_a_killed_one_does_not(shop, api, task):
    api.slash("/postbox:claim")
    api.process.send_signal(signal.SIGSTOP)
    assert after_expiry(shop, task) == "claimed"

    api.kill()

    assert after_expiry(shop, task) == "ready"


def test_a_process_that_nobody_has_waited_for_is_dead(shop, api, task):
    api.slash("/postbox:claim")
    api.process.kill()

    eventually(lambda: after_expiry(shop, task) == "ready", seconds=30)


def test_another_process_with_the_same_id_keeps_nothing(shop, api, task):
    api.slash("/postbox:claim")
    with OpenSession(shop, "web", "other") as other:
        edit_record(shop, "pid", other.process.pid)

        assert after_expiry(shop, task) == "ready"


@pytest.mark.parametrize("content", [None, b"", b"\xff\xfe\0", b'pid: "99999999999999999999"\n'])
def test_in_doubt_it_lapses(shop, api, task, content):
    api.slash("/postbox:claim")
    record = shop.mailbox / ".clients" / "s"
    record.unlink() if content is None else record.write_bytes(content)

    assert after_expiry(shop, task) == "ready"


def test_a_session_that_has_ended_or_was_left_keeps_nothing(shop, api, task):
    api.slash("/postbox:claim")
    api.hook("SessionEnd", reason="other")
    assert after_expiry(shop, task) == "ready"

    api.hook("SessionStart", source="resume")
    api.slash("/postbox:claim")
    shop.hook(
        "api", "SessionStart", "next", env=api.environment | {"CLAUDE_CODE_SESSION_ID": "next"}
    )
    assert after_expiry(shop, task) == "ready"


def test_it_outlives_clear(shop, api, task):
    api.slash("/postbox:claim")
    api.hook("SessionEnd", reason="clear")
    api.name = api.environment["CLAUDE_CODE_SESSION_ID"] = "cleared"
    api.hook("SessionStart", source="clear")

    assert after_expiry(shop, task) == "claimed"


@pytest.mark.parametrize("how", ["ttl", "shell", "library", "headless"])
def test_every_other_claim_expires(shop, api, task, how):
    if how == "ttl":
        api.slash("/postbox:claim --ttl 1h")
    elif how == "shell":
        shop.ok("api", "claim", task, "--session", "s")
    elif how == "library":
        Mailbox(shop.mailbox).claim(task, session="s")
    else:
        headless = api.environment | {"CLAUDE_CODE_SESSION_ATTENDED": "0"}
        shop.prompt("api", "h", env=headless | {"CLAUDE_CODE_SESSION_ID": "h"})
        shop.ok("api", "claim", task, env={"CLAUDE_CODE_SESSION_ID": "h"})

    assert after_expiry(shop, task) == "ready"


def test_a_workers_claim_expires_though_a_session_started_the_worker(shop, api, task):
    command = ("sh", "-c", f'{BUNDLED} show "$POSTBOX_TASK" --json')

    api.run("work", "--once", "--", *command)

    held = json.loads(shop.ok("lead", "show", task).json["outcome_ref"])
    assert held["state"] == "claimed" and "while_open" not in held["status_history"][-1]


def test_one_that_lies_idle_for_a_lease_is_shown_to_its_sender_who_can_take_it(shop, api):
    task = shop.ok("lead", "send", "api", "Add it", env={"CLAUDE_CODE_SESSION_ID": "l"}).json["id"]
    api.slash("/postbox:claim")
    api.says("idle")
    assert "IDLE" not in shop.prompt("lead", "l").model

    api.says("idle", statusUpdatedAt=(time.time() - 3601) * 1000)

    told = shop.hook("lead", "SessionStart", "l", source="resume")
    assert f"postbox claim {task[-8:]} --take-over" in told.model
    assert "api is idle (tmux pane %7)" in told.person and "idle since" in told.model
    assert shop.prompt("lead", "l").out == ""

    shop.ok("lead", "claim", task, "--take-over")
    assert "you no longer hold it" in api.hook("UserPromptSubmit").model
    assert after_expiry(shop, task) == "ready"


def test_the_sender_is_told_when_that_falls_due_though_no_file_changes(shop, api):
    shop.folder("lead", 'lease_ttl = "2s"')
    shop.ok("lead", "send", "api", "Add it", env={"CLAUDE_CODE_SESSION_ID": "l"})
    api.slash("/postbox:claim")
    shop.prompt("lead", "l")
    api.stop()

    eventually(lambda: "IDLE" in shop.prompt("lead", "l").model, seconds=30)


def test_doctor_does_not_call_it_lapsed(shop, api, task):
    api.slash("/postbox:claim")
    expire_claim(shop)

    assert "lapsed" not in shop.run("lead", "doctor").out


def test_it_lasts_though_the_folder_was_wired_after_the_session_began(shop):
    (shop.root / "new").mkdir()
    with OpenSession(shop, "new", "s") as new:
        shop.ok("lead", "wire", "../new", "--apply")
        task = shop.send("lead", "new", "Add it")

        new.slash("/postbox:claim")

        assert after_expiry(shop, task) == "claimed"


@pytest.mark.parametrize("first_to_go", [0, 1])
@pytest.mark.parametrize("is_killed", [False, True])
def test_it_lasts_while_either_of_two_windows_has_the_session(
    shop, api, task, first_to_go, is_killed
):
    api.slash("/postbox:claim")
    with OpenSession(shop, "api", "s") as second:
        windows = [api, second]
        gone = windows.pop(first_to_go)
        gone.kill() if is_killed else gone.hook("SessionEnd", reason="other")

        assert after_expiry(shop, task) == "claimed"
        assert len(shop.ok("lead", "status").json["sessions"]) == 1

        windows[0].hook("SessionEnd", reason="other")
        assert after_expiry(shop, task) == "ready"
