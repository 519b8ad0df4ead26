"""Hold the drained mailbox against the ledgers. `Audit` reads files, and asks postbox nothing."""

from __future__ import annotations

import errno
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from races.storm.crew import CODE, KEYED, body_of, edits_in, unfinished

from postbox import Envelope, Mailbox, parse_envelope
from postbox.model.names import ID_LENGTH

_EXPECTED_WARNINGS = (
    os.strerror(errno.ENOSPC),
    os.strerror(errno.ENOENT),  # The mailbox was moved in the middle of a call.
    "is known here",  # A new mailbox at an old place knows no addresses.
    "earlier copies",  # A backup was unpacked.
)


class Audit:
    """`home` has the private files. `old_places` are where the mailbox was before its moves."""

    def __init__(self, mailbox: Path, home: Path, old_places: Sequence[Path] = ()) -> None:
        self.faults: list[str] = []
        self.figures: Counter[str] = Counter()
        self._places, self._home = [mailbox, *old_places], home
        self._told: defaultdict[str, list[dict]] = defaultdict(list)
        self._landed: defaultdict[str, list[dict]] = defaultdict(list)
        self._undone: defaultdict[str, list[tuple[int, Envelope]]] = defaultdict(list)
        """What restores destroyed of each task, with the number of the backup that each used."""
        self._kept: set[tuple[str, str]] = set()
        self._interrupted_keys: set[str] = set()
        self._numbers: set[int] = set()
        self._copy = ""

    def of_original(self, entries: Iterable[dict], tasks: int) -> Audit:
        self._read(entries)
        if self._numbers != set(range(tasks)):
            self.faults.append(f"only {len(self._numbers)} of {tasks} tasks were sent")
        return self._judge()

    def of_copy(self, entries: Iterable[dict], originals: Iterable[dict], backups: int) -> Audit:
        """A copy owes all that the original had acknowledged, and has none of its later work."""
        self._copy, later = self._places[0].name, []
        for entry in originals:
            if entry.get("backups", backups) < backups:
                self._read([entry])
            elif entry["event"] == "reported":
                later.append(entry)
        self._read(entries)
        self._judge()
        # Each hand may have been stopped for the copy between its last report and writing it down.
        first = {}
        for entry in later:
            if first.setdefault(entry["text"].split()[0], entry) is not entry:
                path = self._places[0] / f"done/{entry['id']}.md"
                if path.exists() and entry["text"] in _reports(parse_envelope(path.read_bytes())):
                    self.faults.append(f"{entry['id']}: the original's work is in the copy")
        return self

    def _read(self, entries: Iterable[dict]) -> None:
        for entry in entries:
            event = entry["event"]
            self.figures[entry.get("reason") or event] += 1
            if event == "undone":
                envelope = parse_envelope(entry["text"])
                if entry["name"].startswith("refused/"):
                    self._kept.add((envelope.fields["id"], envelope.body))
                else:
                    self._undone[envelope.fields["id"]].append((entry["backups"], envelope))
            elif "id" in entry:
                (self._landed if event == "landed" else self._told)[entry["id"]].append(entry)
            if event == "key interrupted":
                self._interrupted_keys.add(entry["name"])
            if event == "sent":
                self._numbers.add(entry["number"])
            if event == "warning" and not any(w in entry["text"] for w in _EXPECTED_WARNINGS):
                self.faults.append(f"a warning that no hardship explains: {entry['text']}")

    def _judge(self) -> Audit:
        for path in self._home.glob(".config/postbox/mailboxes/*/refused/*"):
            self._kept.add((path.name.partition(".")[0], path.read_text().strip()))
        for place in self._places:
            for path in place.glob("refused/*/*"):
                self._kept.add((path.parent.name, parse_envelope(path.read_bytes()).body))
        self._judge_refused_reports()
        seen: set[str] = set()
        for place in self._places:
            if self._copy and place.name != self._copy:
                seen.update(path.name[:ID_LENGTH] for path in place.glob("*/*.md"))
            else:
                self._judge_place(place, seen)
        for task_id in self._told.keys() - seen:
            if owed := [entry for entry in self._told[task_id] if not self._was_undone(entry)]:
                self.faults.append(f"{task_id}: lost, though {owed[-1]}")
        for task_id in self._landed.keys() - seen - self._undone.keys():
            self.faults.append(f"{task_id}: it has landed, and is not done")
        return self

    def _judge_refused_reports(self) -> None:
        for task_id, said in self._told.items():
            if any(e.get("is_report") and (task_id, e["text"]) not in self._kept for e in said):
                self.faults.append(f"{task_id}: the text of a refused report was dropped")

    def _judge_place(self, place: Path, seen: set[str]) -> None:
        is_original, keys = place == self._places[0] and not self._copy, Counter()
        left = unfinished(place, with_code=is_original)
        left += [path for path in place.glob("quarantine/*") if "outdated" not in path.name]
        if is_original:
            left += [p for p in place.glob(KEYED) if p.name not in self._interrupted_keys]
        self.faults += [f"{path} was left behind" for path in left]
        if not is_original:
            seen.update(path.name[:ID_LENGTH] for path in unfinished(place, with_code=True))
        for path in place.glob("done/*"):
            envelope = parse_envelope(path.read_bytes())
            faults = [*self._faults_of(envelope), *["it is in two mailboxes"] * (path.stem in seen)]
            self.faults += [f"{path.stem}: {fault}" for fault in faults]
            seen.add(path.stem)
            keys[envelope.fields.get("key")] += 1
            self._count(envelope)
            self.figures["done at an old place"] += place != self._places[0]
        self.faults += [f"{key} made {n} tasks" for key, n in keys.items() if key and n > 1]

    def _count(self, envelope: Envelope) -> None:
        events = {entry["event"] for entry in self._told[envelope.fields["id"]]}
        reasons = Counter(record.get("reason") for record in _history(envelope))
        self.figures["done"] += 1
        self.figures["sent, but killed before the answer"] += "sent" not in events
        if envelope.fields["target"] != CODE:
            self.figures["reported, but killed before the answer"] += "reported" not in events
        self.figures["rejected"] += reasons["rejected"]
        self.figures["lapsed"] += reasons["lease-expired"]
        self.figures["edited"] += reasons["edited"]

    def _faults_of(self, envelope: Envelope) -> Iterator[str]:
        task_id, history = envelope.fields["id"], _history(envelope)
        states = [record["to"] for record in history]
        if [record["from"] for record in history] != ["ready", *states[:-1]]:
            yield "its history is not one chain"
        if states.count("done") != 1:
            yield "finished twice"
        if len(edits_in(envelope.body)) != _edits(history):
            yield "its text and its history differ in their edits"
        for by in {str(record.get("by")) for record in history}:
            if by.startswith("copy") and by.partition("-")[0] != self._copy:
                yield "the work of a copy is in it"
        acknowledged = 0
        for entry in self._told[task_id]:
            if fault := _unkept(entry, envelope):
                yield from () if self._was_undone(entry) else (f"{fault}: {entry}",)
            else:
                acknowledged += entry["event"] == "reported"
        if envelope.fields["target"] != CODE:
            yield from _faults_of_reports(envelope, acknowledged)
        elif not self._copy:
            yield from self._faults_of_landing(envelope)

    def _faults_of_landing(self, envelope: Envelope) -> Iterator[str]:
        task_id, history = envelope.fields["id"], _history(envelope)
        commits = {entry["commit"]: entry["passed"] for entry in self._landed[task_id]}
        if history[-1].get("landed") not in commits:
            yield "it is done, and has not landed"
        # A restore can take away the record of a landing, though not the commit.
        undone = "".join(str(old.fields) for _, old in self._undone.get(task_id, ()))
        if any(c != history[-1].get("landed") and c not in undone for c in commits):
            yield "it has landed twice"
        self.figures["landed again after a restore"] += max(0, len(commits) - 1)
        if not all(commits.values()):
            yield "it has landed unchecked"
        if envelope.fields.get("review") and not self._was_accepted(envelope):
            yield "it has landed unreviewed"

    def _was_accepted(self, envelope: Envelope) -> bool:
        """A restore takes the verdict from the file, but not from the worker that is landing it.

        That worker can go on only if the backup has an earlier claim of its own.
        """
        history = _history(envelope)
        holders = {record["by"] for record in history if record["to"] == "claimed"}
        undone = (_history(old) for _, old in self._undone.get(envelope.fields["id"], ()))
        held = [old for old in undone if old and old[-1]["to"] == "claimed"]
        known = [history, *(old for old in held if old[-1]["by"] in holders)]
        return any(record.get("reason") == "accepted" for each in known for record in each)

    def _was_undone(self, entry: dict) -> bool:
        """Whether this came after a backup, and was in a file that restoring it destroyed."""
        return any(
            entry["backups"] >= backups and not _unkept(entry, envelope)
            for backups, envelope in self._undone.get(entry["id"], ())
        )


def wrong_answers(mailbox: Path) -> Iterator[str]:
    """The caches have been through the restores too, so postbox's answers are held to the files."""
    box, done = Mailbox(mailbox), {path.stem for path in mailbox.glob("done/*")}
    if (counted := box.status().counts["done"]) != len(done):
        yield f"status counts {counted} of {len(done)} finished tasks"
    if missed := done ^ {task.id for task in box.search("Task")}:
        yield f"search is wrong about {len(missed)} tasks, such as {min(missed)}"


def _unkept(entry: dict, envelope: Envelope) -> str:
    """How the task differs from what this process was told of it, or "" if it does not."""
    event, history, edits = entry["event"], _history(envelope), edits_in(envelope.body)
    if event == "sent" and not envelope.body.startswith(body_of(entry["number"])):
        return "its body is not the one sent"
    if event == "reported" and entry["text"] not in _reports(envelope):
        return "the acknowledged outcome is not the one stored"
    if event == "refused":
        if entry["text"] in (*_reports(envelope), *edits, *(r.get("note") for r in history)):
            return "a refused move was stored"
    if event == "moved":
        if history[entry["index"] :][:1] != [entry["record"]]:
            return "an acknowledged move is not in its history"
        if entry["edits"] != edits[: _edits(history[: entry["index"] + 1])]:
            return "a move gave neither the old text nor the new"
    return ""


def _faults_of_reports(envelope: Envelope, acknowledged: int) -> Iterator[str]:
    history = _history(envelope)
    reports = [pair for pair in zip(history, history[1:]) if "outcome_ref" in pair[1]]
    rejections = sum(record.get("reason") == "rejected" for record in history)
    if not acknowledged <= len(reports) == rejections + 1:
        yield "finished twice"
    if not all(held["by"] == r["by"] == r["outcome_ref"].split()[0] for held, r in reports):
        yield "it was not reported by its holder"
    if _reports(envelope)[-1:] != [envelope.fields["outcome_ref"]]:
        yield "its outcome is not its last report"


def _history(envelope: Envelope) -> list[dict]:
    return envelope.fields.get("status_history") or []


def _reports(envelope: Envelope) -> list[str]:
    return [record["outcome_ref"] for record in _history(envelope) if "outcome_ref" in record]


def _edits(history: list[dict]) -> int:
    return sum(record.get("reason") == "edited" for record in history)
