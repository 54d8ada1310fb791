from tests.cameras.test_privacy import has_red, inline, shot, stored
from tests.support import pose, reasons


def test_a_posted_frame_is_blanked_or_rejected(serve, local, memory, monkeypatch):
    monkeypatch.setenv("WAYLOG_BLANK", "person")
    monkeypatch.setenv("WAYLOG_BLANK_DETECTOR", "none")
    person = {"text": "person", "box": [60, 20, 90, 70]}
    serve(local).append(pose(1), inline(shot(1, detections=[person])), inline(shot(2)))
    assert [has_red(frame.image) for frame in stored(local.log())] == [False]
    assert "brings no detections" in reasons(memory)[0]
