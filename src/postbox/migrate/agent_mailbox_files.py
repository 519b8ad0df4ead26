"""Read agent-mailbox up to 0.7: a JSON file per message ("letter"), and one for all task cards."""

from __future__ import annotations

import os
import re
from typing import Any

from postbox.migrate.import_set import ImportedAgent, ImportSet, address, text_of, without
from postbox.model.imported import ACKNOWLEDGED, READ, SENT, ImportedItem
from postbox.model.location import DONE, LANES, MESSAGES, REPORTED
from postbox.model.times import read_time

TOOL = "agent-mailbox"
_BOXES = ("inbox", "archive")
# The tool's `acked` only means fetched. Agents should then mark a letter `done`, but many never do.
_RECEIPTS = {"pending": SENT, "acked": READ, "done": ACKNOWLEDGED}


def is_in(imports: ImportSet) -> bool:
    if imports.has("inbox") and (imports.has("registry.json") or imports.has("tasks.json")):
        return True
    return any(path.endswith(".json") for path in _letters(imports))


def read(imports: ImportSet) -> None:
    if imports.has("registry.json"):
        with imports.reading("registry.json"):
            for name, card in imports.json("registry.json")["agents"].items():
                imports.members[address(name)] = ImportedAgent("", text_of(card.get("description")))
    cards = {}
    if imports.has("tasks.json"):
        with imports.reading("tasks.json"):
            for number, card in imports.json("tasks.json")["tasks"].items():
                with imports.reading(f"tasks.json, {number}"):
                    imports.add(task := _task(imports, number, card))
                    cards[number] = task
    letters = []
    for path in _letters(imports):
        with imports.reading(path):
            imports.add(letter := _letter(imports, path, imports.json(path)))
            letters.append(letter)
    _put_under_cards(letters, cards)
    read_here = (*_BOXES, "registry.json", "tasks.json", "workbench")
    imports.skip_all_but(read_here, "not imported: the tool's own settings or log")


def _letters(imports: ImportSet) -> list[str]:
    return [path for box in _BOXES for agent in imports.paths(box) for path in imports.paths(agent)]


def _letter(imports: ImportSet, path: str, letter: dict[str, Any]) -> ImportedItem:
    status, body = letter.get("status", "pending"), text_of(letter.get("body"))
    if status not in _RECEIPTS:
        raise ValueError("its status is not pending, acked or done")
    if letter.get("origin") == "external" and status != "done":
        raise ValueError("it came from outside, unconfirmed; confirm it there and migrate again")
    rest = without(letter, "from", "to", "subject", "body", "semantic_hash")
    if letter.get("sealed"):
        body = f"(Sealed. Its text stays in {os.path.join(imports.root, path)}.)"
        rest.pop("links", None)
        remark = "its text is not imported: it is sealed, and here anyone could read it"
        imports.remarks.append((path, remark))
    elif links := letter.get("links"):
        body += "\n\nLinks:" + "".join(f"\n- {link['title']}: {link['uri']}" for link in links)
    recipient = address(path.split("/")[1])
    created_ms = imports.time(letter.get("created_at"), path)
    receipt = imports.guess_receipt(created_ms, READ) if status == "acked" else _RECEIPTS[status]
    return ImportedItem(
        TOOL,
        text_of(letter.get("id")) or os.path.basename(path).removesuffix(".json"),
        path,
        MESSAGES,
        address(letter["from"]),
        recipient,
        text_of(letter.get("subject")),
        body,
        created_ms,
        priority=text_of(letter.get("priority")),
        receipts={recipient: receipt},
        parent=text_of(letter.get("reply_to")),
        conversation=text_of(letter.get("thread_id")),
        rest=rest,
    )


def _task(imports: ImportSet, number: str, card: dict[str, Any]) -> ImportedItem:
    if card["status"] not in LANES:
        raise ValueError("its status is not todo, doing, review or done")
    title, due, source = text_of(card["title"]), card.get("due"), address(card["created_by"])
    created_ms = imports.time(card["created_at"], "tasks.json")
    noted_moves = [move for move in card.get("history", ()) if move.get("note")]
    results = [text_of(move["note"]) for move in noted_moves if move["to"] in REPORTED]
    due_ms = read_time(f"{due}T23:59") or read_time(due)
    if due and not due_ms and card["status"] != DONE:
        remark = "its due date does not start with the year, so it is kept in the task's text"
        imports.remarks.append((f"tasks.json, {number}", remark))
    return ImportedItem(
        TOOL,
        f"{number} {card['created_at']}",  # Every store counts its cards from 1.
        f"tasks.json, {number}",
        card["status"],
        source,
        address(card["assignee"]),
        title,
        f"{title}\n\nDue: {due}" if due and not due_ms else title,
        created_ms,
        changed_ms=read_time(card.get("updated_at")) or created_ms,
        outcome="\n\n".join(results),
        due_ms=due_ms,
        notes=[
            (read_time(move["at"]) or created_ms, move["by"] or source, text_of(move["note"]))
            for move in noted_moves
            if move["to"] not in REPORTED or card["status"] not in REPORTED
        ],
        rest=without(card, "title", "assignee", "created_by"),
    )


def _put_under_cards(letters: list[ImportedItem], cards: dict[str, ImportedItem]) -> None:
    """The tool announces each move of a card in a new thread. Move those under the card's task."""
    threads = {}
    for letter in letters:
        if (found := re.match(r"\[task#(\S+) → ", letter.subject)) and found[1] in cards:
            card = cards[found[1]]
            threads[letter.conversation or letter.name] = card.name
            if card.stage == DONE:
                letter.receipts = dict.fromkeys(letter.receipts, ACKNOWLEDGED)
    for letter in letters:
        letter.conversation = threads.get(letter.conversation or letter.name, letter.conversation)
