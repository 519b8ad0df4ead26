"""The items that were found in a source, and helpers that the readers of each format share."""

from __future__ import annotations

import json
import os
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from postbox.errors import PostboxError
from postbox.model.imported import ACKNOWLEDGED, SENT, ImportedItem
from postbox.model.message import ALL, POSTBOX
from postbox.model.text import one_line
from postbox.model.times import DAY, read_time
from postbox.talk.who import MAX_BYTES

MAX_FILE_BYTES = 32 << 20
_OPEN_MS = 7 * DAY


@dataclass
class ImportedAgent:
    harness: str = ""
    description: str = ""
    topics: list[str] = field(default_factory=list)


class ImportSet:
    """Paths are relative to `root`, which is only ever read."""

    def __init__(self, root: str, now_ms: int) -> None:
        self.root, self._now_ms = root, now_ms
        self._listed: dict[str, list[str]] = {}
        self.items: dict[str, ImportedItem] = {}
        self.members: dict[str, ImportedAgent] = {}
        self.skipped: list[tuple[str, str]] = []
        """Tasks and messages that are not imported, each with the reason."""
        self.remarks: list[tuple[str, str]] = []
        """Other things that are not imported, and changes that the import made."""

    def add(self, item: ImportedItem) -> None:
        if (first := self.items.setdefault(item.name, item)) is not item:
            self.skipped.append((item.where, f"it has the same id as {first.where}"))

    @contextmanager
    def reading(self, where: str) -> Iterator[None]:
        """Record an error in the block as one skipped item, so that the import continues."""
        try:
            yield
        except OSError as error:
            self.skipped.append((where, f"it cannot be read ({error.strerror})"))
        except UnicodeDecodeError:
            self.skipped.append((where, "it is not UTF-8; save it as UTF-8"))
        except json.JSONDecodeError as error:
            self.skipped.append((where, f"it is not JSON (line {error.lineno}: {error.msg})"))
        except KeyError as error:
            self.skipped.append((where, f"it has no {error.args[0]}"))
        except PostboxError as error:
            self.skipped.append((where, error.cause))
        except ValueError as error:
            self.skipped.append((where, str(error)))
        except (TypeError, AttributeError, RecursionError):
            self.skipped.append((where, "its fields do not have the types that its tool writes"))

    def has(self, path: str) -> bool:
        return os.path.exists(os.path.join(self.root, path))

    def paths(self, folder: str = "") -> list[str]:
        """What a folder holds, without hidden files."""
        if folder not in self._listed and os.path.isdir(whole := os.path.join(self.root, folder)):
            self._listed[folder] = []
            with self.reading(folder or "."):
                self._listed[folder] = sorted(os.listdir(whole))
        return [os.path.join(folder, n) for n in self._listed.get(folder, ()) if n[0] != "."]

    def data(self, path: str) -> bytes:
        whole = os.path.join(self.root, path)
        if not os.path.isfile(whole):
            raise ValueError("it is not a file")
        if os.path.getsize(whole) > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {MAX_FILE_BYTES >> 20} MiB")
        with open(whole, "rb") as file:
            return file.read()

    def text(self, path: str) -> str:
        return self.data(path).decode("utf-8-sig")

    def json(self, path: str) -> Any:
        return json.loads(self.text(path))

    def time(self, typed: object, path: str) -> int:
        """Parse a time. If it is missing or ambiguous, use the file's modification time."""
        if (moment_ms := read_time(typed)) is not None:
            return moment_ms
        if typed:
            said = f'"{one_line(str(typed), 40)}" is not a date with the year first'
            self.remarks.append((path, f"{said}, so the file's time is used"))
        return max(0, int(os.path.getmtime(os.path.join(self.root, path)) * 1000))

    def skip_all_but(self, read: Collection[str], why: str) -> None:
        self.remarks += [(path, why) for path in self.paths() if path not in read]

    def guess_receipt(self, created_ms: int, receipt: str = SENT) -> str:
        """Guess a receipt that the tool did not record: an old message counts as acknowledged."""
        return receipt if self._now_ms - created_ms < _OPEN_MS else ACKNOWLEDGED


def address(name: str) -> str:
    """Return the closest name that is valid for a postbox agent."""
    plain = re.sub(r"[,*?@#]|^(session|product):", "-", one_line(name), flags=re.IGNORECASE)
    plain = plain.replace("/", ".")
    if len(raw := plain.encode()) > MAX_BYTES:
        plain = f"{raw[: MAX_BYTES - 9].decode(errors='ignore')}-{zlib.crc32(raw):08x}"
    return f"{plain}-agent" if plain.lower().strip(".") in ("", ALL, POSTBOX) and name else plain


def text_of(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, indent=2)


def without(fields: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {k: value for k, value in fields.items() if k not in keys and value not in (None, "")}
