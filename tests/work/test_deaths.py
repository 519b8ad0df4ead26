"""A worker that was killed is shown as dead, and one that was stopped is not shown."""

import os
import signal
import subprocess
import sys

import pytest
from support.clock import FakeClock
from support.shop import REPOSITORY
from support.waiting import eventually
from support.watching import piped

from postbox.config.load import load_config
from postbox.desk import Desk

DIES_BEFORE_THE_LAST_RENAME = """
rename = os.rename
def fatal(source, destination):
    if "/done/" in destination:
        os.kill(os.getpid(), signal.SIGKILL)
    rename(source, destination)
os.rename = fatal
"""


@pytest.fixture
def desk(shop):
    return Desk(load_config(shop.root / "lead"))


@pytest.fixture
def running(desk, start):
    def started(*flags, folder="api"):
        before = sum(service.ok for service in desk.services())
        worker = start("cat", *flags, folder=folder)
        eventually(lambda: sum(service.ok for service in desk.services()) > before)
        return worker

    return started


def end(worker, signum=signal.SIGKILL):
    worker.process.send_signal(signum)
    worker.process.wait(60)


def dead(desk):
    return [(service.name, service.addresses) for service in desk.services() if service.has_died]


def test_status_says_that_it_died_and_not_when(shop, desk, running):
    worker = running()
    [alive] = desk.services()
    assert (alive.has_died, alive.addresses) == (False, ["api"])

    end(worker)

    [line] = shop.ok("lead", "status").json["services"]
    assert (line["ok"], line["has_died"], line["addresses"]) == (False, True, ["api"])
    shown = shop.terminal("lead", "status")
    assert "WORKER api, last seen " in shown and "died without a clean stop" in shown
    assert "Nothing needs you" not in shown
    assert "needs you: WORKER api died" in shop.ok("lead", "status", "--line").out


def test_a_report_that_it_had_committed_reaches_done_with_no_further_command(shop, start):
    task = shop.send("lead", "api", "Fix it")

    worker = start("echo Fixed", patch=DIES_BEFORE_THE_LAST_RENAME)

    assert worker.process.wait(60) == -signal.SIGKILL
    [done] = eventually(lambda: shop.files("done"), 60)
    assert done.stem == task and "Fixed" in done.read_text()


def test_only_a_worker_for_the_same_address_takes_its_place(desk, running):
    end(running())

    end(running(folder="web"), signal.SIGTERM)
    assert dead(desk) == [("api", ["api"])] and len(desk.services()) == 1

    end(running(), signal.SIGTERM)
    assert desk.services() == []


def test_it_is_shown_until_each_of_its_addresses_has_a_worker_again(desk, running):
    end(running("--identities", "api,web"))

    running()
    assert dead(desk) == [("api,web", ["web"])]

    running(folder="web")
    eventually(lambda: not dead(desk))


def test_dismissing_it_leaves_its_running_twin(desk, running):
    first, _ = running(), running()
    end(first)
    desk.dismiss_dead_worker("worker", "web")
    assert dead(desk) == [("api", ["api"])]

    desk.dismiss_dead_worker("worker", "api")

    assert [(service.name, service.ok) for service in desk.services()] == [("api", True)]


def test_it_is_shown_for_a_day(shop, running):
    end(running())
    clock = FakeClock()
    later = Desk(shop.mailbox, _clock=clock)

    clock.advance("23h")
    assert dead(later) == [("api", ["api"])]
    clock.advance("1h")
    assert later.services() == []


def test_a_watching_status_sees_a_death_that_changes_no_file(shop, desk):
    desk.create()
    script = "import sys; from postbox.desk import Desk; from postbox.talk import who; "
    script += "box = Desk(sys.argv[1]); who.open_session(box.context, 'w', ['api'], 'worker'); "
    script += "box.record_service('worker', 'api', 'running', ok=True, process='w'); input()"
    words = [sys.executable, "-c", script, shop.mailbox]
    environment = {**shop.environment, "PYTHONPATH": str(REPOSITORY / "src")}

    with subprocess.Popen(words, stdin=subprocess.PIPE, env=environment) as process:
        eventually(desk.services)
        # A file time is distrusted while it is fresh, and the watcher would look again anyway.
        for path in (shop.mailbox, *shop.mailbox.rglob("*")):
            os.utime(path, (0, desk.now_ms() // 1000 - 60))
        with piped(shop, "--watch") as until:
            assert until()["services"][0]["ok"]
            process.kill()
            assert until(lambda line: not line["services"][0]["ok"])["services"][0]["has_died"]


def test_the_line_of_an_earlier_release_lists_no_addresses(shop, desk, running):
    desk.create()
    (shop.mailbox / ".services").mkdir(exist_ok=True)
    fields = f"kind: worker\nname: api\ntext: running cat\nstate: ok\nat: {desk.now_ms()}\n"
    (shop.mailbox / ".services" / "worker-work-0a1b2c3d").write_text(
        f"{fields}process: work-0a1b2c3d\n"
    )
    assert dead(desk) == [("api", [])]

    running()

    eventually(lambda: not dead(desk))
