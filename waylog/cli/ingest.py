"""The commands that add to the log, or purge it."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any, get_args

import click
from msgspec.structs import replace

from waylog.api import recordings
from waylog.api.memory import Memory
from waylog.cli import display
from waylog.cli.operations import operation_command
from waylog.cli.recording_display import format_ingest_result, format_inspection
from waylog.cli.shell import CommandReply, command, model_options
from waylog.connectors import choices
from waylog.connectors.feed import ProgressCallback
from waylog.connectors.files.options import DEFAULT_FRAME_INTERVAL, TrajectoryAxes


def parse_assignments(
    context: click.Context, parameter: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    """Parse NAME=VALUE arguments into a dictionary, as a callback for click."""
    for pair in given:
        if "=" not in pair:
            raise click.BadParameter(f"{pair!r} is not NAME=VALUE, as in graph.radius=3")
    return {name.strip().lower(): value.strip() for name, value in (pair.split("=", 1) for pair in given)}


set_option = click.option(
    "--set", "changes", multiple=True, metavar="NAME=VALUE", callback=parse_assignments, help="A setting."
)


@contextmanager
def progress_bar() -> Iterator[ProgressCallback]:
    """Yield a callback that draws a progress bar, if standard error is a terminal."""
    from tqdm import tqdm

    with tqdm(unit=" records", disable=None, leave=False) as bar:  # None: only on a terminal.

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show


axes_option = click.option(
    "--trajectory-axes",
    type=click.Choice(get_args(TrajectoryAxes)),
    help="What a trajectory's poses are of. [told from its motion]",
)


@click.argument("path")
@click.option(
    "--every",
    type=float,
    metavar="SECONDS",
    help=f"Between a camera's frames; 0 keeps all. [{DEFAULT_FRAME_INTERVAL:g}]",
)
@click.option("--pose", metavar="X,Y,YAW", help="Where a recording without poses was made.")
@click.option("--origin", metavar="X,Y,YAW", help="Where the recording's origin lies in the scope's map.")
@click.option("--robot", metavar="NAME", help="For events that name none, or one of a bag's. [robot]")
@click.option("--start", metavar="TIME", help="When a video or images begin. [their own date, or 0]")
@click.option("--task", metavar="FILE", help="A task that watches the recording. It moves no robot.")
@model_options
@click.option(
    "--camera",
    "cameras",
    multiple=True,
    metavar="TOPIC",
    help="An image topic or subfolder, or none. Repeatable.",
)
@click.option("--camera-info", metavar="TOPIC", help="That camera's CameraInfo.")
@click.option("--depth", metavar="TOPIC", help="That camera's depth, or none.")
@click.option("--depth-info", metavar="TOPIC", help="The depth's CameraInfo.")
@click.option(
    "--depth-scale", type=float, metavar="UNITS", help="Depth's units to a metre. [1000; TUM 5000; floats 1]"
)
@click.option(
    "--detections", multiple=True, metavar="TOPIC", help="The robot's own detections, or none. Repeatable."
)
@click.option("--classes", metavar="NAMES", help="Their classes' names in order, with commas, or a file.")
@click.option("--odometry", metavar="TOPIC", help="Odometry or stamped poses, in place of tf's.")
@click.option("--tf", multiple=True, metavar="TOPIC", help="A tf topic. Repeatable. [all of them]")
@click.option("--map-frame", metavar="FRAME", help="The frame that poses are to be in.")
@click.option("--base-frame", metavar="FRAME", help="The robot's own frame.")
@click.option("--floor-plan", metavar="TOPIC", help="An OccupancyGrid topic, or none. [the likeliest map]")
@click.option("--clock", metavar="stamps|receipt", help="Trust all stamps, or match streams by receipt.")
@click.option("--camera-axes", metavar="optical|body", help="Whether images' frames have z or x forward.")
@click.option("--after-reset", metavar="join|stop", help="When odometry restarts from zero. [join]")
@click.option(
    "--intrinsics", metavar="FX,FY,CX,CY", help="The camera's, for images or in place of CameraInfo."
)
@click.option("--trajectory", metavar="FILE", help="The poses for a folder of images, as TUM's or KITTI's.")
@axes_option
def _recording_parameters() -> None:
    """Carry the argument and the options that `ingest` and `inspect` share."""


RECORDING_PARAMETERS = click.command()(_recording_parameters).params


@command(params=[*RECORDING_PARAMETERS])
def ingest(memory: Memory, path: str, **options: Any) -> CommandReply:
    """Add a ROS bag or map, a video, images, a trajectory, JSON Lines or EmbodiedLGR captions."""
    with progress_bar() as progress:
        result = memory.ingest(path, progress=progress, **options)
    return CommandReply(result, lambda: format_ingest_result(result))


@contextmanager
def _held_warnings() -> Iterator[dict[str, logging.LogRecord]]:
    """Keep choices and warnings out of the log, for a reply that lists them, and yield the warnings by text.

    If the block fails there is no reply, so the warnings are logged after all.
    """
    logger, held = logging.getLogger("waylog"), dict[str, logging.LogRecord]()

    def passes(record: logging.LogRecord) -> bool:
        is_choice, is_warning = record.name == choices.logger.name, record.levelno == logging.WARNING
        if is_warning and not is_choice:
            held[record.getMessage()] = record
        return not (is_choice or is_warning)

    try:
        with ExitStack() as stack:
            for handler in logger.handlers:
                handler.addFilter(passes)
                stack.callback(handler.removeFilter, passes)
            yield held
    except Exception:
        for record in held.values():
            logger.handle(record)
        raise


@command(opens=lambda config, **shared: nullcontext(config), params=[*RECORDING_PARAMETERS])
def inspect(config: Any, path: str, **options: Any) -> CommandReply:
    """Say what `ingest` would use of a recording, and what it would leave out. It writes nothing."""
    with _held_warnings() as warnings:
        found = recordings.inspect(path, **options, config=config)
    doubts = [
        choices.Choice("file", text.rstrip("."), doubtful=True)
        for text in warnings
        if text not in found.reasons
    ]
    found = replace(found, choices=[*found.choices, *doubts])
    return CommandReply(found, lambda: format_inspection(found))


@operation_command("settings")
@click.argument("changes", nargs=-1, metavar="[NAME=VALUE]...", callback=parse_assignments)
def settings(memory: Memory, changes: dict[str, str]) -> CommandReply:
    """Apply the changes, and then list every setting."""
    values = memory.settings(changes)
    rows = [(name, value if isinstance(value, str) else f"{value:g}") for name, value in values.items()]
    return CommandReply(values, lambda: display.format_table(rows))


@command()
@click.option("--frames", is_flag=True, help="Only the camera frames. What was made of them stays.")
@click.option("--since", metavar="TIME", help="Only frames from this time on.")
@click.option("--until", metavar="TIME", help="Only frames up to this time.")
@click.option("--yes", is_flag=True, help="Do not ask.")
def purge(memory: Memory, yes: bool, **selection: Any) -> CommandReply:
    """Remove the scope, or its frames, for good."""
    span = "".join(f" {name} {selection[name]}" for name in ("since", "until") if selection[name])
    target = f"{'the frames of' if selection['frames'] else 'everything in'} scope {memory.scope!r}{span}"
    if not yes:
        click.confirm(f"Purge {target}? This cannot be undone.", abort=True, err=True)
    result = memory.purge(**selection)
    verb = "Erased" if result.erased else "Hid"
    remains = "" if result.erased else " Kafka keeps frames until they expire, and all else for ever."
    return CommandReply(result, lambda: f"{verb} {target}: {result.frames} frames.{remains}")
