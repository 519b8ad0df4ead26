"""Files that go with a task, an outcome or a message. They are copied in before it is sent."""

from __future__ import annotations

import os

from postbox.errors import TooLarge, UsageError
from postbox.model.envelope import MAX_ATTACHED_BYTES, MAX_ATTACHMENTS
from postbox.model.text import one_line
from postbox.store.layout import ATTACHMENTS, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Union

    Path = Union[str, os.PathLike[str]]
    Paths = Union[Path, Iterable[Path]]


def copy_in(store: Store, paths: Paths) -> list[str]:
    """Copy files into the mailbox. Returns `<token>/<name>` for each, as envelopes list them."""
    files = _read_all([paths] if isinstance(paths, (str, os.PathLike)) else list(paths))
    stored = []
    for name, data in files:
        token = store.disk.new_token()
        directory = store.directory(ATTACHMENTS, token)
        store.disk.create(f"{directory}/{name}", data, sync=store.durable)
        store.sync(directory)
        stored.append(f"{token}/{name}")
    return stored


def _read_all(paths: list[Path]) -> list[tuple[str, bytes]]:
    files, bytes_left = [], MAX_ATTACHED_BYTES
    for path in [os.fspath(given) for given in paths]:
        if not os.path.isfile(path):
            raise UsageError(f"{one_line(path)} is not a file", "Check the path to attach.")
        bytes_left -= os.path.getsize(path)
        if bytes_left < 0 or len(paths) > MAX_ATTACHMENTS:
            limit = f"{MAX_ATTACHMENTS} files and {MAX_ATTACHED_BYTES >> 20} MiB"
            raise TooLarge(f"at most {limit} can be attached", "Send the path instead.")
        try:
            with open(path, "rb") as file:
                data = file.read(MAX_ATTACHED_BYTES)
        except OSError as error:
            raise UsageError(f"{one_line(path)}: {error.strerror}", "Make it readable.") from None
        name = one_line(os.path.basename(path), 255).replace("\ufffd", "_").lstrip(".")
        files.append((name or "file", data))
    return files


def discard(store: Store, stored: list[str]) -> None:
    """Delete attachments that were copied in for a send or report that did not happen."""
    for name in stored:
        store.disk.unlink(store.path(ATTACHMENTS, name))
        store.disk.remove_directory(store.path(ATTACHMENTS, name.partition("/")[0]))
