"""Enough of an IMAP server for the mail link, and for a mail client to read the demo's answers.

Any password opens any user's folders. Mail is never removed, a search knows only UIDs and the flag
Seen, and a mail is fetched whole, or as its header and text, but not by its parts.
"""

from __future__ import annotations

import imaplib
import re
import select
import time
from collections.abc import Iterator

from postbox.cli.demo.servers import MAX_BYTES, MailHandler, StoredMail

_FOLDERS = ("INBOX", "Sent", "Drafts", "Trash")
_WORD = re.compile(r'"((?:[^"\\]|\\.)*)"|([^\s()]+)')
_ITEM = re.compile(r"([\w.]+)(?:\[([^]]*)\](?:<(\d+)\.(\d+)>)?)?")
_SECTIONS = {"RFC822": "", "RFC822.HEADER": "HEADER", "RFC822.TEXT": "TEXT"}
_NEEDS_NOTHING = ("NOOP", "CHECK", "CLOSE", "EXPUNGE", "CREATE", "SUBSCRIBE")
_SEEN, _IDLE_TICK_S = "\\Seen", 0.1


class Imap(MailHandler):
    rbufsize = 0  # IDLE asks the socket whether the client has spoken, so nothing may be buffered.

    def converse(self) -> None:
        self._user, self._is_read_only, self._announced, self._literal = "", True, 0, b""
        self._mails: list[StoredMail] = []
        self.say(b"* OK postbox demo")
        verb = ""
        while verb != "LOGOUT":
            tag, _, command = self._command().partition(" ")
            self._by_uid = command[:4].upper() == "UID "
            verb, _, rest = command[4 * self._by_uid :].partition(" ")
            verb = verb.upper()
            try:
                self.say(*self._answer(verb, rest), *self._news(), f"{tag} OK done".encode())
            except (ValueError, LookupError):
                self.say(f"{tag} BAD this demo cannot do that".encode())

    def _command(self) -> str:
        """A literal is put in quotes, unless it is the mail that APPEND brings."""
        line = self.hear().rstrip()
        while (size := re.search(rb"\{(\d{1,9})\}$", line)) and int(size[1]) <= MAX_BYTES:
            self.say(b"+ go on")
            data = bytearray()
            while len(data) < int(size[1]) and (more := self.rfile.read(int(size[1]) - len(data))):
                data += more
            self._literal = bytes(data)
            quoted = b"" if b" APPEND " in line.upper() else b'"%b"' % self._literal
            line = line[: size.start()] + quoted + self.hear().rstrip()
        return line.decode(errors="replace")

    def _answer(self, verb: str, rest: str) -> Iterator[bytes]:
        words = [quoted or plain for quoted, plain in _WORD.findall(rest)]
        if verb == "CAPABILITY":
            yield b"* CAPABILITY IMAP4rev1 IDLE"
        elif verb == "LOGIN":
            self._user = words[0]
        elif verb == "LOGOUT":
            yield b"* BYE"
        elif verb in ("LIST", "LSUB"):
            pattern = re.sub(r"\\\*|%", ".*", re.escape(words[1]))
            names = [name for name in (*_FOLDERS, "") if bool(name) == bool(pattern)]
            for name in filter(re.compile(pattern, re.IGNORECASE).fullmatch, names):
                yield f'* {verb} (\\Noinferiors) "/" "{name}"'.encode()
        elif verb in ("SELECT", "EXAMINE"):
            self._mails = self.office.folder(self._user, words[0])
            self._is_read_only, self._announced = verb == "EXAMINE", -1
            yield from (rb"* FLAGS (\Seen \Answered \Flagged \Deleted \Draft)", *self._news())
            yield from (b"* 0 RECENT", b"* OK [UIDVALIDITY 1] valid")
            yield b"* OK [UIDNEXT %d] next" % (self._announced + 1)
        elif verb == "STATUS":
            mails = self.office.folder(self._user, words[0])
            unseen = sum(_SEEN not in mail.flags for mail in mails)
            counts = f"MESSAGES {len(mails)} RECENT 0 UNSEEN {unseen} UIDNEXT {len(mails) + 1}"
            yield f'* STATUS "{words[0]}" ({counts} UIDVALIDITY 1)'.encode()
        elif verb == "APPEND":
            self.office.folder(self._user, words[0]).append(StoredMail(self._literal, {_SEEN}))
        elif verb == "SEARCH":
            yield from self._news()
            yield b"* SEARCH" + b"".join(b" %d" % number for number in self._search(words))
        elif verb in ("FETCH", "STORE"):
            yield from self._news()
            for number in self._numbers(words[0]):
                mail = self._mails[number - 1]
                if verb == "STORE":
                    kept, flags = mail.flags if words[1][0] in "+-" else set(), set(words[2:])
                    mail.flags = kept - flags if words[1][0] == "-" else kept | flags
                wanted = "FLAGS" if verb == "STORE" else rest.partition(" ")[2].upper()
                yield b"* %d FETCH (%b)" % (number, b" ".join(self._items(number, wanted)))
        elif verb == "IDLE":
            self.say(b"+ idling")
            while not select.select([self.connection], [], [], _IDLE_TICK_S)[0]:
                self.say(*self._news())
            self.hear()
        elif verb not in _NEEDS_NOTHING:
            raise ValueError(verb)

    def _news(self) -> list[bytes]:
        before, self._announced = self._announced, len(self._mails)
        return [b"* %d EXISTS" % self._announced] if before != self._announced else []

    def _numbers(self, ranges: str) -> list[int]:
        last = self._announced
        spans = (part.replace("*", str(last)).split(":") for part in ranges.split(","))
        ends = [sorted(map(int, span)) for span in spans]
        return [n for n in range(1, last + 1) if any(end[0] <= n <= end[-1] for end in ends)]

    def _search(self, words: list[str]) -> list[int]:
        numbers = self._numbers("1:*")
        for word in map(str.upper, words):
            if word in ("SEEN", "UNSEEN"):
                is_wanted = word == "SEEN"
                numbers = [n for n in numbers if (_SEEN in self._mails[n - 1].flags) == is_wanted]
            elif word not in ("ALL", "UID", "UNDELETED"):
                numbers = sorted({*numbers} & {*self._numbers(word)})
        return numbers

    def _items(self, number: int, wanted: str) -> Iterator[bytes]:
        mail, items = self._mails[number - 1], list(_ITEM.finditer(wanted))
        if self._by_uid or any(item[0] == "UID" for item in items):
            yield b"UID %d" % number
        for item in items:
            name, section, start, length = item.groups()
            if name == "FLAGS":
                yield f"FLAGS ({' '.join(sorted(mail.flags))})".encode()
            elif name == "RFC822.SIZE":
                yield b"RFC822.SIZE %d" % len(mail.data)
            elif name == "INTERNALDATE":
                yield f"INTERNALDATE {imaplib.Time2Internaldate(time.time())}".encode()
            elif name != "UID":
                data = _section(mail.data, _SECTIONS[name] if section is None else section)
                label = name if section is None else f"BODY[{section}]"
                if start:
                    data, label = data[int(start) :][: int(length)], f"{label}<{start}>"
                if name in ("BODY", "RFC822") and not self._is_read_only:
                    mail.flags.add(_SEEN)
                yield b"%b {%d}\r\n%b" % (label.encode(), len(data), data)


def _section(data: bytes, section: str) -> bytes:
    header, _, text = data.partition(b"\r\n\r\n")
    kind, *names = re.findall(r'[^\s()"]+', section) or [""]
    if kind == "HEADER.FIELDS":
        lines = re.split(rb"\r\n(?![ \t])", header)
        wanted = {name.encode() for name in names}
        kept = [line for line in lines if line.partition(b":")[0].upper() in wanted]
        return b"".join(line + b"\r\n" for line in (*kept, b""))
    return {"": data, "HEADER": header + b"\r\n\r\n", "TEXT": text}[kind]
