"""What the disk's errors mean to a user."""

from __future__ import annotations

import errno

from postbox.errors import ConfigError, PostboxError, StorageError
from postbox.model.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import TracebackType
    from typing import TypeVar

    Item = TypeVar("Item")


class Guard:
    """Within it, an OSError becomes one line with the cause and the fix. `then` follows it."""

    __slots__ = ("_root", "_then")

    def __init__(self, root: str, then: Callable[[], None] | None = None) -> None:
        self._root, self._then = root, then

    def over(self, items: Iterator[Item]) -> Iterator[Item]:
        with self:
            yield from items

    def __enter__(self) -> None:
        pass

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._then:
            self._then()
        if isinstance(error, OSError):
            raise explain(error, self._root) from error


def explain(error: OSError, root: str) -> PostboxError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        cause = f"there is no room to write in {root} ({error.strerror})"
        return StorageError(cause, "Nothing was changed; free some space and try again.")
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return StorageError(
            f"this process may not use the mailbox {root} ({error.strerror})",
            "Allow writing to that directory; in a sandbox, postbox wire --allow does it.",
        )
    if error.errno == errno.ENOTDIR and error.filename == root:
        return ConfigError(f"the mailbox {root} is not a directory", "Correct the path.")
    where = one_line(str(error.filename or root), 500)
    return StorageError(f"{where}: {error.strerror or error}", "Check the mailbox: postbox doctor")
