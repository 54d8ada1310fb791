"""Plans as a model writes them: their JSON Schema without recursion, and the checks on them."""

from collections.abc import Iterator
from typing import Any

import msgspec

from waylog.queries.questions.plan import CHANGES, Condition, Plan, Selection

MAX_DEPTH = 3
"""The most selections, one inside another. "The cup on the table in the kitchen" has three."""
MAX_SELECTIONS = 12
"""The most selections in one plan, as each is a search."""

_KEPT_KEYWORDS = ("type", "enum", "required", "additionalProperties")
"""Bounds are left to the parser: llama.cpp expands each into grammar, and some servers refuse them."""


def plan_schema() -> dict[str, Any]:
    """Return the JSON Schema of a plan, unrolled to `MAX_DEPTH`.

    It has no `$ref` and no union, which not every server takes. A field is described only where it first
    appears, because the schema is sent with every request.
    """
    definitions = msgspec.json.schema(Plan)["$defs"]
    described: set[str] = set()

    def unroll(node: dict[str, Any], depth: int) -> dict[str, Any] | None:
        """Return a node written out in full, or None if it is a selection that lies too deep."""
        if "anyOf" in node:
            options = [option for option in node["anyOf"] if option.get("type") != "null"]
            if all("enum" in option for option in options):
                options = [{"enum": [value for option in options for value in option["enum"]]}]
            [option] = options
            return unroll(option, depth)
        if "$ref" in node:
            name = node["$ref"].rpartition("/")[2]
            depth += name == Selection.__name__
            return unroll(definitions[name], depth) if depth <= MAX_DEPTH else None
        schema = {"type": "string"} | {key: node[key] for key in _KEPT_KEYWORDS if node.get(key, []) != []}
        if "items" in node:
            schema["items"] = unroll(node["items"], depth)
        if "properties" in node:
            schema["properties"] = dict(properties(node["properties"], depth))
        return schema

    def properties(fields: dict[str, Any], depth: int) -> Iterator[tuple[str, dict[str, Any]]]:
        notes = {name: _description(field) for name, field in fields.items() if name not in described}
        described.update(fields)
        for name, field in fields.items():
            if (schema := unroll(field, depth)) is not None:
                yield name, schema | notes.get(name, {})

    return unroll(definitions[Plan.__name__], 0) or {}


def _description(field: dict[str, Any]) -> dict[str, Any]:
    """Return the keywords that explain a field: its description, and any default that is not empty."""
    return {key: field[key] for key in ("description", "default") if field.get(key)}


def check_plan(plan: Plan) -> None:
    """Raise `msgspec.ValidationError` if a plan is too large, or has fields that do not go together."""
    selections = list(_selections(plan.select, "$.select", 1))
    if len(selections) > MAX_SELECTIONS:
        raise _mistake(f"A plan may have at most {MAX_SELECTIONS} selections. Ask in steps", "$.select")
    for path, selection in selections:
        for index, condition in enumerate(selection.where):
            _check_condition(condition, f"{path}.where[{index}]")
    if plan.select.source == "places" and plan.output in ("time", "duration", "visits"):
        raise _mistake("A place has no times. Select the source 'robot', 'in' that place", "$.select")
    if plan.since is not None and plan.until is not None and plan.since > plan.until:
        raise _mistake("`since` is later than `until`", "$.since")
    if plan.at_most is not None and plan.at_least > plan.at_most:
        raise _mistake(f"`at_least` is {plan.at_least}, which is more than `at_most`", "$.at_least")


def _selections(selection: Selection, path: str, depth: int) -> Iterator[tuple[str, Selection]]:
    """Yield a selection and all those inside it, each with its JSON path."""
    if depth > MAX_DEPTH:
        raise _mistake(f"Selections may be nested only {MAX_DEPTH} deep. Ask in steps", path)
    yield path, selection
    inner = {f"where[{index}].other": condition.other for index, condition in enumerate(selection.where)}
    for field, other in (inner | {"origin": selection.origin}).items():
        if other is not None:
            yield from _selections(other, f"{path}.{field}", depth + 1)


def _check_condition(condition: Condition, path: str) -> None:
    is_change = condition.test in CHANGES
    if is_change != (condition.other is None):
        raise _mistake(f"The test {condition.test!r} {'takes no' if is_change else 'needs'} `other`", path)
    if condition.metres is not None and condition.test != "near":
        raise _mistake("Only the test 'near' takes `metres`", path)


def _mistake(message: str, path: str) -> msgspec.ValidationError:
    """Return an error in the form of msgspec's own."""
    return msgspec.ValidationError(f"{message} - at `{path}`")
