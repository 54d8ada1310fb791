"""`waylog eval transport`: a block goes to the shelf in a bowl, and someone takes it out."""

from typing import Any

from waylog.api.memory import Memory
from waylog.evaluation.clips.renderer import HEIGHT, WIDTH
from waylog.evaluation.clips.robot import SimulatedRobot
from waylog.evaluation.clips.table import RenderedTable
from waylog.evaluation.scratch import temporary_memory

SHELF_EDGE = 220
MAX_INSTRUCTIONS = 8


def evaluate(seed: int) -> dict[str, Any]:
    """Run one rendered transport episode, and return its outcome and the frames behind its repair."""
    table = RenderedTable(f"{seed} transport", blocks=1, bowls=1)
    with temporary_memory(is_generated=True) as memory:
        robot = run(memory, table)
        claimed = all(goal.status == "satisfied" for goal in robot.task.goals)
        repairs = [record.offset for record in memory.log("repairs")]
        chain = memory.audit(repairs[0], topic="repairs").chain if repairs else []
    [block] = table.blocks
    reached = block in table.inside and table.positions[block][0] > SHELF_EDGE
    return {
        "total": 1,
        "correct": int(reached),
        "wrong": int(claimed and not reached),
        "instructions": [{"text": issued["text"], "repair": issued["repair"]} for issued in robot.done],
        "frames": [link.value["time"] for link in chain if link.topic == "frames"],
    }


def run(memory: Memory, table: RenderedTable) -> SimulatedRobot:
    """Play the transport episode into a memory, disturbance and repair included, and return the robot."""
    [block], [bowl] = table.blocks, table.bowls
    regions = [
        {"name": "table", "box": [0, 0, SHELF_EDGE, HEIGHT]},
        {"name": "shelf", "box": [SHELF_EDGE, 0, WIDTH, HEIGHT]},
    ]
    goals = [{"goal": "g1", "fact": ["inside", block, bowl]}, {"goal": "g2", "fact": ["at", block, "shelf"]}]
    watch = {"things": table.targets, "regions": regions}
    memory.start_task({"task": "transport", "goals": goals, "watch": [watch]})
    robot = SimulatedRobot(memory, table, {"shelf": ((SHELF_EDGE + WIDTH) / 2, HEIGHT / 2)})
    table.scatter(SHELF_EDGE)
    robot.film(table.rest())
    robot.obey()
    robot.obey()
    robot.film(table.carry(block, table.free_position(block, SHELF_EDGE)))
    while len(robot.done) < MAX_INSTRUCTIONS and robot.obey():
        pass
    return robot
