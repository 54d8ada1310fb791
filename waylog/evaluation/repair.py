"""`waylog eval repair`: every strategy on the same seeded episodes, scored by the simulator's truth."""

from collections import Counter
from typing import Any

from waylog.evaluation.episode import KINDS, STAGES, Episode
from waylog.evaluation.strategies import STRATEGIES
from waylog.evaluation.tabletop import NoiseRates

COUNTS = ("correct", "wrong", "needless_repairs", "disturbances", *STAGES)


def evaluate(seed: int, episodes: int) -> dict[str, Any]:
    """Run every repair strategy on the same episodes, and return the scores with Waylog's on top.

    `correct` episodes end with every goal physically true. `wrong` ones claim so, and do not.
    """
    scores = {name: _score(name, seed, episodes) for name in STRATEGIES}
    return {**scores["explicit invalidation"], "strategies": scores}


def _score(strategy: str, seed: int, episodes: int) -> dict[str, Any]:
    """Run the named strategy on the seed's episodes, and return its totals."""
    counts, progress = Counter[str](), 0.0
    for number in range(episodes):
        kind = KINDS[number % len(KINDS)]
        episode = Episode(f"{seed} {number}", kind, STRATEGIES[strategy](), NoiseRates())
        episode.run()
        progress += episode.progress
        counts += episode.counts
        counts["correct"] += episode.progress == 1
        counts["wrong"] += episode.progress < 1 and episode.claims_success
        counts["disturbances"] += len(episode.disturbances)
        counts.update(stage for disturbance in episode.disturbances for stage in disturbance.stages)
    totals = {name: counts[name] for name in COUNTS}
    return {"total": episodes, **totals, "progress": round(progress / episodes, 4)}
