"""The fold of alerts: the map says which objects have changed, and the scope's clock says when it is time."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Literal

from waylog.projections.alerts.alert import Alert
from waylog.projections.alerts.index import RuleIndex
from waylog.projections.clocks import NEVER, Clocks
from waylog.projections.outputs import EventRefused, UnknownName
from waylog.projections.step import ObjectLookup, Step
from waylog.projections.store.tables import TableStore
from waylog.projections.words import query_phrases
from waylog.schemas.alerts import AlertChanged, AlertRule, AlertRuleChanged, SetAlert
from waylog.schemas.edits import DeclareSynonyms, NamePlace
from waylog.schemas.events import LabelsSeen
from waylog.schemas.identity import short_hash
from waylog.schemas.ledger import SENSOR_EVENTS

MAX_OBJECTS_REPORTED = 100


def scopes_with_alerts(store: TableStore) -> list[str]:
    """Return the scopes that have ever had an alert rule."""
    return store.table("", "scopes with alerts", list[str]).get() or []


class AlertProjection:
    """The alerts of one scope. Each goes from `clear` through `pending` to `raised`, and back to `clear`."""

    def __init__(self, store: TableStore, scope: str, clocks: Clocks, objects: ObjectLookup) -> None:
        self._store, self._scope, self._clocks, self._objects = store, scope, clocks, objects
        self._table = store.table(scope, "alerts", Alert)
        self._is_recorded = store.table(scope, "sensed in a recording", bool)
        """Whether the newest pose or observation was not live. The clock is then no real robot's."""
        self._index: RuleIndex | None = None
        self._earliest = NEVER
        """No pending alert can be raised before this time."""

    def __iter__(self) -> Iterator[Alert]:
        """Yield the alerts, in order of name."""
        return self._table.scan()

    def set_rule(self, command: SetAlert, step: Step) -> None:
        """Set, replace or forget a rule. One that is set again as it is keeps its state."""
        old, rule = self._alerts.get(command.name.casefold()), self._checked_rule(command)
        if old and old.rule == rule:
            return
        step.outputs.append(AlertRuleChanged(old.rule if old else None, rule, **step.cause.mutation("alert")))
        if old:
            self._clear(old, step)
            del self._alerts[old.key]
            self._table.put((old.key,), None)
        if rule:
            alert = Alert(rule, step.offset)
            self._alerts[alert.key] = alert
            self._search(alert, step)
            if self._scope not in (scopes := scopes_with_alerts(self._store)):
                self._store.table("", "scopes with alerts", list[str]).put((), [*scopes, self._scope])
        self._index = None

    def redraw(self, command: NamePlace, step: Step) -> None:
        """Search afresh for the rules of a place that was named, redrawn or forgotten.

        What a place with a floor holds depends on the places above it, so its rules are searched for too.
        """
        for alert in self._in_order():
            if name := alert.rule.place:
                place = self._objects.place(name)
                if name.casefold() == command.name.casefold() or (place and place.floor is not None):
                    self._search(alert, step)
        self._index = None

    def reword(self, command: DeclareSynonyms, step: Step) -> None:
        """Search afresh for every rule, as other labels may be of its kind."""
        for alert in self._in_order():
            self._search(alert, step)
        self._index = None

    def fold(self, step: Step) -> None:
        """Follow the objects that the step has changed, and then raise the alerts whose time has come."""
        event = step.entry.event
        if isinstance(event, SENSOR_EVENTS) and event.is_live == bool(self._is_recorded.get()):
            self._is_recorded.put((), not event.is_live)
        if self._alerts:
            if step.changed_objects:
                self._follow_objects(step)
            if self._clocks.latest > NEVER and self._clocks.latest >= self._earliest:
                self._raise_due(step)

    def next_due(self) -> float | None:
        """Return the time at which an alert is next due, if the scope has a live clock and one is pending."""
        if self._is_recorded.get() or self._clocks.latest == NEVER:
            return None
        return min((alert.due for alert in self._pending.values()), default=None)

    def contents(self) -> Iterator[object]:
        """Yield the rows that the digest covers."""
        return ((alert.rule, alert.state, alert.since, alert.due, sorted(alert.inside)) for alert in self)

    @cached_property
    def _alerts(self) -> dict[str, Alert]:
        """Every alert by its key. A reader that folds nothing never loads them."""
        return {alert.key: alert for alert in self}

    @cached_property
    def _pending(self) -> dict[str, Alert]:
        return {key: alert for key, alert in self._alerts.items() if alert.state == "pending"}

    def _in_order(self) -> list[Alert]:
        """Return the alerts by name, which is the same order whether or not the store has been reopened."""
        return [self._alerts[key] for key in sorted(self._alerts)]

    def _checked_rule(self, command: SetAlert) -> AlertRule | None:
        """Return the rule that a command sets, or None if it forgets one. Raises `EventRefused`."""
        if command.find is None:
            if command.name.casefold() not in self._alerts:
                raise UnknownName(f"there is no alert {command.name!r} to forget; `waylog alerts` lists them")
            return None
        if not query_phrases(command.find):
            raise EventRefused(f"an alert cannot find {command.find!r}, which names no thing")
        if command.place and not self._objects.place(command.place):
            raise UnknownName(f"there is no place {command.place!r}; `waylog place` names one")
        return AlertRule(command.name, command.find, command.place, command.seconds, command.absent)

    def _search(self, alert: Alert, step: Step) -> None:
        """Find a rule's objects in the whole map. The time that they have been there already counts."""
        rule, objects = alert.rule, self._objects
        place = objects.place(rule.place) if rule.place else None
        is_forgotten = rule.place is not None and place is None
        arrivals = {} if is_forgotten else objects.arrivals(rule.find, place)
        alert.left = {number: () for number in alert.inside if number not in arrivals} or alert.left
        alert.inside = {number: (arrival.offset,) for number, arrival in arrivals.items()}
        if is_forgotten or bool(arrivals) == rule.absent:
            self._clear(alert, step)
        elif alert.state == "clear":
            since = min((arrival.time for arrival in arrivals.values()), default=self._clocks.latest)
            self._begin(alert, since, since)
        self._table.put((alert.key,), alert)

    def _follow_objects(self, step: Step) -> None:
        """Note which objects have entered or left each rule, and only then judge those rules.

        So an object that is merged into another in the same place clears nothing.
        """
        index = self._index = self._index or RuleIndex(self._in_order(), self._objects)
        touched: dict[str, Alert] = {}
        for number, causes in step.changed_objects.items():
            for alert, has_entered in index.update(number):
                if alert.key not in touched:
                    touched[alert.key], alert.left = alert, {}
                if has_entered:
                    alert.inside[number] = causes
                else:
                    del alert.inside[number]
                    alert.left[number] = causes
        for alert in touched.values():
            if bool(alert.inside) == alert.rule.absent:
                self._clear(alert, step)
            elif alert.state == "clear":
                self._begin(alert, self._time(step), self._clocks.latest)
            self._table.put((alert.key,), alert)

    def _raise_due(self, step: Step) -> None:
        """Raise each pending alert whose time has passed, by the scope's clock or by the frames' own.

        Frames may lag far behind poses, and those still to come may show that the thing has gone.
        """
        now = self._clocks.latest
        seen_until = step.ledger_time if _is_observed(step) else NEVER
        for key, alert in sorted(self._pending.items()):
            if alert.since == NEVER:  # Its rule was set before the scope had a clock.
                self._begin(alert, now, now)
                self._table.put((key,), alert)
            if now >= alert.due or seen_until >= alert.since + alert.rule.seconds:
                self._emit(alert, "raised", step)
                self._pending.pop(key).state = "raised"
                self._table.put((key,), alert)
        ends = (alert.since + alert.rule.seconds for alert in self._pending.values())
        self._earliest = min(ends, default=math.inf)

    def _begin(self, alert: Alert, since: float, noticed: float) -> None:
        """Make an alert pending, as its condition has begun to hold."""
        alert.state, alert.since, alert.due = "pending", since, noticed + alert.rule.seconds
        self._pending[alert.key] = alert
        self._earliest = min(self._earliest, since + alert.rule.seconds)

    def _clear(self, alert: Alert, step: Step) -> None:
        """Make an alert clear, and say so if it was raised."""
        if alert.state == "raised":
            self._emit(alert, "cleared", step)
        self._pending.pop(alert.key, None)
        alert.state, alert.since, alert.due = "clear", 0.0, 0.0

    def _emit(self, alert: Alert, state: Literal["raised", "cleared"], step: Step) -> None:
        """Emit an alert's record. Its causes are its objects' sightings, this step, and its rule."""
        rule, event = alert.rule, step.entry.event
        behind = dict(islice((alert.inside or alert.left).items(), MAX_OBJECTS_REPORTED))
        causes = chain(self._objects.last_sightings(behind), *behind.values(), (step.offset, alert.offset))
        record = AlertChanged(
            id=short_hash(event.key, alert.key, state),
            name=rule.name,
            state=state,
            time=self._time(step),
            since=alert.since,
            objects=list(map(self._objects.state, behind)),
            find=rule.find,
            place=rule.place,
            absent=rule.absent,
            live=event.is_live and not self._is_recorded.get(),
            offset=step.offset,
            causes=tuple(dict.fromkeys(causes)),
        )
        step.outputs.append(record)

    def _time(self, step: Step) -> float:
        """Return the time of a step: that of what it observed, or else the scope's."""
        return step.ledger_time if _is_observed(step) else self._clocks.latest


def _is_observed(step: Step) -> bool:
    """Return whether a step brings labels, or the pose that some labels were waiting for."""
    event = step.entry.event
    return isinstance(event, LabelsSeen) or (isinstance(event, SENSOR_EVENTS) and bool(step.changed_objects))
