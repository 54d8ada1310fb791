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

from waylog.perception.rigid import Array

AGILITY, HIDDEN_AGILITY = 15_000.0, 120_000.0
"""The density of random jerk, in a thing's widths and seconds. What hides a thing may well be moving it."""
LONGEST_STEP, SLOWING_SECONDS, PUSH_SECONDS = 0.2, 1.2, 0.2
BLINK_SECONDS, SLEIGHT = 0.25, 20.0
"""Once out of sight for longer than a blink, a thing may be moved and set down at so many widths a second."""
PERSISTENCE = 3.0
"""The log odds that a sighting is of a thing that was just in sight, and not of one that took its place."""
MOST_STORIES, LEAST_WEIGHT = 24, 1e-7
REMEMBERED = 3
"""Stories that agree on each thing's last few sightings have the same future, and become one."""


class Story(NamedTuple):
    weight: float
    motion: Array
    """For each thing, its position, velocity and acceleration."""
    covariance: Array
    """For each thing, of those three along either axis."""
    sightings: tuple[tuple[int, ...], ...]
    """For each thing, the numbers of its last sightings."""
    unseen: Array
    """For each thing, the seconds since the last."""


class Identities:
    def __init__(self, centres: Sequence[Sequence[float]], widths: Sequence[float]) -> None:
        self._widths, self._count = np.array(widths, float), len(widths)
        motion = np.stack((np.array(centres, float), *np.zeros((2, len(widths), 2))), axis=1)
        covariance = self._widths[:, None, None] ** 2 * np.diag([0.01, 4.0, 0.0])
        sightings = tuple((n,) for n in range(len(widths)))
        self._stories = [Story(1.0, motion, covariance, sightings, np.zeros(len(widths)))]

    @property
    def best(self) -> Story:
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
        dt = min(seconds, LONGEST_STEP)
        slowing, easing = np.exp(-seconds / SLOWING_SECONDS), np.exp(-seconds / PUSH_SECONDS)
        step = np.array([[1, dt, dt**2 / 2], [0, slowing, dt], [0, 0, easing]])
        jerk = np.array([dt**2 / 6, dt / 2, 1])
        noises = dt * self._widths[:, None, None] ** 2 * np.outer(jerk, jerk)
        for index, story in enumerate(self._stories):
            agility = np.where(story.unseen > 0, HIDDEN_AGILITY, AGILITY)[:, None, None]
            covariance, unseen = step @ story.covariance @ step.T + agility * noises, story.unseen + seconds
            before, after = (np.maximum(each - BLINK_SECONDS, 0) ** 2 for each in (story.unseen, unseen))
            covariance[:, 0, 0] += (SLEIGHT * self._widths) ** 2 * (after - before)
            self._stories[index] = Story(
                story.weight, step @ story.motion, covariance, story.sightings, unseen
            )

    def observe(self, centres: Array, errors: Array, possible: Array) -> dict[int, int]:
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
        merged: dict[object, Story] = {}
        for flat in np.argsort(-weights, axis=None, kind="stable")[: 4 * MOST_STORIES]:
            index, match = divmod(int(flat), len(matches))
            if (weight := float(weights[index, match])) < LEAST_WEIGHT:
                break
            story, things = self._stories[index], matches[match]
            sightings = list(story.sightings)
            for number, thing in enumerate(things, first):
                sightings[thing] = (*sightings[thing], number)[-REMEMBERED:]
            if like := merged.get(key := tuple(sightings)):
                merged[key] = like._replace(weight=like.weight + weight)
            else:
                merged[key] = _corrected(story, things, centres, errors)._replace(
                    weight=weight, sightings=key
                )
        stories = sorted(merged.values(), key=lambda story: -story.weight)[:MOST_STORIES]
        total = sum(story.weight for story in stories)
        self._stories = [story._replace(weight=story.weight / total) for story in stories]
        return {
            thing: seen[-1] - first for thing, seen in enumerate(self.best.sightings) if seen[-1] >= first
        }

    @staticmethod
    def _likelihoods(story: Story, centres: Array, errors: Array, possible: Array) -> Array:
        """Logarithms, by Student's t, since a hand now and then jerks far more than a Gaussian allows."""
        variances = story.covariance[:, 0, 0, None] + errors**2
        squares = ((centres - story.motion[:, 0, None]) ** 2).sum(axis=2) / variances
        stayed = PERSISTENCE * (story.unseen == story.unseen.min())[:, None]
        return np.where(possible, stayed - np.log(variances) - 16 * np.log1p(squares / 30), -1e3)


def _corrected(story: Story, things: NDArray[np.intp], centres: Array, errors: Array) -> Story:
    motion, covariance, unseen = story.motion.copy(), story.covariance.copy(), story.unseen.copy()
    gains = covariance[things, :, :1] / (covariance[things, 0, 0] + errors**2)[:, None, None]
    motion[things] += gains * (centres - motion[things, 0])[:, None]
    covariance[things] -= gains * covariance[things, :1]
    unseen[things] = 0
    return story._replace(motion=motion, covariance=covariance, unseen=unseen)
