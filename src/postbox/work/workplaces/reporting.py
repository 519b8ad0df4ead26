"""Record a task's change, and end its job with the move and the words that a result calls for."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from postbox.errors import PostboxError
from postbox.landing.steps import MAX_CONFLICTS
from postbox.model.change import APPROVED, FINISHED, LANDED, UNCHANGED, WORKING, change_of
from postbox.model.names import short_id
from postbox.model.task import field_text
from postbox.model.text import count, one_line
from postbox.repository.repository import Commit
from postbox.tasks import changes
from postbox.work import lease
from postbox.work.held_task import HeldTask
from postbox.work.lease import JobEnd
from postbox.work.workplaces.folder import with_denial
from postbox.work.workplaces.project import Project

# Values of `needs_person`.
_CONFLICTS, UNLANDABLE = "conflicts", "unlandable"
_NO_WORKTREE = {"folder": None, "branch": None}


class ChangeReporter:
    """Every method raises LeaseNotOwned if the job has lost its task."""

    def __init__(self, held: HeldTask, project: Project) -> None:
        self._held, self._project, self._task = held, project, held.claim.task
        self.change = change_of(self._task)
        """As it was last recorded."""
        self.summary = self.change.text("summary")

    @property
    def needs_review(self) -> bool:
        return self._task.needs_review and self.change.stage != APPROVED

    def record(self, files: Sequence[str] = (), **fields: object) -> None:
        # All is said again, since a backup may have been unpacked over the task's file meanwhile.
        held, fields = self._held, {**self.change.fields, **fields}
        with held.box.guard:
            task = changes.record(held.box.context, held.id, held.claim.session, fields, files)
        self.change = change_of(task)

    def landed(self, commit: Commit, *, is_freed: bool) -> JobEnd:
        branch, summary = self._project.branch, self.summary
        said = f"Landed on {branch.title} as {commit.id}{summary and f' ({summary})'}"
        if not is_freed:
            said += self._kept()
        position = {"branch": branch.name, "commit": commit.id, LANDED: commit.id}
        fields = {"stage": LANDED, "commit": commit.id, "landing": None}
        return self._report(said, fields | (_NO_WORKTREE if is_freed else {}), position)

    def unchanged(self, *, is_freed: bool) -> JobEnd:
        fields = {"stage": UNCHANGED, "commit": None, **(_NO_WORKTREE if is_freed else {})}
        said = "It changed nothing" + ("" if is_freed or self.needs_review else self._kept())
        return self._report(said, fields, {}, review=self.needs_review)

    def passed(self, commit: Commit, own_branch: str, review: str) -> JobEnd:
        """For a change that is not to land now. `review` says why it needs one, if it does."""
        where = f"on the branch {own_branch} as {commit.id}"
        if self._project.branch.name and field_text(self._task, "home"):
            why = f"{review}, which another site's task cannot be here. Its change is {where}"
            return self._held.hand_to_person(why, UNLANDABLE)
        said = f"Its change is {where} ({self.summary})"
        fields = {"commit": commit.id, "branch": own_branch, "denial": None}
        if review:
            said += f". {review}: postbox show {short_id(self._task.id)} --diff"
            fields["outcome"] = self._outcome()  # It is needed again when the change has landed.
        position = {"branch": own_branch, "commit": commit.id}
        return self._report(said, fields, position, review=bool(review))

    def blocked(self, refusal: str, paths: list[str]) -> JobEnd:
        self._project.block(self._task.id, paths)
        self.record(waiting=refusal)
        return self._held.conclusion.give_back(lease.POSTPONED, f"its landing waits: {refusal}")

    def explain_wait(self, cause: str) -> None:
        """The worker's own status says why it pauses, but only while that worker runs."""
        if self.change.stage in (FINISHED, APPROVED):
            with suppress(PostboxError):
                self.record(waiting=one_line(cause, 700))

    def in_conflict(self, paths: str) -> JobEnd:
        held, conflicts = self._held, self.change.count("conflicts") + 1
        why = f"its change conflicts with {self._project.branch.title} in {paths}"
        if conflicts > MAX_CONFLICTS:
            self.record(conflicts=0)
            why += f", and has gone back for a conflict {count(MAX_CONFLICTS, 'time')} already"
            return held.hand_to_person(why, _CONFLICTS)
        self.record(stage=WORKING, conflicts=conflicts)
        held.box.release(held.id, why, session=held.claim.session)
        return lease.SENT_BACK, why

    def _report(
        self, said: str, fields: dict[str, Any], position: dict[str, str], *, review: bool = False
    ) -> JobEnd:
        held, outcome = self._held, f"{self._outcome()}\n\n{said}.".lstrip()
        self._project.unblock(held.id)
        fields = {**self.change.fields, "outcome": None, "waiting": None, **fields}
        fields |= {"repository": self._project.repository.common, "summary": self.summary}
        with held.box.guard:
            context, owner = held.box.context, held.claim.session
            changes.report(context, held.id, owner, outcome, fields, position, review=review)
        return lease.REPORTED, said[0].lower() + said[1:]

    def _kept(self) -> str:
        return f". Its worktree may hold other files, and is kept: {self.change.text('folder')}"

    def _outcome(self) -> str:
        return with_denial(self.change.outcome, self.change.text("denial"))
