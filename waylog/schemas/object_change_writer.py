"""The Avro writer of `ObjectChanged`, spelled out, as a frame gives dozens of these records.

It takes half the time of the writer that is made from the schema, and gives the same bytes.
"""

import struct

from msgspec.structs import astuple

from waylog.schemas.avro_writer import (
    END,
    MAX_CACHED,
    NULL,
    PRESENT,
    boolean,
    double,
    doubles,
    long,
    optional_string,
    present_double,
    string,
)
from waylog.schemas.records import ObjectChanged, ObjectState, Sighting

SCHEMA = "ObjectChanged", 3
"""The name and the version of the schema that this writes."""
THREE = 6
"""The byte that starts an array of three."""

_join, _optional_doubles = b"".join, doubles(PRESENT)
_score_and_position = struct.Struct("<dB3dx").pack
_times = struct.Struct("<2d").pack
_two_positions = struct.Struct("<B3dxB3dx").pack

_written: dict[int, tuple[ObjectState, bytes]] = {}
"""By its `id`, each recent `after` and its bytes. That very object is the `before` of a later change."""


def write_object_change(change: ObjectChanged) -> bytes:
    """Return the bytes of a change, without a header."""
    if change.before is None:
        before = NULL
    else:
        known = _written.pop(id(change.before), None)
        before = PRESENT + (known[1] if known else _state(change.before))
    after = _state(change.after)
    if len(_written) >= MAX_CACHED:
        _written.clear()
    _written[id(change.after)] = change.after, after  # While it is kept, no other object can get its id.
    causes = change.causes
    return _join(
        (
            b"\x00",  # The only symbol of its `type`.
            before,
            after,
            NULL if change.sighting is None else _sighting(change.sighting),
            long(change.offset),
            long(len(causes)) + _join(map(long, causes)) + END if causes else END,
            string(change.rule),
            long(change.rules_version),
        )
    )


def _state(state: ObjectState) -> bytes:
    x, y, z = state.position
    labels = long(len(state.labels)) if state.labels else b""
    for text, share in state.labels.items():
        labels += string(text) + double(share)
    return _join(
        (
            string(state.id),
            string(state.label),
            _score_and_position(state.score, THREE, x, y, z),
            string(state.position_source),
            double(state.yaw),
            long(state.sightings),
            _times(state.first_seen, state.last_seen),
            _optional_doubles(state.viewpoint),
            string(state.status),
            boolean(state.confirmed),
            double(state.confidence),
            labels,
            END,
            NULL if state.extent is None else _optional_doubles(state.extent),
            boolean(state.moving),
        )
    )


def _sighting(sighting: Sighting) -> bytes:
    """Return the bytes of a sighting, as the second branch of its union."""
    (x, y, z), (ahead, left, up), ray = sighting.position, sighting.relative, NULL
    if sighting.ray is not None:
        origin, direction, spread = astuple(sighting.ray)
        ray = PRESENT + _two_positions(THREE, *origin, THREE, *direction) + double(spread)
    name = str.encode(sighting.id)  # It comes only once, so `string` would keep it for nothing.
    return _join(
        (
            PRESENT,
            double(sighting.time),
            string(sighting.robot),
            string(sighting.label),
            NULL if sighting.score is None else present_double(sighting.score),
            optional_string(sighting.source),
            string(sighting.position_source),
            _two_positions(THREE, x, y, z, THREE, ahead, left, up),
            _optional_doubles(sighting.viewpoint),
            NULL if sighting.size is None else present_double(sighting.size),
            ray,
            _optional_doubles(sighting.box),
            long(len(name)),
            name,
            NULL if sighting.extent is None else _optional_doubles(sighting.extent),
            optional_string(sighting.duplicate_of),
        )
    )
