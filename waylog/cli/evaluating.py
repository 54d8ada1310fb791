"""The commands that score Waylog in simulation. They touch no log."""

import click

from waylog.cli.display import table
from waylog.cli.shell import Reply, command, group
from waylog.memory import Memory

evaluation = group("eval", "Score Waylog in a simulated world.")


@command(evaluation)
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--episodes", type=click.IntRange(1), default=200, show_default=True)
def repair(memory: Memory, seed: int, episodes: int) -> Reply:
    """Transport tasks on a tabletop where a person interferes, under four strategies."""
    from waylog.evaluation.repair import evaluate

    result = evaluate(seed, episodes)
    scores = result["strategies"]
    rows = [
        (name.replace("_", " "), *(each[name] for each in scores.values()))
        for name in result
        if name != "strategies"
    ]
    return Reply(result, lambda: table(rows, ("", *scores)))
