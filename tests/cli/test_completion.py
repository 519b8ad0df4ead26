"""Tab, pressed in the real shells."""

import json
from contextlib import contextmanager

import pytest
from support.parts import require
from support.screen import on_screen
from support.shop import BUNDLED

from postbox.errors import UsageError
from postbox.setup.install.completion_scripts import SHELLS, script
from postbox.verbs.table import VERBS

# Stands before the real postbox, and records the words of any line that is entered.
RECORDER = """#!/bin/sh
[ "$1" = __complete ] && exec {real} "$@"
exec python3 -c 'import json, sys; print(json.dumps(sys.argv[1:]))' "$@" >> ~/entered
"""
ODD_NAME = 'it\'s $(touch made) `touch made` "!x" [a] {b};~%F\\z'


class Shell:
    def __init__(self, screen, entered):
        self.screen, self._entered = screen, entered

    def completes(self, keys):
        """The words that the line gives postbox, once these keys and Return have been pressed."""
        self._entered.write_text("")
        self.screen.press(f"postbox {keys}\r")
        self.screen.until(lambda: self._entered.read_text().endswith("\n"))
        return json.loads(self._entered.read_text())


@contextmanager
def started(shop, name, folder="api", autoloaded=False):
    program, home = require(name), shop.home
    (home / "bin" / "postbox").write_text(RECORDER.format(real=BUNDLED))
    (home / "bin" / "postbox").chmod(0o755)
    (home / "_postbox").write_text(script(name))
    loading = "fpath=(~ $fpath); autoload compinit; compinit -u" if autoloaded else ""
    (home / "rc").write_text(f"{loading or 'source ~/_postbox'}\necho started\n")
    (home / ".zshrc").write_text("source ~/rc\n")
    # Without this folder, fish starts to read every manual page.
    (home / ".local/share/fish/generated_completions").mkdir(parents=True)
    flags = {"bash": ["--rcfile", home / "rc"], "zsh": ["-d"], "fish": ["-C", "source ~/rc"]}
    with on_screen([program, *flags[name]], shop.root / folder, shop.environment) as screen:
        screen.shows("started")
        yield Shell(screen, home / "entered")


def offered(shop, *words, folder="api"):
    kind, *lines = shop.ok(folder, "__complete", "zsh", *words).out.splitlines()
    return [line.partition("\t")[0] for line in lines] if kind == "words" else kind


@pytest.mark.parametrize("name", SHELLS)
def test_tab_completes_verbs_flags_values_addresses_ids_and_files(shop, name):
    task = shop.send("lead", "api", "Add GET /health")[-8:]
    shop.send("lead", "web", "Not for api")
    (shop.root / "api" / "the notes.txt").touch()

    with started(shop, name) as shell:
        assert shell.completes("sen\tw\t--prio\thi\t") == ["send", "web", "--priority", "high"]
        assert shell.completes("send lead,w\t--priority=l\t") == [
            *("send", "lead,web", "--priority=low")
        ]
        assert shell.completes("cla\t\t") == ["claim", task]
        assert shell.completes("lock acq\t") == ["lock", "acquire"]
        assert shell.completes("send web --attach th\t")[-1] == "the notes.txt"
        assert shell.completes("send web --attach=th\t")[-1] == "--attach=the notes.txt"
        assert shell.completes("send web th\t")[-1] == "th"


@pytest.mark.parametrize("name", SHELLS)
def test_names_and_subjects_stay_text(shop, name):
    shop.ok("web", "register", ODD_NAME, "--session", "odd")
    shop.ok("web", "register", "team:core", "--session", "core")
    shop.ok("web", "topic", "join", "deploy")
    shop.send("lead", "api", "Run $(touch made) %F{red} \x1b[31m now")
    shop.send("lead", "api", "Another")

    with started(shop, name) as shell:
        for opening in ("", "'", '"'):
            assert shell.completes(f"tell {opening}it\t") == ["tell", ODD_NAME]
        assert shell.completes("tell team:c\t") == ["tell", "team:core"]
        assert shell.completes("tell '#d\t") == ["tell", "#deploy"]
        shell.screen.press("postbox show \t\t\t")
        shell.screen.shows("api: Run $(touch made) %F{red} \ufffd[31m now")

    assert not list(shop.root.rglob("made"))


def test_zsh_also_finds_the_script_on_its_fpath(shop):
    with started(shop, "zsh", autoloaded=True) as shell:
        assert shell.completes("sen\tw\t") == ["send", "web"]


def test_every_verb_and_flag_in_the_table_is_offered(shop):
    assert offered(shop, "") == offered(shop, "help", "") == list(VERBS)
    flags = {f"--{option.name}" for option in VERBS["send"].options}
    assert set(offered(shop, "--json", "send", "-")) > flags
    assert offered(shop, "link", "add", "w") == ["webhook"]
    assert offered(shop, "schedule", "add", "w") == ["web"]
    assert offered(shop, "move", "7c1e9a04", "do") == ["doing", "done"]


def test_each_verb_is_offered_the_ids_that_it_can_act_on(shop):
    ready, held, dead = (shop.send("lead", "api", text, "--group", "g")[-8:] for text in "abc")
    shop.ok("api", "claim", held)
    shop.ok("lead", "cancel", dead)
    message = shop.ok("lead", "tell", "api", "Hello").json["id"][-8:]

    assert [offered(shop, verb, "") for verb in ("claim", "report", "retry", "ack", "status")] == [
        *([ready], [held], [dead], [message], ["g"])
    ]
    assert set(offered(shop, "wait", ready, "")) == {ready, held, dead, message}
    assert shop.ok("lead", "show", message).json["receipts"] == {"api": "sent"}


def test_outside_a_mailbox_only_the_table_is_offered_and_nothing_is_made(shop):
    assert offered(shop, "send", "", folder="..") == []
    assert offered(shop, "--dir", "shop/_briefs", "send", "w", folder="..") == ["web"]
    assert not (shop.root.parent / "_briefs").exists()


def test_an_unknown_shell_is_refused_with_the_known_ones():
    with pytest.raises(UsageError, match="bash, zsh or fish"):
        script("tcsh")
