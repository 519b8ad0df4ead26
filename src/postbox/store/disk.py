"""Every system call that touches a mailbox. Symbolic links inside one are never followed."""

from __future__ import annotations

import errno
import os
import stat

from postbox.runtime import macos

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# Without O_NONBLOCK, a named pipe among the task files would hang every reader that opened it.
_SAFE_OPEN = os.O_NOFOLLOW | os.O_NONBLOCK
_CHUNK = 1 << 16


class Disk:
    def new_token(self) -> str:
        return "r" + os.urandom(8).hex()

    def read(self, path: str, limit: int) -> bytes:
        """A whole regular file. EFBIG past the limit, EINVAL or ELOOP for any other kind."""
        descriptor = os.open(path, os.O_RDONLY | _SAFE_OPEN)
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise OSError(errno.EINVAL, "not a regular file", path)
            if status.st_size > limit:
                raise OSError(errno.EFBIG, "too large", path)
            return os.read(descriptor, status.st_size + 1)
        finally:
            os.close(descriptor)

    def pages(self, path: str, start: int = 0, end: int = 1 << 62) -> Iterator[bytes]:
        """A file's first line, then its bytes from `start` to `end`, in pieces of whole lines."""
        with open(os.open(path, os.O_RDONLY | _SAFE_OPEN), "rb") as file:
            yield (first := file.readline())
            at = file.seek(max(start, len(first)))
            while at < end and (page := file.read(min(_CHUNK, end - at))):
                page += file.readline(end - at - len(page))
                at += len(page)
                yield page

    def new_lines(self, path: str, read: dict[str, int]) -> Iterator[bytes]:
        """Yield the complete lines after this file's offset in `read`, and advance that offset.

        A file is identified by its first line, which survives a rename or copy. Inodes get reused.
        """
        import zlib

        with open(os.open(path, os.O_RDONLY | _SAFE_OPEN), "rb") as file:
            if not (first := file.readline()).endswith(b"\n"):
                return
            key = f"{zlib.crc32(first):08x}"
            file.seek(read.setdefault(key, 0))
            while (line := file.readline()).endswith(b"\n"):
                read[key] += len(line)
                yield line

    def part(self, path: str, start: int, size: int) -> bytes:
        """A negative start counts from the end."""
        descriptor = os.open(path, os.O_RDONLY | _SAFE_OPEN)
        try:
            os.lseek(descriptor, start, os.SEEK_END if start < 0 else os.SEEK_SET)
            return os.read(descriptor, size)
        finally:
            os.close(descriptor)

    def names(self, directory: str) -> list[str]:
        """What a directory holds, apart from Finder's files; nothing, if it is missing."""
        try:
            names = os.listdir(directory)
        except FileNotFoundError:
            return []
        return [name for name in names if name[0] != "." or not macos.is_finder_file(name)]

    def subdirectories(self, directory: str) -> dict[str, bool]:
        """Each name in a directory, and whether it is a directory (and not a link to one)."""
        with os.scandir(directory) as entries:
            return {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}

    def versions(self, directory: str, *, edited: bool) -> Iterator[str]:
        """`name<TAB>version` for each file. `edited` detects in-place edits, at one stat each."""
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
        try:
            with os.scandir(descriptor) as entries:
                for entry in entries:
                    if not edited:
                        yield f"{entry.name}\t{entry.inode()}"
                        continue
                    try:
                        status = entry.stat(follow_symlinks=False)
                    except FileNotFoundError:
                        continue
                    yield f"{entry.name}\t{status.st_ctime_ns + status.st_ino + status.st_size}"
        finally:
            os.close(descriptor)

    def time_of(self, path: str) -> int:
        return os.lstat(path).st_mtime_ns

    def times_of(self, path: str) -> tuple[int, int]:
        """The mtime, which anyone can set, and the ctime, which nobody can."""
        status = os.lstat(path)
        return status.st_mtime_ns, status.st_ctime_ns

    def inode_of(self, path: str) -> int:
        return os.lstat(path).st_ino

    def extent_of(self, path: str) -> tuple[int, int]:
        """A file's mtime and size."""
        status = os.lstat(path)
        return status.st_mtime_ns, status.st_size

    def identity_of(self, path: str) -> str:
        """It survives a rename, and differs for a copy."""
        status = os.stat(path)
        return f"{status.st_dev}:{status.st_ino}"

    def mode_of(self, path: str) -> int:
        return stat.S_IMODE(os.stat(path).st_mode)

    def may_change(self, directory: str) -> bool:
        return os.access(directory, os.R_OK | os.W_OK | os.X_OK)

    def require_directory(self, path: str) -> None:
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            raise OSError(errno.ENOTDIR, "a link or a file is in a directory's place", path)

    def exists(self, path: str) -> bool:
        return os.access(path, os.F_OK)

    def create(self, path: str, data: bytes = b"", *, sync: bool = False) -> None:
        """Fails if the name is taken."""
        self._write(path, os.O_EXCL, data, sync)

    def append(self, path: str, data: bytes, *, sync: bool = False) -> int:
        """Returns the file's new length."""
        return self._write(path, os.O_APPEND, data, sync)

    def extend(self, path: str, size: int, data: bytes) -> bool:
        """Append only if the file has that size, and nobody else is extending it."""
        import fcntl

        with open(os.open(path, os.O_WRONLY | os.O_APPEND | _SAFE_OPEN), "ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return os.fstat(file.fileno()).st_size == size and file.write(data) == len(data)

    def open_lock(self, path: str) -> int:
        """A descriptor for a bridge to `flock`."""
        return os.open(path, os.O_RDWR | os.O_CREAT | _SAFE_OPEN, 0o600)

    def is_locked(self, path: str) -> bool:
        """Whether a process holds this file by `flock`. Needs no write permission."""
        import fcntl

        try:
            descriptor = os.open(path, os.O_RDONLY | _SAFE_OPEN)
        except OSError:
            return False
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            os.close(descriptor)
        return False

    def link(self, source: str, destination: str) -> None:
        """Make a hard link. Fails if the new name is taken."""
        os.link(source, destination)

    def rename(self, source: str, destination: str) -> None:
        try:
            os.rename(source, destination)
        except OSError as error:
            if not _cleared_finder_files(destination, error):
                raise
            os.rename(source, destination)

    def unlink(self, path: str) -> None:
        """Remove a file, unless someone else just did."""
        try:
            os.unlink(path)
        except FileNotFoundError:
            pass

    def make_directory(self, path: str) -> None:
        try:
            os.mkdir(path, 0o700)
        except FileExistsError:
            pass

    def remove_directory(self, path: str) -> None:
        try:
            os.rmdir(path)
        except OSError as error:
            if not _cleared_finder_files(path, error):
                raise
            os.rmdir(path)

    def set_time(self, path: str, time_ns: int) -> None:
        os.utime(path, ns=(time_ns, time_ns), follow_symlinks=False)

    def sync_directory(self, path: str) -> None:
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            macos.sync(descriptor)
        finally:
            os.close(descriptor)

    def _write(self, path: str, mode: int, data: bytes, sync: bool) -> int:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | _SAFE_OPEN | mode, 0o600)
        try:
            while data:
                data = data[os.write(descriptor, data) :]
            if sync:
                macos.sync(descriptor)
            return os.lseek(descriptor, 0, os.SEEK_END) if mode == os.O_APPEND else 0
        finally:
            os.close(descriptor)


def _cleared_finder_files(directory: str, error: OSError) -> bool:
    """Remove Finder's files if they alone keep a directory from being replaced or removed."""
    if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
        return False
    try:
        names = os.listdir(directory)
        if not all(map(macos.is_finder_file, names)):
            return False
        for name in names:
            os.unlink(f"{directory}/{name}")
    except FileNotFoundError:
        pass
    return True
