import pytest

from tests.alerts.scenes import FIRE_EXIT, PALLET, rule, tick, told
from tests.support import eventually, labels, pose


@pytest.mark.slow
def test_an_alert_is_set_listed_streamed_and_resumed_over_http(server):
    server.append(FIRE_EXIT, pose(0), labels(0, PALLET))
    fields = {"name": "blocked", "find": "pallet", "in": "fire exit", "for": 120}
    [listed] = server.client.post("/api/alert", json=fields).json()["alerts"]
    assert listed.items() >= (fields | {"state": "pending", "since": 0}).items()
    refusal = server.client.post("/api/alert", json=fields | {"in": "attic"})
    assert "no place 'attic'" in refusal.json()["error"]
    server.append(tick(240))
    assert server.get("alerts")["alerts"][0]["state"] == "raised"
    server.client.post("/api/alert", json={"name": "blocked", "forget": True}).raise_for_status()

    *events, _ = server.stream(offset=0)
    assert [event.name for event in events] == [*["mutation"] * 3, "alert", "mutation", "alert"]
    assert [event.id for event in events] == ["1-0", "2-0", "3-0", "3-0-1", "4-0-1", "4-0-2"]
    assert [event.data["value"]["state"] for event in events[3::2]] == ["raised", "cleared"]
    for position, event in enumerate(events, 1):
        assert server.stream({"Last-Event-ID": event.id})[:-1] == events[position:]
    assert server.stream(offset=3)[:-1] == events[4:]


@pytest.mark.slow
def test_a_server_that_starts_in_silence_raises_the_alert_that_was_pending(place, serve):
    (memory := place.memory()).append(FIRE_EXIT, rule(1), pose(0), labels(0, PALLET))
    serve(place)
    assert eventually(lambda: told(memory)) == [("raised", 1)]
