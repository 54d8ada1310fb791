"""Plans as a model writes them: their JSON Schema without recursion, and the limit on their nesting."""

from collections.abc import Iterator
from typing import Any

import msgspec

from waylog.queries.questions.plan import Plan, Selection

MAX_DEPTH = 4
"""The most selections, one inside another. "The cup on the table in the kitchen" has three."""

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
            [option] = (option for option in node["anyOf"] if option.get("type") != "null")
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


def selection_depth(selection: Selection | None) -> int:
    """Return how many selections lie one inside another here, with this one."""
    if selection is None:
        return 0
    inner = [selection.origin, *(condition.other for condition in selection.where)]
    return 1 + max(map(selection_depth, inner))
