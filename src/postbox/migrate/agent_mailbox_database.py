"""Read agent-mailbox 0.8 and later: one SQLite file. No credential column is imported."""

from __future__ import annotations

import json
import re
from collections import defaultdict

from postbox.migrate.database import copy_of
from postbox.migrate.import_set import ImportedAgent, ImportSet, address, text_of, without
from postbox.model.history import CANCELLED, FAILED
from postbox.model.imported import ACKNOWLEDGED, SENT, ImportedItem
from postbox.model.location import DOING, DONE, MESSAGES, REVIEW, TODO
from postbox.model.message import TOPIC
from postbox.model.names import address_key
from postbox.model.text import count
from postbox.model.times import read_time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3
    from typing import Any

    Row = dict[str, Any]

TOOL = "agent-mailbox"
_DATABASE_PATHS = ("workbench/state.db", "state.db")
_NEWEST_SCHEMA = 12
# The tool has no name for its human user. Up to 0.7 it used this one, as postbox does.
_PERSON = "boss"
_STAGES = {
    **dict.fromkeys(("starting", "running", "waiting_approval"), DOING),
    **dict.fromkeys(("failed", "interrupted"), FAILED),
    **{"queued": TODO, "review": REVIEW, "done": DONE, "cancelled": CANCELLED},
}
_KEPT_COLUMNS = (
    "status",
    "model",
    "permission_mode",
    "execution_mode",
    "source_task_id",
    "task_id",
)


def is_in(imports: ImportSet) -> bool:
    return any(map(imports.has, _DATABASE_PATHS))


def read(imports: ImportSet) -> None:
    path = next(filter(imports.has, _DATABASE_PATHS))
    with copy_of(f"{imports.root}/{path}") as database:
        tables = _Tables(database)
        if database.execute("PRAGMA user_version").fetchone()[0] > _NEWEST_SCHEMA:
            imports.remarks.append((path, "it is newer than 0.8.2, so look over what was imported"))
        database.execute("SELECT 1 FROM employees, projects, tasks, messages LIMIT 0")
        with imports.reading(path):
            _DatabaseReader(imports, tables).read()
        for name, rows in tables.unread():
            said = f"not imported: {count(rows, 'row')} of settings, records or project files"
            imports.remarks.append((f"{path}, {name}", said))


class _Tables:
    """The tool creates some tables only on first use, so a missing table reads as empty."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        named = database.execute("SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE TABLE%'")
        self._unread = {row[0] for row in named if re.fullmatch(r"\w+", row[0])}

    def rows(self, name: str) -> list[Row]:
        if name not in self._unread:
            return []
        self._unread.remove(name)
        return [dict(row) for row in self._database.execute(f"SELECT * FROM {name} ORDER BY rowid")]

    def unread(self) -> list[tuple[str, int]]:
        counted = (
            (name, self._database.execute(f'SELECT count(*) FROM "{name}"').fetchone()[0])
            for name in sorted(self._unread)
        )
        return [(name, rows) for name, rows in counted if rows]


class _DatabaseReader:
    def __init__(self, imports: ImportSet, tables: _Tables) -> None:
        self._imports, self._tables = imports, tables
        self._names: dict[str | None, str] = {None: _PERSON}
        projects = tables.rows("projects")
        topics = [re.sub(r"\s+", "-", address(row["name"])) for row in projects]
        self._projects = _unique_names(projects, topics, set())
        self._teams: dict[str, list[str]] = defaultdict(list)
        self._messages = {row["id"]: row for row in tables.rows("messages")}
        self._tasks = {row["id"]: row for row in tables.rows("tasks")}
        self._answered = {(row["reply_to"], row["sender_id"]) for row in self._messages.values()}
        self._viewed = {
            (row["employee_id"], row["counterpart_id"]): row["last_viewed_at"]
            for row in tables.rows("mail_view_marks")
        }
        self._events: dict[str, list[Row]] = defaultdict(list)
        for row in tables.rows("events"):
            self._events[row["task_id"]].append(row)
        self._deliveries = {row["task_id"]: row for row in tables.rows("task_deliveries")}
        self._parents = {row["task_id"]: row["parent_task_id"] for row in tables.rows("task_links")}

    def read(self) -> None:
        self._read_agents()
        for table, rows, convert in (
            ("tasks", self._tasks.values(), self._task),
            ("messages", self._messages.values(), self._message),
            ("memories", self._tables.rows("memories"), self._memory),
        ):
            for row in rows:
                with self._imports.reading(where := f"{table}, {row['id']}"):
                    self._imports.add(convert(row, where))

    def _read_agents(self) -> None:
        imports, employees = self._imports, self._tables.rows("employees")
        names = _unique_names(employees, [address(row["name"]) for row in employees], {_PERSON})
        self._names.update(names.items())
        imports.members.setdefault(_PERSON, ImportedAgent())
        for row in employees:
            if (name := names[row["id"]]) != row["name"]:
                imports.remarks.append((f"employees, {row['name']}", f"here it is called {name}"))
            if row["lifecycle"] != "retired":
                imports.members[name] = ImportedAgent(row["kind"])
        for row in self._tables.rows("memberships"):
            self._teams[row["project_id"]].append(row["employee_id"])
            if member := imports.members.get(names.get(row["employee_id"], "")):
                member.topics.append(self._projects[row["project_id"]])
                member.description = member.description or row.get("role", "")

    def _item(
        self, row: Row, where: str, stage: str, source: str, target: str, body: str
    ) -> ImportedItem:
        created_ms = read_time(row["created_at"])
        if created_ms is None:
            raise ValueError("its created_at is not a valid time")
        rest = without({key: row.get(key) for key in _KEPT_COLUMNS})
        rest["project"] = self._projects[row["project_id"]]
        title = text_of(row["title"])
        return ImportedItem(
            TOOL, row["id"], where, stage, source, target, title, body, created_ms, rest=rest
        )

    def _task(self, row: Row, where: str) -> ImportedItem:
        if row["status"] not in _STAGES:
            raise ValueError("its status is not one that 0.8.2 writes")
        stage = _STAGES[row["status"]]
        stage = CANCELLED if row["cancel_requested"] and stage in (TODO, DOING) else stage
        asker = self._messages.get(row["request_message_id"], {}).get("sender_id")
        source, target = self._names[asker], self._names[row["assignee_id"]]
        task = self._item(row, where, stage, source, target, text_of(row["prompt"]))
        task.group, task.parent = task.rest["project"], self._parents.get(task.name, "")
        task.changed_ms, task.outcome = read_time(row["updated_at"]) or 0, text_of(row["result"])
        if stage in (FAILED, CANCELLED):
            error = json.loads(row["error"] or "null")
            task.notes += [(task.changed_ms, target, task.outcome)] if task.outcome else []
            why = error.get("message") if isinstance(error, dict) else None
            task.outcome, task.rest["error"] = text_of(why or error) or row["status"], error
        if events := [event for event in self._events[task.name] if event["type"] != "queued"]:
            lines = (json.dumps(event, ensure_ascii=False) + "\n" for event in events)
            task.files["events.jsonl"] = "".join(lines)
        if delivery := self._deliveries.get(task.name):
            files = {"delivery.json": delivery["payload"], "delivery.patch": delivery["patch"]}
            task.files.update(without(files))
        return task

    def _message(self, row: Row, where: str) -> ImportedItem:
        sender, recipient, project = row["sender_id"], row["recipient_id"], row["project_id"]
        everyone = [reader for reader in (*self._teams[project], None) if reader != sender]
        target = self._names[recipient] if recipient else TOPIC + self._projects[project]
        body = text_of(row["body"])
        message = self._item(row, where, MESSAGES, self._names[sender], target, body)
        message.receipts = {
            self._names[reader]: self._receipt_status(row, reader, message.created_ms)
            for reader in ([recipient] if recipient else everyone)
        } or {_PERSON: ACKNOWLEDGED}
        opening = self._messages.get(row["thread_id"], {})
        message.conversation = opening.get("task_id") or row["thread_id"]
        message.parent = row["reply_to"] or row["task_id"] or ""
        return message

    def _receipt_status(self, row: Row, reader: str | None, created_ms: int) -> str:
        """Infer a receipt: the tool records only how far a reader viewed each agent's messages."""
        task = self._tasks.get(self._messages.get(row["reply_to"], {}).get("task_id"))
        # A message that requests a task or delivers its result only repeats the task.
        delivers = task and task["result"] and task["result"] == row["body"]
        viewed = row["recipient_id"] and self._viewed.get((reader, row["sender_id"]), "")
        if row["task_id"] or delivers or (row["id"], reader) in self._answered:
            return ACKNOWLEDGED
        if row["recipient_id"] and row["sender_id"]:
            return ACKNOWLEDGED if row["created_at"] <= viewed else SENT
        return self._imports.guess_receipt(created_ms)

    def _memory(self, row: Row, where: str) -> ImportedItem:
        """Import a project's memory as a message, so that `search` finds it."""
        topic = TOPIC + self._projects[row["project_id"]]
        message = self._item(row, where, MESSAGES, _PERSON, topic, text_of(row["body"]))
        message.receipts, message.rest["source"] = {_PERSON: ACKNOWLEDGED}, row["source"]
        return message


def _unique_names(rows: list[Row], names: list[str], taken: set[str]) -> dict[str, str]:
    """Map each row's id to a unique name. The tool lets two rows share a name."""
    found = {}
    for row, name in zip(rows, names):
        is_taken = address_key(name) in taken
        found[row["id"]] = address(f"{name}-{row['id'][-6:]}") if is_taken else name
        taken.add(address_key(name))
    return found
