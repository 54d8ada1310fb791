"""A bag as one stream of decoded messages, however many files it is split into."""

import errno
import logging
import sqlite3
import tempfile
from collections.abc import Collection, Container, Iterator
from contextlib import ExitStack, closing, suppress
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from waylog.connectors.bags.storage import BagStorage, merge_channels
from waylog.connectors.files.errors import file_error
from waylog.connectors.files.image_listing import natural_sort_key
from waylog.connectors.ros2.messages.topics import CAMERA_INFO, TF
from waylog.errors import RefusedError, UnavailableError, needs_extra

with needs_extra("vision", "Reading a bag"):
    from rosbags.serde import SerdeError
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    from waylog.connectors.bags import message_types, rosbag1, rosbag2

STAMP_END = 12
"""The byte at which the header's stamp ends in a serialised message, in ROS 1 and in ROS 2."""

logger = logging.getLogger(__name__)


class BagMessage(NamedTuple):
    """A decoded message of a bag, with its topic and the time in seconds at which it was recorded."""

    topic: str
    received: float
    content: Any
    """None if it cannot be decoded."""
    problem: str | None = None


class Bag:
    """A reader of a ROS 1 or ROS 2 bag of one or more files. A file that cannot be read is left out."""

    def __init__(self, paths: list[Path], stack: ExitStack, *, may_copy: bool = True) -> None:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="waylog-")))
        self._files: dict[Path, BagStorage] = {}
        self._warn_once = cache(logger.warning)
        problems: list[tuple[Exception, str]] = []
        for number, path in enumerate(sorted(paths, key=natural_sort_key)):
            try:
                self._files[path] = stack.enter_context(closing(_open(path, scratch / str(number), may_copy)))
            except RefusedError:
                raise
            except Exception as error:  # The parsers of a damaged file raise whatever they meet.
                if _is_out_of_space(error):  # The file may be whole, so it must not be left out.
                    raise UnavailableError(
                        f"Cannot make a temporary copy of {path}: {getattr(error, 'strerror', error)}. "
                        "Set TMPDIR to a folder with room for twice the unpacked bag."
                    ) from error
                reason = getattr(error, "strerror", None) or error
                problems.append((error, f"Cannot read {path} as a bag: {reason}".rstrip(".")))
        if not self._files:
            cause, problem = problems[0]
            raise file_error(cause, f"{problem}.")
        for _, problem in problems:
            logger.warning("%s. It is left out.", problem)
        for path, file in self._files.items():
            if not file.is_whole:
                logger.warning("%s was cut short. Reading the messages that are whole.", path.name)

        self.channels = merge_channels(
            (topic, *channel) for file in self._files.values() for topic, channel in file.channels.items()
        )

    @property
    def end(self) -> float:
        """When the last message was recorded, in seconds."""
        return max(file.end for file in self._files.values()) / 1e9

    def pauses(self, seconds: float) -> Iterator[tuple[Path, float]]:
        """Yield each file that begins more than `seconds` from the end of the one before, with that gap."""
        files = [(path, file) for path, file in self._files.items() if file.end]
        for (_, before), (path, file) in pairwise(files):
            # What is latched may keep the time at which it was first received.
            topics = [topic for topic in file.channels if not topic.endswith("_static")]
            with suppress(Exception):  # Damage is reported when the file is read.
                _, start, *_ = next(iter(file.messages(topics, None)))
                if (gap := max(start - before.end, before.end - file.end) / 1e9) > seconds:
                    yield path, gap

    def topics(self, *types: str) -> list[str]:
        """Return the topics of these message types that have at least one message."""
        return sorted(topic for topic, (kind, count) in self.channels.items() if kind in types and count)

    def first(self, topic: str) -> BagMessage | None:
        """Return the topic's first message that can be decoded, if any."""
        return next((message for message in self.messages([topic]) if message.content is not None), None)

    def messages(
        self, topics: Collection[str], since: float | None = None, dropped: Container[str] = ()
    ) -> Iterator[BagMessage]:
        """Yield the decoded messages of these topics, from about the time `since`, in seconds.

        A CameraInfo that differs from the one before only in its stamp is skipped. The caller may add to
        `dropped` as it reads, and those topics are then skipped without being decoded.
        """
        start = None if since is None else int(since * 1e9)
        last_infos: dict[str, bytes] = {}
        for path, file in self._files.items():
            types = {topic: TF[0] if kind in TF else kind for topic, (kind, _) in file.channels.items()}
            decoders = {
                topic: _decoder(file.is_ros1(topic), types[topic]) for topic in types if topic in topics
            }
            try:
                for topic, received, data, problem in file.messages(topics, start):
                    if topic in dropped and not problem:
                        continue
                    if types[topic] == CAMERA_INFO and not problem:
                        last, last_infos[topic] = last_infos.get(topic), bytes(data[STAMP_END:])
                        if last == last_infos[topic]:
                            continue
                    try:
                        content = decoders[topic](memoryview(data), types[topic])  # Bytes would be copied.
                    except SerdeError:
                        content, problem = None, problem or "the message is corrupt"
                    yield BagMessage(topic, received / 1e9, content, problem)
            except Exception as error:
                self._warn_once(f"{path.name} is damaged, and was read only up to the damage: {error}")


def _open(path: Path, scratch: Path, may_copy: bool) -> BagStorage:
    """Open one file of a bag as ROS 1 or ROS 2, going by its first bytes."""
    with path.open("rb") as file:
        is_ros1 = file.read(len(rosbag1.MAGIC)) == rosbag1.MAGIC
    return rosbag1.Ros1Storage(path) if is_ros1 else rosbag2.Ros2Storage(path, scratch, may_copy=may_copy)


def _is_out_of_space(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    # Python 3.10 gives no code with SQLite's errors. The second is what a quota or a limit on files causes.
    return isinstance(error, sqlite3.Error) and str(error) in ("database or disk is full", "disk I/O error")


def _decoder(is_ros1: bool, type_name: str) -> Any:
    """Return the function that deserialises ROS 1 or ROS 2 messages of a type."""
    if type_name in message_types.TYPE_NAMES:
        return partial(message_types.decode_defined, is_ros1=is_ros1)
    return _standard_decoder(is_ros1)


@cache
def _standard_decoder(is_ros1: bool) -> Any:
    """Return rosbags' function that deserialises ROS 1 or ROS 2 messages.

    The types that are read are the same in every release, so a bag's own definitions are not needed.
    """
    if not is_ros1:
        return get_typestore(Stores.ROS2_JAZZY).deserialize_cdr
    types = get_typestore(Stores.ROS1_NOETIC)
    types.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF[0]))
    return types.deserialize_ros1
