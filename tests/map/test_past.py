"""The past, of which only what a query meets is turned back, equals a rewind of the whole map."""

import pytest

from tests.map.random_histories import KINDS, fold_history
from tests.map.whole_rewind import readings, rewind_whole
from tests.support import caption, frame
from waylog.projections.map import past


def history(dice, graph):
    """Things stand by the corners of grid cells. Frames come late, and people merge what is far apart."""
    spots = [
        (dice.choice(KINDS), 5 * dice.randrange(-3, 4), 5 * dice.choice([0, 1, 2, 40])) for _ in range(8)
    ]
    times = [*range(1000, 3000, 10)]
    for _ in range(20):
        times.append(times.pop(dice.randrange(len(times))))
    for step, time in enumerate(times):
        kind, x, y = dice.choice(spots[:2] if dice.random() < 0.5 else spots)
        kind, position = dice.choice([kind] * 5 + ["mug"]), [dice.gauss(x, 0.1), dice.gauss(y, 0.1), 1.0]
        yield from frame(
            time, x + dice.uniform(-1, 1), y - 1, {"text": kind, "position": position, "size": 0.5}
        )
        if dice.random() < 0.2:
            yield from frame(time + 1, x + dice.uniform(-1, 1), y + dice.uniform(-1, 1), {"text": kind})
        if dice.random() < 0.03:
            start, shift = dice.choice(times[: step + 1]), dice.choice([0.05, 7.0])
            yield {"type": "correction", "time": time, "poses": [{"time": start, "x": x + shift, "y": y}]}
        if dice.random() < 0.1 and (nodes := list(graph.nodes())):
            node, other = dice.choice(nodes), dice.choice(nodes)
            ids = [stored.sighting.id for stored in graph.sightings(node.number)]
            choices = [{"type": kind} for kind in ("confirm", "retract", "missing")]
            choices += [{"type": "merge", "into": other.state.id}] * 3
            choices += [{"type": "relabel", "label": "book"}, {"type": "split", "sightings": ids[::2]}]
            yield {"time": time, "object": node.state.id, **dice.choice(choices)}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_the_past_equals_a_rewind_of_the_whole_map(seed):
    projection = fold_history(history, seed)
    present = readings(projection)
    for time in (1100 + 50 * seed, 2000 + 100 * seed):
        assert readings(projection.at(time)) == readings(rewind_whole(fold_history(history, seed), time))
    assert readings(projection) == present


@pytest.mark.slow
def test_a_search_in_the_past_turns_back_only_what_it_meets(memory, monkeypatch):
    def rounds(start):
        for site in range(40):
            yield from frame(start + site, 30 * site, 0, "kettle" if site == 7 else "sofa")

    memory.append(*rounds(100), caption(107, "a kitchen"), *rounds(200))
    turned, turn_back, then = set(), past._turned_back, memory.at(150)
    monkeypatch.setattr(
        past,
        "_turned_back",
        lambda graph, node, *more: turned.add(node.number) or turn_back(graph, node, *more),
    )
    [kettle] = then.find("kettle").objects
    assert kettle.sightings == then.show(kettle.id).object.sightings == 1
    assert [each.id for each in then.near(210, 0, radius=10)] == [kettle.id]
    assert len(then.captions("kitchen").captions) == 1
    assert turned == {7}
