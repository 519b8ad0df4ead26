"""The processes that use the mailbox while the storm lasts."""

from __future__ import annotations

import mmap
import random
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from races.storm.ledger import Ledger

from postbox import (
    ConfigError,
    LeaseNotOwned,
    Mailbox,
    NoSuchTask,
    PostboxError,
    StorageError,
    Task,
    TaskChanged,
    WrongState,
)
from postbox.store.clock import Clock

LEASE_S = 0.25
SENDERS, WORKERS = 2, 4
# The crew's own tasks, and those that the landers take.
WEB, CODE = "web", "code"
KEYED = ".keys/*/*.md"  # A task that has its key, and is not yet in ready/.
EDIT = "\nedited by "
# The numbers on the board. From NEXT_TASK on, there is one for each sender.
CLOCK_OFFSET_MS, OVER, BACKUPS, MOVES, NEXT_TASK = range(5)
_LONGEST_QUEUE = 400
_PAUSE_S = 0.01
# ConfigError says that the mailbox is no longer where it was.
_STUMBLES = (StorageError, ConfigError, LeaseNotOwned, NoSuchTask)


class Scene:
    """What all the processes share. `disk` is a file system of its own, and `outside` another."""

    def __init__(self, disk: Path, outside: Path, seed: int) -> None:
        self.disk, self.outside, self.seed = disk, outside, seed
        (path := outside / "board").write_bytes(bytes(8 * (NEXT_TASK + SENDERS)))
        with path.open("r+b") as file:
            self.board = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
            """Numbers in a file. It takes no lock, which a killed process would keep."""

    @property
    def mailbox(self) -> Path:
        return self.place(self.board[MOVES])

    def place(self, moves: int) -> Path:
        return self.disk / f"mailbox{moves}"

    def old_places(self) -> list[Path]:
        """The mailboxes that were made where this one had been, by those not yet told of a move."""
        return [place for place in map(self.place, range(self.board[MOVES])) if place.exists()]

    def ledgers(self, copy: Path | None = None) -> Path:
        return self.outside / "ledgers" / (copy.name if copy else "original")

    def ledger(self, name: str, copy: Path | None = None) -> Ledger:
        return Ledger(self.ledgers(copy), name, lambda: self.board[BACKUPS])


def body_of(number: int) -> str:
    return f"Task {number}\n\n{'work ' * (number % 200)}end"


def unfinished(mailbox: Path, *, with_code: bool) -> list[Path]:
    """Only the original mailbox has landers, so in any other their tasks stay as they are."""
    found = []
    for directory in ("ready", ".moving", "claimed", "review", "dead"):
        for path in mailbox.glob(f"{directory}/*"):
            with suppress(FileNotFoundError):
                if not with_code and f"\ntarget: {CODE}\n" in path.read_text():
                    continue
            found.append(path)
    return found


class SteppedClock(Clock):
    def __init__(self, board: memoryview) -> None:
        self._board = board

    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000 + self._board[CLOCK_OFFSET_MS]


class Hand:
    """One life of one process. Its name is its session."""

    def __init__(self, name: str, scene: Scene, copy: Path | None = None) -> None:
        self._name, self._scene, self._board = name, scene, scene.board
        self._random = random.Random(f"{scene.seed} {name}")
        self._ledger = scene.ledger(name, copy)
        self._elsewhere: Path | None = None
        self._boxes: dict[Path, Mailbox] = {}

    @property
    def _mailbox(self) -> Path:
        return self._elsewhere or self._scene.mailbox

    @property
    def _box(self) -> Mailbox:
        if (mailbox := self._mailbox) not in self._boxes:
            self._boxes[mailbox] = Mailbox(
                mailbox,
                identities=[WEB],
                lease_ttl=LEASE_S,
                max_attempts=1000,
                on_warning=lambda text: self._ledger.note("warning", text=text),
                _clock=SteppedClock(self._board),
            )
        return self._boxes[mailbox]

    def send(self, sender: int, tasks: int) -> None:
        """A successor begins with the task that was not yet written down as sent."""
        while (number := self._board[NEXT_TASK + sender] * SENDERS + sender) < tasks:
            if self._random.random() < 0.05:
                while len(self._listed("ready")) > _LONGEST_QUEUE:
                    time.sleep(_PAUSE_S)
            try:
                self._send(number)
                if self._random.random() < 0.1:
                    # Race the other sender for the key that it is about to use.
                    other = (sender + 1) % SENDERS
                    contested = self._board[NEXT_TASK + other] * SENDERS + other
                    if contested < tasks and _is_keyed(contested):
                        self._send(contested)
            except _STUMBLES as error:
                self._stumble(error)
            else:
                self._board[NEXT_TASK + sender] += 1

    def work(self) -> None:
        for turn in count():
            if self._board[OVER]:
                return
            self._take_turn(turn)

    def work_off(self, mailbox: Path) -> None:
        """Finish what is in a copy, or in a mailbox that was made at an old place."""
        self._elsewhere = mailbox
        for turn in count():
            if not self._take_turn(turn):
                if not unfinished(mailbox, with_code=False):
                    return
                self._look()

    def edit(self) -> None:
        """Add a line to one of the newest tasks, as the workers come to claim it."""
        for turn in count():
            if self._board[OVER]:
                return
            time.sleep(_PAUSE_S)
            if waiting := self._listed("ready")[-8:]:
                self._edit(self._random.choice(waiting).stem, f"{self._name} edit {turn}.")

    def sweep(self) -> None:
        while not self._board[OVER]:
            if self._random.random() < 0.05:
                self._look()
            try:
                for task in self._box.sweep():
                    self._moved(task)
            except _STUMBLES as error:
                self._stumble(error)
            time.sleep(_PAUSE_S)

    def _send(self, number: int) -> None:
        key = f"key-{number}" if _is_keyed(number) else None
        is_code = number % 500 in (1, 250)  # The first of the two is also reviewed.
        task = self._box.send(
            CODE if is_code else WEB,
            body_of(number),
            key=key,
            review=number % 10 == 1,
            session=self._name,
            force=is_code,
        )
        self._ledger.note("sent", id=task.id, number=number)

    def _take_turn(self, turn: int) -> bool:
        """Whether there was a task to claim."""
        try:
            self._judge(f"{self._name} verdict {turn}")
            if claim := self._box.claim_next(session=self._name):
                self._moved(claim.task)
                self._finish(claim.task_id, f"{self._name} turn {turn}")
                return True
            time.sleep(_PAUSE_S)
        except _STUMBLES as error:
            self._stumble(error)
        return False

    def _finish(self, task_id: str, text: str) -> None:
        box, session, dice = self._box, self._name, self._random.random()
        if dice < 0.1:
            box.renew(task_id, session=session)
        try:
            if dice > 0.97:
                self._moved(box.release(task_id, text, session=session))
            elif dice > 0.94:
                self._moved(box.fail(task_id, text, session=session, retry=True))
            else:
                box.report(task_id, text, session=session)
                self._ledger.note("reported", id=task_id, text=text)
        except _STUMBLES:
            self._ledger.note("refused", id=task_id, text=text, is_report=dice <= 0.94)
            raise

    def _judge(self, text: str) -> None:
        """Every worker goes for the oldest report, so their verdicts race."""
        for path in self._listed("review")[:1]:
            verdict = self._box.reject if self._random.random() < 0.3 else self._box.accept
            try:
                self._moved(verdict(path.stem, text, session=self._name))
            except WrongState:
                self._ledger.note("refused", id=path.stem, text=text)

    def _edit(self, task_id: str, text: str) -> None:
        try:
            task = self._box.show(task_id)
            body = f"{task.body}{EDIT}{text}"
            self._moved(self._box.edit(task_id, body, revision=task.revision, session=self._name))
        except (*_STUMBLES, WrongState, TaskChanged):
            self._ledger.note("refused", id=task_id, text=text)

    def _look(self) -> None:
        """A listing keeps the caches in use, and sets aside what an unpacked backup doubled."""
        try:
            self._box.status()
        except _STUMBLES as error:
            self._stumble(error)

    def _listed(self, state: str) -> list[Path]:
        try:
            return sorted((self._mailbox / state).iterdir())
        except FileNotFoundError:
            return []

    def _moved(self, task: Task) -> None:
        moved = {"index": len(task.history) - 1, "record": task.history[-1]}
        self._ledger.note("moved", id=task.id, edits=edits_in(task.body), **moved)

    def _stumble(self, error: PostboxError) -> None:
        self._ledger.note("error", reason="disk-full" if "no room" in error.cause else error.reason)
        time.sleep(_PAUSE_S)


def edits_in(body: str) -> list[str]:
    return [part.partition("\n")[0] for part in body.split(EDIT)[1:]]


def _is_keyed(number: int) -> bool:
    return number % 3 == 0
