import json
import os

import pytest
from support.waiting import eventually

from postbox import load_config
from postbox.desk import Desk
from postbox.work.options import WorkOptions
from postbox.work.worker import CommandWorker

GATED = 'echo $$ > pid; until [ -e go ]; do sleep 0.05; done; echo "$POSTBOX_TASK"'


def services(shop):
    return {each["kind"]: each for each in shop.ok("lead", "status").json["services"]}


def test_running_work_finishes_and_the_next_task_waits_for_the_resume(shop, start, written):
    first, second = (shop.send("lead", "api", text) for text in ("First", "Second"))
    worker = start(GATED)
    written("pid")

    assert shop.ok("lead", "pause", "api").json["running"] == [first]
    assert "lead paused api" in worker.until("paused")["text"]
    eventually(lambda: not services(shop)["worker"]["ok"])
    (shop.root / "api/go").touch()
    assert worker.until("reported")["id"] == first
    shop.ok("lead", "resume", "api")

    events = [json.loads(worker.process.stdout.readline()) for _ in range(3)]
    assert [(e["event"], e["id"]) for e in events] == [
        ("running", None),
        ("claimed", second),
        ("reported", second),
    ]
    assert list(services(shop)) == ["worker"] and services(shop)["worker"]["ok"]


def test_now_ends_the_run_and_gives_its_task_back_before_it_answers(shop, start, written):
    task = shop.send("lead", "api", "Long")
    worker = start(GATED)
    pid = int(written("pid"))

    said = shop.ok("lead", "pause", "--now").json

    assert (said["given_back"], said["running"], said["held"]) == ([task], [], [])
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    shown = shop.ok("lead", "show", task).json
    assert (shown["status"], shown["attempts"]) == ("ready", 0)
    assert [(r["ending"], r["why"]) for r in shown["runs"]] == [
        ("interrupted", "lead paused every address")
    ]
    (shop.root / "api/go").touch()
    shop.ok("lead", "resume")
    assert worker.until("reported")["id"] == task


def test_a_resume_while_the_run_is_being_stopped_spends_no_attempt(shop, start, written):
    task = shop.send("lead", "api", "Long")
    ends_slowly = "trap 'echo > stopping; until [ -e go ]; do sleep 0.05; done; exit 1' TERM"
    worker = start(f"{ends_slowly}; {GATED}")
    written("pid")
    lead = Desk(load_config(shop.root / "lead"))

    lead.pause(now=True)
    written("stopping")
    lead.resume()
    (shop.root / "api/go").touch()

    assert worker.until("released")["id"] == worker.until("reported")["id"] == task
    assert lead.show(task).attempts == 0


def test_a_claim_that_races_now_starts_no_run(shop, monkeypatch):
    monkeypatch.setenv("HOME", str(shop.home))
    task, config = shop.send("lead", "api", "Raced"), load_config(shop.root / "api")

    class Raced(CommandWorker):
        def _claim(self):
            claim = super()._claim()
            Desk(config).pause("api", now=True)
            return claim

    options = WorkOptions(["touch", "ran"], {}, None, True, config.cwd)
    events = [event["event"] for event in Raced(config, options, print).events()]

    shown = shop.ok("lead", "show", task).json
    assert "released" in events and not (shop.root / "api/ran").exists()
    assert (shown["status"], shown["attempts"], shown["runs"]) == ("ready", 0, [])


def test_a_worker_for_two_addresses_goes_on_with_the_other(shop, start, written):
    other = shop.send("lead", "web", "Runs")
    worker = start(GATED, "--identities", "api,web")
    written("pid")
    shop.send("lead", "api", "Held", "--priority", "high")
    later = shop.send("lead", "web", "Later")

    said = shop.ok("lead", "pause", "api", "--now").json

    assert said["given_back"] == said["running"] == []
    assert "paused in part" in worker.until("paused")["text"]
    (shop.root / "api/go").touch()
    assert [worker.until("reported")["id"] for _ in range(2)] == [other, later]


def test_once_exits_saying_why_and_leaves_no_line_that_outlasts_the_pause(shop):
    shop.send("lead", "api", "Held")
    shop.ok("lead", "pause")

    said = shop.ok("api", "work", "--once", "--", "cat").json

    assert said["event"] == "paused" and said["text"].endswith("postbox resume")
    shop.ok("lead", "resume")
    assert services(shop) == {} and len(shop.files("ready")) == 1


def test_until_keeps_waiting(shop, start):
    shop.send("lead", "api", "Held", "--group", "night")
    shop.ok("lead", "pause", "api")
    worker = start("cat", "--until", "night")
    worker.until("paused")

    shop.ok("lead", "resume")

    assert "is done" in worker.until("ended")["text"] and worker.process.wait(60) == 0
