"""Pass results from other threads to the main thread."""

from __future__ import annotations

from queue import Empty

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from queue import SimpleQueue
    from typing import TypeVar

    Item = TypeVar("Item")

# Python handles signals in the main thread, and does not wake it for one that another thread took.
_MAX_SLEEP_S = 0.5


def relayed(made: SimpleQueue[Item | BaseException | None]) -> Iterator[Item]:
    """Yield items from the queue until None arrives. An exception in the queue is raised."""
    while True:
        try:
            item = made.get(timeout=_MAX_SLEEP_S)
        except Empty:
            continue
        if item is None:
            return
        if isinstance(item, BaseException):
            raise item
        yield item
