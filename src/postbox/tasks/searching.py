"""Find tasks and messages by their words, addresses and times, in the archive too."""

from __future__ import annotations

from postbox.errors import UsageError
from postbox.model import correspondents
from postbox.model.history import records
from postbox.model.location import CLAIMED, MESSAGES, STATES, Location, location_named
from postbox.model.message import Message, recipients
from postbox.model.names import ID_LENGTH, address_key, display
from postbox.model.text import listed, one_line
from postbox.model.times import moment_ms
from postbox.store import archive, finding, reading
from postbox.store.index import Index
from postbox.store.layout import ARCHIVE, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from postbox.context.context import Context
    from postbox.model.task import Task
    from postbox.model.times import Moment

# It counts as white space, so no word, phrase or address has it.
_APART = "\x1f"
_QUOTES = '"“”„'
# A quote inside a word, as in 5" or key="value", is a part of that word.
_TERM = rf"[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]?|\S+"


class Query:
    """Validates its arguments up front, so that a mistake is refused before the first result.

    A match has all of `parties` (see `model/correspondents.py`), and the attachment `file`,
    which is given as `<token>/<name>`.
    """

    def __init__(
        self,
        context: Context,
        text: str = "",
        source: str | None = None,
        target: str | None = None,
        state: str | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        *,
        parties: Iterable[str] = (),
        file: str = "",
    ) -> None:
        context.open()
        self._context, self._parties, self._file = context, set(parties), file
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
            if task and task.state in self._states and self._accepts(_columns(task)):
                yield Message(task) if task.state == MESSAGES else task

    def _listings(self, store: Store) -> Iterator[str]:
        """`name/directory` for each file that may match."""
        for state in self._states:
            if state == CLAIMED:
                yield from (f"{location.name}/{state}" for location in reading.claims(store))
                continue
            for directory in (state, f"{ARCHIVE}/{state}"):
                for line in _index(store, directory).lines(self._needles()):
                    name, _, *columns, _ = line.split("\t")
                    if self._accepts(columns):
                        yield f"{name}/{directory}"

    def _needles(self) -> list[str] | None:
        """Every match has each word, so the longest one rules out the most."""
        words = [word for term in self._words for word in term.split()]
        # In a mailbox that many write to, one person's address is rarer than most words.
        words = [self._file] if self._file else [*self._parties] or words
        longest = max(words, key=len, default=self._source or self._target)
        return [longest] if longest else None

    def _accepts(self, columns: list[str]) -> bool:
        tenant, source, targets, created_ms, parties, files, text = columns
        if not self._context.sees(tenant) or (self._source and source != self._source):
            return False
        if self._target and self._target not in targets.split(_APART):
            return False
        if self._parties and not self._parties.issubset(parties.split(_APART)):
            return False
        if self._file and self._file not in files.split(_APART):
            return False
        if self._since_ms is not None and int(created_ms) < self._since_ms:
            return False
        if self._until_ms is not None and int(created_ms) > self._until_ms:
            return False
        return has_all(text, self._words)


def _index(store: Store, directory: str) -> Index:
    def describe(location: Location) -> list[str] | None:
        task = _reader_of(directory)(store, location)
        return _columns(task) if task else None

    return Index(store, directory, "search.2", 7, describe)


def _columns(task: Task) -> list[str]:
    targets = _APART.join((address_key(task.target), *recipients(task)))
    text = searched_text(task).replace("\n", _APART)
    source, parties = address_key(task.source or ""), _APART.join(correspondents.parties(task))
    files = _APART.join("/".join(path.split("/")[-2:]) for path in task.attachments)
    return [task.tenant, source, targets, str(task.created_ms), parties, files, text]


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
    task = _reader_of(directory[0])(store, location)
    if task or store.disk.exists(store.path(*directory, name)):
        return task
    found = finding.find(store, location.task_id)  # It moved after it was listed.
    return found.task if found else None


def _reader_of(directory: str) -> Callable[[Store, Location], Task | None]:
    return archive.read if directory.startswith(ARCHIVE) else reading.read_listed


def _folded(text: str) -> str:
    if not text.isascii():
        import unicodedata

        text = unicodedata.normalize("NFC", text)
    return text.casefold()
