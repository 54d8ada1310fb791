"""Goals that the map settles and withdraws, with no `relation` event."""

import math
from itertools import pairwise

import numpy as np
import pytest

from tests.cameras.conftest import encoded
from tests.map.scenery import the
from tests.support import labels, pose, relation, report, task, values
from waylog import NotFoundError
from waylog.evaluation.changes.camera import CAMERA_HEIGHT, Pose2D

pytestmark = pytest.mark.slow

WIDTH, HEIGHT, FOCAL = 320, 240, 240


def box(text, x, y, z, size, **more):
    return {"text": text, "position": [x, y, z], "extent": size, **more}


def cup(x=2.0, y=0.0, z=0.8, **more):
    return box("cup", x, y, z, [0.08, 0.08, 0.1], **more)


def tray(x=2.0, y=0.0):
    return box("tray", x, y, 0.74, [0.3, 0.3, 0.02])


ON, BESIDE = cup(y=0.1), cup(y=0.28)


def see(memory, times, *things, x=0.0, y=0.0):
    memory.append(*(event for time in times for event in (pose(time, x, y), labels(time, *things))))


def start(memory, *facts, bind=("cup", "tray"), **more):
    memory.append(task(*facts, **more))
    for name in bind:
        memory.bind(name, the(memory, name).id)


def job(name, *facts, **more):
    goals = [{"goal": f"g{n}", "fact": fact.split(), "once": True} for n, fact in enumerate(facts, 1)]
    for earlier, goal in pairwise(goals):
        goal["after"] = [earlier["goal"]]
    return {"task": name, "priority": 0, "goals": goals, **more}


def goals(memory, name="tidy"):
    return [goal.status for summary in memory.tasks().tasks if summary.task == name for goal in summary.goals]


def rgbd(time, **solids):
    """A pose and a frame of boxes in a bare room, each given by two corners, with a detection of each."""
    rows, columns = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    rays = np.stack([np.ones_like(rows), (WIDTH / 2 - columns) / FOCAL, (HEIGHT / 2 - rows) / FOCAL], -1)
    depths, owners = np.full(rows.shape, 4.5), np.full(rows.shape, "", object)
    for name, corners in solids.items():
        hits = (np.array(corners)[:, None, None] - (0, 0, CAMERA_HEIGHT)) / rays
        entry, leaving = hits.min(0).max(-1), hits.max(0).min(-1)
        is_nearest = (entry < leaving) & (entry < depths)
        depths[is_nearest], owners[is_nearest] = entry[is_nearest], name
    areas = {name: np.nonzero(owners == name) for name in solids}
    frame = {
        "type": "frame",
        "time": time,
        "image": encoded(np.full((HEIGHT, WIDTH, 3), 128, np.uint8)),
        "depth": encoded((1000 * depths).astype(np.uint16)),
        "intrinsics": [FOCAL, FOCAL, WIDTH / 2, HEIGHT / 2],
        "camera_pose": Pose2D(0, 0, 0).camera,
        "detections": [
            {
                "text": name,
                "score": 0.95,
                "box": [int(n) for n in (u.min(), v.min(), u.max() + 1, v.max() + 1)],
            }
            for name, (v, u) in areas.items()
        ],
    }
    return [pose(time), frame]


def test_rgbd_frames_with_boxes_satisfy_a_goal_withdraw_it_and_bring_its_repair(place):
    memory, top = place.memory(), CAMERA_HEIGHT - 0.5
    table = (1.4, -0.4, top - 0.03), (2.1, 0.4, top)

    def film(times, y):
        cup = (1.65, y - 0.05, top), (1.75, y + 0.05, top + 0.14)
        memory.append(*(event for time in times for event in rgbd(time, table=table, cup=cup)))

    film([1, 2], y=0.8)
    start(memory, "on cup table", bind=("cup", "table"), time=3)
    assert goals(memory) == ["pending"]
    film([10, 11], y=0.0)
    memory.append(report(12, "g1"))
    assert goals(memory) == ["satisfied"]

    film([20, 21, 22], y=-0.8)
    assert goals(memory) == ["withdrawn"]
    [repair] = memory.log("repairs")
    frames = {
        link.value["time"]
        for link in memory.audit(repair.offset, topic="repairs").chain
        if link.topic == "labels"
    }
    assert frames >= {20, 21}
    instruction = values(memory, "instructions")[-1]
    assert instruction["repair"]
    assert math.dist(instruction["positions"]["cup"], (1.7, -0.8, top + 0.07)) < 0.1

    film([30, 31], y=0.1)
    assert goals(memory) == ["satisfied"]
    assert "relation" not in {entry["event"]["type"] for entry in values(memory, "ledger")}
    assert not values(memory, "rejects")


def test_it_takes_two_sightings_to_satisfy_a_goal_and_two_to_withdraw_it(memory):
    see(memory, [1, 2], BESIDE, tray())
    start(memory, "on cup tray")
    story = []
    for time, where in enumerate([ON, ON, BESIDE, ON, BESIDE, BESIDE], 10):
        see(memory, [time], where, tray())
        story += goals(memory)
    assert story == ["pending", *["satisfied"] * 4, "withdrawn"]
    [support, _] = memory.why("on(cup, tray)").supports
    assert (support.value, support.evidence.source, support.evidence.time) == (False, "map", 15)


@pytest.mark.parametrize(
    ("times", "score"),
    [([10, 10.1], 0.9), ([10, 30], 0.9), ([10, 11], 0.5)],
    ids=["close", "far apart", "weak"],
)
def test_sightings_that_the_gates_hold_back_are_candidates_and_no_rejects(memory, times, score):
    see(memory, [1, 2], BESIDE, tray())
    start(memory, "on cup tray")
    see(memory, times, cup(y=0.1, score=score), tray())
    assert goals(memory) == ["pending"]
    assert [candidate.value for candidate in memory.tasks().candidates] == [True]
    assert not values(memory, "rejects")


def test_neither_noise_at_an_edge_nor_a_missed_detection_withdraws_a_goal(memory):
    see(memory, [1, 2], ON, tray())
    start(memory, "on cup tray")
    assert goals(memory) == ["satisfied"]
    see(memory, range(10, 15), cup(y=0.18), tray())
    see(memory, range(15, 20), tray())
    assert (goals(memory), values(memory, "repairs")) == (["satisfied"], [])


def test_a_cup_that_is_carried_off_on_its_tray_is_still_on_it(memory):
    see(memory, [1, 2], ON, tray())
    start(memory, "on cup tray")
    see(memory, [50, 51, 52], cup(22, 0.1), tray(22), x=20)
    assert (goals(memory), values(memory, "repairs")) == (["satisfied"], [])


def test_a_table_that_is_bound_at_the_first_glimpse_grows_to_hold_what_is_on_its_far_end(memory):
    def table(y, length):
        return box("table", 2, y, 0.73, [0.8, length, 0.04])

    see(memory, [1, 2], table(-0.8, 0.4))
    see(memory, [20, 21], table(0.8, 0.4), cup(y=0.3))
    memory.append(task("on cup table"))
    memory.bind("table", min(memory.find("table").objects, key=lambda state: state.position[1]).id)
    memory.bind("cup", the(memory, "cup").id)
    see(memory, range(40, 50), table(0, 2), cup(y=0.3))
    assert (len(memory.find("table").objects), goals(memory)) == (1, ["satisfied"])


@pytest.mark.parametrize(
    ("predicate", "position"),
    [("inside", (2, 0, 0.7)), ("at", (2, 0.35, 0.7)), ("next_to", (2, 0.35, 0.7)), ("under", (2, 0, 0.2))],
)
def test_each_relation_settles_its_predicate_and_a_goal_that_it_be_false(memory, predicate, position):
    if predicate in ("next_to", "under"):
        memory.define_predicate(predicate, "Put the {thing} by the {target}.", kind="state")
    crate = box("box", 2, 0, 0.8, [0.4, 0.4, 0.4])
    see(memory, [1, 2], cup(*position), crate)
    start(memory, f"{predicate} cup box", bind=("cup", "box"))
    assert goals(memory) == ["satisfied"]
    memory.start_task(
        {"task": "away", "goals": [{"goal": "g", "fact": [predicate, "cup", "box"], "value": False}]}
    )
    assert goals(memory, "away") == ["pending"]
    see(memory, [20, 21, 22], cup(y=2), crate)
    assert goals(memory, "away") == ["satisfied"]


def test_a_position_in_a_named_place_settles_at_and_leaves_a_hold_alone(memory):
    memory.name_place("Kitchen", centre=(2, 0), radius=1)
    see(memory, [1, 2], cup())
    start(memory, "at cup kitchen", "inside cup bowl", bind=["cup"])
    memory.append(relation(3, "inside cup bowl", source="operator"))
    see(memory, range(4, 30, 2), cup())
    assert goals(memory) == ["satisfied", "satisfied"]
    memory.name_place("kitchen", centre=(9, 0), radius=1)
    see(memory, [31, 32], cup())
    assert goals(memory) == ["withdrawn", "satisfied"]


def test_a_label_with_no_position_and_a_thing_in_the_gripper_have_not_been_put_anywhere(memory):
    memory.name_place("kitchen", centre=(0, 0), radius=3)
    see(memory, [1, 2], "bowl")
    start(memory, "at cup kitchen", "at bowl kitchen", bind=["bowl"])
    memory.append(relation(3, "held cup", source="gripper"))
    see(memory, [4, 5], cup(), "bowl")
    memory.bind("cup", the(memory, "cup").id)
    assert goals(memory) == ["pending", "pending"]
    memory.append(relation(6, "held cup", False, "gripper"))
    see(memory, [7, 8], cup())
    assert goals(memory) == ["satisfied", "pending"]


def test_no_fact_changes_while_no_task_is_in_force_and_the_next_task_catches_up(memory):
    see(memory, [1, 2], ON, tray())
    start(memory, "on cup tray")
    memory.cancel_task("tidy")
    facts = memory.tasks().facts
    see(memory, [10, 11], BESIDE, tray())
    assert memory.tasks().facts == facts
    memory.start_task(job("again", "on cup tray"))
    assert goals(memory, "again") == ["pending"]


def test_a_queued_job_is_judged_by_the_map_as_it_is_when_its_turn_comes(memory):
    see(memory, [1, 2], ON, tray())
    memory.start_task(job("first", "open door"))
    memory.start_task(job("second", "on cup tray"))
    for name in ("cup", "tray"):
        memory.bind(name, the(memory, name).id)
    see(memory, [10, 11], BESIDE, tray())
    memory.append(relation(12, "open door", source="operator"), report(13, "g1", task="first"))
    assert values(memory, "instructions")[-1]["task"] == "second"


def test_poses_settle_where_a_robot_is_and_its_instruction_is_a_drive(memory):
    memory.name_place("dock", centre=(0, 10), radius=1)
    memory.append(pose(1), task("at robot dock"))
    [instruction] = values(memory, "instructions")
    assert instruction["destination"] == pytest.approx([0, 10, math.pi / 2])
    assert instruction["positions"] == {"dock": [0, 10, 0]}
    story = []
    for time, y in enumerate([8.9, 9.1, 8.9, 8.5], 2):
        memory.append(pose(time, 0, y), pose(time, 0, 10, robot="other"))
        story += goals(memory)
    assert story == ["pending", "satisfied", "satisfied", "withdrawn"]


def test_a_round_of_places_ends_though_one_lies_within_another(memory):
    memory.name_place("hall", centre=(10, 0), radius=5)
    memory.name_place("desk", centre=(10, 0), radius=1)
    memory.name_place("dock", centre=(0, 0), radius=1)
    memory.append(pose(1))
    memory.start_task(job("round", "at robot hall", "at robot desk", "at robot dock"))
    for number, x in enumerate([6, 10, 0], 1):
        assert values(memory, "instructions")[-1]["goal"] == f"g{number}"
        memory.append(pose(10 * number, x), report(10 * number + 1, f"g{number}", task="round"))
    assert [summary.status for summary in memory.tasks().tasks] == ["done"]


def test_a_job_that_sends_its_robot_to_an_unknown_place_is_refused_with_the_cause(memory):
    with pytest.raises(NotFoundError, match="unknown place 'dok' in goal 'g1'"):
        memory.start_task(job("home", "at robot dok"))
    memory.start_task(job("declared", "at robot dok", entities=["robot", "dok"]))
    memory.start_task(job("tabletop", "at block shelf"))
    memory.start_task({"task": "plain", "goals": [{"goal": "g", "fact": ["at", "robot", "corner"]}]})
    assert len(memory.tasks().tasks) == 3


def test_a_goal_may_be_changed_to_any_named_place(memory):
    memory.name_place("dock", centre=(0, 0), radius=1)
    memory.append(pose(1), task("on cup tray"))
    memory.change_task("tidy", {"g1": "at(robot, dock)"})
    assert goals(memory) == ["satisfied"]


@pytest.mark.drives
def test_what_stands_on_the_table_of_a_real_kitchen_is_never_repaired(local, memory, data):
    things = [{"name": "table", "find": "dining table"}, {"name": "cup", "count": 2}]
    goal = {"goal": "g", "fact": ["on", "cup", "table"]}
    memory.ingest(
        local.file([{"type": "task", "time": 0, "task": "laid", "things": things, "goals": [goal]}])
    )
    memory.ingest(data / "rooms" / "kitchen" / "frames.jsonl", every=0, captioner="none")
    assert (goals(memory, "laid"), values(memory, "repairs")) == (["satisfied"] * 2, [])
