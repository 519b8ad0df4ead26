"""Files that go with a task, an outcome or a message. They are copied in before it is sent."""

from __future__ import annotations

import os

from postbox.errors import TooLarge, UsageError
from postbox.model.envelope import MAX_ATTACHED_BYTES, MAX_ATTACHMENTS
from postbox.model.text import one_line
from postbox.store.layout import ATTACHMENTS, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Union

    Path = Union[str, os.PathLike[str]]
    Paths = Union[Path, Iterable[Path]]

_PIECE_BYTES = 1 << 20


def copy_in(store: Store, paths: Paths) -> list[str]:
    """Copy files into the mailbox. Returns `<token>/<name>` for each, as envelopes list them."""
    sources = _checked([paths] if isinstance(paths, (str, os.PathLike)) else list(paths))
    stored = []
    for source in sources:
        token = store.disk.new_token()
        name = one_line(os.path.basename(source), 255).replace("\ufffd", "_").lstrip(".") or "file"
        directory = store.directory(ATTACHMENTS, token)
        _copy(store, source, f"{directory}/{name}")
        store.sync(directory)
        stored.append(f"{token}/{name}")
    return stored


def _checked(paths: list[Path]) -> list[str]:
    """Every file is checked before any is copied, so that a refusal leaves nothing behind."""
    sources, bytes_left = [os.fspath(given) for given in paths], MAX_ATTACHED_BYTES
    for path in sources:
        if not os.path.isfile(path):
            raise UsageError(f"{one_line(path)} is not a file", "Check the path to attach.")
        bytes_left -= os.path.getsize(path)
        if bytes_left < 0 or len(paths) > MAX_ATTACHMENTS:
            limit = f"{MAX_ATTACHMENTS} files and {MAX_ATTACHED_BYTES >> 20} MiB"
            raise TooLarge(f"at most {limit} can be attached", "Send the path instead.")
        try:
            open(path, "rb").close()
        except OSError as error:
            raise UsageError(f"{one_line(path)}: {error.strerror}", "Make it readable.") from None
    return sources


def _copy(store: Store, source: str, destination: str) -> None:
    """In pieces, so that a large file takes little memory. The last write syncs them all."""
    write: Callable[..., object] = store.disk.create
    with open(source, "rb") as file:
        for left in reversed(range(MAX_ATTACHED_BYTES // _PIECE_BYTES)):
            piece = file.read(_PIECE_BYTES)
            is_last = len(piece) < _PIECE_BYTES or not left  # The file may have grown meanwhile.
            write(destination, piece, sync=store.durable and is_last)
            if is_last:
                return
            write = store.disk.append


def discard(store: Store, stored: list[str]) -> None:
    """Delete attachments that were copied in for a send or report that did not happen."""
    for name in stored:
        store.disk.unlink(store.path(ATTACHMENTS, name))
        store.disk.remove_directory(store.path(ATTACHMENTS, name.partition("/")[0]))
