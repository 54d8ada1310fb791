"""What must hold of a scope after any events."""

import re
from contextlib import suppress

from msgspec.structs import astuple

from tests.map.whole_rewind import readings, rewind_whole
from tests.stateful import internals
from waylog.errors import WaylogError
from waylog.projections.views import ScopeView
from waylog.projections.words import is_kind_of, thesaurus_of
from waylog.queries.map_chart import MapChart
from waylog.schemas.codec import codec
from waylog.schemas.records import ObjectChanged, ObjectState
from waylog.schemas.task_records import InstructionIssued
from waylog.topics.catalogue import Topic


def _fields(state):
    """Return an object's state without the mark that queries give to an ignored one."""
    return astuple(state)[: len(ObjectState.__struct_fields__)]


def counts_agree_with_histories(pipeline, memory):
    graph, sighting_ids = pipeline.projection.map.graph, []
    states = [node.state for node in graph.all_nodes()]
    assert len({state.id for state in states}) == len(states) == graph.counts.nodes, "objects share an id"
    for node in graph.all_nodes():
        if node.state.status == "merged":
            assert not list(graph.sightings(node.number)), "a merged object keeps sightings"
            continue
        history = memory.history(node.state.id)
        times = [sighting.time for sighting in history.sightings]
        assert _fields(history.object) == _fields(node.state), "an id leads to another object"
        assert node.state.sightings == len(times), "a count of sightings differs from the history"
        assert (node.state.first_seen, node.state.last_seen) == (min(times), max(times)), "wrong time span"
        sighting_ids += (sighting.id for sighting in history.sightings)
        sighting_ids += internals.duplicates(graph, node)
    assert len(set(sighting_ids)) == len(sighting_ids), "a sighting belongs to two objects"
    assert len(sighting_ids) == graph.counts.sightings == pipeline.sightings, "a sighting was lost"
    assert len(graph) == len(memory.objects(all=True)), "the count of objects is wrong"
    assert graph.counts.doubtful == sum(node.is_doubtful for node in graph.nodes()), "wrong count of doubts"
    assert internals.shown_count(pipeline) == len(memory.objects()), "the count of shown objects is wrong"
    waiting = pipeline.projection.map.pose_join.waiting
    assert len(waiting) == len(waiting.all()), "the count of waiting frames is wrong"


def indexes_agree_with_rows(pipeline):
    for index in (
        internals.grid_index,
        internals.label_index,
        internals.frame_index,
        internals.motion_index,
        internals.id_index,
    ):
        stored, expected = index(pipeline.projection.map.graph)
        assert stored == expected, f"{index.__name__} differs from the rows"


def mutations_agree_with_objects(pipeline, memory):
    """A program that follows `mutations` ends with the objects that a query gives."""
    listed = {id: state for id, state in pipeline.published.items() if state.status in ("present", "missing")}
    assert {id: _fields(state) for id, state in listed.items()} == {
        state.id: _fields(state) for state in memory.objects(all=True)
    }, "an object changed without a mutation"


def alerts_agree_with_objects(pipeline, memory):
    """Each alert finds what a query finds, and its records alternate and end in its state."""
    groups, places = pipeline.projection.vectors.synonyms.groups(), pipeline.projection.map.places
    told = [codec.fields(record.value) for record in pipeline.read_scope(Topic.ALERTS, pipeline.scope)]
    for alert in memory.alerts():
        is_watched = alert.place is None or places.get(alert.place) is not None
        found = {
            state.id
            for state in (memory.objects(place=alert.place, all=True) if is_watched else ())
            if state.status == "present"
            and state.confidence >= 0.5
            and is_kind_of(state.label, alert.find, thesaurus_of(groups))
        }
        assert {state.id for state in alert.objects} == found, "an alert finds other objects than a query"
        assert (alert.state != "clear") == (is_watched and bool(found) != alert.absent), "a wrong state"
        records = [record for record in told if record["name"].lower() == alert.name.lower()]
        letters = "".join(
            record["state"][0].upper() if record["live"] else record["state"][0] for record in records
        )
        ending = "[rR]" if alert.state == "raised" else ""  # Capitals are live.
        assert re.fullmatch(f"(rc|RC)*{ending}", letters), "an alert was not raised once and cleared once"
    due = pipeline.projection.alerts.next_due()
    assert due is None or due > pipeline.projection.alerts.clock.now, "an alert is overdue"


def only_detections_are_doubted(pipeline, memory):
    graph, bound = pipeline.projection.map.graph, {binding.object for binding in memory.tasks().bindings}
    for node in filter(lambda node: node.is_doubtful, graph.nodes()):
        assert not node.state.confirmed, "a confirmed object is doubted"
        assert not pipeline.projection.map.editor.in_force(node.number), "an edited object is doubted"
        assert node.state.id not in bound, "a bound object is doubted"
        assert node.existence.has_detection, "a bare label is doubted"


def bindings_agree_with_objects(pipeline, memory):
    bound = [binding.object for binding in memory.tasks().bindings]
    assert len(set(bound)) == len(bound), "two entities are bound to one object"
    assert all(pipeline.published[id].status != "merged" for id in bound), "a merged object is bound"


def replay_keeps_edits(pipeline, memory, settings):
    """Each edit is applied again or listed in `review`. Under the same settings, the map is the same."""
    objects, edits = memory.objects(all=True), {edit.edit for edit in memory.edits() if not edit.problem}
    is_settled = (
        not pipeline.projection.map.pose_join.waiting.all()
    )  # A replay's end places the frames that wait.
    pipeline.replay(settings)
    assert edits <= {edit.edit for edit in memory.edits()}, "an edit was dropped in silence"
    lost = {edit.edit for edit in memory.edits() if edit.problem and not edit.undone}
    assert lost == {doubt.edit for doubt in memory.review(limit=1000) if doubt.edit}, (
        "an edit is not in review"
    )
    if is_settled and not settings:
        assert memory.objects(all=True) == objects, "a replay gives other objects"


def edit_does_as_told(projection, edit):
    """An edit that was applied covers the sightings that the person saw, however they are grouped now."""
    if not (edit.basis and edit.type in ("retract", "missing", "relabel", "confirm", "merge")):
        return
    holders = internals.holders(projection.map.graph)
    groups = [set(object.sightings) & holders.keys() for object in edit.basis.objects]
    named = set().union(*groups)
    for seen in filter(None, [named] if edit.type == "merge" else groups):
        _is_edited(edit, holders, seen, named)


def _is_edited(edit, holders, seen, named):
    """`seen` are the sightings that the person saw as one object, and `named` those of the whole edit."""
    state, *others = {holders[id].id: holders[id] for id in seen}.values()
    assert not others, "the sightings of an edit are in several objects"
    assert state.status == {"retract": "retracted", "missing": "missing"}.get(edit.type, state.status), (
        "status"
    )
    assert state.label == getattr(edit, "label", state.label), "an object was not relabelled"
    assert state.confirmed or edit.type != "confirm", "an object was not confirmed"
    if edit.type not in ("confirm", "merge") and edit.basis.last_sighting in holders:
        shown = list(holders)[: list(holders).index(edit.basis.last_sighting) + 1]
        assert {id for id in shown if holders[id] == state} <= named, "an edit spread to another object"


def what_is_seen_is_not_missing(outputs):
    """For a frame that comes seconds after all else, whatever the robots' clocks read."""
    seen = [output.after for output in outputs if isinstance(output, ObjectChanged) and output.sighting]
    assert all(state.status != "missing" for state in seen), "an object that is seen again stays missing"


def no_instruction_for(paused_tasks, outputs):
    instructed = {output.task for output in outputs if isinstance(output, InstructionIssued)}
    assert not instructed & paused_tasks, "a paused task gave an instruction"


def rebuild_agrees(pipeline):
    projection, outputs = pipeline.refold()
    assert projection.digest() == pipeline.projection.digest(), "a rebuild gives another digest"
    assert outputs == pipeline.outputs, "a rebuild gives other outputs"


def objects_follow_from_sightings(pipeline):
    """Merges, splits and loop closures work an object out anew, which must give what the fold gave."""
    graph, settings = pipeline.projection.map.graph, pipeline.projection.settings
    for node in graph.nodes():
        recomputed = node.recomputed_from(list(graph.sightings(node.number)), settings)
        assert recomputed.state == node.state, "an object differs from the fold of its sightings"


def past_agrees_with_present(past, memory, time):
    """The past has the objects that had been seen by then, each with its sightings up to then."""
    expected = {
        state.id: sum(sighting.time <= time for sighting in memory.history(state.id).sightings)
        for state in memory.objects(all=True)
        if state.first_seen <= time
    }
    assert {state.id: state.sightings for state in past.objects(all=True)} == expected, "a rewind is wrong"


def past_equals_a_whole_rewind(pipeline, time):
    assert readings(pipeline.projection.at(time)) == readings(rewind_whole(pipeline.refold()[0], time))


def followed_chart(pipeline, chart):
    """Return a chart brought up to date, which must equal one that is read afresh."""
    view = ScopeView(pipeline.projection)
    chart, fresh = chart.updated(view), MapChart().updated(view)
    assert chart.objects.rows.tolist() == fresh.objects.rows.tolist()
    assert chart.drawing() == fresh.drawing()
    return chart


def restart_changes_nothing(pipeline):
    digest = pipeline.projection.digest()
    internals.decode_every_row(pipeline.store)
    pipeline.restart()
    assert pipeline.projection.digest() == digest, "a restart changes the digest"


def map_queries_answer(memory, text, point, time):
    memory.status()
    memory.review()
    memory.edits()
    memory.changes()
    memory.find(text)
    memory.find(text, near=text)
    memory.near(*point, radius=20)
    memory.when(time)
    memory.captions(text)
    memory.captions(near=point, time=time)
    for place in memory.places():
        memory.objects(place=place.name)
    for state in memory.objects(all=True):
        memory.show(state.id)
        memory.history(state.id)
    for question in ("Where is the {}?", "When did you last see the {}?", "How many {} are there?"):
        with suppress(WaylogError):  # A question may be too long, or name nothing.
            memory.ask(question.format(text))


def task_queries_answer(memory):
    memory.predicates()
    for fact in memory.tasks().facts:
        memory.why(fact.fact)
