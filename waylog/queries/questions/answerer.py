"""From a question to an answer: choose the scenes, put them in order, group them into places, and say so."""

import math
import re
from dataclasses import replace
from functools import cached_property
from itertools import compress, pairwise
from typing import TypeVar

from msgspec import structs

from waylog.models.embedding import Embedder
from waylog.projections.views import ScopeView
from waylog.queries.questions.answer import Answer, AnswerCandidate
from waylog.queries.questions.candidates import CandidateFinder, cluster_scenes, diverse_candidates
from waylog.queries.questions.parser import Question
from waylog.queries.questions.place_names import add_place_name, find_named_place
from waylog.queries.questions.ranking import rank_scenes
from waylog.queries.questions.scenes import QueryBounds, Scene, latest_pose, present_time, scenes_in
from waylog.queries.questions.sentences import AnswerFormatter
from waylog.queries.questions.shortlist import Shortlist, needs_shortlist
from waylog.queries.questions.subject import SubjectMatcher
from waylog.queries.words import content_words, text_stems
from waylog.schemas.records import Position

SceneOrCandidate = TypeVar("SceneOrCandidate", Scene, AnswerCandidate)

MIN_SCORE_SHARE = 0.8
"""Among inexact matches, "first" or "nearest" chooses only from those with this share of the best score."""
VISIT_GAP_SECONDS = 30.0


class QuestionAnswerer:
    def __init__(self, question: Question, view: ScopeView, bounds: QueryBounds, embed: Embedder) -> None:
        self._question, self._view, self._bounds, self._embed = question, view, bounds, embed
        self._pose = latest_pose(view, bounds)
        self._now = present_time(view, bounds, self._pose)
        texts = filter(None, (question.subject, question.landmark))
        self._places = {
            each.name: each for text in texts if (each := find_named_place(text, view.map.places()))
        }
        self._scenes, self._has_every_match = self._read()
        for place in self._places.values():
            self._scenes = add_place_name(self._scenes, place, view.map)
        self._say = AnswerFormatter(question, self._now, now_is_given=bounds.now is not None)

    def answer(self) -> Answer:
        question = self._question
        if question.kind == "duration":
            answer = Answer(False, self._say.needs_a_model())
        elif not content_words(question.subject):
            answer = self._whereabouts() if question.kind == "where" else self._surroundings()
        else:
            answer = self._search() if self._scenes else self._not_seen(None)
        if not answer.exact and (again := self._reworded()):
            other = QuestionAnswerer(again, self._view, self._bounds, self._embed).answer()
            if other.exact or (other.found and not answer.found):
                return other
        needs_every_match = question.kind in ("count", "visits") or question.landmark or self._places
        may_be_short = bool(needs_every_match) and not self._has_every_match
        return structs.replace(answer, text=answer.text + self._say.caveat(may_be_short))

    def _reworded(self) -> Question | None:
        """With two words as the one that a record has, "toolbox" for "tool box", or else the next subject."""
        question = self._question
        said = set().union(*(text_stems(text) for scene in self._scenes for text in scene.texts))
        for first, second in pairwise(re.split("[ -]", question.subject)):
            if (
                content_words(first)
                and content_words(second)
                and not said.isdisjoint(content_words(first + second).values())
            ):
                joined = re.sub(
                    f"{re.escape(first)}[ -]{re.escape(second)}", first + second, question.subject
                )
                return replace(question, subject=joined)
        if question.otherwise:
            return replace(question, subject=question.otherwise[0], otherwise=question.otherwise[1:])
        return None

    def _read(self) -> tuple[list[Scene], bool]:
        question, bounds = self._question, self._bounds
        if question.within:
            bounds = replace(bounds, since=max(bounds.span[0], self._now - question.within))
        if not needs_shortlist(self._view, bounds):
            return scenes_in(self._view, bounds), True
        moment = self._now - (question.ago or 0)
        shortlist = Shortlist(self._view, bounds, self._embed, self._pose, moment)
        scenes = shortlist.scenes([question.subject, question.landmark or ""])
        return scenes, shortlist.has_every_match and not self._places  # No index has a place's name.

    def _search(self) -> Answer:
        question = self._question
        if question.landmark and not self._origins:
            return Answer(False, self._say.no_landmark())
        subject = SubjectMatcher(question, self._scenes, self._view, self._embed)
        exact, leading, trailing = self._chosen(subject)
        if not leading:
            return self._not_seen(subject.near_miss)

        locator = CandidateFinder(self._view.map, subject, self._bounds)
        grouped = cluster_scenes([*self._in_order(leading), *trailing], self._view.settings.graph_radius)
        offered = locator.candidates(grouped)
        # An object may be nearer than the place from which it was seen, so exact matches are ordered again.
        candidates = diverse_candidates(
            self._current_first(self._in_order(list(offered))) if exact else offered
        )
        best, count = candidates[0], self._count(leading, locator) if exact else None
        if question.ago:  # A sighting a minute ago is not one of an hour ago.
            exact &= abs(self._now - question.ago - best.time) <= max(question.ago / 2, VISIT_GAP_SECONDS)
        if question.kind == "what":  # A label gives the name, which the asker has. A caption may give more.
            said = (each.text for scene in leading if scene.time == best.time for each in scene.captions)
            best = structs.replace(best, text=next(said, best.text))
        text = self._say.seen(best, exact, count, self._metres(best))
        fallback = self._bounds.mode == "both" and not (exact and best.object)
        return Answer(True, text, best.position, best.time, candidates, best.evidence, exact, count, fallback)

    def _chosen(self, subject: SubjectMatcher) -> tuple[bool, list[Scene], list[Scene]]:
        """Whether the match is exact, the scenes that may give the answer, and those fit for runners-up."""
        scored = rank_scenes(self._scenes, subject)
        certain = [scene for _, scene in scored if subject.is_in(scene)]
        if certain or (self._question.kind in ("count", "visits") and self._question.form == "thing"):
            return True, certain, []
        possible = list(compress(scored, subject.possible([scene for _, scene in scored])))
        floor = max((score - (1 - MIN_SCORE_SHARE) * abs(score) for score, _ in possible), default=0.0)
        leading = [scene for score, scene in possible if score >= floor]
        return False, leading, [scene for _, scene in possible[len(leading) :]]

    def _count(self, scenes: list[Scene], locator: CandidateFinder) -> int | None:
        if self._question.kind == "count":
            return locator.count(cluster_scenes(scenes, self._view.settings.graph_radius))
        if self._question.kind == "visits":
            times = sorted(scene.time for scene in scenes)
            return 1 + sum(after - before > VISIT_GAP_SECONDS for before, after in pairwise(times))
        return None

    def _in_order(self, seen: list[SceneOrCandidate]) -> list[SceneOrCandidate]:
        """Stable, so the better match wins a tie."""
        order, ago = self._question.order, self._question.ago
        if ago is not None:
            return sorted(seen, key=lambda each: abs(self._now - ago - each.time))
        if order in ("first", "last"):
            return sorted(seen, key=lambda each: each.time if order == "first" else -each.time)
        return sorted(seen, key=lambda each: self._metres(each) or 0.0)

    def _current_first(self, candidates: list[AnswerCandidate]) -> list[AnswerCandidate]:
        """Unless the question is about the past."""
        if self._question.ago is not None or self._question.order in ("first", "last"):
            return candidates
        return sorted(candidates, key=lambda each: each.missing)

    def _metres(self, seen: Scene | AnswerCandidate) -> float | None:
        return min((math.dist(seen.position[:2], origin[:2]) for origin in self._origins), default=None)

    @cached_property
    def _origins(self) -> list[Position]:
        """From where "nearest" is measured: the robot, or every place where the landmark is."""
        question = self._question
        if question.landmark is None:
            return [self._pose.position] if self._pose and question.order == "nearest" else []
        named = replace(question, subject=question.landmark, form="thing")
        landmark = SubjectMatcher(named, self._scenes, self._view, self._embed)
        sightings = [[scene] for scene in self._scenes if landmark.is_in(scene)]
        locator = CandidateFinder(self._view.map, landmark, self._bounds)
        return [each.position for each in locator.candidates(sightings)]

    def _whereabouts(self) -> Answer:
        """For "Where are you?" and "Where were you ten minutes ago?"."""
        pose = self._pose
        if pose and self._question.ago is not None:
            then = replace(
                self._bounds, until=min(self._now - self._question.ago, pose.time), robot=pose.robot
            )
            pose = latest_pose(self._view, then)
        if pose is None:
            return Answer(False, self._say.no_pose())
        evidence = [self._bounds.ref(offset) for offset in pose.causes]
        return self._plain(AnswerCandidate(pose.position, pose.time, "observer", pose.robot, None, evidence))

    def _surroundings(self) -> Answer:
        """For "What did you see?"."""
        if not self._scenes:
            return self._not_seen(None)
        scene = self._in_order(sorted(self._scenes, key=lambda scene: -scene.time))[0]
        text = " ".join(each.text for each in scene.captions) or ", ".join(
            dict.fromkeys(each.text for each in scene.labels)
        )
        evidence = list(map(self._bounds.ref, dict.fromkeys(each.offset for each in scene.mentions)))
        return self._plain(AnswerCandidate(scene.position, scene.time, "observer", text, None, evidence))

    def _plain(self, only: AnswerCandidate) -> Answer:
        return Answer(True, self._say.recalled(only), only.position, only.time, [only], only.evidence, True)

    def _not_seen(self, near_miss: str | None) -> Answer:
        count = 0 if self._question.kind in ("count", "visits") else None
        fallback = self._bounds.mode == "both"
        return Answer(False, self._say.not_seen(near_miss), count=count, fallback=fallback)
