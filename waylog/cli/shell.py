"""What every command shares: the options, the two forms of output, and how a mistake is reported."""

import functools
import signal
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import click
import msgspec

from waylog.api.config import Config, read_config
from waylog.api.memory import Memory
from waylog.api.operations import PAST_PARAMETERS, take_past
from waylog.api.parameters import Parameter
from waylog.cli.help import SectionedGroup
from waylog.cli.log_format import log_to_stderr
from waylog.connectors.files.options import MODEL_OPTIONS
from waylog.errors import WaylogError

F = TypeVar("F", bound=Callable[..., Any])

ALLOW_NEGATIVE_NUMBERS = {"ignore_unknown_options": True}
"""For commands whose arguments may be negative."""

NOTHING_LOST_MESSAGE = (
    "Nothing that was stored is lost, and an ingest goes on where it stopped if it is run again."
)


def model_options(function: F) -> F:
    """Add --detector, --captioner, --vocabulary and --image-embedder to a command."""
    function = click.option(
        "--image-embedder",
        metavar="MODEL",
        help="An image and text model, or none. [WAYLOG_IMAGE_EMBEDDER, or SigLIP beside a local detector]",
    )(function)
    function = click.option(
        "--vocabulary",
        metavar="WORD,...|FILE",
        help="What a detector such as OWLv2 is to look for. [WAYLOG_VOCABULARY]",
    )(function)
    for role in ("captioner", "detector"):
        variable = f"WAYLOG_{role.upper()}"
        help = f"A model's name, openai:NAME or none. [{variable}, or Florence-2]"
        function = click.option(f"--{role}", metavar="MODEL", help=help)(function)
    return function


def click_parameters(parameters: Mapping[str, Parameter], *names: str) -> list[click.Parameter]:
    """Return click's arguments and options for the API's parameters, or for those of them that are named."""
    return [_click_parameter(name, parameters[name]) for name in names or parameters]


def _click_parameter(name: str, parameter: Parameter) -> click.Parameter:
    kind = click.Choice(parameter.choices) if parameter.choices else parameter.type
    shape: dict[str, Any] = {"type": kind, "nargs": parameter.count, "metavar": parameter.metavar}
    if not parameter.help:
        return click.Argument([name], parameter.required, **shape)
    if parameter.type is bool:
        shape = {"is_flag": True}
    elif not parameter.required and parameter.default is not None:
        shape |= {"default": parameter.default, "show_default": parameter.show_default}
    return click.Option([f"--{parameter.name.replace('_', '-')}", name], help=parameter.help, **shape)


class CommandReply(NamedTuple):
    """A command's output: the data for --json, and a function that words it for people."""

    data: object
    text: Callable[[], str]


def shared_options() -> list[click.Parameter]:
    """Return the options that every command takes, both before its name and after it."""
    return [
        click.Option(["--config"], metavar="FILE", help="A TOML file of options, or none. [WAYLOG_CONFIG]"),
        click.Option(
            ["--home"], metavar="FOLDER", help="Holds the projections and the SQLite log. [WAYLOG_HOME]"
        ),
        click.Option(["--scope"], metavar="NAME", help="The map to work on. [WAYLOG_SCOPE, or default]"),
        click.Option(["--kafka"], metavar="SERVERS", help="Use Kafka in place of SQLite. [WAYLOG_KAFKA]"),
        click.Option(["--topic-prefix"], metavar="NAME", help="Starts Kafka's names. [WAYLOG_TOPIC_PREFIX]"),
        click.Option(["--kafka-config"], metavar="FILE", help="Kafka client settings. [WAYLOG_KAFKA_CONFIG]"),
        click.Option(["--milvus"], metavar="URI|FILE.db", help="Search captions in Milvus. [WAYLOG_MILVUS]"),
        click.Option(["--batch-size"], type=int, help="Records to a commit. [WAYLOG_BATCH_SIZE]"),
        click.Option(
            ["--store-frames/--no-store-frames"],
            default=None,
            help="Keep frames, or only what is made of them. [WAYLOG_STORE_FRAMES, or keep]",
        ),
        click.Option(
            ["--blank"],
            metavar="KIND,...",
            multiple=True,
            callback=lambda context, option, kinds: ",".join(kinds) if kinds else None,
            help="Paint these over in frames, or none. [WAYLOG_BLANK]",
        ),
        click.Option(
            ["--blank-detector"],
            metavar="MODEL",
            help="Finds them, or none. [WAYLOG_BLANK_DETECTOR, or DETR]",
        ),
        click.Option(["--json"], is_flag=True, default=None, help="Print JSON alone on standard output."),
    ]


@click.group(cls=SectionedGroup, params=shared_options())
@click.version_option(package_name="waylog")
@click.pass_context
def main(context: click.Context, /, **shared: Any) -> None:
    """Long-term memory for robots: what was seen, where and when, and the record behind each belief."""
    context.obj = shared


def current_config() -> Config:
    """Return the options of the command that is running, with the flags that every command takes."""
    config: Config = click.get_current_context().meta["waylog.config"]
    return config


def _printable(text: str) -> str:
    """Escape the bytes of a file's name that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def group(name: str, help: str) -> click.Group:
    """Register a command that has commands of its own."""
    return main.group(name, help=help)(lambda: None)


def command(
    parent: click.Group = main, *, past: bool = False, opens: Callable[..., Any] = Memory, **attributes: Any
) -> Callable[[Callable[..., CommandReply | Iterable[CommandReply]]], click.Command]:
    """Register a function as a command. It takes an open memory, and returns a reply or one for each line.

    With `past`, the command can be asked of an earlier time. `opens` makes its first argument.
    """

    def register(function: Callable[..., CommandReply | Iterable[CommandReply]]) -> click.Command:
        @functools.wraps(function)
        def run(**given: Any) -> None:
            context = click.get_current_context()
            shared = dict(context.obj)
            for name in shared:
                if (value := given.pop(name)) is not None:
                    shared[name] = value
            as_json = shared.pop("json")
            log_to_stderr(as_json=bool(as_json))
            try:
                config = read_config(shared.pop("config")).with_flags(**shared)
                shared["config"] = context.meta["waylog.config"] = config
                # An ingest names these models on its frames, for whichever machine perceives them.
                given |= {name: config.get(name, given[name]) for name in MODEL_OPTIONS if name in given}
                with opens(**shared) as memory:
                    replies = function(take_past(memory, given), **given)
                    for reply in [replies] if isinstance(replies, CommandReply) else replies:
                        click.echo(msgspec.json.encode(reply.data) if as_json else _printable(reply.text()))
            except WaylogError as error:
                raise click.ClickException(str(error)) from error
            except UnicodeEncodeError as error:  # Python keeps an argument's stray bytes as surrogates.
                raise click.ClickException(f"{error.object!r:.200} is not valid {error.encoding}.") from error
            except BrokenPipeError:
                raise  # Click ends quietly, as `| head` expects.
            except OSError as error:
                where = f": {error.filename}" if error.filename else ""
                message = f"{error.strerror or error}{where}. {NOTHING_LOST_MESSAGE}"
                raise click.ClickException(message) from error
            except KeyboardInterrupt:
                click.echo(f"\nInterrupted. {NOTHING_LOST_MESSAGE}", err=True)
                raise click.exceptions.Exit(128 + signal.SIGINT) from None

        registered: click.Command = parent.command(**attributes)(run)
        registered.params += [*(click_parameters(PAST_PARAMETERS) if past else ()), *shared_options()]
        return registered

    return register
