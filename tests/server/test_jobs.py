import pytest

from tests.support import relation, report
from tests.tasks.jobs import job


@pytest.mark.slow
def test_a_job_is_started_followed_and_ended_over_http(server):
    goals = "a: open fridge once", "b: not inside milk fridge once after a"
    server.append(job(*goals, priority=2, deadline="1970-01-01T00:00:03Z"))
    [task] = server.get("tasks")["tasks"]
    assert (task["priority"], task["deadline"], task["late"]) == (2, 3, False)
    assert task["goals"][1].items() >= {"value": False, "after": ["a"], "reason": "waits for a"}.items()
    server.append(relation(1, "open fridge", source="operator"), report(2, "a"))
    server.append(relation(4, "inside milk fridge", False, "operator"), report(5, "b"))
    [task] = server.get("tasks")["tasks"]
    assert (task["status"], task["late"]) == ("done", True)
