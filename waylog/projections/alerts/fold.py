"""The fold of alerts: the map says which objects have changed, and their own clock says when it is time."""

from bisect import bisect_right, insort
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from operator import itemgetter
from typing import Literal

from waylog.projections.alerts.alert import Alert
from waylog.projections.alerts.clock import AlertClock
from waylog.projections.alerts.index import RuleIndex
from waylog.projections.clocks import NEVER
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

    def __init__(self, store: TableStore, scope: str, objects: ObjectLookup) -> None:
        self._store, self._scope, self._objects = store, scope, objects
        self.clock = AlertClock(store, scope)
        self._table = store.table(scope, "alerts", Alert)
        self._is_recorded = store.table(scope, "sensed in a recording", bool)
        """Whether the newest pose or observation was not live. The clock is then no real robot's."""
        self._index: RuleIndex | None = None
        self._held: dict[int, list[str]] | None = None
        """The keys of the held alerts, by the numbers of their things. It is made again after a change."""

    def __iter__(self) -> Iterator[Alert]:
        """Yield the alerts, in order of name."""
        return self._table.scan()

    def set_rule(self, command: SetAlert, step: Step) -> None:
        """Set, replace or forget a rule. One that is set again, in any letter case, keeps its state."""
        old, rule = self._alerts.get(command.name.casefold()), self._checked_rule(command)
        if old and rule and _without_case(old.rule) == _without_case(rule):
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
        self.clock.advance(event, step.settings)
        if not self._alerts:
            return
        if step.changed_objects:
            self._follow_objects(step)
        self._resume(step)
        if self._pending and self._pending[0][0] <= (now := self.clock.now) and now > NEVER:
            self._raise_due(step)

    def next_due(self) -> float | None:
        """Return the time at which an alert is next due, if the scope has a live clock and one is pending."""
        if self._is_recorded.get() or self.clock.now == NEVER:
            return None
        return min((self._alerts[key].due for _, key in self._pending), default=None)

    def contents(self) -> Iterator[object]:
        """Yield the rows that the digest covers."""
        return ((alert.rule, alert.state, alert.since, alert.due, sorted(alert.inside)) for alert in self)

    @cached_property
    def _alerts(self) -> dict[str, Alert]:
        """Every alert by its key. A reader that folds nothing never loads them."""
        return {alert.key: alert for alert in self}

    @cached_property
    def _pending(self) -> list[tuple[float, str]]:
        """The turns of the alerts that wait for their time, the soonest first."""
        return sorted(alert.turn for alert in self._alerts.values() if alert.is_timed)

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
        self._release(alert)
        if is_forgotten or bool(arrivals) == rule.absent:
            self._clear(alert, step)
        elif alert.state == "clear" and arrivals:
            starts = [(self.clock.time_of(robot, time), robot, time) for robot, time, _ in arrivals.values()]
            self._begin(alert, step, *min(starts))
        elif alert.state == "clear":
            self._begin(alert, step, self.clock.now, *self._stamp(step))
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
            self._release(alert)
            if bool(alert.inside) == alert.rule.absent:
                self._clear(alert, step)
            elif alert.state == "clear":
                self._begin(alert, step, self.clock.now, *self._stamp(step))
            self._table.put((alert.key,), alert)

    def _resume(self, step: Step) -> None:
        """Release the held alerts for which this step has confirmed a thing."""
        if self._held is None:
            self._held = {}
            for alert in self._alerts.values():
                self._file(alert)
        held = self._held
        for key in sorted({key for number in step.changed_objects for key in held.get(number, ())}):
            if self._is_confirmed(alert := self._alerts[key]):
                self._release(alert)
                self._table.put((key,), alert)

    def _file(self, alert: Alert) -> None:
        """File an alert under each of its things, if it is held."""
        if self._held is not None and alert.is_held:
            for number in alert.inside:
                self._held.setdefault(number, []).append(alert.key)

    def _raise_due(self, step: Step) -> None:
        """Raise each pending alert whose time has passed, by the alerts' clock or by its robot's frames.

        Frames may lag far behind poses, and those still to come may show that the thing has gone.
        """
        now, event, is_observed = self.clock.now, step.entry.event, _is_observed(step)
        for _, key in self._pending[: bisect_right(self._pending, now, key=itemgetter(0))]:
            alert = self._alerts[key]
            if alert.since == NEVER:  # Its rule was set before the scope had a clock.
                self._clear(alert, step)
                self._begin(alert, step, now, *self.clock.stamp(now))
                self._table.put((key,), alert)
            self._postpone(alert, step)
            is_witness = is_observed and event.robot == alert.robot
            if now >= alert.due or (is_witness and event.time >= alert.since + alert.rule.seconds):
                self._pending.remove(alert.turn)
                if self._is_confirmed(alert):
                    self._raise(alert, step)
                else:
                    alert.is_held = True
                    self._file(alert)
                    self._table.put((key,), alert)

    def _postpone(self, alert: Alert, step: Step) -> None:
        """Give an alert the rest of its time, if another robot's clock shows that its own was not ahead.

        A robot that is first heard while the others are silent seems to be ahead, until they catch up.
        """
        now, (robot, stamp) = self.clock.now, self.clock.stamp(self.clock.now)
        is_caught_up = (
            alert.lead > 0 and robot != alert.robot and stamp >= alert.since - step.settings.pose_gap
        )
        if is_caught_up and alert.due <= now < (due := now + alert.since + alert.rule.seconds - stamp):
            self._pending.remove(alert.turn)
            alert.due = due
            insort(self._pending, alert.turn)
            self._table.put((alert.key,), alert)

    def _is_confirmed(self, alert: Alert) -> bool:
        """Return whether an alert rests on more than things that the detector has stopped finding."""
        return alert.rule.absent or not all(map(self._objects.is_unconfirmed, alert.inside))

    def _begin(self, alert: Alert, step: Step, noticed: float, robot: str, since: float) -> None:
        """Make a clear alert pending. `noticed` is by the alerts' clock, and `since` by the robot's."""
        pending = self._pending  # It is made on first use, so read it before the alert belongs in it.
        alert.state, alert.due = "pending", noticed + alert.rule.seconds
        alert.robot, alert.since, alert.lead = robot, since, self.clock.lead(robot)
        insort(pending, alert.turn)

    def _release(self, alert: Alert) -> None:
        """Have an alert judged afresh, as its things have changed."""
        if alert.is_held:
            insort(self._pending, alert.turn)
            alert.is_held, self._held = False, None

    def _raise(self, alert: Alert, step: Step) -> None:
        """Make an alert raised, and say so."""
        alert.state, alert.is_live = "raised", self._is_live(step)
        self._emit(alert, "raised", step)
        self._table.put((alert.key,), alert)

    def _clear(self, alert: Alert, step: Step) -> None:
        """Make an alert clear, and say so if it was raised. Whoever was told of that is told of this."""
        self._release(alert)
        if alert.state == "raised":
            self._emit(alert, "cleared", step)
        elif alert.state == "pending":
            self._pending.remove(alert.turn)
        alert.state, alert.since, alert.due, alert.is_live = "clear", 0.0, 0.0, False

    def _emit(self, alert: Alert, state: Literal["raised", "cleared"], step: Step) -> None:
        """Emit an alert's record. Its causes are its objects' sightings, this step, and its rule."""
        rule, event = alert.rule, step.entry.event
        behind = dict(islice((alert.inside or alert.left).items(), MAX_OBJECTS_REPORTED))
        causes = chain(self._objects.last_sightings(behind), *behind.values(), (step.offset, alert.offset))
        record = AlertChanged(
            id=short_hash(event.key, alert.key, state),
            name=rule.name,
            state=state,
            time=self._stamp(step)[1],
            since=alert.since,
            objects=list(map(self._objects.state, behind)),
            find=rule.find,
            place=rule.place,
            absent=rule.absent,
            live=alert.is_live,
            offset=step.offset,
            causes=tuple(dict.fromkeys(causes)),
        )
        step.outputs.append(record)

    def _is_live(self, step: Step) -> bool:
        """Return whether a step is live input, in a scope whose newest pose or observation is live too."""
        return step.entry.event.is_live and not self._is_recorded.get()

    def _stamp(self, step: Step) -> tuple[str, float]:
        """Return the robot and the timestamp of what a step observed, or else those of the alerts' clock."""
        event = step.entry.event
        return (event.robot, event.time) if _is_observed(step) else self.clock.stamp(self.clock.now)


def _without_case(rule: AlertRule) -> AlertRule:
    """Return a rule with its texts in one letter case."""
    place = rule.place and rule.place.casefold()
    return AlertRule(rule.name.casefold(), rule.find.casefold(), place, rule.seconds, rule.absent)


def _is_observed(step: Step) -> bool:
    """Return whether a step brings labels, or the pose that some labels were waiting for."""
    event = step.entry.event
    return isinstance(event, LabelsSeen) or (isinstance(event, SENSOR_EVENTS) and bool(step.changed_objects))
