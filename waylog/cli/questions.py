"""The commands that take questions in plain words."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from waylog.api.memory import Memory
from waylog.api.memory.answering import DEFAULT_CHAT_MODEL, MODES
from waylog.cli.display import escape_unprintable, format_table
from waylog.cli.evaluations import evaluation
from waylog.cli.shell import CommandReply, command
from waylog.models.endpoint import TIMEOUT_SECONDS
from waylog.queries.agent.conversation import DEFAULT_STEPS
from waylog.queries.questions.answer import Answer
from waylog.schemas.times import to_iso

SPANS = ("drive", "window")

mode_option = click.option(
    "--memory",
    "mode",
    type=click.Choice(MODES),
    default="both",
    help="The graph of objects, the captions, or by default both.",
)
robot_option = click.option("--robot", metavar="NAME", help="Whose pose counts, if several share the scope.")
model_option = click.option(
    "--model", metavar="NAME", help=f"The agent's. [WAYLOG_MODEL, or {DEFAULT_CHAT_MODEL}]"
)
navigation_option = click.option("--allow-navigation", is_flag=True, help="Let the model drive the robot.")


@command(past=True)
@click.argument("question", nargs=-1, required=True)
@click.option("--now", metavar="TIME", help="Answer as of then. By default, as of the newest record.")
@click.option("--since", metavar="TIME", help="Nothing earlier.")
@click.option("--until", metavar="TIME", help="Nothing later.")
@robot_option
@mode_option
@click.option("--agent", is_flag=True, help="Let a language model answer. [OPENAI_BASE_URL, OPENAI_API_KEY]")
@model_option
@click.option(
    "--steps", type=int, default=DEFAULT_STEPS, show_default=True, help="The most requests to the model."
)
@click.option("--timeout", type=float, default=TIMEOUT_SECONDS, show_default=True, help="Seconds for each.")
@navigation_option
def ask(memory: Memory, question: tuple[str, ...], mode: str, **options: Any) -> CommandReply:
    """Answer a QUESTION in plain English: where, when, how many, or whether something was seen."""
    answer = memory.ask(" ".join(question), memory=mode, **options)
    return CommandReply(answer, lambda: "\n\n".join(_format_answer(answer)))


@command()
@robot_option
@mode_option
@navigation_option
def mcp(memory: Memory, robot: str | None, mode: str, allow_navigation: bool) -> list[CommandReply]:
    """Serve the agent's tools to an MCP client, on standard input and output."""
    from waylog.server.mcp import serve

    serve(memory._toolbox(memory._bounds(mode, robot=robot), allow_navigation))
    return []


@command(evaluation)
@click.argument("folder", type=Path)
@click.option("--memory", "modes", type=click.Choice(MODES), multiple=True, help="By default, each.")
@click.option("--span", "spans", type=click.Choice(SPANS), multiple=True, help="By default, each.")
@click.option("--agent", is_flag=True, help="Run the agent too. [OPENAI_BASE_URL, OPENAI_API_KEY]")
@model_option
def navqa(
    memory: Memory,
    folder: Path,
    modes: tuple[str, ...],
    spans: tuple[str, ...],
    agent: bool,
    model: str | None,
) -> CommandReply:
    """NaVQA's questions about real drives, from the FOLDER that holds its data.csv."""
    from waylog.evaluation.navqa.runs import evaluate

    result = evaluate(
        folder, [*dict.fromkeys(modes or MODES)], [*dict.fromkeys(spans or SPANS)], agent, model
    )
    return CommandReply(result, lambda: _format_navqa_scores(result["runs"]))


def _format_answer(answer: Answer) -> Iterator[str]:
    yield "\n".join(map(escape_unprintable, answer.text.splitlines()))
    if len(answer.candidates) > 1:
        rows = [
            (", ".join(f"{c:z.2f}" for c in each.position), to_iso(each.time), f"{each.text:.70}")
            for each in answer.candidates
        ]
        yield format_table(rows, ("x, y, z", "time", "seen as"))
    if answer.evidence:
        yield "\n".join(f"Evidence: waylog audit --topic ledger {ref.offset}" for ref in answer.evidence)


def _format_navqa_scores(runs: list[Mapping[str, Any]]) -> str:
    """A second captioner has fewer drives, so the first one's scores on just those stand beside its own."""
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
    return (
        f"{format_table(rows, headers)}\n\n"
        "In brackets: the mean error, and the score of a random frame or a coin."
    )


def _navqa_row(run: Mapping[str, Any], drives: str, scores: Mapping[str, Any]) -> list[object]:
    def cell(name: str, unit: str = "") -> str:
        each = scores["types"][name]
        notes = [] if each["mean_error"] is None else [f"{each['mean_error']:.0f} {unit}"]
        notes += [] if each["chance"] is None else [f"{each['chance']:.0%}"]
        return f"{each['correct']}/{each['total']}" + (f" ({', '.join(notes)})" if notes else "")

    position = scores["types"]["position"]
    return [
        *(drives, run["captions"], "yes" if run["agent"] else "no", run["span"], run["memory"]),
        *(cell("position", "m"), f"{position['among_five']}/{position['total']}", cell("time", "s")),
        *(cell("binary"), scores["unanswerable"], f"{scores['correct']}/{scores['total']}"),
        *(f"{1000 * scores['median_seconds']:.0f}", f"{scores['fallback']:.0%}"),
    ]
