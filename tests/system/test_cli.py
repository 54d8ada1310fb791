import json
import re
from unittest import mock

import pytest
from click.testing import CliRunner

from tests.support import caption, frame
from waylog.cli import main
from waylog.processors.disk_use import DiskMeter

OBJECT = {
    "id",
    "label",
    "score",
    "position",
    "position_source",
    "yaw",
    "sightings",
    "first_seen",
    "last_seen",
}
EVENTS = [*frame(100, -3, -4, "cup", "\x1b[2J sofa"), caption(100, "A cup on a table.")]


def waylog(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def as_json(*arguments):
    return json.loads(waylog(*arguments, "--json").stdout)


@pytest.fixture
def ingested(local):
    return as_json("ingest", local.file([*EVENTS, "junk"]))


@pytest.mark.parametrize(("flags", "times"), [([], 1), (["--disk"], 1), (["--json"], 0)])
def test_status_measures_the_disk_at_most_once(ingested, flags, times):
    with mock.patch.object(DiskMeter, "measure", autospec=True, side_effect=DiskMeter.measure) as measure:
        assert ("a day" in waylog("status", *flags).stdout) == bool(times)
    assert measure.call_count == times


def test_each_command_prints_its_documented_json(ingested, tmp_path):
    assert (ingested["appended"], ingested["rejected"]) == ({"poses": 1, "labels": 1, "captions": 1}, 1)
    status = as_json("status")
    assert (status["objects"], status["captions"], status["rejects"]) == (2, 1, 1)
    assert status["lag"] == {"sequencer": 0, "projector": 0}
    assert as_json("status", "--disk")["disk"]["bytes"] > 0
    assert "a day" in waylog("status").stdout
    assert as_json("rebuild") == as_json("replay", "--into", "copy") == status
    for query in (["objects"], ["find", "cup"], ["near", -3, "-4e0"], ["when", "1970-01-01T00:01:40Z"]):
        assert set(as_json(*query)["objects"][0]) >= OBJECT
    assert len(as_json("near", "--limit", 1, -3, -4)["objects"]) == 1
    [found] = as_json("captions", "table", "--near", -3, -4)["captions"]
    assert set(found) >= {"text", "score", "time", "position", "yaw"}
    assert as_json("settings", "graph.radius=2")["graph.radius"] == 2
    assert as_json("export", tmp_path / "out.jsonl") == {"events": 6}

    lines = [json.loads(line) for line in waylog("--json", "log", "mutations").stdout.splitlines()]
    assert [set(line) for line in lines] == [{"topic", "partition", "offset", "value"}] * 4
    assert set(as_json("audit", lines[0]["offset"])) == {"before", "after", "rule", "chain", "frame"}


@pytest.mark.parametrize("command", ["objects", "find sofa", "near 0 0", "when 5", "log labels", "audit 1"])
def test_people_get_text_in_which_a_label_stays_text(ingested, command):
    output = waylog(*command.split()).stdout
    assert "sofa" in output
    assert "\x1b" not in output
    assert "[2J" in output


def test_a_flag_beats_the_environment_before_or_after_the_command(ingested, monkeypatch):
    monkeypatch.setenv("WAYLOG_SCOPE", "elsewhere")
    assert as_json("status")["objects"] == 0
    assert (
        as_json("--scope", "default", "status")["objects"]
        == as_json("status", "--scope=default")["objects"]
        == 2
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ingest", "missing.jsonl"], "No such file"),
        (["ingest", "waylog/schemas"], "holds no .mcap"),
        (["audit", 99], "no record at offset 99"),
        (["log", "sonar"], "The topics are"),
        (["when", "noon"], "ISO 8601"),
        (["when", "2026-03-01T12:00"], "no zone"),
        (["near", "nan", 0], "A position is"),
        (["find", "cup", "--limit", 0], "limit must be"),
        (["captions", "--since", 9, "--until", 1], "later than"),
        (["settings", "graph.radius"], "NAME=VALUE"),
        (["settings", "graph.radius=-1"], "graph.radius"),
        (["settings", "radius=1"], "the settings are graph.radius"),
        (["replay", "--into", "x", "--scope", "empty"], "nothing to replay"),
        (["export", "no/such/folder.jsonl"], "Cannot write"),
        (["status", "--scope", ""], "scope's name"),
        (["status", "--home", __file__], "as the home"),
    ],
)
def test_a_mistake_gets_one_message_that_names_its_cause(ingested, arguments, cause):
    result = waylog(*arguments, "--json")
    assert (result.exit_code > 0, result.stdout) == (True, "")
    assert cause in result.stderr


@pytest.mark.slow
def test_without_the_model_a_rebuild_works_and_a_search_says_what_is_missing(local, tmp_path):
    local.memory().ingest(local.file(EVENTS))
    offline = {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    assert local.run("rebuild", env=offline)["digest"] == local.memory().status().digest
    _, errors = local.start("find", "cup", env=offline).communicate()
    assert "is not on this machine" in errors
    assert "Traceback" not in errors


def test_the_help_lists_every_command_once():
    listed = re.findall(r"^  ([a-z][a-z-]*)  ", CliRunner().invoke(main, ["--help"]).output, re.MULTILINE)
    assert sorted(listed) == sorted(main.commands)
