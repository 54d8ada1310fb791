"""An ingest does no needless work, which is shown by counting it."""

import json
from threading import current_thread

from waylog import Memory
from waylog.schemas.codec import codec


def test_the_processors_of_an_ingest_decode_nothing_that_it_has_just_encoded(tmp_path, monkeypatch):
    poses = [{"type": "pose", "time": time, "x": time, "y": 0} for time in range(200)]
    (path := tmp_path / "poses.jsonl").write_text("\n".join(map(json.dumps, poses)))
    decoded, fields = [], codec.fields
    monkeypatch.setattr(codec, "fields", lambda *given: decoded.append(current_thread()) or fields(*given))
    with Memory(tmp_path / "home") as memory:
        assert memory.ingest(path).appended == {"poses": 200}
    assert set(decoded) <= {current_thread()}  # The wait's own view may fold what is not stored yet.
