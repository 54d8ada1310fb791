"""The route by which the viewer names a place."""

import pytest

pytestmark = pytest.mark.slow


def test_a_name_is_taken_however_it_is_written_and_a_bad_body_is_refused(server, memory):
    memory.name_place("Café bar", centre=(0, 0), radius=1)
    drawn = {
        "name": " cafe\N{COMBINING ACUTE ACCENT}\N{NO-BREAK SPACE}bar",
        "polygon": [[0, 0], [1, 0], [1, 1]],
    }
    assert server.client.post("/api/viewer/place", json=drawn).json() == {"taken": "Café bar"}
    for route in ("place", "order"):
        for body in (
            rb'{"\ud800": 1}',
            b'{"\xff": 1}',
            b'{"name": "\xff", "target": "\xff"}',
            b"[" * 100_000,
        ):
            reply = server.client.post(
                f"/api/viewer/{route}", content=body, headers={"Content-Type": "application/json"}
            )
            assert reply.status_code == 400
    assert [place.radius for place in memory.places()] == [1]
