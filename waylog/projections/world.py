"""The fold of the map: poses, objects, captions and places, and what people and mappers correct in them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from waylog.projections.anchor import Anchor
from waylog.projections.bindings import Bindings, News
from waylog.projections.captions import Captions
from waylog.projections.clocks import Clocks
from waylog.projections.faults import NOT_FAULTS, ObservationFault
from waylog.projections.graph.absence import Absences
from waylog.projections.graph.carrying import Carrier
from waylog.projections.graph.closure import merge_doubles, move_merged, move_sightings, split_strays
from waylog.projections.graph.review import Review
from waylog.projections.graph.rule import fold_frame
from waylog.projections.graph.tables import Change, Graph
from waylog.projections.join import Placed, PoseJoin, Unplaced, Waiting
from waylog.projections.outputs import RULES_VERSION, Cause, Refused
from waylog.projections.places import Places
from waylog.projections.store import Store
from waylog.projections.vectors import Vectors
from waylog.projections.warp import Warp
from waylog.schemas import edits, events
from waylog.schemas.ledger import Entry
from waylog.schemas.records import CaptionChanged, ObjectChanged, ObjectState, Output, PlaceChanged
from waylog.schemas.settings import Settings
from waylog.schemas.task_records import BindingChanged


@dataclass
class Effects:
    """Of one ledger record."""

    outputs: list[Output] = field(default_factory=list)
    news: list[News] = field(default_factory=list)
    refusal: str | None = None
    """Why an edit was refused after the map had been regrouped for it."""


class World:
    def __init__(
        self, store: Store, scope: str, clocks: Clocks, reject: Callable[[Unplaced, int], Output]
    ) -> None:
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
        self.review, self._absences = (
            Review(store, scope, self.graph, clocks),
            Absences(store, scope, self.graph),
        )
        self.bindings = Bindings(store, scope, self.graph, self.vectors, self.places)
        self._reject = reject

    def fold(self, entry: Entry, offset: int, settings: Settings, ledger_time: float) -> Effects:
        cause, effects = Cause(offset, (offset,)), Effects()
        match event := entry.event:
            case events.PoseMeasured():
                self.anchor.default()
                return self.settle(self.join.add_pose(event, offset, settings), offset, settings)
            case events.LabelsSeen(labels=(), frame=str(), camera_pose=None):
                pass  # Nothing was seen, so a missing pose loses nothing.
            case events.LabelsSeen() | events.SceneCaptioned():
                return self.settle(
                    self.join.observe(Waiting(event, offset, ledger_time), settings), offset, settings
                )
            case events.MapNamed():
                self.anchor.name(event)
            case edits.NamePlace():
                effects.outputs.append(PlaceChanged(*self.places.name(event), **cause.mutation("place")))
            case edits.CorrectTrajectory():
                self._correct(event, cause, settings, effects)
            case edits.EditOfObjects():
                is_fresh = event.is_live and entry.rules_version == RULES_VERSION
                self._edit(event, is_fresh, cause, settings, effects)
        return effects

    def settle(self, outcomes: Sequence[Placed | Unplaced], offset: int, settings: Settings) -> Effects:
        effects = Effects()
        for outcome in outcomes:
            if isinstance(outcome, Unplaced):
                effects.outputs.append(self._reject(outcome, offset))
                continue
            try:
                self._observe(outcome, Cause(offset, outcome.causes), settings, effects)
            except NOT_FAULTS:
                raise
            except Exception as error:
                waiting = Waiting(outcome.event, outcome.causes[0], outcome.ledger_time)
                raise ObservationFault(waiting) from error
        return effects

    def contents(self) -> Iterator[object]:
        for part in (self.join.trajectories, self.graph, self.captions, self.places, self.bindings):
            yield from part.contents()

    def _observe(self, placed: Placed, cause: Cause, settings: Settings, effects: Effects) -> None:
        self.anchor.default()
        event, pose, (offset, *_), ledger_time = placed
        if isinstance(event, events.SceneCaptioned):
            caption = self.captions.add(event, pose, offset)
            effects.outputs.append(CaptionChanged(None, caption, **cause.mutation("caption.add")))
            return
        seen = fold_frame(self.graph, self.vectors, placed, settings)
        gone = self._absences.fold(
            event, {change.after.number for change in seen}, settings, offset, ledger_time
        )
        self._emit([*seen, *gone, *self.bindings.follow(seen, settings)], cause, settings, effects)

    def _edit(
        self,
        edit: edits.ObjectEdit | edits.BindEntity,
        is_fresh: bool,
        cause: Cause,
        settings: Settings,
        effects: Effects,
    ) -> None:
        self.review.check_id(edit)
        carrier = Carrier(self.graph, self.review, self.bindings.entities, self.bindings.anchors, settings)
        try:
            try:
                nodes = carrier.objects(edit, is_fresh=is_fresh)
            finally:
                self._emit(carrier.changes, cause, settings, effects)
            if isinstance(edit, edits.BindEntity):
                before, after, news = self.bindings.bind(edit, nodes[0] if nodes else None)
                effects.outputs.append(BindingChanged(before, after, **cause.mutation("bind")))
                effects.news.append(news)
            else:
                entities, parted_from = self.bindings.entities, carrier.parted_from
                changes = self.review.apply(edit, nodes, parted_from, entities, settings, cause.offset)
                self._emit(changes, cause, settings, effects)
        except Refused as refused:
            if not is_fresh and (state := self._object_of_lost(edit)):
                self.review.note_problem(edit, str(refused), state, cause.offset)
            if not carrier.changes:
                raise
            effects.refusal = str(refused)

    def _object_of_lost(self, edit: edits.EditOfObjects) -> ObjectState | None:
        """Return what a refused edit was about, if it is other rules or settings that refuse it."""
        seen = edit.basis.objects[:1] if edit.basis else []
        if edit.basis and not (seen and edit.was_applied):
            return None
        for id in [edit.anchor] if seen else edit.ids:
            if found := self.graph.locate(id):
                holder = self.graph.node(found[0]).state
                if seen or not self.graph.has_object(id):
                    return holder
        return seen[0].state if seen else None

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
