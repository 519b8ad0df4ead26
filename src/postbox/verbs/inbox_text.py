"""An inbox as text: a row for each item, as many as an agent's client will show."""

from __future__ import annotations

from itertools import takewhile

from postbox.model.history import last_record, last_report, lasts_while_open
from postbox.model.location import DEAD, DONE, READY, REVIEW
from postbox.model.names import display, short_id
from postbox.model.notices import steering_in_words, why_dead
from postbox.model.text import one_line
from postbox.model.times import span
from postbox.verbs.room import Room

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from postbox.model.message import Message
    from postbox.model.notices import Notice
    from postbox.model.task import Task
    from postbox.talk.message_inbox import MessageInbox
    from postbox.tasks.inbox import InboxIds

_MAX_ROW = 1500


class InboxText:
    """What is left out is neither read nor marked, and so stays news."""

    def __init__(self, now_ms: int, *, mark: bool, whole_ids: bool) -> None:
        self._now_ms, self._mark, self._whole_ids = now_ms, mark, whole_ids

    def lines(self, tasks: InboxIds, messages: MessageInbox, waiting: list[str]) -> Iterator[str]:
        # The sections have the names that they have in the JSON.
        sizes = {"notices": len(tasks.moves), "messages": len(waiting)}
        sizes |= {name: len(tasks.ids[name]) for name in (READY, "waiting")}
        sizes |= {"held": len(tasks.held)}
        sizes |= {name: len(tasks.ids[name]) for name in (REVIEW, DONE, DEAD)}
        room, is_empty = Room({**sizes, "quarantined": len(tasks.quarantined)}, _MAX_ROW), True
        for row in self._rows(room, tasks, messages, waiting):
            is_empty = False
            yield room.spend(row[:_MAX_ROW])
        if is_empty:
            yield "postbox: inbox empty."
        room.begin("quarantined")
        for file in takewhile(room.admits, tasks.quarantined):
            yield room.spend(f"postbox: {file}.")
        if rest := room.rest_in_words():
            again = "Run this again for the next ones" if self._mark else "Add --json for all"
            yield f"postbox: left out for length: {rest}. {again}."

    def _rows(
        self, room: Room, tasks: InboxIds, messages: MessageInbox, waiting: list[str]
    ) -> Iterator[str]:
        def read(section: str) -> Iterator[Task]:
            room.begin(section)
            ids = takewhile(room.admits, tasks.in_reading_order(section))
            return tasks.read(section, ids, mark=self._mark)

        room.begin("notices")
        moves = sorted(tasks.moves, key=lambda move: move[-1], reverse=True)
        yield from map(self._notice, tasks.notices(takewhile(room.admits, moves), mark=self._mark))
        room.begin("messages")
        newest = takewhile(room.admits, reversed(waiting))
        yield from map(self._message, messages.listed(newest, mark=self._mark))
        yield from map(self._ready, read(READY))
        for task in read("waiting"):
            obstacle = tasks.obstacles.before(task)
            facts = f"from {display(task.source)}, {obstacle.text if obstacle else 'free now'}"
            yield self._row("LATER", task, f"{facts}: {task.subject}")
        room.begin("held")
        yield from map(self._held, takewhile(room.admits, tasks.held))
        for section in (REVIEW, DONE):
            yield from map(self._reported, read(section))
        yield from map(self._dead, read(DEAD))

    def _row(self, label: str, item: Task | Message, text: str) -> str:
        return f"{label:<6} {item.id if self._whole_ids else short_id(item.id)}  {text}"

    def _notice(self, notice: Notice) -> str:
        assert notice.task
        # A row is one line, and its id may be the whole one.
        line, _, quote = notice.text.replace("\n  | ", " ").partition("\n")
        label, _, text = line.partition(f" {short_id(notice.task.id)} ")
        return self._row(label, notice.task, f"{text}{_quoted(quote)}")

    def _message(self, message: Message) -> str:
        facts = f"from {display(message.source)}, {span(self._now_ms - message.created_ms)} ago"
        text = one_line(message.body, 300)
        more = "" if text.startswith(message.subject) else f"{message.subject} → "
        return self._row("MSG", message, f"{facts}: {more}{text}")

    def _ready(self, task: Task) -> str:
        urgency = "" if task.priority == "normal" else f", {task.priority} priority"
        facts = f"from {display(task.source)}, {span(self._now_ms - task.created_ms)} ago{urgency}"
        if steered := steering_in_words(task):
            facts += f", {steered}"
        return self._row("READY", task, f"{facts}: {task.subject}{_quoted(task.feedback or '')}")

    def _held(self, task: Task) -> str:
        left = f"{span((task.expires_ms or 0) - self._now_ms)} left"
        term = "while this session is open" if lasts_while_open(task) else left
        return self._row("HELD", task, f"from {display(task.source)}, {term}: {task.subject}")

    def _reported(self, task: Task) -> str:
        text = f"{task.subject}{_quoted(task.outcome or '(no outcome)')}"
        return self._row(task.state.upper(), task, f"by {last_report(task).actor}: {text}")

    def _dead(self, task: Task) -> str:
        note = _quoted(last_record(task).text("note"))
        return self._row("DEAD", task, f"{why_dead(task)}: {task.subject}{note}")


def _quoted(text: str) -> str:
    return (line := one_line(text, 300)) and f" → {line}"
