"""A bag as a recording. It is read as it is sent, so its length costs no memory."""

import logging
import math
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from waylog.connectors.bags.bag import Bag
from waylog.connectors.files.options import NO_POSES_HINT, IngestOptions
from waylog.connectors.ros2.bag_survey import BagSurvey
from waylog.connectors.ros2.bag_topics import topic_listing
from waylog.connectors.ros2.messages.clock import stamp_of
from waylog.connectors.ros2.messages.poses import has_persistent_origin
from waylog.connectors.ros2.messages.rig import SensorRig
from waylog.connectors.sources import Recording, file_fingerprint
from waylog.errors import InvalidInputError
from waylog.schemas.events import MapNamed, refusal
from waylog.schemas.identity import short_hash
from waylog.schemas.ledger import SourceEvent

logger = logging.getLogger(__name__)


def read_bag(name: Path, paths: list[Path], options: IngestOptions, stack: ExitStack) -> Recording:
    """Open a ROS bag as a recording of poses and frames. `paths` are its files, and `stack` closes them."""
    survey = BagSurvey(Bag(paths, stack), options)
    world, no_poses = survey.frames.world, _describe_missing_poses(survey)
    if not (world or survey.cameras.cameras):
        raise InvalidInputError(
            f"{name} has no colour or grey images{'' if not options.cameras else ' that were asked for'} "
            f"(Image or CompressedImage), and {no_poses} "
            f"Its topics are:{topic_listing(survey.bag) or ' none.'}"
        )
    survey.log_choices()
    if world and options.pose:
        logger.warning("%s has poses of its own, so --pose is not used.", name.name)
    if not survey.cameras.cameras:
        logger.info("It has no camera, so it gives poses alone.")
    bag_id, map_event = short_hash(sorted(map(file_fingerprint, paths))), None
    if world:
        odometry_id = None if has_persistent_origin(world, options.map_frame) else bag_id
        map_event = MapNamed(world[-200:], odometry_id, time=0.0)
    return Recording(
        source=short_hash(bag_id, options.identity),
        events=_events(survey, map_event),
        map=map_event,
        has_frames=bool(survey.cameras.cameras),
        needs_detector=survey.cameras.needs_detector,
        no_poses_message=None if world or options.pose else f"{name} has {no_poses} {NO_POSES_HINT}",
    )


def _describe_missing_poses(survey: BagSurvey) -> str:
    """Return the end of a sentence that tells the user why the bag gives no poses."""
    if frames := survey.transforms.frames:
        if survey.frames.base:
            return f"no poses: there is no Odometry, and tf does not move {survey.frames.base!r}."
        return f"no poses until --base-frame says which frame of tf is the robot: {', '.join(frames)}."
    return "no poses (Odometry or tf)."


def _tf_suffices(rig: SensorRig) -> bool:
    """Return whether tf has come to give every link that the odometry does, as it does on most robots."""
    world, base = rig.frames
    paths = rig.transforms.paths(world) if world and rig.transforms.has_odometry else {}
    return base in paths and all(link.is_tf for path in paths.values() for link, _ in path[-1:])


def _events(survey: BagSurvey, map_event: MapNamed | None) -> Iterator[SourceEvent]:
    """Play the bag's messages through a `SensorRig`, and yield its poses and frames, and any refusals."""
    rig = SensorRig(survey.cameras.cameras, survey.frames, survey.options)
    cameras = survey.cameras
    wanted = {*survey.tf, *cameras.topics, *filter(None, [survey.odometry])}
    # What was latched may have been recorded after the first image, or in another file.
    for _, received, content, _ in reversed(survey.static_messages):
        rig.take_tf(content, received, is_static=True)
    cameras.prime(rig)
    firsts = [*survey.first_messages.values(), *cameras.first_stamped]
    for topic, received, content, _ in sorted(firsts, key=lambda message: -message.received):
        if topic in wanted and topic not in survey.static:
            for stamped in getattr(content, "transforms", [content]):
                rig.clock.expect(stamp_of(stamped), received)
    if map_event:
        yield map_event
    dropped: set[str] = set()
    for message in survey.bag.messages(wanted, dropped=dropped):
        topic, received, content, problem = message
        if problem:
            yield refusal(problem, f"{topic}, recorded at {received}")
        elif topic in cameras.topics:
            cameras.take(rig, message)
        elif topic == survey.odometry:
            rig.take_pose(topic, content, received)
            if _tf_suffices(rig):
                dropped.add(topic)
        else:
            rig.take_tf(content, received, is_static=topic in survey.static)
        if topic not in cameras.topics or any(camera.waiting for camera in rig.cameras):
            yield from rig.ready(received)
    yield from rig.ready(math.inf)
    if last := rig.reset_detector.lost_at:
        reason = (
            f"Odometry started again from zero after {last.time}, so the rest is left out. Cut the "
            "bag there, and ingest the rest with --origin X,Y,YAW. If the robot was not moved meanwhile, it "
            f"stood at {last.x:.2f},{last.y:.2f},{last.yaw:.3f} in this bag's frame."
        )
        logger.warning(reason)
        yield refusal(reason)
