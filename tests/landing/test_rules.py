"""The pure rules: the next step, the merge queue's speculation, messages and protected files."""

import itertools

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from postbox.landing import commit_message
from postbox.landing.protected import protected
from postbox.landing.speculation import QueueEntry, expected_tip
from postbox.landing.steps import Attempt, Step, next_step, still_possible

TASK = "01a2c69f-3f02-7000-8648-0a73bfb0c171"
OTHER = "Postbox-Task: 01a2c69f-0000-7000-8648-000000000000"


def test_the_branch_moves_only_to_a_checked_tree_on_its_tip():
    both = (True, False)
    moves = [
        (onto, tree, conflicts, passed, first, lands)
        for onto, tree, conflicts, passed, first, lands in itertools.product(
            ("tip", "ahead"), ("tip", "ahead", "new"), both, (None, *both), both, both
        )
        if next_step(Attempt(onto, tree, conflicts, passed), "tip", is_first=first, lands=lands)
        is Step.MOVE_BRANCH
    ]
    assert moves == [("tip", tree, False, True, True, True) for tree in ("ahead", "new")]


@pytest.mark.parametrize(
    ("attempt", "verdict"),
    [
        (Attempt("x", "new", has_conflicts=True), Step.CONFLICT),
        (Attempt("x", "new", has_passed=False), Step.FAILED),
        (Attempt("x", "x"), Step.UNCHANGED),
    ],
)
def test_a_verdict_waits_for_the_changes_ahead(attempt, verdict):
    assert next_step(attempt, "older", is_first=False, lands=True) is Step.WAIT
    assert next_step(attempt, "x", is_first=True, lands=True) is verdict
    assert attempt.tree_for_next == "x"


@pytest.mark.parametrize(
    ("tip", "ahead", "expected"),
    [
        ("t", [], "t"),
        ("t", ["t a", "a b"], "b"),
        ("a", ["t a", "a b"], "b"),  # The first has landed, and is still listed.
        ("t", ["t t", "t b"], "b"),  # The first failed its check.
        ("t", ["t t", "a b"], None),  # The second has yet to notice that.
        ("t", [" "], None),
        ("moved", ["t a"], None),
    ],
)
def test_a_change_builds_on_those_ahead(tip, ahead, expected):
    assert expected_tip(tip, [QueueEntry(*entry.split(" ")) for entry in ahead]) == expected


def test_a_recorded_commit_can_land_only_from_its_parent():
    assert still_possible({"c1": "old", "c2": "tip"}, "tip") == {"c2": "tip"}


LINES = st.sampled_from(
    [OTHER, f"  {OTHER.lower()}", "---", "", "Fixes: 3", "# --- >8 ---", "\0\r"]
)


@seed(1)
@settings(max_examples=200, deadline=None, database=None)
@given(LINES | st.text(), st.lists(LINES | st.text(), max_size=6))
def test_only_the_last_line_of_a_message_is_a_trailer_of_ours(subject, lines):
    message = commit_message.compose(subject, "\n".join(lines), TASK)
    ours = [
        line for line in message.split("\n") if line.strip().lower().startswith("postbox-task:")
    ]
    assert ours == [f"Postbox-Task: {TASK}"]
    assert commit_message.is_of_task(message, TASK)
    assert "\0" not in message and "\n---" not in message


def test_our_trailer_goes_after_one_that_a_hook_added():
    edited = f"Subject\n\nPostbox-Task: {TASK}\nChange-Id: I1\n"
    expected = f"Subject\n\nChange-Id: I1\nPostbox-Task: {TASK}\n"
    assert commit_message.with_trailer_last(edited, TASK) == expected


def test_protected_files_are_found_at_any_depth_and_in_any_case():
    risky = [".claude/settings.json", "web/.Claude/x", ".husky/pre-commit", "a/.postbox.toml"]
    risky += [".worktreeinclude", ".mcp.json", "tools/hooks/pre-push", "tools", "lint.sh"]
    risky += [".codex/config.toml", ".gemini/settings.json", ".vscode/tasks.json"]
    plain = ["claude.md", "src/hooks/use.ts", "tools/hooks.md", "lint.sh.txt"]
    assert protected([*risky, *plain], ["tools/hooks", "lint.sh"]) == risky
