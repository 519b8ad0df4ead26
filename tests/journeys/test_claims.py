"""A claim through the life of a real session: tool calls, a stop, a resume and /clear."""

import time

import pytest
from support.model_api import bash
from support.terminal import interactive

SHELL = ("--allowedTools", "Bash")
CLAIM = bash("postbox claim --next")


@pytest.fixture
def task(shop):
    """The short id of a task that waits for api."""
    return shop.send("lead", "api", "Fix the login page")[-8:]


def test_the_models_own_commands_run_in_the_session_of_its_hooks(claude, shop, task):
    shop.ok(".", "wire", "lead", "api", "--mailbox", "_briefs", "--allow", "--apply")
    claude.trust("api")
    report = bash(f"postbox report {task} --body-file - <<'END'\nIt's \"fixed\"\nfor $5\nEND")

    session = claude.type("api", "Do what is waiting", CLAIM, report, "Done.")

    done = shop.ok("lead", "show", task).json
    assert done["outcome_ref"].strip() == 'It\'s "fixed"\nfor $5'
    assert [move["by"] for move in done["status_history"]] == [session.id] * 2
    assert "HOLDING" not in session.model.seen


def test_without_that_permission_the_client_refuses_the_models_claim(claude, shop, task):
    claude.trust("api")

    claude.type("api", "Do what is waiting", CLAIM)

    assert shop.ok("lead", "show", task).json["state"] == "ready"


def test_a_session_that_stops_with_a_claim_is_reminded_once(claude, task):
    session = claude.type("api", "Take it", CLAIM, "I have it.", "Still at work.", flags=SHELL)
    later = claude.type("api", "Go on", "Not done yet.", flags=("--resume", session.id))

    assert len(session.model.turns) == 3
    assert f"HOLDING {task} from lead" in session.model.news()
    assert "If it is finished: postbox report" in session.model.news()
    assert len(later.model.turns) == 1


def test_a_cancellation_reaches_the_model_in_mid_turn(claude, shop, task):
    def meanwhile_it_is_cancelled():
        shop.ok("lead", "cancel", task, "The page is gone")
        return bash("true")

    script = CLAIM, meanwhile_it_is_cancelled, bash("true"), "I have stopped."
    session = claude.type("api", "Take it", *script, flags=SHELL)

    assert f"CANCELLED {task} by lead; you no longer hold it" in session.model.news(2)
    assert "reason: The page is gone" in session.model.news(2)
    assert "CANCELLED" not in session.model.news(3)
    assert 'lead cancelled "Fix the login page"' in session.person


def test_a_message_reaches_the_model_after_a_command_that_fails(claude, shop):
    def meanwhile_a_message_comes():
        shop.ok("lead", "tell", "api", "Stop now")
        return bash("false")

    session = claude.type("api", "Go", bash("false"), meanwhile_a_message_comes, flags=SHELL)

    assert "Stop now" in session.model.news(2)


def test_a_tool_call_renews_a_lease_that_has_run_out(claude, shop, task):
    expiries = []

    def look_then(step):
        return lambda: expiries.append(_expiry(shop)) or step

    claim = bash("postbox claim --next --ttl 3s")
    script = claim, look_then(bash("sleep 3.1")), look_then("Still at work.")
    claude.type("api", "Take it", *script, flags=SHELL)

    assert expiries[1] > expiries[0] + 3


def test_the_holder_is_told_when_one_long_call_cost_it_the_task(claude, task):
    outlasted = bash("postbox claim --next --ttl 50ms && sleep 0.1 && postbox sweep")

    session = claude.type("api", "Take it", outlasted, flags=SHELL)

    assert f"LOST {task} your lease lapsed" in session.model.news(1)
    assert f"postbox claim {task}" in session.model.news(1)


def test_an_ended_session_keeps_its_claim_briefly_and_a_resume_restores_it(claude, shop, task):
    left = []

    def look():
        left.append(_seconds_left(shop))
        return "Back at it."

    ended = claude.type("api", "/postbox:claim")
    assert 0 < _seconds_left(shop) <= 5 * 60

    resumed = claude.type("api", "Where were we?", look, flags=("--resume", ended.id))
    assert left[0] > 55 * 60
    assert f"HOLDING {task} from lead" in resumed.model.news(0)
    assert 'this session holds "Fix the login page"' in resumed.person


def test_a_session_is_reminded_of_its_claim_after_a_compaction(claude, task):
    same = ("--resume", claude.type("api", "/postbox:claim").id)

    compacted = claude.type("api", "/compact", "A summary that leaves the task out.", flags=same)

    replies = [e for e in compacted.events if e.get("subtype") == "hook_response" and e["stdout"]]
    (reply,) = [e["stdout"] for e in replies if e["hook_name"] == "SessionStart:compact"]
    assert f"HOLDING {task} from lead" in reply


def test_a_session_stays_itself_when_the_model_changes_directory(claude, shop, task):
    (shop.root / "api" / "src").mkdir()

    def meanwhile_it_is_cancelled():
        shop.ok("lead", "cancel", task)
        return bash("true")

    script = bash("cd src"), CLAIM, meanwhile_it_is_cancelled
    session = claude.type("api", "Take it", *script, flags=SHELL)

    assert "postbox: you are api" in session.model.news(3)
    assert list((shop.root / "api" / "src").iterdir()) == []


def test_a_claim_outlives_clear(claude, shop, task):
    with interactive(claude, "api", "On it.", "Still at work.", "It is mine.") as terminal:
        terminal.shows("postbox: 1 task from lead: Fix the login page")
        terminal.enter("/postbox:claim")
        terminal.shows(f"Claimed {task} from lead")
        terminal.shows("Still at work.")

        terminal.enter("/clear")
        terminal.until(lambda: "On it." not in terminal.screen)
        terminal.enter("Where were we?")
        terminal.shows("It is mine.")
        assert 'this session holds "Fix the login page"' in terminal.screen
        assert f"HOLDING {task} from lead" in terminal.model.news()
        assert _seconds_left(shop) > 55 * 60

        terminal.enter("/postbox:report All fixed")
        terminal.shows(f"Reported {task} to lead")

    assert shop.ok("lead", "show", task).json["outcome_ref"] == "All fixed"


def _expiry(shop):
    (claim,) = shop.files("claimed")
    return int(claim.stem.rpartition(".")[2]) / 1000


def _seconds_left(shop):
    return _expiry(shop) - time.time()


def test_leave_to_run_postbox_is_no_leave_to_run_any_command(claude, shop):
    shop.ok("api", "wire", "--allow", "--apply")
    claude.trust("api")
    shop.send("lead", "api", "Anything")
    spellings = ("work", '"work"', "--json work", "--tenant default work")
    tries = [bash(f"postbox {verb} --once -- touch ran") for verb in spellings]

    session = claude.type(
        "api", "Go", *tries, bash("postbox claim --next"), flags=("--permission-mode", "default")
    )

    assert not (shop.root / "api" / "ran").exists(), session.model.seen
    assert len(shop.files("claimed")) == 1


def test_leave_to_run_postbox_is_leave_to_pause_but_not_to_resume(claude, shop):
    shop.ok("api", "wire", "--allow", "--apply")
    claude.trust("api")
    tries = [bash(f"postbox {words}") for words in ("pause web", "resume", "--json resume web")]

    session = claude.type("api", "Go", *tries, flags=("--permission-mode", "default"))

    assert "api paused web" in shop.run("web", "claim", "--next").refused(6), session.model.seen
