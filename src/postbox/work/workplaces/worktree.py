"""Work in a worktree of the task's own, and then commit, check and land what is in it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from postbox.landing import commit_message
from postbox.landing.protected import protected
from postbox.landing.steps import MAX_CONFLICTS, Step
from postbox.model.change import APPROVED, FINISHED, LANDED, UNCHANGED, WORKING, change_of
from postbox.model.names import short_id
from postbox.model.task import field_text
from postbox.model.text import count
from postbox.repository.repository import Commit
from postbox.repository.snapshot import Snapshot
from postbox.repository.task_worktree import TaskWorktree
from postbox.tasks import changes
from postbox.work import lease
from postbox.work.commands import HOOK, CommandFailure
from postbox.work.endings import DENIED
from postbox.work.held_task import HeldTask
from postbox.work.lease import JobEnd
from postbox.work.workplaces.assignment import WorktreeAssignment, named
from postbox.work.workplaces.checker import Checker
from postbox.work.workplaces.folder import CONFLICTS, UNLANDABLE, Workplace
from postbox.work.workplaces.lander import Lander, Proposal, Verdict
from postbox.work.workplaces.project import Project


class WorktreeWorkplace(Workplace):
    def __init__(self, held: HeldTask, project: Project) -> None:
        super().__init__(held)
        self._project, self._repository = project, project.repository
        self._task, self._change = held.claim.task, change_of(held.claim.task)
        self._assignment = WorktreeAssignment(held, project, self._change)
        self._checker = Checker(held, project)
        self._lander = Lander(held, project, self._checker, self._record)
        self._tree_before_run, self._summary = "", self._change.text("summary")
        self._proposal: Proposal | None = None

    @contextmanager
    def opened(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(super().opened())
            stack.callback(self._assignment.close)
            stack.callback(self._checker.close)
            stack.enter_context(self._held.kept_in_background(self._lander.keep_place))
            self._lander.read_tip()
            yield

    @property
    def excuses_denials(self) -> bool:
        return bool(self._held.options.check)

    def finish_earlier_work(self) -> JobEnd | None:
        change, repository = self._change, self._repository
        if verdict := self._lander.complete_earlier():
            is_landed = verdict.step is Step.LANDED
            return self._report_landed(verdict.commit) if is_landed else self._wait(verdict)
        if change.stage == APPROVED and (commit := repository.resolve(change.commit)):
            base, message = repository.require(f"{commit.id}^"), repository.message_of(commit)
            proposal = Proposal(commit, base, message, bool(self._held.options.check))
            return self._settle(proposal, review="")
        if change.stage == FINISHED and self._assignment.has_files:
            taken = self._open_worktree().snapshot(self._lander.tip)
            if taken.paths or not change.fields.get("handed_back"):
                return self._propose(taken)
        return None

    def prepare(self) -> str:
        tip = self._lander.tip
        if self._project.is_broken:
            self._checker.require_sound(tip)
        worktree = self._open_worktree(stage=WORKING, outcome=None, denial=None, handed_back=None)
        told = self._assignment.catch_up(worktree, tip)
        if self._held.options.client and self.excuses_denials:
            self._tree_before_run = worktree.snapshot(tip).tree
        if (head := worktree.head()) and head.tree == tip.tree:  # The agent may have deleted it.
            self._require_check()
        return told

    def deliver(self, outcome: str, files: list[str], denial: str) -> JobEnd:
        held, worktree = self._held, self._assignment.worktree
        assert worktree
        if self._lander.landed and self._change.stage == FINISHED:
            return self._report_landed(self._lander.landed)
        if not worktree.is_intact:
            why = f"its worktree {worktree.path} was deleted or damaged during the run"
            return self._send_back(CommandFailure("", why, ""))
        if denial and worktree.snapshot(self._lander.tip).tree == self._tree_before_run:
            return lease.hand_to_person(held.box, held.claim, denial, denial, DENIED)
        if self._change.stage != FINISHED:
            # From here on, a job that follows a crash needs no new run.
            self._record(files, outcome=outcome, stage=FINISHED, denial=denial)
        tip = self._lander.read_tip()
        if self._has_moved_branch(worktree, tip):
            why = f"its agent committed to {self._project.branch.name} itself, with no check"
            worktree.keep(tip, self._repository.require(worktree.state.base))
            return lease.hand_to_person(held.box, held.claim, why, why, UNLANDABLE)
        return self._propose(worktree.snapshot(tip))

    def _open_worktree(self, **fields: object) -> TaskWorktree:
        worktree = self._assignment.open(self._lander.tip)
        self.folder = worktree.folder
        where = {"repository": self._repository.common, "folder": worktree.path}
        branches = {"branch": worktree.state.branch, "onto": self._project.branch.name}
        self._record((), **where, **branches, commit=None, **fields)
        return worktree

    def _has_moved_branch(self, worktree: TaskWorktree, tip: Commit) -> bool:
        if worktree.head_ref != self._project.branch.ref or tip.id == worktree.state.base:
            return False
        return worktree.head() == tip and "\nPostbox-Task: " not in self._repository.message_of(tip)

    def _propose(self, taken: Snapshot) -> JobEnd:
        """Make one commit of the worktree's files, unless they cannot land as they are."""
        repository, worktree, base = self._repository, self._assignment.worktree, taken.base
        assert worktree
        message = commit_message.compose(self._task.subject, self._change.outcome, self._task.id)
        commit = repository.commit(taken.tree, base, message) if taken.paths else base
        worktree.keep(commit, base)
        if flaw := _flaw_in(taken, worktree.edited_submodules()):
            return self._send_back(CommandFailure("", flaw, ""))
        if not taken.paths:
            return self._report_unchanged()
        if repository.has_commit_hooks(worktree.path):
            made = self._checker.run_hooks(commit, base, message)
            if isinstance(made, CommandFailure):
                return self._blame(made)
            message = commit_message.with_trailer_last(repository.message_of(made), self._task.id)
            commit = repository.commit(made.tree, base, message)
            if made.tree == taken.tree:
                worktree.keep(commit, base)
            else:
                self._assignment.replace_files(worktree, commit, base)
        self._summary = taken.summary
        must_check = bool(self._held.options.check) or taken.moves_submodule
        return self._settle(Proposal(commit, base, message, must_check), self._why_review(taken))

    def _why_review(self, taken: Snapshot) -> str:
        if self._project.branch.name:
            if paths := protected(taken.paths, self._repository.hook_paths()):
                return f"It changes {named(paths)}, so it must be reviewed"
        return "It waits for review" if self._task.needs_review else ""

    def _settle(self, proposal: Proposal, review: str) -> JobEnd:
        self._proposal = proposal
        verdict = self._lander.settle(
            proposal, lands=bool(self._project.branch.name and not review)
        )
        if verdict.step is Step.LANDED:
            self._project.mark_sound()
            return self._report_landed(verdict.commit)
        if verdict.step is Step.UNCHANGED:
            return self._report_unchanged()
        if verdict.step is Step.PASSED:
            return self._report_change(proposal.commit, review)
        if verdict.step is Step.CONFLICT:
            return self._return_conflict(verdict)
        return self._blame(verdict.failure) if verdict.failure else self._wait(verdict)

    def _wait(self, verdict: Verdict) -> JobEnd:
        held = self._held
        self._project.block(held.id)
        self._record(waiting=verdict.refusal)
        return held.conclusion.give_back(lease.POSTPONED, f"its landing waits: {verdict.refusal}")

    def _blame(self, failure: CommandFailure) -> JobEnd:
        if failure.purpose != HOOK:
            self._checker.require_sound(self._lander.tip)
        return self._send_back(failure)

    def _send_back(self, failure: CommandFailure) -> JobEnd:
        if denial := self._change.text("denial"):  # The denial may be why the work is not right.
            held, note = self._held, f"{denial}\nAnd {failure.report}"
            return lease.hand_to_person(held.box, held.claim, denial, note, DENIED)
        return super()._send_back(failure)

    def _return_conflict(self, verdict: Verdict) -> JobEnd:
        held, conflicts = self._held, self._change.count("conflicts") + 1
        why = (
            f"its change conflicts with {self._project.branch.title} in {named(verdict.conflicts)}"
        )
        if conflicts > MAX_CONFLICTS:
            self._record(conflicts=0)
            why += f", and has gone back for a conflict {count(MAX_CONFLICTS, 'time')} already"
            return lease.hand_to_person(held.box, held.claim, why, why, CONFLICTS)
        self._record(stage=WORKING, conflicts=conflicts)
        held.box.release(held.id, why, session=held.claim.session)
        return lease.SENT_BACK, why

    def _report_landed(self, commit: Commit) -> JobEnd:
        branch, summary = self._project.branch, self._summary
        said = f"Landed on {branch.title} as {commit.id}{summary and f' ({summary})'}"
        position = {"branch": branch.name, "commit": commit.id, LANDED: commit.id}
        branch.follow(commit)
        freed = self._free_worktree(commit)
        if not freed:
            said += f". Its worktree may hold more, and is kept: {self._change.text('folder')}"
        self._lander.forget()
        fields = {"stage": LANDED, "commit": commit.id, "landing": None, **freed}
        return self._report(said, fields, position, review=False)

    def _report_unchanged(self) -> JobEnd:
        held = self._held
        if denial := self._change.text("denial"):
            return lease.hand_to_person(held.box, held.claim, denial, denial, DENIED)
        review = self._task.needs_review and self._change.stage != APPROVED
        # After a rejection, the agent's session can go on only in the same folder.
        freed = {} if review else self._free_worktree(self._lander.tip, keep_ignored=True)
        fields = {"stage": UNCHANGED, "commit": None, **freed}
        return self._report("It changed nothing", fields, {}, review=review)

    def _report_change(self, commit: Commit, review: str) -> JobEnd:
        held, worktree = self._held, self._assignment.worktree
        assert worktree
        where = f"on the branch {worktree.state.branch} as {commit.id}"
        if self._project.branch.name and field_text(self._task, "home"):
            why = f"{review}, which another site's task cannot be here. Its change is {where}"
            return lease.hand_to_person(held.box, held.claim, why, why, UNLANDABLE)
        said = f"Its change is {where} ({self._summary})"
        if review:
            said += f". {review}: postbox show {short_id(held.id)} --diff"
        position = {"branch": worktree.state.branch, "commit": commit.id}
        fields = {"commit": commit.id, "branch": worktree.state.branch, "denial": None}
        if review:  # The outcome is needed again when it has landed.
            fields["outcome"] = self._outcome()
        return self._report(said, fields, position, review=bool(review))

    def _report(
        self, said: str, fields: dict[str, Any], position: dict[str, str], *, review: bool
    ) -> JobEnd:
        held, outcome = self._held, f"{self._outcome()}\n\n{said}.".lstrip()
        fields = {"outcome": None, "waiting": None, **fields}
        fields |= {"repository": self._repository.common, "summary": self._summary}
        with held.box.guard:
            context, owner = held.box.context, held.claim.session
            changes.report(context, held.id, owner, outcome, fields, position, review=review)
        return lease.REPORTED, said[0].lower() + said[1:]

    def _outcome(self) -> str:
        denial = self._change.text("denial")
        return "\n\n".join(filter(None, (self._change.outcome, denial and f"Note: {denial}.")))

    def _free_worktree(self, tip: Commit, *, keep_ignored: bool = False) -> dict[str, Any]:
        """Returns the fields of the change that no longer apply."""
        known = self._proposal.commit if self._proposal and self._lander.has_built(tip) else None
        is_gone = self._assignment.free(tip, known, keep_ignored=keep_ignored)
        return {"folder": None, "branch": None} if is_gone else {}

    def _record(self, files: Sequence[str] = (), **fields: object) -> None:
        held = self._held
        with held.box.guard:
            task = changes.record(held.box.context, held.id, held.claim.session, fields, files)
        self._change = change_of(task)


def _flaw_in(taken: Snapshot, edited_submodules: list[str]) -> str:
    if taken.with_markers:
        return f"conflict markers are left in {named(taken.with_markers)}. Remove them"
    if taken.nested_clones:
        cause = f"{named(taken.nested_clones)} is a git repository of its own, which cannot land"
        return f"{cause}. Delete it, or its .git"
    if edited_submodules:
        return f"edits in the submodule {named(edited_submodules)} cannot land. Undo them"
    return ""
