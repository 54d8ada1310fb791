"""The map as a top-down plot, drawn with Matplotlib."""

import io
import logging
import math
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from waylog.errors import InvalidInputError, RefusedError, needs_extra
from waylog.queries.map_chart import MapDrawing, MapMarker
from waylog.schemas.floor_plans import FREE, OCCUPIED, FloorPlan

with needs_extra("server", "Plotting"):
    from matplotlib import rc_context
    from matplotlib.axes import Axes
    from matplotlib.colors import LinearSegmentedColormap
    from matplotlib.figure import Figure
    from matplotlib.image import AxesImage
    from matplotlib.patches import Circle, Polygon
    from matplotlib.transforms import Affine2D, Bbox

FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
MAX_DRAWN_LABELS = 150
LABEL_ANCHORS = [
    ((5, 3), "left", "bottom"),
    ((-5, -3), "right", "top"),
    ((0, 7), "center", "bottom"),
    ((0, -7), "center", "top"),
]
TEXT_COLOUR, MISSING_COLOUR, PLACE_COLOUR = "#1f2933", "#c2410c", "#64748b"
UNKNOWN_COLOUR = "#f1f4f7"
PLAN_COLOURS = LinearSegmentedColormap.from_list("plan", ["white", "#a0abb8"]).with_extremes(
    over=UNKNOWN_COLOUR
)
PLAIN_TEXT: dict[Any, bool] = {"text.parse_math": False}
"""Matplotlib's settings under which a label with dollar signs is no formula."""
MISSING_GLYPHS = (
    "The font lacks some characters of the names, so they are drawn as boxes. "
    "Add a font that has them to `font.family` in Matplotlib's matplotlibrc."
)

logger = logging.getLogger(__name__)


class PointLabel(NamedTuple):
    """The text to write beside a point of a plot."""

    x: float
    y: float
    text: str
    colour: str = "black"


def picture_format(file: Path) -> str:
    """Return the one of `FORMATS` that a file's name ends in."""
    if (format := file.suffix[1:].lower()) not in FORMATS:
        raise InvalidInputError(f"A picture's name ends in one of .{', .'.join(FORMATS)}.")
    return format


def encode_figure(figure: Figure, format: str) -> bytes:
    """Return a figure as the bytes of an image file."""
    figure.savefig(image := io.BytesIO(), format=format)
    return image.getvalue()


def render_map(
    drawing: MapDrawing, title: str, format: str, plan: tuple[FloorPlan, bytes] | None = None
) -> bytes:
    """Return a top-down plot of the map as the bytes of an image file, in one of `FORMATS`.

    `plan` is a floor plan to draw under it, with its compressed cells.
    """
    if drawing.extent is None and not plan:
        raise RefusedError("There are no poses or objects to plot. `waylog ingest` adds a recording.")
    with rc_context(PLAIN_TEXT), _logged_warnings():
        figure = Figure(figsize=(12, 8), dpi=130, layout="constrained")
        axes = figure.add_subplot(title=title, xlabel="x (m)", ylabel="y (m)")
        axes.set_aspect("equal", adjustable="datalim")
        axes.margins(0.1)
        axes.grid(alpha=0.2)
        if plan:
            _draw_plan(axes, *plan)
        _draw(axes, drawing)
        figure.draw_without_rendering()
        draw_labels(axes, [_label_of(mark) for mark in drawing.marks])
        return encode_figure(figure, format)


@contextmanager
def _logged_warnings() -> Iterator[None]:
    """Log each of Matplotlib's warnings once, and all those of missing characters as one."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph")
        yield
    texts = (str(warning.message) for warning in caught)
    for text in dict.fromkeys(MISSING_GLYPHS if text.startswith("Glyph") else text for text in texts):
        logger.warning("%s", text)


def _draw_plan(axes: Axes, plan: FloorPlan, packed: bytes) -> None:
    """Draw a floor plan, turned and moved to its origin."""
    cells = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(plan.rows, plan.columns)
    x, y, yaw = plan.origin
    image = AxesImage(axes, cmap=PLAN_COLOURS, origin="lower", extent=(0, plan.columns, 0, plan.rows))
    image.set(data=cells, clim=(FREE, OCCUPIED), zorder=0)
    image.set_transform(Affine2D().scale(plan.resolution).rotate(yaw).translate(x, y) + axes.transData)
    axes.add_image(image)
    axes.set_facecolor(UNKNOWN_COLOUR)
    axes.update_datalim(plan.corners)
    axes.autoscale()


def _draw(axes: Axes, drawing: MapDrawing) -> None:
    """Draw the places, the robots' paths, the objects and the legend."""
    for place in drawing.places:
        x, y = place.centre or max(place.polygon or [], key=lambda corner: corner[1])
        shape = Polygon(place.polygon) if place.polygon else Circle((x, y), place.radius or 0)
        shape.set(color=PLACE_COLOUR, alpha=0.1)
        axes.add_patch(shape)
        top = y + (place.radius or 0)
        name = truncate(place.name) + ("" if place.floor is None else f" (z = {place.floor:g})")
        axes.text(x, top, name, color=PLACE_COLOUR, ha="center", va="bottom")
    legend = {}
    for track in drawing.tracks:
        points = [point for line in track.lines for point in (*line, [math.nan] * 2)]
        [legend[f"path of {truncate(track.robot)}"]] = axes.plot(
            *zip(*points, track.pose[:2], strict=True), linewidth=1.2, marker="s", markevery=[len(points)]
        )
    for status, colour in (("present", TEXT_COLOUR), ("missing", MISSING_COLOUR)):
        if marks := [mark for mark in drawing.marks if mark.status == status]:
            xs, ys, sizes = zip(*((m.x, m.y, 14 + 10 * math.log(m.count)) for m in marks), strict=True)
            legend[f"objects, {status}"] = axes.scatter(xs, ys, sizes, colour, zorder=3)  # type: ignore[assignment]
    axes.figure.legend(legend.values(), legend, loc="outside lower center", ncols=6, frameon=False)


def _label_of(mark: MapMarker) -> PointLabel:
    others = f" +{mark.count - 1}" if mark.count > 1 else ""
    return PointLabel(mark.x, mark.y, truncate(mark.label) + others)


def draw_labels(axes: Axes, labels: Sequence[PointLabel]) -> None:
    """Write the labels in their order, leaving out any that would cover a point, a text or the edge."""
    dots = axes.transData.transform([(label.x, label.y) for label in labels] or np.empty((0, 2)))
    occupied = [Bbox([dot - 5, dot + 5]) for dot in dots] + [text.get_window_extent() for text in axes.texts]
    for x, y, name, colour in labels[:MAX_DRAWN_LABELS]:
        text = axes.annotate(name, (x, y), (0, 0), textcoords="offset points", fontsize=8, color=colour)
        text.set_in_layout(False)
        for offset, horizontal, vertical in LABEL_ANCHORS:
            text.set(position=offset, horizontalalignment=horizontal, verticalalignment=vertical)
            box = text.get_window_extent().padded(2)
            if axes.bbox.count_contains(box.corners()) == 4 and not box.count_overlaps(occupied):
                occupied.append(box)
                break
        else:
            text.remove()


def truncate(text: str) -> str:
    """Return the text's printable characters, cut to 32 with an ellipsis."""
    printable = "".join(filter(str.isprintable, text))
    return printable if len(printable) <= 32 else f"{printable[:31]}…"
