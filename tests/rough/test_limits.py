import gzip
import json
import re
import struct
import zlib
from pathlib import Path

import av
import numpy as np
import pytest

from tests.rough.conftest import capped, complaint
from tests.support import caption, finish, labels, pose, reasons
from tools import bags
from waylog import WaylogError
from waylog.api.pictures import MAX_PHOTO_BYTES
from waylog.connectors.bags.compression import MAX_CHUNK_BYTES, zstd
from waylog.connectors.files.frame_files import MAX_FILE_BYTES
from waylog.connectors.files.map_file import MAX_YAML_BYTES
from waylog.connectors.ros2.bag_floor_plans import MAX_FLOORS
from waylog.queries.text_match import MAX_QUERY_LENGTH
from waylog.schemas import fields
from waylog.schemas.floor_plans import MAX_GRID_SIDE
from waylog.schemas.json_events import MAX_NESTING
from waylog.server.bodies import MAX_BODY_CELLS

CAP = {"DATA": 768 << 20, "CPU": 30}
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
"""NumPy would reserve memory for each core."""
PIECE, PIECES = b"x" * (1 << 20), 1024
BLIND = "--detector", "none", "--captioner", "none", "--pose", "0,0,0"


def start(place, *arguments):
    return place.start(*arguments, "--json", program=capped(**CAP), env=ONE_THREAD)


def swollen(path, before, after):
    """A gzip file with a gigabyte of text between the two."""
    path.write_bytes(gzip.compress(before) + gzip.compress(PIECE) * PIECES + gzip.compress(after))
    return path


def blank_png(side):
    """A whole one, of one bit a pixel, which is 3 bytes a pixel once it is decoded."""

    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = struct.pack(">4sIIBBBBB", b"IHDR", side, side, 1, 0, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(bytes((side // 8 + 1) * side), 1)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(pixels) + chunk(b"IEND")


def nested(depth):
    return pose(1, note=json.loads("[" * depth + "]" * depth))


def of_length(length):
    return json.dumps(pose(1, note="x" * (length - len(json.dumps(pose(1, note=""))))))


def test_the_manual_has_the_limits_that_the_code_has():
    table = (Path(__file__).parents[2] / "docs/formats.md").read_text().partition("## Limits")[2]
    stated = {
        name: int(number.replace(",", "")) << (20 if mebibytes else 0)
        for name, number, mebibytes in re.findall(r"^\| ([^|]+) \| (\d[\d,]*)( MiB)?", table, re.MULTILINE)
    }
    assert stated == {
        "A record": fields.MAX_RECORD_BYTES,
        "Nesting in a record": MAX_NESTING,
        "Labels or detections in a frame": fields.MAX_LABELS,
        "A label": fields.MAX_LABEL_LENGTH,
        "A caption": fields.MAX_CAPTION_LENGTH,
        "A scope, robot, camera, source or id": fields.MAX_NAME_LENGTH,
        "A `reason` or an `instruction`": fields.MAX_NOTE_LENGTH,
        "Goals in a task": fields.MAX_GOALS,
        "Entities in a task": fields.MAX_ENTITIES,
        "Poses in a correction": fields.MAX_CORRECTED_POSES,
        "An image": fields.MAX_PIXELS,
        "An image file": MAX_FILE_BYTES,
        "A bag's chunk or message, unpacked": MAX_CHUNK_BYTES,
        "A photo to search by": MAX_PHOTO_BYTES,
        "A vocabulary, or a scope's synonyms": fields.MAX_TERMS,
        "A query": MAX_QUERY_LENGTH,
        "A map's YAML file": MAX_YAML_BYTES // 1024,
        "A map's image or an occupancy grid": fields.MAX_PIXELS,
        "A [floor plan](floor-plans.md) as it is stored": MAX_GRID_SIDE,
        "Floor plans from one bag": MAX_FLOORS,
        "Floor plans in one [HTTP request](http.md#errors-and-limits)": MAX_BODY_CELLS,
    }


@pytest.mark.parametrize(
    ("event", "limit"),
    [
        (of_length, fields.MAX_RECORD_BYTES),
        (nested, MAX_NESTING),
        (lambda n: labels(1, *["cup"] * n), fields.MAX_LABELS),
        (lambda n: labels(1, "x" * n), fields.MAX_LABEL_LENGTH),
        (lambda n: caption(1, "x" * n), fields.MAX_CAPTION_LENGTH),
        (lambda n: pose(1, robot="x" * n), fields.MAX_NAME_LENGTH),
    ],
)
@pytest.mark.slow
def test_what_is_at_a_limit_is_taken_and_one_more_is_not(local, memory, event, limit):
    memory.ingest(local.file([pose(1), event(limit), event(limit + 1)]))
    assert [reject.value["line"] for reject in memory.log("rejects")] == [3]


def test_a_query_is_taken_up_to_its_limit(memory):
    for ask in (memory.find, memory.captions, memory.ask):
        ask("x" * MAX_QUERY_LENGTH)
        with pytest.raises(WaylogError, match="1,000 characters"):
            ask("x" * (MAX_QUERY_LENGTH + 1))


@pytest.mark.slow
def test_the_cap_stops_a_reader_that_has_no_limit(local, tmp_path):
    naive = capped("import gzip, sys; gzip.open(sys.argv[1]).readline()", **CAP)
    assert "MemoryError" in local.start(swollen(tmp_path / "a.gz", b"", b""), program=naive).communicate()[1]


@pytest.mark.slow
def test_lines_far_past_each_limit_are_rejected_under_the_cap(local, tmp_path):
    (tmp_path / "large.png").write_bytes(blank_png(13_000))
    (tmp_path / "vast.png").write_bytes(blank_png(24_000))
    with (tmp_path / "sparse.png").open("wb") as file:
        file.truncate(4 << 30)
    shot = {"type": "frame", "detections": []}
    lines = {
        "nested too deep": "[" * 4_000_000,
        "nested more than 8": json.dumps(nested(500)),
        "<= 1000": json.dumps(labels(1, *["a"] * 500_000)),
        "13000 by 13000": json.dumps({**shot, "time": 2, "image": "large.png"}),
        "far over the limit of 36,000,000 pixels": json.dumps({**shot, "time": 4, "image": "vast.png"}),
        "over the limit of 134,217,728 bytes": json.dumps({**shot, "time": 6, "image": "sparse.png"}),
    }
    rest = "\n".join(['"}', *lines.values(), json.dumps(pose(9))])
    file = swollen(tmp_path / "lines.gz", b'{"type": "caption", "time": 1, "text": "', rest.encode())
    assert finish(start(local, "ingest", file))["appended"] == {"poses": 1}
    for cause, reason in zip(["over the limit of 4,194,304", *lines], reasons(local.memory()), strict=True):
        assert cause in reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "before"), [(["ingest"], b'[{"text": "'), (["task", "start"], b'{"task": "')]
)
def test_a_vast_record_of_an_array_or_a_task_is_refused_under_the_cap(local, tmp_path, command, before):
    file = swollen(tmp_path / "one.json.gz", before, b'"}]')
    assert "over the limit of 4,194,304" in complaint(start(local, *command, file))


@pytest.mark.slow
def test_a_bags_vast_message_and_image_are_rejected_under_the_cap(local, tmp_path):
    messages = list(bags.drive(2, camera_hz=0))
    image = bags.Messages(False).image(bags.START, "color_optical", np.zeros((2, 2, 3), np.uint8), "rgb8")
    image.width = image.height = 60_000
    messages += [(bags.COLOUR, bags.START, image), ("/odom", bags.START + 1, zstd.compress(PIECE) * PIECES)]
    bag = bags.write(tmp_path / "bag", sorted(messages, key=lambda each: each[1]))
    assert finish(start(local, "ingest", bag, *BLIND))["appended"]["poses"] > 0
    first, second = sorted(reasons(local.memory()))
    assert "over the limit of 268,435,456 bytes" in first
    assert "60000 by 60000" in second


@pytest.mark.slow
def test_a_video_past_the_limit_on_pixels_is_refused_under_the_cap(local, tmp_path):
    with av.open(tmp_path / "vast.avi", "w") as video:
        stream = video.add_stream("png", rate=1, width=7000, height=7000, pix_fmt="gray")
        video.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((7000, 7000), np.uint8), format="gray")))
        video.mux(stream.encode(None))
    assert "36,000,000 pixels" in complaint(start(local, "ingest", tmp_path / "vast.avi", *BLIND))


@pytest.mark.slow
def test_a_vast_query_is_refused_under_the_cap(local):
    program = capped("import waylog; waylog.Memory().find('cup ' * 25_000_000)", **CAP)
    assert "at most 1,000 characters" in local.start(program=program, env=ONE_THREAD).communicate()[1]
