"""The versions of the rules and the layout, the cause of an output, and the errors that refuse an event."""

from typing import TypedDict

from waylog.schemas.fields import Value

RULES_VERSION = 9
"""Raise it with any change to what a fold computes. Stores are folded again, and live tasks pause."""
LAYOUT_VERSION = 5
"""Raise it with any change to how rows are stored. Stores are folded again, and live tasks go on."""


class EventRefused(Exception):
    """An event that a fold cannot apply. It is raised before anything has changed, and becomes a reject."""


class UnknownName(EventRefused):
    """A refusal for naming an object, edit, place, task or goal that the scope does not have."""


class OutputFields(TypedDict):
    """The keyword arguments that every output record takes: its ledger offset and its causes."""

    offset: int
    causes: tuple[int, ...]


class MutationFields(OutputFields):
    """The keyword arguments that every mutation takes: also the rule that made it, and the rules' version."""

    rule: str
    rules_version: int


class Cause(Value, frozen=True):
    """The offset of the ledger record that is being folded, and those of all that its effects rest on."""

    offset: int
    causes: tuple[int, ...]

    def output(self) -> OutputFields:
        """Return the keyword arguments that give an output record this cause."""
        return {"offset": self.offset, "causes": self.causes}

    def mutation(self, rule: str) -> MutationFields:
        """Return the keyword arguments that give a mutation this cause and the rule that made it."""
        return {"offset": self.offset, "causes": self.causes, "rule": rule, "rules_version": RULES_VERSION}
