"""A sample of a bag's tf, from which to tell its robots and their coordinate frames."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from waylog.connectors.bags.bag import Bag, BagMessage
from waylog.connectors.ros2.messages import topics
from waylog.connectors.ros2.messages.frame_ids import child_frame_of, frame_of, is_map_frame
from waylog.connectors.ros2.messages.transforms import TransformBuffer, TransformValues, transform_values

SAMPLE_SECONDS = 3.0
"""How much of tf is read at each end of the bag. A localiser that started late is still there at the end."""
PROBE_SECONDS = 0.5
SMALL_BAG_MESSAGES = 2000
MIN_LEAP, MIN_FLIPS = 0.3, 6


def is_static_topic(topic: str) -> bool:
    return topic.endswith("_static")


def window(bag: Bag, names: Collection[str], start: float, seconds: float) -> Iterator[BagMessage]:
    """Yield the messages of these topics that can be decoded, from about `start` and for so many seconds."""
    messages = takewhile(
        lambda message: message.received <= start + seconds, bag.messages(names, since=start)
    )
    return (message for message in messages if message.content is not None)


@dataclass
class SampledLink:
    """The earliest sample of a tf link, and how often the link was seen."""

    values: TransformValues
    first: float
    """When that sample was received."""
    last: float
    period: float = SAMPLE_SECONDS
    """The time between its last two samples, up to `SAMPLE_SECONDS`."""
    flips: int = 0
    """How often it has leapt back to where it was two samples before."""
    _recent: list[tuple[float, float]] = field(default_factory=list)

    def follow(self, x: float, y: float, received: float) -> None:
        """Take a later sample."""
        if received > self.last:
            self.period, self.last = min(received - self.last, SAMPLE_SECONDS), received
        if len(self._recent) == 2:
            back, leap = (math.dist((x, y), point) for point in self._recent)
            self.flips += leap > max(MIN_LEAP, 2 * back)
        self._recent = [*self._recent[-1:], (x, y)]


class TfSample:
    """The links on each tf topic of a bag: all static ones, and those at both ends of the others.

    If those show no map, it also looks in between. If they lack one of the `wanted` frames, it reads all.
    """

    def __init__(self, bag: Bag, wanted: Collection[str]) -> None:
        self._bag, self.topics = bag, bag.topics(*topics.TF)
        self._links: dict[tuple[str, str, str], SampledLink] = {}
        static = bag.messages([topic for topic in self.topics if is_static_topic(topic)])
        self.static_messages: list[BagMessage] = []
        """Those that bring a new link. Some bridges send the same ones all through a bag."""
        for message in (message for message in static if message.content is not None):
            known = len(self._links)
            self._add([message])
            self.static_messages += [message] * (len(self._links) > known)
        moving = [topic for topic in self.topics if not is_static_topic(topic)]
        starts = sorted(first.received for topic in moving if (first := bag.first(topic)))
        self.start = starts[0] if starts else bag.end
        read_until = -1.0
        for start in [*starts, bag.end - SAMPLE_SECONDS] if starts else []:
            if start + SAMPLE_SECONDS > read_until + PROBE_SECONDS:
                self._add(window(bag, moving, start - 1e-3, SAMPLE_SECONDS + 2e-3))
                read_until = start + SAMPLE_SECONDS
        frames = {frame for _, *link in self._links for frame in link}
        has_map = any(map(is_map_frame, frames))
        is_small = sum(count for _, count in bag.channels.values()) <= SMALL_BAG_MESSAGES
        if not frames.issuperset(wanted) or (is_small and not has_map):
            self._add(window(bag, moving, 0.0, bag.end + 1))
        elif not has_map:
            for part in (0.25, 0.5, 0.75):
                self._add(window(bag, moving, self.start + part * (bag.end - self.start), PROBE_SECONDS))

    def tree(self, names: Collection[str], *, odometry_first: bool = False) -> TransformBuffer:
        """Return the tree that these topics make, with each link's earliest sample at time 0."""
        tree = TransformBuffer(odometry_first=odometry_first)
        for (topic, parent, child), link in self._links.items():
            if topic in names:
                tree.add(parent, child, 0.0, link.values, is_static=is_static_topic(topic), is_tf=True)
        return tree

    def moved_frames(self, names: Collection[str]) -> set[str]:
        """Return the coordinate frames that these topics move."""
        return {child for topic, _, child in self._links if topic in names and not is_static_topic(topic)}

    def has_rival_writers(self, names: Collection[str], child: str) -> bool:
        """Return whether a coordinate frame flips between two places, or is moved by several namespaces."""
        links = {key: link for key, link in self._links.items() if key[0] in names and key[2] == child}
        moving = [link.values[:2] for key, link in links.items() if not is_static_topic(key[0])]
        is_apart = any(math.dist(place, moving[0]) > MIN_LEAP for place in moving)
        is_shared = is_apart and len({topic.rpartition("/")[0] for topic, _, _ in links}) > 1
        return is_shared or any(link.flips >= MIN_FLIPS for link in links.values())

    def earliest(self, names: Collection[str], parent: str, child: str) -> SampledLink:
        """Return the first sample of a link of the `tree`, which may lie anywhere before the one sampled.

        It is found by bisection, as reading up to it could cost as much as reading the bag.
        """
        key = next(key for key in self._links if key[0] in names and key[1:] == (parent, child))
        link, absent_until = self._links[key], self.start + SAMPLE_SECONDS
        seconds = max(2 * link.period, PROBE_SECONDS / 2)

        def is_found(start: float, seconds: float) -> bool:
            known = link.first
            for message in window(self._bag, key[:1], start, seconds):
                self._add([message])
                if link.first < known:
                    return True
            return False

        while link.first - absent_until > 3 * seconds:
            if not is_found(middle := (absent_until + link.first) / 2, seconds):
                absent_until = middle + seconds
        if link.first > absent_until:
            is_found(absent_until, link.first - absent_until)
        return link

    def _add(self, messages: Iterable[BagMessage]) -> None:
        for topic, received, content, _ in messages:
            for stamped in content.transforms:
                key = topic, frame_of(stamped), child_frame_of(stamped)
                link = self._links.get(key)
                if link and received >= link.first:
                    link.follow(stamped.transform.translation.x, stamped.transform.translation.y, received)
                elif values := transform_values(stamped.transform.translation, stamped.transform.rotation):
                    link = self._links.setdefault(key, SampledLink(values, received, received))
                    link.values, link.first = values, received
