"""The main journey in WebKit. The other tests of the page run in Chromium."""

import pytest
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
