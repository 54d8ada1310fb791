"""The map as it was at a time, by all that is known now. Only for a reader's copy, which is never stored."""

from msgspec.structs import replace

from waylog.projections.fold import Projection


def rewind(projection: Projection, time: float) -> None:
    graph = projection.map.graph
    for node in list(graph.nodes()):
        if node.state.first_seen > time:
            graph.rewrite(node, replace(node.with_state(status="merged", sightings=0), key=None), [])
        elif node.state.last_seen > time or node.spells:
            sightings = [seen for seen in graph.sightings(node.number) if seen.sighting.time <= time]
            spells = [spell for spell in node.spells if spell.since_stamp <= time]
            graph.rewrite(node, node.recomputed_from(sightings, projection.settings, spells), sightings)
    for glimpse in list(graph.raw_observations(time, None)):
        if glimpse.time > time:
            graph.forget_observation(glimpse)
    projection.map.captions.horizon = time
