"""An object's label is voted on by its sightings, and a person's word stands above the votes."""

import pytest

from tests.map.scenery import the
from tests.support import frame

pytestmark = pytest.mark.slow

DETAILS = pytest.mark.parametrize(
    "details", [{}, {"score": 0.8, "size": 0.08}], ids=["plain", "score and size"]
)


def fruit(*names, start=1, **details):
    """One fruit, measured once a second to within a centimetre, under each name in turn."""
    events = []
    for time, name in enumerate(names, start):
        events += frame(time, 0, 0, {"text": name, "position": [2, 0.01 * (time % 3), 0.8], **details})
    return events


@DETAILS
@pytest.mark.parametrize("wrong", [(9, 10), (0, 1), (3, 7)], ids=["last", "first", "scattered"])
def test_a_fruit_called_apple_nine_times_and_orange_twice_is_one_apple(memory, details, wrong):
    memory.append(*fruit(*("orange" if number in wrong else "apple" for number in range(11)), **details))
    [apple] = memory.objects(all=True)
    assert (apple.label, apple.sightings) == ("apple", 11)
    assert list(apple.labels) == ["apple", "orange"]
    assert apple.labels == pytest.approx({"apple": 9 / 11, "orange": 2 / 11}, abs=0.01)


def test_an_object_is_found_and_counted_by_the_winner_and_keeps_its_id(memory):
    memory.append(*fruit("orange", "orange"))
    first = the(memory, "orange").id
    memory.append(*fruit(*["apple"] * 9, start=3))
    assert [found.id for found in memory.find("apple").objects] == [first]
    assert memory.ask("How many apples are there?").count == 1
    assert not memory.ask("How many oranges are there?").count
    assert the(memory.at(2), "orange").id == first


def test_the_surer_label_wins_a_tie(memory):
    memory.append(*fruit("orange", "orange", score=0.4), *fruit("apple", "apple", start=3, score=0.95))
    assert the(memory, "apple").sightings == 4


def test_two_neighbours_are_not_swapped_when_one_is_misnamed_as_the_other(memory):
    events = []
    for time, name in enumerate(["apple", "apple", "orange", "apple"]):
        seen = {"text": name, "position": [2, 0, 0.8]}, {"text": "orange", "position": [2, 0.15, 0.8]}
        events += frame(time, 0, 0, *seen)
    memory.append(*events)
    assert [
        (found.sightings, found.labels) for found in memory.objects(all=True) if found.label == "orange"
    ] == [(4, {"orange": 1})]
    assert the(memory, "apple").sightings == 4


@DETAILS
def test_a_persons_label_stands_above_the_votes_until_it_is_undone(memory, details):
    memory.append(*fruit("apple", "apple", **details))
    memory.relabel(the(memory, "apple").id, "peach")
    memory.append(*fruit(*["orange"] * 9, start=3, **details))
    [peach] = memory.objects(all=True)
    assert (peach.label, peach.sightings) == ("peach", 11)
    assert {"apple", "orange"} <= set(peach.labels)
    memory.undo()
    assert the(memory, "orange").id == peach.id


def test_confirming_fixes_the_label_until_it_is_undone(memory):
    memory.append(*fruit("apple", "apple"))
    memory.confirm(the(memory, "apple").id)
    memory.append(*fruit(*["orange"] * 9, start=3))
    assert the(memory, "apple").sightings == 11
    assert memory.status().digest == memory.rebuild().digest
    memory.undo()
    assert the(memory, "orange").sightings == 11


def test_bare_labels_keep_their_first_label(memory):
    names = ["sofa", *["couch"] * 5]
    memory.append(*(event for time, name in enumerate(names) for event in frame(time, 0, 0, name)))
    assert [(found.label, found.sightings) for found in memory.objects(all=True)] == [("sofa", 6)]


def test_a_change_of_label_is_audited_to_the_deciding_frame_and_rebuilt_alike(memory):
    memory.append(*fruit("orange", "apple", "apple", "apple"))
    audits = [memory.audit(mutation.offset) for mutation in memory.log("mutations")]
    [change] = [audit for audit in audits if audit.before and audit.before["label"] != audit.after["label"]]
    assert change.rule
    assert [link.value["labels"][0]["text"] for link in change.chain if link.topic == "labels"] == ["apple"]
    assert memory.status().digest == memory.rebuild().digest
