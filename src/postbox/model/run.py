"""The record of one run: one start of a worker's command or client, for one task."""

from __future__ import annotations

from postbox.model.text import is_one_line
from postbox.model.times import HOUR, LAST_MS, MINUTE, span

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The four ways in which a run ends by itself. `work/endings.py` decides between them.
FINISHED, FAILED, CANNOT_RUN, NEEDS_PERSON = "finished", "failed", "cannot-run", "needs-person"
# The run was ended from outside: its worker stopped or died, or its task was taken away.
INTERRUPTED = "interrupted"
# The purposes of the commands that a worker runs around its agent.
SET_UP, CHECK, HOOK = "set-up", "check", "commit hook"
_MAX_SESSION_LENGTH, _MAX_USD = 200, 1e9


class Run:
    """Others can write to a mailbox, so each field is checked as it is read. SPEC.md lists them."""

    __slots__ = ("fields", "name", "task_id")

    def __init__(self, task_id: str, name: str, fields: dict[str, Any]) -> None:
        self.task_id = task_id
        self.name = name
        """`<number>.<token>`, which begins the names of the run's files."""
        self.fields = fields

    @property
    def number(self) -> int:
        return int(self.name.partition(".")[0])

    @property
    def token(self) -> str:
        return self.name.partition(".")[2]

    def text(self, key: str) -> str:
        value = self.fields.get(key)
        return value if isinstance(value, str) and is_one_line(value) else ""

    def count(self, key: str) -> int:
        value = self.fields.get(key)
        return value if type(value) is int and 0 <= value < LAST_MS else 0

    @property
    def purpose(self) -> str:
        """Empty for a run of the agent. Otherwise `set-up`, `check` or `commit hook`."""
        return self.text("purpose")

    @property
    def is_of_tip(self) -> bool:
        """Whether it ran on the branch's untouched tip, to find out if the branch is broken."""
        return self.fields.get("of_tip") is True

    @property
    def cost_usd(self) -> float | None:
        """None if the client reported no cost."""
        return as_usd(self.fields.get("cost_usd"))

    @property
    def session(self) -> str:
        """The client's session id. It goes on a command line, so it must not look like a flag."""
        session = self.text("session")
        return session if session[:1].isalnum() and len(session) <= _MAX_SESSION_LENGTH else ""

    def duration_ms(self, now_ms: int) -> int:
        return max(0, (self.count("ended_ms") or now_ms) - (self.count("started_ms") or now_ms))


class RunTotals:
    """`cost_usd` is None if no run reported a cost."""

    __slots__ = ("cost_usd", "duration_ms", "runs")

    def __init__(self, runs: list[Run], now_ms: int) -> None:
        costs = [cost for run in runs if (cost := run.cost_usd) is not None]
        self.runs = len(runs)
        self.duration_ms = sum(run.duration_ms(now_ms) for run in runs)
        self.cost_usd = round(sum(costs), 9) if costs else None


def last_with_work(runs: list[Run]) -> Run | None:
    """A session in which the model never answered holds nothing that is worth resuming."""
    return next((run for run in reversed(runs) if run.count("turns")), None)


def last_check(runs: list[Run]) -> Run | None:
    """The latest check of the task's work, unless its agent has run since."""
    own = (run for run in reversed(runs) if run.purpose in ("", CHECK) and not run.is_of_tip)
    last = next(own, None)
    return last if last and last.purpose else None


def as_usd(value: object) -> float | None:
    """None for anything that cannot be an amount of money, such as NaN."""
    return float(value) if isinstance(value, (int, float)) and 0 <= value < _MAX_USD else None


def dollars(usd: float) -> str:
    if usd >= 0.01 or round(usd, 6) == 0:
        return f"${usd:.2f}"
    return f"${usd:.6f}".rstrip("0")


def time_spent(ms: int) -> str:
    return f"{ms // HOUR}h {ms % HOUR // MINUTE}m" if ms >= HOUR else span(ms)
