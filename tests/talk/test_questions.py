"""Which reply ends which wait, and the boss's answers to other agents' questions."""

import pytest

from postbox import WaitTimeout


@pytest.fixture
def boss(open_box):
    return open_box("boss")


@pytest.fixture
def task(lead, api):
    sent = lead.send("api", "Add a cache")
    api.claim(sent.id)
    return sent


def answer_to(box, question):
    """None while it waits."""
    try:
        return box.wait_for_answer(question.id, timeout=0)[0].reply.body
    except WaitTimeout:
        return None


def asked(box, item, text):
    question = box.reply(item.id, text)
    assert answer_to(box, question) is None
    return question


def test_an_answer_to_one_question_leaves_the_other_waiting(lead, api, task):
    first, second = asked(api, task, "Redis?"), asked(api, task, "Drop the table?")

    lead.reply(first.id, "Yes")

    assert (answer_to(api, second), answer_to(api, first)) == (None, "Yes")


def test_a_reply_to_the_task_or_to_a_settled_question_still_answers(lead, api, task):
    first = asked(api, task, "Redis?")
    lead.reply(first.id, "Yes")
    assert answer_to(api, first) == "Yes"

    for parent, text in ((first, "Version 7"), (task, "Port 6379")):
        question = asked(api, task, "And?")
        lead.reply(parent.id, text)
        assert answer_to(api, question) == text


def test_the_boss_answers_the_one_open_question_by_naming_the_task(lead, api, boss, task, mail):
    question = asked(api, task, "Redis or memcached?")

    boss.reply(task.id, "Redis")

    assert answer_to(api, question) == "Redis"
    assert mail(lead) == []


def test_of_two_open_questions_the_boss_must_name_one(shop):
    task = shop.send("lead", "api", "Add a cache", "--source", "boss")
    ids = [shop.run("api", "reply", task, text, "--timeout", "0.1s").json["id"] for text in "AB"]

    warning = shop.ok("lead", "reply", task, "Yes", "--source", "boss").err

    assert f"reply to {ids[0][-8:]} or {ids[1][-8:]}" in warning
    assert shop.run("api", "wait", *ids, "--any", "--timeout", "0.1s").code == 7


def test_another_third_party_answers_nothing(api, web, task):
    question = asked(api, task, "Redis or memcached?")

    web.reply(task.id, "Redis")

    assert answer_to(api, question) is None
