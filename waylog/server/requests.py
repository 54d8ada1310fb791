"""An operation's parameters over HTTP: their JSON Schema, and how a query string or a body gives them."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from waylog.api.memory import Memory
from waylog.api.operations import PAST_PARAMETERS, Operation, take_past
from waylog.api.parameters import ANY_NUMBER, Parameter
from waylog.errors import InvalidInputError

JSON_TYPES: dict[object, str] = {int: "integer", float: "number", bool: "boolean"}
BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def run_request(operation: Operation, memory: Memory, given: Mapping[str, Any], **body: bytes) -> Any:
    """Parse a client's parameters, and return the operation's result for them and for what the body gives."""
    parameters = _parameters(operation)
    refuse_unknown(given, [parameter.name for parameter in parameters.values()])
    values = {name: _parse(parameter, given.get(parameter.name)) for name, parameter in parameters.items()}
    return operation.run(take_past(memory, values), values | body)


def request_schema(operation: Operation) -> dict[str, Any]:
    """Return the JSON Schema of an object that holds the operation's parameters."""
    parameters = _parameters(operation).values()
    properties = {parameter.name: _schema(parameter) for parameter in parameters}
    required = [parameter.name for parameter in parameters if parameter.required]
    return {"type": "object", "properties": properties, "required": required}


def refuse_unknown(given: Iterable[str], known: Collection[str]) -> None:
    """Raise if a client names a parameter that the route does not take."""
    if unknown := set(given).difference(known):
        takes = ", ".join(known) or "none"
        raise InvalidInputError(f"There is no parameter {min(unknown)!r:.60}. This route takes {takes}.")


def _parameters(operation: Operation) -> dict[str, Parameter]:
    return operation.parameters | (PAST_PARAMETERS if operation.past else {})


def _parse(parameter: Parameter, value: object) -> Any:
    """Return a parameter's value from its JSON or text: None if absent, and a tuple if it takes several."""
    takes_list = parameter.takes_list or parameter.count == ANY_NUMBER
    if value is None or (value == [] and takes_list):
        if parameter.required:
            raise _invalid(parameter, "it is required.")
        return None
    if parameter.type is bool:
        if (flag := BOOLEANS.get(str(value).lower())) is None:
            raise _invalid(parameter, f"{value!r:.60} is neither true nor false.")
        return flag
    parts = value if takes_list and isinstance(value, list) else [value]
    if not all(type(part) in (str, int, float) for part in parts):
        raise InvalidInputError(f"The parameter {parameter.name!r} takes text, unlike {value!r:.60}.")
    if parameter.count > 1 and len(parts := str(value).split(",")) != parameter.count:
        verb = "was" if len(parts) == 1 else "were"
        raise _invalid(parameter, f"{parameter.count} values are required, but {len(parts)} {verb} given.")
    values = tuple(_convert(parameter, str(part)) for part in parts)
    return values[0] if parameter.count == len(values) == 1 else values


def _convert(parameter: Parameter, text: str) -> Any:
    """Turn one text into a value of the parameter's type."""
    if parameter.choices and text not in parameter.choices:
        raise _invalid(parameter, f"{text!r} is not one of {', '.join(map(repr, parameter.choices))}.")
    try:
        return parameter.type(text)
    except ValueError:
        kind = "float" if parameter.type is float else "integer"
        raise _invalid(parameter, f"{text!r} is not a valid {kind}.") from None


def _invalid(parameter: Parameter, problem: str) -> InvalidInputError:
    return InvalidInputError(f"The parameter {parameter.name!r}: {problem}")


def _schema(parameter: Parameter) -> dict[str, Any]:
    """Return a parameter's JSON Schema. Words and a pair of numbers are each given as one text."""
    kind = JSON_TYPES.get(parameter.type, "string") if parameter.count == 1 else "string"
    schema: dict[str, Any] = {"type": kind}
    if parameter.choices:
        schema["enum"] = list(parameter.choices)
    if parameter.takes_list:
        schema = {"anyOf": [schema, {"type": "array", "items": schema}]}
    elif parameter.count == ANY_NUMBER and parameter.combine is tuple:
        schema = {"type": "array", "items": schema}
    return schema | {"description": parameter.help}
