"""What the page shows, and how it keeps up."""

import re
import sys

from playwright.sync_api import expect
from support import workday
from support.board import Board, button, card, lane
from support.shop import REPOSITORY

from postbox import Mailbox


def test_a_change_from_the_cli_appears_without_a_reload(shop, page):
    page.evaluate("window.sameLoad = true")

    first = shop.send("lead", "api", "Add GET /health")
    shop.send("lead", "web", "Show the hash", "--after", first)
    expect(card(page, "To do", "Show the hash")).to_contain_text("after “Add GET /health”")
    shop.ok("api", "claim", first)
    shop.ok("api", "fail", first, "--retry", "Flaky")
    shop.ok("api", "claim", first, "--ttl", "5m")
    held = card(page, "Doing", "Add GET /health")
    expect(held).to_contain_text(re.compile(r"attempt 2 of 3.*\dm \d+s left.*from lead.*to api"))
    expect(held.locator(".lease")).not_to_have_text(held.locator(".lease").inner_text())
    shop.ok("api", "lock", "acquire", "deploy")
    expect(page.get_by_role("complementary")).to_contain_text(re.compile("api online.*deploy"))

    assert page.evaluate("window.sameLoad")


def test_eight_tabs_share_one_waiting_connection(shop, board, page):
    waits = set()
    page.context.on("request", lambda asked: "changes?after=" in asked.url and waits.add(asked))
    page.context.on("requestfinished", lambda asked: waits.discard(asked))
    page.context.on("requestfailed", lambda asked: waits.discard(asked))
    tabs = [page, *(page.context.new_page() for _ in range(7))]
    for tab in tabs[1:]:
        tab.goto(board.url)
        expect(tab.locator("#connection")).to_have_text("Live")
    assert len(waits) < 3

    for subject in ("Before the first tab closes", "After it"):
        shop.send("lead", "api", subject)
        for tab in tabs:
            expect(card(tab, "To do", subject)).to_be_visible()
        tabs.pop(0).close()


def test_a_lapsed_lease_goes_back_to_todo_with_no_agent_running(shop, page):
    shop.ok("api", "claim", shop.send("lead", "api", "Tidy up"), "--ttl", "1s")

    expect(card(page, "To do", "Tidy up")).to_contain_text("attempt 2 of 3")


def test_an_open_card_follows_an_edit(shop, page):
    task = shop.send("lead", "api", "Tidy up")
    shop.ok("api", "claim", task)
    shop.ok("api", "release", task, "Which folder?")
    card(page, "To do", "Tidy up").click()

    shop.ok("lead", "edit", task, "Tidy the docs", "--due", "2h")

    expect(page.locator(".timeline")).to_contain_text("lead edited its text and due time")
    button(page, "Close").click()
    expect(card(page, "To do", "Tidy the docs")).to_contain_text("Which folder?")


def test_what_is_being_typed_outlasts_changes_and_closing(shop, page):
    task = shop.send("lead", "api", "Tidy up")
    card(page, "To do", "Tidy up").click()
    reply = page.get_by_role("textbox", name="Reply")
    reply.press_sequentially("Half a")

    shop.ok("api", "claim", task)
    expect(page.locator(".timeline")).to_contain_text("api claimed it")
    page.keyboard.type(" thought")
    expect(reply).to_have_value("Half a thought")
    page.reload()
    expect(reply).to_have_value("Half a thought")

    button(page, "Close").click()
    page.get_by_role("searchbox").press_sequentially("ti")
    shop.send("lead", "web", "Tidy more")
    expect(card(page, "To do", "Tidy more")).to_be_visible()
    page.keyboard.type("dy")
    expect(page.get_by_role("searchbox")).to_have_value("tidy")


def test_a_lost_connection_is_said_and_the_page_catches_up(shop, board, page):
    assert board.stop() == ""
    expect(page.get_by_role("alert")).to_contain_text("The connection is lost")
    shop.send("lead", "api", "Sent meanwhile")

    with Board(shop.root / "lead", shop.environment, "--port", str(board.port)):
        expect(card(page, "To do", "Sent meanwhile")).to_be_visible()
        expect(page.get_by_role("alert")).to_have_count(0)


def test_html_and_script_stay_text(shop, board, page):
    subject = "<img src=x onerror=alert(1)><b>bold</b>"
    body = (
        f"<script>alert(2)</script>\n\n[run](javascript:alert(3)) ![p]({board.address}p.png) *it*"
    )
    task = shop.send("lead", "api", body, "--subject", subject, "--source", "<i>me</i>")
    shop.ok("api", "reply", task, body)
    shop.ok("api", "claim", task)
    shop.ok("api", "report", task, body)

    card(page, "Done", subject).click()

    opened = page.get_by_role("dialog", name=subject)
    expect(opened.locator(".prose", has_text="<script>alert(2)</script>")).to_have_count(3)
    expect(opened.locator("em")).to_have_text(["it"] * 3)
    expect(opened).to_contain_text("<i>me</i>")
    made = page.locator(":is(main, aside, dialog) :is(script, img, i, [href^=javascript])")
    expect(made).to_have_count(0)


def test_search_and_filters_narrow_every_lane(busy, page):
    subjects = page.locator(".card .subject")

    page.get_by_role("searchbox").fill("POSTGIS image")
    expect(subjects).to_have_text(["Upgrade staging to Postgres 17"])
    button(page, "Clear").click()
    page.get_by_label("Assignee").select_option("api")
    page.get_by_label("Sender").select_option("boss")
    page.reload()
    expect(subjects).to_have_text(["Support partial refunds"])

    button(page, "Clear").click()
    expect(lane(page, "Done").get_by_role("link")).to_have_count(25)
    button(page, "Show more of 34").click()
    expect(lane(page, "Done").get_by_role("link")).to_have_count(59)


def test_the_dependency_view_puts_a_task_after_all_that_it_waits_for(shop, page):
    box = Mailbox(shop.mailbox)
    box.send("api", "Alone")
    schema, form = box.send("api", "Schema"), box.send("web", "Form")
    routes = box.send("api", "Routes", after=[schema.id])
    box.send("web", "Launch", after=[routes.id, form.id])
    box.cancel(form.id)

    page.get_by_role("link", name="Dependencies").click()

    expect(page.locator(".node")).to_have_count(4)
    expect(page.locator(".edges path")).to_have_count(3)
    nodes = {n.locator(".subject").inner_text(): n for n in page.locator(".node").all()}
    left = {subject: node.bounding_box()["x"] for subject, node in nodes.items()}
    assert left["Schema"] < left["Routes"] == left["Form"] < left["Launch"]
    expect(nodes["Launch"]).to_contain_text("Stuck")


def test_the_charts_count_what_ended_and_how_long_it_waited(shop, page):
    clock = workday.Earlier()
    box = Mailbox(shop.mailbox, _clock=clock)
    for sent, claimed in ((200, 198), (100, 90), (80, 30), (3000, 2900)):
        clock.minutes = sent
        task = box.send("api", f"Sent {sent} minutes ago")
        clock.minutes = claimed
        box.claim(task.id, ttl="7d")
        box.report(task.id)
    box.cancel(box.send("api", "Withdrawn").id)

    page.get_by_role("link", name="Charts").click()

    figures = page.locator(".figure")
    expect(figures).to_have_text(["3done", "0dead", re.compile(r"^10m( \ds)?median")])
    page.get_by_role("link", name="7 days").click()
    expect(figures).to_have_text(["4done", "1dead", re.compile(r"^30m( \ds)?median")])


# A new event loop makes a socket pair, and so this interrupts it while it is half built.
INTERRUPTED_START = """
import signal, socket
from postbox.entry import main

pair = socket.socketpair
socket.socketpair = lambda: signal.raise_signal(signal.SIGINT) or pair()
main()
"""


def test_ctrl_c_just_after_the_link_is_printed_ends_it_quietly(shop):
    command = [sys.executable, "-c", INTERRUPTED_START, "board", "--port", "0"]

    ran = shop.execute(command, "lead", {"PYTHONPATH": str(REPOSITORY / "src")})

    assert "#token=" in ran.out
    assert (ran.code, ran.err) == (130, "")
