"""What an agent may see of the mailbox while it does one task. Its tools and memory all ask here.

For a person by mail, that is only what everyone who will read the answer was party to.
"""

from __future__ import annotations

import os
from collections.abc import Iterator

from postbox.agents.roster.schema import AgentSpec
from postbox.desk import Desk
from postbox.errors import MalformedEnvelope, NoSuchTask
from postbox.model.correspondents import parties, people_served
from postbox.model.message import Message
from postbox.model.task import Task
from postbox.tasks.searching import Query


class Sight:
    """Its methods read the mailbox, so call them within `Assignment.with_lease`."""

    def __init__(self, box: Desk, task: Task, member: AgentSpec) -> None:
        self._box, self._task = box, task
        self._people = set() if member.whole_mailbox else people_served(task)
        self.is_confined = bool(self._people)

    def has(self, task: Task) -> bool:
        return self._people <= parties(task)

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
        return any(Query(self._box.context, parties=self._people, file=name).results())

    def search(self, words: str, sender: str | None) -> Iterator[Task | Message]:
        return Query(self._box.context, words, sender, parties=self._people).results()
