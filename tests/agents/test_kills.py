import json
import signal
import sys
import threading
from pathlib import Path

from support.agents import fan_out, repeat
from support.model_api import tool
from support.signals import signal_another_thread
from support.waiting import eventually


def test_a_kill_at_any_point_of_a_fan_out_gives_one_set_of_subtasks_and_one_report(
    team, models, shop
):
    team.write("[agents.coordinator]\n[agents.legal]\n[agents.books]", top="concurrency = 1")
    models.scripts = {
        # It words its subtasks anew each time that it is asked, as a model would.
        "coordinator": [lambda _: fan_out(legal=f"{len(models.requests)}?", books="And?"), repeat],
        "legal": ["We may."],
        "books": ["We can."],
    }
    program = [sys.executable, Path(__file__).with_name("killed.py"), shop.home, team.roster]

    ran = shop.execute(program, "lead", team.env, timeout=900)

    results = [json.loads(line) for line in ran.out.splitlines()]
    assert ran.code == 0 and len(results) > 30
    for result in results:
        assert result["tasks"] == [[name, "done"] for name in ("books", "coordinator", "legal")]
        assert result["reports"] == 1
        assert "We may." in result["outcome"] and "We can." in result["outcome"]


def test_a_command_that_was_under_way_is_not_run_again(team, models, lead, shop):
    team.write('[agents.helper]\ntools = ["shell"]', top='ttl = "2s"')
    paying = tool("shell", command="echo paid >> ledger; kill -9 $PPID")
    models.scripts = {"helper": [paying, repeat]}
    task = lead.send("helper", "Pay the bill")

    assert team.once().code == -signal.SIGKILL
    team.start().until("reported")

    assert (shop.root / "lead/ledger").read_text() == "paid\n"
    assert "may or may not have had its effect" in lead.show(task.id).outcome


def test_a_stopped_agent_gives_its_task_back_and_the_next_goes_on_from_there(team, models, lead):
    team.write("[agents.helper]")
    stopped = threading.Event()
    script = [tool("report_status", text="Half way"), lambda _: stopped.wait(90) and "Finished"]
    models.scripts = {"helper": script}
    task = lead.send("helper", "A long job")
    running = team.start()
    eventually(lambda: len(models.requests) == 2)

    for sign in (signal.SIGTERM, signal.SIGINT):
        running.process.send_signal(sign)
    running.until("released")
    stopped.set()
    team.once()

    done = lead.show(task.id)
    assert (running.process.wait(), done.outcome, done.attempts) == (0, "Finished", 0)
    assert [note["text"] for note in done.notes] == ["Half way"]
    assert [request.turn for request in models.requests] == [0, 1, 1]
    assert lead.services() == []


def test_a_signal_stops_the_roster_whichever_thread_takes_it(team):
    team.write("[agents.helper]")
    running = team.start()

    signal_another_thread(running.process, signal.SIGTERM)

    assert running.process.wait(30) == 0


def test_status_says_that_a_killed_roster_died_until_it_runs_again(team, shop):
    team.write("[agents.helper]")
    running = team.start()
    assert [s["text"] for s in shop.ok("lead", "status").json["services"]] == ["running 1 agent"]

    running.kill()

    [line] = shop.ok("lead", "status").json["services"]
    assert (line["ok"], line["has_died"], line["addresses"]) == (False, True, ["helper"])
    team.once()
    assert shop.ok("lead", "status").json["services"] == []
