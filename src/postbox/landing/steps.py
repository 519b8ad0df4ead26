"""Decide the next step of a landing.

The branch only moves from the tip that a commit was built on, and only to a tree that has passed
the check. Those two rules make a landing safe. The merge queue (`speculation.py`) only makes it
fast: it says which tree to build on, so that the check has passed by the time a change is first.

A verdict against a change counts only on the real tip, since a change ahead may be at fault.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

# How often one task may go back to its agent for a conflict, which spends no attempt.
MAX_CONFLICTS = 5


class Step(Enum):
    WAIT = auto()
    CHECK = auto()
    MOVE_BRANCH = auto()
    # The rest end the landing.
    LANDED = auto()
    UNCHANGED = auto()
    PASSED = auto()
    """It is good, but is not to land now: it needs review, or the worker has no branch."""
    CONFLICT = auto()
    FAILED = auto()
    BLOCKED = auto()
    """The branch cannot be moved for now."""


@dataclass(frozen=True)
class Attempt:
    """A change on top of one tree. Each text is the id of a tree."""

    onto: str
    tree: str
    has_conflicts: bool = False
    has_passed: bool | None = None
    """None until `tree` has been checked."""

    @property
    def tree_for_next(self) -> str:
        """What the next change in the merge queue builds on. It leaves out one that cannot land."""
        return self.onto if self.has_conflicts or self.has_passed is False else self.tree


def next_step(attempt: Attempt | None, tip_tree: str, *, is_first: bool, lands: bool) -> Step:
    """`attempt` is None while the changes ahead have not said what they build on."""
    if attempt is None:
        return Step.WAIT
    is_on_tip = attempt.onto == tip_tree
    if attempt.has_conflicts:
        return Step.CONFLICT if is_on_tip else Step.WAIT
    if attempt.tree == attempt.onto:
        return Step.UNCHANGED if is_on_tip else Step.WAIT
    if attempt.has_passed is None:
        return Step.CHECK
    if not attempt.has_passed:
        return Step.FAILED if is_on_tip else Step.WAIT
    if not lands:
        return Step.PASSED
    return Step.MOVE_BRANCH if is_on_tip and is_first else Step.WAIT


def still_possible(recorded: dict[str, str], tip: str) -> dict[str, str]:
    """Of recorded commits that are not on the branch, those that a paused worker could still land.

    `recorded` gives each commit's parent. The branch only moves to a commit from its parent.
    """
    return {commit: parent for commit, parent in recorded.items() if parent == tip}
