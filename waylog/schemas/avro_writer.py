"""Avro's binary encoding of records, by functions that are put together once for each schema.

A general Avro library takes dicts, and looks at the schema again for every field. These functions read a
record's attributes, and are several times as fast. Their bytes are fastavro's.
"""

import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any

import msgspec

from waylog.schemas.avro_types import NamedTypes, Schema, kind_of, optional_type

Writer = Callable[[Any], bytes]
"""A function from a value to its bytes."""
Plan = tuple[bytes, Callable[[Any], Iterable[Any]], list[Writer], list[Any]]
"""A class's first bytes, the getter of its fields, and for each a writer and the bytes for None."""

END = NULL = b"\x00"
"""The block of no items that ends an array or a map, and the first branch of a union."""
PRESENT = b"\x02"
"""The second branch of a union."""
MAX_CACHED_TEXT = 64
MAX_CACHED = 8192


@lru_cache(MAX_CACHED, typed=True)
def long(number: int) -> bytes:
    """Return an integer in zig-zag coding, seven bits to a byte."""
    if not -(2**63) <= number < 2**63:
        raise OverflowError(f"{number} does not fit in an Avro long")
    rest, encoded = (number << 1) ^ (number >> 63), bytearray()
    while rest > 0x7F:
        encoded.append(rest & 0x7F | 0x80)
        rest >>= 7
    encoded.append(rest)
    return bytes(encoded)


def _bytes(data: bytes) -> bytes:
    return long(len(data)) + data


class _Texts(dict[str | None, bytes]):
    """The encodings of texts, of which it keeps the short ones that were used lately."""

    def __init__(self, *, optional: bool) -> None:
        self._is_optional = optional

    def __missing__(self, text: str) -> bytes:
        if self._is_optional and text is None:
            self[None] = NULL
            return NULL
        data = str.encode(text)
        encoded = (PRESENT if self._is_optional else b"") + long(len(data)) + data
        if len(data) <= MAX_CACHED_TEXT:
            if len(self) >= MAX_CACHED:
                self.clear()
            self[text] = encoded
        return encoded


string, optional_string = _Texts(optional=False).__getitem__, _Texts(optional=True).__getitem__
boolean, double = {False: b"\x00", True: b"\x01"}.__getitem__, struct.Struct("<d").pack
present_double = partial(struct.Struct("<cd").pack, PRESENT)
_PRIMITIVES: dict[str, Writer] = {
    "boolean": boolean,
    "long": long,
    "double": double,
    "bytes": _bytes,
    "string": string,
}


def writer_for(schema: Schema, named: NamedTypes) -> Writer:
    """Return the writer of a type, which may refer to the `named` ones."""
    return _Compiler(named).writer(schema)


class _Compiler:
    """The maker of the writers for the types of one schema."""

    def __init__(self, named: NamedTypes) -> None:
        self._named = named

    def writer(self, schema: Schema) -> Writer:
        match kind_of(schema := self._named.resolve(schema)):
            case "record":
                return self._records({None: (b"", schema)})
            case "union":
                return self._union(schema)
            case "array":
                return doubles(b"") if schema["items"] == "double" else _array(self.writer(schema["items"]))
            case "map":
                return _map(self.writer(schema["values"]))
            case primitive:
                return _PRIMITIVES[primitive]

    def _union(self, branches: Sequence[Schema]) -> Writer:
        """Return the writer of an optional type, or of a choice of records by their classes' names."""
        if (inner := optional_type(branches)) is None:
            records = map(self._named.resolve, branches)
            return self._records({one["name"]: (long(index), one) for index, one in enumerate(records)})
        if kind_of(inner := self._named.resolve(inner)) == "record":
            return self._records({None: (PRESENT, inner)})
        if inner == "string":
            return optional_string
        if inner == {"type": "array", "items": "double"}:
            return doubles(PRESENT)
        write = self.writer(inner)
        return lambda value: NULL if value is None else PRESENT + write(value)

    def _records(self, branches: Mapping[str | None, tuple[bytes, Schema]]) -> Writer:
        """Return the writer of some records, each after its prefix. The one under None takes any class."""
        plans: dict[type, Plan] = {}
        prefix, only = branches.get(None, (b"", {}))
        is_optional, join = prefix == PRESENT, b"".join

        def write(value: Any) -> bytes:
            if value is None and is_optional:
                return NULL
            try:
                start, values, writers, nulls = plans[type(value)]
            except KeyError:
                kind = type(value)
                branch = branches[None if only else kind.__name__]
                start, values, writers, nulls = plans[kind] = self._plan(kind, *branch)
            fields = zip(values(value), writers, nulls, strict=False)
            return start + join([null if field is None else put(field) for field, put, null in fields])

        return write

    def _plan(self, kind: type[msgspec.Struct], start: bytes, record: Schema) -> Plan:
        """Return how to write a class as a record. A required field has no bytes for None, and so raises."""
        fields = record["fields"]
        if fields[0]["name"] == kind.__struct_config__.tag_field:
            tag, *fields = fields
            start += long(tag["type"]["symbols"].index(kind.__struct_config__.tag))
        attributes = dict(zip(kind.__struct_encode_fields__, kind.__struct_fields__, strict=True))
        names = tuple(attributes[field["name"]] for field in fields)
        types = [field["type"] for field in fields]
        writers = [present_double if one == ["null", "double"] else self.writer(one) for one in types]
        nulls = [NULL if kind_of(one) == "union" and optional_type(one) else None for one in types]
        if names == kind.__struct_fields__:
            return start, msgspec.structs.astuple, writers, nulls
        # Of a single name, attrgetter makes no tuple. The name that is added has no writer.
        return start, attrgetter(*names, names[0]), writers, nulls


def doubles(prefix: bytes) -> Writer:
    """Return the writer of an array of doubles, which is optional if it has a prefix."""

    def packer(count: int) -> Callable[..., bytes]:
        head = prefix + long(count)
        return partial(struct.Struct(f"<{len(head)}s{count}d{'x' if count else ''}").pack, head)

    short = [packer(count) for count in range(8)]

    def write(numbers: Sequence[float]) -> bytes:
        if numbers is None and prefix:
            return NULL
        return (short[count] if (count := len(numbers)) < 8 else packer(count))(*numbers)

    return write


def _array(write: Writer) -> Writer:
    return lambda items: long(len(items)) + b"".join(map(write, items)) + END if len(items) else END


def _map(write: Writer) -> Writer:
    def write_map(mapping: Mapping[str, Any]) -> bytes:
        parts = [long(len(mapping))]
        for key, value in mapping.items():
            parts += string(key), write(value)
        return b"".join(parts) + END if mapping else END

    return write_map
