"""Checks side by side, conflicts, and changes that meet."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from support.repositories import Repo, events, until
from support.waiting import eventually

from postbox.repository.merge_queue import QueuePlace
from postbox.runtime import files


def together(number):
    """A line that goes on only once this many have reached it."""
    arrive = 'mkdir -p "$HOME/met"; touch "$HOME/met/$POSTBOX_SLOT"'
    return f'{arrive}; until test $(ls "$HOME/met" | wc -l) -ge {number}; do sleep 0.05; done'


def test_checks_run_side_by_side_each_on_the_changes_ahead(repo, shop):
    for name in "xyz":
        repo.send(f"touch {name}.new")
    check = f'echo $(git rev-parse HEAD^{{tree}}) $(ls *.new | wc -l) >> "$HOME/log"; {together(3)}'
    worker = repo.start("--land", "night", "--check", check, "--concurrency", "2")
    other = repo.start("--land", "night", "--check", check)
    eventually(lambda: len(shop.files("done")) == 3)
    checked = dict(line.split() for line in (shop.home / "log").read_text().splitlines())
    trees = repo.git("log", "--reverse", "--format=%T", "main..night").split()
    assert [checked[tree] for tree in trees] == ["1", "2", "3"] and len(checked) == 3
    assert sorted(path.name for path in (shop.home / "met").iterdir()) == ["1", "2", "3"]
    assert worker.poll() is other.poll() is None


def test_of_two_changes_that_join_at_once_the_later_sees_the_earlier(tmp_path, monkeypatch):
    replace, has_looked_or_waits, later = files.replace, threading.Event(), []

    def join_and_look():
        ahead = QueuePlace(str(tmp_path)).ahead()
        has_looked_or_waits.set()
        return ahead

    def replace_once_the_other_has_had_its_turn(path, data):
        monkeypatch.setattr(files, "replace", replace)
        later.append(pool.submit(join_and_look))
        assert has_looked_or_waits.wait(60)
        replace(path, data)

    monkeypatch.setattr(files, "replace", replace_once_the_other_has_had_its_turn)
    monkeypatch.setattr(time, "sleep", lambda _: has_looked_or_waits.set())
    with ThreadPoolExecutor() as pool:
        earlier = QueuePlace(str(tmp_path))

    assert (len(earlier.ahead()), len(later[0].result())) == (0, 1)


def test_those_behind_a_failed_check_are_checked_again_without_it(repo, shop):
    bad = repo.send("rm -f BROKEN; touch bad.txt; test $RUN = 2 || touch BROKEN")
    good = repo.send('until test -e "$HOME/met"; do sleep 0.05; done; touch good.txt')
    check = f"{together(2)}; test ! -e BROKEN"
    repo.work("--land", "night", "--check", check, "--concurrency", "2", code=0)
    assert sorted(repo.landed()) == sorted([good, bad])
    assert (repo.show(good)["attempts"], repo.show(bad)["attempts"]) == (0, 1)
    assert "BROKEN" not in repo.git("log", "--name-only", "--format=", "night")
    assert len(repo.briefs(good)) == 1


def test_of_two_changes_that_pass_alone_and_fail_together_the_second_goes_back(repo):
    repo.commit({"lib.sh": "old() { :; }\n", "main.sh": ". ./lib.sh\n"})
    rename = repo.send(f"{together(2)}; echo 'new() {{ :; }}' > lib.sh")
    wait = "until git grep -q new night -- lib.sh; do sleep 0.05; done"
    call = repo.send(f"{together(2)}; {wait}; (echo . ./lib.sh; cut -c1-3 lib.sh) > main.sh")
    repo.work("--land", "night", "--check", "sh main.sh", "--concurrency", "2", code=0)
    assert repo.landed() == [rename, call]
    assert "old: " in repo.briefs(call)[1] and "night has moved on" in repo.briefs(call)[1]
    assert repo.git("show", "night:main.sh") == ". ./lib.sh\nnew"


def test_a_conflict_goes_back_to_the_agent_and_spends_no_attempt(repo):
    resolve = "grep -v '^[<=>]' a.txt | sort > b; mv b a.txt"
    scripts = (
        f"if test $RUN = 1; then {together(2)}; echo {n} > a.txt; else {resolve}; fi" for n in "12"
    )
    tasks = [repo.send(script) for script in scripts]
    said = repo.work("--land", "night", "--check", "true", "--concurrency", "2", code=0)
    assert events(said, "sent-back") == ["its change conflicts with night in a.txt"]
    assert repo.git("show", "night:a.txt") == "1\n2"
    assert "The two conflict in: a.txt" in repo.briefs(repo.landed()[1])[1]
    assert [repo.show(task)["attempts"] for task in tasks] == [0, 0]


def test_endless_conflicts_need_a_person(repo):
    by_hand = f"cd {repo.path}; echo hand $RUN > a.txt; git commit -qam Again"
    task = repo.send(f"echo agent $RUN > a.txt; {by_hand}")
    repo.work("--land", "main", "--check", "true", code=1)
    shown = repo.show(task)
    assert (shown["needs_person"], shown["attempts"], len(shown["runs"])) == ("conflicts", 0, 6)


def test_a_commit_by_the_person_during_the_check_is_checked_too(repo, shop):
    task = repo.send("touch new.txt")
    by_hand = f"cd {repo.path}; touch b.txt; git add b.txt; git commit -qm Mine"
    check = f'git rev-parse HEAD^{{tree}} >> "$HOME/log"; test -e b.txt || ({by_hand})'
    repo.work("--land", "main", "--check", check, code=0)
    assert repo.git("log", "--format=%s", "-2") == "A task\nMine" and len(repo.briefs(task)) == 1
    assert (shop.home / "log").read_text().split()[1:] == [repo.git("rev-parse", "main^{tree}")]


def test_a_commit_that_the_person_drops_does_not_come_back(repo):
    repo.commit({"mistake.txt": ""})
    repo.send(f"touch new.txt; git -C {repo.path} reset -q --hard HEAD~")
    repo.work("--land", "main", "--check", "true", code=0)
    assert repo.files("main") == [".gitignore", "a.txt", "new.txt"]


def test_many_worktrees_start_at_once_beside_a_locked_config(repo):
    tasks = [repo.send(f"{together(8)}; touch {n}.txt") for n in range(8)]
    (repo.path / ".git" / "config.lock").touch()
    repo.work("--land", "night", "--check", "true", "--concurrency", "8", code=0)
    assert sorted(repo.landed()) == sorted(tasks)


def test_a_remote_that_refuses_a_push_is_quoted(repo, shop):
    remote = shop.root / "remote.git"
    repo.git("init", "-q", "--bare", str(remote))
    repo.git("remote", "add", "origin", "../remote.git")
    repo.git("push", "-q", "origin", "main:night")
    hook = remote / "hooks" / "pre-receive"
    hook.write_text("#!/bin/sh\necho Frozen for the release\nexit 1\n")
    hook.chmod(0o755)
    task = repo.send("touch new.txt")
    worker = repo.start("--land", "night", "--push", "origin", "--check", "true", "--backoff", "1s")
    until(worker, "postponed")
    eventually(lambda: "refused: remote: Frozen for the release" in repo.status())
    hook.unlink()
    until(worker, "reported")
    shown = repo.show(task)
    assert repo.git("rev-parse", "night", cwd=remote) == shown["landed_commit"]
    assert (shown["attempts"], len(shown["runs"]), repo.landed()) == (0, 1, [task])


def test_a_branch_that_is_being_rebased_is_left_alone(repo):
    repo.commit({"b.txt": ""})
    repo.git("branch", "night")
    repo.git("switch", "-q", "night")
    assert repo.shop.execute(["git", "rebase", "--exec", "false", "HEAD~"], repo.path).code
    task = repo.send("touch new.txt")
    repo.work("--land", "night", "--check", "true", code=1)
    assert "night is being rebased" in repo.status()
    repo.git("rebase", "--abort")
    repo.work("--land", "night", "--check", "true", code=0)
    assert repo.landed() == [task]


def test_a_branch_that_is_checked_out_in_another_worktree_moves_with_its_files(repo, shop):
    other = shop.root / "other"
    repo.git("worktree", "add", "-q", "-b", "night", str(other))
    repo.send("touch new.txt")
    repo.work("--land", "night", "--check", "true", code=0)
    assert (other / "new.txt").exists() and repo.git("status", "--porcelain", cwd=other) == ""


def test_a_task_that_is_sent_back_stays_with_the_clone_that_has_its_work(repo, shop):
    repo.git("init", "-q", "--bare", "../remote.git")
    repo.git("push", "-q", "../remote.git", "main", "main:night")
    repo.git("clone", "-q", "-b", "main", "../remote.git", "../clone")
    shop.folder("clone")
    flags = ("--land", "night", "--push", "../remote.git", "--check", "test ! -e a.new -o -e b.new")
    task = repo.send(f"if test $RUN = 1; then touch a.new; {together(2)}; else touch b.new; fi")
    first = repo.start(*flags)
    until(first, "claimed")
    with Repo(shop, "clone") as clone:
        until(clone.start(*flags, "--identities", "api"), "running")
        eventually((shop.home / "met").exists)
        (shop.home / "met" / "go on").touch()
        eventually(lambda: repo.show(task)["state"] == "done")
    assert {"a.new", "b.new"} <= set(repo.files())
