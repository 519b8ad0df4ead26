"""Temporary folders in which a demo runs the real commands, and its transcript."""

from __future__ import annotations

import json
import os
import shlex
import subprocess

from postbox.errors import PostboxError
from postbox.runtime.launch import own_command


class DemoFolders:
    def __init__(self, root: str, *folders: str) -> None:
        self.root = root
        self.lines: list[str] = []
        for folder in folders:
            os.makedirs(os.path.join(root, "shop", folder))
        # Nothing of the user's own mailbox or session may leak in.
        self._environment = {
            **{k: v for k, v in os.environ.items() if not k.startswith(("POSTBOX_", "CLAUDE_"))},
            "HOME": root,
            "XDG_CONFIG_HOME": os.path.join(root, "config"),
            "XDG_CACHE_HOME": os.path.join(root, "cache"),
        }

    def say(self, text: str) -> None:
        self.lines += ["", f"# {text}"]

    def shell(self, folder: str, *words: str) -> None:
        self.lines.append(f"$ postbox {shlex.join(words)}")
        self.quote(self.run(folder, words, ""))

    def type(self, folder: str, verb: str, text: str) -> None:
        """Run a slash command through the hook, as the client would."""
        self.lines.append(f"{folder}> /postbox:{verb} {text}".rstrip())
        fields = {"command_name": f"postbox:{verb}", "command_args": text}
        self.quote(self._hook(folder, "UserPromptExpansion", fields)[0])

    def fire(self, folder: str, event: str) -> str:
        person, model = self._hook(folder, event, {})
        self.lines.append(f"{folder}> (the person sees)")
        self.quote(person)
        self.lines.append(f"{folder}> (the model sees)")
        self.quote(model)
        return model

    def _hook(self, folder: str, event: str, fields: dict[str, str]) -> tuple[str, str]:
        payload = json.dumps({"session_id": f"{folder}-session", **fields})
        reply = json.loads(self.run(folder, ("hook", event), payload) or "{}")
        context = reply.get("hookSpecificOutput", {}).get("additionalContext", "")
        return reply.get("systemMessage", ""), context

    def run(self, folder: str, words: tuple[str, ...], stdin: str = "") -> str:
        done = subprocess.run(
            [*own_command(), *words],
            cwd=os.path.join(self.root, "shop", folder),
            env=self._environment,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        if done.returncode:
            raise PostboxError(f"the demo stopped at postbox {words[0]}: {done.stderr.strip()}")
        return done.stdout

    def quote(self, text: str) -> None:
        self.lines += [f"  {line}" for line in text.splitlines()]
