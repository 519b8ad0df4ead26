"""Move files that are not valid envelopes into `quarantine/`, unchanged, and record why."""

from __future__ import annotations

from postbox.errors import Announced
from postbox.model.names import file_key
from postbox.model.text import one_line
from postbox.store.layout import BRIDGE, QUARANTINE, Store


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
        token = disk.new_token()
        why = f"{state}\n{one_line(problem, 300)}\n{token}\n"
        store.write_small_file(why, QUARANTINE, f".{name}.why")
        disk.rename(source, f"{directory}/{name}")
        store.sync(directory)
    except FileNotFoundError:
        return  # Another reader did it.
    except OSError as error:
        skipped = f"{one_line(source, 500)} is left out because {problem}"
        store.warn(f"{skipped}, and cannot be moved aside ({error.strerror})")
    else:
        store.warn(Announced(Quarantined(name, f"{directory}/{name}", state, problem, token)))


def contents(store: Store, task_id: str = "") -> list[Quarantined]:
    found = []
    for name in sorted(store.disk.names(store.path(QUARANTINE))):
        if not name.startswith(".") and task_id in name[:36]:
            why = store.read_small_file(QUARANTINE, f".{name}.why") or "ready\nit could not be read"
            state, problem, token, *_ = [one_line(line, 300) for line in f"{why}\n\n".split("\n")]
            path = store.path(QUARANTINE, name)
            found.append(Quarantined(name, path, state, problem, file_key(token or name)))
    return found
