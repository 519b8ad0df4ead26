"""Typed access to a request's query parameters or JSON body."""

from __future__ import annotations

from postbox.errors import UsageError

_RELOAD = "Reload the page."


class RequestData:
    def __init__(self, values: object) -> None:
        if not isinstance(values, dict):
            raise UsageError("the request is not a JSON object", _RELOAD)
        self._values = values

    def text(self, name: str) -> str:
        value = self._values.get(name, "")
        if not isinstance(value, str):
            raise UsageError(f"{name} is not text", _RELOAD)
        return value

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def texts(self, name: str) -> list[str]:
        values = self._values.get(name)
        if not (isinstance(values, list) and all(isinstance(value, str) for value in values)):
            raise UsageError(f"{name} is not a list of texts", _RELOAD)
        return values

    def flag(self, name: str) -> bool:
        return self._values.get(name) is True

    def number(self, name: str) -> int | None:
        value = str(self._values.get(name, ""))
        if value and not (value.isdecimal() and len(value) < 16):
            raise UsageError(f"{name} is not a whole number", _RELOAD)
        return int(value) if value else None
