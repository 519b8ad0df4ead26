"""Read what an item says: its label, its text, and the markers for its order and target."""

from __future__ import annotations

import re
import textwrap

from postbox.errors import UsageError
from postbox.model.text import one_line, trim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.plans.markdown import Checkbox, Checklist

# T7, T007a, AUTH-12, t7 or 2.1. Words such as OAuth2, K8s and i18n are not labels.
_LABEL = (
    r"(?:(?:[A-Z]{1,8}|[Tt]ask|t)[-_]?\d{1,9}(?:[.-]\d{1,9}){0,3}(?:-?[A-Za-rt-z]\d{0,3})?"
    r"|[a-z]\d{1,9}|\d{1,4}(?:\.\d{1,4}){1,3})"
)
_FIRST_WORD = re.compile(
    rf"(?P<before>[*_`\[]{{0,3}})(?P<label>{_LABEL}|\d{{1,4}}(?=[.)]))"
    r"(?P<after>[*_`\].:)]{0,5})(?:\s+[-:\u2013\u2014](?=\s))?(?:\s+|$)"
)
_PARALLEL = re.compile(r"(\*\*|__|)\[[Pp]\]\1(?!\()")
# What may stand before or after an item's words: its label, tags, clauses and names.
_OPENING = re.compile(rf"(?:[\s*_`:.)\0-]|\[[^\[\]]*\]|\([^()]*\)|@\S+|{_LABEL}|\d){{0,100}}")
_CLOSING = re.compile(r"[\s.]{0,9}(?:$|[(@\[])")
_CLAUSE = re.compile(
    r"(\*\*|[*_]|)\(\s?(?:(?P<after>after|depends(?:\s+on)?)|with)\b:?(?P<names>[^()]*)\)\1",
    re.IGNORECASE,
)
_NAME = r"[^\W_]+(?:(?:\.|[-_](?=\d))[^\W_]+)*"
_NAME_OR_RANGE = re.compile(
    rf"({_NAME})(?:(?:\s?(?:[-\u2013\u2014~]|\.\.)\s?|\s(?:to|through)\s)(?=[^\W_]*\d)({_NAME}))?"
)
_OTHER_DEPENDENCY = re.compile(
    rf"\b(?i:after|depends(?: on)?|dependencies|blocked by|needs|requires)\W{{1,9}}({_LABEL})"
)
_IS_LABEL = re.compile(_LABEL)
_MENTION = re.compile(r"(?<!\S)(\*\*|\(|)@(\w(?:[\w.:@+-]*\w)?)(?:\*\*|\))?[:,.]?(?!\S)")
_CODE_OR_COMMENT = re.compile(r"`{1,3}[^`]+`{1,3}|<!--[^<>]*-->")
_COMMENT = re.compile(r"<!--[^<>]*-->$")
_STARTS_A_BLOCK = re.compile(r"\s*(?:[-*+]\s|\d+[.)]\s|$)")


class PlanItem:
    def __init__(self, checkbox: Checkbox, label: str, head: str) -> None:
        self.line, self.section = checkbox.line, checkbox.section
        self.is_ticked, self.box = checkbox.is_ticked, checkbox.box
        self.label = label
        self.head = head
        """Its first line, without the label and the markers."""
        self.details = trim(textwrap.dedent("\n".join(map(_without_tabs, checkbox.details))))
        self.is_parallel = False
        self.after: list[PlanItem] = []
        self.has_unread_dependency = False
        """True if it seems to name a blocker, in words that are no marker."""
        self.joined_to: PlanItem | None = None
        self.marked_targets: list[str] = []
        """The `@name`s at either end of its first line, where they can only be markers."""
        self.mentions: list[str] = []
        """The other `@name`s in its first paragraph, which may be ordinary words."""

    @property
    def name(self) -> str:
        return self.label or f"line {self.line}"

    @property
    def text(self) -> str:
        return trim(f"{self.head}\n{self.details}") or self.label

    def refusal(self, cause: str, fix: str, kind: type[UsageError] = UsageError) -> UsageError:
        return kind(f"line {self.line}: {cause}", fix, line=self.line)


def read_items(checklist: Checklist, max_references: int) -> list[PlanItem]:
    items = [_labelled(checkbox) for checkbox in checklist.items]
    _restore_words(items)
    labels = _Labels(items, max_references)
    for item, checkbox in zip(items, checklist.items):
        item.head = _take_clauses(item, item.head, labels)
        for line in checkbox.prose:
            _take_clauses(item, line, labels)
        if not item.after:
            words = _OTHER_DEPENDENCY.findall("\n".join((item.head, *checkbox.prose)))
            item.has_unread_dependency = any(map(labels.is_meant, words))
        _take_mentions(item, checkbox.prose)
        item.head = " ".join(item.head.split())
        if not (item.text or item.is_ticked):
            raise item.refusal("this item has no text", "Say what to do, or delete the line.")
    return items


def _restore_words(items: list[PlanItem]) -> None:
    """A first word that few other items resemble may be no label, as in "S3 upload"."""
    families: dict[str, list[PlanItem]] = {}
    for item in items:
        if item.label:
            families.setdefault(_prefix(item.label.lower()), []).append(item)
    for prefix, family in families.items():
        is_series = len({item.label.lower() for item in family}) > 1
        is_common = prefix or len(family) * 2 > len(items)  # Bare numbers may be versions.
        if not ((is_series and is_common) or prefix.rstrip("-_") in ("t", "task")):
            for item in family:
                item.head = f"{item.label} {item.head}"
                item.label = "" if family[1:] else item.label


def _labelled(checkbox: Checkbox) -> PlanItem:
    head = _COMMENT.sub("", checkbox.head)
    masked = _masked(head)
    # Between two words it is prose, as in "like any [P] task".
    opening = _OPENING.match(masked)
    marks = [
        found
        for found in _PARALLEL.finditer(masked)
        if (opening and found.start() < opening.end()) or _CLOSING.match(masked, found.end())
    ]
    head = _without(head, marks).strip()
    label = ""
    if first := _FIRST_WORD.match(head):
        label, head = first["label"], head[first.end() :]
        head = head.removeprefix(":")
        if (bold := first["before"][:2]) in ("**", "__") and bold not in first["after"]:
            head = head.replace(bold, "", 1)  # The bold type runs on past the label.
    item = PlanItem(checkbox, label, head)
    item.is_parallel = bool(marks)
    return item


class _Labels:
    def __init__(self, items: list[PlanItem], max_references: int) -> None:
        self._items = [item for item in items if item.label]
        self._positions: dict[str, int] = {}
        self._references_left = max_references
        for position, item in enumerate(self._items):
            first = self._items[self._positions.setdefault(item.label.lower(), position)]
            if first is not item:
                cause = f"the label {item.label} is also on line {first.line}"
                raise item.refusal(cause, "Give each item its own label.")
        self._prefixes = {_prefix(label) for label in self._positions}

    def is_meant(self, word: str) -> bool:
        """Whether the word is spelled like this plan's labels, unlike the S3 in `(with S3)`."""
        return any(map(str.isdigit, word)) and _prefix(word.lower()) in self._prefixes

    def named(self, item: PlanItem, first: str, last: str) -> list[PlanItem]:
        """The item with a label, or with `last`, all those from one label to another."""
        if not last and first.lower() not in self._positions and "-" in first:
            first, _, last = (first, "", "") if "-" in _prefix(first) else first.partition("-")
        if last.isdecimal():  # As in T12-15.
            last = _prefix(first) + last.zfill(len(first) - len(_prefix(first)))
        ends = [self._position(item, label) for label in (first, last or first)]
        found = self._items[min(ends) : max(ends) + 1]
        self._references_left -= len(found)
        if self._references_left < 0:
            raise item.refusal("the items name each other too often", "Split the plan.")
        return found

    def _position(self, item: PlanItem, label: str) -> int:
        if label.lower() not in self._positions:
            cause = f"no item has the label {one_line(label, 40)}"
            raise item.refusal(cause, "Correct it; if it is no label, put the words in backticks.")
        return self._positions[label.lower()]


def _take_clauses(item: PlanItem, line: str, labels: _Labels) -> str:
    """Record the line's `(after …)` and `(with …)`. Returns it without those that say no more."""
    pure = []
    for clause in _CLAUSE.finditer(_masked(line)) if "(" in line else ():
        # A label may itself be in backticks, so read the names from the line as it was written.
        written = line[clause.start("names") : clause.end("names")]
        words = [pair for pair in _NAME_OR_RANGE.findall(written) if pair[0].lower() != "and"]
        is_list = clause["after"] and all(_IS_LABEL.fullmatch(first) for first, _ in words)
        names = words if is_list else [pair for pair in words if labels.is_meant(pair[0])]
        if names != words:  # In prose, a bare number is no label.
            names = [pair for pair in names if pair[0][0].isalpha()]
        if clause["after"]:
            item.after += [other for pair in names for other in labels.named(item, *pair)]
        elif names and names == words:
            hosts = [other for pair in names for other in labels.named(item, *pair)]
            if item.joined_to or hosts[1:]:
                fix = "Name one, and join the others to that one too."
                raise item.refusal("an item can be joined to only one other", fix)
            item.joined_to = hosts[0]
        if names and names == words:
            pure.append(clause)
    return _without(line, pure)


def _take_mentions(item: PlanItem, prose: list[str]) -> None:
    masked = _masked(item.head)
    mentions = list(_MENTION.finditer(masked)) if "@" in masked else []
    start, end = len(masked) - len(masked.lstrip()), len(masked.rstrip())
    marks = []
    for found in mentions:
        if found.start() == start or found.end() == end:
            marks.append(found)
            start = found.end() + 1
    item.marked_targets = [found[2] for found in marks]
    marked = set(item.marked_targets)
    item.mentions = [found[2] for found in mentions if found[2] not in marked]
    # A capitalised word, such as @Override, may be a part of the sentence even at its end.
    item.head = _without(item.head, [found for found in marks if found[2] == found[2].lower()])
    for line in prose:
        if _STARTS_A_BLOCK.match(line):
            break
        item.mentions += [found[2] for found in _MENTION.finditer(_masked(line))]


def _masked(line: str) -> str:
    """The line at the same length, with nothing in its code spans or comments to match."""
    return _CODE_OR_COMMENT.sub(lambda found: "\0" * len(found.group()), line)


def _without(line: str, matches: list[re.Match[str]]) -> str:
    starts = [0, *(found.end() for found in matches)]
    ends = [*(found.start() for found in matches), len(line)]
    return "".join(line[start:end] for start, end in zip(starts, ends))


def _without_tabs(line: str) -> str:
    """Expand only the first tab of the margin. A later one may matter, as in a Makefile."""
    return "    " + line[1:] if line.startswith("\t") else line


def _prefix(label: str) -> str:
    return re.split(r"\d", label, maxsplit=1)[0]
