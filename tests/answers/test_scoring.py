"""`waylog eval questions`: the reading of a set, and the rules of scoring."""

import json

import pytest
from click.testing import CliRunner

from tests.support import labels, pose
from waylog import InvalidInputError, NotFoundError
from waylog.cli import main
from waylog.evaluation.questions import LabelledQuestion, ScoredAnswer, evaluate, read_questions
from waylog.queries.questions.answer import Answer


def write_set(folder):
    """Write three questions, of which the last has a wrong label."""
    folder.mkdir(exist_ok=True)
    kettle = {"text": "kettle", "position": [2, 1, 1], "score": 0.9}
    scene = [event for time in (100, 101, 102) for event in (pose(time), labels(time, kettle))]
    questions = [
        {"question": "Where is the kettle?", "position": [2, 1]},
        {"question": "Where is the giraffe?", "position": None},
        {"question": "How many kettles are there?", "count": 2},
    ]
    for name, lines in (("scene", scene), ("questions", questions)):
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))


def scored(kind, expected, **fields):
    return ScoredAnswer(
        LabelledQuestion(1, "?", kind, expected), Answer(**{"found": True, "text": "", **fields})
    )


@pytest.mark.parametrize(
    ("kind", "expected", "right", "wrong"),
    [
        ("position", [1, 2], {"position": (1.2, 2.2, 9)}, {"position": (1.25, 2.25, 0)}),
        ("position", [1, 2, 0], {"position": (1, 2, 0.2)}, {"position": (1, 2, 9)}),
        ("position", None, {"found": False}, {"found": False, "understood": False}),
        ("verdict", "no", {"verdict": "no"}, {"verdict": "unknown"}),
        ("verdict", ["no", "unknown"], {"verdict": "unknown"}, {"verdict": "yes"}),
        ("objects", [], {}, {"understood": False}),
        ("places", ["Dock", "store"], {"places": ["store", "dock"]}, {"places": ["dock"]}),
        ("count", 0, {"count": 0}, {}),
        ("count", 2, {"count": 2}, {"count": 3}),
        ("time", 100, {"time": 130}, {"time": 69}),
        ("duration", 100, {"duration": 70}, {"duration": 131}),
        ("distance", 4, {"distance": 4.5}, {"distance": 3.4}),
        ("declined", True, {"understood": False}, {"found": False}),
    ],
)
def test_an_answer_is_right_within_its_tolerance(kind, expected, right, wrong):
    assert scored(kind, expected, **right).is_right
    assert not scored(kind, expected, **wrong).is_right


@pytest.mark.parametrize(
    ("fields", "sure"),
    [
        ({"exact": True}, True),
        ({"found": False}, True),
        ({}, False),
        ({"exact": True, "verdict": "unknown"}, False),
        ({"found": False, "understood": False}, False),
    ],
)
def test_an_answer_is_sure_if_it_is_exact_or_found_nothing(fields, sure):
    assert scored("count", 1, **fields).is_sure == sure


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"question": "Why?", "count": 1', "malformed JSON"),
        (b'{"count": 1}', "expected an object"),
        (b'{"question": "Why?", "cuont": 1}', "exactly one .* It has none"),
        (b'{"question": "Why?", "declined": false}', "exactly one .* It has none"),
        (b'{"question": "Why?", "count": 1, "time": 2}', "exactly one .* It has count and time"),
        (b'{"question": "Why?", "verdict": "maybe"}', "its `verdict` is not valid"),
        (b'{"question": "Why?", "position": [NaN, 1]}', "its `position` is not valid"),
        (b'{"question": "Caf\xe9?", "count": 1}', "not UTF-8"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    (file := tmp_path / "questions.jsonl").write_bytes(b'{"question": "How?", "count": 1}\n\n' + line)
    with pytest.raises(InvalidInputError, match=f"line 3: .*{message}"):
        read_questions(file)


def test_notes_and_empty_fields_are_passed_over(tmp_path):
    line = {"question": "How many?", "position": None, "count": "2", "declined": False, "note": "easy"}
    (file := tmp_path / "questions.jsonl").write_text(json.dumps(line), "utf-8-sig")
    assert read_questions(file) == [(1, "How many?", "count", 2)]


def test_a_folder_needs_both_files_and_a_question(tmp_path):
    (tmp_path / "questions.jsonl").touch()
    with pytest.raises(NotFoundError, match=r"no scene\.jsonl"):
        evaluate(tmp_path)
    (tmp_path / "scene.jsonl").touch()
    with pytest.raises(InvalidInputError, match="no questions"):
        evaluate(tmp_path)


def test_the_command_lists_the_misses_and_scores_each_kind(tmp_path):
    write_set(tmp_path)
    words = ["eval", "questions", str(tmp_path), "--home", str(tmp_path / "home")]
    result = json.loads(CliRunner().invoke(main, [*words, "--json"], catch_exceptions=False).stdout)
    assert result["kinds"] == {
        "position": {"total": 2, "right": 2, "sure_and_wrong": 0},
        "count": {"total": 1, "right": 0, "sure_and_wrong": 1},
    }
    [miss] = result["misses"]
    assert (miss["line"], miss["expected"], miss["given"], miss["sure"]) == (3, 2, 1, True)
    assert f"count: expected 2, got 1\n  {miss['text']}" in CliRunner().invoke(main, words).stdout
