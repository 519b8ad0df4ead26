"""What was removed, or would be, and what is left."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from shlex import quote
from typing import Any

from postbox.errors import PostboxError
from postbox.model.text import one_line, with_tilde
from postbox.repository.worktree import remove_tree
from postbox.setup import edits
from postbox.setup.wire.members import is_within
from postbox.verbs.spec import Result

AGAIN = "postbox setup --remove-all --apply"


@dataclass
class Inventory:
    """Each step records here what it removes. Unless `apply` is set, it changes nothing."""

    apply: bool
    mailboxes: list[str] = field(default_factory=list)
    _removed: list[dict[str, str]] = field(default_factory=list)
    _left: list[dict[str, str]] = field(default_factory=list)
    _failed: list[dict[str, str]] = field(default_factory=list)

    def removed(self, path: str, what: str) -> None:
        self._removed.append({"path": path, "what": what})

    def leave(self, path: str, what: str, command: str) -> None:
        """`command` removes it, and is empty if none is safe to give."""
        if all((path, what) != (item["path"], item["what"]) for item in self._left):
            self._left.append({"path": path, "what": what, "command": command})

    def fail(self, path: str, error: str) -> None:
        self._failed.append({"path": path, "error": error})

    @contextmanager
    def trying(self, path: str) -> Iterator[None]:
        """A step that fails is recorded, and the others still run."""
        try:
            yield
        except PostboxError as error:
            self.fail(path, str(error))
        except OSError as error:
            self.fail(path, f"{error.filename or path}: {error.strerror or error}.")

    def delete(self, path: str, what: str) -> None:
        """Delete a file or a directory of postbox's own, if it is there."""
        if not os.path.lexists(path):
            return
        if any(is_within(mailbox, path) for mailbox in self.mailboxes):
            self.leave(path, f"{what}, and a mailbox among them", "")
            return
        with self.trying(path):
            if self.apply:
                remove_tree(path)
            self.removed(path, what)

    def prune(self, *directories: str) -> None:
        """Remove those that are empty, in this order."""
        for directory in directories if self.apply else ():
            edits.remove_if_empty(directory)

    def result(self) -> Result:
        return Result(self._data, self._lines, exit_code=1 if self._failed else 0)

    def _data(self) -> dict[str, Any]:
        lists = {"removed": self._removed, "left": self._left, "failed": self._failed}
        return {"ok": not self._failed, "applied": self.apply, "dryRun": not self.apply, **lists}

    def _lines(self) -> Iterator[str]:
        if self._removed:
            yield "Removed:" if self.apply else "Would remove:"
            yield from map(_described, self._removed)
        elif not self._failed:
            yield "There is nothing to remove."
        if self._left:
            yield "\nLeft, with the command that removes each:"
            for item in self._left:
                yield _described(item)
                yield from [f"      {item['command']}"] if item["command"] else ()
        if self._failed:
            yield "\nCannot be removed:"
            yield from (f"  {one_line(item['error'], 2000)}" for item in self._failed)
        yield "\nIf a mailbox of yours is not listed, run this with --dir MAILBOX too."
        if self._failed:
            # What led to the mailboxes may be gone by now.
            again = [f"{AGAIN} --dir {quote(mailbox)}" for mailbox in self.mailboxes]
            yield f"Fix the problems above, and run: {'; '.join(again) or AGAIN}"
        if self._removed and not self.apply:
            yield "This was a dry run. Close your sessions, stop your workers, and add --apply."


def _described(item: dict[str, str]) -> str:
    return "  " + one_line(f"{with_tilde(item['path'])}: {item['what']}", 4000)
