"""Which topics make a camera, going by their types, their names, their first messages and tf."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from os.path import commonprefix
from typing import Any

from waylog.connectors.choices import Choice, Subject
from waylog.connectors.ros2.messages import depth, images, point_clouds
from waylog.connectors.ros2.messages.calibration import RECTIFIED
from waylog.connectors.ros2.messages.frame_ids import frame_of, is_map_frame
from waylog.connectors.ros2.messages.topics import TRANSPORT_SUFFIX, CameraTopics, MessageByTopic, is_aligned
from waylog.perception.pictures import image_size
from waylog.perception.transform import RigidTransform


def _any_word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({pattern})(?![a-z])")


DERIVED = _any_word(
    "conf|confidence|uncertainty|disparity|amplitude|intensity|noise|normals?|flow|seg|segmentation|segmented"
    "|semantic|instance|panoptic|masks?|labels?|debug|dbg|annotated|overlay|viz|vis|visuali[sz]ation|results?"
    "|detections?|detected|bbox(es)?|colou?rized|colou?red|colou?rmap|heatmap|costmap|features?|keypoints"
    "|image_track|rgb_to_depth|color_to_depth|(range|signal|reflec|nearir)_image|depthperspective"
    "|depthvis"
    "|distance_to_camera"
)
"""Images that are computed from a camera's, and are neither light nor depth along the optical axis."""
DEPTH_PICTURE = re.compile(r"/(aligned_|image_)?depth(_(image|registered|color|to|raw|rect|map)\w*)?(/|$)")
INFRARED = _any_word("ir|infra(red)?|thermal")
PREVIEW = _any_word("preview|passthrough|thumb(nail)?|small|low|lowres|resized?|downsampled|throttled?|sd")
OTHER_CLOUD = _any_word(
    "lidar|laser|scan|velodyne|ouster|os|livox|hesai|rslidar|utlidar|radar|sonar|map|octomap|costmap|voxels?"
    "|obstacles?|ground|fused|landmarks?|features?|odom"
)
STREAM_WORDS = re.compile(
    "images?|img|raw|rect|rectified|undistorted|colou?r|rgb|bgr|gr[ae]y|mono|left|right|stereo|depth|aligned"
    r"|registered|to|camera|info|points?\d?|cloud|pointcloud|disparity|q?hd|infra\d?|fisheye\d?|nn|spatial"
    rf"|detections?|[23]d|{INFRARED.pattern}|{PREVIEW.pattern}"
)
"""The words that tell a device's streams apart. The rest of a topic's name tells the device."""
IS_DEPTH_PICTURE = "as it is a picture of depth, without the measurements"
IS_INFRARED = "as it is infrared"
SAME_WAY_COSINE, SAME_DEVICE_METRES = 0.97, 0.35


@dataclass
class CameraFinder:
    """A sorter of image, depth and point cloud topics into cameras, with a reason for each left out."""

    pictures: MessageByTopic
    infos: MessageByTopic
    mounts: Callable[[str, str], RigidTransform | None] = lambda target, source: None
    """Gives one coordinate frame's pose in another, if tf fixes it."""
    prefers_previews: bool = False
    """Whether the robot's detections are in the pixels of a preview."""
    reasons: dict[str, tuple[Subject, str]] = field(default_factory=dict, init=False)
    lost_depths: set[str] = field(default_factory=set, init=False)
    """The topics that are meant to be depth, but cannot be read as that."""
    doubts: list[Choice] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self._problems = {topic: problem_with(topic, message) for topic, message in self.pictures.items()}
        deep = {_base(topic) for topic, message in self.pictures.items() if _is_depth(topic, message, True)}
        self._colours, self._depths, self._last_resorts = list[str](), list[str](), list[str]()
        for topic, message in sorted(self.pictures.items()):
            is_depth = _is_depth(topic, message)
            if reason := self._problems[topic] or self._unfitness(topic, is_depth, _base(topic) in deep):
                self.reasons[topic] = "depth" if is_depth else "camera", reason
                if reason == IS_DEPTH_PICTURE or (
                    is_depth and self._problems[topic] and _base(topic) in deep
                ):
                    self.lost_depths.add(topic)
                self._last_resorts += [] if is_depth or _base(topic) in deep else [topic]
            else:
                (self._depths if is_depth else self._colours).append(topic)

    def cameras(self, chosen: Iterable[str] = ()) -> list[CameraTopics]:
        """Return the topics of each camera, for the `chosen` image topics or else the best of each view."""
        wanted, views = list(chosen), list[str]()
        candidates = self._colours or ([] if wanted else self._best_resorts())
        for topic in [*wanted, *sorted(candidates, key=self._merit, reverse=True)]:
            twin = None if topic in wanted else next((v for v in views if self._is_twin(v, topic)), None)
            if twin:
                self.reasons.setdefault(topic, ("camera", f"as {twin} shows the same view"))
                if not wanted and _device(twin) != _device(topic) and not _are_siblings(twin, topic):
                    why = f"as it has the coordinate frame of {twin}, though it may be another camera"
                    self.doubts.append(Choice("camera", topic, why, False, "--camera", doubtful=True))
            else:
                views.append(topic)
        for topic in [] if wanted or self._colours else views:
            why = f"for want of another, though {self.reasons[topic][1].removeprefix('as ')}"
            is_doubtful = not INFRARED.search(topic.lower())
            self.doubts.append(Choice("camera", topic, why, option="--camera", doubtful=is_doubtful))
        for topic in [] if wanted else filter(self._may_be_a_camera, self._last_resorts):
            if topic not in views:
                why = f"{self.reasons[topic][1]}, though it has a CameraInfo and a view of its own"
                self.doubts.append(Choice("camera", topic, why, used=False, option="--camera", doubtful=True))
        return [self.with_depth(image, self._depth_for(image, views)) for image in wanted or sorted(views)]

    def with_depth(self, image: str, depth_topic: str | None) -> CameraTopics:
        """Return a camera of these images and this depth, with the CameraInfo of each."""
        if not depth_topic or point_clouds.is_point_cloud(self.pictures[depth_topic]):
            return CameraTopics(image, self._info_for(image), depth_topic)
        info, depth_info = self._info_for(image), self._info_for(depth_topic)
        if is_aligned(depth_topic, image) and depth_info and not _are_siblings(depth_topic, depth_info):
            depth_info = info
        return CameraTopics(image, info, depth_topic, depth_info)

    def closeness(self, image: str, topic: str, message: Any) -> tuple[bool, bool, bool, int, int]:
        """Rank how surely a topic belongs with an image topic: by coordinate frame, tf and then name."""
        own, frame = frame_of(self.pictures[image]), frame_of(message)
        shared = commonprefix([image.split("/"), topic.split("/")])  # noqa: RUF071
        words = set(_words(f"{image}/{own}")) & set(_words(f"{topic}/{frame}"))
        is_kin = _device(image) == _device(topic)
        return bool(own) and own == frame, bool(self._look_alike(own, frame)), is_kin, len(shared), len(words)

    def other_owner(self, image: str, topic: str, message: Any) -> str | None:
        """Return the images whose coordinate frame a topic shares, if it is not that of `image`."""
        if self.closeness(image, topic, message)[0]:
            return None
        owners = [other for other in self._colours if self.closeness(other, topic, message)[0]]
        return next(iter(owners), None)

    def resized_copies(self, image: str) -> dict[str, tuple[float, float]]:
        """Return the topics that show an image's view at another size, each with its width and height.

        A video's size is not known before it is decoded, so there the name must tell, and any size may be.
        """
        frame, copies = frame_of(self.pictures[image]), {}
        for topic in self._colours:
            is_preview = bool(PREVIEW.search(topic.lower()))
            is_same_eye = is_preview or frame_of(self.pictures[topic]) in (frame, "")
            if topic != image and is_same_eye and not _is_side_by_side(topic) and self._is_twin(image, topic):
                own, size = self._size_of(image), self._size_of(topic)
                if size != own if own and size else is_preview:
                    copies[topic] = size or (math.inf, math.inf)
        return copies

    def _size_of(self, topic: str) -> tuple[float, float] | None:
        message = self.pictures[topic]
        if self._problems[topic] or images.transport(message) == "video":
            return None
        return image_size(images.colour_to_jpeg(message))

    def _may_be_a_camera(self, topic: str) -> bool:
        """Return whether a topic that its name or its data rule out looks like a camera in other ways."""
        if self.reasons[topic][1] == IS_INFRARED or not any(
            _are_siblings(topic, info) for info in self.infos
        ):
            return False
        return not any(any(self._near(other, topic)[:2]) for other in (*self._colours, *self._depths))

    def _best_resorts(self) -> list[str]:
        """Return the topics to take if there is no colour camera: infrared, or else the best other."""
        infrared = [topic for topic in self._last_resorts if self.reasons[topic][1] == IS_INFRARED]
        return infrared or sorted(self._last_resorts, key=self._merit)[-1:]

    def _unfitness(self, topic: str, is_depth: bool, has_deep_twin: bool) -> str | None:
        """Return why a topic is by default neither a camera nor depth, if it is not."""
        message, name = self.pictures[topic], _base(topic).lower()
        ending = "/" + "/".join(name.split("/")[-2:])
        if point_clouds.is_point_cloud(message):
            frame = frame_of(message)
            is_other = OTHER_CLOUD.search(f"{name} {frame.lower()}") or is_map_frame(frame)
            return "as it seems to be a lidar's or a map's" if is_other and "depth" not in name else None
        if not depth.is_disparity(message) and (word := DERIVED.search(ending)):
            return f"as its name ({word[0]}) says that it is neither a camera's own picture nor depth"
        if not is_depth and (has_deep_twin or DEPTH_PICTURE.search(ending)):
            return IS_DEPTH_PICTURE
        return IS_INFRARED if not is_depth and INFRARED.search(name) else None

    def _merit(self, topic: str) -> tuple[object, ...]:
        """Rank image topics: whole colour pictures first, then calibrated, left, rectified and compact."""
        message, words = self.pictures[topic], _words(topic)
        is_grey = images.is_grey(message) or bool({"mono", "gray", "grey"} & set(words))
        is_preview = bool(PREVIEW.search(topic.lower()))
        return (
            not self._problems[topic],
            (not is_grey, is_preview == self.prefers_previews, bool(frame_of(message))),
            (not _is_side_by_side(topic), bool(self._info_for(topic))),
            (not {"right", "infra2"} & set(words), bool(RECTIFIED.search(topic))),
            (-["compressed", "raw", "zstd", "video"].index(images.transport(message)), -len(topic), topic),
        )

    def _is_twin(self, better: str, topic: str) -> bool:
        """Return whether a topic shows what a better one does, as a copy or as the other eye of a pair."""
        ours, theirs = frame_of(self.pictures[better]), frame_of(self.pictures[topic])
        if _base(better) == _base(topic) or (ours == theirs and _are_siblings(better, topic)):
            return True
        if _device(better) != _device(topic):
            # A node that republishes a camera keeps its frame, and seldom its CameraInfo.
            return ours == theirs != "" and bool(self._info_for(better)) and not self._info_for(topic)
        if ours == theirs != "" or _is_side_by_side(topic):
            return True
        if (alike := self._look_alike(ours, theirs)) is not None:
            return alike
        info = self.infos.get(self._info_for(topic) or "")
        has_baseline = info is not None and bool((info.p if hasattr(info, "p") else info.P)[3])
        return has_baseline or bool(PREVIEW.search(topic.lower()) or INFRARED.search(topic.lower()))

    def _look_alike(self, frame: str, other: str) -> bool | None:
        """Return whether two frames are close together and face the same way, or None if tf does not say."""
        if not (frame and other and (mount := self.mounts(frame, other))):
            return None
        is_parallel = min(mount.rotation.diagonal()) > SAME_WAY_COSINE
        return bool(is_parallel and mount.translation @ mount.translation < SAME_DEVICE_METRES**2)

    def _depth_for(self, image: str, views: list[str]) -> str | None:
        """Return the best of the depth topics that are no closer to another camera."""
        rivals = [view for view in views if not self._is_twin(image, view)]

        def merit(topic: str) -> tuple[object, ...]:
            message = self.pictures[topic]
            is_cloud, (shares_frame, *rest) = point_clouds.is_point_cloud(message), self._near(image, topic)
            aligned = shares_frame or is_aligned(topic, image)
            transport = "raw" if is_cloud or depth.is_disparity(message) else images.transport(message)
            kind = is_cloud or aligned or bool(self._info_for(topic)), not is_cloud, "depth" in topic.lower()
            matches = bool(RECTIFIED.search(topic)) == bool(RECTIFIED.search(image))
            return (
                kind,
                aligned,
                rest[:3],
                matches,
                transport == "compressed",
                transport == "raw",
                -len(topic),
            )

        own = [t for t in self._depths if all(self._near(image, t) >= self._near(r, t) for r in rivals)]
        best = max(own, key=merit, default=None)
        for topic in own:
            self.reasons[topic] = "depth", f"as {best} serves {image} better"
        if best and (tied := [r for r in rivals if self._near(r, best) == self._near(image, best)]):
            why = f"for {image}, though it may as well be of {tied[0]}"
            self.doubts.append(Choice("depth", best, why, option="--depth", doubtful=True))
        elif best and not re.search("depth|stereo|disparity|point|cloud|distance|range", best.lower()):
            why = "though only its encoding suggests that it is depth"
            self.doubts.append(Choice("depth", best, why, option="--depth", doubtful=True))
        return best

    def _near(self, image: str, topic: str) -> tuple[bool, bool, bool, int, int]:
        return self.closeness(image, topic, self.pictures[topic])

    def _info_for(self, topic: str) -> str | None:
        """Return a topic's CameraInfo: one beside it, of its device and frame, or nearest to it."""

        def rank(image: str, info: str) -> tuple[object, ...]:
            shares_frame, _, is_kin, *by_name = self.closeness(image, info, self.infos[info])
            return shares_frame and is_kin, _are_siblings(image, info), shares_frame, is_kin, by_name

        def is_own(info: str) -> bool:
            ours = rank(topic, info)
            rivals = [*self._colours, *self._depths]
            rivals = [other for other in self.pictures if other in rivals or _are_siblings(other, info)]
            return any(ours[:2]) or all(ours >= rank(rival, info) for rival in rivals)

        return max(filter(is_own, sorted(self.infos)), key=lambda info: rank(topic, info), default=None)


def problem_with(topic: str, message: Any) -> str | None:
    """Return why a message cannot be read, as the end of a sentence, or None if it can."""
    try:
        if point_clouds.is_point_cloud(message):
            point_clouds.read_points(message)
        elif depth.is_disparity(message):
            depth.read_depth(message)
        elif not len(message.data):
            return "as its messages are empty"
        elif _is_depth(topic, message):
            depth.read_depth(message)
        elif images.transport(message) != "video":
            images.colour_to_jpeg(message)
    except ValueError as error:
        return f"as {error}"
    return None


def _is_depth(topic: str, message: Any, surely: bool = False) -> bool:
    """Return whether a message measures depth. Only its topic's name tells 16 bits of it from 16 of light.

    The compressedDepth transport is offered for colour too, so it does not count `surely`.
    """
    if point_clouds.is_point_cloud(message) or depth.is_disparity(message):
        return not surely
    name, kind = _base(topic).lower(), images.pixel_encoding(message)
    # The last word that says either decides, as in `/depth/ir` and `/mono_depth`.
    ending = "/".join(name.split("/")[-2:]).rpartition("depth")[2]
    if INFRARED.search(ending) and "aligned" not in name:
        return False
    if kind == "mono16":
        return "depth" in name
    is_packed = "compresseddepth" in images.encoding(message) and not surely
    return is_packed or (kind in images.DEPTH_ENCODINGS and not re.search("gr[ae]y|mono", ending[-16:]))


def _base(topic: str) -> str:
    return TRANSPORT_SUFFIX.sub("", topic)


def _are_siblings(topic: str, other: str) -> bool:
    """Return whether two topics share a namespace other than the root, or one is the other's CameraInfo."""
    (ours, _, _), (theirs, _, leaf) = _base(topic).rpartition("/"), _base(other).rpartition("/")
    return ours == theirs != "" or (leaf == "camera_info" and theirs in (ours, _base(topic)))


def _is_side_by_side(topic: str) -> bool:
    return bool(re.search(r"/stereo(_raw)?/(color/\w+/)?[^/]+$", _base(topic)))


def _words(name: str) -> list[str]:
    return re.findall("[a-z0-9]+", name.lower())


def _device(topic: str) -> tuple[str, ...]:
    """Return the words of a topic's name that all the streams of its device share."""
    return tuple(word for word in _words(_base(topic)) if not STREAM_WORDS.fullmatch(word))
