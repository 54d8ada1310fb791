"""The commands that score Waylog in simulation. They touch no log."""

from pathlib import Path
from typing import Any

import click

from waylog.api.memory import Memory
from waylog.cli.display import format_table
from waylog.cli.shell import CommandReply, command, group

evaluation = group("eval", "Score Waylog, in simulation or on NaVQA.")
seed_option = click.option("--seed", type=int, default=0, show_default=True)


@command(evaluation)
@seed_option
@click.option("--episodes", type=click.IntRange(1), default=200, show_default=True)
def repair(memory: Memory, seed: int, episodes: int) -> CommandReply:
    """Transport tasks on a tabletop where a person interferes, under four strategies."""
    from waylog.evaluation.repair import evaluate

    result = evaluate(seed, episodes)
    scores = result["strategies"]
    rows = [
        (name.replace("_", " "), *(each[name] for each in scores.values()))
        for name in result
        if name != "strategies"
    ]
    return CommandReply(result, lambda: format_table(rows, ("", *scores)))


@command(evaluation)
@seed_option
def changes(memory: Memory, seed: int) -> CommandReply:
    """Three visits by two drifting robots to a building in which things move and go."""
    from waylog.evaluation.changes.scoring import evaluate

    result = evaluate(seed)
    return CommandReply(result, lambda: _comparison_table(result, "embodiedlgr", "EmbodiedLGR's rule"))


@command(evaluation)
@seed_option
@click.option("--clips", type=click.IntRange(1), default=12, show_default=True)
def recall(memory: Memory, seed: int, clips: int) -> CommandReply:
    """Generated clips in which placements are shown once, and must be repeated in order."""
    from waylog.evaluation.clips.recall import evaluate

    result = evaluate(seed, clips)
    return CommandReply(result, lambda: _comparison_table(result, "no_memory", "no memory"))


@command(evaluation)
@seed_option
@click.option(
    "--clips", type=click.IntRange(1), default=30, show_default=True, help="Plain, and as many hard."
)
@click.option("--mil/--no-mil", default=True, help="Also run REMM's tracker, which takes most of the time.")
@click.option(
    "--save", type=click.Path(path_type=Path), metavar="FOLDER", help="Keep each video and its task."
)
def hidden(memory: Memory, seed: int, clips: int, mil: bool, save: Path | None) -> CommandReply:
    """Generated shell games, after which the instruction must name the ball's cup or ask for a look."""
    from waylog.evaluation.clips.hidden import OUTCOMES, evaluate

    result = evaluate(seed, clips, mil=mil, save=save)
    trackers = {"Waylog": result, **({"MIL": result["mil"]} if mil else {})}
    rows = [
        (name, kind, *each[kind].values()) for name, each in trackers.items() for kind in ("plain", "hard")
    ]
    return CommandReply(result, lambda: format_table(rows, ("", "clips", *OUTCOMES)))


@command(evaluation)
@seed_option
def transport(memory: Memory, seed: int) -> CommandReply:
    """A generated episode from frames to a repair, with the frames to which that repair audits."""
    from waylog.evaluation.clips.transport import evaluate

    result = evaluate(seed)
    rows = [("repair" if each["repair"] else "", each["text"]) for each in result["instructions"]]
    times = " and ".join(f"{each:.2f} s" for each in result["frames"]) or "none"
    outcome = "reached" if result["correct"] else "not reached"
    ending = f"The repair rests on the frames at {times}. The goals were {outcome}."
    return CommandReply(result, lambda: f"{format_table(rows)}\n{ending}")


def _comparison_table(result: dict[str, Any], control: str, title: str) -> str:
    names = (name for name in result if name != control)
    rows = [(name.replace("_", " "), result[name], result[control].get(name, "")) for name in names]
    return format_table(rows, ("", "Waylog", title))
