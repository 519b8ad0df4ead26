import json
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest
from support.shop import BUNDLED, REPOSITORY
from support.waiting import eventually

PATCHED = f"""
import os, signal, sys
sys.path.insert(0, {str(REPOSITORY / "src")!r})
{{}}
import postbox.entry
postbox.entry.main()
"""


class Worker:
    def __init__(self, process):
        self.process = process

    def until(self, event):
        """The next event of this kind. A worker that hangs is ended by the fixture's timer."""
        for line in self.process.stdout:
            if (said := json.loads(line))["event"] == event:
                return said
        pytest.fail(f"the worker ended before it said {event}")


@pytest.fixture
def start(shop):
    """Start a worker in api, whose command is this shell script.

    `patch` is Python code that its process runs first, to meet with an accident at an exact point.
    """
    with ExitStack() as stack:

        def started(script, *flags, folder="api", patch=""):
            program = [sys.executable, "-S", "-c", PATCHED.format(patch)] if patch else [BUNDLED]
            words = [*program, "work", *flags, "--", "sh", "-c", script]
            options = {"cwd": shop.root / folder, "env": shop.environment, "text": True}
            process = subprocess.Popen(words, stdout=subprocess.PIPE, **options)
            timer = threading.Timer(90, process.kill)
            timer.start()
            stack.callback(timer.cancel)
            stack.enter_context(process)
            stack.callback(process.terminate)
            return Worker(process)

        yield started


@pytest.fixture
def written(shop):
    """The text of a file in api, once a command has written it."""

    def read(name):
        path = shop.root / "api" / name
        eventually(lambda: path.exists() and path.read_text().endswith("\n"))
        return path.read_text()

    return read
