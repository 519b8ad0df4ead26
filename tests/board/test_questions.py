"""An answer reaches the question that the person chose, and ends that wait alone."""

import json

from playwright.sync_api import expect
from support.board import button, card, lane, need, open_card

from postbox import Mailbox


def answer(page, text):
    page.get_by_role("textbox", name="Reply").fill(text)
    button(page, "Reply").click()
    expect(page.get_by_role("textbox", name="Reply")).to_have_value("")


def heard(process):
    return [reply["body"] for reply in json.loads(process.communicate(timeout=60)[0])["replies"]]


def test_of_two_agents_in_one_thread_the_chosen_one_gets_the_answer(shop, page, waiting):
    task = shop.send("lead", "api", "Tidy the database", "--source", "boss")
    api = waiting("api", "reply", task, "May I drop the legacy table?")
    expect(need(page, "May I drop")).to_be_visible()
    web = waiting("web", "reply", task, "May I deploy now?")
    expect(card(page, "To do", "Tidy the database")).to_contain_text("2 questions")

    need(page, "May I drop").click()
    expect(page.locator("#reply")).to_contain_text("Answering api: May I drop the legacy table?")
    answer(page, "Yes")

    assert heard(api) == ["Yes"]
    assert shop.ok("web", "inbox", "--json").json["messages"] == []
    button(page, "Answer web: May I deploy now?").click()
    answer(page, "No")
    assert heard(web) == ["No"]


def test_of_two_questions_from_one_agent_only_the_chosen_wait_ends(shop, page, waiting):
    task = shop.send("lead", "api", "Tidy the database", "--source", "boss")
    first = waiting("api", "reply", task, "May I add an index?")
    expect(need(page, "May I add")).to_be_visible()
    second = waiting("api", "reply", task, "May I drop the table?")
    expect(need(page, "May I drop")).to_be_visible()

    open_card(page, task).get_by_role("textbox", name="Reply").fill("Yes")
    expect(page.locator("#reply")).to_contain_text("Choose the question")
    button(page, "Reply").click()
    expect(page.locator("#reply")).to_contain_text("Nothing was sent")
    button(page, "Answer api: May I add an index?").click()
    button(page, "Reply").click()

    assert heard(first) == ["Yes"]
    button(page, "Answer api: May I drop the table?").click()
    answer(page, "No")
    assert heard(second) == ["No"]


def test_a_question_that_arrives_while_one_writes_does_not_take_the_text(shop, page, waiting):
    task = shop.send("lead", "api", "Tidy the database", "--source", "boss")
    open_card(page, task).get_by_placeholder("Write to api").fill("Yes, it is urgent")
    api = waiting("api", "reply", task, "May I drop the table?")
    expect(page.locator("#reply")).to_contain_text("This answers no question")

    button(page, "Reply").click()

    expect(page.locator(".thread")).to_contain_text("Yes, it is urgent")
    button(page, "Answer api: May I drop the table?").click()
    answer(page, "No")
    assert heard(api) == ["No"]


def test_a_question_between_agents_is_marked_and_can_be_answered(shop, page, waiting):
    task = shop.send("lead", "api", "Add a cache")
    shop.ok("api", "claim", task)
    api = waiting("api", "reply", task, "Name the cache to use")
    expect(need(page, "Name the cache")).to_contain_text("api to lead")

    card(page, "Doing", "Add a cache").filter(has_text="question").click()
    expect(page.locator("#reply")).to_contain_text("Answering api: Name the cache to use")
    answer(page, "Redis")

    assert heard(api) == ["Redis"]
    expect(page.locator(".need")).to_have_count(0)
    assert shop.ok("lead", "inbox", "--json").json["messages"] == []


def test_a_question_can_be_left_to_the_agent_that_was_asked(shop, page, waiting):
    api = waiting("api", "tell", "lead", "Which port?")

    button(page, "Leave the question from api to lead").click()

    expect(page.locator(".need")).to_have_count(0)
    (asked,) = shop.ok("lead", "inbox", "--json").json["messages"]
    shop.ok("lead", "reply", asked["id"], "8080")
    assert heard(api) == ["8080"]


def test_a_question_goes_when_its_task_is_finished_without_the_answer(shop, page):
    task = shop.send("lead", "api", "Add a cache")
    shop.ok("api", "claim", task)
    assert shop.run("api", "reply", task, "Redis?", "--timeout", "0.1s").code == 7
    expect(need(page, "Redis?")).to_be_visible()

    shop.ok("api", "report", task, "I took Redis")

    expect(page.locator(".need")).to_have_count(0)


def test_on_a_phone_a_question_comes_first_and_opens_on_the_screen(shop, busy, board, visit):
    task = shop.send("lead", "api", "Migrate\n\n" + "A long brief.\n\n" * 80, "--source", "boss")
    shop.ok("api", "reply", task, "May I lock the table?")
    page = visit(board.url, viewport={"width": 390, "height": 844}, has_touch=True)

    expect(need(page, "May I lock")).to_be_in_viewport(ratio=1)
    assert (
        lane(page, "Needs you").bounding_box()["y"] < page.get_by_role("main").bounding_box()["y"]
    )
    need(page, "May I lock").tap()

    expect(page.locator(".thread").get_by_text("May I lock the table?")).to_be_in_viewport(ratio=1)


def test_every_message_can_be_reached_and_shows_its_subject(shop, page):
    box = Mailbox(shop.mailbox, identities=["api"], durability="fast")
    for number in range(26):
        box.tell("boss", f"Body {number}.", subject=f"Subject {number}.")
    expect(lane(page, "Needs you").get_by_role("heading")).to_contain_text("26")

    button(page, "Show more of 6").click()

    expect(need(page, "Body 0.")).to_contain_text("Subject 0.")
    expect(page.locator(".need")).to_have_count(26)


def test_a_second_answer_to_an_old_question_leaves_the_new_one_waiting(shop, page, waiting):
    task = shop.send("lead", "api", "Tidy the database", "--source", "boss")
    first = waiting("api", "reply", task, "Add an index?")
    need(page, "Add an index?").click()
    answer(page, "Yes")
    assert heard(first) == ["Yes"]
    second = waiting("api", "reply", task, "Drop the table?")
    expect(page.locator(".thread")).to_contain_text("Drop the table?")

    button(page, "Answer api: Add an index?").click()
    answer(page, "And on the name too")

    button(page, "Answer api: Drop the table?").click()
    answer(page, "No")
    assert heard(second) == ["No"]


def test_each_question_keeps_its_own_draft(shop, page):
    task = shop.send("lead", "api", "Tidy the database", "--source", "boss")
    box = open_card(page, task).get_by_role("textbox", name="Reply")
    for name in ("api", "web"):
        shop.ok(name, "reply", task, "May I?")
        button(page, f"Answer {name}: May I?").click()
        box.fill(f"For {name}")

    button(page, "Answer api: May I?").click()
    expect(box).to_have_value("For api")
    page.reload()
    button(page, "Answer web: May I?").click()

    expect(box).to_have_value("For web")


def test_a_text_goes_to_whom_it_was_begun_for(shop, page):
    task = shop.send("lead", "api", "Tidy up")
    open_card(page, task).get_by_placeholder("Write to api").fill("Leave the tests")
    shop.ok("lead", "move", task, "--to", "web")
    expect(page.locator(".timeline")).to_contain_text("reassigned it to web")
    expect(page.locator("#answering")).to_have_text("To api")

    button(page, "Reply").click()

    expect(page.locator(".toast")).to_have_text("Sent to api.")


def test_an_agent_that_waits_comes_before_mail_and_a_url_asks_nothing(shop, page, waiting):
    shop.ok("web", "tell", "boss", "Deployed to https://example.org/?id=1")
    shop.ok("web", "tell", "boss", "Shall I announce it?")
    waiting("api", "tell", "lead", "Name the port")

    expect(page.locator(".need .state")).to_have_text(["Question", "Question", "Message"])
    expect(page.locator(".need").first).to_contain_text("Name the port")
