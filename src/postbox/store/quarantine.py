"""Move malformed or outdated files into `quarantine/`, unchanged, and record why."""

from __future__ import annotations

from postbox.errors import Announced
from postbox.model.names import file_key
from postbox.model.text import one_line
from postbox.store.layout import BRIDGE, QUARANTINE, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.model.location import Location

# One directory holds all outdated copies, so that a restored backup makes one notice.
OUTDATED = "outdated"


class Quarantined:
    __slots__ = ("name", "path", "problem", "state", "token")

    def __init__(self, name: str, path: str, state: str, problem: str, token: str) -> None:
        self.name = name
        self.token = token
        """Differs each time that a file is moved aside."""
        self.path = path
        self.state = state
        self.problem = problem

    def __str__(self) -> str:
        if self.state == OUTDATED:
            from shlex import quote

            path = one_line(self.path, 500)
            return (
                f"{path} has {self.problem}. The later ones hold; to clear it: rm -r {quote(path)}"
            )
        if self.state.startswith(BRIDGE):
            return f"{one_line(self.path, 500)} came over a link, but {self.problem}. Delete it"
        return (
            f"{one_line(self.path, 500)} was moved out of {self.state}/ because {self.problem}. "
            "Fix it and move it back, or delete it"
        )


def move_aside(store: Store, state: str, name: str, problem: str) -> None:
    disk, source = store.disk, store.path(state, name)
    try:
        directory = store.directory(QUARANTINE)
        if len(name.encode(errors="replace")) > 200 or disk.exists(f"{directory}/{name}"):
            name = f"{name[:40]}.{disk.new_token()}.md"
        file = _explain(store, name, state, problem)
        disk.rename(source, f"{directory}/{name}")
        store.sync(directory)
    except FileNotFoundError:
        return  # Another reader did it.
    except OSError as error:
        skipped = f"{one_line(source, 500)} is left out because {problem}"
        store.warn(f"{skipped}, and cannot be moved aside ({error.strerror})")
    else:
        store.warn(Announced(file))


def keep_outdated(store: Store, path: str, location: Location) -> None:
    """Set aside a second file of a task. Raises FileNotFoundError if it is gone."""
    disk = store.disk
    if not disk.exists(store.path(QUARANTINE, OUTDATED)):
        problem = "earlier copies of tasks, such as a restored backup leaves"
        store.warn(Announced(_explain(store, OUTDATED, OUTDATED, problem)))
    directory = store.directory(QUARANTINE, OUTDATED)
    disk.rename(path, f"{directory}/{location.task_id}.{location.state}.{disk.new_token()}.md")
    store.sync(directory)


def _explain(store: Store, name: str, state: str, problem: str) -> Quarantined:
    token = store.disk.new_token()
    why = f"{state}\n{one_line(problem, 300)}\n{token}\n"
    store.write_small_file(why, QUARANTINE, f".{name}.why")
    return Quarantined(name, store.path(QUARANTINE, name), state, problem, token)


def contents(store: Store, task_id: str = "") -> list[Quarantined]:
    found = []
    for name in sorted(store.disk.names(store.path(QUARANTINE))):
        if not name.startswith(".") and task_id in name[:36]:
            why = store.read_small_file(QUARANTINE, f".{name}.why") or "ready\nit could not be read"
            state, problem, token, *_ = [one_line(line, 300) for line in f"{why}\n\n".split("\n")]
            path = store.path(QUARANTINE, name)
            found.append(Quarantined(name, path, state, problem, file_key(token or name)))
    return found
