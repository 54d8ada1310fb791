"""Synonyms that users declare. The pairs are ones that no sentence model takes for the same."""

import pytest

from tests.map.scenery import looks, the, thing
from tests.support import caption, frame, values
from waylog import InvalidInputError, NotFoundError, RefusedError

pytestmark = pytest.mark.slow

PAIRS = [
    ("trash can", "dalek"),
    ("pallet jack", "blue pig"),
    ("chest of drawers", "tallboy"),
    ("automated guided vehicle", "mule"),
]


def names(states):
    return sorted(state.label for state in states)


def searches(memory, text):
    answer = memory.ask(f"where is the {text}")
    return {
        "find": len(memory.find(text).objects),
        "near": len(memory.find("lamp", near=text).objects),
        "captions": len(memory.captions(text).captions),
        "ask": int(answer.exact),
        "count": memory.ask(f"how many {text}s are there").count,
    }


@pytest.mark.parametrize("shortlists", [False, True])
@pytest.mark.parametrize(("seen", "asked"), [*PAIRS, *(pair[::-1] for pair in PAIRS)])
def test_every_search_takes_one_for_the_other_until_it_is_forgotten(
    memory, monkeypatch, seen, asked, shortlists
):
    if shortlists:
        monkeypatch.setattr("waylog.queries.questions.shortlist.FULL_SCAN_LIMIT", 0)
    memory.append(*frame(1, 0, 0, seen, "lamp"), caption(1, f"A hall with a {seen} by the wall."))
    memory.append(*frame(100, 50, 0, "sofa"), caption(100, "A lounge."))
    before, asked = searches(memory, asked), asked.removesuffix("s")
    assert not any(before.values())
    memory.synonyms(asked.upper(), seen)
    assert searches(memory, asked) == searches(memory, seen.removesuffix("s")) == dict.fromkeys(before, 1)
    assert memory.synonyms(seen, forget=True) == []
    assert searches(memory, asked) == before


def test_other_words_and_built_in_synonyms_still_count(memory):
    memory.append(*frame(1, 0, 0, "red dustbin", "blue dalek", "fire door", "can opener"))
    memory.synonyms("trash can", "dalek")
    memory.synonyms("fire door", "egress")
    memory.synonyms("portal", "door")
    assert names(memory.find("garbage bins").objects) == ["blue dalek", "red dustbin"]
    assert names(memory.find("red dalek").objects) == ["red dustbin"]
    assert names(memory.find("door").objects) == names(memory.find("egress").objects) == ["fire door"]
    memory.ignore("dalek")
    assert (names(memory.objects()), memory.status().objects) == (["can opener", "fire door"], 2)


def test_groups_that_share_a_word_are_one_and_each_change_is_a_mutation(memory):
    memory.synonyms("bin", "trash can")
    assert memory.synonyms("skip, dumpster") == [["bin", "trash can"], ["skip", "dumpster"]]
    joined = [["bin", "trash can", "skip", "dumpster"]]
    assert memory.synonyms("Bins", "the skip") == memory.synonyms("skip", "bin") == joined
    assert memory.synonyms("trash-cans", "skip", forget=True) == [["bin", "dumpster"]]
    changes = [(change["before"], change["after"]) for change in values(memory, "mutations")]
    sizes = [tuple(len(group["words"]) if group else 0 for group in change) for change in changes]
    assert sizes == [(0, 2), (0, 2), (2, 0), (2, 4), (4, 2)]
    assert memory.as_of(0).synonyms() == [["bin", "trash can"]]


def test_a_mistake_changes_nothing(memory):
    memory.synonyms("bin", "trash can")
    for words in (["cup"], ["cup", "Cups"], [f"thing {n}" for n in range(1999)]):
        with pytest.raises(RefusedError, match=r"two or more|at most 2,000"):
            memory.synonyms(*words)
    for words in (["cup", "the"], ["cup", 3], ["cup", "x" * 101]):
        with pytest.raises(InvalidInputError):
            memory.synonyms(*words)
    with pytest.raises(InvalidInputError, match="Name the words"):
        memory.synonyms(forget=True)
    with pytest.raises(NotFoundError, match="'dog' is no declared synonym"):
        memory.synonyms("bin", "dog", forget=True)
    assert memory.synonyms() == [["bin", "trash can"]]


@pytest.mark.parametrize("is_declared", [False, True])
def test_the_map_takes_synonyms_for_one_label(memory, is_declared):
    """The two boxes touch, but lie too far apart for one object under two labels."""
    if is_declared:
        memory.append({"type": "synonyms", "time": 0, "words": ["trash can", "dalek"]})
    memory.append(*looks([1], thing("Trash Cans", 2, size=0.6)), *looks([60], thing("dalek", 2, 0.45, 0.6)))
    memory.append(*frame(100, 50, 0, "trash can"), *frame(101, 50, 0, "dalek"))
    assert [state.sightings for state in memory.objects(all=True)] == ([2, 2] if is_declared else [1] * 4)


def test_synonyms_are_in_the_digest_exported_replayed_and_purged_but_not_joined(memory, local, tmp_path):
    memory.append(*frame(1, 0, 0, "dalek"))
    plain = memory.status().digest
    memory.synonyms("bin", "dalek")
    memory.export(tmp_path / "room.jsonl")
    memory.replay("again")
    copy, again, joined = (local.memory(scope=scope) for scope in ("copy", "again", "joined"))
    copy.ingest(tmp_path / "room.jsonl")
    assert copy.status().digest == again.status().digest == memory.rebuild().digest != plain
    joined.join(memory.scope, (0, 0, 0))
    assert (joined.synonyms(), the(joined, "dalek").sightings) == ([], 1)
    memory.synonyms("bin", forget=True)
    assert memory.status().digest == plain
    copy.purge()
    assert copy.synonyms() == []
