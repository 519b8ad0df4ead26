"""The mailboxes and commands that are measured."""

import itertools
import json
import os
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(REPOSITORY / "src"))

from postbox import Mailbox  # noqa: E402

BUNDLED = str(REPOSITORY / "bin" / "postbox")
NUMBERS = itertools.count()
BODY = "Add GET /health\n\n" + "It is done when curl shows the build hash. " * 8


class Bench:
    def __init__(self, root, python, node_postbox, rounds, shims=None):
        self.root = Path(root)
        self.python = python
        self.node_postbox = node_postbox
        self.rounds = rounds
        self.shims = shims
        programs = self.root / "bin"
        programs.mkdir()
        (programs / "python3").symlink_to(python)
        self.env = {"HOME": str(self.root), "PATH": f"{programs}:{os.environ['PATH']}"}
        self._scenes = {}

    @property
    def node(self):
        return ["node", f"{self.node_postbox}/bin/postbox.mjs"]

    def scene(self, name, *, mine=0, ready=0, done=0):
        """Folder `me`, on a mailbox with `ready` and `done` tasks between others. Made once."""
        if name not in self._scenes:
            self._scenes[name] = scene = Scene(self.root / name)
            scene.fill(mine, ready, done)
        return self._scenes[name]

    def old_mail(self):
        if "mail" not in self._scenes:
            box = self.scene("mail").others
            for number in range(100_000):
                to = "other" if number % 10 else "me"
                message = box.tell(to, BODY, source="boss", session="boss")
                if to == "me":
                    box.ack(message.id, source="me", session="earlier")
        return self._scenes["mail"]

    def hook_command(self, event):
        hooks = json.loads((REPOSITORY / "hooks" / "hooks.json").read_text())["hooks"]
        return ["/bin/sh", "-c", hooks[event][0]["hooks"][0]["command"]]


class Scene:
    def __init__(self, root):
        self.mailbox = root / "_briefs"
        self.folder = root / "me"
        self.folder.mkdir(parents=True)
        for state in ("ready", "claimed", "done", "dead"):
            (self.mailbox / state).mkdir(parents=True)
        config = 'handoff_dir = "../_briefs"\nidentities = ["product:me", "session:me"]\n'
        (self.folder / ".postbox.toml").write_text(config)
        self.others = Mailbox(self.mailbox, durability="fast", dedupe=False)
        self.finished = []

    def send(self, target, source="product:boss"):
        return self.others.send(target, BODY, source=source, session="boss", force=True).id

    def round_trip(self, target="product:other", source="product:boss"):
        task_id = self.send(target, source)
        self.others.claim(task_id, session="other")
        self.others.report(task_id, "Added on branch health", session="other")
        self.finished.append(task_id)

    def fill(self, mine, ready, done):
        for number in range(done):
            self.round_trip(f"product:other{number % 20}")
        for number in range(ready):
            self.send(f"product:other{number % 20}")
        for _ in range(mine):
            self.send("product:me")
