"""How the words of a search reach appearance: as a landmark, a synonym, a negation or an ignored kind."""

import pytest

from tests.appearance.scenes import BALL, best
from tests.appearance.stand_in import Encoders


def test_a_landmark_is_found_by_its_appearance(room, cli):
    room.settings({"search.near": 1})
    assert [box.label for box in room.find("box", near="red ball").objects] == ["box", "box"]
    assert BALL.is_at(best(room, "red ball", near="green box").position)
    assert room.find("green box", near="blue box").objects == []
    assert "matches 'giraffe', so nothing is near it" in cli("find", "box", "--near", "giraffe", status=0)


def test_a_declared_synonym_finds_what_its_other_name_looks_like(room):
    ball, box = best(room, "red ball"), best(room, "green box")
    assert room.find("blorp").objects == []
    room.synonyms("red ball", "blorp")
    room.synonyms("box", "zib zab")
    assert room.find("the Blorps").objects == room.find("red ball").objects == [ball]
    assert [found.id for found in room.find("green zib zab").objects] == [box.id]


@pytest.mark.parametrize(
    "text", ["ball that is not red", "non-red ball", "ball that isn't red", "no red ball"]
)
def test_a_negation_gives_no_sure_match(room, text):
    results = room.find(text)
    assert (results.objects, BALL.is_at(results.similar[0].position)) == ([], True)


def test_a_text_that_names_no_kind_gives_no_sure_match(room, monkeypatch):
    embed = Encoders.embed_texts
    room.find("box")  # The reference words keep their own vectors.
    monkeypatch.setattr(Encoders, "embed_texts", lambda self, texts: embed(self, ["red ball"] * len(texts)))
    for text in ("thing", "the objects", "(unnamed)", "something", "it"):
        assert room.find(text).objects == [], text
    for text in ("round thing", "no parking sign", "knot"):
        assert BALL.is_at(best(room, text).position)


def test_an_ignored_kind_is_not_found_by_its_appearance(room):
    room.ignore("ball")
    results = room.find("red ball")
    assert (results.objects, results.similar, room.ask("Where is the red ball?").found) == ([], [], False)
    assert best(room, "red ball", all=True).ignored
    assert best(room, "green box").label == "box"
