"""Clients that are missing or misbehave. tests/journeys has the real ones at their best."""

import json
import shutil

import pytest

INIT = json.dumps({"type": "system", "subtype": "init", "session_id": "s1"})
RESULT = json.dumps({"type": "result", "subtype": "success", "result": "Added"})


def work(shop, script):
    """Run one task on a `claude` that is this shell script, and return the task."""
    program = shop.home / "bin" / "claude"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    task = shop.send("lead", "api", "Add GET /health " + "x" * 100_000)
    shop.run("api", "work", "--once", "--client", "claude")
    return shop.ok("lead", "show", task).json


def test_a_missing_client_is_one_line_with_the_way_to_install_it(shop):
    (shop.home / "bin" / "sh").symlink_to(shutil.which("sh"))

    ran = shop.run("api", "work", "--client", "claude", env={"PATH": str(shop.home / "bin")})

    assert "npm install" in ran.refused(2)


@pytest.mark.parametrize(
    ("script", "raw"),
    [
        ("echo 'Welcome! Pick a theme'", "Welcome! Pick a theme"),
        ("""echo '{"kind": "greeting"}'""", '{"kind": "greeting"}'),
        ("echo '[1, 2]'; echo '{broken'; exit 1", "[1, 2]\n{broken"),
        (r"printf '\377\033]0;title\007'", "\ufffd\ufffd]0;title\ufffd"),
        (f"echo '{INIT}'; echo All done", "All done"),
    ],
)
def test_output_that_is_not_the_protocol_spends_no_attempt_and_is_kept(shop, script, raw):
    task = work(shop, script)

    assert (task["status"], task["attempts"]) == ("ready", 0)
    assert raw in shop.ok("lead", "show", task["id"], "--output").out
    [service] = shop.ok("lead", "status").json["services"]
    assert f"postbox show {task['id'][-8:]} --output" in service["text"]


def test_unknown_misshapen_and_endless_events_are_passed_over(shop):
    odd = ['{"type": "novel"}', '{"type": "assistant", "message": 7}', '{"type": []}', "{}"]
    echoes = "; ".join(f"echo '{line}'" for line in (INIT, *odd))
    deep = """python3 -c 'print("{\\"a\\":" * 100000)'"""

    task = work(shop, f"{echoes}; {deep}; head -c 9000000 /dev/zero; echo; printf '%s' '{RESULT}'")

    assert task["outcome_ref"] == "Added"
    assert "novel" not in shop.ok("lead", "show", task["id"], "--output").out


def test_a_client_that_crashes_in_mid_turn_has_failed(shop):
    task = work(shop, f"echo '{INIT}'; echo 'out of memory' >&2; exit 134")

    assert task["attempts"] == 1 and "out of memory" in task["status_history"][-1]["note"]


def test_an_older_client_states_only_its_total_cost(shop):
    result = json.dumps({**json.loads(RESULT), "total_cost_usd": 0.25})

    task = work(shop, f"echo '{INIT}'; echo '{result}'")

    assert task["runs"][0]["cost_usd"] == 0.25
    assert "$0.25" in shop.terminal("lead", "status")


@pytest.mark.parametrize(("session", "resumed"), [("s1", True), ("s2", False)])
def test_a_run_counts_as_resumed_only_if_the_client_kept_the_session(shop, session, resumed):
    said = json.dumps({"type": "assistant", "message": {"id": "m", "content": []}})
    task = work(shop, f"echo '{INIT}'; echo '{said}'")["id"]
    again = INIT.replace("s1", session)
    (shop.home / "bin" / "claude").write_text(f"#!/bin/sh\necho '{again}'; echo '{RESULT}'\n")

    shop.ok("api", "work", "--once", "--client", "claude")

    assert shop.ok("lead", "show", task).json["runs"][-1]["resumed"] == resumed
