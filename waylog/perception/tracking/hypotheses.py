"""Multiple hypothesis tracking (MHT): which of several look-alike targets is which, and how sure that is.

Each hypothesis is one way in which they may have moved, with a Kalman filter for each target. It branches
on every assignment of a frame's sightings, and is weighed by how smooth it makes the motion. A tracker that
keeps only the best assignment cannot know when it has guessed.
"""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from waylog.perception.transform import FloatArray

JERK_NOISE, OCCLUDED_JERK_NOISE = 15_000.0, 120_000.0
"""The density of random jerk, in a target's widths and seconds. What hides a target may well be moving it."""
MAX_STEP_SECONDS, VELOCITY_DECAY_SECONDS, ACCELERATION_DECAY_SECONDS = 0.2, 1.2, 0.2
BRIEF_OCCLUSION_SECONDS, MAX_OCCLUDED_SPEED = 0.25, 20.0
"""A target that is hidden for longer than this may be moved and set down, at so many widths a second."""
CONTINUITY_LOG_ODDS = 3.0
"""The log odds that a sighting is of a target that was just in sight, and not of one that replaced it."""
MAX_HYPOTHESES, MIN_HYPOTHESIS_WEIGHT = 24, 1e-7
MERGE_DEPTH = 3
"""Hypotheses that agree on this many of each target's last sightings have the same future, and merge."""


class Hypothesis(NamedTuple):
    """One assignment of past sightings to targets, with its probability and its Kalman filters."""

    weight: float
    motion: FloatArray
    """For each target, its position, velocity and acceleration."""
    covariance: FloatArray
    """For each target, the covariance of those three along either axis."""
    sightings: tuple[tuple[int, ...], ...]
    """For each target, the serial numbers of its last sightings."""
    unseen: FloatArray
    """For each target, the seconds since its last sighting."""


class MultiHypothesisTracker:
    """A tracker that keeps the likeliest hypotheses about which look-alike target is which."""

    def __init__(self, centres: Sequence[Sequence[float]], widths: Sequence[float]) -> None:
        self._widths, self._next_sighting = np.array(widths, float), len(widths)
        motion = np.stack((np.array(centres, float), *np.zeros((2, len(widths), 2))), axis=1)
        covariance = self._widths[:, None, None] ** 2 * np.diag([0.01, 4.0, 0.0])
        sightings = tuple((n,) for n in range(len(widths)))
        self._hypotheses = [Hypothesis(1.0, motion, covariance, sightings, np.zeros(len(widths)))]

    @property
    def best(self) -> Hypothesis:
        return self._hypotheses[0]

    def confidence(self, target: int) -> float:
        """Return the probability that a target is where the best hypothesis has it."""
        position, width = self.best.motion[target, 0], self._widths[target]
        return sum(
            hypothesis.weight
            for hypothesis in self._hypotheses
            if hypothesis.sightings[target][-1] == self.best.sightings[target][-1]
            or np.hypot(*(hypothesis.motion[target, 0] - position)) < 0.1 * width
        )

    def predict(self, seconds: float) -> None:
        """Run the prediction step of every Kalman filter, `seconds` ahead."""
        dt = min(seconds, MAX_STEP_SECONDS)
        slowing = np.exp(-seconds / VELOCITY_DECAY_SECONDS)
        easing = np.exp(-seconds / ACCELERATION_DECAY_SECONDS)
        transition = np.array([[1, dt, dt**2 / 2], [0, slowing, dt], [0, 0, easing]])
        jerk = np.array([dt**2 / 6, dt / 2, 1])
        noises = dt * self._widths[:, None, None] ** 2 * np.outer(jerk, jerk)
        for index, (weight, motion, covariance, sightings, unseen) in enumerate(self._hypotheses):
            jerk_noise = np.where(unseen > 0, OCCLUDED_JERK_NOISE, JERK_NOISE)[:, None, None]
            covariance = transition @ covariance @ transition.T + jerk_noise * noises
            before = np.maximum(unseen - BRIEF_OCCLUSION_SECONDS, 0) ** 2
            after = np.maximum(unseen + seconds - BRIEF_OCCLUSION_SECONDS, 0) ** 2
            covariance[:, 0, 0] += (MAX_OCCLUDED_SPEED * self._widths) ** 2 * (after - before)
            self._hypotheses[index] = Hypothesis(
                weight, transition @ motion, covariance, sightings, unseen + seconds
            )

    def update(self, centres: FloatArray, errors: FloatArray, possible: FloatArray) -> dict[int, int]:
        """Branch the hypotheses on a frame's sightings, and return the best one's sighting by target.

        `centres` and `errors` give each sighting's position and standard deviation. `possible` says, by
        target and then by sighting, which pairs may be matched.
        """
        columns, first = np.arange(len(centres)), self._next_sighting
        self._next_sighting += len(centres)
        assignments = np.array(list(permutations(range(len(self._widths)), len(centres))), int)
        likelihoods = (_log_likelihoods(prior, centres, errors, possible) for prior in self._hypotheses)
        logs = np.array([by_target[assignments, columns].sum(axis=1) for by_target in likelihoods])
        logs += np.log([[prior.weight] for prior in self._hypotheses])
        weights = np.exp(logs - logs.max())
        merged: dict[object, Hypothesis] = {}
        for flat in np.argsort(-weights, axis=None, kind="stable")[: 4 * MAX_HYPOTHESES]:
            index, assignment = divmod(int(flat), len(assignments))
            if (weight := float(weights[index, assignment])) < MIN_HYPOTHESIS_WEIGHT:
                break
            prior, targets = self._hypotheses[index], assignments[assignment]
            sightings = list(prior.sightings)
            for number, target in enumerate(targets, first):
                sightings[target] = (*sightings[target], number)[-MERGE_DEPTH:]
            if twin := merged.get(key := tuple(sightings)):
                merged[key] = twin._replace(weight=twin.weight + weight)
            else:
                posterior = _kalman_update(prior, targets, centres, errors)
                merged[key] = posterior._replace(weight=weight, sightings=key)
        kept = sorted(merged.values(), key=lambda hypothesis: -hypothesis.weight)[:MAX_HYPOTHESES]
        total = sum(hypothesis.weight for hypothesis in kept)
        self._hypotheses = [hypothesis._replace(weight=hypothesis.weight / total) for hypothesis in kept]
        latest = (numbers[-1] - first for numbers in self.best.sightings)
        return {target: sighting for target, sighting in enumerate(latest) if sighting >= 0}


def _log_likelihoods(
    prior: Hypothesis, centres: FloatArray, errors: FloatArray, possible: FloatArray
) -> FloatArray:
    """Return the log likelihood of each sighting for each target, under one hypothesis.

    It uses Student's t, since a hand now and then jerks far more than a Gaussian allows.
    """
    variances = prior.covariance[:, 0, 0, None] + errors**2
    squares = ((centres - prior.motion[:, 0, None]) ** 2).sum(axis=2) / variances
    continuity = CONTINUITY_LOG_ODDS * (prior.unseen == prior.unseen.min())[:, None]
    return np.where(possible, continuity - np.log(variances) - 16 * np.log1p(squares / 30), -1e3)


def _kalman_update(
    prior: Hypothesis, targets: NDArray[np.intp], centres: FloatArray, errors: FloatArray
) -> Hypothesis:
    """Return a hypothesis with the given targets' Kalman filters corrected by their sightings."""
    motion, covariance, unseen = prior.motion.copy(), prior.covariance.copy(), prior.unseen.copy()
    gains = covariance[targets, :, :1] / (covariance[targets, 0, 0] + errors**2)[:, None, None]
    motion[targets] += gains * (centres - motion[targets, 0])[:, None]
    covariance[targets] -= gains * covariance[targets, :1]
    unseen[targets] = 0
    return prior._replace(motion=motion, covariance=covariance, unseen=unseen)
