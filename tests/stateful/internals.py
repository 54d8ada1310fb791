"""All that the stateful test knows of Waylog's private names and stored rows."""

import json
from contextlib import nullcontext
from types import SimpleNamespace

import msgspec

from tests.stateful.pipeline import embedder
from waylog import Memory
from waylog.projections.map.cells import cell_of
from waylog.projections.map.edit_carryover import edit_basis
from waylog.projections.map.grid import entry_of
from waylog.projections.views import ScopeView
from waylog.queries.visibility import shown_counts


def open_memory(folder):
    """Return a `Memory` that `attach` can point at a pipeline."""
    memory = Memory(folder)
    memory._handle.components.embedder = embedder
    return memory


def attach(memory, pipeline):
    """Make the memory's queries read the pipeline's projection."""
    memory._handle.replica = SimpleNamespace(
        view=lambda scope, **_: nullcontext(ScopeView(pipeline.projection))
    )


def at(memory, pipeline, time):
    """Return the memory as it was at a time."""
    past = memory.at(time)
    projection = pipeline.projection.at(time)
    past._handle.replica = SimpleNamespace(view=lambda scope, **_: nullcontext(ScopeView(projection)))
    return past


def basis(pipeline, ids):
    """Return the basis that `Memory` gives an edit of these objects, as JSON has it."""
    projection = pipeline.projection
    return json.loads(msgspec.json.encode(edit_basis(projection.map.graph, ids, projection.settings)))


def shown_count(pipeline):
    """Return the number of objects that `status` gives."""
    return shown_counts(ScopeView(pipeline.projection))["objects"]


def holders(graph):
    """Return, by each sighting's id and in order of arrival, the state of the object that holds it."""
    held = [(seen, node.state) for node in graph.all_nodes() for seen in graph.sightings(node.number)]
    return {seen.sighting.id: state for seen, state in sorted(held, key=lambda pair: pair[0].number)}


def duplicates(graph, node):
    """Return the ids of an object's sightings that are second boxes on another of its sightings."""
    sightings = {seen.sighting.id: seen.sighting for seen in graph.sightings(node.number)}
    return [id for id, sighting in sightings.items() if sighting.duplicate_of in sightings]


def decode_every_row(store):
    """Write the store, and read each of its tables back from the disk."""
    store.flush()
    for table in store._tables.values():
        list(table.scan())


def grid_index(graph):
    """Return the spatial index as it is stored, and as the objects say that it should be."""
    stored = {
        (cell.column, cell.row, label, number, tuple(point), cell.placed.get(number))
        for cell in graph.grid._cells.scan()
        for label, points in cell.nodes.items()
        for number, point in points.items()
    }
    expected = {
        (*cell_of(node.state.position), node.filed_label, node.number, node.state.position[:2], entry)
        for node in graph.all_nodes()
        if node.filed_label is not None
        for entry in [None if node.estimate.source == "observer" else entry_of(node)]
    }
    return stored, expected


def label_index(graph):
    """Return the index by label as it is stored, and as the objects say that it should be."""
    labels = [graph.labels.entry(number).text for number in range(len(graph.labels))]
    stored = {(label, number) for label in labels for number in graph.nodes_with_label(label)}
    expected = set()
    for node in graph.nodes():
        expected.add((node.state.label, node.number))
        if node.state.label == node.match_label:  # Otherwise a person's label has replaced the detector's.
            expected.update((seen.sighting.label, node.number) for seen in graph.sightings(node.number))
    return stored, expected


def frame_index(graph):
    """Return the index by time as it is stored, and as the sightings say that it should be."""
    stored = {
        (frame.time, frame.offset, slot, label, number)
        for frame in graph.raw_observations(None, None)
        for slot, (label, number) in enumerate(zip(frame.labels, frame.nodes, strict=True))
    }
    expected = {
        (seen.sighting.time, seen.offset, seen.slot, seen.sighting.label, node.number)
        for node in graph.all_nodes()
        for seen in graph.sightings(node.number)
    }
    return stored, expected


def motion_index(graph):
    """Return the moving objects as they are listed, and as the objects say that they should be."""
    expected = {node.number for node in graph.all_nodes() if node.state.moving}
    return {node.number for node in graph.moving()}, expected


def id_index(graph):
    """Return where each id of a sighting or an object leads, and where the rows say that it should."""
    sightings = {
        (seen.sighting.id, (node.number, seen.number))
        for node in graph.all_nodes()
        for seen in graph.sightings(node.number)
    }
    objects = {(node.state.id, node.number) for node in graph.all_nodes()}
    stored = {(id, graph.locate(id)) for id, _ in sightings} | {
        (id, graph.named(id).number) for id, _ in objects
    }
    return stored, sightings | objects
