"""How well each scene fits a question: by its labels, captions and words, and by its neighbours."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations, groupby

import numpy as np
from numpy.typing import NDArray

from waylog.projections.words import text_phrases
from waylog.queries.questions.scenes import Scene, SceneText
from waylog.queries.questions.subject import SubjectMatcher

Scores = NDArray[np.float64]

NEIGHBOUR_SECONDS = 3.0
NEIGHBOUR_SHARE = 0.5
BM25_K1, BM25_B = 1.2, 0.75  # BM25's usual constants.


def rank_scenes(scenes: Sequence[Scene], subject: SubjectMatcher) -> list[tuple[float, Scene]]:
    """Return the scenes with their scores for a subject, the best first, and of equals the newest.

    Each signal is standardised, so that none needs a weight.
    """
    labels = _best_cosines([scene.labels for scene in scenes], subject.first_phrase_cosines)
    captions = _best_cosines([scene.captions for scene in scenes], subject.cosines)
    own = _z_scores(labels) + _z_scores(captions) + _z_scores(_bm25_scores(scenes, subject))
    scores = (1 - NEIGHBOUR_SHARE) * own + NEIGHBOUR_SHARE * _neighbour_means(scenes, own)
    scored = zip(scores.round(6).tolist(), scenes, strict=True)
    return sorted(scored, key=lambda pair: (-pair[0], -pair[1].time))


def _best_cosines(scenes: Sequence[Sequence[SceneText]], cosines: Mapping[str, float]) -> Scores:
    """Return the highest cosine among each scene's texts, or NaN for a scene that has none."""
    return np.array([max((cosines[mention.text] for mention in scene), default=np.nan) for scene in scenes])


def _z_scores(values: Scores) -> Scores:
    """Standardise scores to a mean of 0 and a deviation of 1. NaN becomes 0.

    So a scene that lacks the signal counts as average: labels and captions may come at different rates.
    """
    known = values[~np.isnan(values)]
    if not known.size or known.std() < 1e-9:
        return np.zeros_like(values)
    standard: Scores = (values - known.mean()) / known.std()
    return np.nan_to_num(standard)


def _bm25_scores(scenes: Sequence[Scene], subject: SubjectMatcher) -> Scores:
    """Return each scene's BM25 score for the words of the subject.

    Two words of one phrase are a term too, so that a red car beats a red wall behind a car.
    """
    mentions = [(index, text) for index, scene in enumerate(scenes) for text in scene.texts]
    owners = np.array([index for index, _ in mentions])

    def by_scene(by_text: Mapping[str, int]) -> Scores:
        return np.bincount(owners, [by_text.get(text, 0) for _, text in mentions]).astype(np.float64)

    lengths = by_scene(
        {text: sum(map(len, text_phrases(text, subject.thesaurus))) for text in subject.cosines}
    )
    damping = BM25_K1 * (1 - BM25_B + BM25_B * lengths / max(lengths.mean(), 1))
    by_stem = {stem: subject.phrases_with(stem) for stem in subject.variants}
    stem_pairs = (pair for phrase in subject.phrases for pair in combinations(sorted(phrase), 2))
    pairs = [by_stem[first] & by_stem[second] for first, second in stem_pairs]
    total = np.zeros(len(scenes))
    for term in filter(None, [*by_stem.values(), *pairs]):
        counts = by_scene(Counter(text for text, _ in term))
        scene_count = np.count_nonzero(counts)
        total += (
            math.log(1 + (len(scenes) - scene_count + 0.5) / (scene_count + 0.5))
            * counts
            / (counts + damping)
        )
    return total


def _neighbour_means(scenes: Sequence[Scene], values: Scores) -> Scores:
    """Return, for each scene, the mean value of the same robot's scenes of nearly the same time.

    A captioner's slips seldom repeat. The scenes must be in order of robot and then of time.
    """
    sums, means, start = np.concatenate([[0], np.cumsum(values)]), [], 0
    for _, run in groupby(scenes, lambda scene: scene.robot):
        times = np.array([scene.time for scene in run])
        first = start + np.searchsorted(times, times - NEIGHBOUR_SECONDS)
        last = start + np.searchsorted(times, times + NEIGHBOUR_SECONDS, side="right")
        means.append((sums[last] - sums[first]) / (last - first))
        start += len(times)
    return np.concatenate(means)
