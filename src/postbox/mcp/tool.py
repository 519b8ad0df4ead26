"""A tool exposes a verb with some of its arguments. A caller cannot set the others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from postbox.errors import UsageError
from postbox.mcp import field_values
from postbox.mcp.field_values import ARRAY, BOOLEAN, INTEGER, NAME, NAMES, TEXT
from postbox.model.names import nearest
from postbox.model.text import listed, one_line
from postbox.verbs.spec import Operand, Option, Verb
from postbox.verbs.table import VERBS

# The strictest clients time a call out after 60 seconds.
MAX_WAIT_S = 50
# The fields that hold free text, in which what looks like a list is just text.
_TEXTS = ("text", "subject", "description", "status", "key")


@dataclass(frozen=True)
class ToolField:
    """`into` names the verb's argument, if that is not `name`. The type is the argument's."""

    name: str
    help: str
    into: str = ""
    required: bool = False
    choices: tuple[str, ...] = ()
    number: bool = False
    with_commas: bool = False


def waiting(help: str) -> ToolField:
    return ToolField("wait_seconds", f"{help} At most {MAX_WAIT_S}.", "timeout", number=True)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    fields: tuple[ToolField, ...] = ()
    read_only: bool = False
    destructive: bool = False
    writes_outside: bool = False
    """Whether a link may carry its text out of the mailbox, such as by email."""
    adjust: Callable[[dict[str, Any]], dict[str, Any]] = field(default=lambda values: {})
    """Returns the verb's arguments that are derived from the others."""

    @property
    def verb(self) -> Verb:
        return VERBS[self.name]

    def schema(self) -> dict[str, Any]:
        """Only plain types: a strict client drops a tool whose schema has a union."""
        properties = {}
        for each in self.fields:
            kind = self._kind(each)
            json_type = kind if kind in (ARRAY, BOOLEAN, INTEGER) else "string"
            described: dict[str, Any] = {"type": json_type, "description": each.help}
            if kind == ARRAY:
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
            if (value := self._checked(each, arguments.get(each.name))) is not None:
                values[each.into or each.name] = value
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
            return INTEGER
        into = each.into or each.name
        if self.verb.defaults().get(into) is False:
            return BOOLEAN
        rows: list[Operand | Option] = [*self.verb.operands, *self.verb.options]
        if any(row.many for row in rows if row.into == into):
            return ARRAY
        return TEXT if each.name in _TEXTS else NAMES if each.with_commas else NAME

    def _checked(self, each: ToolField, value: Any) -> Any:
        kind = self._kind(each)
        try:
            return None if value in (None, "", []) else field_values.checked(kind, value)
        except ValueError:
            cause = f"{each.name} must be {field_values.WORDING[kind]}"
            raise UsageError(cause, each.help) from None
