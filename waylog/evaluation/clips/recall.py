"""`waylog eval recall`: placements are shown once, the table is rearranged, and the robot repeats them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from waylog.evaluation.clips.robot import SimulatedRobot, temporary_memory
from waylog.evaluation.clips.table import RenderedTable
from waylog.perception.tracking.boxes import Rect

CUES = 3
MEASURES = ("sequence", "first_object", "destination", "instruction")
BlockPlacement = tuple[str, ...]


class RecalledSequence(NamedTuple):
    placements: Sequence[BlockPlacement]
    instruction: str | None


def evaluate(seed: int, clips: int) -> dict[str, Any]:
    """A clip is `correct` if all of `MEASURES` are right, and `wrong` if it gets a wrong placement to do."""
    counts = {"waylog": Counter[str](), "no_memory": Counter[str]()}
    repeated = 0
    for number in range(clips):
        table = RenderedTable(f"{seed} recall {number}", blocks=5, bowls=2)
        shown = [
            (block, table.chance.choice(table.bowls)) for block in table.chance.sample(table.blocks, CUES)
        ]
        with temporary_memory() as memory:
            robot, watch = SimulatedRobot(memory, table, {}), {"things": table.things}
            memory.start_task({"task": "repeat", "watch": [watch], "recall": {"cue": ["inside", "*", "*"]}})
            table.scatter()
            frames = [*table.rest(), *(frame for each in shown for frame in table.put_in(*each))]
            robot.film([*frames, *table.rearrange(), *table.pass_hand(), *table.rest(5)])
            task = memory.resume_task("repeat").tasks[0]
            boxes = {each.name: Rect(*each.box) for each in task.tracks.get("camera", ()) if each.box}
            goals = [goal.fact[1:] for goal in task.goals if not goal.cancelled]
            counts["waylog"] += _score(
                table, shown, boxes, RecalledSequence(goals, task.active.instruction if task.active else None)
            )
            counts["no_memory"] += _score(table, shown, boxes, _without_memory(boxes))
            repeated += _repeats_when_disturbed(robot, table, shown)
    scores = {name: _summary(each, clips) for name, each in counts.items()}
    return {**scores["waylog"], "disturbed_repeats": repeated, "no_memory": scores["no_memory"]}


def _without_memory(boxes: Mapping[str, Rect]) -> RecalledSequence:
    """It sees the present scene as well as Waylog does, and takes things from the left."""
    blocks, bowls = (
        [n for n in sorted(boxes, key=boxes.__getitem__) if kind in n] for kind in ("block", "bowl")
    )
    placements = [(block, bowl) for block in blocks[:CUES] for bowl in bowls[:1]]
    return RecalledSequence(placements, _instruction_text(placements[0]) if placements else None)


def _score(
    table: RenderedTable, shown: Sequence[BlockPlacement], boxes: Mapping[str, Rect], said: RecalledSequence
) -> Counter[str]:
    def is_grounded(role: int) -> bool:
        """By where the box is, and not by its name."""
        box = boxes.get(said.placements[0][role]) if said.placements else None
        return (
            box is not None
            and Rect.around(table.at[shown[0][role]], 2, 2).fraction_inside(box.grown(0.6)) > 0.9
        )

    right = (
        list(said.placements) == list(shown),
        is_grounded(0),
        is_grounded(1),
        said.instruction == _instruction_text(shown[0]),
    )
    wrong = not all(right) and (said.instruction or "").startswith("Put")
    counts = {"correct": all(right), "wrong": wrong, "cues_in_order": lcs_length(shown, said.placements)}
    return Counter({name: int(n) for name, n in (counts | dict(zip(MEASURES, right, strict=True))).items()})


def _repeats_when_disturbed(
    robot: SimulatedRobot, table: RenderedTable, shown: Sequence[BlockPlacement]
) -> bool:
    """The first block is taken out once it is in. It must go back once, and the rest keep their order."""
    if robot.obey():
        robot.film(table.carry(block := robot.done[0]["steps"][-1][1], table.free_spot(block)))
    while len(robot.done) < 3 * CUES and robot.obey():
        pass
    planned, repairs = (
        [each["text"] for each in robot.done if each["repair"] == is_] for is_ in (False, True)
    )
    wanted = [_instruction_text(each) for each in shown]
    return (planned, repairs) == (wanted, wanted[:1]) and list(shown) == [
        (b, table.inside.get(b)) for b, _ in shown
    ]


def _summary(counts: Counter[str], clips: int) -> dict[str, Any]:
    """REMM's partial score weighs the cues that are in order and the four measures alike."""
    partial = (counts["cues_in_order"] / CUES + sum(counts[name] for name in MEASURES)) / (5 * clips)
    named = {name: counts[name] for name in ("correct", "wrong", *MEASURES, "cues_in_order")}
    return {"total": clips, **named, "cues": CUES * clips, "partial_score": round(partial, 4)}


def _instruction_text(placement: BlockPlacement) -> str:
    return "Put the {} in the {}.".format(*placement)


def lcs_length(a: Sequence[BlockPlacement], b: Sequence[BlockPlacement]) -> int:
    """Of the longest common subsequence."""
    if not (a and b):
        return 0
    return 1 + lcs_length(a[1:], b[1:]) if a[0] == b[0] else max(lcs_length(a[1:], b), lcs_length(a, b[1:]))
