"""The last gate: `careful` evidence that would change a goal is held in doubt until it has lasted.

A tracker that is wrong stays wrong for seconds, so two of its frames agree as readily as two true ones.
"""

from collections.abc import Callable

from waylog.projections.outputs import Cause
from waylog.projections.tasks.conflicts import in_conflict
from waylog.projections.tasks.entities import Evidence
from waylog.projections.tasks.planner import Planner
from waylog.projections.tasks.stakes import Stakes, stakes_of
from waylog.projections.tasks.tasks import Doubt
from waylog.schemas.task_events import RelationObserved


def weigh(planner: Planner, event: RelationObserved) -> Evidence | None:
    """Weigh an observation against the doubts, and return the evidence that may now be believed, or None."""
    entities, evidence = planner.entities, planner.revision.evidence
    is_careful = event.careful and event.source == "vision" and planner.step.settings.gate_dwell > 0
    entity = entities[event.fact[1]]
    if event.source == "vision" and entity.needs_care != is_careful:
        entity.needs_care = is_careful
        entities.save(entity)
    if evidence and is_careful and (stakes := stakes_of(entities, planner.tasks, evidence)).goals:
        is_overtaken = planner.revision.ending_if_late(entity, evidence)
        return None if is_overtaken else _hold(planner, event, evidence, stakes)
    observed = evidence or entity.recent[-1]
    if planner.step.offset not in observed.offsets:
        return None  # The gripper has overruled it.

    def is_settled(doubt: Doubt) -> bool:
        """Return whether the observation proves a doubt, or refutes it. From another camera, one can."""
        if doubt.evidence.fact[1] != observed.fact[1] or observed.time < doubt.since:
            return False
        if _claim(doubt.evidence) == _claim(observed):
            return evidence is not None
        is_second_view = is_careful and event.camera not in doubt.cameras
        counts = evidence or (is_second_view and not stakes_of(entities, planner.tasks, observed).goals)
        return bool(counts) and in_conflict(entities, observed, doubt.evidence)

    _take(planner, is_settled)
    return evidence


def release(planner: Planner, is_over: Callable[[Doubt], bool]) -> list[Evidence]:
    """End the doubts of which no more will be seen, and return their evidence, as nothing has refuted it."""
    ended = _take(planner, is_over)
    if ended and planner.tasks.open_live_task():  # A recording must not move a robot.
        ended = [doubt for doubt in ended if not doubt.recording]
    released = sorted((doubt.evidence for doubt in ended), key=lambda evidence: evidence.time)
    if offsets := [offset for evidence in released for offset in evidence.offsets]:
        planner.cause = Cause(planner.cause.offset, tuple(dict.fromkeys((*offsets, *planner.cause.causes))))
    return released


def _hold(planner: Planner, event: RelationObserved, evidence: Evidence, stakes: Stakes) -> Evidence | None:
    """Add evidence to the doubt about its goals, and return it if that doubt has now lasted long enough.

    Evidence about one entity and the same goals counts together, since a tracker may be sure that a block has
    left its bowl, and waver over where it is. The robot's own work is a second witness, and halves the time.
    Another camera's agreement does not, as cameras often err together.
    """
    settings, entities = planner.step.settings, planner.entities

    def is_related(doubt: Doubt) -> bool:
        return doubt.evidence.fact[1] == evidence.fact[1] and any(
            goal in stakes.goals for goal in doubt.goals
        )

    related = [doubt for doubt in planner.tasks.doubts() if is_related(doubt)]
    since = min([evidence.since, *(doubt.since for doubt in related)])
    cameras = tuple(dict.fromkeys([*(name for doubt in related for name in doubt.cameras), event.camera]))
    needed = settings.gate_dwell / (2 if stakes.is_expected else 1)
    if any(doubt.evidence.time > evidence.time for doubt in related):
        return None  # It is late, and newer evidence has the last word.
    is_proved = evidence.time - since >= needed
    _take(
        planner,
        lambda doubt: (
            (is_proved and is_related(doubt))
            or _claim(doubt.evidence) == _claim(evidence)
            or (
                doubt.evidence.fact[1] == evidence.fact[1] and in_conflict(entities, evidence, doubt.evidence)
            )
        ),
    )
    if is_proved:
        return evidence
    task = planner.tasks[stakes.goals[0].task]
    now = planner.now(task.robot)
    same_clock = (doubt for doubt in related if planner.tasks[doubt.task].robot == task.robot)
    limit = min([now + needed + settings.gate_window, *(doubt.limit for doubt in same_clock)])
    due = min(limit, now + max(settings.gate_window, needed - (evidence.time - since)))
    planner.open(task).doubts.append(
        Doubt(evidence, stakes.goals, since, needed, cameras, due, limit, event.recording)
    )
    return None


def _take(planner: Planner, is_ended: Callable[[Doubt], bool]) -> list[Doubt]:
    """Remove and return the doubts that pass a test, and open the tasks that may have waited for them."""
    ended = [doubt for doubt in planner.tasks.doubts() if is_ended(doubt)]
    for doubt in ended:
        robots = [planner.open(planner.tasks[goal.task]) for goal in doubt.goals]
        robots[0].doubts.remove(doubt)
    return ended


def _claim(evidence: Evidence) -> object:
    return evidence.fact, evidence.value
