import pytest

from postbox.config.settings import apply
from postbox.store.disk import Disk

CODE = "Run this:\n\n```sh\nmake  Clean\n```\n\nThen report."


@pytest.fixture(params=["task", "message"])
def send(request, lead):
    return lead.send if request.param == "task" else lead.tell


def test_a_repeat_gives_the_first_and_has_no_other_effect(send, lead, mailbox):
    first = send("api", CODE)
    files = sorted(mailbox.rglob("*")), list(lead.log())

    again = send("API", CODE.replace("Run this:", "  run   THIS:").replace("Then ", "then\n"))

    assert (again.id, again.repeated) == (first.id, True)
    assert (sorted(mailbox.rglob("*")), list(lead.log())) == files


@pytest.mark.parametrize(
    "other",
    [
        {"body": CODE.replace("make  Clean", "make Clean")},
        {"body": CODE.replace("make  Clean", "make  clean")},
        {"subject": "Urgent"},
        {"source": "web"},
        {"dedupe": False},
    ],
    ids=["spacing in code", "case in code", "subject", "sender", "asked for"],
)
def test_what_differs_is_sent(send, other):
    assert send("api", CODE).id != send("api", **{"body": CODE, **other}).id


def test_another_target_or_a_day_later_is_no_repeat(send, clock):
    first = send("api", "text")
    assert send("web", "text").id != first.id

    clock.advance("25h")
    second = send("api", "text")
    assert (second.id != first.id, send("api", "text").id) == (True, second.id)


@pytest.mark.parametrize(("window", "later", "is_repeat"), [("10m", "11m", 0), ("7d", "3d", 1)])
def test_the_window_can_be_set_and_cleanup_keeps_to_it(lead, clock, window, later, is_repeat):
    apply(lead._context.config, "dedupe_window", window)
    first = lead.send("api", "text")

    clock.advance(later)
    lead.cleanup(delete=True)

    assert (lead.send("api", "text").id == first.id) == is_repeat


def test_what_is_no_longer_open_can_be_sent_again_and_again(lead, api, mailbox):
    ids = set()
    for _ in range(15):
        task, message = lead.send("api", "text"), lead.tell("api", "text")
        api.claim(task.id)
        assert lead.send("api", "text").id == task.id
        api.report(task.id)
        api.ack(message.id)
        ids |= {task.id, message.id}

    assert len(ids) == 30 and len(list((mailbox / ".repeats").iterdir())) == 2


def test_replies_are_never_taken_for_repeats(lead, api):
    question = api.tell("lead", "Ready?")

    assert lead.reply(question.id, "Yes").id != lead.reply(question.id, "Yes").id


def test_a_damaged_hint_costs_one_repeat_and_no_more(send, mailbox):
    send("api", "text")
    (marker,) = (mailbox / ".repeats").iterdir()
    marker.unlink()
    marker.write_text("noise")

    assert send("api", "text").id == send("api", "text").id


class Stopped(BaseException):
    """The sender's process is paused for good."""


def test_a_sender_that_lost_the_race_for_a_spent_marker_is_not_published(lead, open_box, mailbox):
    """Three senders have read the marker of a closed task, and each offers to replace it."""

    def sender(before_offer, stops=False):
        class Racing(Disk):
            def link(self, source, destination):
                is_offer = "." in destination.rpartition("/")[2]
                if is_offer and before_offer:
                    before_offer.pop()()
                super().link(source, destination)
                if is_offer and stops:
                    raise Stopped

        return open_box("lead", _disk=Racing())

    def second():
        with pytest.raises(Stopped):
            sender([lambda: won.append(lead.send("api", "Same"))], stops=True).send("api", "Same")

    won = []
    lead.cancel(lead.send("api", "Same").id)

    third = sender([second]).send("api", "Same")

    assert (third.id, third.repeated) == (won[0].id, True)
    assert [path.stem for path in (mailbox / "ready").iterdir()] == [third.id]
