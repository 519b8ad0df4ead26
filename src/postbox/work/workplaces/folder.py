"""Work in the worker's own folder, with a check afterwards if the worker has one."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from postbox.config.git import Checkout
from postbox.errors import LeaseNotOwned
from postbox.model.run import CHECK
from postbox.repository.worktrees import take_slot
from postbox.work import commands, lease
from postbox.work.commands import CommandFailure
from postbox.work.endings import DENIED
from postbox.work.held_task import CannotRun, HeldTask
from postbox.work.lease import JobEnd

# The value of `needs_person` once the last attempt has failed the check.
_CHECK_FAILED = "check-failed"


class Workplace:
    def __init__(self, held: HeldTask) -> None:
        self._held, self.folder = held, held.box.config.cwd
        self._files_before_run: object = None

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Raises CannotRun."""
        held = self._held
        if not os.path.isdir(self.folder):
            raise CannotRun(f"its folder {self.folder} is gone", "Make it again")
        if not held.options.verifies:
            yield
            return
        number, lock = take_slot()
        held.variables |= {"POSTBOX_SLOT": str(number), "POSTBOX_CHECKOUT": self.folder}
        try:
            yield
        finally:
            lock.release()

    def finish_earlier_work(self) -> JobEnd | None:
        """Go on with what an earlier job left, if that needs no run. Otherwise return None."""
        return None

    def prepare(self) -> str:
        """Get the folder ready for a run. Returns what the agent must be told about it."""
        self._require_check()
        self._remember_files()
        return ""

    @property
    def excuses_denials(self) -> bool:
        """Whether `deliver` can tell if a run that was denied a tool has done its work anyway."""
        options = self._held.options
        return bool(options.check) and options.concurrency == 1 and Checkout(self.folder).exists()

    def deliver(self, outcome: str, files: list[str], denial: str) -> JobEnd:
        """Follow up a finished run. After a StorageError it is called again."""
        held = self._held
        if denial and self._fingerprint() == self._files_before_run:
            return held.hand_to_person(denial, DENIED)
        if held.options.check:
            try:
                failure = commands.run(held, CHECK, held.options.check, self.folder)
            except LeaseNotOwned:
                failure = None  # The report is refused too, which keeps its text.
            if failure and failure.could_not_start:
                raise CannotRun(failure.summary, "Correct --check")
            if failure:
                return self._send_back(failure, denial)
        held.box.context.counts_uncommitted = True
        outcome = with_denial(outcome, denial)
        held.box.report(held.id, outcome, session=held.claim.session, attach=files)
        return lease.REPORTED, ""

    def _fingerprint(self) -> object:
        """A value that changes when the agent changes a file."""
        return Checkout(self.folder).fingerprint()

    def _remember_files(self) -> None:
        if self._held.options.client and self.excuses_denials:
            self._files_before_run = self._fingerprint()

    def _require_check(self) -> None:
        check = self._held.options.check
        if check and (program := commands.missing_program(check, self.folder)):
            cause = f'the check cannot be started: there is no command "{program}" in its folder'
            raise CannotRun(cause, "Commit it, have --setup make it, or correct --check")

    def _send_back(self, failure: CommandFailure, denial: str) -> JobEnd:
        box, claim = self._held.box, self._held.claim
        if denial:  # It may be why the work is not right, and another run would meet it too.
            return lease.hand_to_person(
                box, claim, denial, f"{denial}\nAnd {failure.report}", DENIED
            )
        return lease.send_back(box, claim, failure.summary, failure.report, _CHECK_FAILED)


def with_denial(outcome: str, denial: str) -> str:
    return "\n\n".join(filter(None, (outcome, denial and f"Note: {denial}.")))
