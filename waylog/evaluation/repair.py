"""`waylog eval repair`: every strategy on the same seeded episodes, scored by the simulator's truth."""

from collections import Counter
from collections.abc import Mapping
from statistics import median
from typing import Any

from waylog.evaluation.episode import KINDS, STAGES, Episode
from waylog.evaluation.strategies import STRATEGIES
from waylog.evaluation.tabletop import NoiseRates
from waylog.schemas.events import ChangeSettings

COUNTS = ("correct", "wrong", "needless_repairs", "disturbances", *STAGES)


def evaluate(
    seed: int, episodes: int, cameras: int = 1, settings: Mapping[str, float] | None = None
) -> dict[str, Any]:
    """Run every repair strategy on the same episodes, and return the scores with Waylog's on top.

    `correct` episodes end with every goal physically true. `wrong` ones claim so, and do not. The delays
    are the seconds from a disturbance to the withdrawal of its goal.
    """
    scores = {name: score(name, seed, episodes, cameras, settings or {}) for name in STRATEGIES}
    return {**scores["explicit invalidation"], "strategies": scores}


def score(name: str, seed: int, episodes: int, cameras: int, settings: Mapping[str, float]) -> dict[str, Any]:
    """Run the named strategy on the seed's episodes, and return its totals."""
    counts, progress, delays = Counter[str](), 0.0, list[float]()
    for number in range(episodes):
        kind, strategy = KINDS[number % len(KINDS)], STRATEGIES[name]()
        strategy.feed(ChangeSettings(dict(settings), time=0.0))
        episode = Episode(f"{seed} {number}", kind, strategy, NoiseRates(), cameras)
        episode.run()
        progress += episode.progress
        counts += episode.counts
        counts["correct"] += episode.progress == 1
        counts["wrong"] += episode.progress < 1 and episode.claims_success
        counts["disturbances"] += len(episode.disturbances)
        counts.update(stage for disturbance in episode.disturbances for stage in disturbance.stages)
        delays += [found.delay for found in episode.disturbances if found.delay is not None]
    return {
        "total": episodes,
        **{count: counts[count] for count in COUNTS},
        "progress": round(progress / episodes, 4),
        "median_delay": median(delays) if delays else None,
        "longest_delay": max(delays, default=None),
    }
