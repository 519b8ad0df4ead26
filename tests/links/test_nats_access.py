"""Logins and TLS, against a server that demands them."""

import ssl
from contextlib import closing

import pytest
from support.machines import Machine
from support.nats_keys import NKey, certify, operator_and_user
from support.nats_servers import Server, TlsRelay
from support.ports import free_port

from postbox.config.links import Link
from postbox.links.nats import access

SECRET = "s3cr3t"


@pytest.fixture
def attempt(fleet, tmp_path):
    """Adds a link, syncs, and gives all that the user was shown. None of it has a secret."""
    machine = fleet.add("laptop", f"nats://127.0.0.1:{free_port()}")

    def attempt(url, *flags):
        machine.run("lead", "link", "remove", "nats")
        added = machine.run("lead", "link", "add", "nats", url, *flags)
        asked = [] if added.code else (["link", "sync"], ["link", "list"], ["status"])
        ran = [added, *(machine.run("lead", *words) for words in asked)]
        shown = "".join(each.out + each.err for each in ran)
        stored = [path.read_bytes() for path in machine.mailbox.rglob("*") if path.is_file()]
        assert SECRET not in shown and SECRET.encode() not in b"".join(stored)
        return max(each.code for each in ran), shown

    return attempt


@pytest.fixture
def serve(fleet, tmp_path):
    return lambda settings: fleet.serve(Server(tmp_path / "server", settings))


def is_refused(code, shown):
    return code == 1 and "check the login" in shown.lower()


def with_login(server, login):
    return server.url.replace("//", f"//{login}@")


def test_a_password_is_used_and_never_shown(serve, attempt):
    # The least that the manual says a site needs.
    rights = 'publish: ["postbox.>", "$JS.>"], subscribe: ["postbox.ring.>", "_INBOX.>"]'
    user = f'user: site, password: "{SECRET}@/,", permissions: {{ {rights} }}'
    mute = f'user: mute, password: {SECRET}, permissions: {{ publish: "other" }}'
    server = serve(f"authorization {{ users: [{{ {user} }}, {{ {mute} }}] }}")
    down = f"nats://site:{SECRET}%40%2F%2C@127.0.0.1:{free_port()}"

    assert attempt(f"{down}, {server.url}")[0] == 0
    assert is_refused(*attempt(with_login(server, f"site:{SECRET}")))
    assert "permissions violation" in attempt(with_login(server, f"mute:{SECRET}"))[1]


def test_a_token_is_used_and_never_shown(serve, attempt):
    server = serve(f"authorization {{ token: {SECRET} }}")

    assert attempt(with_login(server, SECRET))[0] == 0
    assert is_refused(*attempt(server.url))


def test_an_nkey_seed_logs_in(serve, attempt, tmp_path):
    user, seed = NKey("user"), tmp_path / "user.nk"
    server = serve(f"authorization {{ users: [{{ nkey: {user.public} }}] }}")

    seed.write_text(user.seed + "\n")
    assert attempt(server.url, "--creds", seed)[0] == 0
    seed.write_text(NKey("user").seed)
    assert is_refused(*attempt(server.url, "--creds", seed))


def test_a_creds_file_logs_in_however_it_was_saved(serve, attempt, tmp_path):
    settings, text = operator_and_user()
    server, creds = serve(settings), tmp_path / "site.creds"

    for saved in (text.encode(), text.replace("\n", " \r\n\r\n").encode("utf-8-sig")):
        creds.write_bytes(saved)
        assert attempt(server.url, "--creds", creds)[0] == 0


def test_tls_checks_the_server_and_can_prove_the_site(serve, attempt, tmp_path):
    authority = certify(tmp_path, "ca")
    certify(tmp_path, "host", authority), certify(tmp_path, "site", authority)
    files = {"cert_file": "host.pem", "key_file": "host.key", "ca_file": "ca.pem"}
    named = ", ".join(f'{key}: "{tmp_path / name}"' for key, name in files.items())
    url = serve(f"tls {{ {named}, verify: true, timeout: 20 }}").url.replace("nats:", "tls:")
    trusting = ("--tls-ca", tmp_path / "ca.pem")
    proving = ("--tls-cert", tmp_path / "site.pem", "--tls-key", tmp_path / "site.key")

    assert attempt(url, *trusting, *proving)[0] == 0
    assert "is not trusted" in attempt(url, *proving)[1]
    code, shown = attempt(url, *trusting)
    assert code == 1 and "--tls-cert" in shown


def test_a_login_is_never_sent_in_the_clear_to_a_tls_address(serve, attempt):
    server = serve(f"authorization {{ token: {SECRET} }}")

    assert "offers no TLS" in attempt(with_login(server, SECRET).replace("nats:", "tls:"))[1]


def test_a_bad_address_or_file_is_refused_at_once(attempt, tmp_path):
    (junk := tmp_path / "junk").write_bytes(b"\xff" + SECRET.encode())
    url = f"nats://127.0.0.1:{free_port()}"
    cases = [
        ("not the address", "http://127.0.0.1"),
        ("not the address", "nats://127.0.0.1:99999"),
        ("percent-encode", f"nats://site:1/{SECRET}@127.0.0.1"),
        ("percent-encode", f"nats://{SECRET},x@127.0.0.1"),
        ("cannot be read", url, "--creds", tmp_path / "absent"),
        ("no NATS user's seed", url, "--creds", junk),
        ("no certificate", url, "--tls-ca", junk),
        ("no certificate", url, "--tls-cert", junk),
        ("needs --tls-cert", url, "--tls-key", junk),
    ]

    for cause, *words in cases:
        code, shown = attempt(*words)
        assert code == 2 and cause in shown, shown


def test_an_account_that_requires_a_streams_size_is_given_one(serve, attempt, fleet):
    limits = "max_bytes_required: true, max_file: 40MB"
    account = f"users: [{{ user: site, password: {SECRET} }}], jetstream: {{ {limits} }}"
    server = serve(f"accounts {{ hosted: {{ {account} }} }}")

    assert attempt(with_login(server, f"site:{SECRET}"))[0] == 0
    for action in ("acquire", "renew", "release", "acquire"):
        fleet.machines[0].ok("lead", "lock", action, "deploy", "--fleet")


def test_tls_can_come_before_the_servers_greeting(server, attempt, fleet, tmp_path):
    """nats-server 2.9 has no `handshake_first`, so a relay makes the handshake."""
    certify(tmp_path, "host", certify(tmp_path, "ca"))
    with closing(TlsRelay(server, tmp_path / "host.pem", tmp_path / "host.key")) as relay:
        words = (relay.url, "--tls-ca", tmp_path / "ca.pem")

        code, shown = attempt(*words)
        assert code == 1 and "--tls-first" in shown
        assert attempt(*words, "--tls-first")[0] == 0

        invited = fleet.machines[0].ok("lead", "link", "invite").json
        assert "--tls-ca FILE" in invited["command"]
        joining = ("link", "join", invited["invitation"], "--site", "cloud")
        cloud = Machine(tmp_path, "cloud")
        assert "is not trusted" in cloud.run("lead", *joining).refused(1)
        cloud.ok("lead", *joining, *words[1:])


def test_a_named_authority_is_not_held_to_the_strict_rules(tmp_path, monkeypatch):
    """Python applies them by default from 3.13 on."""
    certify(tmp_path, "ca")
    create = ssl.create_default_context

    def strict(**options):
        (context := create(**options)).verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    link = Link("nats", "nats", "tls://127.0.0.1", None, {"tls_ca": str(tmp_path / "ca.pem")})

    [options] = access.connection_options(link).values()
    assert not options["tls"].verify_flags & ssl.VERIFY_X509_STRICT
