"""`status --watch` as a real process, read through a pipe."""

import json
import queue
import subprocess
import threading
from contextlib import contextmanager

from support.shop import BUNDLED


@contextmanager
def piped(shop, *words, folder="lead", **variables):
    """The bundled CLI. Gives a function that waits for a line of which a condition holds."""
    lines = queue.Queue()

    def until(condition=bool):
        while not condition(line := json.loads(lines.get(timeout=60))):
            pass
        return line

    with subprocess.Popen(
        [BUNDLED, "status", *words],
        cwd=shop.root / folder,
        env={**shop.environment, **variables},
        stdout=subprocess.PIPE,
    ) as process:
        reading = threading.Thread(target=lambda: [lines.put(line) for line in process.stdout])
        reading.start()
        try:
            yield until
        finally:
            process.terminate()
            reading.join()
