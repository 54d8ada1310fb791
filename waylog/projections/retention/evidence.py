"""What retention must keep: the mutations that are not routine, and the records that those rest on."""

from collections.abc import Iterable, Iterator

from waylog.projections.map.graph import ObjectGraph
from waylog.projections.step import Step
from waylog.projections.store.tables import TableStore
from waylog.schemas.records import CaptionChanged, ObjectChanged, Output, Reject
from waylog.schemas.task_records import BindingChanged

ROUTINE_RULES = frozenset({"graph.refresh", "graph.duplicate", "graph.doubt", "graph.suppress"})
MAX_ROUTINE_SHIFT = 0.25
"""Metres. A sighting that takes an object further may be a move."""
ALWAYS = ""
"""What stands for a task, an alert or an edit among the ids of objects."""


def is_routine(mutation: ObjectChanged) -> bool:
    """Return whether a mutation only says that an object was seen again where it was, or was missed."""
    before, after = mutation.before, mutation.after
    if before is None or mutation.rule not in ROUTINE_RULES or before.moving != after.moving:
        return False
    (x, y, z), (new_x, new_y, new_z) = before.position, after.position
    dx, dy, dz = new_x - x, new_y - y, new_z - z
    return dx * dx + dy * dy + dz * dz <= MAX_ROUTINE_SHIFT * MAX_ROUTINE_SHIFT


class EvidenceTable:
    """The ledger records that a change, an edit, a task or an alert of one scope rests on."""

    def __init__(self, store: TableStore, scope: str, graph: ObjectGraph) -> None:
        self._graph, self._subjects = graph, store.archive(scope, "evidence", list[str])
        self._superseded = store.archive(scope, "superseded sightings", list[float])

    def subjects(self, offset: int) -> list[str]:
        """Return the ids of the objects whose changes rest on a record, with `ALWAYS` if more does."""
        return self._subjects.get(offset) or []

    def add(self, outputs: Iterable[Output]) -> None:
        """Note the causes of some outputs. An edit, a binding or an absence also rests on a last sighting."""
        for output in outputs:
            if not isinstance(output, ObjectChanged):
                if not isinstance(output, CaptionChanged | Reject):
                    self._add(output.causes, ALWAYS)
                if isinstance(output, BindingChanged) and output.after:
                    self._add(self._last_shown(output.after.object), ALWAYS)
            elif is_routine(output):
                continue
            elif output.rule.startswith("review."):
                self._add(self._last_shown(output.after.id), ALWAYS)
            elif output.rule == "graph.missing":
                self._add([*output.causes, *self._last_shown(output.after.id)], output.after.id)
            else:
                self._add(output.causes, output.after.id)

    def add_superseded(self, step: Step, until: float) -> None:
        """Note when the objects that a record shows had last been seen, if that was by the time `until`."""
        states = (
            (output.before, output.after) for output in step.outputs if isinstance(output, ObjectChanged)
        )
        times = {old.last_seen for old, new in states if old and until >= old.last_seen != new.last_seen}
        if times:
            self._superseded.put((step.offset,), sorted(times))

    def superseded_by(self, offset: int) -> Iterator[int]:
        """Yield the offsets of the old observations that were the last of an object until this record."""
        for time in self._superseded.get(offset) or ():
            yield from (
                seen.offset for seen in self._graph.raw_observations(time, time) if seen.offset < offset
            )

    def _add(self, offsets: Iterable[int], subject: str) -> None:
        for offset in offsets:
            if subject not in (subjects := self.subjects(offset)):
                self._subjects.put((offset,), [*subjects, subject])

    def _last_shown(self, id: str) -> Iterator[int]:
        """Yield the offsets of the observations that last showed an object, which may have been merged."""
        graph = self._graph
        for node in graph.with_id_prefix(id):
            time, holder = node.state.last_seen, graph.resolve_merges(node.number).number
            yield from (seen.offset for seen in graph.raw_observations(time, time) if holder in seen.nodes)
