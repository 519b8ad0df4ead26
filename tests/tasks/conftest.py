import pytest


@pytest.fixture
def lead(open_box):
    return open_box("lead")


@pytest.fixture
def web(open_box):
    return open_box("web")


@pytest.fixture
def api(open_box):
    return open_box("api")
