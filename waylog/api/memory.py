"""`Memory`, the class that a program uses. Its docstrings are the reference in docs/python.md."""

import copy
import logging
import math
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime, tzinfo
from functools import partial
from pathlib import Path
from typing import Any

from typing_extensions import Self

from waylog.api import arguments, drafts, drives, edits, exports, filters, pictures, questions, recordings
from waylog.api import parameters as params
from waylog.api.arguments import PathArgument
from waylog.api.config import read_config
from waylog.api.handle import ScopeHandle, embedder_name
from waylog.api.privacy import read_privacy
from waylog.api.purge import purge_scope
from waylog.api.results import CorrectionResult, EditResult, PurgeResult, Retention, Status
from waylog.api.retention import AgeArgument, change_retention
from waylog.api.vocabulary import VocabularyArgument
from waylog.api.wiring import Components, ExecutorLike, chat_settings
from waylog.connectors.exports.events import write_recording
from waylog.connectors.feed import IngestResult, ProgressCallback
from waylog.errors import InvalidInputError, NotFoundError, RefusedError
from waylog.models.endpoint import TIMEOUT_SECONDS
from waylog.processors.disk_use import DiskUse
from waylog.queries.agent.conversation import DEFAULT_STEPS
from waylog.queries.alerts import AlertSummary, alert_summaries
from waylog.queries.captions import CaptionResults
from waylog.queries.find import ObjectResults
from waylog.queries.neighbours import ObjectDetails, object_details
from waylog.queries.object_history import (
    EditSummary,
    MapChange,
    ObjectHistory,
    edit_summary,
    map_changes,
    object_history,
)
from waylog.queries.object_ids import full_id
from waylog.queries.objects import all_objects, by_position, by_time
from waylog.queries.questions.answer import Answer
from waylog.queries.review_queue import ReviewItem, review_queue
from waylog.queries.scopes import ScopeSummary, scope_summaries
from waylog.queries.tasks import FactExplanation, TaskOverview, explain_fact, task_overview
from waylog.queries.text_match import validate_query
from waylog.replay.audit import AuditTrail, DecodedRecord, audit, decode_record, scope_records
from waylog.replay.diff import DiffSide, ScopeDiff, diff
from waylog.replay.verification import VerifyResult, verify
from waylog.schemas.records import ObjectState, Place
from waylog.schemas.task_records import Predicate
from waylog.schemas.times import TimeArgument
from waylog.topics.catalogue import Topic
from waylog.topics.sqlite import SqliteLog

DEFAULT_LIMIT = 10

logger = logging.getLogger(__name__)


class Memory:
    """A robot's long-term memory: one scope of one log. It may be shared between threads."""

    # Opening

    def __init__(
        self,
        home: PathArgument | None = None,
        *,
        scope: str | None = None,
        kafka: str | None = None,
        topic_prefix: str | None = None,
        kafka_config: PathArgument | Mapping[str, str] | None = None,
        milvus: str | None = None,
        batch_size: int | None = None,
        config: PathArgument | None = None,
        store_frames: bool | None = None,
        blank: str | Iterable[str] | None = None,
        blank_detector: str | None = None,
    ) -> None:
        """Open a memory, and create it if it is new.

        An argument that is left out comes from its environment variable, as `home` does from `WAYLOG_HOME`,
        or else from the configuration file.

        Args:
            home: The folder that holds the projections and the SQLite log.
            scope: The name of the map to work on, which is kept as the attribute `scope`. Without one it
                is `default`.
            kafka: Kafka's bootstrap servers, to use in place of SQLite.
            topic_prefix: The start of the names of Kafka's topics.
            kafka_config: Settings for Kafka's client, or the path of a properties file that holds them.
            milvus: The URI or `.db` file of a Milvus in which to search captions.
            batch_size: The number of records to a commit.
            config: A TOML file of options, or `none`. By default `~/.config/waylog/waylog.toml`, or else
                `/etc/waylog/waylog.toml`, if there is one.
            store_frames: If false, frames are perceived as they are taken in, and are never written.
            blank: The kinds of thing, such as `person`, to paint over in each frame before it is stored or
                sent. One that the detector misses is not blanked.
            blank_detector: The local model that finds them, by default DETR. With `none`, only the boxes that
                frames bring are used.

        Raises:
            InvalidInputError: An argument or the configuration file is not valid.
            NotFoundError: There is no such configuration file.
            UnavailableError: The home or the log cannot be opened.
        """
        options = read_config(config)
        scope = arguments.scope(options.get("scope", scope, "default"))
        privacy = read_privacy(options, store_frames, blank, blank_detector)
        self._handle = ScopeHandle(
            Components(options, home, kafka, topic_prefix, kafka_config, milvus, batch_size, privacy), scope
        )

    @property
    def scope(self) -> str:
        return self._handle.scope

    @scope.setter
    def scope(self, scope: str) -> None:
        self._handle = self._handle.of_scope(arguments.scope(scope))

    def close(self) -> None:
        """Release the log and the projections, as the end of a `with` block does.

        A memory of the past shares them with the one that it came from, so closing it does nothing.
        """
        if not self._handle.is_past:
            self._handle.components.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Writing

    def ingest(
        self,
        path: PathArgument,
        *,
        task: PathArgument | None = None,
        progress: ProgressCallback | None = None,
        **options: Any,
    ) -> IngestResult:
        """Add a recording, and return once queries see it.

        It is safe to do so again, or after a crash: the ingest goes on where it stopped.

        Args:
            path: A ROS bag, a video, a folder of images, a trajectory in TUM's or KITTI's format, a file of
                JSON Lines, an EmbodiedLGR caption file, or a ROS map's YAML file, which sets the floor plan.
            task: The file of a task that watches the recording. It moves no robot.
            progress: Called with the number of records folded so far, and their total.
            **options: The options of `waylog ingest`, as in `every=0` or `pose=(1, 2, 0)`. The option
                `--camera` is `cameras` here.

        Returns:
            How many events were appended to each topic, were rejected, and were already there; and how
            many frames have a pose and a depth.

        Raises:
            NotFoundError: There is no such file.
            InvalidInputError: An option is not valid, the file cannot be parsed, or neither the recording
                nor the scope has poses.
            RefusedError: The scope has live tasks, or its map is in another coordinate frame.
            UnavailableError: A model or an extra that the recording needs cannot be loaded.
        """
        checked = arguments.ingest_options(**self._handle.config.table("ingest", options))
        return recordings.ingest_file(self._handle, Path(path), checked, task, progress)

    def append(self, *events: Mapping[str, Any], wait: bool = True) -> None:
        """Add live events, which are durable on return and keep the order of the calls.

        A call that waits starts the processors and stops them again, unless `run` has them going. So a
        stream of events wants `run`. An unknown field is ignored, and named in a warning the first time.

        Args:
            *events: Dictionaries with the fields that a line of JSON Lines has.
            wait: If true, return once the events are folded. If false, return as soon as they are durable,
                and leave the folding to whoever next runs the processors.

        Raises:
            InvalidInputError: An event is not valid. One such event keeps its whole call out.
            UnavailableError: Frames are blanked or not stored, and a model for that cannot be used.
        """
        unknown: set[str] = set()
        parsed = [arguments.live_event(event, unknown) for event in events]
        self._handle.feed.field_warnings.warn("Appended events", unknown)
        self._handle.feed.append(parsed, wait=wait)

    def settings(self, changes: Mapping[str, float | str] | None = None) -> dict[str, float | str]:
        """Return the scope's settings, after changing any that are given.

        Args:
            changes: New values by name, as in `{"graph.radius": 3}`. They apply from now on. `replay`
                applies them to the past.

        Returns:
            Every setting by name, with the `embedder` among them.

        Raises:
            InvalidInputError: A name is unknown, or a value is out of range.
            RefusedError: The scope cannot take that embedder.
        """
        embedder, values = arguments.settings(changes or {})
        if embedder:
            self._handle.command("embedder", model=embedder)
        if values:
            self._handle.command("settings", values=values)
        with self._handle.view() as view:
            return {**view.settings.by_name(), "embedder": embedder_name(view)}

    def run(
        self,
        executor: ExecutorLike | None = None,
        *,
        roles: Collection[str] = (),
        robot: str | None = None,
        metrics: str | None = None,
        webhook: str | None = None,
        detector: str | None = None,
        captioner: str | None = None,
        vocabulary: VocabularyArgument | None = None,
        image_embedder: str | None = None,
        stop: threading.Event | None = None,
        clock: Callable[[], float] | None = None,
    ) -> None:
        """Run the processors and connectors as a service, until `stop` is set.

        The executor gets this scope's live instructions, and the webhook its live alerts. The other roles
        serve every scope.

        Args:
            executor: A function that carries out an `Instruction`, or the URL of an HTTP executor.
            roles: Any of `sequencer`, `projector`, `perceiver`, `executor`, `indexer` and `webhook`. By
                default, all that are configured.
            robot: Give the executor only this robot's instructions.
            metrics: The `[HOST:]PORT` at which to serve metrics for Prometheus.
            webhook: The URL to which each alert is posted when it is raised or cleared.
            detector: The model that finds objects in frames: a name, `openai:NAME` or `none`.
            captioner: The model that describes frames, named in the same way.
            vocabulary: The words for a detector that takes some: a list, a text with commas, or a file.
            image_embedder: The image and text model by which things are found by their looks, or `none`.
            stop: The event that ends the call.
            clock: Returns the robot's time in seconds, by which the executor's reports are dated. Give it if
                the robot's events are not dated by this machine's clock, as in a simulator.

        Raises:
            InvalidInputError: A role is unknown or lacks its option, or the executor or webhook is not valid.
            UnavailableError: A model cannot be loaded, or the port is in use.
        """
        models = arguments.ingest_options(
            detector=detector, captioner=captioner, vocabulary=vocabulary, image_embedder=image_embedder
        )
        stop, config = stop or threading.Event(), self._handle.config
        roles, robot = roles or config.get("run.roles", default=()), config.get("run.robot", robot)
        self._handle.components.serve(
            self.scope, roles, executor, robot, metrics, models, stop, clock or time.time, webhook
        )

    # Asking

    def objects(self, *, place: params.InPlace = None, all: params.All = False) -> list[ObjectState]:
        """List the objects of the map.

        Args:
            place: Only those inside this named place.
            all: Also the doubtful and the ignored ones.

        Returns:
            What is present first, and then the most often seen.

        Raises:
            NotFoundError: There is no such place.
        """
        with self._handle.view() as view:
            return all_objects(view.map, filters.inside_place(view, place), all=all)

    def find(
        self,
        text: params.OptionalWords = None,
        *,
        image: PathArgument | bytes | None = None,
        near: params.NearObject = None,
        place: params.InPlace = None,
        limit: params.Limit = DEFAULT_LIMIT,
        all: params.All = False,
    ) -> ObjectResults:
        """Find the objects that were seen as a text, or that look like it or like a picture.

        Args:
            text: A label or a description, such as "fire hydrant" or "red mug".
            image: In place of a text, a photo of the thing: the path of an image file, or its bytes.
            near: Only those in a named place, near an object with this id, or near what this text finds.
            place: Only those inside this named place.
            limit: The most results.
            all: Also the doubtful and the ignored ones.

        Returns:
            The `objects` that match, and apart from them the merely `similar`.

        Raises:
            InvalidInputError: The text is empty or too long, the picture is corrupt or too large, both are
                given, or the limit is not a whole number from 1.
            NotFoundError: There is no such place or file, or the scope has no crops to compare with.
            UnavailableError: The sentence model, or for a picture the image model, cannot be loaded.
        """
        if image is not None and text:
            raise InvalidInputError("Search by a text or by a picture, not by both.")
        picture = None if image is None else pictures.read_photo(image)
        with self._handle.view() as view:
            finder, is_inside = self._handle.finder(view), filters.inside_place(view, place)
            is_near = filters.near_anchor(view, near, finder, all=all)
            search = partial(finder.by_picture, picture) if picture else partial(finder.by_text, text or "")
            return search(arguments.count(limit), lambda node: is_inside(node) and is_near(node), all=all)

    def near(
        self,
        x: params.Metres,
        y: params.Metres,
        *,
        radius: params.SearchRadius = math.inf,
        floor: params.Floor = None,
        limit: params.Limit = DEFAULT_LIMIT,
        all: params.All = False,
    ) -> list[ObjectState]:
        """Find the objects nearest to a point of the floor plan.

        Args:
            x: Metres along the map's x axis.
            y: Metres along the map's y axis.
            radius: Look no further than this many metres.
            floor: Only those on the floor that has this z at the point. By default, those on any floor.
            limit: The most results.
            all: Also the doubtful and the ignored ones.

        Returns:
            The nearest first, each with its distance in metres as its `score`.

        Raises:
            InvalidInputError: The point, the radius, the floor or the limit is out of range.
        """
        with self._handle.view() as view:
            point, radius = arguments.point((x, y)), arguments.radius(radius)
            is_on_floor = filters.on_floor(view, point, None if floor is None else arguments.floor(floor))
            return by_position(view.map, *point, arguments.count(limit), radius, is_on_floor, all=all)

    def when(
        self, time: params.Moment, *, limit: params.Limit = DEFAULT_LIMIT, all: params.All = False
    ) -> list[ObjectState]:
        """Find the objects that were seen nearest to a time.

        Args:
            time: The time to search around.
            limit: The most results.
            all: Also the doubtful and the ignored ones.

        Returns:
            The nearest in time first, each with the gap in seconds as its `score`.

        Raises:
            InvalidInputError: The time or the limit is not valid.
        """
        with self._handle.view() as view:
            return by_time(view.map, arguments.time(time), arguments.count(limit), all=all)

    def captions(
        self,
        text: params.OptionalWords = None,
        *,
        near: params.CaptionPosition = None,
        radius: params.CaptionRadius = None,
        floor: params.Floor = None,
        time: params.CaptionTime = None,
        since: params.Since = None,
        until: params.Until = None,
        robot: params.CaptionRobot = None,
        place: params.InPlace = None,
        limit: params.Limit = DEFAULT_LIMIT,
    ) -> CaptionResults:
        """Search the captions of scenes, ranked by the first of `text`, `near` and `time` that is given.

        Args:
            text: What the caption should say.
            near: An x and a y. Without a text it ranks by distance, and with one it filters by distance.
            radius: The most metres from `near`. With a text, the default is 10.
            floor: Only those made on the floor that has this z. By default, those on any floor.
            time: Rank by nearness to this time. It cannot be given with a text.
            since: Nothing earlier.
            until: Nothing later.
            robot: Only this robot's captions.
            place: Only those made inside this named place.
            limit: The most results.

        Returns:
            The `captions` that pass every filter, and apart from them the merely `similar`.

        Raises:
            InvalidInputError: An argument is not valid, or two of them conflict.
            NotFoundError: There is no such place.
            UnavailableError: The sentence model cannot be loaded.
        """
        query = arguments.caption_query(text, near, radius, time, since, until, robot)
        floor = None if floor is None else arguments.floor(floor)
        with self._handle.view() as view:
            query = replace(query, inside=filters.robot_position(view, place, query.near, floor))
            return self._handle.caption_search(view)(view, query, arguments.count(limit))

    def ask(
        self,
        question: params.Words,
        *,
        now: params.Now = None,
        since: params.Since = None,
        until: params.Until = None,
        robot: params.AskingRobot = None,
        memory: params.Mode = "both",
        zone: params.Zone = None,
        explain: params.Explain = False,
        agent: bool = False,
        model: str | None = None,
        steps: int = DEFAULT_STEPS,
        timeout: float = TIMEOUT_SECONDS,
        allow_navigation: bool = False,
        extra_body: Mapping[str, Any] | str | None = None,
    ) -> Answer:
        """Answer a question in plain English: where, when, what, how many, how long, how far, or whether.

        Args:
            question: The question.
            now: Answer as of this time, from nothing seen after it. By default, as of the newest record.
            since: Use nothing seen earlier.
            until: Use nothing seen later.
            robot: Whose pose counts, if several robots share the scope.
            memory: What to search: `graph` for the objects, `vector` for the captions, or `both`.
            zone: The time zone of days and clock times. By default `WAYLOG_ZONE`, or the machine's.
            explain: Return the `plan` that the question was turned into.
            agent: Let a language model at `OPENAI_BASE_URL` answer, through tools.
            model: The agent's model. By default `WAYLOG_MODEL`, or `gpt-4o`.
            steps: The most requests to the agent's model, at least 2.
            timeout: The seconds that each of those requests may take.
            allow_navigation: Let the agent drive the robot.
            extra_body: Fields to add to the agent's requests, as a mapping or as JSON. None as a value
                removes its field. By default `WAYLOG_EXTRA_BODY`.

        Returns:
            The answer, with the records that are its evidence.

        Raises:
            InvalidInputError: An argument is not valid, or `model` or `allow_navigation` lacks `agent`.
            UnavailableError: A model cannot be loaded or reached.
            NotFoundError: The scope has no pose of that robot.
        """
        question, handle = validate_query(question), self._handle
        time_zone = questions.time_zone(handle.config, zone)
        bounds = questions.query_bounds(handle, memory, now, since, until, robot)
        if agent:
            goto = self.goto if allow_navigation else None
            return questions.ask_agent(
                handle, question, bounds, model, steps, timeout, goto, extra_body, time_zone, explain=explain
            )
        if allow_navigation or model or extra_body:
            raise InvalidInputError("Only the agent uses a model or drives the robot: add --agent.")
        return questions.ask(handle, question, bounds, time_zone, explain=explain)

    # Looking back

    def at(self, time: TimeArgument) -> Self:
        """Return a read-only memory of the world as it was at a time, by all that is known today.

        A write to it raises `RefusedError`. Its `log` and `audit` show the whole log, and not only the past.

        Args:
            time: The time in the world, by the events' own clocks.

        Returns:
            A memory whose queries see that time.

        Raises:
            InvalidInputError: The time is not valid.
        """
        past = copy.copy(self)
        past._handle = self._handle.at(arguments.time(time))
        return past

    def as_of(self, offset: int | str | datetime) -> Self:
        """Return a read-only memory of what was believed at a point of the ledger.

        A write to it raises `RefusedError`. Its `log` and `audit` show the whole log, and not only the past.

        Args:
            offset: The offset of the last ledger record to count, or a time of receipt as ISO 8601 or a
                `datetime`. A number is always an offset.

        Returns:
            A memory whose queries see nothing that was received later.

        Raises:
            InvalidInputError: It is neither an offset nor a time.
            NotFoundError: The scope has since been purged, or the number looks like a Unix time.
        """
        past = copy.copy(self)
        past._handle = self._handle.as_of(offset)
        return past

    def show(self, object: params.Text, *, limit: params.Limit = DEFAULT_LIMIT) -> ObjectDetails:
        """Describe an object and its neighbours.

        Args:
            object: The object's id.
            limit: The most neighbours of each kind.

        Returns:
            The object, with those `near` it, those `alike` in meaning, those seen `together` with it, and
            its `relations`: what it is on, in, under and next to.

        Raises:
            NotFoundError: There is no such object.
            InvalidInputError: The limit is not valid.
        """
        with self._handle.view() as view:
            now = view.now if self._handle.time is None else self._handle.time
            node = view.map.named(full_id(view.map, arguments.id(object)))
            return object_details(view, node, now, arguments.count(limit))

    def history(self, object: params.Text, *, last: params.LastSightings = None) -> ObjectHistory:
        """Return everything that has happened to an object.

        Args:
            object: The object's id.
            last: Give only so many of its newest sightings, which is quick however many it has.

        Returns:
            Its `changes`, `edits` and `sightings`.

        Raises:
            InvalidInputError: `last` is not a positive number.
            NotFoundError: There is no such object.
        """
        count = None if last is None else arguments.count(last, "The number of sightings")
        with self._handle.view() as view:
            return object_history(view, view.map.named(full_id(view.map, arguments.id(object))), count)

    def changes(self, since: params.Since = None, until: params.Until = None) -> list[MapChange]:
        """List what appeared, moved, went missing or returned.

        Args:
            since: Nothing earlier.
            until: Nothing later.

        Returns:
            The changes, oldest first.

        Raises:
            InvalidInputError: A time is not valid, or `since` is later than `until`.
        """
        with self._handle.view() as view:
            return map_changes(view, *arguments.time_range(since, until))

    # Editing the map

    def review(self, *, limit: params.Limit = DEFAULT_LIMIT) -> list[ReviewItem]:
        """List the objects that most need a person to check them.

        Args:
            limit: The most results.

        Returns:
            The most pressing first, each with the reason.

        Raises:
            InvalidInputError: The limit is not valid.
        """
        with self._handle.view() as view:
            return review_queue(view, arguments.count(limit))

    def edits(self) -> list[EditSummary]:
        """List the edits that people have made.

        Returns:
            The edits, oldest first, each with who made it and why.

        Raises:
            UnavailableError: The log or the projection cannot be read.
        """
        with self._handle.view() as view:
            return [edit_summary(edit) for edit in view.map.edits()]

    def confirm(
        self, object: params.ObjectIds, *, by: params.Author = None, reason: params.Reason = None
    ) -> EditResult:
        """Say that an object is right, which takes it off the review list.

        Args:
            object: The object's id, or several ids. The edit applies to all of them or to none.
            by: Who says so. By default, the name of the process's user.
            reason: Why, for the log of edits.

        Returns:
            The edit's id, and the objects as it left them.

        Raises:
            NotFoundError: There is no such object.
            RefusedError: The object's state rules the edit out, as when it was retracted.
        """
        return edits.apply_edit(self._handle, "confirm", by, reason, **arguments.edited_objects(object))

    def relabel(
        self,
        object: params.JoinedObjectIds,
        label: params.Words,
        *,
        by: params.Author = None,
        reason: params.Reason = None,
    ) -> EditResult:
        """Give an object another label.

        Args:
            object: The object's id, or several ids. The edit applies to all of them or to none.
            label: The new label.
            by: Who says so. By default, the name of the process's user.
            reason: Why, for the log of edits.

        Returns:
            The edit's id, and the objects as it left them.

        Raises:
            NotFoundError: There is no such object.
            InvalidInputError: The label is empty, too long, or begins with an id.
            RefusedError: The object's state rules the edit out, as when it was retracted.
        """
        label, objects = arguments.new_label(label), arguments.edited_objects(object)
        return edits.apply_edit(self._handle, "relabel", by, reason, label=label, **objects)

    def mark_missing(
        self, object: params.ObjectIds, *, by: params.Author = None, reason: params.Reason = None
    ) -> EditResult:
        """Say that an object is gone, until it is seen again.

        Args:
            object: The object's id, or several ids. The edit applies to all of them or to none.
            by: Who says so. By default, the name of the process's user.
            reason: Why, for the log of edits.

        Returns:
            The edit's id, and the objects as it left them.

        Raises:
            NotFoundError: There is no such object.
            RefusedError: The object's state rules the edit out, as when it was retracted.
        """
        return edits.apply_edit(self._handle, "missing", by, reason, **arguments.edited_objects(object))

    def retract(
        self, object: params.ObjectIds, *, by: params.Author = None, reason: params.Reason = None
    ) -> EditResult:
        """Say that an object was never there. The same label at the same position will not bring it back.

        Args:
            object: The object's id, or several ids. The edit applies to all of them or to none.
            by: Who says so. By default, the name of the process's user.
            reason: Why, for the log of edits.

        Returns:
            The edit's id, and the objects as it left them.

        Raises:
            NotFoundError: There is no such object.
            RefusedError: The object's state rules the edit out, as when it was already retracted.
        """
        return edits.apply_edit(self._handle, "retract", by, reason, **arguments.edited_objects(object))

    def merge(
        self,
        object: params.Text,
        into: params.Text,
        *,
        by: params.Author = None,
        reason: params.Reason = None,
    ) -> EditResult:
        """Say that two objects are one.

        Args:
            object: The id of the object that gives up its sightings.
            into: The id of the object that takes them, and keeps its id and label.
            by: Who says so. By default, the name of the process's user.
            reason: Why, for the log of edits.

        Returns:
            The edit's id, and the objects as it left them.

        Raises:
            NotFoundError: There is no such object.
            RefusedError: The two are already one object, or one of them was retracted.
        """
        object, into = arguments.id(object), arguments.id(into)
        return edits.apply_edit(self._handle, "merge", by, reason, object=object, into=into)

    def split(
        self,
        object: params.Text,
        sightings: params.SightingIds = (),
        *,
        since: params.SplitTime = None,
        by: params.Author = None,
        reason: params.Reason = None,
    ) -> EditResult:
        """Make a new object of some of an object's sightings.

        Args:
            object: The object's id.
            sightings: The ids of the sightings to split off, which `history` lists.
            since: Also split off all of its sightings from this time on.
            by: Who says so. By default, the name of the process's user.
            reason: Why, for the log of edits.

        Returns:
            The edit's id, and the objects as it left them.

        Raises:
            NotFoundError: There is no such object.
            InvalidInputError: No sighting would be split off, or the time is not valid.
            RefusedError: A sighting is not this object's, none would be left to it, or it was retracted.
        """
        object, ids = arguments.id(object), arguments.ids(sightings)
        if since is not None:
            with self._handle.view() as view:
                node = view.map.listed(full_id(view.map, object))
                stored, start = view.map.sightings(node.number), arguments.time(since)
                ids += (row.sighting.id for row in stored if row.sighting.time >= start)
        if not ids:
            raise InvalidInputError(
                "No sighting would be split off. `waylog history` gives their ids and times."
            )
        return edits.apply_edit(self._handle, "split", by, reason, object=object, sightings=ids)

    def undo(
        self, edit: params.OptionalText = None, *, by: params.Author = None, reason: params.Reason = None
    ) -> EditResult:
        """Undo an edit.

        Args:
            edit: The edit's id. By default, the last edit that stands.
            by: Who says so. By default, the name of the process's user.
            reason: Why, for the log of edits.

        Returns:
            The id of the undo, and the objects as it left them.

        Raises:
            NotFoundError: There is no such edit, or none to undo.
            RefusedError: It was already undone, or a later edit rules the undo out.
        """
        if edit is None:
            standing = [
                made for made in self.edits() if made.kind != "undo" and not (made.undone or made.problem)
            ]
            if not standing:
                raise NotFoundError("There is no edit to undo.")
            edit = standing[-1].edit
        return edits.apply_edit(self._handle, "undo", by, reason, edit=str(edit).strip())

    def ignore(
        self, *texts: str, forget: bool = False, by: str | None = None, reason: str | None = None
    ) -> list[str]:
        """Leave kinds of thing out of lists, counts and answers. With no text, only list those kinds.

        Their objects are still mapped, so forgetting a kind brings all of them back.

        Args:
            *texts: The kinds, such as "person". Each hides the objects whose `label` has its words.
            forget: Show these kinds again.
            by: Who says so. By default, the name of the process's user.
            reason: Why, for the ledger.

        Returns:
            The kinds that are ignored afterwards.

        Raises:
            InvalidInputError: A text names no thing or is too long, or `forget` has no text.
            NotFoundError: A kind to forget is not ignored. Then none is forgotten.
        """
        if texts:
            edits.ignore_kinds(self._handle, texts, forget, by, reason)
        elif forget:
            raise InvalidInputError("Name the kinds to forget.")
        return edits.ignored_kinds(self._handle)

    def synonyms(
        self, *words: str, forget: bool = False, by: str | None = None, reason: str | None = None
    ) -> list[list[str]]:
        """Say that words name the same kind of thing. With no words, only list the groups of synonyms.

        Searches and answers then take each for the others, and so does the map in what it sees afterwards.

        Args:
            *words: Words or phrases, such as "bin" and "trash can". Groups that share one become one group.
            forget: Take these words out of their groups.
            by: Who says so. By default, the name of the process's user.
            reason: Why, for the ledger.

        Returns:
            The scope's groups of synonyms afterwards.

        Raises:
            InvalidInputError: A word names no thing or is too long, or `forget` has no word.
            RefusedError: There are not two different names, or the scope would have too many.
            NotFoundError: A word to forget is in no group. Then none is forgotten.
        """
        if words:
            edits.declare_synonyms(self._handle, words, forget, by, reason)
        elif forget:
            raise InvalidInputError("Name the words to forget.")
        return edits.synonyms(self._handle)

    def places(self) -> list[Place]:
        """List the named places.

        Returns:
            Each place with its circle or polygon, and its floor if it has one.

        Raises:
            UnavailableError: The log or the projection cannot be read.
        """
        with self._handle.view() as view:
            return list(view.map.places())

    def name_place(
        self,
        name: str,
        *,
        centre: Sequence[float] | None = None,
        radius: float | None = None,
        polygon: Sequence[Sequence[float]] | None = None,
        floor: float | None = None,
        by: params.Author = None,
    ) -> None:
        """Name a circle or a polygon of the floor plan. With neither, forget the name.

        Args:
            name: The place's name.
            centre: The x and y of a circle's centre. A z after them is the same as `floor`.
            radius: The circle's radius in metres.
            polygon: The x and y of each of three or more corners.
            floor: The z of the place's floor. Without one, the place spans all floors.
            by: Who says so. By default, the name of the process's user.

        Raises:
            InvalidInputError: The name or the shape is not valid.
            NotFoundError: There is no such place to forget.
        """
        user = by or edits.current_user()
        shape = {"centre": centre, "radius": radius, "polygon": polygon, "floor": floor}
        self._handle.command("place", name=name, by=user, **shape)

    def correct(
        self,
        poses: PathArgument | Iterable[Mapping[str, Any]],
        *,
        robot: str | None = None,
        trajectory_axes: str | None = None,
    ) -> CorrectionResult:
        """Apply a loop closure: say where robots really were, and move what they saw to match.

        Args:
            poses: The path of a recording of poses, such as a trajectory in TUM's or KITTI's format, or
                mappings of `time`, `x`, `y` and `yaw`.
            robot: The robot of the poses that name none.
            trajectory_axes: `body`, `optical` or `y-down`. By default a trajectory's motion tells.

        Returns:
            The number of `poses` that were used, and of duplicate objects that were `merged`.

        Raises:
            NotFoundError: There is no such file.
            InvalidInputError: There are no poses, or one is not valid.
            RefusedError: A robot's poses do not fit its trajectory. Then no robot's are applied.
        """
        return edits.correct_trajectories(self._handle, poses, robot, trajectory_axes)

    # Tasks

    def tasks(self) -> TaskOverview:
        """Return the state of the tasks.

        Returns:
            The `tasks`, the `facts`, the `candidates` that the gates have not let through, and the
            `bindings` of entities to objects.

        Raises:
            UnavailableError: The log or the projection cannot be read.
        """
        with self._handle.view(for_tasks=True) as view:
            return task_overview(view)

    def why(self, fact: params.FactWords) -> FactExplanation:
        """Explain what supports a fact, down to the observations.

        Args:
            fact: A text such as "at(block, shelf)" or "at block shelf", or a list of those words. With
                "not" before the text, what rules the fact out is listed too.

        Returns:
            The fact's `supports`, and the `candidates` that were not accepted.

        Raises:
            InvalidInputError: It is not written as a fact, its predicate is unknown, or it lacks an entity.
            NotFoundError: No task has named one of its entities.
        """
        with self._handle.view(for_tasks=True) as view:
            return explain_fact(view, *arguments.signed_fact(fact))

    def start_task(self, task: Mapping[str, Any] | PathArgument) -> TaskOverview:
        """Start a live task, on which an attached executor will act.

        Args:
            task: A `task` event, or the path of a file that holds one.

        Returns:
            The state of the tasks afterwards.

        Raises:
            NotFoundError: There is no such file, a fact names an unknown entity, or `after` an unknown goal.
            InvalidInputError: It is not a valid `task` event.
            RefusedError: Its name is taken, a fact has an unknown predicate or lacks an entity, its goals
                cannot all be reached, or its schedule, repair window or zone is not valid.
        """
        return self._task_command("task", **arguments.task_fields(task))

    def draft_task(
        self,
        words: str,
        *,
        name: str,
        entities: Sequence[str] = (),
        model: str | None = None,
        extra_body: Mapping[str, Any] | str | None = None,
        zone: str | tzinfo | None = None,
    ) -> dict[str, Any]:
        """Have a language model turn a request into a task: its goals, steps and times. Nothing runs yet.

        Args:
            words: The request, in plain English.
            name: The task's name.
            entities: The names that the goals may be about. By default, those that the scope knows.
            model: The model at `OPENAI_BASE_URL`. By default `WAYLOG_MODEL`, or `gpt-4o`.
            extra_body: Fields to add to the request, as for `ask`. By default `WAYLOG_EXTRA_BODY`.
            zone: The time zone of the request's clock times. By default `WAYLOG_ZONE`, or the machine's.

        Returns:
            A `task` event for `start_task`.

        Raises:
            InvalidInputError: The words, the name or the zone are not valid, there are over 200 entities,
                or there is neither an entity nor a named place.
            RefusedError: The model's goals cannot be used.
            UnavailableError: The model cannot be reached.
        """
        words, settings = validate_query(words), chat_settings(self._handle.config, model, extra_body)
        time_zone = questions.time_zone(self._handle.config, zone)
        return drafts.draft_task(self._handle, words, name, entities, time_zone, settings)

    def watch_task(self, task: Mapping[str, Any] | PathArgument) -> TaskOverview:
        """Start tracking a task's entities afresh, as after the tracker has lost one.

        Args:
            task: The `task` event, or the path of its file, with the present boxes in its `watch`.

        Returns:
            The state of the tasks afterwards.

        Raises:
            NotFoundError: There is no such task or file.
            InvalidInputError: The `watch` is not valid.
        """
        fields = arguments.task_fields(task)
        return self._task_command("watch", task=fields.get("task"), watch=fields.get("watch"))

    def goto(self, object: str | Sequence[float], *, robot: str | None = None) -> TaskOverview:
        """Send a robot to a place, a point or an object, as a live task. Then the task before it goes on.

        It does not check that the robot has ever reported, because its executor may come later.

        Args:
            object: A named place, an object's id, a text to `find`, or x and y with an optional yaw. For an
                object, the robot goes to a pose from which it was seen.
            robot: The robot to send. By default, the one that last saw the object, or the scope's only one.

        Returns:
            The state of the tasks afterwards.

        Raises:
            InvalidInputError: The point is not valid, or the scope has several robots and none is named.
            NotFoundError: There is no such place or object.
            RefusedError: The object was retracted or merged into another.
        """
        with self._handle.view() as view:
            fields = drives.goto_fields(self._handle, view, object, robot)
        return self._task_command("goto", task=drives.new_name(), **fields)

    def bind(self, entity: str, object: str | None, *, unique: bool = True) -> TaskOverview:
        """Say that a task's entity is an object of the map.

        Args:
            entity: The entity's name in the task.
            object: The object's id, or None to say that the entity no longer is one.
            unique: If false, it is one of many: a like object seen elsewhere is another one, unless this
                one is missing.

        Returns:
            The state of the tasks afterwards.

        Raises:
            NotFoundError: There is no such object, or no task has named the entity.
            RefusedError: The object cannot be bound, as when it was retracted, or there is no binding to end.
        """
        object = object and arguments.id(object)
        return self._task_command("bind", entity=entity, object=object, unique=unique)

    def retry_task(self, task: str, goal: str | None = None) -> TaskOverview:
        """Give a task's failed goals fresh attempts.

        Args:
            task: The task's name.
            goal: The name of one failed or cancelled goal, to retry it alone.

        Returns:
            The state of the tasks afterwards.

        Raises:
            NotFoundError: There is no such task or goal.
            RefusedError: There is nothing to retry, the task has ended, or its goals could not all hold.
        """
        return self._task_command("retry", task=task, goal=goal)

    def change_task(self, task: str, goals: Mapping[str, str | Sequence[str]]) -> TaskOverview:
        """Give some of a task's goals other facts.

        Args:
            task: The task's name.
            goals: The new facts by their goals' names, as in `{"g2": "at(bowl, table)"}`. Write "not"
                before a fact that is to be false.

        Returns:
            The state of the tasks afterwards.

        Raises:
            NotFoundError: There is no such task, goal or entity.
            InvalidInputError: `goals` is not a mapping, or a value is not written as a fact.
            RefusedError: A fact has an unknown predicate or lacks an entity, the goals could not all hold, or
                the task is a `goto` or is done.
        """
        return self._task_command("change", task=task, goals=arguments.goals(goals))

    def cancel_task(self, task: str, goal: str | None = None) -> TaskOverview:
        """Cancel a task. A skill under way stays active until the robot has stopped.

        Args:
            task: The task's name.
            goal: The name of one goal, to cancel it alone.

        Returns:
            The state of the tasks afterwards.

        Raises:
            NotFoundError: There is no such task or goal.
        """
        return self._task_command("cancel", task=task, goal=goal)

    def resume_task(self, task: str) -> TaskOverview:
        """Make a paused, cancelled or older task the one that its robot works on.

        A task with a priority goes back to its place in the queue. One that waits for its next run begins it.

        Args:
            task: The task's name.

        Returns:
            The state of the tasks afterwards.

        Raises:
            NotFoundError: There is no such task.
            RefusedError: The task is done, or is still watching for its first cue and so has no goal.
        """
        return self._task_command("resume", task=task)

    def predicates(self) -> list[Predicate]:
        """List the predicates that facts and goals may use.

        Returns:
            The built-in predicates and the scope's own, each with its kind and its instruction.

        Raises:
            UnavailableError: The log or the projection cannot be read.
        """
        with self._handle.view() as view:
            return view.facts.predicates

    def define_predicate(
        self,
        name: str,
        instruction: str,
        *,
        kind: str | None = None,
        undo: str | None = None,
        opposite: str | None = None,
    ) -> None:
        """Add a predicate, or reword the instruction of one.

        Args:
            name: The predicate's name.
            instruction: The template of its instruction, as in "Hang the {thing} on the {target}."
            kind: For a new predicate: `hold`, `grip` or `state`.
            undo: The template of the instruction that makes a fact false.
            opposite: Another `state` predicate, which is true exactly when this one is false.

        Raises:
            InvalidInputError: The name or the kind is not valid, or the template is empty or too long.
            RefusedError: The template has a placeholder other than `{thing}` and `{target}`, a new predicate
                has no kind, an old one would change its kind, or the two cannot be opposites.
        """
        self._handle.command(
            "predicate", name=name, instruction=instruction, kind=kind, undo=undo, opposite=opposite
        )

    # Alerts

    def alert(
        self,
        name: params.Text,
        *,
        find: params.AlertKind = None,
        place: params.InPlace = None,
        seconds: params.AlertSeconds = 0,
        absent: params.Absent = False,
        forget: params.ForgetAlert = False,
    ) -> list[AlertSummary]:
        """Set a rule that raises an alert when a kind of thing has been in a place for some time.

        `log("alerts")` gives a record for each time that an alert was raised or cleared.

        Args:
            name: The alert's name. Any other rule of that name is replaced.
            find: The kind of thing, such as "pallet". It finds the objects whose `label` has its words.
            place: A named place. Without one, the whole map counts.
            seconds: How long the condition must hold, by the robots' clocks.
            absent: Raise the alert when no such thing is there.
            forget: Remove the rule, and clear its alert.

        Returns:
            All of the rules with their states, as `alerts` lists them.

        Raises:
            InvalidInputError: A value is not valid, or there is not exactly one of `find` and `forget`.
            NotFoundError: There is no such place, or no such rule to forget.
            RefusedError: `find` names no thing.
        """
        rule = {"find": find, "in": place, "for": seconds, "absent": absent}
        self._handle.command("alert", name=name, forget=forget, **rule)
        return self.alerts()

    def alerts(self) -> list[AlertSummary]:
        """List the alert rules with their states.

        Returns:
            Each rule in order of name, with its `state` and the `objects` that it finds.

        Raises:
            UnavailableError: The log or the projection cannot be read.
        """
        with self._handle.view(for_tasks=True) as view:
            return alert_summaries(view)

    # Checking

    def status(self) -> Status:
        """Count what the scope holds.

        Returns:
            The counts, the projection's digest, and the name of the map's coordinate frame.

        Raises:
            UnavailableError: The log or the projection cannot be read.
        """
        return self._handle.status(self.scope)

    def scopes(self) -> list[ScopeSummary]:
        """List the scopes of the log as they are at present. It reads their projections, and not the log.

        Returns:
            Each scope of which something has been folded, by name, with its counts.

        Raises:
            UnavailableError: The log or a projection cannot be read.
        """
        return scope_summaries(self._handle.replica)

    def disk(self) -> DiskUse:
        """Measure the home, with all of its scopes.

        Returns:
            The room that it takes, how fast that grows, and the room that is left.

        Raises:
            UnavailableError: The log cannot be read.
        """
        return self._handle.components.disk.measure()

    def lag(self, scope: str | None = None) -> dict[str, int]:
        """Return how far each processor is behind the log.

        Args:
            scope: The scope to ask about. By default, this one.

        Returns:
            For each processor, the records of the scope's partition that it has yet to commit.

        Raises:
            InvalidInputError: The scope's name is not valid.
        """
        return self._handle.components.lag(arguments.scope(scope or self.scope))

    def log(self, topic: params.Text, *, start: params.StartOffset = 0) -> Iterator[DecodedRecord]:
        """Read the scope's records of one topic.

        Args:
            topic: The topic's name, such as `ledger`, `mutations` or `rejects`.
            start: The offset to begin at.

        Returns:
            The records, oldest first.

        Raises:
            NotFoundError: There is no such topic.
        """
        records = scope_records(self._handle.visible_log(), self.scope, Topic.named(topic), max(start, 0))
        return map(decode_record, records)

    def audit(self, offset: params.OffsetOrObject, *, topic: params.OffsetTopic = "mutations") -> AuditTrail:
        """Trace a record back to the inputs that caused it, or an object to the frame that shows it best.

        Args:
            offset: The record's offset, as `log` gives it, or an object's id.
            topic: The topic that the record is in.

        Returns:
            What the record changed and by which rule, with the `chain` of records from it to the inputs.

        Raises:
            NotFoundError: The scope has no such topic, record or object.
            InvalidInputError: The offset is not a whole number from 0.
        """
        if arguments.is_object_id(offset):
            return pictures.audit_object(self._handle, str(offset))
        return audit(self._handle.visible_log(), self.scope, Topic.named(topic), arguments.offset(offset))

    def frame(self, offset: int, *, topic: str = "mutations") -> bytes:
        """Return the camera frame that a record was made of.

        Args:
            offset: The record's offset, as `log` gives it.
            topic: The topic that the record is in.

        Returns:
            The bytes of a JPEG, with the sighting's box drawn.

        Raises:
            NotFoundError: There is no such record, it was not made of a frame, or the frame is gone.
            InvalidInputError: The offset is not valid, or the stored picture cannot be decoded.
            UnavailableError: The `vision` extra is not installed.
        """
        return pictures.frame_with_box(self._handle, self.audit(offset, topic=topic))

    def crop(self, object: str) -> bytes:
        """Return the best picture of an object, cut from one of the frames that are still stored.

        Args:
            object: The object's id.

        Returns:
            The bytes of a JPEG.

        Raises:
            NotFoundError: There is no such object, it never had a box in a frame, or its frames are gone.
            InvalidInputError: The stored picture cannot be decoded.
            UnavailableError: The `vision` extra is not installed.
        """
        return pictures.best_crop(self._handle, object)

    def verify(self) -> VerifyResult:
        """Check the log's file, and check the projection against a fresh fold of the ledger.

        Returns:
            The last ledger `offset` that was checked, and the `digest` on which the two agree.

        Raises:
            UnavailableError: The log is damaged, or the projection differs from the ledger.
        """
        self._handle.log.check()
        self._handle.replica.catch_up(self.scope)
        return verify(self._handle.log, self._handle.components.home, self.scope)

    def diff(self, a: params.ScopeName, b: params.ScopeName) -> ScopeDiff:
        """Compare two scopes of this log.

        Args:
            a: The name of the scope to compare with.
            b: The name of the scope whose differences are listed.

        Returns:
            The objects, facts and repairs that `b` has `added`, `removed` or `changed`, and where a robot's
            instructions `diverged`.

        Raises:
            NotFoundError: One of the scopes is empty.
            InvalidInputError: A scope's name is not valid.
        """
        for scope in (a, b):
            recordings.read_history(self._handle, "compare", arguments.scope(scope))  # Only to check it.
        with ExitStack() as stack:
            sides = (
                DiffSide(scope, stack.enter_context(self._handle.replica.view(scope))) for scope in (a, b)
            )
            return diff(self._handle.visible_log(a, b), *sides)

    # Keeping and redoing

    def save(
        self, path: PathArgument, *, place: str | None = None, all: bool = False, format: str | None = None
    ) -> int:
        """Write the map as a file for another tool. An old file is replaced only once the new one is whole.

        Args:
            path: The file to write. Its ending is `.geojson`, `.parquet`, `.mcap`, `.rrd` or `.csv`.
            place: Only the objects inside this named place.
            all: Also the doubtful and the ignored ones.
            format: One of those endings without its dot, for a path that has another.

        Returns:
            The number of objects written.

        Raises:
            InvalidInputError: The format is unknown.
            NotFoundError: There is no such place, or the file's folder does not exist.
            RefusedError: The path is one of Waylog's own files.
            UnavailableError: The `export` extra is not installed, or the file cannot be written.
        """
        return exports.save_map(self._handle, Path(path), format, place, all)

    def export(self, path: PathArgument) -> int:
        """Write the scope's inputs as a file that `ingest` reads.

        Args:
            path: The file to write. It is compressed if its name ends in `.gz`.

        Returns:
            The number of events written.

        Raises:
            NotFoundError: The scope is empty, or the file's folder does not exist.
            RefusedError: The path is one of Waylog's own files.
            UnavailableError: The file cannot be written, as on a full disk.
            InvalidInputError: The path is a folder, or something else that is not a file.
        """
        if self._handle.components.owns(Path(path)):
            raise RefusedError(f"{path} is one of Waylog's own files. Export to another path.")
        return write_recording(Path(path), recordings.read_history(self._handle, "export"))

    def backup(self, folder: PathArgument) -> None:
        """Copy the SQLite log, with every scope, into a new home. Others may go on writing meanwhile.

        Args:
            folder: The new home.

        Raises:
            RefusedError: The log is on Kafka, or the folder already holds a log.
            UnavailableError: The copy cannot be written, as when `folder` is a file.
        """
        if not isinstance(log := self._handle.log, SqliteLog):
            raise RefusedError("On Kafka the brokers hold the log. `waylog export` saves a scope to a file.")
        log.copy_to(Path(folder).expanduser() / log.path.name)
        if not any(log.end(topic, 0) for topic in Topic):
            logger.warning("The log %s is empty, and so is the backup. Is that the right home?", log.path)

    def rebuild(self) -> Status:
        """Throw the projection away and fold the ledger again. It needs no model and emits nothing.

        Returns:
            The scope's status afterwards.

        Raises:
            UnavailableError: The projections are being written, by `run` or by another process.
        """
        self._handle.check_present("rebuild")
        self._handle.replica.rebuild(self.scope)
        return self.status()

    def replay(
        self,
        into: str,
        settings: Mapping[str, float | str] | None = None,
        *,
        since: TimeArgument | None = None,
        until: TimeArgument | None = None,
        progress: ProgressCallback | None = None,
    ) -> Status:
        """Fold the scope's history into a new scope, as if other settings had always held.

        Args:
            into: The new scope's name.
            settings: The settings to change, as `settings` takes them.
            since: Leave out what was seen earlier.
            until: Leave out what was seen later.
            progress: Called with the number of records folded so far, and their total.

        Returns:
            The new scope's status.

        Raises:
            NotFoundError: This scope is empty.
            InvalidInputError: The name, a setting or a time is not valid.
            RefusedError: The new scope already holds other records.
        """
        into, recording = (
            arguments.scope(into),
            recordings.replayed(self._handle, settings or {}, since, until),
        )
        return recordings.fill_new_scope(self._handle, into, recording, progress)

    def perceive(
        self,
        into: str,
        *,
        detector: str | None = None,
        captioner: str | None = None,
        vocabulary: VocabularyArgument | None = None,
        image_embedder: str | None = None,
        progress: ProgressCallback | None = None,
    ) -> Status:
        """Fold the scope's history into a new scope, with other models run over the frames still stored.

        Args:
            into: The new scope's name.
            detector: The model that finds objects: a name, `openai:NAME`, or `none` to keep the detections.
            captioner: The model that describes frames: a name, `openai:NAME` or `none`.
            vocabulary: The words for a detector that takes some: a list, a text with commas, or a file.
            image_embedder: The image and text model by which things are found by their looks, or `none`.
            progress: Called with the number of records folded so far, and their total.

        Returns:
            The new scope's status.

        Raises:
            NotFoundError: This scope has no frames.
            RefusedError: The new scope already holds other records.
            UnavailableError: A model cannot be loaded.
            InvalidInputError: The new scope's name is not valid.
        """
        into = arguments.scope(into)
        models = arguments.ingest_options(
            detector=detector, captioner=captioner, vocabulary=vocabulary, image_embedder=image_embedder
        )
        recording = recordings.perceived_again(self._handle, into, models)
        return recordings.fill_new_scope(self._handle, into, recording, progress)

    def join(
        self,
        scope: str,
        origin: str | Sequence[float],
        *,
        robot: str | None = None,
        progress: ProgressCallback | None = None,
    ) -> Status:
        """Add another scope's map to this one.

        Args:
            scope: The other scope's name.
            origin: Where its origin lies in this map: x and y in metres, and yaw in radians.
            robot: Another name for its robot.
            progress: Called with the number of records folded so far, and their total.

        Returns:
            This scope's status afterwards.

        Raises:
            NotFoundError: The other scope is empty.
            InvalidInputError: The origin is not valid, or the other scope is this one.
            RefusedError: Both scopes have a robot of one name at one time.
        """
        options = arguments.ingest_options(origin=arguments.planar_pose(origin, "origin"), robot=robot)
        recording = recordings.joined(self._handle, arguments.scope(scope), options)
        self._handle.feed.ingest(recording, progress)
        return self.status()

    def purge(
        self, *, frames: bool = False, since: TimeArgument | None = None, until: TimeArgument | None = None
    ) -> PurgeResult:
        """Remove the scope, or only its camera frames, for good. It does not ask first.

        Args:
            frames: Remove only the frames. What was made of them stays.
            since: With `frames`, only those from this time on.
            until: With `frames`, only those up to this time.

        Returns:
            The number of `frames` removed, and whether the records were `erased` or, on Kafka, hidden.

        Raises:
            NotFoundError: The scope is empty.
            InvalidInputError: A time is not valid, or is given without `frames`.
            RefusedError: A live task is open.
            UnavailableError: Milvus cannot be reached. Then nothing is purged.
        """
        if not frames and (since, until) != (None, None):
            raise InvalidInputError("Only frames can be purged by time: add --frames.")
        return purge_scope(self._handle, arguments.time_range(since, until) if frames else None)

    def retention(
        self,
        *,
        frames: AgeArgument | None = None,
        inputs: AgeArgument | None = None,
        mutations: AgeArgument | None = None,
        sightings: AgeArgument | None = None,
        apply: bool = False,
    ) -> Retention:
        """Show or set how long the scope keeps what is routine. By default it keeps all for ever.

        An age is seconds, a text such as "12h" or "30d", or "forever". Setting one deletes what is past it,
        without asking. The ledger, and edits, changes, tasks and alerts with their evidence, are always kept.

        Args:
            frames: The age of camera frames.
            inputs: The age of the inputs that the ledger has a copy of.
            mutations: The age of the mutations that only say that an object was seen again, or missed.
            sightings: The age of routine sightings in the map. Their objects go on counting them.
            apply: Delete what is past its age now, though no age changes.

        Returns:
            The ages in force, and how far each kind has expired.

        Raises:
            InvalidInputError: An age is not valid.
            RefusedError: The log is on Kafka, where frames and mutations cannot have an age.
        """
        ages = {"frames": frames, "inputs": inputs, "mutations": mutations, "sightings": sightings}
        return change_retention(self._handle, ages, apply=apply)

    def _task_command(self, type: str, /, **fields: Any) -> TaskOverview:
        """Append a command about tasks, and return their state after it."""
        self._handle.command(type, **fields)
        return self.tasks()
