"""One camera's images, subsampled, and held for a moment so that their depth and their pose can arrive."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from waylog.connectors.choices import Choice, Subject
from waylog.connectors.files.options import FrameSampler, IngestOptions
from waylog.connectors.ros2.messages.calibration import RECTIFIED, Calibration
from waylog.connectors.ros2.messages.frame_ids import frame_of
from waylog.connectors.ros2.messages.topics import CameraTopics
from waylog.schemas.frames import Detection

if TYPE_CHECKING:
    from waylog.connectors.ros2.messages.video import VideoDecoder

DEPTH_SYNC_SECONDS = 0.2
"""How far apart an image and its depth may be."""
DETECTION_SYNC_SECONDS = 0.1
"""How far apart an image and its detections may be."""
SYNC_QUEUE_SIZE = 30


class CameraNotes:
    """A reporter of the choices that arise as a camera's messages are read, each of them once."""

    def __init__(self, report: Callable[[Choice], None]) -> None:
        self._report, self._said = report, set[tuple[Subject, str, str | None]]()

    def has(self, subject: Subject, what: str, option: str | None) -> bool:
        return (subject, what, option) in self._said

    def add(self, choice: Choice | None) -> None:
        if choice and not self.has(choice.subject, choice.what, choice.option):
            self.skip(choice)
            self._report(choice)

    def skip(self, choice: Choice) -> None:
        """Take a choice to have been reported, unless it was without doubt and may yet prove doubtful."""
        if choice.doubtful or choice.subject == "depth":
            self._said.add((choice.subject, choice.what, choice.option))


@dataclass
class StampedImage:
    """An image message with its times, and the depth image and detections that have been matched to it."""

    time: float
    received: float
    message: Any
    depth: "StampedImage | None" = None
    detections: list[Detection] | None = None
    default_frame_id: str = ""

    @property
    def frame_id(self) -> str:
        """The coordinate frame in the image's header, or if that is empty, in its CameraInfo's."""
        return frame_of(self.message) or self.default_frame_id

    def offer_depth(self, depth: "StampedImage") -> None:
        """Take this depth image if it is the nearest in time so far, and within `DEPTH_SYNC_SECONDS`."""
        nearest = abs(self.depth.time - self.time) if self.depth else DEPTH_SYNC_SECONDS
        if abs(depth.time - self.time) < nearest:
            self.depth = depth


class CameraSynchroniser:
    """An approximate-time synchroniser that samples a camera's images, and matches depth and detections.

    The sampled images queue in `waiting`. If it `has_detector`, it samples only from the images for which
    detections have come, which may be few. It keeps every image that was received from `watched_since` on.
    """

    def __init__(self, topics: CameraTopics, options: IngestOptions, notes: CameraNotes) -> None:
        self.topics, self.sampler = topics, FrameSampler(options.every)
        self.name = topics.name[-200:]
        self.has_detector, self.watched_since = bool(topics.detections), math.inf
        self.depth_scale, self.notes = options.depth_scale, notes
        self.models: dict[str, str] = {}
        """The models that its frames name."""
        self._info_frame_ids: dict[str | None, str] = {}
        self._video: VideoDecoder | None = None
        self._received, self._unmatched, self._matched = 0.0, 0, 0
        self.waiting: deque[StampedImage] = deque()
        self._given = Calibration(0, 0, list(options.intrinsics)) if options.intrinsics else None
        self.calibration = self._given
        self.depth_calibration: Calibration | None = None
        self._depths: deque[StampedImage] = deque(maxlen=SYNC_QUEUE_SIZE)
        self._images: deque[StampedImage] = deque(maxlen=SYNC_QUEUE_SIZE)
        self._detections: deque[tuple[float, list[Detection]]] = deque(maxlen=SYNC_QUEUE_SIZE)
        self._last_kept = self._detected_until = self._last_detection = -math.inf

    @property
    def is_watched(self) -> bool:
        return self.watched_since < math.inf

    def wants(self, now: float, *, is_depth: bool) -> bool:
        """Return whether a message of about this time could be of use, for a caller that can skip it."""
        lacks_depth = is_depth and bool(self.waiting) and not self._has_depth_for(self.waiting[-1])
        needs_all = self.is_watched or (self._video is not None and not is_depth)
        return needs_all or lacks_depth or abs(now - self._last_kept) >= self.sampler.every

    def calibrate(self, topic: str, info: Any) -> None:
        """Take a CameraInfo as the calibration of the image, the depth, or both, going by its topic."""
        image, own, depth, depth_info, _ = self.topics
        is_rectified, self._info_frame_ids[topic] = bool(RECTIFIED.search(image)), frame_of(info)
        if topic == own and not self._given:
            self.calibration = Calibration.of(info, is_rectified=is_rectified)
        if topic == depth_info and depth and not (self._given and topic == own):
            is_rectified = (is_rectified and topic == own) or bool(RECTIFIED.search(depth))
            self.depth_calibration = Calibration.of(info, is_rectified=is_rectified)

    def take(self, topic: str, image: StampedImage) -> None:
        """Take a colour image or a video packet, which may be sampled, or depth to match to those."""
        if topic == self.topics.depth:
            image.default_frame_id = self._info_frame_ids.get(self.topics.depth_info, "")
            if not self.is_watched and image.time < self._last_kept + self.sampler.every - DEPTH_SYNC_SECONDS:
                self._depths.clear()  # Too early for the next image, and each holds a chunk of its bag.
            self._depths.append(image)
            for waiting in self.waiting:
                waiting.offer_depth(image)
            return
        from waylog.connectors.ros2.messages import images, video

        self._received = image.received
        if images.transport(image.message) != "video":
            self._take_picture(image)
            return
        self._video = self._video or video.VideoDecoder(str(video.codec_of(images.encoding(image.message))))
        is_wanted = self.is_watched or abs(image.time - self._last_kept) >= self.sampler.every - 1e-3
        for time, picture in self._video.take(image.time, image.message, is_wanted=is_wanted):
            self._take_picture(StampedImage(time, image.received, picture))

    def finish(self) -> None:
        """Take the pictures and detections that are still held, and say what was lost on the way."""
        if video := self._video:
            for time, picture in video.flush():
                self._take_picture(StampedImage(time, self._received, picture))
            doubts = {
                "whose video gives no picture: it has no keyframe, or is damaged": not video.pictures,
                f"whose video is damaged in {video.errors} packets, so pictures may be smeared": video.errors,
                "whose B-frames are stamped as they were sent, so times may be late": video.is_stamped_late,
            }
            if why := ", and ".join(doubt for doubt, holds in doubts.items() if holds):
                self.notes.add(Choice("camera", self.topics.image, why, doubtful=True))
        self._match_detections(is_last=True)
        if self.topics.detections and (self._unmatched > self._matched or not self._matched):
            why = f"most of whose stamps are those of no image of {self.name}, so their frames are left out"
            option = "--detections none"
            self.notes.add(Choice("detections", self.topics.detections, why, option=option, doubtful=True))

    def _take_picture(self, image: StampedImage) -> None:
        image.default_frame_id = self._info_frame_ids.get(self.topics.info, "")
        if image.received >= self.watched_since:
            self._keep(image)
        if self.has_detector:
            self._images.append(image)
            self._match_detections()
        else:
            self._sample(image)

    def detected(self, time: float, detections: list[Detection]) -> None:
        """Take the detections that the robot's own detector made in the image of this time."""
        self._detections.append((time, detections))
        self._match_detections()

    def has_all_for(self, image: StampedImage) -> bool:
        """Return whether the depth, calibration and detections that this image waits for have come.

        Tracking needs no calibration, and should not lag for want of one.
        """
        if self.is_watched:
            has_detections = not self.has_detector or self._detected_until >= image.time
            return self._has_depth_for(image) and has_detections
        return self._has_depth_for(image) and (not self.topics.info or self.calibration is not None)

    def _has_depth_for(self, image: StampedImage) -> bool:
        """Return whether no nearer depth can still come for this image, or the camera has none."""
        return not self.topics.depth or bool(self._depths and self._depths[-1].time >= image.time)

    def _match_detections(self, *, is_last: bool = False) -> None:
        """Give each image the set of detections that is nearest in time, and offer it for sampling.

        There may be many sets to an image, where images were dropped or a video's were skipped.
        """
        while (
            self._detections and self._images and (is_last or self._detections[0][0] <= self._images[-1].time)
        ):
            time, detections = self._detections.popleft()
            image = min(self._images, key=lambda candidate: abs(candidate.time - time))
            following = self._detections[0][0] if self._detections else 2 * time - self._last_detection
            self._last_detection, gap = time, abs(image.time - time)
            if gap <= DETECTION_SYNC_SECONDS:
                if image.detections is not None or abs(image.time - following) < gap:
                    continue
                image.detections, self._detected_until = detections, image.time
                self._sample(replace(image, received=self._images[-1].received))
                self._matched += 1
            elif not self._video:  # Its pictures are skipped until one is due.
                self._unmatched += 1

    def _sample(self, image: StampedImage) -> None:
        """Keep the image if the camera is due another one. A watched camera's images are all kept already."""
        if not self.is_watched and self.sampler.keeps(self.topics.image, image.time):
            self._keep(image)

    def _keep(self, image: StampedImage) -> None:
        """Queue the image in `waiting`, with the nearest depth image so far."""
        self._last_kept = image.time
        self.waiting.append(image)
        for depth in self._depths:
            image.offer_depth(depth)
