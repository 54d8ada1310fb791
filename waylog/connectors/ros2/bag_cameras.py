"""The choice of a robot's cameras and detections among the topics of a bag, and the delivery of messages."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from waylog.connectors.bags.bag import Bag, BagMessage
from waylog.connectors.choices import Choice, Subject
from waylog.connectors.files.options import IngestOptions
from waylog.connectors.ros2.bag_topics import find_topic
from waylog.connectors.ros2.messages import depth as depths
from waylog.connectors.ros2.messages import topics
from waylog.connectors.ros2.messages.calibration import Calibration
from waylog.connectors.ros2.messages.camera_finder import PREVIEW, CameraFinder, problem_with
from waylog.connectors.ros2.messages.detections import to_detections
from waylog.connectors.ros2.messages.frame_fields import calibration_doubt, unusable_depth
from waylog.connectors.ros2.messages.frame_ids import frame_of
from waylog.connectors.ros2.messages.point_clouds import is_point_cloud
from waylog.connectors.ros2.messages.rig import SensorRig
from waylog.connectors.ros2.messages.topics import PICTURES, CameraTopics
from waylog.connectors.ros2.messages.transforms import TransformBuffer
from waylog.errors import InvalidInputError
from waylog.models.vision import NO_MODEL

DEPTHS = topics.IMAGES + topics.OTHER_DEPTHS
SAMPLED_MESSAGES = 3
"""How many of a topic's first messages may be unreadable before the topic is taken to be."""
SAMPLED_ARRAYS = 2000
"""How many arrays of 2D detections are searched for a box that is too far out to be a preview's."""
UNREAD_TYPES: dict[Subject, re.Pattern[str]] = {
    "camera": re.compile("theora|Video|RawImage|RGBD"),
    "detections": re.compile("Detection|BoundingBoxes|ObjectsStamped"),
}
DEPTHAI_NETWORK = re.compile("/nn/|mobilenet|yolov4")
"""The topics of a detector that runs in a depthai camera, on its preview."""


class BagCameras:
    """The cameras and detections among some topics of a bag: those found, as the options override.

    A topic that the options name must be in the bag. If it is not `among` these, it is another robot's.
    `mounts` is the robot's static tf.
    """

    def __init__(
        self, bag: Bag, options: IngestOptions, among: Collection[str], mounts: TransformBuffer
    ) -> None:
        self._bag, self._options, self._among = bag, options, set(among)
        self._firsts: dict[str, BagMessage] = {}
        self._reasons: dict[str, tuple[Subject, str]] = {}
        self._doubts: list[Choice] = []
        self._lost_depths: set[str] = set()
        self.cameras: list[CameraTopics] = []
        self.arrays = self._choose_detections()
        """The topics of detections that go with no camera."""
        if not _is_none(options.cameras):
            self._choose_cameras(mounts)
        self.topics = {topic for camera in self.cameras for topic in camera if topic}.union(self.arrays)
        """Every topic whose messages `take` wants."""
        self.choices = [*self._describe(), *self._left_out()]
        self.frame_ids = [
            self._frame_of(camera.image) or self._frame_of(camera.info) for camera in self.cameras
        ]
        """The coordinate frame of each camera's images."""
        self._infos = self.topics.intersection(bag.topics(topics.CAMERA_INFO))
        self._detections = self.topics.intersection(bag.topics(*topics.DETECTIONS))
        self.first_stamped = [self._firsts[topic] for topic in sorted(self.topics - self._infos)]
        """The first message of each topic whose stamps are used."""
        self._needs_no_model = bool(self.arrays) and not any(options.models.values())
        self.needs_detector = not (self._needs_no_model or all(camera.detections for camera in self.cameras))

    def prime(self, rig: SensorRig) -> None:
        """Give the rig what was latched, which may have been recorded after the first image."""
        for choice in self.choices:
            rig.notes.skip(choice)
        rig.arrays.classes = rig.arrays.classes or self._recorded_classes()
        for camera in rig.cameras:
            if self._needs_no_model and not camera.has_detector:
                camera.models = {"detector": NO_MODEL, "captioner": NO_MODEL}
        for topic in sorted(self._infos):
            rig.take_info(topic, self._firsts[topic].content)

    def take(self, rig: SensorRig, message: BagMessage) -> None:
        """Give the rig a message of one of the `topics`."""
        if message.topic in self._infos:
            rig.take_info(message.topic, message.content)
        elif message.topic in self._detections:
            rig.take_detections(message.topic, message.content, message.received)
        else:
            rig.take_image(message.topic, message.content, message.received)

    def _samples(self, *types: str) -> topics.MessageByTopic:
        """Return the first message of each topic of these types, or the first readable picture."""
        found = {}
        for topic in filter(self._among.__contains__, self._bag.topics(*types)):
            decoded = (message for message in self._bag.messages([topic]) if message.content is not None)
            for message in islice(decoded, SAMPLED_MESSAGES):
                found[topic] = message
                if types[0] not in PICTURES or not problem_with(topic, message.content):
                    break
        self._firsts |= found
        return {topic: first.content for topic, first in found.items()}

    def _frame_of(self, topic: str | None) -> str:
        return frame_of(self._firsts[topic].content) if topic else ""

    def _named(self, name: str | None, *types: str) -> str | None:
        """Return the topic that an option names, unless it is another robot's."""
        topic = name and find_topic(self._bag, name, *types)
        return topic if topic in self._among else None

    def _all_named(self, names: tuple[str, ...], *types: str) -> list[str]:
        return list(dict.fromkeys(filter(None, (self._named(name, *types) for name in names))))

    def _choose_detections(self) -> list[str]:
        """Return the topics of the robot's own detections. A detector that the options name replaces them."""
        options, found = self._options, list(self._samples(*topics.DETECTIONS))
        if options.detections and not _is_none(options.detections):
            return self._all_named(options.detections, *topics.DETECTIONS)
        if not options.detections and (options.detector or NO_MODEL).lower() != NO_MODEL:
            self._reasons |= dict.fromkeys(found, ("detections", "as --detector names a model"))
        return [] if options.detections else [topic for topic in found if topic not in self._reasons]

    def _choose_cameras(self, mounts: TransformBuffer) -> None:
        options = self._options
        pictures, infos = self._samples(*PICTURES, *topics.OTHER_DEPTHS), self._samples(topics.CAMERA_INFO)
        named = self._all_named(options.cameras, *PICTURES)
        if options.cameras and not named:
            return
        on_preview = any(map(DEPTHAI_NETWORK.search, self._flat_arrays))
        finder = CameraFinder(pictures, infos, partial(mounts.lookup, time=0.0), on_preview)
        cameras = finder.cameras(named)
        self._reasons |= finder.reasons
        if (options.depth or "").lower() == "none":
            cameras = [camera._replace(depth=None, depth_info=None) for camera in cameras]
        elif depth := self._named(options.depth, *DEPTHS):
            cameras = [finder.with_depth(_single_camera(cameras).image, depth)]
        self._doubts += [doubt for doubt in finder.doubts if not (options.depth and doubt.subject == "depth")]
        if info := self._named(options.camera_info, topics.CAMERA_INFO):
            cameras = [_single_camera(cameras)._replace(info=info)]
        if info := self._named(options.depth_info, topics.CAMERA_INFO):
            cameras = [_single_camera(cameras)._replace(depth_info=info)]
        if options.intrinsics and len(cameras) > 1:
            _single_camera(cameras)
        self.cameras = list(map(self._calibrated, cameras))
        if not (options.depth or all(camera.depth for camera in cameras)):
            self._lost_depths = finder.lost_depths
        self._attach_detections(finder)

    def _calibrated(self, camera: CameraTopics) -> CameraTopics:
        """Return the camera without depth that no intrinsics turn into points, and say what it lacks."""
        image, info, depth, depth_info, _ = camera
        lost = f"so {f'{depth} is not used and ' if depth else ''}objects are put where the robot stood"
        if not (info or self._options.intrinsics):
            self._doubts.append(calibration_doubt(image, f"which has no CameraInfo, {lost}"))
            self._reasons |= {depth: ("depth", "as its camera has no intrinsics")} if depth else {}
            return CameraTopics(image)
        if info and not (self._options.intrinsics or self._is_ever_calibrated(info)):
            self._doubts.append(calibration_doubt(info, f"which is not calibrated, {lost}"))
        if depth and not (depth_info or is_point_cloud(self._firsts[depth].content)):
            shares_frame = self._frame_of(depth) in (self._frame_of(image), "")
            if not (shares_frame or topics.is_aligned(depth, image)):
                self._doubts.append(unusable_depth(depth))
                return CameraTopics(image, info)
        return camera

    def _is_ever_calibrated(self, info: str) -> bool:
        messages = (message.content for message in self._bag.messages([info]) if message.content is not None)
        return any(Calibration.of(message, is_rectified=False) for message in messages)

    @property
    def _flat_arrays(self) -> list[str]:
        return [topic for topic in self._bag.topics(topics.DETECTIONS_2D) if topic in self.arrays]

    def _attach_detections(self, finder: CameraFinder) -> None:
        """Give each topic of 2D detections to the closest camera, unless 3D ones say more of it."""
        for topic in sorted(self._flat_arrays, key=len) if self.cameras else ():
            first = self._firsts[topic].content
            ranks = [finder.closeness(camera.image, topic, first) for camera in self.cameras]
            camera = self.cameras[index := ranks.index(max(ranks))]
            is_named = bool(self._options.detections)
            if not is_named and (owner := finder.other_owner(camera.image, topic, first)):
                self._leave_out(topic, f"as its boxes are in the pixels of {owner}")
                continue
            if camera.detections:
                self._leave_out(topic, f"as {camera.image} has {camera.detections}")
                continue
            solid = [] if is_named else [other for other in self.arrays if other not in self._flat_arrays]
            solid = [other for other in solid if self._are_of_one_detector(topic, other)]
            if solid and not camera.depth:
                self._leave_out(topic, f"as {solid[0]} gives positions")
                continue
            for other in solid:
                self._leave_out(other, f"as it would repeat {topic}")
            self.arrays.remove(topic)
            self.cameras[index] = camera._replace(detections=topic)
            why = (
                f"for {camera.image}, though it may be of another camera"
                if ranks.count(max(ranks)) > 1
                else ""
            )
            if DEPTHAI_NETWORK.search(topic) and not PREVIEW.search(camera.image):
                why = f"taken to be in the pixels of {camera.image}, though depthai's are often a preview's"
            if why:
                self._doubts.append(Choice("detections", topic, why, option="--camera", doubtful=True))
            elif not (self._options.cameras or DEPTHAI_NETWORK.search(topic)):
                for copy in self._copies_that_fit(topic, finder.resized_copies(camera.image))[:1]:
                    why = f"taken to be in the pixels of {camera.image}, though its boxes also fit {copy}"
                    why += ", which has another size"
                    self._doubts.append(Choice("detections", topic, why, True, f"--camera {copy}", True))

    def _copies_that_fit(self, topic: str, sizes: dict[str, tuple[float, float]]) -> list[str]:
        """Return the images, of these sizes, that hold the centre of every box of a topic of detections."""
        for message in islice(self._bag.messages([topic]), SAMPLED_ARRAYS) if sizes else ():
            found = to_detections(message.content, ()) if message.content is not None else []
            for box in filter(None, (detection.box for detection in found)):
                x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
                sizes = {copy: size for copy, size in sizes.items() if x <= size[0] and y <= size[1]}
            if not sizes:
                break
        return list(sizes)

    def _are_of_one_detector(self, topic: str, other: str) -> bool:
        return (
            self._frame_of(topic) == self._frame_of(other)
            or topic.rpartition("/")[0] == other.rpartition("/")[0]
        )

    def _leave_out(self, array: str, why: str) -> None:
        self.arrays.remove(array)
        self._reasons[array] = "detections", why

    def _recorded_classes(self) -> tuple[str, ...]:
        """Return the names of the classes by number, if the bag has just one list of them."""
        lists = list(self._samples(topics.CLASS_NAMES).values())
        names = {entry.class_id: entry.class_name for entry in lists[0].class_map} if len(lists) == 1 else {}
        return tuple(names.get(number, str(number)) for number in range(max(names, default=-1) + 1))

    def _describe(self) -> Iterator[Choice]:
        """Yield a choice for each topic that is used, and the doubts about them."""
        for image, info, depth, depth_info, detections in self.cameras:
            info = None if self._options.intrinsics else info
            parts = {"CameraInfo": info, "depth": depth, "its CameraInfo": depth_info}
            details = ", ".join(f"{what} {topic}" for what, topic in parts.items() if topic)
            yield Choice("camera", image, details, option="--camera")
            if depth:
                with suppress(ValueError):  # Each of its frames is rejected, with the reason.
                    units = depths.judge_units(depth, self._firsts[depth].content, self._options.depth_scale)
                    yield from filter(None, [units])
            if detections:
                yield Choice(
                    "detections", detections, f"in place of a model's for {image}", option="--detections"
                )
        for topic in self.arrays:
            yield Choice("detections", topic, "in place of a model's", option="--detections")
        yield from (doubt for doubt in self._doubts if doubt.what in self.topics or not doubt.used)

    def _left_out(self) -> Iterator[Choice]:
        """Yield a choice for each topic of pictures, depth or detections that is not used."""
        said = self.topics.union(doubt.what for doubt in self._doubts if not doubt.used)
        for topic, (kind, count) in sorted(self._bag.channels.items()):
            if topic in said or topic not in self._among or not count:
                continue
            if kind in (*PICTURES, *DEPTHS, *topics.DETECTIONS):
                default: Subject = "detections" if kind in topics.DETECTIONS else "camera"
                subject, why = self._reasons.get(topic, (default, "as the options choose otherwise"))
                subject = "depth" if kind in topics.OTHER_DEPTHS or topic in self._lost_depths else subject
                is_lost = topic in self._lost_depths
                yield Choice(subject, topic, why, used=False, option=f"--{subject}", doubtful=is_lost)
            elif subjects := [subject for subject, pattern in UNREAD_TYPES.items() if pattern.search(kind)]:
                yield Choice(subjects[0], topic, f"as {kind:.100} is not read", used=False)


def _is_none(names: tuple[str, ...]) -> bool:
    return {name.lower() for name in names} == {"none"}


def _single_camera(cameras: list[CameraTopics]) -> CameraTopics:
    """Return the only camera, or raise, for an option that applies to just one."""
    if len(cameras) != 1:
        names = ", ".join(camera.image for camera in cameras) or "none"
        raise InvalidInputError(
            "--intrinsics, --depth, --camera-info and --depth-info are for one camera. "
            f"Choose it with --camera: {names}."
        )
    return cameras[0]
