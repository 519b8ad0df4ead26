"""What an agent may see of the mailbox while it does one task. Its tools and memory all ask here.

For a person by mail, that is only what everyone who will read the answer was party to.
"""

from __future__ import annotations

import os
from collections.abc import Iterator

from postbox.agents.roster.schema import AgentSpec
from postbox.desk import Desk
from postbox.errors import MalformedEnvelope, NoSuchTask, PostboxError
from postbox.model.correspondents import correspondent, parties, people_served
from postbox.model.message import Message
from postbox.model.names import address_key
from postbox.model.task import DELEGATED_BY, Task, field_text
from postbox.tasks.searching import Query

_MAX_PARENTS = 10


class Sight:
    """Its methods read the mailbox, so call them within `Assignment.with_lease`."""

    def __init__(self, box: Desk, task: Task, member: AgentSpec) -> None:
        self._box, self._task = box, task
        self._people = set() if member.whole_mailbox else _people_behind(box, task)
        self.is_confined = bool(self._people)

    def has(self, task: Task) -> bool:
        return self._people <= parties(task) and self._is_still_shared(task)

    def has_id(self, task_id: str) -> bool:
        try:
            return not self.is_confined or self.has(self._box.show(task_id))
        except (NoSuchTask, MalformedEnvelope):
            return False

    def has_file(self, real_path: str) -> bool:
        """Whether it is the path of an attachment that may be seen."""
        name = real_path.removeprefix(self._box.attachments_directory() + "/")
        if name == real_path:
            return False
        if not self.is_confined or real_path in map(os.path.realpath, self._task.attachments):
            return True
        holders = Query(self._box.context, parties=self._people, file=name).results()
        return any(map(self._is_still_shared, holders))

    def search(self, words: str, sender: str | None) -> Iterator[Task | Message]:
        found = Query(self._box.context, words, sender, parties=self._people).results()
        return filter(self._is_still_shared, found)

    def _is_still_shared(self, item: Task | Message) -> bool:
        """A person who answers a question may drop others from Cc, who then miss the outcome."""
        if isinstance(item, Message) or self._people <= {correspondent(item)}:
            return True
        replies = self._box.thread(item.id)[1:]
        return all(address_key(reply.source or "") != correspondent(item) for reply in replies)


def _people_behind(box: Desk, task: Task) -> set[str]:
    """A subtask that an earlier release sent names no correspondent, but its parent does."""
    for _ in range(_MAX_PARENTS):
        if correspondent(task) or not (parent_id := field_text(task, DELEGATED_BY)):
            break
        try:
            task = box.show(parent_id)
        except PostboxError:
            break
    return people_served(task)
