"""The alert rules of a scope, with their states."""

from msgspec.structs import asdict

from waylog.projections.views import AlertState, ScopeView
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
    return [
        AlertSummary(
            **asdict(alert.rule),
            state=alert.state,
            since=alert.began,
            objects=[view.map.node(number).state for number in alert.inside],
        )
        for alert in view.alerts()
    ]
