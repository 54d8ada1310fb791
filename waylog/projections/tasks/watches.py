"""What a task's cameras follow, and what becomes of beliefs and skills when they lose sight of a thing."""

from waylog.projections.tasks.entities import Entity, EntityTable
from waylog.projections.tasks.revision import BeliefRevision
from waylog.projections.tasks.tasks import Goal, Skill, Task
from waylog.schemas.task_events import FOUND, StartTask, WatchTask, watches_of
from waylog.schemas.watches import Track, TracksSeen

TRACK_STATE_ORDER = ("seen", "hidden", "lost")


def begin_watches(things: EntityTable, task: Task, command: StartTask | WatchTask) -> None:
    task.watches, task.tracks = watches_of(command), {}
    for name in (name for watch in command.watch for name in watch.entities):
        if name not in things:
            things.save(Entity(name))


def apply_tracks(
    things: EntityTable, revision: BeliefRevision, task: Task, event: TracksSeen, ledger_time: float
) -> None:
    """Losing sight of a thing makes nothing false, but it ends the support of two kinds of belief."""
    watch = task.watches[event.watch]
    task.tracks[event.watch] = event.tracks
    for target in watch.things:
        thing, track = things[target.name], best_track(task, target.name)
        if track and track.state != "seen":
            place = thing.at if track.state == "lost" and target.name in watch.covers else None
            beliefs = filter(None, [place, thing.find((FOUND, thing.name), True)])
            seen = [b for b in beliefs if b.observed and b.evidence and b.evidence.source == "vision"]
            revision.withdraw(thing, seen, ledger_time)


def best_track(task: Task, name: str) -> Track | None:
    """From the camera that has the best view of it."""
    tracks = (track for each in task.tracks.values() for track in each if track.name == name)
    return min(
        tracks, key=lambda track: (TRACK_STATE_ORDER.index(track.state), not track.place), default=None
    )


def uncover_skill(things: EntityTable, task: Task, goal: Goal, repair: bool) -> Skill | None:
    """The skill that finds a thing by lifting its cover, unless that would be a guess."""
    hold = things.hold(things[goal.fact[1]])
    if not hold or hold.fact[0] != "covered_by":
        return None
    cover, track = things[hold.fact[2]], best_track(task, hold.fact[2])
    targets = ((watch, each) for watch in task.watches.values() for each in watch.things)
    rows = {place: each.kind or "cover" for w, each in targets if each.name == cover.name for place in w.row}
    # The gate takes a moment, in which the believed place may be the one that the cover has just left.
    if track and (track.state != "seen" or track.place != cover.place or (rows and not track.place)):
        return _search_skill(goal, repair, goal.fact[1], cover.name, track)
    if cover.place in rows:
        text = f"Lift the {cover.place} {rows[cover.place]}."
    else:
        text = f"Lift the {cover.name}{f' at the {cover.place}' if cover.place else ''}."
    return Skill(goal.name, repair, text, (("held", cover.name), goal.fact))


def search_skill_if_lost(things: EntityTable, task: Task, goal: Goal, skill: Skill) -> Skill | None:
    """In the place of a skill that would handle a thing which the cameras cannot point to."""
    for name in (name for step in skill.steps for name in things.predicates.entities(step)):
        track = best_track(task, name)
        if track and (track.state == "lost" or (track.state == "hidden" and not things.hold(things[name]))):
            return _search_skill(goal, skill.repair, name, name, track)
    return None


def _search_skill(goal: Goal, repair: bool, sought: str, unsure: str, track: Track) -> Skill:
    why = {"seen": "has not settled", "hidden": "is out of sight", "lost": f"is lost: {track.reason}"}
    text = f"Look for the {sought}. {'It' if unsure == sought else 'Its cover'} {why[track.state]}."
    return Skill(goal.name, repair, text, ((FOUND, sought),))
