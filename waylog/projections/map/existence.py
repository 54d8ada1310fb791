"""The evidence that an object exists, the votes for its label, and the confidence that follows."""

import math
from typing import NamedTuple

from waylog.schemas.records import Sighting
from waylog.schemas.settings import Settings

MIN_CONFIDENCE = 0.5
"""An object with less is doubtful."""
UNSCORED_SUPPORT = 3.0
"""The support of a sighting without a score. It is somebody's statement more than a detector's guess."""
MIN_SUPPORT = 0.001
MISS_WEIGHT = 0.03
"""What each miss adds to the square root of their number. It keeps a rare false box from adding up."""
MAX_MISSES_IN_A_ROW = 12
"""More say nothing new: a detector that is blind to a thing from one side stays blind to it."""
VOTE_WINDOW = 100
"""Past this many sightings the old votes fade."""
MAX_VOTED_LABELS = 20


class Existence(NamedTuple):
    """The running evidence for and against an object's existence.

    A miss is a frame that looked at the object's position and did not report it.
    """

    support: float = 0.0
    """The sum of its sightings' squared scores."""
    misses: int = 0
    """The misses before its last sighting."""
    recent_misses: int = 0
    """The misses since."""
    has_bare_label: bool = False
    has_detection: bool = False
    """Whether any sighting had a position, a bearing or a box."""
    lacks_depth: bool = True
    """Whether every sighting was a box without depth, in a frame that had depth."""
    has_passed: bool = False
    """Whether it was lost from sight while moving, and had never been seen at rest."""

    def plus(self, sighting: Sighting, misses: int, *, lacks_depth: bool) -> "Existence":
        """Return the evidence after a sighting, which came after this many more misses."""
        is_bare = sighting.is_bare
        return Existence(
            self.support + support_of(sighting),
            self.misses + misses,
            0,
            self.has_bare_label or is_bare,
            self.has_detection or not is_bare,
            self.lacks_depth and lacks_depth,
        )

    def confidence(self, agreement: float, settings: Settings) -> float:
        """Return the confidence that the object exists, by Laplace's rule of succession.

        `agreement` is the share of sightings that agree on its label. Misses are correlated, so they count
        mostly by their square root: a real object is missed in most frames, but seen in many.
        """
        misses = 0 if self.has_bare_label else self.misses + self.recent_misses
        support, doubt = agreement * self.support, math.sqrt(misses) + MISS_WEIGHT * misses
        return round((1 + support) / (2 + support + settings.graph_doubt * doubt), 3)


def support_of(sighting: Sighting) -> float:
    """Return the weight of a sighting, as evidence for its object and as a vote for its label."""
    return UNSCORED_SUPPORT if sighting.score is None else max(sighting.score * sighting.score, MIN_SUPPORT)


def with_vote(votes: dict[str, float], sighting: Sighting, support: float) -> dict[str, float]:
    """Return each label's share after a sighting, the greatest first. A tie keeps its order.

    `support` is that of all the object's sightings, with this one.
    """
    if len(votes) == 1 and sighting.label in votes:
        return votes
    label, weight = sighting.label, max(support_of(sighting) / support, 1 / VOTE_WINDOW)
    shares = {text: share * (1 - weight) for text, share in votes.items()}
    shares[label] = shares.get(label, 0.0) + weight
    ranked = sorted(shares.items(), key=lambda vote: -round(vote[1], 5))[:MAX_VOTED_LABELS]
    return {text: round(share, 9) for text, share in ranked}
