"""The alert rules of a scope, with their states."""

from itertools import islice

from msgspec.structs import asdict

from waylog.projections.views import Alert, AlertState, ScopeView
from waylog.schemas.alerts import AlertRule
from waylog.schemas.records import ObjectState


class AlertSummary(AlertRule, frozen=True):
    """An alert rule, with its state and the objects that it finds."""

    state: AlertState
    """`clear`, or `pending` while its condition has not held for long enough, or `raised`."""
    since: float | None
    """When the condition began to hold, in Unix seconds. None if it does not, or if no time is known yet."""
    objects: list[ObjectState]
    """The things of its kind that are in its place."""


def alert_summaries(view: ScopeView) -> list[AlertSummary]:
    """Return the scope's alerts, in order of name."""
    return [alert_summary(view, alert) for alert in view.alerts()]


def alert_summary(view: ScopeView, alert: Alert, start: int = 0, stop: int | None = None) -> AlertSummary:
    """Return an alert with its objects, or with those from `start` to before `stop`."""
    objects = [view.map.node(number).state for number in islice(alert.inside, start, stop)]
    return AlertSummary(**asdict(alert.rule), state=alert.state, since=alert.began, objects=objects)
