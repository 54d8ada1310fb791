"""Steps, things and times in a task that a language model drafts."""

import json

import pytest

from tests.openai_server import says, scripted
from waylog import RefusedError
from waylog.cli.task_display import format_draft

pytestmark = pytest.mark.slow  # The SDK takes two seconds to import.

CRATES = {"find": "crate", "in": "store", "count": 2}


def goal(predicate, thing, target=None, **more):
    return {"predicate": predicate, "thing": thing, "target": target, **more}


@pytest.fixture
def draft(memory, monkeypatch):
    def draft(*goals, entities=("fridge", "milk"), zone="Europe/Berlin", **more):
        with scripted(monkeypatch, says(json.dumps({"goals": goals, **more}))):
            return memory.draft_task("Do it", name="job", entities=entities, zone=zone)

    for x, name in enumerate(("store", "dock")):
        memory.name_place(name, centre=(10 * x, 0), radius=2)
    return draft


def test_a_draft_has_steps_a_false_goal_a_priority_and_times_and_starts(memory, draft):
    drafted = draft(
        goal("open", "fridge", value=True, once=True, after=[]),
        goal("inside", "milk", "fridge", value=False, once=False, after=[1]),
        priority=0,
        deadline="2030-07-01T17:00",
        repair_window="18:00-06:00",
    )
    assert [" ".join(line.split()) for line in format_draft(drafted).splitlines()[2:]] == [
        "g1 open(fridge) once",
        "g2 not inside(milk, fridge) g1",
        "",
        "priority 0",
        "deadline 2030-07-01T17:00:00+02:00",
        "repair_window 18:00-06:00",
        "zone Europe/Berlin",
    ]
    [task] = memory.start_task(drafted).tasks
    assert (task.active.instruction, task.priority, task.deadline) == ("Open the fridge.", 0, 1909148400)


def test_a_draft_describes_things_and_needs_no_entity_where_places_are_named(memory, draft):
    goals = goal("at", CRATES, "dock", once=True), goal("at", "robot", "store", once=True, after=[1])
    drafted = draft(*goals, entities=(), schedule="mon-fri 07:00", zone="+01:00")
    assert (drafted["things"], drafted["zone"]) == ([{"name": "crate", "in": "store", "count": 2}], "+01:00")
    assert "any 2 from store" in format_draft(drafted)
    [task] = memory.start_task(drafted).tasks
    assert (task.next_run % 86400, [goal.goal for goal in task.goals]) == (6 * 3600, ["g1.1", "g1.2", "g2"])


def test_a_schedule_is_in_the_machines_zone_by_default(draft, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert draft(goal("open", "fridge", once=True), schedule="07:00", zone=None)["zone"] == "Asia/Tokyo"


@pytest.mark.parametrize(
    ("drafted", "more", "cause"),
    [
        (goal("open", "fridge", after=[1]), {}, "cycle: g1 after g1"),
        (goal("open", "fridge", after=[7]), {}, "unknown goal 'g7'"),
        (goal("at", {**CRATES, "in": "attic"}, "dock"), {}, "unknown place 'attic'"),
        (goal("open", "fridge", once=True), {"schedule": "often"}, "the schedule 'often' is not valid"),
        (goal("open", "fridge"), {"deadline": "soon"}, "the deadline 'soon' is no date"),
    ],
)
def test_a_draft_that_could_not_start_is_refused_with_the_cause(draft, drafted, more, cause):
    with pytest.raises(RefusedError, match=cause):
        draft(drafted, **more)
