"""An embedder that cannot be used stops nothing, and loses nothing."""

import pytest

from tests.conftest import MODEL
from tests.support import caption, eventually, frame, labels, pose, reasons, running, values
from waylog import WaylogError
from waylog.models.embedding import DEFAULT_EMBEDDER, SentenceModel
from waylog.schemas.events import ChooseEmbedder, Label, LabelsSeen, Origin, PoseMeasured
from waylog.schemas.ledger import Entry
from waylog.topics.log import OutgoingRecord

pytestmark = pytest.mark.slow

BAD = {"type": "embedder", "time": 0, "model": "/no/such", "dimensions": 384}


@pytest.fixture
def model(tmp_path, monkeypatch):
    """A file that stands for a model of 100 dimensions. Without the file, the real loader fails."""
    path = tmp_path / "model"
    path.touch()

    def load(name):
        return lambda texts: (
            [vector[:100] for vector in MODEL(texts)]
            if name == str(path) and path.exists()
            else SentenceModel(name)(texts)
        )

    monkeypatch.setattr("waylog.api.wiring.SentenceModel", load)
    return path


def found(memory, label):
    return [thing.label for thing in memory.objects() if thing.label == label]


def offline(texts):
    raise WaylogError("There is no network.")


@pytest.mark.parametrize("way", ["file", "append", "producer", "producer of a recording"])
def test_a_missing_model_is_refused_by_every_way_in(place, way):
    memory = place.memory()
    if way == "file":
        assert memory.ingest(place.file([BAD])).rejected == 1
    elif way == "append":
        memory.append(BAD)
    else:
        origin = Origin("theirs", 0, recording="endless") if "recording" in way else None
        place.log().append(
            [OutgoingRecord.of("default", ChooseEmbedder("/no/such", 384, time=0.0, origin=origin))]
        )
        with running(memory):
            eventually(lambda: values(memory, "ledger"))
    if "producer" not in way:
        assert memory.settings()["embedder"] == DEFAULT_EMBEDDER
    memory.append(*frame(1, 0, 0, "cup"))
    [reason] = reasons(memory)
    assert "/no/such" in reason
    assert (memory.settings()["embedder"], found(memory, "cup")) == (DEFAULT_EMBEDDER, ["cup"])


def test_a_file_of_a_missing_model_is_refused_by_a_scope_with_texts(local, memory):
    memory.append(*frame(1, 0, 0, "cup"))
    assert memory.ingest(local.file([BAD])).rejected == 1


def test_the_scope_keeps_the_model_that_it_chose_before(local, model):
    memory = local.memory()
    memory.settings({"embedder": str(model)})
    memory.ingest(local.file([BAD, {**BAD, "model": "/nor/this"}]))
    assert memory.settings()["embedder"] == str(model)


@pytest.mark.parametrize("is_default", [True, False])
def test_dimensions_that_are_not_the_models_are_refused(local, model, is_default):
    memory, choice = (
        local.memory(),
        {**BAD, "model": DEFAULT_EMBEDDER if is_default else str(model), "dimensions": 7},
    )
    memory.append(choice)
    memory.ingest(local.file([{**choice, "time": 1}, *frame(1, 0, 0, "cup")]))
    assert ["dimensions, not 7" in reason for reason in reasons(memory)] == [True, True]
    assert (memory.settings()["embedder"], found(memory, "cup")) == (DEFAULT_EMBEDDER, ["cup"])


def test_an_export_and_a_replay_need_no_model(local, model, tmp_path, monkeypatch):
    memory = local.memory()
    memory.settings({"embedder": str(model)})
    memory.append(*frame(1, 0, 0, "cup"), *frame(2, 9, 0, "cup", "sofa"))
    memory.export(tmp_path / "all.jsonl")
    model.unlink()
    monkeypatch.setattr("waylog.api.wiring.MiniLM", lambda: offline)
    restored = local.memory(scope="restored")
    assert restored.ingest(local.file([BAD])).rejected == 1
    assert restored.ingest(tmp_path / "all.jsonl").rejected == 0
    assert restored.settings()["embedder"] == str(model)
    assert restored.status().digest == restored.replay("again").digest == memory.status().digest


def test_a_ledger_with_an_unchecked_choice_goes_back_to_its_embedder(local):
    log, choice = local.log(), ChooseEmbedder("/no/such", 384, time=0.0, id="bad")
    events = Entry(choice, None, 0.0), PoseMeasured(0, 0, time=1.0), LabelsSeen((Label("cup"),), time=1.0)
    log.append([OutgoingRecord.of("default", event) for event in events])
    memory = local.memory()
    memory.append(*frame(2, 20, 0, "sofa"))
    assert found(memory, "cup") + found(memory, "sofa") == ["cup", "sofa"]
    [reason] = reasons(memory)
    assert f"goes back to {DEFAULT_EMBEDDER}" in reason


def test_words_wait_for_a_deleted_model_and_all_else_goes_on(place, model):
    memory, other = place.memory(), place.memory(scope="other")
    memory.settings({"embedder": str(model)})
    memory.append(*frame(1, 0, 0, "cup"))
    model.unlink()
    memory.append(*frame(2, 20, 0, "sofa"), caption(2, "A lounge."), *frame(3, 40, 0, "cup"))
    other.append(*frame(1, 0, 0, "lamp"))
    assert found(memory, "cup") + found(memory, "sofa") + found(other, "lamp") == ["cup", "cup", "lamp"]
    assert ["waits" in reason for reason in reasons(memory)] == [True, True]

    model.touch()
    for time in (4, 5):
        memory.append(pose(time))
    assert found(memory, "sofa") == ["sofa"]
    late = [entry["event"]["type"] for entry in values(memory, "ledger")][-4:]
    assert late == ["labels", "caption", "pose", "pose"]


def test_a_recording_that_waited_gives_the_same_map_even_if_the_store_is_lost(local, model):
    waited, direct = local.memory(), local.memory(scope="direct")
    file = local.file([*frame(2, 20, 0, "sofa"), *frame(3, 21, 0, "cup", "sofa"), *frame(4, 22, 0, "cup")])
    for memory in (waited, direct):
        memory.settings({"embedder": str(model)})
        memory.append(*frame(1, 0, 0, "cup"))
    direct.ingest(file)
    model.unlink()
    assert waited.ingest(file).rejected == 3
    [store] = (path for path in local.home.glob("projections/*/sequencer-0") if path.is_dir())
    store.rename(local.home / "lost")
    model.touch()
    for memory in (waited, direct):
        memory.append(pose(9))
    assert waited.status().digest == direct.status().digest


def test_with_no_model_at_all_the_choice_stands_and_nothing_is_lost(local, model, monkeypatch):
    local.memory().settings({"embedder": str(model)})
    model.unlink()
    with monkeypatch.context() as patch:
        patch.setattr("waylog.api.wiring.MiniLM", lambda: offline)
        with pytest.raises(WaylogError, match="no network"):
            local.memory().append(pose(1), labels(1, "cup"))
    model.touch()
    (memory := local.memory()).append(pose(2))
    assert (memory.settings()["embedder"], found(memory, "cup"), reasons(memory)) == (str(model), ["cup"], [])
