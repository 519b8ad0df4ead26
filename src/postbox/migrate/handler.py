"""The `migrate` verb: import briefs or another tool's store, and report on the result."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator
from typing import Any

from postbox.desk import Desk
from postbox.errors import ConfigError, PostboxError, UsageError
from postbox.migrate import (
    agent_mailbox_database,
    agent_mailbox_files,
    agent_maildir,
    briefs,
    nestwork,
)
from postbox.migrate.import_set import ImportSet
from postbox.model.imported import ImportedItem
from postbox.model.location import MESSAGES, READY, STATES
from postbox.model.names import display
from postbox.model.text import count, listed, one_line, with_tilde
from postbox.talk.importing import DIFFERENT, NEW, REFUSED, Importer
from postbox.verbs.spec import Call, Result

_STORES = (agent_mailbox_files, agent_mailbox_database, agent_maildir, nestwork)
_SAMPLE, _MAX_TARGETS, _SLOW = 8, 12, 10_000


def migrate(call: Call, *, source: str | None, to: str | None, apply: bool) -> Result:
    if not source or to == "":
        cause = "--to is empty" if source else "migrate needs --from DIR"
        raise UsageError(cause, "For example: postbox migrate --from ~/.agent-mail")
    call.directory = to or call.directory
    imports = ImportSet(_folder(source), call.box.now_ms())
    stores = [store for store in _STORES if store.is_in(imports)]
    for reader in stores or [briefs]:
        reader.read(imports)
    if not (stores or imports.items):
        _refuse_part_of_a_store(imports.root)
    box = _destination(call, imports.root, in_place=not stores)
    is_own = os.path.realpath(box.directory) == os.path.realpath(imports.root)
    if not stores and imports.has(READY) and not (is_own and imports.items):
        said = "it is a postbox mailbox, whose tasks need no import"
        hint = "" if is_own else "; join it: postbox wire --mailbox PATH"
        imports.remarks.append((".", said + hint))
    if apply and call.for_person and len(imports.items) > _SLOW:
        call.warn(f"importing {len(imports.items)} items may take minutes; a rerun resumes it")
    report = _ImportReport(imports, source, stores[0].TOOL if stores else briefs.TOOL, box, apply)
    return Result(report.data, report.lines)


def _folder(typed: str) -> str:
    path = os.path.abspath(os.path.expanduser(typed))
    if os.path.basename(path) == "state.db" and os.path.isfile(path):
        path = os.path.dirname(path)
    try:
        os.listdir(path)
    except OSError as error:
        fix = "Give --from a folder of briefs, or the other tool's data folder."
        raise UsageError(f"{one_line(typed)}: {error.strerror}", fix) from None
    return path


def _refuse_part_of_a_store(folder: str) -> None:
    above = ImportSet(os.path.dirname(folder), 0)
    if tool := next((store.TOOL for store in _STORES if store.is_in(above)), None):
        cause = f"{with_tilde(folder)} is only a part of {tool}'s store"
        raise UsageError(cause, f"Give --from {with_tilde(above.root)}")


def _destination(call: Call, source: str, *, in_place: bool) -> Desk:
    box = call.box
    if not box.config._origin and in_place:  # As the Node tool does.
        call.warn(f"no mailbox is named, so {source} itself becomes one; --to names another")
        nearby = Call(call.warn)
        nearby.directory, nearby.tenant = source, call.tenant
        return nearby.box
    if not (box.config._origin or box.exists()):
        cause = f"{box.config.cwd} is not wired to a mailbox"
        raise ConfigError(cause, "Run this in a wired folder, or name the mailbox with --to.")
    if not in_place and os.path.realpath(box.directory) == os.path.realpath(source):
        raise UsageError("the mailbox would be the other tool's own folder", "Give another --to.")
    return box


class _ImportReport:
    """The constructor runs the import."""

    def __init__(self, imports: ImportSet, source: str, tool: str, box: Desk, apply: bool) -> None:
        self._imports, self._source, self._tool, self._apply = imports, source, tool, apply
        self._mailbox, self._new = box.directory, 0
        self._taken: list[ImportedItem] = []
        importer = Importer(box.context, apply=apply)
        for name, member in imports.members.items():
            try:
                importer.introduce(name, member.harness, member.description, member.topics)
            except PostboxError as error:
                imports.remarks.append((name, f"not registered: {error.cause}"))
        for item, result, why in importer.take(list(imports.items.values())):
            if result == REFUSED:
                imports.skipped.append((item.where, why))
                continue
            self._taken.append(item)
            self._new += result == NEW
            if result == DIFFERENT:
                said = "a brief of this name came in with other text; rename this one to import it"
                imports.remarks.append((item.where, said))
        self._states = Counter(map(_status, self._taken))
        self._targets = Counter(item.target for item in self._taken)

    def data(self) -> dict[str, Any]:
        imports, taken = self._imports, self._taken
        return {
            "applied" if self._apply else "dryRun": True,
            "from": self._source,
            "to": self._mailbox,
            "format": self._tool,
            "total": len(taken) + len(imports.skipped),
            "migratable": len(taken),
            "skipped": len(imports.skipped),
            "written": self._new if self._apply else 0,
            "alreadyMigrated": len(taken) - self._new,
            "byStatus": dict(self._states),
            "byTarget": dict(self._targets),
            "agents": list(imports.members),
            "sample": [
                {"file": item.where, "target": item.target, "status": _status(item)}
                for item in taken[:_SAMPLE]
            ],
            "skips": [{"item": where, "reason": why} for where, why in imports.skipped],
            "remarks": [{"item": where, "text": text} for where, text in imports.remarks],
        }

    def lines(self) -> Iterator[str]:
        imports, known = self._imports, len(self._taken) - self._new
        states = [f"{self._states[state]} {state}" for state in STATES if self._states[state]]
        tasks = count(len(self._taken) - self._states["message"], "task")
        found = [f"{tasks} ({', '.join(states)})" if states else tasks]
        if self._tool != briefs.TOOL:
            found.append(count(self._states["message"], "message"))
            found.append(count(len(imports.members), "agent"))
        yield f"{with_tilde(imports.root)} ({self._tool}) has {listed(found)}."
        if targets := [f"{display(t)} {n}" for t, n in self._targets.most_common(_MAX_TARGETS)]:
            yield f"For: {', '.join(targets)}{', …' * (len(self._targets) > _MAX_TARGETS)}"
        for label, rows in (("note", imports.remarks), ("SKIPPED", imports.skipped)):
            yield from (f"{label} {one_line(where)}: {one_line(why, 400)}" for where, why in rows)
        verb = "Imported" if self._apply else "Would import"
        counts = f"{known} imported before, {len(imports.skipped)} skipped"
        hint = "" if self._apply or not self._new else " Add --apply to do it."
        yield f"{verb} {self._new} into {with_tilde(self._mailbox)} ({counts}).{hint}"


def _status(item: ImportedItem) -> str:
    return "message" if item.state == MESSAGES else item.state
