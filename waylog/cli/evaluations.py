"""The commands that score Waylog in simulation or on real recordings. They touch no log."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from waylog.api import arguments
from waylog.api.arguments import MEMORY_MODES
from waylog.api.exports import write_output
from waylog.api.memory import Memory
from waylog.cli.display import escape_unprintable, format_table
from waylog.cli.ingest import set_option
from waylog.cli.questions import model_option
from waylog.cli.shell import CommandReply, command, group
from waylog.evaluation.maps.truth import Scene, load_rooms, load_streets
from waylog.evaluation.scratch import configured
from waylog.schemas.positions import format_position

SPANS = ("drive", "window")


@contextmanager
def _open(**shared: Any) -> Iterator[Memory]:
    """Open the user's memory, and give the command's options to the throwaway ones."""
    with Memory(**shared) as memory, configured(shared["config"]):
        yield memory


evaluation_command = command(group("eval", "Score Waylog, in simulation or on real recordings."), opens=_open)
seed_option = click.option("--seed", type=int, default=0, show_default=True)
picture_option = click.option(
    "--picture",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Draw the map beside the truth: PNG, SVG, PDF or JPEG.",
)


@evaluation_command
@seed_option
@click.option("--episodes", type=click.IntRange(1), default=200, show_default=True)
@click.option("--cameras", type=click.IntRange(1, 8), default=1, show_default=True)
@set_option
def repair(memory: Memory, seed: int, episodes: int, cameras: int, changes: dict[str, str]) -> CommandReply:
    """Transport tasks on a tabletop where a person interferes, under four strategies."""
    from waylog.evaluation.repair import evaluate

    result = evaluate(seed, episodes, cameras, arguments.settings(changes)[1])
    scores = result["strategies"]
    rows = [
        (name.replace("_", " "), *(score[name] for score in scores.values()))
        for name in result
        if name != "strategies"
    ]
    return CommandReply(result, lambda: format_table(rows, ("", *scores)))


@evaluation_command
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


@evaluation_command
@seed_option
@click.option("--clips", type=click.IntRange(1), default=12, show_default=True)
def recall(memory: Memory, seed: int, clips: int) -> CommandReply:
    """Generated clips in which placements are shown once, and must be repeated in order."""
    from waylog.evaluation.clips.recall import evaluate

    result = evaluate(seed, clips)
    return CommandReply(result, lambda: _comparison_table(result, "no_memory", "no memory"))


@evaluation_command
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


@evaluation_command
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


@evaluation_command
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


@evaluation_command
@click.argument("folder", type=Path)
@set_option
@picture_option
@click.option(
    "--image-embedder",
    metavar="MODEL",
    help="Map with this image and text model, and score searches too. With none, they go by label alone.",
)
def rooms(
    memory: Memory, folder: Path, changes: dict[str, str], picture: Path | None, image_embedder: str | None
) -> CommandReply:
    """The map of a real room against its inventory.json. FOLDER is one room, or a folder of rooms."""
    return _score_maps(
        memory, load_rooms(folder), changes, picture, ask_counts=True, image_embedder=image_embedder
    )


@evaluation_command
@click.argument("folder", type=Path)
@set_option
@picture_option
def cars(memory: Memory, folder: Path, changes: dict[str, str], picture: Path | None) -> CommandReply:
    """The map of the cars along real streets, from each NAME.jsonl and NAME.truth.json in FOLDER."""
    return _score_maps(memory, load_streets(folder), changes, picture, ask_counts=False)


def _score_maps(
    memory: Memory,
    scenes: list[Scene],
    changes: dict[str, str],
    picture: Path | None,
    *,
    ask_counts: bool,
    image_embedder: str | None = None,
) -> CommandReply:
    """Map and score each scene, and draw them if a picture is wanted."""
    from waylog.evaluation.maps.runs import report, run_scene

    if picture:  # A wrong ending or a missing extra is reported before the scenes are mapped, not after.
        from waylog.connectors.exports.plot import picture_format
        from waylog.evaluation.maps.picture import render_comparison

        format = picture_format(picture)
    runs = [
        run_scene(scene, changes, ask_counts=ask_counts, image_embedder=image_embedder) for scene in scenes
    ]
    if picture:
        write_output(memory._handle, picture, render_comparison(runs, format))
    result = report(runs)
    return CommandReply(result, lambda: _format_map_scores(result))


def _format_map_scores(result: Mapping[str, Any]) -> str:
    """Format each scene's mistakes and counts, and last the tables of the scores."""
    scenes = result["scenes"]
    pooled = [{**result, "name": "all"}] if len(scenes) > 1 else []
    rows = [
        (
            *(scores["name"], scores["objects"], scores["right"], f"{scores['found']}/{scores['required']}"),
            *(f"{scores[name]:.2f}" for name in ("precision", "recall", "f1")),
            scores["missing"],
        )
        for scores in (*scenes, *pooled)
    ]
    table = format_table(rows, ("", "objects", "right", "found", "precision", "recall", "F1", "missing"))
    tables = [table, _format_search_scores([*scenes, *pooled])] if "searches" in result else [table]
    return "\n\n".join([*(section for scene in scenes for section in _scene_sections(scene)), *tables])


def _format_search_scores(scenes: Sequence[Mapping[str, Any]]) -> str:
    """Format a row for each scene and kind of search."""
    rows = [
        (
            *(scene["name"], kind, f"{counts['right']}/{counts['total']}"),
            *("" if kind == "absent" else counts["sure_right"], counts["sure_wrong"]),
        )
        for scene in scenes
        for kind, counts in scene["searches"].items()
    ]
    notes = ["A search is right if its first result is. One for an absent thing is right if none is sure."]
    if "picture" in scenes[0]["searches"]:
        notes += [
            "Pictures are searched for without the frames that they are from. All else has every frame."
        ]
    table = format_table(rows, ("", "search", "right", "sure and right", "sure and wrong"))
    return "\n".join([table, "", *notes])


def _missed_searches(scene: Mapping[str, Any]) -> list[tuple[str, ...]]:
    """Return a row for each search that was wrong, or that found its thing but was not sure."""
    return [
        (
            *(kind, outcome["text"]),
            f"{'right' if outcome['right'] else 'wrong'}, {'sure' if outcome['sure'] else 'unsure'}",
            f"{first['label']} at {format_position(first['position'])}"
            if (first := outcome["first"])
            else "nothing",
        )
        for kind, searches in scene.get("searches", {}).items()
        for outcome in searches["outcomes"]
        if not (outcome["right"] and (outcome["sure"] or kind == "absent"))
    ]


def _scene_sections(scene: Mapping[str, Any]) -> list[str]:
    """Format one scene's mistakes, counts, missed searches and rejects, where it has any."""
    name = escape_unprintable(scene["name"])
    wrong = [
        (state["label"], format_position(state["position"]), state["sightings"])
        for state in scene["wrong_objects"]
    ]
    not_found = [(thing["name"], format_position(thing["position"])) for thing in scene["not_found"]]
    counts = [
        (kind, "no answer" if count["answer"] is None else count["answer"], count["truth"])
        for kind, count in scene["counts"].items()
    ]
    tables: list[tuple[str, Sequence[Sequence[object]], Sequence[str]]] = [
        ("wrong objects", wrong, ("label", "position", "seen")),
        ("required things not found", not_found, ("thing", "position")),
        ("how many there are", counts, ("kind", "ask", "truth")),
        ("missed searches", _missed_searches(scene), ("search", "for", "outcome", "first result")),
    ]
    sections = [f"{name}: {title}\n{format_table(rows, headers)}" for title, rows, headers in tables if rows]
    return sections + (
        [f"{name}: {scene['rejects']} of its inputs were rejected."] if scene["rejects"] else []
    )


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
    headers += ["duration", "unanswerable", "all", "ms", "fallback"]
    note = (
        "After vs: a plain baseline, which is a sum of similarities, always yes, or always one minute.\n"
        "In brackets: Waylog's mean error, and the score of a random frame or a coin."
    )
    return f"{format_table(rows, headers)}\n\n{note}"


def _navqa_row(run: Mapping[str, Any], drives: str, scores: Mapping[str, Any]) -> list[object]:
    """Return a table's row for one run's scores on some drives."""

    def cell(name: str, unit: str = "") -> str:
        score = scores["types"][name]
        notes = [] if score["mean_error"] is None else [f"{score['mean_error']:.0f} {unit}"]
        notes += [] if score["chance"] is None else [f"{score['chance']:.0%}"]
        figure = f"{score['correct']}/{score['total']} vs {scores['baseline'][name]['correct']}"
        return figure + (f" ({', '.join(notes)})" if notes else "")

    position = scores["types"]["position"]
    return [
        *(drives, run["captions"], "yes" if run["agent"] else "no", run["span"], run["memory"]),
        *(cell("position", "m"), f"{position['among_five']}/{position['total']}", cell("time", "s")),
        *(
            cell("binary"),
            cell("duration", "s"),
            scores["unanswerable"],
            f"{scores['correct']}/{scores['total']}",
        ),
        *(f"{1000 * scores['median_seconds']:.0f}", f"{scores['fallback']:.0%}"),
    ]
