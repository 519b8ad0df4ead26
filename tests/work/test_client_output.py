"""Clients that are missing or misbehave. tests/journeys has the real ones at their best."""

import json
import shutil
import subprocess

import pytest
from support.shop import BUNDLED

from postbox.desk import Desk
from postbox.tasks.budgets import Budget
from postbox.tasks.runs import RunRecorder

INIT = json.dumps({"type": "system", "subtype": "init", "session_id": "s1"})
RESULT = json.dumps({"type": "result", "subtype": "success", "result": "Added"})
TURN = json.dumps({"type": "assistant", "message": {"id": "m", "content": []}})
DENIAL = {"permission_denials": [{"tool_name": "Write"}]}


def result(text="Added", **fields):
    return json.dumps({**json.loads(RESULT), "result": text, **fields})


def system(subtype, **fields):
    return json.dumps({"type": "system", "subtype": subtype, **fields})


def echo(*lines):
    return "".join(f"printf '%s\\n' '{line}'; " for line in lines)


def twice(first, second):
    """A script whose first run differs from its later ones."""
    return f"if mkdir ran 2>&-; then {first} :; else {second} :; fi"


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
    task = work(shop, echo(INIT, result(total_cost_usd=0.25)))

    assert task["runs"][0]["cost_usd"] == 0.25
    assert "$0.25" in shop.terminal("lead", "status")


@pytest.mark.parametrize(("session", "resumed"), [("s1", True), ("s2", False)])
def test_a_run_counts_as_resumed_only_if_the_client_kept_the_session(shop, session, resumed):
    task = work(shop, f"echo '{INIT}'; echo '{TURN}'")["id"]
    again = INIT.replace("s1", session)
    (shop.home / "bin" / "claude").write_text(f"#!/bin/sh\necho '{again}'; echo '{RESULT}'\n")

    shop.ok("api", "work", "--once", "--client", "claude")

    assert shop.ok("lead", "show", task).json["runs"][-1]["resumed"] == resumed


def test_a_denial_is_not_forgotten_if_the_agent_gives_its_task_back(shop):
    release = 'postbox release "$POSTBOX_TASK" >&2; '
    script = twice(echo(INIT, TURN) + release + echo(result(**DENIAL)), echo(INIT, TURN, RESULT))
    task = work(shop, script)["id"]

    shop.run("api", "work", "--once", "--client", "claude")

    assert shop.ok("lead", "show", task).json["needs_person"] == "denied"


def test_half_a_character_in_an_answer_keeps_nothing_from_a_person(shop):
    assert work(shop, echo(INIT, result("No \ud83d", **DENIAL)))["needs_person"] == "denied"


def test_an_error_stays_one_and_keeps_the_cost_whatever_its_usage_says(shop):
    stated = {"request_id": "cost-so-far", "response": {"text": "Cost: $4.50"}}
    cost = json.dumps({"type": "control_response", "response": stated})
    crash = result(is_error=True, total_cost_usd=0)
    odd = result(is_error=True, modelUsage={"m": {"inputTokens": None}})

    task = work(shop, echo(INIT, TURN, cost, crash, INIT, odd))

    assert (task["attempts"], task["runs"][0]["cost_usd"]) == (1, 4.5)


def test_a_subagent_neither_finishes_a_broken_run_nor_holds_up_a_whole_one(shop):
    waiting = echo(INIT, TURN, system("task_started", task_id="a", task_type="local_agent"), RESULT)
    finished = echo(system("task_notification", task_id="a"))

    task = work(shop, twice(waiting + echo(INIT), waiting + finished + "cat >/dev/null;"))
    assert task["status"] == "ready"

    shop.ok("api", "work", "--once", "--client", "claude", "--stall", "1m")
    assert shop.ok("lead", "show", task["id"]).json["status"] == "done"


@pytest.mark.parametrize(("answer", "outcome"), [("On 8080", "Mine\n\nOn 8080"), ("", "Mine")])
def test_a_message_that_comes_after_the_input_closed_gets_a_further_run(shop, answer, outcome):
    report = 'postbox report "$POSTBOX_TASK" Mine >&2; '
    reply = 'postbox reply "$POSTBOX_TASK" "Use 8080" --source lead --session lead >&2; sleep 1; '
    first = report + echo(INIT, TURN, RESULT) + "cat >/dev/null; " + echo(INIT) + reply
    second = echo(INIT, TURN, result(answer)) + "cat > heard; "

    task = work(shop, twice(first + echo(RESULT), second))

    assert "Use 8080" in (shop.root / "api" / "heard").read_text()
    assert task["outcome_ref"] == outcome


def test_a_budget_that_a_dead_worker_held_is_free_again(shop):
    task = work(shop, "exit 1")["id"]
    (shop.home / "bin" / "claude").write_text(f"#!/bin/sh\n{echo(INIT, RESULT)}\n")
    desk = Desk(shop.mailbox)
    with Budget(desk.context, ["api"], 20, None).reserving("other", 1) as share:
        RunRecorder(desk.context, desk.send("web", "Other").id, "other", share)
    words = [BUNDLED, "work", "--client", "claude", "--budget", "20"]
    options = {"cwd": shop.root / "api", "env": shop.environment, "stdout": subprocess.PIPE}

    with subprocess.Popen(words, **options) as worker:
        said = worker.stdout.readline()
        (shop.mailbox / ".services" / "other.alive").unlink()
        waited = shop.run("lead", "wait", task, "--timeout", "1m")
        worker.terminate()

    assert b"the rest of the budget" in said and waited.code == 0
