"""Putting the map right. Each edit is logged with who made it and why, and can be undone."""

import getpass
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from waylog.api import arguments
from waylog.api.memory.handle import DEFAULT_LIMIT, Handle
from waylog.api.wiring import PathArgument
from waylog.connectors.files.formats import open_recording
from waylog.connectors.files.options import IngestOptions
from waylog.errors import WaylogError
from waylog.queries.object_history import EditView, edit_view
from waylog.queries.review_queue import ReviewItem, review_queue
from waylog.schemas.edits import CorrectTrajectory
from waylog.schemas.events import InputRefused, PoseMeasured
from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectState
from waylog.schemas.times import TimeArgument


class EditResult(Value, frozen=True):
    edit: str
    objects: list[ObjectState]


class CorrectionResult(Value, frozen=True):
    poses: int
    merged: int


class Reviewing(Handle):
    def review(self, *, limit: int = DEFAULT_LIMIT) -> list[ReviewItem]:
        """The objects that most need a look, each with the reason."""
        with self._view() as view:
            return review_queue(view, arguments.count(limit))

    def edits(self) -> list[EditView]:
        with self._view() as view:
            return [edit_view(edit) for edit in view.map.edits()]

    def confirm(self, object: str, *, by: str | None = None, reason: str | None = None) -> EditResult:
        return self._edit("confirm", by, reason, object=arguments.id(object))

    def relabel(
        self, object: str, label: str, *, by: str | None = None, reason: str | None = None
    ) -> EditResult:
        return self._edit("relabel", by, reason, object=arguments.id(object), label=label)

    def mark_missing(self, object: str, *, by: str | None = None, reason: str | None = None) -> EditResult:
        return self._edit("missing", by, reason, object=arguments.id(object))

    def retract(self, object: str, *, by: str | None = None, reason: str | None = None) -> EditResult:
        """It was never there. The same label at the same place will not bring it back."""
        return self._edit("retract", by, reason, object=arguments.id(object))

    def merge(
        self, object: str, into: str, *, by: str | None = None, reason: str | None = None
    ) -> EditResult:
        return self._edit("merge", by, reason, object=arguments.id(object), into=arguments.id(into))

    def split(
        self,
        object: str,
        sightings: Sequence[str] = (),
        *,
        since: TimeArgument | None = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> EditResult:
        """Make a new object of these sightings, and of all from a time on."""
        is_one = isinstance(sightings, str) or not isinstance(sightings, Iterable | None)
        ids = [arguments.id(each) for each in ([sightings] if is_one else sightings or ())]
        if since is not None:
            with self._view() as view:
                node, time = view.map.listed(arguments.id(object)), arguments.time(since)
                ids += (
                    each.sighting.id for each in view.map.sightings(node.number) if each.sighting.time >= time
                )
        if not ids:
            raise WaylogError("No sighting would be split off. `waylog history` gives their ids and times.")
        return self._edit("split", by, reason, object=arguments.id(object), sightings=ids)

    def undo(
        self, edit: str | None = None, *, by: str | None = None, reason: str | None = None
    ) -> EditResult:
        """That edit, or the last one that stands."""
        if edit is None:
            standing = [
                each.edit
                for each in self.edits()
                if each.kind != "undo" and not (each.undone or each.problem)
            ]
            if not standing:
                raise WaylogError("There is no edit to undo.")
            edit = standing[-1]
        return self._edit("undo", by, reason, edit=str(edit).strip())

    def name_place(
        self,
        name: str,
        *,
        centre: Sequence[float] | None = None,
        radius: float | None = None,
        polygon: Sequence[Sequence[float]] | None = None,
    ) -> None:
        """A circle or a polygon of the floor plan. With neither, the name is forgotten."""
        self._feed.command(
            arguments.command("place", name=name, centre=centre, radius=radius, polygon=polygon, by=_user())
        )

    def correct(
        self, poses: PathArgument | Iterable[Mapping[str, Any]], *, robot: str | None = None
    ) -> CorrectionResult:
        """Say where robots really were: a recording of poses, or mappings of `time`, `x`, `y` and `yaw`."""
        by_robot: dict[str, list[Any]] = {}
        if not isinstance(poses, str | os.PathLike):
            for each in poses if isinstance(poses, Iterable) else [poses]:
                if not isinstance(each, Mapping):
                    raise WaylogError("Give a recording's path, or a list of poses, each a mapping.")
                time = {"time": arguments.time(each["time"])} if "time" in each else {}
                by_robot.setdefault(str(each.get("robot") or robot or "robot"), []).append({**each, **time})
        else:
            with open_recording(Path(poses), IngestOptions(robot=robot, cameras=("none",))) as recording:
                for event in recording.events:
                    if isinstance(event, InputRefused):
                        line = f"Line {event.origin.line} of " if event.origin else ""
                        raise WaylogError(
                            f"{line}{poses} cannot be used, so nothing was corrected: {event.reason}"
                        )
                    if isinstance(event, PoseMeasured):
                        keyframe = {name: getattr(event, name) for name in ("time", "x", "y", "z", "yaw")}
                        by_robot.setdefault(event.robot, []).append(keyframe)
        if not any(by_robot.values()):
            raise WaylogError("There are no poses to correct the trajectory by.")
        feed, commands = (
            self._feed,
            [
                cast(CorrectTrajectory, arguments.command("correction", robot=name, poses=own, by=_user()))
                for name, own in by_robot.items()
            ],
        )
        with self._view() as view:  # If one robot's would be refused, none is applied.
            before = len(view.map)
            used = sum(view.poses.count_usable(each) for each in commands)
        for command in commands:
            feed.command(command)
        with self._view() as view:
            return CorrectionResult(used, max(0, before - len(view.map)))

    def _edit(self, type: str, by: str | None, reason: str | None, **fields: Any) -> EditResult:
        command = arguments.command(type, by=by or _user(), reason=reason, **fields)
        self._feed.command(self._with_basis(command))
        with self._view() as view:
            edit = view.map.edit(command.id or "")
            return EditResult(edit.id, [view.map.node(node.number).state for node in edit.before])


def _user() -> str | None:
    with suppress(OSError, KeyError):  # A container's user may have no name.
        return getpass.getuser()
    return None
