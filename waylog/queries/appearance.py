"""Search by appearance: from the crops that fit a query best to the things that they show."""

import math
from collections.abc import Callable, Collection, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from waylog.projections.views import MapView, ObjectNode, StoredCrop
from waylog.queries.crop_scores import CropScores

SHORTLIST = 24
"""How many objects are looked at closely, at the least."""
MAX_CROPS_READ = 5000
"""How far down the crops a search goes for objects that pass its filters."""
SUPPORTING_CROPS, UNSUPPORTED_COST = 2, 0.5
"""A crop is averaged with the best of the same spot from other frames. Each that it lacks costs this."""
SAME_SPOT_METRES, SAME_SPOT_WIDTHS, MAX_WIDTH_RATIO = 0.2, 0.4, 4.0
"""Two crops are of one spot if they are within the greater of two distances, and not too unlike in size."""
MAX_SPOT_METRES = 0.6
KIND_BONUS = 0.6
"""What it adds to a score that a detector saw the kind of thing that is asked for."""
NAMED_LEEWAY = 0.75
"""A named object stands for its spot, even if a region there scores up to this much more."""


class AppearanceMatch(NamedTuple):
    """An object, with its crop that fits a query best and the score of that crop's spot."""

    node: ObjectNode
    crop: StoredCrop
    score: float

    def is_at(self, node: ObjectNode, crop: StoredCrop) -> bool:
        """Return whether an object's crop is of the same spot."""
        if node.number == self.node.number:
            return True
        if "observer" in (node.state.position_source, self.node.state.position_source):
            return False
        narrow, wide = sorted((crop.footprint.width, self.crop.footprint.width))
        reach = min(max(SAME_SPOT_METRES, SAME_SPOT_WIDTHS * wide), MAX_SPOT_METRES)
        is_near = math.dist(node.state.position, self.node.state.position) < reach
        return is_near and wide < MAX_WIDTH_RATIO * narrow


class AppearanceSearch:
    """One query's search of the crops. `kind` are the objects that a detector saw as what it asks for."""

    def __init__(self, graph: MapView, scores: CropScores, kind: Collection[int] = ()) -> None:
        self._graph, self._scores, self._kind = graph, scores, kind
        self._crop_scores: dict[int, float] = {}
        self.match = cache(self._match)

    def best(self, limit: int, admits: Callable[[ObjectNode], bool]) -> list[AppearanceMatch]:
        """Return one match for each of the spots that fit best, in order, among the admitted objects."""
        numbers = list(islice(self._shortlist(admits), max(SHORTLIST, 2 * limit)))
        of_kind = (node for node in map(self._graph.node, self._kind) if node.crops and admits(node))
        numbers += [node.number for node in sorted(of_kind, key=self._best_cosine, reverse=True)[:SHORTLIST]]
        matches = sorted(map(self.match, dict.fromkeys(numbers)), key=lambda match: -match.score)
        spots = []
        while matches:
            best = matches[0]
            here = [match for match in matches if best.is_at(match.node, match.crop)]
            matches = [match for match in matches if not best.is_at(match.node, match.crop)]
            rivals = (match for match in here if match.score >= best.score - NAMED_LEEWAY)
            spots.append(max(rivals, key=_standing)._replace(score=best.score))
        return spots

    def _shortlist(self, admits: Callable[[ObjectNode], bool]) -> Iterator[int]:
        """Yield the numbers of the admitted objects, by the cosine of their best crop."""
        cosines, seen = self._scores.cosines, set[int]()
        count = min(MAX_CROPS_READ, len(cosines))
        best = np.argpartition(cosines, -count)[-count:]
        for number in best[np.lexsort((best, -cosines[best]))]:
            if (node := self._graph.crops.owner(int(number))) and node.number not in seen:
                seen.add(node.number)
                if admits(node):
                    yield node.number

    def _best_cosine(self, node: ObjectNode) -> float:
        return float(max(self._scores.cosines[crop.number] for crop in node.crops))

    def _match(self, number: int) -> AppearanceMatch:
        """Score the object with this number, which must have a crop. A chance likeness seldom repeats."""
        node = self._graph.node(number)
        crop = max(node.crops, key=self._score_all(node.crops).__getitem__)
        match = AppearanceMatch(node, crop, self._crop_scores[crop.number])
        around = (
            self._graph.node(other) for other in self._graph.within(node.state.position, MAX_SPOT_METRES)
        )
        others = [
            other
            for neighbour in (node, *(other for other in around if other.number != number))
            if neighbour.state.status == node.state.status
            for other in neighbour.crops
            if other.time != crop.time and match.is_at(neighbour, other)
        ]
        support = sorted(self._score_all(others).values(), reverse=True)
        support += [match.score - UNSUPPORTED_COST] * SUPPORTING_CROPS
        total = match.score + sum(min(score, match.score) for score in support[:SUPPORTING_CROPS])
        return match._replace(score=total / (1 + SUPPORTING_CROPS) + KIND_BONUS * (number in self._kind))

    def _score_all(self, crops: Collection[StoredCrop]) -> dict[StoredCrop, float]:
        """Return the score of each crop by itself."""
        if new := [crop for crop in crops if crop.number not in self._crop_scores]:
            self._crop_scores.update(
                zip((crop.number for crop in new), self._scores.of(new).tolist(), strict=True)
            )
        return {crop: self._crop_scores[crop.number] for crop in crops}


def _standing(match: AppearanceMatch) -> tuple[bool, bool, float]:
    """Return the key that chooses among a spot's matches: what a person edited, then what has a name."""
    node = match.node
    return node.is_trusted, not (node.is_unnamed or node.is_doubtful), match.score
