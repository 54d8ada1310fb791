import math

import pytest

from examples.office import patrol
from tests.conftest import MODEL
from tests.support import caption, frame, pose
from waylog import WaylogError

SEEN = [
    *("bicycle", "fire hydrant", "blue car", "person", "mug", "bus", "waste container", "horse", "café sign"),
    *("brick building with bicycles parked in front of it", "red wall behind a truck", "door 12", "消火器"),
]


@pytest.fixture
def street(memory):
    memory.append(*frame(1, 0, 0, *SEEN))
    return memory


def names(objects):
    return [each.label for each in objects]


def test_synonyms_plurals_and_words_within_phrases_hit(street):
    expected = {
        "bike": ["bicycle", "brick building with bicycles parked in front of it"],
        "Where is the HYDRANT?": ["fire hydrant"],
        "people": ["person"],
        "cups": ["mug"],
        "trash can": ["waste container"],
        "automobile": ["blue car"],
        "container": ["waste container"],
        "cafe": ["café sign"],
        "building with a bike": ["brick building with bicycles parked in front of it"],
        "消火器": ["消火器"],
    }
    assert {query: names(street.find(query).objects) for query in expected} == expected


def test_what_was_never_seen_is_not_found_and_near_misses_stand_apart(street):
    nearest = {
        "fire extinguisher": "fire hydrant",
        "red car": "blue car",
        "red truck": "red wall behind a truck",
        "school bus": "bus",
        "giraffe": "horse",
        "motorcycle": "bicycle",
        "door 13": "door 12",
        "dog in front of a brick building with bicycles": SEEN[9],
    }
    for query, near_miss in nearest.items():
        found = street.find(query)
        assert (query, found.objects, names(found.similar)[0]) == (query, [], near_miss)
    assert street.find("piano").similar == street.find("the").objects == street.find("灭蚊").objects == []


def test_a_node_is_found_by_any_label_that_it_was_seen_under(memory):
    memory.settings({"graph.similarity": 0.2})
    memory.append(*frame(1, 0, 0, "horse"), *frame(2, 0, 0, "giraffe"))
    [found] = memory.find("giraffe").objects
    assert (found.label, found.score) == ("horse", 1)
    assert memory.find("giraffe").similar == []


def test_an_empty_or_endless_query_is_refused(street):
    for query in (" ", "cup " * 300):
        with pytest.raises(WaylogError, match="at most 1,000 characters"):
            street.find(query)


def test_near_and_when_agree_with_a_look_at_everything(local, memory):
    memory.ingest(local.file(patrol()))
    everything = memory.objects()
    for point in [(0, 0), (12.5, 6), (-3e8, 1e9)]:
        distances = sorted(math.dist(point, each.position[:2]) for each in everything)
        assert [each.score for each in memory.near(*point, limit=7)] == distances[:7]
        assert [each.score for each in memory.near(*point, limit=999)] == distances
        assert [each.score for each in memory.near(*point, radius=7, limit=99)] == [
            d for d in distances if d <= 7
        ]

    mutations = [record.value for record in memory.log("mutations") if record.value["type"] == "object"]
    for time in (0, everything[0].first_seen, everything[0].first_seen + 40.2, 2e9):
        away = {}
        for mutation in sorted(mutations, key=lambda mutation: abs(mutation["sighting"]["time"] - time)):
            away.setdefault(mutation["after"]["id"], abs(mutation["sighting"]["time"] - time))
        assert [each.score for each in memory.when(time, limit=8)] == list(away.values())[:8]
        assert {each.id: each.score for each in memory.when(time, limit=999)} == away


def test_what_a_caption_says_is_absent_was_not_seen(memory):
    text = (
        "A street with no cars, dogs, or people visible, and a no parking sign. It has no roof but a bench."
    )
    memory.append(pose(1), caption(1, text))
    queries = ["car", "dog", "person", "roof", "street", "parking sign", "bench"]
    assert [query for query in queries if memory.captions(query).captions] == [
        "street",
        "parking sign",
        "bench",
    ]


def test_caption_filters_combine(memory):
    scenes = [(10, 0, "A red kettle."), (20, 50, "A kitchen with a kettle."), (30, 51, "The floor is wet.")]
    for time, x, text in scenes:
        memory.append(pose(time, x), caption(time, text))
    memory.append(pose(40, 52, robot="b"), caption(40, "A red kettle.", robot="b"))

    def times(*text, **filters):
        return [each.time for each in memory.captions(*text, **filters).captions]

    assert sorted(times("kettle")) == [10, 20, 40]
    assert times("giraffe") == []
    assert times("wet floor") == [30]
    assert sorted(times("kettle", near=(50, 0))) == [20, 40]
    assert times("kettle", near=(50, 0), radius=1) == times("kettle", near=(50, 0), until=39) == [20]
    assert times("kettle", since=20, robot="b") == [40]
    assert times(near=(60, 0), since=20, until="1970-01-01T00:00:30Z") == [30, 20]
    assert times(time=29, limit=2) == [30, 20]
    assert times() == [10, 20, 30, 40]


def test_a_vector_does_not_depend_on_its_batch():
    texts = [*SEEN, *(f"a {colour} cup" for colour in ("red", "blue", "green")), "long " * 400]
    assert MODEL(texts) == [MODEL([text])[0] for text in texts]
