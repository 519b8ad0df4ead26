"""Add and remove the parts of one owner (a client, project or shell), and update the ledger."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from postbox.errors import ConfigError
from postbox.setup import edits
from postbox.setup.install.ledger import LedgerEntry, SetupLedger
from postbox.setup.parts import Hook, Part


@dataclass
class FileChange:
    """`before` and `after` are the file's text, or None if it does not exist."""

    path: str
    before: str | None = None
    after: str | None = None
    labels: list[str] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    """The parts that postbox owns in the file after the change."""
    error: str = ""


def install(ledger: SetupLedger, owner: str, wanted: list[Part], *, save: bool) -> list[FileChange]:
    """Stops at the first file that fails, so list a part after those that it depends on."""
    entries = ledger.owners.setdefault(owner, {})
    paths = dict.fromkeys([*(part.path for part in wanted), *entries])
    by_path = {path: [part for part in wanted if part.path == path] for path in paths}
    changes = [_planned(ledger, path, entries.get(path), parts) for path, parts in by_path.items()]
    if save:
        ledger.save()  # Even if every file fails, doctor must know that setup was attempted.
    if failed := [change for change in changes if change.error]:
        return failed
    for index, change in enumerate(changes if save else ()):
        _apply(ledger, owner, change)
        if change.error:
            return changes[: index + 1]
    return changes


def uninstall(
    ledger: SetupLedger, owner: str, marked: list[Part], *, save: bool
) -> list[FileChange]:
    """`marked` parts carry postbox's markers, so they are removed even if not in the ledger."""
    entries = ledger.owners.setdefault(owner, {})
    for path in {part.path for part in marked} - set(entries):
        entries[path] = LedgerEntry(False, [part for part in marked if part.path == path])
    changes = [_planned(ledger, path, entry, []) for path, entry in entries.items()]
    if save:
        for change in changes:
            if not change.error:
                _apply(ledger, owner, change)
        if not entries:
            del ledger.owners[owner]
        ledger.save()
        ledger.remove_empty_directories()
    return changes


def _planned(
    ledger: SetupLedger, path: str, entry: LedgerEntry | None, wanted: list[Part]
) -> FileChange:
    change = FileChange(path)
    try:
        change.before = change.after = edits.read(path)
        earlier = entry or LedgerEntry(change.before is not None)
        _edit(change, earlier, (ledger.original(path) if entry else change.before) or "", wanted)
    except ConfigError as error:
        return FileChange(path, error=str(error))
    return change


def _edit(change: FileChange, entry: LedgerEntry, original: str, wanted: list[Part]) -> None:
    text, stale = change.before or "", [part for part in entry.parts if part not in wanted]
    if stale and not wanted and text == _with_all(original, entry.parts):
        change.labels = [part.label for part in stale]
        change.after = original if entry.existed else None
        return
    # Remove old hooks last, so that new ones replace them in place: Codex approves by position.
    steps = [(part, False) for part in stale if not isinstance(part, Hook)]
    steps += [(part, True) for part in wanted]
    steps += [(part, False) for part in stale if isinstance(part, Hook)]
    for part, is_wanted in steps:
        edited = _with_all(text, [part]) if is_wanted else part.taken_from(text, original)
        if is_wanted and (edited != text or part in entry.parts):
            change.parts.append(part)
        if edited != text:
            change.labels.append(part.label)
            change.after = text = edited
    if change.labels and not (wanted or entry.existed) and stale[0].is_blank(text):
        change.after = None


def _with_all(text: str, parts: list[Part]) -> str:
    for part in parts:
        text = text if part.is_in(text) else part.added_to(text)
    return text


def _apply(ledger: SetupLedger, owner: str, change: FileChange) -> None:
    """The ledger is saved before the file, so that uninstall can undo it even after a crash."""
    entries, path = ledger.owners[owner], change.path
    earlier = entries.get(path)
    entry = entries[path] = earlier or LedgerEntry(change.before is not None)
    if change.after != change.before:
        had = entry.parts
        if change.parts:
            if not earlier and change.before is not None:
                ledger.back_up(path, change.before)
            entry.parts = had + [part for part in change.parts if part not in had]
            ledger.record_directories(path)
            ledger.save()
        change.error = _write(change)
        entry.parts = had
    if not change.error:
        entry.parts = change.parts
    if not entry.parts:
        ledger.forget(owner, path)
    if earlier or change.after != change.before:
        ledger.save()


def _write(change: FileChange) -> str:
    """Write the file, and return an error message, or "" on success."""
    path = change.path
    try:
        # A running client may have rewritten the file since it was read.
        if edits.read(path) != change.before:
            return f"{path} was changed by another program just now. Run this again."
        if change.after is None:
            edits.remove(os.path.realpath(path))
        else:
            edits.replace(path, edits.encoded(change.after))
    except ConfigError as error:
        return str(error)
    except OSError as error:
        fix = "Make it writable, or run this outside the sandbox."
        return f"{path} cannot be written ({error.strerror}). {fix}"
    return ""
