"""The real queue code as a graph of points, each just before a call to the disk.

Python cannot copy a paused call. But an actor is a function of the results that it was given, so
it is brought back to a point by running it again on those results.
"""

from __future__ import annotations

import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from unittest.mock import patch

from races.memory_disk import Inode, MemoryDisk
from races.snapshots import Call, Result, Snapshot, perform
from races.verbs import (
    EARLY,
    LATE,
    ROOT,
    SURE,
    Answer,
    Testimony,
    ask,
    history_of,
    id_minted_by,
    mailbox,
)

from postbox import Task, parse_envelope
from postbox.model.location import Location
from postbox.store import audit, clients, commit, finding, reading, refused
from postbox.tasks import claiming, leases, moves, posting

# Their callers learn nothing but what they return or raise.
_FOLDED = (
    (finding, "_look_everywhere"),
    (finding, "find"),
    (moves, "locate_at_rest"),
    (moves, "change"),
    (leases, "renew"),
    (commit, "move"),
    (commit, "recover"),
    (commit, "settle"),
    (commit, "_is_elsewhere"),
    (finding, "_latest"),
    (commit, "clear_staging"),
    (claiming, "sweep_in_passing"),
)
# A loop's function and the one that begins each turn: the variables that outlive a turn.
_LOOPS = {
    ("find", "_look_everywhere"): ("passes",),
    ("locate_at_rest", "find"): (),
    ("change", "locate_at_rest"): ("_", "hint"),
    ("renew", "locate_at_rest"): ("_", "hint"),
}
_STAGING, _STAMPS = f"{ROOT}/.tmp/", f"{ROOT}/.stamps"
_UNUSED = tuple(f"{ROOT}/{name}" for name in (".cache", ".sessions", ".agents", "archive"))
_NOTHING = {"/": Inode(None), ROOT: Inode(None)}
_parsed = lru_cache(maxsize=4096)(parse_envelope)


class Point:
    """`call` is None at the actor's end. `results` is one way to get here."""

    __slots__ = ("call", "following", "results", "testimony", "tokens")

    def __init__(
        self, call: Call | None, results: tuple, testimony: Testimony, tokens: int
    ) -> None:
        self.call = call
        self.results = results
        self.testimony = testimony
        self.tokens = tokens
        self.following: dict[Result, Point] = {}


class Actor:
    """`late:claim+report-own.2` is the second actor to run those two verbs on the late clock."""

    def __init__(self, label: str) -> None:
        self.name = label.replace(":", "-").replace("+", "-")
        self.now_ms = LATE if label.startswith("late:") else EARLY
        self.is_sure = SURE in label
        self.verbs = label.rpartition(":")[2].rpartition(".")[0].split("+")
        self.pasts: dict[tuple, int] = {}
        self.points: dict[object, Point] = {}

    def first(self, disk: Snapshot) -> Point:
        if not self.points:
            _Run(self, (), disk).play()
        return next(iter(self.points.values()))

    def step(self, point: Point, disk: Snapshot) -> tuple[Point, Snapshot]:
        result, after = disk.after(point.call)
        if result not in point.following:
            _Run(self, (*point.results, result), after, point).play()
        return point.following[result], after


class _Known(BaseException):
    """The run has come to a point that an earlier run went on from."""


class _Run:
    """Stands in for the Disk: it replays the results, then goes on alone to map new points."""

    current: _Run | None = None

    def __init__(
        self, actor: Actor, results: tuple, disk: Snapshot, last: Point | None = None
    ) -> None:
        self._actor, self._results, self._disk, self._last = actor, results, disk, last
        self._calls = self._tokens = self._past = 0
        self._answers: list[Answer] = []
        self._stack = [("", 0)]
        self._box = mailbox(self, actor.name, actor.now_ms)

    def play(self) -> None:
        _Run.current = self
        try:
            for verb in self._actor.verbs:
                self._answers += ask(self._box, verb, self._actor.name)
            self._arrive(tuple(self._answers), None)
        except _Known:
            pass
        finally:
            _Run.current = None

    def new_id(self) -> str:
        return id_minted_by(self._actor.name)

    def new_token(self) -> str:
        self._tokens += 1
        return f"r{zlib.crc32(self._actor.name.encode()):08x}{self._tokens:08x}"

    def sync_directory(self, path: str) -> None:
        pass

    def set_time(self, path: str, time_ns: int) -> None:
        assert not path.startswith(_STAGING), "the time of a staged file is not a hint"

    def time_of(self, path: str) -> int:
        if path.startswith(_STAGING):
            return self._call("time_of", path)
        if not self._box._context.store._complete:
            self._call("require_directory", path)  # It may not have been made yet.
        return 0

    def times_of(self, path: str) -> tuple[int, int]:
        return self.time_of(path), 0

    def create(self, path: str, data: bytes = b"", *, sync: bool = False) -> None:
        if path.startswith(_STAGING):
            self._call("create", path, data)
        else:
            self._call("create", path)
            self._call("append", path, data)

    def __getattr__(self, method: str) -> Callable:
        return partial(self._call, method)

    def fold(self, name: str, function: Callable[[], object]) -> object:
        """Forget how the function came to its result, and a loop's earlier turns."""
        outer, outer_past = self._stack[-1]
        if (outer, name) in _LOOPS:
            variables = sys._getframe(2).f_locals if _LOOPS[outer, name] else {}
            carried = [_gist(variables[variable]) for variable in _LOOPS[outer, name]]
            self._forget(outer_past, "turn", *carried)
        before = self._past
        self._stack.append((name, before))
        try:
            value = function()
        except Exception as error:
            self._forget(before, name, repr(error))
            raise
        finally:
            self._stack.pop()
        self._forget(before, name, _gist(value))
        return value

    def _forget(self, *kept: object) -> None:
        self._remember(*kept, self._tokens, self._box._context.store._complete)

    def _call(self, method: str, *arguments: object, **keywords: object) -> object:
        call = Call(method, arguments, tuple(keywords.items()), self._actor.now_ms)
        if arguments[0].startswith(_STAMPS):
            assert method == "exists", f"{call}: the checker takes every stamp to exist"
            return True
        if arguments[0].startswith(_UNUSED):
            disk = MemoryDisk(_NOTHING)
            result = perform(disk, call)
            assert disk.inodes == _NOTHING, f"{call}: the checker takes nobody to write there"
            return result.deliver(call)
        if self._calls == len(self._results):
            self._arrive(self._past, call)
            result, self._disk = self._disk.after(call)
            self._results += (result,)
        result = self._results[self._calls]
        self._calls += 1
        self._remember(self._past, result)
        return result.deliver(call)

    def _remember(self, *past: object) -> None:
        pasts = self._actor.pasts
        self._past = pasts.setdefault(past, len(pasts) + 1)

    def _arrive(self, key: object, call: Call | None) -> None:
        testimony = Testimony(self._actor.name, tuple(self._answers), finished=call is None)
        fresh = Point(call, self._results, testimony, self._tokens)
        point = self._actor.points.setdefault(key, fresh)
        assert (point.call, point.testimony) == (call, testimony), "the actor has hidden state"
        if self._last:
            self._last.following[self._results[-1]] = point
        if point is not fresh:
            raise _Known
        self._last = point


def _gist(value: object) -> object:
    if isinstance(value, finding.Found):
        return value.task.path, value.data
    if isinstance(value, Task):
        return value.path, history_of(value), value.envelope.fields.get("rev"), value.repeated
    if isinstance(value, Location):
        return value.state, value.name
    assert value is None or isinstance(value, int), f"how is {value!r} to be compared?"
    return value


def _folding(name: str, function: Callable) -> Callable:
    def folded(*arguments: object, **keywords: object) -> object:
        if _Run.current:
            return _Run.current.fold(name, partial(function, *arguments, **keywords))
        return function(*arguments, **keywords)

    return folded


@contextmanager
def instrumented(attempts: int, *, fold: bool = True) -> Iterator[None]:
    """Actors run only within this."""
    with ExitStack() as stack:
        for module, name, value in (
            (commit, "ATTEMPTS", attempts),
            (audit, "record", lambda *_, **__: None),
            (posting, "new_id", lambda: _Run.current.new_id()),
            (clients, "is_running", lambda *_: _Run.current._actor.is_sure),
            (refused, "keep", lambda *_: ""),
            (commit, "parse_envelope", _parsed),
            (reading, "parse_envelope", _parsed),
            *((m, name, _folding(name, getattr(m, name))) for m, name in (_FOLDED if fold else ())),
        ):
            stack.enter_context(patch.object(module, name, value))
        yield
