"""Floors that are 2.5 m apart stay apart in places, searches and questions, and a slope is one floor."""

import json

import pytest

from tests.support import caption, frame, pose
from waylog import InvalidInputError

SQUARE = [[-3, -3], [3, -3], [3, 3], [-3, 3]]


def thing(text, x, z):
    return {"text": text, "position": [x, 0, z], "size": 0.1}


def heights(objects):
    return sorted(state.position[2] for state in objects)


@pytest.fixture
def house(memory):
    memory.append(
        *frame(0, 0, 0, "broom", thing("cup", 1, -0.03), thing("lamp", 1, 2.1), thing("kettle", 2, 0.9)),
        caption(0, "a red door"),
        *frame(100, 0, 0, "broom", thing("cup", 1, 2.47), thing("lamp", 1, 4.6), z=2.5),
        caption(100, "a red door"),
    )
    return memory


def test_a_place_holds_its_own_floor_and_one_without_a_height_holds_all(house):
    house.name_place("kitchen", polygon=SQUARE, floor=0)
    house.name_place("bedroom", centre=(0, 0, 2.5), radius=3)
    house.name_place("house", centre=(0, 0), radius=3)
    assert [(place.centre, place.floor) for place in house.places()] == [
        ([0, 0], 2.5),
        ([0, 0], None),
        (None, 0),
    ]
    assert heights(house.objects(place="kitchen")) == [-0.03, 0, 0.9, 2.1]
    assert heights(house.objects(place="bedroom")) == [2.47, 2.5, 4.6]
    assert len(house.objects(place="house")) == 7
    [cup] = house.find("cup", near="bedroom").objects
    assert house.show(cup.id).places == ["bedroom", "house"]
    assert heights(house.captions(place="bedroom").captions) == [2.5]
    assert house.ask("Where is the lamp in the kitchen?").position[2] == 2.1


def test_what_hangs_high_in_a_tall_storey_is_on_the_floor_that_it_was_seen_from(memory):
    memory.append(*frame(0, 0, 0, thing("lamp", 1, 3.4), thing("plant", 2, 4.3)))
    memory.name_place("hall", polygon=SQUARE, floor=0)
    memory.name_place("gallery", polygon=SQUARE, floor=4)
    assert heights(memory.objects(place="hall")) == [3.4]
    assert heights(memory.objects(place="gallery")) == [4.3]


@pytest.mark.parametrize(
    "shape",
    [{"floor": 1}, {"centre": (0, 0, 1), "radius": 1, "floor": 2}, {"polygon": SQUARE, "floor": 1e99}],
)
def test_a_floor_that_makes_no_sense_is_refused(memory, shape):
    with pytest.raises(InvalidInputError):
        memory.name_place("hall", **shape)


@pytest.mark.slow
def test_the_command_line_takes_a_floor_or_a_centre_with_a_z(local):
    def place(*arguments):
        return local.start("place", *arguments, "--json").communicate()

    place("attic", "1,2,5", "--radius", 1)
    places = json.loads(place("cellar", "0,0", "1,0", "1,1", "--floor", -2.5)[0])["places"]
    assert [place["floor"] for place in places] == [5, -2.5]
    assert "--floor" in place("hall", "0,0,1", "1,0,1", "1,1,1", "0,1,1")[1]


def test_an_origin_moves_a_place_and_keeps_its_floor(local, memory):
    attic = {"type": "place", "time": 0, "name": "attic", "centre": [1, 0, 5], "radius": 1}
    memory.ingest(local.file([pose(0), attic]), origin=(10, 0, 0))
    assert [(place.centre, place.floor) for place in memory.places()] == [([11, 0], 5)]


def test_another_floor_is_not_near(house):
    [cup] = house.find("cup", near="kettle").objects
    assert heights(house.show(cup.id).near) == [0, 0.9, 2.1]
    assert heights(house.near(1, 0, floor=2.5)) == [2.47, 2.5, 4.6]
    assert len(house.near(1, 0)) == 7
    assert heights(house.captions("door", near=(0, 0), floor=0).captions) == [0]
    with pytest.raises(InvalidInputError):
        house.near(0, 0, floor=float("nan"))


def test_questions_count_each_floor_and_prefer_the_robots_own(house):
    assert house.ask("How many brooms are there?").count == 2
    assert heights(house.ask("Where is the red door?").candidates) == [0, 2.5]
    assert house.ask("Where is the cup near the kettle?").position[2] == -0.03
    house.append(*frame(200, 15, 0, thing("kettle", 16, 3.4), z=2.5), pose(300, 2, 0, z=2.5))
    assert house.ask("Where is the nearest kettle?").position[0] == 16


def test_a_slope_is_one_floor(memory):
    memory.append(*frame(0, 40, 0, "bench", z=2.8), *frame(100, 60, 0, "tree", z=4), pose(200))
    assert [state.label for state in memory.near(0, 0, floor=0)] == ["bench", "tree"]
    assert "40.0 m away" in memory.ask("Where is the nearest bench?").text
