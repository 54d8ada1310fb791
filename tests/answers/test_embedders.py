"""A scope's embedder is a setting, fixed by its first text."""

import pytest

from tests.support import caption, frame, values
from waylog import WaylogError

OTHER = "sentence-transformers/all-MiniLM-L12-v2"
LOUNGE = [*frame(1, 2, 0, "sofa", "kettle"), caption(1, "A lounge with a sofa.")]


def vectors(memory):
    return {
        text: v for entry in values(memory, "ledger") for text, v in entry["event"].get("vectors", {}).items()
    }


@pytest.mark.models
def test_another_model_embeds_a_scope_and_its_queries(local):
    default, other = local.memory(), local.memory(scope="other")
    assert other.settings({"embedder": OTHER})["embedder"] == OTHER
    for memory in (default, other):
        memory.append(*LOUNGE)
    assert vectors(default)["sofa"] != vectors(other)["sofa"]
    assert other.find("sofa").objects[0].score == pytest.approx(1)
    assert other.ask("Where is the couch?").position == (2, 0, 0)

    default.replay("again", {"embedder": OTHER})
    assert vectors(local.memory(scope="again")) == vectors(other)


@pytest.mark.models
def test_a_model_that_cannot_be_loaded_is_refused_and_holds_nothing_up(local, tmp_path):
    memory = local.memory()
    with pytest.raises(WaylogError, match=tmp_path.name):
        memory.settings({"embedder": str(tmp_path)})
    memory.append(*LOUNGE)
    assert memory.find("sofa").objects


def test_the_embedder_cannot_change_once_there_is_text(local):
    memory = local.memory()
    memory.append(*LOUNGE)
    with pytest.raises(WaylogError, match="replay it into a new scope"):
        memory.settings({"embedder": OTHER})
