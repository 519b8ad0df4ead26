"""Where a post may go, and where a secret may not."""

import datetime
import socket
import ssl
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from postbox import UsageError
from postbox.links.webhook import addresses, styles, transport
from postbox.links.webhook.addresses import Endpoint, refusal

LOCAL = "127.0.0.1 127.9.9.9 10.0.0.1 172.31.255.255 192.168.1.1 ::1 fd12::1 ::ffff:10.0.0.1"
PUBLIC = "203.0.113.7 172.32.0.1 100.64.0.1 2001:db8::1 ::ffff:203.0.113.7 64:ff9b::10.0.0.1"
NEVER = """169.254.169.254 ::ffff:169.254.169.254 64:ff9b::169.254.169.254 fe80::1%lo fd00:ec2::254
fd20:ce::254 100.100.100.200 168.63.129.16 0.0.0.0 :: 224.0.0.1 255.255.255.255 ff02::1"""


def post(url):
    transport.post(Endpoint(url), b"{}", {}, allow_public=False)


@pytest.mark.parametrize(
    ("group", "permitted"),
    [(LOCAL, [True, True]), (PUBLIC, [False, True]), (NEVER, [False, False])],
)
def test_only_loopback_and_private_addresses_pass_unless_allowed(group, permitted):
    for address in group.split():
        verdicts = [not refusal(address, allow_public=allowed) for allowed in (False, True)]
        assert verdicts == permitted, address


def test_the_address_is_checked_at_every_post(add, desk, turn, receiver, monkeypatch):
    add(receiver.url)
    monkeypatch.setattr(addresses, "_LOCAL", ())
    desk.send("api", "text")

    turn()

    assert receiver.posts == []
    assert "needs --allow-public" in desk.services()[0].text


def test_a_name_is_resolved_once(receiver, monkeypatch):
    asked, real = [], socket.getaddrinfo

    def look_up(host, *rest, **more):
        asked.append(host)
        return real("127.0.0.1", *rest, **more)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    post(f"http://localhost:{receiver.port}/é?a=%20")

    assert asked.count("localhost") == 1
    assert receiver.posts[0].headers["Host"] == f"localhost:{receiver.port}"
    assert receiver.posts[0].path == "/%C3%A9?a=%20"


def test_neither_a_redirect_nor_a_proxy_is_followed(new_receiver, receiver, monkeypatch):
    elsewhere = new_receiver().start()
    receiver.answer = lambda post: (307, {"Location": elsewhere.url})
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(name, elsewhere.url)
    monkeypatch.setenv("no_proxy", "")

    with pytest.raises(transport.Failure, match="redirects are not followed"):
        post(receiver.url)

    assert (len(receiver.posts), elsewhere.posts) == (1, [])


def test_an_answer_that_drips_for_ever_is_cut_off(monkeypatch):
    def drip():
        with suppress(OSError), server.accept()[0] as client:
            client.sendall(b"HTTP/1.1 200 OK\r\nX: ")
            while True:
                client.sendall(b".")
                time.sleep(0.05)

    monkeypatch.setattr(transport, "ANSWER_S", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=drip, daemon=True).start()
        with pytest.raises(transport.Failure, match="no answer within"):
            post(f"http://127.0.0.1:{server.getsockname()[1]}")


def test_https_needs_a_trusted_certificate_for_that_name(new_receiver, tmp_path, monkeypatch):
    pem = tmp_path / "localhost.pem"
    pem.write_bytes(_certificate_and_key("localhost"))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    receiver = new_receiver().start(tls)

    with pytest.raises(transport.Failure, match="certificate"):
        post(f"https://localhost:{receiver.port}")
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    with pytest.raises(transport.Failure, match="mismatch"):
        post(f"https://127.0.0.1:{receiver.port}")
    post(f"https://localhost:{receiver.port}")

    assert len(receiver.posts) == 1


def test_the_github_style_gives_the_value_in_githubs_documentation():
    key = styles.key_of("github", "It's a Secret to Everybody")

    headers = styles.headers("github", key, "id", "ping", b"Hello, World!", 0)

    expected = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    assert headers["X-Hub-Signature-256"] == expected


def test_secrets_stay_in_files_that_only_the_user_can_read(shop, add, new_receiver):
    secret = add("-", stdin=f"{new_receiver().url}/t0ken?key=t0ken\r\n")
    shop.send("lead", "api", "text")

    verbs = [["link", "sync"], ["link", "verify"], ["link", "list"], ["status"], ["log"]]
    said = "".join(shop.run("lead", *w).out + shop.terminal("lead", *w) for w in verbs)
    shared = "".join(path.read_text() for path in shop.root.rglob("*") if path.is_file())

    assert "refused" in said
    assert not [word for word in (secret, "t0ken") if word in said + shared]
    private = list((shop.home / ".config/postbox/mailboxes").glob("*/*.*"))
    assert {path.stat().st_mode & 0o777 for path in private} == {0o600}


@pytest.mark.parametrize("saved", [b"s3cret", b"\xef\xbb\xbfs3cret\r\n", b"\n s3cret \n\n"])
def test_a_secret_is_read_however_its_file_was_saved(add, receiver, tmp_path, saved):
    (tmp_path / "secret").write_bytes(saved)

    assert add(receiver.url, "--style", "GitHub", "--secret-file", tmp_path / "secret") == "s3cret"


@pytest.mark.parametrize(
    "url", ["localhost:80", "ftp://h", "http://", "http://h:x", "http://[h", "http://h/a\nb"]
)
def test_a_malformed_url_is_refused(url):
    with pytest.raises(UsageError, match="Write it like"):
        Endpoint(url)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("add URL", "needs a kind and a URL"),
        ("add webhook URL --style md5", "github, hex, slack or standard"),
        ("add webhook URL --event sent", "not an event"),
        ("add webhook URL --name ../x", "cannot name a link"),
        ("add webhook URL --secret-file hunter2", "cannot be read"),
        ("add webhook URL --secret-file -", "whsec_"),
        ("add webhook - --secret-file -", "only one thing"),
        ("add webhook URL --secret hunter2", "Did you mean --secret-file?"),
        ("add webhook http://me:hunter2@127.0.0.1", "password"),
        ("remove nothing", "no link of that name"),
        ("list --style hex", "takes only a name"),
        ("webhook", "needs an action"),
    ],
)
def test_bad_input_gets_one_line_and_adds_nothing(shop, receiver, line, said):
    words = line.replace("URL", receiver.url).split()

    refused = shop.run("lead", "link", *words, stdin="hunter2").refused(2)

    assert said in refused and "hunter2" not in refused
    assert shop.ok("lead", "link", "list").json["links"] == []


def test_a_link_can_be_verified_and_removed_with_all_that_it_kept(shop, receiver):
    added = shop.ok("lead", "link", "add", "webhook", receiver.url, "--name", "CI").json
    again = shop.run("lead", "link", "add", "webhook", receiver.url, "--name", "ci")
    assert "already" in again.refused(2)
    assert shop.ok("lead", "link", "verify").json["ok"]
    receiver.answer = lambda post: (401, {})
    assert shop.run("lead", "link", "verify", "ci").json["reason"] == "link-down"
    shop.ok("lead", "link", "sync")

    shop.ok("lead", "link", "remove", "ci")
    shop.send("lead", "api", "text")
    shop.ok("lead", "sweep")

    assert [post.json["type"] for post in receiver.posts] == ["ping", "ping"]
    assert shop.ok("lead", "status").json["services"] == []
    assert [p.name for p in Path(added["secretFile"]).parent.glob("*.*")] == ["mailbox.json"]


def test_a_link_of_an_unknown_kind_is_listed_as_trouble(shop, add, receiver):
    add(receiver.url)
    (links,) = (shop.home / ".config").rglob("links.json")
    links.write_text(links.read_text().replace('"kind": "webhook"', '"kind": "pigeon"'))

    (row,) = shop.ok("lead", "link", "list").json["links"]

    assert not row["ok"] and "its kind is not" in row["text"]


def test_a_mac_whose_python_trusts_nobody_is_told_so(new_receiver, tmp_path, monkeypatch):
    own, other = tmp_path / "localhost.pem", tmp_path / "other.pem"
    own.write_bytes(_certificate_and_key("localhost"))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(own)
    url = f"https://localhost:{new_receiver().start(tls).port}"
    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.setenv("SSL_CERT_FILE", str(other))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "certs"))

    with pytest.raises(transport.Failure, match=r"Python 3\.\d+/Install Certificates\.command"):
        post(url)
    other.write_bytes(_certificate_and_key("other"))
    with pytest.raises(transport.Failure, match="certificate verify failed"):
        post(url)


def _certificate_and_key(host):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.timezone.utc)
    name, day = x509.Name.from_rfc4514_string(f"CN={host}"), datetime.timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), False)
    pem, layout = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(pem)
    return certificate + key.private_bytes(pem, layout, serialization.NoEncryption())
