"""Random histories of sightings, edits and corrections, folded under short ages."""

import pytest

from tests.map.random_histories import KINDS, fold_history
from tests.map.scenery import look, thing
from tests.map.whole_rewind import readings, rewind_whole
from waylog.projections.map.sightings import counted


def history(dice, graph):
    places = {kind: (2 + index / 2, index - 1.0) for index, kind in enumerate(KINDS[:3])}
    hidden, edits = set(), []
    yield {"type": "retention", "time": 0, "ages": {"sightings": dice.choice([0, 100, 600])}}
    for time in range(1000, 7000, 20):
        if dice.random() < 0.03:
            hidden ^= {dice.choice(KINDS[:3])}
        if dice.random() < 0.01:
            places[dice.choice(KINDS[:3])] = dice.uniform(2, 4), dice.uniform(-1, 1)
        shown = [(kind, *place) for kind, place in places.items() if kind not in hidden]
        seen = [thing(dice.choice([kind] * 9 + ["mug"]), dice.gauss(x, 0.03), y) for kind, x, y in shown]
        yield from look(time, *seen, *seen[: dice.random() < 0.1])
        if dice.random() < 0.02:
            start, shift = dice.randrange(1000, time + 1, 20), dice.choice([0.02, 1.0])
            times = range(start, min(time + 1, start + dice.choice([100, 5000])), 20)
            yield {
                "type": "correction",
                "time": time,
                "poses": [{"time": t, "x": shift, "y": 0} for t in times],
            }
        if dice.random() < 0.03 and (nodes := list(graph.nodes())):
            node, other = dice.choice(nodes), dice.choice(nodes)
            ids = [stored.sighting.id for stored in graph.sightings(node.number)]
            choices = [{"type": kind} for kind in ("confirm", "retract", "missing")]
            choices += [{"type": "merge", "into": other.state.id}] * 2
            choices += [{"type": "split", "sightings": ids[dice.randrange(len(ids)) :]}]
            choices += [{"type": "undo", "edit": id} for id in edits[-1:]] * 2
            edits.append(f"edit {time}")
            yield {"time": time, "id": edits[-1], "object": node.state.id, **dice.choice(choices)}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_each_object_counts_its_kept_and_its_expired_sightings(seed, caplog):
    projection = fold_history(history, seed, with_basis=True)
    graph, total = projection.map.graph, 0
    for node in graph.nodes():
        kept = list(counted(graph.sightings(node.number)))
        expired = sum(stored.expired.count for stored in kept if stored.expired)
        assert len(kept) + expired == node.state.sightings
        total += expired
    assert total
    assert not caplog.records
    for observation in graph.observations(None, None):
        assert all(graph.node(number).is_listed for number in observation.nodes)
    assert all(node.state.last_seen <= 3000 for node in projection.at(3000).map.graph.nodes())
    assert readings(projection.at(3000)) == readings(
        rewind_whole(fold_history(history, seed, with_basis=True), 3000)
    )
