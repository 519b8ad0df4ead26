"""`postbox work --client claude` in the folder api, with only a scripted model to talk to."""

import json
import subprocess
import threading
from contextlib import contextmanager

from support import offline
from support.shop import BUNDLED


@contextmanager
def working(client, model, *flags, env=()):
    environment = {**client.environment, "CLAUDE_CODE_MAX_RETRIES": "0", **dict(env)}
    words = [BUNDLED, "work", "--client", "claude", *flags]
    options = {"cwd": client.shop.root / "api", "stdout": subprocess.PIPE}
    options["env"] = {name: value for name, value in environment.items() if value}
    with offline.running(words, **options) as (process, listener), model.serving(listener):
        timer = threading.Timer(120, process.kill)
        timer.start()
        try:
            yield process
        finally:
            timer.cancel()


def work(client, model, *flags, env=()):
    """The events of a worker that exits by itself."""
    with working(client, model, "--once", *flags, env=env) as process:
        return [json.loads(line) for line in process.stdout]
