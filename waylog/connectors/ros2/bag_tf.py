"""A sample of a bag's tf, from which to tell its robots and their coordinate frames."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from waylog.connectors.bags.bag import Bag, BagMessage
from waylog.connectors.ros2.messages import topics
from waylog.connectors.ros2.messages.frame_ids import (
    child_frame_of,
    frame_of,
    is_map_frame,
    normalise_frame_id,
)
from waylog.connectors.ros2.messages.transforms import (
    TransformBuffer,
    TransformValues,
    are_apart,
    transform_values,
)

SAMPLE_SECONDS = 3.0
"""How much of tf is read at each end of the bag. A localiser that started late is still there at the end."""
PROBE_SECONDS = 0.5
MIN_REMOUNT = 0.03
"""In metres, and in radians. A calibration differs from a nominal mount by less."""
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
    is_remounted: bool = False
    """Whether it is static, and yet was given another value."""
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

    def __init__(self, bag: Bag, wanted: Collection[str], map_frame: str | None = None) -> None:
        self._map_frame = normalise_frame_id(map_frame or "")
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
        ignored = self.second_parents(names)
        for (topic, parent, child), link in self._links.items():
            if topic in names and (parent, child) not in ignored:
                tree.add(parent, child, 0.0, link.values, is_static=is_static_topic(topic), is_tf=True)
        return tree

    def second_parents(self, names: Collection[str]) -> set[tuple[str, str]]:
        """Return the parent and the child of each moving link whose child has a better parent meanwhile.

        The best is the map frame that was asked for, then one that hangs from a map, and then a map.
        """
        parents: dict[str, dict[str, SampledLink]] = {}
        for (topic, parent, child), link in self._links.items():
            if topic in names and not is_static_topic(topic):
                parents.setdefault(child, {})[parent] = link
        mapped = {child for topic, parent, child in self._links if topic in names and is_map_frame(parent)}
        found = set()
        for child, links in parents.items():
            best = max(links, key=lambda name: (name == self._map_frame, name in mapped, is_map_frame(name)))
            for parent, link in links.items():
                is_meanwhile = link.first <= links[best].last and links[best].first <= link.last
                if parent != best and (is_meanwhile or best == self._map_frame):
                    found.add((parent, child))
        return found

    def is_remounted(self, names: Collection[str], child: str) -> bool:
        """Return whether the static topics give a coordinate frame several parents, or several places."""
        links = [
            (parent, link)
            for (topic, parent, other), link in self._links.items()
            if other == child and topic in names and is_static_topic(topic)
        ]
        return any(
            link.is_remounted
            or parent != links[0][0]
            or are_apart(link.values, links[0][1].values, MIN_REMOUNT)
            for parent, link in links
        )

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
                    if is_static_topic(topic) and not link.is_remounted:
                        values = transform_values(stamped.transform.translation, stamped.transform.rotation)
                        link.is_remounted = bool(values and are_apart(link.values, values, MIN_REMOUNT))
                elif values := transform_values(stamped.transform.translation, stamped.transform.rotation):
                    link = self._links.setdefault(key, SampledLink(values, received, received))
                    link.values, link.first = values, received
