"""What `ingest` did with a recording, and what `inspect` says that it would do, as text for people."""

from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from waylog.cli.display import escape_unprintable
from waylog.connectors.choices import Choice, Subject
from waylog.connectors.feed import IngestResult
from waylog.connectors.frame_counts import FrameCounts
from waylog.connectors.inspection import Inspection
from waylog.schemas.times import format_duration, to_iso


def format_ingest_result(result: IngestResult) -> str:
    counts = _format_topics(result.appended)
    lines = [f"Appended {counts}." if counts else "Nothing new to append."]
    if result.repeats:
        was, counts_as = ("was", "counts") if result.repeats == 1 else ("were", "count")
        lines.append(f"{result.repeats} {was} already in the scope, and {counts_as} once.")
    if result.rejected:
        lines.append(f"{result.rejected} rejected: `waylog log rejects` gives each line and reason.")
    lines += _frame_lines(result.frames)
    if result.frames.complete < result.frames.total:
        lines.append("`waylog inspect` shows what was used, and the options that change it.")
    return "\n".join(lines)


def format_inspection(found: Inspection) -> str:
    """Format the choices under their headings, and then what each robot would give."""
    ordered = sorted(found.choices, key=lambda choice: get_args(Subject).index(choice.subject))
    sections: dict[str, Sequence[str | None]] = {
        "Used": [_format_choice(choice) for choice in ordered if choice.used and not choice.doubtful],
        "Left out": [_format_choice(choice) for choice in ordered if not (choice.used or choice.doubtful)],
        "To check": [*(_format_choice(choice) for choice in ordered if choice.doubtful), found.needs_poses],
        "Robots": list(_robot_lines(found)),
        f"Rejected ({found.rejected})": found.reasons,
    }
    lines = []
    for heading, rows in sections.items():
        if any(rows):
            lines += [f"{heading}:", *(f"  {escape_unprintable(row)}" for row in rows if row)]
    counts = _format_topics(found.events) or "nothing"
    return "\n".join([*lines, f"`ingest` would append {counts}.", *_frame_lines(found.frames)])


def _format_choice(choice: Choice) -> str:
    """Return a choice's sentence, with its option even where nothing is in doubt."""
    is_named = not choice.option or choice.option in choice.sentence
    return choice.sentence if is_named else f"{choice.sentence} [{choice.option}]"


def _robot_lines(found: Inspection) -> Iterator[str]:
    where = f" in {found.coordinate_frame}" if found.coordinate_frame else ""
    for robot in found.robots:
        start = to_iso(robot.since) if robot.since > 0 else f"{robot.since:g}"
        span = f"over {format_duration(robot.until - robot.since)} from {start}"
        yield f"{robot.name}: {robot.poses} pose{'s' * (robot.poses != 1)}{where}, {span}"
        for camera, counts in robot.cameras.items():
            yield f"  {camera}: {next(_frame_lines(counts))}"


def _format_topics(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} to {topic}" for topic, count in counts.items() if count)


def _frame_lines(counts: FrameCounts) -> Iterator[str]:
    """Yield how many frames have a pose and a depth, and what follows for those that lack something."""
    if total := counts.total:
        yield (
            f"{total} frame{'s' * (total != 1)}: {total - counts.without_pose} with a camera pose, "
            f"{total - counts.without_depth} with depth."
        )
    for count, lack in (
        (
            counts.without_pose,
            "a camera pose, so what {they} {show} is rejected, unless the robot has a pose for that time",
        ),
        (
            counts.without_intrinsics,
            "intrinsics, so what {they} {show} can only be put where the robot stood",
        ),
        (counts.without_depth, "depth, so {they} cannot measure how far away a thing is"),
    ):
        if count:
            they, show = ("it", "shows") if count == 1 else ("they", "show")
            yield f"{count} lacked {lack.format(they=they, show=show)}."
