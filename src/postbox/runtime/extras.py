"""Extras: optional dependencies, which the bundled CLI cannot import and the user installs."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
import threading
from importlib.util import find_spec

from postbox.errors import MissingExtra

# What each extra in pyproject.toml makes importable.
MODULES = {
    "acp": ("acp", "pydantic"),
    "agents": ("pydantic_ai", "anthropic", "openai", "fastmcp", "cronsim", "inscriptis", "pypdf"),
    "links": ("cryptography", "nats"),
    "mail": (
        *("asn1crypto", "charset_normalizer", "cryptography", "imapclient", "inscriptis"),
        *("mailparser_reply", "markdown_it", "webencodings"),
    ),
    "mcp": ("mcp", "mcp_types", "uvicorn"),  # The SDK's first version had no mcp_types.
    "schedules": ("cronsim", "tzlocal"),
    "terminal": ("rich",),
    "web": ("markdown_it", "nh3", "pygments", "starlette", "tomlkit", "unidiff", "uvicorn"),
}
_HANDED_OVER = "POSTBOX_HANDED_OVER"
# It is removed at once, so that the commands that this process starts can still hand over.
_WAS_HANDED_OVER = bool(os.environ.pop(_HANDED_OVER, None))
_ROOT = os.path.realpath(os.path.join(os.path.dirname(__file__), "../../.."))


def is_present(extra: str) -> bool:
    return all(find_spec(module) for module in MODULES[extra])


def require(extra: str, what: str) -> None:
    """Raise MissingExtra if the extra is not installed.

    The bundled CLI instead execs the installed command, if there is one, so call this first.
    """
    if is_present(extra):
        return
    # An exec would end the work of any other thread, such as a worker's running task.
    may_exec = not _WAS_HANDED_OVER and threading.active_count() == 1
    if sys.flags.no_site and may_exec and (command := installed_command()):
        try:
            os.execve(command, [command, *sys.argv[1:]], {**os.environ, _HANDED_OVER: "1"})
        except OSError:
            pass  # Its interpreter is gone. Reinstalling, as advised below, fixes that.
    fix = f"Install it: {install_command(extra)}"
    raise MissingExtra(f"{what} needs the {extra} extra", fix, extra=extra)


def installed_command() -> str | None:
    """The first installed `postbox` on the PATH, or else where uv puts one."""
    uvs = os.environ.get("UV_TOOL_BIN_DIR") or os.environ.get("XDG_BIN_HOME") or "~/.local/bin"
    for directory in filter(os.path.isabs, [*os.get_exec_path(), os.path.expanduser(uvs)]):
        if (command := shutil.which("postbox", path=directory)) and _is_installed(command):
            return command
    return None


def install_command(extra: str) -> str:
    if sys.flags.no_site:
        return shlex.join(["uv", "tool", "install", f"{_ROOT}[{extra}]"])
    if os.path.exists(f"{sys.prefix}/uv-receipt.toml") and (source := _source()) is not None:
        # uv recreates a tool's environment, and would drop any extra that is not named.
        extras = ",".join(name for name in MODULES if name == extra or is_present(name))
        return shlex.join(["uv", "tool", "install", f"claude-postbox[{extras}]{source}"])
    wanted = f"claude-postbox[{extra}]"
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", wanted])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, wanted])


def _is_installed(command: str) -> bool:
    """Rule out the bundled CLI and the Node tool, which share the name. A shim is trusted."""
    try:
        with open(command, "rb") as script:
            ours = b"from postbox.entry import" in script.read(4096)
    except OSError:
        return False
    return ours or os.path.basename(os.path.dirname(command)) == "shims"


def _source() -> str | None:
    """The ` @ url` that this package was installed from: "" for an index, None if it is gone."""
    import json
    from importlib.metadata import distribution
    from urllib.parse import unquote

    origin = json.loads(distribution("claude-postbox").read_text("direct_url.json") or "{}")
    if not origin:
        return ""
    url, vcs = origin["url"], origin.get("vcs_info")
    if url.startswith("file://") and not os.path.exists(unquote(url.removeprefix("file://"))):
        return None
    if not vcs:
        return f" @ {url}"
    revision = vcs.get("requested_revision")
    return f" @ {vcs['vcs']}+{url}" + (f"@{revision}" if revision else "")
