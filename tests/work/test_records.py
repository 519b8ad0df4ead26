"""What is kept of each run, and how it is shown."""

import os
import subprocess

from support.shop import BUNDLED

from postbox.desk import Desk
from postbox.tasks import runs
from postbox.tasks.budgets import Budget
from postbox.verbs.group_summary import GroupSummary

DAY_MS = 86_400_000


def once(shop, script, *flags):
    return shop.run("api", "work", "--once", *flags, "--", "sh", "-c", script)


def test_each_run_keeps_its_output_and_its_ending(shop):
    task = shop.send("lead", "api", "Add GET /health")
    assert "No worker" in shop.ok("lead", "show", task, "--output").out
    once(shop, r"printf '\033[31mno such table\033[0m\r\n' >&2; exit 3")
    shop.ok("lead", "move", task, "doing", "--force")  # This ends its backoff.
    once(shop, "echo fixed")

    shown = shop.ok("lead", "show", task).json["runs"]

    assert [(run["number"], run["ending"]) for run in shown] == [(1, "failed"), (2, "finished")]
    assert (shown[1]["session"], shown[1]["cost_usd"]) == (None, None)
    first, printed, second, answer = shop.ok("lead", "show", task, "--output").out.splitlines()
    assert "Run 1" in first and "exited with 3" in first and "Run 2" in second
    assert (printed, answer) == ("no such table", "fixed")
    as_json = shop.ok("lead", "show", task, "--output", "--json").json["output"]
    assert as_json == [{"run": 1, "text": "no such table"}, {"run": 2, "text": "fixed"}]


def test_output_is_followed_from_before_the_run_until_the_task_ends(shop, start):
    task = shop.send("lead", "api", "Add GET /health")
    words = [BUNDLED, "show", task, "--output", "--follow"]
    options = {"cwd": shop.root / "lead", "env": shop.environment, "text": True}

    with subprocess.Popen(words, stdout=subprocess.PIPE, **options) as follower:
        start("echo first; until [ -e go ]; do sleep 0.05; done; echo second")
        assert "running" in follower.stdout.readline()
        assert follower.stdout.readline() == "first\n"
        (shop.root / "api" / "go").touch()
        second, ending = follower.stdout.read().splitlines()

    assert second == "second" and ending.endswith("finished") and follower.returncode == 0


def test_output_past_the_limit_is_cut_in_the_middle_and_says_so(shop):
    task = shop.send("lead", "api", "Print a lot")

    once(shop, "echo first; yes 0123456789012345678 | head -c 40000000; echo the answer")

    done = shop.ok("lead", "show", task).json
    assert done["outcome_ref"].startswith("first") and done["outcome_ref"].endswith("the answer")
    lines = shop.ok("lead", "show", task, "--output").out.splitlines()
    [cut] = (line for line in lines if "cut" in line)
    assert (lines[1], lines[-1]) == ("first", "the answer")
    with open(done["attachments"][0], "rb") as file:
        kept = len(file.read()) - len(cut) - 2
    assert kept + int(cut.split()[2]) == 40_000_017
    assert sum(file.stat().st_size for file in (shop.mailbox / "runs" / task).iterdir()) < 50 << 20


def test_status_adds_up_a_day_and_a_group(mailbox, clock):
    desk = Desk(mailbox, durability="fast", _clock=clock)
    first, second = (desk.send("api", text, group=text).id for text in ("First", "Second"))
    desk.claim(first)
    for task, cost in ((first, 1.5), (first, None), (second, 2)):
        recorder = runs.RunRecorder(desk.context, task, "worker", {"cost_usd": cost})
        clock.advance("13h")
        recorder.close("finished", "")

    summary = GroupSummary(desk, "First", desk.status("First"))
    day, group = runs.totals_of_last_day(desk.context), summary.totals

    assert "  26h 0m  $1.50" in next(summary.lines())
    assert (day.runs, day.cost_usd) == (2, 2)
    assert (group.runs, group.cost_usd, group.duration_ms) == (2, 1.5, 26 * 3_600_000)


def test_a_damaged_record_is_shown_as_far_as_it_can_be_read(shop):
    task = shop.send("lead", "api", "Add GET /health")
    once(shop, "echo fixed")
    [record] = (shop.mailbox / "runs" / task).glob("*.jsonl")
    with record.open("ab") as file:
        file.write(b'\n{"cost_usd": NaN, "session": "--yolo", "started_ms": 1e99}\n[]\n{"cut \xff')

    [run] = shop.ok("lead", "show", task).json["runs"]

    assert (run["ending"], run["cost_usd"], run["session"]) == ("finished", None, None)


def test_runs_go_with_their_task_and_what_they_cost_stays_spent(mailbox, clock):
    desk = Desk(mailbox, durability="fast", _clock=clock)
    task = desk.send("api", "Add GET /health").id
    lasting, daily = (Budget(desk.context, ["api"], 5, window) for window in (None, DAY_MS))
    with lasting.reserving("worker", 2) as share:
        recorder = runs.RunRecorder(desk.context, task, "worker", share)
    assert lasting.use() == (0, 2.5)
    recorder.update({"cost_usd": 2.0})
    recorder.log(b"Added")
    recorder.close("finished", "")
    assert daily.use() == (2, 3)
    desk.claim(task, force=True)
    desk.report(task, "Added")
    desk.wait(task)

    clock.advance("40d")
    desk.cleanup(delete=True)

    assert os.listdir(mailbox / "runs") == []
    assert (lasting.use(), daily.use()) == ((2, 3), (0, 5))
