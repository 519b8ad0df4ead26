"""Groups: tasks that were sent under one group name."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.context.reader import needles
from postbox.errors import Command, Fix, NoSuchTask, UsageError
from postbox.model.location import STATES
from postbox.model.names import address_key, check_name, is_id_ending
from postbox.store import commit, finding
from postbox.tasks import listing


def looks_like_an_id(name: str) -> bool:
    return len(name) >= 8 and is_id_ending(name.lower())


def check_group(name: str) -> str:
    name = check_name(name, "a group", 200)
    if looks_like_an_id(name) or "," in name or "/" in name:
        raise UsageError(f'"{name}" cannot be a group', "Use no comma or slash, and no id.")
    return name


def members(context: Context, name: str) -> list[str]:
    """Return the ids of the group's tasks, the oldest first."""
    context.open()
    key, found = address_key(check_name(name, "a group")), set()
    # Scan twice: a member that is missed while it moves would count as finished.
    for state in STATES * 2:
        for summary in listing.summaries(context, state, needles([key])):
            if summary.group == key:
                found.add(summary.location.task_id)
        for entry in commit.entries(context.store):
            if moving := finding.find(context.store, entry.source.task_id):
                if context.sees(moving.task.tenant) and address_key(moving.task.group or "") == key:
                    found.add(moving.task.id)
    return sorted(found)


def require_members(context: Context, name: str) -> list[str]:
    if found := members(context, name):
        return found
    fix = Fix(Command("status"), " lists the tasks.")
    raise NoSuchTask(f'no task is in the group "{name}"', fix)
