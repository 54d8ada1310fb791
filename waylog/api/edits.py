"""A person's corrections to the map: edits of objects, and loop closures."""

import getpass
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from waylog.api import arguments
from waylog.api.arguments import PathArgument
from waylog.api.handle import ScopeHandle, warn_if_thinned
from waylog.api.results import CorrectionResult, EditResult
from waylog.connectors.files.formats import open_recording
from waylog.connectors.files.options import IngestOptions
from waylog.errors import InvalidInputError
from waylog.projections.words import query_phrases
from waylog.queries.visibility import Visibility
from waylog.schemas.edits import CorrectTrajectory
from waylog.schemas.events import InputRefused, PoseMeasured
from waylog.schemas.fields import MAX_TIME

RobotKeyframe = tuple[str, dict[str, Any]]
"""A robot's name, and one of its corrected poses."""


def apply_edit(
    handle: ScopeHandle, type: str, by: str | None, reason: str | None, **fields: Any
) -> EditResult:
    """Log an edit with its author and reason, and return the objects as it left them."""
    command = handle.command(type, by=by or current_user(), reason=reason, **fields)
    with handle.view() as view:
        edit = view.map.edit(command.id or "")
        nodes = (view.map.node(node.number) for node in edit.before)
        return EditResult(edit.id, list(map(Visibility(view.map).state, nodes)))


def ignored_kinds(handle: ScopeHandle) -> list[str]:
    """Return the kinds that the scope ignores."""
    with handle.view() as view:
        return view.map.ignored_kinds()


def ignore_kinds(
    handle: ScopeHandle, texts: Iterable[str], forget: bool, by: str | None, reason: str | None
) -> None:
    """Log that kinds are ignored, or forgotten. Other words for an ignored kind stand for that kind."""
    known, kinds = ignored_kinds(handle), list[str]()
    for text in arguments.kinds(texts):
        kinds += [kind for kind in (*known, *kinds) if query_phrases(kind) == query_phrases(text)] or [text]
        kinds = list(dict.fromkeys(kinds))
    handle.command("ignore", kinds=kinds, forget=forget, by=by or current_user(), reason=reason)


def synonyms(handle: ScopeHandle) -> list[list[str]]:
    """Return the scope's groups of synonyms."""
    with handle.view() as view:
        return [list(group.words) for group in view.map.synonyms()]


def declare_synonyms(
    handle: ScopeHandle, words: Iterable[str], forget: bool, by: str | None, reason: str | None
) -> None:
    """Log that words are synonyms, or that they are forgotten."""
    checked = arguments.kinds(words)
    handle.command("synonyms", words=checked, forget=forget, by=by or current_user(), reason=reason)


def correct_trajectories(
    handle: ScopeHandle,
    poses: PathArgument | Iterable[Mapping[str, Any]],
    robot: str | None,
    axes: str | None,
) -> CorrectionResult:
    """Log one correction for each robot. If one robot's would be refused, none is applied."""
    if isinstance(poses, str | os.PathLike):
        options = arguments.ingest_options(cameras="none", trajectory_axes=axes)
        keyframes = _read_poses(handle, Path(poses), replace(options, robot=robot))
    else:
        keyframes = _check_poses(poses, robot)
    by_robot: dict[str, list[dict[str, Any]]] = {}
    for name, keyframe in keyframes:
        by_robot.setdefault(name, []).append(keyframe)
    if not by_robot:
        raise InvalidInputError("There are no poses to correct the trajectory by.")
    feed, user = handle.feed, current_user()
    commands = [
        arguments.command("correction", robot=name, poses=by_robot[name], by=user) for name in by_robot
    ]
    with handle.view() as view:
        objects_before = len(view.map)
        used = sum(view.poses.count_usable(cast(CorrectTrajectory, command)) for command in commands)
        since = min(pose.time for command in commands for pose in cast(CorrectTrajectory, command).poses)
        warn_if_thinned(view, since, "only those that are kept move, and what went missing by then stays so")
    for command in commands:
        feed.command(command)
    with handle.view() as view:
        return CorrectionResult(used, max(0, objects_before - len(view.map)))


def current_user() -> str | None:
    """Return the login name of whoever runs this process. A container's user may have none."""
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return None


def _check_poses(poses: Iterable[Mapping[str, Any]], robot: str | None) -> Iterator[RobotKeyframe]:
    """Yield a caller's poses with their robots, and with their times in seconds."""
    for pose in poses if isinstance(poses, Iterable) else [poses]:
        if not isinstance(pose, Mapping):
            raise InvalidInputError("Give a recording's path, or a list of poses, each a mapping.")
        time = {"time": arguments.time(pose["time"])} if "time" in pose else {}
        yield str(pose.get("robot") or robot or "robot"), {**pose, **time}


def _read_poses(handle: ScopeHandle, path: Path, options: IngestOptions) -> Iterator[RobotKeyframe]:
    """Yield the poses of a recording with their robots. One bad line refuses the whole recording."""

    def stored_times() -> list[float]:
        with handle.view() as view:
            return [pose.time for pose in view.poses.between(options.robot or "robot", -MAX_TIME, MAX_TIME)]

    with open_recording(path, options, stored_times) as recording:
        for event in recording.events:
            if isinstance(event, InputRefused):
                line = f"Line {event.origin.line} of " if event.origin else ""
                raise InvalidInputError(
                    f"{line}{path} cannot be used, so nothing was corrected: {event.reason}"
                )
            if isinstance(event, PoseMeasured):
                yield event.robot, {name: getattr(event, name) for name in ("time", "x", "y", "z", "yaw")}
