"""The evidence that an object exists, the votes for its label, and the confidence that follows."""

import math
from functools import lru_cache

from waylog.projections.map.rays import rounded
from waylog.schemas.fields import Value
from waylog.schemas.settings import Settings

MIN_CONFIDENCE = 0.5
"""An object with less is doubtful."""
UNSCORED_SUPPORT = 3.0
"""The support of a sighting without a score. It is somebody's statement more than a detector's guess."""
OVERCONFIDENCE, MAX_DISCOUNT, MIN_SUPPORT = 7.0, 3.0, 0.001
"""Detectors are too sure of themselves, so a score of 0.9 has about half the support of a score of 1."""
MISS_WEIGHT = 0.125
"""The least that a miss weighs, however many there are. It keeps a rare false box from adding up."""
CHANCE_SIGHTINGS, MISSES_PER_REPEAT = 4, 2.0
"""Beyond the first few, each sighting withstands this many misses, however low the detector's scores are."""
MAX_MISSES_IN_A_ROW = 12
"""More say nothing new: a detector that is blind to a thing from one side stays blind to it."""
VOTE_WINDOW = 100
"""Past this many sightings the old votes fade."""
MAX_VOTED_LABELS = 20


class Existence(Value, frozen=True, array_like=True):
    """The running evidence for and against an object's existence.

    A miss is a frame that looked at the object's position and did not report it. It counts as up to 1.
    """

    support: float = 0.0
    """The sum of its sightings' supports."""
    sightings: int = 0
    misses: float = 0.0
    """The misses before its last sighting."""
    recent_misses: float = 0.0
    """The misses since."""
    has_bare_label: bool = False
    has_detection: bool = False
    """Whether any sighting had a position, a bearing or a box."""
    lacks_depth: bool = True
    """Whether every sighting was a box without depth, in a frame that had depth."""
    has_passed: bool = False
    """Whether it was lost from sight while moving, and had never been seen at rest."""

    def plus(self, support: float, misses: float, is_bare: bool, lacks_depth: bool) -> "Existence":
        """Return the evidence after a sighting of this support, which came after this many more misses."""
        return Existence(
            self.support + support,
            self.sightings + 1,
            self.misses + misses,
            0.0,
            self.has_bare_label or is_bare,
            self.has_detection or not is_bare,
            self.lacks_depth and lacks_depth,
        )

    def confidence(self, agreement: float, settings: Settings) -> float:
        """Return the confidence that the object exists, by Laplace's rule of succession.

        `agreement` is the share of sightings that agree on its label. Misses are correlated, so they count
        by their square root: a real object is missed in most frames, but seen in many.
        """
        misses = 0 if self.has_bare_label else self.misses + self.recent_misses
        support, doubt = agreement * self.support, math.sqrt(misses)
        if doubt < MISS_WEIGHT * misses:
            doubt = MISS_WEIGHT * misses
        repeats = agreement * self.sightings - CHANCE_SIGHTINGS
        if repeats > 0 and doubt > (most := support * misses / (MISSES_PER_REPEAT * repeats)):
            doubt = most
        return rounded((1 + support) / (2 + support + settings.graph_doubt * doubt), 1000)


@lru_cache(maxsize=1024)
def support_of(score: float | None) -> float:
    """Return the weight of a sighting, as evidence for its object and as a vote for its label."""
    if score is None:
        return UNSCORED_SUPPORT
    return max(score / min(1 + OVERCONFIDENCE * (1 - score), MAX_DISCOUNT), MIN_SUPPORT)


def with_vote(votes: dict[str, float], label: str, weight: float) -> dict[str, float]:
    """Return each label's share after a vote, the greatest first. A tie keeps its order.

    `weight` is the sighting's share of the support of all the object's sightings.
    """
    if len(votes) == 1 and label in votes:
        return votes
    weight = weight if weight > 1 / VOTE_WINDOW else 1 / VOTE_WINDOW
    shares = dict(votes)
    shares.setdefault(label, 0.0)
    for text, share in shares.items():
        shares[text] = rounded(share * (1 - weight) + (weight if text == label else 0.0), 10**9)
    if label == next(iter(votes)):  # The others have all shrunk alike.
        return shares
    return dict(sorted(shares.items(), key=lambda vote: -rounded(vote[1], 10**5))[:MAX_VOTED_LABELS])


def ranked_votes(votes: dict[str, float]) -> dict[str, float]:
    """Return the shares of the labels with the most votes, the greatest first."""
    total = math.fsum(votes.values())
    ranked = sorted(votes.items(), key=lambda vote: -rounded(vote[1], 10**5))[:MAX_VOTED_LABELS]
    return {label: rounded(share / total, 10**9) for label, share in ranked}
