"""MCAP files that ROS 2 did not write."""

import struct

import pytest

from tests.cameras.test_bags import read
from tools import bags
from waylog import InvalidInputError

MAGIC = b"\x89MCAP0\r\n"


def record(kind, *parts):
    content = b"".join(struct.pack("<I", len(p)) + p.encode() if isinstance(p, str) else p for p in parts)
    return struct.pack("<BQ", kind, len(content)) + content


def write_mcap(path, profile, messages):
    """Each message is a topic, a type, the two encodings, a time and the data."""
    records, channels = [MAGIC, record(1, profile, "test")], {}
    for topic, kind, schema_encoding, encoding, time, data in messages:
        if topic not in channels:
            key = channels[topic] = struct.pack("<H", len(channels) + 1)
            records += [record(3, key, kind, schema_encoding, ""), record(4, key, key, topic, encoding, "")]
        records.append(record(5, channels[topic], struct.pack("<IQQ", 0, *[round(time * 1e9)] * 2), data))
    path.write_bytes(b"".join([*records, record(2, bytes(20)), MAGIC]))
    return path


@pytest.mark.parametrize("cut", [0, 20])
@pytest.mark.slow
def test_ros1_messages_read_as_in_their_own_bag_beside_foreign_ones(tmp_path, cut):
    drive, store = list(bags.drive(2, ros1=True, width=16)), bags.types(True)
    messages = [("/web", "sensor_msgs/msg/Image", "jsonschema", "json", bags.START, b"{}")]
    for topic, time, message in drive:
        data = bytes(store.serialize_ros1(message, kind := message.__msgtype__))
        messages.append((topic, kind.replace("/msg", ""), "ros1msg", "ros1", time, data))
    path = write_mcap(tmp_path / "a.mcap", "ros1", messages)
    path.write_bytes(path.read_bytes()[: -cut or None])
    events = read(path)
    assert events == read(bags.write(tmp_path / "a.bag", drive, "ros1"))
    assert {event.type for event in events} == {"map", "pose", "frame"}


def test_another_encoding_is_refused_with_what_the_file_holds(tmp_path):
    image = ("/front", "foxglove.CompressedImage", "protobuf", "protobuf", 1, b"")
    with pytest.raises(InvalidInputError, match=r"(?s)as protobuf.*/front: 2 of foxglove\.CompressedImage"):
        read(write_mcap(tmp_path / "a.mcap", "", [image, image]))
