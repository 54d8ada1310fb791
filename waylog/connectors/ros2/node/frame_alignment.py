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
    """A stretch of the robot's poses that share one coordinate frame and origin.

    It is saved in the spool with each pose, so it outlives the node.
    """

    frame: str
    odometry: str | None
    """An id for this run of the odometry, or None if the coordinate frame outlasts a restart."""
    origin: PlanarPose | None
    last: PoseMeasured
    """The last pose, as the robot measured it."""
    boot: str
    """The kernel's boot id, by which to tell a reboot."""
    scope: CoordinateFrame | None = None
    has_reset: bool = False

    @property
    def placement(self) -> RigidTransform:
        """The transform from the robot's world frame to the scope's coordinate frame."""
        return RigidTransform.planar(*self.origin) if self.origin else IDENTITY


class FrameAlignment:
    """The mapping from the robot's world frame to the scope's, which holds back poses that do not fit."""

    def __init__(self, saved: LocalisationRun | None, origin: PlanarPose | None) -> None:
        self._origin = origin
        self.saved = saved
        """The run as it is to be kept in the spool, for the node's next start."""
        self.run: LocalisationRun | None = None
        self.scope = saved.scope if saved else None
        """The scope's coordinate frame, as far as it is known. Another thread sets it from the log."""
        self.has_scope_answered = bool(saved or origin)
        """False while the scope may have a coordinate frame that matters, and the log has yet to say."""
        self._is_named = False

    @property
    def problem(self) -> str | None:
        """Why the robot's positions cannot go in the scope, and what to do about it, or None if they can."""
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
        """Begin a run in this world frame, or go on with the saved one if it still holds.

        `is_anchored` says that the origin of the coordinate frame outlasts a restart.
        """
        saved, boot = self.saved, _boot_id()
        if self._origin or not saved or saved.frame != frame:
            odometry = None if is_anchored or self._origin else uuid.uuid4().hex
            self.run = LocalisationRun(frame, odometry, self._origin, first, boot)
        elif not is_anchored and (saved.has_reset or _has_restarted(saved, first, boot)):
            self.run = saved
            self.reset(saved.last)
        else:
            self.run = replace(saved, boot=boot)

    def reset(self, last: PoseMeasured) -> None:
        """Record that odometry was reset after the pose `last`. No position fits until an origin is set."""
        assert self.run
        self.run = self.saved = replace(self.run, last=last, has_reset=True)
        self._origin = None

    def set_origin(self, origin: PlanarPose) -> None:
        """Set where the zero of the robot's world frame lies in the scope, which ends any `problem`."""
        self._origin = origin
        if self.run:
            self.run = replace(self.run, odometry=None, origin=origin, has_reset=False, boot=_boot_id())

    def align(self, event: SourceEvent) -> Iterator[SourceEvent]:
        """Yield the event in the scope's coordinate frame, after one that names it if this is the first.

        During a `problem`, an observation is refused and any other event is dropped.
        """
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
                self.run = self.saved = replace(run, last=event, scope=scope)
            yield transform_event(event, run.placement) if run.origin else event


def _has_restarted(saved: LocalisationRun, first: PoseMeasured, boot: str) -> bool:
    """Return whether odometry was reset while the node was down, going by the first pose since.

    The robot may have driven on while the node was down, or have left its new zero already.
    """
    is_new_start = boot != saved.boot or first.time < saved.last.time
    jumped_to_zero = OdometryResetDetector(saved.last).has_reset(first)
    return jumped_to_zero or (is_new_start and is_pose_jump(saved.last, first))


def _boot_id() -> str:
    """Return the id that Linux gives this boot, or "" on another system."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return ""
