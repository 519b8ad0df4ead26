import pytest
from support.repositories import Repo


@pytest.fixture
def repo(shop):
    with Repo(shop) as made:
        yield made
