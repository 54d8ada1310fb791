"""From frames to a repair: a block goes to the shelf in a bowl, and someone takes it out."""

from typing import Any

from waylog.api.memory import Memory
from waylog.evaluation.clips.renderer import HEIGHT, WIDTH
from waylog.evaluation.clips.robot import SimulatedRobot, temporary_memory
from waylog.evaluation.clips.table import RenderedTable

SHELF_EDGE = 220
MAX_INSTRUCTIONS = 8


def evaluate(seed: int) -> dict[str, Any]:
    table = RenderedTable(f"{seed} transport", blocks=1, bowls=1)
    with temporary_memory() as memory:
        robot = run(memory, table)
        claimed = all(goal.status == "satisfied" for goal in robot.task.goals)
        repairs = [each.offset for each in memory.log("repairs")]
        chain = memory.audit(repairs[0], topic="repairs").chain if repairs else []
    [block] = table.blocks
    reached = block in table.inside and table.at[block][0] > SHELF_EDGE
    return {
        "total": 1,
        "correct": int(reached),
        "wrong": int(claimed and not reached),
        "instructions": [{"text": each["text"], "repair": each["repair"]} for each in robot.done],
        "frames": [link.value["time"] for link in chain if link.topic == "frames"],
    }


def run(memory: Memory, table: RenderedTable) -> SimulatedRobot:
    [block], [bowl] = table.blocks, table.bowls
    regions = [
        {"name": "table", "box": [0, 0, SHELF_EDGE, HEIGHT]},
        {"name": "shelf", "box": [SHELF_EDGE, 0, WIDTH, HEIGHT]},
    ]
    goals = [{"goal": "g1", "fact": ["inside", block, bowl]}, {"goal": "g2", "fact": ["at", block, "shelf"]}]
    memory.start_task(
        {"task": "transport", "goals": goals, "watch": [{"things": table.things, "regions": regions}]}
    )
    robot = SimulatedRobot(memory, table, {"shelf": ((SHELF_EDGE + WIDTH) / 2, HEIGHT / 2)})
    table.scatter(SHELF_EDGE)
    robot.film(table.rest())
    robot.obey()
    robot.obey()
    robot.film(table.carry(block, table.free_spot(block, SHELF_EDGE)))
    while len(robot.done) < MAX_INSTRUCTIONS and robot.obey():
        pass
    return robot
