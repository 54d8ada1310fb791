"""One file of a ROS 2 bag, or an MCAP file of ROS 1 messages.

`metadata.yaml` is never read: it may be missing or wrong, and adds nothing.
"""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from rosbags.interfaces import Connection
from rosbags.rosbag2.errors import ReaderError
from rosbags.rosbag2.storage_mcap import McapReader
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Reader
from rosbags.typesys.msg import normalize_msgtype

from waylog.connectors.bags import recovery
from waylog.connectors.bags.compression import ZSTD_MAGIC, decompress_chunk
from waylog.connectors.bags.mcap import MCAP_MAGIC, AnyMcapReader, indexed_messages
from waylog.connectors.bags.storage import BagChannel, RawMessage, merge_channels
from waylog.errors import RefusedError

SQLITE_MAGIC = b"SQLite format 3\0"
ROS_ENCODINGS = ("cdr", "ros1")
MAX_TOPICS_SHOWN = 20


class Ros2Storage:
    """A reader of one MCAP or SQLite file of a ROS 2 bag, even if it is compressed or was cut short.

    `scratch` is a path for this reader alone, at which it may put a copy. Without `may_copy`, a file
    that needs one is refused.
    """

    def __init__(self, path: Path, scratch: Path, *, may_copy: bool = True) -> None:
        with path.open("rb") as file:
            head = file.read(len(SQLITE_MAGIC))
        journal, self.is_whole = Path(f"{path}-wal"), True
        if head.startswith(ZSTD_MAGIC):
            _check_may_copy(may_copy, path, "is compressed as a whole", "Unpack it with `zstd -d`")
            self.is_whole = recovery.decompress(path, scratch)
            with scratch.open("rb") as file:
                head = file.read(len(SQLITE_MAGIC))
        else:
            scratch.symlink_to(path.absolute())  # rosbags puts the path in a URI without quoting it.
        if not head.startswith((MCAP_MAGIC, SQLITE_MAGIC)):
            raise ValueError("it is neither MCAP nor SQLite" if head else "it is empty")
        self._reader = AnyMcapReader(scratch) if head.startswith(MCAP_MAGIC) else Sqlite3Reader(scratch)
        try:
            if journal.exists() and journal.stat().st_size:
                raise ReaderError("rosbags would overlook what is still in the journal")
            self._reader.open()
        except (ReaderError, OSError, TypeError):
            _check_may_copy(
                may_copy, path, "was not closed", "Mend it with `mcap recover` or sqlite3's `.recover`"
            )
            self._reader.path, self.is_whole = scratch.with_suffix(".mended"), False
            if head.startswith(MCAP_MAGIC):
                recovery.recover_mcap(scratch, self._reader.path)
            else:
                recovery.recover_sqlite(scratch, journal, self._reader.path)
            self._reader.open()
        self.end = self._reader.metadata.end_time
        connections = self._reader.connections
        self.channels = merge_channels((conn.topic, _type_name(conn), conn.msgcount) for conn in connections)
        self._ros1_topics = {conn.topic for conn in connections if _encoding(conn) == "ros1"}
        encodings = {_encoding(conn) for conn in connections if conn.msgcount}
        if encodings and encodings.isdisjoint(ROS_ENCODINGS):
            self.close()
            raise ValueError(_describe_foreign(self.channels, encodings))

    def is_ros1(self, topic: str) -> bool:
        return topic in self._ros1_topics

    def messages(self, topics: Collection[str], since: int | None = None) -> Iterator[RawMessage]:
        """Yield the messages of these topics, from the time `since`, in nanoseconds."""
        reader = self._reader
        if not (wanted := [conn for conn in reader.connections if conn.topic in topics and conn.msgcount]):
            return
        if isinstance(reader, McapReader) and reader.chunks:
            found = indexed_messages(reader, {conn.id: conn.topic for conn in wanted}, since or 0)
        else:
            # Without an index, `messages` refuses an MCAP file that is not in order of time.
            read = reader.messages_scan if isinstance(reader, McapReader) else reader.messages
            found = (RawMessage(conn.topic, time, data) for conn, time, data in read(wanted, since))
        for raw in found:
            # CDR starts with a zero, so it is never mistaken for zstd.
            yield _decompress_message(raw) if raw.data[: len(ZSTD_MAGIC)] == ZSTD_MAGIC else raw

    def close(self) -> None:
        self._reader.close()


def _encoding(connection: Connection) -> str:
    """Return how a channel's messages are serialised, such as `cdr`, `ros1` or `protobuf`."""
    return str(getattr(connection.ext, "serialization_format", "") or "cdr").lower()


def _type_name(connection: Connection) -> str:
    """Return a channel's type as ROS 2 spells it. One in a foreign encoding gets a name that no type has."""
    if (encoding := _encoding(connection)) not in ROS_ENCODINGS:
        return f"{connection.msgtype.replace('__schemaless__', 'no schema')} in {encoding}"
    return normalize_msgtype(connection.msgtype) if encoding == "ros1" else connection.msgtype


def _describe_foreign(channels: Mapping[str, BagChannel], encodings: Collection[str]) -> str:
    """Return why a file without ROS messages is refused, with what it holds."""
    rows = [f"\n  {topic}: {count} of {kind}" for topic, (kind, count) in sorted(channels.items())]
    more = f"\n  and {len(rows) - MAX_TOPICS_SHOWN} more" if len(rows) > MAX_TOPICS_SHOWN else ""
    return (
        f"its messages are encoded as {' and '.join(sorted(encodings))}, and Waylog reads only those of "
        f"ROS 2 (cdr) and ROS 1. It holds:{''.join(rows[:MAX_TOPICS_SHOWN])}{more}"
    )


def _decompress_message(raw: RawMessage) -> RawMessage:
    """Return a message that was compressed by itself with its data unpacked, or a stand-in if that fails."""
    try:
        return raw._replace(data=decompress_chunk(bytes(raw.data), "zstd"))
    except ValueError as error:
        return RawMessage.lost(raw.topic, raw.received, error)


def _check_may_copy(may_copy: bool, path: Path, problem: str, remedy: str) -> None:
    if not may_copy:
        raise RefusedError(
            f"{path} {problem}, so it can be read only from a temporary copy, which would hold its pictures. "
            f"That is ruled out while frames are blanked or not stored. {remedy} first."
        )
