"""What is in a new worktree, what of it lands, and what is left for the next task."""

import shutil
from pathlib import Path

import pytest
from support.processes import is_running
from support.repositories import Repo, events

LAND = ("--land", "night", "--check", "true")
COMMIT = "git add -A; git commit -qm Mine"


@pytest.mark.parametrize(
    "script",
    [
        "touch x y",
        f"touch x; {COMMIT}; touch y; {COMMIT}",
        f"git checkout -q --detach; touch x; {COMMIT}; touch y",
        f"git switch -qc mine; touch x; {COMMIT}; touch y",
        "git switch -q --ignore-other-worktrees -c old main; touch x y",
        "git checkout -q --orphan fresh; touch x y",
        "git switch -q night; touch x y",
        "touch x y $(git rev-parse --git-dir)/index.lock",
    ],
)
def test_what_is_in_the_worktree_lands_as_one_commit(repo, script):
    earlier, task = repo.send("touch earlier"), repo.send(script)
    repo.work(*LAND, code=0)
    assert repo.files() == [".gitignore", "a.txt", "earlier", "x", "y"]
    assert repo.landed() == [earlier, task] and repo.git("rev-list", "--count", "night") == "3"


def test_commits_that_the_agent_left_behind_on_its_branch_stay(repo):
    repo.send(f"touch left; {COMMIT}; git checkout -q --detach HEAD~; touch x")
    repo.work(*LAND, code=0)
    assert "left" not in repo.files()
    assert "left" in repo.git("log", "--branches", "--name-only", "--format=")


def test_an_agent_that_commits_to_the_branch_itself_needs_a_person(repo):
    task = repo.send(f"git switch -q night; touch x; {COMMIT}")
    repo.work(*LAND, code=1)
    assert repo.show(task)["needs_person"] == "unlandable"


@pytest.mark.parametrize(
    ("flaw", "told"),
    [
        (r"printf '<<<<<<< a\r\n1\r\n=======\r\n2\r\n>>>>>>> b\r\n' > flaw", "conflict markers"),
        ("git init -q flaw; touch flaw/x", "flaw is a git repository of its own"),
        (f"git init -q flaw; (cd flaw; touch x; {COMMIT})", "flaw is a git repository of its own"),
    ],
)
def test_conflict_markers_and_nested_clones_do_not_land(repo, flaw, told):
    mend = "if test -d flaw; then rm -rf flaw/.git; else echo mended > flaw; fi"
    task = repo.send(f"if test $RUN = 1; then {flaw}; else {mend}; fi")
    repo.work(*LAND, code=0)
    assert told in repo.briefs(task)[1] and repo.landed() == [task]
    assert "160000" not in repo.git("ls-tree", "-r", "night")
    assert {"flaw", "flaw/x"} & set(repo.files())


def test_lines_that_only_look_like_conflict_markers_land(repo):
    marker = "<<<<<<< ours\n"
    repo.commit({"old.txt": marker, ".gitattributes": "*.md conflict-marker-size=32\n"})
    script = r"echo more >> old.txt; cp old.txt new.md; printf 'Heading\n=======\n' > new.rst"
    task = repo.send(script)
    repo.work(*LAND, code=0)
    assert len(repo.briefs(task)) == 1


@pytest.mark.parametrize(
    "listing", [".env\nnode_modules/\n", "\ufeff.env\r\n\r\nnode_modules/\r\n"]
)
def test_ignored_files_that_are_named_are_copied(repo, listing):
    repo.commit({".gitignore": ".postbox.toml\n.env\nnode_modules/\n*.ignored\n"})
    files = {".env": "KEY=1\n", "node_modules/m/i.js": "m\n", "other.ignored": "", "loose": ""}
    repo.write({**files, ".worktreeinclude": f"{listing}loose\n"})
    is_there = "grep -q KEY=1 .env && grep -qx m node_modules/m/i.js"
    has_no_more = "test ! -e other.ignored -a ! -e loose"
    for name in "xy":
        repo.send(f"{is_there}; {has_no_more}; echo spoilt | tee .env node_modules/m/i.js > {name}")
    repo.work("--land", "night", "--check", f"{is_there} && {has_no_more}", code=0)
    assert repo.files() == [".gitignore", "a.txt", "x", "y"]
    assert (repo.path / ".env").read_text() == "KEY=1\n"


def test_what_the_set_up_and_the_check_made_does_not_land(repo):
    repo.commit({".gitignore": ".postbox.toml\nnode_modules/\n", "lock": "1\n"})
    repo.write({"node_modules/m": ""})
    setup = 'ln -s "$POSTBOX_CHECKOUT/node_modules" .; mkdir -p gen; touch gen/made; echo 2 >> lock'
    check = "test -e node_modules/m && touch cache.out && test ! -e BROKEN"
    repo.send(f"rm -f BROKEN; touch gen/mine; test $RUN = 2 || touch BROKEN; {COMMIT}")
    repo.send("test ! -e cache.out; echo 3 > lock")
    repo.work("--land", "night", "--setup", setup, "--check", check, code=0)
    assert repo.files() == [".gitignore", "a.txt", "gen/mine", "lock"]
    assert (repo.git("show", "night~:lock"), repo.git("show", "night:lock")) == ("1", "3")


def test_a_worktree_and_what_its_set_up_made_are_used_again(repo, shop):
    install = 'mkdir deps.ignored; touch deps.ignored/x; echo >> "$HOME/slow"'
    setup = f"test -d deps.ignored || {{ {install}; }}"
    for name in "xyz":
        repo.send(f"test ! -e junk.ignored; touch {name} junk.ignored")
    repo.work(*LAND, "--setup", setup, code=0)
    assert len(repo.landed()) == 3 and len(repo.git("worktree", "list").split("\n")) == 3
    assert (shop.home / "slow").read_text() == "\n\n"  # Once for agents, and once for checks.


def test_a_set_up_that_cannot_run_twice_gets_a_new_worktree(repo):
    tasks = [repo.send(f"touch {name}") for name in "xy"]
    repo.work(*LAND, "--setup", "mkdir deps.ignored && touch deps.ignored/x", code=0)
    assert repo.landed() == tasks


def test_a_task_that_wrote_only_ignored_files_keeps_them(repo):
    task = repo.send("echo precious > result.ignored")
    repo.send("touch x")
    repo.work(*LAND, code=0)
    assert "It changed nothing. Its worktree may hold other files" in repo.show(task)["outcome_ref"]
    assert Path(repo.show(task)["change"]["folder"], "result.ignored").read_text() == "precious\n"


def test_submodules_are_there_and_edits_in_them_are_not_lost(repo, shop):
    library = shop.root / "library"
    repo.git("init", "-q", str(library))
    (library / "lib.txt").write_text("lib\n")
    shop.execute(["sh", "-c", COMMIT], library)
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "lib")
    repo.git("commit", "-qm", "Add a submodule")
    tasks = [repo.send(f"cp lib/lib.txt {name}") for name in "xy"]
    editing = repo.send("touch z; echo edited > lib/lib.txt")
    committing = repo.send(f"cd lib; echo $RUN > local.txt; {COMMIT}")
    repo.work("--land", "night", "--check", "grep -qx lib lib/lib.txt", code=1)
    assert "it cannot be checked out" in repo.briefs(committing)[1]
    assert repo.landed() == tasks
    assert "edits in the submodule lib cannot land" in repo.briefs(editing)[1]


def test_the_agent_starts_in_the_workers_own_subfolder(repo, shop):
    repo.commit({"services/pay/main.txt": ""})
    (repo.path / ".postbox.toml").rename(repo.path / "services/pay/.postbox.toml")
    task = repo.send("test -e main.txt; touch new.txt")
    words = ("work", "--once", "--dir", shop.mailbox, "--land", "night", "--check", "ls main.txt")
    shop.ok("api/services/pay", *words, "--", repo.agent)
    assert repo.landed() == [task] and "services/pay/new.txt" in repo.files()


@pytest.mark.parametrize("command", [["./agent.sh"], ["sh", "agent.sh"]])
def test_an_agent_script_that_is_not_committed_is_found(repo, shop, command):
    repo.write({"agent.sh": "#!/bin/sh\ntouch made\n"}, executable=True)
    repo.send("")
    shop.ok("api", "work", "--once", *LAND, "--", *command)
    assert repo.files() == [".gitignore", "a.txt", "made"]


def test_names_of_any_kind_land(repo):
    script = r"""touch -- -rf 'a b' '*' ':(top)x' é "$(printf 'new\nline')" "$(printf '\377')" """
    repo.shop.send("lead", "api", "--", f"--upload-pack=x $(touch pwned) `id`\nrun: {script}")
    repo.work(*LAND, code=0)
    assert len(repo.files()) == 9
    assert repo.git("log", "-1", "--format=%s", "night") == "--upload-pack=x $(touch pwned) `id`"


def test_what_a_run_left_running_is_ended(repo, shop):
    repo.send('touch x; sleep 600 & echo $! > "$HOME/pid"')
    repo.work("--worktree", code=0)
    assert not is_running(int((shop.home / "pid").read_text()))


def test_without_land_the_change_stays_on_a_branch_of_its_own(repo):
    tasks = [repo.send(f"touch {name}") for name in "xy"]
    repo.work("--worktree", "--check", "true", code=0)
    for task, name in zip(tasks, "xy"):
        shown = repo.show(task)
        branch = shown["change"]["branch"]
        assert (shown["state"], shown["landed_commit"]) == ("done", None)
        assert branch in shown["outcome_ref"]
        assert repo.files(branch) == [".gitignore", "a.txt", name]
    assert repo.files("main") == [".gitignore", "a.txt"] and "Nothing needs you" in repo.status()


def half_a_rebase(repo, folder):
    assert repo.shop.execute(["git", "rebase", "--exec", "false", "HEAD~"], folder).code


def index_lock(repo, folder):
    Path(repo.git("rev-parse", "--absolute-git-dir", cwd=folder), "index.lock").touch()


def deleted(_, folder):
    shutil.rmtree(folder)


def removed_with_git(repo, folder):
    repo.git("worktree", "remove", "--force", folder)


def record_deleted(repo, _):
    shutil.rmtree(repo.path / ".git" / "worktrees")


@pytest.mark.parametrize(
    "damage", [half_a_rebase, index_lock, deleted, removed_with_git, record_deleted]
)
def test_the_next_run_recovers_from_a_damaged_worktree(repo, shop, damage):
    task = repo.send(f"if test $RUN = 1; then touch first; {COMMIT}; exit 75; fi; touch second")
    repo.work(*LAND, code=1)
    damage(repo, repo.show(task)["change"]["folder"])
    repo.work(*LAND, code=0)
    assert repo.files() == [".gitignore", "a.txt", "first", "second"]


def test_a_worktree_that_is_deleted_in_mid_run_is_not_taken_for_no_change(repo):
    task = repo.send('touch x; test $RUN = 2 || rm -rf "$PWD"')
    said = repo.work(*LAND, code=0)
    assert "was deleted or damaged" in events(said, "sent-back")[0] and repo.landed() == [task]


def hook(repo, name, script):
    repo.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"}, executable=True)


def test_a_commit_hook_that_fails_is_not_bypassed(repo):
    hook(
        repo, "pre-commit", "git diff --cached | grep -q SECRET || exit 0; echo No secrets; exit 1"
    )
    task = repo.send("if test $RUN = 1; then echo SECRET > x; else echo clean > x; fi")
    said = repo.work(*LAND, code=0)
    assert events(said, "sent-back") == ["the commit hook failed with exit 1 (No secrets)"]
    assert repo.git("show", "night:x") == "clean" and repo.landed() == [task]


def test_what_commit_hooks_edit_is_checked_and_lands(repo):
    hook(repo, "pre-commit", "test -e x || exit 0; grep -q tidy x && exit 0; echo tidy > x; exit 1")
    hook(repo, "commit-msg", 'echo "Change-Id: I1" >> "$1"')
    task = repo.send("echo untidy | tr -d t > x")
    repo.work("--land", "night", "--check", "test ! -e x || grep -qx tidy x", code=0)
    assert repo.git("log", "-1", "--format=%B", "night").endswith(f"I1\nPostbox-Task: {task}\n")
    assert len(repo.briefs(task)) == 1 and "folder" not in repo.show(task)["change"]


def test_a_commit_hook_that_waits_for_input_does_not_hang(repo):
    hook(repo, "pre-commit", "read answer < /dev/tty || sleep 600")
    task = repo.send("touch x")
    repo.work(*LAND, "--check-timeout", "500ms", code=1)
    assert "every commit would be refused: the commit hook was stopped" in repo.status()
    assert "It waits, because every commit" in repo.shop.terminal("lead", "show", task)
    assert (repo.show(task)["attempts"], repo.landed()) == (0, [])
    hook(repo, "pre-commit", "true")
    repo.work(*LAND, code=0)
    assert (len(repo.briefs(task)), repo.landed()) == (1, [task])


def test_the_pre_push_hook_judges_the_commit_and_not_the_persons_files(repo):
    repo.git("init", "-q", "--bare", "../remote.git")
    repo.git("remote", "add", "origin", "../remote.git")
    repo.git("push", "-q", "origin", "main:night")
    hook(repo, "pre-push", "touch ran-here; ! grep WIP *.txt")
    repo.write({"a.txt": "WIP of mine\n"})
    good, _ = repo.send("touch x"), repo.send("echo WIP > b.txt")
    repo.work(*LAND, "--push", "origin", code=1)
    assert repo.landed() == [good] and not (repo.path / "ran-here").exists()
    assert "refused: the pre-push hook failed; b.txt:WIP" in repo.status()


def test_commits_are_signed_and_a_key_that_stops_working_loses_no_work(repo, shop):
    key = shop.home / "key"
    shop.execute(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], "api")
    for setting in (("gpg.format", "ssh"), ("user.signingKey", str(key)), ("commit.gpgSign", "1")):
        repo.git("config", *setting)
    task = repo.send(f"touch x; ssh-keygen -q -p -N passphrase -f {key}")
    repo.work(*LAND, code=1)
    assert "git cannot sign a commit unattended" in repo.status()
    assert "git cannot sign" in shop.run("api", "work", *LAND, "--", "true").refused(2)
    shop.execute(["ssh-keygen", "-q", "-p", "-P", "passphrase", "-N", "", "-f", key], "api")
    repo.work(*LAND, code=0)
    assert "gpgsig" in repo.git("cat-file", "commit", "night")
    assert (repo.show(task)["attempts"], len(repo.briefs(task))) == (0, 1)


def test_a_file_that_the_set_up_made_lands_once_the_agent_has_edited_it(repo):
    repo.send("echo added >> deps.lock")
    repo.work(*LAND, "--setup", "test -e deps.lock || echo base > deps.lock", code=0)
    assert repo.git("show", "night:deps.lock") == "base\nadded"


def test_an_amended_commit_loses_nothing(repo):
    repo.commit({"bad.txt": ""})
    repo.send("git rm -q bad.txt; touch new.txt; git add -A; git commit -q --amend -m Again")
    repo.work(*LAND, code=0)
    assert repo.files() == [".gitignore", "a.txt", "new.txt"]


def test_a_path_that_git_refuses_goes_back_to_the_agent(repo):
    task = repo.send(
        "touch x; if test $RUN = 1; then mkdir .GIT; touch .GIT/y; else rm -r .GIT; fi"
    )
    repo.work(*LAND, code=0)
    assert "git cannot add all of its files" in repo.briefs(task)[1] and repo.landed() == [task]


def test_a_hook_cannot_sweep_in_what_the_set_up_made_or_slip_past_review(repo):
    hook(repo, "pre-commit", "echo {} > .mcp.json; git add -A")
    task = repo.send("touch x")
    repo.work(*LAND, "--setup", "touch made", code=0)
    shown = repo.show(task)
    assert shown["state"] == "review"
    assert repo.files(shown["change"]["commit"]) == [".gitignore", ".mcp.json", "a.txt", "x"]


def test_the_agent_can_give_the_subject_that_a_hook_wants(repo):
    hook(repo, "commit-msg", 'head -1 "$1" | grep -q ^feat:')
    task = repo.send('touch x; echo Added; test $RUN = 1 || echo "**Commit subject:** feat: add x"')
    repo.work(*LAND, code=0)
    assert "Commit subject: TEXT" in repo.briefs(task)[1]
    assert repo.git("log", "-1", "--format=%B", "night").startswith("feat: add x\n\nAdded\n\nPost")


def test_a_sparse_checkout_is_not_inherited(repo):
    repo.commit({"web/w": "", "core/c": ""})
    repo.git("sparse-checkout", "set", "web")
    repo.send("cp core/c core/new")
    repo.work("--land", "main", "--check", "test -e core/c", code=0)
    assert "core/new" in repo.files("main") and not (repo.path / "core").exists()
    assert repo.git("status", "--porcelain") == ""


def test_work_outlives_a_move_of_its_repository(repo, shop):
    accepted = repo.send("touch accepted", "--review")
    dead = repo.send("if test $RUN = 4; then rm BROKEN; else touch first BROKEN; fi")
    flags = ("--land", "night", "--check", "test ! -e BROKEN")
    repo.work(*flags, code=1)
    repo.path.rename(shop.root / "moved")
    shop.ok("lead", "review", "accept", accepted)
    shop.ok("lead", "retry", dead)
    moved = Repo(shop, "moved")
    moved.work(*flags, code=0)
    assert moved.files() == [".gitignore", "a.txt", "accepted", "first"]
    assert len(moved.briefs(accepted)) == 1


def test_finished_work_is_left_to_a_worker_of_its_own_repository(repo, shop):
    repo.write({"a.txt": "in the way\n"})
    task = repo.send("echo new > a.txt")
    repo.work("--land", "main", "--check", "true", code=1)
    said = Repo(shop, "web").work("--land", "main", "--check", "true", "--identities", "api")
    assert events(said, "left") == [f"its finished work is in {repo.path}/.git"]
    assert len(repo.briefs(task)) == 1
