import contextlib
import json
import shutil

import fastavro
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tools.freeze_schemas import derive, is_frozen, record_types, versions
from waylog.schemas import events
from waylog.schemas.codec import SCHEMAS, Codec, UndecodableRecord, codec
from waylog.schemas.events import Label, LabelsSeen, NestedRecord, Origin, PoseMeasured
from waylog.schemas.fields import Ref
from waylog.schemas.identity import content_hash, with_ids
from waylog.schemas.ledger import Entry

SEEN = LabelsSeen(
    (Label("cup"), Label("chaise pliée", 0.5, [1.0, 2.0, 3.0])), time=1.5, origin=Origin("s", 0)
)
ENTRY = Entry(msgspec.structs.replace(SEEN, vectors={"cup": b"\x01" * 384}), Ref("labels", 0, 7), 2.0)


@pytest.mark.parametrize("kind", record_types())
def test_a_changed_record_type_needs_make_schemas(kind):
    assert is_frozen(kind)


@pytest.mark.parametrize("kind", record_types())
def test_every_schema_ever_written_resolves_to_the_newest(kind):
    def defaults_cover(old, new):
        known = {field["name"] for field in old["fields"]}
        return all(field["name"] in known or "default" in field for field in new["fields"])

    def records(schema):
        named = {}
        fastavro.parse_schema(schema, named)
        return {name: each for name, each in named.items() if each["type"] == "record"}

    newest = records(derive(kind))
    for path in versions(kind):
        for name, old in records(json.loads(path.read_text())).items():
            assert defaults_cover(old, newest[name]), f"{name} gained a field without a default"


def test_a_ledger_record_comes_back_as_it_went_in():
    assert codec.decode(codec.encode(ENTRY), Entry) == ENTRY


def test_a_record_from_before_a_field_was_added_takes_its_default(tmp_path):
    old = derive(PoseMeasured)
    old["fields"] = [field for field in old["fields"] if field["name"] != "yaw"]
    (tmp_path / "PoseMeasured.0.avsc").write_text(json.dumps(old))
    written = Codec(tmp_path).encode(PoseMeasured(1.0, 2.0, yaw=3.0, time=4.0))

    with pytest.raises(UndecodableRecord, match="unknown schema"):
        codec.fields(written)
    shutil.copytree(SCHEMAS, tmp_path, dirs_exist_ok=True)
    assert Codec(tmp_path).decode(written, PoseMeasured) == PoseMeasured(1.0, 2.0, yaw=0.0, time=4.0)


@given(st.integers(0, len(codec.encode(ENTRY)) - 1), st.binary(max_size=12))
def test_damaged_bytes_raise_nothing_but_undecodable(cut, junk):
    whole = codec.encode(ENTRY)
    with pytest.raises(UndecodableRecord):
        codec.fields(whole[:cut])
    with contextlib.suppress(UndecodableRecord):
        assert "event" in codec.fields(whole[:cut] + junk + whole[cut:])


def test_default_ids_stay_what_stored_logs_hold():
    assert [event.id for event in with_ids([SEEN, SEEN])] == [
        "9507cd34f1d2830b11c7f46b",
        "70e571eb1ea2c453630d2431",
    ]


def test_a_stated_default_and_an_omitted_one_hash_alike():
    assert content_hash(PoseMeasured(1.0, 2.0, float("0"), time=3.0)) == content_hash(
        PoseMeasured(1.0, 2.0, time=3.0)
    )


def test_parts_of_events_default_only_to_none_so_that_new_fields_leave_ids_alone():
    parts = [
        kind for kind in vars(events).values() if isinstance(kind, type) and issubclass(kind, NestedRecord)
    ]
    assert {default for kind in parts for default in kind.__struct_defaults__} == {None}
