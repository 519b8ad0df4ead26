"""Take one change through the steps that `landing/steps.py` decides on."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from postbox.config.find import first_line
from postbox.landing import commit_message, eligibility
from postbox.landing.protected import protected
from postbox.landing.speculation import QueueEntry, expected_tip
from postbox.landing.steps import Attempt, Step, next_step, still_possible
from postbox.model.change import change_of, landing_field
from postbox.repository.merge_queue import QueuePlace
from postbox.repository.repository import Commit, Merge
from postbox.runtime import files
from postbox.work.commands import CommandFailure, Outdated
from postbox.work.held_task import HeldTask
from postbox.work.workplaces.checker import Checker
from postbox.work.workplaces.project import Project

_FIRST_PAUSE_S, _MAX_PAUSE_S = 0.005, 0.1
# Another site's clock may be wrong, so its commit is looked for from this long before the send.
_CLOCK_ALLOWANCE_S = 30 * 24 * 3600


@dataclass(frozen=True)
class Proposal:
    """A change as one commit on top of `base`."""

    commit: Commit
    base: Commit
    message: str
    must_check: bool


@dataclass(frozen=True)
class Verdict:
    """The step that ended a landing. `commit` is the one that landed, or else the branch's tip."""

    step: Step
    commit: Commit
    paths: list[str] = field(default_factory=list)
    """Those that are in conflict, or that a blocked landing would change."""
    failure: CommandFailure | None = None
    refusal: str = ""


class Lander:
    """`record` stores fields of the task's change, and raises if the task is no longer held."""

    def __init__(
        self, held: HeldTask, project: Project, checker: Checker, record: Callable[..., None]
    ) -> None:
        self._held, self._checker, self._record = held, checker, record
        self._project, self._repository, self._branch = project, project.repository, project.branch
        self._recorded = change_of(held.claim.task).landing
        # Anyone may write to a mailbox, so what a task says of its commits is no proof. These two
        # files in the repository name the commit that went to review, and the one being landed.
        self._reviewed_path = f"{project.shared_directory}/reviewed/{held.id}"
        self._landing_path = f"{project.shared_directory}/landing/{held.id}"
        self._pause_s = _FIRST_PAUSE_S
        self._place: QueuePlace | None = None
        self._ahead: list[QueueEntry] = []
        self._merges: dict[str, Merge] = {}
        self._failures: dict[str, CommandFailure | None] = {}
        self._candidates: dict[tuple[str, str], Commit] = {}
        self.tip = Commit("", "")
        self.landed: Commit | None = None

    def read_tip(self) -> Commit:
        """Each new tip is searched for the task's commit, which sets `landed`."""
        self.tip = self._branch.tip()
        self.landed = self._find_landed()
        if not self.landed:
            self._set_recorded(still_possible(self._recorded, self.tip.id))
        return self.tip

    def keep_place(self) -> None:
        if place := self._place:
            place.touch()

    def complete_earlier(self) -> Verdict | None:
        """Go on with a landing that an earlier worker recorded, and may itself still complete.

        Any other end for the task could be overtaken by that worker.
        """
        noted, _, parent = first_line(self._landing_path).partition(" ")
        is_open = noted in self._recorded and parent == self.tip.id and not self.landed
        if is_open and (commit := self._repository.resolve(noted)):
            if verdict := self._move_branch(commit):
                return verdict
        return Verdict(Step.LANDED, self.landed) if self.landed else None

    def source_of(self, commit: Commit) -> Commit | None:
        """The proposed commit that this one was made from. None if an earlier worker made it."""
        built = list(self._candidates.values())
        return built[0] if commit in built else None

    def note_review(self, commit: Commit) -> None:
        files.replace(self._reviewed_path, commit.id.encode(), sync=self._project.is_durable)

    def reviewed(self, commit_id: str) -> Commit | None:
        """None unless a worker of this repository sent that commit to review, for this task."""
        is_noted = commit_id and first_line(self._reviewed_path) == commit_id
        return self._repository.resolve(commit_id) if is_noted else None

    def forget(self) -> None:
        files.remove(self._landing_path)
        files.remove(self._reviewed_path)

    def settle(self, proposal: Proposal, *, lands: bool) -> Verdict:
        """Without `lands`, the change is only checked on the tip, outside the merge queue."""
        self._merges, self._ahead = {}, []
        self._candidates = {(proposal.commit.tree, proposal.base.id): proposal.commit}
        self._place = QueuePlace(f"{self._project.shared_directory}/queue") if lands else None
        try:
            while not (verdict := self._take_step(proposal, lands)):
                self._held.raise_if_interrupted()
            return verdict
        finally:
            if self._place:
                self._place.leave()
            self._place = None

    def _take_step(self, proposal: Proposal, lands: bool) -> Verdict | None:
        onto = self._expected_tip()
        if self.landed:
            return Verdict(Step.LANDED, self.landed)
        attempt = self._attempt(proposal, onto) if onto else None
        step = next_step(attempt, self.tip.tree, is_first=not self._ahead, lands=lands)
        if step is Step.WAIT or not attempt:
            time.sleep(self._pause_s)
            self._pause_s = min(2 * self._pause_s, _MAX_PAUSE_S)
            return None
        if step is Step.CHECK:
            self._check(proposal, attempt)
            return None
        if step is Step.MOVE_BRANCH:
            return self._move_branch(self._candidate(proposal, attempt.tree))
        if lands and self.tip != self.read_tip():  # Someone may have committed meanwhile.
            return None
        conflicts = self._merges[attempt.onto].conflicts
        return Verdict(step, self.tip, conflicts, self._failures.get(attempt.tree))

    def _expected_tip(self) -> str | None:
        # A change leaves the queue after it has landed, so the queue is read before the tip.
        if self._place and (ahead := self._place.ahead()) != self._ahead:
            self._ahead, self._pause_s = ahead, _FIRST_PAUSE_S
            self.read_tip()
        return expected_tip(self.tip.tree, self._ahead)

    def _attempt(self, proposal: Proposal, onto: str) -> Attempt:
        if onto not in self._merges:
            self._merges[onto] = self._merge(proposal, onto)
        tree, conflicts = self._merges[onto]
        has_passed = not self._failures[tree] if tree in self._failures else None
        attempt = Attempt(onto, tree, bool(conflicts), has_passed if proposal.must_check else True)
        if self._place:
            self._place.publish(QueueEntry(onto, attempt.tree_for_next))
        return attempt

    def _merge(self, proposal: Proposal, onto: str) -> Merge:
        """A rename on the branch can carry an edit into a protected file. That is a conflict."""
        repository, base = self._repository, proposal.base
        merged = repository.merge(proposal.commit, base, onto)
        if merged.conflicts or onto == base.tree or not self._branch.name:
            return merged
        touched = protected(repository.changed_paths(onto, merged.tree), repository.hook_paths())
        own = repository.changed_paths(base.tree, proposal.commit.tree) if touched else []
        return Merge(merged.tree, [path for path in touched if path not in own])

    def _check(self, proposal: Proposal, attempt: Attempt) -> None:
        def is_outdated() -> bool:
            return bool(self.landed) or self._expected_tip() not in (None, attempt.onto)

        with suppress(Outdated):
            candidate = self._candidate(proposal, attempt.tree)
            self._failures[attempt.tree] = self._checker.check(candidate, is_outdated)

    def _candidate(self, proposal: Proposal, tree: str) -> Commit:
        if (key := (tree, self.tip.id)) not in self._candidates:
            self._candidates[key] = self._repository.commit(tree, self.tip, proposal.message)
        return self._candidates[key]

    def _move_branch(self, commit: Commit) -> Verdict | None:
        old, earlier = self.tip, self._recorded
        files.replace(self._landing_path, f"{commit.id} {old.id}".encode())
        # This fails if the task was taken away. Once it is written, nobody can take it away.
        self._set_recorded({**earlier, commit.id: old.id}, always=True)
        refusal = self._branch.move(old, commit, lambda: self._checker.folder_with(commit))
        if not refusal:
            self.landed = commit
            return Verdict(Step.LANDED, commit)
        if self.read_tip() != old or self.landed:
            return None
        self._set_recorded(earlier)
        paths = self._repository.changed_paths(old.tree, commit.tree)
        return Verdict(Step.BLOCKED, old, paths, refusal=refusal)

    def _set_recorded(self, recorded: dict[str, str], *, always: bool = False) -> None:
        if always or recorded != self._recorded:
            self._record(landing=landing_field(recorded), waiting=None)
            self._recorded = recorded

    def _find_landed(self) -> Commit | None:
        """A commit counts if it was recorded. Only for a task from elsewhere will a trailer do."""
        task, recorded = self._held.claim.task, self._recorded
        trusts_trailer = bool(self._branch.name) and eligibility.is_known_elsewhere(task)
        if not (recorded or trusts_trailer):
            return None
        limits = [f"^{parent}" for parent in recorded.values()]
        if trusts_trailer:
            limits = [f"--since=@{task.created_ms // 1000 - _CLOCK_ALLOWANCE_S}"]
        asked = ("rev-list", "--ignore-missing", "-F", f"--grep={commit_message.trailer(task.id)}")
        outdated = eligibility.landed_for_older_text(task)
        for found in self._repository.git(*asked, self.tip.id, *limits, "--").text.split():
            commit = self._repository.require(found)
            if found in recorded or (trusts_trailer and found not in outdated):
                if commit_message.is_of_task(self._repository.message_of(commit), task.id):
                    return commit
        return None
