"""A first pass over a bag, to choose which of its robots, topics and coordinate frames to use."""

import math
from dataclasses import replace as with_fields

from msgspec.structs import replace

from waylog.connectors.bags.bag import Bag
from waylog.connectors.choices import Choice, log_choices
from waylog.connectors.files.options import IngestOptions
from waylog.connectors.ros2.bag_robot import BagRobot
from waylog.connectors.ros2.bag_robots import MIN_SEPARATION, BagRobots, RobotTopics, why_not_a_pose
from waylog.connectors.ros2.bag_tf import TfSample
from waylog.connectors.ros2.bag_topics import find_topic
from waylog.connectors.ros2.messages import topics
from waylog.connectors.ros2.messages.clock_offsets import MAX_LATENCY
from waylog.connectors.ros2.messages.frame_ids import frame_of, is_map_frame, normalise_frame_id
from waylog.connectors.ros2.messages.poses import has_persistent_origin
from waylog.errors import InvalidInputError

ALONE = "--robot {name} with --origin X,Y,YAW"
MAX_PAUSE_SECONDS = 600.0


class BagSurvey:
    """The robots to read from a bag, each ready for its messages, and the choices that led to them."""

    def __init__(self, bag: Bag, options: IngestOptions) -> None:
        self.bag, self.options = bag, options
        self.choices: list[Choice] = []
        """They grow as the bag is read."""
        self._is_logging = False
        self._odometry = options.odometry and find_topic(bag, options.odometry, *topics.POSES)
        self._named_tf = [find_topic(bag, name, *topics.TF) for name in options.tf]
        poses = self._pose_samples()
        named = {normalise_frame_id(name) for name in (options.base_frame, options.map_frame) if name}
        self._tf = TfSample(bag, named - {frame_of(message) for message in poses.values()}, options.map_frame)
        for path, seconds in bag.pauses(MAX_PAUSE_SECONDS):
            why = (
                f"which was recorded {seconds / 3600:.1f} h apart from the file before it, is taken to go on "
                "with the same run. If it is another run, ingest each by itself"
            )
            self.report(Choice("file", path.name, why, doubtful=True))
        self._found = BagRobots(bag, self._tf, poses)
        if not self._named_tf:
            self.choices += self._found.choices
        chosen = self._choose_robots()
        among = self._share_topics(chosen)
        self.robots = [self._survey(robot, among, is_alone=len(chosen) == 1) for robot in chosen]
        if len(self.robots) > 1:
            self._share_world()
        for robot in self.robots:
            robot.prepare()
        self._share_clock()
        for robot in self.robots:
            robot.start_clock()

    def log_choices(self) -> None:
        """Log the choices so far, and from here on each as it is made."""
        log_choices(self.choices)
        self._is_logging = True

    def report(self, choice: Choice) -> None:
        """Add a choice, unless it has been made before."""
        if choice not in self.choices:
            self.choices.append(choice)
            if self._is_logging:
                log_choices([choice])

    def _pose_samples(self) -> topics.MessageByTopic:
        """Return the first message of each topic that may say where a robot is."""
        samples = {}
        for topic in self.bag.topics(*topics.POSES):
            if first := self.bag.first(topic):
                kind, count = self.bag.channels[topic]
                is_sure = kind == topics.ODOMETRY or topic == self._odometry
                if why := None if is_sure else why_not_a_pose(topic, first.content, count):
                    self.report(Choice("poses", topic, why, used=False, option="--odometry"))
                else:
                    samples[topic] = first.content
        return samples

    def _choose_robots(self) -> list[RobotTopics]:
        """Return the robots that the options leave: all, unless they name something that is one robot's."""
        chosen, options = self._found.robots, self.options
        base = normalise_frame_id(options.base_frame or "")
        for option, named in (
            ("--robot", [robot for robot in chosen if (robot.name or "robot") == options.robot]),
            ("--tf", [robot for robot in chosen if set(robot.own_tf or robot.tf) & set(self._named_tf)]),
            ("--odometry", [robot for robot in chosen if self._odometry in robot.poses]),
            ("--base-frame", [robot for robot in chosen if base in robot.frames]),
        ):
            if kept := [robot for robot in chosen if robot in named]:
                for robot in (robot for robot in chosen if robot not in kept):
                    why = f"as {option} chooses another"
                    self.report(Choice("robot", robot.name or "robot", why, used=False, option=option))
                chosen = kept
        is_foreign_base = base and not any(base in robot.frames for robot in chosen)
        if len(chosen) > 1 and (self._odometry or is_foreign_base):
            self._found.robots = chosen = [RobotTopics("", self._tf.topics)]
        if len(chosen) > 1 and options.robot:
            if unnamed := [robot for robot in chosen if not robot.name]:
                why = f"as {options.robot} is taken to be the robot that has no namespace"
                for robot in (robot for robot in chosen if robot.name):
                    self.report(Choice("robot", robot.name, why, False, "--robot", doubtful=True))
                return unnamed
            names = ", ".join(robot.name for robot in chosen)
            raise InvalidInputError(
                f"The bag has several robots, so --robot must choose one of them: {names}."
            )
        return chosen

    def _share_topics(self, chosen: list[RobotTopics]) -> dict[str, RobotTopics | None]:
        """Return the robot that each topic of a camera belongs to, if the bag has several."""
        owners: dict[str, RobotTopics | None] = {}
        for topic in self.bag.topics(*topics.CAMERA_TYPES) if len(self._found.robots) > 1 else ():
            first = self.bag.first(topic)
            owner = self._found.owner(topic, frame_of(first.content) if first else "")
            owners[topic] = owner or (chosen[0] if len(chosen) == 1 else None)
            if not owners[topic] and self.bag.channels[topic][0] in topics.PICTURES:
                why = "as neither its name nor its coordinate frame says which robot carries it"
                self.report(Choice("camera", topic, why, used=False, option="--robot", doubtful=True))
        return owners

    def _survey(
        self, robot: RobotTopics, owners: dict[str, RobotTopics | None], *, is_alone: bool
    ) -> BagRobot:
        """Return the robot with its cameras, its poses and its coordinate frames chosen."""
        name = None if is_alone else (robot.name or "robot")[-200:]
        options = with_fields(self.options, robot=name or self.options.robot, odometry=self._odometry)
        among = [topic for topic in self.bag.channels if owners.get(topic, robot) is robot]
        others = {frame for other in self._found.robots for frame in other.frames} - robot.frames
        if self._named_tf:
            own = [topic for topic in self._named_tf if is_alone or topic in robot.tf]
            robot = with_fields(robot, tf=list(dict.fromkeys(own)))

        def report(choice: Choice) -> None:
            self.report(replace(choice, robot=name))

        return BagRobot(self.bag, self._tf, robot, options, among=among, foreign=others, report=report)

    def _share_world(self) -> None:
        """Put the robots in one world frame, and leave out those that are known to be in another."""
        placed = [robot for robot in self.robots if robot.frames.world]
        reached = [set(robot.tree.paths(robot.frames.world or "")) for robot in placed]
        if len({robot.frames.world for robot in placed}) > 1:
            for frame in sorted(filter(is_map_frame, set.intersection(*reached)), key=len)[:1]:
                for robot in placed:
                    robot.frames = robot.frames._replace(world=frame)
        kept: list[BagRobot] = []
        for robot in sorted(
            self.robots, key=lambda robot: (not robot.frames.world, not self._is_mapped(robot))
        ):
            why, is_used = self._doubt(robot, kept) if kept else (None, True)
            option = ALONE.format(name=robot.name) if why else "--robot"
            self.report(Choice("robot", robot.name, why or "", is_used, option, doubtful=bool(why)))
            kept += [robot] * is_used
        self.robots = kept

    def _is_mapped(self, robot: BagRobot) -> bool:
        return has_persistent_origin(robot.frames.world or "odom", self.options.map_frame)

    def _doubt(self, robot: BagRobot, kept: list[BagRobot]) -> tuple[str | None, bool]:
        """Return why the robot's poses may not line up with the others', and whether to use them."""
        world, first = robot.frames.world, kept[0]
        if not world:
            return "as it has no poses", False
        if world == first.frames.world and self._is_mapped(robot):
            return None, True
        if self._is_mapped(first) and not self._is_mapped(robot):
            return f"as it has only odometry, and {first.name} is in {first.frames.world}", False
        for other in kept:
            if robot.start and other.start and math.dist(robot.start, other.start) < MIN_SEPARATION:
                return f"as it starts where {other.name} does, so its {world} has an origin of its own", False
        return f"whose {world} is taken to have the origin of {first.name}'s {first.frames.world}", True

    def _share_clock(self) -> None:
        """Put every robot on the recorder's clock, if one of them is on it."""
        lags = [(robot, robot.lag) for robot in self.robots if robot.lag is not None]
        if self.options.clock != "stamps" and any(abs(lag) <= MAX_LATENCY for _, lag in lags):
            for robot, lag in lags:
                if abs(lag) > MAX_LATENCY:
                    robot.rig.clock.offsets.common += lag
                    why = f"whose stamps are moved by {lag:.2f} s to the clock of the other robots"
                    self.report(Choice("clock", robot.name, why, option="--clock stamps", doubtful=True))
