"""A session's claims last as long as it works."""

import time

import pytest

AS_SESSION = {"CLAUDE_CODE_SESSION_ID": "s"}


@pytest.fixture
def held(shop):
    task_id = shop.send("lead", "api", "Add GET /health")
    shop.ok("api", "claim", task_id, env=AS_SESSION)
    return task_id


def minutes_left(shop):
    (claim,) = shop.files("claimed")
    return round((int(claim.name.split(".")[-2]) / 1000 - time.time()) / 60)


def set_minutes_left(shop, minutes):
    """The name is the lease, so a rename stands in for the passing of time."""
    (claim,) = shop.files("claimed")
    expiry = round((time.time() + minutes * 60) * 1000)
    claim.rename(claim.with_name(f"{claim.name.rsplit('.', 2)[0]}.{expiry}.md"))


@pytest.mark.parametrize("event", ["PostToolUse", "PostToolUseFailure", "UserPromptSubmit"])
@pytest.mark.parametrize("minutes", [30, -600])
def test_a_hook_renews_its_own_lease_even_after_a_long_sleep(shop, held, event, minutes):
    shop.hook("api", event, "s")
    set_minutes_left(shop, minutes)

    assert shop.hook("api", event, "s").out == ""
    assert minutes_left(shop) == 60


def test_renewals_fall_due_with_nothing_else_changing(shop):
    task_id = shop.send("lead", "api", "text")
    shop.ok("api", "claim", task_id, "--ttl", "300ms", env=AS_SESSION)

    names = set()
    for _ in range(4):
        shop.hook("api", "PostToolUse", "s")
        names.add(shop.files("claimed")[0].name)
        time.sleep(0.04)

    assert len(names) == 4


def test_a_holder_whose_lease_was_swept_is_told_how_to_take_it_back(shop, held):
    shop.hook("api", "PostToolUse", "s")
    set_minutes_left(shop, -1)
    assert "lease lapsed" in shop.prompt("lead", "l").model

    told = shop.hook("api", "PostToolUse", "s").model

    assert f"LOST {held[-8:]}" in told and f"postbox claim {held[-8:]}" in told


def test_a_cancellation_interrupts_the_holder_and_a_new_task_does_not(shop, held):
    shop.send("lead", "api", "another")
    assert shop.hook("api", "PostToolUse", "s").out == ""

    shop.ok("lead", "cancel", held, "Not needed")

    assert shop.hook("api", "PostToolUse", "s", agent_id="subagent").out == ""
    told = shop.hook("api", "PostToolUse", "s").model
    assert f"CANCELLED {held[-8:]} by lead" in told and "Not needed" in told
    assert shop.hook("api", "PostToolUse", "s").out == ""


def test_stop_reminds_once_of_each_unreported_claim(shop, held):
    assert shop.hook("api", "Stop", "other", stop_hook_active=False).out == ""
    assert shop.hook("api", "Stop", "s", stop_hook_active=True).out == ""

    reminder = shop.hook("api", "Stop", "s", stop_hook_active=False)
    assert "decision" not in reminder.json and held[-8:] in reminder.model
    assert shop.hook("api", "Stop", "s", stop_hook_active=False).out == ""

    shop.ok("api", "claim", shop.send("lead", "api", "the next"), env=AS_SESSION)
    reason = shop.hook("api", "Stop", "s", stop_hook_active=False).model
    assert "the next" in reason and held[-8:] not in reason


def test_ending_shortens_the_lease_and_resuming_restores_it(shop, held):
    shop.hook("api", "SessionEnd", "other", reason="other")
    assert minutes_left(shop) == 60
    shop.hook("api", "SessionEnd", "s", reason="other")
    assert minutes_left(shop) == 5

    for source in ("resume", "compact"):
        assert f"HOLDING {held[-8:]}" in shop.hook("api", "SessionStart", "s", source=source).model
        assert minutes_left(shop) == 60


@pytest.mark.parametrize("reporter", ["s", "second", "third"])
def test_after_clear_the_session_still_owns_its_claims_under_every_id(shop, held, reporter):
    asked = shop.ok("api", "send", "web", "asked", "--source", "x", env=AS_SESSION).json["id"]
    for old, new in (("s", "second"), ("second", "third")):
        shop.hook("api", "SessionEnd", old, reason="clear")
        assert f"HOLDING {held[-8:]}" in shop.hook("api", "SessionStart", new, source="clear").model
    set_minutes_left(shop, 1)
    shop.hook("api", "PostToolUse", "third")
    assert minutes_left(shop) == 60

    shop.ok("api", "report", held, "done", env={"CLAUDE_CODE_SESSION_ID": reporter})
    shop.ok("web", "claim", asked)
    shop.ok("web", "report", asked, "answered")
    assert "outcome: answered" in shop.prompt("api", "third").model


def test_another_clients_clear_does_not_inherit_the_claim(shop, held):
    shop.hook("api", "SessionEnd", "s", reason="clear")

    assert shop.hook("api", "SessionStart", "t", source="clear", env={"CLAUDE_PID": "7"}).out == ""
