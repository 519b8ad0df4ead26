"""Work in a worktree of the task's own, and then commit, check and land what is in it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from postbox.errors import GitError
from postbox.landing import commit_message
from postbox.landing.protected import protected
from postbox.landing.steps import Step
from postbox.model.change import APPROVED, FINISHED, UNCHANGED, WORKING
from postbox.model.run import HOOK
from postbox.repository.repository import COMMIT_HOOKS, Commit
from postbox.repository.snapshot import Snapshot
from postbox.repository.task_worktree import TaskWorktree
from postbox.work.commands import CommandFailure
from postbox.work.endings import DENIED
from postbox.work.held_task import CannotRun, HeldTask
from postbox.work.lease import JobEnd
from postbox.work.workplaces.assignment import WorktreeAssignment, named
from postbox.work.workplaces.checker import Checker
from postbox.work.workplaces.folder import Workplace
from postbox.work.workplaces.lander import Lander, Proposal, Verdict
from postbox.work.workplaces.project import Project
from postbox.work.workplaces.reporting import UNLANDABLE, ChangeReporter


class WorktreeWorkplace(Workplace):
    def __init__(self, held: HeldTask, project: Project) -> None:
        super().__init__(held)
        self._project, self._repository, self._task = project, project.repository, held.claim.task
        self._reporter = ChangeReporter(held, project)
        self._assignment = WorktreeAssignment(held, project, self._reporter.change)
        self._checker = Checker(held, project)
        self._lander = Lander(held, project, self._checker, self._reporter.record)

    @contextmanager
    def opened(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(super().opened())
            stack.callback(self._assignment.close)
            stack.callback(self._checker.close)
            stack.enter_context(self._held.kept_in_background(self._lander.keep_place))
            try:
                self._lander.read_tip()
                yield
            except (CannotRun, GitError) as error:
                self._reporter.explain_wait(error.cause)
                raise

    @property
    def excuses_denials(self) -> bool:
        return bool(self._held.options.check)

    def finish_earlier_work(self) -> JobEnd | None:
        change, repository = self._reporter.change, self._repository
        if verdict := self._lander.complete_earlier():
            return self._follow(verdict)
        if change.stage == UNCHANGED:
            return self._report_unchanged()
        if change.stage == APPROVED and (commit := self._lander.reviewed(change.commit)):
            base, message = repository.require(f"{commit.id}^"), repository.message_of(commit)
            proposal = Proposal(commit, base, message, bool(self._held.options.check))
            return self._follow(self._lander.settle(proposal, lands=True))
        if change.stage == FINISHED and self._assignment.has_files:
            worktree = self._open_worktree()
            taken = worktree.snapshot(self._lander.tip)
            if taken.paths or not change.fields.get("handed_back"):
                return self._propose(worktree, taken)
        return None

    def prepare(self) -> str:
        tip = self._lander.tip
        if self._project.is_broken:
            self._checker.require_sound(tip)
        worktree = self._open_worktree(stage=WORKING, outcome=None, denial=None, handed_back=None)
        told = self._assignment.catch_up(worktree, tip)
        self._remember_files()
        if (head := worktree.head()) and head.tree == tip.tree:  # The agent may have deleted it.
            self._require_check()
        return told

    def deliver(self, outcome: str, files: list[str], denial: str) -> JobEnd:
        worktree, reporter = self._assignment.worktree, self._reporter
        assert worktree
        if reporter.change.stage == FINISHED and self._lander.landed:
            return self._report_landed(self._lander.landed)
        if reporter.change.stage == UNCHANGED:
            return self._report_unchanged()
        if not worktree.is_intact:
            why = f"its worktree {worktree.path} was deleted or damaged during the run"
            return self._send_back(CommandFailure(why), denial)
        if reporter.change.stage != FINISHED:
            if denial and self._fingerprint() == self._files_before_run:
                return self._held.hand_to_person(denial, DENIED)
            # From here on, a job that follows a crash needs no new run.
            reporter.record(files, outcome=outcome, stage=FINISHED, denial=denial)
        tip = self._lander.read_tip()
        if self._project.branch.name and worktree.has_committed_to(self._project.branch.ref):
            worktree.save_on_branch(tip, self._repository.require(worktree.state.base))
            why = f"its agent committed to {self._project.branch.name} itself, with no check"
            return self._held.hand_to_person(why, UNLANDABLE)
        return self._propose(worktree, worktree.snapshot(tip))

    @property
    def _denial(self) -> str:
        return self._reporter.change.text("denial")

    def _fingerprint(self) -> object:
        assert self._assignment.worktree
        return self._assignment.worktree.snapshot(self._lander.tip).tree

    def _open_worktree(self, **fields: object) -> TaskWorktree:
        worktree = self._assignment.open(self._lander.tip)
        self.folder = worktree.folder
        where = {"repository": self._repository.common, "folder": worktree.path}
        onto = self._project.branch.name or self._reporter.change.onto
        branches = {"branch": worktree.state.branch, "onto": onto}
        self._reporter.record((), **where, **branches, commit=None, waiting=None, **fields)
        return worktree

    def _propose(self, worktree: TaskWorktree, taken: Snapshot) -> JobEnd:
        """Make one commit of the worktree's files, unless they cannot land as they are."""
        repository, base, task = self._repository, taken.base, self._task
        message = commit_message.compose(task.subject, self._reporter.change.outcome, task.id)
        commit = repository.commit(taken.tree, base, message) if taken.paths else base
        worktree.save_on_branch(commit, base)
        if flaw := _flaw_in(taken, worktree.edited_submodules()):
            return self._send_back(CommandFailure(flaw), self._denial)
        if not taken.paths:
            return self._report_unchanged()
        if repository.has_hook(*COMMIT_HOOKS, worktree=worktree.path):
            made = self._checker.run_hooks(commit, base, message)
            if isinstance(made, CommandFailure):
                return self._blame(made)
            has_edited, taken = made[0].tree != taken.tree, made[0]
            message = commit_message.with_trailer_last(made[1], task.id)
            commit = repository.commit(taken.tree, base, message)
            if has_edited:
                self._assignment.replace_files(worktree, commit, base)
            else:
                worktree.save_on_branch(commit, base)
        self._reporter.summary, review = taken.summary, self._why_review(taken)
        must_check = bool(self._held.options.check) or taken.moves_submodule
        lands = bool(self._project.branch.name and not review)
        verdict = self._lander.settle(Proposal(commit, base, message, must_check), lands=lands)
        if verdict.step is Step.PASSED:
            if self._project.branch.name:
                self._lander.note_review(commit)
            return self._reporter.passed(commit, worktree.state.branch, review)
        return self._follow(verdict)

    def _why_review(self, taken: Snapshot) -> str:
        if self._project.branch.name:
            if paths := protected(taken.paths, self._repository.hook_paths()):
                return f"It changes {named(paths)}, so it must be reviewed"
        return "It waits for review" if self._task.needs_review else ""

    def _follow(self, verdict: Verdict) -> JobEnd:
        if verdict.step is Step.LANDED:
            return self._report_landed(verdict.commit)
        if verdict.step is Step.UNCHANGED:
            return self._report_unchanged()
        if verdict.step is Step.CONFLICT:
            return self._reporter.in_conflict(named(verdict.paths))
        if verdict.failure:
            return self._blame(verdict.failure)
        return self._reporter.blocked(verdict.refusal, verdict.paths)

    def _blame(self, failure: CommandFailure) -> JobEnd:
        if failure.purpose != HOOK:
            self._checker.require_sound(self._lander.tip)
        return self._send_back(failure, self._denial)

    def _report_landed(self, commit: Commit) -> JobEnd:
        source = self._lander.source_of(commit)
        if source:
            self._project.mark_sound()
        self._project.branch.follow(commit)
        is_freed = self._assignment.free(commit, source, keep_ignored=False)
        self._lander.forget()
        return self._reporter.landed(commit, is_freed=is_freed)

    def _report_unchanged(self) -> JobEnd:
        if self._denial:
            return self._held.hand_to_person(self._denial, DENIED)
        # After a rejection, the agent's session can go on only in the same folder.
        may_free = not self._reporter.needs_review
        if may_free and self._reporter.change.stage == FINISHED:
            self._reporter.record(stage=UNCHANGED)  # With no worktree, nothing else would show it.
        is_freed = may_free and self._assignment.free(self._lander.tip, None, keep_ignored=True)
        return self._reporter.unchanged(is_freed=is_freed)


def _flaw_in(taken: Snapshot, edited_submodules: list[str]) -> str:
    if taken.with_markers:
        return f"conflict markers are left in {named(taken.with_markers)}. Remove them"
    if taken.nested_clones:
        cause = f"{named(taken.nested_clones)} is a git repository of its own, which cannot land"
        return f"{cause}. Delete it, or its .git"
    if taken.refusal:
        return f"git cannot add all of its files: {taken.refusal}"
    if edited_submodules:
        return f"edits in the submodule {named(edited_submodules)} cannot land. Undo them"
    return ""
