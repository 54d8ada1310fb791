"""While an endpoint is down, frames wait. Only a frame that is itself at fault is rejected."""

import base64
from itertools import count
from types import SimpleNamespace

import pytest

from tests.cameras.conftest import RedFinder, decoded, encoded
from tests.cameras.test_frames import CAMERA, PIXELS, shot
from tests.openai_server import says, scripted
from tests.pixels.test_watching import BOWL, IN_BOWL, Camera, tidy
from tests.support import eventually, pose, reasons, running, values
from waylog import NotFoundError, UnavailableError
from waylog.api.operations import status_with_lag
from waylog.connectors import frame_wait
from waylog.models import outages, vision
from waylog.models.remote_vision import RemoteVision
from waylog.processors.outage_note import OutageNote
from waylog.schemas.events import Origin, PoseMeasured
from waylog.schemas.frames import FrameCaptured
from waylog.topics.log import OutgoingRecord

pytestmark = pytest.mark.slow
ROOM = says("A room.")


def shots(*times, pixels=PIXELS):
    frame = {"type": "frame", "image": base64.b64encode(encoded(pixels)).decode(), **CAMERA}
    return [event for time in times for event in (pose(time), {**frame, "time": time})]


def picture_of(request):
    return decoded(base64.b64decode(request["messages"][0]["content"][1]["image_url"]["url"].split(",")[1]))


class Endpoint:
    """A reply that a test changes as it goes."""

    def __init__(self, reply):
        self.reply = reply

    def __call__(self, request):
        return self.reply


@pytest.fixture(autouse=True)
def detected(monkeypatch):
    """The pictures that the local detector has run on. The captioner is behind the endpoint."""
    pictures = []

    class Counting(RedFinder):
        def detect(self, batch):
            pictures.extend(batch)
            return super().detect(batch)

    monkeypatch.setattr(vision, "_model_class", lambda name, _: Counting if name == "red" else RemoteVision)
    monkeypatch.setattr(outages, "FIRST_DELAY_SECONDS", 0.01)
    monkeypatch.setattr(outages, "MAX_DELAY_SECONDS", 0.05)
    monkeypatch.setenv("WAYLOG_DETECTOR", "red")
    monkeypatch.setenv("WAYLOG_CAPTIONER", "openai:eyes")
    return pictures


def test_frames_wait_in_sight_of_another_process_and_then_all_enter(place, monkeypatch, detected, caplog):
    memory = place.memory()
    with scripted(monkeypatch, endpoint := Endpoint(503)) as requests, running(place.memory()):
        memory.append(*shots(1, 2, 3, 4, 5, 6), pose(5000), wait=False)
        eventually(lambda: len(requests) > 20, 120)
        status = place.run("status")
        assert (status["waiting_frames"], status["rejects"]) == (6, 0)
        assert "answered 503" in status["outage"]["cause"]
        text = place.start("status").communicate()[0]
        assert "6 waiting for the perceiver\noutage    since 20" in text
        endpoint.reply = ROOM
        eventually(lambda: memory.status().captions == 6 and not any(memory.lag().values()))
    assert (reasons(memory), len(detected), status_with_lag(memory)["outage"]) == ([], 6, None)
    assert caplog.text.count("Frames wait") == 1


@pytest.mark.parametrize("status", [401, 403, 404, 429, 500, 502, b"\n<html>Log in to the Wi-Fi</html>"])
def test_a_status_that_an_operator_can_mend_loses_no_frame(memory, monkeypatch, status):
    with scripted(monkeypatch, *[status] * 20, ROOM):
        memory.append(*shots(1, 2))
    assert (memory.status().captions, reasons(memory)) == (2, [])


@pytest.mark.parametrize(("reply", "cause"), [(400, "400"), (500, "others do not"), (b"{", "cannot be read")])
def test_a_frame_that_alone_fails_is_rejected_and_the_camera_goes_on(memory, monkeypatch, reply, cause):
    with scripted(monkeypatch, lambda request: reply if len(picture_of(request)) == 25 else ROOM):
        memory.append(*shots(1), *shots(2, pixels=PIXELS[:25]), *shots(3))
    [reason] = reasons(memory)
    assert (cause in reason, memory.status().captions) == (True, 2)


def test_a_rate_limit_that_lets_only_other_requests_through_loses_no_frame(memory, monkeypatch):
    replies = iter([429] * 30)
    with scripted(
        monkeypatch, lambda request: next(replies, ROOM) if len(picture_of(request)) == 48 else ROOM
    ):
        memory.append(*shots(1))
    assert (memory.status().captions, reasons(memory)) == (1, [])


def test_an_ingest_says_that_it_waits_gives_up_and_goes_on_later(local, monkeypatch, caplog, tmp_path):
    monkeypatch.setenv("WAYLOG_ENDPOINT_WAIT", "1")
    with scripted(monkeypatch, ROOM):
        pass  # Its port is closed.
    (tmp_path / "red.png").write_bytes(encoded(PIXELS))
    memory, recording = local.memory(), local.file([pose(1), shot(1), pose(3), shot(3)])
    with pytest.raises(UnavailableError, match=r"(?s)cannot be reached.*frames stay"):
        memory.ingest(recording)
    assert "Frames wait for an endpoint" in caplog.text
    assert status_with_lag(memory)["waiting_frames"] == 2
    with scripted(monkeypatch, ROOM):
        assert local.memory().ingest(recording).rejected == 0
    assert (memory.status().captions, status_with_lag(memory)["outage"]) == (2, None)


def test_an_ingest_that_another_scope_holds_up_names_it(local, monkeypatch, tmp_path):
    monkeypatch.setenv("WAYLOG_ENDPOINT_WAIT", "1")
    (tmp_path / "red.png").write_bytes(encoded(PIXELS))
    recording = local.file([pose(1), shot(1)])
    with scripted(monkeypatch, 401):
        local.memory(scope="stuck").append(*shots(1), wait=False)
        with pytest.raises(UnavailableError, match="Frames of scope 'stuck' need it"):
            local.memory().ingest(recording, captioner="none")


def test_a_note_of_an_outage_stops_no_writer_whose_events_are_being_folded(monkeypatch, tmp_path):
    monkeypatch.setattr(frame_wait, "time", SimpleNamespace(monotonic=count(step=40).__next__))
    OutageNote(path := tmp_path / "outage.json").report("It is down.")
    wait = frame_wait.FrameWait(OutageNote(path), 60)
    for folded in (1, 2, 3, 4, 4):
        wait.check(folded)
    with pytest.raises(UnavailableError, match="It is down"):
        wait.check(4)


def test_a_mistyped_model_is_refused_before_any_frame_is_stored(local, memory, monkeypatch, tmp_path):
    (tmp_path / "red.png").write_bytes(encoded(PIXELS))
    recording = local.file([pose(1), shot(1)])
    with scripted(monkeypatch, 404, ROOM, models=["eyes"]):
        with pytest.raises(NotFoundError, match=r"no model eys\. It has eyes"):
            memory.ingest(recording, captioner="openai:eys")
        assert values(memory, "frames") == []
        assert memory.ingest(recording, captioner="openai:any name will do").rejected == 0


def test_frames_that_wait_for_a_model_that_never_comes_can_be_purged(local, monkeypatch, tmp_path):
    monkeypatch.setenv("WAYLOG_ENDPOINT_WAIT", "1")
    (tmp_path / "red.png").write_bytes(encoded(PIXELS))
    memory, recording = local.memory(), local.file([pose(1), shot(1), pose(3), shot(3)])
    with scripted(monkeypatch, lambda request: ROOM if request["model"] == "eyes" else 404):
        with pytest.raises(UnavailableError, match="404"):
            memory.ingest(recording, captioner="openai:eys")
        memory.purge(frames=True)
        memory.ingest(recording, captioner="openai:eyes")
    assert (memory.status().captions, reasons(memory)) == (2, [])


def test_a_writer_hears_of_the_outage_of_a_perceiver_that_is_not_its_own(local, monkeypatch, caplog):
    monkeypatch.setenv("WAYLOG_ENDPOINT_WAIT", "3")
    memory = local.memory()
    with scripted(monkeypatch, 401) as requests, running(local.memory()):
        memory.append(*shots(1), wait=False)
        eventually(lambda: requests)
        with pytest.raises(UnavailableError, match="OPENAI_API_KEY"):
            memory.append(*shots(2))
    assert caplog.text.count("Frames wait for the perceiver. The endpoint") == 1


def test_an_endpoint_that_never_answers_is_noticed_and_holds_up_no_stop(place, monkeypatch, caplog):
    monkeypatch.setattr(frame_wait, "QUIET_SECONDS", 0)
    memory, log = place.memory(), place.log()

    def once_noticed(request):
        eventually(lambda: "None was perceived" in caplog.text, 100)
        return ROOM

    with scripted(monkeypatch, once_noticed) as requests:
        with running(place.memory()):
            memory.append(*shots(1), wait=False)
            eventually(lambda: requests, 120)
        eventually(lambda: not log.has_members("perceiver"))
        assert (memory.lag()["perceiver"], reasons(memory), len(requests)) == (1, [], 1)
        memory.append(*shots(2))
    assert (memory.status().captions, reasons(memory)) == (2, [])


def test_a_frame_enters_even_after_its_source_has_stopped_waiting_for_its_number(local, monkeypatch):
    """Another program may number frames and other events as one source."""
    monkeypatch.setattr("waylog.processors.reorder_buffer.GAP_TIMEOUT_SECONDS", 0.05)
    memory = local.memory()
    memory.append(pose(1))
    frame = FrameCaptured(encoded(PIXELS), time=1, id="frame", origin=Origin("theirs", 0, live=True))
    later = PoseMeasured(2, 0, time=2, id="pose", origin=Origin("theirs", 1, live=True))
    with scripted(monkeypatch, endpoint := Endpoint(503)), running(local.memory()):
        local.log().append([OutgoingRecord.of("default", event) for event in (frame, later)])
        assert "did not come" in eventually(lambda: reasons(memory))[0]
        endpoint.reply = ROOM
        eventually(lambda: memory.status().captions and memory.objects())
    assert len(reasons(memory)) == 1


def test_a_relation_waits_for_its_verifier(local, monkeypatch):
    monkeypatch.setenv("WAYLOG_VERIFIER", "openai:checker")
    monkeypatch.setenv("WAYLOG_DETECTOR", "none")
    monkeypatch.setenv("WAYLOG_CAPTIONER", "none")
    memory = local.memory()
    memory.start_task(tidy({}))
    with scripted(monkeypatch, *[503] * 10, says("Yes.")):
        memory.append(*Camera().shows(BOWL, IN_BOWL))
    assert (memory.tasks().tasks[0].goals[0].status, reasons(memory)) == ("satisfied", [])
