"""How a fold says why it emits something, and how it refuses an event."""

from typing import TypedDict

from waylog.schemas.fields import Value

RULES_VERSION = 4
"""Raise it with any change to what a fold computes. Stores are folded again, and live tasks pause."""
LAYOUT_VERSION = 1
"""Raise it with any change to how rows are stored. Stores are folded again, and live tasks go on."""


class EventRefused(Exception):
    """The event cannot be applied. It is raised before anything has changed, and becomes a reject."""


class UnknownName(EventRefused):
    """The event or query names an object, edit, place, task or goal that the scope does not have."""


class OutputFields(TypedDict):
    offset: int
    causes: tuple[int, ...]


class MutationFields(OutputFields):
    rule: str
    rules_version: int


class Cause(Value, frozen=True):
    """The ledger record that is being folded, and all of the records that its effects rest on."""

    offset: int
    causes: tuple[int, ...]

    def output(self) -> OutputFields:
        return {"offset": self.offset, "causes": self.causes}

    def mutation(self, rule: str) -> MutationFields:
        return {"offset": self.offset, "causes": self.causes, "rule": rule, "rules_version": RULES_VERSION}
