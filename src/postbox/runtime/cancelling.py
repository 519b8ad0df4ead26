"""Run a blocking call from asyncio, so that cancelling it ends its wait and takes nothing."""

from __future__ import annotations

from contextvars import ContextVar, copy_context

from postbox.errors import PostboxError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import ParamSpec, TypeVar

    Arguments = ParamSpec("Arguments")
    Value = TypeVar("Value")


class Cancellation:
    """What one call of `to_thread` shares with its thread."""

    def __init__(self) -> None:
        self.is_requested = False
        self.undos: list[Callable[[], object]] = []


_current: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)


def check() -> None:
    """Raise CancelledError in a thread whose caller has cancelled."""
    if (cancellation := _current.get()) and cancellation.is_requested:
        import asyncio

        raise asyncio.CancelledError


def undo_if_cancelled(undo: Callable[[], object]) -> None:
    """Register how to give back something that the caller will never learn of, if it cancels."""
    if cancellation := _current.get():
        cancellation.undos.append(undo)


async def to_thread(
    function: Callable[Arguments, Value], /, *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Value:
    """Like `asyncio.to_thread`, for a method of a Mailbox, but it can be cancelled.

    Cancelling ends a wait within a moment. A claim or a lock that the call had just taken is given
    back, and news that it had read counts as unseen.
    """
    import asyncio

    cancellation, context = Cancellation(), copy_context()
    context.run(_current.set, cancellation)
    loop = asyncio.get_running_loop()

    def call() -> Value:
        check()  # It may have waited for a free thread.
        return function(*args, **kwargs)

    # This is a future and not a task, so the end of `asyncio.run` does not cancel it.
    running = loop.run_in_executor(None, context.run, call)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        cancellation.is_requested = True
        while not running.done():
            try:
                await asyncio.wait([running])
            except asyncio.CancelledError:
                continue  # A second cancel must not leave a claim behind either.
        if not running.cancelled():
            running.exception()  # So that asyncio does not log the ended wait as a lost error.
        for undo in reversed(cancellation.undos):
            try:
                undo()
            except (PostboxError, OSError):
                continue  # It is no longer the caller's, or else its lease will end it.
        raise
