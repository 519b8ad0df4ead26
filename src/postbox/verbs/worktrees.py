"""The worktrees that no task is being worked on in, for `doctor` and `cleanup`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from shlex import quote
from typing import NamedTuple

from postbox.desk import Desk
from postbox.errors import NoSuchTask, PostboxError
from postbox.model.change import LANDED, change_of, is_unlanded
from postbox.model.location import DEAD, DONE
from postbox.model.names import short_id
from postbox.model.problems import WARNING, Problem
from postbox.model.task import Task
from postbox.repository import leftovers, worktrees
from postbox.repository.worktree import WorktreeState


class Leftover(NamedTuple):
    """`why` is empty for a spare one. One that may hold work goes only after its task has."""

    path: str
    state: WorktreeState
    why: str
    is_removable: bool
    is_archived: bool = False


def find(box: Desk) -> Iterator[Leftover]:
    for path, state in worktrees.of_mailbox(box.directory).items():
        if leftovers.is_in_use(path):
            continue
        if not state.task:
            yield Leftover(path, state, "", True)
            continue
        try:
            task = box.show(state.task)
        except NoSuchTask:
            if not box.config.tenant:  # It may be another tenant's.
                yield Leftover(path, state, "whose task was deleted", True)
        except PostboxError:
            continue  # Its file is in quarantine, and may be mended.
        else:
            if task.state in (DONE, DEAD):
                yield Leftover(path, state, _fate(task), False, "/archive/" in task.path)


def problems(box: Desk) -> Iterator[Problem]:
    for path, state, why, is_removable, _ in find(box):
        if why and (is_removable or os.path.isdir(path)):
            fix = f"git -C {quote(state.checkout)} worktree remove --force {quote(path)}"
            problem = f"{path} is the worktree of {short_id(state.task)}, {why}"
            if not is_removable:
                problem += f". Before you remove it, see postbox show {short_id(state.task)} --diff"
            yield Problem(WARNING, problem, "postbox cleanup --yes" if is_removable else fix)


def clean_up(box: Desk, *, delete: bool) -> tuple[int, list[str]]:
    """How many were removed, and the branches among them. Without `delete`, those that may be."""
    found = list(find(box))
    if delete:
        found = [one for one in found if one.is_removable and leftovers.remove(one.path, one.state)]
    else:
        found = [one for one in found if one.is_removable or one.is_archived]
    return len(found), [one.state.branch for one in found if one.state.task]


def _fate(task: Task) -> str:
    if task.state == DEAD:
        return f"which is dead ({task.dead_reason})"
    if is_unlanded(task):
        return "which is done, not landed"
    return "which has landed" if change_of(task).stage == LANDED else "which is done"
