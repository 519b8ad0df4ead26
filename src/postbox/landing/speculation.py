"""Work out which tree a change in the merge queue must be checked on top of."""

from __future__ import annotations

from typing import NamedTuple


class QueueEntry(NamedTuple):
    """A change that is ahead: the tree that it builds on, and the tree that it leaves.

    Both are empty until its worker has worked them out, and equal if it is not going to land.
    """

    onto: str = ""
    tree: str = ""


def expected_tip(tip_tree: str, ahead: list[QueueEntry]) -> str | None:
    """The branch's tree once the changes ahead have landed. None while one has yet to catch up."""
    # A change that has just landed is still listed for a moment.
    landed = [n for n, (onto, tree) in enumerate(ahead, 1) if tree == tip_tree and onto != tree]
    tree = tip_tree
    for entry in ahead[max(landed, default=0) :]:
        if entry.onto != tree:
            return None
        tree = entry.tree
    return tree
