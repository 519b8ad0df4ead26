"""What the page says is so."""

import re
import signal
from statistics import median

import pytest
from playwright.sync_api import expect
from support import workday
from support.board import button, card, lane, open_card
from support.clock import FakeClock

from postbox import Mailbox
from postbox.board.markup import rendered


def in_review(shop, outcome):
    task = shop.send("lead", "api", "Tidy up", "--review")
    shop.ok("api", "claim", task)
    shop.ok("api", "report", task, outcome)
    return task


def test_tasks_that_changed_in_one_millisecond_are_listed_in_the_order_of_sending(shop, board):
    box = Mailbox(shop.mailbox, durability="fast", _clock=FakeClock())
    tasks = [box.send("api", f"Step {n}", group=f"plan{n}", review=True) for n in range(12)]
    for task in tasks:
        box.claim(task.id)
        box.report(task.id)

    reviews, plans = board.api("needs")["entries"], board.api("plans")["plans"]

    assert [review["card"] for review in reviews] == [task.id for task in tasks]
    assert [plan["key"] for plan in plans] == [task.group for task in reversed(tasks)]


def test_a_suspended_server_is_not_live(board, page):
    board.process.send_signal(signal.SIGSTOP)
    try:
        expect(page.locator("#connection")).to_have_text("Not live")
    finally:
        board.process.send_signal(signal.SIGCONT)

    expect(page.locator("#connection")).to_have_text("Live")


def test_a_reassigned_task_names_its_new_worker(shop, page):
    task = shop.send("lead", "api", "Tidy up")
    shop.ok("api", "claim", task)
    shop.ok("lead", "move", task, "--to", "web")
    shop.ok("lead", "move", task, "review")

    card(page, "Review", "Tidy up").filter(has_text="to web").click()
    button(page, "Reject").click()

    expect(page.get_by_role("dialog", name="Send it back to web")).to_be_visible()


def test_a_report_stays_on_the_card_of_a_task_that_is_cancelled_or_sent_back(shop, page):
    task = in_review(shop, "Three files tidied")
    shop.ok("lead", "cancel", task, "Not needed")
    opened = open_card(page, task)

    expect(opened.locator(".outcome")).to_have_text("Three files tidied")
    shop.ok("lead", "retry", task)
    expect(opened.locator(".timeline")).to_contain_text("Three files tidied")


@pytest.mark.parametrize(
    "text",
    [
        "Changed src/pkg/__init__.py and __main__.py",
        "2*3*4 is 24, and 2**3**2 is 512",
        "Covers src/**/*.py and lib/**/*.js, and */a and b/*",
        "See [the notes](docs/notes.md) and ![a plot](out/plot.png)",
        r"In C:\_work\*.txt, the pattern is a\.b",
        "[1]: docs/one.md",
        "_private_ and snake_case_name",
    ],
)
def test_no_path_or_formula_is_changed(text):
    assert rendered(text) == f"<p>{text}</p>\n"


def test_plain_markdown_is_still_formatted():
    html = rendered("**Done**: *all* of [it](https://example.org/x), (**twice**).")

    assert re.findall(r"<(strong|em|a)\b", html) == ["strong", "em", "a", "strong"]


def test_a_card_can_be_read_as_plain_text(shop, page):
    outcome = "1. One\n1. Also one\n\n| a |\n|---|\n| b | dropped |\n\n<b>**x**</b>"
    opened = open_card(page, in_review(shop, outcome))
    expect(opened.locator(".outcome table")).to_be_visible()

    button(page, "Plain text").click()

    expect(opened.locator(".outcome pre")).to_be_visible()
    assert opened.locator(".outcome pre").text_content() == outcome


def test_charts_count_the_archive_and_every_wait(shop, board):
    clock = workday.Earlier()
    box = Mailbox(shop.mailbox, _clock=clock, durability="fast")
    waits = [1 + number**2 // 40 for number in range(61)]
    for number, wait in enumerate(waits):
        clock.minutes = 3000 + wait
        task = box.send("api", f"Task {number}", source="lead")
        clock.minutes = 3000
        box.claim(task.id, ttl="7d")
        box.report(task.id)
    shop.ok("lead", "wait", *(path.stem for path in shop.files("done")[:40]))
    shop.folder("lead", 'retention = "1d"')
    shop.ok("lead", "cleanup")
    assert len(shop.files("done")) == 21

    chart = board.api("charts?span=week")

    assert sum(bar["done"] for bar in chart["bars"]) == 61
    assert round(chart["wait"] / 60_000) == median(waits)
    assert sum(bar["done"] for bar in board.api("charts?span=week&q=task")["bars"]) == 61


def test_a_send_says_who_already_had_the_task(board):
    board.api("send", {"to": "api", "text": "Upgrade", "group": "up"})

    said = board.api("send", {"to": "api, web", "text": "Upgrade", "group": "up"})["said"]

    assert said.startswith("Sent to web. The same task is already open for api")


def test_every_unreadable_file_is_counted(shop, page):
    for number in range(26):
        (shop.mailbox / "ready" / f"stray{number}.md").write_text("Not a task")
    shop.ok("lead", "status")

    expect(page.get_by_role("heading", name="Unreadable files")).to_have_text("Unreadable files26")
    expect(page.get_by_role("complementary")).to_contain_text("And 6 more.")


def test_a_phone_says_which_other_lane_has_matches(busy, board, visit):
    page = visit(f"{board.url}&q=certificates", viewport={"width": 390, "height": 844})

    button(page, "10 in Done").click()

    expect(lane(page, "Done").get_by_role("link")).to_have_count(10)


def test_search_finds_a_threads_words_an_assignee_and_a_phrase(shop, page):
    asked = shop.send("lead", "api", "Add a cache")
    shop.ok("api", "reply", asked, "Is memcached allowed?")
    shop.send("lead", "web", "Make the login page fast")
    shop.send("lead", "api", "Page the login team")

    for typed, found in (
        ("cache MEMCACHED", "Add a cache"),
        ("web", "Make the login page fast"),
        ('"page the login"', "Page the login team"),
    ):
        page.get_by_role("searchbox").fill(typed)
        expect(page.locator(".card .subject")).to_have_text([found])


def test_locks_show_their_names_and_whole_paths(shop, page):
    paths = [f"/shop/{name}/src/billing/invoices/**" for name in ("api", "web")]
    shop.ok("api", "lock", "acquire", "billing-rewrite", "--path", paths[0])
    shop.ok("web", "lock", "acquire", "--path", paths[1])

    rows = page.locator(".row")
    expect(rows.locator("code")).to_have_count(2)
    expect(rows.locator("b")).to_have_text(["billing-rewrite"])
    assert sorted(rows.locator("code").all_inner_texts()) == paths
    assert rows.evaluate_all("rows => rows.every(row => row.scrollWidth <= row.clientWidth)")
