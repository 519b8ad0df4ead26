"""The peak memory of each verb at 100,000 envelopes. Linux only."""

import json
import shutil
import subprocess

from measure import Figure
from scenes import BUNDLED

# A child's peak starts at its parent's size, so a small parent starts each verb.
PARENT = """
import os, sys
child = os.fork()
if not child:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.execv(sys.argv[1], sys.argv[1:])
_, status, usage = os.wait4(child, 0)
print(os.waitstatus_to_exitcode(status), usage.ru_maxrss)
"""


def peaks(bench):
    outcomes = bench.scene("all-outcomes")
    for _ in range(100_000):
        outcomes.round_trip(source="product:me")
    scenes = {
        "100,000 done and 10,000 ready for others": bench.scene(
            "large", ready=10_000, done=100_000
        ),
        "100,000 old messages": bench.old_mail(),
        "100,000 ready for the caller": bench.scene("all-mine", mine=100_000),
        "100,000 unseen outcomes for the caller": outcomes,
    }
    for name, scene in scenes.items():
        shutil.rmtree(scene.mailbox / ".cache", ignore_errors=True)
        found = {
            label: peak_mb(bench, scene, command) for label, command in _commands(bench, scene)
        }
        worst = max(found, key=found.get)
        detail = f"`{worst}`; the least was {min(found.values()):.0f} MB"
        yield Figure(f"memory of the largest verb, {name}", found[worst], "MB", detail, at_most=60)


def _commands(bench, scene):
    first, second = (scene.send("product:me")[-8:] for _ in range(2))
    yield "status, with no cache", [BUNDLED, "status"]
    yield "hook", [BUNDLED, "hook", "SessionStart"]
    for line in (
        "wait --timeout 1s",
        "inbox",
        "inbox --json",
        "send me text",
        f"show {first}",
        f"claim {first}",
        f"renew {first}",
        f"release {first}",
        f"claim {first}",
        f"fail {first}",
        f"retry {first}",
        f"cancel {first}",
        f"claim {second}",
        f"report {second} text",
        f"wait {second}",
        "claim --next",
        "search health",
        "tell other text",
        "who",
        "log",
        "sweep",
        "cleanup",
        "doctor",
    ):
        yield line.replace(first, "ID").replace(second, "ID"), [BUNDLED, *line.split()]


def peak_mb(bench, scene, command):
    done = subprocess.run(
        [bench.python, "-I", "-S", "-c", PARENT, *command],
        cwd=scene.folder,
        env=bench.env,
        input=json.dumps({"session_id": "memory"}),
        capture_output=True,
        text=True,
    )
    code, kibibytes = map(int, done.stdout.split())
    assert code == 0, (command, done.stderr)
    return kibibytes * 1024 / 1e6
