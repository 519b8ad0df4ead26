"""Debian's Dovecot and an aiosmtpd server on loopback, with their own certificate authority."""

import base64
import datetime
import email
import email.policy
import grp
import ipaddress
import os
import pwd
import re
import shutil
import socket
import ssl
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from imapclient import IMAPClient

from support import parts
from support.ports import free_port
from support.waiting import eventually

PASSWORD = 'Kennwort "für" alle'
_CONFIG = """
base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/log
hostname = example.org
protocols = imap
listen = 127.0.0.1
ssl_cert = <{root}/server.pem
ssl_key = <{root}/server.pem
auth_mechanisms = {mechanisms}
auth_failure_delay = 0
auth_verbose = yes
mail_location = maildir:~
mail_fsync = never
mail_max_userip_connections = 100
mailbox_idle_check_interval = 1s
first_valid_uid = 1
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
passdb {{
  driver = passwd-file
  args = {root}/passwords/%u
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={root}/mail/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {imap}
  }}
  inet_listener imaps {{
    port = {imaps}
  }}
}}
{more}
"""


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def post_office(mechanisms="plain login", more="", smtp_mechanisms=None, *, has_plain_ca=False):
    # Not under pytest's folder: Dovecot drops root, and a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="dovecot-") as root:
        _certify(Path(root), has_plain_ca)
        mail_context = PostOffice(Path(root), mechanisms, more, smtp_mechanisms or mechanisms)
        with mail_context:
            mail_context.open()
            yield mail_context


class PostOffice(ExitStack):
    """It is also the SMTP server's handler. Mail for an account here lands in its inbox."""

    def __init__(self, root, mechanisms, more, smtp_mechanisms):
        super().__init__()
        self._smtp_mechanisms = smtp_mechanisms
        self.root, self.ca, self.accounts = root, root / "ca.pem", {}
        self.ports = {scheme: free_port() for scheme in ("imap", "imaps", "smtp", "smtps")}
        self.owner = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")
        root.chmod(0o755)
        (root / "passwords").mkdir()
        names = {"user": self.owner.pw_name, "group": grp.getgrgid(self.owner.pw_gid).gr_name}
        config = _CONFIG.format(root=root, mechanisms=mechanisms, more=more, **names, **self.ports)
        (root / "dovecot.conf").write_text(config)

    def open(self):
        """Again after `close`, with the same mail and ports."""
        dovecot = shutil.which("dovecot") or parts.require("/usr/sbin/dovecot")
        server = subprocess.Popen([dovecot, "-F", "-c", self.root / "dovecot.conf"])
        self.enter_context(server)
        self.callback(server.terminate)
        for each in self._senders():
            each.start()
            self.callback(each.stop, no_assert=True)
        eventually(lambda: server.poll() is not None or accepts(self.ports["imap"]))
        assert server.poll() is None

    def _senders(self):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.root / "server.pem")
        shared = {
            "hostname": "127.0.0.1",
            "server_hostname": "example.org",
            "ready_timeout": 60,
            "authenticator": self._check_password,
            "auth_require_tls": False,
            "auth_exclude_mechanism": {"PLAIN", "LOGIN", "XOAUTH2"}
            - {*self._smtp_mechanisms.upper().split()},
            "data_size_limit": 10_000_000,
        }
        return [
            Controller(self, port=self.ports["smtps"], ssl_context=tls, **shared),
            Controller(
                self, port=self.ports["smtp"], tls_context=tls, require_starttls=True, **shared
            ),
        ]

    def account(self):
        account = Account(self, f"a{uuid.uuid4().hex[:8]}@example.org")
        self.accounts[account.address] = account
        return account

    def _check_password(self, server, session, envelope, mechanism, given):
        return self._check(given.login.decode(), given.password.decode())

    def _check(self, user, secret):
        return AuthResult(success=self.accounts[user].secret == secret, handled=False)

    async def auth_XOAUTH2(self, server, words):
        user, bearer, *_ = base64.b64decode(words[1]).decode().split("\1")
        return self._check(user.removeprefix("user="), bearer.removeprefix("auth=Bearer "))

    async def handle_RCPT(self, server, session, envelope, address, options):
        if not session.authenticated:
            return "530 5.7.0 Log in first"
        sender = self.accounts[envelope.mail_from]
        sender.on_offered(address)
        if address in sender.refusals:
            return sender.refusals[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        sender, data = self.accounts[envelope.mail_from], envelope.content
        if refusal := sender.refuses(envelope.rcpt_tos):
            return refusal
        token, reply = uuid.uuid4().hex, "250 OK"
        if sender.rewrites:
            new_id, reply = (form.format(token) for form in sender.rewrites)
            data = re.sub(rb"(?m)^Message-ID:\s+\S+", f"Message-ID: {new_id}".encode(), data)
        mail = email.message_from_bytes(data, policy=email.policy.default)
        mail.to, mail.recipients, mail.data = envelope.rcpt_tos[0], envelope.rcpt_tos, data
        sender.sent.append(mail)
        for to in envelope.rcpt_tos:
            if to in self.accounts and not sender.loses(mail):
                self.accounts[to].deliver(data)
        sender.on_sent(mail)
        return reply


class Account:
    def __init__(self, mail_context, address):
        self.mail_context, self.address, self.maildir = (
            mail_context,
            address,
            mail_context.root / "mail" / address,
        )
        self.sent, self.refusals = [], {}
        self.on_offered = self.on_sent = self.loses = lambda mail: None
        self.refuses = lambda recipients: None
        """Gives the reply with which a whole mail is refused."""
        self.rewrites = None
        """The forms of the Message-ID that the server puts in, and of its reply."""
        for directory in (self.maildir, *(self.maildir / n for n in ("new", "cur", "tmp"))):
            directory.mkdir(parents=True)
            os.chown(directory, mail_context.owner.pw_uid, mail_context.owner.pw_gid)
        self.set_secret(PASSWORD)

    def set_secret(self, secret):
        self.secret = secret
        (self.mail_context.root / "passwords" / self.address).write_text(
            f"{self.address}:{{PLAIN}}{secret}\n", encoding="utf-8"
        )

    def deliver(self, mail, *, read=False):
        data, name = mail if isinstance(mail, bytes) else mail.as_bytes(), uuid.uuid4().hex
        (self.maildir / "tmp" / name).write_bytes(data)
        os.rename(
            self.maildir / "tmp" / name,
            self.maildir / (f"cur/{name}:2,S" if read else f"new/{name}"),
        )

    def url(self, scheme, port=None):
        user = f"{self.address}@" if "imap" in scheme else ""
        return f"{scheme}://{user}127.0.0.1:{port or self.mail_context.ports[scheme]}"

    def status(self):
        tls = ssl.create_default_context(cafile=self.mail_context.ca)
        with IMAPClient("127.0.0.1", self.mail_context.ports["imaps"], ssl_context=tls) as client:
            client.plain_login(self.address, self.secret)
            return client.folder_status("INBOX")

    def refused_logins(self):
        lines = (self.mail_context.root / "log").read_text().splitlines()
        return sum(self.address in line and "mismatch" in line for line in lines)


def _certify(root, has_plain_ca):
    """A plain authority has no key usage, like one from `openssl req -x509`."""
    now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))

    def signed(name, key, *extensions):
        subject, issuer = (x509.Name.from_rfc4514_string(f"CN={n}") for n in (name, "Test CA"))
        draft = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        for extension in (*extensions, x509.SubjectKeyIdentifier.from_public_key(key.public_key())):
            is_critical = isinstance(extension, (x509.BasicConstraints, x509.KeyUsage))
            draft = draft.add_extension(extension, is_critical)
        return draft.sign(ca_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    signs = [] if has_plain_ca else [x509.KeyUsage(*[False] * 5, True, True, False, False)]
    (root / "ca.pem").write_bytes(signed("Test CA", ca_key, x509.BasicConstraints(True, 0), *signs))
    host = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key())
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (root / "server.pem").write_bytes(signed("Test server", key, host, issuer) + secret)
