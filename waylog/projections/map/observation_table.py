"""The stored observations, by time, and the index that finds a sighting by its id."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from waylog.projections.map.sightings import StoredSighting, sighting_id
from waylog.projections.store.tables import TableStore
from waylog.schemas.identity import EVENT_HASH_DIGITS, id_prefix
from waylog.schemas.records import Position


class FrameObservation(NamedTuple):
    """One stored observation: each of its labels, and the node that the label was assigned to.

    It is also the edge "seen together", which thus costs a number for each label and not one for each pair.
    """

    time: float
    robot: str
    position: Position
    labels: list[str]
    nodes: list[int]
    offset: int
    duplicates: int = 0
    """How many of the last labels are second boxes on things that an earlier label has."""


class FrameIndexEntry(NamedTuple):
    """An index entry that finds the sightings of one observation by their ids."""

    time: float
    offset: int
    first_number: int
    ids: list[int]
    """For each slot of the observation, the number that the sighting's id ends in."""


class ObservationTable:
    """The observations of one scope that had any sighting."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._observations = store.archive(scope, "glimpses", FrameObservation)
        self._by_id = store.archive(scope, "frames by id", FrameIndexEntry)
        self._checksum = store.checksum(scope, "glimpses", lambda observation: observation._replace(offset=0))

    def add(self, observation: FrameObservation, first: int, ids: list[str]) -> None:
        """Store a new observation, and index its sightings by id. `first` is the first one's number."""
        self.put(observation)
        indexes = [int(id[EVENT_HASH_DIGITS:], 16) for id in ids]
        entry = FrameIndexEntry(observation.time, observation.offset, first, indexes)
        self._by_id.put((ids[0][:EVENT_HASH_DIGITS],), entry)

    def put(self, observation: FrameObservation) -> None:
        """Store an observation, in place of any earlier version of it."""
        self._observations.put((observation.time, observation.offset), observation)

    def get(self, time: float, offset: int) -> FrameObservation | None:
        """Return the observation with this time and ledger offset, if there is one."""
        return self._observations.get(time, offset)

    def has(self, key: tuple[str, str, str]) -> bool:
        """Return whether the observation with this event key is stored."""
        return self._by_id.get(id_prefix(key)) is not None

    def of(self, stored: StoredSighting) -> FrameObservation:
        """Return the observation that a sighting was part of."""
        return self._observations[stored.sighting.time, stored.offset]

    def locate(self, id: str, until: float) -> tuple[int, int] | None:
        """Return the node's number and the sighting's for a sighting's id, if it was made by a time."""
        entry = self._by_id.get(event_hash := id[:EVENT_HASH_DIGITS])
        if entry and entry.time <= until and (observation := self.get(entry.time, entry.offset)):
            for slot, index in enumerate(entry.ids):
                if sighting_id(event_hash, index) == id:
                    return observation.nodes[slot], entry.first_number + slot
        return None

    def between(self, since: float | None, until: float, backwards: bool) -> Iterator[FrameObservation]:
        """Yield the observations in a time range."""
        return self._observations.scan(() if since is None else (since,), (until,), reverse=backwards)

    def checksum(self, until: float) -> bytes:
        """Return the checksum of the observations up to a time."""
        return self._checksum(self._observations.scan((math.nextafter(until, math.inf),), ()))
