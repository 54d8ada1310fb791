"""Write a new Avro schema file for each record type whose class has changed. Old files are never touched."""

import json
from typing import Any, get_args

import msgspec
from msgspec import inspect

from waylog.schemas.codec import SCHEMAS, AvroSchema
from waylog.topics.catalogue import Topic

PRIMITIVES = {
    inspect.NoneType: "null",
    inspect.BoolType: "boolean",
    inspect.IntType: "long",
    inspect.FloatType: "double",
    inspect.StrType: "string",
    inspect.LiteralType: "string",
    inspect.BytesType: "bytes",
}


def derive(kind: type) -> dict[str, Any]:
    return {"namespace": "waylog", **_avro(inspect.type_info(kind), set())}


def _avro(info: inspect.Type, named: set[str]) -> Any:
    match info:
        case inspect.StructType():
            return _record(info, named)
        case inspect.UnionType(types=types):
            # Avro takes a union's default from its first branch.
            branches = sorted(types, key=lambda branch: not isinstance(branch, inspect.NoneType))
            return [_avro(branch, named) for branch in branches]
        case inspect.TupleType(item_types=(item, *_)) | inspect.CollectionType(item_type=item):
            return {"type": "array", "items": _avro(item, named)}
        case inspect.DictType(value_type=value):
            return {"type": "map", "values": _avro(value, named)}
    return PRIMITIVES[type(info)]


def _record(info: inspect.StructType, named: set[str]) -> Any:
    name = info.cls.__name__
    if name in named:
        return name
    named.add(name)
    fields = []
    if info.tag_field:
        # An enum of one symbol costs a byte, and tells the branches of a union apart.
        tag = {"type": "enum", "name": f"{name}Type", "symbols": [info.tag]}
        fields.append({"name": info.tag_field, "type": tag, "default": info.tag})
    for field in info.fields:
        fields.append({"name": field.encode_name, "type": _avro(field.type, named)})
        if not field.required:
            default = field.default_factory() if field.default is msgspec.NODEFAULT else field.default
            fields[-1]["default"] = json.loads(msgspec.json.encode(default))
    return {"type": "record", "name": name, "fields": fields}


def record_types() -> list[type]:
    return [kind for topic in Topic for kind in get_args(topic.holds) or [topic.holds]]


def versions(kind: type) -> list[Any]:
    """The type's schema files, oldest first."""
    return sorted(SCHEMAS.glob(f"{kind.__name__}.*.avsc"), key=lambda path: AvroSchema(path).version)


def is_frozen(kind: type) -> bool:
    return any(json.loads(path.read_bytes()) == derive(kind) for path in versions(kind)[-1:])


if __name__ == "__main__":
    for kind in record_types():
        if not is_frozen(kind):
            path = SCHEMAS / f"{kind.__name__}.{len(versions(kind)) + 1}.avsc"
            schema = derive(kind)
            fields = ",\n".join(f"  {json.dumps(field)}" for field in schema.pop("fields"))
            path.write_text(f'{json.dumps(schema)[:-1]}, "fields": [\n{fields}\n]}}\n')
            print(f"wrote {path.name}")
