"""The making of a command from an operation of the API, which gives it its arguments, options and help."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import click

from waylog.api.memory import Memory
from waylog.api.operations import EDITS, QUERIES
from waylog.cli.shell import CommandReply, click_parameters, command

OPERATIONS = QUERIES | EDITS


def operation_command(name: str, **attributes: Any) -> Callable[[Callable[..., Any]], click.Command]:
    """Register a command with a body of its own, which takes its options and help from an operation."""
    operation = OPERATIONS[name]
    params = click_parameters(operation.parameters)
    return command(name=name, help=operation.help, params=params, past=operation.past, **attributes)


def add_operation(
    name: str, format_result: Callable[[Any], str], *options: Callable[[Any], Any], **attributes: Any
) -> None:
    """Register a command that runs an operation and prints its result, or each result of an iterator.

    `options` are click's decorators for the method's arguments that only the command line offers.
    """
    operation = OPERATIONS[name]

    def run(memory: Memory, /, **values: Any) -> Iterable[CommandReply]:
        returned = operation.run(memory, values)
        for result in returned if isinstance(returned, Iterator) else [returned]:
            yield CommandReply(operation.reply(result), partial(format_result, result))

    for option in reversed(options):
        option(run)
    operation_command(name, **attributes)(run)
