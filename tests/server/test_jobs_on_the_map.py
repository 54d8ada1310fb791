import json

import pytest

from tests.map.scenery import looks, thing
from tests.support import pose


@pytest.mark.slow
def test_a_job_with_a_described_thing_and_a_drive_to_a_place_go_over_http(server):
    def last(topic):
        return json.loads(server.client.get(f"/api/log?topic={topic}").text.splitlines()[-1])["value"]

    dock = {"type": "place", "time": 0, "name": "dock", "centre": [22, 0], "radius": 2}
    server.append(dock, *looks([1, 2], thing("crate", 2)))
    server.append({"type": "goto", "time": 3, "task": "lost", "place": "attic"})
    assert "unknown place 'attic'" in last("rejects")["reason"]

    goals = [{"goal": "g", "fact": ["at", "crate", "dock"], "once": True}]
    server.append({"type": "task", "time": 3, "task": "fetch", "things": [{"name": "crate"}], "goals": goals})
    assert [position[0] for position in last("instructions")["positions"].values()] == [2, 22]
    report = {"type": "report", "task": "fetch", "goal": "g", "status": "finished", "stationary": True}
    server.append(report | {"time": 10}, *looks([11, 12], thing("crate", 22), x=20), pose(13))
    assert server.get("tasks")["tasks"][0]["status"] == "done"

    server.append({"type": "goto", "time": 14, "task": "drive", "place": "dock"})
    assert last("instructions")["destination"] == [22, 0, 0]
