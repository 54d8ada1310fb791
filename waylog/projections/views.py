"""Read-only views of a scope: all that code outside a fold may touch.

A view offers the reading methods of a table's owner, and none of those that write. The rows' types and a
few pure functions are exported here too, so that no other module of `projections` need be imported.
"""

from collections.abc import Iterator
from functools import partial

from waylog.projections.alerts.alert import Alert, AlertState
from waylog.projections.alerts.fold import scopes_with_alerts
from waylog.projections.captions.index import CaptionIndex
from waylog.projections.chronicle import Happening, Series, happenings
from waylog.projections.clocks import FIRST_CHECKED_RULES
from waylog.projections.fold import Projection
from waylog.projections.map.appearance import (
    UNLIKE,
    clear_best,
    footprints_near,
    likenesses,
    without_appearance,
)
from waylog.projections.map.coordinate_frame import CoordinateFrame
from waylog.projections.map.depth_views import DepthPicture
from waylog.projections.map.edit_carryover import CARRY_RULE, edit_basis
from waylog.projections.map.edits import StoredEdit
from waylog.projections.map.existence import MIN_CONFIDENCE
from waylog.projections.map.floors import floor_point, nearness, on_one_floor
from waylog.projections.map.footprints import Footprint, StoredCrop, footprint_of
from waylog.projections.map.graph import NODES_A_PART, ObjectGraph
from waylog.projections.map.loop_closure import SEPARATE_RULE, find_duplicates
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.observation_table import FrameObservation
from waylog.projections.map.past import node_at, settled_at
from waylog.projections.map.sightings import StoredSighting, counted
from waylog.projections.map.spatial_relations import MAX_REACH, BoundingBox, SpatialRelation, relation_between
from waylog.projections.map.trajectories import Pose
from waylog.projections.map.trajectory_correction import TrajectoryCorrection, rotate_about_z, turn_extent
from waylog.projections.outputs import RULES_VERSION, EventRefused, UnknownName
from waylog.projections.purges import PurgeRecord
from waylog.projections.retention.evidence import is_routine
from waylog.projections.retention.fold import RetentionProjection
from waylog.projections.sources import SourceProgress
from waylog.projections.store.crop_vectors import ImageModel
from waylog.projections.store.rocksdb import StoreDamaged
from waylog.projections.store.stems import WORD, normalise_text, stem_of
from waylog.projections.store.text_index import TextIndex
from waylog.projections.store.vectors import cosines, dot_products, squared_norms, to_matrix
from waylog.projections.tasks.entities import Belief, EntityTable, Evidence, UnacceptedFact
from waylog.projections.tasks.fold import NO_RECORDINGS
from waylog.projections.tasks.progress import up_to_date
from waylog.projections.tasks.repair_window import next_skill
from waylog.projections.tasks.tasks import Doubt, RobotState, RunningSkill, Skill, Task
from waylog.projections.timeline import CLOCK_LEAD, TimeMark, is_after, is_far_ahead
from waylog.schemas.edits import CorrectTrajectory
from waylog.schemas.records import Place
from waylog.schemas.retention import RetainedKind
from waylog.schemas.task_records import Bound


class ScopeView:
    """A read-only view of one scope after a ledger record. It does not change while it is open."""

    def __init__(self, projection: Projection) -> None:
        self._projection = projection
        self.map, self.poses = MapView(projection), PosesView(projection)
        self.captions = CaptionsView(projection.map.captions)
        self.tasks, self.facts = TasksView(projection), FactsView(projection.tasks.entities)
        self.settings, self.now, self.digest = projection.settings, projection.clocks.now, projection.digest
        self.full_hash, self.last_offset_before = projection.full_hash, projection.timeline.last_offset_before
        self.embedder, self.vectors = projection.vectors.embedder, projection.vectors.of
        self.alerts = projection.alerts.__iter__
        self.chronicle, self.chronicle_length = projection.chronicle.between, projection.chronicle.length
        self.retention = RetentionView(projection.retention)
        self.has_vectors = projection.vectors.any
        self.progress = projection.sources.progress
        self.resendable_events = projection.sources.resendable_events
        self.purges, self.last_full_purge = projection.purges.all, projection.purges.last_full_purge

    def counts(self) -> dict[str, int]:
        """Return the numbers of captions, rejects, faults, and observations that wait for a pose."""
        sources, waiting = self._projection.sources, len(self._projection.map.pose_join.waiting)
        return {
            "captions": len(self.captions),
            "rejects": sources.rejects,
            "faults": sources.faults,
            "waiting": waiting,
        }


class MapView:
    """A read-only view of the map's objects, with their sightings, edits and bindings, and its places."""

    def __init__(self, projection: Projection) -> None:
        self._map, graph, settings = projection.map, projection.map.graph, projection.settings
        self.node, self.nodes, self.named = graph.node, graph.nodes, graph.named
        self.resolve_merges, self.nearest = graph.resolve_merges, graph.grid.nearest
        self.labels, self.nodes_with_label = TextsView(graph.labels), graph.nodes_with_label
        self.sightings, self.observation_of = graph.sightings, graph.observation_of
        self.sightings_before, self.locate = graph.sightings_before, graph.locate
        self.stage_before, self.stages_after = graph.stages.before, graph.stages.after
        self.is_in_order_from, self.horizon = graph.stages.is_in_order_from, graph.horizon
        self.observations, self.raw_observations = graph.observations, graph.raw_observations
        self.duplicates_of = partial(find_duplicates, graph, projection.vectors, settings=settings)
        self.node_at = partial(node_at, graph, settings=settings)
        self.edit_basis = partial(edit_basis, graph, settings=settings)
        editor, places = self._map.editor, self._map.places
        self.listed, self.edit, self.edits, self.edits_of = editor.listed, editor.get, editor.all, editor.of
        self.place, self.place_holds, self.place_names_of = places.get, places.holds, places.names_of
        self.reaching, self.within = graph.grid.reaching, graph.grid.within
        self.ignored_kinds, self.with_id_prefix = self._map.ignored.texts, graph.with_id_prefix
        self.synonyms = projection.vectors.synonyms.groups
        self.changed_nodes, self.present_count = graph.changed_nodes, graph.present_count
        self.crops, self.has_observation = CropsView(graph), graph.has_observation
        plans = self._map.floor_plans
        self.floor_plans, self.floor_plan_cells = plans.__iter__, plans.cells
        self.floor_plan = partial(plans.of_floor, settings=settings)
        self.all_nodes, self.change_counts = graph.all_nodes, graph.changes.between
        self.depth_views = self._map.absences.views.around
        self.ever_within = graph.roaming.within
        self.check_coordinate_frame = self._map.coordinate_frame.check

    def __len__(self) -> int:
        """Return how many objects are present or missing, hidden ones included."""
        return len(self._map.graph)

    def node_count(self) -> int:
        """Return how many nodes there are, of any status. They are numbered from 0."""
        return self._map.graph.node_count

    def doubtful_count(self) -> int:
        """Return how many of the present and missing objects are doubtful."""
        return self._map.graph.counts.doubtful

    def places(self) -> Iterator[Place]:
        """Yield the named places, in order of name."""
        return iter(self._map.places)

    def bindings(self) -> list[Bound]:
        """Return the entities that are bound to objects, in order of name."""
        return list(self._map.bindings.contents())

    def bound_entities(self) -> dict[int, str]:
        """Return the entity that is bound to each object, by the object's node number."""
        return self._map.bindings.entities

    def coordinate_frame(self) -> CoordinateFrame | None:
        """Return the coordinate frame of the map's positions, or None if it has no position yet."""
        return self._map.coordinate_frame.get()


class RetentionView:
    """A read-only view of a scope's retention: its ages, what is past them, and what is evidence."""

    def __init__(self, retention: RetentionProjection) -> None:
        self._last_old, self.ages, self.old_until = retention.last_old, retention.ages, retention.old_until
        self.is_evidence, self.is_refused = retention.is_evidence, retention.is_refused
        self.behind_facts, self.superseded_by = retention.behind_facts, retention.superseded_by
        self.periods_to_thin = retention.periods_to_thin

    def ledger_end(self, kind: RetainedKind) -> int:
        """Return the ledger offset below which a kind is past its age."""
        return period.end if (period := self._last_old(kind)) else 0

    def input_ends(self) -> dict[str, int]:
        """Return, by input topic, the offset below which the scope's records are past their age."""
        return period.input_ends if (period := self._last_old("inputs")) else {}


class CropsView:
    """A read-only view of the embedded crops: their vectors, their objects and their footprints."""

    def __init__(self, graph: ObjectGraph) -> None:
        self._crops, self.owner, self.offset = graph.crops, graph.owner_of_crop, graph.crops.offset
        self.blocks, self.vector, self.conflict = graph.crops.blocks, graph.crops.vector, graph.crops.conflict
        self.sighting, self.footprints_near = graph.crops.sighting, partial(footprints_near, graph)
        self.likenesses = partial(likenesses, graph)

    def __len__(self) -> int:
        return len(self._crops)

    @property
    def model(self) -> ImageModel | None:
        """The model that embedded them, or None if there are none."""
        return self._crops.model


class PosesView:
    """A read-only view of the trajectories of the scope's robots."""

    def __init__(self, projection: Projection) -> None:
        self._trajectories, self._gap = projection.map.pose_join.trajectories, projection.settings.pose_gap
        self.all, self.around = self._trajectories.all, self._trajectories.around
        self.between, self.robots = self._trajectories.between, self._trajectories.robots
        self.position, self.rewrites = self._trajectories.position, self._trajectories.rewrites.between
        self.at = partial(self._trajectories.at, gap=self._gap)
        self.waiting_between = projection.map.pose_join.waiting.between

    def count_usable(self, correction: CorrectTrajectory) -> int:
        """Return how many of a correction's keyframes the poses cover. Raises `EventRefused` if none."""
        return len(TrajectoryCorrection(correction, self._trajectories, self._gap).keyframes)


class CaptionsView:
    """A read-only view of the captions, by number, by time and by meaning."""

    def __init__(self, captions: CaptionIndex) -> None:
        self._captions, self.horizon, self.texts = captions, captions.horizon, TextsView(captions.texts)
        self.by_number, self.history_hash = captions.by_number, captions.history_hash
        self.between, self.rows = captions.between, captions.rows

    def __len__(self) -> int:
        return len(self._captions)


class TextsView:
    """A read-only view of numbered labels or captions, searched by meaning and by word stems."""

    def __init__(self, index: TextIndex) -> None:
        self._index, self.entry = index, index.entry
        self.cosines, self.containing_stems = index.cosines, index.containing_stems

    def __len__(self) -> int:
        return len(self._index)


class TasksView:
    """A read-only view of the tasks, and of what each robot is doing."""

    def __init__(self, projection: Projection) -> None:
        tasks = projection.tasks.tasks
        self._tasks, self.up_to_date = tasks, partial(up_to_date, projection.tasks.entities, tasks)
        self.named, self.robots = tasks.__getitem__, tasks.robots
        self.current, self.is_current, self.in_force = tasks.current, tasks.is_current, tasks.in_force
        self.doubts, self.doubt_about = tasks.doubts, tasks.doubt_about
        self.open_live_task, self.check_task = tasks.open_live_task, projection.tasks.check_task
        self.robot_time, self.check_recording = projection.clocks.task_time, projection.tasks.check_recording

    def all(self) -> Iterator[Task]:
        """Yield every task in order of name, with its goals as the facts now have them."""
        return map(self.up_to_date, self._tasks)

    def next_skill(self, task: Task) -> Skill | None:
        """Return the first of a task's queued skills that its repair window does not hold back."""
        return next_skill(task, self.robot_time(task.robot))


class FactsView:
    """A read-only view of the entities that tasks name, what is believed of them, and the predicates."""

    def __init__(self, table: EntityTable) -> None:
        self.entities, self.entity, self.has_entity = table.__iter__, table.__getitem__, table.__contains__
        self.is_true, self.meets, self.parents = table.is_true, table.meets, table.parents
        self.predicates, self.entities_of = list(table.predicates.by_name.values()), table.predicates.entities
        self.check_fact, self.grounds = table.predicates.check, table.grounds
