"""The watcher's line in hooks.json, as real processes."""

import subprocess

import pytest
from support import python39
from support.parts import missing
from support.waiting import eventually
from support.watchers import start_watcher

WAKE_UP = "<task-notification>\n<summary>postbox has news</summary>"


@pytest.fixture
def watch(shop):
    """Starts a watcher in api, which has leave, and waits until it stands or has left."""
    shop.ok("api", "wire", "--wake", "--apply")
    started = []

    def start(session="one", event="Stop", folder="api", **more):
        note = shop.home / ".cache/postbox/sessions" / f"{session}.watcher"
        before = note.exists() and note.read_bytes()
        started.append(watcher := start_watcher(shop, folder, session, event, **more))
        eventually(
            lambda: watcher.poll() is not None or (note.exists() and note.read_bytes() != before)
        )
        return watcher

    yield start
    for watcher in started:
        watcher.stderr.close()
        watcher.wait(60)


def rung(watcher):
    assert watcher.wait(60) == 2
    return watcher.stderr.read().decode()


def has_left(watcher):
    return watcher.wait(60) == 0


def services(shop):
    return [(s["kind"], s["name"], s["ok"]) for s in shop.ok("lead", "status").json["services"]]


def test_a_burst_is_one_wake_up_whose_prompt_shows_each_task_once(shop, watch):
    tasks = [shop.send("lead", "api", f"Secret {number}")[-8:] for number in range(6)]

    bell = rung(watch())
    shown = shop.prompt("api", "one", prompt=WAKE_UP).model

    assert f"task {tasks[0]}" in bell and "and 2 more" in bell and "Secret" not in bell
    assert [shown.count(task) for task in tasks] == [1] * 6
    again = watch()
    message = shop.ok("lead", "tell", "api", "Hello").json["id"]
    assert rung(again).startswith(f"You were woken for: message {message[-8:]}. ")


def test_with_no_leave_anywhere_or_under_print_no_python_starts(shop):
    """With none on the PATH, the shell would complain of an attempt."""
    attended = start_watcher(shop, "api", "one", env={"PATH": "/nowhere"})
    assert has_left(attended) and attended.stderr.read() == b""

    shop.ok("api", "wire", "--wake", "--apply")
    env = {"PATH": "/nowhere", "CLAUDE_CODE_SESSION_ATTENDED": "0"}
    printing = start_watcher(shop, "api", "one", env=env)
    assert has_left(printing) and printing.stderr.read() == b""


def test_a_schedule_wakes_a_session_though_nothing_else_runs(shop, watch):
    watcher = watch()

    shop.ok("lead", "schedule", "add", "api", "Check the build", "--at", "3s")

    assert "woken for: task" in rung(watcher)


def test_one_folders_leave_is_not_anothers(shop, watch):
    shop.send("lead", "web", "Fix the login page")

    assert has_left(watch(folder="web"))


def test_withdrawing_leave_ends_a_watcher_that_stands(shop, watch):
    watcher = watch()

    shop.ok("api", "wire", "--no-wake", "--apply")

    assert has_left(watcher)


@pytest.mark.parametrize("script", [None, "raise SystemExit(2)", "1 / 0"])
def test_a_script_that_is_gone_or_crashes_wakes_nobody(shop, watch, tmp_path, script):
    if script:
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin" / "postbox").write_text(script)

    assert has_left(watch(env={"CLAUDE_PLUGIN_ROOT": str(tmp_path)}))


def test_a_watchers_fault_is_said_at_the_next_prompt(shop, watch):
    shop.prompt("api", "one")
    (path,) = shop.home.glob(".config/postbox/mailboxes/*/wake.json")
    path.write_text("{")

    assert has_left(watch())
    assert f"waking stopped: {path} is not JSON" in shop.prompt("api", "one").person


@pytest.mark.parametrize("sign", ["its process", "its pipe"])
def test_a_killed_sessions_watcher_leaves_the_task_to_the_next_session(shop, watch, sign):
    with subprocess.Popen(["sleep", "100"]) as client:
        orphan = watch(env={"CLAUDE_PID": str(client.pid)} if sign == "its process" else {})
        client.kill()
    if sign == "its pipe":
        orphan.stderr.close()
    task = shop.send("lead", "api", "Add GET /health")[-8:]

    assert has_left(orphan)
    assert list(shop.mailbox.rglob(f".*/*/*{task}*")) == []
    assert task in shop.hook("api", "SessionStart", "two", source="startup").model
    assert task in rung(watch("two", "SessionStart", source="startup"))


def test_sessions_with_one_parent_each_keep_and_end_their_own_watcher(shop, watch):
    with subprocess.Popen(["sleep", "100"]) as parent:
        one, two = (watch(name, env={"CLAUDE_PID": str(parent.pid)}) for name in ("one", "two"))
        try:
            shop.hook("api", "SessionEnd", "two", reason="other")
            assert has_left(two)
            shop.send("lead", "api", "Add GET /health")
            assert rung(one)
        finally:
            parent.kill()


def test_a_newer_watcher_replaces_the_older_but_a_compaction_starts_none(shop, watch):
    older, newer = watch(), watch()

    assert has_left(older) and has_left(watch("one", "SessionStart", source="compact"))
    shop.send("lead", "api", "Add GET /health")
    assert rung(newer)


@pytest.mark.parametrize("event", ["UserPromptSubmit", "PostToolUse"])
def test_a_session_that_gets_busy_is_woken_only_when_it_has_stopped(shop, watch, event):
    for _ in range(2):
        shop.hook("api", event, "one")
    watcher = watch()

    shop.hook("api", event, "one")
    shop.send("lead", "api", "Add GET /health")

    assert has_left(watcher)
    assert rung(watch())


def test_a_background_agents_tools_leave_its_session_idle(shop, watch):
    watcher = watch()

    shop.hook("api", "PostToolUse", "one", agent_id="explorer")
    shop.send("lead", "api", "Add GET /health")

    assert rung(watcher)


def test_the_breaker_trips_shows_in_status_and_is_reset_by_the_person_alone(shop, watch):
    for number in range(5):
        assert services(shop) == []
        shop.send("lead", "api", f"Task {number}")
        rung(watch())
        shop.prompt("api", "one", prompt=WAKE_UP)
    shop.send("lead", "api", "One more")

    assert has_left(watch())
    status = shop.terminal("lead", "status")
    assert "WAKE api, " in status
    assert "5 wake-ups in a row made no progress" in status and "Nothing needs" not in status
    shop.prompt("api", "one", prompt=WAKE_UP)
    assert has_left(watch())

    assert "waking had paused" in shop.prompt("api", "one", prompt="Hello").person
    assert services(shop) == []
    assert rung(watch())


def test_messages_that_go_round_for_ever_trip_the_breaker_too(shop, watch):
    for number in range(20):
        message = shop.ok("lead", "tell", "api", f"Thanks {number}").json["id"]
        rung(watch())
        shop.ok("api", "ack", message, "--session", "one")

    assert has_left(watch())
    assert services(shop) == [("wake", "api", False)]
    shop.hook("api", "SessionStart", "two", source="startup")
    watch("two", "SessionStart", source="startup")
    eventually(lambda: services(shop) == [])


def test_the_watcher_and_the_breaker_run_on_python_39(shop, watch):
    (shop.home / "bin" / "python3").unlink()
    (shop.home / "bin" / "python3").symlink_to(python39.find() or missing("no Python 3.9"))

    for text in ("First", "Second"):
        shop.ok("lead", "tell", "api", text)
        shop.send("lead", "api", text)
        assert rung(watch())
