"""Write a systemd unit or a launchd plist that runs a worker as a service."""

from __future__ import annotations

import os
import re
import sys

from postbox.work.service import GRACE_S

# The grace period, plus the time to kill a command that ignores SIGTERM.
_STOP_S = GRACE_S + 20


def unit(words: list[str], folder: str, title: str) -> str:
    """A service starts with a minimal PATH, so pass on this shell's, but no other variable."""
    name = "postbox-" + (re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-") or "worker")
    path = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    return (launchd if sys.platform == "darwin" else systemd)(name, words, folder, path)


def systemd(name: str, words: list[str], folder: str, path: str) -> str:
    command = " ".join(_quoted(word).replace("$", "$$") for word in words)
    return f"""\
# Save as ~/.config/systemd/user/{name}.service, then: systemctl --user enable --now {name}
# Keys that the command needs go in ~/.config/postbox/{name}.env, as NAME=value lines.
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


def launchd(name: str, words: list[str], folder: str, path: str) -> str:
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
    return plistlib.dumps(service).decode().rstrip()


def _quoted(word: str) -> str:
    escaped = re.sub(r'[\x00-\x1f\x7f"\\]', lambda found: f"\\x{ord(found[0]):02x}", word)
    return f'"{escaped.replace("%", "%%")}"'
