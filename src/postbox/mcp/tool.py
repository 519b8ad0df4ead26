"""A tool exposes a verb with some of its arguments. A caller cannot set the others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from postbox.errors import UsageError
from postbox.model.names import nearest
from postbox.model.text import listed, one_line
from postbox.verbs.spec import Operand, Option, Verb
from postbox.verbs.table import VERBS

# The strictest clients time a call out after 60 seconds.
MAX_WAIT_S = 50
_MAX_ITEMS = 1000
_KINDS = {
    "string": (str, "a string"),
    "boolean": (bool, "true or false"),
    "integer": (int, "a whole number, 0 or more"),
    "array": (list, f"a list of at most {_MAX_ITEMS} strings"),
}


@dataclass(frozen=True)
class ToolField:
    """`into` names the verb's argument, if that is not `name`. The type is the argument's."""

    name: str
    help: str
    into: str = ""
    required: bool = False
    choices: tuple[str, ...] = ()
    number: bool = False


def waiting(help: str) -> ToolField:
    return ToolField("wait_seconds", f"{help} At most {MAX_WAIT_S}.", "timeout", number=True)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    fields: tuple[ToolField, ...] = ()
    read_only: bool = False
    destructive: bool = False
    adjust: Callable[[dict[str, Any]], dict[str, Any]] = field(default=lambda values: {})
    """Returns the verb's arguments that are derived from the others."""

    @property
    def verb(self) -> Verb:
        return VERBS[self.name]

    def schema(self) -> dict[str, Any]:
        """Only plain types: a strict client drops a tool whose schema has a union."""
        properties = {}
        for each in self.fields:
            described: dict[str, Any] = {"type": self._kind(each), "description": each.help}
            if described["type"] == "array":
                described["items"] = {"type": "string"}
            if each.choices:
                described["enum"] = list(each.choices)
            properties[each.name] = described
        required = [each.name for each in self.fields if each.required]
        return {"type": "object", "properties": properties, "required": required}

    def values(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Returns the verb's arguments. Models write null, "" or [] for a field that they omit."""
        names = [each.name for each in self.fields]
        for name in arguments:
            if name not in names:
                meant = nearest(name.lower(), names, 2)
                fix = f"Did you mean {meant}?" if meant else f"It takes {listed(names) or 'none'}."
                raise UsageError(f'{self.name} has no field "{one_line(name, 40)}"', fix)
        values = self.verb.defaults()
        for each in self.fields:
            if (value := arguments.get(each.name)) not in (None, "", []):
                values[each.into or each.name] = self._checked(each, value)
            elif each.required:
                raise UsageError(f"{self.name} needs {each.name}", each.help)
        values.update(self.adjust(values))
        if (seconds := values.get("timeout")) is not None:
            values["timeout"] = f"{min(seconds, MAX_WAIT_S)}s"
        return values

    def field_for(self, argument: str) -> str | None:
        """The field that sets one of the verb's arguments. `wait` maps to the timeout field."""
        into = "timeout" if argument == "wait" else argument.replace("-", "_")
        return next((each.name for each in self.fields if into == (each.into or each.name)), None)

    def _kind(self, each: ToolField) -> str:
        if each.number:
            return "integer"
        into = each.into or each.name
        if self.verb.defaults().get(into) is False:
            return "boolean"
        rows: list[Operand | Option] = [*self.verb.operands, *self.verb.options]
        return "array" if any(row.many for row in rows if row.into == into) else "string"

    def _checked(self, each: ToolField, value: Any) -> Any:
        wanted, wording = _KINDS[self._kind(each)]
        if wanted is list and isinstance(value, str):
            value = [value]
        if wanted is int and isinstance(value, float) and value.is_integer():
            value = int(value)
        fits = type(value) is wanted
        if fits and wanted is list:
            fits = len(value) <= _MAX_ITEMS and all(isinstance(item, str) for item in value)
        if not fits or (wanted is int and value < 0):
            raise UsageError(f"{each.name} must be {wording}", each.help)
        return value
