"""`waylog ros`: a node that joins a running robot to the log."""

from typing import TYPE_CHECKING, Any

import click

from waylog.cli.service import stop_on_signals
from waylog.cli.shell import CommandReply, command, model_options

if TYPE_CHECKING:
    from waylog.api.robot import RobotService


def _open(**options: Any) -> "RobotService":
    """Make the robot's service, which no other command should pay to import."""
    from waylog.api.robot import RobotService

    return RobotService(**options)


@command(opens=_open, context_settings={"ignore_unknown_options": True})
@click.argument("ros_arguments", nargs=-1, type=click.UNPROCESSED, metavar="[--ros-args ...]")
@model_options
def ros(robot: "RobotService", ros_arguments: tuple[str, ...], **models: str | None) -> list[CommandReply]:
    """Join a running ROS 2 robot to the log, until stopped.

    By default it listens on /odom, /odometry, /tf, /labels, /captions and /waylog/events. For example:

    waylog ros --ros-args -p map_frame:=map -p cameras:=/camera/image_raw -r odom:=/wheels/odom
    """
    robot.run(ros_arguments, stop_on_signals(), **models)
    return []
