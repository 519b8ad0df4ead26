"""What appears under the pointer takes no click that was meant for what was there before."""

import pytest
from playwright.sync_api import expect
from support.board import button, card, need, open_card

GAPS_MS = (80, 250)
# Long enough for a click that got through to have had its effect.
SETTLE_MS = 700


def middle(locator):
    expect(locator).to_be_enabled()
    locator.page.wait_for_function("() => !document.getAnimations().length")
    box = locator.bounding_box()
    return box["x"] + min(box["width"] / 2, 30), box["y"] + box["height"] / 2


def twice(press, point, gap_ms, page):
    press(*point)
    page.wait_for_timeout(gap_ms)
    press(*point)
    page.wait_for_timeout(SETTLE_MS)


def lane_of(shop, task):
    return shop.ok("lead", "show", task).json["lane"]


@pytest.mark.parametrize("pointer", ["mouse", "finger"])
def test_a_double_click_on_move_to_review_does_not_accept(shop, board, visit, pointer):
    page = visit(board.url, has_touch=pointer == "finger")
    press = page.mouse.click if pointer == "mouse" else page.touchscreen.tap
    for gap_ms in GAPS_MS:
        task = shop.send("lead", "api", f"After {gap_ms} ms")
        shop.ok("api", "claim", task)
        open_card(page, task)

        twice(press, middle(button(page, "Move to Review")), gap_ms, page)

        expect(button(page, "Accept")).to_be_visible()
        assert lane_of(shop, task) == "review"


def test_a_double_click_on_a_card_only_opens_it_wherever_it_lands(shop, board, visit):
    task = shop.send("lead", "api", "Judge me\n\nFirst.", "--review")
    shop.ok("api", "claim", task)
    shop.ok("api", "report", task, "Done")
    for width in (390, 1180, 1440):
        page = visit(f"{board.url}&lane=review", viewport={"width": width, "height": 800})
        for opener in (need(page, "Judge me"), card(page, "Review", "Judge me")):
            twice(page.mouse.click, middle(opener), 200, page)

            expect(page.get_by_role("dialog", name="Judge me")).to_be_visible()
            expect(page.get_by_role("dialog")).to_have_count(1)
            assert lane_of(shop, task) == "review"
            page.keyboard.press("Escape")


def test_a_double_click_on_retry_does_not_start_the_task(shop, page):
    task = shop.send("lead", "api", "Again")
    shop.ok("lead", "cancel", task)
    open_card(page, task)

    twice(page.mouse.click, middle(button(page, "Retry")), 250, page)

    assert lane_of(shop, task) == "todo"


def test_a_double_click_acknowledges_one_message(shop, page):
    for name in ("api", "web"):
        shop.ok(name, "tell", "boss", "The build is green")
    expect(page.locator(".need")).to_have_count(2)

    twice(page.mouse.click, middle(button(page, "Acknowledge the message from web")), 250, page)

    expect(page.locator(".need")).to_have_count(1)
    expect(page.locator(".need")).to_contain_text("api")


def test_a_button_that_another_persons_move_puts_under_the_pointer_waits(shop, page):
    task = shop.send("lead", "api", "Nearly done", "--review")
    shop.ok("api", "claim", task)
    open_card(page, task)
    page.mouse.move(*middle(button(page, "Move to Review")))
    # The click comes in the very frame that shows Accept, however slow the machine.
    page.evaluate(
        """() => new MutationObserver((_, observer) => {
            const accept = document.querySelector(".actions .primary");
            if (!accept) return;
            observer.disconnect();
            accept.dispatchEvent(new MouseEvent("click", { bubbles: true, detail: 1 }));
        }).observe(document, { childList: true, subtree: true })"""
    )

    shop.ok("api", "report", task, "Done")

    expect(button(page, "Accept")).to_be_enabled()
    assert lane_of(shop, task) == "review"
    button(page, "Accept").click()
    expect(card(page, "Done", "Nearly done")).to_be_attached()
