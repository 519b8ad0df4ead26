"""`postbox work --client claude`, with the real Claude Code and a scripted model."""

import itertools
import json
import os
import shlex
import threading
from pathlib import Path

import pytest
from support.claude_worker import work, working
from support.client import Client
from support.model_api import Model, Refusal, bash, tool
from support.processes import is_running
from support.terminal import interactive
from support.waiting import eventually

# What the client charges for one turn of the scripted model, which uses one token each way.
TURN_USD = 0.000024
OVERLOADED = Refusal(529, "overloaded_error", "Overloaded")
SUBSCRIBER = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "dummy-token-for-a-local-mock"}
PLAN_USED_UP = Refusal(
    429,
    "rate_limit_error",
    "Error",
    {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
    },
)


@pytest.fixture
def client(shop):
    """Without the plugin, which a worker does not need."""
    return Client(shop)


def until(process, event):
    return next(said for said in map(json.loads, process.stdout) if said["event"] == event)


def shown(shop, task):
    return shop.ok("lead", "show", task).json


def write(shop, name, content="ok\n"):
    return tool("Write", file_path=str(shop.root / "api" / name), content=content)


class Gate:
    """A step at which the model thinks until the test lets it go on."""

    def __init__(self, step="ok"):
        self.reached, self.open, self._step = threading.Event(), threading.Event(), step

    def __call__(self):
        self.reached.set()
        self.open.wait(60)
        return self._step


def test_it_edits_a_file_and_the_run_is_recorded(client, shop):
    task = shop.send("lead", "api", "Add GET /health")
    note = bash(f"postbox note {task[-8:]} 'Half way'")

    work(client, Model([write(shop, "health.py"), note, "Added health.py"]))

    done = shown(shop, task)
    assert (done["status"], done["outcome_ref"]) == ("done", "Added health.py")
    assert (shop.root / "api" / "health.py").read_text() == "ok\n"
    assert done["notes"][0]["text"] == "Half way"
    [run] = done["runs"]
    assert (run["ending"], run["turns"], run["output_tokens"]) == ("finished", 3, 3)
    assert run["cost_usd"] == pytest.approx(3 * TURN_USD) and len(run["session"]) == 36
    assert shop.ok("lead", "status").json["totals"]["cost_usd"] == run["cost_usd"]
    output = shop.ok("lead", "show", task, "--output").out
    assert f"> Write: {shop.root}/api/health.py" in output and '"type"' not in output


def test_it_works_beside_the_plugin(claude, shop):
    task = shop.send("lead", "api", "Add GET /health")
    shop.ok("lead", "tell", "api", "For whoever opens a window")
    model = Model([write(shop, "health.py"), "Added"])

    work(claude, model)

    assert shown(shop, task)["outcome_ref"] == "Added"
    assert "For whoever opens a window" not in model.seen


@pytest.mark.parametrize("reports_itself", [False, True])
def test_a_denied_tool_needs_a_person_and_frees_nothing(client, shop, reports_itself):
    task = shop.send("lead", "api", "Deploy it")
    dependent = shop.send("lead", "api", "Announce it", "--after", task)
    report = [bash(f"postbox report {task[-8:]} Deployed")] * reports_itself

    work(client, Model([bash("python3 deploy.py"), *report, "Deployed"]))

    dead = shown(shop, task)
    assert (dead["status"], dead["needs_person"], dead["attempts"]) == ("dead", "denied", 0)
    assert shown(shop, dependent)["status"] == "ready"
    for folder in ("lead", "api"):
        status = shop.terminal(folder, "status")
        assert f"NEEDS YOU {task[-8:]}" in status and "Bash(python3 deploy.py)" in status


def test_an_outage_does_not_hide_a_denial_that_came_before_it(client, shop):
    task = shop.send("lead", "api", "Deploy it")
    work(client, Model([bash("python3 deploy.py"), *[OVERLOADED] * 20]))
    assert shown(shop, task)["status"] == "ready"

    work(client, Model(["I did what I could"]))

    assert shown(shop, task)["needs_person"] == "denied"


def test_a_retry_with_the_users_own_flag_resumes_a_denied_run(client, shop):
    task = shop.send("lead", "api", "Deploy it")
    deploy = bash('python3 -c \'open("deployed", "w")\'')
    work(client, Model([deploy, "I was not allowed"]))
    shop.ok("lead", "retry", task)
    note = bash(f"postbox note {task[-8:]} Done")

    work(client, Model([deploy, note, "Deployed"]), "--", "--allowedTools", "Bash(python3:*)")

    done = shown(shop, task)
    assert (done["outcome_ref"], done["needs_person"]) == ("Deployed", None)
    assert (shop.root / "api" / "deployed").exists()
    assert done["runs"][0]["session"] == done["runs"][1]["session"]


def test_the_agent_may_touch_no_other_task_and_no_file_outside_its_folder(client, shop):
    (shop.home / "secret").write_text("the key is swordfish")
    task = shop.send("lead", "api", f"Read @{shop.home}/secret")
    other = shop.send("lead", "web", "Not yours")
    model = Model(
        [
            bash(f"postbox note {task[-8:]} --body-file {shop.home}/secret"),
            bash(f"postbox reply {task[-8:]} Here --attach {shop.home}/secret"),
            bash(f"postbox note {other[-8:]} Mine"),
            bash(f"postbox cancel {other[-8:]}"),
            tool("Write", file_path=str(shop.root / "web" / "planted"), content=""),
        ]
    )

    work(client, model)

    assert "swordfish" not in model.seen and model.seen.count("outside this run's folder") == 2
    assert (shown(shop, other)["status"], shown(shop, other).get("notes")) == ("ready", None)
    assert not (shop.root / "web" / "planted").exists()


def test_the_agents_own_report_is_the_outcome_once_the_run_has_ended(client, shop):
    task = shop.send("lead", "api", "Add GET /health")
    states = []
    report = bash(f"postbox report {task[-8:]} 'My own words' --attach proof.txt")

    def after_report():
        states.append(shown(shop, task)["status"])
        return ""

    work(client, Model([write(shop, "proof.txt"), report, after_report, ""]))

    done = shown(shop, task)
    assert (states, done["status"], done["outcome_ref"]) == (["claimed"], "done", "My own words")
    assert Path(done["attachments"][0]).read_text() == "ok\n"


def test_an_empty_answer_needs_a_person(client, shop):
    task = shop.send("lead", "api", "Add GET /health")

    work(client, Model(itertools.repeat("")))

    dead = shown(shop, task)
    assert (dead["status"], dead["needs_person"], dead["attempts"]) == ("dead", "empty", 0)


@pytest.mark.parametrize(
    ("step", "env", "said"),
    [
        (Refusal(401, "authentication_error", "invalid x-api-key"), {}, "A person must sign in"),
        (None, {"ANTHROPIC_API_KEY": ""}, "A person must sign in"),
        (OVERLOADED, {}, "the model is down"),
        (Refusal(500, "api_error", "Internal server error"), {}, "the model is down"),
        (None, {"ANTHROPIC_BASE_URL": "http://127.0.0.1:8643"}, "cannot reach its model"),
        (Refusal(429, "rate_limit_error", "Over your rate limit"), {}, "is at its limit"),
        (Refusal(400, "invalid_request_error", "Your credit balance is too low"), {}, "its limit"),
        (PLAN_USED_UP, SUBSCRIBER, "You've hit your"),
    ],
    ids=["401", "no login", "529", "500", "no connection", "429", "no credit", "usage limit"],
)
def test_a_provider_that_cuts_a_run_off_pauses_the_worker(client, shop, step, env, said):
    task = shop.send("lead", "api", "Add GET /health")

    work(client, Model([write(shop, "half.py"), *[step] * 20]), env=env)

    waiting = shown(shop, task)
    assert (waiting["status"], waiting["attempts"]) == ("ready", 0)
    assert waiting["runs"][0]["ending"] == "cannot-run"
    [service] = shop.ok("lead", "status").json["services"]
    assert not service["ok"] and said in service["text"]


def test_a_long_outage_spends_no_attempt_and_the_session_goes_on_after_it(client, shop):
    task = shop.send("lead", "api", "Add GET /health")
    model = Model(itertools.chain([write(shop, "half.py")], itertools.repeat(OVERLOADED)))

    # With the usual backoff, seven pauses last longer than an hour.
    with working(client, model, "--backoff", "10ms") as worker:
        for _ in range(7):
            until(worker, "released")
        model.go_on("Added")
        until(worker, "reported")

    done = shown(shop, task)
    assert (done["outcome_ref"], done["attempts"]) == ("Added", 0)
    assert len({run["session"] for run in done["runs"]}) == 1


def test_a_timeout_while_the_client_retries_is_still_an_outage(client, shop):
    task = shop.send("lead", "api", "Add GET /health")
    retries = {"CLAUDE_CODE_MAX_RETRIES": "10"}
    down = Model([Refusal(500, "api_error", "Internal server error")] * 20)

    with working(client, down, "--timeout", "8s", env=retries) as worker:
        assert "the model is down" in until(worker, "paused")["text"]

    waiting = shown(shop, task)
    assert waiting["attempts"] == 0 and waiting["runs"][0]["duration_ms"] >= 8000


def test_a_request_that_the_provider_calls_wrong_spends_an_attempt(client, shop):
    task = shop.send("lead", "api", "Add GET /health")

    work(client, Model([Refusal(400, "invalid_request_error", "Bad image")] * 20))

    assert shown(shop, task)["attempts"] == 1


def test_a_flag_that_the_client_lacks_spends_no_attempt(client, shop):
    task = shop.send("lead", "api", "Add GET /health")

    events = work(client, Model(), "--", "--from-a-later-version")

    assert "unknown option '--from-a-later-version'" in events[-1]["text"]
    assert "update it" in events[-1]["text"] and shown(shop, task)["attempts"] == 0


def test_a_budget_caps_a_run_outlasts_a_restart_and_can_be_raised(client, shop):
    first, second = (shop.send("lead", "api", text) for text in ("First", "Second"))
    budget = ("--budget", f"{3.5 * TURN_USD:.6f}")

    events = work(client, Model(["Did the first", *[bash("ls")] * 20]), *budget)

    assert shown(shop, first)["status"] == "done"
    cut = shown(shop, second)
    assert (cut["status"], cut["attempts"], cut["runs"][0]["turns"]) == ("ready", 0, 3)
    assert "has spent $0.000096 of its budget of $0.000084" in events[-1]["text"]

    restarted = Model()
    work(client, restarted, *budget)
    assert not restarted.turns and "raise --budget" in shop.terminal("lead", "status")

    work(client, Model(["Did the second"]), "--budget", "1")
    resumed = shown(shop, second)["runs"][-1]
    assert (resumed["ending"], resumed["resumed"]) == ("finished", True)
    assert resumed["cost_usd"] == pytest.approx(TURN_USD)


def test_runs_side_by_side_share_one_budget(client, shop):
    for number in range(6):
        shop.send("lead", "api", f"Task {number}")
    model = Model(itertools.repeat(bash("ls")))

    work(client, model, "--concurrency", "3", "--budget", f"{12 * TURN_USD:.6f}")

    # Each run can pass its cap by one turn.
    assert 12 <= len(model.turns) <= 12 + 3


def test_a_cap_of_the_users_own_is_not_spent_again_and_again(client, shop):
    task = shop.send("lead", "api", "Add GET /health")

    work(client, Model([bash("ls")] * 20), "--", "--max-budget-usd", str(TURN_USD))

    assert shown(shop, task)["needs_person"] == "over-budget"


def test_a_rejection_resumes_the_session_with_the_feedback(client, shop):
    task = shop.send("lead", "api", "Add GET /health", "--review")
    work(client, Model([write(shop, "health.py", "always 200"), "Added"]))
    shop.ok("lead", "review", "reject", task, "It must check the database")
    model = Model(["Now it checks"])

    work(client, model)

    assert "always 200" in json.dumps(model.turns[0])
    assert "It must check the database" in model.news()
    again = shown(shop, task)
    assert (again["status"], again["outcome_ref"]) == ("review", "Now it checks")
    assert again["runs"][0]["session"] == again["runs"][1]["session"]


def test_a_session_that_the_client_has_lost_is_begun_again(client, shop):
    task = shop.send("lead", "api", "Add GET /health", "--review")
    work(client, Model(["Added"]))
    shop.ok("lead", "review", "reject", task, "It must check the database")
    for transcript in shop.home.glob(".claude/projects/*/*.jsonl"):
        transcript.unlink()
    model = Model(["Now it checks"])

    work(client, model)

    assert "Add GET /health" in model.seen and "It must check the database" in model.seen
    assert shown(shop, task)["outcome_ref"] == "Now it checks"


@pytest.mark.parametrize("step", [bash("ls"), "Added"], ids=["in mid-turn", "at the last moment"])
def test_a_message_reaches_the_running_agent(client, shop, step):
    task = shop.send("lead", "api", "Add GET /health")
    gate = Gate(step)
    model = Model([gate, "It is on 8080"])

    with working(client, model, "--once") as worker:
        assert gate.reached.wait(60)
        message = shop.ok("lead", "reply", task, "Use port 8080").json["id"]
        eventually(lambda: "Passed on" in shop.ok("lead", "show", task, "--output").out)
        gate.open.set()
        worker.wait()

    assert "Use port 8080" in model.news()
    answers = ["Added", "It is on 8080"] if step == "Added" else ["It is on 8080"]
    assert shown(shop, task)["outcome_ref"] == "\n\n".join(answers)
    assert shown(shop, message)["receipts"] == {"api": "acknowledged"}


def test_the_agent_can_ask_its_sender_and_wait(client, shop):
    task = shop.send("lead", "api", "Add GET /health")
    model = Model([bash(f"postbox reply {task[-8:]} 'Which port?' --wait --timeout 1m"), "Added"])

    with working(client, model, "--once") as worker:
        [question] = shop.ok("lead", "wait", task, "--timeout", "1m").json["replies"]
        shop.ok("lead", "reply", question["id"], "Port 8080")
        worker.wait()

    assert "Port 8080" in model.seen and shown(shop, task)["status"] == "done"


def test_a_server_that_the_agent_left_running_is_gone_before_the_task_is_done(client, shop):
    task = shop.send("lead", "api", "Try the server")
    start = bash("setsid sleep 300 >/dev/null 2>&1 & echo $! > pid")
    pids = []

    def answer():
        pids.append((shop.root / "api" / "pid").read_text().strip())
        assert is_running(pids[0])
        return "It works"

    work(client, Model([start, answer]), "--", "--allowedTools", "Bash")

    assert shown(shop, task)["outcome_ref"] == "It works" and not is_running(pids[0])


def test_a_silent_client_is_stopped_as_stalled(client, shop):
    task = shop.send("lead", "api", "Add GET /health")
    gate = Gate()

    events = work(client, Model([gate]), "--stall", "8s")
    gate.open.set()

    assert "stalled" in events[-1]["text"] and shown(shop, task)["attempts"] == 1


def test_a_take_over_stops_the_run_and_its_command_opens_the_session(client, shop):
    task = shop.send("lead", "api", "Add GET /health")
    gate = Gate()
    model = Model([write(shop, "health.py", "half of it"), gate])

    with working(client, model) as worker:
        assert gate.reached.wait(60)
        taken = shop.ok("lead", "claim", task, "--take-over").json
        assert "lead took it over" in until(worker, "lost")["text"]
        gate.open.set()

        [stopped] = shown(shop, task)["runs"]
        assert (stopped["ending"], stopped["session"]) == ("interrupted", taken["client_session"])
        assert (shop.root / "api" / "health.py").read_text() == "half of it"
        assert shlex.split(taken["resume_command"])[:2] == ["cd", str(shop.root / "api")]
        with interactive(client, "api", "Carrying on", typed=taken["resume_command"]) as terminal:
            terminal.shows("health.py")
            terminal.enter("Use the standard library")
            terminal.shows("Carrying on")
            assert "half of it" in json.dumps(terminal.model.turns[0])

        model.go_on("Finished")
        shop.ok("lead", "release", task, "Only the tests are left")
        until(worker, "reported")

    assert "Use the standard library" in model.seen and "Only the tests are left" in model.news()
    assert shown(shop, task)["attempts"] == 0


def test_the_client_ends_with_a_killed_worker_and_its_cost_still_counts(client, shop):
    task = shop.send("lead", "api", "Add GET /health")
    gate = Gate()
    pids = bash("echo $PPID > pid")

    with working(
        client, Model([*[bash("ls")] * 4, pids, gate]), "--", "--allowedTools", "Bash"
    ) as w:
        assert gate.reached.wait(60)
        eventually(lambda: shown(shop, task)["runs"][0]["cost_usd"])
        w.kill()
        eventually(lambda: not os.listdir(shop.mailbox / ".running"))
        gate.open.set()

    assert not is_running((shop.root / "api" / "pid").read_text().strip())
    [run] = shown(shop, task)["runs"]
    assert (run["ending"], run["cost_usd"]) == (
        "interrupted",
        pytest.approx(5 * TURN_USD, abs=5e-5),
    )


def test_a_subagent_in_the_background_is_waited_for(client, shop):
    task = shop.send("lead", "api", "Add GET /health")

    class Parent(Model):
        def answer(self, request):
            if "Count the routes" in json.dumps(request["messages"][0]):
                threading.Event().wait(12)  # Longer than a client may take to exit.
                return "Seven routes"
            return super().answer(request)

    helper = tool("Agent", description="Count", prompt="Count the routes", run_in_background=True)

    background = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "0"}

    work(client, Parent([helper, "I am waiting for it", "There are seven"]), env=background)

    assert shown(shop, task)["outcome_ref"].endswith("There are seven")


def test_a_slow_command_is_not_moved_to_the_background_and_then_killed_unseen(client, shop):
    shop.send("lead", "api", "Run the tests")
    model = Model([tool("Bash", command="python3 -c 'import time; time.sleep(60)'", timeout=1000)])

    work(client, model, "--", "--allowedTools", "Bash")

    assert "timed out" in model.news() and "background" not in model.news()


def test_a_prompt_that_a_hook_blocks_is_not_done(client, shop):
    task = shop.send("lead", "api", "Add GET /health")
    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "exit 2"}]}]}

    events = work(client, Model(), "--", "--settings", json.dumps({"hooks": hooks}))

    assert "blocked by hook" in events[-1]["text"]
    assert (shown(shop, task)["status"], shown(shop, task)["attempts"]) == ("ready", 0)


def test_a_tool_that_the_user_turned_off_counts_as_denied(client, shop):
    task = shop.send("lead", "api", "Add GET /health")

    work(client, Model([write(shop, "health.py"), "Done"]), "--", "--disallowedTools", "Write")

    assert shown(shop, task)["needs_person"] == "denied"
