"""A project, a mailbox or a wired folder is moved with `mv`."""

import json
import shutil
from contextlib import closing

import pytest
from support.parts import require
from support.receiver import Receiver
from support.shop import Shop
from support.watchers import start_watcher


@pytest.fixture
def receiver():
    with closing(Receiver().start()) as receiver:
        yield receiver


def private(user):
    return {p.name: p for p in (user.home / ".config/postbox/mailboxes").iterdir()}


def link_names(user, folder, *words):
    return [link["name"] for link in user.ok(folder, "link", "list", *words).json["links"]]


def folders(user, folder="lead"):
    return sorted(agent["folder"] for agent in user.ok(folder, "who").json["agents"])


def test_one_command_brings_along_everything_that_was_kept_by_the_old_path(user, receiver):
    user.ok("api", "wire", ".", "--wake", "--allow", "--apply")
    user.ok("lead", "link", "add", "webhook", receiver.url)
    (old,) = private(user).values()
    (old / "agents.toml").write_text("# my roster\n")
    user.move("store")
    user.send("lead", "api", "After the move")

    (advice,) = user.troubles("lead")
    (problem,) = user.problems("lead")
    assert advice.endswith(problem["fix"])
    assert problem["fix"] in user.ok("lead", "link", "list").err
    assert "Would update" in user.type("lead", problem["fix"].removesuffix(" --apply"))
    assert (user.troubles("lead"), receiver.posts) == ([advice], [])

    user.follow("api", advice)

    assert receiver.got(1)[0].subject == "After the move"
    assert user.troubles("lead") == []
    assert folders(user) == [str(user.root / "api"), str(user.root / "lead")]
    (new,) = private(user).values()
    assert (new / "agents.toml").read_text() == "# my roster\n"
    assert json.loads((new / "wake.json").read_text()) == {"wake": [str(user.root / "api")]}
    settings = json.loads((user.root / "api/.claude/settings.json").read_text())
    assert settings["sandbox"]["filesystem"]["allowWrite"] == [str(user.mailbox)]


def test_a_site_keeps_its_key_and_a_remote_that_moved_with_it(user, tmp_path):
    user.execute([require("git"), "init", "-q", "--bare", "hub.git"], ".")
    key = user.installed(".", "link", "add", "git", "hub.git", "--site", "laptop").json["key"]
    user.installed("lead", "link", "sync")
    user.move("store")
    user.send("lead", "api@cloud", "Fix the login page")

    assert "cancel" not in str(user.problems("lead"))
    assert len(user.ok("lead", "status").json["services"]) == 1
    (advice,) = user.troubles("lead")
    user.follow("lead", advice)

    (link,) = user.installed("lead", "link", "sync").json["links"]
    assert (link["ok"], link["where"]) == (True, str(user.root / "hub.git"))
    assert user.installed("lead", "link", "verify").json["key"] == key


def test_a_link_that_was_added_since_the_move_stays(user, receiver):
    user.ok("lead", "link", "add", "webhook", receiver.url, "--name", "before")
    user.move("store")
    user.ok("lead", "link", "add", "webhook", receiver.url, "--name", "after")

    user.follow("lead", *user.troubles("lead"))

    assert sorted(link_names(user, "lead")) == ["after", "before"]


def test_a_mailbox_that_moved_alone_takes_its_folders_along(user):
    task = user.send("lead", "api", "Fix the login page")
    there = shutil.copytree(user.mailbox, user.home / "queue")  # As from one disk to another.
    assert user.troubles(".", "--dir", there) == []
    shutil.rmtree(user.mailbox)

    user.follow(".", *user.troubles(".", "--dir", there))

    assert user.ok("api", "claim", "--next").json["id"] == task
    assert user.troubles("api") == user.problems("api") == []


def test_what_was_sent_to_the_old_path_before_the_mending_can_be_brought_along(user):
    user.send("lead", "api", "Before")
    there = user.mailbox.rename(user.home / "queue")
    user.send("lead", "api", "In between")

    said = user.follow(".", *user.troubles(".", "--dir", there))
    user.type(".", said.partition("To bring that here: ")[2].partition("\n")[0])

    assert [t["body"] for t in user.ok("api", "inbox", "--json").json["ready"]] == [
        "Before",
        "In between",
    ]


def test_a_clone_at_the_old_path_gains_nothing_and_is_left_out_of_the_mending(user, receiver):
    user.ok("api", "wire", ".", "--wake", "--apply")
    user.ok("lead", "link", "add", "webhook", receiver.url)
    old = user.root
    user.move("store")
    shutil.copytree(user.root, old)
    (old / "_briefs/.id").write_text("another\n")
    wiring = (old / "api/.postbox.toml").read_text()

    user.send(old / "lead", "api", "From the clone")
    user.run(old / "lead", "link", "sync")
    with start_watcher(user, old / "api", "one", "Stop") as watcher:
        assert watcher.wait(60) == 0
    assert any("links and waking are off" in text for text in user.troubles(old / "lead"))
    user.follow("lead", *user.troubles("lead"))
    user.send("lead", "api", "From the user")
    user.ok("lead", "link", "sync")

    assert [post.subject for post in receiver.got(1)] == ["From the user"]
    assert (old / "api/.postbox.toml").read_text() == wiring
    (settings,) = private(user).values()
    assert json.loads((settings / "wake.json").read_text()) == {"wake": [str(user.root / "api")]}


def test_a_mailbox_that_the_user_made_anew_keeps_its_links(user, receiver):
    user.ok("lead", "link", "add", "webhook", receiver.url)
    shutil.rmtree(user.mailbox)
    assert "If you moved it" in user.run("lead", "status").refused(1)

    user.send("lead", "api", "After the loss")

    assert receiver.got(1)[0].subject == "After the loss"


def test_a_new_mailbox_at_the_old_path_does_not_hide_the_move(user, receiver):
    user.ok("lead", "link", "add", "webhook", receiver.url)
    old = user.mailbox
    user.move("store")
    user.ok(".", "send", "api", "From a stale script", "--dir", old)

    user.follow("lead", *user.troubles("lead"))

    assert link_names(user, "lead") == ["webhook"]


@pytest.mark.parametrize("token", ["copied", "linked", "guessed"])
def test_a_clone_is_never_advised_or_allowed_to_take_a_living_mailboxs_settings(
    user, receiver, token
):
    user.ok("lead", "link", "add", "webhook", receiver.url)
    clone = shutil.copytree(user.root, user.root.with_name("clone"))
    if token != "copied":
        (clone / "_briefs/.id").unlink()
        if token == "linked":
            (clone / "_briefs/.id").symlink_to(user.mailbox / ".id")
        else:
            (clone / "_briefs/.id").write_text(f"{user.mailbox}\n")

    assert user.troubles(clone / "lead") == []
    assert "--moved-from" not in str(user.problems(clone / "lead"))
    refusal = user.run(clone / "lead", "wire", "--moved-from", user.mailbox, "--apply").refused(2)
    assert "still there" in refusal
    assert (link_names(user, clone / "lead"), link_names(user, "lead")) == ([], ["webhook"])


def test_a_clone_is_not_advised_to_take_the_settings_of_a_mailbox_that_is_gone(user, receiver):
    user.ok("lead", "link", "add", "webhook", receiver.url)
    user.move("clone")
    (user.mailbox / ".id").write_text("r0123456789abcdef\n")

    assert user.troubles("lead") == link_names(user, "lead") == []


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--moved-from", "/nowhere/_briefs"], "nothing is kept"),
        (["--moved-from", ""], "is empty"),
        (["--moved-from", "/nowhere", "--wake"], "nothing else"),
        ([".", "--moved-from", "/nowhere"], "knows no folder"),
    ],
)
def test_a_wrong_old_path_is_refused(user, words, said):
    assert said in user.run("lead", "wire", *words, "--apply").refused(2)


def test_a_folder_that_moved_down_sends_into_no_new_mailbox(user):
    user.ok("lead", "wire", ".", "--wake", "--apply")
    (user.root / "apps").mkdir()
    (user.root / "lead").rename(user.root / "apps/lead")

    refusal = user.run("apps/lead", "send", "api", "Fix the login page").refused(1)
    assert not (user.root / "apps/_briefs").exists()
    assert refusal == user.run("apps/lead", "status").refused(1)
    assert refusal.strip().endswith(user.problems("apps/lead")[0]["fix"])
    said = user.follow("apps/lead", refusal)

    task = user.send("apps/lead", "api", "Fix the login page")
    assert user.ok("api", "claim", "--next").json["id"] == task
    assert user.problems("apps/lead") == []
    assert not list(user.home.rglob("wake.json"))  # A clone could have passed for the folder.
    user.follow("apps/lead", next(line for line in said.splitlines() if "--wake" in line))
    (wake,) = user.home.rglob("wake.json")
    assert json.loads(wake.read_text()) == {"wake": [str(user.root / "apps/lead")]}


def test_a_renamed_folder_is_told_how_to_keep_its_address(user):
    (user.root / "api").rename(user.root / "backend")

    assert "rm " not in str(user.problems("backend"))
    user.follow("backend", *user.troubles("backend"))

    assert folders(user) == [str(user.root / "backend"), str(user.root / "lead")]


def test_in_a_container_the_hosts_folders_are_not_taken_for_gone(user, tmp_path):
    container = Shop(tmp_path / "container")
    user.root.rename(container.root)

    assert container.ok("api", "doctor").json["problems"] == []
    assert container.ok("api", "status").json["services"] == []
