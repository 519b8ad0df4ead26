import threading
from pathlib import Path

from support.agents import fan_out, repeat
from support.model_api import tool
from support.sending import send_with_fields
from support.waiting import eventually

from postbox.tasks.delegating import Delegation

ROSTER = """
[agents.coordinator]
instructions = "Your team:\\n{{coworkers}}"
[agents.legal]
description = "Reads contracts."
[agents.books]
description = "Knows the figures."
model = "openai:small"
"""


def test_a_fan_out_comes_back_as_one_answer_with_one_slot_and_no_attempt_spent(team, models, lead):
    team.write(ROSTER, top="concurrency = 1")
    models.scripts = {
        "coordinator": [fan_out(legal="May we?", books="Can we?"), repeat],
        "legal": ["We may."],
        "books": ["We can."],
    }
    task = lead.send("coordinator", "Shall we buy it?")

    ran = team.once()

    done = lead.show(task.id)
    assert (ran.code, ran.err, done.state, done.attempts) == (0, "", "done", 0)
    assert "We may." in done.outcome and "We can." in done.outcome
    own = [event["event"] for event in ran.events if event["agent"] == "coordinator"]
    assert own == ["claimed", "waiting", "claimed", "reported"]
    assert "team:\n- legal: Reads contracts.\n- books: Knows" in models.requests[0].system
    assert len(models.asked("coordinator")) == 2
    assert {record["address"] for record in done.history} == {"coordinator"}


def test_a_subtask_that_dies_is_an_answer_too(team, models, lead):
    team.write(ROSTER + "max_turns = 1")
    models.scripts = {
        "coordinator": [fan_out(legal="May we?", books="Can we?"), repeat],
        "legal": ["We may."],
        "books": [tool("report_status", text="Still counting")],
    }
    task = lead.send("coordinator", "Shall we buy it?")

    team.once()

    outcome = lead.show(task.id).outcome
    assert "We may." in outcome and "did not do it (failed)" in outcome and "max_turns" in outcome


def test_a_session_may_be_a_coworker_and_the_wait_outlives_the_process(team, models, lead, shop):
    team.write('[agents.coordinator]\ncoworkers = ["api"]')
    (brief := shop.home / "brief.txt").write_text("The terms")
    passing_on = tool("delegate", to="API", task="Check these", attachments=["brief.txt"])

    def attach_theirs(request):
        return tool("attach_file", name="checked.txt", path=request.news.split("Attached: ")[-1])

    models.scripts = {"coordinator": [passing_on, attach_theirs, "Here it is."]}
    task = lead.send("coordinator", "Have it checked", attach=[brief])
    team.once()
    assert (lead.show(task.id).state, lead.claim_next(identities=["coordinator"])) == (
        "ready",
        None,
    )

    subtask = shop.ok("api", "claim", "--next").json
    assert Path(subtask["attachments"][0]).read_text() == "The terms"
    (checked := shop.home / "mine.txt").write_text("Sound")
    shop.ok("api", "report", subtask["id"], "Done", "--attach", checked)
    team.once()

    sent_back = Path(lead.show(task.id).attachments[-1])
    assert (sent_back.name, sent_back.read_text()) == ("checked.txt", "Sound")


def test_a_slip_in_one_subtask_sends_none(team, models, lead):
    team.write(ROSTER)
    models.scripts = {"coordinator": [fan_out(legal="May we?", api="Delete it all"), repeat]}
    task = lead.send("coordinator", "Shall we buy it?")

    team.once()

    assert "is no coworker of yours. Ask legal or books" in lead.show(task.id).outcome
    assert [found.id for found in lead.search()] == [task.id]


def test_two_agents_cannot_pass_a_task_back_and_forth_for_ever(team, models, lead):
    team.write("[agents.ping]\n[agents.pong]")
    models.scripts = {"ping": [fan_out(pong="You"), repeat], "pong": [fan_out(ping="You"), repeat]}
    task = lead.send("ping", "Who does it?")

    team.once()

    assert "passed on 3 times" in lead.show(task.id).outcome
    assert len(list(lead.search())) == 4


def test_a_subtask_that_nobody_takes_or_needs_is_withdrawn(team, models, lead):
    outsider = 'coworkers = ["api"]'
    team.write('[agents.hasty]\nmax_wait = "1s"\n[agents.patient]', defaults=outsider)
    models.scripts = dict.fromkeys(("hasty", "patient"), (fan_out(api="Look"), repeat))
    hasty, patient = lead.send("hasty", "Soon"), lead.send("patient", "Whenever")
    running = team.start()

    running.until("reported", "hasty")
    assert "no answer came in time" in lead.show(hasty.id).outcome
    (subtask,) = eventually(lambda: lead.show(patient.id).blocked_by)
    assert lead.show(subtask).state == "ready"
    lead.cancel(patient.id)
    eventually(lambda: lead.show(subtask).dead_reason == "cancelled")


def test_a_dead_subtask_still_holds_up_any_other_task(lead):
    parent = lead.send("coordinator", "The whole")
    part = send_with_fields(
        lead, "legal", "A part", {"delegated_by": parent.id}, key="k", session="s"
    )
    lead.send("web", "Later", after=[part.id])
    lead.cancel(part.id)

    assert lead.claim_next(identities=["web"]) is None


def test_a_cancelled_task_stops_its_conversation_and_the_agent_goes_on(team, models, lead):
    team.write("[agents.helper]")
    never = threading.Event()
    models.scripts = {"helper": [lambda r: "ok" if "Quick" in r.news else str(never.wait(90))]}
    slow = lead.send("helper", "Slow")
    running = team.start()
    eventually(lambda: models.requests)

    lead.cancel(slow.id)

    assert running.until("lost")["id"] == slow.id
    assert lead.wait(lead.send("helper", "Quick").id, timeout="90s")[0].outcome == "ok"
    never.set()


def test_among_a_hundred_agents_each_finds_only_what_is_theirs(lead):
    names = [f"agent{number}" for number in range(100)]
    parent = lead.send("api", "The whole")
    ours, theirs = (
        send_with_fields(
            lead, "web", "A part", {"delegated_by": parent.id}, key=name, session="s", source=name
        )
        for name in ("agent7", "stranger")
    )
    task = lead.send("agent99", "Yours", force=True)
    lead.cancel(parent.id)

    Delegation(lead.context, "crew").withdraw_needless(names)

    assert (lead.show(ours.id).state, lead.show(theirs.id).state) == ("dead", "ready")
    assert lead.claim_next(identities=names).task_id == task.id
    assert lead.claim_next(identities=names) is None
