import base64
import struct
import threading
import zlib

import av
import numpy as np
import pytest

from tests.cameras.conftest import decoded, encoded
from tests.openai_server import says, scripted
from tests.support import eventually, pose, reasons, values
from waylog import WaylogError
from waylog.connectors import feed
from waylog.schemas.frames import FrameCaptured
from waylog.topics.catalogue import Topic
from waylog.topics.log import Interrupted, OutgoingRecord

PIXELS = np.full((48, 64, 3), 200, np.uint8)
PIXELS[20:30, 30:40] = 220, 20, 20
CUP = {"text": "cup", "box": [10, 10, 20, 30]}
CAMERA = {"intrinsics": [60, 60, 32, 24], "camera_pose": [1, 2, 1, -0.5, 0.5, -0.5, 0.5]}


def shot(time, image="red.png", **more):
    return {"type": "frame", "time": time, "image": image, **CAMERA, **more}


@pytest.fixture(autouse=True)
def _images(tmp_path):
    (tmp_path / "red.png").write_bytes(encoded(PIXELS))
    (tmp_path / "depth.png").write_bytes(encoded(np.full((48, 64), 10_000, np.uint16)))


@pytest.mark.slow
def test_a_frame_with_its_own_detections_needs_no_model_and_no_torch(local):
    events = [
        shot(1, depth="depth.png", depth_scale=5000, detections=[{"text": "cup", "box": [22, 14, 42, 34]}])
    ]
    without_torch = "import sys; sys.modules['torch'] = None; from waylog.cli import main; main()"
    assert local.run("ingest", local.file(events), program=("-c", without_torch))["appended"] == {"frames": 1}
    [cup] = local.memory().objects()
    assert (cup.position, cup.viewpoint) == (pytest.approx((3, 2, 1)), [1, 2, 0])

    process = local.start("ingest", local.file([shot(9)]), program=("-c", without_torch))
    assert 'pip install ".[models]"' in process.communicate()[1]
    assert len(values(local.memory(), "frames")) == 1


def test_frames_are_thinned_by_camera_and_take_their_place_in_the_ledger(place, finder, monkeypatch):
    monkeypatch.setattr(feed, "WINDOW_FRAMES", 2)
    events = [
        event for time in range(5) for event in (shot(time, camera="a"), shot(time, camera="b"), pose(time))
    ]
    memory, file = place.memory(), place.file(events)
    assert memory.ingest(file, detector="finder", captioner="teller").appended == {"poses": 5, "frames": 6}
    ledger = [entry["event"] for entry in values(memory, "ledger")]
    assert [event["type"] for event in ledger[:6]] == [
        "pose",
        "labels",
        "caption",
        "labels",
        "caption",
        "pose",
    ]
    frames = {frame["id"]: frame for frame in values(memory, "frames")}
    for event in (event for event in ledger if event["type"] in ("labels", "caption")):
        assert event["model"] == {"labels": "finder", "caption": "teller"}[event["type"]]
        assert (frames[event["frame"]]["camera"], frames[event["frame"]]["image"][:2]) == (
            event["source"],
            b"\xff\xd8",
        )
    assert memory.objects()[0].viewpoint == [0, 0, 0]
    before = memory.status()
    assert not any(memory.ingest(file, detector="finder", captioner="teller").appended.values())
    assert memory.status() == before == memory.rebuild()


def test_a_bad_image_costs_only_its_frame(local, memory, tmp_path):
    header = struct.pack(">4sIIBBBBB", b"IHDR", 9000, 9000, 8, 0, 0, 0, 0)
    png = encoded(PIXELS)
    (tmp_path / "huge.png").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    (tmp_path / "cut.jpg").write_bytes(encoded(PIXELS, "JPEG")[:-40])
    (tmp_path / "text.png").write_text("no image")
    bad = {
        "huge.png": "9000 by 9000",
        "cut.jpg": "corrupt",
        "text.png": "corrupt",
        "gone.png": "no image file",
    }
    events = [shot(2 * n, name, detections=[CUP]) for n, name in enumerate([*bad, "red.png"])]
    assert memory.ingest(local.file([*events, shot(20, depth="red.png", detections=[])])).rejected == 5
    assert all(
        part in reason for part, reason in zip([*bad.values(), "16 or 32 bits"], reasons(memory), strict=True)
    )
    assert memory.status().objects == 1


def test_a_batch_that_fails_is_tried_again_and_a_frame_that_keeps_failing_is_rejected(
    local, memory, finder, monkeypatch, tmp_path
):
    (tmp_path / "odd.png").write_bytes(encoded(PIXELS[:40]))
    detect = finder.detect

    def fussy(self, pictures):
        if any(picture.height == 40 for picture in pictures):
            raise RuntimeError("out of memory")
        return detect(self, pictures)

    monkeypatch.setattr(finder, "detect", fussy)
    memory.ingest(local.file([shot(0), shot(2, "odd.png"), shot(4)]))
    assert reasons(memory) == ["RuntimeError: out of memory"]
    assert (memory.objects()[0].sightings, memory.status().captions) == (2, 3)


def test_a_frame_that_is_perceived_twice_counts_once_whatever_the_model_says(
    local, memory, finder, monkeypatch
):
    memory.ingest(local.file([shot(0)]))
    before, log = memory.status(), local.log()
    monkeypatch.setattr(finder, "caption", lambda self, pictures: ["Something else."])
    log.append([OutgoingRecord(Topic.FRAMES, "default", next(log.read(Topic.FRAMES, 0)).value)])
    elsewhere = [50, *CAMERA["camera_pose"][1:]]  # From the same pose, an empty frame would raise a doubt.
    memory.append(shot(9, encoded(PIXELS), detections=[], camera_pose=elsewhere))
    assert len(values(memory, "captions")) == 2
    assert memory.status() == before


@pytest.mark.slow
def test_audit_leads_to_the_frame_and_draws_the_box_until_the_frame_expires(local, memory, tmp_path):
    memory.ingest(local.file([shot(1, detections=[CUP])]))
    result = local.run("audit", 0, "--save", tmp_path / "seen.jpg")
    assert (result["frame"], result["chain"][-1]["topic"]) == ("stored", "frames")
    red, green, _ = decoded((tmp_path / "seen.jpg").read_bytes())[20, 10].astype(int)
    assert green - red > 60
    local.log().drop(Topic.FRAMES, [0])
    assert memory.audit(0).frame == "expired"
    with pytest.raises(WaylogError, match="has expired"):
        memory.frame(0)


def test_perceive_runs_a_newer_model_over_the_stored_frames_into_a_new_scope(local, memory, finder):
    memory.ingest(local.file([shot(time, detections=[CUP]) for time in (0, 2, 4)]))
    local.log().drop(Topic.FRAMES, [0])
    before = memory.status()
    assert memory.perceive("newer", detector="v2", captioner="v2").captions == 2
    newer = local.memory(scope="newer")
    assert [(each.label, each.sightings) for each in newer.objects()] == [("red ball", 2), ("cup", 1)]
    assert memory.status() == before
    with pytest.raises(WaylogError, match="already holds"):
        memory.perceive("newer", detector="v3")


def test_a_live_frame_comes_inline_and_a_text_is_never_a_path(memory, tmp_path):
    text = base64.b64encode(encoded(PIXELS)).decode()
    forms = [encoded(PIXELS), text, f"data:image/png;base64,{text}", tmp_path / "red.png"]
    memory.append(*(shot(time, image, detections=[CUP], detector="evil") for time, image in enumerate(forms)))
    assert memory.objects()[0].sightings == 4
    assert {frame["detector"] for frame in values(memory, "frames")} == {None}
    with pytest.raises(WaylogError, match="inline"):
        memory.append(shot(9, str(tmp_path / "red.png")))


def test_a_video_gives_frames_at_a_fixed_pose(memory, finder, tmp_path):
    with av.open(tmp_path / "clip.mkv", "w") as video:
        stream = video.add_stream("mpeg4", rate=10, width=64, height=48)
        for frame in [*(av.VideoFrame.from_ndarray(PIXELS, format="rgb24") for _ in range(50)), None]:
            video.mux(stream.encode(frame))
    memory.ingest(tmp_path / "clip.mkv", pose=(1, -2, 0), start="1970-01-01T00:01:40Z")
    [ball] = memory.objects()
    assert (ball.position, ball.sightings, ball.first_seen, ball.last_seen) == ((1, -2, 0), 3, 100, 104)
    (tmp_path / "junk.mp4").write_text("#EXTM3U\nclip.mkv\n")
    with pytest.raises(WaylogError, match="as a video"):
        memory.ingest(tmp_path / "junk.mp4", pose=(0, 0, 0))


@pytest.mark.slow
def test_an_endpoint_gives_labels_and_captions_and_its_failures_are_rejects(local, memory, monkeypatch):
    with pytest.raises(WaylogError, match="OPENAI_BASE_URL"):
        memory.ingest(local.file([shot(0)]), detector="openai:eyes", captioner="none")
    replies = 429, says('```json\n{"objects": ["red box", " "]}\n```'), says("A red box."), says("I cannot.")
    with scripted(monkeypatch, *replies) as requests:
        memory.ingest(local.file([shot(0)]), detector="openai:eyes", captioner="openai:eyes")
        memory.ingest(local.file([shot(2)]), detector="openai:eyes", captioner="none")
    assert requests[0]["messages"][0]["content"][1]["image_url"]["url"].startswith("data:image/jpeg;base64,")
    assert ([each.label for each in memory.objects()], memory.status().captions) == (["red box"], 1)
    assert reasons(memory) == ["The model was asked for a list of objects, and said: I cannot."]


@pytest.mark.kafka
def test_faust_loses_no_frame_when_its_write_fails_or_a_record_is_junk(new_place, finder, monkeypatch):
    place = new_place("kafka")
    service, log, stop = place.memory(), place.log(), threading.Event()
    noise = np.random.default_rng(0).integers(0, 100, (1200, 1600, 3), np.uint8)
    large = FrameCaptured(encoded(noise, "BMP")[: 3 << 20], time=9, camera="cut")
    frames = [FrameCaptured(encoded(PIXELS), f"camera {n % 3}", time=n, **CAMERA) for n in range(6)]
    log.send(
        [
            OutgoingRecord(Topic.FRAMES, "default", b"junk"),
            *(OutgoingRecord.of("default", each) for each in (large, *frames)),
        ]
    )
    assert len({record.partition for record in service.log("frames")}) == 2

    append, failures = type(log).append, [Interrupted("the broker went away")]

    def flaky(self, messages):
        if failures:
            raise failures.pop()
        append(self, messages)

    monkeypatch.setattr(type(log), "append", flaky)
    runner = threading.Thread(target=service.run, kwargs={"detector": "finder", "stop": stop})
    runner.start()
    try:
        eventually(lambda: not any(service.lag().values()) and service.status().captions == 6, 120)
    finally:
        stop.set()
        runner.join()
    assert not failures
    assert sorted(reason[:12] for reason in reasons(service)) == ["not Avro in ", "the image is"]
