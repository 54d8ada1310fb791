"""How the names and objects of described things pass from one task to another."""

import pytest

from tests.map.scenery import looks, thing
from tests.support import relation, report, values
from tests.tasks.jobs import job
from tests.tasks.test_things import chosen, fetch, store
from waylog import WaylogError
from waylog.projections.tasks.map_review import MapReview

pytestmark = pytest.mark.slow

__all__ = ["store"]


def test_a_resumed_task_takes_back_its_things_and_each_keeps_an_object_of_its_own(store):
    for name in ("first", "second"):
        store.start_task(fetch(name, count=2))
        store.cancel_task(name)
    store.resume_task("first")
    store.start_task(fetch("third", count=2))
    assert chosen(store) == {"crate 1": 2, "crate 2": 3, "crate 3": 4}


def test_a_task_is_not_resumed_beside_one_that_has_taken_its_things_name(store):
    store.start_task(fetch("first"))
    store.cancel_task("first")
    store.start_task(fetch("second"))
    with pytest.raises(WaylogError, match="task 'second' has taken the name 'crate'"):
        store.resume_task("first")


def test_a_resumed_task_takes_its_things_from_the_task_that_it_replaces(store):
    store.start_task({**fetch("first"), "priority": None})
    store.cancel_task("first")
    store.start_task({**fetch("second", **{"in": None}), "priority": None})
    assert chosen(store) == {"crate": 1}
    store.resume_task("first")
    assert chosen(store) == {"crate": 2}


def deliver_at_once(store):
    store.append(*looks([5, 6], thing("crate", 22), x=20))
    assert store.start_task({**fetch(), "things": [{"name": "crate"}]}).tasks[0].status == "done"
    assert chosen(store) == {"crate": 22}


def test_a_person_binds_the_object_that_a_done_task_chose(store):
    deliver_at_once(store)
    store.start_task({"task": "mine", "goals": [{"goal": "g", "fact": ["held", "my crate"]}]})
    store.bind("my crate", store.tasks().bindings[0].object)
    assert chosen(store) == {"my crate": 22}


def test_a_task_in_force_chooses_again_when_a_person_binds_its_object(store):
    store.start_task({**fetch(), "entities": ["my crate", "dock"]})
    store.bind("my crate", store.tasks().bindings[0].object)
    assert chosen(store) == {"crate": 3, "my crate": 2}


def test_a_later_task_that_uses_a_things_name_inherits_neither_its_object_nor_its_facts(store):
    deliver_at_once(store)
    overview = store.start_task({"task": "later", "goals": [{"goal": "g", "fact": ["at", "crate", "dock"]}]})
    assert ([task.goals[0].status for task in overview.tasks], chosen(store)) == (
        ["satisfied", "pending"],
        {},
    )
    assert [change["rule"] for change in values(store, "mutations") if change["type"] == "binding"] == [
        "choose"
    ] * 2


def test_a_second_job_is_not_done_by_what_was_said_of_the_first_ones_unmapped_thing(store):
    drum = {"things": [{"name": "drum", "in": "store"}]}
    steps = [{"goal": "g", "fact": ["at", "drum", "dock"], "once": True}]
    store.start_task(fetch("first", steps) | drum)
    store.append(report(10, "g", task="first"), relation(11, "at drum dock", source="operator"))
    overview = store.start_task(fetch("second", steps) | drum)
    assert [task.status for task in overview.tasks] == ["done", "open"]


def test_a_later_task_does_not_inherit_that_a_place_was_clear(store):
    ban = [{"goal": "g", "fact": ["at", "crate", "dock"], "value": False, "once": True}]
    store.start_task(fetch("first", ban))
    store.append(*looks([5, 6], thing("crate", 22), x=20))
    overview = store.start_task({"task": "later", "goals": ban})
    assert [task.status for task in overview.tasks] == ["done", "open"]


def test_planning_that_never_settles_costs_one_record(memory, monkeypatch):
    monkeypatch.setattr(MapReview, "review", lambda self, tasks: True)
    memory.append(job("a: open fridge once"))
    assert ["does not settle" in reject["reason"] for reject in values(memory, "rejects")] == [True]
