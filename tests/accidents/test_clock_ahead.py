"""The clock was a year ahead for one command."""

from datetime import datetime, timedelta, timezone

import pytest
from support.waiting import eventually


def time_until(text):
    return datetime.fromisoformat(text) - datetime.now(timezone.utc)


def test_a_schedule_goes_back_to_its_real_next_time(user):
    user.installed("lead", "schedule", "add", "api", "Back up", "--cron", "@daily", "--zone", "utc")
    user.installed("lead", "schedule", "add", "api", "Renew the domain", "--at", "400d")
    user.installed("lead", "sweep", days_ahead=365)

    def days_left():
        listed = user.installed("lead", "schedule", "list").json["schedules"]
        return [time_until(schedule["next"]).days for schedule in listed]

    eventually(lambda: days_left() == [0, 399], 30)
    assert len(user.files("ready")) == 1


@pytest.mark.parametrize("verb", ["claim", "renew"])
def test_a_claim_holds_for_its_lease_and_not_for_the_year(user, verb):
    task = user.send("lead", "api", "Fix the login page")
    if verb == "renew":
        user.ok("api", "claim", task, "--session", "s1")
    user.installed("api", verb, task, "--session", "s1", days_ahead=365)

    user.ok("lead", "status")

    held = user.ok("lead", "show", task).json
    assert held["holder"] == "s1"
    assert timedelta(minutes=50) < time_until(held["lease_exp"]) <= timedelta(hours=1)


@pytest.mark.parametrize("verb", ["claim", "renew"])
def test_a_long_lease_that_was_asked_for_stays(user, verb):
    task = user.send("lead", "api", "Fix the login page")
    if verb == "renew":
        user.ok("api", "claim", task, "--session", "s1")
    user.ok("api", verb, task, "--session", "s1", "--ttl", "30d")

    user.ok("lead", "sweep")

    assert time_until(user.ok("lead", "show", task).json["lease_exp"]).days == 29
