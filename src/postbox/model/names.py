"""Ids, addresses and sessions: what each may hold, and when two are the same."""

from __future__ import annotations

from postbox.errors import UsageError
from postbox.model.text import is_one_line, one_line, require_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

ID_LENGTH = 36
# A session is part of a file name, beside an id, two times and a token.
MAX_SESSION_BYTES = 128
MAX_NAME_BYTES = 1024
FOLDER_PREFIX = "product:"

_HEX = "0123456789abcdef"
_AS_ZEROS = str.maketrans(_HEX, "0" * 16)
_ID_SHAPE = "00000000-0000-0000-0000-000000000000"
_FILE_SAFE = b"abcdefghijklmnopqrstuvwxyz0123456789-_"


def is_id(text: str) -> bool:
    return text.translate(_AS_ZEROS) == _ID_SHAPE


def is_id_ending(text: str) -> bool:
    return bool(text) and _ID_SHAPE.endswith(text.translate(_AS_ZEROS))


def short_id(task_id: str) -> str:
    """The last 8 characters. An id starts with a timestamp, which tasks sent together share."""
    return task_id[-8:]


def check_name(name: str, what: str, limit: int = MAX_NAME_BYTES) -> str:
    """Return the name stripped. It must fit on one line of a header or of a hook's output."""
    name = require_text(name, what).strip()
    size = len(name.encode(errors="ignore"))
    is_utf8 = size == len(name.encode(errors="replace"))
    if not (0 < size <= limit and is_one_line(name) and is_utf8):
        fix = f"Use one line of 1 to {limit} bytes, without control characters."
        raise UsageError(f'"{one_line(name, 60)}" cannot be {what}', fix)
    return name


def check_session(session: str) -> str:
    session = check_name(session, "a session", MAX_SESSION_BYTES)
    if "/" in session or "\\" in session or not session.strip("."):
        raise UsageError(f'"{session}" cannot be a session', "Use a name, not a path.")
    return session


def address_key(address: str) -> str:
    """The normal form of an address: `Web`, `web` and `product:web` all become `web`."""
    if not address.isascii():
        import unicodedata

        address = unicodedata.normalize("NFC", address)
    return address.casefold().removeprefix(FOLDER_PREFIX)


def display(address: str | None) -> str:
    return one_line(address.removeprefix(FOLDER_PREFIX), 80) if address else "someone"


def file_key(key: str, longest: int = 200) -> str:
    """Encode any text as a file name that is also unique on case-insensitive file systems."""
    raw = key.encode(errors="surrogatepass")
    name = key
    if raw.translate(None, _FILE_SAFE):
        name = "".join([chr(b) if b in _FILE_SAFE else f"%{b:02x}" for b in raw])
    if 0 < len(name) <= longest:
        return name
    import hashlib

    # An escaped name never contains `=`, so a hashed name cannot collide with one.
    return "=" + hashlib.sha256(raw).hexdigest()


def from_file_key(name: str) -> str | None:
    """The inverse of `file_key`. Returns None for a hashed or invalid name."""
    if not name.encode(errors="replace").translate(None, _FILE_SAFE):
        return name
    first, *escaped = name.split("%")
    try:
        raw = first.encode() + b"".join(bytes.fromhex(e[:2]) + e[2:].encode() for e in escaped)
        text = raw.decode()
    except ValueError:
        return None
    return text if file_key(text) == name and is_one_line(text) and "," not in text else None


def key_hash(tenant: str, key: str) -> str:
    import hashlib

    return hashlib.sha256(f"{tenant}\0{key}".encode()).hexdigest()


def nearest(word: str, known: Iterable[str], max_edits: int | None = None) -> str | None:
    """The known word that `word` is most likely a typo of, if any is close enough."""
    if max_edits is None:
        max_edits = 0 if len(word) < 3 else 1 if len(word) < 6 else 2
    close = [(_distance(word, k), k) for k in known if abs(len(k) - len(word)) <= max_edits]
    best = min(close, default=None)
    return best[1] if best and best[0] <= max_edits else None


def _distance(a: str, b: str) -> int:
    """The edit distance. Swapping adjacent letters counts as one edit, unlike in difflib."""
    rows = [list(range(len(b) + 1))]
    for i, left in enumerate(a):
        row = [i + 1]
        for j, right in enumerate(b):
            cost = min(rows[i][j] + (left != right), rows[i][j + 1] + 1, row[j] + 1)
            if i and j and left == b[j - 1] and right == a[i - 1]:
                cost = min(cost, rows[i - 1][j - 1] + 1)
            row.append(cost)
        rows.append(row)
    return rows[-1][-1]
