"""The ways that a recording enters a scope: from a file, or from a scope's own history or another's."""

import logging
import math
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec

from waylog.api import arguments
from waylog.api.arguments import PathArgument
from waylog.api.config import read_config
from waylog.api.edits import current_user
from waylog.api.handle import ScopeHandle, warn_if_thinned
from waylog.api.privacy import read_privacy
from waylog.api.results import Status
from waylog.connectors.choices import log_choices
from waylog.connectors.feed import IngestResult, ProgressCallback
from waylog.connectors.files.formats import is_bag, is_map_file, open_recording
from waylog.connectors.files.options import IngestOptions
from waylog.connectors.files.task_recording import open_for_task, options_for_task
from waylog.connectors.inspection import Inspection, inspect_recording
from waylog.connectors.sources import Recording
from waylog.errors import InvalidInputError, NotFoundError, RefusedError
from waylog.models.vision import NO_MODEL
from waylog.replay import history
from waylog.replay.scope_join import JoinTarget, check_robots, events_to_join
from waylog.schemas.events import ChooseEmbedder
from waylog.schemas.floor_plans import SetFloorPlan
from waylog.schemas.identity import short_hash
from waylog.schemas.ledger import InputEvent
from waylog.schemas.times import TimeArgument
from waylog.topics.catalogue import Topic

logger = logging.getLogger(__name__)


def ingest_file(
    handle: ScopeHandle,
    path: Path,
    options: IngestOptions,
    task: PathArgument | None,
    progress: ProgressCallback | None,
) -> IngestResult:
    """Add a recording from a file or folder, watched by the task in another file if one is given."""
    if is_map_file(path) and task is None:
        [plan] = read_floor_plans(path, options)
        return IngestResult({Topic.COMMANDS.value: int(set_floor_plan(handle, plan))}, 0, 0)
    opened, options = _open(path, replace(options, private=handle.components.privacy.is_on), task)
    with opened as recording:
        if recording.no_poses_message:
            with handle.view() as view:
                if not any(view.poses.around(options.robot or "robot", 0)):
                    raise InvalidInputError(recording.no_poses_message)
            logger.warning("The recording has no poses, so its frames take those that the scope has.")
        handle.components.check_can_perceive(handle.scope, recording, options)
        crops = _crop_count(handle)
        result = handle.feed.ingest(recording, progress)
    handle.compact_if_thinned()
    is_repeated = recording.has_frames and (result.repeats or not any(result.appended.values()))
    if is_repeated and _crop_count(handle) == crops:
        choice = handle.components.choose_models(options, has_detections=not recording.needs_detector)
        if choice.image_embedder and (choice.needs_image_embedder or not crops):
            logger.warning(
                "No appearance was added, as frames that the scope already has count once. If they lack it, "
                "`waylog perceive --into SCOPE --image-embedder %s` embeds them into a new scope.",
                choice.image_embedder,
            )
    return result


def read_floor_plans(path: Path, options: IngestOptions) -> list[SetFloorPlan]:
    """Return the floor plan of a map file, or those of a bag. There is at least one."""
    if not (is_bag(path) or is_map_file(path)) and path.exists():
        raise InvalidInputError(
            f"{path} is neither a bag nor a ROS map's .yaml file, which says where its image lies."
        )
    with open_recording(path, options) as recording:
        events = recording.events if is_map_file(path) else recording.appendix
        if plans := [event for event in events if isinstance(event, SetFloorPlan)]:
            log_choices(choice for choice in recording.choices if choice.doubtful and is_map_file(path))
            return plans
    raise InvalidInputError(f"{path} has no floor plan that can be used. `waylog inspect` shows what it has.")


def set_floor_plan(handle: ScopeHandle, plan: SetFloorPlan) -> bool:
    """Set a plan as a person's command, unless its floor has it already. Return whether it was set.

    It is no recording, which would count once: it could not bring back a plan that was replaced since.
    """
    feed, plan = handle.feed, msgspec.structs.replace(plan, from_robot=False)
    with handle.view() as view:
        known, frame = view.map.floor_plan(plan.floor), view.map.coordinate_frame()
    if frame and frame.odometry:
        logger.warning(
            "The scope's positions are one run's odometry, so the plan may not line up with them. "
            "--origin X,Y,YAW moves it."
        )
    if known == plan.summary:
        return False
    given = {"time": time.time(), "id": uuid.uuid4().hex[:16], "by": current_user()}
    feed.command(msgspec.structs.replace(plan, **given))
    return True


def inspect(
    path: PathArgument,
    *,
    task: PathArgument | None = None,
    config: PathArgument | None = None,
    **options: Any,
) -> Inspection:
    """Say what `Memory.ingest` would use of a recording, and what it would leave out.

    It reads the whole recording as an ingest does, but it needs no home, loads no model and writes nothing.

    Args:
        path: Any recording that `Memory.ingest` takes.
        task: The file of a task that would watch the recording.
        config: A TOML file of options, as for `Memory`.
        **options: The options of `Memory.ingest`.

    Returns:
        The `choices`, each with its reason and the option that changes it, and what each robot would give.

    Raises:
        NotFoundError: There is no such file.
        InvalidInputError: An option is not valid, or the file cannot be parsed.
        UnavailableError: An extra that the recording needs is not installed.
    """
    configured = read_config(config)
    checked = arguments.ingest_options(
        **{"private": read_privacy(configured).is_on, **configured.table("ingest", options)}
    )
    opened, _ = _open(Path(path), checked, task)
    with opened as recording:
        return inspect_recording(recording)


def _open(
    path: Path, options: IngestOptions, task: PathArgument | None
) -> tuple[AbstractContextManager[Recording], IngestOptions]:
    """Return a recording that is yet to be entered, and the options as its task leaves them."""
    if task is None:
        return open_recording(path, options), options
    start = arguments.recorded_task(task, options.robot)
    options = options_for_task(options, start)
    return open_for_task(path, options, start), options


def _crop_count(handle: ScopeHandle) -> int:
    with handle.view() as view:
        return len(view.map.crops)


def replayed(
    handle: ScopeHandle,
    settings: Mapping[str, float | str],
    since: TimeArgument | None,
    until: TimeArgument | None,
) -> Recording:
    """Return the scope's history, or a time range of it, as a recording that starts with other settings."""
    embedder, changes = arguments.settings(settings)
    events = read_history(handle, "replay")
    if (span := arguments.time_range(since, until)) != (-math.inf, math.inf):
        with handle.view() as view:
            events = history.within_time_range(events, *span, changes.get("pose.gap", view.settings.pose_gap))
    if embedder:
        handle.components.embedder(embedder)(["Refused later, it would leave the default in its place."])
        events = chain([ChooseEmbedder(embedder, time=0.0)], history.without_vectors(events))
    return Recording.of(history.with_settings(events, changes))


def perceived_again(handle: ScopeHandle, into: str, models: IngestOptions) -> Recording:
    """Return the scope's history as a recording whose stored frames ask for other models."""
    past = Recording.of(read_history(handle, "perceive"))
    if not any(event.origin and event.origin.frame for event in past.events):
        raise NotFoundError(f"Scope {handle.scope!r} has no frames, so there is nothing to perceive.")
    inputs = islice(read_history(handle, "perceive"), past.total)
    keeps_detections = (models.detector or "").lower() == NO_MODEL
    image_model = handle.components.choose_models(models, has_detections=False).image_embedder
    events = history.with_frames(
        handle.visible_log(), inputs, own_detections=keeps_detections, image_model=image_model
    )
    recording = Recording(short_hash(past.source, "perceive"), events, has_frames=True, needs_detector=True)
    handle.components.check_can_perceive(into, recording, models)
    return models.apply(recording)


def joined(handle: ScopeHandle, other: str, options: IngestOptions) -> Recording:
    """Return another scope's history as a recording in this scope's coordinate frame."""
    if other == handle.scope:
        raise InvalidInputError("A scope cannot be joined to itself. --scope names the one to be added to.")
    target = JoinTarget.of(history.input_history(handle.visible_log(), handle.scope))
    events = events_to_join(read_history(handle, "join", other), target, options.robot)
    with handle.view() as view:
        check_robots(options.apply(Recording.of(events)).events, target, view)
    return options.apply(Recording.of(events))


def fill_new_scope(
    handle: ScopeHandle, scope: str, recording: Recording, progress: ProgressCallback | None
) -> Status:
    """Ingest a recording into a scope that is empty, or that holds only the start of that recording."""
    first = next(history.input_history(handle.visible_log(scope), scope), None)
    if first and not (first.origin and first.origin.source == recording.source):
        raise RefusedError(f"Scope {scope!r} already holds other records. Choose a new scope.")
    handle.components.feed(scope).ingest(recording, progress)
    return handle.status(scope)


def read_history(handle: ScopeHandle, purpose: str, scope: str | None = None) -> Iterator[InputEvent]:
    """Return a scope's inputs in the ledger's order. `purpose` is the verb for the error if it has none."""
    handle.check_present(purpose)
    scope = scope or handle.scope
    events = history.input_history(handle.visible_log(scope), scope)
    if (first := next(events, None)) is None:
        raise NotFoundError(f"Scope {scope!r} is empty, so there is nothing to {purpose}.")
    with handle.replica.view(scope) as view:
        warn_if_thinned(
            view, -math.inf, "the copy's digest may differ: it comes from the ledger, which has them all"
        )
    return chain([first], events)
