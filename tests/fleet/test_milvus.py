import pytest

from tests.support import caption, eventually, pose, values
from tests.system.test_drives import DENSE
from tests.tasks.test_executors import running
from waylog.queries.captions import CaptionSearch

pytestmark = pytest.mark.slow

AWKWARD = 'it\'s "a" \\" or true or scope == "\\'


def scenes(*texts, start=0):
    return [
        event for time, text in enumerate(texts, start) for event in (pose(time, time), caption(time, text))
    ]


@pytest.fixture
def answered_by_milvus(monkeypatch):
    """A search that falls back agrees trivially, so count those that did not."""
    real, answers = CaptionSearch._search_milvus, []
    monkeypatch.setattr(CaptionSearch, "_search_milvus", lambda *a: answers.append(real(*a)) or answers[-1])
    return answers


@pytest.mark.drives
@pytest.mark.usefixtures("each_text_embedded_once")
def test_milvus_lite_agrees_with_the_search_in_process_on_the_drives(local, data, answered_by_milvus):
    asked = 0
    for name in DENSE:
        plain = local.memory(scope=f"{name} {AWKWARD}")
        plain.ingest(data / "navqa" / name)
        middle = plain.captions(limit=200).captions[-1]
        filters = [
            {},
            {"since": middle.time},
            {"near": middle.position[:2], "radius": 60, "until": middle.time + 90},
        ]
        with local.memory(scope=plain.scope, milvus=str(local.home / "index.db")) as indexed:
            for text in ("fire hydrant", "bike", "a brick building", "giraffe", f"people {AWKWARD}"):
                for options in [*filters, {"limit": 500, "robot": "robot"}, {"robot": AWKWARD}]:
                    assert indexed.captions(text, **options) == plain.captions(text, **options)
                    asked += 1
    assert (len(answered_by_milvus), None in answered_by_milvus) == (asked, False)
    assert sum(bool(answer.captions) for answer in answered_by_milvus) > asked / 3


def test_the_index_is_filled_beside_the_projector_and_catches_up_after_an_outage(place, milvus, caplog):
    memory = place.memory(milvus=milvus.uri)
    with running(memory, None):
        memory.append(*scenes("A red kettle.", "A wet floor."))
        eventually(lambda: milvus.count() == 2)
        milvus.kill()
        memory.append(*scenes("A second kettle.", start=2))
        assert len(values(memory, "mutations")) >= 2
        assert len(place.memory(milvus=milvus.uri).captions("kettle").captions) == 2
        assert "Searching in process" in caplog.text
        milvus.start()
        eventually(lambda: milvus.count() == 3)
    with running(place.memory(milvus=milvus.uri), None):
        memory.append(*scenes("A third kettle.", start=3))
        eventually(lambda: milvus.count() == 4)


def test_logs_and_scopes_that_share_a_milvus_never_see_each_others_captions(
    new_place, milvus, answered_by_milvus
):
    texts = {
        "a": ["A hall.", "A red kettle.", "A door."],
        "b": ["A hall.", "A blue kettle.", "A door."],
        "c": ["A green kettle."],
    }
    memories = {name: new_place().memory(milvus=milvus.uri) for name in texts}
    for name, memory in memories.items():
        memory.append(*scenes(*texts[name]))
    for name in "abca":
        assert [each.text for each in memories[name].captions("kettle").captions] == [
            text for text in texts[name] if "kettle" in text
        ]
    assert len(answered_by_milvus) == 4
