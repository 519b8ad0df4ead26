"""Translate OSError into errors that tell the user the cause and the fix."""

from __future__ import annotations

import errno
import os

from postbox.config.clients import OTHER_CLIENTS
from postbox.errors import ConfigError, PostboxError, StorageError
from postbox.model.text import one_line
from postbox.runtime import macos

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import TypeVar

    Item = TypeVar("Item")


class Guard:
    """A context manager that turns an OSError into a PostboxError. It calls `then` on exit."""

    __slots__ = ("_root", "_then")

    def __init__(self, root: str, then: Callable[[], None] | None = None) -> None:
        self._root, self._then = root, then

    def over(self, items: Iterator[Item]) -> Iterator[Item]:
        with self:
            yield from items

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._then:
            self._then()
        if isinstance(error, OSError):
            raise explain(error, self._root) from error


def explain(error: OSError, root: str) -> PostboxError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        cause = f"there is no room to write in {root} ({error.strerror})"
        return StorageError(cause, "Nothing was changed; free some space and try again.")
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        from postbox.context import owners

        if mixup := error.errno != errno.EROFS and owners.of_path(str(error.filename), root):
            return StorageError(mixup.cause, f"{mixup.advice}: {mixup.command}")
        cause = f"this process may not use the mailbox {root} ({error.strerror})"
        in_sandbox = f"In a client's sandbox, have this run outside it: {sandbox_command()}"
        fix = f"Allow writing to that directory. {in_sandbox}"
        if error.errno == errno.EPERM and macos.is_protected(root):
            fix = (
                f"macOS denies {macos.PROTECTED_FOLDERS} to a launchd service: move the mailbox, "
                f"or give Python Full Disk Access. {in_sandbox}"
            )
        return StorageError(cause, fix)
    if error.errno == errno.ENOTDIR and error.filename == root:
        return ConfigError(f"the mailbox {root} is not a directory", "Correct the path.")
    where = one_line(str(error.filename or root), 500)
    return StorageError(f"{where}: {error.strerror or error}", "Check the mailbox: postbox doctor")


def sandbox_command(for_claude: str = "postbox wire --allow --apply") -> str:
    """The command that opens the sandbox of the client in whose shell this runs."""
    for client in OTHER_CLIENTS:
        if os.environ.get(client.session_variable or client.marker_variable):
            return f"postbox setup --{client.name}"
    return for_claude
