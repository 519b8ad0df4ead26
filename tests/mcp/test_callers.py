"""Which session a client is, and how long it keeps what it holds."""

import os
import signal
import time

import anyio
import pytest
from support.mcp_clients import by_hand, call, over_stdio
from support.waiting import eventually

from postbox import Mailbox, load_config
from postbox.mcp.caller import Caller, ServerOptions

pytestmark = pytest.mark.anyio
CLAUDE = "CLAUDE_CODE_SESSION_ID"


@pytest.fixture
def lead(shop):
    return Mailbox(load_config(shop.root / "lead"), durability="fast")


async def test_two_clients_are_two_sessions_and_one_that_leaves_soon_frees_its_claim(connect, lead):
    task = lead.send("api", "Work")
    async with connect("api") as first, connect("api") as second:
        assert (await first.ok("claim"))["leaseExpMs"] > (time.time() + 3000) * 1000

        assert (await second.refused("claim", id=task.id))["reason"] == "already-claimed"
        assert (await second.refused("report", id=task.id, text="x"))["reason"] == "lease-not-owned"
        await first.ok("note", id=task.id, text="Mine")

    eventually(lambda: not any(agent.sessions for agent in lead.who()))
    assert lead.show(task.id).expires_ms <= (time.time() + 300) * 1000


async def test_a_claim_and_a_lock_outlive_their_lease_while_the_client_is_silent(
    shop, connect, lead
):
    shop.folder("api", 'lease_ttl = "5s"')
    task = lead.send("api", "Work")
    async with connect("api") as api:
        await api.ok("claim")
        lease_ms = (await api.ok("lock", action="acquire"))["leaseExpMs"]
        await anyio.sleep(lease_ms / 1000 - time.time() + 0.5)

        assert lead.sweep() == [] and len(lead.locks()) == 1
        await api.ok("report", id=task.id, text="Done")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_so_does_one_that_stops_its_server_with_a_signal(shop, lead, number):
    task = lead.send("api", "Work")
    with by_hand(shop, "api") as api:
        api.write(call(1, "claim"))
        api.answer(1)
        api.process.send_signal(number)
        api.process.wait(60)

    assert lead.show(task.id).expires_ms <= (time.time() + 300) * 1000


async def test_hooks_keep_a_claim_when_only_the_sessions_server_has_gone(shop, lead):
    task = lead.send("api", "Work")
    async with over_stdio(shop, "api", name="claude-code", env={CLAUDE: "one"}) as api:
        await api.ok("claim")
        await anyio.sleep(0.1)
        for _ in range(2):
            shop.hook("api", "PostToolUse", "one")

    shop.hook("api", "PostToolUse", "one")

    assert lead.show(task.id).expires_ms > (time.time() + 3000) * 1000


async def test_the_server_follows_its_client_into_a_resumed_session(shop, lead):
    def open_sessions():
        return [session.id for agent in lead.who() for session in agent.sessions]

    async def claim_until_renewed(task):
        """The file's name is the lease. A renewal shows that the server tends this session."""
        await api.ok("claim", id=task.id)
        (path,) = shop.mailbox.glob(f"claimed/*{task.id}*")
        soon_ms = round((time.time() + 600) * 1000)
        path.rename(path.with_name(f"{path.name.rsplit('.', 2)[0]}.{soon_ms}.md"))
        await api.ok("who")
        eventually(lambda: lead.show(task.id).expires_ms > soon_ms)

    client = {"CLAUDE_PID": str(os.getpid())}
    left, taken = lead.send("api", "One"), lead.send("api", "Two")
    shop.hook("api", "SessionStart", "first", source="startup", env=client)
    async with over_stdio(shop, "api", name="claude-code", env={CLAUDE: "first"}) as api:
        await claim_until_renewed(left)
        shop.hook("api", "SessionEnd", "first", reason="resume", env=client)
        shop.hook("api", "SessionStart", "resumed", source="resume", env=client)
        await claim_until_renewed(taken)

        shop.ok("api", "report", taken.id, "Done", env={CLAUDE: "resumed"})
        assert open_sessions() == ["resumed"]
        assert lead.show(left.id).expires_ms <= (time.time() + 300) * 1000


async def test_a_claude_code_without_hooks_is_not_the_one_that_started_it(shop):
    outer = {"CLAUDE_PID": str(os.getppid())}
    shop.hook("api", "SessionStart", "outer", source="startup", env=outer)
    async with over_stdio(shop, "api", name="claude-code", env={CLAUDE: "inner", **outer}) as api:
        assert (await api.ok("who"))["me"]["session"] == "inner"


async def test_each_codex_thread_is_the_session_that_its_shell_is(shop, lead):
    task = lead.send("api", "Work")
    async with over_stdio(shop, "api", name="codex-mcp-client") as codex:
        await codex.ok("claim", meta={"threadId": "one"})
        assert (await codex.ok("inbox", meta={"threadId": "two"}))["held"] == []

        shop.ok("api", "report", task.id, "Done", env={"CODEX_THREAD_ID": "one"})


@pytest.mark.parametrize(
    ("client", "variables", "who"),
    [
        ("claude-code", {}, ("web", "parent")),
        ("gemini-cli-mcp-client", {}, ("api", "new")),
        ("gemini-cli-mcp-client", {"POSTBOX_SESSION": "mine"}, ("api", "mine")),
        (
            "gemini-cli-mcp-client",
            {"POSTBOX_SESSION": "boss", "POSTBOX_SESSION_TAKEN_BY": "parent/boss"},
            ("api", "new"),
        ),
    ],
)
def test_a_client_started_from_anothers_shell_is_not_that_session(
    monkeypatch, tmp_path, client, variables, who
):
    inherited = {CLAUDE: "parent", "CLAUDE_PROJECT_DIR": "web", "XDG_CACHE_HOME": str(tmp_path)}
    for name, value in {**inherited, **variables}.items():
        monkeypatch.setenv(name, value)

    caller = Caller.parent(ServerOptions("api", None, None), client, {}, "new")

    assert (caller.folder, caller.session) == who
