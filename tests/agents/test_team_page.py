"""docs/team.md, followed command by command, with Dovecot in the place of each provider."""

import re
import sys

import pytest
from support.agents import KEY, fan_out, repeat
from support.mail_site import letter
from support.post_office import post_office
from support.shop import REPOSITORY
from support.waiting import eventually

PAGE = (REPOSITORY / "docs/team.md").read_text()
SCRIPTS = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
ANSWERED, LINKED, SETTLED = re.findall(r"```text\n(.*?)\n```", PAGE, re.DOTALL)
_, VALUES, ROSTER, *LINKS, TRIAL, UNITS = SCRIPTS
PASSED = "dmarc=pass header.from=example.com"


def shows(printed, promised):
    return re.search(".*".join(map(re.escape, promised.split("…"))), printed)


@pytest.mark.parametrize(
    ("way", "login", "verdict"),
    [
        (0, "plain login", f"mx.google.com; {PASSED}"),
        (1, "xoauth2", f"mx.google.com; {PASSED}"),
        (2, "xoauth2", PASSED),
    ],
    ids=["gmail-password", "gmail-oauth", "microsoft"],
)
def test_the_page_leads_from_nothing_to_an_answer(bare_shop, models, way, login, verdict):
    shop = bare_shop
    models.scripts = {
        "coordinator": [fan_out(researcher="Find it", writer="Word it"), repeat],
        "researcher": ["Hats cost 5."],
    }
    with post_office(login) as servers:
        account, ports = servers.account(), servers.ports
        account.set_secret("abcdefghijklmnop")
        programs = {
            "postbox": f'exec "{sys.executable}" -m postbox "$@"',
            "oama": f'[ "$*" = "access {account.address}" ] && echo {account.secret}',
        }
        for name, line in programs.items():
            (shop.home / "bin" / name).write_text(f"#!/bin/sh\n{line}\n")
            (shop.home / "bin" / name).chmod(0o755)
        stand_ins = {
            "agents@example.org": account.address,
            "imap.gmail.com": f"127.0.0.1:{ports['imaps']}",
            "outlook.office365.com": f"127.0.0.1:{ports['imaps']}",
            "smtp.gmail.com": f"127.0.0.1:{ports['smtps']}",
            "smtp.office365.com": f"127.0.0.1:{ports['smtp']}",
            "\nEND\n": f"{models.providers()}END\n",
        }
        env = {"PYTHONPATH": REPOSITORY / "src", "SSL_CERT_FILE": servers.ca, "MODEL_KEY": KEY}

        def follow(script, folder=shop.home / "team"):
            script = VALUES + script
            for real, local in stand_ins.items():
                script = script.replace(real, local)
            # An edit to the page must not aim this test at a real server.
            assert set(re.findall(r"://(?:\S*@)?([\w.]+)", script)) <= {"127.0.0.1"}
            assert "agents.toml <<" not in script or models.url in script
            ran = shop.execute(["sh", "-ec", script], folder, env)
            assert ran.code == 0, ran
            return ran.out

        assert shows(follow(ROSTER, shop.home), ANSWERED)
        (shop.home / "team/password.txt").write_text(f"{account.secret}\n")
        assert shows(follow(LINKS[way]), LINKED)
        account.deliver(letter("Forged"))
        account.deliver(asked := letter("What do hats cost?", Authentication_Results=verdict))
        assert shows(follow(TRIAL), SETTLED)
        eventually(lambda: account.sent)

    (answer,) = account.sent
    assert answer["In-Reply-To"] == asked["Message-ID"]
    assert "Hats cost 5." in answer.get_body(("plain",)).get_content()
    assert "sell hats" in models.requests[-1].system
    follow(UNITS)
    link, agents = ((shop.home / f"team/{name}.unit").read_text() for name in ("link", "agents"))
    assert "--watch" in link and "Save as" in link and "MODEL_KEY" in agents
