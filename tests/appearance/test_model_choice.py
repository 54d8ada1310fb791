"""Which image embedder runs, and what happens when it is absent or is another than the scope's."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.appearance.scenes import BALL, GREEN_BOX, ROOM, best, embedded, photo, recording, shots
from tests.appearance.stand_in import DIMENSIONS, Encoders, write_model
from tests.cameras.conftest import finder  # noqa: F401
from tests.openai_server import says, scripted
from tests.support import eventually, labels, pose, reasons, running, values
from waylog import InvalidInputError, NotFoundError, RefusedError, UnavailableError

pytestmark = pytest.mark.slow

LOOK = {"vector": b"\1" * DIMENSIONS, "colours": bytes(6), "quality": 0.5}
REGION = {"text": "(unnamed)", "position": [9, 1, 1], "size": 0.2, "appearance": LOOK}


@pytest.fixture
def default(model, monkeypatch, finder):  # noqa: F811
    """The stand-in is the default model, and nobody has named one."""
    monkeypatch.delenv("WAYLOG_IMAGE_EMBEDDER")
    monkeypatch.setattr("waylog.models.vision.DEFAULT_IMAGE_EMBEDDER", model)
    return model


def image_models(memory):
    return {event.get("image_model") for event in values(memory, "labels")}


@pytest.mark.parametrize(
    ("options", "has_detections", "runs"),
    [
        ({"detector": "local"}, False, True),
        ({"detector": "local", "image_embedder": "none"}, False, False),
        ({"detector": "none"}, False, False),
        ({"detector": "local"}, True, False),
    ],
)
def test_the_default_runs_only_beside_a_local_detector(default, local, memory, options, has_detections, runs):
    events = shots([1], *ROOM, **({} if has_detections else {"detections": None}))
    assert memory.ingest(recording(local, events), captioner="none", **options).rejected == 0
    assert image_models(memory) == {default if runs else None}


@pytest.mark.parametrize("is_named", [True, False])
def test_a_service_with_an_image_embedder_or_none_loads_no_detector(model, memory, monkeypatch, is_named):
    monkeypatch.setattr("waylog.models.vision._model_class", lambda name, for_boxes: pytest.fail(name))
    with running(memory, image_embedder=model if is_named else "none"):
        memory.append(*shots([1], *ROOM, depth=None), wait=False)
        assert eventually(lambda: embedded(memory), seconds=30) == [2 * is_named]


def test_the_default_does_not_run_beside_an_endpoint(default, local, memory, monkeypatch):
    path = recording(local, shots([1], *ROOM, detections=None))
    with scripted(monkeypatch, says("[]"), models=["eyes"]):
        memory.ingest(path, detector="openai:eyes", captioner="none")
    assert [(each["model"], each.get("image_model")) for each in values(memory, "labels")] == [
        ("openai:eyes", None)
    ]


@pytest.mark.parametrize("more", [{}, {"detections": None}], ids=["own detections", "no detector"])
def test_a_named_model_runs_without_a_local_detector(default, local, memory, more):
    path = recording(local, shots([1], *ROOM, **more))
    memory.ingest(path, detector="none", captioner="none", image_embedder=default)
    assert BALL.is_at(best(memory, "red ball").position)


def test_without_its_weights_the_default_is_left_out_and_a_named_model_is_an_error(default, local, caplog):
    shutil.rmtree(default)
    memory, path = local.memory(), recording(local, shots([1, 5], *ROOM, detections=None))
    with pytest.raises(UnavailableError, match="neither a folder nor"):
        memory.ingest(path, detector="local", image_embedder=default)
    assert values(memory, "frames") == []
    assert memory.ingest(path, detector="local").rejected == 0
    assert (best(memory, "red ball").matched_by, embedded(memory)) == ("label", [0, 0])
    assert (caplog.text.count("Going on without appearance"), memory.find("ball").left_out) == (1, None)


def test_a_model_that_fails_on_a_frame_costs_no_label(model, memory, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(Encoders, "embed_pictures", lambda self, pictures: 1 / 0)
        memory.append(*shots([1], *ROOM))
    assert (len(memory.objects()), reasons(memory), "gets no appearance" in caplog.text) == (2, [], True)
    memory.append(*shots([2], *ROOM))
    assert BALL.is_at(best(memory, "red ball").position)


@pytest.mark.parametrize("absent", ["weights", "torch"])
def test_with_no_model_a_home_rebuilds_and_is_searched_by_label(room, model, local, cli, monkeypatch, absent):
    digest = room.status().digest
    room.close()
    shutil.rmtree(local.home / "projections")
    if absent == "weights":
        shutil.rmtree(model)
    else:
        monkeypatch.setitem(sys.modules, "waylog.models.dual_encoder", None)
    memory, cure = local.memory(), "Put it back, or a link" if absent == "weights" else "[models]"
    assert memory.rebuild().digest == digest
    results = memory.find("box")
    assert (len(results.objects), memory.find("red ball").objects) == (2, [])
    assert results.left_out.startswith("Only labels were searched")
    assert cure in results.left_out
    assert results.left_out in cli("find", "box", status=0)
    assert results.left_out in memory.ask("Where is the red ball?").text
    assert cure in cli("find", "--image", _saved(local, photo("red", "ball")), status=1)


def _saved(place, picture):
    (path := place.home.with_name("photo.png")).write_bytes(picture)
    return path


def test_another_model_is_refused_and_perceive_embeds_anew(room, model, local, tmp_path):
    other, path = write_model(tmp_path / "other", 96), recording(local, shots([5], *ROOM))
    with pytest.raises(RefusedError, match=f"embedded by {model}.*{other}.*waylog perceive"):
        room.ingest(path, image_embedder=other)
    assert len(values(room, "frames")) == 2
    room.perceive("anew", detector="none", captioner="none", image_embedder=other)
    anew = local.memory(scope="anew")
    assert (image_models(anew) - {None}, BALL.is_at(best(anew, "red ball").position)) == ({other}, True)


def test_a_scope_without_crops_is_told_how_to_get_them(default, local, memory, caplog):
    memory.ingest(path := recording(local, shots([1], *ROOM)))
    memory.ingest(path)
    local.memory(scope="fresh").ingest(path, image_embedder=default)
    assert "waylog perceive" not in caplog.text
    memory.ingest(path, image_embedder=default)
    assert f"waylog perceive --into SCOPE --image-embedder {default}" in caplog.text
    with pytest.raises(NotFoundError, match="waylog perceive --into"):
        memory.find(image=photo("red", "ball"))


@pytest.mark.parametrize("is_same", [False, True])
def test_an_expired_frame_keeps_its_appearances_only_under_their_own_model(
    room, model, local, tmp_path, is_same
):
    name = model if is_same else write_model(tmp_path / "other", 96)
    room.purge(frames=True, until=1)
    room.perceive("anew", detector="none", captioner="none", image_embedder=name)
    anew = local.memory(scope="anew")
    assert (image_models(anew) - {None}, reasons(anew), bool(embedded(anew)[0])) == ({name}, [], is_same)
    assert BALL.is_at(best(anew, "red ball").position)


def test_a_perceiver_with_another_model_gives_labels_alone(room, local, monkeypatch, tmp_path, caplog):
    before = embedded(room)
    room.close()
    monkeypatch.setenv("WAYLOG_IMAGE_EMBEDDER", write_model(tmp_path / "other"))
    memory = local.memory()
    memory.append(*shots([5, 6], *ROOM, GREEN_BOX._replace(y=0, up=0.6, label="crate")))
    assert (embedded(memory), reasons(memory), memory.status().objects) == ([*before, 0, 0], [], 3)
    assert caplog.text.count("cannot be compared") == 1


@pytest.mark.parametrize(
    ("name", "size", "cause"), [("lab/other", DIMENSIONS, "cannot be compared"), (None, 7, "one size")]
)
def test_an_event_with_unfit_vectors_keeps_only_its_labels(room, model, name, size, cause):
    look, before = LOOK | {"vector": b"\1" * size}, room.find("red ball")
    kettle = {"text": "kettle", "position": [9, 0, 1], "appearance": look}
    regions = [REGION | {"appearance": look}]
    room.append(pose(5), labels(5, kettle, regions=regions, image_model=name or model))
    [reason] = reasons(room)
    assert ("only the labels are kept" in reason, cause in reason) == (True, True)
    assert (best(room, "kettle").position, room.find("red ball")) == ((9, 0, 1), before)
    assert room.verify().digest == room.status().digest


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"regions": [REGION]}, "needs the `image_model`"),
        ({"regions": [REGION | {"text": "cup"}], "image_model": "m"}, "a region needs"),
        ({"regions": [REGION | {"position": None}], "image_model": "m"}, "a region needs"),
        ({"regions": [REGION | {"appearance": LOOK | {"vector": bytes(4)}}], "image_model": "m"}, "zeros"),
    ],
)
def test_a_malformed_appearance_is_refused(memory, fields, cause):
    with pytest.raises(InvalidInputError, match=cause):
        memory.append(labels(1, **fields))


def test_a_folder_that_holds_another_model_than_before_is_not_compared(room, model, local):
    room.close()
    write_model(Path(model), 96)
    memory = local.memory()
    assert "not the one that embedded the crops" in memory.find("red ball").left_out
    with pytest.raises(UnavailableError, match="not the one that embedded the crops"):
        memory.find(image=photo("red", "ball"))
