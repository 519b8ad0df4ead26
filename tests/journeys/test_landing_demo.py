"""`postbox demo --land`, as a newcomer runs it from a clone."""

import re
import shlex
import signal
import subprocess

import pytest
from support import python39
from support.parts import missing
from support.repositories import Repo
from support.shop import BUNDLED, Shop
from support.waiting import eventually


def files_under(path):
    return {each: each.is_file() and each.read_bytes() for each in path.rglob("*")}


def test_it_lands_three_tasks_on_python_39_with_no_git_identity(tmp_path):
    shop = Shop(tmp_path.resolve(), python39.find() or missing("Python 3.9 is not installed"))

    demo = shop.ok(".", "demo", "--land", env={"GIT_CONFIG_NOSYSTEM": "1"})

    assert demo.err == "" and demo.out.count("landed on night") == 3
    assert "the check failed with exit 1 (menu/cake has no price)" in demo.out
    log = demo.out.partition("$ git log")[2]
    assert sorted(re.findall(r"Add (\w+) to the menu", log)) == ["cake", "salad", "soup"]


def test_its_last_line_is_a_command_that_starts_a_worker(shop):
    last = shop.ok(".", "demo", "--land").out.splitlines()[-1]
    program, *words = shlex.split(last.replace("YOUR TESTS", "true"))
    (shop.home / "bin/claude").write_text("#!/bin/sh\n")
    (shop.home / "bin/claude").chmod(0o755)

    with Repo(shop) as repo:
        shop.ok("api", *words, "--once")

        assert program == "postbox" and repo.git("branch", "--list", "night").strip() == "night"


def test_it_uses_none_of_the_users_git_settings_and_leaves_nothing_behind(shop, tmp_path):
    repo, home = Repo(shop), shop.home
    repo.write({"hooks/pre-commit": f"#!/bin/sh\ntouch {home}/ran; exit 1\n"}, executable=True)
    (home / "ignored").write_text("menu\n")
    (home / ".gitconfig").write_text(
        f"[commit]\ngpgSign = true\n[gpg]\nprogram = false\n[init]\ndefaultBranch = night\n"
        f"[core]\nhooksPath = {repo.path}/hooks\nexcludesFile = {home}/ignored\n"
    )
    (home / "tmp").mkdir()
    environment = {
        **dict.fromkeys(("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"), f"{home}/.gitconfig"),
        **{"GIT_CONFIG_NOSYSTEM": "0", "GIT_CONFIG_PARAMETERS": "'commit.gpgSign=true'"},
        **{"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "commit.gpgSign"},
        **{"GIT_CONFIG_VALUE_0": "true", "GIT_TEMPLATE_DIR": str(repo.path)},
        **{"GIT_DIR": f"{repo.path}/.git", "POSTBOX_DIR": str(shop.mailbox)},
        **{"TMPDIR": f"{home}/tmp", "XDG_DATA_HOME": f"{home}/data"},
    }
    before = files_under(tmp_path)

    demo = shop.ok("api", "demo", "--land", "--json", env=environment)

    assert len(demo.json["landed"]) == 3
    assert files_under(tmp_path) == before


def test_an_interrupt_stops_its_worker_and_leaves_nothing_behind(bare_shop):
    # The agent starts with this program, which holds it until the test has interrupted the demo.
    home, scratch = bare_shop.home, bare_shop.root
    held = f"touch {home}/at-work; until [ -e {home}/go ]; do sleep 0.05; done"
    (home / "bin/head").write_text(f"#!/bin/sh\n{held}; exec sed -n 1p\n")
    (home / "bin/head").chmod(0o755)
    environment = {**bare_shop.environment, "TMPDIR": str(scratch)}

    with subprocess.Popen([BUNDLED, "demo", "--land"], env=environment) as demo:
        try:
            eventually((home / "at-work").exists)
            demo.send_signal(signal.SIGINT)
        finally:
            (home / "go").touch()

    assert (demo.returncode, list(scratch.iterdir())) == (130, [])


@pytest.mark.parametrize(
    ("git", "said"),
    [
        ("", "git is not installed. Install it."),
        ("echo git version 2.25.1", "git version 2.25.1 is too old. Install git 2.38 or later."),
    ],
    ids=["missing", "too old"],
)
def test_it_says_in_one_line_that_it_cannot_use_git(bare_shop, git, said):
    programs = bare_shop.home / "bin"
    if git:
        (programs / "git").write_text(f"#!/bin/sh\n{git}\n")
        (programs / "git").chmod(0o755)

    ran = bare_shop.execute([BUNDLED, "demo", "--land"], ".", {"PATH": str(programs)})

    assert (ran.refused(1), ran.out) == (f"postbox: {said}\n", "")


def test_it_plays_one_demo_at_a_time(bare_shop):
    assert "Drop one or the other" in bare_shop.run(".", "demo", "--land", "--mail").refused(2)
