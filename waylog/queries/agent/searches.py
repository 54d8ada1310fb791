"""The tools that read. Each keeps within the bounds, and gives the ledger record behind what it returns."""

import math
from collections.abc import Iterable, Iterator
from operator import attrgetter

from msgspec.structs import replace

from waylog.errors import NotFoundError
from waylog.projections.views import ObjectNode, Pose, ScopeView, StoredSighting, counted
from waylog.queries import objects
from waylog.queries.agent import requests
from waylog.queries.agent.records import ToolRecord
from waylog.queries.captions import CaptionQuery, CaptionSearch, ScoredCaption
from waylog.queries.find import ObjectFinder
from waylog.queries.questions.scenes import QueryBounds, latest_pose
from waylog.queries.tasks import task_overview
from waylog.schemas.fields import Ref
from waylog.schemas.records import ObjectState

FloorPoint = tuple[float, float]


class SearchTools:
    """The tools that read the memory, run against one view and within a question's bounds."""

    def __init__(
        self, view: ScopeView, bounds: QueryBounds, finder: ObjectFinder, captions: CaptionSearch
    ) -> None:
        self._view, self._bounds, self._finder, self._search_captions = view, bounds, finder, captions

    def __call__(self, request: requests.ToolRequest) -> list[ToolRecord]:
        """Run the search that a request asks for. Near misses are returned only if nothing matches."""
        graph = self._view.map
        match request:
            case requests.ObjectsByLabel(text, limit):
                results = self._finder.by_text(text, limit, self._is_in_bounds)
                return [
                    replace(
                        self._object_record(state, similar=not results.objects),
                        by_appearance=state.matched_by == "appearance",
                    )
                    for state in results.objects or results.similar
                ]
            case requests.ObjectsByPosition(x, y, limit):
                states = objects.by_position(graph, x, y, limit, math.inf, self._is_in_bounds)
                return [self._object_record(state) for state in states]
            case requests.ObjectsByTime(time, limit):
                states = objects.by_time(graph, time, limit, *self._bounds.span)
                return [self._object_record(state, around=time) for state in states]
            case requests.CaptionsByText(text, limit):
                return self._caption_records(limit, text=text)
            case requests.CaptionsByPosition(x, y, limit):
                return self._caption_records(limit, near=(x, y))
            case requests.CaptionsByTime(time, limit):
                return self._caption_records(limit, time=time)
            case requests.TaskState():
                return self._task_records()
        assert isinstance(request, requests.RobotPose)
        return [self._pose_record()]

    def _sightings_in_bounds(self, node: ObjectNode) -> Iterator[StoredSighting]:
        (since, until), sightings = self._bounds.span, counted(self._view.map.sightings(node.number))
        return (stored for stored in sightings if since <= stored.sighting.time <= until)

    def _is_in_bounds(self, node: ObjectNode) -> bool:
        """Return whether the object was seen within the question's time range."""
        return any(self._sightings_in_bounds(node))

    def _object_record(
        self, state: ObjectState, *, similar: bool = False, around: float | None = None
    ) -> ToolRecord:
        """Return an object as a record, dated by its last sighting in bounds or that nearest to `around`."""
        graph = self._view.map
        sightings = sorted(self._sightings_in_bounds(graph.named(state.id)), key=attrgetter("sighting.time"))
        first, shown = sightings[0], sightings[-1]
        if around is not None:
            shown = min(sightings, key=lambda stored: abs(stored.sighting.time - around))
        # An observer's position is a mean over all sightings, some of which may be out of bounds.
        is_whole = len(sightings) == state.sightings or state.position_source != "observer"
        return ToolRecord(
            id=state.id,
            kind="object",
            text=state.label if state.status == "present" else f"{state.label} ({state.status})",
            position=state.position if is_whole else graph.observation_of(shown).position,
            position_source=state.position_source,
            time=shown.sighting.time,
            first_seen=first.sighting.time,
            sightings=len(sightings),
            similar=similar,
            missing=state.status == "missing",
            evidence=self._refs(dict.fromkeys([shown.offset, first.offset])),
        )

    def _caption_records(
        self, limit: int, text: str | None = None, near: FloorPoint | None = None, time: float | None = None
    ) -> list[ToolRecord]:
        """Search the captions within the bounds, and return them as records."""
        query = CaptionQuery(text, near, math.inf, time, self._bounds.since, self._bounds.until, None)
        results = self._search_captions(self._view, query, limit)
        captions = results.captions or results.similar
        return [replace(self._caption_record(caption), similar=not results.captions) for caption in captions]

    def _caption_record(self, caption: ScoredCaption) -> ToolRecord:
        """Return a caption as a record, whose id is made of its ledger offset."""
        rows, key = self._view.captions.rows(caption.time, caption.time), (caption.text, caption.robot)
        offset = next(offset for stored, offset in rows if (stored.text, stored.robot) == key)
        return _observer_record(f"caption-{offset}", "caption", caption.text, caption, self._refs([offset]))

    def _task_records(self) -> list[ToolRecord]:
        """Return a record for each task, and then one for each active fact."""
        overview = task_overview(self._view)
        tasks = [ToolRecord(f"task-{task.task}", "task", task.task, state=task) for task in overview.tasks]
        facts = [
            f"{'' if state.value else 'not '}{state.fact[0]}({', '.join(state.fact[1:])})"
            for state in overview.facts
            if state.status == "active"
        ]
        return tasks + [ToolRecord(f"fact-{fact}", "fact", fact) for fact in facts]

    def _pose_record(self) -> ToolRecord:
        """Return the robot's latest pose within the bounds as a record."""
        if (pose := latest_pose(self._view, self._bounds)) is None:
            raise NotFoundError("No pose of the robot is known.")
        return _observer_record(f"pose-{pose.robot}", "pose", pose.robot, pose, self._refs(pose.causes))

    def _refs(self, offsets: Iterable[int]) -> tuple[Ref, ...]:
        """Return references to the ledger records at these offsets."""
        return tuple(map(self._bounds.ref, offsets))


def _observer_record(
    id: str, kind: str, text: str, at: ScoredCaption | Pose, evidence: tuple[Ref, ...]
) -> ToolRecord:
    """Return a record whose position is where the robot stood."""
    return ToolRecord(id, kind, text, at.position, "observer", at.yaw, at.time, evidence=evidence)
