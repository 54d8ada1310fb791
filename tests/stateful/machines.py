"""State machines whose rules send events, as robots, executors and people do.

Each class adds the rules of one subject. A machine with few subjects goes deeper into them.
"""

import sys

from hypothesis import note
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from msgspec.structs import replace

from tests.stateful import internals, invariants, strategies
from tests.stateful.pipeline import Pipeline
from tests.stateful.strategies import CLOCK_SKEWS, few, one_of
from waylog.queries.map_chart import MapChart
from waylog.schemas.fields import MAX_TERM_LENGTH
from waylog.schemas.records import Reject
from waylog.schemas.retention import FOR_EVER, RETAINED_KINDS

EVENTS_BETWEEN_RESTARTS = 20
"""Opening RocksDB takes as long as a whole example."""


def pick(data, values):
    return data.draw(st.sampled_from(values))


def given_objects(least):
    return precondition(lambda machine: len(machine.pipeline.projection.map.graph) >= least)


given_a_task = precondition(lambda machine: any(machine.pipeline.projection.tasks.tasks))
given_poses = precondition(lambda machine: machine.poses)


class Scope(RuleBasedStateMachine):
    """A scope in which robots see things, and the invariants that are checked after every step."""

    def __init__(self, home, memory):
        super().__init__()
        self.pipeline, self.memory = Pipeline(home, invariants.edit_does_as_told), memory
        self.poses, self.recording, self.delayed = [], None, []
        self.chart = MapChart()
        internals.attach(memory, self.pipeline)

    @initialize(data=st.data(), scene=strategies.scenes(), frames=one_of(0, 3, 4, 5, 6))
    def begin(self, data, scene, frames):
        """Most examples begin with a map, since Hypothesis turns rules off at random, `patrol` among them."""
        self.scene = scene
        self.drive(data, frames)

    @invariant()
    def is_consistent(self):
        invariants.counts_agree_with_histories(self.pipeline, self.memory)
        invariants.indexes_agree_with_rows(self.pipeline)
        self.chart = invariants.followed_chart(self.pipeline, self.chart)
        invariants.mutations_agree_with_objects(self.pipeline, self.memory)
        invariants.bindings_agree_with_objects(self.pipeline, self.memory)
        invariants.only_detections_are_doubted(self.pipeline, self.memory)
        if not self.has_set(*strategies.ESTIMATION_SETTINGS):
            invariants.objects_follow_from_sightings(self.pipeline)

    def teardown(self):
        try:
            if sys.exc_info()[1] is None:
                self.finish()
        finally:
            note(f"The events:\n{self.pipeline.transcript()}")

    def finish(self):
        """Check what is too slow to check after every step."""
        internals.decode_every_row(self.pipeline.store)
        invariants.rebuild_agrees(self.pipeline)

    def send(self, type, **fields):
        event = {"type": type, "id": f"e{len(self.pipeline.sent)}", "time": self.pipeline.now, **fields}
        paused = {task.task for task in self.memory.tasks().tasks if task.status == "paused"}
        outputs = self.pipeline.send(event, self.recording)
        if type != "resume":
            invariants.no_instruction_for(paused, outputs)
        return outputs

    def command(self, type, **fields):
        """Send an event that must change nothing if it is refused, and return its outputs."""
        digest, outputs = self.pipeline.projection.digest(), self.send(type, **fields)
        if [output.__class__ for output in outputs] == [Reject]:
            assert self.pipeline.projection.digest() == digest, f"a refused {type} changed the scope"
        return outputs

    def edit(self, data, type, **fields):
        """Make an edit of objects, with or without the basis that `Memory` gives, to arrive now or later."""
        has_basis, is_delayed = pick(
            data, [(True, False), (False, False)] * 2 + [(True, True), (False, True)]
        )
        if has_basis:
            ids = [id for name in ("object", "into") if (id := fields.get(name))]
            fields["basis"] = internals.basis(self.pipeline, ids + fields.get("others", []))
        if is_delayed:
            self.delayed.append((type, fields))
            return
        objects, edits = self.comparable_objects(), self.memory.edits()
        outputs = self.command(type, **fields)
        if self.memory.edits() != edits and pick(data, [False, False, False, True]):
            outputs = [*outputs, *self.command("undo", edit=self.memory.edits()[-1].edit)]
            # A task that has lost its thing chooses another. An undo does not take that choice back.
            if not any(getattr(output, "rule", None) == "choose" for output in outputs):
                assert self.comparable_objects() == objects, "an edit that was undone at once changed the map"

    def comparable_objects(self):
        """Return the objects, without confidences if `graph.doubt` was set, as an edit recomputes those."""
        objects = self.memory.objects(all=True)
        if self.has_set("graph.doubt"):
            return [replace(state, confidence=1.0) for state in objects]
        return objects

    def has_set(self, *names):
        """Return whether any of the settings was changed. Old objects still reflect the old value."""
        return any(name in event.get("values", ()) for event in self.pipeline.sent for name in names)

    def stamp(self, robot, late=0.0):
        """Return the fields that date an event by a robot's own clock."""
        return {"robot": robot, "time": self.pipeline.now + CLOCK_SKEWS.get(robot, 0.0) - late}

    def send_pose(self, stamp, point, yaw=0.0):
        self.poses.append(pose := {**stamp, "x": point[0], "y": point[1], "z": point[2], "yaw": yaw})
        self.send("pose", **pose)

    def draw_frame(self, data):
        """Return where a robot stands, and the fields of a frame that it takes there."""
        scene = self.scene
        x, y = pick(data, scene.spots)
        sensor = pick(data, scene.sensors)
        standpoint = x if sensor == "labels" else x - 2.0, y, pick(data, scene.floors)
        things = [data.draw(strategies.things(scene)) for _ in range(pick(data, [1, 1, 1, 2, 3, 0]))]
        return standpoint, strategies.frame(scene, sensor, standpoint, things, data.draw(strategies.depths))

    def draw_object(self, data, *, but=None):
        return pick(data, [state for state in self.memory.objects(all=True) if state != but])

    def draw_objects(self, data):
        """Return the fields that name one object or several, perhaps one of them twice."""
        first, *others = (self.draw_object(data).id for _ in range(pick(data, [1, 1, 2, 3])))
        return {"object": first, "others": others}

    def look(self, robot, standpoint, frame, pause=1.0):
        self.pipeline.now += pause
        self.send_pose(self.stamp(robot), standpoint)
        self.send("labels", **self.stamp(robot), **frame)

    def drive(self, data, frames, pause=1.0, yaw=0.0):
        for _ in range(frames):
            robot = pick(data, self.scene.robots)
            self.pipeline.now += pause
            standpoint, frame = self.draw_frame(data)
            self.send_pose(self.stamp(robot), standpoint, yaw)
            outputs = self.send("labels", **self.stamp(robot), **frame)
            if pause >= 5 and self.pipeline.is_all_live:
                invariants.what_is_seen_is_not_missing(outputs)

    @rule(data=st.data(), frames=st.integers(1, 3), pause=strategies.seconds, yaw=strategies.yaws)
    def patrol(self, data, frames, pause, yaw):
        self.drive(data, frames, pause, yaw)

    @given_objects(1)
    @rule(data=st.data(), frames=one_of(3, 3, 1))
    def see_nothing(self, data, frames):
        """A camera with depth looks through the place of an object."""
        robot, (x, y, z) = pick(data, self.scene.robots), self.draw_object(data).position
        frame = strategies.frame(self.scene, "depth", (x - 2.0, y, z), [], 60_000)
        for _ in range(frames):
            self.look(robot, (x - 2.0, y, z), frame)

    @rule(data=st.data(), step=strategies.steps, frames=one_of(3, 4, 2), rests=one_of(0, 0, 2))
    def watch_a_walk(self, data, step, frames, rests):
        """A thing goes along a line before a camera that stands still, and may stop."""
        scene = self.scene
        robot, thing = pick(data, scene.robots), data.draw(strategies.things(scene))
        sensor, (x, y) = pick(data, ["positions", "depth"]), thing.spot
        standpoint = x - 4.0, y, scene.floors[0]
        for steps in [*range(frames), *[frames - 1] * rests]:
            moved = thing._replace(spot=(x + steps * step[0], y + steps * step[1]))
            self.look(robot, standpoint, strategies.frame(scene, sensor, standpoint, [moved], 60_000))

    @rule(data=st.data(), pause=one_of(5.0, 0.25))
    def see_in_parts(self, data, pause):
        """The two ends of a long thing are seen, and then the whole of it, perhaps under another label."""
        scene = self.scene
        robot, thing = pick(data, scene.robots), data.draw(strategies.things(scene))
        (x, y), texts = thing.spot, [thing.text, pick(data, scene.labels), thing.text, thing.text]
        standpoint = x - 2.0, y, scene.floors[0]
        for text, dy, length in zip(texts, (-0.5, 0.5, 0.0, 0.0), (0.4, 0.4, 1.6, 1.6), strict=True):
            part = thing._replace(text=text, spot=(x, y + dy), extent=[0.4, length, 0.4], has_depth=True)
            self.look(robot, standpoint, strategies.frame(scene, "boxes", standpoint, [part], 2000), pause)


class Edits(Scope):
    """People and mappers who put the map right."""

    @given_objects(1)
    @rule(data=st.data(), type=one_of("missing", "retract", "confirm"))
    def mark(self, data, type):
        self.edit(data, type, **self.draw_objects(data))

    @given_objects(1)
    @rule(data=st.data(), label=strategies.labels)
    def relabel(self, data, label):
        self.edit(data, "relabel", **self.draw_objects(data), label=label)

    @rule(data=st.data(), forget=one_of(False, False, True))
    def ignore(self, data, forget):
        self.command("ignore", kinds=data.draw(few(st.sampled_from(self.scene.labels), 2)), forget=forget)

    @rule(data=st.data(), forget=one_of(False, False, True))
    def synonyms(self, data, forget):
        words = st.sampled_from([label[:MAX_TERM_LENGTH] for label in self.scene.labels])
        self.command("synonyms", words=data.draw(few(words, 3)), forget=forget)

    @given_objects(2)
    @rule(data=st.data())
    def merge(self, data):
        state = self.draw_object(data)
        self.edit(data, "merge", object=state.id, into=self.draw_object(data, but=state).id)

    @precondition(lambda self: any(state.sightings > 1 for state in self.memory.objects(all=True)))
    @rule(data=st.data())
    def split(self, data):
        state = pick(data, [state for state in self.memory.objects(all=True) if state.sightings > 1])
        ids = [sighting.id for sighting in self.memory.history(state.id).sightings]
        tails = st.integers(1, len(ids) - 1).map(lambda start: ids[start:])
        self.edit(data, "split", object=state.id, sightings=data.draw(tails | few(st.sampled_from(ids), 3)))

    @given_poses
    @rule(
        data=st.data(), whole=st.booleans(), dx=strategies.shifts, dy=strategies.shifts, turn=strategies.yaws
    )
    def correct(self, data, whole, dx, dy, turn):
        robot = pick(data, self.poses)["robot"]
        own = [pose for pose in self.poses if pose["robot"] == robot]
        keyframes = [
            {"time": pose["time"], "x": pose["x"] + dx, "y": pose["y"] + dy, "yaw": pose["yaw"] + turn}
            for pose in (own if whole else data.draw(few(st.sampled_from(own), 3)))
        ]
        self.command("correction", robot=robot, poses=keyframes)

    @precondition(lambda self: self.standing_edits())
    @rule(data=st.data())
    def undo(self, data):
        edit = data.draw(st.sampled_from(self.standing_edits()) | st.sampled_from(self.memory.edits()))
        self.command("undo", edit=edit.edit)

    @precondition(lambda self: self.delayed)
    @rule()
    def deliver_stale_edit(self):
        type, fields = self.delayed.pop(0)
        self.command(type, **fields)

    def standing_edits(self):
        """Return the edits that have not been undone, newest first."""
        return [edit for edit in reversed(self.memory.edits()) if edit.kind != "undo" and not edit.undone]

    def finish(self):
        """Whatever has happened since, each edit can be undone, newest first, or the undo is refused."""
        while self.delayed:
            self.deliver_stale_edit()
            self.is_consistent()
        for edit in self.standing_edits():
            self.command("undo", edit=edit.edit)
            self.is_consistent()
        super().finish()


class Regrouping(Edits):
    """Edits of a map whose sightings come to be grouped otherwise, as after an upgrade."""

    replayed_at = 0

    @initialize(settings=strategies.groupings)
    def choose_last_replay(self, settings):
        self.last_replay = settings

    @precondition(lambda self: self.pipeline.sent and self.pipeline.sent[-1]["type"] != "settings")
    @rule(values=strategies.groupings)
    def change_grouping(self, values):
        self.command("settings", values=values)

    @precondition(lambda self: len(self.pipeline.sent) > self.replayed_at and self.memory.edits())
    @rule(settings=strategies.groupings | st.just({}))
    def replay(self, settings):
        self.replayed_at, self.chart = len(self.pipeline.sent), MapChart()
        invariants.replay_keeps_edits(self.pipeline, self.memory, settings)

    def finish(self):
        """The edits that are undone at the end have been carried over first."""
        if self.memory.edits():
            self.replay(self.last_replay)
            self.is_consistent()
        super().finish()


class RoughInput(Scope):
    """Input that is late, failed, repeated, stale or recorded."""

    @rule(data=st.data(), late=strategies.lateness, order=one_of(["labels"], ["pose"], ["labels", "pose"]))
    def send_late(self, data, late, order):
        stamp = self.stamp(pick(data, self.scene.robots), late)
        standpoint, frame = self.draw_frame(data)
        for type in order:
            if type == "pose":
                self.send_pose(stamp, standpoint)
            else:
                self.send("labels", **stamp, **frame)

    @rule(data=st.data(), failure=strategies.notes)
    def fail_frame(self, data, failure):
        _, frame = self.draw_frame(data)
        self.send("labels", **self.stamp(pick(data, self.scene.robots)), **frame, failure=failure)

    @rule(data=st.data(), text=strategies.captions, late=st.just(0.0) | strategies.lateness)
    def caption(self, data, text, late):
        self.send("caption", **self.stamp(pick(data, self.scene.robots), late), text=text)

    @precondition(lambda self: self.pipeline.sent)
    @rule(data=st.data(), change=one_of({}, {}, {"time": 0.0}, {"id": "again"}))
    def resend(self, data, change):
        """An earlier event comes again: the same, other content under its id, or under another id."""
        event = {**pick(data, self.pipeline.sent[::-1]), **change}
        if event["type"] != "purge":
            self.pipeline.send(event, self.recording)

    @rule(reason=strategies.notes)
    def refuse(self, reason):
        self.command("refused", reason=reason, excerpt=reason)

    @rule(data=st.data(), ends=st.booleans())
    def play_recording(self, data, ends):
        """A recording plays until it ends, or until this rule cuts it off."""
        if self.recording is None:
            self.recording = f"recording-{len(self.pipeline.sent)}"
            self.drive(data, frames=1)
        if ends:
            self.send("end")
        if ends or data.draw(st.booleans()):
            self.recording = None


class Upkeep(Scope):
    """An operator who configures, restarts, purges and queries the scope."""

    restarted_at = queried_at = 0

    @rule(values=strategies.setting_changes("graph.", "pose.") | strategies.setting_changes(""))
    def change_settings(self, values):
        self.command("settings", values=values)

    @rule(choice=strategies.embedders)
    def choose_embedder(self, choice):
        self.command("embedder", **choice)

    @rule(frame=strategies.maps)
    def name_map(self, frame):
        self.command("map", **frame)

    @rule(data=st.data(), name=strategies.place_names)
    def name_place(self, data, name):
        self.command("place", name=name, **data.draw(strategies.place_shapes(*pick(data, self.scene.spots))))

    @rule(only_frames=one_of(True, True, False))
    def purge(self, only_frames):
        self.send("purge", frames=[0.0, self.pipeline.now] if only_frames else None)

    @precondition(lambda self: len(self.pipeline.sent) >= self.restarted_at + EVENTS_BETWEEN_RESTARTS)
    @rule()
    def restart(self):
        self.restarted_at = len(self.pipeline.sent)
        invariants.restart_changes_nothing(self.pipeline)

    @precondition(lambda self: len(self.pipeline.sent) > self.queried_at)
    @rule(data=st.data(), text=strategies.labels, rewinds=st.booleans())
    def query(self, data, text, rewinds):
        self.queried_at = len(self.pipeline.sent)
        time = pick(data, self.pipeline.sent)["time"]
        memory = internals.at(self.memory, self.pipeline, time) if rewinds else self.memory
        if rewinds:
            invariants.past_agrees_with_present(memory, self.memory, time)
            invariants.past_equals_a_whole_rewind(self.pipeline, time)
        invariants.map_queries_answer(memory, text, pick(data, self.scene.spots), time)
        invariants.task_queries_answer(self.memory)


class Tasks(Scope):
    """Tasks, the evidence for their goals, and their executors' reports."""

    def draw_task(self, data):
        return pick(data, self.memory.tasks().tasks)

    def draw_goal(self, data, task):
        return pick(data, [goal.goal for goal in task.goals] or ["first"])

    @rule(data=st.data(), task=strategies.tasks)
    def start_task(self, data, task):
        self.command("task", robot=pick(data, self.scene.robots), **task)

    @given_a_task
    @rule(data=st.data(), evidence=strategies.evidence, late=st.just(0.0) | strategies.lateness)
    def observe(self, data, evidence, late):
        """A fact is seen twice, since the gate lets no single sighting through."""
        wanted = [list(goal.fact) for task in self.memory.tasks().tasks for goal in task.goals]
        fact = data.draw(st.sampled_from(wanted) | strategies.facts if wanted else strategies.facts)
        robot = pick(data, self.scene.robots)
        for _ in range(2):
            self.pipeline.now += 0.5
            self.command("relation", **self.stamp(robot, late), fact=fact, **evidence)

    @given_a_task
    @rule(data=st.data(), status=strategies.report_statuses, stationary=one_of(True, True, False))
    def report(self, data, status, stationary):
        task = self.draw_task(data)
        goal = task.active.goal if task.active else self.draw_goal(data, task)
        fields = {
            "status": status,
            "stationary": stationary,
            "reason": data.draw(st.none() | strategies.notes),
        }
        self.command("report", **self.stamp(task.robot), task=task.task, goal=goal, **fields)

    @rule(data=st.data(), pause=strategies.seconds)
    def tick(self, data, pause):
        self.pipeline.now += pause
        self.send("tick", **self.stamp(pick(data, self.scene.robots)))

    @given_a_task
    @rule(data=st.data(), type=one_of("cancel", "retry", "resume"), whole=st.booleans())
    def steer_task(self, data, type, whole):
        task = self.draw_task(data)
        goal = {} if whole or type == "resume" else {"goal": self.draw_goal(data, task)}
        self.command(type, task=task.task, **goal)

    @given_a_task
    @rule(data=st.data())
    def pause(self, data):
        """The projector reports a fault, perhaps only after the task has been resumed."""
        self.send("pause", fault=pick(data, range(len(self.pipeline.ledger))[::-1]))

    @given_a_task
    @rule(data=st.data(), fact=strategies.facts)
    def change_goal(self, data, fact):
        task = self.draw_task(data)
        self.command("change", task=task.task, goals=[{"goal": self.draw_goal(data, task), "fact": fact}])

    @given_a_task
    @rule(data=st.data(), watch=strategies.watches, tracks=strategies.tracks)
    def track(self, data, watch, tracks):
        task = self.draw_task(data)
        stored = self.pipeline.projection.tasks.tasks
        if not stored[task.task].watches or data.draw(st.booleans()):
            self.command("watch", task=task.task, watch=watch)
        for id in list(stored[task.task].watches):
            self.command("tracks", **self.stamp(task.robot), watch=id, camera="camera", tracks=tracks)

    @rule(predicate=strategies.predicates)
    def define_predicate(self, predicate):
        self.command("predicate", **predicate)

    @given_a_task
    @given_objects(1)
    @rule(
        data=st.data(), entity=strategies.entities, unique=st.booleans(), unbinds=one_of(False, False, True)
    )
    def bind(self, data, entity, unique, unbinds):
        self.edit(
            data, "bind", entity=entity, object=None if unbinds else self.draw_object(data).id, unique=unique
        )

    @given_objects(1)
    @rule(data=st.data())
    def goto(self, data):
        state = self.draw_object(data)
        self.command(
            "goto",
            robot=pick(data, self.scene.robots),
            task=f"goto-{len(self.pipeline.sent)}",
            destination=state.viewpoint or [*state.position[:2], 0.0],
            target=state.label,
            object=state.id,
        )

    def finish(self):
        invariants.task_queries_answer(self.memory)
        super().finish()


class MappedTasks(Tasks):
    """Tasks that speak of the map's places and of its kinds of object."""

    def draw_place(self, data):
        name, centre = pick(data, ["zone", "shelf"]), pick(data, self.scene.spots)
        if pick(data, [True, True, False]):
            self.command("place", name=name, centre=centre, radius=pick(data, [0.5, 3.0]))
        return name

    @rule(data=st.data(), count=one_of(None, 2), once=st.booleans(), priority=one_of(None, 0, 1))
    def start_job(self, data, count, once, priority):
        robot, place = pick(data, self.scene.robots), self.draw_place(data)
        cup = {"name": "cup", "count": count, "in": pick(data, [None, None, place])}
        facts = [
            ["at", "cup", place],
            [pick(data, ["on", "inside", "at"]), "box", "cup"],
            ["at", robot, place],
        ]
        things = [{**thing, "find": pick(data, self.scene.labels)} for thing in (cup, {"name": "box"})]
        if count or pick(data, [True, False]):
            del things[1], facts[1]
        goals = [{"goal": f"g{n}", "fact": fact, "once": once} for n, fact in enumerate(facts)]
        name = f"job-{len(self.pipeline.sent)}"
        self.command("task", robot=robot, task=name, things=things, goals=goals, priority=priority)

    @rule(data=st.data())
    def goto_by_name(self, data):
        target = pick(data, [{"place": self.draw_place(data)}, {"find": pick(data, self.scene.labels)}])
        self.command(
            "goto", robot=pick(data, self.scene.robots), task=f"goto-{len(self.pipeline.sent)}", **target
        )


class Alerts(Scope):
    """Standing queries, and the places that they watch."""

    @rule(data=st.data(), name=one_of("a", "B", "b", "c"), absent=one_of(False, False, True))
    def set_alert(self, data, name, absent):
        if place := pick(data, [None, "zone", "Other zone"]):
            centre, floor = pick(data, self.scene.spots), pick(data, [None, *self.scene.floors])
            self.command("place", name=place, centre=centre, radius=pick(data, [0.5, 3.0]), floor=floor)
        condition = {"find": pick(data, self.scene.labels), "in": place, "for": pick(data, [0, 2, 30])}
        self.command("alert", name=name, absent=absent, **condition)

    @rule(name=one_of("a", "b"))
    def forget_alert(self, name):
        self.command("alert", name=name, forget=True)

    @invariant()
    def alerts_are_consistent(self):
        invariants.alerts_agree_with_objects(self.pipeline, self.memory)


class WatchedMap(Regrouping, RoughInput, Upkeep, Alerts):
    """Alerts whose objects and places change under them."""


class RoughMap(Regrouping, RoughInput, Upkeep):
    """Every rule that is about the map."""


class EditedTasks(Regrouping, MappedTasks):
    """Tasks whose objects are edited under them."""


class Everything(Regrouping, RoughInput, Upkeep, Alerts, MappedTasks):
    """Every rule but those of `LongLived`."""


class LongLived(Scope):
    """A scope with floor plans and retention. Thinned histories no longer add up to their objects' counts."""

    @invariant()
    def is_consistent(self):
        self.chart = invariants.followed_chart(self.pipeline, self.chart)
        invariants.mutations_agree_with_objects(self.pipeline, self.memory)

    @rule(ages=st.dictionaries(st.sampled_from(RETAINED_KINDS), one_of(0, 5, 3600, FOR_EVER), min_size=1))
    def set_retention(self, ages):
        self.command("retention", ages=ages)

    @rule(floor=one_of(0.0, 0.5, 3.5), forget=one_of(False, False, True), from_robot=st.booleans())
    def set_floor_plan(self, floor, forget, from_robot):
        grid = {"origin": [0, 0, 0], "resolution": 0.5, "columns": 2, "rows": 1, "cells": "eJxjSAEAAGYAZQ=="}
        self.command(
            "floor_plan", floor=floor, name="plan", grid=None if forget else grid, from_robot=from_robot
        )

    @rule()
    def restart(self):
        invariants.restart_changes_nothing(self.pipeline)
