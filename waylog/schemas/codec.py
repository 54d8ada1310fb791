"""The Avro codec, which turns records into bytes and back.

It uses Avro's single-object encoding: two marker bytes, the fingerprint of the writer's schema, then the
datum.

`avro/` keeps every schema that Waylog has written with, as NAME.VERSION.avsc. A record is read with the
schema that wrote it, and fields added since take their defaults.
"""

import io
import json
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import fastavro
import msgspec
from fastavro.schema import fingerprint, to_parsing_canonical_form

from waylog.errors import InvalidInputError
from waylog.schemas.fields import Value

SCHEMAS = Path(__file__).with_name("avro")
MARKER = b"\xc3\x01"
HEADER_LENGTH = 10

V = TypeVar("V", bound=Value)


class UndecodableRecord(InvalidInputError):
    """The error for bytes that are not a whole record of a known Avro schema."""


class AvroSchema(NamedTuple):
    """One version of a record type's Avro schema, parsed and ready for use."""

    name: str
    version: int
    header: bytes
    """The marker and the fingerprint, with which each record of this schema starts."""
    parsed: Any
    union_fields: list[str]
    """The names of the top-level fields whose type is a union."""

    @classmethod
    def load(cls, path: Path) -> "AvroSchema":
        """Read a schema from a file named NAME.VERSION.avsc."""
        name, version = path.stem.split(".")
        parsed: Any = fastavro.parse_schema(json.loads(path.read_bytes()))
        header = MARKER + bytes.fromhex(fingerprint(to_parsing_canonical_form(parsed), "CRC-64-AVRO"))
        union_fields = [field["name"] for field in parsed["fields"] if isinstance(field["type"], list)]
        return cls(name, int(version), header, parsed, union_fields)


class Codec:
    """An Avro encoder and decoder that writes with each type's newest schema, and reads any version."""

    def __init__(self, folder: Path = SCHEMAS) -> None:
        schemas = sorted(map(AvroSchema.load, folder.glob("*.avsc")), key=lambda schema: schema.version)
        self._newest = {schema.name: schema for schema in schemas}
        self._by_header = {schema.header: schema for schema in schemas}

    def encode(self, value: Value) -> bytes:
        """Return a record's Avro bytes, header included."""
        schema = self._newest[type(value).__name__]
        fields = msgspec.to_builtins(value, builtin_types=(bytes,))
        # Unless it is told the branch, fastavro validates the value against each.
        for name in schema.union_fields:
            if isinstance(branch := getattr(value, name, None), Value):
                fields[name] = f"waylog.{type(branch).__name__}", fields[name]
        buffer = io.BytesIO()
        buffer.write(schema.header)
        fastavro.schemaless_writer(buffer, schema.parsed, fields)
        return buffer.getvalue()

    def fields(self, data: bytes) -> dict[str, Any]:
        """Decode a record into a dict of its fields as they were written, without checking their limits."""
        buffer = io.BytesIO(data)
        header = buffer.read(HEADER_LENGTH)
        if not header.startswith(MARKER):
            raise UndecodableRecord("not Avro in single-object encoding, which starts with the bytes C3 01")
        if header not in self._by_header:
            raise UndecodableRecord(f"unknown schema {header[2:].hex()}; if a newer Waylog wrote it, upgrade")
        schema = self._by_header[header]
        try:
            fields = fastavro.schemaless_reader(buffer, schema.parsed)
        except (EOFError, IndexError, MemoryError, OverflowError, ValueError) as error:
            raise UndecodableRecord(f"not a whole {schema.name} record") from error
        assert isinstance(fields, dict)
        return fields

    def has_type(self, data: bytes, record_type: type[Value]) -> bool:
        """Return whether the bytes are a record of this type, judging by the header alone."""
        schema = self._by_header.get(data[:HEADER_LENGTH])
        return schema is not None and schema.name == record_type.__name__

    def decode(self, data: bytes, record_type: type[V]) -> V:
        """Decode a record into the given type, and check its fields against their limits."""
        return msgspec.convert(self.fields(data), record_type)


codec = Codec()
