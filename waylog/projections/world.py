"""The fold of the map: poses, objects, captions and places, and what people and mappers correct in them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from waylog.projections.anchor import Anchor
from waylog.projections.bindings import Bindings, News
from waylog.projections.captions import Captions
from waylog.projections.graph.absence import Absences
from waylog.projections.graph.closure import merge_doubles, move_merged, move_sightings, split_strays
from waylog.projections.graph.review import Review
from waylog.projections.graph.rule import fold_frame
from waylog.projections.graph.tables import Change, Graph
from waylog.projections.join import Placed, PoseJoin, Unplaced
from waylog.projections.outputs import Cause
from waylog.projections.places import Places
from waylog.projections.store import Store
from waylog.projections.vectors import Vectors
from waylog.projections.warp import Warp
from waylog.schemas import edits, events
from waylog.schemas.records import CaptionChanged, ObjectChanged, Output, PlaceChanged
from waylog.schemas.settings import Settings
from waylog.schemas.task_records import BindingChanged


@dataclass
class Effects:
    """Of one ledger record."""

    outputs: list[Output] = field(default_factory=list)
    news: list[News] = field(default_factory=list)


class World:
    def __init__(self, store: Store, scope: str, reject: Callable[[Unplaced, int], Output]) -> None:
        self.graph, self.captions, self.places = (
            Graph(store, scope),
            Captions(store, scope),
            Places(store, scope),
        )
        self.vectors, self.join, self.anchor = (
            Vectors(store, scope),
            PoseJoin(store, scope),
            Anchor(store, scope),
        )
        self.review, self._absences = Review(store, scope, self.graph), Absences(store, scope, self.graph)
        self.bindings = Bindings(store, scope, self.graph, self.vectors, self.places)
        self._reject = reject

    def fold(self, event: events.Event, offset: int, settings: Settings, now: float) -> Effects:
        cause, effects = Cause(offset, (offset,)), Effects()
        match event:
            case events.PoseMeasured():
                self.anchor.default()
                return self.settle(self.join.add_pose(event, offset, settings), offset, settings)
            case events.LabelsSeen(labels=(), frame=str(), camera_pose=None):
                pass  # Nothing was seen, so a missing pose loses nothing.
            case events.LabelsSeen() | events.SceneCaptioned():
                return self.settle(self.join.observe(event, offset, settings), offset, settings)
            case events.MapNamed():
                self.anchor.name(event)
            case edits.NamePlace():
                effects.outputs.append(PlaceChanged(*self.places.name(event), **cause.mutation("place")))
            case edits.BindEntity():
                node = self.review.listed(event.object) if event.object else None
                before, after, news = self.bindings.bind(event.entity, node, unique=event.unique)
                return Effects([BindingChanged(before, after, **cause.mutation("bind"))], [news])
            case edits.CorrectTrajectory():
                self._correct(event, cause, settings, effects)
            case _ if isinstance(event, edits.ObjectEdit):
                changes = self.review.apply(event, self.bindings.entities, settings, now, offset)
                self._emit(changes, cause, settings, effects)
        return effects

    def settle(self, outcomes: Sequence[Placed | Unplaced], offset: int, settings: Settings) -> Effects:
        effects = Effects()
        for outcome in outcomes:
            if isinstance(outcome, Unplaced):
                effects.outputs.append(self._reject(outcome, offset))
                continue
            self.anchor.default()
            (event, pose, (own, *_)), cause = outcome, Cause(offset, outcome.causes)
            if isinstance(event, events.SceneCaptioned):
                caption = self.captions.add(event, pose, own)
                effects.outputs.append(CaptionChanged(None, caption, **cause.mutation("caption.add")))
                continue
            seen = fold_frame(self.graph, self.vectors, event, pose, settings, own)
            gone = self._absences.fold(event, {change.after.number for change in seen}, settings, own)
            self._emit([*seen, *gone, *self.bindings.follow(seen, settings)], cause, settings, effects)
        return effects

    def contents(self) -> Iterator[object]:
        for part in (self.join.trajectories, self.graph, self.captions, self.places, self.bindings):
            yield from part.contents()

    def _correct(
        self, correction: edits.CorrectTrajectory, cause: Cause, settings: Settings, effects: Effects
    ) -> None:
        robot, trajectories = correction.robot, self.join.trajectories
        warp = Warp(correction, trajectories, settings.pose_gap)
        # A keyframe between two poses becomes one, so that the trajectory passes through it exactly.
        keyframes = filter(
            None, (trajectories.at(robot, each.time, settings.pose_gap) for each in warp.shifts)
        )
        for pose in [*trajectories.between(robot, warp.since, warp.until), *keyframes]:
            if warp.moves(time := pose.time):
                trajectories.move(
                    pose, warp.point(time, pose.position), warp.yaw(time, pose.yaw), cause.offset
                )
        for before, after in self.captions.correct(robot, warp):
            effects.outputs.append(CaptionChanged(before, after, **cause.mutation("caption.correct")))
        moved = list(move_sightings(self.graph, robot, warp, settings))
        move_merged(self.graph, self.review, moved, settings)
        moved += split_strays(self.graph, self.review, moved.copy(), settings)
        moved += merge_doubles(
            self.graph, self.vectors, self.review, self.bindings.entities, moved.copy(), settings
        )
        self._emit([*moved, *self._absences.correct(robot, warp, moved, settings)], cause, settings, effects)

    def _emit(self, changes: list[Change], cause: Cause, settings: Settings, effects: Effects) -> None:
        for before, after, rule, sighting, causes in changes:
            fields = _also(cause, causes).mutation(rule)
            effects.outputs.append(
                ObjectChanged(before.state if before else None, after.state, sighting, **fields)
            )
        news = self.bindings.news(changes, settings)
        effects.news += (each._replace(causes=_also(cause, each.causes).causes) for each in news)


def _also(cause: Cause, causes: tuple[int, ...]) -> Cause:
    return Cause(cause.offset, tuple(dict.fromkeys((*cause.causes, *causes)))) if causes else cause
