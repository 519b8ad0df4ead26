"""Read one table of a roster key by key, so that each error names its table and key."""

from __future__ import annotations

from typing import Any, NoReturn
from urllib.parse import urlsplit

from postbox.errors import ConfigError, UsageError
from postbox.model.names import nearest
from postbox.model.text import listed, one_line
from postbox.model.times import duration_ms


def suggestion(word: str, known: list[str], otherwise: str) -> str:
    meant = nearest(word.lower(), known)
    return f"Did you mean {meant}?" if meant else otherwise


class Table:
    """A missing key is looked up in `defaults`."""

    def __init__(
        self, path: str, title: str, values: dict[str, Any], defaults: Table | None = None
    ) -> None:
        self._path, self._title, self._defaults = path, title, defaults
        self._values = {key.lower(): value for key, value in values.items()}
        self._asked: list[str] = []
        if len(self._values) < len(values):
            self.refuse("", "has a key twice, in different letter case", "Keep one.")

    def refuse(self, key: str, problem: str, fix: str) -> NoReturn:
        if self._defaults and key not in self._values and key in self._defaults._values:
            self._defaults.refuse(key, problem, fix)
        location = ".".join(filter(None, (self._title, key))) or "it"
        raise ConfigError(f"{self._path}: {one_line(location)} {problem}", fix)

    def finish(self) -> None:
        """Raise ConfigError if the table has a key that was never read, and so is unknown."""
        for key in self._values.keys() - self._asked:
            fix = suggestion(key, self._asked, f"Use {listed(self._asked, 'or')}.")
            if key in ("api_key", "key", "token"):
                fix = "Keep it in the environment, and name the variable with key_env."
            self.refuse(key, "is not a setting", fix)

    def text(self, key: str, default: str = "") -> str:
        return str(self._get(key, default, str, "text in quotes")).strip()

    def text_or_number(self, key: str) -> str | None:
        """The value as it would be typed after a flag, or None if unset."""
        value = self._find(key)
        if value is not None and type(value) not in (str, int, float):
            self.refuse(key, "has the wrong kind of value", "Write a number, or text in quotes.")
        return None if value is None else str(value).strip()

    def spelling(self, flag: str) -> str:
        """The key for a flag. It has underscores, unless the table spells it with dashes."""
        key = flag.replace("-", "_")
        if key != flag and {key, flag} <= self._values.keys():
            self.refuse(flag, f"is also there as {key}", "Keep one.")
        return flag if flag in self._values else key

    def switch(self, key: str, default: bool) -> bool:
        return bool(self._get(key, default, bool, "true or false"))

    def number(self, key: str, default: int, minimum: int = 1, maximum: int = 10**9) -> int:
        wanted = f"a whole number from {minimum} to {maximum}"
        value: int = self._get(key, default, int, wanted)
        if not minimum <= value <= maximum:
            self.refuse(key, f"cannot be {value}", f"Write {wanted}.")
        return value

    def duration_ms(self, key: str, default: str) -> int:
        wanted = 'a duration such as "90s" or "15m"'
        typed = self._get(key, default, str, wanted)
        try:
            length_ms = duration_ms(typed)
        except UsageError:
            length_ms = 0
        if not length_ms:
            self.refuse(key, f'cannot be "{one_line(typed, 40)}"', f"Write {wanted}.")
        return length_ms

    def url(self, key: str, default: str = "") -> str:
        url = self.text(key, default)
        try:
            parts = urlsplit(url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if url and not (is_valid or url.startswith("${")):
            self.refuse(key, "is not a URL", "Begin it with https:// or http://.")
        return url

    def words(self, key: str) -> list[str] | None:
        """Return a list of strings, or None if unset. A single string counts as a list."""
        value = self._find(key)
        words = [value] if isinstance(value, str) else value
        is_valid = isinstance(words, list) and all(isinstance(word, str) for word in words)
        if words is not None and not is_valid:
            self.refuse(key, "is not a list of strings", 'Write it as ["one", "two"].')
        return words

    def texts(self, key: str) -> dict[str, str]:
        value = self._get(key, {}, dict, '{ NAME = "text" }')
        if not all(isinstance(text, str) for text in value.values()):
            self.refuse(key, "holds something that is not text", "Put each value in quotes.")
        return dict(value)

    def table(self, key: str) -> Table:
        return Table(self._path, key, self._get(key, {}, dict, f"a table, [{key}]"))

    def tables(self, key: str, defaults: Table | None = None) -> dict[str, Table]:
        found = {}
        for name, values in self._get(key, {}, dict, f"tables, each [{key}.NAME]").items():
            if not isinstance(values, dict):
                self.refuse(f"{key}.{name}", "is not a table", f"Put it under [{key}.NAME].")
            if name.lower() in found:
                self.refuse(f"{key}.{name}", "is there twice", "Names ignore letter case.")
            found[name.lower()] = Table(self._path, f"{key}.{name}", values, defaults)
        return found

    def _find(self, key: str) -> Any:
        self._asked += [] if key in self._asked else [key]
        inherited = self._defaults._find(key) if self._defaults else None
        return self._values.get(key, inherited)

    def _get(self, key: str, default: Any, kind: type, wanted: str) -> Any:
        value = self._find(key)
        if value is not None and type(value) is not kind:
            self.refuse(key, "has the wrong kind of value", f"Write {wanted}.")
        return default if value is None else value
