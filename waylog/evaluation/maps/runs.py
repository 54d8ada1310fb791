"""Ingests each room or street into a temporary memory, and compares its map with the truth."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from waylog.api.memory import Memory
from waylog.evaluation.maps.scoring import Comparison, compare, summary, true_counts
from waylog.evaluation.maps.searches import Outcome, outcome_report, search_by_text, search_summary
from waylog.evaluation.maps.truth import Scene, Search, load_searches
from waylog.evaluation.scratch import temporary_memory
from waylog.models.vision import NO_MODEL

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
    searches: dict[str, list[Outcome]]
    """By kind of search: `text`, `absent` and `picture`. Empty unless an image embedder was named."""


def run_scene(
    scene: Scene, settings: Mapping[str, str], *, ask_counts: bool, image_embedder: str | None = None
) -> SceneRun:
    """Map a scene from all of its frames and their own detections, with no detector or captioner.

    If an image embedder is named, a room's searches are run too. With `none`, they go by label alone.
    """
    searches = load_searches(scene) if image_embedder else []
    with temporary_memory("scene") as memory:
        memory.settings(settings)
        logger.info("Mapping %s.", scene.name)
        memory.ingest(
            scene.recording,
            every=0,
            detector="none",
            captioner="none",
            image_embedder=image_embedder or NO_MODEL,
        )
        counts = {
            kind: KindCount(memory.ask(f"How many {_plural(kind)} are there?").count, truth)
            for kind, truth in (true_counts(scene.things) if ask_counts else {}).items()
        }
        outcomes = _run_searches(memory, scene, searches, image_embedder) if image_embedder else {}
        comparison = compare(memory.objects(), scene.things)
        return SceneRun(scene.name, comparison, counts, memory.status().rejects, outcomes)


def _run_searches(
    memory: Memory, scene: Scene, searches: Sequence[Search], image_embedder: str
) -> dict[str, list[Outcome]]:
    """Search a mapped room by text, and by picture if it has appearance."""
    outcomes = {
        "text": search_by_text(memory, [search for search in searches if search.answers]),
        "absent": search_by_text(memory, [search for search in searches if not search.answers]),
    }
    if image_embedder.lower() != NO_MODEL:
        from waylog.evaluation.maps.picture_searches import search_by_picture

        outcomes["picture"] = search_by_picture(memory, scene)
    return outcomes


def report(runs: Sequence[SceneRun]) -> dict[str, Any]:
    """Return the pooled scores, and under `scenes` each one's scores and mistakes."""
    searches = {
        kind: search_summary([outcome for run in runs for outcome in run.searches[kind]])
        for kind in runs[0].searches
    }
    return {
        **summary([run.comparison for run in runs]),
        **({"searches": searches} if searches else {}),
        "scenes": [_scene_report(run) for run in runs],
    }


def _scene_report(run: SceneRun) -> dict[str, Any]:
    searches = {
        kind: {**search_summary(outcomes), "outcomes": list(map(outcome_report, outcomes))}
        for kind, outcomes in run.searches.items()
    }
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
        **({"searches": searches} if searches else {}),
    }


def _plural(kind: str) -> str:
    return kind + ("es" if kind.endswith(("s", "x", "ch", "sh")) else "s")
