"""The ACP driver: its rule for permissions, and its adapter with scripted and broken agents."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import editable

from postbox.model.run import CANNOT_RUN, FAILED, FINISHED, NEEDS_PERSON
from postbox.work.drivers.acp import driver as acp
from postbox.work.drivers.acp.permissions import PermissionRule
from postbox.work.drivers.driver import RunRequest
from postbox.work.endings import EMPTY, LIMIT, OUTAGE, SIGNED_OUT, UNUSABLE, judge

AGENT = Path(__file__).with_name("acp_agent.py")
ALLOWED = ["postbox note 7c1e", "postbox show"]
END = {"result": {"stopReason": "end_turn"}}


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "api"
    (path / ".git").mkdir(parents=True)
    (path / "src" / "deep").mkdir(parents=True)
    links = {"out": tmp_path, "repository": ".git", ".gemini": "src", "short": "src/deep"}
    for name, target in links.items():
        (path / name).symlink_to(target)
    return path


@pytest.fixture
def rule(folder):
    return PermissionRule(str(folder), str(folder / "queue"), ALLOWED, os.path.realpath)


def execute(command, **more):
    return {"kind": "execute", "rawInput": {"command": command, **more}}


@pytest.mark.parametrize(
    "command",
    [
        "postbox show",
        "postbox note 7c1e 'a; b && $(c) > `d`\nZoë'\n",
        """postbox note 7c1e 'it'\\''s' "it's \\"done\\"; \\$5" """,
        ["postbox", "note", "7c1e", "a; b"],
        ["/bin/bash", "-lc", "postbox show 7c1e"],
    ],
)
def test_one_simple_command_about_the_task_is_allowed(rule, command):
    assert rule.allows(execute(command))


@pytest.mark.parametrize(
    "command",
    [
        *(f"postbox show{joint}touch x" for joint in ("; ", " && ", " | ", " & ", "\n", " \\\n")),
        *(f"postbox show {word}" for word in ("$(id)", '"$(id)"', '"`id`"', "$HOME", "$'\\n'")),
        *(f"postbox show {word}" for word in ("> x", "< x", "<(id)", "*", "~", "{a,b}", "# x")),
        *("postbox show 'open", "postbox show 'a\\' '; id; \\'", 'postbox show "\\\\"; id; ""'),
        *("postbox showx", "postbox note 7c1e9", "postbox", "./postbox show", "A=1 postbox show"),
        *("", None, 7, ["bash", "-c", "postbox show; id"], ["./sh", "-c", "postbox show"]),
    ],
)
def test_any_other_command_is_refused(rule, command):
    assert not rule.allows(execute(command))


def test_a_command_is_refused_in_another_folder_or_with_variables(rule):
    assert rule.allows(execute("postbox show", cwd="src"))
    assert not rule.allows(execute("postbox show", cwd="/"))
    assert not rule.allows(execute("postbox show", env={"PATH": "."}))


CHECK = 'A=1 pytest -k "a, b (c)" tests/*.py 2>&1 | tail'


@pytest.mark.parametrize("command", [CHECK, f" {CHECK}\n", ["bash", "-lc", CHECK], "postbox show"])
def test_the_check_is_allowed_beside_the_other_commands(rule, command):
    assert replace(rule, check=CHECK).allows(execute(command))


@pytest.mark.parametrize(
    "command",
    [
        *(CHECK + more for more in (" -n1", "x", "; touch x", " && touch x", "\ntouch x", " > x")),
        *(f"B=2 {CHECK}", f"postbox show; {CHECK}", CHECK.replace("*", "a"), "tail", ""),
        CHECK.partition(" |")[0],
    ],
)
def test_more_or_less_than_the_check_is_refused(rule, command):
    assert not replace(rule, check=CHECK).allows(execute(command))


def test_the_check_is_refused_where_any_command_would_be(rule):
    rule, titled = replace(rule, check=CHECK), {"kind": "execute", "title": CHECK}

    assert not rule.allows(execute(CHECK, cwd="/"))
    assert not rule.allows(execute(CHECK, env={"PATH": "."}))
    assert not rule.allows(titled)
    assert rule.allows(titled, title_is_command=True)


def test_a_title_counts_as_the_command_only_if_it_is_known_to_be_one(rule):
    call = {"kind": "execute", "title": "postbox show"}

    assert rule.allows(call, title_is_command=True)
    assert not rule.allows(call)
    assert not rule.allows(call | execute("touch x"), title_is_command=True)


@pytest.mark.parametrize(
    ("path", "is_allowed"),
    [
        *((path, True) for path in ("a.py", "{}/new/b.py", "{}/out/api/c", ".gitignore", "..a")),
        *((path, False) for path in ("../x", "{}2/x", "out/x", "short/../../x", "out/../x")),
        *((path, False) for path in (".git/config", "src/.GIT/x", "repository/x", ".gemini/x")),
        *((path, False) for path in (".postbox.toml", "queue/x", "~/x", "file:///x", "a\0")),
    ],
)
def test_only_ordinary_files_in_the_folder_may_be_read_and_edited(rule, folder, path, is_allowed):
    path, inside = path.format(folder), {"locations": [{"path": "a.py"}]}
    ways = [
        {"kind": "read", "locations": [{"path": path}]},
        {"kind": "edit", **inside, "content": [{"type": "diff", "path": path}]},
        {"kind": "edit", **inside, "rawInput": {"changes": [{"move_path": path}]}},
    ]

    assert [rule.allows(call) for call in ways] == [is_allowed] * 3


def test_other_kinds_of_call_and_an_edit_of_no_named_file_are_refused(rule):
    kinds = ("delete", "move", "fetch", "switch_mode", "other", None)

    assert not any(rule.allows({"kind": kind, "locations": [{"path": "a"}]}) for kind in kinds)
    assert not rule.allows({"kind": "edit", "title": "a.py"})


def update(name, /, **fields):
    params = {"sessionId": "s1", "update": {"sessionUpdate": name, **fields}}
    return {"method": "session/update", "params": params}


def says(text, **more):
    return update("agent_message_chunk", content={"type": "text", "text": text}, **more)


def costs(usd):
    return update("usage_update", used=1, size=2, cost={"amount": usd, "currency": "USD"})


def asks(call, *kinds):
    options = [{"optionId": kind, "name": kind, "kind": kind} for kind in kinds]
    params = {"sessionId": "s1", "toolCall": {"toolCallId": "c1", **call}, "options": options}
    return {"id": "ask", "method": "session/request_permission", "params": params}


def hello(version=1, **capabilities):
    return [{"result": {"protocolVersion": version, "agentCapabilities": capabilities}}]


def scripted(path, *steps, **methods):
    """The command of an agent that takes these steps when it is prompted."""
    script = {"initialize": hello(), "session/new": [{"result": {"sessionId": "s1"}}]}
    script |= {name.replace("_", "/"): value for name, value in methods.items()}
    path.write_text(json.dumps({**script, "session/prompt": steps}))
    return [sys.executable, "-S", str(AGENT), str(path)]


@pytest.fixture
def run(folder, tmp_path):
    """One run of the adapter, with this command or else with a scripted agent."""

    def ran(*steps, command=None, session="", **methods):
        words = command or scripted(tmp_path / "script", *steps, **methods)
        places = {"folder": str(folder), "mailbox": str(tmp_path / "queue"), "scratch": ""}
        limits = {"allowed": ALLOWED, "cap_usd": None, "max_answer_bytes": 1000}
        driver = acp.AcpDriver(RunRequest("Do it", words, session=session, **places, **limits))
        options = {"cwd": folder, "env": os.environ | driver.environment(), "timeout": 60}
        done = subprocess.run(driver.command(), input=b"Do it", capture_output=True, **options)
        driver.stderr.add(done.stderr)
        log = (done.stderr + driver.read(done.stdout) + driver.conclude(done.returncode)).decode()
        assert "Traceback" not in log and done.returncode == 0, log
        heard = [line for path in tmp_path.glob("*.heard") for line in path.read_text().split("\n")]
        return SimpleNamespace(
            seen=driver.seen,
            ending=judge("it", driver.seen),
            log=log,
            heard=list(map(json.loads, filter(None, heard))),
        )

    return ran


def test_the_answer_is_the_last_message_and_what_is_unknown_is_ignored(run):
    output = [{"type": "content", "content": {"type": "text", "text": "x" * 9_000_000}}]
    tokens = update("token_usage", usage={"totalTokens": 15, "inputTokens": 10, "outputTokens": 5})

    ran = run(
        *(says("I will "), says("look."), tokens),
        update("tool_call", toolCallId="c1", title="a.py", kind="read"),
        update("tool_call_update", toolCallId="c1", status="completed", content=output),
        *(update("weather", sky="blue"), {"method": "news/flash"}, {"method": "_own"}),
        *('{"type": "end", "stop_reason": "refusal"}', "[" * 100_000),
        *(says("Nearly.", messageId="m1"), says("It is\n", messageId="m2"), says("done.")),
        *(tokens, costs(0.25), END),
    )

    seen = ran.seen
    assert (ran.ending.kind, seen.answer, seen.session) == (FINISHED, "It is\ndone.", "s1")
    assert (seen.turns, seen.input_tokens, seen.output_tokens, seen.cost_usd) == (2, 20, 10, 0.25)
    assert ran.log.startswith("I will look.\n> read: a.py\n  xxx")
    assert ran.log.endswith("\nNearly.\nIt is\ndone.\n") and "weather" not in ran.log


def test_a_very_long_answer_and_a_split_character_arrive_whole(run):
    ran = run(says("é" * 1_000_000), says("\ud83d"), says("\udcec"), END)

    assert ran.seen.answer == "é" * 1_000_000 + "📬"


def test_permission_is_given_once_or_not_at_all(run):
    every = ("allow_always", "allow_once", "reject_always", "reject_once")

    ran = run(
        update("tool_call", toolCallId="c1", title="Show", **execute("postbox show")),
        asks({}, *every),
        asks({}, "allow_always", "reject_always"),
        asks(execute("touch x"), *every),
        asks({}, "allow_for_a_week"),
        {"id": "write", "method": "fs/write_text_file", "params": {}},
        *(says("All done"), END),
    )

    outcomes = [message["result"]["outcome"] for message in ran.heard if "result" in message]
    assert [outcome.get("optionId") for outcome in outcomes] == ["allow_once", None, "reject_once"]
    assert ran.ending.kind == NEEDS_PERSON
    assert ran.seen.denied == [
        *("execute(postbox show)", "execute(touch x)"),
        *("fs/write_text_file", "a request that postbox cannot read"),
    ]


def fails(code, message, data=None):
    return {"error": {"code": code, "message": message, "data": data}}


@pytest.mark.parametrize(
    ("steps", "kind", "cause"),
    [
        ([says("Half"), {"result": {"stopReason": "max_tokens"}}], FAILED, ""),
        ([says("Half"), {"result": {"stopReason": "bored"}}], FAILED, ""),
        ([says("Half"), 0], FAILED, ""),
        ([says("Half"), fails(-32003, "No more")], CANNOT_RUN, LIMIT),
        ([fails(-32603, "Internal error", {"details": "API Error: 529"})], CANNOT_RUN, OUTAGE),
        ([says("Invalid API key · Please run /login"), END], CANNOT_RUN, SIGNED_OUT),
        ([says("Now"), update("tool_call", toolCallId="c", title="t"), END], NEEDS_PERSON, EMPTY),
    ],
)
def test_a_turn_that_was_cut_off_or_empty_is_not_finished(run, steps, kind, cause):
    ending = run(*steps).ending

    assert (ending.kind, ending.cause) == (kind, cause)


@pytest.mark.parametrize(("status", "cause"), [(429, LIMIT), (503, OUTAGE)])
def test_a_run_that_ends_during_a_retry_has_the_cause_of_the_retry(run, status, cause):
    error = json.dumps({"error": {"code": status, "message": "Later", "details": [{"quota": 1}]}})
    retry = {"type": "text", "text": f"[Retry 1/10] {error}. Retrying in 5s..."}

    ran = run(update("agent_thought_chunk", content=retry), 1)

    assert (ran.ending.kind, ran.ending.cause, ran.seen.turns) == (CANNOT_RUN, cause, 0)


def test_an_agent_that_wants_a_sign_in_has_not_begun(run):
    ran = run(session_new=[fails(-32000, "Authentication required")])

    assert (ran.seen.has_begun, ran.ending.cause) == (False, SIGNED_OUT)


def test_a_loaded_session_adds_nothing_of_its_history_to_this_run(run):
    history = [says("Old"), costs(2), {"result": {}}, says("Old and late")]
    agent = {"initialize": hello(loadSession=True), "session_load": history}

    ran = run(says("New"), costs(2.5), END, session="s1", **agent)

    assert (ran.seen.answer, ran.seen.turns, ran.seen.cost_usd) == ("New", 1, 0.5)
    assert ran.log == "New\n"


def test_a_resumed_run_has_no_cost_if_the_earlier_cost_is_unknown(run):
    able = hello(loadSession=True, sessionCapabilities={"resume": {}})
    agent = {"initialize": able, "session_resume": [{"result": {}}]}

    ran = run(says("New"), costs(2.5), END, session="s1", **agent)

    assert ran.heard[1]["method"] == "session/resume"
    assert (ran.ending.kind, ran.seen.cost_usd) == (FINISHED, None)


@pytest.mark.parametrize("can_load", [False, True])
def test_a_session_that_cannot_be_resumed_is_started_afresh(run, can_load):
    agent = {"initialize": hello(loadSession=can_load), "session_load": [fails(-32002, "Gone")]}

    ran = run(says("New"), END, session="s0", **agent)

    assert (ran.ending.kind, ran.seen.session) == (FINISHED, "s1")
    assert "Starting a new session" in ran.log


@pytest.mark.parametrize(
    ("script", "error", "kept"),
    [
        ("echo Usage; echo bad flag >&2; exit 2", "2 before it answered initialize: bad", "Usage"),
        ("sleep 5 2>&- & exit 0", "it exited with code 0 before it answered initialize", ""),
        ("printf 'Name? '; cat >/dev/null", "did not answer initialize within 2 seconds", "Name?"),
        ("exec yes 'Hello, and welcome to it'", "it kept printing what is not ACP", "Hello, and"),
        ("exec tr '\\0' x </dev/zero", "it printed a line of more than 64 MiB", "xxx"),
        ("cat", "initialize failed with error -32601: Method not found", '"jsonrpc"'),
    ],
)
def test_a_program_that_is_no_agent_has_not_begun(run, monkeypatch, script, error, kept):
    if "within" in error:
        monkeypatch.setattr(acp, "INITIALIZE_LIMIT_S", 2)

    ran = run(command=["sh", "-c", script])

    assert (ran.seen.has_begun, ran.ending.cause) == (False, UNUSABLE)
    assert error in ran.seen.error and "\n" not in ran.seen.error
    assert kept in ran.log


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (hello(2), "it speaks version 2 of ACP, and postbox speaks 1"),
        ([{"result": {}}], "its answer to initialize is not ACP: protocolVersion is missing"),
    ],
)
def test_an_agent_of_another_protocol_has_not_begun(run, answer, error):
    ran = run(initialize=answer)

    assert not ran.seen.has_begun and ran.seen.error.startswith(error)
    assert json.dumps(answer[0]["result"]) in ran.log


def test_a_stalled_agent_is_ended_and_its_session_is_recorded(shop, tmp_path):
    task = shop.send("lead", "api", "Add GET /health")
    agent = scripted(tmp_path / "script", says("Let me think"))
    wrapped = ["sh", "-c", 'env >variables; exec "$@"', "sh", *agent]
    words = ["work", "--once", "--stall", "5s", "--client", "acp", "--", *wrapped]

    shop.execute([editable.install(shop), *words], "api")

    [stalled] = shop.ok("lead", "show", task).json["runs"]
    assert (stalled["session"], stalled["turns"]) == ("s1", 1) and "stalled" in stalled["why"]
    assert "Let me think" in shop.terminal("lead", "show", task, "--output")
    variables = (shop.root / "api" / "variables").read_text()
    assert "POSTBOX_RUN_" in variables and "PYTHONPATH" not in variables


def test_a_missing_extra_is_one_line_with_the_command_that_installs_it(shop):
    path = {"PATH": f"{shop.home / 'bin'}:{os.defpath}"}

    line = shop.run("api", "work", "--client", "acp", "--", "cat", env=path).refused(1)

    assert "work --client acp needs the acp extra. Install it: uv tool install" in line
