"""What the release keeps under ~/.config/postbox. test_linked_sites.py covers a site's keys."""

import base64
import http.client
import json
import re
from contextlib import closing
from pathlib import Path

from standardwebhooks import Webhook
from support.agents import KEY, Models
from support.mcp_clients import HELLO
from support.receiver import Receiver

SECRET = "whsec_" + base64.b64encode(b"a secret that only this test uses").decode()
ROSTER = """\
concurrency = 2

[defaults]
model = "anthropic:claude-sonnet-4-6"
without = ["search_mailbox"]
max_turns = 5
timeout = "1m"

[agents.legal]
description = "Reads contracts."
instructions = "Be brief. Your team: {{coworkers}}"
tools = ["read_attachment"]

[agents.books]
description = "Knows the figures."
"""


def test_a_webhook_keeps_its_backlog_its_secret_and_its_filters(machine):
    machine.wire()
    flags = ("--name", "ci", "--to", "api", "--event", "send", "--secret-file", "-")
    with closing(Receiver()) as receiver:
        machine.ok("lead", "link", "add", "webhook", receiver.url, *flags, stdin=SECRET)
        with machine.no_background_work():
            receiver.answer = lambda post: (500, {})
            receiver.start()
            machine.send("lead", "api", "In the backlog")
            assert machine.run("lead", "link", "sync").code == 1
            machine.send("lead", "api", "Only in the log")
            refused = receiver.posts[0]
            receiver.posts.clear()
            receiver.answer = lambda post: (204, {})

            machine.upgrade()
            machine.send("lead", "api", "After the upgrade")
            machine.send("api", "lead", "For another address")
            machine.ok("lead", "tell", "api", "Another event")
            machine.ok("lead", "link", "sync", "ci")
            machine.ok("lead", "link", "sync", "ci")

    events = [Webhook(SECRET).verify(post.body, post.headers) for post in receiver.posts]
    subjects = [event["data"]["subject"] for event in events]
    assert subjects == ["In the backlog", "Only in the log", "After the upgrade"]
    assert events[0] == refused.json


def test_a_bookmark_of_the_board_keeps_its_token(machine):
    def token():
        with machine.serving("lead", "board", "--port", "0", "--json") as board:
            return json.loads(board.stdout.readline())["url"].split("#token=")[1]

    machine.wire()
    bookmarked = token()

    machine.upgrade()

    assert token() == bookmarked


def test_an_mcp_clients_token_still_lets_it_in(machine):
    machine.wire()
    with machine.serving("api", "mcp", "--http", "0") as server:
        path = re.search(r"/\S+\.json", server.stdout.readline())[0]
    token = json.loads(Path(path).read_text())["token"]

    machine.upgrade()

    with machine.serving("api", "mcp", "--http", "0") as server:
        port = int(re.search(r":(\d+)/mcp", server.stdout.readline())[1])
        assert connect_to_mcp(port, token) == 200
        assert connect_to_mcp(port, token[::-1]) == 401


def test_an_agent_keeps_its_roster_its_knowledge_and_its_memory(machine):
    def run_agents():
        machine.ok("lead", "agent", "run", "--once", env={"MODEL_KEY": KEY})

    machine.wire("--wake")  # This makes the folder of private settings.
    knowledge = machine.private / "knowledge"
    (knowledge / "legal").mkdir(parents=True)
    (knowledge / "firm.md").write_text("We sell bicycles.")
    (knowledge / "legal/terms.md").write_text("Never accept net 90.")
    with Models(legal=["Send me the offer."]) as models:
        (machine.private / "agents.toml").write_text(ROSTER + models.providers())
        first = machine.send("lead", "legal", "Can you check an offer?", "--force")
        run_agents()
        second = machine.send("lead", "legal", "It says net 30.", "--after", first)

        machine.upgrade()
        models.scripts["legal"] = ["Sign it."]
        run_agents()

    assert machine.show(second)["outcome_ref"] == "Sign it."
    request = models.requests[-1]
    for text in ("Be brief.", "Knows the figures.", "We sell bicycles.", "Never accept net 90."):
        assert text in request.system
    assert "read_attachment" in request.tools and "search_mailbox" not in request.tools
    recalled = json.dumps(request.body["messages"][:2])
    assert "Can you check an offer?" in recalled and '"text": "Send me the offer."' in recalled
    assert "It says net 30." in request.news


def connect_to_mcp(port, token):
    headers = {
        "Authorization": f"Bearer {token}",
        "Accept": "application/json, text/event-stream",
        "Content-Type": "application/json",
    }
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("POST", "/mcp", json.dumps(HELLO), headers)
        return connection.getresponse().status
