"""The evidence gates: what an observation needs before it may change a belief."""

from waylog.projections.outputs import EventRefused
from waylog.projections.tasks.conflicts import in_conflict
from waylog.projections.tasks.entities import Entity, EntityTable, Evidence, GateObservation, UnacceptedFact
from waylog.schemas.settings import Settings
from waylog.schemas.task_events import RelationObserved, format_fact
from waylog.schemas.times import seconds_apart

MAX_RECENT_OBSERVATIONS = 256
"""The most observations of one thing that are kept to be paired."""


def admit(
    things: EntityTable, event: RelationObserved, offset: int, ledger_time: float, settings: Settings
) -> Evidence | None:
    """The evidence that this observation completes, if any. Otherwise it stays visible as a candidate."""
    things.predicates.check(event.fact)
    for name in things.predicates.entities(event.fact):
        if name not in things:
            raise EventRefused(
                f"unknown entity {name!r} in {format_fact(event.fact)}; a task's `entities` must name it"
            )
    thing = things[event.fact[1]]
    observation = event.observation or event.id or ""
    seen = GateObservation(
        event.fact,
        event.value,
        event.source,
        ledger_time,
        ledger_time,
        event.confidence,
        (observation,),
        (offset,),
        event.time,
    )
    setting, least = {
        "vision": ("gate.confidence", settings.gate_confidence),
        "gripper": ("gate.gripper", settings.gate_gripper),
        "operator": ("gate.operator", settings.gate_operator),
    }[seen.source]
    if seen.confidence < least:
        reason = f"confidence {seen.confidence:g} is under {setting} ({least:g})"
        _record_candidate(things, thing, seen, reason)
        raise EventRefused(f"{format_fact(seen.fact)}: {reason}")

    verdict = _evidence_or_reason(things, thing, seen, settings)
    kept = [each for each in thing.recent if each.time >= seen.time - settings.gate_window]
    thing.recent = [*kept, seen][-MAX_RECENT_OBSERVATIONS:]
    _record_candidate(things, thing, seen, verdict if isinstance(verdict, str) else None)
    return None if isinstance(verdict, str) else verdict


def _evidence_or_reason(
    things: EntityTable, thing: Entity, seen: GateObservation, settings: Settings
) -> Evidence | str:
    """The evidence, or the reason why there is none yet."""
    if seen.source != "vision":
        return seen.evidence
    belief = thing.find(seen.fact, seen.value)
    if belief and seen.time < belief.barrier:
        return f"older than the evidence that ended this fact, at {belief.barrier}"
    partners = [
        other
        for other in thing.recent
        if other.fact == seen.fact
        and (other.value, other.source) == (seen.value, seen.source)
        and other.observations != seen.observations
        and settings.gate_spacing <= seconds_apart(seen.stamp, other.stamp) <= settings.gate_window
        and not (belief and other.time < belief.barrier)
    ]
    if not partners:
        span = f"{settings.gate_spacing:g} to {settings.gate_window:g} s"
        return f"needs a second observation, {span} from this one"
    for partner in sorted(partners, key=lambda other: abs(seen.stamp - other.stamp)):
        first, last = sorted((partner, seen), key=lambda each: each.time)
        between = (each for each in thing.recent if first.time < each.time < last.time)
        if not any(in_conflict(things, first, each) and in_conflict(things, last, each) for each in between):
            return Evidence(
                seen.fact,
                seen.value,
                seen.source,
                since=first.time,
                time=last.time,
                confidence=min(first.confidence, last.confidence),
                observations=first.observations + last.observations,
                offsets=first.offsets + last.offsets,
            )
    return "a contrary observation lies between this one and the last that agreed"


def _record_candidate(things: EntityTable, thing: Entity, seen: GateObservation, reason: str | None) -> None:
    thing.candidates = [
        each for each in thing.candidates if (each.fact, each.value) != (seen.fact, seen.value)
    ]
    belief = thing.find(seen.fact, seen.value)
    if reason and not (belief and belief.observed):
        thing.candidates.append(UnacceptedFact(seen.fact, seen.value, seen.stamp, reason))
    things.save(thing)
