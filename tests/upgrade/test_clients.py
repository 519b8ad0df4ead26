"""Clients that the release set up, whose settings files still hold the lines that it wrote."""

import json
import subprocess

import pytest
import tomllib
from support.client import Client
from support.mcp_clients import HELLO
from support.model_api import bash, tool
from support.other_clients import Codex, Gemini

TASK, OUTCOME, SESSION = "Add GET /health", "Added on branch health", "session-one"
CLIENTS = ("--claude", "--codex", "--gemini")
HOOK_FILES = {
    "claude": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
}
GEMINI_EVENTS = {
    "UserPromptSubmit": "BeforeAgent",
    "PreToolUse": "AfterTool",
    "PostToolUse": "AfterTool",
    "Stop": "AfterAgent",
}
OWN_FILES = {
    "home/.bashrc": "alias ll='ls -l'\n",
    "home/.claude.json": '{"numStartups": 3}',
    "home/.claude/settings.json": '{\r\n\t"model": "opus"\r\n}\r\n',
    "home/.codex/config.toml": '# Mine.\nmodel = "o3"\n',
    "home/.gemini/settings.json": '// Mine.\n{"ui": {"theme": "Dracula"}}\n',
    "shop/api/.claude/settings.json": '{\n  "model": "opus"\n}\n',
    "shop/lead/AGENTS.md": "Always write tests first.\n",
}


@pytest.mark.parametrize("client", HOOK_FILES)
def test_the_hooks_and_the_server_from_setup_do_their_jobs(machine, client):
    machine.wire()
    machine.ok("lead", "setup", f"--{client}")
    hooks = read_hooks(machine.home / HOOK_FILES[client])

    machine.upgrade()

    task = assert_hooks_work(machine, hooks, client)
    call_tool(machine, server_of(machine, client), "report", id=task, text=OUTCOME)
    assert machine.show(task)["outcome_ref"] == OUTCOME


def add_what_is_new(machine, *flags):
    """Settings from an older release lack the exceptions and the hooks that came later."""
    for found in machine.ok("api", "doctor").json["problems"]:
        flag = "--with-hooks" if "has no hook for" in found["problem"] else "--allow"
        assert f"{flag} --apply" in found["fix"] and found["level"] == "warning"
        assert flag == "--with-hooks" or "without asking" in found["problem"]
    machine.wire("--allow", *flags)


def test_the_hooks_from_wire_do_their_jobs_in_a_bare_clone(machine):
    machine.command.unlink()  # A line that cannot run would fall back to this command.
    machine.command = machine.bundled
    machine.wire("--with-hooks", "--allow")

    machine.upgrade()

    assert_hooks_work(machine, read_hooks(machine.root / "api/.claude/settings.json"), "claude")
    add_what_is_new(machine, "--with-hooks")
    assert machine.ok("api", "doctor").json["problems"] == []


def test_only_the_folder_with_permission_is_woken(machine):
    def watch(folder):
        hooks = read_hooks(machine.root / folder / ".claude/settings.json")
        (line,) = lines_of(hooks, "Stop", background=True)
        payload = json.dumps({"session_id": folder, "hook_event_name": "Stop"})
        attended = {"CLAUDE_CODE_SESSION_ATTENDED": "1"}
        return machine.execute(["/bin/sh", "-c", line], folder, attended, payload, timeout=30)

    machine.wire("--with-hooks")
    machine.ok("api", "wire", "--wake", "--apply")
    task = machine.send("lead", "api", TASK)
    machine.send("api", "lead", TASK)

    machine.upgrade()

    woken = watch("api")
    assert woken.code == 2 and task[-8:] in woken.err
    assert watch("lead").code == 0


def test_claude_code_is_shown_a_task_and_reports_it(machine):
    claude = Client(machine)
    machine.wire()
    machine.ok("lead", "setup", "--claude")
    task = machine.send("lead", "api", TASK)

    machine.upgrade()
    steps = bash("postbox claim --next"), tool("mcp__postbox__report", id=task, text=OUTCOME)
    allowed = ("--allowedTools", "Bash(postbox:*)", "mcp__postbox")
    session = claude.type("api", "Good morning", *steps, flags=allowed)

    assert task[-8:] in session.model.news(0)
    assert machine.show(task)["outcome_ref"] == OUTCOME


def test_every_client_still_receives_and_doctor_names_only_the_new_hooks(machine):
    codex, gemini = Codex(machine), Gemini(machine)
    machine.wire("--allow", "--wake")
    machine.ok("lead", "setup", *CLIENTS)
    codex.approve_hooks()
    gemini.trust("lead")

    machine.upgrade()
    add_what_is_new(machine)

    found = machine.ok("lead", "doctor", "--integrations").json
    assert all("has no hook for" in each["problem"] for each in found["problems"])
    receiving = [each["client"] for each in found["integrations"] if each["receiving"]]
    assert receiving == list(HOOK_FILES)

    machine.ok("lead", "setup", *CLIENTS)
    codex.approve_hooks()
    assert machine.ok("lead", "doctor", "--integrations").json["problems"] == []


@pytest.mark.parametrize("set_up_again", [False, True])
def test_uninstalling_and_unwiring_restore_every_file(machine, set_up_again):
    def set_up():
        machine.wire("--allow", "--with-hooks", "--wake")
        machine.ok("lead", "setup", *CLIENTS, "--project", "--completion", "bash")

    def files():
        found = (path for top in (machine.home, machine.root) for path in top.rglob("*"))
        kept = (path for path in found if path.is_file() and not path.is_symlink())
        return {path: path.read_bytes() for path in kept if machine.mailbox not in path.parents}

    for name, text in OWN_FILES.items():
        path = machine.root.parent / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
    before = files()
    set_up()
    assert all(files()[machine.root.parent / n] != text.encode() for n, text in OWN_FILES.items())

    machine.upgrade()
    if set_up_again:
        set_up()
    machine.ok("lead", "setup", "--uninstall")
    machine.ok(".", "wire", "--remove", "--all", ".", "--apply")

    assert files() == before


def assert_hooks_work(machine, hooks, client):
    """Plays a session in api through every hook. Gives the task that the session still holds."""

    def fire(event, **fields):
        event = GEMINI_EVENTS.get(event, event) if client == "gemini" else event
        payload = {"session_id": SESSION, "cwd": str(machine.root / "api"), **fields}
        stdin = json.dumps({**payload, "hook_event_name": event})
        lines = lines_of(hooks, event)
        runs = [machine.execute(["/bin/sh", "-c", line], "api", stdin=stdin) for line in lines]
        assert {(ran.code, ran.err) for ran in runs} == {(0, "")}
        return "".join(ran.out for ran in runs)

    task = machine.send("lead", "api", TASK)
    assert task[-8:] in fire("SessionStart", source="startup")

    machine.ok("lead", "tell", "api", "Use port 8080")
    assert "Use port 8080" in fire("UserPromptSubmit", prompt="Go")

    path = str(machine.root / "api/app.py")
    machine.ok("api", "claim", task, "--session", SESSION)
    machine.ok("lead", "lock", "acquire", "--path", path)
    name, arguments = {
        "claude": ("Write", {"file_path": path}),
        "codex": ("apply_patch", {"command": f"*** Begin Patch\n*** Add File: {path}\n+pass\n"}),
        "gemini": ("write_file", {"file_path": path}),
    }[client]
    assert "app.py" in fire("PreToolUse", tool_name=name, tool_input=arguments)

    machine.ok("lead", "tell", "api", "Use port 9090")
    assert "Use port 9090" in fire("PostToolUse", tool_name="Bash")

    assert task[-8:] in fire("Stop", stop_hook_active=False)

    lease = machine.show(task)["lease_exp"]
    fire("SessionEnd", reason="other")
    assert machine.show(task)["lease_exp"] < lease
    return task


def read_hooks(path):
    return json.loads(path.read_text())["hooks"]


def lines_of(hooks, event, *, background=False):
    entries = (entry for group in hooks[event] for entry in group["hooks"])
    return [entry["command"] for entry in entries if entry.get("asyncRewake", False) == background]


def server_of(machine, client):
    if client == "codex":
        servers = tomllib.loads((machine.home / ".codex/config.toml").read_text())["mcp_servers"]
    else:
        name = ".claude.json" if client == "claude" else HOOK_FILES[client]
        servers = json.loads((machine.home / name).read_text())["mcpServers"]
    return [servers["postbox"]["command"], *servers["postbox"]["args"]]


def call_tool(machine, command, name, **arguments):
    call = {"id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    environment = {**machine.environment, "POSTBOX_SESSION": SESSION}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=machine.root / "api", env=environment, **pipes) as server:
        for request in HELLO, {"method": "notifications/initialized"}, call:
            print(json.dumps({"jsonrpc": "2.0", **request}), file=server.stdin, flush=True)
            if "id" in request:
                assert not json.loads(server.stdout.readline())["result"].get("isError")
