"""The command that sets, lists and forgets floor plans."""

from collections.abc import Sequence
from pathlib import Path

import click

from waylog.api.floor_plans import FloorPlans
from waylog.api.memory import Memory
from waylog.cli.display import format_table
from waylog.cli.shell import CommandReply, command
from waylog.schemas.floor_plans import FloorPlan
from waylog.schemas.positions import format_position


@command(name="floor-plan")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--floor", type=float, metavar="Z", help="The height of its floor. [0, or a bag's own]")
@click.option("--origin", metavar="X,Y,YAW", help="Its zero in the scope's map, in metres and radians.")
@click.option("--topic", metavar="TOPIC", help="A bag's OccupancyGrid. [the likeliest map]")
@click.option("--forget", is_flag=True, help="Remove that floor's plan.")
def floor_plan(
    memory: Memory,
    file: Path | None,
    floor: float | None,
    origin: str | None,
    topic: str | None,
    forget: bool,
) -> CommandReply:
    """Set a floor's plan from a ROS map's YAML file or a bag, and list the plans."""
    plans = FloorPlans(memory)
    if file and not forget:
        plans.set(file, floor, origin, topic)
    elif file or origin or topic or (floor is not None and not forget):
        raise click.UsageError("Give FILE to set a plan, --forget to remove one, or nothing to list them.")
    elif forget:
        if floor is None and len(known := plans.all()) > 1:
            raise click.UsageError("There are several plans, so --floor must say which to forget.")
        plans.forget(floor if floor is not None else known[0].floor if known else 0.0)
    listed = plans.all()
    return CommandReply({"floor_plans": listed}, lambda: _format_plans(listed))


def _format_plans(plans: Sequence[FloorPlan]) -> str:
    if not plans:
        return "No floor plans. `waylog floor-plan map.yaml` sets one."
    rows = [
        (
            f"{plan.floor:g}",
            plan.name,
            f"{plan.columns * plan.resolution:g} by {plan.rows * plan.resolution:g} m",
            f"{plan.resolution:g} m",
            format_position(plan.origin),
            "a robot" if plan.from_robot else "a person",
        )
        for plan in plans
    ]
    return format_table(rows, ("floor", "name", "size", "cell", "x, y, yaw", "set by"))
