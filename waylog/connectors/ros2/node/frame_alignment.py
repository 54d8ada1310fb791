"""Whether the robot's positions belong in its scope, and where. Those of two origins are never mixed."""

import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from waylog.connectors.files.options import PlanarPose, transform_event
from waylog.connectors.ros2.messages.odometry_reset import OdometryResetDetector, is_pose_jump
from waylog.perception.transform import IDENTITY, RigidTransform
from waylog.projections.views import CoordinateFrame
from waylog.schemas.events import MapNamed, Observation, PoseMeasured, refusal
from waylog.schemas.fields import Value, to_note
from waylog.schemas.ledger import SourceEvent

ORIGIN_HINT = (
    "Restart with a new --scope, or set the parameter `origin` to X,Y,YAW: "
    "where the zero of {frame!r} lies in the scope"
)


class LocalisationRun(Value, frozen=True):
    """The robot's time in one frame. It is noted with each pose, so it outlives the node."""

    frame: str
    odometry: str | None
    origin: PlanarPose | None
    last: PoseMeasured
    """As the robot measured it."""
    boot: str
    scope: CoordinateFrame | None = None
    has_reset: bool = False

    @property
    def placement(self) -> RigidTransform:
        return RigidTransform.planar(*self.origin) if self.origin else IDENTITY


class FrameAlignment:
    def __init__(self, noted: LocalisationRun | None, origin: PlanarPose | None) -> None:
        self.noted, self._origin = noted, origin
        self.run: LocalisationRun | None = None
        self.scope = noted.scope if noted else None
        """The scope's frame, as far as it is known. Another thread sets it when the log tells."""
        self.is_told = bool(noted or origin)
        """Or else the scope may have a frame that matters, and the log has yet to say."""
        self._is_named = False

    @property
    def problem(self) -> str | None:
        if (run := self.run) is None:
            return None
        fix = ORIGIN_HINT.format(frame=run.frame)
        if run.has_reset:
            x, y, _ = run.placement((run.last.x, run.last.y, 0))
            return (
                f"Odometry has started again from zero. {fix}. If the robot was not moved meanwhile, that is "
                f"{x:.2f},{y:.2f},{run.last.yaw + run.placement.yaw:.3f}. A map frame prevents this."
            )
        if run.origin or not self.scope or self.scope.odometry == run.odometry:
            return None
        theirs = "the odometry of one run" if self.scope.odometry else f"the frame {self.scope.name!r}"
        wait = "" if self.scope.odometry else ", or start the localiser"
        return f"The robot's poses are in {run.frame!r}, and the scope's in {theirs}. {fix}{wait}."

    def begin(self, frame: str, first: PoseMeasured, *, is_anchored: bool) -> None:
        noted, boot = self.noted, _boot_id()
        if self._origin or not noted or noted.frame != frame:
            odometry = None if is_anchored or self._origin else uuid.uuid4().hex
            self.run = LocalisationRun(frame, odometry, self._origin, first, boot)
        elif not is_anchored and (noted.has_reset or _has_restarted(noted, first, boot)):
            self.run = noted
            self.reset(noted.last)
        else:
            self.run = replace(noted, boot=boot)

    def reset(self, last: PoseMeasured) -> None:
        assert self.run
        self.run = self.noted = replace(self.run, last=last, has_reset=True)
        self._origin = None

    def set_origin(self, origin: PlanarPose) -> None:
        self._origin = origin
        if self.run:
            self.run = replace(self.run, odometry=None, origin=origin, has_reset=False, boot=_boot_id())

    def placed(self, event: SourceEvent) -> Iterator[SourceEvent]:
        """The event in the scope's frame. During a problem, words are refused and the rest dropped."""
        if (run := self.run) is None:
            yield event
        elif problem := self.problem:
            if isinstance(event, Observation):
                yield replace(refusal(problem, to_note(", ".join(event.texts))), time=event.time)
        else:
            if not (self._is_named or run.origin):
                self._is_named = True
                yield MapNamed(run.frame[-200:], run.odometry, time=event.time, robot=event.robot)
            if isinstance(event, PoseMeasured):
                scope = self.scope or CoordinateFrame("map" if run.origin else run.frame, run.odometry)
                self.run = self.noted = replace(run, last=event, scope=scope)
            yield transform_event(event, run.placement) if run.origin else event


def _has_restarted(noted: LocalisationRun, first: PoseMeasured, boot: str) -> bool:
    """The robot may have driven on while the node was down, or have left its new zero already."""
    is_new_start = boot != noted.boot or first.time < noted.last.time
    return OdometryResetDetector(noted.last).has_reset(first) or (
        is_new_start and is_pose_jump(noted.last, first)
    )


def _boot_id() -> str:
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return ""
