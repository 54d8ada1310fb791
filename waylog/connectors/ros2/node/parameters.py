"""The node's ROS parameters."""

from array import array
from collections.abc import Mapping
from itertools import zip_longest
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from typing_extensions import Self

from waylog.connectors.files.options import DEFAULT_FRAME_INTERVAL, IngestOptions
from waylog.errors import InvalidInputError
from waylog.schemas.fields import Coordinate, Name, Value

PoseParameter = tuple[Coordinate, Coordinate, Coordinate]
LIST_VALUED = {"odometry", "cameras", "depths", "detections", "detections_3d", "classes", "origin", "pose"}
ROS_BUILT_IN_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")


class NodeParameters(Value, frozen=True, forbid_unknown_fields=True):
    """The node's ROS parameters, checked and with their defaults."""

    robot: Name = "robot"
    odometry: tuple[str, ...] = ()
    map_frame: Name | None = None
    base_frame: Name | None = None
    clock: Literal["stamps", "receipt"] | None = None
    camera_axes: Literal["optical", "body"] | None = None
    origin: PoseParameter | None = None
    pose: PoseParameter | None = None
    cameras: tuple[str, ...] = ()
    depths: tuple[str, ...] = ()
    detections: tuple[str, ...] = ()
    detections_3d: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    floor_plan: Name | None = None
    depth_scale: Annotated[float, Meta(ge=1e-3, le=1e9)] | None = None
    every: Annotated[float, Meta(ge=0, le=1e9)] = DEFAULT_FRAME_INTERVAL
    processors: Literal["server", "robot"] = "server"
    spool_megabytes: Annotated[float, Meta(gt=0, le=1e9)] = 1000.0
    executor: bool = True
    navigation: Name = "navigate_to_pose"
    patience: Annotated[float, Meta(gt=0, le=1e9)] = 10.0

    @classmethod
    def of(cls, given: Mapping[str, Any], defaults: Mapping[str, Any] | None = None) -> Self:
        """Return the parameters from the values that ROS was given, or raise `InvalidInputError`.

        A list may be one text with commas, as a launch argument is. An empty text is no value, so it
        leaves the one in `defaults`.
        """
        values = {
            name: _as_list(value) if name in LIST_VALUED else value
            for name, value in (*(defaults or {}).items(), *given.items())
            if value not in (None, "") and not name.startswith(ROS_BUILT_IN_PARAMETERS)
        }
        if unknown := values.keys() - set(cls.__struct_fields__):
            known = ", ".join(cls.__struct_fields__)
            raise InvalidInputError(f"There is no parameter {min(unknown)!r}; there are {known}.")
        if isinstance(values.get("robot"), int):
            values["robot"] = str(values["robot"])
        try:
            parameters = msgspec.convert(values, cls, strict=False)
        except msgspec.ValidationError as error:
            raise InvalidInputError(f"A parameter is invalid: {error}") from None
        if len(parameters.depths) > len(parameters.cameras):
            raise InvalidInputError(
                "`depths` has more topics than `cameras`. Each belongs to the camera in its place."
            )
        return parameters

    @property
    def ingest_options(self) -> IngestOptions:
        """The parameters that a `SensorRig` takes, in the form that reading a bag also uses."""
        pose, odometry = self.pose, self.odometry[0] if self.odometry else None
        return IngestOptions(
            self.every,
            pose,
            robot=self.robot,
            odometry=odometry,
            map_frame=self.map_frame,
            clock=self.clock,
            camera_axes=self.camera_axes,
            depth_scale=self.depth_scale,
            classes=self.classes,
        )

    @property
    def rows(self) -> list[tuple[str | None, ...]]:
        """The image, depth and detections topics of each camera, with None for one that it lacks.

        In the parameters, `none` stands for a missing topic, so that the three lists stay aligned.
        """
        rows = zip_longest(self.cameras, self.depths, self.detections, fillvalue="none")
        return [tuple(None if topic.lower() in ("", "none") else topic for topic in row) for row in rows]


def _as_list(value: Any) -> Any:
    """Return a text with commas, or an array, as a list. Numbers set at run time come as an array."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return value.tolist() if isinstance(value, array) else value
