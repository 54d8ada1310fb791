"""The viewer's routes for crops, for the reading of a search, and for changes with their frames."""

from unittest import mock

import pytest

from tests.appearance.scenes import Thing, colour_of, render, shots
from tests.cameras.conftest import decoded, encoded
from tests.support import frame, labels, pose
from waylog.api import pictures
from waylog.errors import NotFoundError

pytestmark = pytest.mark.slow

CRATE, BALL = Thing("green", "box", 0.8, "crate"), Thing("red", "ball", 0.0, "ball")
BOOK, CONE = Thing("blue", "box", -0.8, "book"), Thing("yellow", "box", 0.0, "cone", up=0.6)
MOVED_BOOK = BOOK._replace(up=0.6)
NAMES = ["can opener", "watering can", "do not enter sign", "is", "will", "name tag", "new york poster"]
NAMES += ["table saw", "a red cup", "no entry sign", "where is waldo book", "!!", "is not"]
QUESTIONS = ["where is the cup", "can you find the cup", "is the cup on the table", "are cups missing"]
QUESTIONS += ["what changed", "count cups", "did you see a cup", "any cups in the hall", "can opener?"]
QUESTIONS += ["take me to the cup", "isn't there a cup", "who moved the cup", "will it rain", "whats new"]


def overnight(start=0, crate=CRATE):
    """The crate goes, the book moves, and a cone appears. The ball goes, and comes back."""
    days = [(crate, BALL, BOOK), (MOVED_BOOK, CONE), (MOVED_BOOK, CONE, BALL)]
    return [shots(range(start + 1000 * n + 2, start + 1000 * n + 12, 2), *day) for n, day in enumerate(days)]


def test_a_name_with_a_word_of_the_grammar_is_no_question(server):
    server.append(*frame(1, 0, 0, "cup", "where is Waldo book"))
    assert [
        text for text in NAMES + QUESTIONS if server.get("viewer/reading", text=text)["reading"] == "question"
    ] == QUESTIONS


def test_a_crop_is_of_the_time_shown_and_none_is_no_error(server, memory):
    far, near = BALL._replace(colour="purple"), BALL
    memory.append(*shots([2, 4], far), *shots([6, 8], near, x=0.5), *frame(9, 0, 0, "cup"))
    ball, cup = (memory.find(name).objects[0].id for name in ("ball", "cup"))

    def crop(id, **at):
        return server.client.get("/api/viewer/crop", params={"object": id, **at})

    assert [colour_of(crop(ball, **at).content) for at in ({}, {"at": 4})] == ["red", "purple"]
    assert [each.status_code for each in (crop(ball, at=1), crop(cup), crop(ball, at="noon"))] == [
        204,
        204,
        400,
    ]


def larger_boxes(times):
    """Of the book, from a detector that sends no frames."""
    label = {"text": "book", "score": 0.95, "box": [100, 40, 150, 90], "size": 0.3, "position": BOOK.position}
    return [event for time in times for event in (pose(time), labels(time, label))]


def test_a_box_with_a_frame_is_the_picture_though_a_larger_one_had_none(memory):
    memory.append(*larger_boxes([1]), *shots([2], BOOK), *larger_boxes([3, 4]))
    [book] = memory.objects()
    assert (colour_of(memory.crop(book.id)), memory.audit(book.id).frame) == ("blue", "stored")
    memory.purge(frames=True)
    with pytest.raises(NotFoundError, match="was purged"):
        memory.crop(book.id)


def test_a_memory_without_frames_is_not_searched_for_one(memory):
    memory.append(*larger_boxes(range(5)))
    [book] = memory.objects()
    with mock.patch.object(pictures, "audit", wraps=pictures.audit) as audit:
        assert memory.audit(book.id).frame is None
    assert audit.call_count == 1


def test_the_map_has_the_doubtful_objects_if_asked(server, memory):
    memory.append(*shots([2], CRATE), *shots([4], CRATE, BALL), *shots([6], CRATE))

    def marks(**options):
        return [(mark["label"], mark["hidden"]) for mark in server.get("viewer/map", **options)["marks"]]

    assert marks() == marks(all=True, at=3) == [("crate", False)]
    assert marks(all=True) == [("crate", False), ("ball", True)]


def test_each_change_has_the_frames_before_and_after(server, memory):
    memory.append(*(event for day in overnight() for event in day))

    def colour(shot):
        """In the middle of its box, or of its spot."""
        pixels = decoded(
            server.client.get("/api/frame", params={"topic": "ledger", "offset": shot["offset"]}).content
        )
        edges = shot["box"] or [
            share * side for share, side in zip(shot["spot"], (160, 120) * 2, strict=True)
        ]
        left, top, right, bottom = map(round, edges)
        return colour_of(encoded(pixels[top:bottom, left:right]))

    page = server.get("viewer/changes", since=500)
    assert page["counts"] == {"missing": 2, "moved": 1, "appeared": 1, "returned": 1}
    assert [each["time"] for each in page["changes"]] == [each.time for each in memory.changes(since=500)][
        ::-1
    ]
    told = {(each["object"]["label"], each["change"]): each for each in page["changes"]}
    assert {key: (colour(each["before"]), colour(each["after"])) for key, each in told.items()} == {
        ("crate", "missing"): ("green", "wall"),
        ("ball", "missing"): ("red", "wall"),
        ("ball", "returned"): ("wall", "red"),
        ("book", "moved"): ("blue", "blue"),
        ("cone", "appeared"): ("wall", "yellow"),
    }
    assert all(each["before"]["time"] < each["time"] <= each["after"]["time"] for each in told.values())
    spot = [
        share * side
        for share, side in zip(told["crate", "missing"]["after"]["spot"], (160, 120) * 2, strict=True)
    ]
    assert spot == pytest.approx(render([CRATE])[2][0]["box"], abs=4)

    assert server.get("viewer/changes", since=500, skip=1, limit=2)["changes"] == page["changes"][1:3]
    assert server.get("viewer/changes", since=500, kind="returned")["changes"] == page["changes"][:1]
    assert "returned" not in server.get("viewer/changes", since=500, at=1500)["counts"]
    assert [each["before"] for each in server.get("viewer/changes", since=0, at=500)["changes"]] == [None] * 3

    memory.mark_missing(told["cone", "appeared"]["object"]["id"])
    [reported] = (
        each
        for each in server.get("viewer/changes", since=500, kind="missing")["changes"]
        if each["object"]["label"] == "cone"
    )
    assert (colour(reported["before"]), reported["after"]) == ("yellow", None)
