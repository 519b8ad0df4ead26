"""A task or a message as JSON and as text, the same in every verb."""

from __future__ import annotations

from postbox.model.names import display
from postbox.model.text import one_line
from postbox.model.times import iso

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from postbox.model.message import Message
    from postbox.model.notices import Notice
    from postbox.model.task import Task

_BAR = "  | "


def task_data(task: Task) -> dict[str, Any]:
    """The task's fields and body. Where a field and the file's path disagree, the path wins."""
    data = {
        **_finite(task.envelope.fields),
        "id": task.id,
        "status": task.state,
        "state": task.state,
        "lane": task.lane,
        "revision": task.revision,
    }
    if task.expires_ms:
        data["lease_exp"] = iso(task.expires_ms)
    data["subject"] = data.get("subject") or task.subject
    return {
        **data,
        "priority": task.priority,
        "attempts": task.attempts,
        "holder": task.holder,
        "resume": task.resume,
        "landed_commit": task.landed_commit,
        "attachments": task.attachments,
        "body": task.envelope.body,
        "path": task.path,
    }


def message_data(message: Message) -> dict[str, Any]:
    return {
        **_finite(message.envelope.fields),
        "id": message.id,
        "state": "message",
        "subject": message.subject,
        "recipients": message.recipients,
        "thread": message.thread,
        "attachments": message.attachments,
        "body": message.body,
        "path": message.path,
    }


def notice_data(notice: Notice) -> dict[str, Any]:
    about = notice.task or notice.message
    return {"kind": notice.kind, "id": about and about.id, "text": notice.text}


def note_lines(task: Task) -> list[str]:
    def label(note: dict[str, Any]) -> str:
        who = display(str(note.get("address") or note.get("by")))
        return f"Note from {who} ({one_line(str(note.get('kind')), 20)})"

    return [labelled(label(note), str(note.get("text"))) for note in task.notes]


def attachment_lines(item: Task | Message) -> list[str]:
    return [labelled("Attached", path) for path in item.attachments]


def usage_in_words(usage: dict[str, Any]) -> str:
    tokens = f"{usage.get('input_tokens')} tokens in ({usage.get('cache_read_tokens')} cached)"
    return one_line(f"{tokens}, {usage.get('output_tokens')} out")


def _finite(value: Any) -> Any:
    """Turn NaN and infinity into strings, since YAML allows them and JSON does not."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return str(value) if isinstance(value, float) and value - value != 0 else value


def moved_data(task: Task) -> dict[str, Any]:
    return {
        "ok": True,
        "id": task.id,
        "status": task.state,
        "path": task.path,
        "repeated": task.repeated,
    }


def labelled(label: str, text: str) -> str:
    """Label someone else's text. Its later lines get a bar, so they cannot pass for our output."""
    return f"{label}: " + text.replace("\n", f"\n{_BAR}")


def fenced(text: str) -> str:
    """Someone else's text with no label, so its first line gets the bar too."""
    return text and _BAR + text.replace("\n", f"\n{_BAR}")
