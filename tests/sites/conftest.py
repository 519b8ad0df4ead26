import pytest
from support.sites import World


@pytest.fixture
def world(tmp_path, monkeypatch):
    return World.of(("laptop", "cloud", "runner"), tmp_path, monkeypatch)


@pytest.fixture
def laptop(world):
    return world.sites["laptop"]


@pytest.fixture
def cloud(world):
    return world.sites["cloud"]


@pytest.fixture
def runner(world):
    return world.sites["runner"]
