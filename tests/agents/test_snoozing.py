import re

from support.agents import repeat
from support.model_api import tool
from support.sending import send_with_fields

from postbox.model.times import iso
from postbox.schedules import keeping

PERSON = "mail:ops@example.com"


def mail(lead, text, source=PERSON):
    fields = {"sender_zone": "+02:00"}
    return send_with_fields(lead, "helper", text, fields, key=text, session=None, source=source)


def test_a_snoozed_task_goes_on_later_and_cannot_be_put_off_again(team, models, lead):
    team.write("[agents.helper]")
    again = [tool("snooze", until="1s"), tool("schedule", task="Again", at="1s")]
    models.scripts = {"helper": [tool("snooze", until="2s"), again, repeat]}
    task = lead.send("helper", "Remind me")

    (running := team.start()).until("reported")

    done = lead.show(task.id)
    assert "waiting" in [event["event"] for event in running.events]
    assert "The snooze is over" in models.requests[1].news
    assert done.history[-2]["at"] >= done.envelope.fields["snoozed_until"]
    assert (done.outcome.count("was put off before"), done.attempts) == (2, 0)


def test_a_schedule_answers_its_sender_in_the_thread_and_cannot_schedule_itself(team, models, lead):
    team.write("[agents.helper]")
    models.scripts = {"helper": [tool("schedule", task="Send the figures", at="1s"), repeat]}
    asked = mail(lead, "Send me the figures in a moment")
    running = team.start()

    running.until("reported")
    replay = lead.show(running.until("reported")["id"])

    assert (replay.body, replay.source) == ("Send the figures", PERSON)
    assert replay.envelope.fields["conversation"] == asked.id
    assert "in a moment" in models.requests[-1].told and "(+02:00)" in models.requests[-2].news
    assert "was put off before" in replay.outcome and keeping.every(lead, print) == []


def test_times_are_the_senders_and_only_the_sender_can_unsnooze(team, models, lead):
    team.write("[agents.helper]")
    running = team.start()

    def ask(text, *script, source=PERSON, until="reported"):
        models.scripts = {"helper": [*script, repeat]}
        task = mail(lead, text, source)
        while running.until(until)["id"] != task.id:
            pass
        return lead.show(task.id)

    asleep = ask("Later", tool("snooze", until="2040-01-31T09:00"), until="waiting")
    weekly = ask("Weekly", tool("schedule", task="Figures", cron="0 9 * * mon"))
    (schedule,) = keeping.every(lead, print)
    assert iso(asleep.not_before_ms).startswith("2040-01-31T07:00")
    assert "T07:00" in iso(schedule.next_ms) and "09:00 (+02:00)" in weekly.outcome
    assert "15 minutes" in ask("Often", tool("schedule", task="x", cron="* * * * *")).outcome

    listed = re.findall(r"^(\w{8}):", ask("List", tool("unsnooze")).outcome, re.MULTILINE)
    assert listed == [schedule.id[-8:], asleep.id[-8:]]
    both = [tool("unsnooze", id=short) for short in listed]
    assert ask("Theirs", both, source="mail:x@example.com").outcome.count("There is no") == 2
    ask("Stop", both)

    assert "The snooze is over" in lead.wait(asleep.id, timeout="90s")[0].outcome
    assert keeping.every(lead, print) == []


def test_a_task_from_another_site_is_promised_no_answers_that_cannot_reach_it(
    team, models, lead, shop
):
    team.write("[agents.helper]")
    models.scripts = {"helper": [tool("schedule", task="Look again", at="1h"), repeat]}
    task = send_with_fields(lead, "helper", "Remind me", {"home": "laptop"}, key="k", session="s")

    team.once()

    assert "from another site cannot schedule" in lead.show(task.id).outcome
    assert not list(shop.mailbox.glob("schedules/*"))
