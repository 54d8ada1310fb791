"""A handler is made to raise, as a bug in a fold would."""

import errno
import socket
from urllib.request import urlopen

import pytest

from tests.support import eventually, frame, labels, pose, relation, report, running, task, values
from waylog import WaylogError
from waylog.projections.map.graph import ObjectGraph
from waylog.projections.tasks import gate
from waylog.projections.tasks.grounding import FactGrounding
from waylog.projections.tasks.planner import Planner
from waylog.topics.log import OutgoingRecord

pytestmark = pytest.mark.slow


@pytest.fixture
def bug(monkeypatch):
    """A sighting of a gremlin raises, after it has changed the graph."""
    record = ObjectGraph.record

    def faulty(self, before, after, seen):
        record(self, before, after, seen)
        if seen.sighting.label == "gremlin":
            raise ZeroDivisionError("made to raise")

    with monkeypatch.context() as patch:
        patch.setattr(ObjectGraph, "record", faulty)
        yield patch


def seen(memory):
    return sorted((state.label, state.sightings) for state in memory.objects())


@pytest.mark.parametrize("batch_size", [1, 500])
def test_a_fault_costs_one_record(place, bug, batch_size):
    memory, other = place.memory(batch_size=batch_size), place.memory(scope="other")
    memory.append(*frame(1, 0, 0, "cup"), *frame(2, 0, 0, "cup", "gremlin"), *frame(3, 0, 0, "cup"))
    other.append(*frame(1, 0, 0, "sofa"))
    assert (seen(memory), seen(other)) == ([("cup", 2)], [("sofa", 1)])
    status, [reject] = memory.status(), values(memory, "rejects")
    assert (status.faults, status.rejects, other.status().faults) == (1, 1, 0)
    assert reject["fault"]
    assert f"offset {reject['offset']}: ZeroDivisionError: made to raise" in reject["reason"]
    assert len(values(memory, "mutations")) == 2

    assert memory.rebuild() == status
    assert memory.verify().digest == status.digest
    assert memory.as_of(reject["offset"]).status().faults == 1
    assert seen(memory.as_of(reject["offset"])) == [("cup", 1)]
    if place.kafka:
        assert place.memory(home=place.home / "replica").status() == status

    bug.undo()
    assert memory.rebuild().faults == 0
    assert seen(memory) == [("cup", 3), ("gremlin", 1)]


def test_many_faults_in_one_batch_leave_the_rest_whole(local, bug):
    events = [event for n in range(60) for event in frame(n, n, 0, "gremlin" if n % 3 else "cup", "sofa")]
    memory, clean = local.memory(), local.memory(scope="clean")
    memory.ingest(local.file(events))
    clean.ingest(local.file([event for event in events if "gremlin" not in event.get("labels", ())]))
    assert (memory.status().faults, memory.status().digest) == (40, clean.status().digest)


def test_an_observation_that_waited_is_set_aside_and_not_its_pose(memory, bug):
    memory.append(
        pose(1), labels(1.5, "gremlin"), labels(1.6, "cup"), pose(2, 1), pose(3, 2), labels(3, "sofa")
    )
    assert seen(memory) == [("cup", 1), ("sofa", 1)]
    assert (memory.status().faults, memory.status().waiting) == (1, 0)
    [reject] = memory.log("rejects")
    assert memory.audit(reject.offset, topic="rejects").chain[1].value["event"]["time"] == 1.5


def test_a_live_task_pauses_until_it_is_resumed_even_when_the_fold_is_mended(place, bug):
    memory, told = place.memory(), []
    memory.append(task("on cup tray"), relation(1, "on cup tray", source="operator"))
    memory.append(*frame(2, 0, 0, "gremlin"))
    memory.append(relation(3, "on cup table", source="operator"))
    [paused] = memory.tasks().tasks
    assert (paused.status, paused.goals[0].status) == ("paused", "withdrawn")
    assert "set aside" in paused.reason

    bug.undo()
    assert memory.rebuild().faults == 0
    assert memory.tasks().tasks[0].status == "paused"
    with running(memory, lambda instruction: told.append((instruction.text, is_resumed))):
        is_resumed = False
        memory.append(*frame(4, 0, 0, "cup"))
        eventually(lambda: not any(memory.lag().values()))
        is_resumed = True
        memory.resume_task("tidy")
        assert eventually(lambda: told)[0] == ("Put the cup on the tray.", True)


def test_a_command_that_faults_tells_its_caller(memory, monkeypatch):
    memory.append(*frame(1, 0, 0, "cup"))
    monkeypatch.setattr(ObjectGraph, "rewrite", lambda *arguments: {}["made to raise"])
    with pytest.raises(WaylogError, match=r"a fault in Waylog.*KeyError"):
        memory.confirm(memory.objects()[0].id)


def test_the_metrics_count_faults(memory, bug):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with running(memory, metrics=str(port)):
        eventually(lambda: memory._handle.log.has_members("projector"))
        memory.append(*frame(1, 0, 0, "gremlin"))
        counted = b'waylog_faults_total{role="projector"} 1.0'
        assert eventually(lambda: counted in urlopen(f"http://127.0.0.1:{port}/metrics").read())


def test_a_full_disk_sets_nothing_aside(memory, monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    memory.append(task("on cup tray"))
    with monkeypatch.context() as patch:
        patch.setattr(gate, "admit", full)
        with pytest.raises(OSError, match="No space"):
            memory.append(relation(1, "on cup tray", source="operator"))
    memory.append(pose(2))
    assert (memory.status().rejects, memory.tasks().tasks[0].goals[0].status) == (0, "satisfied")


def test_an_observation_that_waited_is_set_aside_when_the_tasks_raise_on_it(memory, monkeypatch):
    memory.append(*frame(1, 0, 0, "cup"), task("on cup tray"))
    memory.bind("cup", memory.objects()[0].id)
    apply = FactGrounding.apply
    monkeypatch.setattr(
        FactGrounding, "apply", lambda *given: {}["made to raise"] if given[2] > 1 else apply(*given)
    )
    memory.append(labels(1.5, "cup"), pose(2), pose(3), pose(4))
    assert (memory.status().faults, memory.status().waiting) == (1, 0)


def test_a_recorded_tasks_deadline_that_raises_costs_one_record(local, memory, monkeypatch):
    finish = Planner.finish
    monkeypatch.setattr(
        Planner,
        "finish",
        lambda self, review: {}["raise"] if self.step.entry.event.type == "pose" else finish(self, review),
    )
    events = [task("on cup tray"), report(1, "g1"), *(pose(time) for time in range(20, 30))]
    assert memory.ingest(local.file(events)).rejected == memory.status().faults == 1


def test_an_output_that_cannot_be_written_is_reported_and_the_scope_goes_on(memory, monkeypatch):
    of = OutgoingRecord.of

    def faulty(scope, value, *arguments, **options):
        if getattr(getattr(value, "after", None), "label", None) == "gremlin":
            raise OverflowError("made to raise")
        return of(scope, value, *arguments, **options)

    monkeypatch.setattr(OutgoingRecord, "of", faulty)
    memory.append(*frame(1, 0, 0, "gremlin"), *frame(2, 0, 0, "cup"))
    [reject] = values(memory, "rejects")
    assert (reject["fault"], "OverflowError" in reject["reason"]) == (True, True)
    assert seen(memory) == [("cup", 1), ("gremlin", 1)]
