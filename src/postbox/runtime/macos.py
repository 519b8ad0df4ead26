"""What is particular to macOS and its disks. Every function here also works on other systems.

No other module asks whether this is a Mac. Hooks load this one, so its imports are lazy.
"""

from __future__ import annotations

import errno
import os
import sys

PROTECTED_FOLDERS = "Documents, Desktop and Downloads"

# From <sys/fcntl.h> and <sys/param.h>.
_F_GETPATH, _F_FULLFSYNC, _MAX_PATH_BYTES = 50, 51, 1024
# How file systems say that they lack F_FULLFSYNC: SMB and NTFS, WebDAV, and ZFS.
_NO_FULL_SYNC = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY)
_NOTIFY = (
    "on run argv",
    "display notification (item 2 of argv) with title (item 1 of argv)",
    "end run",
)


def is_macos() -> bool:
    return sys.platform == "darwin"


def sync(descriptor: int) -> None:
    """Make a file or a directory survive a power cut, as far as its volume allows."""
    if is_macos():
        import fcntl

        try:
            # On macOS, fsync leaves the bytes in the drive's own cache.
            fcntl.fcntl(descriptor, _F_FULLFSYNC)
            return
        except OSError as error:
            # After a real failure fsync may well succeed, and so hide that the bytes were lost.
            if error.errno not in _NO_FULL_SYNC:
                raise
    os.fsync(descriptor)


def real_path(path: str | os.PathLike[str]) -> str:
    """Like `os.path.realpath`, but the folders that exist are spelled as the disk spells them.

    APFS finds `Shop` under `shop` too, and `realpath` keeps whichever was typed.
    """
    path = os.path.realpath(path)
    return _as_on_disk(path) if is_macos() else path


def folded(path: str) -> str:
    """One spelling for all that APFS takes for the same name, in any case or Unicode form."""
    if path.isascii():
        return path.lower()
    from unicodedata import normalize

    # Composed again at the end, so that `?` in a glob matches a letter with its accent.
    return normalize("NFC", normalize("NFD", path).casefold())


def is_same_path(one: str, other: str) -> bool:
    """Whether two real paths are equal, or are two spellings under which the disk has one file."""
    try:
        return one == other or (folded(one) == folded(other) and os.path.samefile(one, other))
    except OSError:
        return False


def path_key(path: str) -> str:
    """One spelling for all that this absolute path's own disk takes for the same name."""
    if _ignores_case(path):
        return folded(path)
    if path.isascii() or not is_macos():
        return path
    from unicodedata import normalize

    return normalize("NFC", path)  # Even APFS's case-sensitive form ignores how accents are coded.


def is_finder_file(name: str) -> bool:
    """Finder's notes on a folder, or a file's attributes on a disk that cannot hold them."""
    return name == ".DS_Store" or name.startswith("._")


def is_protected(path: str) -> bool:
    """Whether a program needs the user's consent to use `path`, which a service cannot ask for."""
    if not is_macos():
        return False
    inside = os.path.relpath(real_path(path), real_path(os.path.expanduser("~")))
    return inside.partition("/")[0].lower() in ("documents", "desktop", "downloads")


def reader_has_left(descriptor: int, wait_s: float = 0) -> bool:
    """Whether the other end of a pipe or socket is closed, or closes within `wait_s`."""
    import select
    import time

    watched, deadline_s = select.poll(), time.monotonic() + wait_s
    # Linux reports a hang-up unasked, but macOS watches nothing unless an event is named.
    watched.register(descriptor, select.POLLHUP)
    # macOS also answers POLLNVAL for a device that is open, such as a terminal.
    gone = select.POLLHUP | select.POLLERR | (0 if is_macos() else select.POLLNVAL)
    if any(event & gone for _, event in watched.poll(wait_s * 1000)):
        return True
    # On macOS, poll returns early if there is something to read.
    time.sleep(max(0, deadline_s - time.monotonic()))
    return False


def certificate_advice() -> str:
    """What to do if Python trusts no authority because it is python.org's build, or else ""."""
    import ssl

    paths = ssl.get_default_verify_paths()
    if not is_macos() or paths.cafile or (paths.capath and os.listdir(paths.capath)):
        return ""
    script = "/Applications/Python {}.{}/Install Certificates.command".format(*sys.version_info)
    return f'this Python has no root certificates: run "{script}", or set SSL_CERT_FILE'


def notification_command(title: str, body: str) -> list[str]:
    """The texts are arguments of the script, so they are never run as code."""
    return ["osascript", *(word for line in _NOTIFY for word in ("-e", line)), title, body]


def _as_on_disk(path: str) -> str:
    import fcntl

    try:
        # Only folders are asked about: opening a file can have effects, and it can have two names.
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            answer = fcntl.fcntl(descriptor, _F_GETPATH, bytes(_MAX_PATH_BYTES))
        finally:
            os.close(descriptor)
    except OSError:
        above, name = os.path.split(path)
        return os.path.join(_as_on_disk(above), name) if name else path
    return os.fsdecode(answer.partition(b"\0")[0])


def _ignores_case(path: str) -> bool:
    """Whether the disk on which this absolute path is, or would be, takes `a` and `A` for one name.

    It tries a name nearby in the other case, as such disks are also mounted on Linux.
    """
    while True:
        try:
            with os.scandir(path) as entries:
                for entry in entries:
                    if (other := os.fsencode(entry.name).swapcase()) != os.fsencode(entry.name):
                        twin = f"{path}/{os.fsdecode(other)}"
                        is_there = os.path.lexists(twin)
                        return is_there and os.path.samestat(os.lstat(entry), os.lstat(twin))
        except OSError:
            pass
        if path == (path := os.path.dirname(path)):
            return False
