"""The whole line of a hook that has nothing to do, as Claude Code runs it."""

import json
import os
import time

from measure import in_turn, ratio, timed_process
from scenes import BUNDLED, REPOSITORY


def against_the_shell(bench):
    (unwired := bench.root / "home/sam/code/unwired").mkdir(parents=True)
    paths = {"the system's Python": bench.env["PATH"]}
    if bench.shims:
        paths["a version manager's shim"] = f"{bench.shims}:{bench.env['PATH']}"
    for number, (python, path) in enumerate(paths.items()):
        env = {"PATH": path, "XDG_CACHE_HOME": str(bench.root / f"cache-{number}")}
        folder = bench.scene(f"hook-{number}").folder
        contenders = {
            "shell": lambda: timed_process(["/bin/sh", "-c", ":"], unwired, bench.env, b"{}")[0],
            "prompt": _hook(bench, folder, "UserPromptSubmit", env),
            "tool": _hook(bench, folder, "PostToolUse", env),
            "unwired": _hook(bench, unwired, "PostToolUse", env),
        }
        medians = in_turn(contenders, 5 * bench.rounds)
        for work, ours, target in (
            (f"idle hook before a prompt, with {python} first, to `sh -c :`", "prompt", 3),
            ("the same after a tool call", "tool", 3),
            ("the same in an unwired folder", "unwired", 2),
        ):
            yield ratio(work, medians, ours, "shell", at_most=target)


def against_python(bench):
    def ours(scene):
        # An inbox reads the mailbox once; the hook would spread that over several prompts.
        timed_process([BUNDLED, "inbox"], scene.folder, bench.env)
        return _hook(bench, scene.folder, "UserPromptSubmit", {})

    busy = bench.scene("busy", ready=100, done=1000)
    in_busy = ours(busy)
    contenders = {
        "bare": lambda: timed_process([bench.python, "-c", "pass"], bench.root, bench.env)[0],
        "empty": ours(bench.scene("empty")),
        "large": ours(bench.scene("large", ready=10_000, done=100_000)),
        "mail": ours(bench.old_mail()),
        "busy": lambda: busy.round_trip() or in_busy(),
    }
    if bench.node_postbox:
        theirs = bench.scene("empty-node")
        line = [*bench.node, "inbox", "--session", "me", "--mark-processed", "--format", "pointer"]
        contenders["node"] = lambda: timed_process(line, theirs.folder, bench.env)[0]
    medians = in_turn(contenders, bench.rounds, warm_up=3)
    work = "hook with nothing new, to `python3 -c pass`"
    yield ratio(work, medians, "empty", "bare", at_most=1.5)
    work = "the same while others send and report between prompts"
    yield ratio(work, medians, "busy", "bare", at_most=1.5)
    work = "hook with 100,000 done and 10,000 ready for others, to the empty mailbox"
    yield ratio(work, medians, "large", "empty", at_most=1.2)
    work = "the same with 100,000 old messages, a tenth of them its own, to the empty mailbox"
    yield ratio(work, medians, "mail", "empty", at_most=1.2)
    if bench.node_postbox:
        yield ratio("hook with nothing new, to Node's", medians, "empty", "node", at_most=1 / 3)
        work = "the same while others send and report, to Node's on an empty mailbox"
        yield ratio(work, medians, "busy", "node", at_most=0.5)


def _hook(bench, folder, event, variables):
    """This process stands in for an interactive client, whose hooks also record what it does."""
    session = folder.parent.name
    client = {
        "CLAUDE_PLUGIN_ROOT": str(REPOSITORY),
        "CLAUDE_PROJECT_DIR": str(folder),
        "CLAUDE_CODE_SESSION_ID": session,
        "CLAUDE_CODE_SESSION_ATTENDED": "1",
        "CLAUDE_PID": str(os.getpid()),
    }
    command, env = bench.hook_command(event), {**bench.env, **client, **variables}
    payload = json.dumps({"session_id": session, "cwd": str(folder), "prompt": "go on"}).encode()

    def fire():
        taken, printed = timed_process(command, folder, env, payload)
        assert not printed, printed
        return taken

    for _ in range(2):  # A hook distrusts a file time that is too recent.
        fire()
        time.sleep(0.1)
    return fire
