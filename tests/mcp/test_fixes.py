import pytest

from postbox.errors import Command, Fix, Flag
from postbox.mcp.fixes import worded
from postbox.mcp.tools import TOOLS


@pytest.mark.parametrize(
    ("fix", "in_a_shell", "as_tools"),
    [
        (Fix("Add ", Flag("force"), "."), "Add --force.", "Add the field force."),
        (
            Fix(Command("who"), " lists them."),
            "postbox who lists them.",
            "The tool who lists them.",
        ),
        (
            Fix("Try ", Command("retry", "AB12")),
            "Try postbox retry AB12",
            "Try the tool move, with id AB12 and lane todo",
        ),
        (Fix("Run ", Command("doctor")), "Run postbox doctor", "Run postbox doctor"),
        (Fix("Add ", Flag("dir"), otherwise="Ask your user."), "Add --dir", "Ask your user."),
    ],
)
def test_each_front_end_words_a_fix_in_its_own_terms(fix, in_a_shell, as_tools):
    assert fix == in_a_shell
    assert worded(fix, TOOLS["send"]) == as_tools


def test_text_that_only_looks_like_a_command_is_not_reworded():
    fix = Fix("Did you mean postbox send --force? Then add ", Flag("force"), ".")

    assert worded(fix, TOOLS["send"]).startswith("Did you mean postbox send --force? ")
