"""List the services and the package. The user installed them, with tools of their own."""

from __future__ import annotations

import glob
import os
import sys
from shlex import join, quote

from postbox.config.find import first_line
from postbox.runtime import extras, launch
from postbox.setup import edits
from postbox.setup.install.ledger import config_home
from postbox.setup.removal.inventory import Inventory

_PACKAGE = "claude-postbox"
_SERVICE = "a service that you saved; it runs until you stop it"


def list_services(inventory: Inventory) -> None:
    """They lie where the comments of a printed unit say to save it."""
    home = glob.escape(os.path.expanduser("~"))
    for config in dict.fromkeys((glob.escape(config_home()), f"{home}/.config")):
        for path in sorted(glob.glob(f"{config}/systemd/user/postbox-*.service")):
            stop = join(["systemctl", "--user", "disable", "--now", os.path.basename(path)])
            inventory.leave(path, _SERVICE, f"{stop} && rm -f {quote(path)}")
    for path in sorted(glob.glob(f"{home}/Library/LaunchAgents/postbox-*.plist")):
        stop = join(["launchctl", "bootout", f"gui/{os.getuid()}", path])
        inventory.leave(path, _SERVICE, f"{stop}; rm {quote(path)}")
    for path in sorted(glob.glob(f"{home}/Library/Logs/postbox-*.log")):
        inventory.leave(path, "a service's log", f"rm {quote(path)}")


def list_package(inventory: Inventory) -> None:
    """This copy if it is installed, or else the one that the bundled CLI would hand over to."""
    if sys.flags.no_site:
        command = extras.installed_command() or ""
        python = first_line(command).removeprefix("#!")
    else:
        command, python = f"{launch.command_directory()}/postbox", sys.executable
    if not os.path.exists(command):
        return
    environment = os.path.dirname(os.path.dirname(os.path.realpath(command)))
    if os.path.exists(f"{environment}/uv-receipt.toml"):
        words = ["uv", "tool", "uninstall"]
    elif os.path.exists(f"{environment}/pipx_metadata.json"):
        words = ["pipx", "uninstall"]
    elif "\nuv = " in (edits.read(f"{environment}/pyvenv.cfg") or ""):  # It has no pip.
        words = ["uv", "pip", "uninstall", "--python", environment]
    else:
        # A version manager's shim names no Python, but its python3 leads to the same one.
        words = [python if "python" in python else "python3", "-m", "pip", "uninstall", "-y"]
    inventory.leave(command, "the package", join([*words, _PACKAGE]))
