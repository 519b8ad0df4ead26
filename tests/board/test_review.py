"""Code is reviewed on the board, with real git and a real worker."""

import re
import time

import pytest
from playwright.sync_api import expect
from support.board import button, card, lane, need, open_card
from support.waiting import eventually

LANDING = ("--land", "night", "--check", "echo 3 passed")
TWO_TRIES = (
    r"""printf 'def pay(cents):\n    return cents / 100\n' > pay.py; rm -f a.txt; """
    r"""[ $RUN = 1 ] || sed -i 's|cents / 100|Decimal(cents) / 100|' pay.py"""
)


def file(page, name):
    return page.get_by_role("group", name=name, exact=True)


def comment(page, name, code, text):
    file(page, name).locator(".line").filter(has_text=code).locator(".gutter").click()
    page.keyboard.type(text)


@pytest.fixture
def reviewed(repo, page):
    """Opens the card of a task whose agent ran this line."""

    def opened(script):
        task = repo.send(script, "--review")
        repo.work(*LANDING, code=0)
        open_card(page, task)
        return task

    return opened


def test_a_change_is_commented_on_rejected_changed_accepted_and_landed(repo, page):
    task = repo.send(TWO_TRIES, "--review", subject="Take payments")
    repo.start(*LANDING)
    need(page, "Take payments").click()
    opened = page.locator("#detail")
    expect(opened).to_contain_text("The check passed")
    expect(file(page, "pay.py").locator(".as-keyword")).to_have_text(["def ", "return "])

    comment(page, "pay.py", "cents / 100", "Use Decimal")
    comment(page, "a.txt", "a", "Why remove this?")
    page.reload()
    expect(opened).to_contain_text("2 comments go with Reject")
    expect(page.get_by_label("Comment on pay.py:2", exact=True)).to_have_value("Use Decimal")
    button(page, "Reject").click()
    page.get_by_role("dialog", name="Send it back").get_by_role("button", name="Reject").click()

    expect(file(page, "pay.py")).to_contain_text("Decimal(cents) / 100")
    told = repo.briefs(task)[1]
    assert "pay.py:2: Use Decimal" in told and "return cents / 100" in told
    assert "a.txt:1 (a line that was removed): Why remove this?" in told
    expect(page.locator(".comment")).to_have_count(0)
    assert repo.landed() == []
    button(page, "Accept").click()

    expect(opened.locator(".landing")).to_contain_text("Landed on night as")
    expect(opened.locator(".landing")).to_contain_text(repo.git("rev-parse", "night")[:7])
    assert repo.landed() == [task]
    assert "Decimal(cents)" in repo.git("show", "night:pay.py")
    button(page, "Close").click()
    expect(card(page, "Done", "Take payments")).to_contain_text("landed")


def test_an_accepted_change_with_no_worker_says_that_it_cannot_land(repo, page, reviewed):
    task = reviewed("echo b > b.txt")

    button(page, "Accept").click()

    expect(page.locator(".landing")).to_contain_text("no worker that lands is running for api")
    expect(page.locator("#detail .actions button")).to_have_text(["Cancel task"])
    expect(page.locator(".need")).to_contain_text("Not landed")
    repo.work(*LANDING)
    expect(page.locator(".landing")).to_contain_text("Landed on night")
    assert repo.landed() == [task]


def test_a_verdict_on_a_diff_that_was_replaced_is_refused(shop, repo, board, page, reviewed):
    task = reviewed(TWO_TRIES)
    expect(button(page, "Accept")).to_be_enabled()
    page.route("**/api/detail*", lambda route: route.abort())
    first = board.api(f"detail?id={task}")["task"]["commit"]
    shop.ok("lead", "review", "reject", task, "Again")
    repo.work(*LANDING)

    button(page, "Accept").click()

    expect(page.locator(".toast")).to_contain_text("has changed since you read it")
    current = {"id": task, "revision": repo.show(task)["revision"], "text": "No"}
    for verdict in ("accept", "reject"):
        assert board.api(verdict, {**current, "commit": first})["reason"] == "task-changed"
    assert board.api(f"diff?id={task}&of={first}")["reason"] == "task-changed"
    assert repo.show(task)["state"] == "review"
    page.unroute("**/api/detail*")
    expect(page.locator("#detail")).to_contain_text("has replaced the one that you were reading")
    expect(file(page, "pay.py")).to_contain_text("Decimal")


def test_code_cannot_be_accepted_before_its_diff_is_shown(repo, page):
    task = repo.send("echo b > b.txt", "--review")
    repo.work(*LANDING)
    held = []
    page.route("**/api/diff*", lambda route: held.append(route))

    card(page, "Review", "A task").drag_to(lane(page, "Done"))

    expect(page.locator("#detail")).to_contain_text("Reading the diff")
    expect(button(page, "Accept")).to_be_disabled()
    assert repo.show(task)["state"] == "review"
    held[0].continue_()
    expect(button(page, "Accept")).to_be_enabled()


def test_comments_are_made_by_keyboard_and_are_not_dropped_unasked(repo, page, reviewed):
    task = reviewed("seq 3 > b.txt")
    page.get_by_label("The lines of b.txt").focus()
    for key in ("ArrowDown", "Enter", "x"):
        page.keyboard.press(key)
    expect(page.get_by_label("Comment on b.txt:2", exact=True)).to_have_value("x")

    button(page, "Accept").click()

    expect(page.get_by_role("dialog", name="drop your comments")).to_be_visible()
    assert repo.show(task)["state"] == "review"


def test_odd_files_are_shown_as_what_they_are_and_stay_text(shop, repo, page, reviewed):
    repo.commit({"old.txt": "same\n" * 9, "ends.txt": "one\ntwo\n", "run.sh": "x\n", "to": "x\n"})
    made = shop.home / "made"
    made.mkdir()
    markup = "<img src=x onerror=alert(1)>"
    for name, data in {
        f"{markup}.html": f"{markup}<script>alert(2)</script>\n".encode(),
        "logo.png": b"\x89PNG\0\1",
        "latin.py": "name = 'Café'\n".encode("latin-1"),
        "windows.py": b"\xef\xbb\xbfa = 1\r\nb = 2",
        "ends.txt": b"one\r\ntwo\n",
        "hidden.py": "ok = 1  # \u202eevil\x1b[2J\x0c!".encode(),
        "patch.txt": b"-- a\n++ b\n@@ -1 +1 @@\ndiff --git a/x b/x\n",
        'new\nline "*\udcff".txt': b"named oddly\n",
        "empty": b"",
    }.items():
        (made / name).write_bytes(data)

    reviewed(f"cp {made}/* .; git mv old.txt moved.txt; chmod +x run.sh; ln -sf a.txt to")

    for name, shown in {
        f"{markup}.html": f"{markup}<script>alert(2)</script>",
        "logo.png": "A binary file of 6 bytes",
        "moved.txt": "old.txt → moved.txtrenamed",
        "latin.py": re.compile(r"not UTF-8.*name = 'Caf\\xe9'"),
        "windows.py": re.compile(r"CRLF.*<U\+FEFF>a = 1b = 2No line"),
        "ends.txt": "oneone\\rtwo",
        "hidden.py": "# <U+202E>evil<U+001B>[2J<U+000C>!No line break at the end",
        "patch.txt": "-- a++ b@@ -1 +1 @@diff --git a/x b/x",
        'new\\nline "*\\xff".txt': "named oddly",
        "empty": "No line has changed",
        "run.sh": "file → executable",
        "to": re.compile("file → link.*xa.txt"),
    }.items():
        expect(file(page, name)).to_contain_text(shown)
    expect(page.locator("#detail :is(img, script)")).to_have_count(0)


def test_a_large_file_is_folded_and_a_huge_one_is_not_shown(page, reviewed):
    reviewed("seq 5001 > big; seq 50001 > huge; seq 5000 > whole; seq -s , 9999 > wide")

    expect(file(page, "whole").locator(".line")).to_have_count(5000)
    expect(file(page, "wide")).to_contain_text("… and 38,887 more characters")
    expect(file(page, "huge")).to_contain_text("Too large to show: 50,001 changed lines")
    expect(file(page, "big")).to_contain_text("Folded: 5,001 changed lines")
    button(page, "Show it").click()
    expect(file(page, "big").locator(".line")).to_have_count(5001)


def test_a_long_diff_is_coloured_to_its_end(page, reviewed):
    line = "if a in (1, 2, 3) and not b.c(4, 5): d = [e for e in f(6) if e]"
    reviewed(f"yes '{line}' | head -4000 > long.py")

    expect(page.locator(".line").last.locator(".as-keyword").first).to_have_text("if ")
    expect(page.locator(".line").last).to_have_text(line)


def test_a_failed_check_is_not_hidden_by_the_pass_of_the_branch_alone(repo, page):
    task = repo.send("touch bad")
    check = "if [ -e bad ]; then echo It is bad; exit 3; fi"
    repo.start("--land", "night", "--check", check, "--backoff", "0.1s")

    need(page, "Could not finish").click()

    expect(page.locator(".check").first).to_contain_text(
        "did not pass: the check failed with exit 3"
    )
    button(page, "Its output").click()
    expect(page.locator(".output")).to_have_text("It is bad")
    button(page, "Show its files as they are now").click()
    expect(file(page, "bad")).to_be_visible()
    button(page, "Cancel task").click()
    button(page, "Cancel it").click()
    expect(page.locator(".need")).to_have_count(0)
    assert repo.show(task)["dead_reason"] == "cancelled"


def test_a_sessions_report_shows_its_commit_and_what_that_leaves_out(shop, repo, page):
    task = shop.send("lead", "api", "By hand", "--review")
    shop.ok("api", "claim", task)
    repo.commit({"b.py": "b = 1\n"})
    repo.write({"a.txt": "forgotten\n"})
    shop.ok("api", "report", task, "Done")

    opened = open_card(page, task)

    expect(file(page, "b.py")).to_contain_text("b = 1")
    expect(opened).to_contain_text("This leaves out 1 file that had not been committed")
    (repo.path / ".git").rename(repo.path / "gone")
    page.reload()
    expect(opened).to_contain_text("The diff cannot be shown")
    button(page, "Accept").click()
    eventually(lambda: repo.show(task)["state"] == "done")


def test_comments_on_a_diff_that_someone_else_rejected_are_kept(shop, repo, page, reviewed):
    task = reviewed(TWO_TRIES)
    comment(page, "pay.py", "cents / 100", "Round it")

    shop.ok("lead", "review", "reject", task, "Again")
    expect(page.locator("#detail header")).to_contain_text("Doing")
    repo.work(*LANDING)

    expect(page.locator("#detail")).to_contain_text("has replaced the one that you were reading")
    expect(page.get_by_label("Comments that were not sent")).to_contain_text("pay.py:2: Round it")
    expect(page.locator(".comment")).to_have_count(0)


def test_a_sessions_second_review_still_shows_its_first_commits(shop, repo, page):
    task = shop.send("lead", "api", "By hand", "--review")
    for number, name in enumerate(("one.py", "two.py")):
        if number:
            shop.ok("lead", "review", "reject", task, "More")
        shop.ok("api", "claim", task)
        time.sleep(1)  # A commit's time is in whole seconds.
        repo.commit({name: "a = 1\n"})
        shop.ok("api", "report", task, "Done")

    open_card(page, task)

    expect(page.locator(".file-name code")).to_have_text(["one.py", "two.py"])


def test_accepting_work_that_would_not_land_asks_first(shop, repo, page):
    task = repo.send("echo b > b.txt; echo begun; sleep 100")
    repo.start(*LANDING)
    expect(open_card(page, task).locator(".output")).to_have_text("begun")
    button(page, "Move to Review").click()

    button(page, "Accept").click()

    expect(page.get_by_role("dialog", name="without landing its code")).to_be_visible()
    assert repo.show(task)["state"] == "review"
