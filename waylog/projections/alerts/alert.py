"""One alert: its rule, the objects that the rule finds, and how long its condition has held."""

from typing import Literal

import msgspec

from waylog.projections.clocks import NEVER
from waylog.schemas.alerts import AlertRule

AlertState = Literal["clear", "pending", "raised"]
ObjectCauses = dict[int, tuple[int, ...]]
"""Objects by number, each with the ledger offsets of what showed that it had come, or had gone."""


class Alert(msgspec.Struct, array_like=True):
    """The stored state of one rule. It is `pending` while its condition holds, until it is `raised`."""

    rule: AlertRule
    offset: int
    """The ledger offset of the command that set the rule."""
    state: AlertState = "clear"
    since: float = 0.0
    """The timestamp of the evidence with which the condition began to hold."""
    due: float = 0.0
    """The time on the alerts' clock at which it is raised. Late evidence has the rule's full time too."""
    inside: ObjectCauses = {}
    """The things of its kind that are in its place."""
    left: ObjectCauses = {}
    """Those that left the place last."""
    robot: str = ""
    """The robot by whose clock `since` is."""
    lead: float = 0.0
    """The seconds by which that was ahead of the alerts' clock."""
    is_held: bool = False
    """Whether its time has come, but it stays pending until one of its things is seen again."""
    is_live: bool = False
    """Whether live input has raised it, so that receivers know of it."""

    @property
    def key(self) -> str:
        """Its name, whose letter case does not matter."""
        return self.rule.name.casefold()

    @property
    def turn(self) -> tuple[float, str]:
        """Its place among the pending alerts: the soonest that it can be raised, and then its key."""
        return min(self.since - self.lead + self.rule.seconds, self.due), self.key

    @property
    def is_timed(self) -> bool:
        """Whether it waits only for its time."""
        return self.state == "pending" and not self.is_held

    @property
    def began(self) -> float | None:
        """The same as `since`, or None if the condition does not hold or the scope has no clock yet."""
        return None if self.state == "clear" or self.since == NEVER else self.since
