"""Crops stay with their sightings through edits, the past, corrections and copies."""

import math

import numpy as np
import pytest

from tests.appearance.scenes import BALL, PATROL, ROOM, Thing, best, colour_of, embedded, recording, shots
from tests.appearance.stand_in import DIMENSIONS, direction
from tests.support import labels, pose
from waylog.api import pictures
from waylog.projections.store.crop_vectors import BLOCK_SIZE


def found(memory):
    """The id and the position that each of the room's things is found with."""
    things = (best(memory, f"{thing.colour} {thing.shape}") for thing in ROOM)
    return [(thing.id, thing.position) for thing in things]


def test_a_merge_gives_one_object_both_looks_and_an_undo_parts_them(room):
    _, (green, _), (blue, _) = before = found(room)
    room.merge(green, blue)
    assert [best(room, text).id for text in ("green box", "blue box")] == [blue, blue]
    assert room.crop(green) == room.crop(blue)
    room.undo()
    assert found(room) == before
    assert [colour_of(room.crop(id)) for id in (green, blue)] == ["green", "blue"]


def test_an_embedded_crop_is_the_picture_though_it_is_no_longer_recent(room, monkeypatch):
    green = best(room, "green box").id
    chosen = room.audit(green).chain[0].offset
    room.append(*shots([3, 4, 5], *ROOM))
    monkeypatch.setattr("waylog.api.pictures.RECENT_SIGHTINGS", 1)
    for until in (4, math.inf):
        assert pictures._best_sighting(room._handle, green, until)[1].offset == chosen
    assert room.at(4).audit(green).chain[0].offset == chosen


def test_a_split_takes_the_crops_of_its_sightings_along(room):
    _, (green, _), (blue, _) = found(room)
    sightings = [sighting.id for sighting in room.history(green).sightings]
    room.merge(green, blue)
    room.split(blue, sightings)
    for box in ROOM[1:]:
        [part] = room.find(f"{box.colour} box").objects
        assert (box.is_at(part.position), colour_of(room.crop(part.id))) == (True, box.colour)
    room.undo()
    assert best(room, "green box").id == best(room, "blue box").id
    assert room.verify().digest == room.status().digest


def test_an_unnamed_thing_can_be_merged_into_an_object(room):
    (ball, _), (green, _), _ = before = found(room)
    room.merge(ball, green)
    assert (room.status().objects, sorted(box.label for box in room.objects())) == (2, ["box", "box"])
    room.undo()
    assert (room.status().objects, found(room)) == (2, before)


def test_an_object_that_is_merged_into_an_unnamed_thing_gives_it_its_name(room):
    (ball, _), (green, _), _ = before = found(room)
    room.merge(green, ball)
    assert (room.show(ball).object.label, len(room.find("box").objects)) == ("box", 2)
    room.undo()
    assert (room.status().objects, found(room), best(room, "red ball").label) == (2, before, "(unnamed)")


@pytest.mark.slow
def test_the_past_has_only_the_crops_of_its_time(room):
    before, offset = found(room), room.verify().offset
    room.append(*shots(range(10, 14), *ROOM, late := Thing("yellow", "ball", 0.4, up=0.6)))
    assert late.is_at(best(room, "yellow ball").position)
    for past in (room.at(5), room.as_of(offset)):
        assert (found(past), past.find("yellow ball").objects) == (before, [])
        assert colour_of(past.crop(before[0][0])) == "red"


@pytest.mark.slow
def test_a_correction_moves_the_crops_so_that_none_is_paid_for_again(room):
    room.append(*shots(PATROL, *ROOM))
    before, paid = found(room), sum(embedded(room))
    room.correct([{"time": time, "x": 0, "y": 5} for time in range(PATROL.stop)])
    assert found(room) == [(id, pytest.approx((x, y + 5, z), abs=0.01)) for id, (x, y, z) in before]
    room.append(*shots(range(100, 104), *(thing._replace(y=thing.y + 5) for thing in ROOM), y=5))
    assert (sum(embedded(room)), room.status().objects) == (paid, 2)
    assert room.verify().digest == room.status().digest


@pytest.mark.slow
def test_an_export_and_a_replay_carry_the_vectors(room, local, monkeypatch, tmp_path):
    room.export(tmp_path / "room.jsonl")
    room.replay("replayed")
    monkeypatch.setenv("WAYLOG_IMAGE_EMBEDDER", "none")
    imported, moved = local.memory(scope="imported"), local.memory(scope="moved")
    assert imported.ingest(tmp_path / "room.jsonl").rejected == 0
    assert found(imported) == found(local.memory(scope="replayed")) == found(room)
    moved.ingest(tmp_path / "room.jsonl", origin=(10, 0, np.pi / 2))
    turned = [pytest.approx((10 - y, x, z), abs=0.01) for _, (x, y, z) in found(room)]
    assert [position for _, position in found(moved)] == turned


@pytest.mark.slow
def test_an_origin_moves_the_regions_of_frames(model, local, cli):
    cli("ingest", recording(local, shots([1, 2], *ROOM)), "--origin", "10,-5,0")
    x, y, z = cli("find", "red", "ball")["objects"][0]["position"]
    assert BALL.is_at((x - 10, y + 5, z))


@pytest.mark.slow
def test_every_block_of_vectors_is_searched(model, local):
    """The first ball is in the first block, the second at its end, and the third after it."""
    count, balls = BLOCK_SIZE + 76, {0: "red", BLOCK_SIZE - 1: "green", BLOCK_SIZE: "blue"}

    def region(number):
        words = (balls[number], "ball") if number in balls else (f"thing {number}", "wall")
        vector = (60 * sum(direction(word, DIMENSIONS) for word in words)).astype(np.int8).tobytes()
        look = {"vector": vector, "colours": bytes(6), "quality": 0.5}
        return {"text": "(unnamed)", "position": place_of(number), "size": 0.2, "appearance": look}

    def place_of(number):
        return number % 50, number // 50, 1

    def positions(memory):
        return [best(memory, f"{colour} ball").position for colour in balls.values()]

    with local.memory() as memory:
        for start in (0, count // 2):
            regions = list(map(region, range(start, start + count // 2)))
            memory.append(pose(start), labels(start, regions=regions, image_model=model))
        assert positions(memory) == list(map(place_of, balls))
    memory = local.memory()
    assert (positions(memory), memory.status().objects) == (list(map(place_of, balls)), 0)
