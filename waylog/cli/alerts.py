"""The commands that set and list alert rules."""

from collections.abc import Sequence

from waylog.cli.display import format_table
from waylog.cli.operations import add_operation
from waylog.queries.alerts import AlertSummary
from waylog.schemas.times import format_duration, to_iso

IDS_SHOWN = 3


def format_alerts(alerts: Sequence[AlertSummary]) -> str:
    """Format each alert's name, state and rule, with since when it has held and the objects that it finds."""
    rows = [(alert.name, alert.state, _format_rule(alert), _format_evidence(alert)) for alert in alerts]
    return format_table(rows) or "No alerts. `waylog alert` sets one."


def _format_rule(alert: AlertSummary) -> str:
    where = f"in {alert.place}" if alert.place else "anywhere"
    how_long = f" for {format_duration(alert.seconds)}" if alert.seconds else ""
    return f"{'no ' if alert.absent else ''}{alert.find} {where}{how_long}"


def _format_evidence(alert: AlertSummary) -> str:
    parts = [] if alert.since is None else [f"since {to_iso(alert.since)}"]
    parts += [state.id for state in alert.objects[:IDS_SHOWN]]
    if (more := len(alert.objects) - IDS_SHOWN) > 0:
        parts.append(f"and {more} more")
    return ", ".join(parts)


add_operation("alert", format_alerts)
add_operation("alerts", format_alerts)
