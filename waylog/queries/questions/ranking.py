"""How well each scene fits a question: by its labels, captions and words, and by its neighbours."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations, groupby

import numpy as np
from numpy.typing import NDArray

from waylog.queries.questions.scenes import Scene, SceneText
from waylog.queries.questions.subject import SubjectMatcher
from waylog.queries.words import text_phrases

Scores = NDArray[np.float64]

NEIGHBOUR_SECONDS = 3.0
NEIGHBOUR_SHARE = 0.5
BM25_K1, BM25_B = 1.2, 0.75  # BM25's usual constants.


def rank_scenes(scenes: Sequence[Scene], subject: SubjectMatcher) -> list[tuple[float, Scene]]:
    """The best first, and of equals the newest. Each signal is standardised, so that none needs a weight."""
    labels = _best_cosines([scene.labels for scene in scenes], subject.thing_cosines)
    captions = _best_cosines([scene.captions for scene in scenes], subject.cosines)
    own = _z_scores(labels) + _z_scores(captions) + _z_scores(_bm25_scores(scenes, subject))
    scores = (1 - NEIGHBOUR_SHARE) * own + NEIGHBOUR_SHARE * _neighbour_means(scenes, own)
    return sorted(
        zip(scores.round(6).tolist(), scenes, strict=True), key=lambda each: (-each[0], -each[1].time)
    )


def _best_cosines(mentions: Sequence[Sequence[SceneText]], cosines: Mapping[str, float]) -> Scores:
    return np.array([max((cosines[each.text] for each in some), default=np.nan) for some in mentions])


def _z_scores(values: Scores) -> Scores:
    """A scene that lacks the signal counts as average: labels and captions may come at different rates."""
    known = values[~np.isnan(values)]
    if not known.size or known.std() < 1e-9:
        return np.zeros_like(values)
    standard: Scores = (values - known.mean()) / known.std()
    return np.nan_to_num(standard)


def _bm25_scores(scenes: Sequence[Scene], subject: SubjectMatcher) -> Scores:
    """BM25. Two words of one phrase are a term too, so that a red car beats a red wall behind a car."""
    said = [(i, text) for i, scene in enumerate(scenes) for text in scene.texts]
    owners = np.array([index for index, _ in said])

    def by_scene(by_text: Mapping[str, int]) -> Scores:
        return np.bincount(owners, [by_text.get(text, 0) for _, text in said]).astype(np.float64)

    lengths = by_scene({text: sum(map(len, text_phrases(text))) for text in subject.cosines})
    damping = BM25_K1 * (1 - BM25_B + BM25_B * lengths / max(lengths.mean(), 1))
    saying = {stem: subject.phrases_with(stem) for stem in subject.likeness}
    pairs = [saying[a] & saying[b] for phrase in subject.phrases for a, b in combinations(sorted(phrase), 2)]
    total = np.zeros(len(scenes))
    for term in filter(None, [*saying.values(), *pairs]):
        counts = by_scene(Counter(text for text, _ in term))
        having = np.count_nonzero(counts)
        total += math.log(1 + (len(scenes) - having + 0.5) / (having + 0.5)) * counts / (counts + damping)
    return total


def _neighbour_means(scenes: Sequence[Scene], values: Scores) -> Scores:
    """The mean over the same robot's scenes of nearly the same time. A captioner's slips seldom repeat."""
    sums, means, start = np.concatenate([[0], np.cumsum(values)]), [], 0
    for _, run in groupby(scenes, lambda scene: scene.robot):
        times = np.array([scene.time for scene in run])
        first = start + np.searchsorted(times, times - NEIGHBOUR_SECONDS)
        last = start + np.searchsorted(times, times + NEIGHBOUR_SECONDS, side="right")
        means.append((sums[last] - sums[first]) / (last - first))
        start += len(times)
    return np.concatenate(means)
