import pytest
from support.sites import World


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    made = World(tmp_path)
    for name in ("laptop", "cloud", "runner"):
        made.add(name)
    made.settle()
    return made


@pytest.fixture
def laptop(world):
    return world.sites["laptop"]


@pytest.fixture
def cloud(world):
    return world.sites["cloud"]


@pytest.fixture
def runner(world):
    return world.sites["runner"]
