import os
import subprocess
from pathlib import Path

import pytest
from support.shop import BUNDLED, Ran

from postbox.cli.editor import edit
from postbox.errors import UsageError
from postbox.verbs.spec import Call
from postbox.verbs.table import VERBS


@pytest.fixture
def task(shop):
    return shop.send("lead", "web", "Fix the logn page")


@pytest.fixture
def drafts(tmp_path):
    (tmp_path / "drafts").mkdir()
    return tmp_path / "drafts"


@pytest.fixture
def in_editor(shop, task, drafts):
    """Runs `edit` at a terminal. The editor is a shell script, whose file is "$1"."""

    def run(script, *, piped=None, **variables):
        editor = shop.home / "my editor"
        editor.write_text(f"#!/bin/sh\ntouch ~/opened\n{script}\n")
        editor.chmod(0o755)
        environment = {**shop.environment, "EDITOR": f'"{editor}"', "TMPDIR": str(drafts)}
        ours, theirs = os.openpty()
        streams = {"stdin": theirs, "stdout": theirs, "stderr": subprocess.PIPE}
        done = subprocess.run(
            [BUNDLED, "edit", task[-8:]],
            cwd=shop.root / "lead",
            env={**environment, **variables},
            start_new_session=True,
            timeout=60,
            **{**streams, **({piped: subprocess.PIPE} if piped else {})},
        )
        os.write(theirs, b"\n")  # So that there is something to read.
        shown = os.read(ours, 1 << 16).decode()
        os.close(ours)
        os.close(theirs)
        return Ran(done.returncode, shown, done.stderr.decode())

    return run


def body(shop, task):
    return shop.ok("lead", "show", task).json["body"]


def kept(refusal):
    return Path(refusal.partition("Your text is kept in ")[2].strip()).read_bytes()


def test_the_answer_is_a_move_with_what_changed(shop, task):
    words = ("edit", task[-8:], "Fix the login page", "--priority", "high")

    answer = shop.ok("lead", *words).json

    assert (answer["ok"], answer["id"], answer["status"]) == (True, task, "ready")
    assert (answer["changed"], answer["subject"]) == (["text", "priority"], "Fix the login page")
    assert answer["revision"] == shop.ok("lead", "show", task).json["revision"]
    again = shop.ok("lead", *words).json
    assert (again["repeated"], again["changed"]) == (True, [])


def test_none_clears(shop, task):
    first = shop.send("lead", "web", "First")
    flags = ("--after", first[-8:], "--not-before", "1h", "--due", "2h")
    assert f"It now waits for {first[-8:]}, waits until" in shop.terminal(
        "lead", "edit", task, *flags
    )

    cleared = shop.ok("lead", "edit", task, "--after=none", "--not-before=none", "--due=None").json

    assert (cleared["blocked_by"], cleared["not_before"], cleared["due"]) == ([], None, None)
    assert shop.ok("web", "claim", task).json["id"] == task


def test_a_subject_that_stays_is_shown(shop, task):
    shop.ok("lead", "edit", task, "--subject", "Login")

    shown = shop.terminal("lead", "edit", task, "Fix the logout page")

    assert f"Edited the text of {task[-8:]}: Login\nIt keeps its subject." in shown


def test_the_text_can_come_from_stdin(shop, task):
    shop.ok("lead", "edit", task, "--body-file", "-", stdin="\ufeffOne\r\nTwo\r\n")

    assert body(shop, task) == "One\nTwo"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ((), "no change was given"),
        (("",), "with no text"),
        (("--priority", "urgent"), "is not a priority"),
        (("--priority", ""), "is empty"),
        (("--due", "soon"), "is not a time"),
        (("--due", ""), "--due none"),
        (("--after", ""), "empty"),
        (("--due", "1h", "--not-before", "2h"), "before it may start"),
    ],
)
def test_bad_input_changes_nothing(shop, task, words, cause):
    assert cause in shop.run("lead", "edit", task, *words).refused(2)
    assert shop.ok("lead", "show", task).json["status_history"] == []


def test_show_log_and_completion_know_of_edits(shop, task):
    shop.ok("lead", "edit", task, "New", "--due", "2h")
    held = shop.send("lead", "web", "Held")
    shop.ok("web", "claim", held)

    assert "  edited its text and due time, lead" in shop.terminal("lead", "show", task)
    assert shop.ok("lead", "log", task).json["events"][-1]["event"] == "edit"
    offered = shop.ok("lead", "__complete", "fish", "edit", "").out
    assert task[-8:] in offered and held[-8:] not in offered


def test_at_a_terminal_the_text_opens_in_the_editor(shop, task, in_editor, drafts):
    ran = in_editor(r'''printf '\357\273\277%s\r\nand more\r\n' "$(cat "$1")" > "$1"''')

    assert "Edited the text" in ran.out
    assert body(shop, task) == "Fix the logn page\nand more"
    assert not list(drafts.iterdir())


def test_visual_comes_before_editor_and_may_have_arguments(shop, task, in_editor):
    in_editor("exit 1", VISUAL="sed -i.bak s/logn/login/")

    assert body(shop, task) == "Fix the login page"


def test_ctrl_c_is_left_to_the_editor(shop, task, in_editor):
    assert in_editor('trap "" INT; kill -INT 0; echo New > "$1"').code == 0
    assert body(shop, task) == "New"


def test_a_text_that_is_left_as_it_was_changes_nothing(in_editor, drafts):
    assert "nothing changed" in in_editor("true").out
    assert not list(drafts.iterdir())


@pytest.mark.parametrize(
    ("script", "cause"),
    [(': > "$1"', "is empty"), ('rm "$1"', "is empty"), ("exit 3", "ended with status 3")],
)
def test_an_emptied_file_or_a_failed_editor_changes_nothing(
    shop, task, in_editor, drafts, script, cause
):
    assert cause in in_editor(script).refused(2)
    assert body(shop, task) == "Fix the logn page" and not list(drafts.iterdir())


def test_an_editor_that_is_missing_is_named(in_editor):
    assert "no-such-editor was not found" in in_editor("", EDITOR="no-such-editor -w").refused(2)


@pytest.mark.parametrize(
    ("meanwhile", "code", "cause"),
    [
        ("cd ../web; {postbox} claim {task}", 1, "claimed it"),
        ("{postbox} edit {task} --priority low", 1, "edited its priority"),
        ("exit 1", 2, "ended with status 1"),
        (r"""printf '\377' >> "$1" """, 2, "UTF-8"),
        ('yes | head -c 2000000 >> "$1"', 2, "does not fit"),
    ],
)
def test_what_was_typed_outlasts_a_refusal(shop, task, in_editor, meanwhile, code, cause):
    ran = in_editor('echo Typed > "$1"; ' + meanwhile.format(postbox=BUNDLED, task=task))

    assert cause in ran.refused(code)
    assert kept(ran.err).startswith(b"Typed\n")
    assert body(shop, task) == "Fix the logn page"


def test_no_editor_opens_for_a_task_that_cannot_be_edited(shop, task, in_editor):
    shop.ok("web", "claim", task)

    assert "only a waiting task" in in_editor("true").refused(1)
    assert not (shop.home / "opened").exists()


@pytest.mark.parametrize("piped", ["stdin", "stdout"])
def test_no_editor_opens_in_a_pipe(shop, in_editor, piped):
    assert "no change was given" in in_editor("true", piped=piped).refused(2)
    assert not (shop.home / "opened").exists()


@pytest.mark.parametrize("in_client", [False, True], ids=["mcp", "slash command"])
def test_no_editor_opens_for_a_client_that_has_a_terminal(monkeypatch, in_client):
    monkeypatch.setattr(os, "isatty", lambda _: True)
    call = Call(print)
    call.for_person = call.in_client = in_client

    with pytest.raises(UsageError, match="no change was given"):
        edit(call, **{**VERBS["edit"].defaults(), "task_id": "7c1e9a04"})
