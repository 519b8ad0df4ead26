"""The board and the command line give the same answer to the same request."""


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
