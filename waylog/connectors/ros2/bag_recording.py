"""A bag as a recording. It is read as it is sent, so its length costs no memory."""

import logging
import math
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from waylog.connectors.bags.bag import Bag
from waylog.connectors.files.options import NO_POSES_HINT, IngestOptions
from waylog.connectors.ros2.bag_survey import BagSurvey
from waylog.connectors.ros2.messages.clock import stamp_of
from waylog.connectors.ros2.messages.poses import has_persistent_origin
from waylog.connectors.ros2.messages.rig import SensorRig
from waylog.connectors.sources import Recording, file_fingerprint
from waylog.errors import WaylogError
from waylog.schemas.events import MapNamed, refusal
from waylog.schemas.identity import short_hash
from waylog.schemas.ledger import SourceEvent

logger = logging.getLogger(__name__)


def read_bag(name: Path, paths: list[Path], reading: IngestOptions, stack: ExitStack) -> Recording:
    survey = BagSurvey(Bag(paths, stack), reading)
    world, lacks = survey.frames.world, _describe_missing_poses(survey)
    if not (world or survey.cameras):
        raise WaylogError(
            f"{name} has no colour or grey images{'' if not reading.cameras else ' that were asked for'} "
            f"(Image or CompressedImage), and {lacks} Its topics are:{survey.listing() or ' none.'}"
        )
    survey.announce()
    if world and reading.pose:
        logger.warning("%s has poses of its own, so --pose is not used.", name.name)
    if not survey.cameras:
        logger.info("It has no camera, so it gives poses alone.")
    bag, named = short_hash(sorted(map(file_fingerprint, paths))), None
    if world:
        named = MapNamed(
            world[-200:], None if has_persistent_origin(world, reading.map_frame) else bag, time=0.0
        )
    return Recording(
        source=short_hash(bag, asdict(reading)),
        events=_events(survey, named),
        map=named,
        has_frames=bool(survey.cameras),
        needs_detector=bool(survey.cameras),
        lacks_poses=None if world or reading.pose else f"{name} has {lacks} {NO_POSES_HINT}",
    )


def _describe_missing_poses(survey: BagSurvey) -> str:
    if frames := survey.transforms.frames:
        if survey.frames.base:
            return f"no poses: there is no Odometry, and tf does not move {survey.frames.base!r}."
        return f"no poses until --base-frame says which frame of tf is the robot: {', '.join(frames)}."
    return "no poses (Odometry or tf)."


def _tf_suffices(rig: SensorRig) -> bool:
    """Whether tf has come to say all that the odometry does, as it does on most robots."""
    world, base = rig.frames
    paths = rig.transforms.paths(world) if world and rig.transforms.has_odometry else {}
    return base in paths and all(link.is_tf for path in paths.values() for link, _ in path[-1:])


def _events(survey: BagSurvey, named: MapNamed | None) -> Iterator[SourceEvent]:
    rig = SensorRig(survey.cameras, survey.frames, survey.reading)
    images = {topic for each in survey.cameras for topic in (each.image, each.depth) if topic}
    infos = {topic for each in survey.cameras for topic in (each.info, each.depth_info) if topic}
    wanted = {*survey.tf, *images, *infos, *filter(None, [survey.odometry])}
    # What was latched may have been recorded after the first image, or in another file.
    for each in reversed(survey.fixings):
        rig.take_tf(each.content, each.received, is_static=True)
    for topic, received, content, _ in sorted(survey.firsts.values(), key=lambda each: -each.received):
        if topic in infos:
            rig.take_info(topic, content)
        elif topic in wanted and topic not in survey.static:
            for stamped in getattr(content, "transforms", [content]):
                rig.clock.expect(stamp_of(stamped), received)
    if named:
        yield named
    dropped: set[str] = set()
    for topic, received, content, problem in survey.bag.messages(wanted, dropped=dropped):
        if problem:
            yield refusal(problem, f"{topic}, recorded at {received}")
        elif topic in images:
            rig.take_image(topic, content, received)
        elif topic in infos:
            rig.take_info(topic, content)
        elif topic == survey.odometry:
            rig.take_pose(topic, content, received)
            if _tf_suffices(rig):
                dropped.add(topic)
        else:
            rig.take_tf(content, received, is_static=topic in survey.static)
        if topic not in images or any(camera.waiting for camera in rig.cameras):
            yield from rig.ready(received)
    yield from rig.ready(math.inf)
    if last := rig.odometer.lost_at:
        reason = (
            f"Odometry started again from zero after {last.time}, so the rest is left out. Cut the "
            "bag there, and ingest the rest with --origin X,Y,YAW. If the robot was not moved meanwhile, it "
            f"stood at {last.x:.2f},{last.y:.2f},{last.yaw:.3f} in this bag's frame."
        )
        logger.warning(reason)
        yield refusal(reason)
