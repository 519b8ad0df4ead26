"""Who gets in, and what is refused."""

import json
import socket
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.board import Board, button
from support.shop import REPOSITORY
from support.waiting import eventually

from postbox.board.app import ACTIONS, LOOKS

TASK = {"to": "api", "text": "Tidy up"}


def test_every_route_with_data_needs_the_token(shop, board):
    for offered in (None, "Bearer ", f"Bearer {board.token}x", "Bearer \xe9"):
        for name in (*LOOKS, "changes", *ACTIONS):
            body = TASK if name in ACTIONS else None
            assert board.request(f"/api/{name}", body, Authorization=offered).status == 401
    assert board.request(f"/api/lanes?token={board.token}", Authorization=None).status == 401
    assert board.request("/ticket", {}, Authorization=None).status == 401

    assert shop.files("ready") == []
    assert board.request("/api/send", TASK).status == 200


def test_another_host_or_origin_is_refused_even_with_the_token(shop, board):
    assert board.request("/api/send", TASK, Host=f"rebound.test:{board.port}").status == 400
    assert board.request("/", Host="rebound.test").status == 400
    for origin in ("null", "http://other.test", f"http://127.0.0.1:{board.port + 1}"):
        assert board.request("/api/send", TASK, Origin=origin).status == 403
    assert shop.files("ready") == []

    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert board.request("/api/send", TASK, **tunnel).status == 200


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_it_listens_on_loopback_alone(board):
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]

    listening = [row[1] for row in rows if row[3] == "0A" and row[1].endswith(f":{board.port:04X}")]

    assert listening == [f"0100007F:{board.port:04X}"]


def test_the_token_is_in_a_private_file_unless_the_environment_gives_one(shop, board):
    (kept,) = shop.home.glob(".config/postbox/mailboxes/*/board-token.json")
    assert (kept.stat().st_mode & 0o777, json.loads(kept.read_text())) == (
        0o600,
        {"token": board.token},
    )

    given = {**shop.environment, "POSTBOX_BOARD_TOKEN": "chosen+by/the&user=="}
    with Board(shop.root / "lead", given, "--port", "0") as other:
        assert other.token == "chosen+by/the&user=="
        assert other.request("/api/lanes").status == 200
        assert other.request("/api/lanes", Authorization=f"Bearer {board.token}").status == 401


def test_the_token_leaves_the_url_is_in_no_cookie_and_nothing_else_is_loaded(board, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    policy = page.reload().headers["content-security-policy"]

    expect(page.locator("#connection")).to_have_text("Live")
    assert (page.url, page.context.cookies()) == (board.address, [])
    assert [
        url for url in requests if board.token in url or not url.startswith(board.address)
    ] == []
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_without_the_token_the_page_asks_for_it(board, visit):
    page = visit(board.address)
    page.get_by_label("Link or token").fill("a guess")
    button(page, "Open the board").click()
    expect(page.get_by_role("dialog")).to_contain_text("missing or wrong")

    page.get_by_label("Link or token").fill(f" {board.url} ")
    button(page, "Open the board").click()

    expect(page.locator("#connection")).to_have_text("Live")


def test_open_gives_the_browser_a_link_that_works_once(shop, visit):
    opener, opened = shop.home / "bin" / "opener", shop.home / "opened"
    opener.write_text(f'#!/bin/sh\nprintf %s "$1" > {opened}.new && mv {opened}.new {opened}\n')
    opener.chmod(0o700)
    environment = {**shop.environment, "BROWSER": str(opener)}

    with Board(shop.root / "lead", environment, "--port", "0", "--open") as board:
        link = eventually(lambda: opened.exists() and opened.read_text())

        assert board.token not in link
        expect(visit(link).locator("#connection")).to_have_text("Live")
        expect(visit(link).get_by_label("Link or token")).to_be_visible()


def test_a_request_past_the_limit_is_refused_unread(shop, board):
    limit = 2 * 2**20 + 2**16

    assert board.request("/api/send", b"", Content_Length=str(limit + 1)).status == 413
    assert board.api("send", {"to": "api", "text": "x" * 2**20})["reason"] == "too-large"
    assert shop.files("ready") == []
    assert board.request("/api/send", {"to": "api", "text": '"\n' * 500_000}).status == 200


def test_a_malformed_request_gets_a_reason(shop, board):
    task = shop.send("lead", "api", "Tidy up")
    for path, body in (
        ("send", b"{"),
        ("send", b"[" * 100_000),
        ("send", {"to": 7}),
        ("send", {"to": "api", "text": "Soon", "due": "whenever"}),
        ("send", {"to": "", "text": "For nobody"}),
        ("move", {"id": task, "lane": "sideways"}),
        ("reply", {"id": task, "text": " "}),
        ("lanes?todo=-1", None),
        ("charts?span=ever", None),
    ):
        assert board.api(path, body)["reason"] == "usage", path
    assert board.api("detail?id=0badc0de")["reason"] == "no-such-task"


def test_a_port_that_cannot_be_used_gets_one_line(shop):
    def start(*words):
        command = [sys.executable, "-m", "postbox", "board", *words]
        return shop.execute(command, "lead", {"PYTHONPATH": str(REPOSITORY / "src")})

    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "it is in use" in start("--port", str(taken.getsockname()[1])).refused(1)
    assert "is not a port" in start("--port", "70000").refused(2)
    assert "there is no mailbox" in start("--dir", "nowhere").refused(1)
