"""Answers that rest on frames' labels and captions alone."""

import pytest

from tests.support import caption, frame, pose
from waylog import Memory

ROUTE = [
    "A red car beside a blue bin.",
    "A laundry with a washing machine.",
    "A bright hall with a reception desk and armchairs, at the entrance of a hotel.",
    "A glass door at the end of a corridor.",
    "A box on a pallet.",
]


@pytest.fixture(scope="module")
def route(tmp_path_factory):
    with Memory(tmp_path_factory.mktemp("route"), kafka="", milvus="") as memory:
        for step, words in enumerate(ROUTE):
            memory.append(pose(100 * step, 50 * step), caption(100 * step, words))
        yield memory


@pytest.mark.slow
@pytest.mark.parametrize(
    ("question", "x"),
    [
        ("Where is the blue car?", 0),
        ("Where is the box of screws?", 200),
        ("Where is the foyer with the armchairs?", 100),
        ("When did you open the glass door?", 150),
        ("When did you squeeze past the washing machine?", 50),
        ("Where I can find the door that is not locked?", 150),
    ],
)
def test_what_no_caption_quite_says_is_a_guess(route, question, x):
    answer = route.ask(question)
    assert (answer.found, answer.exact, answer.position[0]) == (True, False, x)


@pytest.mark.parametrize(
    "question",
    [
        "Where is the giraffe with the armchairs?",
        "Where is the giraffe that you passed in the corridor?",
        "When did you wash the giraffe?",
        "Where is the sewing machine?",
        "Where is the green car?",
    ],
)
def test_other_words_do_not_find_a_thing_that_was_never_seen(route, question):
    answer = route.ask(question)
    assert (answer.found, answer.candidates) == (False, [])


def test_candidates_in_neighbouring_rooms_stay_apart(memory):
    for step in range(3):
        memory.append(pose(100 * step, 8 * step), caption(100 * step, "A desk."))
    assert sorted(one.position[0] for one in memory.ask("Where is the desk?").candidates) == [0, 8, 16]


@pytest.mark.parametrize("thing", ["van", "parcel van"])
def test_a_duration_is_of_the_one_spell_in_view(memory, thing):
    seen = ["tree"] * 5 + ["van"] * 6 + ["tree"] * 40 + ["van"] + ["tree"] * 5
    memory.append(*(event for n, label in enumerate(seen) for event in frame(2 * n, 2 * n, 0, label)))
    answer = memory.ask(f"How long did you see the {thing}?")
    assert (answer.duration, answer.exact) == (10, False)
