"""The board is a view of the queue, and holds nothing of its own."""

from support.board import Board

from postbox import Mailbox
from postbox.board.app import LOOKS
from postbox.desk import Desk
from postbox.news.overview import Overview


def subjects(board, lane="todo"):
    (found,) = (one for one in board.api("lanes")["lanes"] if one["name"] == lane)
    return [card["subject"] for card in found["cards"]]


def test_looking_writes_no_receipt_and_changes_no_task(shop, busy, board):
    def files():
        hints = {".cache", ".stamps"}
        every = (path for path in shop.mailbox.rglob("*") if hints.isdisjoint(path.parts))
        return {path: path.read_bytes() for path in every if path.is_file()}

    before = files()

    for item in Mailbox(shop.mailbox).search():
        assert "error" not in board.api(f"detail?id={item.id}")
    for name in LOOKS.keys() - {"detail", "file"}:
        assert "error" not in board.api(name)

    assert files() == before
    assert "DONE" in shop.prompt("lead", "one").model


def test_a_tenant_sees_only_its_own(shop):
    theirs = shop.send("lead", "api", "Theirs", "--tenant", "red")
    shop.send("lead", "api", "Ours", "--tenant", "blue")

    with Board(shop.root / "lead", shop.environment, "--port", "0", "--tenant", "blue") as board:
        assert subjects(board) == ["Ours"]
        assert board.api(f"detail?id={theirs}")["reason"] == "no-such-task"


def test_files_that_people_edit_or_break_are_shown_as_they_are(shop, board):
    edited, broken = (shop.send("lead", "api", text) for text in ("Edited", "Broken"))
    assert subjects(board) == ["Edited", "Broken"]
    path = shop.mailbox / "ready" / f"{edited}.md"
    text = path.read_text().replace("blocked_by: []", f"blocked_by: [{edited[-8:]}, gone]")
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    (shop.mailbox / "ready" / f"{broken}.md").write_text("---\nid: [\n")
    shop.send("lead", "api", "Later")

    assert subjects(board) == ["Edited", "Later"]
    assert broken in board.api("sidebar")["quarantined"][0]
    nodes = {node["id"]: node for node in board.api("graph")["nodes"]}
    assert (nodes[edited]["after"], nodes["gone"]["lane"]) == ([edited, "gone"], "missing")


def test_a_mailbox_that_vanishes_is_not_shown_as_empty(shop, board):
    shop.mailbox.rename(shop.root / "elsewhere")

    assert "there is no mailbox" in board.api("lanes")["error"]


def test_a_large_overview_follows_each_move(mailbox):
    box = Desk(mailbox, durability="fast")
    ids = [box.send("api", f"Task {number}").id for number in range(250)]
    overview = Overview(box.context)
    assert {row.id for row in overview.rows()["todo"]} == set(ids)

    box.move(ids[0], "doing")
    box.claim(ids[1])
    box.claim(ids[2])
    box.report(ids[2])
    box.cancel(ids[3])

    lanes = {lane: sorted(row.id for row in rows) for lane, rows in overview.rows().items()}
    assert lanes == {
        "todo": ids[4:],
        "doing": ids[:2],
        "review": [],
        "done": ids[2:3],
        "dead": ids[3:4],
    }
