"""Sets of questions. Those in sets/ were written with no sight of the parser, and are model-labelled."""

import gzip
import shutil
from pathlib import Path

import pytest

from waylog.evaluation.questions import evaluate

SETS = Path(__file__).with_name("sets")


def check(folder, least):
    scores = evaluate(folder)
    assert [miss["question"] for miss in scores["misses"] if miss["sure"]] == []
    assert scores["right"] >= least


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "least"), [("clinic", 100), ("school", 95), ("theatre", 95), ("sailing-club", 95)]
)
def test_a_blind_set_keeps_its_score(tmp_path, name, least):
    (tmp_path / "scene.jsonl").write_bytes(gzip.decompress((SETS / name / "scene.jsonl.gz").read_bytes()))
    shutil.copy(SETS / name / "questions.jsonl", tmp_path)
    check(tmp_path, least)


@pytest.mark.drives
def test_the_building_of_the_examples_is_answered(data):
    check(data.parent / "examples" / "questions", 31)
