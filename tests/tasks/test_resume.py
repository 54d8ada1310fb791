"""Resuming a task whose described things another task has had meanwhile."""

import pytest

from tests.support import values
from tests.tasks.jobs import job
from tests.tasks.test_things import chosen, fetch, store
from waylog import WaylogError
from waylog.projections.tasks.map_review import MapReview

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


def test_planning_that_never_settles_costs_one_record(memory, monkeypatch):
    monkeypatch.setattr(MapReview, "review", lambda self, tasks: True)
    memory.append(job("a: open fridge once"))
    assert ["does not settle" in reject["reason"] for reject in values(memory, "rejects")] == [True]
