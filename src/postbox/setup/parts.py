"""The things that `setup` puts into files. Each kind can be found, added and removed."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from postbox.errors import ConfigError
from postbox.setup import hook_entries
from postbox.setup.edits import JsonFile
from postbox.setup.toml_text import TomlText


@dataclass
class Part:
    """The ledger stores a part's class name and fields, so later releases must keep both.

    The methods take the file's text, which is empty for a missing file, and raise ConfigError.
    """

    label: str
    path: str
    value: Any
    keys: list[str] = field(default_factory=list)
    comments: bool = False
    """Whether the file is JSON in which the client allows comments."""

    def is_in(self, text: str) -> bool:
        raise NotImplementedError

    def added_to(self, text: str) -> str:
        raise NotImplementedError

    def taken_from(self, text: str, original: str) -> str:
        """Remove this part, and any container left empty that `original` did not have."""
        raise NotImplementedError

    def is_blank(self, text: str) -> bool:
        return not text.strip()


class WholeFile(Part):
    """A file of its own. If the user has written or changed it, it is left alone."""

    def is_in(self, text: str) -> bool:
        return bool(text)

    def added_to(self, text: str) -> str:
        return str(self.value)

    def taken_from(self, text: str, original: str) -> str:
        return "" if text == self.value else text


class Block(Part):
    """Lines between the two marker lines in `keys`."""

    def is_in(self, text: str) -> bool:
        return bool(self._find(text))

    def added_to(self, text: str) -> str:
        newline = "\r\n" if "\r\n" in text else "\n"
        gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
        return text + f"{gap}{self.keys[0]}\n{self.value}\n{self.keys[1]}\n".replace("\n", newline)

    def taken_from(self, text: str, original: str) -> str:
        if not (found := self._find(text)):
            return text
        head, tail = text[: found.start()], text[found.end() :]
        return re.sub(r"(?<=\n)\r?\n\Z", "", head) + tail

    def _find(self, text: str) -> re.Match[str] | None:
        begin, end = (rf"(?<![^\n\ufeff]){re.escape(key)}[ \t\r]*(?:\n|\Z)" for key in self.keys)
        if not (first := re.search(begin, text)):
            return None
        # Stop at the next begin marker, or a block with no end would swallow the user's text.
        if found := re.compile(rf"{begin}(?:(?!{begin}).)*?{end}", re.S).match(text, first.start()):
            return found
        cause = f"{self.path}: postbox's block has lost its last line"
        raise ConfigError(cause, f"Put it back: {self.keys[1]}")


class TomlTable(Part):
    def is_in(self, text: str) -> bool:
        return TomlText(self.path, text).has(tuple(self.keys))

    def added_to(self, text: str) -> str:
        return TomlText(self.path, text).with_table(tuple(self.keys), self.value)

    def taken_from(self, text: str, original: str) -> str:
        return TomlText(self.path, text).without(tuple(self.keys))


class TomlItem(Part):
    def is_in(self, text: str) -> bool:
        return self.value in TomlText(self.path, text).items(tuple(self.keys))

    def added_to(self, text: str) -> str:
        return TomlText(self.path, text).with_item(tuple(self.keys), self.value)

    def taken_from(self, text: str, original: str) -> str:
        keys, earlier = tuple(self.keys), TomlText(self.path, original)
        text = TomlText(self.path, text).without_item(keys, self.value)
        if not ((now := TomlText(self.path, text)).items(keys) or earlier.has(keys)):
            text = now.without(keys)
        return _without_empty_table(self, text, original)


class TomlMember(Part):
    """One setting. If the user has given it a value of their own, it is left alone."""

    def is_in(self, text: str) -> bool:
        return TomlText(self.path, text).has(tuple(self.keys))

    def added_to(self, text: str) -> str:
        return TomlText(self.path, text).with_value(tuple(self.keys), self.value)

    def taken_from(self, text: str, original: str) -> str:
        if (now := TomlText(self.path, text)).get(*self.keys) != self.value:
            return text
        return _without_empty_table(self, now.without(tuple(self.keys)), original)


def _without_empty_table(part: Part, text: str, original: str) -> str:
    table, now = tuple(part.keys[:-1]), TomlText(part.path, text)
    is_ours = now.is_empty(table) and not TomlText(part.path, original).has(table)
    return now.without(table) if is_ours else text


class _InJson(Part):
    def added_to(self, text: str) -> str:
        self._add(file := self._file(text))
        return file.text()

    def taken_from(self, text: str, original: str) -> str:
        if not self.is_in(text):
            return text
        self._take(file := self._file(text))
        file.prune(self.keys, self._file(original))
        return file.text()

    def is_blank(self, text: str) -> bool:
        return text.strip() in ("", "{}")

    def _file(self, text: str) -> JsonFile:
        return JsonFile(self.path, text, comments=self.comments)

    def _add(self, file: JsonFile) -> None:
        raise NotImplementedError

    def _take(self, file: JsonFile) -> None:
        raise NotImplementedError


class JsonMember(_InJson):
    def is_in(self, text: str) -> bool:
        return self.keys[-1] in self._file(text).container(self.keys[:-1], dict)

    def _add(self, file: JsonFile) -> None:
        file.container(self.keys[:-1], dict)[self.keys[-1]] = self.value

    def _take(self, file: JsonFile) -> None:
        del file.get(*self.keys[:-1])[self.keys[-1]]


class JsonItem(_InJson):
    def is_in(self, text: str) -> bool:
        return self.value in self._file(text).container(self.keys, list)

    def _add(self, file: JsonFile) -> None:
        file.container(self.keys, list).append(self.value)

    def _take(self, file: JsonFile) -> None:
        file.get(*self.keys).remove(self.value)


class Hook(_InJson):
    """A group with one hook. Only its command identifies it, as the user may edit the timeout."""

    @property
    def command(self) -> str:
        return str(self.value["hooks"][0]["command"])

    def is_in(self, text: str) -> bool:
        return any(hook["command"] == self.command for hook in self.equivalents(text))

    def equivalents(self, text: str) -> list[dict[str, Any]]:
        return self._equivalents(self._file(text))

    def _equivalents(self, file: JsonFile) -> list[dict[str, Any]]:
        return hook_entries.with_job(file.container(self.keys, list), self.command)

    def _add(self, file: JsonFile) -> None:
        if equivalents := self._equivalents(file):
            equivalents[0]["command"] = self.command
        else:
            file.get(*self.keys).append(self.value)

    def _take(self, file: JsonFile) -> None:
        hook_entries.remove(file.get(*self.keys), lambda command: command == self.command)


_CLASSES = (WholeFile, Block, TomlTable, TomlItem, TomlMember, JsonMember, JsonItem, Hook)
KINDS = {kind.__name__: kind for kind in _CLASSES}
