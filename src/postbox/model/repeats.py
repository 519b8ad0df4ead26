"""When a task or message only repeats another."""

from __future__ import annotations

from postbox.model.names import address_key

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.model.envelope import Envelope

# Begins the name of a group that postbox made up, which says nothing about the task.
OWN_GROUP = "sent-"
_EXACT = ("tenant_id", "type", "priority", "not_before", "blocked_by", "supersedes", "recipients")


def essence(envelope: Envelope) -> str:
    """Equal for two that say the same, from and to the same addresses, on the same terms."""
    get = envelope.fields.get
    group = get("group") or ""
    parts = [address_key(get("source_role") or ""), address_key(get("target") or "")]
    parts += [str(get(key) or "") for key in _EXACT]
    parts += ["review"] if get("review") else []
    parts += ["" if group.startswith(OWN_GROUP) else group, _prose(get("subject") or "")]
    return "\0".join((*parts, _text(envelope.body)))


def _text(body: str) -> str:
    """Letter case and spacing do not matter in prose, and do in fenced code."""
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
