import pytest
from support.sessions import OpenSession


@pytest.fixture
def api(shop):
    """An interactive session in the folder api, in a tmux pane."""
    with OpenSession(shop, "api", "s", TMUX_PANE="%7") as session:
        yield session
