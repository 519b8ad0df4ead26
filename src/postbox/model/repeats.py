"""Decide whether a task or message repeats another."""

from __future__ import annotations

from postbox.model.fields import FIELDS, FLAG, REPEAT, REPEAT_SLOT
from postbox.model.names import address_key

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.model.envelope import Envelope

# The prefix of group names that postbox generates. The comparison ignores such groups.
OWN_GROUP = "sent-"


def comparison_key(envelope: Envelope) -> str:
    """Equal for two envelopes with the same text, sender, recipients and options."""
    parts = []
    for field in FIELDS:
        value = envelope.fields.get(field.name)
        if REPEAT_SLOT in field.traits:
            parts.append(_comparable(field.name, str(value or "")))
        elif value and REPEAT in field.traits:
            parts.append(field.name if field.type == FLAG else f"{field.name}={value}")
    return "\0".join((*parts, _text(envelope.body)))


def _comparable(name: str, text: str) -> str:
    if name in ("source_role", "target"):
        return address_key(text)
    if name == "group" and text.startswith(OWN_GROUP):
        return ""
    return _prose(text) if name == "subject" else text


def _text(body: str) -> str:
    """Normalise letter case and spacing in prose, but not in fenced code."""
    if "```" not in body and "~~~" not in body:
        return _prose(body)
    parts: list[str] = []
    prose: list[str] = []
    fence = ""
    for line in body.split("\n"):
        start = line.lstrip()
        if fence:
            parts.append(line)
            if start.startswith(fence) and not start.rstrip().strip(fence[0]):
                fence = ""
        elif start.startswith(("```", "~~~")):
            fence = start[: len(start) - len(start.lstrip(start[0]))]
            parts += [_prose(" ".join(prose)), start]
            prose = []
        else:
            prose.append(line)
    return "\n".join((*parts, _prose(" ".join(prose))))


def _prose(text: str) -> str:
    if not text.isascii():
        import unicodedata

        text = unicodedata.normalize("NFC", text)
    return " ".join(text.casefold().split())
