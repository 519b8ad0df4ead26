"""compose.yaml's commands as plain processes, with a folder for each volume. No image is built."""

import json
import re
import signal
import subprocess
import sys
import urllib.request
from contextlib import ExitStack

import yaml
from support.agents import KEY, Models, fan_out, repeat
from support.mail_site import ANN, letter, text_of
from support.post_office import PASSWORD
from support.shop import REPOSITORY
from support.waiting import eventually

SERVICES = yaml.safe_load((REPOSITORY / "compose.yaml").read_text())["services"]
IMAGE_VARIABLES = re.search(r"^ENV (.*)", (REPOSITORY / "Dockerfile").read_text(), re.M)[1]


class Compose(ExitStack):
    def __init__(self, root):
        super().__init__()
        self.root = root

    def _process(self, name, words):
        mounts = dict(reversed(volume.split(":")[:2]) for volume in SERVICES[name]["volumes"])
        for folder in (f"home-{name}", *mounts.values()):
            (self.root / folder).mkdir(0o700, exist_ok=True)

        def outside(word):
            top = re.match(r"/\w+", word)
            is_mounted = top and top[0] in mounts
            return f"{self.root / mounts[top[0]]}{word[top.end() :]}" if is_mounted else word

        keys = SERVICES[name].get("env_file")
        pairs = f"{IMAGE_VARIABLES} {(self.root / keys).read_text() if keys else ''}".split()
        variables = {key: outside(value) for key, value in (pair.split("=") for pair in pairs)}
        home = self.root / f"home-{name}"
        return {
            "args": [sys.executable, "-m", "postbox", *(outside(str(word)) for word in words)],
            "env": {**variables, "HOME": str(home), "PYTHONPATH": str(REPOSITORY / "src")},
            "cwd": home,
            "stdout": subprocess.PIPE,
            "text": True,
        }

    def run(self, name, *words, stdin=""):
        done = subprocess.run(**self._process(name, words), input=stdin, check=True, timeout=120)
        return json.loads(done.stdout)

    def up(self, name, *more):
        process = subprocess.Popen(**self._process(name, [*SERVICES[name]["command"], *more]))
        self.enter_context(process)
        self.callback(process.kill)
        return process


def test_the_services_answer_a_mail_though_they_share_only_the_mailbox(mail_context, tmp_path):
    account = mail_context.account()
    scripts = {"coordinator": [fan_out(legal="May we?"), repeat], "legal": ["We may."]}
    with Models(**scripts) as models, Compose(tmp_path) as compose:
        (team := tmp_path / "team").mkdir()
        agents = '[defaults]\nmodel = "anthropic:any"\n[agents.coordinator]\n[agents.legal]\n'
        (team / "agents.toml").write_text(agents + models.providers())
        (team / "keys.env").write_text(f"MODEL_KEY={KEY}\n")

        running = [compose.up("agents")]
        assert json.loads(running[0].stdout.readline())["event"] == "running"
        servers = (
            account.url("imaps"),
            "--smtp",
            account.url("smtps"),
            "--tls-ca",
            mail_context.ca,
        )
        terms = ("--secret-file", "-", "--to", "coordinator", "--allow", ANN, "--site", "office")
        compose.run("mail", "link", "add", "mail", *servers, *terms, stdin=PASSWORD)
        running += [compose.up("mail"), compose.up("board", "--port", "0", "--json")]
        account.deliver(letter("Shall we buy it?"))

        assert "We may." in text_of(eventually(lambda: account.sent)[0])
        assert compose.run("agents", "status")["counts"]["done"] == 2
        with urllib.request.urlopen(json.loads(running[2].stdout.readline())["url"]) as page:
            assert page.status == 200
        for process in running:
            process.terminate()
        assert {process.wait(60) for process in running} <= {0, -signal.SIGTERM}

    holders = [
        p for p in tmp_path.rglob("*") if p.is_file() and PASSWORD.encode() in p.read_bytes()
    ]
    assert {path.relative_to(tmp_path).parts[0] for path in holders} == {"link-settings"}
