"""The map as a top-down plot, drawn with Matplotlib."""

import io
import math

import numpy as np

from waylog.errors import InvalidInputError, RefusedError, needs_extra
from waylog.queries.map_chart import MapDrawing, MapMarker

with needs_extra("server", "Plotting"):
    from matplotlib import rc_context
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.patches import Circle, Polygon
    from matplotlib.transforms import Bbox

FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
MAX_DRAWN_LABELS = 150
LABEL_ANCHORS = [
    ((5, 3), "left", "bottom"),
    ((-5, -3), "right", "top"),
    ((0, 7), "center", "bottom"),
    ((0, -7), "center", "top"),
]
TEXT_COLOUR, MISSING_COLOUR, PLACE_COLOUR = "#1f2933", "#c2410c", "#64748b"


def render_map(drawing: MapDrawing, title: str, format: str) -> bytes:
    """Return a top-down plot of the map as the bytes of an image file, in one of `FORMATS`."""
    if format not in FORMATS:
        raise InvalidInputError(f"A picture's name ends in one of .{', .'.join(FORMATS)}.")
    if drawing.extent is None:
        raise RefusedError("There are no poses or objects to plot. `waylog ingest` adds a recording.")
    with rc_context({"text.parse_math": False}):  # A label with dollar signs is no formula.
        figure = Figure(figsize=(12, 8), dpi=130, layout="constrained")
        axes = figure.add_subplot(title=title, xlabel="x (m)", ylabel="y (m)")
        axes.set_aspect("equal", adjustable="datalim")
        axes.margins(0.1)
        axes.grid(alpha=0.2)
        _draw(axes, drawing)
        figure.draw_without_rendering()
        _draw_labels(axes, drawing.marks)
        figure.savefig(image := io.BytesIO(), format=format)
    return image.getvalue()


def _draw(axes: Axes, drawing: MapDrawing) -> None:
    """Draw the places, the robots' paths, the objects and the legend."""
    for place in drawing.places:
        x, y = place.centre or max(place.polygon or [], key=lambda corner: corner[1])
        shape = Polygon(place.polygon) if place.polygon else Circle((x, y), place.radius or 0)
        shape.set(color=PLACE_COLOUR, alpha=0.1)
        axes.add_patch(shape)
        top = y + (place.radius or 0)
        axes.text(x, top, _truncate(place.name), color=PLACE_COLOUR, ha="center", va="bottom")
    legend = {}
    for track in drawing.tracks:
        points = [point for line in track.lines for point in (*line, [math.nan] * 2)]
        [legend[f"path of {_truncate(track.robot)}"]] = axes.plot(
            *zip(*points, track.pose[:2], strict=True), linewidth=1.2, marker="s", markevery=[len(points)]
        )
    for status, colour in (("present", TEXT_COLOUR), ("missing", MISSING_COLOUR)):
        if marks := [mark for mark in drawing.marks if mark.status == status]:
            xs, ys, sizes = zip(*((m.x, m.y, 14 + 10 * math.log(m.count)) for m in marks), strict=True)
            legend[f"objects, {status}"] = axes.scatter(xs, ys, sizes, colour, zorder=3)  # type: ignore[assignment]
    axes.figure.legend(legend.values(), legend, loc="outside lower center", ncols=6, frameon=False)


def _draw_labels(axes: Axes, marks: list[MapMarker]) -> None:
    """Label the objects, the most often seen first, leaving out any that would cover a mark, text or edge."""
    dots = axes.transData.transform([(mark.x, mark.y) for mark in marks] or np.empty((0, 2)))
    occupied = [Bbox([dot - 5, dot + 5]) for dot in dots] + [text.get_window_extent() for text in axes.texts]
    for mark in marks[:MAX_DRAWN_LABELS]:
        name = _truncate(mark.label) + (f" +{mark.count - 1}" if mark.count > 1 else "")
        text = axes.annotate(name, (mark.x, mark.y), (0, 0), textcoords="offset points", fontsize=8)
        text.set_in_layout(False)
        for offset, horizontal, vertical in LABEL_ANCHORS:
            text.set(position=offset, horizontalalignment=horizontal, verticalalignment=vertical)
            box = text.get_window_extent().padded(2)
            if axes.bbox.count_contains(box.corners()) == 4 and not box.count_overlaps(occupied):
                occupied.append(box)
                break
        else:
            text.remove()


def _truncate(text: str) -> str:
    """Return the text's printable characters, cut to 32 with an ellipsis."""
    printable = "".join(filter(str.isprintable, text))
    return printable if len(printable) <= 32 else f"{printable[:31]}…"
