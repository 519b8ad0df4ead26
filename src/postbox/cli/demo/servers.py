"""Just enough of an IMAP and an SMTP server for the demo, on loopback and in memory."""

from __future__ import annotations

import re
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def serving(handler: type[MailHandler], mails: list[bytes]) -> Iterator[int]:
    """Yields the port. The IMAP server serves `mails`, and the SMTP server appends to it."""
    bound = type("Bound", (handler,), {"mails": mails})
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), bound) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


class MailHandler(socketserver.StreamRequestHandler):
    mails: list[bytes]

    def say(self, *lines: bytes) -> None:
        self.wfile.write(b"".join(line + b"\r\n" for line in lines))


class Imap(MailHandler):
    def handle(self) -> None:
        self.say(b"* OK ready")
        for line in self.rfile:
            tag, verb, *more = line.replace(b" UID", b"").split()
            self.say(*self._answer(verb, more), tag + b" OK done")

    def _answer(self, verb: bytes, more: list[bytes]) -> Iterator[bytes]:
        if verb == b"CAPABILITY":
            yield b"* CAPABILITY IMAP4rev1"
        elif verb == b"EXAMINE":
            yield from (b"* %d EXISTS" % len(self.mails), b"* OK [UIDVALIDITY 1] valid")
        elif verb == b"SEARCH":
            yield b"* SEARCH" + b"".join(b" %d" % (n + 1) for n in range(len(self.mails)))
        elif verb == b"FETCH":
            for uid in map(int, more[0].split(b",")):
                mail = self.mails[uid - 1]
                yield b"* %d FETCH (UID %d BODY[] {%d}\r\n%b)" % (uid, uid, len(mail), mail)
        elif verb == b"LOGOUT":
            yield b"* BYE"


class Smtp(MailHandler):
    def handle(self) -> None:
        self.say(b"220 ready")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.say(b"354 go on")
                lines = []
                while (text := self.rfile.readline()) not in (b".\r\n", b""):
                    lines.append(re.sub(rb"^\.", b"", text))
                self.mails.append(b"".join(lines))
            self.say(b"250 done")
