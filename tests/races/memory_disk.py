"""A Disk that is a dictionary. It has no links, permissions or limits, and syncs do nothing."""

from __future__ import annotations

import errno
import os
import zlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple


class Inode(NamedTuple):
    data: bytes | None  # None for a directory
    time_ns: int = 0


def _error(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


# Not a subclass of Disk, or a method added there would reach the real file system from here.
class MemoryDisk:
    def __init__(self, inodes: Mapping[str, Inode] | None = None, now_ns: int = 0) -> None:
        self.inodes = dict(inodes or {"/": Inode(None)})
        self.now_ns = now_ns
        self._tokens = 0

    def __getattr__(self, name: str) -> object:
        raise NotImplementedError(f"MemoryDisk lacks Disk.{name}; add it to {__file__}")

    def new_token(self) -> str:
        self._tokens += 1
        return f"r{self._tokens:016x}"

    def read(self, path: str, limit: int) -> bytes:
        data = self._data(path, errno.EINVAL)
        if len(data) > limit:
            raise _error(errno.EFBIG, path)
        return data

    def pages(self, path: str, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        data = self._data(path)
        yield (first := data[: data.find(b"\n") + 1 or None])
        if rest := data[max(start, len(first)) : end]:
            yield rest

    def part(self, path: str, start: int, size: int) -> bytes:
        data = self._data(path)
        if start < -len(data):
            raise _error(errno.EINVAL, path)
        return data[start:][:size]

    def names(self, directory: str) -> list[str]:
        try:
            return list(self._children(directory))
        except FileNotFoundError:
            return []

    def subdirectories(self, directory: str) -> dict[str, bool]:
        return {name: inode.data is None for name, inode in self._children(directory).items()}

    def versions(self, directory: str, *, edited: bool) -> Iterator[str]:
        for name, inode in self._children(directory).items():
            yield f"{name}\t{zlib.crc32(inode.data or b'')}"

    def time_of(self, path: str) -> int:
        return self._inode(path).time_ns

    def times_of(self, path: str) -> tuple[int, int]:
        return self.time_of(path), self.time_of(path)

    def extent_of(self, path: str) -> tuple[int, int]:
        return self.time_of(path), len(self._inode(path).data or b"")

    def require_directory(self, path: str) -> None:
        if self._inode(path).data is not None:
            raise _error(errno.ENOTDIR, path)

    def exists(self, path: str) -> bool:
        return path in self.inodes

    def create(self, path: str, data: bytes = b"", *, sync: bool = False) -> None:
        self.require_directory(os.path.dirname(path))
        if path in self.inodes:
            raise _error(errno.EEXIST, path)
        self.inodes[path] = Inode(data, self.now_ns)

    def link(self, source: str, destination: str) -> None:
        """A copy will do, as nothing that is linked is written to afterwards."""
        inode = self._inode(source)
        self.require_directory(os.path.dirname(destination))
        if destination in self.inodes:
            raise _error(errno.EEXIST, destination)
        self.inodes[destination] = inode

    def append(self, path: str, data: bytes) -> int:
        if path in self.inodes:
            self.inodes[path] = Inode(self._data(path) + data, self.now_ns)
        else:
            self.create(path, data)
        return len(self._data(path))

    def rename(self, source: str, destination: str) -> None:
        for path in (source, destination):
            self.require_directory(os.path.dirname(path))
        is_directory = self._inode(source).data is None
        if source == destination:
            return
        if destination.startswith(f"{source}/"):
            raise _error(errno.EINVAL, source)
        if source.startswith(f"{destination}/"):
            raise _error(errno.ENOTEMPTY, source)
        if destination in self.inodes:
            if not is_directory:
                self._data(destination)
            elif self._children(destination):
                raise _error(errno.ENOTEMPTY, source)
        inside = [p for p in self.inodes if p.startswith(f"{source}/")] if is_directory else []
        for path in (source, *inside):
            self.inodes[destination + path[len(source) :]] = self.inodes.pop(path)

    def unlink(self, path: str) -> None:
        try:
            self._data(path)
        except FileNotFoundError:
            return
        del self.inodes[path]

    def make_directory(self, path: str) -> None:
        self.require_directory(os.path.dirname(path))
        self.inodes.setdefault(path, Inode(None, self.now_ns))

    def remove_directory(self, path: str) -> None:
        if self._children(path):
            raise _error(errno.ENOTEMPTY, path)
        del self.inodes[path]

    def set_time(self, path: str, time_ns: int) -> None:
        self.inodes[path] = Inode(self._inode(path).data, time_ns)

    def sync_directory(self, path: str) -> None:
        self.require_directory(path)

    def _inode(self, path: str) -> Inode:
        if path not in self.inodes:
            self.require_directory(os.path.dirname(path))
            raise _error(errno.ENOENT, path)
        return self.inodes[path]

    def _data(self, path: str, if_directory: int = errno.EISDIR) -> bytes:
        data = self._inode(path).data
        if data is None:
            raise _error(if_directory, path)
        return data

    def _children(self, directory: str) -> dict[str, Inode]:
        self.require_directory(directory)
        prefix = f"{directory}/"
        inside = sorted(path[len(prefix) :] for path in self.inodes if path.startswith(prefix))
        return {name: self.inodes[prefix + name] for name in inside if "/" not in name}
