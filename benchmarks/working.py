"""What `postbox work` adds to a task, and its memory when a run prints a great deal."""

import subprocess
import time

from measure import Figure, in_turn, shown, timed_process
from memory import peak_mb
from scenes import BODY, BUNDLED

TASKS = 200
PRINTED_BYTES = 200_000_000
# Stands in for a client, since no scripted model could make the real one print this much quickly.
TALKATIVE_CLIENT = f"""#!/bin/sh
echo '{{"type": "system", "subtype": "init", "session_id": "s"}}'
yes '{{"type": "assistant", "message": {{"id": "m", "content": [{{"type": "text", "text": "{"word " * 200}"}}]}}}}' |
    head -c {PRINTED_BYTES}
echo; echo '{{"type": "result", "subtype": "success", "result": "Done"}}'
"""  # noqa: E501


def overhead(bench):
    scene = bench.scene("working")

    def worker():
        for _ in range(TASKS):
            scene.send("product:me")
        seconds = timed_process([BUNDLED, "work", "--once", "--", "cat"], scene.folder, bench.env)[
            0
        ]
        assert not any((scene.mailbox / "ready").iterdir())
        return seconds / TASKS

    def direct():
        started = time.perf_counter()
        for _ in range(TASKS):
            subprocess.run(["cat"], input=BODY.encode(), capture_output=True, check=True)
        return (time.perf_counter() - started) / TASKS

    medians = in_turn({"worker": worker, "direct": direct}, max(3, bench.rounds // 8), warm_up=1)
    added_ms = (medians["worker"] - medians["direct"]) * 1000
    detail = f"{shown(medians['worker'])} against {shown(medians['direct'])}"
    yield Figure("what `work` adds to a task, durable", added_ms, "ms", detail, at_most=10)


def memory(bench):
    scene = bench.scene("printing")
    client = scene.folder / "claude"
    client.write_text(TALKATIVE_CLIENT)
    client.chmod(0o755)
    on_path = ["/usr/bin/env", f"PATH={scene.folder}:{bench.env['PATH']}"]
    runs = {
        "lines": ["--", "sh", "-c", f"yes progress | head -c {PRINTED_BYTES}"],
        "one line": ["--", "head", "-c", str(PRINTED_BYTES), "/dev/zero"],
        "a client's events": ["--client", "claude"],
    }
    found = {}
    for name, words in runs.items():
        task = scene.send("product:me")
        found[name] = peak_mb(bench, scene, [*on_path, BUNDLED, "work", "--once", *words])
        assert (scene.mailbox / "done" / f"{task}.md").exists()
    detail = "; ".join(f"{name}, {peak:.0f} MB" for name, peak in found.items())
    work = "memory of `work` when a run prints 200 MB"
    yield Figure(work, max(found.values()), "MB", detail, at_most=60)
