import gzip
import json
import unicodedata

import pytest

from tests.support import caption, frame, labels, pose, reasons, values
from waylog import WaylogError
from waylog.schemas.fields import MAX_RECORD_BYTES

EVENTS = [*frame(100, 1.5, 2, "tasse à café"), caption(101, "A hall."), *frame(102, 3, 2, "sofa")]
LINES = [json.dumps(event, ensure_ascii=False) for event in EVENTS]
TEXT = "\n".join(LINES) + "\n"
DRIVE = [
    {
        "id": "a.pkl",
        "time": 1.0,
        "position": [1, 2, 3],
        "caption": "A road.",
        "labels": ["car"],
        "dlabels": ["van"],
    },
    {
        "id": "b.pkl",
        "time": 3.0,
        "position": [20, 0, 0],
        "caption": "A wall.",
        "labels": ["car"],
        "dlabels": [],
    },
    {"id": "c.pkl", "time": 5.0, "position": [40, 0, 0], "caption": "A tree.", "labels": ["bench"]},
    {"time": 7.0, "position": [60, 0, 0], "caption": "A gate."},
]

AS_SAVED = {
    "bom-crlf.jsonl": ("\ufeff" + TEXT.replace("\n", "\r\n")).encode(),
    "cr-and-blank-lines.txt": ("\r \r" + TEXT.replace("\n", "\r\r")).encode(),
    "array.json": json.dumps(EVENTS, indent=2).encode(),
    "indented.json": "\n".join(json.dumps(event, indent=2) for event in EVENTS).encode(),
    "spaced-keys.jsonl": TEXT.replace('"time"', '" time "').encode(),
    "zipped.jsonl.GZ": gzip.compress(TEXT.encode()),
    "upper-case.jsonl": TEXT.replace('"type": "pose"', '"Type": "POSE"').replace('"x"', '"X"').encode(),
    "quoted.jsonl": TEXT.replace("1.5", '"1.5"').replace(": 102", ': "102"').encode(),
    "iso.jsonl": TEXT.replace(": 100", ': "1970-01-01T01:01:40+01:00"').encode(),
    "nulls.jsonl": TEXT.replace('"x"', '"yaw": null, "robot": null, "x"').encode(),
    "commas.jsonl": TEXT.replace("\n", ",\n").encode(),
    "decomposed.jsonl": unicodedata.normalize("NFD", TEXT).replace("A hall", "A\u00a0hall").encode(),
    "own-fields.jsonl": TEXT.replace('"time"', '"number": "A7", "recording": 7, "time"').encode(),
    "blank-label.jsonl": TEXT.replace('"sofa"', '"sofa", " "').encode(),
    "backwards.jsonl": "\n".join(reversed(LINES)).encode(),
}

BAD_LINES = {
    '{"type": "pose", "time": 1': "malformed JSON",
    "[1, 2]": "not a JSON object",
    '{"type": "pose", "time": 1, "x": NaN, "y": 0}': "x is NaN",
    '{"type": "pose", "time": 1, "x": "nan", "y": 0}': "$.x",
    '{"type": "pose", "time": 1, "x": 1e999, "y": 0}': "x is infinite",
    '{"type": "pose", "time": 1, "x": true, "y": 0}': "$.x",
    '{"type": "pose", "time": 1, "x": 0}': "`y`",
    '{"type": "sonar", "time": 1}': "unknown type 'sonar'",
    '{"time": 1}': "no type",
    '{"type": "caption", "time": 1, "text": "\\ud800"}': "not UTF-8",
    json.dumps(pose(1772355600000)): "milliseconds",
    json.dumps(pose("2026-03-01 09:00")): "no zone",
    json.dumps(pose("01/03/2026")): "neither Unix seconds nor ISO 8601",
    json.dumps(labels(100, {"text": "cup", "score": 80})): "score",
    json.dumps(labels(100, *["cup"] * 1001)): "<= 1000",
    json.dumps(caption(100, "x" * 16_001)): "<= 16000",
    json.dumps(caption(100, "x" * 2 * MAX_RECORD_BYTES)): "over the limit",
    '{"type": "settings", "time": 1, "values": {"graph.size": 1}}': "no setting 'graph.size'",
    '{"type": "pose", "time": 1, "x": [[[[[[[[[[1]]]]]]]]]]}': "nested",
    "[" * 100_000: "nested",
}


def ingest(place, name, content):
    path = place.home.with_name(name)
    path.write_bytes(content)
    memory = place.memory()
    return memory, memory.ingest(path)


@pytest.mark.parametrize("name", AS_SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(new_place, name):
    clean, _ = ingest(new_place(), "clean.jsonl", TEXT.encode())
    assert ingest(new_place(), name, AS_SAVED[name])[0].status() == clean.status()
    assert clean.status().objects == 2


def test_each_bad_line_is_rejected_with_its_line_and_reason_and_the_rest_is_kept(new_place):
    clean, _ = ingest(new_place(), "clean.jsonl", TEXT.encode())
    memory, result = ingest(
        new_place(), "rough.jsonl", "\n".join([LINES[0], *BAD_LINES, *LINES[1:]]).encode()
    )
    assert (result.rejected, result.appended) == (len(BAD_LINES), {"poses": 2, "labels": 2, "captions": 1})
    for line, (reject, cause) in enumerate(
        zip(values(memory, "rejects"), BAD_LINES.values(), strict=True), 2
    ):
        assert (reject["file"], reject["line"]) == ("rough.jsonl", line)
        assert cause in reject["reason"]
    assert memory.status().digest == clean.status().digest


@pytest.mark.slow
def test_any_script_is_kept_as_it_was_written_whatever_the_locale(local):
    texts = ["стул", "椅子", "의자", "كرسي", "👩‍🔬"]
    file = local.home.with_name("scripts.jsonl")
    file.write_bytes(
        "\n".join(json.dumps(each, ensure_ascii=False) for each in frame(1, 0, 0, *texts)).encode()
    )
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    local.run("ingest", file, env=plain)
    assert [each["label"] for each in local.run("objects", env=plain)["objects"]] == texts
    assert "стул" in local.start("objects", env=plain).communicate()[0]


def test_a_line_in_another_encoding_costs_only_itself(local):
    memory, result = ingest(local, "latin.jsonl", TEXT.encode("latin-1"))
    assert (result.rejected, [o.label for o in memory.objects()]) == (1, ["sofa"])
    assert "save the file as UTF-8" in reasons(memory)[0]


def test_a_caption_file_gives_dense_labels_where_present_and_else_plain_ones(local):
    memory, result = ingest(local, "drive.json", json.dumps(DRIVE, indent=4).encode())
    assert result.appended == {"poses": 4, "labels": 3, "captions": 4}
    assert [(o.label, o.position) for o in memory.objects()] == [("van", (1, 2, 3)), ("bench", (40, 0, 0))]


def test_a_bad_record_of_an_array_is_rejected_by_its_line(local):
    text = json.dumps([DRIVE[3], {**DRIVE[0], "time": "noon"}], indent=1)
    memory, result = ingest(local, "drive.json", text.encode())
    [reject] = values(memory, "rejects")
    assert (result.appended["captions"], text.splitlines()[reject["line"]]) == (1, '  "id": "a.pkl",')


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("table.csv", b"time,x,y\n1,2,3\n", "no format that Waylog knows"),
        ("image.png", b"\x89PNG\r\n\x1a\n\x00\xff", "no format that Waylog knows"),
        ("other.json", b'[{"question": "where?", "type": "position"}]', "no format that Waylog knows"),
        ("wide.jsonl", TEXT.encode("utf-16"), "saved as UTF-8"),
        ("cut.json", json.dumps(DRIVE, indent=4).encode()[:300], "cut short"),
        ("cut.jsonl.gz", gzip.compress(TEXT.encode())[:-20], "Cannot read"),
    ],
)
def test_an_unreadable_file_gets_a_message_and_appends_nothing(local, memory, name, content, message):
    with pytest.raises(WaylogError, match=message):
        ingest(local, name, content)
    assert values(memory, "commands") == []


@pytest.mark.slow
def test_a_pipe_is_read_like_a_file(local):
    process = local.start("ingest", "/dev/stdin", "--json")
    assert json.loads(process.communicate(TEXT)[0])["appended"]["poses"] == 2


def test_unknown_fields_are_named_in_a_warning(local, memory, caplog):
    memory.ingest(local.file([pose(1, theta=0.5)]))
    assert "ignored unknown fields: theta" in caplog.text


def test_identical_lines_are_separate_events(local, memory):
    memory.ingest(local.file([pose(1), labels(1, "cup"), labels(1, "cup")]))
    assert [o.sightings for o in memory.objects()] == [2]


def test_a_file_cannot_call_itself_live(local, memory):
    memory.ingest(local.file([pose(1, origin={"source": "x", "live": True})]))
    assert [event["origin"]["live"] for event in values(memory, "poses")] == [False]
