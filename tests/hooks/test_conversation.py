"""Messages, roles and reservations, as a client's sessions meet them."""

import os
import subprocess
import time

import pytest
from support.parts import require

FIRST, SECOND = (f"{digit * 8}-0000-4000-8000-{digit * 12}" for digit in "12")


def as_client(session):
    return {"env": {"CLAUDE_CODE_SESSION_ID": session}}


@pytest.fixture
def two_in_web(shop):
    for session in (FIRST, SECOND):
        shop.hook("web", "SessionStart", session, source="startup")


def sessions_in(shop, name):
    (agent,) = [a for a in shop.ok("lead", "who").json["agents"] if a["name"] == name]
    return [(session["id"], session["harness"]) for session in agent["sessions"]]


def test_a_message_reaches_a_session_after_its_next_tool_call_once(shop):
    for _ in range(3):
        assert shop.hook("api", "PostToolUse", "s").out == ""

    message = shop.ok("lead", "tell", "all", "Stop merging\nuntil 15:00").json

    assert shop.hook("api", "PostToolUse", "s", agent_id="subagent").out == ""
    told = shop.hook("api", "PostToolUse", "s")
    assert (
        f"MESSAGE {message['id'][-8:]} from lead to all" in told.model
        and "until 15:00" in told.model
    )
    assert told.person == "postbox: message from lead: Stop merging"
    assert shop.hook("api", "PostToolUse", "s").out == shop.prompt("api", "s").out == ""
    assert shop.ok("lead", "show", message["id"]).json["receipts"] == {"api": "read", "web": "sent"}


def test_sessions_register_by_themselves_and_each_can_be_addressed_alone(shop, two_in_web):
    shop.ok("web", "inbox", env={"CODEX_THREAD_ID": "thread-7"})
    assert sessions_in(shop, "web") == [
        (FIRST, "claude-code"),
        (SECOND, "claude-code"),
        ("thread-7", "codex"),
    ]
    assert "session:22222222  claude-code" in shop.terminal("lead", "who")

    shop.ok("lead", "tell", "session:22222222", "Only you")
    shop.send("lead", "session:22222222", "A task for only you")

    assert shop.prompt("web", FIRST).out == ""
    assert shop.prompt("web", SECOND).model.lower().count("only you") == 2
    assert shop.run("web", "claim", "--next", **as_client(FIRST)).code == 6
    shop.hook("web", "SessionEnd", FIRST, reason="other")
    assert FIRST not in dict(sessions_in(shop, "web"))


def test_nobody_hears_of_their_own_send_but_a_neighbour_does(shop, two_in_web):
    for words in (["tell", "all", "To all"], ["tell", "web", "To web"], ["send", "web", "A task"]):
        shop.ok("web", *words, **as_client(FIRST))

    assert shop.prompt("web", FIRST).out == ""
    told = shop.prompt("web", SECOND).model
    assert all(text in told for text in ("To all", "To web", "A task"))


def test_one_sessions_ack_does_not_hide_a_message_from_its_open_neighbour(shop, two_in_web):
    shop.ok(
        "web", "ack", shop.ok("lead", "tell", "web", "Stop merging").json["id"], **as_client(FIRST)
    )

    assert "Stop merging" in shop.prompt("web", SECOND).model
    assert shop.prompt("web", FIRST).out == shop.prompt("web", "a later one").out == ""
    assert shop.prompt("lead", "l").out == ""  # An acknowledgement wakes nobody.


def test_a_worktrees_shell_is_not_its_main_checkouts(shop):
    git = [require("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (
        ["init"],
        ["commit", "--allow-empty", "-m", "x"],
        ["worktree", "add", "../../side"],
    ):
        assert shop.execute([*git, *words], "api").code == 0
    task_id = shop.send("lead", "api", "text")

    shop.ok("../side", "claim", task_id)

    me = shop.ok("../side", "who", "--me").json
    assert (me["address"], me["session"], me["dir"]) == (
        "product:api",
        "api.side",
        str(shop.mailbox),
    )
    assert me["addressFrom"].endswith("api/.postbox.toml")
    assert shop.run("api", "report", task_id).code == 4


def test_a_client_that_a_named_session_starts_is_not_that_session(shop, tmp_path):
    named = {"POSTBOX_SESSION": "boss", "CLAUDE_ENV_FILE": str(tmp_path / "exports")}
    shop.hook("web", "SessionStart", FIRST, source="startup", env=named)
    show = ["sh", "-c", f". {tmp_path}/exports; printf %s $POSTBOX_SESSION_TAKEN_BY"]
    inherited = {
        "POSTBOX_SESSION": "boss",
        "POSTBOX_SESSION_TAKEN_BY": subprocess.check_output(show, text=True),
    }
    role = shop.ok(
        "web", "lock", "acquire", env={**inherited, "CLAUDE_CODE_SESSION_ID": FIRST}
    ).json
    shop.ok("lead", "tell", "web", "For the parent")

    shop.hook("web", "SessionStart", SECOND, source="startup", env=inherited)
    assert (
        shop.run("web", "lock", "acquire", env={**inherited, "CLAUDE_CODE_SESSION_ID": SECOND}).code
        == 3
    )
    shop.hook("web", "SessionEnd", SECOND, reason="other", env=inherited)

    assert "For the parent" in shop.prompt("web", FIRST, env=named).model
    assert sessions_in(shop, "web") == [("boss", "claude-code")]
    assert shop.ok("lead", "lock", "list").json["locks"][0]["leaseExpMs"] == role["leaseExpMs"]


def test_a_role_lasts_while_its_session_works_and_is_soon_free_after(shop):
    def minutes_left():
        return {
            k["name"]: round((k["leaseExpMs"] / 1000 - time.time()) / 60)
            for k in shop.ok("lead", "lock", "list").json["locks"]
        }

    shop.ok("web", "lock", "acquire", "reviewer", **as_client("s"))
    shop.ok("web", "lock", "acquire", "deploy", "--ttl", "20m", **as_client("s"))

    shop.hook("web", "SessionEnd", "s", reason="other")
    assert minutes_left() == {"reviewer": 5, "deploy": 5}
    shop.hook("web", "PostToolUse", "s")
    assert minutes_left() == {"reviewer": 60, "deploy": 5}


def test_a_session_is_told_who_has_reserved_the_file_that_it_is_about_to_edit(shop):
    page = shop.root / "web" / "app" / "[id]" / "page.tsx"
    page.parent.mkdir(parents=True)
    page.touch()

    def edit(session, path):
        return shop.hook("web", "PreToolUse", session, tool_input={"file_path": str(path)})

    for _ in range(3):
        assert edit("other", page).out == ""
    shop.ok("web", "lock", "acquire", "--path", "app/[id]/page.tsx", **as_client("holder"))

    for path in (page, "app/[id]/page.tsx", "app/i/../[id]/page.tsx"):
        told = edit("other", path)
        assert "web (session holder) has reserved" in told.person
        assert "postbox tell session:holder" in told.model and "permissionDecision" not in told.out
    assert edit("other", "app/i/page.tsx").out == edit("holder", page).out == ""


def test_mail_for_someone_long_gone_is_kept_and_says_when_they_were_seen(shop):
    shop.ok("web", "inbox")
    os.utime(shop.mailbox / ".open" / "web", (time.time() - 3 * 86_400,) * 2)

    assert "to web (last seen 3d ago)." in shop.terminal("lead", "tell", "web", "Hello")
    assert "Hello" in shop.ok("web", "inbox").out


def test_the_slash_commands_answer_the_one_message_and_list_who_is_here(shop):
    question = shop.ok("api", "tell", "lead", "Which port?").json["id"]

    assert "to api" in shop.slash("lead", "l", "/postbox:reply It's $(8080)").person
    assert shop.ok("api", "wait", question).json["replies"][0]["body"] == "It's $(8080)"
    assert "nothing waits for your answer" in shop.slash("lead", "l", "/postbox:reply More").person
    assert "session:l  claude-code in" in shop.slash("lead", "l", "/postbox:who").model
