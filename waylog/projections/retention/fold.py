"""The fold of a scope's retention: its ages, how far each has reached, and the thinning that is due.

The fold thins the projection itself, so a rebuild thins it alike. The log's records are deleted after the
commit, by `processors/expiry.py`, which asks here what is old.
"""

import logging
from collections.abc import Collection
from functools import partial

from waylog.projections.clocks import NEVER, Clocks
from waylog.projections.faults import RETRYABLE_ERRORS
from waylog.projections.map.fold import MapProjection
from waylog.projections.map.graph import ThinnedPast
from waylog.projections.map.sightings import StoredSighting
from waylog.projections.retention.evidence import ALWAYS, EvidenceTable
from waylog.projections.retention.periods import Horizon, Period, Periods
from waylog.projections.retention.thinning import thin_sightings
from waylog.projections.step import Step
from waylog.projections.store.tables import TableStore
from waylog.projections.tasks.entities import EntityTable
from waylog.schemas.events import InputRefused
from waylog.schemas.fields import Ref
from waylog.schemas.retention import FOR_EVER, RetainedKind, SetRetention

MIN_THINNED_PERIODS = 5
"""Thinning rewrites the sightings that an object keeps, so it waits for this many periods."""
MAX_THINNED_PERIODS, MAX_PERIODS_ON_COMMAND = 20, 100
"""The most that one record thins, so that a long history takes many small steps."""

logger = logging.getLogger(__name__)


class RetentionProjection:
    """The retention of one scope."""

    def __init__(
        self, store: TableStore, scope: str, clocks: Clocks, map: MapProjection, entities: EntityTable
    ) -> None:
        self._clocks, self._map, self._views = clocks, map, map.absences.views
        self._periods, self._evidence = Periods(store, scope), EvidenceTable(store, scope, map.graph)
        self._horizons = store.table(scope, "horizons", dict[str, Horizon])
        self._refused = store.archive(scope, "refused inputs", bool)
        self._expired_until = store.table(scope, "expired until", dict[str, float])
        """By kind, the furthest that a horizon has reached. A longer age brings nothing back."""
        self._entities, self.superseded_by = entities, self._evidence.superseded_by

    def fold(self, step: Step) -> None:
        """Note a record that has been folded. If it ends a period, move the horizons on and thin the map."""
        entry, event, periods = step.entry, step.entry.event, self._periods
        self._evidence.add(step.outputs)
        if (until := self.old_until("frames")) is not None:
            self._evidence.add_superseded(step, until)
        if entry.input and isinstance(event, InputRefused):
            self._refused.put((entry.input.topic, entry.input.offset), True)
        period, is_command = periods.add(entry, step.offset), isinstance(event, SetRetention)
        period.end, period.sightings = step.offset + 1, self._map.graph.counts.sightings
        if not periods.close_if_due(period, entry, self._clocks.present, at_once=is_command):
            return
        horizons = self._horizons.get() or {}
        for horizon in horizons.values():
            periods.advance(horizon, period)
        for kind, age in event.ages.items() if isinstance(event, SetRetention) else ():
            if age == FOR_EVER:
                horizons.pop(kind, None)
            else:
                horizons[kind] = periods.horizon(age, period.number + 1)
        self._horizons.put((), horizons)
        reached = self._expired_until.get() or {}
        for kind, horizon in horizons.items():
            if horizon.periods and (time := periods[horizon.periods - 1].time) > reached.get(kind, NEVER):
                self._expired_until.put((), reached := {**reached, kind: time})
        if (due := self.periods_to_thin()) >= (1 if is_command else MIN_THINNED_PERIODS):
            self._thin(min(due, MAX_PERIODS_ON_COMMAND if is_command else MAX_THINNED_PERIODS))

    def ages(self) -> dict[str, int]:
        """Return the seconds for which each kind is kept, if it is not kept for ever."""
        return {kind: horizon.age for kind, horizon in (self._horizons.get() or {}).items()}

    def last_old(self, kind: RetainedKind) -> Period | None:
        """Return the newest period that is past a kind's age, if any is."""
        horizon = (self._horizons.get() or {}).get(kind)
        return self._periods[horizon.periods - 1] if horizon and horizon.periods else None

    def old_until(self, kind: RetainedKind) -> float | None:
        """Return the time up to which a kind has passed its age, or for sightings, has been thinned."""
        if kind == "sightings":
            return self._map.graph.thinned.time
        return (self._expired_until.get() or {}).get(kind)

    def periods_to_thin(self) -> int:
        """Return how many periods have sightings that are past their age, and are yet to be thinned."""
        period = self.last_old("sightings")
        return max(0, period.number + 1 - self._map.graph.thinned.periods) if period else 0

    def is_refused(self, ref: Ref) -> bool:
        """Return whether the ledger has only a refusal for an input, which is then its one copy."""
        return self._refused.has(ref.topic, ref.offset)

    def behind_facts(self) -> set[int]:
        """Return the offsets of the observations that `why` gives. A newer view replaces them unannounced."""
        beliefs = (belief for entity in self._entities for belief in entity.beliefs)
        return {offset for belief in beliefs if belief.evidence for offset in belief.evidence.offsets}

    def is_evidence(self, time: float, offset: int) -> bool:
        """Return whether a task, an alert, an edit or a change of a believed object rests on a record.

        One may yet rest on the last that showed an object, so that counts too, until it is superseded. The
        changes of what is doubtful, or of an ignored kind, are not listed, and keep no frame.
        """
        subjects, graph = self._evidence.subjects(offset), self._map.graph
        if ALWAYS in subjects:
            return True
        nodes = [graph.resolve_merges(node.number) for id in subjects for node in graph.with_id_prefix(id)]
        if observation := graph.observation(time, offset):
            shown = map(graph.resolve_merges, observation.nodes)
            nodes += (node for node in shown if node.state.last_seen == time and not node.is_unnamed)
        ignored = {text.casefold() for text in self._map.ignored.texts()}
        return any(not node.is_doubtful and node.state.label.casefold() not in ignored for node in nodes)

    def _thin(self, count: int) -> None:
        """Drop the depth views and the routine sightings of the next `count` periods."""
        graph, thinned, numbers = self._map.graph, self._map.graph.thinned, set[int]()
        until = thinned.time
        for number in range(thinned.periods, thinned.periods + count):
            for robot, time, offset in self._periods.take_observations(number):
                self._views.remove(robot, time, offset)
                until = time if until is None else max(time, until)
                if observation := graph.observation(time, offset):
                    numbers.update(observation.nodes)
        last, anchors = self._periods[thinned.periods + count - 1], self._map.bindings.anchors
        graph.set_thinned(ThinnedPast(last.number + 1, last.end, until))
        behind_facts = self.behind_facts()
        for number in sorted({graph.resolve_merges(number).number for number in numbers}):
            edited = max((edit.offset for edit in self._map.editor.of(number)), default=0)
            is_evidence = partial(self._is_cited, edited, anchors.get(number), behind_facts)
            try:
                thin_sightings(graph, graph.node(number), last.sightings, is_evidence)
            except RETRYABLE_ERRORS:
                raise
            except Exception:  # As a fault it would cost every later record, since thinning would stay due.
                logger.exception("A fault in Waylog left the old sightings of node %d in the map.", number)

    def _is_cited(
        self, edited: int, anchor: str | None, behind_facts: Collection[int], stored: StoredSighting
    ) -> bool:
        """Return whether a task or an alert rests on a sighting, or a person saw it in an edit or binding."""
        is_seen = stored.offset < edited or stored.sighting.id == anchor
        return is_seen or stored.offset in behind_facts or ALWAYS in self._evidence.subjects(stored.offset)
