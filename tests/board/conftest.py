from contextlib import ExitStack
from subprocess import PIPE, Popen

import pytest
from playwright.sync_api import expect
from support import workday
from support.board import Board, chromium
from support.parts import require
from support.repositories import Repo
from support.shop import BUNDLED

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium(require("chromium")) as launched:
        yield launched


@pytest.fixture
def busy(shop):
    """Ask for it before the board, which would end the leases of a day that is being replayed."""
    return workday.fill(shop.mailbox)


@pytest.fixture
def board(shop):
    with Board(shop.root / "lead", shop.environment, "--port", "0") as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens a link in a new profile. The test fails if the page throws, or breaks its policy."""
    contexts, faults = [], []

    def opened(url, **settings):
        contexts.append(browser.new_context(**settings))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))
        page.goto(url)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(board, visit):
    opened = visit(board.url)
    expect(opened.locator("#connection")).to_have_text("Live")
    return opened


@pytest.fixture
def repo(shop):
    with Repo(shop) as made:
        yield made


@pytest.fixture
def waiting(shop):
    """Starts a command that waits for an answer. It is ended with the test."""
    with ExitStack() as stack:

        def start(folder, *words):
            command = [BUNDLED, *words, "--timeout", "2m"]
            where = {"cwd": shop.root / folder, "env": shop.environment}
            process = stack.enter_context(Popen(command, stdout=PIPE, text=True, **where))
            stack.callback(process.kill)
            return process

        yield start
