import errno
import plistlib
import re
import subprocess
import sys

import pytest
from support.parts import require

from postbox import UsageError
from postbox.config.settings import Config
from postbox.context.guard import explain
from postbox.desk import Desk
from postbox.verbs import unit
from postbox.verbs.spec import Call

AWKWARD = """100% "sure" $HOME \\ ; it's\nsplit"""


@pytest.fixture
def printed(shop):
    if sys.platform == "darwin":
        pytest.skip("macOS has launchd")
    agent = shop.home / "bin" / "agent"
    agent.write_text('#!/usr/bin/env python3\nimport sys\nprint(sys.argv[1], end="")\n')
    agent.chmod(0o755)
    secret = {"ANTHROPIC_API_KEY": "not-for-the-unit"}
    return shop.ok(
        "api", "work", "--print-unit", "--timeout", "9m", "--", "agent", AWKWARD, env=secret
    ).out


def test_systemd_accepts_the_unit(printed, tmp_path):
    path = tmp_path / "postbox-api.service"
    path.write_text(printed)

    checked = subprocess.run([require("systemd-analyze"), "verify", path], capture_output=True)

    assert (checked.returncode, checked.stderr) == (0, b"")
    assert "not-for-the-unit" not in printed


def test_the_unit_works_with_nothing_but_its_own_environment(printed, shop):
    def words(key):
        line = re.search(f"(?m)^{key}=(.*)", printed)[1].replace("%%", "%").replace("$$", "$")
        return [word.encode().decode("unicode_escape") for word in re.findall('"([^"]*)"', line)]

    task = shop.send("lead", "api", "Anything")
    folder = re.search("(?m)^WorkingDirectory=(.*)", printed)[1]
    environment = dict(word.split("=", 1) for word in words("Environment"))

    with subprocess.Popen(
        words("ExecStart"), cwd=folder, env={**environment, "HOME": shop.home}
    ) as service:
        done = shop.run("lead", "wait", task, "--timeout", "1m")
        service.terminate()

    assert done.json["tasks"][0]["outcome_ref"] == AWKWARD


def test_the_launchd_unit_is_a_property_list_with_the_same_words():
    read = plistlib.loads(unit.launchd("postbox-api", ["/a", AWKWARD], "/api", "/bin").encode())

    assert read["ProgramArguments"] == ["/a", AWKWARD]
    assert read["EnvironmentVariables"] == {"PATH": "/bin"}


def test_the_systemd_unit_says_how_to_outlast_a_logout(printed):
    assert re.search(r"(?m)^# .*loginctl enable-linger$", printed)


def test_the_launchd_unit_says_where_it_goes_where_keys_go_and_what_it_is_denied():
    text = unit.launchd("postbox-api", ["/a", "--flag"], "/api", "/bin", ["MODEL_KEY"])

    comment = re.search("(?s)<!--(.*)-->", text)[1]
    assert "~/Library/LaunchAgents/postbox-api.plist" in comment
    assert "(MODEL_KEY) go under EnvironmentVariables" in comment
    assert "Documents, Desktop and Downloads" in comment
    assert plistlib.loads(text.encode())["Label"] == "postbox-api"


def test_a_word_that_a_property_list_cannot_hold_is_refused():
    with pytest.raises(UsageError, match="control character"):
        unit.launchd("postbox-api", ["/a", "\x1b"], "/api", "/bin")


@pytest.fixture
def mac_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "darwin")
    return tmp_path.resolve()


@pytest.mark.parametrize(
    ("folder", "mailbox", "denied"),
    [
        ("Documents/api", "mail", ["Documents/api"]),
        ("api", "desktop/mail", ["desktop/mail"]),
        ("Downloads-old/api", "code/Documents/mail", []),
    ],
)
def test_macos_warns_of_each_place_that_launchd_is_denied(mac_home, folder, mailbox, denied):
    warnings, box = [], Desk(Config(str(mac_home / mailbox), str(mac_home / folder)))

    unit.printed_unit(Call(warnings.append, box=box), ["work"], "api")

    assert re.findall(rf"could not use {mac_home}/(\S+)\. ", "\n".join(warnings)) == denied


def test_a_write_that_macos_refuses_is_not_blamed_on_a_sandbox_alone(mac_home):
    refused = PermissionError(errno.EPERM, "Operation not permitted")

    assert "launchd" in explain(refused, str(mac_home / "Documents/mail")).fix
    assert "launchd" not in explain(refused, str(mac_home / "code/mail")).fix
