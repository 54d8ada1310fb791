"""Each object's running state, kept every so many sightings, from which a rewind or a correction goes on."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile, zip_longest
from typing import NamedTuple

from msgspec.structs import replace

from waylog.projections.map.expired import with_expired
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.roaming import RoamingIndex
from waylog.projections.map.sightings import StoredSighting, counted
from waylog.projections.store.tables import Key, TableStore
from waylog.schemas.settings import Settings

STAGE_SIGHTINGS = 32


class Stage(NamedTuple):
    """An object as it was before the sighting with the number `start`."""

    start: int
    node: ObjectNode
    """Without its moves and missing intervals, which every later stage would repeat."""
    moves: int
    """How many moves it had made."""

    @classmethod
    def of(cls, start: int, node: ObjectNode) -> "Stage":
        """Return the stage of a node whose next sighting has the number `start`."""
        return cls(start, replace(node, moves=(), missing_intervals=()), len(node.moves))

    @property
    def key(self) -> Key:
        """Its key in the table. An object's stages are in order both of time and of `start`."""
        return self.node.number, self.node.state.last_seen, self.start

    def evidence(self, present: ObjectNode) -> ObjectNode:
        """Return what the sightings alone had made of the object, which is now `present`."""
        node, state = self.node, self.node.state
        label = next(iter(state.labels)) if node.existence.has_detection else state.label
        return replace(
            node,
            state=replace(state, label=label, status="present", confirmed=False, yaw=present.state.yaw),
            match_label=label,
            existence=replace(node.existence, recent_misses=0.0, has_passed=False),
            moves=present.moves[: self.moves],
            is_label_fixed=False,
            is_trusted=False,
        )


class StageTable:
    """The stages of a scope's objects. An object with up to `STAGE_SIGHTINGS` sightings has none."""

    def __init__(self, store: TableStore, scope: str, roaming: RoamingIndex) -> None:
        self._stages, self._roaming = store.archive(scope, "stages", Stage), roaming
        self._last_late = store.table(scope, "last late sighting", int)
        self._settings = store.table(scope, "settings", dict[str, float])

    def note(self, before: ObjectNode, stored: StoredSighting) -> None:
        """Keep the stage of a node that is gaining a sighting, if one is due."""
        state, sighting = before.state, stored.sighting
        if sighting.time < state.last_seen:
            self.note_late(before.number, before, [stored])
        if not (state.sightings % STAGE_SIGHTINGS or sighting.duplicate_of or state.status == "retracted"):
            self.put(Stage.of(stored.number, before))

    def note_late(self, number: int, before: ObjectNode | None, sightings: Iterable[StoredSighting]) -> None:
        """Record the last of a node's next sightings that is older than one that came before it."""
        newest = before.state.last_seen if before else -math.inf
        for stored in sightings:
            if stored.sighting.time >= newest:
                newest = stored.sighting.time
            elif self.is_in_order_from(number, stored.number):
                self._last_late.put((number,), stored.number)

    def put(self, stage: Stage) -> None:
        self._stages.put(stage.key, stage)
        self._roaming.add(stage.node.number, stage.node.state.position)

    def remove(self, stage: Stage) -> None:
        self._stages.put(stage.key, None)

    def drop_through(self, number: int, sighting: int) -> None:
        """Remove a node's stages from before the numbered sighting, as those before it have been thinned."""
        for stage in list(takewhile(lambda stage: stage.start <= sighting, self.after(number, None))):
            self.remove(stage)

    def before(self, node: ObjectNode, time: float, sighting: float = math.inf) -> Stage | None:
        """Return a node's last stage that holds nothing from this time or sighting number on."""
        stages = self._stages.scan((node.number,), (node.number, time), reverse=True)
        fitting = (stage for stage in stages if stage.node.state.last_seen < time and stage.start <= sighting)
        return next(fitting, None)

    def after(self, number: int, stage: Stage | None) -> Iterator[Stage]:
        """Yield a node's stages that follow this one, or with None all of them."""
        first = (number, stage.node.state.last_seen, stage.start + 1) if stage else (number,)
        return self._stages.scan(first, (number,))

    def is_in_order_from(self, number: int, sighting: int) -> bool:
        """Return whether none of a node's sightings after the numbered one came late."""
        return sighting >= (self._last_late.get(number) or 0)

    def redo(
        self, node: ObjectNode, old: Sequence[StoredSighting], sightings: Sequence[StoredSighting]
    ) -> None:
        """Make a node's stages anew, from the first that differs between its old and its new sightings."""
        sightings = sorted(sightings, key=lambda stored: stored.number)
        self.note_late(node.number, None, sightings)
        if max(len(old), len(sightings)) < STAGE_SIGHTINGS and not any(self.after(node.number, None)):
            return
        pairs = zip_longest(old, sightings)
        differing = next((pair for pair in pairs if pair[0] != pair[1]), ())
        first_changed = min((stored.number for stored in differing if stored), default=math.inf)
        base = self.before(node, math.inf, first_changed) if sightings else None
        for stage in list(self.after(node.number, base)):
            self.remove(stage)
        start, state = (base.start, base.evidence(node)) if base else (0, None)
        rest = (stored for stored in sightings if stored.number >= start)
        settings, block = Settings().changed(self._settings.get() or {}), list[StoredSighting]()
        for stored in rest:
            if len(block) >= STAGE_SIGHTINGS and stored.offset != block[-1].offset:
                state, block = folded_onto(state, node.number, block, settings), []
                self.put(Stage.of(stored.number, state))
            block.append(stored)


def folded_onto(
    node: ObjectNode | None, number: int, sightings: Sequence[StoredSighting], settings: Settings
) -> ObjectNode:
    """Return a node with more sightings, which are in order of arrival. With None, they are its first."""
    parted_frame = sightings[0].offset if node and sightings else None
    for stored in counted(sightings):
        if stored.sighting.duplicate_of and stored.offset == parted_frame:
            continue  # Its original came before the stage.
        if node:
            node = with_expired(node, stored.expired).refreshed(stored, settings)
        else:
            node = with_expired(ObjectNode.from_sighting(number, stored, settings), stored.expired)
    assert node is not None
    return node.with_crops_of(sightings)
