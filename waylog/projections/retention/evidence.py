"""What retention must keep: the mutations that are not routine, and the records that those rest on."""

from collections.abc import Iterable
from itertools import islice

from waylog.projections.map.graph import ObjectGraph
from waylog.projections.store.tables import TableStore
from waylog.schemas.records import CaptionChanged, ObjectChanged, Output, Reject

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

    def subjects(self, offset: int) -> list[str]:
        """Return the ids of the objects whose changes rest on a record, with `ALWAYS` if more does."""
        return self._subjects.get(offset) or []

    def add(self, outputs: Iterable[Output]) -> None:
        """Note the causes of some outputs. An edit or an absence also rests on the object's last sighting."""
        for output in outputs:
            if not isinstance(output, ObjectChanged):
                if not isinstance(output, CaptionChanged | Reject):
                    self._add(output.causes, ALWAYS)
            elif is_routine(output):
                continue
            elif output.rule.startswith("review."):
                self._add(self._last_sighting(output.after.id), ALWAYS)
            elif output.rule == "graph.missing":
                self._add([*output.causes, *self._last_sighting(output.after.id)], output.after.id)
            else:
                self._add(output.causes, output.after.id)

    def _add(self, offsets: Iterable[int], subject: str) -> None:
        for offset in offsets:
            if subject not in (subjects := self.subjects(offset)):
                self._subjects.put((offset,), [*subjects, subject])

    def _last_sighting(self, id: str) -> list[int]:
        """Return the ledger offset of an object's newest sighting, if it has any."""
        sightings = (
            self._graph.sightings(node.number, newest_first=True) for node in self._graph.with_id_prefix(id)
        )
        return [stored.offset for newest_first in sightings for stored in islice(newest_first, 1)]
