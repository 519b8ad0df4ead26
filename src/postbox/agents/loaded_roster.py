"""Load a roster with its tools and models, so that errors show before any task is claimed."""

from __future__ import annotations

from postbox.agents.models import model_for
from postbox.agents.roster import needs
from postbox.agents.roster.schema import AgentSpec, Roster
from postbox.agents.tools.toolset import Toolset
from postbox.errors import ConfigError
from postbox.model.text import one_line


class LoadedRoster:
    """`members` are those of the roster's agents that this process runs."""

    def __init__(self, roster: Roster, members: dict[str, AgentSpec]) -> None:
        self.roster, self.members = roster, members
        for missing in needs.unmet(self.roster, self.members.values()):
            raise missing
        self.toolset = Toolset(self.roster, self.members.values())
        for member in self.members.values():
            try:
                model_for(member)
            except Exception as error:  # Each SDK raises its own exception types.
                why = one_line(needs.redact(str(error), self.roster, member))
                cause = f"{roster.path}: the models of {member.name} cannot be used ({why})"
                raise ConfigError(cause, "Check their names and their base_url.") from None
