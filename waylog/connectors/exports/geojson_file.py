"""The map as GeoJSON, with a Point for each object."""

from waylog.connectors.exports.saved_map import SavedMap, object_fields
from waylog.errors import needs_extra
from waylog.schemas.records import ObjectState
from waylog.schemas.times import to_iso

with needs_extra("export", "Saving as GeoJSON"):
    import geojson

LOCAL_METRES = 'LOCAL_CS["Waylog map",UNIT["metre",1],AXIS["x",EAST],AXIS["y",NORTH]]'
"""RFC 7946 has no `crs`, but GDAL still reads it. Without one, it takes the coordinates for degrees."""
UNROUNDED = 30
"""More decimals than a coordinate has. The library would round to six."""


def to_geojson(saved: SavedMap) -> bytes:
    """Return a FeatureCollection of the objects alone. The places are in its foreign member `waylog`."""
    collection = geojson.FeatureCollection(
        [_feature(state) for state in saved.objects],
        crs={"type": "name", "properties": {"name": LOCAL_METRES}},
        waylog=saved.description(),
    )
    text: str = geojson.dumps(collection)
    return f"{text}\n".encode()


def _feature(state: ObjectState) -> geojson.Feature:
    times = {"first_seen": to_iso(state.first_seen), "last_seen": to_iso(state.last_seen)}
    point = geojson.Point(state.position, precision=UNROUNDED)
    return geojson.Feature(state.id, point, object_fields(state) | times)
