"""Run a storm in namespaces of its own, where it can have a small disk and leaves nothing."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import chain
from pathlib import Path

from races.storm import ledger
from races.storm.audit import Audit, wrong_answers
from races.storm.crew import Scene
from races.storm.landers import Project
from races.storm.weather import Storm, warm_up

_REPOSITORY = Path(__file__).resolve().parents[3]


def isolated(unshare: str) -> list[str]:
    """When the first process of a PID namespace ends, so does every other, stopped or not."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    return [unshare, *as_root, "--mount-proc", "--pid", "--fork", "--kill-child"]


def storm(unshare: str, tasks: int, seed: int) -> dict:
    """Gives `faults` and `figures`. The seed fixes the weather, but not what it hits."""
    paths = os.pathsep.join(str(_REPOSITORY / name) for name in ("src", "tests"))
    with tempfile.TemporaryDirectory() as outside:
        command = [sys.executable, "-m", __name__, outside, str(tasks), str(seed)]
        environment = {"PATH": os.environ["PATH"], "PYTHONPATH": paths, "GIT_CONFIG_NOSYSTEM": "1"}
        output = subprocess.check_output([*isolated(unshare), *command], env=environment, cwd="/")
    return json.loads(output)


def _inside(outside: Path, tasks: int, seed: int) -> None:
    _mount(outside, "90%")
    _mount(disk := outside / "disk", (6 << 20) + tasks * 12_000)
    os.environ["HOME"] = str(outside)
    warm_up(outside / "warm-up")
    scene, project = Scene(disk, outside, seed), Project(outside)
    project.create()
    weather, began = Storm(scene, project, tasks), time.monotonic()
    weather.run()
    seconds = round(time.monotonic() - began)

    told = chain(ledger.entries(scene.ledgers()), project.commits())
    audit = Audit(scene.mailbox, outside, scene.old_places()).of_original(told, tasks)
    faults = [*audit.faults, *project.crashes(), *wrong_answers(scene.mailbox)]
    for copy, backups in weather.copies.items():
        own, originals = ledger.entries(scene.ledgers(copy)), ledger.entries(scene.ledgers())
        of_copy = Audit(copy, outside, scene.old_places()).of_copy(own, originals, backups)
        faults += [f"{copy.name}: {fault}" for fault in of_copy.faults]
    figures = {"seconds": seconds, **weather.figures, **audit.figures}
    print(json.dumps({"faults": faults, "figures": figures}))


def _mount(folder: Path, size: int | str) -> None:
    folder.mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "storm", folder], check=True)


if __name__ == "__main__":
    _inside(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
