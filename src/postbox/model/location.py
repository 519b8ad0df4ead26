"""Where a task's file is. The directory is its state, and a claim's file name holds its lease."""

from __future__ import annotations

from postbox.model.names import ID_LENGTH, is_id

READY, CLAIMED, REVIEW, DONE, DEAD = STATES = ("ready", "claimed", "review", "done", "dead")
REPORTED = (REVIEW, DONE)
TODO, DOING = "todo", "doing"
LANES = (TODO, DOING, REVIEW, DONE)
# Messages stay in this directory permanently. They are read like tasks that never move.
MESSAGES = "messages"


class Location:
    __slots__ = ("expires_ms", "session", "state", "task_id")

    def __init__(self, state: str, task_id: str, session: str = "", expires_ms: int = 0) -> None:
        self.state = state
        self.task_id = task_id
        self.session = session
        self.expires_ms = expires_ms

    @property
    def name(self) -> str:
        if self.state == CLAIMED:
            return f"{self.task_id}.{self.session}.{self.expires_ms}.md"
        return f"{self.task_id}.md"


class PendingMove:
    """A move in progress. The file's name alone records its source and destination."""

    __slots__ = ("deadline_ms", "destination", "source", "token")

    def __init__(
        self, source: Location, destination: Location, deadline_ms: int, token: str
    ) -> None:
        self.source = source
        self.destination = destination
        self.deadline_ms = deadline_ms
        self.token = token

    @property
    def name(self) -> str:
        source, destination = self.source, self.destination
        states = f"{source.state}.{destination.state}"
        name = f"{source.task_id}.{self.deadline_ms}.{self.token}.{states}"
        claim = source if source.state == CLAIMED else destination
        return f"{name}.{claim.expires_ms}.{claim.session}" if claim.state == CLAIMED else name


def state_in_words(state: str) -> str:
    return "in review" if state == REVIEW else state


def location_named(state: str, name: str) -> Location | None:
    """Parse a file name in that state's directory. Returns None if it is not a task's name."""
    task_id, rest = name[:ID_LENGTH], name[ID_LENGTH:]
    if not is_id(task_id):
        return None
    if state != CLAIMED:
        return Location(state, task_id) if rest == ".md" else None
    session, _, expiry = rest[1:-3].rpartition(".")
    if rest[:1] == "." and rest.endswith(".md") and session and _is_time(expiry):
        return Location(state, task_id, session, int(expiry))
    return None


def pending_move_named(name: str) -> PendingMove | None:
    parts = name.split(".", 6)
    if len(parts) == 5 and CLAIMED not in parts:
        parts += ["0", ""]
    if len(parts) != 7:
        return None
    task_id, deadline, token, source, destination, expiry, session = parts
    if not (is_id(task_id) and is_token(token) and _is_time(deadline) and _is_time(expiry)):
        return None
    if source not in STATES or destination not in STATES:
        return None
    if bool(session) != (CLAIMED in (source, destination)):
        return None
    claim = Location(CLAIMED, task_id, session, int(expiry))
    start, end = (claim if s == CLAIMED else Location(s, task_id) for s in (source, destination))
    return PendingMove(start, end, int(deadline), token)


def is_token(text: str) -> bool:
    return len(text) == 17 and text[0] == "r" and not text[1:].strip("0123456789abcdef")


def _is_time(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 15 and str(int(text)) == text
