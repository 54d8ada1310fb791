"""`waylog eval navqa`, on a made-up drive and on the real ones."""

import json
import time

import pytest
from click.testing import CliRunner

from tests.answers.test_agent import calls, cites_the_last_result, results
from tests.openai_server import scripted
from waylog import WaylogError
from waylog.cli import main
from waylog.evaluation.navqa.dataset import load_drives

START = 1_673_913_000  # 15:50 on 16 January 2023 in Los Angeles, where it is ten minutes to the 17th in UTC.
HEADER = (
    'UUID,Seq ID,Question,"Timestamp \nwith answer","Type \n(binary, position)",Text answer,Parsable answer\n'
)
QUESTIONS = """\
a,7,Where is the bench?,15:50:00,position,,
b,7,Where is the hydrant?,15:50:00,position,,
c,7,When did you see the hydrant?,16:05:00,time,,
d,7,Did you see a giraffe?,15:50:00,binary,,No
e,7,How long did it take?,"15:50:00,16:05:00",duration,,15
f,8,Where is a drive that is not here?,15:50:00,position,,
"""


@pytest.fixture
def folder(tmp_path):
    frames = [
        {"time": START + seconds, "position": [x, 0, 0], "caption": f"A {thing}.", "dlabels": [thing]}
        for seconds, x, thing in [(0, 0, "bench"), (900, 100, "hydrant")]
    ]
    windows = [{"id": id, "start_time": START + 800, "end_time": START + 900} for id in "abcde"]
    (tmp_path / "7").mkdir()
    (tmp_path / "7/captions_Florence2-large_2_secs.json").write_text(json.dumps(frames))
    (tmp_path / "7/qa_unfilled.json").write_text(json.dumps({"data": windows}))
    (tmp_path / "data.csv").write_text(HEADER + QUESTIONS)
    return tmp_path


def evaluate(*arguments):
    result = CliRunner().invoke(main, ["eval", "navqa", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def test_every_question_counts_in_every_run(folder):
    result = evaluate(folder, "--json")
    assert (result["total"], result["correct"], result["wrong"], len(result["runs"])) == (5, 3, 1, 6)
    whole, window = (run for run in result["runs"] if run["memory"] == "both")
    assert whole["types"]["position"] == {
        "total": 2,
        "answered": 2,
        "correct": 1,
        "among_five": 1,
        "mean_error": 50,
        "chance": 0.5,
    }
    assert (whole["unanswerable"], whole["types"]["duration"]["total"]) == (0, 1)
    assert (window["types"]["position"]["answered"], window["types"]["time"]["chance"]) == (1, 1)


def test_verdicts_and_durations_are_scored_beside_the_baselines(folder):
    questions = """\
a,7,Did you see a bench?,15:50:00,binary,,Yes
b,7,Did you see a giraffe?,15:50:00,binary,,No
c,7,Did you see a wobbly bench?,15:50:00,binary,,Yes
d,7,How long did you see the bench?,15:50:00,duration,,0.5
e,7,Where is the hydrant?,16:05:00,position,,
"""
    (folder / "data.csv").write_text(HEADER + questions)
    [run] = evaluate(folder, "--memory", "both", "--span", "drive", "--json")["runs"]
    binary, duration = run["types"]["binary"], run["types"]["duration"]
    assert (binary["answered"], binary["correct"], duration["correct"], duration["mean_error"]) == (
        2,
        2,
        1,
        30,
    )
    assert run["baseline"] == {
        "position": {"correct": 1, "mean_error": 0},
        "time": {"correct": 0, "mean_error": None},
        "binary": {"correct": 2, "mean_error": None},
        "duration": {"correct": 1, "mean_error": 30},
    }
    assert "2/3 vs 2" in evaluate(folder, "--memory", "both", "--span", "drive")


@pytest.mark.slow
def test_the_agent_is_scored_beside_the_plain_answers(folder, monkeypatch):
    def model(request):
        if "bench" not in request["messages"][1]["content"]:
            return calls("nothing")
        return cites_the_last_result(request) if results(request) else calls("objects_by_label", text="bench")

    with scripted(monkeypatch, model):
        table = evaluate(folder, "--agent", "--memory", "graph", "--span", "drive")
    plain, agent = (line.split() for line in table.splitlines()[2:4])
    assert (plain[2], plain[-3], agent[2], agent[-3]) == ("no", "3/5", "yes", "1/5")


@pytest.mark.parametrize("zone", ["UTC", "Pacific/Kiritimati", "America/Los_Angeles"])
def test_nothing_depends_on_the_machines_time_zone(folder, flat, zone):
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            assert [case.time - START for case in load_drives(folder)[0].cases] == [0, 0, 900, 0, 0]
            assert "1970-01-01T00:03:20Z" in flat.ask("When did you see the washing machine?").text
    finally:
        time.tzset()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("data.csv", None, "No such file"),
        ("data.csv", "", "the column 'uuid'"),
        ("data.csv", HEADER + "a,7,Where?,25:00:00,position", "hour must be"),
        ("data.csv", HEADER + "z,7,Where?,15:00:00,position", "no window for the question 'z'"),
        ("7/qa_unfilled.json", "{", "qa_unfilled.json"),
        ("7/captions_Florence2-large_2_secs.json", "[]", "no frames"),
        ("7/captions_Florence2-large_2_secs.json", None, "No sequence"),
    ],
)
def test_a_broken_folder_is_named(folder, name, content, message):
    (folder / name).unlink() if content is None else (folder / name).write_text(content)
    with pytest.raises(WaylogError, match=message):
        load_drives(folder)


@pytest.mark.drives
@pytest.mark.usefixtures("each_text_embedded_once")
def test_the_three_drives_score_as_the_manual_says(data):
    large, base = evaluate(data / "navqa", "--memory", "both", "--span", "drive", "--json")["runs"]
    position, when = large["types"]["position"], large["types"]["time"]
    assert (large["total"], position["total"], when["total"], list(base["sequences"])) == (90, 34, 15, ["0"])
    assert position["correct"] >= 25
    assert position["among_five"] >= 28
    assert when["correct"] >= 12
    assert large["types"]["duration"]["answered"] >= 2
