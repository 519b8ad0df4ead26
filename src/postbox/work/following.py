"""Keep a worker's mailbox within reach if it is renamed, so that running jobs can still end."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress

from postbox.config.settings import Config
from postbox.context.guard import Guard
from postbox.desk import Desk

_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY


class OpenMailbox:
    """Holds the mailbox's directory open, since a descriptor follows a rename."""

    def __init__(self, path: str) -> None:
        self._path = self._first_path = path
        self._descriptor: int | None = None
        self._lock = threading.Lock()

    @property
    def has_moved(self) -> bool:
        return self.path() != self._first_path

    def path(self) -> str:
        """Where it lies now. Once it is deleted, that is whatever next lies at its last path."""
        with self._lock, suppress(OSError):
            if self._descriptor is not None and not _is_at(self._descriptor, self._path):
                if found := _path_of(self._descriptor):
                    self._path = found
                else:
                    self._close()
            if self._descriptor is None:
                self._descriptor = os.open(self._path, _DIRECTORY)
        return self._path

    def _close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    __del__ = _close


class FollowingDesk(Desk):
    """Before each operation, it turns to where the mailbox lies then."""

    def __init__(
        self,
        config: Config,
        mailbox: OpenMailbox,
        warn: Callable[[str], None],
        identities: Iterable[str] | None = None,
    ) -> None:
        super().__init__(config, identities=identities, on_warning=warn)
        self.mailbox = mailbox
        self._guard = _FollowingGuard(self)
        self.follow()

    def follow(self) -> None:
        if (path := self.mailbox.path()) != self.directory:
            self.context.move_to(path)


class _FollowingGuard(Guard):
    def __init__(self, box: FollowingDesk) -> None:
        super().__init__(box.directory, box.context.start_due_work)
        self._follow = box.follow

    def __enter__(self) -> None:
        self._follow()


def _is_at(descriptor: int, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except (FileNotFoundError, NotADirectoryError):
        return False


def _path_of(descriptor: int) -> str:
    """Empty if the directory was deleted. It climbs as `getcwd` does, which any system allows."""
    own = os.fstat(descriptor)
    try:
        above = os.open("..", _DIRECTORY, dir_fd=descriptor)
    except FileNotFoundError:
        return ""
    try:
        if os.path.samestat(own, os.fstat(above)):
            return "/"
        for entry in list(os.scandir(above)):
            with suppress(FileNotFoundError):
                if os.path.samestat(own, entry.stat(follow_symlinks=False)):
                    return (start := _path_of(above)) and os.path.join(start, entry.name)
        return ""
    finally:
        os.close(above)
