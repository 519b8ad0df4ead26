from pathlib import Path

import pytest
from support.receiver import Receiver

from postbox.config.links import read_links
from postbox.desk import Desk
from postbox.links.webhook import kind


@pytest.fixture
def new_receiver():
    made = []
    yield lambda: made.append(Receiver()) or made[-1]
    for receiver in made:
        receiver.close()


@pytest.fixture
def receiver(new_receiver):
    return new_receiver().start()


@pytest.fixture
def add(shop, monkeypatch):
    """Adds a webhook and gives its secret. This process is the shop's user, too."""
    monkeypatch.setenv("HOME", str(shop.home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)

    def added(url, *flags, **more):
        told = shop.ok("lead", "link", "add", "webhook", url, *flags, **more).json
        return Path(told["secretFile"]).read_text().strip()

    return added


@pytest.fixture
def desk(shop, add, clock):
    """It starts no process, so the test gives the webhook each turn."""
    desk = Desk(shop.mailbox, identities=["product:lead"], durability="fast", _clock=clock)
    desk.context.starts_due_work = False
    return desk


@pytest.fixture
def turn(desk):
    def taken(asked=False):
        next_ms = kind.take_turn(desk, read_links(desk.directory)["webhook"], asked)
        return next_ms if next_ms is None else next_ms - desk.now_ms()

    return taken
