"""From a question to an answer: choose the scenes, order them, cluster them by position, and word it."""

import math
import re
from dataclasses import replace
from functools import cached_property
from itertools import compress, pairwise
from typing import TypeVar

from msgspec import structs

from waylog.models.embedding import Embedder
from waylog.projections.views import ScopeView, nearness, on_one_floor
from waylog.queries.questions.answer import Answer, AnswerCandidate
from waylog.queries.questions.candidates import (
    CandidateFinder,
    cluster_scenes,
    diverse_candidates,
    floor_point_of,
)
from waylog.queries.questions.parser import Question
from waylog.queries.questions.place_names import add_place_name, find_named_place
from waylog.queries.questions.ranking import rank_scenes
from waylog.queries.questions.scenes import QueryBounds, Scene, latest_pose, present_time, scenes_in
from waylog.queries.questions.sentences import AnswerFormatter
from waylog.queries.questions.shortlist import Shortlist, needs_shortlist
from waylog.queries.questions.subject import SubjectMatcher
from waylog.queries.words import BUILT_IN, content_words, text_stems
from waylog.schemas.records import Position

SceneOrCandidate = TypeVar("SceneOrCandidate", Scene, AnswerCandidate)

MIN_SCORE_SHARE = 0.8
"""Among inexact matches, "first" or "nearest" chooses only from those with this share of the best score."""
VISIT_GAP_SECONDS = 30.0
"""Sightings that are further apart than this belong to two visits."""


class QuestionAnswerer:
    """The built-in answerer of one parsed question, from one view and with no language model."""

    def __init__(self, question: Question, view: ScopeView, bounds: QueryBounds, embed: Embedder) -> None:
        self._question, self._view, self._bounds, self._embed = question, view, bounds, embed
        self._pose = latest_pose(view, bounds)
        self._now = present_time(view, bounds, self._pose)
        texts = filter(None, (question.subject, question.landmark))
        places = (find_named_place(text, view.map.places()) for text in texts)
        self._places = {place.name: place for place in places if place}
        self._scenes, self._has_every_match = self._read_scenes()
        for place in self._places.values():
            self._scenes = add_place_name(self._scenes, place, view.map)
        self._formatter = AnswerFormatter(question, self._now, now_is_given=bounds.now is not None)

    def answer(self) -> Answer:
        """Answer the question. If the answer is not exact, try the question reworded too."""
        question = self._question
        if question.kind == "duration":
            answer = Answer(False, self._formatter.needs_a_model())
        elif not content_words(question.subject):
            answer = self._robot_position() if question.kind == "where" else self._surroundings()
        else:
            answer = self._search() if self._scenes else self._not_seen(None)
        if not answer.exact and (reworded := self._reworded()):
            other = QuestionAnswerer(reworded, self._view, self._bounds, self._embed).answer()
            if other.exact or (other.found and not answer.found):
                return other
        needs_every_match = question.kind in ("count", "visits") or question.landmark or self._places
        may_be_incomplete = bool(needs_every_match) and not self._has_every_match
        return structs.replace(answer, text=answer.text + self._formatter.caveat(may_be_incomplete))

    def _reworded(self) -> Question | None:
        """Return the question to try next after an inexact answer, or None if there is no other.

        It joins two words that a record has as one, "toolbox" for "tool box", or else takes the next subject.
        """
        question, subject = self._question, self._question.subject
        stems = set().union(*(text_stems(text, BUILT_IN) for scene in self._scenes for text in scene.texts))
        for first, second in pairwise(re.split("[ -]", subject)):
            are_words = content_words(first) and content_words(second)
            if are_words and not stems.isdisjoint(content_words(first + second).values()):
                joined = re.sub(f"{re.escape(first)}[ -]{re.escape(second)}", first + second, subject)
                return replace(question, subject=joined)
        if question.alternatives:
            return replace(question, subject=question.alternatives[0], alternatives=question.alternatives[1:])
        return None

    def _read_scenes(self) -> tuple[list[Scene], bool]:
        """Return the scenes to answer from, and whether they hold every match (a shortlist may not)."""
        question, bounds = self._question, self._bounds
        if question.within:
            bounds = replace(bounds, since=max(bounds.span[0], self._now - question.within))
        if not needs_shortlist(self._view, bounds):
            return scenes_in(self._view, bounds), True
        time = self._now - (question.ago or 0)
        shortlist = Shortlist(self._view, bounds, self._embed, self._pose, time)
        scenes = shortlist.scenes([question.subject, question.landmark or ""])
        return scenes, shortlist.has_every_match and not self._places  # No index has a place's name.

    def _search(self) -> Answer:
        """Answer a question that has a subject, from the scenes that match it."""
        question = self._question
        if question.landmark and not self._origins:
            return Answer(False, self._formatter.no_landmark())
        subject = SubjectMatcher(question, self._scenes, self._view, self._embed)
        exact, leading, runners_up = self._choose_scenes(subject)
        if not leading:
            return self._not_seen(subject.near_miss)

        finder = CandidateFinder(self._view.map, subject, self._bounds)
        clusters = cluster_scenes([*self._in_order(leading), *runners_up], self._view.settings)
        offered = finder.candidates(clusters)
        # An object may be nearer than where it was seen from, so exact matches are ordered again.
        ordered = self._present_first(self._in_order(list(offered))) if exact else offered
        candidates = diverse_candidates(ordered, self._view)
        best, count = candidates[0], self._count(leading, finder) if exact else None
        if question.ago:  # A sighting a minute ago is not one of an hour ago.
            exact &= abs(self._now - question.ago - best.time) <= max(question.ago / 2, VISIT_GAP_SECONDS)
        if question.kind == "what":  # A label gives the name, which the asker has. A caption may give more.
            captions = (caption for scene in leading if scene.time == best.time for caption in scene.captions)
            best = structs.replace(best, text=next((caption.text for caption in captions), best.text))
        text = self._formatter.sighting(best, exact, count, self._distance(best))
        fallback = self._bounds.mode == "both" and not (exact and best.object)
        return Answer(True, text, best.position, best.time, candidates, best.evidence, exact, count, fallback)

    def _choose_scenes(self, subject: SubjectMatcher) -> tuple[bool, list[Scene], list[Scene]]:
        """Return whether the match is exact, the scenes that may give the answer, and the runners-up."""
        scored = rank_scenes(self._scenes, subject)
        certain = [scene for _, scene in scored if subject.is_in(scene)]
        if certain or (self._question.kind in ("count", "visits") and self._question.form == "noun"):
            return True, certain, []
        possible = list(compress(scored, subject.possible([scene for _, scene in scored])))
        floor = max((score - (1 - MIN_SCORE_SHARE) * abs(score) for score, _ in possible), default=0.0)
        leading = [scene for score, scene in possible if score >= floor]
        return False, leading, [scene for _, scene in possible[len(leading) :]]

    def _count(self, scenes: list[Scene], finder: CandidateFinder) -> int | None:
        """Return the number of objects or of visits in the scenes, if the question asks for either."""
        if self._question.kind == "count":
            return finder.count(cluster_scenes(scenes, self._view.settings))
        if self._question.kind == "visits":
            times = sorted(scene.time for scene in scenes)
            return 1 + sum(after - before > VISIT_GAP_SECONDS for before, after in pairwise(times))
        return None

    def _in_order(self, matches: list[SceneOrCandidate]) -> list[SceneOrCandidate]:
        """Sort scenes or candidates as the question asks: by time or by distance.

        The sort is stable, so the better match wins a tie.
        """
        order, ago = self._question.order, self._question.ago
        if ago is not None:
            return sorted(matches, key=lambda match: abs(self._now - ago - match.time))
        if order in ("first", "last"):
            return sorted(matches, key=lambda match: match.time if order == "first" else -match.time)
        return sorted(matches, key=self._nearness) if self._origins else list(matches)

    def _present_first(self, candidates: list[AnswerCandidate]) -> list[AnswerCandidate]:
        """Move the missing objects to the end, unless the question is about the past."""
        if self._question.ago is not None or self._question.order in ("first", "last"):
            return candidates
        return sorted(candidates, key=lambda candidate: candidate.missing)

    def _nearness(self, match: Scene | AnswerCandidate) -> tuple[float, float]:
        """Return the key that sorts by distance from the robot or the question's landmark."""
        point = floor_point_of(match, self._view.map)
        return min(nearness(point, origin, self._view.settings) for origin in self._origins)

    def _distance(self, candidate: AnswerCandidate) -> float | None:
        """Return the metres on the floor plan to the robot or the landmark, if that is on its floor."""
        point, settings = floor_point_of(candidate, self._view.map), self._view.settings
        origins = (origin for origin in self._origins if on_one_floor(point, origin, settings))
        return min((math.dist(point[:2], origin[:2]) for origin in origins), default=None)

    @cached_property
    def _origins(self) -> list[Position]:
        """The positions from which "nearest" is measured: the robot's, or all of the landmark's."""
        question = self._question
        if question.landmark is None:
            return [self._pose.position] if self._pose and question.order == "nearest" else []
        named = replace(question, subject=question.landmark, form="noun")
        landmark = SubjectMatcher(named, self._scenes, self._view, self._embed)
        sightings = [[scene] for scene in self._scenes if landmark.is_in(scene)]
        finder = CandidateFinder(self._view.map, landmark, self._bounds)
        return [floor_point_of(candidate, self._view.map) for candidate in finder.candidates(sightings)]

    def _robot_position(self) -> Answer:
        """Answer "Where are you?" or "Where were you ten minutes ago?" from the robot's poses."""
        pose = self._pose
        if pose and self._question.ago is not None:
            until = min(self._now - self._question.ago, pose.time)
            pose = latest_pose(self._view, replace(self._bounds, until=until, robot=pose.robot))
        if pose is None:
            return Answer(False, self._formatter.no_pose())
        evidence = [self._bounds.ref(offset) for offset in pose.causes]
        return self._exact(AnswerCandidate(pose.position, pose.time, "observer", pose.robot, None, evidence))

    def _surroundings(self) -> Answer:
        """Answer "What did you see?" with one scene's captions, or else its labels."""
        if not self._scenes:
            return self._not_seen(None)
        scene = self._in_order(sorted(self._scenes, key=lambda scene: -scene.time))[0]
        labels = dict.fromkeys(label.text for label in scene.labels)
        text = " ".join(caption.text for caption in scene.captions) or ", ".join(labels)
        evidence = list(map(self._bounds.ref, dict.fromkeys(mention.offset for mention in scene.mentions)))
        return self._exact(AnswerCandidate(scene.position, scene.time, "observer", text, None, evidence))

    def _exact(self, best: AnswerCandidate) -> Answer:
        """Return the exact answer to a question with no subject, which has a single candidate."""
        text = self._formatter.without_subject(best)
        return Answer(True, text, best.position, best.time, [best], best.evidence, exact=True)

    def _not_seen(self, near_miss: str | None) -> Answer:
        """Return the answer for a subject that was not seen."""
        count = 0 if self._question.kind in ("count", "visits") else None
        fallback = self._bounds.mode == "both"
        return Answer(False, self._formatter.not_seen(near_miss), count=count, fallback=fallback)
