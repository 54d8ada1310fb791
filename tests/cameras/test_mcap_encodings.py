"""MCAP files that ROS 2 did not write."""

import struct
from collections import Counter

import lz4.frame
import pytest

from tests.cameras.test_bags import read
from tools import bags
from waylog import InvalidInputError
from waylog.connectors.bags.compression import zstd

MAGIC = b"\x89MCAP0\r\n"


def record(kind, *parts):
    content = b"".join(struct.pack("<I", len(p)) + p.encode() if isinstance(p, str) else p for p in parts)
    return struct.pack("<BQ", kind, len(content)) + content


def write_mcap(path, profile, messages, compression=None):
    """Each message is a topic, a type, the two encodings, a time and the data.

    With a compression, the file has chunks, their indexes and a summary.
    """
    data, channels, definitions, rows = MAGIC + record(1, profile, "test"), {}, b"", []
    for topic, kind, schema_encoding, encoding, time, content in messages:
        new = b""
        if topic not in channels:
            key = channels[topic] = struct.pack("<H", len(channels) + 1)
            new = record(3, key, kind, schema_encoding, "") + record(4, key, key, topic, encoding, "")
        key, time, definitions = channels[topic], round(time * 1e9), definitions + new
        rows.append((key, time, new, record(5, key, struct.pack("<IQQ", 0, time, time), content)))
    if compression:
        data = with_index(data, rows, definitions, compression)
    else:
        data += b"".join(new + message for *_, new, message in rows) + record(2, bytes(20))
    path.write_bytes(data + MAGIC)
    return path


def with_index(data, rows, summary, compression):
    def sized(parts):
        return struct.pack("<I", len(joined := b"".join(parts))) + joined

    def span(rows):
        return struct.pack("<QQ", min(row[1] for row in rows), max(row[1] for row in rows))

    for chunk in (rows[start : start + 20] for start in range(0, len(rows), 20)):
        plain, entries, offsets, start = b"", {}, [], len(data)
        for key, time, new, message in chunk:
            entries.setdefault(key, []).append(struct.pack("<QQ", time, len(plain + new)))
            plain += new + message
        packed = {"zstd": zstd, "lz4": lz4.frame}[compression].compress(plain)
        size, packed_size = struct.pack("<Q", len(plain)), struct.pack("<Q", len(packed))
        end = len(data := data + record(6, span(chunk), size, bytes(4), compression, packed_size, packed))
        for key, found in entries.items():
            offsets.append(key + struct.pack("<Q", len(data)))
            data += record(7, key, sized(found))
        where, index_size = struct.pack("<QQ", start, end - start), struct.pack("<Q", len(data) - end)
        summary += record(8, span(chunk), where, sized(offsets), index_size, compression, packed_size, size)
    counts = [key + struct.pack("<Q", count) for key, count in Counter(row[0] for row in rows).items()]
    totals = struct.pack("<QHIIII", len(rows), len(counts), len(counts), 0, 0, -(-len(rows) // 20))
    data += record(15, bytes(4))
    footer = record(2, struct.pack("<QQI", len(data), 0, 0))
    return data + summary + record(11, totals, span(rows), sized(counts)) + footer


@pytest.mark.parametrize(
    ("compression", "cut"), [(None, 0), (None, 20), ("zstd", 0), ("lz4", 0), ("lz4", 20)]
)
@pytest.mark.slow
def test_ros1_messages_read_as_in_their_own_bag_beside_foreign_ones(tmp_path, compression, cut):
    drive, store = list(bags.drive(2, ros1=True, width=16)), bags.types(True)
    messages = [("/web", "sensor_msgs/msg/Image", "jsonschema", "json", bags.START, b"{}")]
    for topic, time, message in drive:
        data = bytes(store.serialize_ros1(message, kind := message.__msgtype__))
        messages.append((topic, kind.replace("/msg", ""), "ros1msg", "ros1", time, data))
    path = write_mcap(tmp_path / "a.mcap", "ros1", messages, compression)
    path.write_bytes(path.read_bytes()[: -cut or None])
    events = read(path)
    assert events == read(bags.write(tmp_path / "a.bag", drive, "ros1"))
    assert {event.type for event in events} == {"map", "pose", "frame"}


def test_another_encoding_is_refused_with_what_the_file_holds(tmp_path):
    image = ("/front", "foxglove.CompressedImage", "protobuf", "protobuf", 1, b"")
    with pytest.raises(InvalidInputError, match=r"(?s)as protobuf.*/front: 2 of foxglove\.CompressedImage"):
        read(write_mcap(tmp_path / "a.mcap", "", [image, image]))
