"""Frames that are blanked, or not stored. The stand-in detector calls whatever is red a person."""

import base64
import io
import sqlite3
from contextlib import closing
from threading import Thread
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

from tests.cameras.conftest import RedFinder, decoded, encoded
from tests.openai_server import says, scripted
from tests.pixels.scenes import Camera, cup, next_instruction, shells, swap
from tests.support import pose, reasons, values
from tools import bags
from waylog import InvalidInputError, RefusedError, UnavailableError
from waylog.connectors.files import external_sort
from waylog.connectors.ros2.node.screened_outbox import FrameScreener, ScreenedOutbox
from waylog.connectors.uplink.spool import Spool
from waylog.models import vision
from waylog.models.kind_detector import names_kind
from waylog.processors.privacy import FrameScreen
from waylog.schemas.codec import codec
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.identity import content_hash
from waylog.schemas.json_events import parse_event
from waylog.schemas.watches import Watched
from waylog.topics.catalogue import Topic

JPEG_HEADER = b"JFIF\0"
INTRINSICS = [100, 100, 80, 45]


class PersonFinder(RedFinder):
    classes = ("person", "hot dog")

    def detect(self, pictures, min_score=None):
        if self.name == "broken":
            raise RuntimeError("out of memory")
        return [[red._replace(text="person") for red in found] for found in super().detect(pictures)]


@pytest.fixture(autouse=True)
def _models(monkeypatch):
    real = vision._model_class

    def model_class(name, for_boxes):
        return real(name, for_boxes) if ":" in name else RedFinder if name == "vague" else PersonFinder

    monkeypatch.setattr(vision, "_model_class", model_class)


def shot(time=1, **more):
    """A red person at 1 m before a wall at 3 m, with a copy of the picture in its EXIF data."""
    pixels, depth = np.full((90, 160, 3), 200, np.uint8), np.full((90, 160), 3000, np.uint16)
    pixels[20:70, 60:90], depth[20:70, 60:90] = (220, 20, 20), 1000
    (exif := Image.Exif())[0x927C] = encoded(pixels, "JPEG")
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", exif=exif, comment="private")
    images = {"image": buffer.getvalue(), "depth": encoded(depth)}
    return {"type": "frame", "time": time, "intrinsics": INTRINSICS, **images, **more}


def inline(frame):
    return frame | {name: base64.b64encode(frame[name]).decode() for name in ("image", "depth")}


def stored(log):
    return [codec.decode(record.value, FrameCaptured) for record in log.read_scope(Topic.FRAMES, "default")]


def has_red(image):
    return bool(RedFinder("").detect([decoded(image)])[0])


def home_bytes(place):
    return b"".join(path.read_bytes() for path in place.home.rglob("*") if path.is_file())


def test_a_person_is_blanked_in_colour_depth_and_metadata(local):
    local.memory(blank="People").append(pose(1), shot())
    [frame] = stored(local.log())
    assert not has_red(frame.image)
    assert (frame.image.count(JPEG_HEADER), b"private" in frame.image) == (1, False)
    assert set(np.unique(decoded(frame.depth))) == {0, 3000}
    assert decoded(frame.image)[5, 5].tolist() == [200, 200, 200]


def test_depth_from_a_camera_beside_the_colour_one_is_blanked_where_it_shows_the_person(local):
    depth = np.full((90, 160), 3, np.float32) + 0.25
    depth[20:70, 30:60] = 1.25  # 0.375 m to the right, the person is 30 pixels further left.
    beside = {"depth_intrinsics": INTRINSICS, "depth_pose": [0.375, 0, 0, 0, 0, 0, 1], "depth_scale": 1}
    unmatched = shot(2, depth=encoded(np.full((50, 50), 1000, np.uint16)))
    local.memory(blank="person").append(pose(1), shot(depth=encoded(depth, "TIFF"), **beside), unmatched)
    assert [set(np.unique(decoded(frame.depth))) for frame in stored(local.log())] == [{0, 3250}, {0}]


@pytest.mark.slow
@pytest.mark.parametrize("is_stored_whole", [False, True])
def test_a_remote_model_is_sent_the_blanked_picture(local, monkeypatch, is_stored_whole):
    monkeypatch.setenv("WAYLOG_CAPTIONER", "openai:eyes")
    with scripted(monkeypatch, says("A wall.")) as requests:
        if is_stored_whole:
            local.memory().append(shot(), wait=False)
        local.memory(blank="person", store_frames=is_stored_whole).append(pose(1), shot(2))
    url = requests[0]["messages"][0]["content"][1]["image_url"]["url"]
    assert not has_red(base64.b64decode(url.partition(",")[2]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"blank": "dog"}, "cannot name 'dog'"),
        ({"blank": "person", "blank_detector": "vague"}, "cannot say what to blank"),
        ({"blank": "person", "blank_detector": "openai:eyes"}, "cannot say what to blank"),
    ],
)
def test_nothing_is_taken_if_the_detector_cannot_name_the_kind(local, options, message):
    memory = local.memory(**options)
    with pytest.raises(InvalidInputError, match=message):
        memory.append(pose(1), shot())
    with pytest.raises(InvalidInputError, match=message):
        memory.ingest(local.file([pose(1), inline(shot())]))
    assert values(memory, "frames") == values(memory, "poses") == []


def test_a_frame_on_which_the_detector_fails_is_rejected(local):
    memory = local.memory(blank="person", blank_detector="broken")
    result = memory.ingest(local.file([pose(1), inline(shot())]))
    assert (result.appended, result.rejected, stored(local.log())) == ({"poses": 1}, 1, [])
    assert "was not stored, as it could not be blanked: RuntimeError" in reasons(memory)[0]


def test_without_a_detector_only_frames_that_bring_boxes_are_kept(local):
    memory, man = local.memory(blank="person", blank_detector="none"), {"text": "a man"}
    boxed = shot(3, detections=[man | {"box": [60, 20, 90, 70]}])
    memory.append(pose(1), shot(1), shot(2, detections=[man]), boxed)
    assert [(frame.time, has_red(frame.image)) for frame in stored(local.log())] == [(3, False)]
    assert len(reasons(memory)) == 2


@pytest.mark.parametrize(("blank", "kept"), [("person", []), (["cat, 0"], [False])])
def test_without_a_detector_numbered_classes_do_not_pass_for_the_lack_of_a_kind(local, blank, kept):
    memory = local.memory(blank=blank, blank_detector="none")
    memory.append(pose(1), shot(detections=[{"text": "0", "box": [60, 20, 90, 70]}]))
    assert [has_red(frame.image) for frame in stored(local.log())] == kept


@pytest.mark.parametrize("is_live", [False, True])
def test_the_boxes_of_a_frame_that_is_only_tracked_are_blanked(local, monkeypatch, is_live):
    monkeypatch.setattr(PersonFinder, "detect", lambda self, pictures, **_: [[] for _ in pictures])
    memory, man = local.memory(blank="person"), {"text": "man", "box": [60, 20, 90, 70]}
    frames = [inline(shot(time, detections=[man])) for time in (1, 1.1)]
    if is_live:
        memory.start_task(shells(20, 130))
        memory.append(*frames)
    else:
        memory.ingest(local.file([shells(20, 130), pose(1), *frames]))
    found = [(frame.watched.described, has_red(frame.image)) for frame in stored(local.log())]
    assert found == [(True, False), (False, False)]


def test_the_boxes_of_a_frame_that_is_only_tracked_leave_its_id_as_stored_logs_hold_it():
    watched = Watched("watch", parse_event(shells(20, 130)).watch[0], False, False)
    frame = replace(parse_event(shot(detections=["man"])), watched=watched)
    assert content_hash(frame) == content_hash(replace(frame, detections=[]))


@pytest.mark.slow
def test_a_watchs_first_frame_is_not_overtaken_while_it_is_screened(local, monkeypatch):
    memory, screen = local.memory(blank="person"), FrameScreen.__call__
    memory.start_task(shells(20, 130))
    rival = Thread(target=memory.append, args=[shot(2)], kwargs={"wait": False})

    def slow_screen(*arguments):
        if not rival.ident:
            rival.start()
            rival.join(0.2)
        return screen(*arguments)

    monkeypatch.setattr(FrameScreen, "__call__", slow_screen)
    memory.append(shot(1), wait=False)
    rival.join()
    assert [frame.watched.begins for frame in stored(local.log())] == [True, False]


@pytest.mark.parametrize(
    ("label", "kind"), [("Bus", "buses"), ("tall_woman", "persons"), ("horse", "horses"), ("babies", "baby")]
)
def test_a_kind_is_known_by_its_plural_and_within_a_label(label, kind):
    assert names_kind(label, kind)
    assert not names_kind("mannequin", kind)


@pytest.mark.slow
def test_a_bag_gives_the_same_map_without_its_frames(new_place, tmp_path):
    bags.write(tmp_path / "drive", bags.drive(3, width=160))
    usual, private = new_place().memory(), (place := new_place()).memory(store_frames=False)
    results = [memory.ingest(tmp_path / "drive", every=1) for memory in (usual, private)]
    assert private.objects() == usual.objects() != []
    assert private.status().captions == usual.status().captions == 4
    assert ["frames" in result.appended for result in results] == [True, False]
    assert place.log().end(Topic.FRAMES, 0) == 0
    assert not any(private.ingest(tmp_path / "drive", every=1).appended.values())


def test_no_image_reaches_the_home_even_from_a_malformed_record(local):
    memory, frame = local.memory(store_frames=False), inline(shot())
    memory.ingest(local.file([pose(1), frame, frame | {"time": "never"}]))
    memory.append(shot(2))
    assert [state.label for state in memory.objects(all=True)] == ["person"]
    assert JPEG_HEADER not in home_bytes(local)
    assert frame["image"][:40] not in str(values(memory, "rejects"))


def test_a_frame_that_is_sent_twice_counts_once_whatever_the_model_says(local, monkeypatch):
    memory = local.memory(store_frames=False)
    memory.append(pose(1), shot())
    monkeypatch.setattr(PersonFinder, "caption", lambda self, pictures: ["Other words."])
    memory.append(shot())
    assert (memory.status().captions, reasons(memory)) == (1, [])


def test_a_task_tracks_frames_that_are_not_stored(local):
    memory, camera = local.memory(store_frames=False), Camera()
    memory.start_task(shells(40, 110))
    memory.append(*camera.shows(cup(40), cup(110)))
    memory.append(*swap(camera, 40, 110), *camera.shows(cup(40), cup(110)))
    assert (next_instruction(memory), values(memory, "frames")) == ("Lift the right cup.", [])


@pytest.mark.slow
def test_an_ingest_that_an_outage_stopped_loses_no_frame(local, monkeypatch):
    monkeypatch.setattr("waylog.api.wiring.endpoint_wait", lambda config: 0)
    memory, path = local.memory(store_frames=False), local.file([pose(1), inline(shot())])
    with scripted(monkeypatch, *[402] * 3), pytest.raises(UnavailableError, match="given again"):
        memory.ingest(path, captioner="openai:eyes")
    memory = local.memory(store_frames=False)
    with scripted(monkeypatch, says("A wall.")):
        assert memory.ingest(path, captioner="openai:eyes").appended["captions"] == 1


def test_the_temporary_file_of_a_sort_holds_no_image(tmp_path, monkeypatch):
    def connect(name, **options):
        return sqlite3.connect(tmp_path / "sort", isolation_level=None, **options)

    monkeypatch.setattr(external_sort, "sqlite3", SimpleNamespace(connect=connect, Error=sqlite3.Error))
    frame = parse_event(shot())
    assert list(external_sort.spill_to_disk([frame])) == [frame]
    assert JPEG_HEADER not in (tmp_path / "sort").read_bytes()


@pytest.mark.slow
def test_a_bag_that_would_be_unpacked_to_a_temporary_file_is_refused(local, tmp_path):
    bags.write(tmp_path / "drive", bags.drive(1, width=160), compression="FILE")
    with pytest.raises(RefusedError, match="zstd -d"):
        local.memory(store_frames=False).ingest(tmp_path / "drive")


@pytest.mark.parametrize(("options", "frames"), [({"blank": "person"}, 1), ({"store_frames": False}, 0)])
def test_the_nodes_spool_gets_a_frame_only_after_the_screen(local, options, frames):
    memory, log = local.memory(**options), local.log()
    spool = Spool(log, 10**7, is_folded=False)
    outbox = ScreenedOutbox(spool, "default", "robot", memory._handle.components.screen)
    outbox.put(map(parse_event, [shot(1), pose(1), shot(2)]), None)
    assert (outbox.step(), stored(log)) == (1, [])
    with closing(FrameScreener(outbox)) as screener:
        screener.step()
    outbox.close()
    assert [has_red(frame.image) for frame in stored(log)] == [False] * frames
    memory.append(pose(2))
    assert memory.status().captions == 1 - frames  # A stored frame is the server's to perceive.
    assert reasons(memory)[0].startswith("1 frames were dropped")


def test_a_mistyped_variable_is_not_taken_for_leave_to_store(local, monkeypatch):
    monkeypatch.setenv("WAYLOG_STORE_FRAMES", "flase")
    with pytest.raises(InvalidInputError, match="WAYLOG_STORE_FRAMES is true or false"):
        local.memory()
