"""An interactive session without the client: a real process, and the plugin's hooks run for it."""

import json
import subprocess
import time


class OpenSession:
    def __init__(self, shop, folder, name, **variables):
        self.shop, self.folder, self.name = shop, folder, name
        self.process = subprocess.Popen(["sleep", "600"])
        self.environment = {
            "CLAUDE_CODE_SESSION_ID": name,
            "CLAUDE_CODE_SESSION_ATTENDED": "1",
            "CLAUDE_PID": str(self.process.pid),
            **variables,
        }
        self.status_file = shop.home / f".claude/sessions/{self.process.pid}.json"
        self.hook("SessionStart", source="startup")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def hook(self, event, **fields):
        return self.shop.hook(self.folder, event, self.name, env=self.environment, **fields)

    def slash(self, typed):
        return self.shop.slash(self.folder, self.name, typed, env=self.environment)

    def run(self, *words):
        """A command of the model's, in the session's own shell."""
        return self.shop.ok(self.folder, *words, env=self.environment)

    def stop(self):
        """A session with a claim is reminded once, and so stops twice."""
        self.hook("Stop", stop_hook_active=False)
        self.hook("Stop", stop_hook_active=True)

    def says(self, status, **more):
        """Write the file in which Claude Code keeps its state."""
        said = {"pid": self.process.pid, "status": status, "statusUpdatedAt": time.time() * 1000}
        self.status_file.parent.mkdir(parents=True, exist_ok=True)
        self.status_file.write_text(json.dumps({**said, **more}))

    def kill(self):
        self.process.kill()
        self.process.wait()


def expire_claim(shop):
    """The name is the lease, so a rename stands in for the passing of time."""
    (claim,) = shop.files("claimed")
    claim.rename(claim.with_name(f"{claim.name.rsplit('.', 2)[0]}.{int(time.time() - 1)}000.md"))
