"""A plan's progress and picture, edits of its tasks, and pauses."""

from playwright.sync_api import expect
from support.board import button, need, open_card
from support.clock import FakeClock

from postbox import Mailbox


def node(page, subject):
    return page.locator(".node").filter(has=page.locator(".subject", has_text=subject))


def test_a_plan_shows_its_progress_and_follows_it(shop, page):
    box = Mailbox(shop.mailbox)
    box.send("web", "Older work", group="older")
    table = box.send("api", "Add the table", group="Checkout")
    routes = box.send("api", "Add the routes", group="Checkout", after=[table.id])
    box.send("web", "Add the form", group="Checkout", after=[routes.id])
    box.send("web", "Fix a typo", group="Checkout")
    page.get_by_role("link", name="Plans").click()
    plan = page.get_by_role("region", name="Checkout")
    expect(plan).to_contain_text("2 ready, 2 blocked")

    for task in (table, routes):
        box.claim(task.id)
        box.report(task.id)

    expect(plan).to_contain_text("2 done, 2 ready")
    expect(plan.locator(".figure")).to_have_text(["2/4done"])
    expect(plan.locator(".node")).to_have_count(4)
    expect(plan.locator(".edges path")).to_have_count(2)
    page.get_by_role("link", name="older").click()
    expect(page.locator(".node")).to_have_count(1)


def test_a_plan_is_paused_and_resumed(shop, repo, page):
    page.get_by_role("link", name="Plans").click()
    shop.send("lead", "api", "Outside the plan\nrun: true")
    task = repo.send("true", "--group", "night")

    button(page, "Pause").click()
    asked = page.get_by_role("dialog", name="Pause api?")
    expect(asked).to_contain_text("also holds 1 outside this plan")
    asked.get_by_role("button", name="Pause").click()
    expect(page.get_by_text("Paused: api")).to_be_visible()
    repo.start()
    expect(page.get_by_role("complementary")).to_contain_text("api onlinepaused")
    expect(page.locator(".need")).to_have_count(1)
    assert repo.show(task)["state"] == "ready"
    button(page, "Resume").click()

    expect(page.get_by_role("region", name="night")).to_contain_text("1 done")
    expect(page.locator(".figure").last).to_contain_text("in 1 run")


def test_a_pause_from_the_command_line_needs_you_and_is_lifted_here(shop, page):
    shop.ok("lead", "pause")

    need(page, "Every address is paused").click()
    button(page, "Resume").click()

    expect(page.locator(".need")).to_have_count(0)
    assert shop.ok("lead", "status").json["services"] == []


def test_a_waiting_task_is_edited_and_keeps_what_another_changed(shop, page):
    first = shop.send("lead", "api", "Add the table")
    task = shop.send("lead", "api", "Add the rutes\n\nAll four.")
    open_card(page, task)
    button(page, "Edit").click()
    form = page.get_by_role("dialog", name="Edit the task")
    expect(form.get_by_label("Task")).to_have_value("Add the rutes\n\nAll four.")
    form.get_by_label("Task").fill("Add the routes\n\nAll five.")
    form.get_by_label("After").fill(first[-8:])
    shop.ok("lead", "edit", task, "--priority", "high")

    button(page, "Save").click()
    expect(form.get_by_role("alert")).to_contain_text("lead edited its priority")
    button(page, "Save").click()

    expect(page.locator(".timeline")).to_contain_text("boss edited its text and blockers")
    shown = shop.ok("lead", "show", task).json
    assert (shown["body"], shown["priority"]) == ("Add the routes\n\nAll five.", "high")
    assert shown["blocked_by"] == [first]


def test_an_edit_of_a_task_that_was_claimed_meanwhile_is_refused_and_kept(shop, page):
    task = shop.send("lead", "api", "Add the routes")
    open_card(page, task)
    button(page, "Edit").click()
    form = page.get_by_role("dialog", name="Edit the task")
    form.get_by_label("Task").fill("Add other routes")
    shop.ok("api", "claim", task)

    for refusal in ("api claimed it", "Only a waiting task can be edited"):
        button(page, "Save").click()
        expect(form.get_by_role("alert")).to_contain_text(refusal)

    expect(form.get_by_role("alert")).not_to_contain_text("postbox")
    expect(form.get_by_label("Task")).to_have_value("Add other routes")


def test_the_picture_tells_stuck_from_waiting_however_far_back_the_cause(shop, page):
    box = Mailbox(shop.mailbox)

    def chain(*subjects):
        tasks = []
        for subject in subjects:
            tasks.append(box.send("api", subject, after=[task.id for task in tasks[-1:]]))
        return tasks

    box.cancel(chain("Withdrawn", "Next", "Further")[0].id)
    chain("Open", "Patient")
    finished, last = chain("Finished", "Last")
    for task, end in ((finished, box.report), (last, box.fail)):
        box.claim(task.id)
        end(task.id, "So it went")

    page.get_by_role("link", name="Dependencies").click()

    expect(node(page, "Further")).to_contain_text("Stuck")
    expect(node(page, "Further")).to_have_css("border-top-style", "dashed")
    expect(node(page, "Patient")).to_contain_text("Waiting")
    expect(node(page, "Patient")).to_have_css("border-top-style", "solid")
    expect(node(page, "Last")).to_contain_text("Failed")


def test_a_replaced_task_offers_its_replacement_and_no_retry(shop, page):
    old = shop.send("lead", "api", "The old way")
    shop.send("lead", "api", "The new way", "--supersedes", old)

    opened = open_card(page, old)

    expect(opened).to_contain_text("superseded")
    expect(button(page, "Retry")).to_have_count(0)
    opened.get_by_role("link", name="replaced by").click()
    expect(page.get_by_role("dialog", name="The new way")).to_be_visible()


def test_an_abandoned_edit_does_not_replace_a_newer_text_unasked(shop, page):
    task = shop.send("lead", "api", "First")
    open_card(page, task).get_by_role("button", name="Edit").click()
    form = page.get_by_role("dialog", name="Edit the task")
    form.get_by_label("Task").fill("Mine")
    button(page, "Back").click()
    shop.ok("lead", "edit", task, "Theirs")
    expect(page.locator(".timeline")).to_contain_text("lead edited its text")

    button(page, "Edit").click()
    button(page, "Save").click()

    expect(form.get_by_role("alert")).to_contain_text("lead edited its text")
    assert shop.ok("lead", "show", task).json["body"] == "Theirs"


def test_the_picture_of_a_long_plan_shows_what_is_left(shop, board):
    # The clock stands still, because a fast machine finishes several tasks in one millisecond.
    box, tasks = Mailbox(shop.mailbox, durability="fast", _clock=FakeClock()), []
    for number in range(260):
        tasks.append(
            box.send("api", f"Step {number}", group="long", after=[t.id for t in tasks[-1:]])
        )
    for task in tasks[:230]:
        box.claim(task.id)
        box.report(task.id)

    plan = board.api("plans")["plan"]

    assert plan["cut"] and {node["id"] for node in plan["nodes"]} == {t.id for t in tasks[60:]}
