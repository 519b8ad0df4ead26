"""Due dates, the boss's name and quoted phrases mean what a person takes them to mean."""

import time

import pytest

from postbox import Mailbox

EAST = {"TZ": "EET-2"}


def test_a_bare_due_date_is_the_end_of_the_day_and_a_start_date_its_beginning(shop):
    dates = ("--not-before", "2090-01-31", "--due", "2090-01-31")
    sent = shop.ok("lead", "send", "api", "Add it", *dates, env=EAST)
    shown = shop.ok("lead", "show", sent.json["id"]).json
    assert (shown["not_before"], shown["due"], sent.err) == (
        "2090-01-30T22:00:00.000Z",
        "2090-01-31T21:59:59.999Z",
        "",
    )

    edited = shop.ok("lead", "edit", sent.json["id"], "--due", "2090-02-01", env=EAST)

    assert (edited.json["due"], edited.err) == ("2090-02-01T21:59:59.999Z", "")


def test_a_task_that_is_due_today_is_not_overdue(shop):
    hours_west = time.gmtime().tm_hour - 12  # It is noon there, so the day cannot end meanwhile.
    today, zone = time.strftime("%Y-%m-%d", time.gmtime()), {"TZ": f"ABC{hours_west}"}

    assert shop.ok("lead", "send", "api", "Add it", "--due", today, env=zone).err == ""
    assert shop.ok("lead", "status").json["attention"] == []


def test_a_past_due_time_is_taken_with_a_warning(shop):
    sent = shop.ok("lead", "send", "api", "Add it", "--due", "2020-01-31")
    assert "overdue already" in sent.err and "2020-01-31 23:59" in sent.err

    assert "2021-01-31 09:00" in (
        shop.ok("lead", "edit", sent.json["id"], "--due", "2021-01-31T09:00").err
    )
    assert shop.ok("lead", "edit", sent.json["id"], "--priority", "high").err == ""
    assert shop.ok("lead", "edit", sent.json["id"], "--due", "0s").err == ""


@pytest.mark.parametrize("verb", ["tell", "send"])
def test_the_boss_can_be_reached_without_being_registered(shop, verb):
    shop.ok("web", "register", "bass")  # It would otherwise be suggested as what was meant.

    assert shop.ok("api", verb, "Boss", "May I deploy?").err == ""

    inbox = shop.ok("lead", "inbox", "--json", "--identities", "boss").json
    assert len(inbox["messages"] + inbox["ready"]) == 1
    assert "boss" not in shop.ok("api", "tell", "all", "Hello").json["recipients"]


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("login page", {"together", "apart"}),
        ('"login page"', {"together"}),
        ("“Login   PAGE” fix", {"together"}),
        ('"login pa', {"together"}),
        ('login "', {"together", "apart"}),
        ('"page login"', set()),
        ('"together fix"', set()),
        ("web", {"apart"}),
        ("lead", {"together", "apart", "quoted"}),
        ('"name": "api"', {"quoted"}),
        ('"big box"', {"quoted"}),
        ('size="5', {"quoted"}),
    ],
)
def test_search_finds_phrases_and_names(shop, typed, found):
    box = Mailbox(shop.mailbox, identities=["product:lead"], durability="fast")
    box.send("api", "Fix the login\n   page", subject="together", force=True)
    box.send("web", "A page for the login", subject="apart", force=True)
    box.send("api", '{"name": "api"} "big red" "tin box" size="5"', subject="quoted", force=True)

    results = shop.ok("api", "search", typed).json["results"]

    assert {result["subject"] for result in results} == found
