"""The hooks that wait in the background, as real processes."""

import json
import subprocess
from pathlib import Path

from support.shop import HOOKS, REPOSITORY


def start_watcher(shop, folder, session, event="Stop", *, env=None, **fields):
    """Run the event's background line in hooks.json the way the client does."""
    client = {
        "CLAUDE_PLUGIN_ROOT": str(REPOSITORY),
        "CLAUDE_PROJECT_DIR": str(shop.root / folder),
        "CLAUDE_CODE_SESSION_ID": session,
        "CLAUDE_CODE_SESSION_ATTENDED": "1",
    }
    process = subprocess.Popen(
        ["/bin/sh", "-c", HOOKS[event][-1]["hooks"][0]["command"]],
        cwd=shop.root / folder,
        env={**shop.environment, **client, **(env or {})},
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
    )
    try:
        payload = {"session_id": session, "hook_event_name": event, **fields}
        process.stdin.write(json.dumps(payload).encode())
    except BrokenPipeError:
        pass
    process.stdin.close()
    return process


def running_watchers(shop, name="Wake"):
    return processes_at_home(shop, f"\0hook\0{name}\0")


def processes_at_home(shop, command_ending=""):
    """The ids of the processes with this shop's home. Linux only, as the client's tests are."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cmdline").read_bytes().endswith(command_ending.encode()):
                if f"HOME={shop.home}\0".encode() in (process / "environ").read_bytes():
                    found.append(int(process.name))
        except OSError:
            continue
    return found


def allow_postbox(shop):
    """The default mode asks a server about each tool call, which the scripted model is not."""
    path = shop.home / ".claude" / "settings.json"
    permissions = {"defaultMode": "default", "allow": ["Bash(postbox:*)"]}
    path.write_text(json.dumps({**json.loads(path.read_text()), "permissions": permissions}))
