"""`show --diff`: a task's change, from its commit or else from the files in its worktree."""

from __future__ import annotations

import os

from postbox.config.git import Checkout
from postbox.desk import Desk
from postbox.errors import GitError
from postbox.model.change import WORKING, change_of, commit_id
from postbox.model.history import last_claim, last_report, records, rejections
from postbox.model.location import CLAIMED, REPORTED
from postbox.model.names import short_id
from postbox.model.task import Task
from postbox.model.text import count
from postbox.repository import diffs, worktrees
from postbox.repository.repository import Repository
from postbox.repository.task_worktree import TaskWorktree
from postbox.verbs.spec import Call, Result


def diff(call: Call, task: Task) -> Result:
    found = span_of(call.box, task)
    if found and found.commit and (warning := left_out(task)):
        call.warn(warning)
    text = diffs.patch(found).decode(errors="replace") if found else ""
    call.wants_json = call.asked_for_json  # It is mostly piped to a pager.
    data = {"id": task.id, "commit": found.commit or None if found else None, "diff": text}
    nothing = f"{short_id(task.id)} has no change to show."
    return Result(lambda: data, lambda: [text.removesuffix("\n") or nothing])


def span_of(box: Desk, task: Task) -> diffs.Span | None:
    return _of_worktree(box, task) or _of_commit(box, task)


def reported_commit(task: Task) -> str:
    """The commit of a task's worker, or else the one that its session's checkout was at."""
    at_report = commit_id(last_report(task).text("commit")) if task.state in REPORTED else ""
    return change_of(task).commit or at_report


def left_out(task: Task) -> str:
    """What the reported commit lacks of the work, if anything."""
    if not (uncommitted := last_report(task).text("uncommitted")):
        return ""
    files = count(int(uncommitted), "file") if uncommitted.isdecimal() else "files"
    return f"this leaves out {files} that had not been committed"


def _of_worktree(box: Desk, task: Task) -> diffs.Span | None:
    """Work that has not been reported as a commit. A reviewer is never shown this."""
    change = change_of(task)
    if change.commit and change.stage != WORKING:
        return None
    path = change.text("folder")
    state = worktrees.of_mailbox(box.directory).get(path)
    if not state or state.task != task.id:
        return None
    repository = Repository(state.checkout, durable=False)
    saved = TaskWorktree(repository, path).saved_work(repository.require(state.base))
    return diffs.Span(repository.common, saved[1].id, saved[0]) if saved else None


def _of_commit(box: Desk, task: Task) -> diffs.Span | None:
    change, report = change_of(task), last_report(task)
    if not (commit := reported_commit(task)):
        return None
    here = Checkout(box.config.cwd).position().get("repository", "")
    for repository in (change.text("repository") or report.text("repository"), here):
        # A session may have made several commits while it held the task.
        since_ms = 0 if change.commit else _work_began_ms(task)
        if os.path.isabs(repository) and (span := diffs.up_to(repository, commit, since_ms)):
            return span
    cause = f"the commit of {short_id(task.id)}, {commit[:7]}, is not in a repository here"
    raise GitError(cause, "Fetch it, and run this in that checkout.")


def _work_began_ms(task: Task) -> int:
    """A verdict is also about the commits of the rounds that were rejected."""
    for report, _ in rejections(task)[:1]:
        earlier = records(task)[: report.revision]
        if claims := [record for record in earlier if record.text("to") == CLAIMED]:
            return claims[-1].at_ms
    return last_claim(task).at_ms
