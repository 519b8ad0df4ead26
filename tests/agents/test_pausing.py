import threading

from support.model_api import tool
from support.waiting import eventually


def test_one_agent_is_paused_and_the_other_goes_on(team, lead):
    team.write("[agents.legal]\n[agents.books]", top="concurrency = 1")
    running = team.start()

    lead.pause("legal")
    assert "paused in part: lead paused legal" in running.until("paused")["text"]
    held, free = lead.send("legal", "Held", priority="high"), lead.send("books", "Free")

    assert running.until("reported")["id"] == free.id
    assert [service.kind for service in lead.services() if not service.ok] == ["pause", "agents"]
    lead.resume("legal")
    running.until("running")
    assert running.until("reported")["id"] == held.id


def test_now_stops_a_conversation_which_goes_on_from_there(team, models, lead, shop):
    team.write("[agents.helper]")
    paused = threading.Event()
    script = [tool("report_status", text="Half way"), lambda _: paused.wait(90) and "Finished"]
    models.scripts = {"helper": script}
    running = team.start()
    task = lead.send("helper", "A long job")
    eventually(lambda: len(models.requests) == 2)

    assert shop.ok("lead", "pause", "helper", "--now").json["given_back"] == [task.id]
    assert running.until("released")["text"] == "lead paused helper"
    paused.set()
    lead.resume()

    running.until("reported")
    assert (lead.show(task.id).outcome, lead.show(task.id).attempts) == ("Finished", 0)
    assert [request.turn for request in models.requests] == [0, 1, 1]


def test_once_exits_saying_why(team, models, lead):
    team.write("[agents.helper]")
    lead.send("helper", "Held")
    lead.pause()

    ran = team.once()

    assert ran.code == 0 and [event["event"] for event in ran.events] == ["paused"]
    assert models.requests == []
