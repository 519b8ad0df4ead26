"""The status line, as Claude Code runs it, while nothing changes."""

import json
import shutil
import sys

from measure import in_turn, ratio, timed_process
from scenes import BUNDLED, REPOSITORY

_SHOWN = "postbox me: 1 task to claim\n"


def figures(bench):
    plugin = bench.root / "plugins/cache/postbox/postbox/1.0.0"
    for name in ("bin", "src", "hooks", ".claude-plugin"):
        shutil.copytree(REPOSITORY / name, plugin / name)

    def wired(name, postbox, own="", **sizes):
        scene = bench.scene(f"line-{name}", mine=1, **sizes)
        settings = scene.folder / ".claude" / "settings.local.json"
        if own:
            settings.parent.mkdir()
            settings.write_text(json.dumps({"statusLine": {"type": "command", "command": own}}))
        source = {**bench.env, "PYTHONPATH": str(REPOSITORY / "src")}
        timed_process([*postbox, "wire", "--status-line", "--apply"], scene.folder, source)
        line = json.loads(settings.read_text())["statusLine"]["command"]
        return showing(["/bin/sh", "-c", line], scene, source)

    def showing(command, scene, environment):
        client = {"CLAUDE_PROJECT_DIR": str(scene.folder), "CLAUDE_CODE_SESSION_ID": "one"}
        environment = {**environment, **client, "XDG_CACHE_HOME": f"{scene.folder}.cache"}

        def run():
            taken, printed = timed_process(command, scene.folder, environment, b"{}")
            assert printed.decode().endswith(_SHOWN), printed
            return taken

        return run

    def bare(python):
        return lambda: timed_process([python, "-c", "pass"], bench.root, bench.env)[0]

    bundled = [plugin / "bin" / "postbox"]
    contenders = {
        "bare": bare(bench.python),
        "plugin": wired("plugin", bundled),
        "beside": wired("beside", bundled, "echo mine"),
        "large": wired("large", bundled, ready=1000, done=10_000),
        "verb": showing([BUNDLED, "status", "--line"], bench.scene("line", mine=1), bench.env),
        "its python": bare(sys.executable),
        "package": wired("package", [sys.executable, "-m", "postbox"]),
    }
    medians = in_turn(contenders, bench.rounds, warm_up=3)
    for work, ours, peer in (
        ("status line with nothing new, to `python3 -c pass`", "plugin", "bare"),
        ("the same below the user's own `echo`", "beside", "bare"),
        ("the same with 10,000 done and 1,000 ready for others", "large", "bare"),
        ("the same from the installed package, to its own Python", "package", "its python"),
        ("`status --line` with nothing new, to `python3 -c pass`", "verb", "bare"),
    ):
        yield ratio(work, medians, ours, peer, at_most=1.2)
