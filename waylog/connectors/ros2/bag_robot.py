"""One robot of a bag: the choice of its poses and coordinate frames, and the delivery of its messages."""

import re
from collections.abc import Callable, Collection, Iterator

from waylog.connectors.bags.bag import Bag, BagMessage
from waylog.connectors.choices import Choice
from waylog.connectors.files.options import IngestOptions
from waylog.connectors.ros2.bag_cameras import BagCameras
from waylog.connectors.ros2.bag_doubts import conflicts, dropouts, upside_down, used_links
from waylog.connectors.ros2.bag_robots import RobotTopics
from waylog.connectors.ros2.bag_tf import SAMPLE_SECONDS, TfSample, is_static_topic, window
from waylog.connectors.ros2.messages import topics
from waylog.connectors.ros2.messages.clock import JUMP_SECONDS, stamp_of
from waylog.connectors.ros2.messages.clock_offsets import StreamKind
from waylog.connectors.ros2.messages.frame_ids import (
    child_frame_of,
    frame_of,
    is_map_frame,
    normalise_frame_id,
)
from waylog.connectors.ros2.messages.localiser import Localiser
from waylog.connectors.ros2.messages.odometry_reset import OdometryJoiner
from waylog.connectors.ros2.messages.optical_frames import OpticalFrames, posed_camera_frame
from waylog.connectors.ros2.messages.poses import (
    FrameIds,
    base_prefix,
    find_base_frame,
    find_world_frame,
    has_persistent_origin,
    is_moved,
    moving_link,
)
from waylog.connectors.ros2.messages.rig import DEFAULT_BASE_FRAME, WAIT_SECONDS, SensorRig
from waylog.connectors.ros2.messages.transforms import (
    TransformLink,
    link_name,
    pose_link,
    pose_values,
)
from waylog.errors import InvalidInputError, NotFoundError
from waylog.perception.transform import RigidTransform

REHEARSAL_SECONDS = 1.5
"""How much of the poses and images is read ahead, to compare their clocks."""


class BagRobot:
    """A robot's cameras, poses and coordinate frames in a bag. After `prepare`, its `rig` can be fed.

    `among` are the topics that may be its cameras', and `foreign` the coordinate frames of other robots.
    """

    def __init__(
        self,
        bag: Bag,
        sample: TfSample,
        own: RobotTopics,
        options: IngestOptions,
        *,
        among: Collection[str],
        foreign: Collection[str],
        report: Callable[[Choice], None],
    ) -> None:
        self._bag, self._sample, self._own, self._options = bag, sample, own, options
        self._foreign, self._report, self.name = foreign, report, options.robot or "robot"
        self.cameras = BagCameras(bag, options, among, sample.tree([*filter(is_static_topic, own.tf)]))
        self._odometry_first = bool(options.odometry) or own.prefers_odometry
        self.tree = sample.tree(own.tf, odometry_first=self._odometry_first)
        """Its tf tree, as it is at the start."""
        names = [*own.poses, *filter(None, [options.odometry])]
        self._first_poses = [first for topic in names if (first := bag.first(topic))]
        self._poses = {first.topic: first.content for first in self._first_poses}
        self.odometry = options.odometry or self._choose_poses()
        self._posed_frame: str | None = None
        self.frames = self._choose_frame_ids()
        self.topics = {*own.tf, *self.cameras.topics, *filter(None, [self.odometry])}
        self.lag: float | None = None
        """The seconds from its time line to the recorder's clock."""
        self._first_stamp: tuple[float, float] | None = None

    @property
    def start(self) -> list[float] | None:
        """The robot's first position."""
        world, base = self.frames
        pose = self.tree.lookup(world, base, 0.0) if world and base else None
        return pose.translation.tolist() if pose else None

    def prepare(self) -> None:
        """Make the rig, and give it what it needs from later in the bag."""
        options, (world, base) = self._options, self.frames
        self.rig = rig = SensorRig(self.cameras.cameras, self.frames, options, self._report)
        rig.transforms.odometry_first, rig.foreign_frames = self._odometry_first, set(self._foreign)
        if self._own.prefers_odometry and world and base:
            shared = self._sample.tree(self._own.tf).paths(base).get(world, [])
            rig.foreign_frames |= {link.child for link, _ in shared if not link.is_static}
        rig.ignored_links, rig.posed_frame = self._sample.second_parents(self._own.tf), self._posed_frame
        self._describe()
        # What was latched may have been recorded after the first image, or in another file.
        for topic, received, content, _ in reversed(self._sample.static_messages):
            if topic in self._own.tf:
                rig.take_tf(content, received, is_static=True)
        self.cameras.prime(rig)
        paths = self.tree.paths(world) if world else {}
        path = next((paths[frame] for frame in [base, *self.cameras.frame_ids] if frame in paths), [])
        self._localiser = Localiser(rig) if self._is_sparse() else None
        if link := None if self._localiser else moving_link(path):
            rig.clock.offsets.anchor = link_name(link.parent, link.child) if link.is_tf else self.odometry
            if link.is_tf and self._sample.has_rival_writers(self._own.tf, link.child):
                why = "which is given two poses at once, as by two robots or two publishers"
                self._report(Choice("poses", link.child, why, option="--tf or --odometry", doubtful=True))
            if options.after_reset != "stop" and world in (link.parent, link.child):
                is_fixed = has_persistent_origin(world or "", options.map_frame)
                rig.joiner = None if is_fixed else OdometryJoiner(inverted=link.child == world)
            elif world not in (link.parent, link.child) and "odom" in link.parent + link.child:
                rig.joiner = OdometryJoiner(inverted="odom" not in link.parent, only_watches=True)
            for step, _ in path:
                if step is link:
                    break
                self._take_first_correction(step)
        self._set_clock(link)
        optical = OpticalFrames(self.tree, options.camera_axes, self._report)
        for frame in self.cameras.frame_ids:
            optical.of(frame, self.frames, 0.0)

    def take(self, message: BagMessage, dropped: set[str]) -> None:
        """Give the rig a message of one of the `topics`. A topic that it can do without is `dropped`."""
        topic, received, content, _ = message
        if topic in self.cameras.topics:
            self.cameras.take(self.rig, message)
            if self._localiser and self.odometry and any(camera.waiting for camera in self.rig.cameras):
                self._localiser.hold(self.odometry, received)
        elif topic == self.odometry and self._localiser:
            self._localiser.take(topic, content, received)
        elif topic == self.odometry:
            self.rig.take_pose(topic, content, received)
            if self._tf_suffices():
                dropped.add(topic)
        else:
            self.rig.take_tf(content, received, is_static=is_static_topic(topic))

    def finish(self) -> None:
        """Report what only the whole bag has shown."""
        world, base = self.frames
        for doubt in dropouts(
            used_links(self.rig.transforms, self.frames, self.cameras.frame_ids), self.odometry
        ):
            self._report(doubt)
        joiner = self.rig.joiner
        for last in joiner.resets if joiner and joiner.only_watches else ():
            why = (
                f"where the odometry starts again from zero. Poses in {world} are wrong until corrected. "
                "Name the odometry's frame with --map-frame to join the two parts without the map"
            )
            self._report(Choice("poses", f"a jump after {last.time:.3f}", why, doubtful=True))
        for last in joiner.resets if joiner and not joiner.only_watches else ():
            why = (
                "where the odometry starts again from zero. The robot is taken to have stood still "
                f"meanwhile, at {last.x:.2f},{last.y:.2f},{last.yaw:.3f}"
            )
            what = f"joined at {last.time:.3f}"
            self._report(Choice("poses", what, why, option="--after-reset stop", doubtful=True))
        if world and base and not (is_map_frame(world) or self._options.map_frame):
            better = find_world_frame(self.rig.transforms, base)
            if better and is_map_frame(better):
                why = "as tf has it for only a part of the bag"
                self._report(Choice("poses", better, why, False, f"--map-frame {better}", doubtful=True))

    def _is_sparse(self) -> bool:
        """Return whether the poses are AMCL's, which are silent while the robot stands."""
        topic = self.odometry or ""
        return "amcl" in topic and self._bag.channels[topic][0].endswith("PoseWithCovarianceStamped")

    def _tf_suffices(self) -> bool:
        """Return whether tf has come to give every link that the odometry does, as it does on most robots."""
        (world, base), tree = self.frames, self.rig.transforms
        paths = tree.paths(world) if world and tree.has_odometry else {}
        return base in paths and all(link.is_tf for path in paths.values() for link, _ in path[-1:])

    def _choose_poses(self) -> str | None:
        """Return the best topic of odometry. Stamped poses are used only if nothing else places the robot."""
        channels = self._bag.channels
        odometry = {topic: first for topic, first in self._poses.items() if child_frame_of(first)}
        odometry = odometry or {
            t: first for t, first in self._poses.items() if channels[t][0] == topics.ODOMETRY
        }
        base = self._named_base() or self._own.base or find_base_frame(self.tree)
        moving = [base] if base else self.cameras.frame_ids
        if odometry or self._options.pose or any(is_moved(self.tree, frame) for frame in moving):
            return topics.find_odometry(odometry)

        def rank(topic: str) -> tuple[bool, bool, int]:
            return "vision_pose" not in topic, is_map_frame(frame_of(self._poses[topic])), channels[topic][1]

        return max(sorted(self._poses), key=rank, default=None)

    def _named_base(self) -> str:
        return normalise_frame_id(self._options.base_frame or "")

    def _camera_root(self) -> str | None:
        """Return the top of the tree that carries the first camera, which is what a bare pose must place."""
        above = self.tree.frames_above(self.cameras.frame_ids[0]) if self.cameras.frame_ids else []
        return above[-1] if above and not is_map_frame(above[-1]) else None

    def _posed_camera(self, base: str, pose: RigidTransform) -> str | None:
        """Return the coordinate frame of a camera on the `base`, if the poses seem to be of that."""
        topic, mounted = self.odometry or "", self.tree.paths(base)
        frames = [frame for frame in self.cameras.frame_ids if frame in mounted and frame != base]
        words = set(re.findall(r"[a-z0-9]+", topic.lower()))
        frames.sort(key=lambda frame: -len(words & set(re.findall(r"[a-z0-9]+", frame.lower()))))
        found = posed_camera_frame(self.tree, frames[0], topic, pose) if frames else None
        if not found or found == base:
            return None
        why = f"which does not say whose pose it gives, is taken to give that of {found}, and not of {base}"
        self._report(Choice("poses", topic, why, option=f"--base-frame {base}", doubtful=True))
        return found

    def _choose_frame_ids(self) -> FrameIds:
        """Return the world and base coordinate frames: those that the options name, or else the likeliest."""
        tree, base = self.tree, self._named_base()
        world = normalise_frame_id(self._options.map_frame or "")
        usual = self._own.base if self._own.base in tree.frames else find_base_frame(tree)
        if self.odometry:
            child = child_frame_of(self._poses[self.odometry])
            child = child or base or usual or self._camera_root() or DEFAULT_BASE_FRAME
            for message in self._bag.messages([self.odometry]):
                if message.content is not None and (values := pose_values(message.content)):
                    if not (base or child_frame_of(message.content)):
                        self._posed_frame = self._posed_camera(child, RigidTransform.of(values))
                    link = pose_link(message.content, self._posed_frame or child)
                    tree.add(*link, 0.0, values, is_static=False, is_tf=False)
                    break
            usual = child
        for name in filter(None, (base, world)):
            if name not in tree.frames:
                known = ", ".join(tree.frames) or "none"
                raise NotFoundError(f"The bag has no frame {name!r}. Its frames are: {known}.")
        usual = base or usual
        moving = [usual] if usual else self.cameras.frame_ids
        if world and not any(frame in tree.paths(world) for frame in moving):
            raise InvalidInputError(
                f"tf does not link {world!r} to the robot. Name its frame with --base-frame."
            )
        worlds = (find_world_frame(tree, frame) for frame in moving)
        return FrameIds(world or next(filter(None, worlds), None), usual)

    def _describe(self) -> None:
        """Report where the poses come from, which other topics have some, and what the cameras use."""
        (world, base), named = self.frames, self._options.odometry
        if world and base:
            links = [link for link, _ in self.tree.paths(world)[base]]
            used = dict.fromkeys("tf" if link.is_tf else str(self.odometry) for link in links)
            is_bare = self.odometry in used and not child_frame_of(self._poses[self.odometry or ""])
            is_guess = is_bare and not named and len(self._poses) > 1
            why = f"from {' and '.join(used)}{', of several topics with poses' if is_guess else ''}"
            option = "--odometry" if is_guess else "--odometry, --base-frame or --map-frame"
            self._report(Choice("poses", f"{base} in {world}", why, option=option, doubtful=is_guess))
            for topic in (topic for topic in self._poses if topic not in used):
                why = f"as the poses come from {' and '.join(used)}"
                self._report(Choice("poses", topic, why, used=False, option="--odometry"))
        elif world:
            self._report(Choice("poses", f"the cameras in {world}", "from tf", option="--base-frame"))
        cameras = self.cameras.frame_ids
        for choice in (
            *conflicts(self._sample, self._own.tf, used_links(self.tree, self.frames, cameras)),
            *upside_down(self.tree, self.frames, cameras),
            *self.cameras.choices,
        ):
            self._report(choice)

    def _take_first_correction(self, link: TransformLink) -> None:
        """Let a localiser's first correction hold from the start of the bag, however late it comes."""
        if link.is_static or not link.is_tf or base_prefix(link.child) is not None:
            return
        first = self._sample.earliest(self._own.tf, link.parent, link.child)
        starts = [message.received for message in self._first_poses]
        late = first.first - min([self._sample.start, *starts])
        if late > (WAIT_SECONDS / 2 if link.is_correction else SAMPLE_SECONDS):
            self.rig.transforms.hold_from_start(link.parent, link.child, first.values)
        if late > SAMPLE_SECONDS:
            why = f"which begins {late:.1f} s into the bag, so its first value places what came before"
            self._report(Choice("poses", link_name(link.parent, link.child), why, option="--map-frame"))

    def _stamps(self, message: BagMessage) -> Iterator[tuple[str, StreamKind, float]]:
        """Yield each stream that a message of the poses or of an image has a stamp for, with that stamp."""
        if message.topic not in self._own.tf:
            yield (
                message.topic,
                "link" if message.topic == self.odometry else "image",
                stamp_of(message.content),
            )
            return
        for stamped in message.content.transforms:
            stream = link_name(frame_of(stamped), child_frame_of(stamped))
            if stream == self.rig.clock.offsets.anchor:
                yield stream, "link", stamp_of(stamped)

    def _first_stamped(self, names: Collection[str], start: float) -> tuple[float, float, bool] | None:
        """Return the first stamp of the poses that is not zero, its receipt, and whether a zero came first.

        The bag is read up to it only if its end has one.
        """
        bag, has_zero, has_checked = self._bag, False, False
        for message in window(bag, names, start - 1e-3, bag.end):
            for *_, stamp in self._stamps(message):
                if stamp:
                    return stamp, message.received, has_zero
                has_zero = True
            if not has_checked and message.received > start + SAMPLE_SECONDS:
                tail, has_checked = window(bag, names, bag.end - SAMPLE_SECONDS, bag.end), True
                if not any(stamp for last in tail for *_, stamp in self._stamps(last)):
                    break
        return None

    def _set_clock(self, link: TransformLink | None) -> None:
        """Compare the cameras' clocks with the poses', and tell the clock where the time line starts."""
        clock, firsts = self.rig.clock, self.cameras.first_stamped
        moving = [topic for topic in self._own.tf if not is_static_topic(topic)]
        names = [] if not link else moving if link.is_tf else [self.odometry or ""]
        starts = [first.received for topic in names if (first := self._bag.first(topic))]
        found = self._first_stamped(names, min(starts)) if starts else None
        images = {topic for camera in self.cameras.cameras for topic in (camera.image, camera.depth) if topic}
        if found and firsts:
            start = max(found[1], min(first.received for first in firsts) - 0.2) - 1e-3
            for message in window(self._bag, [*names, *images], start, REHEARSAL_SECONDS):
                for stream, kind, stamp in self._stamps(message):
                    if stamp:
                        clock.offsets.place(stream, kind, stamp, message.received)
            clock.offsets.conclude()
        stamped = [(stamp_of(first.content), first.received, False) for first in firsts]
        if first_stamp := found or min(
            (item for item in stamped if item[0]), key=lambda i: i[1], default=None
        ):
            stamp, received, has_zero = first_stamp
            zeros = [at for other, at, _ in stamped if not other] + starts * has_zero
            if zeros and stamp + clock.offsets.common - (received - min(zeros)) < -JUMP_SECONDS:
                clock.offsets.common = received - stamp  # There is no room for the unstamped before it.
            self.lag = received - stamp - clock.offsets.common
            self._first_stamp = stamp, received

    def start_clock(self) -> None:
        """Set the clock for the unstamped messages that come before the first stamp."""
        if self._first_stamp:
            self.rig.clock.expect(*self._first_stamp)
