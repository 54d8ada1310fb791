"""A bag as a recording. It is read as it is sent, so its length costs no memory."""

import logging
import math
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from waylog.connectors.bags.bag import Bag
from waylog.connectors.files.options import NO_POSES_HINT, IngestOptions
from waylog.connectors.ros2.bag_floor_plans import BagFloorPlans
from waylog.connectors.ros2.bag_robot import BagRobot
from waylog.connectors.ros2.bag_survey import BagSurvey
from waylog.connectors.ros2.bag_topics import topic_listing
from waylog.connectors.ros2.messages.poses import has_persistent_origin
from waylog.connectors.sources import Recording, file_fingerprint
from waylog.errors import InvalidInputError
from waylog.schemas.events import MapNamed, refusal
from waylog.schemas.identity import short_hash
from waylog.schemas.ledger import SourceEvent

logger = logging.getLogger(__name__)


def read_bag(name: Path, paths: list[Path], options: IngestOptions, stack: ExitStack) -> Recording:
    """Open a ROS bag as a recording of poses, frames and floor plans. `stack` closes its files, `paths`."""
    survey = BagSurvey(Bag(paths, stack, may_copy=not options.private), options)
    world, no_poses = survey.robots[0].frames.world, _describe_missing_poses(survey.robots[0])
    has_cameras = any(robot.cameras.cameras for robot in survey.robots)
    plans = BagFloorPlans(survey)
    if not (world or has_cameras or plans.topic):
        raise InvalidInputError(
            f"{name} has no colour or grey images{'' if not options.cameras else ' that were asked for'} "
            f"(Image or CompressedImage), and {no_poses} "
            f"Its topics are:{topic_listing(survey.bag) or ' none.'}"
        )
    survey.log_choices()
    if world and options.pose:
        logger.warning("%s has poses of its own, so --pose is not used.", name.name)
    if world and not has_cameras:
        has_detections = any(robot.cameras.arrays for robot in survey.robots)
        logger.info(
            "It has no camera, so it gives poses %s.", "and detections" if has_detections else "alone"
        )
    bag_id, map_event = short_hash(sorted(map(file_fingerprint, paths))), None
    if world:
        odometry_id = None if has_persistent_origin(world, options.map_frame) else bag_id
        map_event = MapNamed(world[-200:], odometry_id, time=0.0)
    needs_poses = has_cameras and not (world or options.pose)
    return Recording(
        source=short_hash(bag_id, options.identity),
        events=_events(survey, map_event),
        map=map_event,
        has_frames=has_cameras,
        needs_detector=any(robot.cameras.needs_detector for robot in survey.robots),
        choices=survey.choices,
        appendix=plans,
        no_poses_message=f"{name} has {no_poses} {NO_POSES_HINT}" if needs_poses else None,
    )


def _describe_missing_poses(robot: BagRobot) -> str:
    """Return the end of a sentence that tells the user why the bag gives no poses."""
    if frames := robot.tree.frames:
        if robot.frames.base:
            return f"no poses: there is no Odometry, and tf does not move {robot.frames.base!r}."
        return f"no poses until --base-frame says which frame of tf is the robot: {', '.join(frames)}."
    return "no poses (Odometry, tf or PoseStamped)."


def _events(survey: BagSurvey, map_event: MapNamed | None) -> Iterator[SourceEvent]:
    """Play the bag's messages through each robot's rig, and yield the poses and frames, and any refusals."""
    readers: dict[str, list[BagRobot]] = {}
    for robot in survey.robots:
        for topic in robot.topics:
            readers.setdefault(topic, []).append(robot)
    if map_event:
        yield map_event
    dropped: set[str] = set()
    for message in survey.bag.messages(readers, dropped=dropped):
        topic, received, _, problem = message
        if problem:
            yield refusal(problem, f"{topic}, recorded at {received}")
        for robot in readers[topic]:
            if not problem:
                robot.take(message, dropped)
            if topic not in robot.cameras.topics or any(camera.waiting for camera in robot.rig.cameras):
                yield from robot.rig.ready(received)
    for robot in survey.robots:
        yield from robot.rig.ready(math.inf)
        robot.finish()
        if last := robot.rig.reset_detector.lost_at:
            reason = (
                f"Odometry started again from zero after {last.time}, so the rest is left out. Cut the bag "
                "there, and ingest the rest with --origin X,Y,YAW. If the robot was not moved meanwhile, it "
                f"stood at {last.x:.2f},{last.y:.2f},{last.yaw:.3f} in this bag's frame."
            )
            logger.warning(reason)
            yield refusal(reason)
