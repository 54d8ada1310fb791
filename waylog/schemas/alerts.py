"""Alerts: the command that sets a rule, the rule, and the records that say when it is raised and cleared."""

from typing import Literal

from waylog.schemas import fields
from waylog.schemas.events import Event
from waylog.schemas.records import Mutation, ObjectState, Output
from waylog.schemas.settings import Seconds

JSON_NAMES = {"place": "in", "seconds": "for"}
"""The names on the wire of the fields that Python's keywords keep from having them."""


class SetAlert(Event, frozen=True, tag="alert", rename=JSON_NAMES):
    """A command that sets or replaces the alert rule of a name, or with `forget` removes it."""

    name: fields.Name
    find: fields.LabelText | None = None
    place: fields.Name | None = None
    seconds: Seconds = 0.0
    absent: bool = False
    forget: bool = False

    def __post_init__(self) -> None:
        if self.forget == (self.find is not None):
            raise ValueError("an alert has either `find`, the kind of thing to watch for, or `forget`")


class AlertRule(fields.Value, frozen=True, rename=JSON_NAMES):
    """A standing query: a kind of thing is in a place, or is absent from it, for some time."""

    name: str
    find: str
    """The kind of thing. An object is of it if its `label` has these words, or synonyms of them."""
    place: str | None
    """The named place, or None for the whole map. In JSON it is `in`."""
    seconds: float
    """How long the condition must hold before the alert is raised. In JSON it is `for`."""
    absent: bool
    """Whether the condition is that no such thing is there."""


class AlertRuleChanged(Mutation, frozen=True, tag="alert_rule"):
    """A mutation that sets, replaces or forgets an alert rule."""

    before: AlertRule | None
    after: AlertRule | None


class AlertChanged(Output, frozen=True, tag="alert", rename=JSON_NAMES):
    """An output that says that an alert is raised, or is cleared. For one name, the two alternate."""

    id: str
    """Unique in its scope, so that a receiver can tell a record that it is sent again."""
    name: str
    state: Literal["raised", "cleared"]
    time: float
    """When that became known, by the robots' clocks."""
    since: float
    """When the condition began to hold."""
    objects: list[ObjectState]
    """The things that are in the place, or if there are none, those that left it last."""
    find: str
    place: str | None
    absent: bool
    live: bool
    """Whether live input raised the alert. No other record is sent to a webhook or to ROS."""
