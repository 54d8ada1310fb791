"""Random mixes of sightings, empty views, edits, corrections and places."""

from contextlib import suppress
from random import Random

import pytest

from tests.map.scenery import look, thing
from tests.support import caption, relation, running, task
from waylog import WaylogError
from waylog.processors.follower import read_entry
from waylog.projections.fold import Projection
from waylog.projections.store.tables import TableStore
from waylog.topics.catalogue import Topic

pytestmark = pytest.mark.slow

STEPS = 40
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 5))]


def observe(memory, random, now):
    def label():
        text = random.choice(["cup", "cups", "book", "chair"])
        return (
            text if random.random() < 0.2 else thing(text, random.choice([2, 2.2, 3]), random.choice([0, 1]))
        )

    time = now - random.choice([0, 0, 0, 3.5])
    events = look(time, *(label() for _ in range(random.choice([0, 0, 1, 3]))), y=random.choice([0, 0.5]))
    memory.append(*events, caption(time, random.choice(["A desk.", "A hall."])))


def edit(memory, random):
    """None if it was refused."""
    ids = [each.id for each in memory.objects()] or ["none"]
    one = random.choice(ids)
    with suppress(WaylogError):
        return random.choice(
            [
                lambda: memory.confirm(one),
                lambda: memory.relabel(one, random.choice(["jug", "book"])),
                lambda: memory.mark_missing(one),
                lambda: memory.retract(one),
                lambda: memory.merge(one, random.choice(ids)),
                lambda: memory.split(one, [random.choice(memory.history(one).sightings).id]),
            ]
        )()
    return None


def disturb(memory, random, now):
    keyframes = [{"time": random.randrange(now + 1), "x": 0, "y": random.choice([0, 1])} for _ in range(2)]
    with suppress(WaylogError):
        random.choice(
            [
                lambda: edit(memory, random),
                lambda: edit(memory, random),
                memory.undo,
                lambda: memory.correct(keyframes),
                lambda: memory.name_place("desk", centre=(2, random.random()), radius=1),
                lambda: memory.bind("cup", random.choice([None, *(each.id for each in memory.objects())])),
                lambda: memory.append(relation(now, "on cup tray", source="operator")),
            ]
        )()


@pytest.mark.parametrize("seed", SEEDS)
def test_the_past_equals_a_fold_that_stops_there_and_a_rebuild_equals_the_present(local, monkeypatch, seed):
    monkeypatch.setattr("waylog.projections.store.snapshots.SNAPSHOT_INTERVAL", 10)
    memory, random = local.memory(), Random(seed)
    with running(memory):
        memory.append(task("on cup tray"))
        for now in range(STEPS):
            random.choice([observe, disturb])(memory, random, now)

    folded = Projection(TableStore(), "default")
    for record in local.log().read(Topic.LEDGER, 0):
        folded.fold(read_entry(record), record.offset)
        if random.random() < 0.15:
            assert memory.as_of(record.offset).status().digest == folded.digest()
    assert memory.status().digest == memory.rebuild().digest == folded.digest()


@pytest.mark.parametrize("seed", SEEDS)
def test_an_edit_and_its_undo_restore_the_objects(memory, seed):
    random, undone = Random(seed), 0
    with running(memory):
        for now in range(STEPS):
            random.choice([observe, observe, disturb])(memory, random, now)
            before = memory.objects(), memory.changes(), memory.find("cup")
            if now % 2 and (made := edit(memory, random)):
                memory.undo(made.edit)
                assert (memory.objects(), memory.changes(), memory.find("cup")) == before
                undone += 1
    assert undone > 5
