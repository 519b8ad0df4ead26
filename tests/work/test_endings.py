import pytest

from postbox.work import endings
from postbox.work.endings import LIMIT, OUTAGE, SIGNED_OUT, Observed, judge
from postbox.work.error_lines import cause_if_nothing_else, cause_in

WENT_WELL = {"has_begun": True, "has_ended": True, "answer": "Added"}
LINES = [
    ("You've hit your limit · resets 3am (UTC)", LIMIT),
    ("You’ve hit your 5-hour limit · resets Jan 3, 6:50am (Europe/Berlin)", LIMIT),
    ("Claude AI usage limit reached|1798613404", LIMIT),
    ("Credit balance is too low", LIMIT),
    ("Invalid API key · Fix external API key", SIGNED_OUT),
    ("Not logged in · Please run /login", SIGNED_OUT),
    ("OAuth token has expired · Please run /login", SIGNED_OUT),
    ("Login expired · Please run /login", SIGNED_OUT),
    ('API Error: 401 {"type":"error","error":{"type":"authentication_error"}}', SIGNED_OUT),
    ("API Error: 529 Overloaded. This is a server-side issue, usually temporary", OUTAGE),
    ("API Error: 500 Internal server error. Try again in a moment", OUTAGE),
    ("API Error: Connection error.", OUTAGE),
]


@pytest.mark.parametrize(
    ("seen", "stopped", "kind", "cause"),
    [
        ({}, "", "finished", ""),
        ({"answer": "", "needs_answer": False}, "", "finished", ""),
        ({"answer": " \n"}, "", "needs-person", "empty"),
        ({"denied": ["Bash(make)"]}, "", "needs-person", "denied"),
        ({"denied": ["Bash(make)"], "has_ended": False}, "timed out", "needs-person", "denied"),
        ({"error": "Too many turns"}, "", "failed", ""),
        ({"error": "413", "cause": endings.TOO_LARGE}, "", "failed", "too-large"),
        ({"has_ended": False}, "", "failed", ""),
        ({}, "timed out", "failed", ""),
        ({"error": "529", "cause": OUTAGE}, "", "cannot-run", "outage"),
        ({"error": "529", "cause": OUTAGE}, "timed out", "cannot-run", "outage"),
        ({"error": "401", "cause": SIGNED_OUT}, "", "cannot-run", "signed-out"),
        ({"has_begun": False}, "", "cannot-run", "unusable"),
        ({"has_begun": False}, "timed out", "cannot-run", "unusable"),
        ({"cause": endings.OVER_BUDGET}, "", "needs-person", "over-budget"),
    ],
)
def test_what_was_seen_decides_the_ending(seen, stopped, kind, cause):
    ending = judge("claude", Observed(**WENT_WELL | seen), stopped)

    assert (ending.kind, ending.cause) == (kind, cause)
    assert bool(ending.why) == (kind != "finished")


def test_a_run_that_reaches_its_share_of_the_budget_waits_for_more():
    seen = Observed(**WENT_WELL, cause=endings.OVER_BUDGET)

    assert judge("claude", seen, has_cap=True).kind == "cannot-run"


@pytest.mark.parametrize(("line", "cause"), LINES)
def test_a_clients_line_is_known_by_itself_and_not_when_it_is_quoted(line, cause):
    assert cause_in(line) == cause_if_nothing_else(line) == cause
    assert cause_in(f"FAILED test_login: expected {line}") == ""
    assert cause_if_nothing_else(f"{line}\nThat is what the client prints.") == ""


@pytest.mark.parametrize(
    "answer",
    [
        "Quota exceeded errors are now retried.",
        "Fixed the 429 rate limit handling",
        "Invalid API key now gives a 401.",
        "Not logged in users are sent to the login page",
        "Session expired banners are gone",
    ],
)
def test_a_good_answer_may_begin_like_an_error(answer):
    assert cause_if_nothing_else(answer) == ""


@pytest.mark.parametrize(
    "line", ["Error: Failed to authenticate user in test_login", "Session expired too early"]
)
def test_a_programs_own_failure_is_not_a_missing_login(line):
    assert cause_in(line) == ""
