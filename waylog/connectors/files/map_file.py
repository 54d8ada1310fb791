"""A ROS map file as a floor plan: map_server's YAML, and the image that it names."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from waylog.connectors.choices import Choice
from waylog.connectors.files.errors import file_error
from waylog.connectors.grids import Cells, pack_grid
from waylog.connectors.sources import Recording
from waylog.errors import InvalidInputError
from waylog.schemas.fields import MAX_NAME_LENGTH, to_note
from waylog.schemas.floor_plans import FREE, OCCUPIED, UNKNOWN, SetFloorPlan

MAX_YAML_BYTES = 16 * 1024
MODES = ("trinary", "scale", "raw")
BOOLEANS = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}
MAX_PLAUSIBLE_YAW = 6.3
"""A whole turn in radians, as people round it."""
SAVED_UNKNOWN = 205
"""The grey that map_saver writes for an unknown cell, though its own thresholds may call it free."""


class MapMetadata(NamedTuple):
    """The keys of a map's YAML file."""

    image: str
    resolution: float
    origin: list[float]
    negate: bool
    free_thresh: float
    occupied_thresh: float
    mode: str


def read_map_file(path: Path) -> Recording:
    """Return a map file as a recording of one event, which sets the plan of the floor at z = 0."""
    try:
        metadata = _read_metadata(path)
        image = _find_image(path.parent, metadata.image)
        grid = pack_grid(_read_cells(image, metadata), metadata.resolution, metadata.origin)
        if grid is None:
            raise ValueError("every cell is unknown, so there is nothing to draw")
    except OSError as error:
        raise file_error(error, f"Cannot read {error.filename or path}: {error.strerror}.") from error
    except ValueError as error:
        raise InvalidInputError(f"Cannot use {path} as a floor plan: {error}.") from None
    name = to_note(path.name)[-MAX_NAME_LENGTH:]
    choices = [Choice("floor plan", name, f"of {grid.columns} by {grid.rows} cells of {grid.resolution:g} m")]
    if abs(yaw := metadata.origin[2]) > MAX_PLAUSIBLE_YAW:
        why = f"which is read as radians. If it is in degrees, write {math.radians(yaw):.4f}"
        choices.append(Choice("floor plan", f"a yaw of {yaw:g}", why, doubtful=True))
    if grid.resolution != metadata.resolution:
        why = f"as its cells of {metadata.resolution:g} m are too many to keep"
        choices.append(Choice("floor plan", "a coarser copy", why, doubtful=True))
    return Recording.of([SetFloorPlan(grid, name=name, time=0.0)], choices)


def _read_metadata(path: Path) -> MapMetadata:
    """Read and check the YAML file. The keys that have usual values may be left out."""
    keys = {"negate": "0", "free_thresh": "0.196", "occupied_thresh": "0.65", "mode": MODES[0]}
    keys |= _read_mapping(path)
    if missing := [name for name in ("image", "resolution", "origin") if not keys.get(name)]:
        raise ValueError(f"it has no {' or '.join(missing)}, which a ROS map file needs")
    image, resolution = _text("image", keys["image"]), _number("resolution", keys["resolution"])
    origin = _origin(keys["origin"])
    negate, mode = _text("negate", keys["negate"]).lower(), _text("mode", keys["mode"]).lower()
    if negate not in BOOLEANS:
        raise ValueError(f"its negate is {negate!r:.40}, and must be 0 or 1")
    if mode not in MODES:
        raise ValueError(f"its mode is {mode!r:.40}, and must be one of {', '.join(MODES)}")
    free, occupied = (_number(name, keys[name]) for name in ("free_thresh", "occupied_thresh"))
    if mode != "raw" and not 0 <= free <= occupied <= 1:
        raise ValueError(
            "its free_thresh and occupied_thresh must be from 0 to 1, with free_thresh the lower"
        )
    return MapMetadata(image, resolution, origin, BOOLEANS[negate], free, occupied, mode)


def _read_mapping(path: Path) -> dict[str, Any]:
    """Return a small YAML file's keys, with every scalar as text.

    An alias stays a reference, so a file that would expand without end costs nothing unless it is walked.
    """
    with path.open("rb") as file:
        if len(text := file.read(MAX_YAML_BYTES + 1)) > MAX_YAML_BYTES:
            raise ValueError(f"it is over the limit of {MAX_YAML_BYTES:,} bytes for a map's YAML file")
    try:
        keys = yaml.load(text.replace(b"\t", b" "), yaml.BaseLoader)  # ROS takes tabs, and PyYAML does not.
    except yaml.MarkedYAMLError as error:
        raise ValueError(f"line {error.problem_mark.line + 1} is not YAML: {error.problem:.200}") from None
    except yaml.YAMLError:
        raise ValueError("it is not text in UTF-8") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(keys, dict):
        raise ValueError("it has no lines such as `image: map.pgm`, which a ROS map file needs")
    return {name.strip().lower(): value for name, value in keys.items()}


def _text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"its {name} has a list or a mapping where one value belongs")
    return value.strip()


def _number(name: str, value: object) -> float:
    text = _text(name, value)
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"its {name} has {text!r:.40} where a number such as 0.05 belongs")
    return number


def _origin(value: object) -> list[float]:
    """Return x, y and yaw. map_saver writes a yaw of nan for a zero quaternion, which means no rotation."""
    if not (isinstance(value, list) and len(value) == 3):
        raise ValueError("its origin must be [x, y, yaw]")
    x, y, yaw = value
    if _text("origin", yaw).lower() in ("nan", "-nan", ".nan"):
        yaw = "0"
    return [_number("origin", number) for number in (x, y, yaw)]


def _find_image(folder: Path, name: str) -> Path:
    """Return the image that a map names. One with a path on another machine is looked for in the folder."""
    named = folder / name
    for path in (named, folder / name.replace("\\", "/").rpartition("/")[2]):
        if path.is_file():
            return path
    raise ValueError(f"its image {str(named)!r:.300} is missing, or is not a file")


def _read_cells(image: Path, metadata: MapMetadata) -> Cells:
    """Return the image's pixels as occupancies, by map_server's rules. Its bottom row comes first."""
    from waylog.perception.pictures import decode_grey

    with image.open("rb") as file:
        greys, is_opaque = decode_grey(file, f"image {image.name!r}")
    shades = np.arange(256) if metadata.negate else 255 - np.arange(256)
    darkness, free, occupied = shades / 255, metadata.free_thresh, metadata.occupied_thresh
    between = np.rint(OCCUPIED * (darkness - free) / (occupied - free or 1))
    by_grey = np.select(
        [darkness > occupied, darkness < free],
        [OCCUPIED, FREE],
        between if metadata.mode == "scale" else UNKNOWN,
    )
    if metadata.mode == "raw":
        by_grey = np.arange(256)
    elif metadata.mode == "trinary" and not metadata.negate and by_grey[SAVED_UNKNOWN] == FREE:
        by_grey[SAVED_UNKNOWN] = UNKNOWN
    cells: Cells = np.where(is_opaque, by_grey.astype(np.uint8)[greys], np.uint8(UNKNOWN))[::-1]
    return cells
