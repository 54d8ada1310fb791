"""The map as a Rerun recording. It is written into memory, with no viewer, server or connection."""

import numpy as np

from waylog.connectors.exports.saved_map import DOT_DIAMETER, PLACE_COLOUR, SavedMap, colour_of, outline_of
from waylog.errors import UnavailableError, needs_extra

with needs_extra("export", "Saving a Rerun recording"):
    import rerun as rr

from waylog.connectors.exports.parquet_file import object_table

MAX_SHOWN_LABELS = 300
"""With more objects, Rerun shows a label only for the one that is pointed at."""


def to_rerun(saved: SavedMap) -> bytes:
    """Return a recording of the objects, their extents and the places. It is static: it has no timeline."""
    with rr.RecordingStream("waylog") as recording:
        if not rr.is_enabled(recording):
            raise UnavailableError("The variable RERUN has turned Rerun off. Unset it to save a recording.")
        stream = rr.binary_stream(recording)
        recording.send_recording_name(saved.scope)
        for path, components in _entities(saved).items():
            recording.log(path, *components, static=True, strict=True)
    recording.disconnect()  # It writes the footer.
    return stream.read() or b""


def _entities(saved: SavedMap) -> dict[str, list[rr.AsComponents]]:
    """Return what is logged at each entity path. Each is one batch, however many objects there are."""
    objects, table = saved.objects, object_table(saved)
    colours = np.array([colour_of(state) for state in objects], np.uint8).reshape(-1, 3)
    positions = np.array([state.position for state in objects]).reshape(-1, 3)
    sized = [number for number, state in enumerate(objects) if state.extent]
    points = rr.Points3D(
        positions,
        radii=DOT_DIAMETER / 2,
        colors=colours,
        labels=table["label"].combine_chunks(),
        show_labels=len(objects) <= MAX_SHOWN_LABELS,
    )
    fields = rr.AnyValues(**{name: table[name].combine_chunks() for name in table.column_names})
    sizes = np.array([objects[number].extent for number in sized]).reshape(-1, 3)
    boxes = rr.Boxes3D(centers=positions[sized], sizes=sizes, colors=colours[sized])
    outlines = rr.LineStrips3D(
        [np.array(outline_of(place)) for place in saved.places],
        colors=PLACE_COLOUR,
        labels=[place.name for place in saved.places],
    )
    return {
        "/": [rr.ViewCoordinates.RIGHT_HAND_Z_UP],
        "objects": [points, fields],
        "extents": [boxes, rr.AnyValues(id=table["id"].combine_chunks().take(np.array(sized, int)))],
        "places": [outlines],
    }
