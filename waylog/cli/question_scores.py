"""The command that scores `ask` on a folder of questions with known answers."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from waylog.api.memory import Memory
from waylog.cli.display import escape_unprintable, format_table
from waylog.cli.evaluations import evaluation_command
from waylog.cli.shell import CommandReply


@evaluation_command
@click.argument("folder", type=Path)
def questions(memory: Memory, folder: Path) -> CommandReply:
    """The questions.jsonl in FOLDER, asked about its scene.jsonl, against their right answers."""
    from waylog.evaluation.questions import evaluate

    result = evaluate(folder)
    return CommandReply(result, lambda: _format_scores(result))


def _format_scores(result: Mapping[str, Any]) -> str:
    """Format each miss, and last a table of the scores by kind."""
    rows = [
        (kind, f"{scores['right']}/{scores['total']}", scores["sure_and_wrong"])
        for kind, scores in {**result["kinds"], "all": result}.items()
    ]
    sections = [_format_miss(miss) for miss in result["misses"]]
    if result["rejects"]:
        sections.append(f"{result['rejects']} of the scene's inputs were rejected.")
    return "\n\n".join([*sections, format_table(rows, ("", "right", "sure and wrong"))])


def _format_miss(miss: Mapping[str, Any]) -> str:
    expected, given = (json.dumps(miss[name], ensure_ascii=False) for name in ("expected", "given"))
    lines = [
        f"Line {miss['line']}, {'sure and wrong' if miss['sure'] else 'unsure'}: {miss['question']}",
        f"  {miss['kind']}: expected {expected}, got {given}",
        f"  {miss['text']}",
    ]
    return "\n".join(map(escape_unprintable, lines))
