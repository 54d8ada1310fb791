"""The fold of the map: poses, objects, captions and places, and what people and mappers correct in them."""

from collections.abc import Iterator, Sequence

from waylog.projections.captions.index import CaptionIndex
from waylog.projections.clocks import Clocks
from waylog.projections.faults import RETRYABLE_ERRORS, ObservationFault
from waylog.projections.map import loop_closure
from waylog.projections.map.absence import AbsenceDetector, EmptyView
from waylog.projections.map.appearance import without_appearance
from waylog.projections.map.bindings import EntityBindings
from waylog.projections.map.coordinate_frame import ScopeFrame
from waylog.projections.map.edit_carryover import EditCarryover
from waylog.projections.map.edits import ObjectEditor
from waylog.projections.map.floor_plans import FloorPlanTable
from waylog.projections.map.fusion import PartFuser
from waylog.projections.map.graph import NodeChange, ObjectGraph
from waylog.projections.map.ignored import IgnoredTable
from waylog.projections.map.lookup import MapLookup
from waylog.projections.map.merge_split import merge_nodes
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.observe import LabelFolder
from waylog.projections.map.places import PlaceTable
from waylog.projections.map.pose_join import PosedObservation, PoseJoin, UnposedObservation
from waylog.projections.map.trajectory_correction import TrajectoryCorrection
from waylog.projections.outputs import RULES_VERSION, Cause, EventRefused
from waylog.projections.sources import SourceTable
from waylog.projections.step import PendingObservation, Step
from waylog.projections.store.tables import TableStore
from waylog.projections.store.vectors import VectorTable
from waylog.schemas import edits, events
from waylog.schemas.fields import to_note
from waylog.schemas.floor_plans import FloorPlanChanged, SetFloorPlan
from waylog.schemas.records import (
    CaptionChanged,
    IgnoredKindChanged,
    ObjectChanged,
    ObjectState,
    PlaceChanged,
    SynonymsChanged,
)
from waylog.schemas.task_records import BindingChanged


class MapProjection:
    """The map of one scope, with a handler for each event that changes it."""

    def __init__(
        self, store: TableStore, scope: str, clocks: Clocks, sources: SourceTable, graph: ObjectGraph
    ) -> None:
        self.graph, self.places = graph, PlaceTable(store, scope)
        self.coordinate_frame, self.ignored = ScopeFrame(store, scope), IgnoredTable(store, scope)
        self.floor_plans = FloorPlanTable(store, scope)
        self.pose_join, self.captions = PoseJoin(store, scope), CaptionIndex(store, scope, graph.horizon)
        self._vectors, self.absences = VectorTable(store, scope), AbsenceDetector(store, scope, self.graph)
        fuser = PartFuser(store, scope, self.graph, self._is_only_bound)
        self._labels = LabelFolder(store, scope, self.graph, self._vectors, self.absences, fuser)
        self.editor = ObjectEditor(store, scope, self.graph, clocks)
        self.bindings = EntityBindings(store, scope, self.graph, self._vectors, self.places)
        self.lookup = MapLookup(self.graph, self.places, self._vectors.synonyms)
        self._reject, self._clocks = sources.reject, clocks

    def add_pose(self, pose: events.PoseMeasured, step: Step) -> None:
        """Extend a trajectory, and fold the observations that were waiting for this pose."""
        self.coordinate_frame.default()
        self._fold_joined(self.pose_join.add_pose(pose, step.offset, step.settings), step)

    def observe(self, event: events.LabelsSeen | events.SceneCaptioned, step: Step) -> None:
        """Fold labels or a caption, or keep them until their robot's pose is known."""
        is_empty = isinstance(event, events.LabelsSeen) and not event.labels and event.frame is not None
        if is_empty and not (
            event.camera_pose
            or self.pose_join.trajectories.at(event.robot, event.time, step.settings.pose_gap)
        ):
            return  # Nothing was seen, so it is not worth waiting for a pose.
        pending = PendingObservation(event, step.offset, step.ledger_time)
        self._fold_joined(self.pose_join.observe(pending, step.settings), step)

    def retry_waiting(self, step: Step) -> None:
        """Fold the waiting observations that the poses cover under a new `pose.gap`."""
        self._fold_joined(self.pose_join.retry(step.settings), step)

    def end_recording(self, event: events.RecordingEnded, step: Step) -> None:
        """Give up on the recording's observations that still wait for a pose."""
        self._fold_joined(self.pose_join.end(event.recording, step.settings), step)

    def name_coordinate_frame(self, event: events.MapNamed, step: Step) -> None:
        """Record which coordinate frame the positions are in. Another than the scope's is refused."""
        self.coordinate_frame.name(event)

    def name_place(self, command: edits.NamePlace, step: Step) -> None:
        """Name, redraw or forget a place."""
        step.outputs.append(PlaceChanged(*self.places.name(command), **step.cause.mutation("place")))

    def set_floor_plan(self, command: SetFloorPlan, step: Step) -> None:
        """Set, replace or forget a floor's plan."""
        before, after = self.floor_plans.set(command, step.settings)
        if before != after:
            step.outputs.append(FloorPlanChanged(before, after, **step.cause.mutation("floor_plan")))

    def ignore(self, command: edits.IgnoreKinds, step: Step) -> None:
        """Ignore kinds of thing, or show them again. No object changes."""
        for before, after in self.ignored.apply(command):
            step.outputs.append(IgnoredKindChanged(before, after, **step.cause.mutation("ignore")))

    def declare_synonyms(self, command: edits.DeclareSynonyms, step: Step) -> None:
        """Declare synonyms, or forget them. Objects stay grouped as they are."""
        for before, after in self._vectors.synonyms.apply(command):
            step.outputs.append(SynonymsChanged(before, after, **step.cause.mutation("synonyms")))

    def edit(self, edit: edits.ObjectEdit | edits.BindEntity, step: Step) -> None:
        """Apply a person's edit or binding to the sightings that they saw, however those are grouped now."""
        is_fresh = edit.is_live and step.entry.rules_version == RULES_VERSION
        self.editor.check_id(edit)
        bindings = self.bindings
        carryover = EditCarryover(self.graph, self.editor, bindings.entities, bindings.anchors, step.settings)
        touched = list(bindings.entities)
        try:
            try:
                nodes = carryover.objects(edit, is_fresh=is_fresh)
            finally:
                self._emit(carryover.changes, step.cause, step)
            if isinstance(edit, edits.BindEntity):
                holder = bindings.entities.get(nodes[0].number) if nodes else None
                if holder and holder != edit.entity and bindings.all[holder].is_chosen:
                    self.choose(holder, None, step)  # A person's word goes before the fold's choice.
                before, after, update = bindings.bind(edit, nodes[0] if nodes else None)
                step.outputs.append(BindingChanged(before, after, **step.cause.mutation("bind")))
                step.binding_updates.append(update)
            else:
                entities, parted_from = bindings.entities, carryover.parted_from
                changes = self.editor.apply(edit, nodes, parted_from, entities, step.settings, step.offset)
                self._emit(changes, step.cause, step)
                touched += [change.after.number for change in changes]
        except EventRefused as refused:
            if not is_fresh and (state := self._object_of_refused_edit(edit)):
                self.editor.note_problem(edit, str(refused), state, step.offset)
            if not carryover.changes:
                raise
            # The map has been regrouped for the edit, so those mutations must still be emitted.
            step.outputs.append(self._reject(edit, str(refused), "", step.cause))
            return
        touched += [change.after.number for change in carryover.changes]
        self._emit(list(bindings.trust(touched, self.editor, step.settings)), step.cause, step)

    def choose(self, entity: str, node: ObjectNode | None, step: Step) -> None:
        """Bind an entity to the object chosen for its description, which an earlier choice then gives up."""
        bindings, touched = self.bindings, list(self.bindings.entities)
        earlier = bindings.entities.get(node.number, entity) if node else entity
        for name, chosen in {earlier: None, entity: node}.items():
            before, after, update = bindings.choose(name, chosen, step.offset)
            step.outputs.append(BindingChanged(before, after, **step.cause.mutation("choose")))
            step.binding_updates.append(update._replace(kind="chosen"))
        self._emit(list(bindings.trust(touched, self.editor, step.settings)), step.cause, step)

    def follow(self, entity: str, step: Step) -> None:
        """Follow a chosen object to where the record has seen the only other of its kind.

        One that a person has edited is left alone, as it may have been split off for being another.
        """
        unedited = [number for number in step.changed_objects if not self.editor.in_force(number)]
        changes = self.bindings.follow(unedited, step.settings, unique=entity)
        self._emit(list(changes), step.cause, step)

    def deliver(self, carried: ObjectNode, arrived: ObjectNode, step: Step) -> None:
        """Merge a new object into the one that a robot has carried there."""
        causes = tuple(self.lookup.last_sightings([arrived.number]))
        changes = merge_nodes(self.graph, arrived, carried, step.settings, "graph.deliver")
        self._emit(changes, _with_causes(step.cause, causes), step)

    def take_away(self, carried: ObjectNode, report: int, step: Step) -> None:
        """Mark an object as missing because a robot has carried it off, as told at a ledger offset."""
        gone = EmptyView(self._clocks.present, self._clocks.now, report)
        self._emit([self.absences.mark_missing(carried, [gone], step.settings)], step.cause, step)

    def correct_trajectory(self, command: edits.CorrectTrajectory, step: Step) -> None:
        """Apply a loop closure: move a robot's poses, and all that was seen from them."""
        robot, settings, graph, editor = command.robot, step.settings, self.graph, self.editor
        correction = TrajectoryCorrection(command, self.pose_join.trajectories, settings.pose_gap)
        correction.move_poses(step.offset)
        span = correction.since, correction.until
        for before, after in self.captions.correct(robot, span, correction.moves, correction.caption):
            step.outputs.append(CaptionChanged(before, after, **step.cause.mutation("caption.correct")))
        moved, outliers, misfits = loop_closure.move_sightings(graph, robot, correction, settings)
        loop_closure.move_merged_nodes(graph, editor, moved, settings)
        moved += loop_closure.split_outliers(graph, editor, outliers, misfits, settings)
        bound = self.bindings.entities
        moved += loop_closure.merge_duplicates(graph, self._vectors, editor, bound, moved.copy(), settings)
        moved += self.absences.correct(robot, correction, moved.copy(), settings)
        moved += self._labels.fuser.fuse_moved(moved.copy(), settings)
        self._emit(moved, step.cause, step)

    def contents(self) -> Iterator[object]:
        """Yield the rows that the digest covers. Of the tables that grow with history, a checksum."""
        yield self.pose_join.trajectories.checksum(()), self.graph.checksums(), self.captions.checksum()
        for part in (self.places, self.bindings):
            yield from part.contents()
        yield from self.ignored.contents()
        yield from self._vectors.synonyms.groups()
        yield from self.floor_plans

    def history(self) -> Iterator[object]:
        """Yield every pose, object, sighting and caption."""
        for part in (self.pose_join.trajectories, self.graph, self.captions):
            yield from part.contents()

    def _fold_joined(self, outcomes: Sequence[PosedObservation | UnposedObservation], step: Step) -> None:
        """Fold each observation that has its pose, and reject each that was given up on."""
        for outcome in outcomes:
            if isinstance(outcome, UnposedObservation):
                excerpt = to_note(", ".join(outcome.event.texts))
                cause = Cause(step.offset, (outcome.offset,))
                step.outputs.append(self._reject(outcome.event, outcome.reason, excerpt, cause))
                continue
            pending = PendingObservation(outcome.event, outcome.causes[0], outcome.ledger_time)
            updates_before = len(step.binding_updates)
            try:
                self._fold_observation(outcome, step)
            except RETRYABLE_ERRORS:
                raise
            except Exception as error:
                raise ObservationFault(pending) from error
            if len(step.binding_updates) > updates_before:
                step.updated_by = pending

    def _fold_observation(self, posed: PosedObservation, step: Step) -> None:
        """Add a caption, or fold labels into the graph, now that their pose is known."""
        self.coordinate_frame.default()
        event, pose, causes, _ = posed
        cause, settings = Cause(step.offset, causes), step.settings
        if isinstance(event, events.SceneCaptioned):
            caption = self.captions.add(event, pose.position, pose.yaw, causes[0])
            step.outputs.append(CaptionChanged(None, caption, **cause.mutation("caption.add")))
            return
        if event.image_model:
            sizes = (len(label.appearance.vector) for label in event.labels_and_regions if label.appearance)
            if conflict := self.graph.crops.conflict(event.image_model, sizes):
                step.outputs.append(self._reject(event, f"only the labels are kept: {conflict}", "", cause))
                posed = posed._replace(event=without_appearance(event))
        changes = self._labels.fold(posed, settings)
        sighted = (change.after.number for change in changes if change.sighting)
        self._emit([*changes, *self.bindings.follow(sighted, settings)], cause, step)

    def _is_only_bound(self, node: ObjectNode) -> bool:
        """Return whether an entity is bound to an object, and no person has edited it."""
        is_edited = node.is_label_fixed or self.editor.in_force(node.number)
        return node.number in self.bindings.entities and not is_edited

    def _object_of_refused_edit(self, edit: edits.EditOfObjects) -> ObjectState | None:
        """Return the object that a refused edit was about, if only other rules or settings refuse it."""
        edited = edit.basis.objects[:1] if edit.basis else []
        if edit.basis and not (edited and edit.was_applied):
            return None
        for id in edit.anchors[:1] if edited else edit.ids:
            if found := self.graph.locate(id):
                holder = self.graph.node(found[0]).state
                if edited or not self.graph.has_object(id):
                    return holder
        return edited[0].state if edited else None

    def _emit(self, changes: list[NodeChange], cause: Cause, step: Step) -> None:
        """Emit a mutation for each change, and tell the tasks of those to bound objects."""
        for change in changes:
            before, after = change.before, change.after
            causes = _with_causes(cause, change.causes).causes if change.causes else cause.causes
            step.outputs.append(
                ObjectChanged(
                    before.state if before else None,
                    after.state,
                    change.sighting,
                    offset=cause.offset,
                    causes=causes,
                    rule=change.rule,
                    rules_version=RULES_VERSION,
                )
            )
            step.changed_objects[after.number] = causes
        for update in self.bindings.updates(changes, step.settings):
            step.binding_updates.append(update._replace(causes=_with_causes(cause, update.causes).causes))


def _with_causes(cause: Cause, causes: tuple[int, ...]) -> Cause:
    """Return the cause with more ledger offsets added, without repeats."""
    return Cause(cause.offset, tuple(dict.fromkeys((*cause.causes, *causes)))) if causes else cause
