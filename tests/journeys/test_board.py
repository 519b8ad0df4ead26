"""The board beside the real Claude Code: in a terminal, and under a worker."""

import threading

import pytest
from playwright.sync_api import expect
from support.board import Board, button, card, chromium, need, open_card
from support.claude_worker import work, working
from support.client import Client
from support.model_api import Model, bash
from support.parts import require
from support.terminal import interactive
from support.watchers import allow_postbox

expect.set_options(timeout=30_000)


@pytest.fixture
def page(shop):
    with (
        Board(shop.root / "lead", shop.environment, "--port", "0") as board,
        chromium(require("chromium")) as browser,
    ):
        opened = browser.new_page()
        opened.goto(board.url)
        yield opened


def test_a_real_session_shows_on_the_board_and_hears_of_a_move_made_there(claude, shop, page):
    allow_postbox(shop)
    task = shop.send("lead", "api", "Fix the login page")
    agent = page.get_by_role("complementary").get_by_role("link", name="api")
    with interactive(claude, "api", bash("postbox claim --next"), bash("touch made")) as api:
        api.shows("❯")
        api.enter("Take it")
        api.shows("Do you want to proceed?")

        expect(agent).to_contain_text("api onlineat a dialogFix the login page")
        expect(card(page, "Doing", "Fix the login page").locator(".lease")).to_have_count(0)
        need(page, "api is at a dialog").click()
        expect(page.get_by_role("dialog")).to_contain_text(str(shop.root / "api"))
        page.get_by_role("dialog").get_by_role("link", name="Fix the login page").click()
        expect(page.locator(".facts")).to_contain_text("held while its session is open")
        api.answer("\x1b")
        expect(page.locator(".need")).to_contain_text("api is idle, and has not reported")

        button(page, "Cancel task").click()
        page.get_by_label("Reason").fill("The page is being rewritten")
        button(page, "Cancel it").click()
        expect(page.locator(".need")).to_have_count(0)
        api.enter("Go on")

        api.until(lambda: "The page is being rewritten" in api.model.seen)
        assert f"CANCELLED {task[-8:]} by boss" in api.model.seen
    expect(agent).not_to_contain_text("idle")


def test_a_real_run_shows_its_output_turns_and_cost(shop, page):
    task = shop.send("lead", "api", "Look around", "--group", "night")
    may_end = threading.Event()
    model = Model([bash("ls -a"), lambda: may_end.wait(60) and "All is well"])

    with working(Client(shop), model, "--once"):
        opened = open_card(page, task)
        expect(opened.locator(".output")).to_contain_text("ls -a")
        expect(opened.locator(".run")).to_contain_text("runningclaude · 1 turn")
        may_end.set()

        expect(opened.locator(".output")).to_contain_text("All is well")
        expect(opened.locator(".run")).to_contain_text("finishedclaude · 2 turns · $0.000048")
    opened.get_by_role("link", name="plan night").click()
    expect(page.locator(".plan .figure").last).to_have_text("$0.000048spent")


def test_a_denied_run_needs_you(shop, page):
    shop.send("lead", "api", "Deploy it")

    work(Client(shop), Model([bash("python3 deploy.py"), "Deployed"]))

    need(page, "Deploy it").filter(has_text="Denied").click()
    expect(page.locator(".outcome")).to_contain_text("was not permitted: Bash(python3 deploy.py)")
    expect(button(page, "Copy the command to take it over")).to_be_visible()
    button(page, "Retry").click()
    expect(page.locator(".need")).to_have_count(0)
