"""A flat folder of Markdown briefs, read as the Node postbox reads one."""

from __future__ import annotations

import re

from postbox.errors import MalformedEnvelope
from postbox.migrate.import_set import ImportSet, text_of, without
from postbox.model.envelope import split_envelope
from postbox.model.front_matter.reader import FrontMatterError, read_fields
from postbox.model.history import CANCELLED
from postbox.model.imported import MIGRATE, ImportedItem
from postbox.model.location import DONE, MESSAGES, STATES, TODO
from postbox.model.names import FOLDER_PREFIX, is_id
from postbox.model.text import listed, one_line, unix_lines
from postbox.model.times import read_time

TOOL = "briefs"
_STAGES = {"completed": DONE, "done": DONE, "abandoned": CANCELLED, "dead": CANCELLED}
_LINKS = ("blocked_by", "supersedes", "related")
_TEXTS = frozenset(("target_product", "target_session", "date", "status", "title", *_LINKS))


def read(imports: ImportSet) -> None:
    names = [name for name in imports.paths() if name.lower().endswith(".md")]
    for name in names:
        with imports.reading(name):
            imports.add(_brief(imports, name))
    known = {_stem(name): name for name in imports.items}
    for item in imports.items.values():
        _link(imports, item, known)
    own = (*STATES, MESSAGES, "audit") if imports.has("ready") else ()
    why = "not imported: only the folder's own .md files are briefs"
    imports.skip_all_but({*names, *own}, why)


def _brief(imports: ImportSet, name: str) -> ImportedItem:
    header, first_line, body = split_envelope(unix_lines(imports.text(name)))
    try:
        fields = {key.lower(): value for key, value in read_fields(header, _TEXTS)[0].items()}
    except FrontMatterError as error:
        raise MalformedEnvelope(f"line {first_line + error.line - 1}: {error.problem}") from None
    product, session, date, status, title = (
        text_of(fields.get(key)).strip()
        for key in ("target_product", "target_session", "date", "status", "title")
    )
    if slug := re.match(r"[\w.-]+", product.removeprefix(FOLDER_PREFIX)):
        target = FOLDER_PREFIX + slug[0]
    else:
        target = f"session:{session}" if session else "unknown"
    if target == "unknown":
        imports.remarks.append((name, 'it names no target_product, so its target is "unknown"'))
    return ImportedItem(
        TOOL,
        name,
        name,
        _STAGES.get(re.split(r"[^a-z-]", status.lower())[0], TODO),
        "orchestrator",
        target,
        title,
        body,
        read_time(f"{date}T00:00Z") or imports.time(date, name),
        outcome=status if status.lower() not in ("completed", "done") else "",
        priority=text_of(fields.get("priority")).lower(),
        rest=without(fields, "title"),
        is_brief=True,
    )


def _link(imports: ImportSet, item: ImportedItem, known: dict[str, str]) -> None:
    """Resolve links, which name files. Unknown blockers are dropped: they would block for ever."""
    for key in _LINKS:
        value = item.rest.get(key, [])
        names = [text_of(name) for name in (value if isinstance(value, list) else [value]) if name]
        item.links[key] = [known.get(_stem(name), name) for name in names]
    blockers = item.links["blocked_by"]
    others = (name for name in blockers if name != item.name)
    real = [name for name in others if name in imports.items or is_id(name)]
    if unknown := [one_line(name, 80) for name in sorted(set(blockers) - set(real))]:
        said = f"blocked by {listed(unknown)}, which is no other brief, so it does not wait"
        item.links["blocked_by"] = real
        item.notes.append((item.created_ms, MIGRATE, f"It was {said}."))
        if item.stage == TODO:
            imports.remarks.append((item.where, said))


def _stem(name: str) -> str:
    return name.strip().rpartition("/")[2].casefold().removesuffix(".md")
