"""The board and the command line give the same answer to the same request."""

import pytest

from postbox import Mailbox


def fail(shop, task, why):
    shop.ok("api", "claim", task)
    shop.ok("api", "fail", task, why)
    return shop.ok("lead", "show", task).json["revision"]


def test_a_stale_retry_leaves_a_task_that_has_failed_again(shop, board):
    task = shop.send("lead", "api", "Migrate the table")
    seen = fail(shop, task, "No disk space")
    shop.ok("lead", "retry", task)
    current = fail(shop, task, "It would drop a column")

    stale = board.api("retry", {"id": task, "revision": seen})

    assert stale["reason"] == "task-changed"
    assert shop.ok("lead", "show", task).json["state"] == "dead"
    board.api("retry", {"id": task, "revision": current})
    assert shop.ok("lead", "show", task).json["state"] == "ready"


@pytest.fixture(params=["board", "command line"])
def send(request, shop):
    if request.param == "command line":
        return lambda to, text: shop.run("lead", "send", "--force", to, text).json
    board = request.getfixturevalue("board")
    return lambda to, text: board.api("send", {"to": to, "text": text, "force": True})


@pytest.mark.parametrize(
    ("typed", "targets"),
    [("/a/{x,y}/*", ["/a/{x,y}/*"]), ("api, web,", ["product:api", "product:web"])],
)
def test_commas_separate_targets_except_in_a_glob(shop, send, typed, targets):
    send(typed, "Upgrade")

    assert sorted(task.target for task in Mailbox(shop.mailbox).search()) == targets


def test_a_task_with_no_text_is_refused(shop, send):
    answer = send("api", " \n")

    assert answer["reason"] == "usage" and "no text" in answer["error"]
    assert not shop.files("ready")
