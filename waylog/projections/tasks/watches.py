"""What a task's cameras track, and what becomes of beliefs and skills when they lose sight of an entity."""

from waylog.projections.tasks.entities import EntityTable
from waylog.projections.tasks.revision import BeliefRevision
from waylog.projections.tasks.tasks import Goal, Skill, Task
from waylog.schemas.task_events import FOUND, StartTask, WatchTask, watches_of
from waylog.schemas.watches import Track, TracksSeen

TRACK_STATES = ("seen", "hidden", "lost")
"""From the best view of an entity to the worst."""


def begin_watches(entities: EntityTable, task: Task, command: StartTask | WatchTask) -> None:
    """Replace a task's watches, forget their old tracks, and create the entities that they name."""
    task.watches, task.tracks = watches_of(command), {}
    entities.add_missing(name for watch in command.watch for name in watch.entities)


def apply_tracks(revision: BeliefRevision, task: Task, event: TracksSeen, ledger_time: float) -> None:
    """Store a watch's tracks, and withdraw the visual beliefs about entities that it does not see.

    Losing sight of an entity makes nothing false, but it ends the support of two kinds of belief: that the
    entity is found, and the place of a cover that is lost.
    """
    watch = task.watches[event.watch]
    task.tracks[event.watch] = event.tracks
    for target in watch.things:
        entity, track = revision.entities[target.name], best_track(task, target.name)
        if track and track.state != "seen":
            place = entity.at if track.state == "lost" and target.name in watch.covers else None
            beliefs = filter(None, [place, entity.find((FOUND, entity.name), True)])
            seen = [
                old for old in beliefs if old.observed and old.evidence and old.evidence.source == "vision"
            ]
            revision.withdraw(entity, seen, ledger_time)


def best_track(task: Task, name: str) -> Track | None:
    """Return an entity's track from the camera that has the best view of it, or None."""
    tracks = (track for tracks in task.tracks.values() for track in tracks if track.name == name)
    return min(tracks, key=lambda track: (TRACK_STATES.index(track.state), not track.place), default=None)


def uncover_skill(entities: EntityTable, task: Task, goal: Goal, repair: bool) -> Skill | None:
    """Return the skill that finds an entity by lifting its cover, or None if nothing covers it.

    If the cover's place is in doubt, lifting would be a guess, so the skill is a search instead.
    """
    hold = entities.hold(entities[goal.fact[1]])
    if not hold or hold.fact[0] != "covered_by":
        return None
    cover, track = entities[hold.fact[2]], best_track(task, hold.fact[2])
    targets = ((watch.row, target) for watch in task.watches.values() for target in watch.things)
    rows = {place: target.kind for row, target in targets if target.name == cover.name for place in row}
    # The gate takes a moment, in which the believed place may be the one that the cover has just left.
    if track and (track.state != "seen" or track.place != cover.place or (rows and not track.place)):
        return _search_skill(goal, repair, goal.fact[1], cover.name, track)
    if cover.place in rows:
        text = f"Lift the {cover.place} {rows[cover.place] or 'cover'}."
    else:
        text = f"Lift the {cover.name}{f' at the {cover.place}' if cover.place else ''}."
    return Skill(goal.name, repair, text, (("held", cover.name), goal.fact))


def search_skill_if_lost(entities: EntityTable, task: Task, goal: Goal, skill: Skill) -> Skill | None:
    """Return a search to replace a skill that handles an entity the cameras cannot point to, or None."""
    for name in (name for step in skill.steps for name in entities.predicates.entities(step)):
        if not (track := best_track(task, name)):
            continue
        if track.state == "lost" or (track.state == "hidden" and not entities.hold(entities[name])):
            return _search_skill(goal, skill.repair, name, name, track)
    return None


def _search_skill(goal: Goal, repair: bool, sought: str, unsure: str, track: Track) -> Skill:
    """Return a skill that looks for `sought`, and says why the track of `unsure` cannot be used."""
    why = {"seen": "has not settled", "hidden": "is out of sight", "lost": f"is lost: {track.reason}"}
    text = f"Look for the {sought}. {'It' if unsure == sought else 'Its cover'} {why[track.state]}."
    return Skill(goal.name, repair, text, ((FOUND, sought),))
