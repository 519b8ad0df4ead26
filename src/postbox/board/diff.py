"""A task's change, by file and line, for a review."""

from __future__ import annotations

import time

from unidiff.patch import Hunk, PatchSet

from postbox.board.boss import Boss, Data
from postbox.board.highlighting import Piece, coloured, visible
from postbox.board.request_data import RequestData
from postbox.errors import TaskChanged
from postbox.model.change import FINISHED, WORKING, change_of
from postbox.model.location import CLAIMED, READY
from postbox.model.names import short_id
from postbox.model.task import Task
from postbox.repository import diffs
from postbox.repository.diffs import ChangedFile, Span
from postbox.verbs import diffing

# A file is folded past either of these, and so are all that follow once the page has its fill.
_FOLDED_LINES, _FOLDED_BYTES = 5000, 1 << 20
_UNFOLDED_LINES, _UNFOLDED_FILES, _UNFOLDED_BYTES = 10_000, 300, 16 << 20
# Past these, a file is not shown even on request.
_MAX_LINES, _MAX_BYTES = 50_000, 16 << 20
_MAX_FILES, _MAX_LINE_LENGTH = 3000, 10_000
# Colouring takes most of the time. So the first answer colours only the top, and the page then
# asks for the rest. These are seconds of CPU, so that a busy machine shows the same colours.
_FIRST_COLOURING_S, _FULL_COLOURING_S = 0.2, 4
_STATUSES = {"A": "new", "D": "deleted", diffs.RENAMED: "renamed"}
_MODES = {"100644": "file", "100755": "executable", "120000": "link", "160000": "submodule"}


def shown_commit(task: Task) -> str:
    """The commit that a verdict on this task is about. Empty until its latest work has one."""
    stage = change_of(task).stage
    is_outdated = stage == WORKING or (stage == FINISHED and task.state in (READY, CLAIMED))
    return "" if is_outdated else diffing.reported_commit(task)


def look(boss: Boss, given: RequestData) -> Data:
    """Call this without the boss's lock, since a large change takes a while.

    With `file`, it gives that one unfolded, if the change is still the one `of` the first answer.
    """
    found = boss.run(_find, given)
    if not (span := found["span"]):
        return {"files": [], "more": 0, "of": "", "notes": []}
    every, index = diffs.changed_files(span), given.number("file")
    files = every[:_MAX_FILES] if index is None else every[index : index + 1]
    sizes = diffs.object_sizes(span, files)
    size_of = {file: max(sizes.get(name, 0) for name in file.objects) for file in files}
    showable = [f for f in files if 0 < _lines(f) <= _MAX_LINES and size_of[f] <= _MAX_BYTES]
    hunks = diffs.hunks(span, _unfolded(showable, size_of) if index is None else showable)
    is_first = index is None and not given.text("colours")
    deadline = time.thread_time() + (_FIRST_COLOURING_S if is_first else _FULL_COLOURING_S)
    foldable = set(showable)

    def described(file: ChangedFile) -> Data:
        data = {**_heading(file), "bytes": size_of[file]}
        if file in hunks:
            return {**data, **_body(file, hunks[file], deadline)}
        return {**data, "folded": file in foldable}

    described_files = [described(file) for file in files]
    return {
        "of": span.new,
        "files": described_files,
        "lacksColours": time.thread_time() > deadline,
        "more": len(every) - len(files),
        "notes": found["notes"],
    }


def _find(boss: Boss, given: RequestData) -> Data:
    task = boss.desk.show(given.text("id"))
    span = diffing.span_of(boss.desk, task)
    if given.text("of") and given.text("of") != (span and span.new):
        raise TaskChanged(f"the change of {short_id(task.id)} is no longer the one that is shown")
    return {"span": span, "notes": _notes(task, span) if span else []}


def _notes(task: Task, span: Span) -> list[str]:
    older = "its session reported this commit, but may have made it before it began the task"
    notes = (span.may_be_older and older, span.commit and diffing.left_out(task))
    return [note for note in notes if note]


def _lines(file: ChangedFile) -> int:
    return file.added + file.removed


def _unfolded(files: list[ChangedFile], size_of: dict[ChangedFile, int]) -> list[ChangedFile]:
    chosen, lines, size = [], 0, 0
    for file in files:
        if _lines(file) <= _FOLDED_LINES and size_of[file] <= _FOLDED_BYTES:
            lines, size = lines + _lines(file), size + size_of[file]
            if lines > _UNFOLDED_LINES or size > _UNFOLDED_BYTES:
                break
            chosen.append(file)
    return chosen[:_UNFOLDED_FILES]


def _heading(file: ChangedFile) -> Data:
    old_path, path = map(visible, file.paths)
    old_mode, mode = (_MODES.get(mode, "") for mode in file.modes)
    if old_mode and mode and old_mode != mode:
        kind = f"{old_mode} → {mode}"
    else:
        kind = "" if "file" in (old_mode, mode) else mode or old_mode
    marks = (_STATUSES.get(file.status), kind, file.is_binary and "binary")
    return {
        "path": path,
        "oldPath": old_path,
        "marks": [mark for mark in marks if mark],
        "added": file.added,
        "removed": file.removed,
    }


def _body(file: ChangedFile, patch: bytes, deadline: float) -> Data:
    text = patch.decode(errors="surrogateescape")
    # Only LF ends a line for git, and the parser needs no true names.
    lines = ["--- a\n", "+++ b\n", *(f"{line}\n" for line in text.rstrip("\n").split("\n"))]
    hunks = [hunk for parsed in PatchSet(lines) for hunk in parsed]
    # A line that starts with a backslash says that the one before it has no line break.
    pairs = zip(lines[2:], [*lines[3:], " "])
    endings = {line[-2] for line, after in pairs if line[0] in "+- " and after[0] != "\\"}
    # Where the line ends are mixed, each CR is shown, since it may be all that has changed.
    ending = "\r\n" if endings == {"\r"} else "\n"
    marks = (ending == "\r\n" and "CRLF", text != patch.decode(errors="replace") and "not UTF-8")
    return {
        "encodingMarks": [mark for mark in marks if mark],
        "rows": [row for hunk in hunks for row in _rows(file, hunk, ending, deadline)],
    }


def _rows(file: ChangedFile, hunk: Hunk, ending: str, deadline: float) -> list[list[object]]:
    """Each row has its sign, its old and new line numbers, and its pieces of text."""

    def side(signs: str, path: str) -> list[list[Piece]]:
        values = (line.value for line in hunk if line.line_type in signs)
        texts = [value.removesuffix(ending).removesuffix("\n") for value in values]
        cut = coloured(path, [text[:_MAX_LINE_LENGTH] for text in texts], deadline)
        for text, pieces in zip(texts, cut):
            if (rest := len(text) - _MAX_LINE_LENGTH) > 0:
                pieces.append(("unseen", f"… and {rest:,} more characters"))
        return cut

    # Each side is lexed by itself, since a mix of the two is not a program.
    new = iter(side("+ ", file.paths[1]))
    old = iter(side("- ", file.paths[0]) if hunk.removed else ())
    rows: list[list[object]] = []
    if max(hunk.source_start, hunk.target_start) > 1:
        rows.append(["@", None, None, [("", visible(hunk.section_header[:200]))]])
    for line in hunk:
        if line.line_type == "\\":
            rows.append(["\\", None, None, [("", "No line break at the end of the file")]])
        elif line.line_type in ("+", "-", " "):
            removed = None if line.is_added else next(old, None)
            pieces = removed if line.is_removed else next(new)
            rows.append([line.line_type, line.source_line_no, line.target_line_no, pieces])
    return rows
