"""Both themes, every view, and a phone."""

import subprocess

import pytest
from playwright.sync_api import expect
from support import evening
from support.board import Board, assert_accessible, button, card, open_card
from support.machines import Machine
from support.parts import require

OVERFLOWING = """() => [...document.querySelectorAll("html, .drawer-body, .about, .work")]
    .filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.className)"""


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_no_violation(busy, board, visit, theme):
    page = visit(board.url, color_scheme=theme, viewport={"width": 1440, "height": 900})
    expect(page.locator("html")).to_have_css("color-scheme", theme)
    expect(page.get_by_text("Last 24 hours")).to_be_visible()
    assert_accessible(page)
    for opener, shown in (
        (card(page, "Review", "Support partial refunds"), ".timeline"),
        (button(page, "New task"), "#composer"),
        (page.get_by_role("link", name="Dependencies"), ".canvas"),
        (page.get_by_role("link", name="Charts"), ".spans"),
    ):
        opener.click()
        expect(page.locator(shown)).to_be_visible()
        assert_accessible(page)
        page.keyboard.press("Escape")

    board.stop()
    expect(page.get_by_role("alert")).to_be_visible()
    assert_accessible(page)


@pytest.mark.parametrize(("theme", "width"), [("light", 1440), ("dark", 1180), ("dark", 390)])
def test_a_review_a_run_and_a_plan_fit_and_pass_axe(shop, board, visit, theme, width):
    with evening.under_way(shop) as (in_review, running):
        shop.ok("store", "reply", running, "A6 or A7?", "--source", "store")
        page = visit(board.url, color_scheme=theme, viewport={"width": width, "height": 900})

        def assert_sound(shown):
            expect(page.locator(shown).first).to_be_visible()
            assert_accessible(page)
            assert page.evaluate(OVERFLOWING) == []

        open_card(page, in_review).locator(".line.added .gutter").first.click()
        assert_sound(".comment")
        open_card(page, running)
        assert_sound(".output div")
        page.get_by_role("link", name="plan returns").click()
        assert_sound(".plan .node")


def test_an_empty_mailbox_says_how_to_begin(page):
    assert_accessible(page)

    button(page, "Write the first").click()

    expect(page.get_by_role("dialog", name="New task")).to_be_visible()


def test_a_chosen_theme_is_remembered(page):
    button(page, "Switch between light and dark").click()
    page.reload()

    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 19, 22)")


def test_on_a_phone_nothing_overflows_and_a_card_can_be_accepted(shop, busy, board, visit):
    shop.send("lead", "api", "x" * 300, "--source", "y" * 80, "--group", "z" * 60)
    page = visit(board.url, viewport={"width": 360, "height": 740}, has_touch=True)
    fits = "() => document.documentElement.scrollWidth <= 360"

    expect(card(page, "To do", "xxx")).to_be_visible()
    expect(page.get_by_text("Last 24 hours")).to_be_visible()
    assert page.evaluate(fits)
    assert_accessible(page)
    button(page, "2 Review").tap()
    card(page, "Review", "Support partial refunds").tap()
    button(page, "Accept").tap()
    expect(page.locator(".timeline")).to_contain_text("boss accepted it")
    button(page, "Close").tap()
    for view, shown in (("Dependencies", ".canvas"), ("Charts", ".spans")):
        page.get_by_role("link", name=view).tap()
        expect(page.locator(shown).first).to_be_visible()
        assert page.evaluate(fits)

    assert shop.ok("lead", "show", busy.id).json["state"] == "done"


def test_a_long_address_leaves_a_short_one_whole(shop, page):
    shop.send("lead", "api", "Tidy up", "--source", "mail:somebody.with.a.long.name@example.org")
    assignee = card(page, "To do", "Tidy up").locator(".assignee")

    assert assignee.evaluate("name => name.scrollWidth <= name.clientWidth")


def test_an_address_on_another_site_is_shown_as_that(tmp_path, visit):
    remote = tmp_path / "mail.git"
    subprocess.run([require("git"), "init", "--bare", "--quiet", remote], check=True)
    laptop, cloud = Machine(tmp_path, "laptop"), Machine(tmp_path, "cloud")
    for machine in (laptop, cloud):
        machine.link("git", remote)
    laptop.trust(cloud)
    for machine in (cloud, laptop):
        machine.sync()

    with Board(laptop.root / "lead", laptop.environment, "--port", "0") as board:
        agent = visit(board.url).get_by_role("link", name="web@cloud")
        expect(agent).to_contain_text("on another site")
