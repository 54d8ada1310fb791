"""The map beside the truth, as two top-down plots with the same axes."""

from collections.abc import Sequence
from typing import NamedTuple

from waylog.connectors.exports.plot import PLAIN_TEXT, PointLabel, draw_labels, encode_figure, truncate
from waylog.errors import needs_extra
from waylog.evaluation.maps.runs import SceneRun
from waylog.evaluation.maps.scoring import Comparison, summary

with needs_extra("server", "Plotting"):
    from matplotlib import rc_context
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, VERMILION, PURPLE, GREY = "#0072b2", "#d55e00", "#b0478a", "#8a94a0"
MIN_DISTINCT_SHARE = 0.1
"""A panel gets no labels if fewer than this share of them differ, as along a street of cars."""


class Series(NamedTuple):
    """The objects or things that share an outcome, and how they are drawn."""

    title: str
    colour: str
    marker: str
    members: list[tuple[str, Sequence[Sequence[float]]]]
    """Each one's label, and its position or path."""


def render_comparison(runs: Sequence[SceneRun], format: str) -> bytes:
    """Return the bytes of an image file with a row for each scene: its map, and then its truth."""
    with rc_context(PLAIN_TEXT):
        figure = Figure(figsize=(18, 7.5 * len(runs)), dpi=110, layout="constrained")
        panels: list[tuple[Axes, list[Series]]] = []
        for run, (left, right) in zip(runs, figure.subplots(len(runs), 2, squeeze=False), strict=True):
            name, scores = truncate(run.name), summary([run.comparison])
            right.sharex(left)
            right.sharey(left)
            left.set_title(f"{name}: the map, with precision {scores['precision']:.2f}")
            right.set_title(f"{name}: the truth, with recall {scores['recall']:.2f}")
            panels += [(left, _map_series(run.comparison)), (right, _truth_series(run.comparison))]
        for axes, all_series in panels:
            _draw(axes, all_series)
        for axes, _ in panels[::2]:
            _widen(axes)
        figure.draw_without_rendering()
        for axes, all_series in panels:
            _label(axes, all_series)
        return encode_figure(figure, format)


def _map_series(comparison: Comparison) -> list[Series]:
    """Return the objects by outcome, with the mistakes first."""
    return [
        Series(title, colour, marker, [(state.label, [state.position]) for state in objects])
        for title, colour, marker, objects in (
            ("wrong", VERMILION, "X", comparison.wrong),
            ("missing", PURPLE, "s", comparison.missing),
            ("right", BLUE, "o", comparison.right),
        )
    ]


def _truth_series(comparison: Comparison) -> list[Series]:
    """Return the things by outcome, with the mistakes first."""
    return [
        Series(title, colour, marker, [(thing.name, thing.points) for thing in things])
        for title, colour, marker, things in (
            ("required, not found", VERMILION, "^", comparison.not_found),
            ("found", BLUE, "o", comparison.found),
            ("not required, not found", GREY, ".", comparison.optional),
        )
    ]


def _draw(axes: Axes, all_series: Sequence[Series]) -> None:
    """Draw one panel's marks, the paths of what moves, and the legend."""
    for rank, series in enumerate(all_series):
        paths = [points for _, points in series.members]
        for path in paths:
            axes.plot(*zip(*(point[:2] for point in path), strict=True), color=series.colour, linewidth=0.8)
        axes.scatter(
            [path[0][0] for path in paths],
            [path[0][1] for path in paths],
            s=50,
            color=series.colour,
            marker=series.marker,
            edgecolors="white",
            linewidths=0.4,
            zorder=3 + len(all_series) - rank,  # No mistake is hidden under what is right.
            label=f"{series.title} ({len(paths)})",
        )
    axes.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
    axes.margins(0.1)
    axes.grid(alpha=0.2)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.07), ncols=len(all_series), frameon=False)


def _widen(axes: Axes) -> None:
    """Extend one axis until the panel is 4 by 3, so that a straight street does not flatten it."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    unit = max((right - left) / 4, (top - bottom) / 3) / 2
    x, y = (left + right) / 2, (bottom + top) / 2
    axes.set(xlim=(x - 4 * unit, x + 4 * unit), ylim=(y - 3 * unit, y + 3 * unit))


def _label(axes: Axes, all_series: Sequence[Series]) -> None:
    """Label one panel's marks, the mistakes first, except for the things that cost nothing."""
    labels = [
        PointLabel(points[0][0], points[0][1], truncate(text), series.colour)
        for series in all_series
        if series.colour != GREY
        for text, points in series.members
    ]
    if len({label.text for label in labels}) >= MIN_DISTINCT_SHARE * len(labels):
        draw_labels(axes, labels)
