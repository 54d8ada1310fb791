"""The map as a Parquet table, with a row for each object."""

import msgspec

from waylog.connectors.exports.saved_map import SavedMap, object_fields
from waylog.errors import needs_extra

with needs_extra("export", "Saving as Parquet"):
    import pyarrow as pa
    import pyarrow.parquet as pq

TIMESTAMP = pa.timestamp("us", "UTC")
SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "label": pa.string(),
        "score": pa.float64(),
        "x": pa.float64(),
        "y": pa.float64(),
        "z": pa.float64(),
        "position_source": pa.string(),
        "yaw": pa.float64(),
        "sightings": pa.int64(),
        "first_seen": TIMESTAMP,
        "last_seen": TIMESTAMP,
        "status": pa.string(),
        "confirmed": pa.bool_(),
        "confidence": pa.float64(),
        "ignored": pa.bool_(),
        "moving": pa.bool_(),
        "extent": pa.list_(pa.float64()),
        "viewpoint": pa.list_(pa.float64()),
        "labels": pa.map_(pa.string(), pa.float64()),
    }
)


def to_parquet(saved: SavedMap) -> bytes:
    """Return the objects as Parquet. The metadata `waylog` describes the map, in JSON."""
    table = object_table(saved).replace_schema_metadata({"waylog": msgspec.json.encode(saved.description())})
    pq.write_table(table, stream := pa.BufferOutputStream())
    return bytes(stream.getvalue())


def object_table(saved: SavedMap) -> pa.Table:
    """Return the objects as an Arrow table with `SCHEMA`."""
    rows = [
        object_fields(state)
        | {"first_seen": round(state.first_seen * 1e6), "last_seen": round(state.last_seen * 1e6)}
        for state in saved.objects
    ]
    return pa.Table.from_pylist(rows, SCHEMA)
