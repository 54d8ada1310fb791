"""Commands as routes. Each parses with its command's parameters and calls its function, so they agree."""

import inspect
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import click

from waylog.api.memory import Memory
from waylog.errors import WaylogError

TYPES = {"integer": "integer", "float": "number"}


@dataclass(frozen=True)
class ServedCommand:
    command: click.Command
    allowed: frozenset[str]
    """The parameters that a client may give. Others save files, call models, or drive a robot."""
    shared: frozenset[str]
    """Those that the shell reads, and does not pass to the command's function."""

    @property
    def parameters(self) -> dict[str, click.Parameter]:
        named = {each.opts[0].lstrip("-").replace("-", "_"): each for each in self.command.params}
        return {name: each for name, each in named.items() if name in self.allowed}

    @property
    def description(self) -> dict[str, Any]:
        summary, _, rest = inspect.cleandoc(self.command.help or "").partition("\n\n")
        return {"summary": summary, "description": rest, "operation_id": self.command.name}

    def schema(self) -> dict[str, Any]:
        required = [name for name, each in self.parameters.items() if each.required]
        properties = {name: _schema(each) for name, each in self.parameters.items()}
        return {"type": "object", "properties": properties, "required": required}

    def __call__(self, memory: Memory, given: Mapping[str, Any]) -> Any:
        """The command's reply, or its replies."""
        parameters = self.parameters
        refuse_unknown(given, parameters)
        values = {
            str(parameters[name].name): _as_arguments(name, parameters[name], value)
            for name, value in given.items()
            if value is not None
        }
        try:
            parsed = self.command.make_context(self.command.name, [], default_map=values).params
        except click.BadParameter as error:
            name = next(name for name, each in parameters.items() if each is error.param)
            raise WaylogError(f"The parameter {name!r}: {error.message or 'it is required.'}") from None
        if parsed.get("as_of") is not None:
            memory = memory.as_of(parsed["as_of"])
        if parsed.get("at") is not None:
            memory = memory.at(parsed["at"])
        function = inspect.unwrap(self.command.callback)  # type: ignore[arg-type]
        return function(memory, **{name: parsed[name] for name in parsed.keys() - self.shared})


def refuse_unknown(given: Iterable[str], known: Collection[str]) -> None:
    if unknown := set(given).difference(known):
        takes = ", ".join(known) or "none"
        raise WaylogError(f"There is no parameter {min(unknown)!r:.60}. This route takes {takes}.")


def _as_arguments(name: str, parameter: click.Parameter, value: object) -> str | list[str]:
    """As a shell would pass them."""
    parts = value if isinstance(value, list) and parameter.nargs != 1 else [value]
    if not all(type(each) in (str, int, float) for each in parts):
        raise WaylogError(f"The parameter {name!r} takes text, unlike {value!r:.60}.")
    if parameter.nargs == 1:
        return str(value)
    return [str(each) for each in parts] if parameter.nargs == -1 else str(value).split(",")


def _schema(parameter: click.Parameter) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": TYPES.get(parameter.type.name, "string")}
    if isinstance(parameter.type, click.Choice):
        schema["enum"] = list(parameter.type.choices)
    if parameter.name == "sightings":
        schema = {"type": "array", "items": schema}
    return schema | {"description": getattr(parameter, "help", None) or ""}
