"""`waylog eval recall`: placements are shown once, the table is rearranged, and the robot repeats them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from waylog.evaluation.clips.robot import SimulatedRobot
from waylog.evaluation.clips.table import RenderedTable
from waylog.evaluation.scratch import temporary_memory
from waylog.perception.tracking.boxes import Rect

CUES = 3
MEASURES = ("sequence", "first_object", "destination", "instruction")
BlockPlacement = tuple[str, ...]
"""A block, and the bowl that it is put in."""


class RecalledSequence(NamedTuple):
    """The placements that a memory means to repeat, in order, and its first instruction."""

    placements: Sequence[BlockPlacement]
    instruction: str | None


def evaluate(seed: int, clips: int) -> dict[str, Any]:
    """Score Waylog, and a baseline with no memory, on repeating placements that a clip shows once.

    A clip is `correct` if all of `MEASURES` are right, and `wrong` if it gets a wrong placement to do.
    """
    counts = {"waylog": Counter[str](), "no_memory": Counter[str]()}
    repeated = 0
    for number in range(clips):
        table = RenderedTable(f"{seed} recall {number}", blocks=5, bowls=2)
        shown = [(block, table.rng.choice(table.bowls)) for block in table.rng.sample(table.blocks, CUES)]
        with temporary_memory(is_generated=True) as memory:
            robot, watch = SimulatedRobot(memory, table, {}), {"things": table.targets}
            memory.start_task({"task": "repeat", "watch": [watch], "recall": {"cue": ["inside", "*", "*"]}})
            table.scatter()
            frames = [*table.rest(), *(frame for cue in shown for frame in table.put_in(*cue))]
            robot.film([*frames, *table.rearrange(), *table.pass_hand(), *table.rest(5)])
            task = memory.resume_task("repeat").tasks[0]
            boxes = {track.name: Rect(*track.box) for track in task.tracks.get("camera", ()) if track.box}
            goals = [goal.fact[1:] for goal in task.goals if not goal.cancelled]
            recalled = RecalledSequence(goals, task.active.instruction if task.active else None)
            counts["waylog"] += _score(table, shown, boxes, recalled)
            counts["no_memory"] += _score(table, shown, boxes, _without_memory(boxes))
            repeated += _repeats_when_disturbed(robot, shown)
    scores = {name: _summary(totals, clips) for name, totals in counts.items()}
    return {**scores["waylog"], "disturbed_repeats": repeated, "no_memory": scores["no_memory"]}


def _without_memory(boxes: Mapping[str, Rect]) -> RecalledSequence:
    """Return the guess of a baseline with no memory, which takes the blocks and a bowl from the left.

    It sees the present scene as well as Waylog does.
    """
    from_left = sorted(boxes, key=boxes.__getitem__)
    blocks, bowls = ([name for name in from_left if kind in name] for kind in ("block", "bowl"))
    placements = [(block, bowl) for block in blocks[:CUES] for bowl in bowls[:1]]
    return RecalledSequence(placements, _instruction_text(placements[0]) if placements else None)


def _score(
    table: RenderedTable,
    shown: Sequence[BlockPlacement],
    boxes: Mapping[str, Rect],
    recalled: RecalledSequence,
) -> Counter[str]:
    """Compare a recalled sequence with the placements that were shown, and return one clip's counts."""

    def is_grounded(role: int) -> bool:
        """Return whether the first placement's block (0) or bowl (1) is right, judged by its box."""
        box = boxes.get(recalled.placements[0][role]) if recalled.placements else None
        true_centre = Rect.around(table.positions[shown[0][role]], 2, 2)
        return box is not None and true_centre.fraction_inside(box.grown(0.6)) > 0.9

    in_order = list(recalled.placements) == list(shown)
    right = (in_order, is_grounded(0), is_grounded(1), recalled.instruction == _instruction_text(shown[0]))
    wrong = not all(right) and (recalled.instruction or "").startswith("Put")
    counts = {"correct": all(right), "wrong": wrong, "cues_in_order": lcs_length(shown, recalled.placements)}
    return Counter({name: int(n) for name, n in (counts | dict(zip(MEASURES, right, strict=True))).items()})


def _repeats_when_disturbed(robot: SimulatedRobot, shown: Sequence[BlockPlacement]) -> bool:
    """Run the robot, undo its first placement, and return whether it still repeats the sequence.

    The block must go back once, and the rest must keep their order.
    """
    table = robot.table
    if robot.obey():
        robot.film(table.carry(block := robot.done[0]["steps"][-1][1], table.free_position(block)))
    while len(robot.done) < 3 * CUES and robot.obey():
        pass
    planned = [instruction["text"] for instruction in robot.done if not instruction["repair"]]
    repairs = [instruction["text"] for instruction in robot.done if instruction["repair"]]
    wanted = [_instruction_text(placement) for placement in shown]
    all_placed = all(table.inside.get(block) == bowl for block, bowl in shown)
    return planned == wanted and repairs == wanted[:1] and all_placed


def _summary(counts: Counter[str], clips: int) -> dict[str, Any]:
    """Return the counts over all clips, with REMM's partial score.

    That score weighs the cues that are in order and the four measures alike.
    """
    partial = (counts["cues_in_order"] / CUES + sum(counts[name] for name in MEASURES)) / (5 * clips)
    named = {name: counts[name] for name in ("correct", "wrong", *MEASURES, "cues_in_order")}
    return {"total": clips, **named, "cues": CUES * clips, "partial_score": round(partial, 4)}


def _instruction_text(placement: BlockPlacement) -> str:
    """Return the instruction that Waylog should give for a placement."""
    return "Put the {} in the {}.".format(*placement)


def lcs_length(a: Sequence[BlockPlacement], b: Sequence[BlockPlacement]) -> int:
    """Return the length of the longest common subsequence."""
    if not (a and b):
        return 0
    return 1 + lcs_length(a[1:], b[1:]) if a[0] == b[0] else max(lcs_length(a[1:], b), lcs_length(a, b[1:]))
