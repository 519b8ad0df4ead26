"""Change files outside a mailbox: the user's private settings, and a client's own files.

New files and directories are for the user alone. If a path is a symlink, it is not followed.
"""

from __future__ import annotations

import os


def cache_folder() -> str:
    """Sessions' state lives outside the mailbox, as it may record that the mailbox is unusable."""
    home = os.environ.get("XDG_CACHE_HOME", "")
    return f"{home if os.path.isabs(home) else os.path.expanduser('~/.cache')}/postbox"


def replace(
    path: str,
    data: bytes,
    *,
    sync: bool = False,
    keep_mode: bool = False,
    time_ns: int | None = None,
) -> None:
    """A reader sees the old file or the whole new one. With `sync`, it survives a power cut."""
    staged = _staging_path(path)
    try:
        create(staged, data, sync=sync)
        if keep_mode and os.path.exists(path):
            os.chmod(staged, os.stat(path).st_mode & 0o7777)
        if time_ns is not None:
            os.utime(staged, ns=(time_ns, time_ns))
        os.rename(staged, path)
    except BaseException:
        remove(staged)
        raise
    if sync:
        sync_directory(os.path.dirname(path))


def write_once(path: str, data: bytes) -> None:
    """The file appears whole. Of several writers the first wins, and the others change nothing."""
    staged = _staging_path(path)
    try:
        create(staged, data, sync=True)
        os.link(staged, path)
    except FileExistsError:
        pass
    finally:
        remove(staged)


def create(path: str, data: bytes = b"", *, sync: bool = False) -> None:
    """Raises FileExistsError if the name is taken, even by a link."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(data)
        if sync:
            file.flush()
            _sync(file.fileno())


def remove(path: str) -> None:
    try:
        os.unlink(path)
    except FileNotFoundError:
        pass


def sync_directory(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        _sync(descriptor)
    finally:
        os.close(descriptor)


def _staging_path(path: str) -> str:
    """A temporary name beside the file, as a rename cannot cross file systems. Makes the folder."""
    os.makedirs(directory := os.path.dirname(path), 0o700, exist_ok=True)
    return f"{directory}/.r{os.urandom(8).hex()}"


def _sync(descriptor: int) -> None:
    # A hook with nothing to do loads this module, and never syncs.
    from postbox.runtime import macos

    macos.sync(descriptor)
