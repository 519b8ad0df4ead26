import pytest
from support.processes import is_running

from postbox.tasks.taking_over import make_next_move


def shown(shop, task):
    return shop.ok("lead", "show", task).json


@pytest.mark.parametrize("is_worker_alive", [True, False])
def test_the_run_is_gone_when_the_caller_has_the_task(shop, start, written, is_worker_alive):
    task = shop.send("lead", "api", "Add GET /health")
    worker = start("echo half > work; echo $$ > pid; sleep 300")
    pid = written("pid").strip()
    if not is_worker_alive:
        worker.process.kill()

    taken = shop.ok("lead", "claim", task, "--take-over").json

    assert not is_running(pid) and written("work") == "half\n"
    assert (taken["folder"], taken["resume_command"]) == (str(shop.root / "api"), None)
    held = shown(shop, task)
    assert (held["holder"], held["attempts"], held["refused"]) == ("lead", 0, [])
    assert shop.ok("lead", "claim", task, "--take-over").json["repeated"]


def test_a_take_over_that_dies_half_way_only_delays_the_task(open_box, clock):
    box = open_box("api")
    task = box.send("api", "Add GET /health").id
    box.claim(task, session="worker")

    make_next_move(box._context, task, box._reader("person"), 60_000, False)

    assert box.claim_next(session="worker") is None
    clock.advance("1m")
    assert box.claim_next(session="worker").task.attempts == 0


def test_the_printed_command_hands_it_back_from_any_folder(shop):
    task = shop.send("lead", "api", "Add GET /health")
    shop.run("api", "work", "--once", "--", "false")  # It now waits out its backoff.

    printed = shop.terminal("lead", "claim", task, "--take-over")
    shop.ok("api", *printed.rpartition(": postbox ")[2].split())

    shop.ok("api", "work", "--once", "--", "cat")
    assert shown(shop, task)["status"] == "done"


def test_a_dead_task_is_revived_with_all_its_attempts(shop):
    task = shop.send("lead", "api", "Add GET /health")
    shop.ok("api", "claim", task)
    shop.ok("api", "fail", task)

    shop.ok("api", "claim", task, "--take-over")

    held = shown(shop, task)
    assert (held["holder"], held["attempts"], held["dead_reason"]) == ("api", 0, None)


def test_a_session_that_loses_its_task_is_told_and_so_is_the_sender(shop):
    task = shop.send("lead", "api", "Add GET /health")
    shop.ok("api", "claim", task, "--session", "window")

    shop.ok("api", "claim", task, "--take-over")

    assert "you no longer hold it" in shop.prompt("api", "window").model
    assert "api took it over" in shop.prompt("lead", "sender").model
    assert "took it over" in shop.run("api", "report", task, "Late", "--session", "window").refused(
        4
    )


def test_what_cannot_be_taken_over_is_refused(shop):
    first = shop.send("lead", "api", "First")
    second = shop.send("lead", "api", "Second", "--after", first)

    assert "--take-over --force" in shop.run("web", "claim", first, "--take-over").refused(3)
    assert "waits for" in shop.run("api", "claim", second, "--take-over").refused(3)
    assert "needs an ID" in shop.run("api", "claim", "--next", "--take-over").refused(2)
    shop.ok("api", "work", "--once", "--", "cat")
    assert "finished it" in shop.run("api", "claim", first, "--take-over").refused(3)
