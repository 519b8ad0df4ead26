import shutil

from support.repositories import until
from support.waiting import eventually

from postbox import Mailbox, load_config

LAND = ("--land", "night", "--check", "true")
WAIT = 'touch "$HOME/waiting"; until [ -e "$HOME/go" ]; do sleep 0.05; done'


def is_waiting(shop):
    return eventually((shop.home / "waiting").exists)


def test_now_keeps_the_worktrees_files_for_the_next_run(repo, shop):
    task = repo.send(f"echo $RUN > made.$RUN; {WAIT}")
    worker = repo.start(*LAND)
    is_waiting(shop)

    assert shop.ok("lead", "pause", "--now").json["given_back"] == [task]
    (shop.home / "go").touch()
    shop.ok("lead", "resume")

    until(worker, "reported")
    assert {"made.1", "made.2"} <= set(repo.files()) and repo.show(task)["attempts"] == 0


def test_now_stops_a_check_and_the_work_lands_after_the_resume_with_no_new_run(repo, shop):
    task = repo.send("touch made")
    worker = repo.start("--land", "night", "--check", f"test ! -e made || {{ {WAIT}; }}")
    is_waiting(shop)

    assert shop.ok("lead", "pause", "--now").json["given_back"] == [task]
    assert repo.landed() == []
    (shop.home / "go").touch()
    shop.ok("lead", "resume")

    until(worker, "reported")
    assert repo.landed() == [task] and len(repo.briefs(task)) == 1


def test_a_landing_that_is_recorded_is_completed(repo, shop):
    (shim := shop.home / "shim" / "git").parent.mkdir()
    moves_branch = '*"update-ref -m postbox refs/heads/night "*'
    shim.write_text(
        f'#!/bin/sh\ncase "$*" in {moves_branch}) {WAIT} ;; esac\nexec {shutil.which("git")} "$@"\n'
    )
    shim.chmod(0o755)
    repo.git("branch", "night")
    task = repo.send("touch made")
    worker = repo.start(*LAND, env={"PATH": f"{shim.parent}:{shop.environment['PATH']}"})
    is_waiting(shop)

    Mailbox(load_config(shop.root / "lead")).pause(now=True)
    until(worker, "paused")
    (shop.home / "go").touch()

    until(worker, "reported")
    assert repo.landed() == [task] and repo.show(task)["landed_commit"]


def test_work_that_is_accepted_during_a_pause_lands_after_it(repo, shop):
    task = repo.send("touch made", "--review")
    repo.work(*LAND)
    shop.ok("lead", "pause", "api")
    shop.ok("lead", "review", "accept", task)

    repo.work(*LAND, code=0)
    assert repo.landed() == []
    shop.ok("lead", "resume")
    repo.work(*LAND, code=0)
    assert repo.landed() == [task]
