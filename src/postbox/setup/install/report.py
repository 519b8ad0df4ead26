"""What `setup` did, or would do."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from postbox.model.text import listed, one_line, with_tilde
from postbox.setup.clients import HOOKS, known
from postbox.setup.install.installing import FileChange
from postbox.verbs.spec import Result


@dataclass
class SetupReport:
    backups: str
    dry_run: bool
    uninstall: bool
    notes: list[str] = field(default_factory=list)
    _changes: list[tuple[str, FileChange]] = field(default_factory=list)

    def add(self, owner: str, changes: list[FileChange]) -> None:
        advice = client.advice if (client := known().get(owner)) else ""
        for change in changes:
            if change.error or change.after != change.before:
                self._changes.append((owner, change))
            if advice and HOOKS in change.labels and not (self.uninstall or change.error):
                self.notes.append(advice)

    def result(self) -> Result:
        return Result(self._data, self._lines, exit_code=0 if self._is_ok() else 1)

    def _is_ok(self) -> bool:
        return not any(change.error for _, change in self._changes)

    def _data(self) -> dict[str, Any]:
        files = [
            {"path": c.path, "for": owner.partition(":")[0], "parts": _labels(c), "error": c.error}
            for owner, c in self._changes
        ]
        for file, (_, change) in zip(files, self._changes if self.dry_run else ()):
            file["diff"] = "".join(f"{line}\n" for line in _diff(change))
        return {"ok": self._is_ok(), "dryRun": self.dry_run, "files": files, "notes": self.notes}

    def _lines(self) -> Iterator[str]:
        done, planned = ("Removed", "Would remove") if self.uninstall else ("Added", "Would add")
        verb, to = planned if self.dry_run else done, "from" if self.uninstall else "to"
        for _, change in self._changes:
            if change.error:
                yield f"{one_line(change.error, 2000)} It was left untouched."
            else:
                yield f"{verb} the {listed(_labels(change))} {to} {with_tilde(change.path)}."
                yield from _diff(change) if self.dry_run else ()
        yield from self.notes
        if not self._is_ok():
            yield "Some changes cannot be made. Fix the problems above, and run this again."
        elif not self._changes:
            yield f"There is nothing to {'remove' if self.uninstall else 'change'}."
        elif self.dry_run:
            yield "This was a dry run; nothing was changed."
        elif not self.uninstall:
            undo = "postbox setup --uninstall undoes it"
            yield f"Restart what is open. Backups are in {with_tilde(self.backups)}; {undo}."


def _labels(change: FileChange) -> list[str]:
    return list(dict.fromkeys(change.labels))


def _diff(change: FileChange) -> Iterator[str]:
    """Only one line of context is shown, since nearby lines may hold secrets."""
    texts = (change.before, change.after)
    old, new = ((text or "").splitlines() for text in texts)
    source, target = ("/dev/null" if text is None else change.path for text in texts)
    return difflib.unified_diff(old, new, source, target, n=1, lineterm="")
