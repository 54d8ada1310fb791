"""Which of several things that look alike is which, and how sure that is.

Each story is one way in which they may have moved, with a Kalman filter for each thing. A story grows by
every way of matching a frame's sightings, and is weighed by how smooth it makes the motion. A tracker that
keeps only the best match cannot know when it has guessed.
"""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from waylog.perception.transform import FloatArray

JERK_NOISE, OCCLUDED_JERK_NOISE = 15_000.0, 120_000.0
"""The density of random jerk, in a thing's widths and seconds. What hides a thing may well be moving it."""
MAX_STEP_SECONDS, VELOCITY_DECAY_SECONDS, ACCELERATION_DECAY_SECONDS = 0.2, 1.2, 0.2
BRIEF_OCCLUSION_SECONDS, MAX_OCCLUDED_SPEED = 0.25, 20.0
"""Once out of sight for longer than a blink, a thing may be moved and set down at so many widths a second."""
CONTINUITY_LOG_ODDS = 3.0
"""The log odds that a sighting is of a thing that was just in sight, and not of one that took its place."""
MAX_HYPOTHESES, MIN_HYPOTHESIS_WEIGHT = 24, 1e-7
MERGE_DEPTH = 3
"""Stories that agree on each thing's last few sightings have the same future, and become one."""


class Hypothesis(NamedTuple):
    weight: float
    motion: FloatArray
    """For each thing, its position, velocity and acceleration."""
    covariance: FloatArray
    """For each thing, of those three along either axis."""
    sightings: tuple[tuple[int, ...], ...]
    """For each thing, the numbers of its last sightings."""
    unseen: FloatArray
    """For each thing, the seconds since the last."""


class MultiHypothesisTracker:
    def __init__(self, centres: Sequence[Sequence[float]], widths: Sequence[float]) -> None:
        self._widths, self._count = np.array(widths, float), len(widths)
        motion = np.stack((np.array(centres, float), *np.zeros((2, len(widths), 2))), axis=1)
        covariance = self._widths[:, None, None] ** 2 * np.diag([0.01, 4.0, 0.0])
        sightings = tuple((n,) for n in range(len(widths)))
        self._stories = [Hypothesis(1.0, motion, covariance, sightings, np.zeros(len(widths)))]

    @property
    def best(self) -> Hypothesis:
        return self._stories[0]

    def confidence(self, thing: int) -> float:
        """The weight of the stories that have the thing where the best one has it."""
        here, width = self.best.motion[thing, 0], self._widths[thing]
        return sum(
            story.weight
            for story in self._stories
            if story.sightings[thing][-1] == self.best.sightings[thing][-1]
            or np.hypot(*(story.motion[thing, 0] - here)) < 0.1 * width
        )

    def advance(self, seconds: float) -> None:
        dt = min(seconds, MAX_STEP_SECONDS)
        slowing, easing = (
            np.exp(-seconds / VELOCITY_DECAY_SECONDS),
            np.exp(-seconds / ACCELERATION_DECAY_SECONDS),
        )
        step = np.array([[1, dt, dt**2 / 2], [0, slowing, dt], [0, 0, easing]])
        jerk = np.array([dt**2 / 6, dt / 2, 1])
        noises = dt * self._widths[:, None, None] ** 2 * np.outer(jerk, jerk)
        for index, story in enumerate(self._stories):
            agility = np.where(story.unseen > 0, OCCLUDED_JERK_NOISE, JERK_NOISE)[:, None, None]
            covariance, unseen = step @ story.covariance @ step.T + agility * noises, story.unseen + seconds
            before, after = (
                np.maximum(each - BRIEF_OCCLUSION_SECONDS, 0) ** 2 for each in (story.unseen, unseen)
            )
            covariance[:, 0, 0] += (MAX_OCCLUDED_SPEED * self._widths) ** 2 * (after - before)
            self._stories[index] = Hypothesis(
                story.weight, step @ story.motion, covariance, story.sightings, unseen
            )

    def observe(self, centres: FloatArray, errors: FloatArray, possible: FloatArray) -> dict[int, int]:
        """Returns each thing's sighting in the best story. `possible` is by thing and sighting."""
        columns, first = np.arange(len(centres)), self._count
        self._count += len(centres)
        matches = np.array(list(permutations(range(len(self._widths)), len(centres))), int)
        logs = np.array(
            [
                self._likelihoods(story, centres, errors, possible)[matches, columns].sum(axis=1)
                for story in self._stories
            ]
        ) + np.log([[story.weight] for story in self._stories])
        weights = np.exp(logs - logs.max())
        merged: dict[object, Hypothesis] = {}
        for flat in np.argsort(-weights, axis=None, kind="stable")[: 4 * MAX_HYPOTHESES]:
            index, match = divmod(int(flat), len(matches))
            if (weight := float(weights[index, match])) < MIN_HYPOTHESIS_WEIGHT:
                break
            story, things = self._stories[index], matches[match]
            sightings = list(story.sightings)
            for number, thing in enumerate(things, first):
                sightings[thing] = (*sightings[thing], number)[-MERGE_DEPTH:]
            if like := merged.get(key := tuple(sightings)):
                merged[key] = like._replace(weight=like.weight + weight)
            else:
                merged[key] = _kalman_update(story, things, centres, errors)._replace(
                    weight=weight, sightings=key
                )
        stories = sorted(merged.values(), key=lambda story: -story.weight)[:MAX_HYPOTHESES]
        total = sum(story.weight for story in stories)
        self._stories = [story._replace(weight=story.weight / total) for story in stories]
        return {
            thing: seen[-1] - first for thing, seen in enumerate(self.best.sightings) if seen[-1] >= first
        }

    @staticmethod
    def _likelihoods(
        story: Hypothesis, centres: FloatArray, errors: FloatArray, possible: FloatArray
    ) -> FloatArray:
        """Logarithms, by Student's t, since a hand now and then jerks far more than a Gaussian allows."""
        variances = story.covariance[:, 0, 0, None] + errors**2
        squares = ((centres - story.motion[:, 0, None]) ** 2).sum(axis=2) / variances
        stayed = CONTINUITY_LOG_ODDS * (story.unseen == story.unseen.min())[:, None]
        return np.where(possible, stayed - np.log(variances) - 16 * np.log1p(squares / 30), -1e3)


def _kalman_update(
    story: Hypothesis, things: NDArray[np.intp], centres: FloatArray, errors: FloatArray
) -> Hypothesis:
    motion, covariance, unseen = story.motion.copy(), story.covariance.copy(), story.unseen.copy()
    gains = covariance[things, :, :1] / (covariance[things, 0, 0] + errors**2)[:, None, None]
    motion[things] += gains * (centres - motion[things, 0])[:, None]
    covariance[things] -= gains * covariance[things, :1]
    unseen[things] = 0
    return story._replace(motion=motion, covariance=covariance, unseen=unseen)
