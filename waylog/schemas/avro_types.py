"""The types in an Avro schema, as far as Waylog's schemas use them."""

from collections.abc import Sequence
from typing import Any

Schema = Any
"""An Avro type in its JSON form: a name, a list of a union's branches, or an object."""


class NamedTypes:
    """The records and enums that a schema defines, by the names with which it refers to them."""

    def __init__(self, schema: Schema) -> None:
        self._types: dict[str, Schema] = {}
        self._collect(schema)

    def resolve(self, schema: Schema) -> Schema:
        """Return the definition of a type that is given by its name, and any other type as it is."""
        return self._types.get(schema, schema) if isinstance(schema, str) else schema

    def _collect(self, schema: Schema) -> None:
        match kind_of(schema):
            case "union":
                inner = schema
            case "array":
                inner = [schema["items"]]
            case "map":
                inner = [schema["values"]]
            case "record" | "enum":
                self._types[schema["name"]] = schema
                inner = [field["type"] for field in schema.get("fields", ())]
            case _:
                return
        for part in inner:
            self._collect(part)


def kind_of(schema: Schema) -> str:
    """Return "union", "record", "array", "map" or "enum", or else the type's name."""
    if isinstance(schema, str):
        return schema
    return "union" if isinstance(schema, list) else str(schema["type"])


def optional_type(branches: Sequence[Schema]) -> Schema | None:
    """Return the other branch of a union of null and one type, or None for any other union."""
    return branches[1] if len(branches) == 2 and branches[0] == "null" else None
