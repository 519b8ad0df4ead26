"""The records of runs, and the ledgers that add them up. SPEC.md has the names of the files.

Each file is a series of JSON lines, and is only appended to. A crash can therefore spoil no more
than its last line, and a worker never has to wait for the disk to replace a file.
"""

from __future__ import annotations

from postbox.model.location import is_token
from postbox.model.names import file_key, is_id
from postbox.model.run import Run
from postbox.model.times import DAY
from postbox.runtime.packages import dump_json
from postbox.store.layout import DAILY_RUNS, OPEN_RUNS, RUNS, SPENDING, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_SUFFIX = ".jsonl"
_IN_LEDGERS = ("started_ms", "ended_ms", "cost_usd")


def begin(store: Store, task_id: str, fields: dict[str, Any]) -> Run:
    """Record a new run, and list it as open. Only a run of the agent takes the next number."""
    store.directory(RUNS, task_id)
    number = max((run.number for run in listed(store, task_id)), default=0)
    number += not fields.get("purpose")
    run = Run(task_id, f"{number}.{store.disk.new_token()}", {})
    update(store, run, fields)
    store.disk.create(f"{store.directory(OPEN_RUNS)}/{task_id}.{run.name}")
    return run


def update(store: Store, run: Run, fields: dict[str, Any]) -> None:
    run.fields.update(fields)
    _append(store, path_of(store, run, _SUFFIX), fields)


def close(store: Store, run: Run, fields: dict[str, Any]) -> None:
    """Several processes may close one run. A ledger counts only the last line for each run."""
    run.fields.update(fields)
    line = {"run": run.token, **{key: run.fields.get(key) for key in _IN_LEDGERS}}
    # The spending is written while the run is still open, so that a budget always counts it.
    if budget := run.text("budget"):
        _append(store, budget_path(store, budget), line, sync=store.durable)
    if not run.purpose:
        store.directory(DAILY_RUNS)
        _append(store, _day_path(store, run.count("ended_ms") // DAY, run.text("tenant")), line)
    try:
        update(store, run, fields)
    except FileNotFoundError:
        pass  # The task was deleted, with its runs.
    store.disk.unlink(store.path(OPEN_RUNS, f"{run.task_id}.{run.name}"))


def of_task(store: Store, task_id: str) -> list[Run]:
    """The oldest first."""
    found = (_read(store, run) for run in listed(store, task_id))
    return sorted(found, key=lambda run: (run.number, bool(run.purpose), run.count("started_ms")))


def open_runs(store: Store) -> list[Run]:
    """The runs that nobody has closed, of every tenant."""
    names = (name.partition(".") for name in store.disk.names(store.path(OPEN_RUNS)))
    runs = (Run(task, name, {}) for task, _, name in names if is_id(task) and _is_name(name))
    return [_read(store, run) for run in runs]


def is_open(store: Store, run: Run) -> bool:
    return store.disk.exists(store.path(OPEN_RUNS, f"{run.task_id}.{run.name}"))


def reread(store: Store, run: Run) -> Run:
    return _read(store, Run(run.task_id, run.name, {}))


def ended_since(store: Store, since_ms: int) -> dict[str, Run]:
    """This tenant's closed runs by token, with only their times and cost."""
    days = range(since_ms // DAY, store.clock.now_ms() // DAY + 1)
    return _ledger(store, [_day_path(store, day, store.tenant) for day in days], since_ms)


def paid_from(store: Store, budget: str) -> dict[str, Run]:
    """The closed runs of one budget by token, with only their times and cost."""
    return _ledger(store, [budget_path(store, budget)], 0)


def budget_path(store: Store, budget: str) -> str:
    return f"{store.directory(SPENDING)}/{file_key(budget)}{_SUFFIX}"


def path_of(store: Store, run: Run, suffix: str) -> str:
    return store.path(RUNS, run.task_id, run.name + suffix)


def file_names(store: Store, task_id: str) -> list[str]:
    try:
        store.disk.require_directory(store.path(RUNS, task_id))
    except (FileNotFoundError, NotADirectoryError):
        return []
    return store.disk.names(store.path(RUNS, task_id))


def listed(store: Store, task_id: str) -> list[Run]:
    """Their names only: no record is read."""
    names = (n.removesuffix(_SUFFIX) for n in file_names(store, task_id) if n.endswith(_SUFFIX))
    return [Run(task_id, name, {}) for name in names if _is_name(name)]


def _is_name(name: str) -> bool:
    number, _, token = name.partition(".")
    return number.isdecimal() and len(number) < 10 and is_token(token)


def _read(store: Store, run: Run) -> Run:
    for fields in _lines(store, path_of(store, run, _SUFFIX)):
        run.fields.update(fields)
    return run


def _day_path(store: Store, day: int, tenant: str) -> str:
    return store.path(DAILY_RUNS, f"{day}.{file_key(tenant)}{_SUFFIX}")


def _ledger(store: Store, paths: list[str], since_ms: int) -> dict[str, Run]:
    runs = (Run("", "", fields) for path in paths for fields in _lines(store, path))
    return {run.text("run"): run for run in runs if run.count("ended_ms") >= since_ms}


def _append(store: Store, path: str, fields: dict[str, Any], *, sync: bool = False) -> None:
    # The line break comes first, so that a line which a full disk cut short spoils no other.
    store.disk.append(path, b"\n" + dump_json(fields).encode(errors="replace"), sync=sync)


def _lines(store: Store, path: str) -> Iterator[dict[str, Any]]:
    try:
        for page in store.disk.pages(path):
            import json  # Only here, so that `status` need not load it where nothing has run.

            for line in filter(None, page.splitlines()):
                try:
                    fields = json.loads(line)
                except (ValueError, RecursionError):
                    continue
                if isinstance(fields, dict):
                    yield fields
    except FileNotFoundError:
        return
