"""The tools that read. Each keeps within the bounds, and gives the ledger record behind what it returns."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from waylog.errors import WaylogError
from waylog.models.embedding import Embedder
from waylog.projections.views import ObjectNode, Pose, ScopeView, StoredSighting
from waylog.queries import objects
from waylog.queries.agent import requests
from waylog.queries.agent.records import ToolRecord
from waylog.queries.captions import CaptionQuery, CaptionSearch, ScoredCaption
from waylog.queries.questions.scenes import QueryBounds, latest_pose
from waylog.queries.tasks import task_overview
from waylog.schemas.fields import Ref
from waylog.schemas.records import ObjectState


class SearchTools:
    def __init__(
        self, view: ScopeView, bounds: QueryBounds, embed: Embedder, captions: CaptionSearch
    ) -> None:
        self._view, self._bounds, self._embed, self._search = view, bounds, embed, captions

    def __call__(self, request: requests.ToolRequest) -> list[ToolRecord]:
        graph = self._view.map
        match request:
            case requests.ObjectsByLabel(text, limit):
                found = objects.by_label(self._view, text, self._embed, limit, self._is_in_bounds)
                return [
                    self._object(each, similar=not found.objects) for each in found.objects or found.similar
                ]
            case requests.ObjectsByPosition(x, y, limit):
                return [
                    *map(self._object, objects.by_position(graph, x, y, limit, math.inf, self._is_in_bounds))
                ]
            case requests.ObjectsByTime(time, limit):
                states = objects.by_time(graph, time, limit, *self._bounds.span)
                return [self._object(each, around=time) for each in states]
            case requests.CaptionsByText(text, limit):
                return self._captions(limit, text=text)
            case requests.CaptionsByPosition(x, y, limit):
                return self._captions(limit, near=(x, y))
            case requests.CaptionsByTime(time, limit):
                return self._captions(limit, time=time)
            case requests.TaskState():
                return self._tasks()
        assert isinstance(request, requests.RobotPose)
        return [self._pose()]

    def _sightings(self, node: ObjectNode) -> Iterator[StoredSighting]:
        since, until = self._bounds.span
        return (
            each for each in self._view.map.sightings(node.number) if since <= each.sighting.time <= until
        )

    def _is_in_bounds(self, node: ObjectNode) -> bool:
        return any(self._sightings(node))

    def _object(
        self, state: ObjectState, *, similar: bool = False, around: float | None = None
    ) -> ToolRecord:
        graph = self._view.map
        seen = sorted(self._sightings(graph.named(state.id)), key=lambda each: each.sighting.time)
        shown = seen[-1] if around is None else min(seen, key=lambda each: abs(each.sighting.time - around))
        # An observer's position is a mean over all sightings, some of which may be out of bounds.
        is_whole = len(seen) == state.sightings or state.position_source != "observer"
        return ToolRecord(
            id=state.id,
            kind="object",
            text=state.label if state.status == "present" else f"{state.label} ({state.status})",
            position=state.position if is_whole else graph.observation_of(shown).position,
            position_source=state.position_source,
            time=shown.sighting.time,
            first_seen=seen[0].sighting.time,
            sightings=len(seen),
            similar=similar,
            missing=state.status == "missing",
            evidence=tuple(map(self._bounds.ref, dict.fromkeys([shown.offset, seen[0].offset]))),
        )

    def _captions(
        self,
        limit: int,
        text: str | None = None,
        near: tuple[float, float] | None = None,
        time: float | None = None,
    ) -> list[ToolRecord]:
        query = CaptionQuery(text, near, math.inf, time, self._bounds.since, self._bounds.until, None)
        found = self._search(self._view, query, limit)
        return [self._caption(each, similar=not found.captions) for each in found.captions or found.similar]

    def _caption(self, found: ScoredCaption, *, similar: bool) -> ToolRecord:
        rows = self._view.captions.rows(found.time, found.time)
        offset = next(offset for each, offset in rows if (each.text, each.robot) == (found.text, found.robot))
        record = _observer_record(
            f"caption-{offset}", "caption", found.text, found, (self._bounds.ref(offset),)
        )
        return replace(record, similar=similar)

    def _tasks(self) -> list[ToolRecord]:
        state = task_overview(self._view)
        tasks = [ToolRecord(f"task-{task.task}", "task", task.task, state=task) for task in state.tasks]
        said = [
            f"{'' if each.value else 'not '}{each.fact[0]}({', '.join(each.fact[1:])})"
            for each in state.facts
            if each.status == "active"
        ]
        return tasks + [ToolRecord(f"fact-{fact}", "fact", fact) for fact in said]

    def _pose(self) -> ToolRecord:
        if (pose := latest_pose(self._view, self._bounds)) is None:
            raise WaylogError("No pose of the robot is known.")
        return _observer_record(
            f"pose-{pose.robot}", "pose", pose.robot, pose, tuple(map(self._bounds.ref, pose.causes))
        )


def _observer_record(
    id: str, kind: str, text: str, at: ScoredCaption | Pose, evidence: tuple[Ref, ...]
) -> ToolRecord:
    return ToolRecord(id, kind, text, at.position, "observer", at.yaw, at.time, evidence=evidence)
