"""Write a systemd unit or a launchd plist that runs a worker or a watch as a service."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence

from postbox.errors import UsageError
from postbox.runtime import launch, macos
from postbox.runtime.macos import PROTECTED_FOLDERS
from postbox.verbs.spec import Call, Result

NEVER_STOPS = "a service does not stop when its work is done"
# How long a worker that is told to stop lets its jobs go on.
GRACE_S = 20
# The grace period, plus the time to kill a command that ignores SIGTERM.
_STOP_S = GRACE_S + 20


def printed_unit(
    call: Call, words: list[str], title: str, paths: Sequence[str] = (), keys: Sequence[str] = ()
) -> Result:
    """The unit that runs postbox with `words`, in the caller's folder.

    `paths` are the other folders that it uses, and `keys` the variables that it is known to need.
    """
    name = "postbox-" + (re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-") or "worker")
    # A service starts with a minimal PATH, so pass on this shell's, but no other variable.
    path = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    folder, write = call.box.config.cwd, launchd if macos.is_macos() else systemd
    text = write(name, [*launch.own_command(), *words], folder, path, keys)
    for used in filter(macos.is_protected, dict.fromkeys((folder, call.box.directory, *paths))):
        call.warn(
            f"macOS denies a launchd service {PROTECTED_FOLDERS}, so it could not use {used}. "
            f"Move that elsewhere, or give Full Disk Access to {os.path.realpath(sys.executable)}"
        )
    call.wants_json = False  # The output is meant to be saved as a unit file.
    return Result(dict, lambda: [text])


def systemd(name: str, words: list[str], folder: str, path: str, keys: Sequence[str] = ()) -> str:
    command = " ".join(_quoted(word).replace("$", "$$") for word in words)
    return f"""\
# Save as ~/.config/systemd/user/{name}.service, then: systemctl --user enable --now {name}
# It stops when you log out, and does not start at boot, until you run: loginctl enable-linger
# Keys that it needs{_named(keys)} go in ~/.config/postbox/{name}.env, as NAME=value lines.
[Unit]
Description={name}

[Service]
WorkingDirectory={folder.replace("%", "%%")}
Environment={_quoted(f"PATH={path}")}
EnvironmentFile=-%h/.config/postbox/{name}.env
ExecStart={command}
KillMode=mixed
TimeoutStopSec={_STOP_S}
Restart=on-failure
RestartSec=30

[Install]
WantedBy=default.target"""


def launchd(name: str, words: list[str], folder: str, path: str, keys: Sequence[str] = ()) -> str:
    import plistlib

    log = os.path.expanduser(f"~/Library/Logs/{name}.log")
    service = {
        "Label": name,
        "ProgramArguments": words,
        "WorkingDirectory": folder,
        "EnvironmentVariables": {"PATH": path},
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ExitTimeOut": _STOP_S,
        "ThrottleInterval": 30,
        "StandardOutPath": log,
        "StandardErrorPath": log,
    }
    # An XML comment cannot hold two hyphens in a row, so no path or long flag may appear here.
    comment = f"""\
<!--
Save as ~/Library/LaunchAgents/{name}.plist, then:
  launchctl bootstrap gui/$(id -u) ~/Library/LaunchAgents/{name}.plist
It runs while you are logged in, and writes to ~/Library/Logs/{name}.log.
Keys that it needs{_named(keys)} go under EnvironmentVariables below, each as
<key>NAME</key><string>value</string>. Then keep them private: chmod 600 this file.
macOS denies it {PROTECTED_FOLDERS}. Keep its folders and the mailbox elsewhere,
or give Full Disk Access to the first of its ProgramArguments.
-->
"""
    try:
        text = plistlib.dumps(service).decode().rstrip()
    except ValueError:
        cause = "a launchd unit cannot hold a control character"
        raise UsageError(cause, "Put the command in a script, and run that.") from None
    return text.replace("<plist ", f"{comment}<plist ", 1)


def _named(keys: Sequence[str]) -> str:
    return f" ({', '.join(keys)})" if keys else ""


def _quoted(word: str) -> str:
    escaped = re.sub(r'[\x00-\x1f\x7f"\\]', lambda found: f"\\x{ord(found[0]):02x}", word)
    return f'"{escaped.replace("%", "%%")}"'
