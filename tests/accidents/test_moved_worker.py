"""The project is renamed while a worker runs in it."""

import json
import os

import pytest
from support.parts import require
from support.waiting import eventually

# It prints more than a report can hold, so that its whole output must have been kept.
SCRIPT = 'touch "$0/began"; until [ -e "$0/go" ]; do sleep 0.02; done; seq 100000; echo Finished'


@pytest.fixture
def work(user):
    started = []

    def start(*flags):
        words = ["work", *flags, "--", "sh", "-c", SCRIPT, user.home]
        started.append(user.start("api", *words))
        return started[-1]

    yield start
    for worker in started:
        worker.kill()
        worker.communicate()


def rename_during_the_run(user, worker):
    task = user.send("lead", "api", "Fix the login page")
    eventually((user.home / "began").exists, 30)
    old = user.root
    user.move("store")
    (user.home / "go").touch()
    _, said = worker.communicate(timeout=60)
    assert worker.returncode == 1 and f"moved to {user.mailbox}" in said
    assert not old.exists()
    return user.ok("lead", "show", task).json


def test_the_result_is_reported_and_the_worker_stops_and_says_why(user, work):
    task = rename_during_the_run(user, work())

    assert task["status"] == "done" and task["body"].strip().endswith("Finished")
    assert "The whole output is attached" in task["body"]
    assert "stopped, as its mailbox was moved. Start it again." in user.troubles("lead")


def test_a_result_that_can_no_longer_be_committed_is_left_for_a_person(user, work):
    require("git")
    (user.home / ".gitconfig").write_text("[user]\nname = Sam\nemail = sam@example.invalid\n")
    user.type("api", "git init -q && git commit -qm Begin --allow-empty")

    task = rename_during_the_run(user, work("--worktree"))

    assert (task["status"], task["needs_person"]) == ("dead", "project-moved")
    note = task["status_history"][-1]["note"]
    assert note.strip().endswith("Finished")
    assert os.path.isdir(note.partition("Its files are in ")[2].partition(". ")[0])


def test_an_idle_worker_stops_and_a_new_one_takes_its_place_in_status(user, work):
    worker = work()
    eventually(lambda: user.ok("lead", "status").json["services"])

    user.move("store")

    assert worker.wait(60) == 1
    user.follow("lead", next(text for text in user.troubles("lead") if "--moved-from" in text))
    work()
    eventually(lambda: user.troubles("lead") == [], 60)


def test_a_roster_that_moves_with_the_project_stops_in_the_same_way(user):
    command = json.dumps(["sh", "-c", SCRIPT, str(user.home)])
    tables = (
        f'[workers.{name}]\nfolder = "{name}"\ncommand = {command}\n' for name in ("api", "lead")
    )
    (user.root / "agents.toml").write_text("".join(tables))

    with user.start("api", "agent", "run", "--roster", "../agents.toml") as roster:
        try:
            task = rename_during_the_run(user, roster)
        finally:
            roster.kill()

    assert task["status"] == "done"
