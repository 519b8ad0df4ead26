"""`claim --take-over`: hold a task in place of its worker, and say how to resume its session."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from typing import Any

from postbox.config.clients import CLIENTS
from postbox.model.change import change_of
from postbox.model.names import short_id
from postbox.model.run import Run, last_with_work
from postbox.model.times import DAY, lease_ms
from postbox.tasks import runs, taking_over
from postbox.verbs.claims import claim_data, claim_lines
from postbox.verbs.spec import Call, Result


def take_over(
    call: Call, typed_id: str, ttl: str | None, force: bool, session: str | None
) -> Result:
    box = call.box
    # A person's shell renews no lease, and a lapse would start a worker in the same files.
    default_ms = box.config.lease_ms if box.context.claims_while_open else DAY
    ttl_ms = default_ms if ttl is None else lease_ms(ttl)
    task_id, reader = box.identify(typed_id, session)[0], box.reader(session)
    held = taking_over.take_over(box.context, task_id, reader, ttl_ms, force)
    every = runs.of_task(box.context, task_id)
    run = last_with_work(every) or next(reversed(every), None)
    command = _resume_command(run) if run else None
    folder, change = run.text("folder") if run else None, change_of(held.task)
    if (worktree := change.text("folder")) and not f"{folder}/".startswith(f"{worktree}/"):
        folder, command = worktree, None  # Its work has been copied there since that run.

    def data() -> dict[str, Any]:
        return {
            **claim_data(held),
            "folder": folder,
            "client_session": (run.session or None) if run else None,
            "resume_command": command,
        }

    def lines() -> Iterator[str]:
        yield from (*claim_lines(call, held), "")
        if folder:
            yield f"Its files are as the run left them, in {folder}"
        if command:
            yield f"To go on with its session: {command}"
        elif run and run.session:
            yield f"Its agent's session is {run.session}."
        holder = f"--session {shlex.quote(held.session)}"
        purpose = ", to be checked and landed as it is then" if change.onto else ""
        whom = " to a worker" if run or change.onto else ""
        yield f"To hand it back{whom}{purpose}: postbox release {short_id(task_id)} {holder}"

    return Result(data, lines)


def _resume_command(run: Run) -> str | None:
    """Built from the table of clients, so that a record in the mailbox cannot name a program."""
    client = next((client for client in CLIENTS if client.name == run.text("client")), None)
    if not (client and run.session and run.text("folder").startswith("/")):
        return None
    words = [client.name, *client.resume_words, run.session]
    return f"cd {shlex.quote(run.text('folder'))} && {shlex.join(words)}"
