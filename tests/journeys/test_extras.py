"""A missing extra names a command, and that command is run here as it was printed."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest
from support.mcp_clients import by_hand, call
from support.published import clone
from support.shop import BUNDLED, REPOSITORY

ASK_FOR_TERMINAL = """
from postbox import PostboxError
from postbox.runtime import extras
try:
    extras.require("terminal", "it")
except PostboxError as error:
    print(error)
"""


@pytest.fixture
def shop(shop):
    """With no postbox on its PATH."""
    shop.environment["PATH"] = f"{shop.home / 'bin'}:{os.defpath}"
    return shop


def test_the_bundled_cli_hands_over_once_its_own_advice_is_taken(shop, repository):
    bundled = clone(repository, shop.home / "Zoë's plugins") / "bin" / "postbox"

    _take_advice(shop, shop.execute([bundled, "mcp"], "api").refused(1))

    _assert_it_serves(shop, bundled)


@pytest.mark.parametrize("source", ["folder", "git", "a folder that is gone"])
def test_a_second_extra_keeps_the_first_in_a_uv_tool(shop, repository, source):
    folder = clone(repository, shop.home / "Zoë's plugins")
    origin = f"git+{repository.as_uri()}@main" if source == "git" else folder
    _install(shop, "uv", "tool", "install", origin)
    if source == "a folder that is gone":
        shutil.rmtree(folder)

    _assert_extras_add_up(shop, shop.home / "tools" / "claude-postbox" / "bin" / "python")


def test_a_second_extra_keeps_the_first_under_pip(shop, repository):
    programs = shop.home / "an environment" / "bin"
    _install(shop, sys.executable, "-m", "venv", programs.parent)
    _install(shop, programs / "python", "-m", "pip", "install", repository)
    shop.environment["PATH"] += f":{programs}"

    _assert_extras_add_up(shop, programs / "python")


@pytest.mark.parametrize(
    ("folder", "script"),
    [
        ("node", "#!/bin/sh\necho the Node tool\n"),
        ("shims", f'#!/bin/sh\nexec {shlex.quote(str(BUNDLED))} "$@"\n'),
        ("stale", "#!/no/such/python\nfrom postbox.entry import main\n"),
        ("copy", BUNDLED.read_text()),
    ],
    ids=lambda value: value[:5],
)
def test_it_never_hands_over_to_itself_or_to_a_namesake(shop, folder, script):
    other = shop.home / folder / "postbox"
    other.parent.mkdir()
    other.write_text(script)
    other.chmod(0o755)
    shop.environment["PATH"] += f":{REPOSITORY / 'bin'}:{other.parent}"

    assert "mcp needs the mcp extra. Install it: uv tool" in shop.run("api", "mcp").refused(1)


def test_the_mail_demo_runs_from_its_extra_alone(shop, repository):
    bundled = clone(repository, shop.home / "plugins") / "bin" / "postbox"
    _take_advice(shop, shop.execute([bundled, "demo", "--mail"], ".").refused(1))

    demo = shop.execute([bundled, "demo", "--mail"], ".")

    assert (demo.code, demo.err) == (0, "")
    assert "| In-Reply-To: <request@example.org>\n  |\n  | Order 1042 left" in demo.out


def _assert_extras_add_up(shop, python):
    def advice():
        return shop.execute([python, "-c", ASK_FOR_TERMINAL], "api").out

    _take_advice(shop, shop.run("api", "mcp").refused(1))
    _take_advice(shop, advice())

    assert advice() == ""
    _assert_it_serves(shop, BUNDLED)


def _assert_it_serves(shop, bundled):
    with by_hand(shop, "api", [bundled, "mcp"], env={}) as api:
        api.write(call(1, "who"))
        assert api.answer(1)["me"]["address"] == "product:api"


def _take_advice(shop, line):
    _install(shop, *shlex.split(line.partition("Install it: ")[2]))


def _install(shop, program, *words):
    """With the user's own environment, which says how to reach a package index."""
    environment = {
        **os.environ,
        "UV_PYTHON": sys.executable,
        "UV_TOOL_DIR": str(shop.home / "tools"),
        "UV_TOOL_BIN_DIR": str(shop.home / ".local" / "bin"),
    }
    command = [sys.executable, "-m", "uv"] if program == "uv" else [program]
    ran = subprocess.run([*command, *words], env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
