"""The commands that score Waylog in simulation or on NaVQA. They touch no log."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from waylog.api.arguments import MEMORY_MODES
from waylog.api.memory import Memory
from waylog.cli.display import format_table
from waylog.cli.questions import model_option
from waylog.cli.shell import CommandReply, command, group

SPANS = ("drive", "window")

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
        (name.replace("_", " "), *(score[name] for score in scores.values()))
        for name in result
        if name != "strategies"
    ]
    return CommandReply(result, lambda: format_table(rows, ("", *scores)))


@command(evaluation)
@seed_option
@click.option(
    "--errors/--no-errors", default=True, help="Give the detector wrong labels, false boxes and bad depth."
)
@click.option("--sparse/--no-sparse", default=True, help="Also score a sparse patrol of a crowded building.")
def changes(memory: Memory, seed: int, errors: bool, sparse: bool) -> CommandReply:
    """Three visits by two drifting robots to a building in which things move and go."""
    from waylog.evaluation.changes.scoring import evaluate

    result = evaluate(seed, errors=errors, sparse=sparse)

    def table(scores: dict[str, Any]) -> str:
        rows = {name: score for name, score in scores.items() if name not in ("detector", "sparse")}
        rows |= {f"detector: {name}": share for name, share in scores["detector"].items()}
        return _comparison_table(rows, "embodiedlgr", "EmbodiedLGR's rule")

    patrols = {"Thorough": result, **({"Sparse": result["sparse"]} if sparse else {})}
    return CommandReply(
        result, lambda: "\n\n".join(f"{name} patrol\n{table(scores)}" for name, scores in patrols.items())
    )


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
        (name, kind, *scores[kind].values())
        for name, scores in trackers.items()
        for kind in ("plain", "hard")
    ]
    return CommandReply(result, lambda: format_table(rows, ("", "clips", *OUTCOMES)))


@command(evaluation)
@seed_option
def transport(memory: Memory, seed: int) -> CommandReply:
    """A generated episode from frames to a repair, with the frames to which that repair audits."""
    from waylog.evaluation.clips.transport import evaluate

    result = evaluate(seed)
    rows = [("repair" if issued["repair"] else "", issued["text"]) for issued in result["instructions"]]
    times = " and ".join(f"{time:.2f} s" for time in result["frames"]) or "none"
    outcome = "reached" if result["correct"] else "not reached"
    ending = f"The repair rests on the frames at {times}. The goals were {outcome}."
    return CommandReply(result, lambda: f"{format_table(rows)}\n{ending}")


@command(evaluation)
@click.argument("folder", type=Path)
@click.option("--memory", "modes", type=click.Choice(MEMORY_MODES), multiple=True, help="By default, each.")
@click.option("--span", "spans", type=click.Choice(SPANS), multiple=True, help="By default, each.")
@click.option("--agent", is_flag=True, help="Run the agent too. [OPENAI_BASE_URL, OPENAI_API_KEY]")
@model_option
def navqa(
    memory: Memory, folder: Path, modes: Sequence[str], spans: Sequence[str], agent: bool, model: str | None
) -> CommandReply:
    """NaVQA's questions about real drives, from the FOLDER that holds its data.csv."""
    from waylog.evaluation.navqa.runs import evaluate

    modes, spans = [*dict.fromkeys(modes or MEMORY_MODES)], [*dict.fromkeys(spans or SPANS)]
    result = evaluate(folder, modes, spans, agent, model)
    return CommandReply(result, lambda: _format_navqa_scores(result["runs"]))


def _comparison_table(result: dict[str, Any], control: str, title: str) -> str:
    """Format Waylog's scores beside those of the baseline under the key `control`."""
    names = (name for name in result if name != control)
    rows = [(name.replace("_", " "), result[name], result[control].get(name, "")) for name in names]
    return format_table(rows, ("", "Waylog", title))


def _format_navqa_scores(runs: list[Mapping[str, Any]]) -> str:
    """Format NaVQA's runs as a table.

    A second captioner has fewer drives, so the first one's scores on just those stand beside its own.
    """
    compared = {name for run in runs if run["captions"] != "large" for name in run["sequences"]}
    rows = [_navqa_row(run, ",".join(run["sequences"]), run) for run in runs if run["captions"] == "large"]
    rows += [
        _navqa_row(run, name, run["sequences"][name])
        for name in sorted(compared)
        for run in runs
        if name in run["sequences"]
    ]
    headers = ["drives", "captions", "agent", "span", "memory", "position", "in five", "time", "yes/no"]
    headers += ["unanswerable", "all", "ms", "fallback"]
    note = "In brackets: the mean error, and the score of a random frame or a coin."
    return f"{format_table(rows, headers)}\n\n{note}"


def _navqa_row(run: Mapping[str, Any], drives: str, scores: Mapping[str, Any]) -> list[object]:
    """Return a table's row for one run's scores on some drives."""

    def cell(name: str, unit: str = "") -> str:
        score = scores["types"][name]
        notes = [] if score["mean_error"] is None else [f"{score['mean_error']:.0f} {unit}"]
        notes += [] if score["chance"] is None else [f"{score['chance']:.0%}"]
        return f"{score['correct']}/{score['total']}" + (f" ({', '.join(notes)})" if notes else "")

    position = scores["types"]["position"]
    return [
        *(drives, run["captions"], "yes" if run["agent"] else "no", run["span"], run["memory"]),
        *(cell("position", "m"), f"{position['among_five']}/{position['total']}", cell("time", "s")),
        *(cell("binary"), scores["unanswerable"], f"{scores['correct']}/{scores['total']}"),
        *(f"{1000 * scores['median_seconds']:.0f}", f"{scores['fallback']:.0%}"),
    ]
