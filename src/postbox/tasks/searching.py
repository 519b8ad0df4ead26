"""Find tasks and messages by their words, addresses and times, in the archive too."""

from __future__ import annotations

from postbox.errors import UsageError
from postbox.model.history import records
from postbox.model.location import MESSAGES, STATES, location_named
from postbox.model.message import Message, recipients
from postbox.model.names import ID_LENGTH, address_key, display
from postbox.model.text import listed, one_line
from postbox.model.times import moment_ms
from postbox.store import archive, finding, reading
from postbox.store.layout import ARCHIVE, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from postbox.context.context import Context
    from postbox.model.task import Task
    from postbox.model.times import Moment

_QUOTES = '"“”„'
# A quote inside a word, as in 5" or key="value", is a part of that word.
_TERM = rf"[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]?|\S+"


class Query:
    """Validates its arguments up front, so that a mistake is refused before the first result."""

    def __init__(
        self,
        context: Context,
        text: str,
        source: str | None,
        target: str | None,
        state: str | None,
        since: Moment | None,
        until: Moment | None,
    ) -> None:
        context.open()
        self._context = context
        self._words = words_of(text)
        self._source = source and address_key(source)
        self._target = target and address_key(target)
        self._states = (*STATES, MESSAGES) if state is None else (_state_named(state),)
        now_ms = context.now_ms()
        self._since_ms = None if since is None else moment_ms(since, now_ms, ago=True)
        self._until_ms = (
            None if until is None else moment_ms(until, now_ms, ago=True, end_of_day=True)
        )

    def results(self) -> Iterator[Task | Message]:
        """Yield the matches, the newest first."""
        store, previous = self._context.store, ""
        for listing in sorted(self._listings(store), reverse=True):
            task = None if listing[:ID_LENGTH] == previous else _read(store, listing)
            previous = listing[:ID_LENGTH]
            if task and self._accepts(task):
                yield Message(task) if task.state == MESSAGES else task

    def _listings(self, store: Store) -> Iterator[str]:
        for state in self._states:
            for directory in (state, f"{ARCHIVE}/{state}"):
                for name in store.disk.names(store.path(directory)):
                    if location_named(state, name):
                        yield f"{name}/{directory}"

    def _accepts(self, task: Task) -> bool:
        if not self._context.sees(task.tenant) or task.state not in self._states:
            return False
        if self._source and address_key(task.source or "") != self._source:
            return False
        if self._target and self._target not in (address_key(task.target), *recipients(task)):
            return False
        if self._since_ms is not None and task.created_ms < self._since_ms:
            return False
        if self._until_ms is not None and task.created_ms > self._until_ms:
            return False
        return not self._words or has_all(searched_text(task), self._words)


class _Phrase(str):
    """The words between quotes. `as_typed` has each of them apart, with the quotes still on."""

    as_typed: list[str]


def words_of(typed: str) -> list[str]:
    """The terms to look for: words, and quoted phrases. An unclosed quote runs to the end."""
    import re

    terms: list[str] = []
    for match in re.finditer(_TERM, _folded(typed)):
        if match[1] is None:
            terms.append(match[0])
        elif phrase := _Phrase(" ".join(match[1].split())):
            phrase.as_typed = match[0].split()
            terms.append(phrase)
    return terms


def has_all(text: str, terms: list[str]) -> bool:
    """Whether a `searchable` text has all of these terms from `words_of`.

    The quotes may have been meant as text, so a phrase is also found as words with its quotes.
    """
    return all(
        term in text or (isinstance(term, _Phrase) and all(word in text for word in term.as_typed))
        for term in terms
    )


def searched_text(task: Task) -> str:
    notes = [record.text(key) for record in records(task) for key in ("note", "outcome_ref")]
    notes += [str(note.get("text")) for note in task.notes]
    subject = task.envelope.fields.get("subject") or ""
    names = [display(address) for address in (task.target, task.source) if address]
    return searchable([task.id, subject, task.body, task.outcome or "", *notes, *names])


def searchable(texts: Iterable[str]) -> str:
    """Each text becomes one line, so that a phrase spans its line breaks but not two texts."""
    return _folded("\n".join([" ".join(text.split()) for text in texts if text]))


def _state_named(typed: str) -> str:
    state = typed.strip().lower()
    if state in ("message", MESSAGES):
        return MESSAGES
    if state not in STATES:
        cause = f'"{one_line(typed, 40)}" is not a state'
        raise UsageError(cause, f"Use {listed([*STATES, 'message'], 'or')}.")
    return state


def _read(store: Store, listing: str) -> Task | None:
    name, *directory = listing.split("/")
    location = location_named(directory[-1], name)
    if not location:
        return None
    read = archive.read if directory[0] == ARCHIVE else reading.read_listed
    task = read(store, location)
    if task or store.disk.exists(store.path(*directory, name)):
        return task
    found = finding.find(store, location.task_id)  # It moved after it was listed.
    return found.task if found else None


def _folded(text: str) -> str:
    if not text.isascii():
        import unicodedata

        text = unicodedata.normalize("NFC", text)
    return text.casefold()
