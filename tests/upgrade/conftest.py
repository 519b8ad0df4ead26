"""These tests use only commands and files, so they hold however the source is arranged."""

import pytest
from support.releases import RELEASES, Installation, copy_working_tree, unpack


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    return unpack(RELEASES[request.param], tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="session")
def working_tree(tmp_path_factory):
    return copy_working_tree(tmp_path_factory.mktemp("working-tree"))


@pytest.fixture
def install(tmp_path, release, working_tree):
    return lambda name: Installation(tmp_path.resolve() / name, release, working_tree)


@pytest.fixture
def machine(install):
    """It runs the release until `upgrade`. Its folders, lead and api, are not yet wired."""
    return install("machine")
