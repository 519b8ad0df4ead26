"""A run is watched, stopped and taken over from the board."""

import os
import signal

from playwright.sync_api import expect
from support.board import button, card, need, open_card
from support.processes import is_running
from support.repositories import until
from support.shop import BUNDLED
from support.waiting import eventually

FOREVER = 'echo $$ > "$HOME/pid"; echo begun; exec sleep 100'


def test_output_shows_as_it_comes_and_stays_text(shop, repo, page):
    def gate(name):
        return f'until [ -e "$HOME/{name}" ]; do sleep 0.05; done'

    first = r"printf '\033[31m<img src=x>\033[0m\r\n\033]0;x\007 caf\303'"
    task = repo.send(rf"{first}; {gate('one')}; printf '\251 \377\n'; {gate('two')}; echo last")
    repo.start()
    output = open_card(page, task).locator(".output")

    expect(output).to_contain_text("<img src=x> �]0;x� caf")
    expect(page.locator(".run")).to_contain_text("running")
    (shop.home / "one").touch()
    expect(output).to_have_text("<img src=x> �]0;x� café �")
    (shop.home / "two").touch()

    expect(page.locator(".run")).to_contain_text("finished")
    expect(output).to_have_text("<img src=x> �]0;x� café � last")
    expect(page.locator("#detail img")).to_have_count(0)


def test_of_a_flood_of_output_the_end_is_shown(repo, page):
    task = repo.send("seq 600000; echo The end; sleep 100")
    repo.start()

    output = open_card(page, task).locator(".output")

    expect(output).to_contain_text("599999 600000 The end")
    expect(output).to_contain_text("Earlier output is left out")
    assert len(output.inner_text()) < 600_000
    assert output.evaluate("each => each.scrollHeight - each.scrollTop - each.clientHeight") < 24


def test_a_run_is_stopped_and_is_not_started_again(shop, repo, page):
    task = repo.send(FOREVER)
    repo.start()
    expect(open_card(page, task).locator(".output")).to_have_text("begun")

    button(page, "Stop the run").click()
    button(page, "Stop it").click()

    expect(page.locator(".run")).to_contain_text("interrupted")
    expect(page.locator(".why")).to_contain_text("cancelled")
    assert not is_running(int((shop.home / "pid").read_text()))
    assert (repo.show(task)["state"], len(repo.briefs(task))) == ("dead", 1)


def test_the_copied_command_takes_the_task_over_from_any_folder(shop, repo, board, visit):
    task = repo.send(FOREVER)
    repo.start("--worktree")
    page = visit(board.url, permissions=["clipboard-read", "clipboard-write"])
    expect(open_card(page, task).locator(".output")).to_have_text("begun")

    button(page, "Copy the command to take it over").click()
    expect(page.locator(".toast")).to_contain_text("Copied")
    command = page.evaluate("navigator.clipboard.readText()")
    ran = shop.execute(["sh", "-c", f"PATH={BUNDLED.parent}:$PATH; {command}"], shop.home)

    assert command.startswith("postbox claim ") and os.path.isdir(ran.json["folder"])
    expect(page.locator(".timeline")).to_contain_text("took it over")
    assert not is_running(int((shop.home / "pid").read_text()))


def test_a_killed_worker_is_said_to_have_died(shop, repo, page):
    repo.send(FOREVER, subject="Long work")
    worker = repo.start()
    agent = page.get_by_role("complementary").get_by_role("link", name="api")
    expect(card(page, "Doing", "Long work")).to_be_visible()
    expect(agent).to_contain_text("api online")

    worker.kill()

    expect(agent).to_contain_text("api offlineits worker died")
    expect(card(page, "Doing", "Long work")).to_contain_text("its worker died")
    need(page, "The worker api died").click()
    expect(page.get_by_role("dialog").get_by_role("link")).to_contain_text("Long work")
    button(page, "Dismiss").click()
    expect(page.locator(".need")).to_have_count(0)


def test_a_worker_that_stops_cleanly_needs_nobody(shop, repo, page):
    worker = repo.start()
    until(worker, "running")
    expect(page.get_by_role("complementary")).to_contain_text("running agent")

    worker.send_signal(signal.SIGTERM)

    expect(page.get_by_role("complementary")).not_to_contain_text("running agent")
    expect(page.locator(".need")).to_have_count(0)


def test_a_broken_branch_needs_you_and_leads_to_the_checks_output(repo, page):
    task = repo.send("echo b > b.txt", subject="Innocent")
    repo.start("--land", "night", "--check", "echo No database; exit 1")
    eventually(lambda: "is broken" in repo.status())

    need(page, "The worker api is paused").filter(has_text="the branch night is broken").click()
    page.get_by_role("dialog").get_by_role("link", name="Innocent").click()

    button(page, "Its output").click()
    expect(page.locator(".output")).to_have_text("No database")
    expect(page.locator(".runs")).to_contain_text("Check of the branch alone")
    assert repo.show(task)["attempts"] == 0
