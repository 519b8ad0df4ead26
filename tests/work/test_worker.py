import json
import os
import signal

import pytest
from support.processes import is_running
from support.shop import BUNDLED
from support.signals import signal_another_thread
from support.waiting import eventually

from postbox import Mailbox

LIMIT = "You've hit your limit · resets 3pm (Europe/Berlin)"


def once(shop, script, *flags):
    return shop.run("api", "work", "--once", *flags, "--", "sh", "-c", script)


def shown(shop, task):
    return shop.ok("lead", "show", task).json


def test_the_task_goes_to_stdin_as_text_and_the_output_comes_back(shop):
    text = "don't run `touch a` or $(touch b); 配置"
    task = shop.send("lead", "api", text)
    other = shop.send("lead", "web", "Not for this worker")

    assert once(shop, 'cat; echo "for $POSTBOX_FROM"; echo noise >&2').code == 0

    assert shown(shop, task)["outcome_ref"] == f"{text}\nfor lead"
    assert shown(shop, other)["status"] == "ready"
    assert os.listdir(shop.root / "api") == [".postbox.toml"]


def test_once_also_does_what_a_finished_task_frees(shop):
    first = shop.send("lead", "api", "First")
    second = shop.send("lead", "api", "Second", "--after", first)

    once(shop, "sleep 0.3; cat", "--concurrency", "2")

    assert shown(shop, second)["outcome_ref"] == f"Second\nAfter {first[-8:]} (api): First"


def test_a_failure_waits_its_backoff_and_the_last_one_reaches_the_sender(shop, start):
    slow = shop.send("lead", "api", "Fails for a while")
    assert once(shop, "exit 3").code == 1
    assert shop.run("api", "claim", slow).json["reason"] == "blocked"

    task = shop.send("lead", "api", "Always fails")
    start("echo no such table >&2; exit 3", "--backoff", "100ms")

    (dead,) = shop.run("lead", "wait", task, "--timeout", "1m").json["tasks"]
    assert (dead["dead_reason"], dead["attempts"]) == ("exhausted", 3)
    assert dead["status_history"][-1]["note"] == "the command exited with 3:\nno such table"


def test_tasks_run_side_by_side_under_sessions_of_their_own(shop):
    tasks = [shop.send("lead", "api", f"Part {number}") for number in range(3)]
    meet = 'touch "in.$POSTBOX_TASK"; until [ $(ls in.* | wc -l) = 3 ]; do sleep 0.05; done'

    once(shop, f"{meet}; echo $POSTBOX_SESSION", "--concurrency", "3", "--timeout", "1m")

    assert len({shown(shop, task)["outcome_ref"] for task in tasks} - {None}) == 3


def test_the_most_tasks_fit_under_a_low_limit_of_open_files(shop):
    box = Mailbox(shop.mailbox, durability="fast")
    for number in range(64):
        box.send("api", f"Part {number}")
    meet = 'touch "in.$POSTBOX_TASK"; until set -- in.*; [ $# = 64 ]; do sleep 0.5; done'
    worker = [BUNDLED, "work", "--once", "--concurrency=64", "--timeout=1m", "--", "sh", "-c", meet]

    shop.execute(["sh", "-c", 'ulimit -Sn 256; exec "$@"', "sh", *worker], "api")

    assert len(shop.files("done")) == 64


def test_a_command_that_outlasts_the_lease_keeps_its_task(shop, start, written):
    task = shop.send("lead", "api", "Long")
    worker = start("echo > began; sleep 5; echo > late; sleep 2; echo fine", "--ttl", "4s")

    written("late")
    assert shop.ok("lead", "sweep").json["reclaimed"] == []
    assert worker.until("reported")["id"] == task


STUBBORN = """
trap '' TERM
sleep 300 & child=$!
python3 -c 'import os, time; os.setsid(); open("apart", "w").write(f"{os.getpid()}\\n"); time.sleep(300)' &
echo $$ $child > pids; wait
"""  # noqa: E501


@pytest.mark.parametrize("why", ["timeout", "cancel"])
def test_a_stubborn_command_and_all_its_children_are_gone_before_anything_follows(
    shop, start, written, why
):
    task = shop.send("lead", "api", "Hangs")
    worker = start(STUBBORN, "--timeout", "4s" if why == "timeout" else "1h")
    pids = (written("pids") + written("apart")).split()
    assert all(map(is_running, pids))

    if why == "cancel":
        shop.ok("lead", "cancel", task)
    worker.until("lost" if why == "cancel" else "failed")

    assert not any(map(is_running, pids))


def test_a_refused_report_is_logged_and_the_next_task_is_taken(shop, start):
    first, second = (shop.send("lead", "api", text) for text in ("cancel", "fine"))
    withdraw = f'{BUNDLED} cancel "$POSTBOX_TASK" --session lead'

    worker = start(f'[ "$(cat)" = cancel ] && {withdraw}; echo an hour of work')

    assert worker.until("lost")["id"] == first
    assert worker.until("reported")["id"] == second


def test_the_command_may_report_by_itself(shop):
    task = shop.send("lead", "api", "Report it yourself")
    report = f'{BUNDLED} report "$POSTBOX_TASK" "My own words"'

    assert once(shop, f"{report}; sleep 0.6; touch after").code == 0

    assert shown(shop, task)["outcome_ref"] == "My own words"
    assert (shop.root / "api" / "after").exists()


@pytest.mark.parametrize("verdict", ["accept", "reject"])
def test_a_command_that_is_judged_before_it_exits_has_still_reported(shop, start, verdict):
    task = shop.send("lead", "api", "Report it yourself", "--review")
    judge = f"{BUNDLED} review {verdict} {task} Seen --session lead --force"

    worker = start(f"{BUNDLED} report {task} Mine; {judge}; sleep 0.6; touch after")
    worker.until("claimed")

    assert json.loads(worker.process.stdout.readline())["event"] == "reported"
    assert (shop.root / "api" / "after").exists()


def test_a_command_that_gives_its_task_back_is_not_handed_it_again_at_once(shop):
    task = shop.send("lead", "api", "Not now")

    once(shop, f"echo >> runs; {BUNDLED} release {task}")

    assert (shop.root / "api" / "runs").read_text() == "\n"


def test_a_command_that_passes_its_task_on_has_not_failed(shop):
    task = shop.send("lead", "api", "This is for web")

    ran = once(shop, f"{BUNDLED} move {task} --to web")

    assert ran.code == 0 and "reassigned it to web" in ran.out


def test_a_worker_in_no_wired_folder_cannot_finish_what_was_reassigned(shop):
    task = shop.send("lead", "api", "Add GET /health")
    flags = ("--once", "--dir", shop.mailbox, "--identities", "api")

    shop.run(".", "work", *flags, "--", BUNDLED, "move", task, "--to", "web", "--session", "lead")

    assert shown(shop, task)["status"] == "ready"


def test_a_worker_that_nobody_reads_any_more_finishes_its_task_before_it_leaves(shop, start):
    worker = start("sleep 1; cat")
    worker.until("running")
    worker.process.stdout.close()

    task = shop.send("lead", "api", "Add GET /health")

    assert worker.process.wait(60) == 141
    assert shown(shop, task)["outcome_ref"] == "Add GET /health"


def test_a_paused_worker_still_sends_what_is_scheduled(shop, start):
    shop.send("lead", "api", "First")
    start("cat", "--per-hour", "1").until("paused")

    shop.ok("lead", "schedule", "add", "web", "Check the build", "--at", "2s")

    assert "Check the build" in eventually(lambda: shop.files("ready"))[0].read_text()


def test_sigterm_lets_the_task_finish_and_takes_no_other(shop, start, written):
    first, second = (shop.send("lead", "api", text) for text in ("First", "Second"))
    worker = start("echo > began; sleep 1; echo fine")
    written("began")

    worker.process.terminate()

    assert worker.process.wait(60) == 0
    assert [shown(shop, task)["status"] for task in (first, second)] == ["done", "ready"]
    assert shop.ok("lead", "status").json["services"] == []


def test_a_killed_worker_is_no_longer_shown_as_running_and_its_twin_still_is(shop, start):
    def shown_as_running():
        (api,) = (a for a in Mailbox(shop.mailbox).who() if a.address.endswith("api"))
        services = shop.ok("lead", "status").json["services"]
        return sum(service["ok"] for service in services), len(api.sessions)

    workers = [start("cat"), start("cat")]
    eventually(lambda: shown_as_running() == (2, 2))

    for left in (1, 0):
        workers[left].process.kill()
        workers[left].process.wait()
        assert shown_as_running() == (left, left)

    once(shop, "cat")
    assert len(os.listdir(shop.mailbox / ".services")) == 1  # The last one's lock.


def test_a_second_signal_gives_the_task_back_with_no_attempt_spent(shop, start, written):
    task = shop.send("lead", "api", "Long")
    worker = start("echo $$ > pid; sleep 300")
    pid = written("pid").strip()

    worker.process.send_signal(signal.SIGTERM)
    worker.process.send_signal(signal.SIGINT)

    assert worker.process.wait(60) == 0 and not is_running(pid)
    assert shop.ok("api", "claim", task).json["attempts"] == 0


def test_a_signal_stops_the_worker_whichever_thread_takes_it(shop, start):
    shop.send("lead", "api", "Short")
    worker = start("cat")
    worker.until("reported")

    signal_another_thread(worker.process, signal.SIGTERM)

    assert worker.process.wait(30) == 0


def test_a_usage_limit_pauses_the_worker_and_costs_no_attempt(shop, start):

    box = Mailbox(shop.mailbox, durability="fast")
    tasks = [box.send("api", f"Task {number}").id for number in range(50)]
    script = f'echo >> runs; [ -e rested ] && exec cat; echo "{LIMIT}"; exit 1'
    worker = start(script, "--backoff", "3s")

    assert LIMIT in worker.until("paused")["text"]
    (service,) = shop.ok("lead", "status").json["services"]
    assert not service["ok"] and "paused until" in service["text"] and LIMIT in service["text"]
    (shop.root / "api" / "rested").touch()

    done = box.wait(*tasks, timeout="80s")
    assert {(task.state, task.attempts) for task in done} == {("done", 0)}
    assert done[0].outcome == "Task 0"


@pytest.mark.parametrize(
    ("script", "status"),
    [
        (f'echo "It says: {LIMIT}"', "done"),
        (f'echo "{LIMIT} is what it says."', "done"),
        (f'echo "FAILED test: expected {LIMIT}"; exit 1', "ready"),
    ],
)
def test_quoting_the_limit_message_pauses_nothing(shop, script, status):
    task = shop.send("lead", "api", "What does the client say at its limit?")

    assert "paused" not in once(shop, script).out

    assert shown(shop, task)["status"] == status


def test_the_breaker_spares_the_rest_of_the_queue(shop):
    for number in range(5):
        shop.send("lead", "api", f"Task {number}")

    once(shop, "echo >> runs; exit 1", "--breaker", "2")

    assert (shop.root / "api" / "runs").read_text() == "\n\n"
    assert "2 runs in a row have failed" in shop.terminal("lead", "status")


def test_the_cap_on_tasks_per_hour_holds(shop):
    for number in range(5):
        shop.send("lead", "api", f"Task {number}")

    assert "cap of 3 an hour" in once(shop, "cat", "--per-hour", "3", "--concurrency", "2").out

    assert len(shop.files("done")) == 3


def test_long_or_binary_output_is_attached_whole_and_the_outcome_keeps_its_end(shop):
    task = shop.send("lead", "api", "Print a lot")

    once(shop, r"printf 'begins \377\0'; yes | head -c 2000000; printf 'The answer'")

    done = shown(shop, task)
    assert done["outcome_ref"].startswith("begins") and done["outcome_ref"].endswith("The answer")
    assert "The whole output is attached." in done["outcome_ref"]
    assert os.path.getsize(done["attachments"][0]) == 2_000_019


def test_endless_output_is_stopped(shop):
    shop.send("lead", "api", "Print for ever")

    assert "printed more than 1 GiB" in once(shop, "yes").out


@pytest.mark.parametrize("first_line", ["#!/usr/bin/env no-such-language", "#!/no/such/language"])
def test_a_command_that_cannot_run_fails_no_task(shop, first_line):
    task = shop.send("lead", "api", "Anything")
    script = shop.root / "api" / "agent"
    script.write_text(f"{first_line}\n")
    script.chmod(0o755)

    assert "no command" in shop.run("api", "work", "--", "no-such-agent").refused(2)
    ran = shop.run("api", "work", "--once", "--", "./agent")

    assert ran.code == 1 and "cannot be run" in ran.out
    assert shop.ok("api", "claim", task).json["attempts"] == 0


@pytest.mark.parametrize("flag", ["--concurrency=0", "--per-hour=many", "--timeout=soon"])
def test_a_bad_number_is_refused(shop, flag):
    shop.run("api", "work", flag, "--", "cat").refused(2)


@pytest.mark.parametrize("flag", ["-p", "--json", "--dir=out"])
def test_a_flag_after_a_command_with_no_dashes_before_it_is_refused(shop, flag):
    assert "Put -- before" in shop.run("api", "work", "--once", "cat", flag).refused(2)


def test_a_worker_is_present_under_the_names_that_it_reads_for(shop, start):
    worker = start("cat", "--identities", "builder")
    worker.until("running")

    sent = shop.ok("lead", "send", "builder", "Build it", "--wait", "--timeout", "1m")

    assert sent.json["tasks"][0]["outcome_ref"] == "Build it"


def test_what_the_command_sends_stays_in_the_workers_tenant(shop):
    shop.send("lead", "api", "Pass it on", "--tenant", "red")

    once(shop, f"{BUNDLED} send web Passed --force", "--tenant", "red")

    assert shop.ok("web", "claim", "--next", "--tenant", "red").json["body"] == "Passed"
