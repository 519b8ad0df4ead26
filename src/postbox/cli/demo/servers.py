"""The demos' post office: mail in memory, and an SMTP server for it. All is on loopback."""

from __future__ import annotations

import re
import socketserver
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

DOMAIN = "example.org"
ANN, ACCOUNT = f"ann@{DOMAIN}", f"agents@{DOMAIN}"
MAX_BYTES = 36 << 20


@dataclass
class StoredMail:
    data: bytes
    flags: set[str] = field(default_factory=set)


class PostOffice:
    """Nothing is ever removed from a folder, so a mail's number is also its UID."""

    def __init__(self) -> None:
        self._folders: dict[tuple[str, str], list[StoredMail]] = defaultdict(list)
        self.carried: list[bytes] = []
        """Every mail that the SMTP server took, in order."""

    def folder(self, user: str, name: str = "INBOX") -> list[StoredMail]:
        local, _, domain = user.lower().partition("@")
        address = f"{local.partition('+')[0]}@{domain or DOMAIN}"
        return self._folders[address, name.upper()]

    def deliver(self, data: bytes, recipients: list[str]) -> None:
        for recipient in recipients:
            self.folder(recipient).append(StoredMail(data))
        self.carried.append(data)


@contextmanager
def serving(handler: type[socketserver.BaseRequestHandler], **shared: object) -> Iterator[int]:
    """Yields the port. Each of `shared` becomes an attribute of the handler."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), type("Bound", (handler,), shared)) as it:
        it.daemon_threads = True
        threading.Thread(target=it.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield it.server_address[1]
        finally:
            it.shutdown()


class MailHandler(socketserver.StreamRequestHandler):
    office: PostOffice

    def handle(self) -> None:
        with suppress(OSError):  # The client has gone.
            self.converse()

    def converse(self) -> None:
        raise NotImplementedError

    def say(self, *lines: bytes) -> None:
        self.wfile.write(b"".join(line + b"\r\n" for line in lines))

    def hear(self) -> bytes:
        if not (line := self.rfile.readline(MAX_BYTES)):
            raise ConnectionResetError
        return line


class Smtp(MailHandler):
    """It takes any login or none, and mail only between addresses at DOMAIN."""

    def converse(self) -> None:
        self.say(b"220 postbox demo")
        recipients: list[str] = []
        while (verb := (line := self.hear())[:4].upper()) != b"QUIT":
            named = re.search(r"<(.*?)>", line.decode(errors="replace").lower())
            address = named[1] if named else ""
            if verb == b"EHLO":
                self.say(b"250-postbox demo", b"250-8BITMIME", b"250 AUTH PLAIN")
            elif verb == b"AUTH":
                if len(line.split()) < 3:
                    self.say(b"334 ")
                    self.hear()
                self.say(b"235 any password will do")
            elif verb in (b"MAIL", b"RCPT") and not address.endswith(f"@{DOMAIN}"):
                self.say(b"550 this demo has only addresses at %b" % DOMAIN.encode())
            elif verb in (b"MAIL", b"RCPT", b"RSET", b"HELO", b"NOOP"):
                kept = {b"RCPT": [*recipients, address], b"NOOP": recipients}
                recipients = kept.get(verb, [])
                self.say(b"250 ok")
            elif verb == b"DATA" and recipients:
                self.say(b"354 go on")
                self._take(recipients)
            else:
                self.say(b"502 this demo cannot do that now")
        self.say(b"221 bye")

    def _take(self, recipients: list[str]) -> None:
        data = bytearray()
        while (line := self.hear()) != b".\r\n":
            if len(data) <= MAX_BYTES:
                data += line.removeprefix(b".").rstrip(b"\r\n") + b"\r\n"
        if len(data) > MAX_BYTES:
            self.say(b"552 this demo takes up to %d MiB" % (MAX_BYTES >> 20))
        else:
            self.office.deliver(bytes(data), recipients)
            self.say(b"250 ok")
