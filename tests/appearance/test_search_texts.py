"""How the words of a search reach appearance: as a landmark, a synonym, a negation or an ignored kind."""

import pytest

from tests.appearance.scenes import BALL, best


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
