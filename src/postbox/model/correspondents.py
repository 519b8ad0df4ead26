"""Which people by mail a task is done for, and which were party to a task or a message.

A person is an address key such as `mail:ann@example.org`. It gains `@site` with each site that a
task crosses, so one site's Ann is never taken for another's.
"""

from __future__ import annotations

from postbox.model.location import MESSAGES
from postbox.model.message import recipients
from postbox.model.names import address_key
from postbox.model.sites import MAIL
from postbox.model.task import Task, field_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def is_from_a_person(task: Task) -> bool:
    return _key(task.source or "").startswith(MAIL)


def correspondent(task: Task) -> str:
    """Empty if the task is not done for a person by mail."""
    return _key(field_text(task, "source_role" if is_from_a_person(task) else "correspondent"))


def copied(task: Task) -> list[str]:
    """The plain addresses in `cc`."""
    value = task.envelope.fields.get("cc")
    return [_key(str(address)) for address in value] if isinstance(value, list) else []


def people_served(task: Task) -> set[str]:
    """Those who will read what is made of the task: its correspondent, and whoever is in Cc."""
    if not (person := correspondent(task)):
        return set()
    sites = person.split("@")[2:]
    return {person, *("@".join((MAIL + address, *sites)) for address in copied(task))}


def parties(item: Task) -> set[str]:
    """The people whom it serves, and those whom a message was sent to."""
    told = recipients(item) if item.state == MESSAGES else ()
    return people_served(item) | {_key(key) for key in told if key.startswith(MAIL)}


def passed_on(task: Task) -> dict[str, Any]:
    """The fields that make a part of this task serve the same people."""
    person = correspondent(task)
    return {"correspondent": person, "cc": copied(task)} if person else {}


def _key(address: str) -> str:
    """It has no white space, so that it fits in a column of the search's index."""
    return "".join(address_key(address).split())
