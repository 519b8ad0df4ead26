"""A lock: a named lease. A role and a reservation of paths are both locks."""

from __future__ import annotations

from postbox.model.names import display
from postbox.model.text import one_line
from postbox.model.times import clock_time, lease_ms

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.model.times import Duration

DEFAULT_LOCK = "orchestrator"
# The expiry of a lock that lasts until it is released. Its address holds it, and no one session.
FOREVER_MS = 9_999_999_999_999
_FOLDERS = ["/", "**", "/"]


class Lock:
    """`holder` is a session, and `paths` are the absolute globs that it reserves, if any."""

    __slots__ = (
        "_message_address",
        "_path",
        "_ttl_ms",
        "address",
        "expires_ms",
        "holder",
        "name",
        "paths",
    )

    def __init__(self, name: str, holder: str, address: str, expires_ms: int) -> None:
        self.name = name
        self.holder = holder
        self.address = address
        self.expires_ms = expires_ms
        self.paths: list[str] = []
        self._path = ""
        self._message_address = address  # the address that messages to this role are delivered to
        self._ttl_ms = 0  # the lease length if the holder chose one; hooks then do not renew it

    def __repr__(self) -> str:
        return f"<Lock {self.name!r} held by {self.holder}>"

    def _who(self) -> str:
        address = display(self.address)
        if address == self.holder or self.expires_ms == FOREVER_MS:
            return address
        return f"{address} (session {one_line(self.holder)})"

    def _until(self, now_ms: int) -> str:
        if self.expires_ms == FOREVER_MS:
            return "it is released"
        return clock_time(self.expires_ms, now_ms)


def ttl_of(ttl: Duration | None) -> int | None:
    """A lock's length in milliseconds, which may be `forever`."""
    if isinstance(ttl, str) and ttl.strip().lower() == "forever":
        return FOREVER_MS
    return None if ttl is None else lease_ms(ttl)


def globs_overlap(first: str, second: str) -> bool:
    """Whether some path matches both. `**` crosses `/`, and `/**/` may be one `/`."""
    a, b = _symbols(first), _symbols(second)
    seen, waiting = {(0, 0)}, [(0, 0)]
    while waiting:
        i, j = waiting.pop()
        x, y = a[i], b[j]
        if x == y == "":
            return True
        steps = [(i + 1, j)] * x.startswith("*") + [(i, j + 1)] * y.startswith("*")
        steps += [(i + 2, j)] * (a[i : i + 3] == _FOLDERS)
        steps += [(i, j + 2)] * (b[j : j + 3] == _FOLDERS)
        if x and y and _share_a_character(x, y):
            steps.append((i + (x[0] != "*"), j + (y[0] != "*")))
        waiting += set(steps) - seen
        seen.update(steps)
    return False


def _symbols(glob: str) -> list[str]:
    symbols: list[str] = []
    for char in glob:
        if char == "*" and symbols and symbols[-1][0] == "*":
            symbols[-1] = "**"
        else:
            symbols.append(char)
    return [*symbols, ""]


def _share_a_character(x: str, y: str) -> bool:
    if "**" in (x, y) or x == y:
        return True
    return (x in "*?" and y != "/") or (y in "*?" and x != "/")
