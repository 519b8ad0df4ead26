"""Run a fan-out once for each change that it makes to the mailbox, killed just before that change.

The libraries are slow to import, so each run is a fork of this process. It prints, for each, what
the mailbox held once a second run had finished the work.
"""

import itertools
import json
import os
import signal
import sys
import time

from postbox import Mailbox
from postbox.agents.loaded_roster import LoadedRoster
from postbox.agents.roster import files
from postbox.agents.worker import AgentWorker
from postbox.store.disk import Disk


def run(directory, roster, dies_at=None):
    """True if it was killed."""
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, -signal.SIGKILL), code
        return bool(code)
    changes, rename = itertools.count(), Disk.rename

    def fatal(disk, source, destination):
        if not any(room in destination for room in ("/.open/", "/.agents/", "/.services/")):
            if next(changes) == dies_at:
                os.kill(os.getpid(), signal.SIGKILL)
        rename(disk, source, destination)

    Disk.rename = fatal
    list(worker(directory, roster).events())
    os._exit(0)


def worker(directory, roster):
    config = Mailbox(directory, durability="fast")._context.config
    parsed = files.load(roster)
    return AgentWorker(config, LoadedRoster(parsed, parsed.members), once=True, warn=print)


def main(root, roster):
    worker(root, roster)
    for point in itertools.count():
        box = Mailbox(f"{root}/{point}", durability="fast")
        task = box.send("coordinator", "Shall we buy it?")
        was_killed = run(box.directory, roster, point)
        # An hour on, every lease and every unfinished move has lapsed.
        now = time.time_ns
        time.time_ns = lambda now=now: now() + 3600 * 10**9
        box.sweep()
        run(box.directory, roster)
        time.time_ns = now
        tasks = sorted((found.target, found.state) for found in box.search())
        whole = box.show(task.id)
        reports = sum(record["to"] == "done" for record in whole.history)
        print(
            json.dumps({"tasks": tasks, "outcome": whole.outcome, "reports": reports}), flush=True
        )
        if not was_killed:
            return


main(*sys.argv[1:])
