import itertools

import pytest

from postbox.model.location import (
    CLAIMED,
    READY,
    STATES,
    Location,
    PendingMove,
    location_named,
    pending_move_named,
)
from postbox.model.names import MAX_SESSION_BYTES

ID = "01a2ae9d-f4ea-73f2-9c01-882596fb3fb2"
TOKEN = "r0123456789abcdef"
SOON = 1_896_080_400_000
SESSIONS = ["web", "web.v2.17", "a.md", ".hidden", "claimed", "北 1"]


def location(state, session):
    return Location(state, ID, session, SOON) if state == CLAIMED else Location(state, ID)


def facts(location):
    return location.state, location.task_id, location.session, location.expires_ms


def test_files_are_named_as_the_node_tool_names_them():
    assert location(READY, "").name == f"{ID}.md"
    assert location(CLAIMED, "web").name == f"{ID}.web.{SOON}.md"


@pytest.mark.parametrize("session", SESSIONS)
def test_a_name_gives_its_place_back(session):
    for state in STATES:
        assert facts(location_named(state, location(state, session).name)) == facts(
            location(state, session)
        )


@pytest.mark.parametrize(
    "name",
    [
        *(".DS_Store", f".{ID}.md.swp", f"{ID}.md~", f"._{ID}.md", f".#{ID}.md", f"{ID} 2.md"),
        *(f"{ID}.sync-conflict-20260101-120000.md", f"{ID.upper()}.md", ID, f"{ID}..{SOON}.md"),
        *(f"{ID}.web.md", f"{ID}.web.0{SOON}.md", f"{ID}.web.²³.md", f"{ID}.web.{SOON} 2.md"),
    ],
)
def test_what_editors_and_sync_tools_leave_is_no_task(name):
    assert [location_named(state, name) for state in STATES] == [None] * len(STATES)


@pytest.mark.parametrize("session", SESSIONS)
def test_an_entry_s_name_alone_gives_the_whole_move(session):
    for states in itertools.product(STATES, repeat=2):
        source, destination = (location(state, session) for state in states)
        entry = pending_move_named(PendingMove(source, destination, SOON + 1, TOKEN).name)
        assert (facts(entry.source), facts(entry.destination)) == (
            facts(source),
            facts(destination),
        )
        assert (entry.deadline_ms, entry.token) == (SOON + 1, TOKEN)


def test_the_longest_entry_fits_in_a_file_name():
    claim = location(CLAIMED, "x" * MAX_SESSION_BYTES)
    assert len(PendingMove(claim, claim, SOON, TOKEN).name) <= 255


@pytest.mark.parametrize(
    "rest",
    [
        *("md", f"{SOON}.{TOKEN}.ready", f"soon.{TOKEN}.ready.dead", f"{SOON}.r12.ready.dead"),
        *(f"{SOON}.{TOKEN}.ready.lost", f"{SOON}.{TOKEN}.ready.claimed"),
        *(f"{SOON}.{TOKEN}.ready.claimed.{SOON}.", f"{SOON}.{TOKEN}.ready.dead.{SOON}.web"),
    ],
)
def test_a_name_that_no_move_would_write_is_no_entry(rest):
    assert pending_move_named(f"{ID}.{rest}") is None
