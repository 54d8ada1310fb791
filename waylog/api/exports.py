"""Saving the map, and writing a file that a user named."""

from pathlib import Path

from waylog.api import filters
from waylog.api.handle import ScopeHandle
from waylog.connectors.exports.formats import ending_of, load_encoder
from waylog.connectors.exports.output_file import open_output
from waylog.connectors.exports.saved_map import SavedMap
from waylog.errors import RefusedError
from waylog.queries.objects import all_objects


def save_map(handle: ScopeHandle, path: Path, format: str | None, place: str | None, all: bool) -> int:
    """Write the map in a format, or in the one that the path's ending names. Return the number of objects."""
    encode = load_encoder(ending_of(path) if format is None else format)
    saved = read_saved_map(handle, place, all)
    write_output(handle, path, encode(saved))
    return len(saved.objects)


def read_saved_map(handle: ScopeHandle, place: str | None, all: bool) -> SavedMap:
    """Read the objects as `objects` lists them, with all the places or the one that is named."""
    with handle.view() as view:
        objects = all_objects(view.map, filters.inside_place(view, place), all=all)
        places = list(view.map.places()) if place is None else [filters.named_place(view, place)]
        frame, time = view.map.coordinate_frame(), view.now if handle.time is None else handle.time
        return SavedMap(handle.scope, frame.name if frame else "map", time, objects, places, all)


def write_output(handle: ScopeHandle, path: Path, content: bytes) -> None:
    """Write a file whole or not at all, unless it is one of the memory's own."""
    if handle.components.owns(path):
        raise RefusedError(f"{path} is one of Waylog's own files. Choose another path.")
    with open_output(path) as file:
        file.write(content)
