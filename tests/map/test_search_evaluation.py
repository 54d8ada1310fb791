"""`waylog eval rooms --image-embedder`, on a wall of coloured squares and a model that sees only colour."""

import hashlib
import json

import numpy as np
import pytest
from PIL import Image

from tests.map.test_evaluation import run, state, thing, write_room
from waylog.evaluation.maps import picture_searches
from waylog.evaluation.maps.searches import Outcome, search_summary
from waylog.evaluation.maps.truth import Search, load_rooms
from waylog.models.embedding import quantise
from waylog.models.image_embedding import ImageEmbedder
from waylog.queries.find import ObjectResults

pytestmark = pytest.mark.slow

SQUARES = {"cup": (40, (220, 0, 0)), "book": (120, (0, 220, 0)), "vase": (200, (0, 0, 220))}
"""Each thing's column in the picture, and its colour."""


@pytest.fixture
def colour_model(monkeypatch, tmp_path):
    def embed_pictures(self, pictures):
        return quantise(np.array([np.asarray(picture).mean(axis=(0, 1)) - 100 for picture in pictures]))

    def embed_texts(self, texts):
        return [hashlib.shake_128(text.encode()).digest(3) for text in texts]

    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr(ImageEmbedder, "load", lambda self: None)
    monkeypatch.setattr(ImageEmbedder, "check_is_here", lambda self: tmp_path)
    monkeypatch.setattr(ImageEmbedder, "embed_pictures", embed_pictures)
    monkeypatch.setattr(ImageEmbedder, "_embed_texts", embed_texts)


def amend(folder, **fields):
    file = folder / "inventory.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))


def write_wall(folder, *frames, **changes):
    """Write a frame for each text, which names the squares in it. `changes` amend the things, by name."""
    Image.fromarray(np.full((120, 240), 2000, np.uint16)).save(folder / "depth.png")
    camera = {"intrinsics": [200, 200, 120, 60], "camera_pose": [0, 0, 1, -0.5, 0.5, -0.5, 0.5]}
    events = []
    for time, names in enumerate(map(str.split, frames)):
        picture, detections = Image.new("RGB", (240, 120), (128, 128, 128)), []
        for name in names:
            column, colour = SQUARES[name]
            picture.paste(colour, box := (column - 15, 45, column + 15, 75))
            detections.append({"text": name, "score": 0.99, "box": box})
        picture.save(folder / f"{time}.png")
        files = {"image": f"{time}.png", "depth": "depth.png"}
        events.append({"type": "frame", "time": time, "detections": detections, **files, **camera})
    (folder / "frames.jsonl").write_text("\n".join(map(json.dumps, events)))
    objects = [
        {
            "name": name,
            "kinds": [name],
            "centre": [2, (120 - column) / 100, 1],
            "radius": 0.1,
            "required": True,
        }
        | changes.get(name, {})
        for name, (column, _) in SQUARES.items()
    ]
    (folder / "inventory.json").write_text(json.dumps({"objects": objects}))


def test_only_the_first_result_counts_and_its_label_does_not():
    search, near, far = Search("mug", [thing("cup", 9), thing("cup", 0)]), state("bowl", 1), state("cup", 2)
    results = [([near], [far]), ([], [near]), ([far, near], []), ([], [far, near]), ([], [])]
    outcomes = [Outcome.of(search, ObjectResults(*lists)) for lists in results]
    assert [outcome.is_right for outcome in outcomes] == [True, True, False, False, False]
    assert search_summary(outcomes) == {"total": 5, "right": 2, "sure_right": 1, "sure_wrong": 1}


def test_an_absent_thing_may_have_similar_results_but_no_sure_one():
    absent, found = Search("piano", []), [state("desk", 0)]
    assert Outcome.of(absent, ObjectResults([], found)).is_right
    assert not Outcome.of(absent, ObjectResults(found, [])).is_right


def test_searches_by_label_are_pooled_and_their_misses_listed(tmp_path):
    for name in ("hall", "study"):
        write_room(tmp_path / name)
        queries = [{"text": text, "answers": [text]} for text in ("chair", "sink")]
        amend(tmp_path / name, queries=queries, absent=["giraffe", "chairs"])
    lines = [line.split() for line in run("rooms", tmp_path, "--image-embedder", "none").stdout.splitlines()]
    assert ["all", "text", "2/4", "2", "0"] in lines
    assert ["all", "absent", "2/4", "2"] in lines
    misses = [line[:4] for line in lines if line and line[0] in ("text", "absent")]
    assert misses == [["text", "sink", "wrong,", "unsure"], ["absent", "chairs", "wrong,", "sure"]] * 2


def test_an_unknown_answer_is_refused_only_if_searches_are_scored(tmp_path):
    write_room(tmp_path)
    amend(tmp_path, queries=[{"text": "seat", "answers": ["stool"]}])
    assert "searches" not in run("rooms", tmp_path, "--json").stdout
    result = run("rooms", tmp_path, "--image-embedder", "none")
    assert result.exit_code == 1
    assert "the answer 'stool' is not among its objects" in result.stderr


@pytest.mark.parametrize(
    ("changes", "most", "chosen"),
    [
        ({}, 10, [("book", 2), ("cup", 1)]),
        ({}, 1, [("book", 2)]),
        ({"book": {"sure": False}}, 1, [("cup", 1)]),
        ({"book": {"group": True}}, 1, [("cup", 1)]),
    ],
)
def test_photos_are_of_the_things_most_often_detected(tmp_path, monkeypatch, changes, most, chosen):
    monkeypatch.setattr(picture_searches, "PICTURED_THINGS", most)
    write_wall(tmp_path, "cup book", "cup book", "book", "book vase", **changes)
    photos = picture_searches.choose_photos(*load_rooms(tmp_path))
    assert [(photo.thing.name, photo.time) for photo in photos] == chosen


def test_a_photo_cannot_find_its_own_frame_but_the_map_has_every_frame(tmp_path, colour_model):
    # Photos are cut from both of the frames that show the vase.
    write_wall(tmp_path, "cup book", "cup book", "cup book vase", "cup book vase")
    result = json.loads(run("rooms", tmp_path, "--image-embedder", "colours", "--json").stdout)
    outcomes = result["scenes"][0]["searches"]["picture"]["outcomes"]
    is_right = {outcome["text"]: outcome["right"] for outcome in outcomes}
    assert (is_right["book"], is_right["vase"], result["found"]) == (True, False, 3)


def test_a_room_without_frames_has_no_searches_by_picture(tmp_path, colour_model):
    write_room(tmp_path)
    lines = [
        line.split() for line in run("rooms", tmp_path, "--image-embedder", "colours").stdout.splitlines()
    ]
    assert [tmp_path.name, "picture", "0/0", "0", "0"] in lines
