"""The formats in which a map is saved. Each one's library is imported only when it is asked for."""

import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from waylog.connectors.exports.saved_map import SavedMap
from waylog.errors import InvalidInputError

MapEncoder = Callable[[SavedMap], bytes]


class MapFormat(NamedTuple):
    """A file format: its name, its media type, and the `module:function` of this package that writes it."""

    title: str
    media_type: str
    function: str


MAP_FORMATS = {
    "geojson": MapFormat("GeoJSON", "application/geo+json", "geojson_file:to_geojson"),
    "parquet": MapFormat("Parquet", "application/vnd.apache.parquet", "parquet_file:to_parquet"),
    "mcap": MapFormat("MCAP", "application/octet-stream", "mcap_file:to_mcap"),
    "rrd": MapFormat("a Rerun recording", "application/octet-stream", "rerun_file:to_rerun"),
    "csv": MapFormat("CSV", "text/csv", "spreadsheet:to_csv"),
}
"""By ending."""


def ending_of(path: Path) -> str:
    """Return the one of `MAP_FORMATS` that a file's name ends in, in any letter case."""
    for ending in MAP_FORMATS:
        if path.name.lower().endswith(f".{ending}"):
            return ending
    raise InvalidInputError(
        f"Cannot save {str(path)!r}: the name must end in one of .{', .'.join(MAP_FORMATS)}."
    )


def load_encoder(ending: str) -> MapEncoder:
    """Return the function that writes a format, or raise if it is unknown or its library is not installed."""
    if (format := MAP_FORMATS.get(str(ending).lower())) is None:
        raise InvalidInputError(f"There is no format {ending!r}. The formats are {', '.join(MAP_FORMATS)}.")
    encoder: MapEncoder = pkgutil.resolve_name(f"{__package__}.{format.function}")
    return encoder
