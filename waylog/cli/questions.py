"""The commands that take questions in plain words, from a person or from an MCP client."""

import click

from waylog.api.memory import Memory
from waylog.api.operations import QUERIES, agent_tools
from waylog.api.wiring import DEFAULT_CHAT_MODEL
from waylog.cli import display
from waylog.cli.operations import add_operation
from waylog.cli.shell import CommandReply, click_parameters, command
from waylog.models.endpoint import TIMEOUT_SECONDS
from waylog.queries.agent.conversation import DEFAULT_STEPS

model_option = click.option(
    "--model", metavar="NAME", help=f"The agent's. [WAYLOG_MODEL, or {DEFAULT_CHAT_MODEL}]"
)
extra_body_option = click.option(
    "--extra-body", metavar="JSON", help="Fields to add to the model's requests. [WAYLOG_EXTRA_BODY]"
)
navigation_option = click.option("--allow-navigation", is_flag=True, help="Let the model drive the robot.")

add_operation(
    "ask",
    display.format_answer,
    click.option(
        "--agent", is_flag=True, help="Let a language model answer. [OPENAI_BASE_URL, OPENAI_API_KEY]"
    ),
    model_option,
    extra_body_option,
    click.option("--steps", default=DEFAULT_STEPS, show_default=True, help="The most requests to the model."),
    click.option(
        "--timeout", type=float, default=TIMEOUT_SECONDS, show_default=True, help="Seconds for each."
    ),
    navigation_option,
)


@command(params=click_parameters(QUERIES["ask"].parameters, "robot", "memory"))
@navigation_option
def mcp(opened: Memory, memory: str, robot: str | None, allow_navigation: bool) -> list[CommandReply]:
    """Serve the agent's tools to an MCP client, on standard input and output."""
    from waylog.server.mcp import serve

    serve(agent_tools(opened, memory, robot, allow_navigation))
    return []
