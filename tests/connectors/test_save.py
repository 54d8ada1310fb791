"""Each saved file is read back by the library that its users would use.

Those libraries are no part of `make test`, so the tests that need them are slow, and import them themselves.
"""

import csv
import io
import json
import os
import sys
from datetime import datetime, timezone
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support import finish, labels, pose
from waylog import InvalidInputError, NotFoundError, RefusedError, UnavailableError
from waylog.cli import main
from waylog.connectors.exports.formats import MAP_FORMATS

TEXTS = ['<img src=x onerror="alert(1)">', "=SUM(A1)", "a,\"b\" \\ 'c'", "two\nlines", "café 椅子 🪑", "type"]
ROOM, YARD = '<b>"küche"</b>\n=1+1', "$x^2$ ../yard"
ENDINGS = [pytest.param(ending, marks=[] if ending == "csv" else pytest.mark.slow) for ending in MAP_FORMATS]
EXTENT = [0.5, 0.25, 0.0]


def furnish(memory, time=100.5):
    """The first two objects are in ROOM, and the first has an extent."""
    seen = [{"text": text, "position": [-10.0 * n, n / 3, 0.5]} for n, text in enumerate(TEXTS)]
    seen[0]["extent"] = EXTENT
    memory.append(pose(time), labels(time, *seen))
    memory.name_place(ROOM, polygon=[[-11, -1], [1, -1], [1, 1], [-11, 1]])
    memory.name_place(YARD, centre=[5, 5], radius=2, floor=3)
    objects = memory.objects()
    assert [state.label for state in objects] == TEXTS
    return objects


def read_csv(path):
    rows = csv.DictReader(io.StringIO(path.read_bytes().decode("utf-8-sig"), newline=""))
    return [(row["id"], row["label"].removeprefix("'"), [float(row[axis]) for axis in "xyz"]) for row in rows]


def read_geojson(path):
    import geojson

    assert geojson.loads(path.read_bytes()).is_valid
    features = json.loads(path.read_bytes())["features"]
    assert all(feature["geometry"]["type"] == "Point" for feature in features)
    return [(each["id"], each["properties"]["label"], each["geometry"]["coordinates"]) for each in features]


def read_parquet(path):
    import pyarrow.parquet as pq

    rows = pq.read_table(path).to_pylist()
    return [(row["id"], row["label"], [row[axis] for axis in "xyz"]) for row in rows]


def markers_in(path):
    from mcap.reader import make_reader
    from mcap_ros2.decoder import DecoderFactory

    reader = make_reader(
        io.BytesIO(path.read_bytes()), validate_crcs=True, decoder_factories=[DecoderFactory()]
    )
    assert reader.get_header().profile == "ros2"
    return {channel.topic: message.markers for _, channel, _, message in reader.iter_decoded_messages()}


def xyz(vector):
    return [vector.x, vector.y, vector.z]


def read_mcap(path):
    topics = markers_in(path)
    texts = {marker.id: marker.text for marker in topics["/waylog/labels"]}
    return [(shape.text, texts[shape.id], xyz(shape.pose.position)) for shape in topics["/waylog/objects"]]


def entities_in(path):
    from rerun.chunk import RrdReader

    entities = {}
    for chunk in RrdReader(path).store().stream():
        columns = chunk.to_record_batch().to_pydict()
        entities.setdefault(chunk.entity_path, {}).update({name: rows[0] for name, rows in columns.items()})
    return entities


def read_rrd(path):
    points = entities_in(path)["/objects"]
    exact = [list(position) for position in zip(points["x"], points["y"], points["z"], strict=True)]
    assert points["Points3D:positions"] == [pytest.approx(position) for position in exact]
    return list(zip(points["id"], points["Points3D:labels"], exact, strict=True))


READERS = {
    "csv": read_csv,
    "geojson": read_geojson,
    "parquet": read_parquet,
    "mcap": read_mcap,
    "rrd": read_rrd,
}


def listed(objects):
    return [(state.id, state.label, list(state.position)) for state in objects]


def waylog(local, *arguments):
    return CliRunner().invoke(main, ["--home", str(local.home), *map(str, arguments)], catch_exceptions=False)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("time", [1.7e9, 0, -5.25])
@pytest.mark.parametrize("ending", ENDINGS)
def test_every_object_is_read_back_at_any_clock(memory, tmp_path, ending, time):
    objects, path = furnish(memory, time), tmp_path / f"map.{ending}"
    assert memory.save(path) == len(TEXTS)
    assert READERS[ending](path) == listed(objects)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ending", ENDINGS)
def test_an_empty_map_is_a_valid_file(memory, tmp_path, ending):
    assert memory.save(path := tmp_path / f"map.{ending}") == 0
    assert READERS[ending](path) == []


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_command_takes_a_time_a_place_and_any_file_name(local, memory, tmp_path, ending):
    before = furnish(memory)
    memory.append(pose(200), labels(200, {"text": "fern", "position": [0, 0.5, 0]}))
    memory.ignore("fern")
    memory.append(pose(300), labels(300, {"text": "lamp", "position": [-5, 0, 0]}))
    path = tmp_path / f'=<b>"é"\n$(x) %s.{ending.upper()}'
    for options, objects in [
        (["--at", 150], before),
        (["--as-of", 0], memory.as_of(0).objects()),
        (["--in", ROOM], memory.objects(place=ROOM)),
        (["--at", 9e10], memory.objects()),
        (["--all"], memory.objects(all=True)),
    ]:
        assert json.loads(waylog(local, "save", path, "--json", *options).stdout) == {"objects": len(objects)}
        assert READERS[ending](path.rename(tmp_path / "read")) == listed(objects)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_label_with_a_nul_is_saved(memory, tmp_path, ending):
    memory.append(pose(1), labels(1, "a\0b"))
    memory.save(path := tmp_path / f"map.{ending}")
    assert READERS[ending](path)[0][1] == ("a\ufffdb" if ending in ("csv", "mcap") else "a\0b")


def test_a_time_before_year_1_is_written(memory, tmp_path):
    furnish(memory, -9e10)
    memory.save(path := tmp_path / "map.csv")
    assert '"-882-01-' in path.read_text()


@pytest.mark.slow
def test_geojson_says_that_it_is_in_metres_and_keeps_the_places_apart(memory, tmp_path):
    furnish(memory)
    memory.save(path := tmp_path / "map.geojson")
    saved = json.loads(path.read_bytes())
    assert 'UNIT["metre",1]' in saved["crs"]["properties"]["name"]
    assert (saved["waylog"]["units"], saved["waylog"]["frame"]) == ("metres", "map")
    assert {place["name"] for place in saved["waylog"]["places"]} == {ROOM, YARD}
    first = saved["features"][0]["properties"]
    assert (first["extent"], first["last_seen"]) == (EXTENT, "1970-01-01T00:01:40Z")
    memory.save(path, place=YARD)
    assert [place["name"] for place in json.loads(path.read_bytes())["waylog"]["places"]] == [YARD]


@pytest.mark.slow
def test_parquet_has_every_field_with_its_type(memory, tmp_path):
    import pyarrow.parquet as pq

    state = furnish(memory)[0]
    memory.save(path := tmp_path / "map.parquet")
    table = pq.read_table(path)
    assert set(table.column_names) == {*state.__struct_fields__, *"xyz", "ignored"} - {"position"}
    first = table.to_pylist()[0]
    assert first["last_seen"] == datetime.fromtimestamp(100.5, timezone.utc)
    assert (first["extent"], first["labels"], first["ignored"]) == (EXTENT, [(TEXTS[0], 1.0)], False)
    assert {place["name"] for place in json.loads(table.schema.metadata[b"waylog"])["places"]} == {ROOM, YARD}


@pytest.mark.slow
def test_mcap_is_a_bag_of_latched_markers_in_the_maps_frame(memory, tmp_path):
    from rosbags.interfaces import QosDurability
    from rosbags.rosbag2 import Reader

    memory.append({"type": "map", "time": 0, "frame": "/site"})
    memory.mark_missing(furnish(memory)[-1].id)
    memory.save(path := tmp_path / "map.mcap")
    topics = markers_in(path)
    assert {marker.header.frame_id for markers in topics.values() for marker in markers} == {"site"}
    box, dot, *_, missing = topics["/waylog/objects"]
    assert (box.type, xyz(box.scale), dot.type, missing.ns) == (1, [0.5, 0.25, 0.01], 2, "missing")
    assert {marker.text for marker in topics["/waylog/places"] if marker.type == 9} == {ROOM, YARD}
    assert all(xyz(line.points[0]) == xyz(line.points[-1]) for line in topics["/waylog/places"][::2])
    with Reader(path) as bag:
        offered = [qos.durability for each in bag.connections for qos in each.ext.offered_qos_profiles]
    assert offered == [QosDurability.TRANSIENT_LOCAL] * 3


@pytest.mark.slow
def test_rerun_has_boxes_and_places(memory, tmp_path):
    state = furnish(memory)[0]
    memory.save(path := tmp_path / "map.rrd")
    entities = entities_in(path)
    assert entities["/extents"]["id"] == [state.id]
    assert entities["/extents"]["Boxes3D:half_sizes"] == [[side / 2 for side in EXTENT]]
    assert set(entities["/places"]["LineStrips3D:labels"]) == {ROOM, YARD}


COUNTING_SOCKETS = """
import sys
from pathlib import Path
from waylog import Memory

with Memory() as memory:
    memory.save(sys.argv[1])
own = {file.readlink().name for file in Path("/proc/self/fd").iterdir() if file.exists()}
tables = [table for name in ("tcp", "tcp6", "udp", "udp6") if (table := Path("/proc/net", name)).exists()]
inodes = [line.split()[9] for table in tables for line in table.read_text().splitlines()[1:]]
print(sum(f"socket:[{inode}]" in own for inode in inodes))
"""


@pytest.mark.slow
def test_rerun_holds_no_connection_and_keeps_no_analytics(local, memory, tmp_path):
    furnish(memory)
    (user := tmp_path / "user").mkdir()
    env = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"), str(user))
    assert finish(local.start(tmp_path / "map.rrd", program=("-c", COUNTING_SOCKETS), env=env)) == 0
    assert list(user.rglob("*rerun*")) == []


@pytest.mark.slow
def test_rerun_that_is_turned_off_writes_no_empty_file(local, tmp_path):
    _, errors = local.start("save", path := tmp_path / "map.rrd", env={"RERUN": "off"}).communicate()
    assert "Error: The variable RERUN" in errors
    assert not path.exists()


@pytest.mark.parametrize("name", ["map.kml", "map", "csv", "map.csv.gz"])
def test_an_unknown_ending_is_refused_before_the_home_is_made(local, tmp_path, name):
    result = waylog(local, "save", tmp_path / name)
    assert result.exit_code == 1
    assert ".geojson, .parquet, .mcap, .rrd, .csv" in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("ending", "library"),
    [("geojson", "geojson"), ("parquet", "pyarrow"), ("mcap", "mcap.writer"), ("rrd", "rerun")],
)
def test_a_missing_library_names_the_extra(local, tmp_path, monkeypatch, ending, library):
    module = MAP_FORMATS[ending].function.partition(":")[0]
    monkeypatch.delitem(sys.modules, f"waylog.connectors.exports.{module}", raising=False)
    monkeypatch.setitem(sys.modules, library, None)
    assert 'pip install ".[export]"' in waylog(local, "save", tmp_path / f"map.{ending}").stderr
    assert list(tmp_path.iterdir()) == []


def test_each_mistake_has_its_kind_of_error(local, memory, tmp_path):
    (link := tmp_path / "link.csv").symlink_to(local.home / "log.sqlite")
    (loop := tmp_path / "loop.csv").symlink_to(loop)
    (folder := tmp_path / "folder.csv").mkdir()
    for kind, path, options in [
        (RefusedError, local.home / "projections" / "map.csv", {}),
        (RefusedError, link, {}),
        (UnavailableError, loop, {}),
        (UnavailableError, folder, {}),
        (NotFoundError, tmp_path / "nowhere" / "map.csv", {}),
        (NotFoundError, tmp_path / "map.csv", {"place": "attic"}),
        (InvalidInputError, tmp_path / "map.csv", {"format": "kml"}),
    ]:
        with pytest.raises(kind):
            memory.save(path, **options)
    assert not (tmp_path / "map.csv").exists()


@pytest.mark.parametrize("command", ["save", "csv"])
def test_a_failed_write_leaves_the_old_file(local, tmp_path, monkeypatch, command):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    local.memory()
    (folder := tmp_path / "out").mkdir()
    (path := folder / "map.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    assert f"Cannot write {path}: No space left" in waylog(local, command, path).stderr
    assert {file: file.read_text() for file in folder.iterdir()} == {path: "old"}


def test_a_replaced_file_keeps_its_permissions_and_the_links_to_it(memory, tmp_path):
    (path := tmp_path / "private").touch(0o600)
    (link := tmp_path / "latest.csv").symlink_to(path)
    memory.save(link)
    assert link.is_symlink()
    assert path.read_text("utf-8-sig").startswith('"id"')
    assert path.stat().st_mode & 0o777 == 0o600


def test_audit_saves_no_picture_over_the_homes_own_files(local, monkeypatch):
    local.memory().append(pose(1), labels(1, "cup"))
    monkeypatch.setattr("waylog.Memory.frame", lambda *arguments, **options: b"a JPEG")
    assert "own files" in waylog(local, "audit", 0, "--save", local.home / "projections" / "a.jpg").stderr


def test_csv_writes_into_a_pipe(local):
    reading, writing = os.pipe()
    with open(reading, "rb") as output:  # noqa: PTH123
        result = waylog(local, "csv", Path("/dev/fd", str(writing)))
        os.close(writing)
        assert result.exit_code == 0
        assert output.read().decode("utf-8-sig").startswith('"id"')
