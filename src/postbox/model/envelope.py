"""An envelope: front matter between `---` lines, a blank line and a Markdown body."""

from __future__ import annotations

from postbox.errors import MalformedEnvelope
from postbox.model import fields as table
from postbox.model.front_matter.reader import FrontMatterError, read_fields
from postbox.model.front_matter.writer import write_field
from postbox.model.text import is_one_line, one_line, trim, unix_lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SCHEMA_VERSION = 1
# No larger file is read. It allows for the largest body, plus its outcome and history.
MAX_FILE_BYTES = 128 << 20
MAX_ATTACHMENTS, MAX_ATTACHED_BYTES = 20, 25 << 20

_TYPES = {field.name: field.type for field in table.FIELDS if table.UNCHECKED not in field.traits}
_KNOWN = frozenset(_TYPES)


def _keys(*types: str) -> list[str]:
    return [key for key, type_ in _TYPES.items() if type_ in types]


_NAMES = _keys(table.NAME, table.ADDRESS)
_TEXTS = _NAMES + _keys(table.TEXT, table.LINE, table.SESSION)
_COUNTS, _ID_LISTS, _RECORD_LISTS = _keys(table.COUNT), _keys(table.LIST), _keys(table.RECORDS)
# A hand-typed `subject: 1e3` or `blocked_by: [12345678]` is not a number.
_NEVER_NUMBERS = frozenset((*_TEXTS, *_ID_LISTS))


class Envelope:
    """The fields and body of one file.

    Change it with `updated`: unchanged fields keep their original spelling when written.
    """

    __slots__ = ("_spelling", "body", "fields")

    def __init__(self, fields: dict[str, Any], body: str) -> None:
        self.fields = fields
        self.body = body
        self._spelling: dict[str, tuple[object, str]] = {}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Envelope):
            return False
        return (self.fields, self.body) == (other.fields, other.body)

    def __repr__(self) -> str:
        return f"Envelope({self.fields!r}, {self.body!r})"

    def updated(self, fields: dict[str, Any], body: str | None = None) -> Envelope:
        """A copy with these fields set."""
        copy = Envelope({**self.fields, **fields}, self.body if body is None else body)
        copy._spelling = self._spelling
        return copy

    def appended(self, key: str, item: dict[str, Any]) -> Envelope:
        """A copy with one more item in a list. The earlier ones need not be spelled anew."""
        earlier = self.fields.get(key)
        items = [*earlier, item] if type(earlier) is list else [item]
        copy = self.updated({key: items})
        value, spelling = self._spelling.get(key, (None, ""))
        if value is earlier and spelling.startswith(f"{key}:\n  - "):
            spelling += write_field(key, [item]).partition("\n")[2]
            copy._spelling = {**self._spelling, key: (items, spelling)}
        return copy

    def spell_out(self) -> None:
        """Keep each field's text, so that a later move spells only what it changes."""
        self._spelling = spelling = self._spelling.copy()
        for key, value in self.fields.items():
            if not (read := spelling.get(key)) or read[0] is not value:
                spelling[key] = value, write_field(key, value)


def serialize_envelope(envelope: Envelope) -> str:
    """The text of the envelope's file."""
    parts = ["---\n"]
    for key, value in envelope.fields.items():
        read = envelope._spelling.get(key)
        parts.append(read[1] if read and read[0] is value else write_field(key, value))
    parts.append(f"---\n\n{envelope.body}\n")
    return "".join(parts)


def parse_envelope(content: str | bytes) -> Envelope:
    """Parse an envelope, with any line endings and an optional BOM. Raises MalformedEnvelope."""
    try:
        text = content.decode() if isinstance(content, bytes) else content
    except UnicodeDecodeError as error:
        raise MalformedEnvelope(f"byte {error.start} is not UTF-8; save it as UTF-8") from None
    header, first_line, body = split_envelope(unix_lines(text.removeprefix("\ufeff")))
    try:
        fields, spelling = read_fields(header, _NEVER_NUMBERS)
    except FrontMatterError as error:
        raise MalformedEnvelope(f"line {first_line + error.line - 1}: {error.problem}") from None
    if "\\" in header:
        fields = _without_surrogates(fields)
    if not _KNOWN.issuperset(fields):
        fields = _with_known_keys_in_lower_case(fields)
    envelope = Envelope(fields, trim(body))
    envelope._spelling = {key: (fields[key], spelling[key]) for key in spelling if key in fields}
    _check(fields)
    return envelope


def split_envelope(text: str) -> tuple[str, int, str]:
    """The front matter, the number of its first line, and the body."""
    opening = len(text) - len(text.lstrip())
    start = text.find("\n", opening) + 1
    if not start or text[opening:start].rstrip() != "---":
        raise MalformedEnvelope("it does not begin with a --- line")
    closing = start - 1
    while (closing := text.find("\n---", closing)) >= 0:
        end = text.find("\n", closing + 1)
        end = len(text) if end < 0 else end
        if text[closing + 1 : end].rstrip() == "---":
            return text[start : closing + 1], text.count("\n", 0, start) + 1, text[end:]
        closing = end
    raise MalformedEnvelope("its front matter has no closing --- line")


def _without_surrogates(value: Any) -> Any:
    """Replace lone surrogates, which a YAML escape can produce but no output can encode."""
    if isinstance(value, dict):
        return {_without_surrogates(key): _without_surrogates(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_surrogates(item) for item in value]
    if isinstance(value, str) and not value.isascii():
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return value


def _with_known_keys_in_lower_case(fields: dict[str, Any]) -> dict[str, Any]:
    folded: dict[str, Any] = {}
    for key, value in fields.items():
        name = key.lower() if key.lower() in _KNOWN else key
        if name in folded:
            raise MalformedEnvelope(f"it has the field {name} twice; keep one")
        folded[name] = value
    return folded


def _check(fields: dict[str, Any]) -> None:
    get = fields.get
    for key in _TEXTS:
        value = get(key)
        if value is not None and not isinstance(value, str):
            raise MalformedEnvelope(f"{key} must be text; put it in quotes")
    for key in _NAMES:
        if not is_one_line(get(key) or ""):
            raise MalformedEnvelope(f"{key} must be one line without control characters")
    if not (get("target") or "").strip():
        raise MalformedEnvelope("it has no target; add a line such as `target: web`")
    for key in _COUNTS:
        value = get(key)
        if value is not None and (type(value) is not int or value < 0):
            shown = one_line(repr(value), 40)
            raise MalformedEnvelope(f"{key} must be a whole number, not {shown}")
    if (get("schema_version") or 0) > SCHEMA_VERSION:
        raise MalformedEnvelope("its schema_version is newer than this postbox; upgrade postbox")
    for key in _ID_LISTS:
        value = get(key)
        if isinstance(value, str):
            fields[key] = [value] if value else []
        elif value is not None and not _is_list_of(str, value):
            raise MalformedEnvelope(f"{key} must be a list of ids")
    for key in _RECORD_LISTS:
        if get(key) is not None and not _is_list_of(dict, get(key)):
            raise MalformedEnvelope(f"{key} must be a list of records")


def _is_list_of(kind: type, value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, kind) for item in value)
