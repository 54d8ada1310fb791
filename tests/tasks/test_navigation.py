from tests.support import frame, pose, relation, report, task, values
from tests.tasks.bench import Bench


def test_a_drive_ends_with_a_pose_near_its_destination_and_the_task_before_it_goes_on():
    bench = Bench("inside block bowl", "on cup tray").command("goto", task="drive", destination=[9, 0, 0])
    bench.then("inside block bowl", "finished").send(pose(5, 8.0))
    assert (bench.task("drive").goals[0].status, bench.plan) == ("pending", [None, "g2"])
    bench.send(pose(6, 8.6)).then("finished")
    assert (bench.task("drive").goals[0].status, bench.plan) == ("satisfied", ["g2"])


def test_a_pose_can_be_what_ends_the_wait_for_evidence():
    bench = Bench("inside block bowl").then("finished")
    assert bench.send(pose(5.9)).plan == [None, "g1"]
    assert bench.send(pose(6)).plan == ["g1"]


def test_a_repair_of_a_thing_last_seen_far_off_begins_with_a_drive_that_ends_if_it_is_needless(memory):
    memory.append(*frame(1, 20, 0, "block"), pose(2, 0, 0))
    memory.start_task(task("inside block bowl"))
    memory.bind("block", memory.objects()[0].id)
    memory.append(relation(3, "inside block bowl", source="operator"), report(4, "g1"))
    memory.append(relation(5, "inside block bowl", False, "operator"))
    assert values(memory, "instructions")[-1]["destination"] == [20, 0, 0]
    memory.append(relation(6, "inside block bowl", source="operator"))
    assert {each.task[:4]: each.status for each in memory.tasks().tasks} == {
        "goto": "cancelled",
        "tidy": "open",
    }
