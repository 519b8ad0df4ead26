"""The main journeys in WebKit. The other tests of the page run in Chromium."""

import json

import pytest
from support import evening
from support.webkit import click, fill, find, webkit


@pytest.fixture
def driver():
    with webkit() as started:
        yield started


def test_a_task_is_sent_and_its_card_is_opened(shop, board, driver):
    driver.get(board.url)
    find(driver, "#connection", "Live")

    click(driver, "button", "New task")
    fill(driver, "#composer [name=to]", "api")
    fill(driver, "#composer [name=text]", "Add GET /health\n\nWith the **build** hash")
    click(driver, "#composer button", "Send")
    click(driver, "a.card", "Add GET /health")

    find(driver, "#detail strong", "build")
    (sent,) = shop.ok("api", "inbox", "--json").json["ready"]
    assert (sent["source_role"], sent["target"]) == ("boss", "product:api")


def test_a_run_is_watched_a_question_answered_and_a_change_reviewed(shop, board, driver, waiting):
    with evening.under_way(shop) as (in_review, running):
        asking = waiting("store", "reply", running, "A6 or A7?")
        driver.get(board.url)

        click(driver, ".need a", "A6 or A7?")
        find(driver, ".output", "Running the tests")
        fill(driver, "#reply textarea", "A6")
        click(driver, "#reply button", "Reply")
        assert json.loads(asking.communicate(timeout=60)[0])["replies"][0]["body"] == "A6"
        click(driver, "#detail [aria-label=Close]")

        click(driver, ".need a", "Refund single items")
        find(driver, ".check", "The check passed")
        find(driver, ".as-keyword", "raise")
        click(driver, ".line.added .gutter[data-new='20']")
        fill(driver, ".comment textarea", "Use a set")
        with (shop.home / "orders.py").open("a") as second_try:
            second_try.write("# With a set.\n")
        click(driver, "#detail .actions button", "Reject")
        find(driver, ".feedback", "shop/orders.py:20: Use a set")
        click(driver, ".sheet button", "Reject")
        find(driver, ".line.added", "# With a set.")
        click(driver, "#detail .actions button", "Accept")

        find(driver, ".landing", "Landed on night")
        assert shop.ok("lead", "show", in_review).json["landed_commit"]
        click(driver, "a", "plan returns")
        find(driver, ".plan", "2 landed")
