"""Tell which path a hook takes, from the modules that it imports."""

import json
import re

from support.shop import BUNDLED
from support.waiting import eventually

FAST_MODULES = {
    "postbox",
    "postbox.entry",
    "postbox.hooks",
    "postbox.hooks.fast",
    "postbox.hooks.hook_input",
    "postbox.hooks.shell_state",
    "postbox.pulse",
    "postbox.runtime",
    "postbox.runtime.files",
}


def loaded(shop, event="UserPromptSubmit", folder="api", session="s"):
    """The modules that the hook imports, beyond those of a bare interpreter."""

    def imports(*words, stdin=""):
        ran = shop.execute(["python3", "-I", "-S", "-X", "importtime", *words], folder, stdin=stdin)
        return set(re.findall(r"\| +([\w.]+)$", ran.err, re.MULTILINE))

    payload = json.dumps({"session_id": session, "cwd": str(shop.root / folder), "prompt": "go"})
    return imports(BUNDLED, "hook", event, stdin=payload) - imports("-c", "import os")


def is_fast(shop, **hook):
    return {name for name in loaded(shop, **hook) if name.startswith("postbox")} == FAST_MODULES


def settle(shop, **hook):
    """Run the hook until it takes the fast path. It distrusts a file time that is too recent."""
    eventually(lambda: is_fast(shop, **hook), seconds=30)
