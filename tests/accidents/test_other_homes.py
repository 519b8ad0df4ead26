"""A schedule lies in the mailbox, so it is sent whoever added it and wherever the mailbox is."""

import pytest
from support.waiting import eventually


def fall_due(user):
    (path,) = user.files("schedules")
    path.rename(path.with_name(f"{path.name[:36]}.1000.md"))


def add_elsewhere(user, at):
    elsewhere = {"HOME": str(user.home / "container")}
    user.ok("lead", "schedule", "add", "api", "Check the build", "--at", at, env=elsewhere)


@pytest.mark.parametrize("by", ["hook", "inbox", "status"])
def test_a_schedule_from_another_home_is_sent_by_any_process(user, by):
    user.prompt("api", "s1")
    add_elsewhere(user, "1h")
    fall_due(user)

    user.prompt("api", "s1") if by == "hook" else user.ok("api", by)

    eventually(lambda: user.files("ready"), 30)


def test_a_process_that_was_already_waiting_sends_it(user):
    with user.start("api", "claim", "--next", "--wait", "--timeout", "30s") as waiting:
        eventually((user.mailbox / "messages").exists)
        add_elsewhere(user, "2s")

        assert "Check the build" in waiting.stdout.read()


def test_a_schedule_is_sent_after_a_move(user):
    user.ok("lead", "schedule", "add", "api", "Check the build", "--at", "1h")
    user.move("store")
    fall_due(user)

    user.ok("api", "inbox")

    eventually(lambda: user.files("ready"), 30)


def test_with_no_home_to_write_in_status_names_the_command_that_sends_it(user):
    user.environment["HOME"] = "/dev/null"  # Even root can make no folder there.
    user.ok("lead", "schedule", "add", "api", "Check the build", "--at", "1h")
    fall_due(user)

    (advice,) = user.troubles("api")
    user.follow("api", advice)

    assert len(user.files("ready")) == 1
    assert user.troubles("api") == []
