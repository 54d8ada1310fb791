"""Ingests each room or street into a temporary memory, and compares its map with the truth."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from waylog.evaluation.maps.scoring import Comparison, compare, summary, true_counts
from waylog.evaluation.maps.truth import Scene
from waylog.evaluation.scratch import temporary_memory

logger = logging.getLogger(__name__)


class KindCount(NamedTuple):
    """How many things of one kind a room has."""

    answer: int | None
    """What `ask` says, or None if it gives no number."""
    truth: int


class SceneRun(NamedTuple):
    """What Waylog made of one room or street."""

    name: str
    comparison: Comparison
    counts: dict[str, KindCount]
    rejects: int
    """Inputs that could not be used, and that the map therefore lacks."""


def run_scene(scene: Scene, settings: Mapping[str, str], *, ask_counts: bool) -> SceneRun:
    """Map a scene from all of its frames and their own detections, with no vision model."""
    with temporary_memory("scene") as memory:
        memory.settings(settings)
        logger.info("Mapping %s.", scene.name)
        memory.ingest(scene.recording, every=0, detector="none", captioner="none")
        counts = {
            kind: KindCount(memory.ask(f"How many {_plural(kind)} are there?").count, truth)
            for kind, truth in (true_counts(scene.things) if ask_counts else {}).items()
        }
        return SceneRun(scene.name, compare(memory.objects(), scene.things), counts, memory.status().rejects)


def report(runs: Sequence[SceneRun]) -> dict[str, Any]:
    """Return the pooled scores, and under `scenes` each one's scores and mistakes."""
    return {
        **summary([run.comparison for run in runs]),
        "scenes": [_scene_report(run) for run in runs],
    }


def _scene_report(run: SceneRun) -> dict[str, Any]:
    return {
        "name": run.name,
        **summary([run.comparison]),
        "rejects": run.rejects,
        "counts": {kind: count._asdict() for kind, count in run.counts.items()},
        "wrong_objects": [
            {"label": state.label, "position": state.position, "sightings": state.sightings}
            for state in run.comparison.wrong
        ],
        "not_found": [
            {"name": thing.name, "position": thing.points[0]} for thing in run.comparison.not_found
        ],
    }


def _plural(kind: str) -> str:
    return kind + ("es" if kind.endswith(("s", "x", "ch", "sh")) else "s")
