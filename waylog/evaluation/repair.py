"""`waylog eval repair`: every strategy on the same seeded episodes, scored by the simulator's truth."""

from collections import Counter
from typing import Any

from waylog.evaluation.episode import KINDS, STAGES, Episode
from waylog.evaluation.strategies import STRATEGIES
from waylog.evaluation.tabletop import NoiseRates

COUNTS = ("correct", "wrong", "needless_repairs", "disturbances", *STAGES)


def evaluate(seed: int, episodes: int) -> dict[str, Any]:
    """`correct` episodes end with every goal physically true. `wrong` ones claim so, and do not."""
    scores = {name: _score(name, seed, episodes) for name in STRATEGIES}
    return {**scores["explicit invalidation"], "strategies": scores}


def _score(strategy: str, seed: int, episodes: int) -> dict[str, Any]:
    counts, progress = Counter[str](), 0.0
    for number in range(episodes):
        episode = Episode(
            f"{seed} {number}", KINDS[number % len(KINDS)], STRATEGIES[strategy](), NoiseRates()
        )
        episode.run()
        progress += episode.progress
        counts += episode.counts
        counts["correct"] += episode.progress == 1
        counts["wrong"] += episode.progress < 1 and episode.claims_success
        counts["disturbances"] += len(episode.disturbances)
        counts.update(stage for disturbance in episode.disturbances for stage in disturbance.stages)
    return {
        "total": episodes,
        **{name: counts[name] for name in COUNTS},
        "progress": round(progress / episodes, 4),
    }
